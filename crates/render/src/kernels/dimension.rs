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

    /// The [lattice's multiplier](Sampler::lattice_bits) for this use at a depth, if it has one of its own.
    ///
    /// Their low 12 bits come from a component-by-component search for the least worst-case error with 2⁴ to 2¹² points (Cools
    /// et al., "Constructing Embedded Lattice Rules for Multivariate Integration", 2006), in which each depth weighs 0.55
    /// times as much as the one before. Their other bits are random.
    #[inline(always)]
    pub(crate) fn multiplier(self, depth: u32) -> Option<u32> {
        let [first, second, third, fourth, fifth] = match self {
            Self::Direction => [0x7922_e001, 0x8306_b76f, 0xc152_a389, 0xf351_93bb, 0x08ec_1613],
            Self::Light => [0x24e7_a2cb, 0xd2ac_61bd, 0xf2da_b36b, 0x3fcd_739b, 0x4fd4_2473],
            Self::Lobe => [0xde78_77c3, 0x6c5f_1221, 0x45ee_6253, 0xd3e4_5437, 0x41ca_372b],
            Self::Roulette => [0x68c1_418f, 0xa4d1_f259, 0x8cb2_253b, 0x15f3_0605, 0x070e_1327_u32],
            _ => return None,
        };
        let early = if depth == 0 { first } else { second };
        let late = if depth == 2 { third } else { fourth };
        let listed = if depth < 2 { early } else { late };
        (depth <= 4).then_some(if depth == 4 { fifth } else { listed })
    }
}
