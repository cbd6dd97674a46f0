//! From a Rust kernel's entry point to IR.

use raywarp_compiler::ir::Module;
use raywarp_kernel::host::Entry;

use crate::Error;

/// Compiles `entry` and all that it calls, with `constants` as the words of its `Spec`s.
pub(crate) fn link(entry: Entry, _constants: &[u32]) -> Result<Module, Error> {
    Err(Error::compile(format!("`{}` cannot be compiled: there is no Rust front end", entry.name)))
}
