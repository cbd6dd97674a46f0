//! From a Rust kernel's entry point to IR.

use raywarp_compiler::ir::Module;
use raywarp_compiler::rust::{self, Library, SourceFile};
use raywarp_kernel::host::{Entry, Kernels};

use crate::Error;

fn library(kernels: &Kernels) -> Library {
    let files = kernels.files.iter().map(|file| SourceFile {
        module: file.module.to_owned(),
        path: file.path.to_owned(),
        text: file.text.to_owned(),
    });
    let uses = kernels.uses.iter().map(|&(path, used)| (path.to_owned(), Some(library(used))));
    Library { module: kernels.module.to_owned(), files: files.collect(), uses: uses.collect() }
}

/// Compiles `entry` and all that it calls, with `constants` as the words of its `Spec`s.
pub(crate) fn link(entry: Entry, constants: &[u32]) -> Result<Module, Error> {
    rust::compile(&library(entry.kernels), entry.module, entry.name, constants).map_err(Error::compile)
}
