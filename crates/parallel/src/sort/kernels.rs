//! One pass of a radix sort, which orders keys by one digit and keeps the order of those with the same digit.
//!
//! A first launch counts each span's digits. A scan of the counts gives the place of each span's first key with each
//! digit, and a second launch moves the keys there. It ranks a tile's keys by matching digits within each subgroup, as in
//! Adinets and Merrill, "Onesweep" (2022), and orders them in workgroup memory, so that neighbouring threads write
//! neighbouring places. A tile is `ITEMS` keys for each of `N` threads.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use raywarp_kernel::{Bindings, Data, Spec, SyncCell, Workgroup, kernel};

use crate::spans::{Spans, clamped};
use crate::{KERNELS, Key, Sum, group};

/// The bits of a digit.
pub const DIGIT_BITS: u32 = 8;
/// The number of different digits.
pub const DIGITS: usize = 1 << DIGIT_BITS;
/// The most subgroups in a workgroup. Each has a counter for every digit.
pub const SUBGROUPS: usize = 8;

/// The settings of one pass.
#[derive(Bindings, Clone, Copy)]
pub struct Pass {
    pub spans: Spans,
    /// The position of the digit's lowest bit.
    pub shift: u32,
    /// Whether values move with the keys.
    pub has_values: Spec<bool>,
}

impl Pass {
    #[inline]
    fn digit<K: Key>(&self, key: K) -> u32 {
        let order = key.order();
        let word = if K::BITS > 32 && self.shift >= 32 { (order >> 32) as u32 } else { order as u32 };
        word >> (self.shift % 32) & (DIGITS as u32 - 1)
    }
}

/// Counts how many keys of each span have each digit. `counts` is indexed by digit and then by span.
#[kernel]
pub fn count_digits<K: Key, const N: usize, const ITEMS: usize>(
    _: u32,
    group: &Workgroup<N>,
    pass: Pass,
    keys: &[K],
    counts: &[SyncCell<u32>],
) {
    let (counters, local) = (group.shared::<[AtomicU32; DIGITS]>(), group.local_index());
    for tile in pass.spans.tiles(group.index()) {
        let first = tile * (N * ITEMS) as u32 + local;
        let digits: [u32; ITEMS] =
            std::array::from_fn(|item| pass.digit(clamped(keys, first + (item * N) as u32)));
        for item in 0..ITEMS {
            counters[digits[item] as usize]
                .fetch_add(u32::from(first + ((item * N) as u32) < keys.len() as u32), Relaxed);
        }
    }
    group.barrier();
    for round in 0..(DIGITS / N) as u32 {
        let digit = round * N as u32 + local;
        counts[(digit * pass.spans.count + group.index()) as usize]
            .set(counters[digit as usize].load(Relaxed));
    }
}

/// The workgroup memory in which a tile's keys find their places.
struct Places<'a> {
    /// For each subgroup and digit, a count of keys. Later it is the place in the ordered tile of the first of those keys.
    counters: &'a [[AtomicU32; DIGITS]; SUBGROUPS],
    /// For each digit, what to add to a place in the ordered tile to get the place in the output.
    shifts: &'a [SyncCell<u32>; DIGITS],
}

impl Places<'_> {
    /// Turns the subgroups' counts into places. `next` holds the place in the output of the next key with each of the
    /// thread's digits, and is moved past this tile's keys.
    #[inline]
    fn settle<const N: usize, const OWN: usize>(&self, group: &Workgroup<N>, next: &mut [u32; OWN]) {
        let (first_digit, mut keys) = (group.local_index() as usize * OWN, 0);
        for own in 0..OWN {
            for subgroup in 0..SUBGROUPS {
                keys += self.counters[subgroup][first_digit + own].load(Relaxed);
            }
        }
        let mut place = group::exclusive_scan(group, keys, &Sum).0;
        for own in 0..OWN {
            let shift = next[own].wrapping_sub(place);
            self.shifts[first_digit + own].set(shift);
            for subgroup in 0..SUBGROUPS {
                let counter = &self.counters[subgroup][first_digit + own];
                let count = counter.load(Relaxed);
                counter.store(place, Relaxed);
                place += count;
            }
            next[own] = shift.wrapping_add(place);
        }
    }

    #[inline]
    fn clear<const N: usize>(&self, group: &Workgroup<N>) {
        for round in 0..SUBGROUPS * DIGITS / N {
            self.counters.as_flattened()[round * N + group.local_index() as usize].store(0, Relaxed);
        }
    }
}

/// Moves each key, and its value, to its place. `starts` is the exclusive scan of the counts. Each thread has `OWN` of the
/// digits.
#[kernel]
#[allow(clippy::too_many_arguments)]
pub fn move_keys<K: Key, V: Data, const N: usize, const ITEMS: usize, const OWN: usize>(
    _: u32,
    group: &Workgroup<N>,
    pass: Pass,
    starts: &[u32],
    keys: &[K],
    values: &[V],
    moved_keys: &[SyncCell<K>],
    moved_values: &[SyncCell<V>],
) {
    let places = Places { counters: group.scratch(), shifts: group.scratch() };
    let ordered = group.scratch::<[[SyncCell<K>; ITEMS]; N]>().as_flattened();
    let sources = group.scratch::<[[SyncCell<u32>; ITEMS]; N]>().as_flattened();
    let (subgroup, local, len) = (group.subgroup(), group.local_index(), keys.len() as u32);
    let counters = &places.counters[(local / subgroup.size()) as usize];
    let mut next: [u32; OWN] = std::array::from_fn(|own| {
        starts[((local * OWN as u32 + own as u32) * pass.spans.count + group.index()) as usize]
    });
    for tile in pass.spans.tiles(group.index()) {
        // A subgroup takes consecutive keys. Those past the end have the last digit, and so the last places.
        let first = tile * (N * ITEMS) as u32;
        let index = |item: usize| {
            first + (local - subgroup.lane()) * ITEMS as u32 + item as u32 * subgroup.size() + subgroup.lane()
        };
        let own: [K; ITEMS] = std::array::from_fn(|item| clamped(keys, index(item)));
        let digit =
            |item: usize| pass.digit(own[item]) | if index(item) < len { 0 } else { DIGITS as u32 - 1 };
        places.clear(group);
        group.barrier();

        let ranks: [u32; ITEMS] = std::array::from_fn(|item| {
            let peers = subgroup.matching(digit(item), DIGIT_BITS);
            let (rank, mut earlier) = (subgroup.rank(peers), 0);
            if rank == 0 {
                earlier = counters[digit(item) as usize].fetch_add(subgroup.count(peers), Relaxed);
            }
            subgroup.shuffle(earlier, subgroup.lowest(peers)) + rank
        });
        group.barrier();
        places.settle(group, &mut next);
        group.barrier();

        for item in 0..ITEMS {
            let place = (counters[digit(item) as usize].load(Relaxed) + ranks[item]) as usize;
            ordered[place].set(own[item]);
            if pass.has_values.0 {
                sources[place].set(index(item));
            }
        }
        group.barrier();
        // All values are read before any is written, so that the reads overlap.
        let source = |item: usize| sources[item * N + local as usize].get();
        let moved: [Option<V>; ITEMS] =
            std::array::from_fn(|item| pass.has_values.0.then(|| clamped(values, source(item))));
        for item in 0..ITEMS {
            let place = (item * N) as u32 + local;
            let key = ordered[place as usize].get();
            let destination = places.shifts[pass.digit(key) as usize].get().wrapping_add(place) as usize;
            if first + place < len {
                moved_keys[destination].set(key);
                if let Some(value) = moved[item].filter(|_| pass.has_values.0) {
                    moved_values[destination].set(value);
                }
            }
        }
    }
}
