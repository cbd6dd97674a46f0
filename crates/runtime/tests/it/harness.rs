//! Runs IR modules on buffers of plain words.

use raywarp_compiler::ir::{Access, MemoryKind, Module};
use raywarp_compiler::passes;
use raywarp_kernel::Buffer;
use raywarp_kernel::host::{Argument, Arguments, StorageMut};
use raywarp_runtime::{Device, Error, Launch, Limits, Program};

/// Limits so low that a few thousand words are paged, packed and sent in pieces.
pub const TIGHT: Limits = Limits {
    binding_bytes: 8 << 10,
    storage_bindings: 8,
    uniform_bytes: 256,
    groups_per_axis: 7,
    transfer_bytes: 5000,
    timestamps: false,
    subgroups: false,
    atomics: false,
    ..Limits::NONE
};

pub fn parse(text: &str) -> Module {
    Module::parse("test.ir", text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

pub fn program(text: &str) -> Program {
    Program::new(parse(text)).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// The module after each stage of the passes, verified.
pub fn after_passes(module: &Module) -> [Program; 3] {
    let mut module = module.clone();
    let unroll: fn(&mut Module) = |module| {
        let size = module.workgroup_size;
        module.workgroup_size = size.or(Some(1));
        passes::unroll(module);
        module.workgroup_size = size;
    };
    [passes::specialise, unroll, passes::structure].map(|pass| {
        pass(&mut module);
        Program::new(module.clone()).unwrap_or_else(|error| panic!("{error}\n{module}"))
    })
}

/// A buffer whose element size is chosen at run time.
trait AnyBuffer: StorageMut {
    fn words(&self) -> Result<Vec<u32>, Error>;
}

impl<const N: usize> AnyBuffer for Buffer<[u32; N]> {
    fn words(&self) -> Result<Vec<u32>, Error> {
        Ok(self.read()?.concat())
    }
}

fn buffer(element_words: u32, words: &[u32]) -> Box<dyn AnyBuffer> {
    fn sized<const N: usize>(words: &[u32]) -> Box<dyn AnyBuffer> {
        Box::new(Buffer::from(words.as_chunks::<N>().0.to_vec()))
    }
    [sized::<1>, sized::<2>, sized::<3>, sized::<4>, sized::<5>, sized::<6>, sized::<7>, sized::<8>]
        [element_words as usize - 1](words)
}

/// Launches `program` on buffers with these contents, and returns what they hold afterwards.
pub fn run<'a>(
    device: &Device,
    launch: impl Into<Launch<'a>>,
    program: &Program,
    uniforms: &[u32],
    contents: &[Vec<u32>],
) -> Result<Vec<Vec<u32>>, Error> {
    let mut buffers =
        Vec::from_iter(program.module().memories.iter().zip(contents).map(|(memory, words)| {
            let MemoryKind::Buffer { access, element_words } = memory.kind else {
                panic!("too many buffers")
            };
            (access, buffer(element_words, words))
        }));
    let arguments = buffers.iter_mut().map(|(access, buffer)| match access {
        Access::Read => Argument::Read(&**buffer),
        Access::Own => Argument::Own(&mut **buffer),
        Access::Shared | Access::Atomic => Argument::Cells(&mut **buffer),
    });
    let arguments =
        Arguments { uniforms: uniforms.to_vec(), buffers: arguments.collect(), ..Arguments::default() };
    device.launch_program(launch, program, arguments)?;
    device.finish()?;
    buffers.iter().map(|(_, buffer)| buffer.words()).collect()
}
