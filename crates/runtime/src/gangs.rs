//! The device that runs IR in the CPU's SIMD lanes, a gang of threads at a time.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use raywarp_kernel::host::Arguments;
use raywarp_simd::{InstructionSet, Kernel, Variant, Worker};

use crate::statistics::Ledger;
use crate::words::Words;
use crate::{Error, Launch, Program, lock, mirror, panic, threads};

fn convert(program: &Program, error: raywarp_simd::Error) -> Error {
    match error {
        raywarp_simd::Error::Failed(site) => Error::Panic { kernel: program.name().to_owned(), site },
        raywarp_simd::Error::Arguments(reason) => Error::arguments(program.name(), reason),
        error => Error::compile(error),
    }
}

/// The machine code for `program`, whose first buffers have these numbers of `elements`.
pub(crate) fn compile(
    set: InstructionSet,
    ledger: &Ledger,
    program: &Program,
    elements: &[usize],
) -> Result<Arc<Kernel>, Error> {
    let variant =
        Variant::new(set, &program.module, elements.iter().copied()).with_uncontended(program.unshared);
    let make = || Kernel::new(&program.module, &variant).map_err(|error| convert(program, error));
    program.simd.get_or_make(&variant, || ledger.compiling(make))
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
    let (convert, elements) = (|error| convert(program, error), mirror::elements(&arguments));
    let (kernel, copies) = rayon::join(
        || compile(set, ledger, program, &elements),
        || Words::for_launch(&mut arguments, device),
    );
    let (kernel, copies) = (kernel?, copies?);
    let buffers = Vec::from_iter(copies.iter().map(|copy| &copy.memory));
    let arguments = raywarp_simd::Arguments {
        uniforms: &arguments.uniforms,
        buffers: &buffers,
        natives: &arguments.natives,
    };

    // A worker takes time to prepare, so each is kept for the ranges that follow.
    let idle = Mutex::new(Vec::new());
    let execute = |range: Range<u32>| {
        let worker = lock(&idle).pop();
        let mut worker = worker.map_or_else(|| Worker::new(&kernel, arguments), Ok).map_err(convert)?;
        let outcome = panic::catch(|| worker.run(range));
        outcome.map_err(raywarp_simd::Error::Failed).flatten().map_err(convert)?;
        lock(&idle).push(worker);
        Ok(())
    };
    threads::run_in_gangs(launch, &Default::default(), kernel.granularity() as u32, |range| range, execute)
}
