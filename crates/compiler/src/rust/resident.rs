//! Parses a library once for all its kernels.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};

use super::load::Loader;
use super::{Library, STACK_BYTES, compile, compile_entry, diagnose};
use crate::{Diagnostic, ir};

/// A library whose syntax stays in memory, since parsing takes longer than compiling a kernel. It lives in a thread
/// of its own, from the first request until this is dropped.
#[derive(Debug)]
pub struct Resident {
    library: Arc<Library>,
    requests: OnceLock<Sender<Request>>,
}

#[derive(Debug)]
struct Request {
    module: String,
    name: String,
    constants: Vec<u32>,
    answer: Sender<Result<ir::Module, Diagnostic>>,
}

impl Resident {
    /// It parses nothing yet.
    pub fn new(library: Library) -> Self {
        Self { library: Arc::new(library), requests: OnceLock::new() }
    }

    /// The library.
    pub fn library(&self) -> &Library {
        &self.library
    }

    /// Does what [`compile`] does.
    pub fn compile(&self, module: &str, name: &str, constants: &[u32]) -> Result<ir::Module, Diagnostic> {
        let (answer, answered) = mpsc::channel();
        let request = Request {
            module: module.to_owned(),
            name: name.to_owned(),
            constants: constants.to_vec(),
            answer,
        };
        // If the thread could not start, load the library or go on, `compile` says why.
        drop(self.requests.get_or_init(|| self.start()).send(request));
        answered.recv().unwrap_or_else(|_| compile(&self.library, module, name, constants))
    }

    fn start(&self) -> Sender<Request> {
        let (library, (sender, requests)) = (self.library.clone(), mpsc::channel());
        let serve = move || {
            let mut loader = Loader::default();
            let Ok(root) = loader.load(&library) else { return };
            for Request { module, name, constants, answer } in requests {
                let compiled = compile_entry(&library, &mut loader, root, &module, &name, &constants);
                drop(answer.send(compiled.map_err(|error| diagnose(&loader.program, &error))));
            }
        };
        drop(
            std::thread::Builder::new().name("raywarp front end".into()).stack_size(STACK_BYTES).spawn(serve),
        );
        sender
    }
}
