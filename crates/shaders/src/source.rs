//! A shader's text, and errors that point into it.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use naga::{Span, WithSpan};
use raywarp_compiler::Diagnostic;
use raywarp_compiler::ir::Site;
use raywarp_compiler::limits::MAX_SOURCE_BYTES;

use crate::error::{Error, Result};

/// The stack for parsers and naga, which recurse over expressions. The front ends limit the depth to what this holds.
const STACK_BYTES: usize = 256 << 20;

/// A shader's file and those that it includes. A span is a range of their joined texts.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    /// The name of the first file.
    pub path: String,
    /// The texts, with no byte-order mark, and with `\n` between lines.
    pub text: String,
    /// The name of each file, and its part of the text.
    files: Vec<(String, Range<usize>)>,
    line_starts: Vec<u32>,
}

impl Source {
    pub fn new(path: &str, text: &str) -> Result<Self> {
        let mut source = Self::empty(path);
        source.add(path, text).map(|_| source)
    }

    /// A text of any size that raywarp wrote itself.
    pub fn generated(path: &str, text: &str) -> Self {
        let mut source = Self::empty(path);
        source.append(path, text);
        source
    }

    fn empty(path: &str) -> Self {
        Self { path: path.to_owned(), text: String::new(), files: Vec::new(), line_starts: Vec::new() }
    }

    /// Adds a file, and returns its part of the text.
    pub fn add(&mut self, path: &str, text: &str) -> Result<Range<usize>> {
        if self.text.len() + text.len() > MAX_SOURCE_BYTES {
            let problem = format!("a shader may have {} MiB at most", MAX_SOURCE_BYTES >> 20);
            return Err(Error::file(path.as_ref(), problem));
        }
        Ok(self.append(path, &text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")))
    }

    fn append(&mut self, path: &str, text: &str) -> Range<usize> {
        // The end of one file must not be the start of the next.
        self.text.extend((!self.files.is_empty()).then_some('\n'));
        let range = self.text.len()..self.text.len() + text.len();
        let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
        self.line_starts.extend(starts.map(|start| (range.start + start) as u32));
        self.text += text;
        self.files.push((path.to_owned(), range.clone()));
        range
    }

    /// The name and the range of the file that holds a position.
    fn file_at(&self, position: usize) -> &(String, Range<usize>) {
        &self.files[self.files.partition_point(|(_, range)| range.start <= position) - 1]
    }

    /// The number of lines, in all files, that start at or before a position.
    pub fn lines_up_to(&self, position: usize) -> usize {
        self.line_starts.partition_point(|&start| start as usize <= position)
    }

    pub fn error(&self, span: Span, message: impl AsRef<str>) -> Error {
        self.diagnose(span, message.as_ref(), None)
    }

    /// An error with a way out.
    pub fn advise(&self, span: Span, message: impl AsRef<str>, help: &str) -> Error {
        self.diagnose(span, message.as_ref(), Some(help))
    }

    pub fn diagnose(&self, span: Span, message: &str, help: Option<&str>) -> Error {
        let range = span.to_range().unwrap_or(0..0);
        let (path, file) = self.file_at(range.start);
        let text = &self.text[file.clone()];
        let start = text.floor_char_boundary(range.start - file.start);
        // A construct of many lines is marked on its first.
        let line_end = text[start..].find('\n').map_or(text.len(), |length| start + length);
        let end = text.ceil_char_boundary(range.end.saturating_sub(file.start).clamp(start, line_end));
        Error::Source(Box::new(Diagnostic::new(path, text, start..end, message, help)))
    }

    /// What naga's validator found, in the words of its innermost cause.
    pub fn invalid(
        &self,
        error: &WithSpan<naga::valid::ValidationError>,
        origin: impl Fn(Span) -> Span,
    ) -> Error {
        let causes =
            std::iter::successors(Some(error.as_inner() as &dyn std::error::Error), |cause| cause.source());
        let message = causes.last().map(ToString::to_string).unwrap_or_default();
        self.error(error.spans().last().map_or(Span::UNDEFINED, |&(span, _)| origin(span)), message)
    }

    pub fn site(&self, span: Span, message: &str) -> Site {
        let start = span.to_range().map_or(0, |range| range.start);
        let ((file, range), lines) = (self.file_at(start), self.lines_up_to(start));
        let line = (lines + 1 - self.lines_up_to(range.start)) as u32;
        let column = start as u32 - self.line_starts[lines - 1] + 1;
        Site { file: file.clone(), line, column, message: message.to_owned() }
    }

    /// The first character of a site.
    pub fn span_of(&self, site: &Site) -> Span {
        let file = self.files.iter().find(|(path, _)| *path == site.file).map_or(0, |(_, range)| range.start);
        let line = self.lines_up_to(file) - 1 + (site.line as usize).saturating_sub(1);
        let start = self.line_starts.get(line).copied().unwrap_or(0) + site.column.saturating_sub(1);
        Span::new(start, start + 1)
    }
}

/// Reads a file. Of one that is longer than `limit` bytes it reads a little more than that, for the caller to refuse.
pub(crate) fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(limit as u64 + 4).read_to_end(&mut bytes))
        .map_err(|error| Error::file(path, error))?;
    Ok(bytes)
}

/// Reads a file in UTF-8 or UTF-16.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read_bytes(path, 2 * MAX_SOURCE_BYTES)?).0.into_owned())
}

/// Runs `work` on a stack that the deepest shader fits.
pub(crate) fn with_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("raywarp shader".into()).stack_size(STACK_BYTES);
        let running = thread.spawn_scoped(scope, work).map_err(|error| Error::Internal(error.to_string()))?;
        running.join().unwrap_or_else(|_| Err(Error::Internal("it crashed".to_owned())))
    })
}
