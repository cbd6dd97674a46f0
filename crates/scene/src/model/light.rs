//! Lights that have no surface. An emitting surface is a [`Shape`](super::Shape).

use glam::{Affine3A, Mat3, Vec3};

use super::{ImageId, TextureId};

/// A light at a point or at infinity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Light {
    /// Shines from a point, equally in all directions.
    Point {
        /// Where it is.
        position: Vec3,
        /// Power for each unit of solid angle.
        intensity: Vec3,
    },
    /// Shines from its origin along its +z. The intensity falls with the angle from that axis, from
    /// full at `beam_angle` to nothing at `cutoff_angle`.
    Spot {
        /// Light space to world space.
        to_world: Affine3A,
        /// Power for each unit of solid angle, on the axis.
        intensity: Vec3,
        /// The half-angle of the cone of full intensity, at most `cutoff_angle`.
        beam_angle: f32,
        /// The half-angle of the lit cone.
        cutoff_angle: f32,
        /// How the intensity falls between the two.
        falloff: Falloff,
        /// A projected slide: a factor on the light-space direction `d`, read at
        /// `uv = 0.5 + 0.5 * d.xy / (d.z * tan(cutoff_angle))`.
        texture: Option<TextureId>,
    },
    /// Parallel light from infinitely far away.
    Distant {
        /// The unit vector along which the light travels.
        direction: Vec3,
        /// Power for each unit of area that faces the light.
        irradiance: Vec3,
    },
    /// An environment that is the same in all directions.
    Constant {
        /// What a ray that leaves the scene sees.
        radiance: Vec3,
    },
    /// An environment from a latitude-longitude image, interpolated bilinearly.
    ///
    /// A ray that leaves along the light-space unit vector `d` sees `u = atan2(d.x, -d.z) / 2π`,
    /// wrapped, and `v = acos(d.y) / π`. As in Mitsuba, column `i` is centred on `u = (i + 0.5) / width`
    /// but row `j` on `v = j / (height - 1)`, so that the first and last rows lie at the poles.
    EnvironmentMap {
        /// The radiance.
        image: ImageId,
        /// A factor on the image.
        scale: f32,
        /// Light-space directions to world space.
        to_world: Mat3,
    },
    /// An environment from an octahedral image whose texels all cover the same solid angle (Clarberg 2008,
    /// "Fast Equal-Area Mapping of the (Hemi)Sphere using SIMD"). As in pbrt-v4, the nearest texel is used.
    ///
    /// In light space the image's centre is +z and its corners are -z. Columns run towards +x, and rows
    /// towards +y.
    EqualAreaMap {
        /// The radiance.
        image: ImageId,
        /// A factor on the image.
        scale: f32,
        /// Light-space directions to world space.
        to_world: Mat3,
    },
}

/// How a spot light fades towards the edge of its cone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Falloff {
    /// In proportion to the angle, as in Mitsuba.
    Linear,
    /// By a smoothstep in the angle's cosine, as in pbrt.
    Smooth,
    /// By the square of a ramp in the angle's cosine, as in glTF.
    Quadratic,
}

impl Light {
    /// Whether rays that leave the scene see this light.
    pub fn is_environment(&self) -> bool {
        matches!(self, Self::Constant { .. } | Self::EnvironmentMap { .. } | Self::EqualAreaMap { .. })
    }
}
