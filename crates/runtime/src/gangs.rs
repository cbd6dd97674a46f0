//! The device that runs IR in the CPU's SIMD lanes.

use std::ops::Range;
use std::sync::Mutex;

use raywarp_kernel::host::Arguments;
use raywarp_simd::{InstructionSet, Kernel, Variant};

use crate::statistics::Ledger;
use crate::words::Words;
use crate::{Error, Launch, Program, lock, panic, threads};

pub(crate) fn launch(
    device: u64,
    set: InstructionSet,
    ledger: &Ledger,
    launch: &mut Launch,
    program: &Program,
    mut arguments: Arguments,
) -> Result<(), Error> {
    let convert = |error| match error {
        raywarp_simd::Error::Failed(site) => Error::Panic { kernel: program.name().to_owned(), site },
        error => Error::compile(error),
    };
    let elements = arguments.buffers.iter().map(|buffer| buffer.storage().elements());
    let variant = Variant::new(set, program.module(), elements);
    let make = || ledger.compiling(|| Kernel::new(program.module(), &variant).map_err(convert));
    let compile = || program.simd.get_or_make(&variant, make);
    let (kernel, copies) = rayon::join(compile, || Words::for_launch(&mut arguments, device));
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
