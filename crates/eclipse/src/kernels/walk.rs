//! The random walk of a photon through scattering air.

use raywarp_sampling::sampler::Sampler;

use super::air::{Air, Flight, FlightEnd, OPAQUE, Ray};

/// The first of the sampler's dimensions that a walk uses. The lower ones are the caller's.
const FIRST_DIMENSION: u32 = 4;
/// After this many collisions a walk plays Russian roulette, which keeps threads short in thick cloud.
const FREE_COLLISIONS: u32 = 256;
const SURVIVAL: f32 = 0.99;

/// A collision on a walk.
#[derive(Clone, Copy)]
pub struct Collision {
    /// The ray that arrives.
    pub ray: Ray,
    /// The fraction of the entering light that the collision stands for.
    pub weight: f32,
    /// The number of collisions before it.
    pub order: u32,
    /// A uniform number for the visitor.
    pub probability: f32,
}

/// Importance samples the first collision. It maps a uniform `number` to the fraction of the ray's collisions that come
/// earlier, and also returns the inverse of the density.
///
/// Deep in the shadow, all the light was scattered high on the far side of a ray that had grazed the body, where
/// a millionth of the collisions happen.
#[inline]
fn favour_the_far_end(number: f32) -> (f32, f32) {
    const CUBIC: f32 = 11.0;
    /// The normalising factor 1 / (1 - exp(-1 - CUBIC)).
    const SCALE: f32 = 1.000_006_1;
    let left = (-number * (1.0 + CUBIC * number * number)).exp();
    (SCALE * (1.0 - left), SCALE * left * (1.0 + 3.0 * CUBIC * number * number))
}

/// Forces the first collision of `start`, follows the random walk from there, and calls `visit` at each collision.
///
/// `whole` is the unscattered flight from `start`, and the uniform number `place` puts the first collision on it. The
/// result is the weight that is left at the end, and where it went. `Collision` means that the atmosphere absorbed it.
#[inline]
pub fn walk(
    air: &Air,
    band: u32,
    (start, whole): (Ray, Flight),
    (place, sampler): (f32, Sampler),
    mut visit: impl FnMut(Collision),
) -> (f32, FlightEnd) {
    let (colliding, (passed, density)) = (-(-whole.depth).exp_m1(), favour_the_far_end(place));
    let (mut ray, mut limit, mut weight) = (start, -(-passed * colliding).ln_1p(), colliding * density);
    let mut order = 0;
    loop {
        let flight = air.propagate(band, ray, limit.min(OPAQUE));
        if flight.end != FlightEnd::Collision {
            return (weight, flight.end);
        }
        let dimension = FIRST_DIMENSION + 3 * order;
        let (fate, next) = (sampler.point(dimension), sampler.point(dimension + 1));
        visit(Collision { ray: flight.ray, weight, order, probability: fate.y });
        let Some(scattered) = air.scatter(band, flight.ray, fate.x, sampler.point(dimension + 2)) else {
            return (weight, FlightEnd::Collision);
        };
        if order >= FREE_COLLISIONS {
            if next.y >= SURVIVAL {
                return (0.0, FlightEnd::Collision);
            }
            weight /= SURVIVAL;
        }
        (ray, limit, order) = (scattered, -(-next.x).ln_1p(), order + 1);
    }
}

/// A distribution of impact parameters, as depths below the top of the air.
///
/// Over the limb it is dense near the ground, where the light changes fastest. Rays that are aimed at the ground
/// matter only by scattering, and the more the nearer they are to the limb.
#[derive(Clone, Copy)]
pub struct ImpactDistribution {
    /// The radius of the top of the air.
    pub top: f32,
    /// The depth of the lowest ray that misses the ground.
    pub span: f32,
    /// The fraction of the rays that pass over the limb.
    pub limb_share: f32,
}

impl ImpactDistribution {
    /// Samples a depth from a uniform number, and returns it with the inverse of its density.
    #[inline]
    pub fn sample(self, number: f32) -> (f32, f32) {
        if number <= self.limb_share {
            let root = number / self.limb_share;
            (self.span * (1.0 - root * root), 2.0 * self.span * root / self.limb_share)
        } else {
            let (share, rest) = (1.0 - self.limb_share, self.top - self.span);
            let root = ((number - self.limb_share) / share).min(1.0);
            let cube = root * root * root;
            let linear = (self.span / rest).min(1.0);
            let depth = self.span + rest * root * (linear + (1.0 - linear) * cube);
            (depth, rest * (linear + 4.0 * (1.0 - linear) * cube) / share)
        }
    }
}
