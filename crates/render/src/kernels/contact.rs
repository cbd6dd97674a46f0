//! Decides which of several coincident surfaces a ray hits first, so that they do not z-fight.
//!
//! Rounding alone would decide that, differently for each ray. So the host finds the shapes that touch, and
//! ranks them. A ray that hits a surface which may be outranked goes on to look for the higher one.

use glam::Vec3;
use raywarp_kernel::{Bindings, Data, Spec, Table};

use super::geometry::Ray;
use super::surface::Surface;

/// The fraction of its margin that a point's error seldom exceeds. A margin is a bound for the worst case, and
/// on a huge ground a visible gap may be narrower than the margin.
pub(crate) const LIKELY_ERROR: f32 = 1.0 / 8.0;

/// The part that a shape plays where it touches another.
#[derive(Clone, Copy, Data, Debug, Default, PartialEq)]
pub(crate) enum Role {
    /// The boundary of a medium or of solid glass. It yields to whatever the solid rests on.
    Boundary,
    /// Any other surface.
    #[default]
    Opaque,
    /// A light, or a sheet with holes or of thin glass. It lies on top of what it touches.
    Decal,
}

/// How a shape touches others. Each mask has the [bits](orientation_bit) of the normals at which that happens.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Contact {
    pub role: Role,
    /// The orientations in which the shape touches another.
    pub touches: u32,
    /// The orientations in which another shape outranks it: for a ray that hits its front, and for one that
    /// hits its back.
    pub yields: [u32; 2],
    /// The rounding error of the surfaces that the shape touches.
    pub margin: f32,
}

/// The contacts of a scene's shapes.
#[derive(Bindings, Debug)]
pub struct Contacts {
    /// Whether any shape touches another.
    pub(crate) exist: Spec<bool>,
    /// Whether any shape is outranked by one that it touches.
    pub(crate) reorder: Spec<bool>,
    /// Whether a surface that transmits touches another, or the scene has too many such surfaces to rule that out.
    pub(crate) may_be_crossed: bool,
    pub(crate) of_shape: Table<Contact>,
}

/// The state of a path's search for the highest ranked of some coincident surfaces.
///
/// Each probe is a ray of the path like any other, so a kernel needs no second call of the traversal for it.
#[derive(Clone, Copy, Debug)]
pub(super) enum TieBreak {
    /// No search is under way.
    Idle,
    /// The ray has `passed` some surfaces, of which the first had this [`rank`](Role::rank), and looks for a
    /// higher one.
    Probing { rank: u32, passed: u32 },
    /// No surface ranked higher, and the ray goes back to the first one.
    Settled,
}

impl TieBreak {
    /// Ends the search, and lets `ray` hit again the surfaces that it passed while probing.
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
    /// The rank of a surface in this role. Of two coincident surfaces, a ray hits the higher ranked first.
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

/// The bit of a unit normal's class, out of 26. Each of the six directions along the axes has a narrow class of
/// its own, so a glass that stands on a table is in contact at its base alone.
#[inline]
pub(crate) fn orientation_bit(normal: Vec3) -> u32 {
    let step = |component: f32| u32::from(component > -0.05) + u32::from(component > 0.05);
    1 << (step(normal.x) + 3 * step(normal.y) + 9 * step(normal.z))
}

impl Contacts {
    /// The offset that a ray needs as it leaves `surface`, to clear the surfaces that touch it.
    #[inline]
    pub(super) fn margin(&self, surface: &Surface) -> f32 {
        if !self.exist.0 {
            return 0.0;
        }
        let contact = &self.of_shape[surface.shape as usize];
        if contact.touches & orientation_bit(surface.geometric_normal) != 0 { contact.margin } else { 0.0 }
    }

    /// Advances the search, given that `ray` has hit `surface` at the distance `t`.
    ///
    /// If the result is [`TieBreak::Idle`], the path should shade that surface. Otherwise it should trace `ray` again.
    #[inline]
    pub(super) fn break_tie(
        &self,
        tie_break: TieBreak,
        ray: &mut Ray,
        t: f32,
        surface: &Surface,
    ) -> TieBreak {
        let (contact, normal) = (&self.of_shape[surface.shape as usize], surface.geometric_normal);
        let is_from_behind = normal.dot(ray.direction) > 0.0;
        let rank = contact.role.rank(is_from_behind);
        match tie_break {
            TieBreak::Idle => {
                let yields = if is_from_behind { contact.yields[1] } else { contact.yields[0] };
                if yields & orientation_bit(normal) == 0 || ray.skip.is_full() {
                    return TieBreak::Idle;
                }
                *ray = surface.pass(ray, t);
                TieBreak::Probing { rank, passed: 1 }
            }
            TieBreak::Probing { rank: rank_to_beat, passed } => {
                if t < ray.skip.reach
                    + surface.distance_to_rise(ray.direction, 2.0 * LIKELY_ERROR * surface.margin)
                {
                    if rank > rank_to_beat {
                        tie_break.settle(ray);
                        return TieBreak::Idle;
                    }
                    if !ray.skip.is_full() {
                        *ray = surface.pass(ray, t);
                        return TieBreak::Probing { rank: rank_to_beat, passed: passed + 1 };
                    }
                }
                tie_break.settle(ray)
            }
            TieBreak::Settled => TieBreak::Idle,
        }
    }
}
