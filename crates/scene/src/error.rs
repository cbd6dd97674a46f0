//! Why a scene or an image could not be read.

use std::fmt;
use std::path::{Path, PathBuf};

/// A fault in a file. It displays as one line: `FILE:LINE: MESSAGE`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{location}: {message}{}", named_at.as_ref().map_or(String::new(), |at| format!(" (named at {at})")))]
pub struct Error {
    /// The class of the fault.
    pub kind: ErrorKind,
    /// Where the fault is.
    pub location: Location,
    /// What is wrong, in words for the user.
    pub message: String,
    /// Where the scene names the mesh or image that holds the fault.
    pub named_at: Option<Location>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file is missing or cannot be read.
    Io,
    /// The file breaks the rules of its format.
    Invalid,
    /// The file uses a feature that is not implemented.
    Unsupported,
    /// The file is past a limit of size or nesting.
    TooLarge,
}

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file.
    pub path: PathBuf,
    /// The line, counted from 1, where the file is text.
    pub line: Option<u32>,
}

impl Location {
    pub(crate) fn file(path: &Path) -> Self {
        Self { path: path.into(), line: None }
    }

    pub(crate) fn error(&self, kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, location: self.clone(), message: message.into(), named_at: None }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}
