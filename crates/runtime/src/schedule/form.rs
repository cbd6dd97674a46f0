//! A kernel's *form* in a schedule: the programs that the schedule makes of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use raywarp_compiler::ir::{Module, Site};
use raywarp_compiler::passes::{self, Regrouping, Swapping, Votes};
use raywarp_kernel::host::Arguments;

use super::Schedule;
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
    /// The regroup after which the stage starts. The first stage has none.
    pub site: Option<Site>,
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
    made: Cache<(Schedule, Settings), Form>,
}

impl Forms {
    pub fn new(regrouping: Regrouping) -> Self {
        Self { regrouping, made: Cache::default() }
    }

    pub fn get(&self, ledger: &Ledger, schedule: Schedule, settings: Settings) -> Result<Arc<Form>, Error> {
        self.made.get_or_make(&(schedule, settings), || ledger.compiling(|| self.make(schedule, settings)))
    }

    fn make(&self, schedule: Schedule, settings: Settings) -> Result<Form, Error> {
        let Settings { sizes, workgroup_size, short_threads, has_votes, .. } = settings;
        let step = |mut module: Module, is_brief| {
            if settings.is_interpreted {
                interpret::share_elements(&mut module);
            }
            let mut program = Program::new(module)?;
            program.is_interleaved = schedule == Schedule::Wavefront;
            Ok::<_, Error>(Step { program, is_brief })
        };
        let votes = match schedule {
            _ if !has_votes => Votes::None,
            Schedule::Auto | Schedule::Single => Votes::None,
            // In the path tracer, postponing costs this schedule more than it saves.
            Schedule::Sorted => Votes::Refill,
            Schedule::Wavefront | Schedule::Voted => Votes::All,
        };
        if schedule == Schedule::Wavefront {
            let wavefront =
                self.regrouping.in_stages(workgroup_size, sizes.sorters, votes).map_err(Error::compile)?;
            let stages = wavefront.stages.into_iter().map(|passes::Stage { site, sort, run }| {
                let is_brief = passes::is_brief(&run, short_threads);
                Ok(Stage { site, sort: step(sort, true)?, run: step(run, is_brief)? })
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

    /// A job for another thread. It compiles a schedule for buffers like those of `arguments`, unless it is told to
    /// stop, and says whether the schedule can run and has anything to offer.
    pub fn compiler(
        self: &Arc<Self>,
        device: &Device,
        settings: Settings,
        arguments: &Arguments,
    ) -> impl Fn(Schedule, &AtomicBool) -> bool + Send + use<> {
        let (forms, gpu) = (self.clone(), device.gpu().cloned());
        let words = mirror::lengths(arguments);
        move |schedule, stop| {
            if schedule == Schedule::Voted && !(settings.has_votes && forms.regrouping.can_vote()) {
                return false;
            }
            let (Some(gpu), Ok(form)) = (&gpu, forms.get(&Ledger::default(), schedule, settings)) else {
                return false;
            };
            form.steps().into_iter().all(|step| {
                let target = gpu.target(&step.launch(settings), &step.program);
                !stop.load(Ordering::Relaxed) && gpu.compile(target, &step.program, &words).is_ok()
            })
        }
    }
}
