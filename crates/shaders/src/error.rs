//! What can go wrong between a shader's file and its result.

use std::path::{Path, PathBuf};

use raywarp_compiler::Diagnostic;

/// Why a shader could not be read, lowered or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Something is wrong at a place in the shader. It displays as that line, with a caret.
    #[error(transparent)]
    Source(Box<Diagnostic>),
    /// A file cannot be read, or is not what it should be.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The request does not fit the shader.
    #[error("{0}")]
    Request(String),
    /// The device failed.
    #[error(transparent)]
    Runtime(#[from] raywarp_runtime::Error),
    /// The compiler failed on a valid shader.
    #[error("internal error in the shader compiler: {0}")]
    Internal(String),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn file(path: &Path, problem: impl ToString) -> Self {
        Self::File { path: path.to_owned(), problem: problem.to_string() }
    }
}
