//! SPIR-V, from a file or from glslang.
//!
//! A module stays as it is but for the functions that must be rewritten. Those are [lifted](lift) into a naga module,
//! in which each instruction that the IR does not model is a call to a stub. That module is lowered like any other,
//! and what comes of it is [grafted](graft) onto the original, where each stub gets its instruction back.

mod analysis;
mod constants;
mod graft;
mod implicit;
mod index;
mod lift;
mod lower;
mod read;
mod wrapper;

use std::collections::HashMap;

use naga::Span;
use rspirv::dr;
use spirv::Word;

pub(crate) use self::read::MAX_BINARY_BYTES;
use crate::source::Source;

/// A SPIR-V module, which may be recursive.
#[derive(Clone, Debug)]
pub(crate) struct Binary {
    /// The GLSL that it came from, or else a listing of its functions.
    pub source: Source,
    /// The module as it came, which is the output if nothing needs rewriting.
    bytes: Vec<u8>,
    module: dr::Module,
    /// Why `module` is empty, if glslang has used an extension that rspirv does not know. Such a module has no
    /// recursion, and can only be passed on.
    unreadable: Option<String>,
    /// The place of each instruction, by the label of its block and its position there.
    spans: HashMap<(Word, usize), Span>,
    /// What the compiler chose where the source did not, for the host's author.
    pub notes: Vec<String>,
}
