//! Errors that point into the user's source.

use std::ops::Range;

use codespan_reporting::diagnostic::{Diagnostic as Report, Label};
use codespan_reporting::files::SimpleFile;
use codespan_reporting::term;

/// An error in a kernel's source. It displays as the line, a caret and, where there is one, a way out.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{report}")]
pub struct Diagnostic {
    /// What is wrong.
    pub message: String,
    /// The file's path.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    report: String,
}

impl Diagnostic {
    /// An error at the bytes `range` of `text`, the contents of `file`.
    pub fn new(file: &str, text: &str, range: Range<usize>, message: &str, help: Option<&str>) -> Self {
        let line = 1 + text.bytes().take(range.start).filter(|&byte| byte == b'\n').count() as u32;
        let (shown, range) = shorten_line(text, range);
        let report = Report::error()
            .with_message(message)
            .with_label(Label::primary((), range))
            .with_notes_iter(help.map(|help| format!("help: {help}")));
        let config = term::Config { chars: term::Chars::ascii(), ..Default::default() };
        let report = term::emit_into_string(&config, &SimpleFile::new(file, shown), &report)
            .map_or_else(|_| format!("{file}:{line}: {message}"), |report| report.trim().to_owned());
        let report = report.strip_prefix("error: ").unwrap_or(&report).to_owned();
        Self { message: message.to_owned(), file: file.to_owned(), line, report }
    }

    /// This error, which then displays with `next` after it.
    pub(crate) fn followed_by(self, next: Self) -> Self {
        Self { report: format!("{}\n\nerror: {}", self.report, next.report), ..self }
    }
}

/// `text` and `range`, with only the start of the range and what is near it left of a very long line.
fn shorten_line(text: &str, range: Range<usize>) -> (String, Range<usize>) {
    /// The bytes that are kept on either side.
    const CONTEXT: usize = 120;
    let (before, after) = text.split_at(text.floor_char_boundary(range.start));
    let (earlier, left) = before.split_at(before.rfind('\n').map_or(0, |newline| newline + 1));
    let right = after.lines().next().unwrap_or_default();
    if left.len() + right.len() <= 4 * CONTEXT {
        return (text.to_owned(), range);
    }
    let left = &left[left.ceil_char_boundary(left.len().saturating_sub(CONTEXT))..];
    let (right, start) = (&right[..right.floor_char_boundary(CONTEXT)], earlier.len() + left.len());
    ([earlier, left, right].concat(), start..start + right.floor_char_boundary(range.len()))
}
