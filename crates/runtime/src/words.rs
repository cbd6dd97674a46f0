//! Buffers as the CPU holds them when it runs IR.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rayon::prelude::*;
use raywarp_kernel::host::{Arguments, Mirror, Storage, TransferError};
use raywarp_simd::Memory;

use crate::{Error, mirror};

/// The elements that are encoded or handed over at a time.
const PIECE_ELEMENTS: usize = 1 << 14;

const HUGE_PAGE_WORDS: usize = 1 << 19;

#[derive(Debug)]
pub(crate) struct Words {
    device: u64,
    piece_words: usize,
    pub memory: Memory,
}

impl Words {
    fn of(storage: &dyn Storage, device: u64) -> Result<Self, Error> {
        let mut memory = Memory::zeroed(mirror::words(storage) as usize)
            .map_err(|_| TransferError::OutOfMemory { elements: storage.elements() })?;
        let piece_words = PIECE_ELEMENTS * storage.element_words().max(1);
        if storage.is_zeroed() {
            // The system supplies a page at its first use. That takes longer than a short launch, and can overlap compiling.
            memory.words_mut().par_chunks_mut(HUGE_PAGE_WORDS).for_each(|page| page[0] = 0);
        } else {
            // Encoding nothing fetches the contents from another device, once.
            storage.encode(0, &mut [])?;
            let pieces = memory.words_mut().par_chunks_mut(piece_words).enumerate();
            pieces.try_for_each(|(piece, words)| storage.encode(piece * PIECE_ELEMENTS, words))?;
        }
        Ok(Self { device, piece_words, memory })
    }

    /// The copy of each buffer on `device`, which becomes the only one of those that the launch writes.
    pub fn for_launch(arguments: &mut Arguments, device: u64) -> Result<Vec<Arc<Self>>, Error> {
        let mut copies = Vec::new();
        for argument in &mut arguments.buffers {
            copies.push(mirror::ensure(argument.storage(), device, || Self::of(argument.storage(), device))?);
            mirror::claim(argument, device);
        }
        Ok(copies)
    }
}

impl Mirror for Words {
    fn device(&self) -> u64 {
        self.device
    }

    fn download(&self, sink: &mut dyn FnMut(&[u32])) -> Result<(), TransferError> {
        for piece in self.memory.cells().chunks(self.piece_words) {
            sink(&Vec::from_iter(piece.iter().map(|cell| cell.load(Ordering::Relaxed))));
        }
        Ok(())
    }
}
