//! A shader's text, and errors that point into it.

use naga::{Span, WithSpan};
use raywarp_compiler::Diagnostic;
use raywarp_compiler::ir::Site;
use raywarp_compiler::limits::MAX_SOURCE_BYTES;

use crate::error::{Error, Result};

/// The stack for parsers and naga, which recurse over expressions. The front ends limit the depth to what this holds.
const STACK_BYTES: usize = 256 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub path: String,
    /// The text, with no byte-order mark, and with `\n` between lines.
    pub text: String,
    line_starts: Vec<u32>,
}

impl Source {
    pub fn new(path: &str, text: &str) -> Result<Self> {
        if text.len() > MAX_SOURCE_BYTES {
            return Err(Error::file(
                path.as_ref(),
                format!("a shader may have {} MiB at most", MAX_SOURCE_BYTES >> 20),
            ));
        }
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let later_starts = text.match_indices('\n').map(|(at, _)| at as u32 + 1);
        Ok(Self { path: path.to_owned(), line_starts: [0].into_iter().chain(later_starts).collect(), text })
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
        let start = self.text.floor_char_boundary(range.start);
        // A construct of many lines is marked on its first.
        let line_end = self.text[start..].find('\n').map_or(self.text.len(), |length| start + length);
        let end = self.text.ceil_char_boundary(range.end.clamp(start, line_end));
        Error::Source(Box::new(Diagnostic::new(&self.path, &self.text, start..end, message, help)))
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
        let start = span.to_range().map_or(0, |range| range.start as u32);
        let line = self.line_starts.partition_point(|&line_start| line_start <= start);
        let column = start - self.line_starts[line - 1] + 1;
        Site { file: self.path.clone(), line: line as u32, column, message: message.to_owned() }
    }

    /// The first character of a site.
    pub fn span_of(&self, site: &Site) -> Span {
        let line_start = self.line_starts.get((site.line as usize).saturating_sub(1)).copied().unwrap_or(0);
        let start = line_start + site.column.saturating_sub(1);
        Span::new(start, start + 1)
    }
}

/// Runs `work` on a stack that the deepest shader fits.
pub(crate) fn with_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("raywarp shader".into()).stack_size(STACK_BYTES);
        let running = thread.spawn_scoped(scope, work).map_err(|error| Error::Internal(error.to_string()))?;
        running.join().unwrap_or_else(|_| Err(Error::Internal("it crashed".to_owned())))
    })
}
