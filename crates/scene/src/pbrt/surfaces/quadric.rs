//! Spheres, disks and cylinders, and parts of them.

use std::f32::consts::TAU;

use glam::{Affine3A, FloatExt, UVec2, Vec2, Vec3};

use super::{Vertex, add_grid, empty};
use crate::{Geometry, Mesh};

/// A polygon of this many sides is within 0.03% of its circle's radius.
const SIDES: f32 = 128.0;

/// A surface of radius 1 around the z axis, from +x through the angle `sweep` towards +y.
#[derive(Clone, Copy)]
pub enum Quadric {
    /// The part of a sphere between two heights.
    Sphere { sweep: f32, bottom: f32, top: f32 },
    /// The part of a disk in the plane z = 0 that is outside the radius `hole`.
    Disk { sweep: f32, hole: f32 },
    /// A cylinder from z = 0 to z = 1.
    Cylinder { sweep: f32 },
}

impl Quadric {
    /// The scene model's analytic geometry for this quadric, if nothing is cut away.
    pub fn whole(self) -> Option<Geometry> {
        match self {
            Self::Sphere { sweep: TAU, bottom: -1.0, top: 1.0 } => Some(Geometry::Sphere),
            Self::Disk { sweep: TAU, hole: 0.0 } => Some(Geometry::Disk),
            Self::Cylinder { sweep: TAU } => Some(Geometry::Cylinder),
            _ => None,
        }
    }

    /// Whether the scene model's analytic geometry allows this transform.
    pub fn keeps_form(self, to_world: Affine3A) -> bool {
        let [x, y, z] = Vec3::AXES.map(|axis| to_world.transform_vector3(axis));
        let square = |a: Vec3, b: Vec3| a.normalize().dot(b.normalize()).abs() < 1e-3;
        let alike = |a: Vec3, b: Vec3| (a.length() / b.length() - 1.0).abs() < 1e-3;
        let is_round = square(x, y) && square(y, z) && square(z, x) && alike(x, y);
        match self {
            Self::Sphere { .. } => is_round && alike(x, z),
            Self::Disk { .. } => true,
            Self::Cylinder { .. } => is_round,
        }
    }

    /// Its area once `frame` has given it a radius and a height.
    pub fn area(self, frame: Affine3A) -> f32 {
        let (radius, height) = (frame.x_axis.x, frame.z_axis.z);
        radius
            * height
            * match self {
                Self::Sphere { sweep, bottom, top } => sweep * (top - bottom),
                Self::Disk { sweep, hole } => sweep * (1.0 - hole * hole) / 2.0,
                Self::Cylinder { sweep } => sweep,
            }
    }

    /// A hashable key that is equal for equal quadrics.
    pub fn key(self) -> [u32; 4] {
        match self {
            Self::Sphere { sweep, bottom, top } => [0.0, sweep, bottom, top],
            Self::Disk { sweep, hole } => [1.0, sweep, hole, 0.0],
            Self::Cylinder { sweep } => [2.0, sweep, 0.0, 0.0],
        }
        .map(f32::to_bits)
    }

    /// Triangles with pbrt's texture coordinates: u goes round, and v upwards or inwards.
    pub fn tessellate(self) -> Mesh {
        let steps = |angle: f32| (SIDES * angle / TAU).ceil().max(1.0) as u32;
        let (sweep, rings) = match self {
            Self::Sphere { sweep, bottom, top } => (sweep, steps(top.asin() - bottom.asin())),
            // Rings keep the lines of equal u straight.
            Self::Disk { sweep, .. } => (sweep, 16),
            Self::Cylinder { sweep } => (sweep, 1),
        };
        let mut mesh = empty(!matches!(self, Self::Disk { .. }));
        add_grid(&mut mesh, UVec2::new(steps(sweep), rings), |uv| {
            // The remainder closes the seam exactly.
            let outwards = Vec2::from_angle(uv.x * sweep % TAU);
            let (position, normal) = match self {
                Self::Sphere { bottom, top, .. } => {
                    let (z, radius) = bottom.asin().lerp(top.asin(), uv.y).sin_cos();
                    let position = (outwards * radius.max(0.0)).extend(z);
                    (position, position)
                }
                Self::Disk { hole, .. } => ((outwards * 1f32.lerp(hole, uv.y)).extend(0.0), Vec3::Z),
                Self::Cylinder { .. } => (outwards.extend(uv.y), outwards.extend(0.0)),
            };
            Vertex { position, normal, uv }
        });
        mesh
    }
}
