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

    /// The refusal of an `f64` that is not a constant.
    pub fn double(span: Span) -> Box<Self> {
        Self::new(span, "`f64` is not available in kernels, except in constants").help(
            "use `f32`: a literal is an `f64` unless its use or a suffix says otherwise, as in `0.5_f32`",
        )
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
