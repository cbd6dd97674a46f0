//! A scan in two launches: the first reduces each span, and the second scans each span from its predecessors' total.
//!
//! That reads the input twice. In return no workgroup waits for another, which not every GPU allows, and floats are
//! always combined in the same order. A tile is `ITEMS` elements for each of `N` threads.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use raywarp_kernel::{Data, SyncCell, Workgroup, fence, kernel};

use crate::spans::{Spans, for_each_striped};
use crate::{KERNELS, Operator, group};

/// A tile in workgroup memory, as each thread's run of consecutive elements. With an odd number of items, neighbouring
/// threads' runs lie in different banks.
type Tile<T, const N: usize, const ITEMS: usize> = [[SyncCell<T>; ITEMS]; N];

/// How many spans' totals a thread scans at once.
const RUN: usize = 8;

/// Reads the tile that starts at `first`, and returns the combination of the thread's own run. Elements past the end are
/// the identity.
#[inline]
fn load_tile<T: Data, const N: usize, const ITEMS: usize>(
    group: &Workgroup<N>,
    tile: &Tile<T, N, ITEMS>,
    input: &[T],
    first: u32,
    operator: &impl Operator<T>,
) -> T {
    let local = group.local_index();
    if first + (N * ITEMS) as u32 > input.len() as u32 {
        for item in 0..ITEMS as u32 {
            tile.as_flattened()[(item * N as u32 + local) as usize].set(operator.identity());
        }
    }
    for_each_striped::<T, N, ITEMS>(group, input, first, |place, &value| {
        tile.as_flattened()[place].set(value)
    });
    group.barrier();
    let mut total = operator.identity();
    for item in 0..ITEMS {
        total = operator.combine(total, tile[local as usize][item].get());
    }
    total
}

/// The combination of the elements of the workgroup's span.
#[inline]
fn reduce_span<T: Data, O: Operator<T>, const N: usize, const ITEMS: usize>(
    group: &Workgroup<N>,
    spans: Spans,
    input: &[T],
    operator: &O,
) -> T {
    let mut total = operator.identity();
    for tile in spans.tiles(group.index()) {
        let first = tile * (N * ITEMS) as u32;
        let mut part = operator.identity();
        if O::COMMUTES {
            for_each_striped::<T, N, ITEMS>(group, input, first, |_, &value| {
                part = operator.combine(part, value)
            });
        } else {
            part = group::reduce(
                group,
                load_tile::<T, N, ITEMS>(group, group.scratch(), input, first, operator),
                operator,
            );
        }
        total = operator.combine(total, part);
    }
    if O::COMMUTES { group::reduce(group, total, operator) } else { total }
}

/// Leaves in `prefixes` the combination of all the elements before each span, and in `total[0]` that of all. `finished`
/// is a counter that is 0 before and after.
#[kernel]
#[allow(clippy::too_many_arguments)]
pub fn reduce_spans<T: Data, O: Operator<T>, const N: usize, const ITEMS: usize>(
    _: u32,
    group: &Workgroup<N>,
    spans: Spans,
    operator: &O,
    input: &[T],
    prefixes: &[SyncCell<T>],
    total: &[SyncCell<T>],
    finished: &[AtomicU32],
) {
    let (own, local) = (reduce_span::<T, O, N, ITEMS>(group, spans, input, operator), group.local_index());
    // Whichever workgroup finishes last scans the totals of all.
    let is_last = group.scratch::<SyncCell<bool>>();
    if local == 0 {
        prefixes[group.index() as usize].set(own);
        fence();
        is_last.set(finished[0].fetch_add(1, Relaxed) == spans.count - 1);
    }
    group.barrier();
    if !is_last.get() {
        return;
    }
    fence();
    let mut all = operator.identity();
    for round in 0..spans.count.div_ceil((N * RUN) as u32) {
        let first = (round * N as u32 + local) * RUN as u32;
        let totals: [T; RUN] = std::array::from_fn(|item| {
            let total = prefixes[(first + item as u32).min(spans.count - 1) as usize].get();
            if first + (item as u32) < spans.count { total } else { operator.identity() }
        });
        let mut own = operator.identity();
        for item in 0..RUN {
            own = operator.combine(own, totals[item]);
        }
        let (before, of_round) = group::exclusive_scan(group, own, operator);
        let mut running = operator.combine(all, before);
        for item in 0..RUN {
            if first + (item as u32) < spans.count {
                prefixes[first as usize + item].set(running);
            }
            running = operator.combine(running, totals[item]);
        }
        all = operator.combine(all, of_round);
    }
    if local == 0 {
        total[0].set(all);
        finished[0].store(0, Relaxed);
    }
}

/// Scans each span, starting from its prefix.
#[kernel]
#[allow(clippy::too_many_arguments)]
pub fn scan_spans<T: Data, O: Operator<T>, const N: usize, const ITEMS: usize>(
    _: u32,
    group: &Workgroup<N>,
    spans: Spans,
    is_inclusive: bool,
    operator: &O,
    input: &[T],
    prefixes: &[T],
    output: &[SyncCell<T>],
) {
    // The spans that were reduced last may still be in the GPU's cache.
    let span = spans.count - 1 - group.index();
    let (cells, local, mut carry) =
        (group.scratch::<Tile<T, N, ITEMS>>(), group.local_index(), prefixes[span as usize]);
    for tile in spans.tiles(span) {
        let first = tile * (N * ITEMS) as u32;
        let (before, total) =
            group::exclusive_scan(group, load_tile(group, cells, input, first, operator), operator);
        let mut running = operator.combine(carry, before);
        for item in 0..ITEMS {
            let cell = &cells[local as usize][item];
            let next = operator.combine(running, cell.get());
            cell.set(if is_inclusive { next } else { running });
            running = next;
        }
        carry = operator.combine(carry, total);
        group.barrier();
        // A thread reads the cells that it writes first in the next tile, so no barrier is needed between.
        for_each_striped::<_, N, ITEMS>(group, output, first, |place, cell| {
            cell.set(cells.as_flattened()[place].get())
        });
    }
}
