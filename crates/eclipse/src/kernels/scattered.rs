//! The scattered light at a point, by backward Monte Carlo path tracing with [path guiding](super::guiding).
//!
//! A path's first ray comes from four uniform numbers: one for its impact parameter, one for its azimuth, and two for a
//! point of the star. Their space is stratified. [`estimate_strata()`] estimates the light of each stratum from the
//! guiding table, and [`gather_scattered()`] samples the strata in proportion to those estimates.

use glam::{UVec2, UVec4, Vec2, Vec3, Vec4};
use raywarp_kernel::{Bindings, Data, Stack, Table, kernel};
use raywarp_sampling::sampler::Sampler;

use super::air::{Air, Ray};
use super::direct::DirectLight;
use super::gather::{Limb, LineOfSight};
use super::guiding::{GuidingTable, WrappedCauchy};
use super::walk::ImpactDistribution;
use super::{KERNELS, cos_sin, locate, mix};

/// The number of paths that one thread traces.
pub const THREAD_PATHS: u32 = 16;
/// The number of threads of one [`Task`].
pub const TASK_THREADS: u32 = 8;
/// A path plays Russian roulette when its expected contribution is below this fraction of the mean path's.
const ROULETTE_THRESHOLD: f32 = 0.3;
/// The lowest probability of surviving Russian roulette, since the expected contribution is only a rough estimate.
const MIN_SURVIVAL: f32 = 0.05;
/// A ray is split into lighter copies when its expected contribution is more than this many times the mean path's.
const SPLITTING_THRESHOLD: f32 = 3.0;
/// The most copies that one ray is split into, and the most that one path gains in all.
const MAX_COPIES: (u32, u32) = (8, 128);
/// The most split rays that can wait on the stack at once.
const MAX_WAITING: usize = 8;
/// After this many collisions, a path survives each further one with a probability of at most [`MAX_SURVIVAL`], which
/// keeps threads short in thick cloud.
const FREE_COLLISIONS: u32 = 256;
const MAX_SURVIVAL: f32 = 0.99;

/// A point at which scattered light is gathered.
#[derive(Clone, Copy, Data, Debug)]
pub struct Node {
    /// The length of a tangent to the top of the air.
    pub tangent: f32,
    /// The cosine and sine of its angle from the shadow's axis, at the body's centre.
    pub angle: Vec2,
    /// The [width](WrappedCauchy) of the distribution of azimuths round the body, from the star's side, from which most of
    /// its light comes.
    pub width: f32,
}

/// One azimuth of one layer of the limb.
#[derive(Clone, Copy, Data, Debug)]
pub struct Sector {
    /// How the limb is divided into layers.
    pub limb: Limb,
    /// The layer, from the ground up.
    pub layer: u32,
    /// The angle round the limb from the star's side.
    pub azimuth: f32,
}

/// Some paths from one node at one wavelength.
#[derive(Clone, Copy, Data, Debug)]
pub struct Task {
    /// The point that the paths start from.
    pub node: Node,
    /// The index of the wavelength.
    pub band: u32,
    /// The index at which the CDF of its strata starts.
    pub cdf: u32,
    /// The number of the first path.
    pub first_path: u32,
    /// The light that the guiding table predicts at the node.
    pub expected: f32,
}

/// The integral that is estimated.
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct Integrand {
    /// The part of the limb whose mean radiance is wanted. With none, the result is the irradiance from the whole body
    /// times the squared distance. Both are for an irradiance of 1 on the body.
    pub sector: Option<Sector>,
    /// The number of strata along each of the four dimensions. Each is a power of two.
    pub strata: UVec4,
}

/// The first ray of a path.
#[derive(Clone, Copy)]
struct Start {
    ray: Ray,
    /// The direction of the point of the star that lights the path.
    star: Vec3,
    weight: f32,
}

/// The copies of a ray that are still to be followed.
#[derive(Clone, Copy, Default)]
struct SplitRay {
    ray: Ray,
    /// The weight of each copy.
    weight: f32,
    /// The number of collisions before the ray.
    collisions: u32,
    count: u32,
}

impl Integrand {
    /// The number of strata.
    #[inline]
    pub fn count(self) -> u32 {
        self.strata.x * self.strata.y * self.strata.z * self.strata.w
    }

    /// The ray of `task` at `offset` within `stratum`.
    #[inline]
    fn start(self, air: &Air, direct_light: &DirectLight, task: Task, stratum: u32, offset: Vec4) -> Start {
        let (size, node, band) = (self.strata, task.node, direct_light.bands[task.band as usize]);
        let (view, disc) = (stratum % (size.x * size.y), stratum / (size.x * size.y));
        let corner = UVec4::new(view % size.x, view / size.x, disc % size.z, disc / size.z);
        let numbers = (corner.as_vec4() + offset) / size.as_vec4();

        // WrappedCauchy count from the side of the chosen point of the star.
        let (point, radiance) =
            band.sample(node.angle.extend(0.0), direct_light.versine, Vec2::new(numbers.z, numbers.w));
        let angle = Vec2::new(point.x, Vec2::new(point.y, point.z).length());
        let top = air.radius + air.thickness;
        let (depth, round, weight) = if let Some(Sector { limb, layer, azimuth }) = self.sector {
            let drop = limb.drop_at(top, node.tangent, layer, numbers.x);
            let turned = Vec2::new(point.y, point.z).normalize_or_zero().rotate(cos_sin(azimuth));
            (LineOfSight::depth(top, node.tangent, drop), turned, 1.0)
        } else {
            let (depth, width) =
                ImpactDistribution { top, span: band.span, limb_share: 0.75 }.sample(numbers.x);
            let secant = top.hypot(node.tangent) / LineOfSight::new(top, node.tangent, depth).length;
            let azimuths = WrappedCauchy { width: node.width };
            let round = azimuths.sample(numbers.y);
            (depth, round, (top - depth) * width * secant / azimuths.density(round.x))
        };

        // The path enters along +x, and the star is placed to suit.
        let ray = air.entering(depth);
        let inward = Vec2::new(LineOfSight::new(top, node.tangent, depth).length, -ray.impact).normalize();
        let star = (inward * angle.x + inward.perp() * (round.x * angle.y)).extend(round.y * angle.y);
        Start { ray, star, weight: weight * radiance }
    }
}

/// Computes the light that the guiding table predicts at the middle of each stratum of each task.
#[kernel]
pub fn estimate_strata(
    thread: u32,
    air: &Air,
    direct_light: &DirectLight,
    guiding: &GuidingTable,
    integrand: Integrand,
    tasks: &[Task],
    light: &mut f32,
) {
    let task = tasks[(thread / integrand.count()) as usize];
    let start = integrand.start(air, direct_light, task, thread % integrand.count(), Vec4::splat(0.5));
    let mut numbers = Sampler::default().stream(0);
    *light = start.weight * guiding.march(air, task.band, start.ray, start.star, &mut numbers).light;
}

/// Sums the light of `THREAD_PATHS` paths, divided by the light that their task expects. Each task has `TASK_THREADS`
/// threads.
///
/// `cdf` holds the CDF of each task's strata, with one more entry to end it.
#[kernel]
#[allow(clippy::too_many_arguments)]
pub fn gather_scattered(
    thread: u32,
    air: &Air,
    direct_light: &DirectLight,
    guiding: &GuidingTable,
    integrand: Integrand,
    tasks: &[Task],
    cdf: &[f32],
    light: &mut f32,
) {
    let task = tasks[(thread / TASK_THREADS) as usize];
    let (band, mut path) = (task.band, task.first_path + thread % TASK_THREADS * THREAD_PATHS);
    let (end, mut numbers) = (path + THREAD_PATHS, Sampler::new(0, UVec2::ZERO, path).stream(3));
    let (mut ray, mut star) = (air.entering(0.0), Vec3::X);
    let (mut weight, mut collisions, mut sum) = (0.0, 0, 0.0);
    let (mut waiting, mut spare) = (Stack::<SplitRay, MAX_WAITING>::new(), 0);
    // Each iteration traces one ray, of this path or the next, so that SIMD lanes need not wait for the longest path
    // among them.
    while weight > 0.0 || path < end || !waiting.is_empty() {
        let next = if weight <= 0.0 { waiting.pop() } else { None };
        if let Some(copies) = next {
            (ray, weight, collisions) = (copies.ray, copies.weight, copies.collisions);
            if copies.count > 1 {
                waiting.push(SplitRay { count: copies.count - 1, ..copies });
            }
        } else if weight <= 0.0 {
            let sampler = Sampler::new(0, UVec2::ZERO, path);
            let (number, mut stratum, mut half) = (sampler.number(2), 0, integrand.count() / 2);
            let cdf_at = |stratum: u32| cdf[(task.cdf + stratum) as usize];
            while half > 0 {
                if cdf_at(stratum + half) <= number {
                    stratum += half;
                }
                half /= 2;
            }
            let (view, disc) = (sampler.point(0), sampler.point(1));
            let start =
                integrand.start(air, direct_light, task, stratum, Vec4::new(view.x, view.y, disc.x, disc.y));
            let density = (cdf_at(stratum + 1) - cdf_at(stratum)) * integrand.count() as f32;
            (ray, star, weight) = (start.ray, start.star, start.weight / (density * task.expected));
            (path, collisions, spare) = (path + 1, 0, MAX_COPIES.1);
        }
        let march = guiding.march(air, band, ray, star, &mut numbers);
        if march.light <= 0.0 {
            weight = 0.0;
            continue;
        }
        let count = ((weight * march.light / SPLITTING_THRESHOLD) as u32).min(MAX_COPIES.0 - 1).min(spare);
        if count > 0 && waiting.len() < MAX_WAITING {
            (weight, spare) = (weight / (count + 1) as f32, spare - count);
            waiting.push(SplitRay { ray, weight, collisions, count });
        }
        let (collision, factor) = march.collide(air, band, ray, numbers.number());
        let (apparent, direct) = direct_light.arriving(air, band, collision, star);
        (weight, collisions) = (weight * factor, collisions + 1);
        sum += weight * direct * air.scattering(band, collision, apparent);

        let next = guiding.sample_direction(air, band, collision, star, &mut numbers);
        let most = if collisions > FREE_COLLISIONS { MAX_SURVIVAL } else { 1.0 };
        let survival = (weight * next.light / ROULETTE_THRESHOLD).max(MIN_SURVIVAL).min(most);
        weight = if numbers.number() < survival { weight * next.weight / survival } else { 0.0 };
        ray = collision.towards(next.direction.normalize());
    }
    *light = sum;
}

/// Evenly spaced nodes over the two coordinates of a view's place.
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct Lattice {
    /// The place of the first node.
    pub origin: Vec2,
    /// The number of nodes in a unit of each coordinate.
    pub density: Vec2,
    /// The number of nodes along each coordinate.
    pub size: UVec2,
}

impl Lattice {
    /// The fractional indices of `place` in the lattice.
    #[inline]
    pub fn position(self, place: Vec2) -> Vec2 {
        ((place - self.origin) * self.density).clamp(Vec2::ZERO, (self.size - 1).as_vec2())
    }
}

/// Scattered light on a lattice.
#[derive(Bindings, Default)]
pub struct ScatteredLight {
    /// The star's distance from the body.
    pub star_distance: f32,
    /// The lattice of nodes.
    pub lattice: Lattice,
    /// The logarithm of the light, for each gathered wavelength and node. It is empty if scattering is off.
    pub logs: Table<f32>,
    /// The fractional index of each band among the gathered wavelengths.
    pub positions: Table<f32>,
}

impl ScatteredLight {
    /// The light at `place`. Its logarithm is linear between nodes, and between gathered wavelengths.
    #[inline]
    pub fn at(&self, band: u32, place: Vec2) -> f32 {
        let (size, position) = (self.lattice.size, self.lattice.position(place));
        let (row, (column, along)) = (position.x as u32, locate(position.y, size.y));
        let in_row = |row: u32| {
            let index = (row * size.y + column) as usize;
            mix(self.logs[index], self.logs[index + 1], along)
        };
        let in_table = |table: f32| {
            let first = table as u32 * size.x;
            mix(in_row(first + row), in_row(first + (row + 1).min(size.x - 1)), position.x.fract())
        };
        let table = self.positions[band as usize];
        mix(in_table(table.floor()), in_table(table.ceil()), table.fract()).exp()
    }
}
