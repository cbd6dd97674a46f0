//! Arrays that follow their kernels from device to device.

use std::ops::Deref;
use std::sync::OnceLock;

use crate::Data;
use crate::data::{decode_all, encode_all};
use crate::host::{Mirrors, Storage, StorageMut, TransferError};

/// A read-only array, which kernels index like a slice. It may be a field of a `#[derive(Bindings)]` struct.
///
/// The first launch on each GPU uploads it, and that copy lives as long as the table.
#[derive(Debug)]
pub struct Table<T> {
    values: Vec<T>,
    mirrors: Mirrors,
}

impl<T> From<Vec<T>> for Table<T> {
    fn from(values: Vec<T>) -> Self {
        Self { values, mirrors: Mirrors::default() }
    }
}

impl<T> FromIterator<T> for Table<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> Deref for Table<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.values
    }
}

impl<T: Data> Storage for Table<T> {
    fn elements(&self) -> usize {
        self.values.len().div_ceil(T::PER_WORD)
    }

    fn packed_values(&self) -> Option<usize> {
        (T::PER_WORD > 1).then_some(self.values.len())
    }

    fn element_words(&self) -> usize {
        T::WORDS
    }

    fn is_zeroed(&self) -> bool {
        false
    }

    fn encode(&self, first: usize, words: &mut [u32]) -> Result<(), TransferError> {
        encode_all(&self.values[first * T::PER_WORD..], words);
        Ok(())
    }

    fn mirrors(&self) -> &Mirrors {
        &self.mirrors
    }
}

/// An array that kernels read (`&[T]`) or write (`&mut T`, `&[AtomicU32]`).
///
/// Its contents stay on the device that last wrote them, until the host or another device needs them.
#[derive(Debug)]
pub struct Buffer<T> {
    len: usize,
    /// The host's copy. With no copy here and no mirror, the buffer is all zeros. Every copy that exists is current.
    host: OnceLock<Vec<T>>,
    mirrors: Mirrors,
}

impl<T: Data> Buffer<T> {
    /// A buffer whose words are all zero. It takes no memory until it is used.
    pub fn zeroed(len: usize) -> Self {
        Self { len, host: OnceLock::new(), mirrors: Mirrors::default() }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The contents, once every launch that writes them has finished.
    pub fn read(&self) -> Result<&[T], TransferError> {
        if let Some(values) = self.host.get() {
            return Ok(values);
        }
        let mut values = Vec::new();
        values.try_reserve_exact(self.len).map_err(|_| TransferError::OutOfMemory { elements: self.len })?;
        if let Some(mirror) = self.mirrors.any() {
            mirror.download(&mut |words| decode_all(words, self.len - values.len(), &mut values))?;
        }
        values.resize(self.len, T::decode(&vec![0; T::WORDS]));
        Ok(self.host.get_or_init(|| values))
    }

    /// Like [`Self::read`], but it hands the contents to `visit` a piece at a time, and keeps no copy of a device's.
    pub fn read_in_pieces(&self, mut visit: impl FnMut(&[T])) -> Result<(), TransferError> {
        // A piece stays in the processor's cache.
        const PIECE_WORDS: usize = 1 << 14;
        let (mut left, mut piece) = (self.len, Vec::new());
        match self.mirrors.any().filter(|_| self.host.get().is_none()) {
            Some(mirror) => mirror.download(&mut |words| {
                for words in words.chunks(PIECE_WORDS.next_multiple_of(T::WORDS.max(1))) {
                    piece.clear();
                    decode_all(words, left, &mut piece);
                    left -= piece.len();
                    visit(&piece);
                }
            }),
            None => self.read().map(visit),
        }
    }

    /// Like [`Self::read`], but it replaces `values` by the contents, and keeps no other copy of a device's.
    pub fn read_into(&self, values: &mut Vec<T>) -> Result<(), TransferError>
    where
        T: Clone,
    {
        values.clear();
        values.try_reserve_exact(self.len).map_err(|_| TransferError::OutOfMemory { elements: self.len })?;
        self.read_in_pieces(|piece| values.extend_from_slice(piece))
    }

    /// The contents, for the host to change. The next launch on a GPU uploads them again.
    pub fn write(&mut self) -> Result<&mut [T], TransferError> {
        self.read()?;
        self.mirrors = Mirrors::default();
        Ok(self.host.get_mut().map_or(&mut [], Vec::as_mut_slice))
    }

    /// The contents as a vector.
    pub fn into_vec(self) -> Result<Vec<T>, TransferError> {
        self.read()?;
        Ok(self.host.into_inner().unwrap_or_default())
    }
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(values: Vec<T>) -> Self {
        Self { len: values.len(), host: values.into(), mirrors: Mirrors::default() }
    }
}

impl<T> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<T: Data> Storage for Buffer<T> {
    fn elements(&self) -> usize {
        self.len.div_ceil(T::PER_WORD)
    }

    fn packed_values(&self) -> Option<usize> {
        (T::PER_WORD > 1).then_some(self.len)
    }

    fn element_words(&self) -> usize {
        T::WORDS
    }

    fn is_zeroed(&self) -> bool {
        self.host.get().is_none() && self.mirrors.any().is_none()
    }

    fn encode(&self, first: usize, words: &mut [u32]) -> Result<(), TransferError> {
        encode_all(&self.read()?[first * T::PER_WORD..], words);
        Ok(())
    }

    fn mirrors(&self) -> &Mirrors {
        &self.mirrors
    }
}

impl<T: Data> StorageMut for Buffer<T> {
    fn keep_only(&mut self, device: u64) {
        self.host = OnceLock::new();
        self.mirrors.keep_only(device);
    }
}
