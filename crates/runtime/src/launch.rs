//! How many threads to run, and how.

use std::ops::ControlFlow;

use crate::{Error, Pacer, Profile, Schedule, Thresholds};

/// The size of a launch that goes in one submission, and the pacer that learns from its time.
#[derive(Clone)]
pub(crate) struct Whole {
    pub pacer: Pacer,
    /// The units of work, and the cost of each.
    pub work: u64,
    pub cost: f64,
}

/// The settings of one launch. A bare `u32` converts into one, as the number of threads.
#[must_use]
pub struct Launch<'a> {
    pub(crate) threads: u32,
    pub(crate) cost: Option<f64>,
    pub(crate) workgroup_size: u32,
    pub(crate) short_threads: bool,
    pub(crate) fuel: Option<u32>,
    pub(crate) stack_limit: usize,
    pub(crate) whole: Option<Whole>,
    pub(crate) schedule: Schedule,
    pub(crate) thresholds: Thresholds,
    pub(crate) following: u64,
    pub(crate) profile: Option<&'a mut Profile>,
    progress: Option<Box<dyn FnMut(u32) -> ControlFlow<()> + 'a>>,
}

impl<'a> Launch<'a> {
    /// The usual [`Self::stack_limit`].
    pub const STACK_LIMIT: usize = raywarp_compiler::interpreter::STACK_LIMIT;

    /// Runs the threads `0..threads`.
    pub fn new(threads: u32) -> Self {
        Self {
            threads,
            cost: None,
            workgroup_size: 64,
            short_threads: false,
            fuel: None,
            stack_limit: Self::STACK_LIMIT,
            whole: None,
            schedule: Schedule::Auto,
            thresholds: Thresholds::USUAL,
            following: 0,
            profile: None,
            progress: None,
        }
    }

    /// States how much work a thread does, relative to other launches of the same kernel: the samples a
    /// thread, say. A GPU then sizes its submissions from earlier launches. With no stated cost it starts
    /// small again whenever the arguments change.
    pub fn cost(self, cost: f64) -> Self {
        Self { cost: Some(cost), ..self }
    }

    /// Runs all threads in one submission, for a kernel whose threads take their work from a shared counter, so
    /// that fewer threads would be no quicker. `work` is how much there is: at most what `pacer` allows.
    ///
    /// For a kernel that regroups, a thread is the unit of work, and a launch that holds far more is still cut.
    pub fn whole(self, pacer: &Pacer, work: u64) -> Self {
        Self { whole: Some(Whole { pacer: pacer.clone(), work, cost: 1.0 }), ..self }
    }

    /// Sets how a GPU runs a kernel that calls `regroup`. The interpreter then runs that form of the kernel too.
    pub fn schedule(self, schedule: Schedule) -> Self {
        Self { schedule, ..self }
    }

    /// Sets when the votes of a schedule pass. [`Schedule::Auto`] tries these in its early search, and its own in a long job.
    pub fn thresholds(self, thresholds: Thresholds) -> Self {
        Self { thresholds, ..self }
    }

    /// Says that later launches will run this many more threads of the kernel. [`Schedule::Auto`] then knows from
    /// the start that the job is long.
    pub fn followed_by(self, threads: u64) -> Self {
        Self { following: threads, ..self }
    }

    /// Counts the active lanes of every branch and loop into `profile`. The kernel is compiled anew, runs several
    /// times slower, and has ended when the launch returns. On the CPU, launch on [`Device::widest`](crate::Device::widest).
    pub fn profile(self, profile: &'a mut Profile) -> Self {
        Self { profile: Some(profile), ..self }
    }

    /// Sets the threads in a GPU's workgroup: 64 unless set, and lowered to what the device allows. A kernel that
    /// takes a `Workgroup<N>` has its own.
    pub fn workgroup_size(self, workgroup_size: u32) -> Self {
        Self { workgroup_size, ..self }
    }

    /// Promises that every thread ends within a few milliseconds. A GPU then runs the kernel's loops as they are,
    /// with no way to suspend them, and the launch need not wait for its last submission.
    pub fn short_threads(self) -> Self {
        Self { short_threads: true, ..self }
    }

    /// Suspends threads after about `fuel` instructions, and not after a measured time. It is for tests, since a
    /// low fuel reaches every way to suspend. The interpreter then runs the suspended form of a kernel too.
    pub fn fuel(self, fuel: u32) -> Self {
        Self { fuel: Some(fuel.clamp(1, 1 << 30)), ..self }
    }

    /// Sets the bytes that one thread's recursion may take: 64 MiB unless set. Past it, the launch fails with
    /// [`Error::StackOverflow`].
    pub fn stack_limit(self, stack_limit: usize) -> Self {
        Self { stack_limit, ..self }
    }

    /// Calls `progress` on the launching thread, many times a second, with the number of threads that have
    /// finished. Returning `Break` ends the launch with [`Error::Cancelled`].
    ///
    /// A GPU's last submissions are still running when the launch returns, so they are not reported.
    pub fn progress(self, progress: impl FnMut(u32) -> ControlFlow<()> + 'a) -> Self {
        Self { progress: Some(Box::new(progress)), ..self }
    }

    /// A launch of `threads` that does some of this one's work. `finished` turns its progress into this one's.
    pub(crate) fn inner<'b>(&'b mut self, threads: u32, finished: impl Fn(u32) -> u32 + 'b) -> Launch<'b> {
        let Self { workgroup_size, fuel, stack_limit, threads: all, .. } = *self;
        let inner = Launch { workgroup_size, fuel, stack_limit, ..Launch::new(threads) };
        match &mut self.progress {
            Some(progress) => inner.progress(move |done| progress(finished(done).min(all))),
            None => inner,
        }
    }

    pub(crate) fn reports(&self) -> bool {
        self.progress.is_some()
    }

    pub(crate) fn report(&mut self, finished: u32) -> Result<(), Error> {
        match self.progress.as_mut().map(|progress| progress(finished)) {
            Some(ControlFlow::Break(())) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }

    /// Refuses settings that make no sense, more than `thread_limit` threads, and a part of a workgroup.
    pub(crate) fn check(&self, kernel: &str, thread_limit: usize, workgroup_size: u32) -> Result<(), Error> {
        let reason = if self.threads as usize > thread_limit {
            format!("{} threads need an element each, but a `&mut` buffer has {thread_limit}", self.threads)
        } else if !self.threads.is_multiple_of(workgroup_size) {
            format!("{} threads are not whole workgroups of {workgroup_size}", self.threads)
        } else if let Some(cost) = self.cost.filter(|cost| !(*cost > 0.0 && cost.is_finite())) {
            format!("the cost must be a positive number, not {cost}")
        } else if self.workgroup_size == 0 {
            "a workgroup needs at least one thread".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::arguments(kernel, reason))
    }
}

impl From<u32> for Launch<'_> {
    fn from(threads: u32) -> Self {
        Self::new(threads)
    }
}
