//! How many lanes are active in each region of a kernel.

use std::collections::BTreeMap;
use std::fmt::Write;

use raywarp_compiler::passes::{self, Arm, Instrumented};
use raywarp_kernel::Buffer;
use raywarp_kernel::host::{Argument, Arguments};

use crate::{Device, Error, Launch, Program};

/// What [`Launch::profile`] counted. A *warp* is the threads that share an instruction, on a GPU or in a CPU's SIMD
/// lanes. Instructions are those of the IR.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The most lanes that ran together.
    pub width: u32,
    /// The regions that ran, those with the most idle lanes first.
    pub regions: Vec<Region>,
    /// The instructions that each thread ran, if [`Self::by_thread`] made this.
    pub thread_costs: Option<Vec<u32>>,
}

/// A branch or a loop, with all its copies in the kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// The file and line of its statement, unless it is the start of the kernel.
    pub source: Option<(String, u32)>,
    /// Which arm of that statement it is.
    pub arm: Arm,
    /// How often a warp came to it.
    pub warps: u64,
    /// How often a thread came to it.
    pub threads: u64,
    /// The instructions that warps issued for it, without those of the regions inside it.
    pub issued: f64,
    /// The sum of the active lanes over those instructions.
    pub useful: f64,
}

impl Region {
    /// The mean number of active lanes.
    pub fn lanes(&self) -> f64 {
        self.threads as f64 / self.warps as f64
    }

    fn place(&self) -> String {
        self.source.as_ref().map_or("the kernel".into(), |(file, line)| format!("{file}:{line}"))
    }
}

impl Profile {
    /// A profile that also keeps the cost of each thread, in 4 bytes.
    pub fn by_thread() -> Self {
        Self { thread_costs: Some(Vec::new()), ..Self::default() }
    }

    /// The mean number of active lanes over all instructions.
    pub fn lanes(&self) -> f64 {
        self.regions.iter().map(|region| region.useful).sum::<f64>() / self.issued()
    }

    fn issued(&self) -> f64 {
        self.regions.iter().map(|region| region.issued).sum::<f64>().max(1.0)
    }

    /// Tables of the `rows` regions that idle most, and of the keys of each `regroup` that has several.
    pub fn report(&self, rows: usize, name_of_key: impl Fn(u32) -> String) -> String {
        let (width, issued) = (f64::from(self.width), self.issued());
        let mut text = format!("{:.1} of {width} lanes are active on average.\n", self.lanes());
        text += "\nLanes  Instructions    Idle  Where\n";
        // Writing to a string cannot fail.
        for region in self.regions.iter().filter(|region| region.issued > 0.0).take(rows) {
            let (share, idle) = (region.issued / issued, (region.issued - region.useful / width) / issued);
            let arm = match region.arm {
                Arm::Start => "outside all branches".into(),
                Arm::Then => "branch taken".into(),
                Arm::Else => "branch not taken".into(),
                Arm::Case(selector) => format!("case {selector}"),
                Arm::After => "after the branch".into(),
                Arm::Loop => "loop".into(),
                Arm::Key(_) => continue,
            };
            let (lanes, place) = (region.lanes(), region.place());
            let _ =
                writeln!(text, "{lanes:5.1} {:12.1}% {:6.1}%  {place}, {arm}", 100.0 * share, 100.0 * idle);
        }
        let mut regroups = BTreeMap::<_, BTreeMap<_, _>>::new();
        for region in &self.regions {
            if let Arm::Key(key) = region.arm {
                regroups.entry(region.place()).or_default().insert(key, region);
            }
        }
        for (place, keys) in regroups.iter().filter(|(_, keys)| keys.keys().any(|&key| key != 0)) {
            let _ = writeln!(text, "\nLanes       Threads  Key of the regroup at {place}");
            let threads: u64 = keys.values().map(|region| region.threads).sum();
            for (&key, region) in keys {
                let share = 100.0 * region.threads as f64 / threads as f64;
                let higher = if key + 1 == Instrumented::KEYS { " and higher" } else { "" };
                let _ = writeln!(text, "{:5.1} {share:12.1}%  {}{higher}", region.lanes(), name_of_key(key));
            }
        }
        text
    }

    /// Runs a form of `program` that counts, and keeps the counts.
    pub(crate) fn take(
        &mut self,
        device: &Device,
        launch: Launch,
        program: &Program,
        arguments: Arguments,
    ) -> Result<(), Error> {
        if device.gpu().is_some_and(|gpu| gpu.subgroups().is_none()) {
            return Err(Error::arguments(
                program.name(),
                format!("{} cannot count its active lanes", device.name()),
            ));
        }
        let Instrumented { module, places } =
            passes::instrument(program.module().clone(), self.thread_costs.is_some());
        let mut counts = Buffer::<u32>::zeroed(places.len() * Instrumented::PLACE_WORDS as usize + 1);
        let mut costs = self.thread_costs.as_ref().map(|_| Buffer::<u32>::zeroed(launch.threads as usize));
        let mut arguments = arguments;
        let more = [Argument::Cells(&mut counts)]
            .into_iter()
            .chain(costs.as_mut().map(|costs| Argument::Own(costs)));
        device.launch_program(
            launch,
            &Program::new(module)?,
            crate::schedule::extended(&mut arguments, &[], more),
        )?;
        self.thread_costs = costs.map(|costs| costs.read().map(<[u32]>::to_vec)).transpose()?;

        let (counts, width) = counts.read()?.as_chunks();
        let mut regions = BTreeMap::new();
        for (place, &[warps, high_warps, threads, high_threads]) in places.into_iter().zip(counts) {
            let [warps, threads] = [(warps, high_warps), (threads, high_threads)]
                .map(|(low, high)| u64::from(high) << 32 | u64::from(low));
            let (source, arm) = (place.site.map(|site| (site.file, site.line)), place.arm);
            let empty =
                Region { source: source.clone(), arm, warps: 0, threads: 0, issued: 0.0, useful: 0.0 };
            let region = regions.entry((source, arm)).or_insert(empty);
            (region.warps, region.threads) = (region.warps + warps, region.threads + threads);
            region.issued += warps as f64 * f64::from(place.instructions);
            region.useful += threads as f64 * f64::from(place.instructions);
        }
        self.width = width[0].max(1);
        self.regions = regions.into_values().filter(|region| region.warps > 0).collect();
        let idle = |region: &Region| region.issued * f64::from(self.width) - region.useful;
        self.regions.sort_by(|a, b| idle(b).total_cmp(&idle(a)).then(b.issued.total_cmp(&a.issued)));
        Ok(())
    }
}
