//! A kernel in IR, ready for any device that runs IR.

use std::sync::{Arc, OnceLock};

use raywarp_compiler::ir::{Access, MemoryId, MemoryKind, Module, Operation, TextureKind, VerifiedModule};
use raywarp_compiler::passes::Target;
use raywarp_kernel::host::{Argument, Arguments};

use crate::cache::Cache;
use crate::schedule::Schedules;
use crate::{Error, Launch, gangs, gpu, mirror};

/// A verified module. It keeps what devices compile from it, so make it once and launch it often.
#[derive(Debug)]
pub struct Program {
    pub(crate) module: VerifiedModule,
    pub(crate) calls_natives: bool,
    pub(crate) has_ray_queries: bool,
    pub(crate) prints: bool,
    pub(crate) textures: Vec<(MemoryId, TextureKind)>,
    /// See [`Self::derived`].
    derived: Cache<(), Program>,
    /// Whether other programs use its buffers between its dispatches, so that it cannot work on copies of them.
    pub(crate) is_interleaved: bool,
    /// A buffer in which no two gangs of a CPU use the same cell, so that its atomics need no lock.
    pub(crate) unshared: Option<MemoryId>,
    /// The program's schedules, if it regroups.
    pub(crate) schedules: OnceLock<Option<Schedules>>,
    /// What each GPU has compiled, by the device's number and what the launch allows.
    pub(crate) kernels: Cache<(u64, Target), gpu::Kernel>,
    pub(crate) simd: Cache<raywarp_simd::Variant, gangs::Compiled>,
}

impl Program {
    /// Verifies `module`.
    pub fn new(module: Module) -> Result<Self, Error> {
        let module = module.verified().map_err(Error::compile)?;
        let calls_natives = module.calls_host();
        let has_ray_queries = !module.accelerators().is_empty();
        let (is_interleaved, unshared, schedules, simd, kernels) = Default::default();
        Ok(Self {
            prints: module.operations().iter().any(|operation| matches!(operation, Operation::Print(_))),
            textures: module.textures(),
            derived: Cache::default(),
            module,
            calls_natives,
            has_ray_queries,
            is_interleaved,
            unshared,
            schedules,
            simd,
            kernels,
        })
    }

    /// The program that runs in this one's place, which `change` makes of its module the first time.
    pub(crate) fn derived(&self, change: impl FnOnce(&mut Module)) -> Result<Arc<Self>, Error> {
        self.derived.get_or_make(&(), || {
            let mut module = self.module().clone();
            change(&mut module);
            Self::new(module)
        })
    }

    /// The module.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The name of its entry.
    pub fn name(&self) -> &str {
        &self.module.functions[self.module.entry.index()].name
    }

    /// Refuses a launch or arguments that do not fit the module.
    pub(crate) fn check(&self, launch: &Launch, arguments: &Arguments) -> Result<(), Error> {
        let refuse = |reason| Err(Error::arguments(self.name(), reason));
        let buffers =
            self.module.memories.iter().filter(|memory| matches!(memory.kind, MemoryKind::Buffer { .. }));
        let wanted = (self.module.uniform_words as usize, buffers.clone().count());
        let given = (arguments.uniforms.len(), arguments.buffers.len());
        if wanted != given {
            return refuse(format!("it takes {wanted:?} uniform words and buffers, not {given:?}"));
        }

        let mut thread_limit = usize::MAX;
        for (memory, argument) in buffers.zip(&arguments.buffers) {
            let storage = argument.storage();
            let access = match argument {
                Argument::Read(_) => Access::Read,
                Argument::Own(_) if storage.packed_values().is_some() => Access::Atomic,
                Argument::Own(_) => Access::Own,
                Argument::Cells(_) if memory.kind.access() == Some(Access::Shared) => Access::Shared,
                Argument::Cells(_) => Access::Atomic,
            };
            let kind = MemoryKind::Buffer { access, element_words: storage.element_words() as u32 };
            if memory.kind != kind {
                return refuse(format!("`{}` must be {:?}, not {kind:?}", memory.name, memory.kind));
            }
            if u32::try_from(storage.values()).is_err() || u32::try_from(mirror::words(storage)).is_err() {
                return refuse(format!("`{}` is too large: a buffer must be under 16 GiB", memory.name));
            }
            if let Argument::Own(_) = argument {
                thread_limit = thread_limit.min(storage.values());
            }
        }
        launch.check(self.name(), thread_limit, self.module.workgroup_size.unwrap_or(1))
    }
}
