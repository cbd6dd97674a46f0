//! Gives each use of random numbers along a path a [sampler](super::sampler::Sampler) dimension of its own.

use super::sampler::Sampler;

/// The low bits of a use's number come below the depth in a dimension's number, and the rest above it.
const LOW_BITS: u32 = 3;
/// The depths that have dimensions of their own. No path comes near them, since Russian roulette ends it first.
const DEPTH_BITS: u32 = 24;

/// What a path uses random numbers for. New uses go at the end, so that the others keep their numbers and images stay the
/// same.
#[derive(Clone, Copy, Debug)]
pub enum Use {
    /// The point on the film.
    Pixel,
    /// The point on the lens.
    Lens,
    /// The choice among the parts of a mask or blend.
    Layer,
    /// The light, and the point on it, for next-event estimation.
    Light,
    /// The choice of a BSDF's lobe.
    Lobe,
    /// The direction within that lobe.
    Direction,
    /// Russian roulette.
    Roulette,
    /// The distance to the next scattering in a medium.
    Distance,
    /// The moment within the exposure.
    Time,
    /// The direction in which a light path leaves its light.
    Emission,
    /// The pixels to which a connection is splatted, and what lies on its way.
    Splat,
    /// Left to integrators of other crates. It stays last.
    Custom,
}

const _: () = assert!(
    (Use::Custom as u32 >> LOW_BITS) < Sampler::DIMENSIONS >> (LOW_BITS + DEPTH_BITS),
    "the sampler has too few dimensions for so many uses"
);

impl Use {
    /// The dimension for this use at a depth along the path.
    #[inline]
    pub fn at(self, depth: u32) -> u32 {
        let (low, high) = (self as u32 % (1 << LOW_BITS), self as u32 >> LOW_BITS);
        depth << LOW_BITS | low | high << (LOW_BITS + DEPTH_BITS)
    }
}
