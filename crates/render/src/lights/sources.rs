//! The faces of an emitting shape, as sources of light.

use std::f32::consts::FRAC_1_PI;
use std::f64::consts::{PI, TAU};

use glam::{Mat3, Vec2, Vec3, Vec4};
use raywarp_scene::{Geometry, Mesh, Scene, Shape};

use super::means::Footprint;
use crate::kernels::geometry::instance::magnify;
use crate::kernels::geometry::ray::ROUNDING;
use crate::kernels::geometry::triangle::test_error;
use crate::kernels::light::area::{Corners, Cylinder, Disk, Patch, RareCorners, Sphere};
use crate::kernels::light::bounds::LightBounds;
use crate::kernels::light::{NONE, Source};

/// Two triangles form a parallelogram if a corner is out by no more than this share of the shorter edge.
const SKEW: f32 = 1e-5;

/// The faces of a shape, in the space that its `to_world` leads to.
pub(super) struct Faces<'a> {
    shape: Shape,
    mesh: Option<&'a Mesh>,
    axes: Mat3,
    normal_to_world: Mat3,
}

impl<'a> Faces<'a> {
    pub fn of(scene: &'a Scene, shape: Shape) -> Self {
        let mesh = if let Geometry::Mesh(id) = shape.geometry { Some(&scene[id]) } else { None };
        let axes = Mat3::from(shape.to_world.matrix3);
        Self { shape, mesh, axes, normal_to_world: axes.inverse().transpose() }
    }

    pub fn count(&self) -> usize {
        self.mesh.map_or(1, |mesh| mesh.triangles.len())
    }

    /// 1, or -1 if the shape's normals are reversed.
    fn facing(&self) -> f32 {
        if self.shape.flip_normals { -1.0 } else { 1.0 }
    }

    /// A face and its area, unless it has none.
    pub fn source(&self, face: usize) -> Option<(Source, f64)> {
        let (origin, axes) = (Vec3::from(self.shape.to_world.translation), self.axes);
        let radius = axes.x_axis.length();
        Some(match self.shape.geometry {
            Geometry::Mesh(_) => return self.triangle(face),
            Geometry::Sphere => {
                let is_sampled_whole = self.shape.flip_normals || self.shape.emits_both_sides;
                let sphere = Sphere {
                    centre: origin,
                    radius,
                    to_local: axes.inverse(),
                    facing: self.facing(),
                    is_sampled_whole,
                };
                (Source::Sphere(sphere), 4.0 * PI * f64::from(radius).powi(2))
            }
            Geometry::Disk => {
                let cross = axes.x_axis.as_dvec3().cross(axes.y_axis.as_dvec3());
                let normal =
                    cross.normalize().as_vec3() * if self.shape.reverses_winding() { -1.0 } else { 1.0 };
                let disk = Disk { centre: origin, axis_x: axes.x_axis, axis_y: axes.y_axis, normal };
                (Source::Disk(disk), PI * cross.length())
            }
            Geometry::Cylinder => {
                let cylinder = Cylinder { base: origin, to_world: axes, curvature: self.facing() / radius };
                (Source::Cylinder(cylinder), TAU * f64::from(radius) * f64::from(axes.z_axis.length()))
            }
        })
    }

    /// A triangle emits to the side of its plane that its shading normals point to.
    fn triangle(&self, face: usize) -> Option<(Source, f64)> {
        let local = self.at_corners(face, |mesh| Some(&mesh.positions))?;
        let [a, b, c] = local.map(|corner| self.shape.to_world.transform_point3(corner));
        let cross = (b - a).as_dvec3().cross((c - a).as_dvec3());
        let plain = cross.try_normalize()?.as_vec3() * if self.shape.reverses_winding() { -1.0 } else { 1.0 };
        let is_reversed = self.normals(face, plain).into_iter().sum::<Vec3>().dot(plain) < 0.0;
        let normal = if is_reversed { -plain } else { plain };

        let size = (b - a).abs().max((c - a).abs()).max_element();
        let reach =
            magnify(&self.axes, local.into_iter().fold(Vec3::ZERO, |most, corner| most.max(corner.abs())));
        let rounding =
            ROUNDING * (reach + Vec3::from(self.shape.to_world.translation).abs()).dot(normal.abs());
        let margin = rounding + test_error(size, (cross.length() / f64::from(size).powi(2)) as f32);
        let patch = Patch {
            corner: a,
            edge_u: b - a,
            edge_v: c - a,
            normal,
            margin,
            is_triangle: true,
            corners: NONE,
        };
        Some((Source::Patch(patch), cross.length() / 2.0))
    }

    fn at_corners<T: Copy + 'a>(
        &self,
        face: usize,
        list: impl Fn(&'a Mesh) -> Option<&'a Vec<T>>,
    ) -> Option<[T; 3]> {
        let (mesh, values) = (self.mesh?, list(self.mesh?)?);
        Some(mesh.triangles[face].map(|vertex| values[vertex as usize]))
    }

    /// A triangle's shading normals, with `plain` for those that it lacks.
    fn normals(&self, face: usize, plain: Vec3) -> [Vec3; 3] {
        let place = |normal: Vec3| (self.normal_to_world * normal * self.facing()).normalize_or(plain);
        self.at_corners(face, |mesh| mesh.normals.as_ref()).map_or([plain; 3], |normals| normals.map(place))
    }

    /// A triangle's texture coordinates of one set.
    fn uvs(&self, face: usize, set: usize) -> [Vec2; 3] {
        let list = |mesh: &'a Mesh| {
            set.checked_sub(1).and_then(|extra| mesh.extra_uvs.get(extra)).or(mesh.uvs.as_ref())
        };
        self.at_corners(face, list).unwrap_or([Vec2::ZERO, Vec2::X, Vec2::Y])
    }

    /// What is interpolated over a triangle whose own normal is `plain`, on the shape at position `shape`.
    pub fn corners(&self, shape: u32, face: usize, plain: Vec3) -> Corners {
        Corners { normals: self.normals(face, plain), uvs: self.uvs(face, 0), shape, face: face as u32 }
    }

    pub fn rare_corners(&self, face: usize) -> RareCorners {
        let colors = self.at_corners(face, |mesh| mesh.colors.as_ref()).unwrap_or([Vec4::ONE; 3]);
        RareCorners { colors, extra_uvs: [1, 2, 3].map(|set| self.uvs(face, set)) }
    }

    /// The part of a face onto which the square with these corners, by rows, is mapped when the face is sampled.
    pub fn footprint(&self, face: usize, square: [Vec2; 4]) -> Footprint<'a> {
        match self.shape.geometry {
            Geometry::Sphere => {
                Footprint::plain(square.map(|at| at.with_y((1.0 - 2.0 * at.y).acos() * FRAC_1_PI)))
            }
            Geometry::Disk => Footprint::plain(square.map(|at| at.with_x(at.x.sqrt()))),
            Geometry::Cylinder => Footprint::plain(square),
            Geometry::Mesh(_) => {
                let folded =
                    square.map(|at| if at.x + at.y > 1.0 { Vec2::new(1.0 - at.y, 1.0 - at.x) } else { at });
                let uvs = |set| {
                    let [a, b, c] = self.uvs(face, set);
                    folded.map(|at| a + (b - a) * at.x + (c - a) * at.y)
                };
                let middle = folded.iter().sum::<Vec2>() / 4.0;
                let weights = Vec3::new(1.0 - middle.x - middle.y, middle.x, middle.y);
                Footprint { uvs: [0, 1, 2, 3].map(uvs), place: self.mesh.map(|mesh| (mesh, face, weights)) }
            }
        }
    }
}

/// The bounds of a surface whose area times its radiance is `intensity`.
pub(super) fn bounds_of(source: &Source, intensity: f64) -> LightBounds {
    match *source {
        Source::Patch(Patch { corner, edge_u, edge_v, normal, is_triangle, .. }) => {
            let middle = (edge_u + edge_v) / if is_triangle { 3.0 } else { 2.0 };
            let radius = [Vec3::ZERO, edge_u, edge_v]
                .map(|point| point.distance(middle))
                .into_iter()
                .fold(0.0, f32::max);
            LightBounds { centre: corner + middle, radius, axis: normal, spread: 0.0, intensity }
        }
        Source::Disk(Disk { centre, axis_x, axis_y, normal }) => {
            let radius =
                (axis_x.length_squared().max(axis_y.length_squared()) + axis_x.dot(axis_y).abs()).sqrt();
            LightBounds { centre, radius, axis: normal, spread: 0.0, intensity }
        }
        // A convex body shows a quarter of its area, on average.
        Source::Sphere(sphere) => LightBounds::round(sphere.centre, sphere.radius, intensity / 4.0),
        Source::Cylinder(Cylinder { base, to_world, .. }) => {
            let half = to_world.z_axis / 2.0;
            LightBounds::round(base + half, (half + to_world.x_axis).length(), intensity / 4.0)
        }
        _ => unreachable!("{source:?} has no surface"),
    }
}

/// The parallelogram that two plain triangles form, if they do. Samples are better spread over it.
pub(super) fn parallelogram(first: &Patch, second: &Patch) -> Option<Patch> {
    if !first.is_triangle || !second.is_triangle || first.normal.dot(second.normal) < 1.0 - 1e-6 {
        return None;
    }
    let points = |patch: &Patch| [patch.corner, patch.corner + patch.edge_u, patch.corner + patch.edge_v];
    let (ours, theirs) = (points(first), points(second));
    let tolerance = SKEW * first.edge_u.length().min(first.edge_v.length());
    let has = |point: Vec3| theirs.iter().any(|other| other.abs_diff_eq(point, tolerance));
    let warping =
        theirs.map(|point| (point - first.corner).dot(first.normal).abs()).into_iter().fold(0.0, f32::max);
    let margin = first.margin.max(second.margin) + warping;
    (0..3).find_map(|i| {
        let [corner, u, v] = [i, i + 1, i + 2].map(|i| ours[i % 3]);
        let joined =
            Patch { corner, edge_u: u - corner, edge_v: v - corner, margin, is_triangle: false, ..*first };
        (has(u) && has(v) && has(u + joined.edge_v)).then_some(joined)
    })
}
