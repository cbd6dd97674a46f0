//! A kernel's *form* in a schedule: the programs that the schedule makes of it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use raywarp_compiler::ir::Module;
use raywarp_compiler::passes::{self, Regrouping, Staging, Start, Swapping, Votes};
use raywarp_kernel::host::Arguments;

use super::Schedule;
use super::auto::Compiler;
use super::plan::Plan;
use super::sizes::Sizes;
use crate::cache::Cache;
use crate::statistics::Ledger;
use crate::{Device, Error, Launch, Program, interpret, mirror};

/// What a form depends on, besides its kernel and its schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Settings {
    device: u64,
    is_interpreted: bool,
    is_simd: bool,
    pub sizes: Sizes,
    pub workgroup_size: u32,
    pub short_threads: bool,
    pub has_votes: bool,
}

impl Settings {
    pub fn new(device: &Device, launch: &Launch) -> Self {
        let sizes = Sizes::of(device);
        Self {
            device: device.id(),
            is_interpreted: device.gpu().is_none() && device.lanes().is_none(),
            is_simd: device.lanes().is_some(),
            sizes,
            workgroup_size: launch.workgroup_size.min(sizes.largest_workgroup),
            // A CPU never suspends a thread, and has no use for a proof that it need not.
            short_threads: launch.short_threads || launch.whole.is_some() || device.lanes().is_some(),
            has_votes: device.gpu().map_or(device.lanes().is_none(), |gpu| gpu.has_subgroups()),
        }
    }
}

/// One program of a form.
#[derive(Debug)]
pub(crate) struct Step {
    pub program: Program,
    /// Whether a launch of it needs no suspending.
    pub is_brief: bool,
}

impl Step {
    /// Gives `launch` the settings with which this is compiled.
    pub fn suit<'a>(&self, mut launch: Launch<'a>) -> Launch<'a> {
        launch.short_threads = self.is_brief;
        launch
    }

    /// A launch of no threads that compiles it.
    pub(super) fn launch(&self, settings: Settings) -> Launch<'static> {
        self.suit(Launch::new(0).workgroup_size(settings.workgroup_size))
    }
}

/// The single, the voted or the sorted schedule.
#[derive(Debug)]
pub(super) struct Turns {
    pub step: Step,
    /// How many persistent threads share each work counter, unless all share one.
    pub per_counter: Option<u32>,
}

/// A stage of the wavefront schedule.
#[derive(Debug)]
pub(crate) struct Stage {
    pub start: Start,
    pub sort: Step,
    pub run: Step,
}

#[derive(Debug)]
pub(super) enum Form {
    Turns(Box<Turns>),
    Stages { stages: Vec<Stage>, slot_words: u32 },
}

impl Form {
    pub fn steps(&self) -> Vec<&Step> {
        match self {
            Self::Turns(turns) => vec![&turns.step],
            Self::Stages { stages, .. } => {
                stages.iter().flat_map(|stage| [&stage.sort, &stage.run]).collect()
            }
        }
    }
}

#[derive(Debug)]
pub(super) struct Forms {
    pub regrouping: Regrouping,
    made: Cache<(Schedule, Votes, Settings), Form>,
}

impl Forms {
    pub fn new(regrouping: Regrouping) -> Self {
        Self { regrouping, made: Cache::default() }
    }

    pub fn get(&self, ledger: &Ledger, plan: Plan, settings: Settings) -> Result<Arc<Form>, Error> {
        let (schedule, votes) = (plan.schedule, if settings.has_votes { plan.votes() } else { Votes::None });
        let make = || ledger.compiling(|| self.make(schedule, votes, settings));
        self.made.get_or_make(&(schedule, votes, settings), make)
    }

    fn make(&self, schedule: Schedule, votes: Votes, settings: Settings) -> Result<Form, Error> {
        let Settings { sizes, workgroup_size, short_threads, .. } = settings;
        let step = |mut module: Module, is_brief| {
            if settings.is_interpreted {
                interpret::share_elements(&mut module);
            }
            let mut program = Program::new(module)?;
            program.is_interleaved = schedule == Schedule::Wavefront;
            Ok::<_, Error>(Step { program, is_brief })
        };
        if schedule == Schedule::Wavefront {
            let Sizes { sorters, persistent_threads, .. } = sizes;
            let has_drain = self.regrouping.is_brief(short_threads);
            let staging = Staging { workgroup_size, sorters, persistent_threads, has_drain };
            let wavefront = self.regrouping.in_stages(staging, votes).map_err(Error::compile)?;
            let stages = wavefront.stages.into_iter().map(|passes::Stage { start, sort, run }| {
                let is_brief = passes::is_brief(&run, short_threads);
                Ok(Stage { start, sort: step(sort, true)?, run: step(run, is_brief)? })
            });
            return Ok(Form::Stages {
                stages: stages.collect::<Result<_, Error>>()?,
                slot_words: wavefront.slot_words,
            });
        }
        let swapping = (schedule == Schedule::Sorted)
            .then_some(Swapping { workgroup_size: sizes.sorters, workgroup_words: sizes.workgroup_words });
        let per_counter =
            sizes.per_counter.map(|usual| swapping.map_or(usual, |swapping| swapping.workgroup_size));
        let module = self.regrouping.in_turns(per_counter, swapping, votes).map_err(Error::compile)?;
        let mut step = step(module, self.regrouping.is_brief(short_threads))?;
        // In SIMD lanes, the persistent threads that share a counter all run on one core.
        step.program.unshared = settings.is_simd.then(|| Regrouping::counters(step.program.module()));
        Ok(Form::Turns(Box::new(Turns { step, per_counter })))
    }

    /// The [`Compiler`] for buffers like those of `arguments`.
    pub fn compiler(
        self: &Arc<Self>,
        device: &Device,
        settings: Settings,
        arguments: &Arguments,
    ) -> impl Compiler + use<> {
        let (forms, gpu, can_vote) = (self.clone(), device.gpu().cloned(), OnceLock::new());
        let words = mirror::lengths(arguments);
        move |plan: Plan, stop: &AtomicBool| {
            let plan =
                plan.normalised(*can_vote.get_or_init(|| settings.has_votes && forms.regrouping.can_vote()));
            let (gpu, form) = (gpu.as_ref()?, forms.get(&Ledger::default(), plan, settings).ok()?);
            let compiles = |step: &Step| {
                let target = gpu.target(&step.launch(settings), &step.program);
                !stop.load(Ordering::Relaxed) && gpu.compile(target, &step.program, &words).is_ok()
            };
            form.steps().into_iter().all(compiles).then_some(plan)
        }
    }
}
