//! The scattered light at a point, gathered along [guided](super::guide) paths that run backwards from it.
//!
//! A path's first ray comes from four uniform numbers: one for its impact parameter, one for its azimuth, and two for
//! a point of the star. Their space is cut into *strata*. [`rate_strata`] estimates the light of each from the guide's
//! table, and [`gather_glow`] picks them in proportion to that.

use glam::{UVec2, UVec4, Vec2, Vec3, Vec4};
use raywarp_kernel::{Bindings, Data, Stack, Table, kernel};
use raywarp_sampling::sampler::Sampler;

use super::air::{Air, Ray};
use super::daylight::Daylight;
use super::gather::{Limb, Sight};
use super::guide::{Azimuths, Guide};
use super::walk::Aim;
use super::{KERNELS, cos_sin, locate, mix};

/// The paths that one thread follows.
pub const THREAD_PATHS: u32 = 16;
/// The threads of one [`Task`].
pub const TASK_THREADS: u32 = 8;
/// A path plays Russian roulette when the light that it is expected to add is under this part of the mean path's.
const WORTHWHILE: f32 = 0.3;
/// The least chance of surviving that, since the expectation is rough.
const LEAST_SURVIVAL: f32 = 0.05;
/// A ray that is expected to add more than this many times the mean path's light is split into lighter copies.
const HEAVY: f32 = 3.0;
/// The most copies that one ray becomes, and that one path gains in all.
const MOST_COPIES: (u32, u32) = (8, 128);
/// The most rays whose copies can wait at once.
const MOST_WAITING: usize = 8;
/// After this many collisions a path survives each with at most the chance that follows, which keeps threads short in
/// thick cloud.
const FREE_COLLISIONS: u32 = 256;
const MOST_SURVIVAL: f32 = 0.99;

/// A point at which scattered light is gathered.
#[derive(Clone, Copy, Data, Debug)]
pub struct Node {
    /// The length of a tangent to the top of the air.
    pub tangent: f32,
    /// The cosine and sine of its angle from the shadow's axis, at the body's centre.
    pub angle: Vec2,
    /// The [width](Azimuths) of the azimuths round the body, from the star's side, that most of its light comes from.
    pub width: f32,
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

/// Some paths from one node at one wavelength.
#[derive(Clone, Copy, Data, Debug)]
pub struct Task {
    /// The node.
    pub node: Node,
    /// The wavelength.
    pub band: u32,
    /// Where the chances of its strata start.
    pub chances: u32,
    /// The number of the first path.
    pub first_path: u32,
    /// The light that the guide's table predicts.
    pub expected: f32,
}

/// What is gathered.
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct Subject {
    /// For an irradiance of 1 on the body, the light is the mean radiance of this, or with none the irradiance from the
    /// whole body times the squared distance.
    pub sector: Option<Sector>,
    /// The strata along each of the four numbers, which are powers of two.
    pub strata: UVec4,
}

/// The first ray of a path.
#[derive(Clone, Copy)]
struct Start {
    ray: Ray,
    /// The direction of its point of the star.
    star: Vec3,
    weight: f32,
}

/// The copies of a ray that are still to be followed.
#[derive(Clone, Copy, Default)]
struct Copies {
    ray: Ray,
    /// The weight of each.
    weight: f32,
    /// The collisions before it.
    collisions: u32,
    count: u32,
}

impl Subject {
    /// The number of strata.
    #[inline]
    pub fn count(self) -> u32 {
        self.strata.x * self.strata.y * self.strata.z * self.strata.w
    }

    /// The ray of `task` at `offset` within `stratum`.
    #[inline]
    fn start(self, air: &Air, daylight: &Daylight, task: Task, stratum: u32, offset: Vec4) -> Start {
        let (size, node, band) = (self.strata, task.node, daylight.bands[task.band as usize]);
        let (view, disc) = (stratum % (size.x * size.y), stratum / (size.x * size.y));
        let corner = UVec4::new(view % size.x, view / size.x, disc % size.z, disc / size.z);
        let numbers = (corner.as_vec4() + offset) / size.as_vec4();

        // Azimuths count from the side of the chosen point of the star.
        let (point, radiance) =
            band.sample(node.angle.extend(0.0), daylight.versine, Vec2::new(numbers.z, numbers.w));
        let angle = Vec2::new(point.x, Vec2::new(point.y, point.z).length());
        let top = air.radius + air.thickness;
        let (depth, round, weight) = if let Some(Sector { limb, layer, azimuth }) = self.sector {
            let drop = limb.drop_at(top, node.tangent, layer, numbers.x);
            let turned = Vec2::new(point.y, point.z).normalize_or_zero().rotate(cos_sin(azimuth));
            (Sight::depth(top, node.tangent, drop), turned, 1.0)
        } else {
            let (depth, width) = Aim { top, span: band.span, limb_share: 0.75 }.sample(numbers.x);
            let secant = top.hypot(node.tangent) / Sight::new(top, node.tangent, depth).length;
            let azimuths = Azimuths { width: node.width };
            let round = azimuths.sample(numbers.y);
            (depth, round, (top - depth) * width * secant / azimuths.density(round.x))
        };

        // The path enters along +x, and the star is placed to suit.
        let ray = air.entering(depth);
        let inward = Vec2::new(Sight::new(top, node.tangent, depth).length, -ray.impact).normalize();
        let star = (inward * angle.x + inward.perp() * (round.x * angle.y)).extend(round.y * angle.y);
        Start { ray, star, weight: weight * radiance }
    }
}

/// The light that the guide's table predicts in the middle of each stratum of each task.
#[kernel]
pub fn rate_strata(
    thread: u32,
    air: &Air,
    daylight: &Daylight,
    guide: &Guide,
    subject: Subject,
    tasks: &[Task],
    light: &mut f32,
) {
    let task = tasks[(thread / subject.count()) as usize];
    let start = subject.start(air, daylight, task, thread % subject.count(), Vec4::splat(0.5));
    let mut numbers = Sampler::default().stream(0);
    *light = start.weight * guide.march(air, task.band, start.ray, start.star, &mut numbers).light;
}

/// The sum of the light of `THREAD_PATHS` paths, over what their task expects. Each task has `TASK_THREADS` threads.
///
/// `chances` holds, for each stratum and one more, the chance of picking an earlier one.
#[kernel]
#[allow(clippy::too_many_arguments)]
pub fn gather_glow(
    thread: u32,
    air: &Air,
    daylight: &Daylight,
    guide: &Guide,
    subject: Subject,
    tasks: &[Task],
    chances: &[f32],
    light: &mut f32,
) {
    let task = tasks[(thread / TASK_THREADS) as usize];
    let (band, mut path) = (task.band, task.first_path + thread % TASK_THREADS * THREAD_PATHS);
    let (end, mut numbers) = (path + THREAD_PATHS, Sampler::new(0, UVec2::ZERO, path).stream(3));
    let (mut ray, mut star) = (air.entering(0.0), Vec3::X);
    let (mut weight, mut collisions, mut sum) = (0.0, 0, 0.0);
    let (mut waiting, mut spare) = (Stack::<Copies, MOST_WAITING>::new(), 0);
    // One turn follows one ray, so that the lanes of a SIMD unit need not wait for the longest path among them.
    while weight > 0.0 || path < end || !waiting.is_empty() {
        let next = if weight <= 0.0 { waiting.pop() } else { None };
        if let Some(copies) = next {
            (ray, weight, collisions) = (copies.ray, copies.weight, copies.collisions);
            if copies.count > 1 {
                waiting.push(Copies { count: copies.count - 1, ..copies });
            }
        } else if weight <= 0.0 {
            let sampler = Sampler::new(0, UVec2::ZERO, path);
            let (number, mut stratum, mut half) = (sampler.number(2), 0, subject.count() / 2);
            let chance_below = |stratum: u32| chances[(task.chances + stratum) as usize];
            while half > 0 {
                if chance_below(stratum + half) <= number {
                    stratum += half;
                }
                half /= 2;
            }
            let (view, disc) = (sampler.point(0), sampler.point(1));
            let start =
                subject.start(air, daylight, task, stratum, Vec4::new(view.x, view.y, disc.x, disc.y));
            let density = (chance_below(stratum + 1) - chance_below(stratum)) * subject.count() as f32;
            (ray, star, weight) = (start.ray, start.star, start.weight / (density * task.expected));
            (path, collisions, spare) = (path + 1, 0, MOST_COPIES.1);
        }
        let march = guide.march(air, band, ray, star, &mut numbers);
        if march.light <= 0.0 {
            weight = 0.0;
            continue;
        }
        let count = ((weight * march.light / HEAVY) as u32).min(MOST_COPIES.0 - 1).min(spare);
        if count > 0 && waiting.len() < MOST_WAITING {
            (weight, spare) = (weight / (count + 1) as f32, spare - count);
            waiting.push(Copies { ray, weight, collisions, count });
        }
        let (collision, factor) = march.collide(air, band, ray, numbers.number());
        let (apparent, direct) = daylight.arriving(air, band, collision, star);
        (weight, collisions) = (weight * factor, collisions + 1);
        sum += weight * direct * air.scattering(band, collision, apparent);

        let turn = guide.turn(air, band, collision, star, &mut numbers);
        let most = if collisions > FREE_COLLISIONS { MOST_SURVIVAL } else { 1.0 };
        let survival = (weight * turn.light / WORTHWHILE).max(LEAST_SURVIVAL).min(most);
        weight = if numbers.number() < survival { weight * turn.weight / survival } else { 0.0 };
        ray = collision.towards(turn.direction.normalize());
    }
    *light = sum;
}

/// Evenly spaced nodes over the two coordinates of a view's place.
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct Lattice {
    /// The place of the first node.
    pub origin: Vec2,
    /// The nodes in a unit of each coordinate.
    pub density: Vec2,
    /// The nodes along each.
    pub size: UVec2,
}

impl Lattice {
    /// How many nodes `place` is from the first, along each coordinate.
    #[inline]
    pub fn position(self, place: Vec2) -> Vec2 {
        ((place - self.origin) * self.density).clamp(Vec2::ZERO, (self.size - 1).as_vec2())
    }
}

/// Scattered light on a lattice.
#[derive(Bindings, Default)]
pub struct Glow {
    /// The star's distance from the body.
    pub star_distance: f32,
    /// The nodes.
    pub lattice: Lattice,
    /// By gathered wavelength and node, the logarithm of the light. It is empty where scattering is off.
    pub logs: Table<f32>,
    /// By band: its position among the gathered wavelengths.
    pub positions: Table<f32>,
}

impl Glow {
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
