//! Which kernel to compile, and finding what it names in the loaded program.

use super::Library;
use super::ast::Span;
use super::check::Solver;
use super::context::Context;
use super::error::{Error, Result};
use super::load::Loader;
use super::lower::{Specialisation, lower_entry};
use super::program::{Def, Namespace};
use super::types::{Head, Ty};
use crate::ir;

/// A `#[kernel]` function, with all that is compiled into it.
#[derive(Clone, Debug, Default, Hash)]
pub struct Entry {
    /// The full path of the function's module, starting with its crate's name.
    pub module: String,
    /// The function's name.
    pub name: String,
    /// The words of its `Spec`s and the lengths of its `DynList`s, in parameter and field order.
    pub constants: Vec<u32>,
    /// Its generic arguments, and then the concrete type of each of its trait objects, in the same order.
    pub types: Vec<ConcreteType>,
    /// The libraries that declare those types.
    pub libraries: Vec<Library>,
    /// Whether `f64` is left to the [device](ir::Operation::Double). Otherwise it is computed in 32-bit integers.
    pub has_doubles: bool,
}

/// The type behind a trait object, or one of its generic arguments.
#[derive(Clone, Debug, Hash)]
pub enum ConcreteType {
    /// A struct or enum.
    Named {
        /// The position in [`Entry::libraries`] of the library that declares it.
        library: usize,
        /// The full path of its module.
        module: String,
        /// Its name.
        name: String,
        /// Its generic arguments.
        arguments: Vec<ConcreteType>,
    },
    /// A type of the language or of the prelude. An array is named `[]`, and a tuple `()`.
    Builtin {
        /// Its name.
        name: String,
        /// Its generic arguments.
        arguments: Vec<ConcreteType>,
    },
    /// The value of a const generic.
    Number(u64),
}

/// A value among a kernel's uniform words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// The names of its parameter and of the fields that lead to it, with dots between. A buffer's length is its `len`.
    pub path: String,
    /// Its type, as Rust names it.
    pub ty: String,
    /// Its first word.
    pub word: u32,
}

impl Entry {
    /// A function that has no `Spec`s and no trait objects.
    pub fn new(module: &str, name: &str) -> Self {
        Self { module: module.to_owned(), name: name.to_owned(), ..Self::default() }
    }

    /// Lowers this function of `library`, which `loader` has loaded, and runs no pass.
    pub(super) fn lower(&self, library: &Library, loader: &mut Loader) -> Result<(ir::Module, Vec<Input>)> {
        self.libraries.iter().try_for_each(|library| loader.link(library).map(drop))?;
        let Some(Def::Item(entry)) = loader.find(library, &self.module, Namespace::Values, &self.name) else {
            return Err(not_found(loader, library, "kernel", &self.name));
        };
        let mut cx = Context::new(&loader.program);
        cx.has_doubles = self.has_doubles;
        let types = self.resolve(&self.types, loader, &cx)?;
        lower_entry(
            &cx,
            entry,
            Some(Specialisation { constants: self.constants.iter(), types: types.iter() }),
        )
    }

    fn resolve(&self, types: &[ConcreteType], loader: &Loader, cx: &Context) -> Result<Vec<Ty>> {
        let resolve = |ty: &ConcreteType| match ty {
            ConcreteType::Number(number) => Ok(cx.types.simple(Head::Number(*number))),
            ConcreteType::Builtin { name, arguments } => {
                let head = match (&**name, cx.program.builtin(name)) {
                    ("[]", _) => Some(Head::Array),
                    ("()", _) => Some(Head::Tuple),
                    (_, Some(Def::Item(alias))) => {
                        return Ok(cx.types.canonical(Solver::new(cx).aliased(&cx.program.items[alias.0])?));
                    }
                    (_, Some(Def::Adt(id))) => Some(Head::Adt(id)),
                    _ => Head::primitive(name),
                };
                let head = head
                    .ok_or_else(|| Error::new(Span::default(), format!("kernels have no type `{name}`")))?;
                Ok(cx.types.make(head, &self.resolve(arguments, loader, cx)?))
            }
            ConcreteType::Named { library, module, name, arguments } => {
                let missing = || Error::new(Span::default(), format!("the library of `{name}` is not given"));
                let library = self.libraries.get(*library).ok_or_else(missing)?;
                let Some(Def::Adt(id)) = loader.find(library, module, Namespace::Types, name) else {
                    return Err(not_found(loader, library, "type", name));
                };
                match &cx.program.adts[id.0].unsupported {
                    Some(refusal) => Err(refusal.into()),
                    None => Ok(cx.types.make(Head::Adt(id), &self.resolve(arguments, loader, cx)?)),
                }
            }
        };
        types.iter().map(resolve).collect()
    }
}

fn not_found(loader: &Loader, library: &Library, kind: &str, name: &str) -> Box<Error> {
    Error::new(loader.start_of(library), format!("the {kind} `{name}` is not part of this `kernels!()`"))
        .help("write it out in a module, not in a function, a macro or a `#[cfg(test)]` submodule")
}
