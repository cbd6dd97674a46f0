//! Launches an integrator's kernels, for a render or for a profile.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use raywarp_kernel::host::Call;
use raywarp_runtime::{Device, Launch, Pacer, Profile, Schedule, Thresholds};

use crate::Error;
use crate::kernels::Pass;

/// The size of a workgroup that traces paths, where that bounds its registers. Left to itself, NVIDIA's driver gives shading so many
/// that too few warps are left to hide the waits of traversal. At 1,024 it gives so few that media take nearly twice as long.
const CROWD: u32 = 768;
/// Shading costs more than its instructions suggest, since it misses the instruction cache. In traversal, the votes on postponing cost
/// more than they save.
const THRESHOLDS: Thresholds = Thresholds { refill: 4 * Thresholds::USUAL.refill, postpone: 0 };

/// Launches a kernel with a thread for each sample of each cell of a pass.
pub struct Launcher<'a> {
    pub(crate) device: &'a Device,
    pub(crate) schedule: Schedule,
    pub(crate) pass: &'a Pass,
    /// The samples of the passes after this one, or 0 if that is unknown.
    pub(crate) samples_to_come: u32,
    /// Measures the speed of the kernel that traces paths, by which passes are sized.
    pub(crate) pacer: &'a Pacer,
    /// Lets the short kernels of a pass run as one submission.
    pub(crate) short_pacer: &'a Pacer,
    pub(crate) observer: Observer<'a>,
}

/// What is done with each launch beside running it.
pub(crate) enum Observer<'a> {
    /// The function is told how many of the pass's threads have ended, and its `Break` cancels the launch. It gives one only
    /// with [`Stop::AtOnce`], so only then is it asked during [`Launcher::launch_beside`] too.
    Progress(&'a mut dyn FnMut(u32) -> ControlFlow<()>, Stop),
    /// Its active lanes and its threads' instructions are counted.
    Count(&'a mut Measurements),
    /// Its stages are timed.
    Time(&'a mut Measurements),
}

/// When tracing stops, once that is asked for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    AfterPass,
    /// The pass under way is lost, and the film with it.
    AtOnce,
}

/// What a profile has found out about the launches of a pass.
#[derive(Default)]
pub(crate) struct Measurements {
    /// The counts of the short kernels.
    pub short: Vec<Profile>,
    /// The counts of the kernel that traces paths.
    pub paths: Profile,
    /// The name and the time of each stage.
    pub stages: Vec<(String, Duration)>,
}

impl<'a> Launcher<'a> {
    /// The device, for launches of other sizes.
    pub fn device(&self) -> &'a Device {
        self.device
    }

    /// Launches the kernel that traces the paths. Its threads may run for any time, and may [regroup](raywarp_kernel::regroup).
    /// Its speed decides the size of later passes, so call this once for each pass.
    pub fn launch(&mut self, call: Call) -> Result<(), Error> {
        self.launch_with_stages(&[], call)
    }

    /// [`Self::launch`], with the names under which a profile lists the kernel's start and the stage after each regroup.
    pub(crate) fn launch_with_stages(&mut self, names: &[&str], call: Call) -> Result<(), Error> {
        let (device, launch) = (self.device, self.paced()());
        match &mut self.observer {
            Observer::Progress(progress, _) => device.launch(launch.progress(progress), call)?,
            Observer::Count(found) => {
                found.paths = Profile::by_thread();
                device.launch(launch.profile(&mut found.paths), call)?;
            }
            Observer::Time(found) => {
                let before = device.stage_times();
                let whole = timed(device, launch, call)?;
                let stage = |(number, stage): (usize, &raywarp_runtime::StageTime)| {
                    let name =
                        if stage.is_drain { "the last paths" } else { names.get(number).unwrap_or(&"other") };
                    (name.to_owned(), stage.time - before.get(number).map_or(Duration::ZERO, |old| old.time))
                };
                // Only a wavefront has a launch for each stage.
                let stages = Vec::from_iter(device.stage_times().iter().enumerate().map(stage));
                match stages.iter().all(|(_, time)| time.is_zero()) {
                    true => found.stages.push(("the rest of the paths".to_owned(), whole)),
                    false => found.stages.extend(stages),
                }
            }
        }
        Ok(())
    }

    /// Launches a kernel whose every thread ends within a few milliseconds. A profile lists it under `name`.
    pub fn launch_short(&mut self, name: &str, call: Call) -> Result<(), Error> {
        let threads = self.pass.threads();
        let launch = Launch::new(threads as u32).short_threads().cost(1.0);
        // If the paths fit one submission, so does this.
        let launch =
            if threads <= self.pacer.allowed() { launch.whole(self.short_pacer, threads) } else { launch };
        match &mut self.observer {
            Observer::Progress(..) => self.device.launch(launch, call)?,
            Observer::Count(found) => {
                self.device.launch(launch.profile(found.short.push_mut(Profile::by_thread())), call)?
            }
            Observer::Time(found) => found.stages.push((name.to_owned(), timed(self.device, launch, call)?)),
        }
        Ok(())
    }

    /// Launches so many `threads` of a kernel that has no thread for each cell, and whose every thread ends within a few
    /// milliseconds. A profile lists its time under `name`.
    pub(crate) fn launch_beside(&mut self, name: &str, threads: u32, call: Call) -> Result<(), Error> {
        let launch = self.beside()(threads);
        match &mut self.observer {
            Observer::Time(found) => {
                let time = timed(self.device, launch, call)?;
                match found.stages.iter_mut().find(|(own, _)| own == name) {
                    Some((_, before)) => *before += time,
                    None => found.stages.push((name.to_owned(), time)),
                }
            }
            Observer::Progress(progress, Stop::AtOnce) => {
                let done = self.pass.threads() as u32;
                self.device.launch(launch.progress(|_| progress(done)), call)?
            }
            _ => self.device.launch(launch, call)?,
        }
        Ok(())
    }

    /// Makes the settings of [`Self::launch_beside`] for a number of threads, on any thread.
    pub(crate) fn beside<'b>(&self) -> impl Fn(u32) -> Launch<'b> + Sync + use<'b> {
        let (schedule, passes) = (self.schedule, self.samples_to_come / self.pass.samples.max(1));
        move |threads| {
            let later = u64::from(threads) * u64::from(passes);
            Launch::new(threads).short_threads().cost(1.0).schedule(schedule).followed_by(later)
        }
    }

    /// Makes the settings of [`Self::launch`], on any thread.
    pub(crate) fn paced<'b>(&self) -> impl Fn() -> Launch<'b> + Sync + use<'a, 'b> {
        let (threads, schedule, pacer) = (self.pass.threads(), self.schedule, self.pacer);
        let later = self.pass.cells() * u64::from(self.samples_to_come);
        let crowd = Some(CROWD).filter(|_| self.device.bounds_registers_by_workgroup());
        move || {
            let launch = Launch::new(threads as u32).whole(pacer, threads).schedule(schedule);
            let launch = launch.thresholds(THRESHOLDS).followed_by(later);
            if let Some(size) = crowd { launch.workgroup_size(size) } else { launch }
        }
    }
}

fn timed(device: &Device, launch: Launch, call: Call) -> Result<Duration, Error> {
    device.finish()?;
    let start = Instant::now();
    device.launch(launch, call)?;
    device.finish()?;
    Ok(start.elapsed())
}
