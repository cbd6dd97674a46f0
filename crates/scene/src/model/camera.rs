//! The camera and its film.

use glam::{Affine3A, UVec2, Vec2, Vec3};

/// A camera.
///
/// In camera space +x points to the right of the picture, +y to its top and +z into the scene.
/// The film point `p` in `[0, 1]²`, with (0, 0) at the top left, lies in the window at
/// `w = (2 (p + principal_point_offset) - 1) * half_extents * (1, -1)`. A perspective ray leaves the
/// origin through `(w.x, w.y, 1)`; an orthographic ray leaves `(w.x, w.y, 0)` along +z.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Camera {
    /// Camera space to world space. It may mirror, and only an orthographic camera's may scale.
    pub to_world: Affine3A,
    /// How the window is projected.
    pub projection: Projection,
    /// The camera-space z at which rays start.
    pub near_clip: f32,
    /// The camera-space z at which rays end. It may be infinite.
    pub far_clip: f32,
    /// The shift of the window, in film widths to the right and film heights downwards.
    pub principal_point_offset: Vec2,
}

/// How a camera maps its window to rays.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub enum Projection {
    /// A pinhole or a thin lens.
    Perspective {
        /// The full field of view along `axis`, between 0 and π.
        fov: f32,
        /// The extent of the film that `fov` spans.
        axis: FovAxis,
        /// The radius of the lens, which lies in the plane z = 0. A pinhole's is 0.
        aperture_radius: f32,
        /// The camera-space z of the plane in focus. A pinhole ignores it.
        focus_distance: f32,
    },
    /// Parallel rays.
    Orthographic {
        /// Half of the window's size along `axis`, in camera space.
        half_extent: f32,
        /// The extent of the film that `half_extent` measures.
        axis: FovAxis,
    },
}

/// The extent of the film whose field of view stays fixed when the resolution changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum FovAxis {
    /// The width.
    X,
    /// The height.
    Y,
    /// The diagonal.
    Diagonal,
    /// The smaller of width and height.
    Smaller,
    /// The larger of width and height.
    Larger,
}

impl Camera {
    /// The `to_world` of a camera at `eye` in a right-handed world, facing `target`.
    pub fn look_at(eye: Vec3, target: Vec3, up: Vec3) -> Affine3A {
        let forward = (target - eye).normalize();
        let right = forward.cross(up).normalize();
        Affine3A::from_cols(right.into(), right.cross(forward).into(), forward.into(), eye.into())
    }

    /// Half of the window's width and height for a film of `resolution` square pixels.
    ///
    /// For a perspective camera these are the tangents of half the fields of view.
    pub fn half_extents(&self, resolution: UVec2) -> Vec2 {
        let (half_extent, axis) = match self.projection {
            Projection::Perspective { fov, axis, .. } => ((fov / 2.0).tan(), axis),
            Projection::Orthographic { half_extent, axis } => (half_extent, axis),
        };
        let size = resolution.as_vec2();
        let spanned = match axis {
            FovAxis::X => size.x,
            FovAxis::Y => size.y,
            FovAxis::Diagonal => size.length(),
            FovAxis::Smaller => size.min_element(),
            FovAxis::Larger => size.max_element(),
        };
        size / spanned * half_extent
    }
}

impl Default for Camera {
    /// A pinhole at the origin that looks along -z, with +y up.
    fn default() -> Self {
        Self {
            to_world: Self::look_at(Vec3::ZERO, Vec3::NEG_Z, Vec3::Y),
            projection: Projection::Perspective {
                fov: 40f32.to_radians(),
                axis: FovAxis::X,
                aperture_radius: 0.0,
                focus_distance: 1.0,
            },
            near_clip: 0.0,
            far_clip: f32::INFINITY,
            principal_point_offset: Vec2::ZERO,
        }
    }
}

/// The picture's size and pixel filter.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Film {
    /// The width and height of the whole film, in pixels.
    pub resolution: UVec2,
    /// The part of the film that is rendered and written, if not all of it.
    pub crop: Option<Crop>,
    /// How the radiance around a pixel's centre is averaged.
    pub filter: Filter,
}

/// A rectangle of pixels inside the film.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Crop {
    /// The top left pixel.
    pub offset: UVec2,
    /// The width and height.
    pub size: UVec2,
}

/// A separable pixel filter, normalised to 1. Lengths are in pixels.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub enum Filter {
    /// Constant over the pixel's own square.
    Box,
    /// `1 - |x| / radius`.
    Tent {
        /// Where the weight reaches 0.
        radius: f32,
    },
    /// A Gaussian, lowered by its value at `radius` and cut off there.
    Gaussian {
        /// The standard deviation.
        stddev: f32,
        /// Where the weight reaches 0.
        radius: f32,
    },
}

impl Film {
    /// The pixels to render: the crop, or else the whole film.
    pub fn window(&self) -> Crop {
        self.crop.unwrap_or(Crop { offset: UVec2::ZERO, size: self.resolution })
    }

    /// Changes the resolution, and scales the crop so that it covers the same part of the film.
    pub fn resize(&mut self, resolution: UVec2) {
        let scale = resolution.as_dvec2() / self.resolution.as_dvec2();
        self.crop = self.crop.map(|crop| {
            let start = (crop.offset.as_dvec2() * scale).floor();
            let end =
                ((crop.offset.as_dvec2() + crop.size.as_dvec2()) * scale).ceil().min(resolution.as_dvec2());
            Crop { offset: start.as_uvec2(), size: (end - start).as_uvec2() }
        });
        self.resolution = resolution;
    }
}

impl Default for Film {
    fn default() -> Self {
        Self {
            resolution: UVec2::new(768, 576),
            crop: None,
            filter: Filter::Gaussian { stddev: 0.5, radius: 2.0 },
        }
    }
}
