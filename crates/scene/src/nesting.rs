//! The limit on nesting, which keeps the recursive readers within their stacks.

use raywarp_files::{Error, Location};

/// The deepest nesting of elements, includes and references.
pub const MAX_DEPTH: usize = 64;

pub fn too_deep(at: &Location) -> Error {
    at.too_large(format!("the scene is nested more than {MAX_DEPTH} levels deep"))
}
