//! Which of several surfaces in the same place a ray meets first.
//!
//! Rounding alone would decide that, differently for each ray. The host finds the shapes that touch, and a ray that hits
//! one where another should come first looks for that one.

use glam::Vec3;
use raywarp_kernel::{Bindings, Data, Spec, Table};

use super::geometry::ray::ROUNDING;
use super::geometry::{Geometry, Hit, Ray};
use super::surface::Surface;

/// The most other surfaces that are looked at in one place.
pub(crate) const MOST_PARTNERS: u32 = 3;

/// Two surfaces whose normals have a smaller cosine cross each other, and do not touch.
pub(crate) const PARALLEL: f32 = 0.99;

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
#[derive(Bindings, Debug, Default)]
pub struct Contacts {
    /// Whether any shape touches another, and whether any yields to another.
    pub(crate) exist: Spec<bool>,
    pub(crate) reorder: Spec<bool>,
    pub(crate) of_shape: Table<Contact>,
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

    /// The hit that takes the place of `surface`, which `ray` met at the distance `t`, if another comes first there.
    #[inline(always)]
    pub(super) fn ahead_of(&self, geometry: &Geometry, ray: &Ray, t: f32, surface: &Surface) -> Option<Hit> {
        if !self.reorder.0 {
            return None;
        }
        let (contact, normal) = (&self.of_shape[surface.shape as usize], surface.geometric_normal);
        let is_from_behind = normal.dot(ray.direction) > 0.0;
        if (if is_from_behind { contact.yields[1] } else { contact.yields[0] }) & orientation_bit(normal) == 0
        {
            return None;
        }
        let (mut best, mut best_rank) = (None, contact.role.rank(is_from_behind));
        let mut probe = surface.pass(ray, t);
        probe.t_max = probe.skip.reach + surface.along(ray.direction, contact.margin + ROUNDING * t);
        for _ in 0..MOST_PARTNERS {
            let Some(hit) = geometry.trace(&probe, false) else { break };
            let other = geometry.surface(&probe, &hit);
            let rank = self.of_shape[other.shape as usize]
                .role
                .rank(other.geometric_normal.dot(ray.direction) > 0.0);
            if rank > best_rank && other.geometric_normal.dot(normal).abs() > PARALLEL {
                (best, best_rank) = (Some(Hit { t, ..hit }), rank);
            }
            probe = other.pass(&probe, hit.t);
        }
        best
    }
}
