//! Planar, cylindrical and spherical mappings, which give texture coordinates from a point's position.

use std::f32::consts::{FRAC_1_PI, TAU};

use glam::{Affine3A, Vec2, Vec3};
use raywarp_scene::Mapping;

use super::{PREVIOUS, PROJECT, Point, Step};

const PLANAR: u32 = 0;
const CYLINDRICAL: u32 = 1;
const SPHERICAL: u32 = 2;

/// The projected texture coordinates of a point.
#[derive(Clone, Copy, Default)]
pub(super) struct Coordinates {
    pub uv: Vec2,
    /// The derivatives of `uv` by the surface's u and by its v.
    derivatives: [Vec2; 2],
}

/// The step that projects. It stores `to_local` in the fields that other steps use for their uv transform and their colours.
pub(super) fn step(to_local: Affine3A, mapping: Mapping) -> Step {
    let [x, y, z, translation] = to_local.to_cols_array_2d().map(Vec3::from);
    Step {
        flags: PROJECT | PREVIOUS,
        start: match mapping {
            Mapping::Planar => PLANAR,
            Mapping::Cylindrical => CYLINDRICAL,
            Mapping::Spherical => SPHERICAL,
        },
        to_uv: [x, y, z].map(Vec3::truncate),
        colors: [Vec3::new(x.z, y.z, z.z), translation],
        ..Step::default()
    }
}

impl Coordinates {
    #[inline]
    pub fn project(step: &Step, at: Point) -> Self {
        let local = |world: Vec3| {
            let flat = step.to_uv[0] * world.x + step.to_uv[1] * world.y + step.to_uv[2] * world.z;
            flat.extend(step.colors[0].dot(world))
        };
        let (point, tangents) = (local(at.position) + step.colors[1], at.tangents.map(local));
        if step.start == PLANAR {
            return Self { uv: point.truncate(), derivatives: tangents.map(|tangent| tangent.truncate()) };
        }
        // The angle is not defined on the axis.
        let across = if point.truncate() == Vec2::ZERO { Vec2::new(1e-10, 0.0) } else { point.truncate() };
        let (turns, radius) = (across.to_angle() / TAU, across.length().max(1e-10));
        let turning = |tangent: Vec3| across.perp_dot(tangent.truncate()) / (TAU * radius * radius);
        if step.start == CYLINDRICAL {
            let derivatives = tangents.map(|tangent| Vec2::new(turning(tangent), tangent.z));
            return Self { uv: Vec2::new(turns + 0.5, point.z), derivatives };
        }
        let down =
            (across * (point.z / radius)).extend(-radius) * (FRAC_1_PI / point.length_squared().max(1e-20));
        Self {
            uv: Vec2::new(radius.atan2(point.z) * FRAC_1_PI, if turns < 0.0 { turns + 1.0 } else { turns }),
            derivatives: tangents.map(|tangent| Vec2::new(down.dot(tangent), turning(tangent))),
        }
    }

    /// The derivatives by the surface's uv of something that has this `slope` in these coordinates.
    #[inline]
    pub fn surface_slope(self, slope: Vec2) -> Vec2 {
        Vec2::new(self.derivatives[0].dot(slope), self.derivatives[1].dot(slope))
    }
}
