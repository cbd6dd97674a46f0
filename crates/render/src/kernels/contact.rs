//! Which of several surfaces in the same place a ray meets first.
//!
//! Rounding alone would decide that, differently for each ray. The host finds the shapes that touch, and a ray that hits
//! one where another should come first looks for that one.

use glam::Vec3;
use raywarp_kernel::{Bindings, Data, Spec, Table};

use super::geometry::Ray;
use super::surface::Surface;

/// The share of its margin that a point's error seldom exceeds. A margin is a bound for the worst case, and on a huge
/// ground a visible gap may be narrower than that.
pub(crate) const LIKELY_ERROR: f32 = 1.0 / 8.0;

/// What a shape is to those that it touches.
#[derive(Clone, Copy, Data, Debug, Default, PartialEq)]
pub(crate) enum Role {
    /// The boundary of a medium or of solid glass. It yields to whatever the solid rests on.
    Boundary,
    #[default]
    Opaque,
    /// A light, or a sheet with holes or of thin glass. It lies on top.
    Decal,
}

/// How a shape touches others. Each mask has the [bits](orientation_bit) of the normals at which that happens.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Contact {
    pub role: Role,
    /// Where it touches any.
    pub touches: u32,
    /// Where another comes first for a ray that meets its front, and for one that meets its back.
    pub yields: [u32; 2],
    /// How far rounding may move the surfaces that it touches.
    pub margin: f32,
}

/// The contacts of a scene's shapes.
#[derive(Bindings, Debug)]
pub struct Contacts {
    /// Whether any shape touches another, and whether any yields to another.
    pub(crate) exist: Spec<bool>,
    pub(crate) reorder: Spec<bool>,
    /// Whether a surface that transmits touches another, or there were too many to rule that out.
    pub(crate) may_be_crossed: bool,
    pub(crate) of_shape: Table<Contact>,
}

/// How far a path has come in finding the first of the surfaces in one place. Each look is a ray of the path like any other,
/// so a kernel needs no second traversal for it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Contest {
    /// There is none under way.
    Open,
    /// The ray has `passed` some surfaces, of which the first had this [`rank`](Role::rank), and looks for a higher one.
    Probing { rank: u32, passed: u32 },
    /// There was none, and the ray goes back to the surface.
    Settled,
}

impl Contest {
    /// If it is probing, lets `ray` find again the surfaces that it has passed.
    #[inline]
    pub fn settle(self, ray: &mut Ray) -> Self {
        if let Self::Probing { passed, .. } = self {
            for _ in 0..passed {
                ray.skip = ray.skip.without_latest();
            }
        }
        Self::Settled
    }
}

impl Role {
    /// Of two surfaces in one place, that with the higher rank is met first. Of two alike, it is the one seen from the front.
    #[inline]
    pub fn rank(self, is_from_behind: bool) -> u32 {
        let front = u32::from(!is_from_behind);
        match self {
            Self::Boundary => front,
            Self::Opaque => 2 + 2 * front,
            Self::Decal => 3 + 2 * front,
        }
    }
}

/// Sorts unit normals into 26 classes, of which each of the six along an axis has its own. So a glass that stands on a
/// table is in contact at its base alone.
#[inline]
pub(crate) fn orientation_bit(normal: Vec3) -> u32 {
    let step = |component: f32| u32::from(component > -0.05) + u32::from(component > 0.05);
    1 << (step(normal.x) + 3 * step(normal.y) + 9 * step(normal.z))
}

impl Contacts {
    /// The margin that a ray which leaves `surface` needs to clear those that touch it.
    #[inline]
    pub(super) fn margin(&self, surface: &Surface) -> f32 {
        if !self.exist.0 {
            return 0.0;
        }
        let contact = &self.of_shape[surface.shape as usize];
        if contact.touches & orientation_bit(surface.geometric_normal) != 0 { contact.margin } else { 0.0 }
    }

    /// What becomes of a `contest` when `ray` meets `surface` at the distance `t`. If it is then [open](Contest::Open), that
    /// surface comes first. Otherwise `ray` is the next one to trace.
    #[inline]
    pub(super) fn judge(&self, contest: Contest, ray: &mut Ray, t: f32, surface: &Surface) -> Contest {
        let (contact, normal) = (&self.of_shape[surface.shape as usize], surface.geometric_normal);
        let is_from_behind = normal.dot(ray.direction) > 0.0;
        let rank = contact.role.rank(is_from_behind);
        match contest {
            Contest::Open => {
                let yields = if is_from_behind { contact.yields[1] } else { contact.yields[0] };
                if yields & orientation_bit(normal) == 0 || ray.skip.is_full() {
                    return Contest::Open;
                }
                *ray = surface.pass(ray, t);
                Contest::Probing { rank, passed: 1 }
            }
            Contest::Probing { rank: rank_to_beat, passed } => {
                if t < ray.skip.reach + surface.along(ray.direction, 2.0 * LIKELY_ERROR * surface.margin) {
                    if rank > rank_to_beat {
                        contest.settle(ray);
                        return Contest::Open;
                    }
                    if !ray.skip.is_full() {
                        *ray = surface.pass(ray, t);
                        return Contest::Probing { rank: rank_to_beat, passed: passed + 1 };
                    }
                }
                contest.settle(ray)
            }
            Contest::Settled => Contest::Open,
        }
    }
}
