//! Keeps track of which devices hold a current copy of a buffer.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use raywarp_kernel::host::{Argument, Arguments, Mirror, Storage};

use crate::Error;

/// A number that no other device has had.
pub(crate) fn new_device_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The copy of `storage` on `device`, if it has one.
pub(crate) fn existing<M: Mirror>(storage: &dyn Storage, device: u64) -> Option<Arc<M>> {
    (storage.mirrors().on(device)? as Arc<dyn Any + Send + Sync>).downcast().ok()
}

/// The copy of `storage` on `device`, which `upload` makes if there is none.
pub(crate) fn ensure<M: Mirror>(
    storage: &dyn Storage,
    device: u64,
    upload: impl FnOnce() -> Result<M, Error>,
) -> Result<Arc<M>, Error> {
    if let Some(mirror) = existing(storage, device) {
        return Ok(mirror);
    }
    let mirror = Arc::new(upload()?);
    storage.mirrors().add(mirror.clone());
    // If another thread uploaded it at the same time, both go on with the first copy.
    Ok(existing(storage, device).unwrap_or(mirror))
}

/// Drops the other copies of a buffer that a launch on `device` is about to write.
pub(crate) fn claim(argument: &mut Argument, device: u64) {
    if let Argument::Own(storage) | Argument::Cells(storage) = argument {
        storage.keep_only(device);
    }
}

/// The words in all of `storage`.
pub(crate) fn words(storage: &dyn Storage) -> u64 {
    storage.elements() as u64 * storage.element_words() as u64
}

/// The [`words`] of each buffer.
pub(crate) fn lengths(arguments: &Arguments) -> Vec<u64> {
    arguments.buffers.iter().map(|argument| words(argument.storage())).collect()
}

/// The number of elements in each buffer.
pub(crate) fn elements(arguments: &Arguments) -> Vec<usize> {
    arguments.buffers.iter().map(|argument| argument.storage().elements()).collect()
}
