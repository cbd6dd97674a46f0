//! The star's limb-darkened disc.
//!
//! Its radiance is a polynomial in μ, with μ² = 1 - hav(angle from its centre) / hav(its angular radius).

use glam::{Vec2, Vec3};
use raywarp_kernel::Data;

use super::deflect;

/// The number of coefficients in a law of limb darkening.
pub const TERMS: usize = 6;

/// A part of the disc, in a form that holds for any limb darkening.
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct Visible {
    /// The fraction of the disc's area.
    pub area: f32,
    /// The part's integral of each power of μ, less `area` times the whole disc's. In this form the whole disc gives
    /// exactly 1.
    pub excess: [f32; TERMS],
}

/// The constants of one wavelength.
#[derive(Clone, Copy, Data, Debug)]
pub struct Band {
    /// The coefficients of μ⁰ to μ⁵ in the star's radiance, whose mean over the disc is 1.
    pub limb: [f32; TERMS],
    /// The depth below the top of the atmosphere of the lowest impact parameter that misses the ground.
    pub span: f32,
    /// Pads the band to whole vectors.
    pub unused: f32,
}

impl Band {
    /// The sum of the radiance's terms at `mu`, each times its factor.
    #[inline]
    pub fn weighted(self, mu: f32, factors: [f32; TERMS]) -> f32 {
        let term = |power: usize| self.limb[power] * factors[power];
        term(0) + mu * (term(1) + mu * (term(2) + mu * (term(3) + mu * (term(4) + mu * term(5)))))
    }

    /// The radiance at `mu`.
    #[inline]
    pub fn radiance(self, mu: f32) -> f32 {
        self.weighted(mu, [1.0; TERMS])
    }

    /// The light of the part of the disc that is `visible`.
    #[inline]
    pub fn light(self, visible: Visible) -> f32 {
        (visible.area + self.weighted(1.0, visible.excess)).clamp(0.0, 1.0)
    }

    /// Samples a direction uniformly in the disc round `axis` whose angular radius has the given `versine`, and returns
    /// it with its radiance.
    #[inline]
    pub fn sample(self, axis: Vec3, versine: f32, point: Vec2) -> (Vec3, f32) {
        (deflect(axis, versine * point.x, point.y), self.radiance((1.0 - point.x).sqrt()))
    }
}
