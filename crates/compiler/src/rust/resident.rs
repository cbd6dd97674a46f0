//! Parses a library once for all its kernels.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};

use super::load::Loader;
use super::{Entry, Library, STACK_BYTES, compile, diagnose, specialised};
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
    entry: Entry,
    answer: Sender<Result<ir::Module, Diagnostic>>,
}

impl Resident {
    /// Takes a library. It is parsed at the first request.
    pub fn new(library: Library) -> Self {
        Self { library: Arc::new(library), requests: OnceLock::new() }
    }

    /// The library.
    pub fn library(&self) -> &Library {
        &self.library
    }

    /// Starts to parse the library in its thread, ahead of the first request.
    pub fn parse(&self) {
        self.requests.get_or_init(|| self.start());
    }

    /// Does what [`compile`] does.
    pub fn compile(&self, entry: &Entry) -> Result<ir::Module, Diagnostic> {
        let (answer, answered) = mpsc::channel();
        let request = Request { entry: entry.clone(), answer };
        // If the thread could not start, load the library or go on, `compile` says why.
        drop(self.requests.get_or_init(|| self.start()).send(request));
        answered.recv().unwrap_or_else(|_| compile(&self.library, entry))
    }

    fn start(&self) -> Sender<Request> {
        let (library, (sender, requests)) = (self.library.clone(), mpsc::channel());
        let serve = move || {
            let mut loader = Loader::default();
            let Ok(_) = loader.load(&library) else { return };
            for Request { entry, answer } in requests {
                // A library that fails to load is left half loaded, so the program cannot be used again.
                if entry.libraries.iter().any(|library| loader.link(library).is_err()) {
                    return;
                }
                let compiled = entry.lower(&library, &mut loader).map(|(module, _)| specialised(module));
                drop(answer.send(compiled.map_err(|error| diagnose(&loader.program, &error))));
            }
        };
        drop(
            std::thread::Builder::new().name("raywarp front end".into()).stack_size(STACK_BYTES).spawn(serve),
        );
        sender
    }
}
