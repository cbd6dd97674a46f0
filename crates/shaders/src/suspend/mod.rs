//! Shaders that any host can run past the watchdog, by repeating one dispatch until a flag clears.
//!
//! [`passes::suspend`] makes a kernel that a host steers with [controls](Control), and whose state it resets between
//! dispatches. Here the shader does both itself: the first workgroups of the dispatch are the persistent threads, and
//! the last of them to finish readies the state for the next dispatch. `docs/suspend.md` is the manual.
//!
//! Nothing here depends on a front end. [`embed`] takes any kernel in the IR, and writes into any naga module.

mod entry;
mod state;
mod uniform;

use naga::{Handle, ResourceBinding, Span};
use raywarp_compiler::ir;
#[cfg(doc)]
use raywarp_compiler::passes::Control;
use raywarp_compiler::passes::{self, CutError, Cycle, Target};
use raywarp_compiler::shader::{Host, Shader};

/// The words of workgroup memory that every API allows, less a few for [`uniform`].
const WORKGROUP_WORDS: u32 = 4096 - 16;

/// What the host of a suspended shader must do.
///
/// It binds a storage buffer whose first [`HEADER_BYTES`](Self::HEADER_BYTES) are zero. It then repeats the dispatch
/// that the original shader needed, until the word [`UNFINISHED`](Self::UNFINISHED) is zero after one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Protocol {
    /// Where the buffer is bound.
    pub binding: ResourceBinding,
    /// The bytes that the buffer needs after its header, for each invocation that is under way at once.
    pub thread_bytes: u32,
    /// The invocations in a workgroup. The buffer must have room for at least these.
    pub workgroup_size: u32,
}

impl Protocol {
    /// The word that is 0, or else [`OVERFLOW`](Self::OVERFLOW), [`TOO_SMALL`](Self::TOO_SMALL) or
    /// [`TOO_MANY`](Self::TOO_MANY). After a failure the results mean nothing.
    pub const FAILURE: u32 = 0;
    /// The word that is not zero while another dispatch is needed.
    pub const UNFINISHED: u32 = 1;
    /// The word in which the host may put the fuel: about how many instructions a thread runs in one dispatch.
    /// While it is zero, the invocations that are under way share 2²⁹, and each gets from 2¹¹ to 2¹⁷.
    pub const FUEL: u32 = 2;
    /// The bytes at the start of the buffer that must be zero before the first dispatch, but for the fuel.
    pub const HEADER_BYTES: u32 = 1024;

    /// The stacks have outgrown the buffer, or another check of the kernel's has failed.
    pub const OVERFLOW: u32 = 1;
    /// The buffer has no room for one workgroup.
    pub const TOO_SMALL: u32 = 2;
    /// The dispatch has over 2³¹ invocations.
    pub const TOO_MANY: u32 = 3;

    /// The size of a buffer with which this many invocations are under way at once.
    pub fn bytes(&self, threads: u32) -> u64 {
        let threads = u64::from(threads.max(1)).next_multiple_of(self.workgroup_size.into());
        u64::from(Self::HEADER_BYTES) + threads * u64::from(self.thread_bytes)
    }
}

/// How to suspend a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The invocations of a workgroup along each axis.
    pub extent: [u32; 3],
    /// Where the protocol's buffer goes.
    pub binding: ResourceBinding,
    /// The depth of calls for which [`Protocol::thread_bytes`] has room, where no bound is proven.
    pub max_depth: u32,
    /// Whether the module will be written as WGSL, which must be able to prove that barriers are in uniform control flow.
    pub is_for_wgsl: bool,
}

/// A kernel that has been written into a module.
#[derive(Debug)]
pub struct Suspended {
    /// The function for a compute entry point, whose workgroups must have the [extent](Settings::extent).
    pub entry: naga::Function,
    /// What its host must do.
    pub protocol: Protocol,
    /// What became of the kernel's recursion.
    pub cycles: Vec<Cycle>,
}

/// Writes the suspended form of a verified kernel into `module`. `None` if its threads are sure to be short.
///
/// The kernel's threads are the invocations of the dispatch, one workgroup after another, with x running fastest. Its
/// only uniforms are three, the dispatch's workgroups along each axis. It reaches its resources through the foreign
/// operations of `host`, and has no buffers or constant memories of its own.
pub fn embed(
    kernel: &ir::Module,
    settings: &Settings,
    module: &mut naga::Module,
    host: &mut dyn Host,
) -> Result<Option<Suspended>, CutError> {
    let workgroup_size = settings.extent.iter().product();
    let target =
        Target { workgroup_size, workgroup_words: WORKGROUP_WORDS, short_threads: false, has_votes: false };
    let has_barriers = kernel.workgroup_size.is_some();
    let Some((mut kernel, suspension)) = passes::suspend(kernel, target)? else { return Ok(None) };

    // A frame is padded by a word at most, and the chunks of a stack have a word each for every two frames or more.
    let growing = suspension.cycles.iter().filter(|cycle| cycle.overflow.is_some());
    let stacks = growing.map(|cycle| (cycle.frame_words + 2).saturating_mul(settings.max_depth));
    let thread_words = stacks.fold(suspension.saved_words, u32::saturating_add);
    let protocol =
        Protocol { binding: settings.binding, thread_bytes: thread_words.saturating_mul(4), workgroup_size };

    let variables = state::Variables::declare(module, settings.binding, kernel.uniform_words);
    let first_operation = state::make_foreign(&mut kernel, suspension.state);
    let shader = Shader::new(kernel).expect("suspension leaves no recursion");
    let mut function = shader.embed(module, &mut state::StateHost { variables, first_operation, host });
    function.name = Some("raywarp_persistent_thread".to_owned());
    let function: Handle<_> = module.functions.append(function, Span::UNDEFINED);
    let mut entry = entry::write(module, variables, function, &protocol, suspension.saved_words);
    if has_barriers && settings.is_for_wgsl {
        uniform::prove(module, function, &mut entry);
    }
    Ok(Some(Suspended { entry, protocol, cycles: suspension.cycles }))
}
