//! Decides when a job stops, saves its state, and tries again.

use std::fmt::Display;
use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use raywarp_runtime::{self as runtime, Device};
use raywarp_scene::output;

use crate::checkpoint::{self, Reader, Writer};
use crate::{Error, Identity};

/// The losses of a device, with no work secured between them, after which it is given up.
const MOST_LOSSES: u32 = 5;
/// The seconds before each attempt to reopen it. A driver's reset takes a few.
const REOPENING_PAUSES: [u64; 5] = [0, 1, 2, 4, 8];
/// Losses shorten the interval no further than this.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

/// How a job is to be run. None of it changes what a sample is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The time for computing, which starts after loading and compiling.
    pub time: Option<Duration>,
    /// The file in which the state is kept. If it exists, the job goes on from there.
    pub checkpoint: Option<PathBuf>,
    /// The time between copies of the state to the host and to the checkpoint. It is the most that a failure costs.
    pub interval: Duration,
}

impl Default for Plan {
    fn default() -> Self {
        Self { time: None, checkpoint: None, interval: Duration::from_secs(60) }
    }
}

/// What a job tells its caller, on the caller's thread.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The part of this run that is done, from 0 to 1. It comes many times a second.
    Progress(f64),
    /// A line for the user.
    Notice(&'a str),
}

/// Why a job ended. In every case it gives the result so far.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Ending {
    /// It did all that was asked for.
    #[default]
    Finished,
    /// Its time ran out.
    OutOfTime,
    /// The caller stopped it.
    Stopped,
    /// Its device failed for good, or its checkpoint could not be saved.
    Failed(Error),
}

/// What a job should do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Go on.
    Go,
    /// Call [`Supervisor::secure`] as soon as it can, and then go on.
    Secure,
    /// Do the same, and then end.
    Stop,
}

/// Watches over one run of a job. The caller makes it and asks for its [`ending`](Self::ending); the other methods are
/// the job's.
pub struct Supervisor<'a> {
    plan: Plan,
    observer: Box<dyn FnMut(Event) -> ControlFlow<()> + 'a>,
    /// Known once the job has looked for a checkpoint.
    identity: Option<Identity>,
    started: Instant,
    secured: Instant,
    losses: u32,
    ending: Ending,
}

impl Default for Supervisor<'_> {
    /// One that lets a job run to its end, in silence.
    fn default() -> Self {
        Self::observed(|_| ControlFlow::Continue(()))
    }
}

impl<'a> Supervisor<'a> {
    /// Checks that the checkpoint can be written. Once `observer` returns `Break`, the job ends as soon as it has a
    /// result.
    pub fn new(plan: Plan, observer: impl FnMut(Event) -> ControlFlow<()> + 'a) -> Result<Self, Error> {
        plan.checkpoint.iter().try_for_each(output::check_writable)?;
        Ok(Self { plan, ..Self::observed(observer) })
    }

    /// One with the default plan.
    pub fn observed(observer: impl FnMut(Event) -> ControlFlow<()> + 'a) -> Self {
        let (observer, now, (plan, ending)) = (Box::new(observer), Instant::now(), Default::default());
        Self { plan, observer, identity: None, started: now, secured: now, losses: 0, ending }
    }

    /// What the user asked for.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Why the job ended.
    pub fn ending(&self) -> &Ending {
        &self.ending
    }

    /// What `read` makes of the checkpoint, if there is one. `identity` is called only if one is planned.
    pub fn resume<T>(
        &mut self,
        identity: impl FnOnce() -> Identity,
        read: impl FnOnce(&mut Reader) -> io::Result<T>,
    ) -> Result<Option<T>, Error> {
        let Some(path) = &self.plan.checkpoint else { return Ok(None) };
        checkpoint::load(path, self.identity.insert(identity()), read)
    }

    /// Starts the clock.
    pub fn start(&mut self) {
        (self.started, self.secured) = (Instant::now(), Instant::now());
    }

    /// The part of the job's time that is gone, or 0 if it has no limit.
    pub fn time_spent(&self) -> f64 {
        self.plan.time.map_or(0.0, |time| self.started.elapsed().div_duration_f64(time).min(1.0))
    }

    /// Reports that the part `done` of the work is, and says what to do.
    pub fn poll(&mut self, done: f64) -> Next {
        let time_spent = self.time_spent();
        self.tell(Event::Progress(done.max(time_spent)));
        if time_spent >= 1.0 && !self.is_stopping() {
            self.ending = Ending::OutOfTime;
        }
        if self.is_stopping() {
            Next::Stop
        } else if self.secured.elapsed() >= self.plan.interval {
            Next::Secure
        } else {
            Next::Go
        }
    }

    /// Whether the job has been told to stop.
    pub fn is_stopping(&self) -> bool {
        !matches!(self.ending, Ending::Finished)
    }

    /// Gives the user a line.
    pub fn notice(&mut self, line: impl Display) {
        self.tell(Event::Notice(&line.to_string()));
    }

    /// Notes that the job's state is safe on the host, and lets `write` put it in the checkpoint.
    ///
    /// If that fails the job must stop, since all further work could be lost too. The old checkpoint stays.
    pub fn secure(&mut self, write: impl FnOnce(&mut Writer) -> io::Result<()>) {
        if let Some((path, identity)) = self.plan.checkpoint.as_ref().zip(self.identity.as_ref())
            && let Err(error) = checkpoint::save(path, identity, write)
        {
            self.fail(error);
        }
        (self.secured, self.losses) = (Instant::now(), 0);
    }

    /// A device to go on with after `error`, from the state that was last secured. Only a loss can be mended.
    pub fn recover(&mut self, device: &Device, error: runtime::Error) -> Result<Device, runtime::Error> {
        self.losses += 1;
        if !matches!(error, runtime::Error::Lost { .. }) || self.losses >= MOST_LOSSES {
            return Err(error);
        }
        self.notice(format_args!("{error}; it is reopened, and given shorter submissions"));
        // A device that is lost more often than the state is secured would get nowhere.
        self.plan.interval = (self.plan.interval / 2).max(SHORTEST_INTERVAL).min(self.plan.interval);
        let reopened = REOPENING_PAUSES.into_iter().find_map(|seconds| {
            thread::sleep(Duration::from_secs(seconds));
            device.reopen().ok()
        });
        reopened.ok_or(error)
    }

    /// Ends the job because of `error`.
    pub fn fail(&mut self, error: impl Into<Error>) {
        if !matches!(self.ending, Ending::Failed(_)) {
            let error = error.into();
            // The result may fail to be written too, and this is then the first that the user should hear of.
            self.notice(format_args!("stopping, since {error}"));
            self.ending = Ending::Failed(error);
        }
    }

    /// Notes that the job has done all its work, so that a stop which came too late counts for nothing.
    pub fn finish(&mut self) {
        if !matches!(self.ending, Ending::Failed(_)) {
            self.ending = Ending::Finished;
        }
    }

    fn tell(&mut self, event: Event) {
        if (self.observer)(event).is_break() && !self.is_stopping() {
            self.ending = Ending::Stopped;
        }
    }
}
