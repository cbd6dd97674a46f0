//! Buffers on the device, and their transfers in pieces of bounded size.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use raywarp_kernel::host::{Mirror, Storage, TransferError};
use wgpu::BufferUsages;

use super::Gpu;
use super::context::Readback;
use super::failure::Taint;
use crate::{Error, lock, mirror};

/// About how many words one core encodes at a time.
const ENCODE_WORDS: usize = 1 << 16;

/// The words that a buffer of `words` takes on the device: whole vectors, and at least one.
pub(super) fn padded(words: u64) -> u64 {
    words.max(1).next_multiple_of(4)
}

/// Words on the device, in as many pages as its bindings need. They start as zeros.
#[derive(Debug)]
pub(super) struct Allocation {
    gpu: Arc<Gpu>,
    pub pages: Vec<wgpu::Buffer>,
    words: u64,
    element_words: u64,
    pub taint: Taint,
    /// Whether it holds data from the host that no launch has run on.
    new_data: AtomicBool,
    /// Whether its one page belongs to the program that hosts raywarp. That page may be longer, or lack the padding.
    pub is_borrowed: bool,
}

impl Allocation {
    pub fn new(gpu: &Arc<Gpu>, words: u64, element_words: u64) -> Result<Self, Error> {
        let (context, total) = (&gpu.context, padded(words));
        let page_words = context.limits.page_words(total);
        let usage = BufferUsages::STORAGE
            | BufferUsages::COPY_SRC
            | BufferUsages::COPY_DST
            | BufferUsages::INDIRECT
            | BufferUsages::VERTEX
            | BufferUsages::INDEX;
        let page =
            |start| context.guard(|| context.buffer("buffer", 4 * page_words.min(total - start), usage));
        let pages = (0..total).step_by(page_words as usize).map(page).collect::<Result<_, _>>()?;
        context.ledger.allocated(4 * total);
        Ok(Self {
            gpu: gpu.clone(),
            pages,
            words,
            element_words,
            taint: Taint::default(),
            new_data: false.into(),
            is_borrowed: false,
        })
    }

    /// The copy of `storage` that the start of `buffer` is.
    pub fn wrapping(gpu: &Arc<Gpu>, buffer: wgpu::Buffer, storage: &dyn Storage) -> Self {
        let (words, element_words) = (mirror::words(storage), storage.element_words() as u64);
        let (gpu, pages, taint) = (gpu.clone(), vec![buffer], Taint::default());
        Self { gpu, pages, words, element_words, taint, new_data: true.into(), is_borrowed: true }
    }

    /// What a shader may access of each page.
    pub fn bindings(&self) -> impl Iterator<Item = wgpu::BufferBinding<'_>> {
        self.pages.iter().map(|buffer| {
            let size = wgpu::BufferSize::new((4 * padded(self.words)).min(buffer.size() / 4 * 4));
            wgpu::BufferBinding { buffer, offset: 0, size }
        })
    }

    /// The device's copy of `storage`, uploaded now if need be.
    pub fn of(gpu: &Arc<Gpu>, storage: &dyn Storage) -> Result<Arc<Self>, Error> {
        mirror::ensure(storage, gpu.id, || {
            let allocation = Self::new(gpu, mirror::words(storage), storage.element_words() as u64)?;
            if !storage.is_zeroed() {
                allocation.upload(storage)?;
            }
            Ok(allocation)
        })
    }

    pub fn len(&self) -> u64 {
        self.words
    }

    /// A longer allocation that starts with the same words.
    pub fn enlarged(&self, words: u64) -> Result<Self, Error> {
        let larger = Self::new(&self.gpu, words, self.element_words)?;
        self.gpu.context.submit(|encoder| {
            for (from, offset, part) in self.spans(0..self.words) {
                for (to, at, piece) in larger.spans(part.start / 4..part.end / 4) {
                    encoder.copy_buffer_to_buffer(
                        from,
                        offset + piece.start,
                        to,
                        at,
                        piece.end - piece.start,
                    );
                }
            }
        })?;
        Ok(larger)
    }

    /// Whether this is the first launch on data from the host.
    pub fn take_new_data(&self) -> bool {
        self.new_data.swap(false, Ordering::Relaxed)
    }

    /// Encodes each piece on all cores, while the GPU copies the one before.
    fn upload(&self, storage: &dyn Storage) -> Result<(), Error> {
        let (context, element_words) = (&self.gpu.context, storage.element_words().max(1));
        self.new_data.store(true, Ordering::Relaxed);
        // If another device holds the contents, this fetches them, once and not on every core.
        storage.encode(0, &mut [])?;
        let chunk_elements = ENCODE_WORDS.div_ceil(element_words);
        let (mut words, mut copying) = (Vec::new(), None);
        for piece in self.pieces() {
            words.resize((piece.end - piece.start) as usize, 0);
            let first = piece.start as usize / element_words;
            let chunks = words.par_chunks_mut(chunk_elements * element_words).enumerate();
            chunks.try_for_each(|(index, chunk)| storage.encode(first + index * chunk_elements, chunk))?;
            let submission = context.submit(|_| {
                let bytes: &[u8] = bytemuck::cast_slice(&words);
                for (page, offset, part) in self.spans(piece) {
                    context.queue.write_buffer(page, offset, &bytes[part.start as usize..part.end as usize]);
                }
            })?;
            copying.replace(submission).map_or(Ok(()), |earlier| context.wait(earlier))?;
        }
        Ok(())
    }

    /// Hands each piece to `sink` while the GPU copies the next.
    pub fn read(&self, sink: &mut dyn FnMut(&[u32])) -> Result<(), Error> {
        let context = &self.gpu.context;
        let bytes = 4 * self.piece_words().min(self.words);
        let mut staging = std::mem::take(&mut *lock(&context.staging));
        staging.retain(|buffer| buffer.size() >= bytes);
        while staging.len() < self.pieces().take(2).count() {
            staging.push(context.guard(|| Readback::buffer(context, bytes))?);
        }
        let mut finish = |(readback, count): (Readback, u64)| {
            readback.read(context, |words| sink(&words[..count as usize]))
        };
        let mut pending = VecDeque::new();
        for (piece, buffer) in self.pieces().zip(staging.iter().cycle()) {
            if pending.len() == staging.len() {
                pending.pop_front().map_or(Ok(()), &mut finish)?;
            }
            let count = piece.end - piece.start;
            let readback = Readback::submit(context, buffer, |encoder| {
                for (page, offset, part) in self.spans(piece) {
                    encoder.copy_buffer_to_buffer(page, offset, buffer, part.start, part.end - part.start);
                }
            })?;
            pending.push_back((readback, count));
        }
        pending.into_iter().try_for_each(finish)?;
        *lock(&context.staging) = staging;
        Ok(())
    }

    /// The words in one piece of a transfer: whole elements, and at least one.
    fn piece_words(&self) -> u64 {
        let element_words = self.element_words.max(1);
        (self.gpu.context.limits.transfer_bytes / 4 / element_words).max(1) * element_words
    }

    fn pieces(&self) -> impl Iterator<Item = Range<u64>> {
        let size = self.piece_words();
        (0..self.words).step_by(size as usize).map(move |start| start..self.words.min(start + size))
    }

    /// Each page that `piece` touches, the byte at which it does, and those bytes' place within the piece.
    fn spans(&self, piece: Range<u64>) -> impl Iterator<Item = (&wgpu::Buffer, u64, Range<u64>)> {
        let (first, end, page_bytes) = (4 * piece.start, 4 * piece.end, self.pages[0].size());
        (first / page_bytes..end.div_ceil(page_bytes)).map(move |page| {
            let bytes = first.max(page * page_bytes)..end.min((page + 1) * page_bytes);
            (&self.pages[page as usize], bytes.start % page_bytes, bytes.start - first..bytes.end - first)
        })
    }
}

impl Mirror for Allocation {
    fn device(&self) -> u64 {
        self.gpu.id
    }

    fn download(&self, sink: &mut dyn FnMut(&[u32])) -> Result<(), TransferError> {
        self.gpu.wait()?;
        self.taint.report()?;
        Ok(self.read(sink)?)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if !self.is_borrowed {
            self.gpu.context.ledger.freed(4 * padded(self.words));
        }
    }
}
