//! Learns a scene's [foci](crate::kernels::focus) from a survey.
//!
//! The survey depends on the scene, its settings and the size of the whole film, and on no crop or number of samples.
//! Every choice here is made by a hash of a path's number, so paths that two devices round apart change only their own part.

mod ellipsoid;
mod evidence;
mod fit;

use glam::{UVec2, Vec2};
use raywarp_kernel::Buffer;
use raywarp_kernel::host::Call;
use raywarp_runtime::{self as runtime, Device, Launch};
use raywarp_scene::Scene;

use self::evidence::{Evidence, Spike};
use crate::accel;
use crate::kernels::focus::Foci;
use crate::kernels::path::World;
use crate::kernels::sampler::{hash, to_unit};
use crate::kernels::survey::{BLOCKS, Findings, Leg, Route, pick, survey};

/// The paths of a survey.
const PATHS: usize = 1 << 16;
/// Its buffers and the compilation of its kernels, as measured on Linux.
const SURVEY_BYTES: u64 = 34 << 20;

/// When guiding is worth its cost, which is larger beside cheaper rays.
struct Terms {
    /// The paths of the whole film that come before the survey, so that a short render never pays for it.
    paths_before: u32,
    /// The predicted gain that makes up for weighing the foci at every vertex. The true gain is mostly larger, since the
    /// prediction leaves out the brightest paths, and takes the mean for noise.
    least_gain: f32,
}

impl Terms {
    /// For a scene of this [size](accel::size).
    fn of(size: u32) -> Self {
        match size {
            ..1000 => Self { paths_before: 1 << 25, least_gain: 1.7 },
            _ => Self { paths_before: 1 << 17, least_gain: 1.25 },
        }
    }

    fn samples_before(&self, resolution: UVec2) -> u32 {
        self.paths_before.div_ceil(resolution.x.saturating_mul(resolution.y))
    }
}

/// About how many of the brightest paths the foci are fitted to, and how many others stand for all vertices.
const SPIKES: f32 = 1024.0;
const TYPICAL: usize = 256;
/// This many of the very brightest count no more than the next, since they are too rare to learn from.
const OUTLIERS: usize = 96;

/// The number of the first sample that may be guided.
pub(crate) fn first_sample(world: &World) -> u32 {
    let first = Terms::of(world.geometry.size).samples_before(world.camera.resolution);
    if world.rules.is_guided { first } else { u32::MAX }
}

/// What a survey adds to the memory of a render of `scene`, which has none if it ends before any sample is guided.
pub(crate) fn memory(scene: &Scene) -> u64 {
    let first = Terms::of(accel::size(scene)).samples_before(scene.film.resolution);
    if scene.settings.is_guided() && first < scene.settings.spp { SURVEY_BYTES } else { 0 }
}

/// Gives `compile` each kernel that [`learn`] launches.
pub(crate) fn kernels(
    world: &World,
    compile: impl Fn(Launch, Call) -> Result<(), runtime::Error>,
) -> Result<(), runtime::Error> {
    let (mut findings, mut routes) = (Buffer::zeroed(PATHS), Buffer::zeroed(PATHS));
    compile(launch(0), survey::call(world, &Foci::default(), &mut findings, &mut routes))?;
    compile(launch(0), pick::call(&Buffer::zeroed(TYPICAL), &routes, &mut Buffer::zeroed(0)))
}

fn launch(threads: usize) -> Launch<'static> {
    Launch::new(threads as u32).short_threads()
}

/// The foci of `world`, which are none unless they promise less noise in a given time.
pub(crate) fn learn(device: &Device, world: &World) -> Result<Foci, runtime::Error> {
    let (mut findings, mut routes) = (Buffer::zeroed(PATHS), Buffer::zeroed(PATHS));
    let none = Foci::default();
    device.launch(launch(PATHS), survey::call(world, &none, &mut findings, &mut routes))?;
    let findings = findings.read()?;
    let spikes = select(&noises(findings));
    if spikes.is_empty() {
        return Ok(none);
    }

    let numbers = Vec::from_iter((0..TYPICAL as u32).chain(spikes.iter().map(|&(number, _)| number)));
    let mut picked = Buffer::<Route>::zeroed(numbers.len());
    device.launch(launch(numbers.len()), pick::call(&numbers.into(), &routes, &mut picked))?;
    let (typical, bright) = picked.read()?.split_at(TYPICAL);
    let typical = typical.iter().map(|route| route.typical).filter(|leg| leg.pdf > 0.0 && is_sound(leg));
    let spike = |(&(number, noise), route): (&(u32, f32), &Route)| {
        route.bright.iter().all(is_sound).then_some(Spike { number, noise, legs: route.bright })
    };
    let evidence = Evidence {
        spikes: spikes.iter().zip(bright).filter_map(spike).collect(),
        typical: typical.collect(),
        has_sky: world.lights.has_sky(),
    };
    Ok(fit::foci(&evidence, world.geometry.bounds, Terms::of(world.geometry.size).least_gain).unwrap_or(none))
}

fn is_sound(leg: &Leg) -> bool {
    (leg.origin + leg.direction + leg.facing).is_finite() && (leg.breadth + leg.pdf + leg.length).is_finite()
}

/// The square of the most light that each path found at once, relative to the mean of its block, over the number of paths.
fn noises(findings: &[Findings]) -> Vec<f32> {
    const COUNT: usize = (BLOCKS * BLOCKS) as usize;
    let mut sums = [(0.0, 0.0); COUNT];
    for (number, found) in findings.iter().enumerate().filter(|(_, found)| found.light.is_finite()) {
        let (light, paths) = &mut sums[number % COUNT];
        (*light, *paths) = (*light + found.light, *paths + f32::from(found.bounces > 0));
    }
    let means = sums.map(|(light, paths)| light / f32::max(paths, 1.0));
    let mut lit = Vec::from_iter(means.into_iter().filter(|&mean| mean > 0.0));
    lit.sort_by(f32::total_cmp);
    // Noise in a block that is far darker than most is not seen.
    let floor = lit.get(lit.len() / 2).map_or(f32::INFINITY, |median| 0.5 * median);
    let scales = means.map(|mean| Vec2::new(mean / floor, 1.0).length_recip() / floor);
    let noise = |(found, scale): (&Findings, &f32)| (found.brightest * scale).powi(2);
    findings.iter().zip(scales.iter().cycle()).map(noise).map(|square| square / PATHS as f32).collect()
}

/// The numbers of about [`SPIKES`] paths, each with the noise that it stands for.
fn select(noises: &[f32]) -> Vec<(u32, f32)> {
    let mut noisy = Vec::from_iter(noises.iter().copied().filter(|&noise| noise > 0.0));
    if noisy.len() <= 2 * OUTLIERS {
        return Vec::new();
    }
    let cap = *noisy.select_nth_unstable_by(OUTLIERS, |a, b| b.total_cmp(a)).1;
    let capped = || noises.iter().map(|noise| noise.min(cap));
    let share = capped().sum::<f32>() / SPIKES;
    let chosen = (0..).zip(capped()).filter(|&(number, noise)| noise > share * to_unit(hash(number)));
    chosen.map(|(number, noise)| (number, noise.max(share))).collect()
}
