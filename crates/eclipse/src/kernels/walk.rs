//! The random walk of a photon through scattering air.

use raywarp_sampling::sampler::Sampler;

use super::air::{Air, End, Flight, OPAQUE, Ray};

/// The sampler's dimensions below this one are the caller's.
const FIRST_DIMENSION: u32 = 4;
/// After this many collisions a walk plays Russian roulette, which keeps threads short in thick cloud.
const FREE_COLLISIONS: u32 = 256;
const SURVIVAL: f32 = 0.99;

/// A collision on a walk.
#[derive(Clone, Copy)]
pub struct Collision {
    /// The ray that arrives.
    pub ray: Ray,
    /// The part of the entering light that it stands for.
    pub weight: f32,
    /// The number of collisions before it.
    pub order: u32,
    /// A uniform number for the visitor.
    pub chance: f32,
}

/// The part of a ray's collisions that come before the one for a uniform number, and the inverse of its density.
///
/// Deep in the shadow, all the light was scattered high on the far side of a ray that had grazed the body, where
/// a millionth of the collisions happen.
#[inline]
fn favour_the_far_end(number: f32) -> (f32, f32) {
    const CUBIC: f32 = 11.0;
    /// 1 / (1 - exp(-1 - CUBIC)).
    const SCALE: f32 = 1.000_006_1;
    let left = (-number * (1.0 + CUBIC * number * number)).exp();
    (SCALE * (1.0 - left), SCALE * left * (1.0 + 3.0 * CUBIC * number * number))
}

/// Follows the part of the light of `start` that collides in the air, and calls `visit` at each collision.
///
/// `whole` is the unscattered flight from `start`, in which the uniform number `place` puts the first collision.
/// The result is the light that is left at the end, and where it went: `Collision` means absorbed by the air.
#[inline]
pub fn walk(
    air: &Air,
    band: u32,
    (start, whole): (Ray, Flight),
    (place, sampler): (f32, Sampler),
    mut visit: impl FnMut(Collision),
) -> (f32, End) {
    let (colliding, (passed, density)) = (-(-whole.depth).exp_m1(), favour_the_far_end(place));
    let (mut ray, mut limit, mut weight) = (start, -(-passed * colliding).ln_1p(), colliding * density);
    let mut order = 0;
    loop {
        let flight = air.fly(band, ray, limit.min(OPAQUE));
        if flight.end != End::Collision {
            return (weight, flight.end);
        }
        let dimension = FIRST_DIMENSION + 3 * order;
        let (fate, next) = (sampler.point(dimension), sampler.point(dimension + 1));
        visit(Collision { ray: flight.ray, weight, order, chance: fate.y });
        let Some(scattered) = air.scatter(band, flight.ray, fate.x, sampler.point(dimension + 2)) else {
            return (weight, End::Collision);
        };
        if order >= FREE_COLLISIONS {
            if next.y >= SURVIVAL {
                return (0.0, End::Collision);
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
pub struct Aim {
    /// The radius of the top of the air.
    pub top: f32,
    /// The depth of the lowest ray that misses the ground.
    pub span: f32,
    /// The share of the rays that pass over the limb.
    pub limb_share: f32,
}

impl Aim {
    /// The depth for a uniform number, and the inverse of its density.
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
