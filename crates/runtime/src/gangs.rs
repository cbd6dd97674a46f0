//! The device that runs IR in the CPU's SIMD lanes, a gang of threads at a time.
//!
//! Machine code has no calls, so a recursive kernel runs in its [suspended](passes::suspend) form, as on a GPU. Any
//! other runs as it is, and its loops poll for cancellation.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use raywarp_compiler::passes::{self, Control, StateHeader, Suspension, Target};
use raywarp_kernel::host::{Arguments, Watch};
use raywarp_simd::{InstructionSet, Kernel, Memory, Variant, Worker};

use crate::persistent::{self, Gauge, Host, Room};
use crate::statistics::Ledger;
use crate::words::Words;
use crate::{Error, Launch, Program, lock, mirror, panic, threads};

/// The stacks of a launch may take this many times the limit for one, and at least and at most these numbers of words.
/// Threads whose stacks do not fit together take turns.
const STACKS: usize = 16;
const STATE_WORDS: [usize; 2] = [1 << 24, 1 << 30];
/// Workgroup memory is ordinary memory here, so it can hold the top of every stack.
const WORKGROUP_WORDS: u32 = 1 << 24;

/// A program as machine code.
#[derive(Debug)]
pub(crate) struct Compiled {
    kernel: Kernel,
    /// How to run the kernel, if it is the program's suspended form.
    suspension: Option<Suspension>,
    gauge: Gauge,
}

fn convert(program: &Program, error: raywarp_simd::Error) -> Error {
    match error {
        raywarp_simd::Error::Failed(site) => Error::failed(program.name(), site),
        raywarp_simd::Error::Cancelled => Error::Cancelled,
        raywarp_simd::Error::Arguments(reason) => Error::arguments(program.name(), reason),
        raywarp_simd::Error::Memory(_) => Error::OutOfMemory { device: "cpu".to_owned() },
        error => Error::compile(error),
    }
}

/// Whether machine code can address every word of these buffers.
pub(crate) fn can_reach(arguments: &Arguments) -> bool {
    arguments.buffers.iter().all(|buffer| mirror::words(buffer.storage()) <= Memory::MAX_WORDS as u64)
}

/// The machine code for `program`, whose first buffers have these numbers of `elements`.
pub(crate) fn compile(
    set: InstructionSet,
    ledger: &Ledger,
    program: &Program,
    elements: &[usize],
) -> Result<Arc<Compiled>, Error> {
    let variant = Variant::new(set, &program.module, elements.iter().copied());
    program.simd.get_or_make(&variant, || ledger.compiling(|| Compiled::new(set, program, &variant)))
}

impl Compiled {
    fn new(set: InstructionSet, program: &Program, variant: &Variant) -> Result<Self, Error> {
        let finish = |kernel: Result<Kernel, _>, suspension| {
            let kernel = kernel.map_err(|error| convert(program, error))?;
            Ok(Self { kernel, suspension, gauge: Gauge::default() })
        };
        let plain = || Kernel::new(&program.module, &variant.clone().with_uncontended(program.unshared));
        if !passes::groups_of(&program.module).iter().any(|group| group.recursive) {
            match plain() {
                Err(raywarp_simd::Error::Calls) => {}
                kernel => return finish(kernel, None),
            }
        }
        let mut module = program.module().clone();
        passes::check_barriers(&mut module);
        let workgroup_size = module.workgroup_size.unwrap_or(set.pair_threads() as u32);
        let target = Target {
            workgroup_size,
            workgroup_words: WORKGROUP_WORDS,
            short_threads: false,
            has_votes: false,
        };
        match passes::suspend(&module, target).map_err(Error::compile)? {
            Some((module, suspension)) => {
                finish(Kernel::new(&module.verified().map_err(Error::compile)?, variant), Some(suspension))
            }
            // The recursion was dead code.
            None => finish(plain(), None),
        }
    }
}

/// Runs `program` on every core. `device` is the number that its copies of the buffers carry.
pub(crate) fn launch(
    device: u64,
    set: InstructionSet,
    ledger: &Ledger,
    launch: &mut Launch,
    program: &Program,
    mut arguments: Arguments,
) -> Result<(), Error> {
    let elements = mirror::elements(&arguments);
    let (compiled, copies) = rayon::join(
        || compile(set, ledger, program, &elements),
        || Words::for_launch(&mut arguments, device),
    );
    let (compiled, copies) = (compiled?, copies?);
    let buffers = Vec::from_iter(copies.iter().map(|copy| &copy.memory));
    let arguments = raywarp_simd::Arguments {
        uniforms: &arguments.uniforms,
        buffers: &buffers,
        natives: &arguments.natives,
    };
    let Compiled { kernel, suspension, gauge } = &*compiled;
    let Some(suspension) = suspension else { return run(launch, program, kernel, arguments) };

    let workgroup_size = kernel.granularity() as u32;
    let room = Room {
        persistent_threads: workgroup_size.saturating_mul(rayon::current_num_threads() as u32),
        state_words: (launch.stack_limit / 4).saturating_mul(STACKS).clamp(STATE_WORDS[0], STATE_WORDS[1])
            as u32,
        fuel: 1 << 30,
    };
    let mut host = Suspended { program, kernel, arguments, state: allocate(program, 0)? };
    persistent::run(&mut host, launch, suspension, workgroup_size, room, gauge)
}

/// Deals the threads of `launch` to the cores.
fn run(
    launch: &mut Launch,
    program: &Program,
    kernel: &Kernel,
    arguments: raywarp_simd::Arguments,
) -> Result<(), Error> {
    let (watch, convert) = (Arc::<Watch>::default(), |error| convert(program, error));
    let new = || Worker::new(kernel, arguments).map(|worker| worker.watched(watch.flag()));
    // A worker takes time to prepare, so each is kept for the ranges that follow.
    let idle = Mutex::new(Vec::new());
    let execute = |range: Range<u32>| {
        let worker = lock(&idle).pop();
        let mut worker = worker.map_or_else(new, Ok).map_err(convert)?;
        let outcome = panic::catch(|| worker.run(range));
        outcome.map_err(raywarp_simd::Error::Failed).flatten().map_err(convert)?;
        lock(&idle).push(worker);
        Ok(())
    };
    threads::run_in_gangs(launch, &watch, kernel.granularity() as u32, |range| range, execute)
}

fn allocate(program: &Program, words: u32) -> Result<Memory, Error> {
    Memory::zeroed(words as usize).map_err(|error| convert(program, error.into()))
}

/// Runs a suspended kernel, with a workgroup of persistent threads on each core.
struct Suspended<'a> {
    program: &'a Program,
    kernel: &'a Kernel,
    arguments: raywarp_simd::Arguments<'a>,
    state: Memory,
}

impl Host for Suspended<'_> {
    fn reserve(&mut self, words: u32) -> Result<u32, Error> {
        let old = self.state.words_mut();
        if old.len() < words as usize {
            let mut enlarged = allocate(self.program, words)?;
            enlarged.words_mut()[..old.len()].copy_from_slice(old);
            self.state = enlarged;
        }
        Ok(self.state.cells().len() as u32)
    }

    fn dispatch(
        &mut self,
        count: u32,
        controls: [u32; Control::WORDS],
        header: &mut StateHeader,
    ) -> Result<Duration, Error> {
        self.state.words_mut()[..StateHeader::WORDS].copy_from_slice(&header.0);
        let arguments = raywarp_simd::Arguments {
            uniforms: &[self.arguments.uniforms, &controls].concat(),
            buffers: &[self.arguments.buffers, &[&self.state]].concat(),
            ..self.arguments
        };
        let start = Instant::now();
        run(&mut Launch::new(count), self.program, self.kernel, arguments)?;
        header.0 = std::array::from_fn(|word| self.state.cells()[word].load(Relaxed));
        Ok(start.elapsed())
    }
}
