//! The Rust front end.
//!
//! Source is parsed and desugared (`parse`), gathered with the prelude into one `program`, type-checked one
//! instance of a function at a time (`check`), and lowered to IR (`lower`), which asks for each instance as
//! it reaches it. rustc checks the same source, so this front end only has to be right about valid programs.

mod ast;
mod check;
mod context;
mod discover;
mod entry;
mod error;
mod load;
mod lower;
mod names;
mod object;
mod parse;
mod prelude;
mod program;
mod report;
mod resident;
mod typed;
mod types;

pub use self::discover::{Tree, discover};
pub use self::entry::{ConcreteType, Entry, Input};
pub use self::load::Options;
pub use self::resident::Resident;

use self::ast::Span;
use self::context::Context;
use self::error::Error;
use self::load::Loader;
use self::program::Program;
use crate::{Diagnostic, ir};

/// The front end recurses as deeply as the source nests and calls. Untouched stack costs no memory.
const STACK_BYTES: usize = 256 << 20;

/// The kernel code of one module tree.
#[derive(Clone, Debug, Hash)]
pub struct Library {
    /// The path of the tree's root, starting with its crate's name.
    pub module: String,
    /// The tree's files. The root is the module that holds `kernels!` in the file with an empty `module`.
    pub files: Vec<SourceFile>,
    /// The trees that it calls, each with the path by which its source names it. A check can lack their source.
    pub uses: Vec<(String, Option<Library>)>,
}

/// One file of a [`Library`].
#[derive(Clone, Debug, Hash)]
pub struct SourceFile {
    /// The file's module below the tree's root, such as `shapes::sphere`.
    pub module: String,
    /// The path that messages show.
    pub path: String,
    /// The file's text.
    pub text: String,
}

/// Compiles a `#[kernel]` function of `library`.
pub fn compile(library: &Library, entry: &Entry) -> Result<ir::Module, Diagnostic> {
    compile_with_inputs(library, entry).map(|(module, _)| module)
}

/// Like [`compile`], and also says what the uniform words hold.
pub fn compile_with_inputs(library: &Library, entry: &Entry) -> Result<(ir::Module, Vec<Input>), Diagnostic> {
    run(library, |loader, _| {
        entry.lower(library, loader).map(|(module, inputs)| (specialised(module), inputs))
    })
}

/// Like [`compile`], but runs no pass, so that the module keeps its [markers](ir::Stmt::marker).
pub fn compile_with_markers(library: &Library, entry: &Entry) -> Result<ir::Module, Diagnostic> {
    run(library, |loader, _| entry.lower(library, loader).map(|(module, _)| module))
}

/// Carries a lowered module's constants through it. Besides `Spec`s, the pass finds the `usize`s whose high word is
/// always 0. A module that is not valid is left alone, since its user verifies it and reports why.
fn specialised(mut module: ir::Module) -> ir::Module {
    if module.verify().is_ok() {
        crate::passes::specialise(&mut module);
    }
    module
}

/// Checks that every entry point of `library` keeps to the subset, whatever its `Spec`s are. The check passes over a call
/// through a `Dyn`, whose type it cannot know. An entry point that reaches a library which is not given is checked up to
/// there. The error is the first in the source, and displays with all the others.
pub fn check(library: &Library) -> Result<(), Diagnostic> {
    let errors = run(library, |loader, root| {
        let errors = report::errors(&Context::new(&loader.program), root);
        Ok(errors.iter().map(|error| diagnose(&loader.program, error)).reduce(Diagnostic::followed_by))
    })?;
    errors.map_or(Ok(()), Err)
}

/// The functions and constants of the prelude that no entry point of `library` reaches, each as its file, line and
/// name. A test uses it to show that it covers them all.
#[doc(hidden)]
pub fn unreached_prelude(library: &Library) -> Result<Vec<String>, Diagnostic> {
    run(library, |loader, root| {
        let cx = Context::new(&loader.program);
        for entry in cx.program.entries(root) {
            lower::lower_entry(&cx, entry, None)?;
        }
        Ok(prelude::unreached(&cx))
    })
}

/// The manual's page that lists what kernels may call, in Markdown.
#[doc(hidden)]
pub fn callable() -> Result<String, Diagnostic> {
    let nothing = Library { module: String::new(), files: Vec::new(), uses: Vec::new() };
    run(&nothing, |loader, _| Ok(prelude::manual(&Context::new(&loader.program))))
}

/// Loads `library` and runs `work` on it, in a thread with a deep stack. The thread also takes with it the
/// source map that `syn` keeps.
fn run<T: Send>(
    library: &Library,
    work: impl FnOnce(&mut Loader, program::ModuleId) -> error::Result<T> + Send,
) -> Result<T, Diagnostic> {
    let compile = || {
        let mut loader = Loader::default();
        let done = loader.load(library).and_then(|root| work(&mut loader, root));
        done.map_err(|error| diagnose(&loader.program, &error))
    };
    let failure = |message: &str| {
        Diagnostic::new(library.files.first().map_or("", |file| &file.path), "", 0..0, message, None)
    };
    std::thread::scope(|scope| {
        match std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, compile) {
            Ok(thread) => thread
                .join()
                .unwrap_or_else(|_| Err(failure("the kernel compiler failed, which is a fault in raywarp"))),
            Err(error) => Err(failure(&format!("the kernel compiler could not start: {error}"))),
        }
    })
}

fn diagnose(program: &Program, error: &Error) -> Diagnostic {
    let Span { file, line, column, width } = error.span;
    let Some(file) = program.files.get(file as usize) else {
        return Diagnostic::new("", "", 0..0, &error.message, error.help);
    };
    let text = file.text.trim_start_matches('\u{feff}');
    let line_start =
        text.split_inclusive('\n').take(line.saturating_sub(1) as usize).map(str::len).sum::<usize>();
    let byte = |column: u32| {
        line_start + text[line_start..].chars().take(column as usize).map(char::len_utf8).sum::<usize>()
    };
    Diagnostic::new(&file.path, text, byte(column)..byte(column + width), &error.message, error.help)
}
