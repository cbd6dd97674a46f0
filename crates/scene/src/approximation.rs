//! What a reader does with a feature that changes the image and that it cannot reproduce.
//!
//! The reader calls [`Scene::approximate`], builds the fallback and reads on, so that one run finds all such features.
//! [`load`](crate::load) then refuses the scene unless [`LoadOptions::approximate`] is set.

use std::fmt;

use raywarp_files::{Error, Location, Result};

use crate::{LoadOptions, Scene};

/// The most approximations that are listed separately. One more entry counts all the rest.
const MAX_LISTED: usize = 200;

/// A part of a file that was replaced or left out, so that the image is not the one that the file describes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approximation {
    /// What cannot be reproduced, and the first place where it is.
    pub cause: Error,
    /// What is done instead, as a clause: `it is left out`.
    pub fallback: String,
    /// The number of places at which it occurs.
    pub count: u64,
}

impl fmt::Display for Approximation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = if self.count > 1 { format!(" ({} times)", self.count) } else { String::new() };
        write!(f, "{}{places}; {}", self.cause, self.fallback)
    }
}

impl Scene {
    /// Adds a notice, once: of something that leaves the image right, or that no option could change.
    pub(crate) fn notice(&mut self, at: &Location, text: &str) {
        if self.notices.len() > MAX_LISTED || self.notices.iter().any(|notice| notice.ends_with(text)) {
            return;
        }
        let text = if self.notices.len() == MAX_LISTED { "further notes are not shown" } else { text };
        self.notices.push(format!("{at}: {text}"));
    }

    /// Records that `fallback`, a clause such as `it is left out`, stands in for what `cause` names.
    pub(crate) fn approximate(&mut self, mut cause: Error, mut fallback: &str) {
        let list = &mut self.approximations;
        let same = |known: &Approximation| known.cause.message == cause.message && known.fallback == fallback;
        if let Some(known) = list.iter().position(same).or((list.len() > MAX_LISTED).then_some(MAX_LISTED)) {
            list[known].count += 1;
            return;
        }
        if list.len() == MAX_LISTED {
            (cause, fallback) = (cause.location.unsupported("a further feature"), "it is approximated");
        }
        list.push(Approximation { cause, fallback: fallback.into(), count: 1 });
    }
}

impl LoadOptions {
    /// Refuses a scene with approximations unless they were asked for. A reader may call this before it
    /// opens large files, to fail sooner.
    pub(crate) fn accept(&self, scene: &Scene) -> Result<()> {
        let Some(first) = scene.approximations.first().filter(|_| !self.approximate) else { return Ok(()) };
        let others = match scene.approximations.len() - 1 {
            0 => String::new(),
            more => format!(" (`raywarp info` lists {more} more)"),
        };
        let message = format!("{}; with --approximate, {}{others}", first.cause.message, first.fallback);
        Err(Error { message, ..first.cause.clone() })
    }
}
