//! The device that runs IR in the interpreter.

use std::sync::atomic::{AtomicU32, Ordering};

use raywarp_compiler::interpreter::{Fault, Interpreter};
use raywarp_kernel::host::{Arguments, Mirror, Storage, TransferError};

use crate::{Error, Launch, Program, mirror, threads};

/// A buffer as the interpreter holds it.
#[derive(Debug)]
struct Words {
    device: u64,
    element_words: usize,
    cells: Vec<AtomicU32>,
}

impl Words {
    fn of(storage: &dyn Storage, device: u64) -> Result<Self, Error> {
        let (mut words, count) = (Vec::new(), mirror::words(storage) as usize);
        words
            .try_reserve_exact(count)
            .map_err(|_| TransferError::OutOfMemory { elements: storage.elements() })?;
        words.resize(count, 0);
        if !storage.is_zeroed() {
            storage.encode(0, &mut words)?;
        }
        Ok(Self {
            device,
            element_words: storage.element_words(),
            cells: words.into_iter().map(AtomicU32::new).collect(),
        })
    }
}

impl Mirror for Words {
    fn device(&self) -> u64 {
        self.device
    }

    fn download(&self, sink: &mut dyn FnMut(&[u32])) -> Result<(), TransferError> {
        const PIECE_ELEMENTS: usize = 4096;
        for piece in self.cells.chunks(PIECE_ELEMENTS * self.element_words.max(1)) {
            sink(&Vec::from_iter(piece.iter().map(|cell| cell.load(Ordering::Relaxed))));
        }
        Ok(())
    }
}

pub(crate) fn launch(
    device: u64,
    launch: &mut Launch,
    program: &Program,
    mut arguments: Arguments,
) -> Result<(), Error> {
    let mut copies = Vec::new();
    for argument in &mut arguments.buffers {
        copies.push(mirror::ensure(argument.storage(), device, || Words::of(argument.storage(), device))?);
        mirror::claim(argument, device);
    }
    let buffers = Vec::from_iter(copies.iter().map(|copy| &copy.cells[..]));
    let interpreter = Interpreter::new(program.module(), &arguments.uniforms, &buffers);
    let execute = |range| {
        interpreter.run(range).map_err(|fault| match fault {
            Fault::Failed(site) => Error::Panic { kernel: program.name().to_owned(), site },
            Fault::Foreign(_) => Error::compile(fault),
            Fault::OutOfRange { .. } => Error::OutOfRange(Box::new(fault)),
        })
    };
    threads::run(launch, |range| range, execute)
}
