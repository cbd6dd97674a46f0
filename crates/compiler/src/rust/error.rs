//! The front end's errors, before they are matched with their source text.

use super::ast::{Span, Unsupported};

pub type Result<T> = std::result::Result<T, Box<Error>>;

#[derive(Clone, Debug)]
pub struct Error {
    pub span: Span,
    pub message: String,
    pub help: Option<&'static str>,
    /// Whether the cause may be only that some code is out of sight at build time: a library whose source is missing,
    /// or the type behind a trait object.
    pub needs_linking: bool,
}

impl Error {
    pub fn new(span: Span, message: impl Into<String>) -> Box<Self> {
        Box::new(Self { span, message: message.into(), help: None, needs_linking: false })
    }

    pub fn help(mut self: Box<Self>, help: &'static str) -> Box<Self> {
        self.help = Some(help);
        self
    }
}

impl From<&Unsupported> for Box<Error> {
    fn from(Unsupported { span, what, help }: &Unsupported) -> Self {
        Error::new(*span, format!("kernels cannot use {what}")).help(help)
    }
}
