//! Adaptive sampling: traces guided paths from each node until its scattered light reaches the target accuracy.

use glam::UVec4;
use rayon::prelude::*;
use raywarp_kernel::Buffer;
use raywarp_runtime::Device;

use super::direct::direct_light;
use super::guiding::guiding;
use super::lattice::twilight;
use super::optics::{COARSE, Medium};
use crate::error::Result;
use crate::kernels::air::Air;
use crate::kernels::direct::DirectLight;
use crate::kernels::guiding::GuidingTable;
use crate::kernels::scattered::{
    Integrand, Node, Sector, TASK_THREADS, THREAD_PATHS, Task, estimate_strata, gather_scattered,
};

/// The number of paths of one task.
const TASK_PATHS: u32 = TASK_THREADS * THREAD_PATHS;
/// The target standard error, as a fraction of all the light at a node.
const STANDARD_ERROR: f64 = 0.015;
/// The number of paths that a node starts with, which is halved for one with much slack, and the most that it gets. The
/// user may choose a number instead.
const PATHS: (u32, u32) = (512, 1 << 18);
/// The largest factor by which one round multiplies a node's paths. A single heavy path can inflate the estimate of its
/// variance.
const GROWTH: f64 = 4.0;
/// The most strata that are estimated in one launch.
const MAX_STRATA: usize = 1 << 21;
/// The most tasks in one launch.
const MAX_TASKS: usize = 1 << 17;
/// The weights of defensive sampling, since a stratum is estimated from one ray: it gets at least the first fraction of
/// its brightest neighbour's estimate, plus the second fraction of the mean.
const DEFENSIVE: (f32, f32) = (0.15, 0.05);
/// The least light that a node is expected to have.
const MIN_EXPECTED: f32 = 1e-25;

/// A request for the light at one node and wavelength.
#[derive(Clone, Copy)]
pub struct Request {
    pub node: Node,
    pub band: u32,
    /// The other light at the node, beside which an error matters less.
    pub background: f64,
    /// A factor on the target standard error.
    pub slack: f64,
}

/// What the paths from one node have found.
#[derive(Clone, Copy, Default)]
pub struct Estimate {
    threads: u32,
    /// The sum of the threads' mean light.
    sum: f64,
    /// The sum of the squares of those means.
    squares: f64,
}

impl Estimate {
    /// Adds the mean `light` of one more thread's paths.
    fn add(&mut self, light: f64) {
        *self =
            Self { threads: self.threads + 1, sum: self.sum + light, squares: self.squares + light * light };
    }

    pub fn light(self) -> f64 {
        self.sum / f64::from(self.threads)
    }

    /// The standard error, as a fraction of the light and `background` together.
    pub fn error(self, background: f64) -> f64 {
        let count = f64::from(self.threads);
        let variance = (self.squares / count - self.light().powi(2)).max(0.0) / (count - 1.0);
        variance.sqrt() / (self.light() + background).max(f64::MIN_POSITIVE)
    }

    /// The number of further tasks that the node should get.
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
    direct_light: DirectLight,
    guiding: GuidingTable,
    /// The number of strata along each of the two dimensions that pick a point of the star.
    star_strata: u32,
}

impl Paths {
    pub fn new(medium: &Medium, wavelengths: &[f64]) -> Result<Self> {
        let (air, star) = (medium.air(wavelengths, COARSE), &medium.body.star);
        let (direct_light, twilight) =
            (direct_light(medium, &air, wavelengths)?, twilight(medium.body, medium.top()));
        let guiding = guiding(&air, &direct_light, twilight as f32);
        // Twilight is much brighter from one edge of a large star than from the other.
        let star_strata = if star.angular_radius(star.distance) > 0.7 * twilight { 4 } else { 1 };
        Ok(Self { air, direct_light, guiding, star_strata })
    }

    /// Estimates the light of `sector`, or else of the whole body, for each of `requests`. `progress` is told how many
    /// paths have been traced.
    pub fn estimate(
        &self,
        device: &Device,
        (sector, fixed_paths): (Option<Sector>, Option<u32>),
        requests: &[Request],
        progress: &impl super::Progress,
    ) -> Result<Vec<Estimate>> {
        let (depths, azimuths) = if sector.is_some() { (16, 1) } else { (32, 8) };
        let integrand =
            Integrand { sector, strata: UVec4::new(depths, azimuths, self.star_strata, self.star_strata) };
        let mut all = Vec::new();
        for requests in requests.chunks(MAX_STRATA / integrand.count() as usize) {
            let (first_tasks, cdf) = self.rate(device, integrand, requests)?;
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
                    let batch = Vec::from_iter(wanted.by_ref().take(MAX_TASKS));
                    let task = |&(index, task): &(usize, u32)| Task {
                        first_path: task * TASK_PATHS,
                        ..first_tasks[index]
                    };
                    let sums =
                        self.follow(device, integrand, &batch.iter().map(task).collect(), &cdf, progress)?;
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

    /// Estimates the strata, and returns the first task of each request and the CDFs of their strata.
    fn rate(
        &self,
        device: &Device,
        integrand: Integrand,
        requests: &[Request],
    ) -> Result<(Vec<Task>, Buffer<f32>)> {
        let count = integrand.count();
        let task = |(&Request { node, band, .. }, index): (&Request, u32)| Task {
            node,
            band,
            cdf: index * (count + 1),
            first_path: 0,
            expected: 0.0,
        };
        let mut tasks = Vec::from_iter(requests.iter().zip(0..).map(task));
        let mut estimates_of_strata = Buffer::zeroed(tasks.len() * count as usize);
        device.launch(
            super::launch(estimates_of_strata.len()).cost(1.0),
            estimate_strata::call(
                &self.air,
                &self.direct_light,
                &self.guiding,
                integrand,
                &tasks.clone().into(),
                &mut estimates_of_strata,
            ),
        )?;
        let estimates_of_strata = estimates_of_strata.into_vec()?;
        let cdf = tasks.par_iter_mut().zip(estimates_of_strata.par_chunks(count as usize)).flat_map_iter(
            |(task, estimates_of_strata)| {
                task.expected = (estimates_of_strata.iter().sum::<f32>() / count as f32).max(MIN_EXPECTED);
                cdf(estimates_of_strata, integrand.strata.x as usize, task.expected)
            },
        );
        let cdf: Vec<f32> = cdf.collect();
        Ok((tasks, cdf.into()))
    }

    /// Traces `tasks`, and returns the sum that each thread finds.
    fn follow(
        &self,
        device: &Device,
        integrand: Integrand,
        tasks: &Buffer<Task>,
        cdf: &Buffer<f32>,
        progress: &impl super::Progress,
    ) -> Result<Vec<f32>> {
        let (mut sums, mut told) = (Buffer::zeroed(tasks.len() * TASK_THREADS as usize), 0);
        let launch = super::launch(sums.len()).progress(|done| {
            progress(f64::from(done - std::mem::replace(&mut told, done)) * f64::from(THREAD_PATHS))
        });
        let Self { air, direct_light, guiding, .. } = self;
        device.launch(
            launch,
            gather_scattered::call(air, direct_light, guiding, integrand, tasks, cdf, &mut sums),
        )?;
        Ok(sums.into_vec()?)
    }
}

/// The CDF of strata with these `estimates_of_strata`, which lie in rows of `width`. It has one more entry than there are strata.
fn cdf(estimates_of_strata: &[f32], width: usize, mean: f32) -> Vec<f32> {
    let mut sums = vec![0.0];
    for (index, rating) in estimates_of_strata.iter().enumerate() {
        let neighbours = [index.wrapping_sub(1), index + 1, index.wrapping_sub(width), index + width];
        let brightest = neighbours
            .iter()
            .filter_map(|&other| estimates_of_strata.get(other).copied())
            .fold(0.0, f32::max);
        sums.push(sums[index] + rating.max(DEFENSIVE.0 * brightest) / mean + DEFENSIVE.1);
    }
    sums.iter().map(|sum| sum / sums[estimates_of_strata.len()]).collect()
}
