//! From a Rust kernel's entry point to IR.

use raywarp_compiler::ir::Module;
use raywarp_compiler::passes;
use raywarp_compiler::rust::{self, Library, Resident, SourceFile};
use raywarp_kernel::host::{Entry, Kernels};

use crate::cache::Cache;
use crate::disk::{Disk, Key};
use crate::{Error, Program};

fn library(kernels: &Kernels) -> Library {
    let files = kernels.files.iter().map(|file| SourceFile {
        module: file.module.to_owned(),
        path: file.path.to_owned(),
        text: file.text.to_owned(),
    });
    let uses = kernels.uses.iter().map(|&(path, used)| (path.to_owned(), Some(library(used))));
    Library { module: kernels.module.to_owned(), files: files.collect(), uses: uses.collect() }
}

/// The libraries of the kernels that a device has run, by their addresses.
pub(crate) type Libraries = Cache<usize, Resident>;

/// Compiles `entry` and all that it calls, with `constants` as the words of its `Spec`s, unless `disk` has the result.
pub(crate) fn link(
    libraries: &Libraries,
    disk: &Disk,
    entry: Entry,
    constants: &[u32],
) -> Result<Program, Error> {
    let address = std::ptr::from_ref(entry.kernels).addr();
    let resident = libraries.get_or_make(&address, || Ok(Resident::new(library(entry.kernels))))?;
    let compile = || resident.compile(entry.module, entry.name, constants).map_err(Error::compile);
    if !disk.is_on() {
        return Program::new(compile()?);
    }
    let key = Key::new("ir", &(resident.library(), entry.module, entry.name, constants));
    let read = |text: &[u8]| Program::new(Module::parse(entry.name, str::from_utf8(text).ok()?).ok()?).ok();
    if let Some(program) = disk.get(&key).and_then(|text| read(&text)) {
        return Ok(program);
    }
    let mut module = compile()?;
    module.verify().map_err(Error::compile)?;
    passes::simplify(&mut module);
    let text = module.to_string();
    disk.put(&key, text.as_bytes());
    // Reading numbers the registers anew. Later entries depend on that, so this run must see what the next will.
    read(text.as_bytes()).map_or_else(|| Program::new(module), Ok)
}

/// Compiles `entry` for a profile, with the source of each branch.
pub(crate) fn link_with_markers(entry: Entry, constants: &[u32]) -> Result<Program, Error> {
    let module = rust::compile_with_markers(&library(entry.kernels), entry.module, entry.name, constants);
    Program::new(module.map_err(Error::compile)?)
}
