//! Stable sorting of whole buffers: a radix sort, from the lowest digit up.

mod kernels;

use rayon::prelude::*;
use raywarp_kernel::{Buffer, Data, Linkable, Spec};
use raywarp_runtime::{Device, Error};

use self::kernels::{DIGIT_BITS, DIGITS, Pass, SUBGROUPS, count_digits, move_keys};
use crate::spans::{Spans, refusal};
use crate::{Key, Scanner, Sum};

/// The limit keeps the counts small. Below it a span is one tile, so workgroups that run together write neighbouring places.
const MOST_SPANS: u32 = 1 << 16;

/// Sorts buffers of `K`, perhaps with values of `V`, on one device. Equal keys keep their order.
///
/// It keeps its working memory, which is as large as what it last sorted, from call to call. As with any launch, a GPU may
/// still be at work when a method returns.
#[derive(Debug)]
pub struct Sorter<K, V = u32> {
    device: Device,
    /// The buffers that every other pass writes.
    spare: (Buffer<K>, Buffer<V>),
    counts: Buffer<u32>,
    starts: Buffer<u32>,
    scanner: Scanner<u32>,
}

/// Gives `buffer` this length, without keeping its contents.
fn resize<T: Data>(buffer: &mut Buffer<T>, len: usize) {
    if buffer.len() != len {
        *buffer = Buffer::zeroed(len);
    }
}

impl<K: Key, V: Data + Linkable> Sorter<K, V> {
    /// A sorter, which takes no memory until it is used.
    pub fn new(device: &Device) -> Self {
        let (spare, [counts, starts]) = ((Buffer::zeroed(0), Buffer::zeroed(0)), [0; 2].map(Buffer::zeroed));
        Self { device: device.clone(), spare, counts, starts, scanner: Scanner::new(device) }
    }

    /// Puts `keys` in ascending order.
    pub fn sort(&mut self, keys: &mut Buffer<K>) -> Result<(), Error> {
        self.run(keys, &mut Buffer::zeroed(0))
    }

    /// Puts `keys` in ascending order, and moves each of `values` as its key moves.
    pub fn sort_pairs(&mut self, keys: &mut Buffer<K>, values: &mut Buffer<V>) -> Result<(), Error> {
        if keys.len() != values.len() {
            return Err(refusal(
                "sort",
                format!("there are {} keys, but {} values", keys.len(), values.len()),
            ));
        }
        self.run(keys, values)
    }

    /// Sorts pairs, or only keys if there are no values.
    fn run(&mut self, keys: &mut Buffer<K>, values: &mut Buffer<V>) -> Result<(), Error> {
        // A tile takes at most 20 KiB and the rest 10, which is within the 32 KiB of every desktop GPU.
        let words = K::WORDS + usize::from(!values.is_empty());
        let outcome = match (*self.device.subgroup_sizes().start() as usize * SUBGROUPS, words) {
            _ if keys.len() < 2 => Ok(()),
            _ if self.device.is_native() => sort_natively(keys, values),
            (256.., 1) => self.run_in_tiles::<256, 12, 1>(keys, values),
            (256.., 2) => self.run_in_tiles::<256, 10, 1>(keys, values),
            (256.., 3 | 4) => self.run_in_tiles::<256, 4, 1>(keys, values),
            (64.., ..=8) => self.run_in_tiles::<64, 8, 4>(keys, values),
            _ => self.run_in_tiles::<8, 16, 32>(keys, values),
        };
        if outcome.is_err() {
            // A launch that failed has left its buffers unusable.
            *self = Self::new(&self.device);
        }
        outcome
    }

    fn run_in_tiles<const N: usize, const ITEMS: usize, const OWN: usize>(
        &mut self,
        keys: &mut Buffer<K>,
        values: &mut Buffer<V>,
    ) -> Result<(), Error> {
        const { assert!(N * OWN == DIGITS && K::BITS <= 64) };
        let (spans, has_values) =
            (Spans::new("sort", keys.len(), N * ITEMS, MOST_SPANS)?, Spec(!values.is_empty()));
        let Self { device, spare, counts, starts, scanner } = self;
        resize(&mut spare.0, keys.len());
        resize(&mut spare.1, values.len());
        [&mut *counts, starts].into_iter().for_each(|buffer| resize(buffer, DIGITS * spans.count as usize));
        let (mut from, mut to) = ((keys, values), (&mut spare.0, &mut spare.1));
        // After an even number of passes the keys are back in the caller's buffer.
        for shift in (0..K::BITS.next_multiple_of(2 * DIGIT_BITS)).step_by(DIGIT_BITS as usize) {
            let pass = Pass { spans, shift, has_values };
            device.launch(spans.launch(N), count_digits::call::<K, N, ITEMS>(pass, from.0, counts))?;
            scanner.exclusive_scan(counts, &Sum, starts)?;
            device.launch(
                spans.launch(N),
                move_keys::call::<K, V, N, ITEMS, OWN>(pass, starts, from.0, from.1, to.0, to.1),
            )?;
            std::mem::swap(&mut from, &mut to);
        }
        Ok(())
    }
}

/// Under rustc a workgroup's threads would take turns on one core, so rayon's sort is used in their place.
fn sort_natively<K: Key, V: Data>(keys: &mut Buffer<K>, values: &mut Buffer<V>) -> Result<(), Error> {
    let (keys, values) = (keys.write()?, values.write()?);
    if values.is_empty() {
        keys.par_sort_by_key(|key| key.order());
        return Ok(());
    }
    let mut pairs: Vec<_> = keys.par_iter().copied().zip(values.par_iter().copied()).collect();
    pairs.par_sort_by_key(|(key, _)| key.order());
    (keys, values, pairs).into_par_iter().for_each(|(key, value, pair)| (*key, *value) = pair);
    Ok(())
}

/// Puts `keys` in ascending order. Equal keys keep theirs.
pub fn sort<K: Key>(device: &Device, keys: &mut Buffer<K>) -> Result<(), Error> {
    Sorter::<K>::new(device).sort(keys)
}

/// Like [`sort`], and moves each of `values` as its key moves.
pub fn sort_pairs<K: Key, V: Data + Linkable>(
    device: &Device,
    keys: &mut Buffer<K>,
    values: &mut Buffer<V>,
) -> Result<(), Error> {
    Sorter::new(device).sort_pairs(keys, values)
}
