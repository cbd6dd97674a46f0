//! Follows guided paths from nodes, until the scattered light at each is known well enough.

use glam::UVec4;
use rayon::prelude::*;
use raywarp_kernel::Buffer;
use raywarp_runtime::Device;

use super::daylight::daylight;
use super::guide::guide;
use super::lattice::twilight;
use super::optics::{COARSE, Medium};
use crate::error::Result;
use crate::kernels::air::Air;
use crate::kernels::daylight::Daylight;
use crate::kernels::glow::{
    Node, Sector, Subject, TASK_THREADS, THREAD_PATHS, Task, gather_glow, rate_strata,
};
use crate::kernels::guide::Guide;

/// The paths of one task.
const TASK_PATHS: u32 = TASK_THREADS * THREAD_PATHS;
/// The standard error that is aimed at, as a part of all the light at a node.
const STANDARD_ERROR: f64 = 0.015;
/// The paths that a node starts with, or twice those of one with much slack, and the most that it gets, unless the user chooses.
const PATHS: (u32, u32) = (512, 1 << 18);
/// The most by which one round multiplies a node's paths, since a single heavy path can inflate its variance.
const GROWTH: f64 = 4.0;
/// The most strata that are rated at once, and the most tasks in a launch.
const MOST_STRATA: usize = 1 << 21;
const MOST_TASKS: usize = 1 << 17;
/// The parts of a stratum's chance that come from its brightest neighbour and from the mean, since a rating is of one ray.
const DEFENSIVE: (f32, f32) = (0.15, 0.05);
/// The least light that a node is expected to have.
const LEAST_EXPECTED: f32 = 1e-25;

/// The light that is wanted at one node and wavelength.
#[derive(Clone, Copy)]
pub struct Request {
    pub node: Node,
    pub band: u32,
    /// Other light that is there, beside which an error matters less.
    pub background: f64,
    /// A factor on the standard error that will do.
    pub slack: f64,
}

/// What the paths from one node have found.
#[derive(Clone, Copy, Default)]
pub struct Estimate {
    threads: u32,
    /// The sums of the threads' mean light, and of its square.
    sum: f64,
    squares: f64,
}

impl Estimate {
    /// Takes in the mean `light` of one more thread's paths.
    fn add(&mut self, light: f64) {
        *self =
            Self { threads: self.threads + 1, sum: self.sum + light, squares: self.squares + light * light };
    }

    pub fn light(self) -> f64 {
        self.sum / f64::from(self.threads)
    }

    /// The standard error, as a part of the light and `background` together.
    pub fn error(self, background: f64) -> f64 {
        let count = f64::from(self.threads);
        let variance = (self.squares / count - self.light().powi(2)).max(0.0) / (count - 1.0);
        variance.sqrt() / (self.light() + background).max(f64::MIN_POSITIVE)
    }

    /// The tasks that it should get next.
    fn shortfall(self, request: &Request, fixed_paths: Option<u32>) -> u32 {
        let done = self.threads / TASK_THREADS;
        if done == 0 {
            let first = if request.slack < 2.0 { PATHS.0 } else { PATHS.0 / 2 };
            return fixed_paths.unwrap_or(first).div_ceil(TASK_PATHS);
        }
        let excess = (self.error(request.background) / (STANDARD_ERROR * request.slack)).powi(2);
        if fixed_paths.is_some() || excess <= 1.0 {
            return 0;
        }
        ((f64::from(done) * (1.1 * excess).min(GROWTH)).ceil() as u32).min(PATHS.1 / TASK_PATHS) - done
    }
}

/// The tables with which paths are followed at some wavelengths.
pub struct Paths {
    air: Air,
    daylight: Daylight,
    guide: Guide,
    /// The strata along each of the two numbers that pick a point of the star.
    star_strata: u32,
}

impl Paths {
    pub fn new(medium: &Medium, wavelengths: &[f64]) -> Result<Self> {
        let (air, star) = (medium.air(wavelengths, COARSE), &medium.body.star);
        let (daylight, twilight) =
            (daylight(medium, &air, wavelengths)?, twilight(medium.body, medium.top()));
        let guide = guide(&air, &daylight, twilight as f32);
        // Twilight is much brighter from one edge of a large star than from the other.
        let star_strata = if star.angular_radius(star.distance) > 0.7 * twilight { 4 } else { 1 };
        Ok(Self { air, daylight, guide, star_strata })
    }

    /// The light of `sector`, or else of the whole body, for each of `requests`. `progress` is told of the paths followed.
    pub fn estimate(
        &self,
        device: &Device,
        (sector, fixed_paths): (Option<Sector>, Option<u32>),
        requests: &[Request],
        progress: &impl super::Meter,
    ) -> Result<Vec<Estimate>> {
        let (depths, azimuths) = if sector.is_some() { (16, 1) } else { (32, 8) };
        let subject =
            Subject { sector, strata: UVec4::new(depths, azimuths, self.star_strata, self.star_strata) };
        let mut all = Vec::new();
        for requests in requests.chunks(MOST_STRATA / subject.count() as usize) {
            let (first_tasks, chances) = self.rate(device, subject, requests)?;
            let mut estimates = vec![Estimate::default(); requests.len()];
            loop {
                let more = |(estimate, request): (&Estimate, &Request)| {
                    let done = estimate.threads / TASK_THREADS;
                    done..done + estimate.shortfall(request, fixed_paths)
                };
                let ranges = Vec::from_iter(estimates.iter().zip(requests).map(more));
                let wanted = ranges
                    .into_iter()
                    .enumerate()
                    .flat_map(|(index, range)| range.map(move |task| (index, task)));
                let mut wanted = wanted.peekable();
                if wanted.peek().is_none() {
                    break;
                }
                while wanted.peek().is_some() {
                    let batch = Vec::from_iter(wanted.by_ref().take(MOST_TASKS));
                    let task = |&(index, task): &(usize, u32)| Task {
                        first_path: task * TASK_PATHS,
                        ..first_tasks[index]
                    };
                    let sums =
                        self.follow(device, subject, &batch.iter().map(task).collect(), &chances, progress)?;
                    for (&(index, _), sums) in batch.iter().zip(sums.chunks(TASK_THREADS as usize)) {
                        let scale = f64::from(first_tasks[index].expected) / f64::from(THREAD_PATHS);
                        sums.iter().for_each(|&sum| estimates[index].add(scale * f64::from(sum)));
                    }
                }
            }
            all.extend(estimates);
        }
        Ok(all)
    }

    /// The first task of each request, and the chances of their strata.
    fn rate(
        &self,
        device: &Device,
        subject: Subject,
        requests: &[Request],
    ) -> Result<(Vec<Task>, Buffer<f32>)> {
        let count = subject.count();
        let task = |(&Request { node, band, .. }, index): (&Request, u32)| Task {
            node,
            band,
            chances: index * (count + 1),
            first_path: 0,
            expected: 0.0,
        };
        let mut tasks = Vec::from_iter(requests.iter().zip(0..).map(task));
        let mut ratings = Buffer::zeroed(tasks.len() * count as usize);
        device.launch(
            super::launch(ratings.len()).cost(1.0),
            rate_strata::call(
                &self.air,
                &self.daylight,
                &self.guide,
                subject,
                &tasks.clone().into(),
                &mut ratings,
            ),
        )?;
        let ratings = ratings.into_vec()?;
        let chances =
            tasks.par_iter_mut().zip(ratings.par_chunks(count as usize)).flat_map_iter(|(task, ratings)| {
                task.expected = (ratings.iter().sum::<f32>() / count as f32).max(LEAST_EXPECTED);
                chances(ratings, subject.strata.x as usize, task.expected)
            });
        let chances: Vec<f32> = chances.collect();
        Ok((tasks, chances.into()))
    }

    /// What each thread of `tasks` finds.
    fn follow(
        &self,
        device: &Device,
        subject: Subject,
        tasks: &Buffer<Task>,
        chances: &Buffer<f32>,
        progress: &impl super::Meter,
    ) -> Result<Vec<f32>> {
        let (mut sums, mut told) = (Buffer::zeroed(tasks.len() * TASK_THREADS as usize), 0);
        let launch = super::launch(sums.len()).progress(|done| {
            progress(f64::from(done - std::mem::replace(&mut told, done)) * f64::from(THREAD_PATHS))
        });
        let Self { air, daylight, guide, .. } = self;
        device.launch(launch, gather_glow::call(air, daylight, guide, subject, tasks, chances, &mut sums))?;
        Ok(sums.into_vec()?)
    }
}

/// For each of the strata with `ratings`, which lie in rows of `width`, and for one more, the chance of an earlier one.
fn chances(ratings: &[f32], width: usize, mean: f32) -> Vec<f32> {
    let mut sums = vec![0.0];
    for (index, rating) in ratings.iter().enumerate() {
        let neighbours = [index.wrapping_sub(1), index + 1, index.wrapping_sub(width), index + width];
        let brightest =
            neighbours.iter().filter_map(|&other| ratings.get(other).copied()).fold(0.0, f32::max);
        sums.push(sums[index] + rating.max(DEFENSIVE.0 * brightest) / mean + DEFENSIVE.1);
    }
    sums.iter().map(|sum| sum / sums[ratings.len()]).collect()
}
