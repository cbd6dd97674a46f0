//! Turns a panic into a value, with its place and without printing it.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use raywarp_compiler::ir::Site;
use raywarp_kernel::host::Stop;

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static PLACE: RefCell<Option<(String, u32, u32)>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns the place and message of its panic, if it panics.
///
/// Only a panic hook learns the place. Ours passes every other panic on to the hook before it.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Site> {
    static HOOK: Once = Once::new();
    // The hook cannot be changed while unwinding, and a destructor may well get here.
    if !std::thread::panicking() {
        HOOK.call_once(|| {
            let previous = panic::take_hook();
            panic::set_hook(Box::new(move |info| match info.location() {
                Some(at) if CATCHING.get() => PLACE.set(Some((at.file().into(), at.line(), at.column()))),
                _ => previous(info),
            }));
        });
    }

    let outer = CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(outer);
    outcome.map_err(|payload| {
        if let Some(&Stop::Overflow(function, at)) = payload.downcast_ref() {
            let message = Site::overflow_message(function);
            return Site { file: at.file().into(), line: at.line(), column: at.column(), message };
        }
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        let (file, line, column) = PLACE.take().unwrap_or_else(|| ("<unknown>".into(), 0, 0));
        Site { file, line, column, message: text.unwrap_or("explicit panic").to_owned() }
    })
}
