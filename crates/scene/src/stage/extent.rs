//! The bounds of a scene, and the recentring of a model that 32-bit floats cannot hold accurately.

use std::collections::HashMap;
use std::fmt;

use glam::{Affine3A, BVec3, DAffine3, DMat3, DVec3, Vec3};
use rayon::prelude::*;

use crate::{Geometry, Scene, Shape};

type Bounds = [Vec3; 2];

const EMPTY: Bounds = [Vec3::INFINITY, Vec3::NEG_INFINITY];

fn grow([min, max]: Bounds, point: Vec3) -> Bounds {
    [min.min(point), max.max(point)]
}

fn corners(bounds: Bounds) -> impl Iterator<Item = Vec3> {
    let count = if bounds == EMPTY { 0 } else { 8 };
    (0..count).map(move |bits| {
        Vec3::select(BVec3::new(bits & 1 > 0, bits & 2 > 0, bits & 4 > 0), bounds[1], bounds[0])
    })
}

impl Scene {
    /// The lowest and highest corners of the scene's bounding box, unless it has no shapes. The box is tight, except
    /// around analytic shapes and meshes that are placed more than once.
    pub fn bounds(&self) -> Option<[Vec3; 2]> {
        let mut bounds = EMPTY;
        self.outline(|point| bounds = grow(bounds, point));
        (bounds != EMPTY).then_some(bounds)
    }

    /// Visits points whose convex hull contains all shapes. The time is proportional to the scene's size in memory,
    /// however many instances it has.
    pub(super) fn outline(&self, mut visit: impl FnMut(Vec3)) {
        let mut uses = vec![0; self.meshes.len()];
        for shape in &self.shapes {
            if let Geometry::Mesh(mesh) = shape.geometry {
                uses[mesh.index()] += 1;
            }
        }
        let boxes: Vec<_> =
            self.meshes.par_iter().map(|mesh| mesh.positions.iter().copied().fold(EMPTY, grow)).collect();
        let outline = |shape: &Shape, visit: &mut dyn FnMut(Vec3)| {
            let bounds = match shape.geometry {
                Geometry::Mesh(mesh) if uses[mesh.index()] == 1 => {
                    return self[mesh]
                        .positions
                        .iter()
                        .for_each(|&it| visit(shape.to_world.transform_point3(it)));
                }
                Geometry::Mesh(mesh) => boxes[mesh.index()],
                other => other.analytic().map_or(EMPTY, |analytic| analytic.bounds),
            };
            visit_box(bounds, shape.to_world, visit);
        };
        let mut groups = HashMap::new();
        for shape in &self.shapes {
            match shape.group.map(|group| groups.entry(group).or_insert(EMPTY)) {
                Some(bounds) => outline(shape, &mut |point| *bounds = grow(*bounds, point)),
                None => outline(shape, &mut visit),
            }
        }
        for instance in &self.instances {
            visit_box(groups.get(&instance.group).copied().unwrap_or(EMPTY), instance.to_world, &mut visit);
        }
    }
}

fn visit_box(bounds: Bounds, to_world: Affine3A, visit: &mut dyn FnMut(Vec3)) {
    corners(bounds).for_each(|corner| visit(to_world.transform_point3(corner)));
}

/// The change `(point - origin) * scale` to a model's coordinates, made before they are rounded to 32 bits.
#[derive(Clone, Copy, PartialEq)]
pub struct Recentring {
    pub origin: DVec3,
    pub scale: f64,
}

impl Recentring {
    pub const NONE: Self = Self { origin: DVec3::ZERO, scale: 1.0 };

    /// A model that is this many times its size from the origin, as a georeferenced scan is, has lost over 6 bits of
    /// precision.
    const FAR: f64 = 100.0;
    /// Outside these sizes, the squared areas of triangles come near the limits of a float.
    const SIZES: std::ops::Range<f64> = 1e-4..1e7;

    /// The shift, by a round number, that a model with these bounds needs.
    pub fn shift([min, max]: Bounds) -> Option<Self> {
        let (size, centre) = ((max - min).max_element().into(), min.as_dvec3().midpoint(max.as_dvec3()));
        let size = f64::max(size, centre.abs().max_element() * f64::from(f32::EPSILON));
        let step = 10f64.powf(size.log10().floor());
        let origin = (centre / step).round() * step + 0.0;
        (centre.abs().max_element() > Self::FAR * size && origin.is_finite())
            .then_some(Self { origin, scale: 1.0 })
    }

    /// The shift, and the power of ten, that a model of these points needs.
    pub fn of(points: &[Vec3]) -> Option<Self> {
        let bounds = points.iter().copied().fold(EMPTY, grow);
        let size = (bounds[1].as_dvec3() - bounds[0].as_dvec3()).max_element();
        let scale =
            if size > 0.0 && !Self::SIZES.contains(&size) { 10f64.powf(-size.log10().round()) } else { 1.0 };
        Some(Self { scale, ..Self::shift(bounds).unwrap_or(Self::NONE) })
            .filter(|&change| change != Self::NONE)
    }

    pub fn apply(self, coordinate: f64, axis: usize) -> f64 {
        (coordinate - self.origin[axis]) * self.scale
    }
}

impl fmt::Display for Recentring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DVec3 { x, y, z } = self.origin;
        let moved = (self.origin != DVec3::ZERO).then(|| format!("moved so that {x},{y},{z} is at 0,0,0"));
        let scaled = (self.scale != 1.0).then(|| format!("scaled by {:.0e}", self.scale));
        let changes: Vec<_> = moved.into_iter().chain(scaled).collect();
        write!(f, "to keep its precision, the model is {}", changes.join(" and "))
    }
}

/// Makes a transform invertible: one that flattens a mesh leaves it a slight thickness. There is no result for one that
/// leaves no area, which is how files hide things.
pub fn make_invertible(mut to_world: DAffine3) -> Option<DAffine3> {
    const THINNEST: f64 = 1e-6;
    let is_invertible = |transform: DAffine3| transform.as_affine3a().inverse().is_finite();
    let DMat3 { x_axis: x, y_axis: y, z_axis: z } = to_world.matrix3;
    if to_world.matrix3.determinant().abs() <= THINNEST * THINNEST * x.length() * y.length() * z.length() {
        // The cofactors of a flat transform map the direction that it loses to the normal of its plane.
        let cofactors = DMat3::from_cols(y.cross(z), z.cross(x), x.cross(y));
        to_world.matrix3 += cofactors * (THINNEST / x.length().max(y.length()).max(z.length()));
    }
    is_invertible(to_world).then_some(to_world)
}
