//! From a Rust kernel's entry point to IR.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use raywarp_compiler::ir::Module;
use raywarp_compiler::passes;
use raywarp_compiler::rust::{self, Library, Resident, SourceFile};
use raywarp_kernel::host::{Arguments, Call, ConcreteType, ItemPath, Kernels, Prepared, Target};

use crate::disk::{Disk, Key};
use crate::{Error, Program, lock, strict};

/// A kernel together with all that is compiled into it. Each variant has a program of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    entry: ItemPath,
    constants: Vec<u32>,
    types: Vec<ConcreteType>,
    has_doubles: bool,
    has_strict_floats: bool,
}

/// A Rust kernel in IR, for a host that is not this runtime.
#[derive(Debug)]
#[non_exhaustive]
pub struct Linked {
    /// The verified module.
    pub module: Module,
    /// What its uniform words hold.
    pub inputs: Vec<rust::Input>,
    /// The uniform words of the call.
    pub uniforms: Vec<u32>,
}

impl Linked {
    /// Compiles the kernel of `call`, for a device that has 64-bit floats or not.
    pub fn new(call: Call, has_doubles: bool) -> Result<Self, Error> {
        let Prepared::Compiled(arguments) = (call.prepare)(Target::Compiled)? else {
            return Err(Error::arguments(call.entry.name, "it has only native code"));
        };
        let variant = Variant::new(call.entry, &arguments, has_doubles);
        let compiled = rust::compile_with_inputs(&library(call.entry.kernels), &variant.for_front_end());
        let (module, inputs) = compiled.map_err(Error::compile)?;
        let module = variant.finish(module)?;
        module.verify().map_err(Error::compile)?;
        Ok(Self { module, inputs, uniforms: arguments.uniforms })
    }
}

/// The parsed source of the kernels, which all devices share until the process ends.
fn resident(kernels: &'static Kernels) -> Arc<Resident> {
    static LIBRARIES: LazyLock<Mutex<HashMap<&Kernels, Arc<Resident>>>> = LazyLock::new(Mutex::default);
    lock(&LIBRARIES).entry(kernels).or_insert_with(|| Arc::new(Resident::new(library(kernels)))).clone()
}

/// Starts to parse `kernels` on another core, if there is one to spare, so that their first launch on any device compiles sooner.
pub fn preload(kernels: &'static Kernels) {
    if rayon::current_num_threads() > 2 {
        resident(kernels).parse();
    }
}

impl Variant {
    /// The variant of `entry` that takes these arguments, for a device that has 64-bit floats or not.
    pub fn new(entry: ItemPath, arguments: &Arguments, has_doubles: bool) -> Self {
        let Arguments { constants, types, has_strict_floats, .. } = arguments;
        Self {
            entry,
            constants: constants.clone(),
            types: types.clone(),
            has_doubles,
            has_strict_floats: *has_strict_floats,
        }
    }

    /// Compiles the kernel and all that it calls, unless `disk` has the result.
    pub fn link(&self, disk: &Disk) -> Result<Program, Error> {
        let (resident, entry) = (resident(self.entry.kernels), self.for_front_end());
        let compile = || self.finish(resident.compile(&entry).map_err(Error::compile)?);
        if !disk.is_on() {
            return Program::new(compile()?);
        }
        let key = Key::new("ir", &(resident.library(), &entry, self.has_strict_floats.then(strict::source)));
        let read =
            |text: &[u8]| Program::new(Module::parse(&entry.name, str::from_utf8(text).ok()?).ok()?).ok();
        if let Some(program) = disk.get(&key).and_then(|text| read(&text)) {
            return Ok(program);
        }
        let mut module = compile()?;
        module.verify().map_err(Error::compile)?;
        passes::simplify(&mut module);
        let text = module.to_string();
        disk.put(&key, text.as_bytes());
        // Parsing renumbers the registers, and the keys of later cache entries depend on those numbers. So this run must
        // use the parsed module, as the next run will.
        read(text.as_bytes()).map_or_else(|| Program::new(module), Ok)
    }

    /// Compiles the kernel for a profile, with the source position of each branch.
    pub fn link_with_markers(&self) -> Result<Program, Error> {
        let module = rust::compile_with_markers(&library(self.entry.kernels), &self.for_front_end());
        Program::new(self.finish(module.map_err(Error::compile)?)?)
    }

    /// Does to the front end's output what the kernel's attribute asks for.
    fn finish(&self, mut module: Module) -> Result<Module, Error> {
        if self.has_strict_floats {
            strict::make_strict(&mut module)?;
        }
        Ok(module)
    }

    fn for_front_end(&self) -> rust::Entry {
        let mut trees = Vec::new();
        rust::Entry {
            constants: self.constants.clone(),
            types: concrete_types(&self.types, &mut trees),
            libraries: trees.into_iter().map(library).collect(),
            has_doubles: self.has_doubles,
            ..rust::Entry::new(self.entry.module, self.entry.name)
        }
    }
}

/// Converts `types` for the front end, and adds each module tree that declares one of them to `trees`, once.
fn concrete_types(types: &[ConcreteType], trees: &mut Vec<&'static Kernels>) -> Vec<rust::ConcreteType> {
    let convert = |ty: &ConcreteType| match *ty {
        ConcreteType::Number(number) => rust::ConcreteType::Number(number),
        ConcreteType::Builtin(name, ref arguments) => {
            rust::ConcreteType::Builtin { name: name.to_owned(), arguments: concrete_types(arguments, trees) }
        }
        ConcreteType::Named(ItemPath { kernels, module, name }, ref arguments) => {
            let library = trees.iter().position(|&tree| tree == kernels).unwrap_or_else(|| {
                trees.push(kernels);
                trees.len() - 1
            });
            let arguments = concrete_types(arguments, trees);
            rust::ConcreteType::Named { library, module: module.to_owned(), name: name.to_owned(), arguments }
        }
    };
    types.iter().map(convert).collect()
}

pub(crate) fn library(kernels: &Kernels) -> Library {
    let files = kernels.files.iter().map(|file| SourceFile {
        module: file.module.to_owned(),
        path: file.path.to_owned(),
        text: file.text.to_owned(),
    });
    let uses = kernels.uses.iter().map(|&(path, used)| (path.to_owned(), Some(library(used))));
    Library { module: kernels.module.to_owned(), files: files.collect(), uses: uses.collect() }
}
