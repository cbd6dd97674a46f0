//! The scattered light at a point, gathered along paths that run backwards from it.
//!
//! The paths come from a fixed Sobol net, the same at every point and wavelength. So the result is smooth, and a
//! few hundred points describe the whole shadow.

use std::f32::consts::{PI, TAU};

use glam::{UVec2, Vec2, Vec3, Vec4};
use raywarp_kernel::{Bindings, Data, Table, kernel};
use raywarp_render::kernels::sampler::Sampler;

use super::air::{Air, OPAQUE, Ray};
use super::gather::{Limb, Sight};
use super::star::Band;
use super::walk::{Aim, walk};
use super::{KERNELS, cos_sin, locate};

/// The heights in the table of starlight. Height i is (i / (HEIGHTS - 1))² of the way to the top.
pub const HEIGHTS: u32 = 96;
/// The directions at each height, from the horizon to the zenith. It is a power of two.
pub const DIRECTIONS: u32 = 64;
/// The paths that one thread follows.
pub const THREAD_PATHS: u32 = 8;

/// The unscattered starlight inside the air.
#[derive(Bindings, Default)]
pub struct Daylight {
    /// 1 - cos of the star's angular radius.
    pub versine: f32,
    /// The inverse of its distance.
    pub nearness: f32,
    /// The wavelengths.
    pub bands: Table<Band>,
    /// By band, height and direction: the cosines of the true and apparent zenith angles, and the logarithm of the
    /// optical depth to space.
    pub rays: Table<Vec4>,
}

impl Daylight {
    /// The apparent direction at the point of `ray` of a source that is truly at `source`, and its light there.
    /// The uniform number `chance` picks one of the two nearest heights.
    #[inline]
    fn arriving(&self, air: &Air, band: u32, ray: Ray, source: Vec3, chance: f32) -> (Vec3, f32) {
        let position = ray.position();
        let (up, source) = (position.normalize(), (source - position * self.nearness).normalize());
        let cosine = up.dot(source);
        let level = (ray.height / air.thickness).clamp(0.0, 1.0).sqrt() * (HEIGHTS - 1) as f32;
        let first = (band * HEIGHTS + ((level + chance) as u32).min(HEIGHTS - 1)) * DIRECTIONS;
        if cosine < self.rays[first as usize].x {
            return (source, 0.0);
        }
        let (mut entry, mut half) = (0, DIRECTIONS / 2);
        while half > 0 {
            if self.rays[(first + entry + half) as usize].x <= cosine {
                entry += half;
            }
            half /= 2;
        }
        let index = (first + entry.min(DIRECTIONS - 2)) as usize;
        let (low, change) = (self.rays[index], self.rays[index + 1] - self.rays[index]);
        let found = low + change * ((cosine - low.x) / change.x);
        let level_part = (source - up * cosine).normalize_or_zero();
        let apparent = up * found.y + level_part * (1.0 - found.y * found.y).max(0.0).sqrt();
        // Refraction squeezes the source's solid angle by the ratio of the two changes.
        (apparent, (-found.z.exp()).exp() * change.y / change.x)
    }
}

/// A point at which scattered light is gathered.
#[derive(Clone, Copy, Data, Debug)]
pub struct Node {
    /// The length of a tangent to the top of the air.
    pub tangent: f32,
    /// The cosine and sine of its angle from the shadow's axis, at the body's centre.
    pub angle: Vec2,
}

/// One azimuth of one layer of the limb.
#[derive(Clone, Copy, Data, Debug)]
pub struct Sector {
    /// The layers.
    pub limb: Limb,
    /// The layer, from the ground up.
    pub layer: u32,
    /// The angle round the limb from the star's side.
    pub azimuth: f32,
}

/// The depth, azimuth and weight of a path that sums the light of the whole body, times the squared distance.
#[inline]
fn aim_at_body(aim: Aim, node: Node, numbers: Vec2) -> Vec3 {
    let (depth, width) = aim.sample(numbers.x);
    let secant = aim.top.hypot(node.tangent) / Sight::new(aim.top, node.tangent, depth).length;
    // Off the axis, most of the light comes from the star's side.
    let linear = 1.0 / (1.0 + 6.0 * node.angle.y);
    let cubic = (1.0 - linear) * numbers.y * numbers.y;
    let weight = TAU * (linear + 3.0 * cubic) * (aim.top - depth) * width * secant;
    Vec3::new(depth, PI * numbers.y * (linear + cubic), weight)
}

/// A share of the scattered light, by band and node: `paths / THREAD_PATHS` threads add up to each.
///
/// For an irradiance of 1 on the body, it is the mean radiance of `sector`, or with none the irradiance times the
/// squared distance.
#[kernel]
pub fn gather_glow(
    thread: u32,
    air: &Air,
    daylight: &Daylight,
    nodes: &[Node],
    sector: Option<Sector>,
    paths: u32,
    light: &mut f32,
) {
    let threads = paths / THREAD_PATHS;
    let (node, band) =
        (nodes[(thread / threads) as usize % nodes.len()], thread / threads / nodes.len() as u32);
    let (star, top) = (daylight.bands[band as usize], air.radius + air.thickness);
    let aim = Aim { top, span: star.span, limb_share: 0.75 };
    let mut sum = 0.0;
    for nth in 0..THREAD_PATHS {
        let path = nth * threads + thread % threads;
        let sampler = Sampler::new(0, UVec2::ZERO, path);
        let (stratum, point) = ((path as f32 + sampler.number(2)) / paths as f32, sampler.point(0));
        let aimed = if let Some(Sector { limb, layer, azimuth }) = sector {
            Vec3::new(
                Sight::depth(top, node.tangent, limb.drop_at(top, node.tangent, layer, stratum)),
                azimuth,
                1.0,
            )
        } else {
            aim_at_body(aim, node, Vec2::new(stratum, point.x))
        };

        // The path enters along +x, and the star is placed to suit.
        let start = air.entering(aimed.x);
        let inward = Vec2::new(Sight::new(top, node.tangent, aimed.x).length, -start.impact).normalize();
        let round = cos_sin(aimed.y) * node.angle.y;
        let centre = (inward * node.angle.x + inward.perp() * round.x).extend(round.y);
        let (source, radiance) = star.sample(centre, daylight.versine, sampler.point(1));

        let mut gathered = 0.0;
        walk(air, band, (start, air.fly(band, start, OPAQUE)), (point.y, sampler), |collision| {
            let (apparent, light) = daylight.arriving(air, band, collision.ray, source, collision.chance);
            if light > 0.0 {
                gathered += collision.weight * light * air.scattering(band, collision.ray, apparent);
            }
        });
        sum += aimed.z * radiance * gathered;
    }
    *light = sum / paths as f32;
}

/// Evenly spaced nodes over the two coordinates of a view's place.
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct Lattice {
    /// The place of the first node.
    pub origin: Vec2,
    /// The nodes in a unit of each coordinate.
    pub density: Vec2,
    /// The nodes along each: at least two by four.
    pub size: UVec2,
}

impl Lattice {
    /// The first of the two by four nodes round `place`, and the position from that node.
    #[inline]
    pub fn stencil(self, place: Vec2) -> (u32, Vec2) {
        let position = (place - self.origin) * self.density;
        let (row, across) = locate(position.x, self.size.x);
        let (column, along) = locate(position.y - 1.0, self.size.y - 2);
        (row * self.size.y + column, Vec2::new(across, along + 1.0))
    }
}

/// Scattered light on a lattice.
#[derive(Bindings, Default)]
pub struct Glow {
    /// The star's distance from the body.
    pub star_distance: f32,
    /// The nodes.
    pub lattice: Lattice,
    /// By band and node, the logarithm of what [`gather_glow`] found. It is empty where scattering is off.
    pub logs: Table<f32>,
}

impl Glow {
    /// The light at `place`. Its logarithm is linear in the distance's coordinate, and cubic in the angle's.
    #[inline]
    pub fn at(&self, band: u32, place: Vec2) -> f32 {
        let (size, (first, position)) = (self.lattice.size, self.lattice.stencil(place));
        let row = |start: u32| {
            let log = |offset: u32| self.logs[(band * size.x * size.y + start + offset) as usize];
            Vec4::new(log(0), log(1), log(2), log(3))
        };
        let logs = row(first).lerp(row(first + size.y), position.x);
        let t = Vec4::splat(position.y) - Vec4::new(0.0, 1.0, 2.0, 3.0);
        let lagrange =
            Vec4::new(-t.y * t.z * t.w, 3.0 * t.x * t.z * t.w, -3.0 * t.x * t.y * t.w, t.x * t.y * t.z);
        // A node that no light reached must not make the cubic overshoot.
        (logs.dot(lagrange) / 6.0).min(logs.max_element() + 0.05).exp()
    }
}
