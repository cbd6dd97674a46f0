//! Learns how many threads of a kernel fit in one submission.
//!
//! *Work* is threads times their stated cost. `k` times the work takes at most `k` times as long, since the
//! overheads are fixed and an idle GPU only fills up. So scaling a measured submission to the aim is safe,
//! as far as its threads are a fair sample.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::{Device, DeviceKind, Limits, lock};

/// The time that a submission should take: half of what it may.
pub(super) const AIM: Duration = Duration::from_millis(50);
/// A submission that overran by less than this factor is not made smaller.
const TOLERANCE: f64 = 1.2;
/// Where even the smallest submission is slow, its time is that of one thread, and a smaller one would be
/// no faster. The aim is then this multiple of that time, so that the GPU still fills.
const LATENCY_MARGIN: f64 = 1.5;
/// If the stated cost falls by more than this factor, what a thread costs regardless may come to dominate.
const TRUSTED_FALL: f64 = 4.0;

/// Tells how much work fits in a [whole](crate::Launch::whole) launch, from the times of earlier ones.
///
/// A unit of work should be about what one thread would do by itself, such as one path.
#[derive(Clone, Debug)]
pub struct Pacer(pub(super) Arc<Mutex<Pace>>);

impl Pacer {
    /// A pacer for one kernel on `device`. It starts by allowing little.
    pub fn new(device: &Device) -> Self {
        Self(Arc::new(Mutex::new(Pace::new(device.info().kind, device.limits()))))
    }

    /// Allows `work` before anything has been measured, which spares the first small launches.
    pub fn starting_at(self, work: u64) -> Self {
        lock(&self.0).allowed = work as f64;
        self
    }

    /// The most work for the next launch.
    pub fn allowed(&self) -> u64 {
        self.threads(1.0)
    }

    /// Takes in that later work may take `factor` times as long as what has been measured.
    pub fn slow_down(&self, factor: f64) {
        let mut pace = lock(&self.0);
        (pace.allowed, pace.epoch) = (pace.allowed / factor, pace.epoch + 1);
    }

    pub(crate) fn threads(&self, cost: f64) -> u64 {
        lock(&self.0).threads(cost)
    }

    /// See [`Pace::begin`].
    pub(crate) fn begin(&self, stated_cost: Option<f64>, uniforms: &[u32], new_data: bool) {
        lock(&self.0).begin(stated_cost, uniforms, new_data);
    }

    /// Takes in the time of threads that were not one submission.
    pub(crate) fn teach(&self, threads: u64, cost: f64, time: Duration) {
        let mut pace = lock(&self.0);
        let sample = pace.sample(threads, cost);
        pace.learn(sample, time);
    }

    /// The seconds and the work of all that it has measured.
    pub(crate) fn totals(&self) -> (f64, f64) {
        lock(&self.0).totals
    }
}

#[derive(Debug)]
pub(super) struct Pace {
    /// The seconds that a submission should take.
    aim: f64,
    /// A number of threads that any GPU of this kind runs side by side.
    fewest: u64,
    /// The work that a submission may hold.
    allowed: f64,
    /// Whether the last submission was so short that the next measurement is worth waiting for.
    growing: bool,
    /// The seconds that the smallest submission took, at the present cost.
    latency: f64,
    /// Counts the fresh starts, so that measurements from before one are ignored.
    epoch: u64,
    /// The cost and the uniforms of the last launch.
    cost: f64,
    uniforms: Vec<u32>,
    totals: (f64, f64),
}

/// What a submission held, to be paired with its time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    threads: u64,
    cost: f64,
    epoch: u64,
}

impl Pace {
    pub fn new(kind: DeviceKind, limits: Limits) -> Self {
        let fewest = match kind {
            DeviceKind::Discrete => 4096,
            DeviceKind::Integrated | DeviceKind::OtherGpu => 1024,
            DeviceKind::Cpu | DeviceKind::Software => 128,
        };
        let aim = limits.submission.as_secs_f64();
        Self {
            aim,
            fewest,
            allowed: 0.0,
            growing: true,
            latency: 0.0,
            epoch: 0,
            cost: 1.0,
            uniforms: Vec::new(),
            totals: (0.0, 0.0),
        }
    }

    /// Starts a launch. What was learned is forgotten unless it must hold for this launch too.
    pub fn begin(&mut self, stated_cost: Option<f64>, uniforms: &[u32], new_data: bool) {
        let cost = stated_cost.unwrap_or(1.0);
        let unexplained = stated_cost.is_none() && uniforms != self.uniforms;
        if new_data || unexplained || cost * TRUSTED_FALL < self.cost {
            (self.allowed, self.growing, self.latency) = (0.0, true, 0.0);
            self.epoch += 1;
        }
        if cost != self.cost {
            (self.cost, self.latency) = (cost, 0.0);
        }
        uniforms.clone_into(&mut self.uniforms);
    }

    /// The most threads for the next submission, at this cost each.
    pub fn threads(&self, cost: f64) -> u64 {
        ((self.allowed / cost) as u64).max(self.fewest)
    }

    pub fn is_growing(&self) -> bool {
        self.growing
    }

    pub fn sample(&self, threads: u64, cost: f64) -> Sample {
        Sample { threads, cost, epoch: self.epoch }
    }

    pub fn learn(&mut self, Sample { threads, cost, epoch }: Sample, time: Duration) {
        let work = threads as f64 * cost;
        self.totals = (self.totals.0 + time.as_secs_f64(), self.totals.1 + work);
        if epoch != self.epoch {
            return;
        }
        if threads <= self.fewest && cost == self.cost {
            self.latency = time.as_secs_f64();
        }
        let scale = self.aim.max(LATENCY_MARGIN * self.latency) / time.as_secs_f64();
        let scale = if scale * TOLERANCE >= 1.0 { scale.max(1.0) } else { scale };
        // A larger sample is less likely to have missed costly threads. Its error falls with the square root
        // of its independent parts, which are runs of about 64 threads.
        let growth = (threads as f64 / 64.0).sqrt().clamp(2.0, 64.0);
        self.allowed = (work * scale).min((work * growth).max(self.allowed));
        self.growing = scale > 2.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds of each submission of a launch, on a model GPU that runs `width` threads at a time.
    fn launch(pace: &mut Pace, threads: u64, cost: f64, width: f64, thread_seconds: f64) -> Vec<f64> {
        let (mut rest, mut times) = (threads, Vec::new());
        while rest > 0 {
            let count = rest.div_ceil(rest.div_ceil(pace.threads(cost)));
            let seconds = 1e-5 + thread_seconds * (count as f64 / width).max(1.0);
            pace.learn(pace.sample(count, cost), Duration::from_secs_f64(seconds));
            times.push(seconds);
            rest -= count;
        }
        times
    }

    fn longest(times: &[f64]) -> f64 {
        times.iter().copied().fold(0.0, f64::max)
    }

    #[test]
    fn stated_costs_carry_over_between_launches() {
        let mut pace = Pace::new(DeviceKind::Discrete, Limits::NONE);
        for (number, samples) in [1.0, 1.0, 64.0, 16.0, 64.0].into_iter().enumerate() {
            pace.begin(Some(samples), &[number as u32], false);
            let times = launch(&mut pace, 2_000_000, samples, 1e5, samples * 3e-4);
            assert!(longest(&times) <= 0.06, "{times:?}");
            let fewest_possible = (times.iter().sum::<f64>() / pace.aim).ceil() as usize;
            assert!(number == 0 || times.len() <= fewest_possible + 1, "{times:?}");
        }
    }

    #[test]
    fn unexplained_changes_start_small_again() {
        let mut pace = Pace::new(DeviceKind::Discrete, Limits::NONE);
        for (uniform, new_data, thread_seconds) in
            [(1, false, 1e-6), (2, false, 1e-2), (3, false, 1e-6), (3, true, 1e-2)]
        {
            pace.begin(None, &[uniform], new_data);
            assert!(longest(&launch(&mut pace, 10_000_000, 1.0, 1e5, thread_seconds)) <= 0.06);
        }
    }

    #[test]
    fn a_pacer_that_is_warned_of_slower_work_does_not_overrun() {
        let pacer = Pacer(Arc::new(Pace::new(DeviceKind::Discrete, Limits::NONE).into()));
        launch(&mut lock(&pacer.0), 100_000_000, 1.0, 1e5, 1e-3);
        let in_flight = lock(&pacer.0).sample(5_000_000, 1.0);
        pacer.slow_down(4.0);
        lock(&pacer.0).learn(in_flight, AIM);
        let times = launch(&mut lock(&pacer.0), 100_000_000, 1.0, 1e5, 4e-3);
        assert!((0.04..=0.06).contains(&longest(&times)), "{times:?}");
    }

    #[test]
    fn a_lower_limit_shortens_submissions() {
        let limits = Limits { submission: Duration::from_millis(10), ..Limits::NONE };
        let times = launch(&mut Pace::new(DeviceKind::Discrete, limits), 100_000_000, 1.0, 1e5, 1e-3);
        assert!((0.008..=0.012).contains(&longest(&times)), "{times:?}");
    }

    #[test]
    fn slow_threads_still_fill_the_gpu() {
        let mut pace = Pace::new(DeviceKind::Discrete, Limits::NONE);
        let times = launch(&mut pace, 10_000_000, 1.0, 1e5, 0.06);
        assert!(longest(&times) <= 0.1);
        assert!(times.iter().sum::<f64>() <= 1.15 * 100.0 * 0.06, "{times:?}");
    }
}
