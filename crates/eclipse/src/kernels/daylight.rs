//! The unscattered starlight inside the air.

use glam::{Vec3, Vec4};
use raywarp_kernel::{Bindings, Table};

use super::air::{Air, LEVELS, Ray};
use super::star::Band;
use super::{locate, mix};

/// The heights in the table of starlight.
pub const HEIGHTS: u32 = 64;
/// The directions at each height, from the horizon to the zenith. It is a power of two.
pub const DIRECTIONS: u32 = 64;

/// The star, and the rays by which it is seen from inside the air.
#[derive(Bindings, Default)]
pub struct Daylight {
    /// 1 - cos of the star's angular radius.
    pub versine: f32,
    /// The inverse of its distance.
    pub nearness: f32,
    /// The wavelengths.
    pub bands: Table<Band>,
    /// By band and level of the air: its position among the tabulated heights.
    pub positions: Table<f32>,
    /// By band, height and direction: the cosines of the true and apparent zenith angles, and the logarithm of the
    /// optical depth to space.
    pub rays: Table<Vec4>,
}

/// A source as it is seen from one height.
#[derive(Clone, Copy)]
struct Sighting {
    /// The cosine of its apparent zenith angle.
    cosine: f32,
    /// The optical depth to it.
    depth: f32,
    /// The factor by which refraction shrinks its solid angle, or 0 if it has set.
    squeeze: f32,
}

impl Daylight {
    /// A source whose true zenith angle has the given `cosine`, from the band and height of `row`.
    #[inline]
    fn sighting(&self, row: u32, cosine: f32) -> Sighting {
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
        let squeeze = if cosine < low.x { 0.0 } else { change.y / change.x };
        Sighting { cosine: found.y, depth: found.z.exp(), squeeze }
    }

    /// The apparent direction at the point of `ray` of a source that is truly at `source`, and its light there.
    #[inline]
    pub fn arriving(&self, air: &Air, band: u32, ray: Ray, source: Vec3) -> (Vec3, f32) {
        let position = ray.position();
        let (up, source) = (position.normalize(), (source - position * self.nearness).normalize());
        let cosine = up.dot(source);

        let (level, between) = locate(air.level_position(ray.height), LEVELS);
        let index = (band * LEVELS + level) as usize;
        let place = mix(self.positions[index], self.positions[index + 1], between);
        let (row, part) = locate(place, HEIGHTS);
        let (below, above) =
            (self.sighting(band * HEIGHTS + row, cosine), self.sighting(band * HEIGHTS + row + 1, cosine));

        let (rise, level_part) =
            (mix(below.cosine, above.cosine, part), (source - up * cosine).normalize_or_zero());
        let apparent = up * rise + level_part * (1.0 - rise * rise).max(0.0).sqrt();
        (apparent, (-mix(below.depth, above.depth, part)).exp() * mix(below.squeeze, above.squeeze, part))
    }
}
