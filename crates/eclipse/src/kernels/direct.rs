//! The direct beam: the unscattered starlight inside the atmosphere.

use glam::{Vec3, Vec4};
use raywarp_kernel::{Bindings, Table};

use super::air::{Air, LEVELS, Ray};
use super::star::Band;
use super::{locate, mix};

/// The number of heights in the table of direct light.
pub const HEIGHTS: u32 = 64;
/// The number of directions at each height, from the horizon to the zenith. It is a power of two.
pub const DIRECTIONS: u32 = 64;

/// The star, and the rays by which it is seen from inside the air.
#[derive(Bindings, Default)]
pub struct DirectLight {
    /// The versine, 1 - cos, of the star's angular radius.
    pub versine: f32,
    /// The inverse of the star's distance.
    pub inverse_distance: f32,
    /// The constants of each wavelength.
    pub bands: Table<Band>,
    /// For each band and level of the atmosphere: its fractional index among the tabulated heights.
    pub positions: Table<f32>,
    /// For each band, height and direction: the cosines of the true and apparent zenith angles, and the logarithm of
    /// the optical depth to space.
    pub rays: Table<Vec4>,
}

/// A source as it is seen from one height.
#[derive(Clone, Copy)]
struct ApparentSource {
    /// The cosine of its apparent zenith angle.
    cosine: f32,
    /// The optical depth to the source.
    depth: f32,
    /// The factor by which refraction shrinks its solid angle, or 0 if it has set.
    flattening: f32,
}

impl DirectLight {
    /// Looks up a source whose true zenith angle has the given `cosine`. `row` selects the band and the height.
    #[inline]
    fn apparent_source(&self, row: u32, cosine: f32) -> ApparentSource {
        let (first, mut entry, mut half) = (row * DIRECTIONS, 0, DIRECTIONS / 2);
        while half > 0 {
            if self.rays[(first + entry + half) as usize].x <= cosine {
                entry += half;
            }
            half /= 2;
        }
        let index = (first + entry.min(DIRECTIONS - 2)) as usize;
        let (low, change) = (self.rays[index], self.rays[index + 1] - self.rays[index]);
        let found = low + change * ((cosine - low.x) / change.x).max(0.0);
        let flattening = if cosine < low.x { 0.0 } else { change.y / change.x };
        ApparentSource { cosine: found.y, depth: found.z.exp(), flattening }
    }

    /// The apparent direction, from the point of `ray`, of a source whose true direction is `source`, and the fraction
    /// of its light that arrives.
    #[inline]
    pub fn arriving(&self, air: &Air, band: u32, ray: Ray, source: Vec3) -> (Vec3, f32) {
        let position = ray.position();
        let (up, source) = (position.normalize(), (source - position * self.inverse_distance).normalize());
        let cosine = up.dot(source);

        let (level, between) = locate(air.level_position(ray.height), LEVELS);
        let index = (band * LEVELS + level) as usize;
        let place = mix(self.positions[index], self.positions[index + 1], between);
        let (row, part) = locate(place, HEIGHTS);
        let (below, above) = (
            self.apparent_source(band * HEIGHTS + row, cosine),
            self.apparent_source(band * HEIGHTS + row + 1, cosine),
        );

        let (rise, level_part) =
            (mix(below.cosine, above.cosine, part), (source - up * cosine).normalize_or_zero());
        let apparent = up * rise + level_part * (1.0 - rise * rise).max(0.0).sqrt();
        (
            apparent,
            (-mix(below.depth, above.depth, part)).exp() * mix(below.flattening, above.flattening, part),
        )
    }
}
