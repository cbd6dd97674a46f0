//! The error of reading or writing a file.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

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
    /// Where another file names the faulty one, as a scene names a mesh or an image.
    pub named_at: Option<Location>,
}

/// A value, or the fault in a file that prevented it.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Records that the faulty file is named at `location`.
    pub fn named_at(self, location: &Location) -> Self {
        Self { named_at: Some(location.clone()), ..self }
    }
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file is missing, or cannot be read or written.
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
    pub path: Arc<Path>,
    /// The line, counted from 1, where the file is text.
    pub line: Option<u32>,
}

impl Location {
    /// The whole file at `path`, with no line.
    pub fn file(path: &Path) -> Self {
        Self { path: path.into(), line: None }
    }

    /// The line of the same file that has `index` lines before it.
    pub fn line_after(&self, index: usize) -> Self {
        Self { path: self.path.clone(), line: u32::try_from(index + 1).ok() }
    }

    /// An error of any kind at this place.
    pub fn error(&self, kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, location: self.clone(), message: message.into(), named_at: None }
    }

    /// An [`ErrorKind::Invalid`] error at this place.
    pub fn invalid(&self, message: impl Into<String>) -> Error {
        self.error(ErrorKind::Invalid, message)
    }

    /// An [`ErrorKind::Unsupported`] error at this place, which reads "`feature` is not supported".
    pub fn unsupported(&self, feature: impl fmt::Display) -> Error {
        self.error(ErrorKind::Unsupported, format!("{feature} is not supported"))
    }

    /// An [`ErrorKind::TooLarge`] error at this place.
    pub fn too_large(&self, message: impl Into<String>) -> Error {
        self.error(ErrorKind::TooLarge, message)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}
