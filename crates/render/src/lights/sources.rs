//! The faces of an emitting shape, as sources of light.

use glam::{Mat3, Vec2, Vec3, Vec4};
use raywarp_scene::{Geometry, Mesh, Scene, Shape};

use super::means::Footprint;
use crate::kernels::geometry::ray::ROUNDING;
use crate::kernels::geometry::transform::abs_product;
use crate::kernels::geometry::triangle::intersection_error;
use crate::kernels::light::area::{Corners, Patch, RareCorners};
use crate::kernels::light::bounds::LightBounds;
use crate::kernels::light::{NONE, Source};
use crate::kernels::shape::Pose;
use crate::kernels::surface::Surface;

/// Two triangles form a parallelogram if a corner is out by no more than this share of the shorter edge.
const SKEW: f32 = 1e-5;

/// The faces of a shape, in the space that its `to_world` leads to.
pub(crate) struct Faces<'a> {
    shape: Shape,
    /// A shape has either a mesh or a pose.
    mesh: Option<&'a Mesh>,
    pose: Option<Pose>,
    axes: Mat3,
    normal_to_world: Mat3,
}

impl<'a> Faces<'a> {
    pub fn of(scene: &'a Scene, shape: Shape) -> Self {
        let mesh = if let Geometry::Mesh(id) = shape.geometry { Some(&scene[id]) } else { None };
        let axes = Mat3::from(shape.to_world.matrix3);
        Self { shape, mesh, pose: Pose::of(&shape), axes, normal_to_world: axes.inverse().transpose() }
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
        let Some(pose) = self.pose else { return self.triangle(face) };
        let shines_only_outwards = !self.shape.flip_normals && !self.shape.emits_both_sides;
        pose.with_type(|shape| {
            let is_by_solid_angle = shines_only_outwards && shape.samples_solid_angle();
            Some((
                if is_by_solid_angle { Source::BySolidAngle(pose) } else { Source::ByArea(pose) },
                shape.area(&pose),
            ))
        })
    }

    /// The point of a face to which a `sample` of the unit square maps, uniformly by area. A face without area has none.
    pub fn point(&self, face: usize, sample: Vec2) -> Option<Surface> {
        if let Some(pose) = self.pose {
            return Some(pose.with_type(|shape| shape.sample(&pose, sample, false)));
        }
        let (Source::Patch(patch), _) = self.triangle(face)? else { return None };
        Some(patch.sample(sample, false))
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
        let reach = abs_product(
            &self.axes,
            local.into_iter().fold(Vec3::ZERO, |most, corner| most.max(corner.abs())),
        );
        let rounding =
            ROUNDING * (reach + Vec3::from(self.shape.to_world.translation).abs()).dot(normal.abs());
        let margin = rounding + intersection_error(size, (cross.length() / f64::from(size).powi(2)) as f32);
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
    pub(super) fn footprint(&self, face: usize, square: [Vec2; 4]) -> Footprint<'a> {
        if let Some(pose) = self.pose {
            return Footprint::plain(pose.with_type(|shape| square.map(|at| shape.uv_of_sample(at))));
        }
        let folded = square.map(|at| if at.x + at.y > 1.0 { Vec2::new(1.0 - at.y, 1.0 - at.x) } else { at });
        let uvs = |set| {
            let [a, b, c] = self.uvs(face, set);
            folded.map(|at| a + (b - a) * at.x + (c - a) * at.y)
        };
        let middle = folded.iter().sum::<Vec2>() / 4.0;
        let weights = Vec3::new(1.0 - middle.x - middle.y, middle.x, middle.y);
        Footprint { uvs: [0, 1, 2, 3].map(uvs), place: self.mesh.map(|mesh| (mesh, face, weights)) }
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
        Source::ByArea(pose) | Source::BySolidAngle(pose) => {
            pose.with_type(|shape| shape.light_bounds(&pose, intensity))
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
