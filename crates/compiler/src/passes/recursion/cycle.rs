//! The report of what became of each recursion.

use std::fmt;

use crate::ir::{Module, Site, SiteId};

/// A group of functions that called each other, and what became of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cycle {
    /// The names of the functions.
    pub functions: Vec<String>,
    /// A call to the first function, from within the group if there is one.
    pub site: Site,
    /// How the group now runs.
    pub lowering: Lowering,
    /// The words in the group's largest stack frame.
    pub frame_words: u32,
    /// The most calls that can be under way at once, if constants prove a bound.
    pub depth: Option<u32>,
    /// The site of the checks that fail when its stack is full, if that can happen.
    pub overflow: Option<SiteId>,
}

impl Cycle {
    /// Adds the site of [`Self::overflow`] to `module`.
    pub(super) fn add_overflow(&mut self, module: &mut Module) -> SiteId {
        let message = Site::overflow_message(&self.functions[0]);
        *self.overflow.insert(module.add_site(Site { message, ..self.site.clone() }))
    }
}

/// What a [`Cycle`] became.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lowering {
    /// It made only tail calls, and is a loop.
    Loop,
    /// It was linear, of the form `a + b * f(..)`, and is a loop that accumulates the result and needs no stack.
    Accumulated,
    /// It is a stack machine.
    Machine,
    /// It was not recursive, but inlining would have made it huge. It is a stack machine.
    Outlined,
}

impl fmt::Display for Lowering {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Loop => "a loop",
            Self::Accumulated => "a loop with accumulators",
            Self::Machine => "a stack machine",
            Self::Outlined => "a stack machine, in place of inlining",
        })
    }
}
