//! The device that runs IR in the CPU's SIMD lanes.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use raywarp_kernel::host::Arguments;
use raywarp_simd::{InstructionSet, Kernel, Variant};

use crate::statistics::Ledger;
use crate::words::Words;
use crate::{Error, Launch, Program, lock, mirror, panic, threads};

fn convert(program: &Program, error: raywarp_simd::Error) -> Error {
    match error {
        raywarp_simd::Error::Failed(site) => Error::Panic { kernel: program.name().to_owned(), site },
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
    let mut variant = Variant::new(set, program.module(), elements.iter().copied());
    variant.unshared = program.unshared;
    let make = || Kernel::new(program.module(), &variant).map_err(|error| convert(program, error));
    program.simd.get_or_make(&variant, || ledger.compiling(make))
}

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

    let idle = Mutex::new(Vec::new());
    let execute = |range: Range<u32>| {
        let worker = lock(&idle).pop();
        let mut worker =
            worker.map_or_else(|| kernel.worker(&arguments.uniforms, &buffers), Ok).map_err(convert)?;
        let outcome = panic::catch(|| worker.run(range, &arguments.natives));
        outcome.map_err(raywarp_simd::Error::Failed).flatten().map_err(convert)?;
        lock(&idle).push(worker);
        Ok(())
    };
    threads::run_in_gangs(launch, &Default::default(), kernel.threads() as u32, |range| range, execute)
}
