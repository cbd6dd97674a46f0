//! The device that runs IR in the interpreter.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use raywarp_compiler::interpreter::{Fault, HostOperations, Interpreter};
use raywarp_compiler::ir::{Access, MemoryKind, Module};
use raywarp_compiler::passes::{self, Control, StateHeader, Suspension, Target};
use raywarp_kernel::host::{Arguments, Watch};
use raywarp_kernel::{Gang, GangFunctions};

use crate::persistent::{self, Host, Room};
use crate::words::Words;
use crate::{Error, Launch, Program, panic, threads};

/// The small GPU that the interpreter stands in for, when it runs a suspended kernel.
pub(crate) const ROOM: Room = Room { persistent_threads: 6, state_words: 1 << 26, fuel: 1 << 30 };
pub(crate) const WORKGROUP_WORDS: u32 = 4096;

pub(crate) fn launch(
    device: u64,
    subgroup_size: u32,
    launch: &mut Launch,
    program: &Program,
    mut arguments: Arguments,
) -> Result<(), Error> {
    let copies = Words::for_launch(&mut arguments, device)?;
    let buffers = Vec::from_iter(copies.iter().map(|copy| copy.memory.cells()));
    let (module, uniforms) = (program.module(), &arguments.uniforms[..]);
    let natives = &|operation, operands: &_, results: &mut _| {
        call_native(&arguments.natives, operation, operands, results)
    };
    let workgroup_size = module.workgroup_size.unwrap_or(launch.workgroup_size);
    let target = Target {
        workgroup_size,
        workgroup_words: WORKGROUP_WORDS,
        short_threads: launch.short_threads,
        has_votes: true,
    };
    let suspended =
        launch.fuel.map(|_| passes::suspend(module, target)).transpose().map_err(Error::compile)?;
    if let Some((mut module, suspension)) = suspended.flatten() {
        share_elements(&mut module);
        passes::simplify(&mut module);
        let mut host = Suspended {
            name: program.name(),
            natives,
            subgroup_size,
            module,
            uniforms,
            buffers,
            state: Vec::new(),
        };
        // The interpreter runs whole workgroups.
        let suspension = Suspension { together: workgroup_size, ..suspension };
        return persistent::run(&mut host, launch, &suspension, workgroup_size, ROOM, &Default::default());
    }
    let watch = Arc::<Watch>::default();
    let interpreter = Interpreter::new(module, uniforms, &buffers)
        .with_subgroups(subgroup_size)
        .with_host(natives)
        .watched(launch.stack_limit, watch.flag());
    let execute = |range| {
        let outcome =
            panic::catch(|| interpreter.run(range)).map_err(|site| Error::failed(program.name(), site))?;
        outcome.map_err(|fault| error(program.name(), fault))
    };
    threads::run(launch, &watch, |range| range, execute)
}

/// Calls a native's function for a gang of one. Returns false if there is no such native.
fn call_native(
    natives: &[&dyn GangFunctions],
    operation: u32,
    operands: &[u32],
    results: &mut [u32],
) -> bool {
    let Some(native) = natives.get(operation as usize >> 8) else { return false };
    let inputs = Vec::from_iter(operands.iter().map(|&word| [word; Gang::LANES]));
    let mut outputs = vec![[0; Gang::LANES]; results.len()];
    native.call(operation & 0xff, &mut Gang { lanes: 1, inputs: &inputs, outputs: &mut outputs });
    results.iter_mut().zip(outputs).for_each(|(word, lanes)| *word = lanes[0]);
    true
}

/// Lets each thread of `module` use any element, as a persistent thread must, since it runs many of the kernel's
/// threads.
pub(crate) fn share_elements(module: &mut Module) {
    for memory in &mut module.memories {
        if let MemoryKind::Buffer { access: access @ Access::Own, .. } = &mut memory.kind {
            *access = Access::Shared;
        }
    }
}

fn error(kernel: &str, fault: Fault) -> Error {
    match fault {
        Fault::Failed(site) => Error::failed(kernel, site),
        Fault::Cancelled => Error::Cancelled,
        Fault::OutOfRange { .. } => Error::OutOfRange(Box::new(fault)),
        Fault::Foreign(_) => Error::compile(fault),
    }
}

/// Runs a suspended kernel as a GPU would, on the calling thread.
struct Suspended<'a> {
    name: &'a str,
    subgroup_size: u32,
    natives: &'a HostOperations<'a>,
    module: Module,
    uniforms: &'a [u32],
    buffers: Vec<&'a [AtomicU32]>,
    state: Vec<AtomicU32>,
}

impl Host for Suspended<'_> {
    fn reserve(&mut self, words: u32) -> Result<u32, Error> {
        self.state.resize_with(self.state.len().max(words as usize), || AtomicU32::new(0xdead_beef));
        Ok(self.state.len() as u32)
    }

    fn dispatch(
        &mut self,
        count: u32,
        controls: [u32; Control::WORDS],
        header: &mut StateHeader,
    ) -> Result<Duration, Error> {
        self.state.iter_mut().zip(header.0).for_each(|(cell, word)| *cell.get_mut() = word);
        let (uniforms, buffers) =
            ([self.uniforms, &controls].concat(), [&self.buffers[..], &[&self.state[..]]].concat());
        let start = Instant::now();
        Interpreter::new(&self.module, &uniforms, &buffers)
            .with_subgroups(self.subgroup_size)
            .with_host(self.natives)
            .run(0..count)
            .map_err(|fault| error(self.name, fault))?;
        header.0 = std::array::from_fn(|word| self.state[word].load(Ordering::Relaxed));
        Ok(start.elapsed())
    }
}
