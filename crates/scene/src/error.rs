//! Why a scene or an image could not be read or written.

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
    /// Where the scene names the mesh or image that holds the fault.
    pub named_at: Option<Location>,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn named_at(self, location: &Location) -> Self {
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
    pub(crate) fn file(path: &Path) -> Self {
        Self { path: path.into(), line: None }
    }

    /// The line of the same file that has `index` lines before it.
    pub(crate) fn line_after(&self, index: usize) -> Self {
        Self { path: self.path.clone(), line: u32::try_from(index + 1).ok() }
    }

    pub(crate) fn error(&self, kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, location: self.clone(), message: message.into(), named_at: None }
    }

    pub(crate) fn invalid(&self, message: impl Into<String>) -> Error {
        self.error(ErrorKind::Invalid, message)
    }

    /// `feature` is the subject of the sentence.
    pub(crate) fn unsupported(&self, feature: impl fmt::Display) -> Error {
        self.error(ErrorKind::Unsupported, format!("{feature} is not supported"))
    }

    pub(crate) fn too_large(&self, message: impl Into<String>) -> Error {
        self.error(ErrorKind::TooLarge, message)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// The deepest nesting of elements, includes and references.
pub(crate) const MAX_DEPTH: usize = 64;

pub(crate) fn too_deep(at: &Location) -> Error {
    at.too_large(format!("the scene is nested more than {MAX_DEPTH} levels deep"))
}

/// Text from a file, in quotes and safe to print: escaped, and cut short if it is long.
pub(crate) fn quoted(text: &str) -> String {
    const LONGEST: usize = 120;
    let mut shown = String::new();
    for character in text.chars().take(LONGEST) {
        match crate::files::stray_byte(character) {
            Some(byte) => shown += &byte.escape_ascii().to_string(),
            None if character.is_control() => shown.extend(character.escape_default()),
            None => shown.push(character),
        }
    }
    let rest = if text.chars().nth(LONGEST).is_some() { "..." } else { "" };
    format!("\"{shown}{rest}\"")
}
