//! Launches a kernel that regroups, as `docs/regroup.md` describes.
//!
//! A launch goes in *parts*, each an even sample of its threads. A part runs in one of the kernel's [forms](form),
//! in [turns] or in [stages], and is as large as the device's [sizes] and the kernel's pace allow. Unless the
//! launch names a schedule, [auto] picks one for each part.

mod auto;
mod form;
mod frames;
mod plan;
mod sizes;
mod stages;
mod turns;

pub(crate) use form::Stage;
pub(crate) use stages::Pool;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Instant;

use raywarp_compiler::passes::{Part, Regrouping};
use raywarp_kernel::host::{Argument, Arguments};

use self::auto::{Choice, Tuner};
use self::form::{Form, Forms, Settings, Step};
use self::plan::Plan;
use self::sizes::Sizes;
use crate::cache::Cache;
use crate::gpu::Slices;
use crate::{Device, Error, Launch, Pacer, Program};

/// The most threads in a part, whose counters must not wrap around.
const MOST_THREADS: u64 = 1 << 31;
/// A launch is not cut for having this many times the work that its pace allows.
const SLACK: f64 = 1.25;
/// The parts that may still be running on a GPU when the next is submitted.
const IN_FLIGHT: usize = 3;

/// How a GPU runs a kernel that calls `regroup`. Each gives the same result, to rounding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Schedule {
    /// Starts with a guess from the code. In a long job it times the others, and remembers the quickest.
    #[default]
    Auto,
    /// One megakernel of persistent threads, each of which starts the next thread when it has finished one.
    Single,
    /// Like `Single`, but each workgroup sorts its threads by their keys at each regroup.
    Sorted,
    /// A kernel for each stage between regroups, with queues sorted by key between them.
    Wavefront,
    /// Like `Single`, but the lanes in a long loop vote on when to refill the idle ones, and on when to take a costly branch.
    /// `Wavefront` takes both votes too, and `Sorted` the first.
    Voted,
}

impl Schedule {
    /// The schedules that `Auto` chooses among.
    pub const CHOICES: [Self; 4] = [Self::Single, Self::Sorted, Self::Wavefront, Self::Voted];

    const NAMES: [(Self, &str); 5] = [
        (Self::Auto, "auto"),
        (Self::Single, "single"),
        (Self::Sorted, "sorted"),
        (Self::Wavefront, "wavefront"),
        (Self::Voted, "voted"),
    ];
}

impl fmt::Display for Schedule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(Self::NAMES[*self as usize].1)
    }
}

impl FromStr for Schedule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = Self::NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(text.trim()));
        named.map(|&(schedule, _)| schedule).ok_or("expected auto, single, voted, sorted or wavefront")
    }
}

/// What a program that regroups keeps between launches.
#[derive(Debug)]
pub(crate) struct Schedules {
    forms: Arc<Forms>,
    history: Cache<Settings, History>,
}

/// What has been learnt of a kernel on one device.
#[derive(Debug)]
struct History {
    /// Whether its threads end soon.
    is_brief: bool,
    pacer: Pacer,
    tuner: Tuner,
}

/// One part of a launch, while it runs.
struct Run<'a, 'b, 'c> {
    device: &'a Device,
    launch: &'a mut Launch<'b>,
    arguments: &'a mut Arguments<'c>,
    sizes: Sizes,
    /// See [`Regrouping::frame_words`].
    frame_words: Option<&'a [u32]>,
    pacer: &'a Pacer,
    words: [u32; Part::WORDS],
    /// How many of the launch's threads the earlier parts had.
    before: u32,
}

impl Schedules {
    /// Prepares the schedules of `program`. Returns `None` if it has no regroup that can take effect.
    pub fn of(program: &Program) -> Option<Self> {
        let forms = Forms::new(Regrouping::of(program.module())?);
        Some(Self { forms: Arc::new(forms), history: Cache::default() })
    }

    /// What has been learnt for such launches, and their plan unless `auto` is to choose it.
    fn history(
        &self,
        device: &Device,
        launch: &Launch,
        program: &Program,
        arguments: &Arguments,
    ) -> Result<(Arc<History>, Option<Plan>), Error> {
        let (settings, regrouping) = (Settings::new(device, launch), &self.forms.regrouping);
        let learn = || History {
            is_brief: regrouping.is_brief(settings.short_threads),
            pacer: Pacer::new(device),
            tuner: Tuner::new(device, program, settings, regrouping),
        };
        let history = self.history.get_or_make(&settings, || Ok(device.ledger().compiling(learn)))?;
        let named = match launch.schedule {
            _ if device.lanes().is_some() || !regrouping.can_move() => Some(Schedule::Single),
            schedule => Some(schedule).filter(|&schedule| schedule != Schedule::Auto),
        };
        if named.is_none() {
            let threads = launch.following.saturating_add(launch.threads.into());
            history
                .tuner
                .expect(threads, launch.thresholds, || self.forms.compiler(device, settings, arguments));
        }
        Ok((history, named.map(|schedule| Plan { schedule, thresholds: launch.thresholds })))
    }

    /// Compiles the schedule that a launch would start in.
    pub fn compile(
        &self,
        device: &Device,
        launch: &Launch,
        program: &Program,
        arguments: &Arguments,
    ) -> Result<(), Error> {
        let (settings, (history, named)) =
            (Settings::new(device, launch), self.history(device, launch, program, arguments)?);
        let form =
            self.forms.get(device.ledger(), named.unwrap_or_else(|| history.tuner.next(0).plan), settings)?;
        let compile = |step: &Step| device.compile_as_it_is(&step.launch(settings), &step.program, arguments);
        form.steps().into_iter().try_for_each(compile)
    }

    /// Launches `program`, which the arguments must fit.
    pub fn launch(
        &self,
        device: &Device,
        launch: &mut Launch,
        program: &Program,
        mut arguments: Arguments,
    ) -> Result<(), Error> {
        let (settings, (history, named)) =
            (Settings::new(device, launch), self.history(device, launch, program, &arguments)?);
        let pacer = &launch.whole.as_ref().map_or(&history.pacer, |whole| &whole.pacer).clone();
        let (sizes, cost) = (settings.sizes, launch.cost.unwrap_or(1.0));
        let mut run = Run {
            device,
            launch,
            arguments: &mut arguments,
            sizes,
            frame_words: self.forms.regrouping.frame_words(),
            pacer,
            words: Default::default(),
            before: 0,
        };

        let form = |plan| self.forms.get(device.ledger(), plan, settings);
        // Where `auto` chose a schedule for which the device has no room, the single one takes its place.
        let warm_up = |run: &mut Run, plan: Plan| match form(plan).and_then(|form| run.warm_up(&form)) {
            Err(_) if named.is_none() && plan.schedule != Schedule::Single => {
                history.tuner.give_up();
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        };
        if !warm_up(&mut run, named.unwrap_or_else(|| history.tuner.next(0).plan))? {
            warm_up(&mut run, Plan::usual(Schedule::Single))?;
        }
        if run.launch.threads == 0 {
            return Ok(());
        }
        let new_data = device.gpu().is_some_and(|gpu| gpu.take_new_data(run.arguments));
        history.pacer.begin(run.launch.cost, &run.arguments.uniforms, new_data);

        let mut slices = Slices::new(run.launch.threads, Part::RUN, u16::MAX.into());
        let mut submitted = [0; IN_FLIGHT];
        while slices.remaining() > 0 {
            let rest = (slices.remaining() as f64 + run.launch.following as f64) * cost;
            let choice = named.map_or_else(|| history.tuner.next(slices.remaining()), Choice::plain);
            let Choice { plan: plan @ Plan { schedule, thresholds }, is_trial, .. } = choice;
            run.words[Part::Refill as usize] = thresholds.refill.into();
            run.words[Part::Postpone as usize] = thresholds.postpone.into();
            if is_trial && !warm_up(&mut run, plan)? {
                continue;
            }
            let is_submission = device.gpu().is_some() && history.is_brief && schedule != Schedule::Wavefront;
            let paced = (pacer.threads(cost) as f64 * SLACK) as u64;
            let most = match () {
                () if is_submission => paced,
                () if named.is_none() && history.tuner.needs_parts(pacer, rest) => {
                    paced.max(sizes.trial(run.launch.threads))
                }
                () => MOST_THREADS,
            };
            let threads = run.take(&mut slices, most.min(choice.most).min(MOST_THREADS));

            device.ledger().scheduled(schedule);
            let seconds = run.timed(&*form(plan)?, is_trial, is_submission)?;
            if is_trial {
                history.tuner.record(device, plan, seconds / (f64::from(threads) * cost));
            } else if named.is_none() {
                history.tuner.consider(pacer, rest, || self.forms.compiler(device, settings, run.arguments));
            }

            run.before = run.before.saturating_add(threads).min(run.launch.threads);
            submitted.rotate_left(1);
            submitted[IN_FLIGHT - 1] = run.before;
            if is_submission {
                run.launch.report(submitted[0])?;
            }
        }
        Ok(())
    }
}

impl Run<'_, '_, '_> {
    /// Makes the next `most` threads or fewer the part, and returns how many they are.
    fn take(&mut self, slices: &mut Slices, most: u64) -> u32 {
        let dispatch = slices.take(most);
        // In the plain order, the threads past the last need not even start.
        let threads = match dispatch.stride {
            1 => self.launch.threads.saturating_sub(dispatch.first_slot.saturating_mul(Part::RUN)),
            _ => u32::MAX,
        };
        for (word, value) in [
            (Part::LastThread, dispatch.last_thread),
            (Part::BlockShift, dispatch.block_shift),
            (Part::Blocks, dispatch.blocks),
            (Part::Stride, dispatch.stride),
            (Part::FirstRun, dispatch.first_slot),
            (Part::Threads, threads.min(dispatch.slots * Part::RUN)),
        ] {
            self.words[word as usize] = value;
        }
        self.threads()
    }

    fn threads(&self) -> u32 {
        self.words[Part::Threads as usize]
    }

    fn part(&mut self, form: &Form) -> Result<(), Error> {
        match form {
            Form::Turns(turns) => self.in_turns(turns),
            Form::Stages { stages, slot_words } => self.in_stages(stages, *slot_words),
        }
    }

    /// Compiles, allocates and uploads all that `form` needs, by running a part with no threads.
    fn warm_up(&mut self, form: &Form) -> Result<(), Error> {
        self.words[Part::Threads as usize] = 0;
        self.part(form)
    }

    /// Runs the part, and returns its seconds. A part that is `one_submission` teaches the pacer by itself, and
    /// is only waited for in a trial.
    fn timed(&mut self, form: &Form, is_trial: bool, one_submission: bool) -> Result<f64, Error> {
        let awaited = self.device.gpu().filter(|_| is_trial);
        awaited.map_or(Ok(()), |gpu| gpu.wait())?;
        let start = Instant::now();
        self.part(form)?;
        awaited.map_or(Ok(()), |gpu| gpu.wait())?;
        if !one_submission {
            self.pacer.teach(self.threads().into(), self.launch.cost.unwrap_or(1.0), start.elapsed());
        }
        Ok(start.elapsed().as_secs_f64())
    }
}

/// The arguments of a form: the kernel's own, the words of a part, and `more` buffers.
pub(crate) fn extended<'a>(
    arguments: &'a mut Arguments,
    words: &[u32],
    more: impl IntoIterator<Item = Argument<'a>>,
) -> Arguments<'a> {
    let own = arguments.buffers.iter_mut().map(|argument| match argument {
        Argument::Read(storage) => Argument::Read(*storage),
        Argument::Own(storage) => Argument::Own(&mut **storage),
        Argument::Cells(storage) => Argument::Cells(&mut **storage),
    });
    Arguments {
        uniforms: [&arguments.uniforms[..], words].concat(),
        buffers: own.chain(more).collect(),
        natives: arguments.natives.clone(),
        ..Arguments::default()
    }
}
