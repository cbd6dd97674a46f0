//! Gathers all the errors of a library's kernels, so that one build reports them.

use std::collections::HashSet;

use super::context::Context;
use super::error::Error;
use super::lower::lower_entry;
use super::program::{ItemKind, ModuleId, PRELUDE};

/// The errors in the entry points below `root` and in what they call, in the order of the source.
pub fn errors(cx: &Context, root: ModuleId) -> Vec<Error> {
    let mut errors = Vec::new();
    for entry in cx.program.entries(root) {
        let first_callee = cx.callees.borrow().len();
        if let Err(error) = lower_entry(cx, entry, None)
            && !error.needs_linking
        {
            check_callees(cx, first_callee);
            errors.push(*error);
            errors.append(&mut cx.errors.borrow_mut());
        }
        cx.errors.borrow_mut().clear();
    }
    // What goes wrong inside the prelude has its place only at the call, where lowering puts it.
    let has_place = errors.iter().any(|error| !cx.program.is_prelude(error.span));
    errors.retain(|error| !(error.needs_linking || has_place && cx.program.is_prelude(error.span)));
    let place = |error: &Error| (error.span.file, error.span.line, error.span.column);
    errors.sort_by_key(place);
    errors.dedup_by_key(|error| place(error));
    errors
}

/// Lowering stops at its first error. This checks the types of the user's functions that it did not get to: those of
/// the calls from number `next` on, and of the calls in them.
fn check_callees(cx: &Context, mut next: usize) {
    let mut checked = HashSet::new();
    while next < cx.callees.borrow().len() {
        let instance = cx.callees.borrow()[next].as_ref().and_then(|instance| cx.decided(instance));
        next += 1;
        let Some(instance) = instance else { continue };
        let item = &cx.program.items[instance.member.item.0];
        if item.module != PRELUDE
            && item.has_body
            && item.kind != ItemKind::Entry
            && checked.insert(instance.member)
            && let Err(error) = cx.body(&instance)
        {
            cx.errors.borrow_mut().push(*error);
        }
    }
}
