//! Decides when a job stops, saves its state, and tries again.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use raywarp_files::FileLock;
use raywarp_runtime::{self as runtime, Device};

use crate::checkpoint::{self, Header, Reader, Writer};
use crate::partial::{PartialResults, Stamp};
use crate::{Error, Identity};

/// The number of losses of a device, with no state saved between them, after which it is given up.
const MAX_LOSSES: u32 = 5;
/// The pause in seconds before each attempt to reopen a device. A driver's reset takes a few seconds.
const REOPENING_PAUSES: [u64; 5] = [0, 1, 2, 4, 8];
/// Each loss halves the interval between saves, but not below this.
const MIN_INTERVAL: Duration = Duration::from_secs(1);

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
    /// The fraction of this run that is done, from 0 to 1. It is sent many times a second.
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

impl Ending {
    /// Whether the job was cut short, and so has only a partial result. Running out of time is an end that was asked for.
    pub fn is_interruption(&self) -> bool {
        matches!(self, Self::Stopped | Self::Failed(_))
    }
}

/// What a job should do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Go on.
    Go,
    /// Call [`Supervisor::save_state`] as soon as possible, and then go on.
    Save,
    /// Call [`Supervisor::save_state`] as soon as possible, and then end.
    Stop,
}

/// Supervises one run of a job. The caller creates it, asks for its [`ending`](Self::ending), and saves the result at
/// its [`destination`](Self::destination). The other methods are for the job.
pub struct Supervisor<'a> {
    plan: Plan,
    observer: Box<dyn FnMut(Event) -> ControlFlow<()> + 'a>,
    /// The job's identity, which is known once the job has looked for a checkpoint.
    identity: Option<Identity>,
    /// The lock on the checkpoint, which is held until the job has ended.
    lock: Option<FileLock>,
    /// The versions of the estimator that made the checkpoint's samples.
    estimators: BTreeSet<u32>,
    partial: PartialResults,
    started: Instant,
    last_saved: Instant,
    losses: u32,
    ending: Ending,
}

impl Default for Supervisor<'_> {
    /// A supervisor that lets a job run to its end, and reports nothing.
    fn default() -> Self {
        Self::observed(|_| ControlFlow::Continue(()))
    }
}

impl<'a> Supervisor<'a> {
    /// Checks that the checkpoint can be written, and keeps other jobs from it until this one has ended. Once `observer`
    /// returns `Break`, the job ends as soon as it has a result.
    pub fn new(plan: Plan, observer: impl FnMut(Event) -> ControlFlow<()> + 'a) -> Result<Self, Error> {
        let lock = plan.checkpoint.as_ref().map(FileLock::new).transpose()?;
        Ok(Self { plan, lock, ..Self::observed(observer) })
    }

    /// A supervisor with the default plan, which reports to `observer`.
    pub fn observed(observer: impl FnMut(Event) -> ControlFlow<()> + 'a) -> Self {
        Self {
            plan: Plan::default(),
            observer: Box::new(observer),
            identity: None,
            lock: None,
            estimators: BTreeSet::new(),
            partial: PartialResults::default(),
            started: Instant::now(),
            last_saved: Instant::now(),
            losses: 0,
            ending: Ending::default(),
        }
    }

    /// What the user asked for.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Why the job ended.
    pub fn ending(&self) -> &Ending {
        &self.ending
    }

    /// Where the result of the job that has ended should be written, if the user asked for `path`.
    ///
    /// That is `path`, unless the job was [interrupted](Ending::is_interruption) and `path` holds something other than an
    /// earlier partial result of it. Then it is a name beside that, such as `a.partial.exr` for `a.exr`.
    pub fn destination(&mut self, path: &Path) -> PathBuf {
        if self.ending.is_interruption() {
            self.partial.choose(path);
        }
        self.partial.chosen(path).to_owned()
    }

    /// Records that the result has been written to the [`destination`](Self::destination) for `path`. `files_of` lists
    /// the files that make up a result of a given name.
    ///
    /// A partial result may then be replaced by the next run from the checkpoint. A finished one makes the job's partial
    /// results needless, and they are removed.
    pub fn note_saved(&self, path: &Path, files_of: impl Fn(&Path) -> Vec<PathBuf>) {
        if self.ending.is_interruption() {
            files_of(self.partial.chosen(path)).iter().for_each(|file| self.partial.mark(file, path));
        } else {
            self.partial.remove(path, files_of);
        }
    }

    /// The versions of the estimator that made the checkpoint's samples. Without a checkpoint there are none.
    pub fn estimators(&self) -> &BTreeSet<u32> {
        &self.estimators
    }

    /// Finds out whether [`Self::resume`] would refuse the checkpoint as damaged, or as another job's.
    pub fn check(&self, identity: impl FnOnce() -> Identity) -> Result<(), Error> {
        let Some(path) = &self.plan.checkpoint else { return Ok(()) };
        checkpoint::load(path, &identity(), |_| Ok(())).map(drop)
    }

    /// Whether there is a sound checkpoint whose identity leaves out the setting of this `name`.
    pub fn checkpoint_lacks(&self, name: &str) -> bool {
        let identity = self.plan.checkpoint.as_deref().and_then(checkpoint::identity);
        identity.is_some_and(|identity| !identity.has(name))
    }

    /// Reads the checkpoint with `read`, if there is one. `identity` is called only if the plan names a checkpoint.
    pub fn resume<T>(
        &mut self,
        identity: impl FnOnce() -> Identity,
        read: impl FnOnce(&mut Reader) -> io::Result<T>,
    ) -> Result<Option<T>, Error> {
        let Some(path) = &self.plan.checkpoint else { return Ok(None) };
        if self.lock.is_none() {
            self.lock = Some(FileLock::new(path)?);
        }
        let identity = self.identity.insert(identity());
        let Some((header, state)) = checkpoint::load(path, identity, read)? else { return Ok(None) };
        (self.partial.earlier, self.partial.latest) = (header.interrupted, header.interrupted);
        self.estimators = header.identity.estimators;
        if let Some(line) = describe_change(&self.estimators, &identity.estimators) {
            self.notice(line);
        }
        Ok(Some(state))
    }

    /// Starts the clock.
    pub fn start(&mut self) {
        (self.started, self.last_saved) = (Instant::now(), Instant::now());
    }

    /// The fraction of the job's time that has passed, or 0 if it has no limit.
    pub fn time_spent(&self) -> f64 {
        self.plan.time.map_or(0.0, |time| self.started.elapsed().div_duration_f64(time).min(1.0))
    }

    /// Reports that the fraction `done` of the work is complete, and says what the job should do next.
    pub fn poll(&mut self, done: f64) -> Next {
        let time_spent = self.time_spent();
        self.tell(Event::Progress(done.max(time_spent)));
        if time_spent >= 1.0 && !self.is_stopping() {
            self.ending = Ending::OutOfTime;
        }
        if self.is_stopping() {
            Next::Stop
        } else if self.last_saved.elapsed() >= self.plan.interval {
            Next::Save
        } else {
            Next::Go
        }
    }

    /// Whether the job has been told to stop.
    pub fn is_stopping(&self) -> bool {
        !matches!(self.ending, Ending::Finished)
    }

    /// Sends a notice of one line to the user.
    pub fn notice(&mut self, line: impl Display) {
        self.tell(Event::Notice(&line.to_string()));
    }

    /// Records that the job's state has been copied to the host, and lets `write` put it in the checkpoint, if there is
    /// one.
    ///
    /// If that fails the job must stop, since all further work could be lost too. The old checkpoint stays.
    pub fn save_state(&mut self, write: impl FnOnce(&mut Writer) -> io::Result<()>) {
        if let Some((path, identity)) = self.plan.checkpoint.as_ref().zip(self.identity.as_ref()) {
            self.estimators.extend(identity.estimators());
            let header = Header {
                identity: identity.clone().by_estimators(self.estimators.clone()),
                interrupted: self.ending.is_interruption().then(Stamp::now).or(self.partial.latest),
            };
            match checkpoint::save(path, &header, write) {
                Ok(()) => self.partial.latest = header.interrupted,
                Err(error) => self.fail(error),
            }
        }
        (self.last_saved, self.losses) = (Instant::now(), 0);
    }

    /// Reopens `device` after `error`, so that the job can go on from the state that was last saved. Only a lost device
    /// can be recovered.
    pub fn recover(&mut self, device: &Device, error: runtime::Error) -> Result<Device, runtime::Error> {
        self.losses += 1;
        if !matches!(error, runtime::Error::Lost { .. }) || self.losses >= MAX_LOSSES {
            return Err(error);
        }
        self.notice(format_args!("{error}; it is reopened, and given shorter submissions"));
        // A job whose device is lost more often than its state is saved would make no progress.
        self.plan.interval = (self.plan.interval / 2).max(MIN_INTERVAL).min(self.plan.interval);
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
            // The cause is reported at once, since writing the result may fail too and hide it.
            self.notice(format_args!("stopping, since {error}"));
            self.ending = Ending::Failed(error);
        }
    }

    /// Records that the job has done all its work, so that a stop which came too late is ignored.
    pub fn finish(&mut self) {
        if !matches!(self.ending, Ending::Failed(_)) {
            self.ending = Ending::Finished;
        }
    }

    /// Records that the job has ended, for whatever reason, and unlocks its checkpoint.
    pub fn release(&mut self) {
        self.lock = None;
    }

    fn tell(&mut self, event: Event) {
        if (self.observer)(event).is_break() && !self.is_stopping() {
            self.ending = Ending::Stopped;
        }
    }
}

/// The notice for a checkpoint whose samples are of the `stored` versions of the estimator, unless all of those are
/// current.
fn describe_change(stored: &BTreeSet<u32>, current: &BTreeSet<u32>) -> Option<String> {
    let (other, current) = (stored.difference(current).next()?, current.first()?);
    let relation = if other < current { "first samples predate" } else { "samples follow" };
    Some(format!(
        "the checkpoint's {relation} a change to the estimator (they are of version {other}, and this release has \
         version {current}), so the result may differ from that of a fresh start"
    ))
}
