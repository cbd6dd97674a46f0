//! Tables and buffers as a runtime sees them: words, and copies on devices.

use std::any::Any;
use std::fmt::Debug;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Why the contents of a buffer could not be had.
#[derive(Clone, Debug, thiserror::Error)]
pub enum TransferError {
    /// The host has no room for them.
    #[error("there is not enough memory for a buffer of {elements} elements")]
    OutOfMemory {
        /// The buffer's length.
        elements: usize,
    },
    /// The device, or a launch that was writing the buffer, failed.
    #[error(transparent)]
    Device(Arc<dyn std::error::Error + Send + Sync>),
}

/// A device's copy of a table or buffer.
pub trait Mirror: Any + Debug + Send + Sync {
    /// A number that no other open device has.
    fn device(&self) -> u64;

    /// Waits for the launches that write the copy, and hands its words to `sink` in order, in pieces of
    /// whole elements.
    fn download(&self, sink: &mut dyn FnMut(&[u32])) -> Result<(), TransferError>;
}

/// The current device copies of one table or buffer.
#[derive(Debug, Default)]
pub struct Mirrors(Mutex<Vec<Arc<dyn Mirror>>>);

impl Mirrors {
    /// The copy on `device`.
    pub fn on(&self, device: u64) -> Option<Arc<dyn Mirror>> {
        self.lock().iter().find(|mirror| mirror.device() == device).cloned()
    }

    /// Records a copy of the current contents.
    pub fn add(&self, mirror: Arc<dyn Mirror>) {
        self.lock().push(mirror);
    }

    pub(crate) fn any(&self) -> Option<Arc<dyn Mirror>> {
        self.lock().first().cloned()
    }

    pub(crate) fn keep_only(&self, device: u64) {
        self.lock().retain(|mirror| mirror.device() == device);
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Arc<dyn Mirror>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A table or buffer of any element type.
pub trait Storage: Sync {
    /// The number of elements. Values that are packed in one word count as one element.
    fn elements(&self) -> usize;

    /// The number of values, if several are packed in each word.
    fn packed_values(&self) -> Option<usize> {
        None
    }

    /// The length that a kernel sees.
    fn values(&self) -> usize {
        self.packed_values().unwrap_or(self.elements())
    }

    /// The words in one element.
    fn element_words(&self) -> usize;

    /// Whether every word is known to be zero, so that nothing needs uploading.
    fn is_zeroed(&self) -> bool;

    /// Fills `words` with whole elements, starting at element `first`.
    fn encode(&self, first: usize, words: &mut [u32]) -> Result<(), TransferError>;

    /// The copies on devices.
    fn mirrors(&self) -> &Mirrors;

    /// The layout of the texture whose words these are, if they are a texture's.
    fn as_texture(&self) -> Option<super::TextureLayout> {
        None
    }

    /// The accelerator that this stands for, if it is no array.
    fn as_accelerator(&self) -> Option<&crate::Accelerator> {
        None
    }
}

/// A buffer that a launch is about to write.
pub trait StorageMut: Storage + Send {
    /// Drops every copy but the mirror on `device`, which must exist.
    fn keep_only(&mut self, device: u64);
}
