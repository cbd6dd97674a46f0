//! Traces the rays of all a core's gangs together.
//!
//! One ray's steps depend on each other, through branches that the CPU cannot predict and blocks that are not in its
//! cache. So each round here takes one step for many rays, sorted by the kind of step, and prefetches for the rays
//! further on. New rays take the places of those that end.

use std::mem::MaybeUninit;

use fearless_simd::prelude::*;
use raywarp_kernel::{Data, Gang};

use super::blocks::{LABELS_ROW, ROWS, SINGLE, WIDEST};
use super::packet;
use super::stacks::{DONE, within};
use super::steps::{Cursor, Found, RAYS, Search};
use super::vectors::{Vector, prefetch};
use crate::kernels::geometry::{Hit, Ray};

/// The rays that are under way at once.
const ROUND: usize = 128;

/// How many rays further on in a queue the blocks are prefetched.
const AHEAD: usize = 8;

/// The gangs whose rays fit a [`Search`]. Each lane has a ray that ends at any hit, and one that looks for the nearest.
pub const GANGS: usize = RAYS / (2 * Gang::LANES);

/// The [`Cursor`]s of up to `N - WIDEST` rays, word by word.
#[repr(C, align(64))]
struct Queue<const N: usize = { ROUND + WIDEST }> {
    rays: [u32; N],
    /// In a queue for nodes or for leaves, the numbers of the blocks.
    children: [u32; N],
    tops: [u32; N],
    limits: [u32; N],
    len: usize,
}

/// The words of a cursor in each lane.
type Cursors<V> = [V; 4];

impl<const N: usize> Queue<N> {
    const EMPTY: Self = Self { rays: [0; _], children: [0; _], tops: [0; _], limits: [0; _], len: 0 };

    /// Appends the lanes of `mask`.
    #[inline(always)]
    fn extend<S: Simd, V: Vector<S>>(&mut self, cursors: Cursors<V>, mask: u32) {
        let (columns, len) =
            ([&mut self.rays, &mut self.children, &mut self.tops, &mut self.limits], self.len);
        for (column, words) in columns.into_iter().zip(cursors) {
            words.pack(mask).store(&mut column[len..]);
        }
        self.len += mask.count_ones() as usize;
    }

    #[inline(always)]
    fn load<S: Simd, V: Vector<S>>(&self, simd: S, first: usize) -> Cursors<V> {
        let load = V::load;
        let Self { rays, children, tops, limits, .. } = self;
        [
            load(simd, &rays[first..]),
            load(simd, &children[first..]),
            load(simd, &tops[first..]),
            load(simd, &limits[first..]),
        ]
    }

    #[inline(always)]
    fn get(&self, position: usize) -> Cursor {
        let (ray, child, top) = (self.rays[position], self.children[position], self.tops[position]);
        Cursor { ray, child, top, limit: f32::from_bits(self.limits[position]) }
    }

    #[inline(always)]
    fn set(&mut self, position: usize, Cursor { ray, child, top, limit }: Cursor) {
        (self.rays[position], self.children[position], self.tops[position]) = (ray, child, top);
        self.limits[position] = limit.to_bits();
    }
}

impl Queue {
    /// Asks for the first `rows` of `M` blocks from this position on, which may be past the end.
    #[inline(always)]
    fn prefetch<S: Simd, V: Vector<S>, const M: usize>(
        &self,
        search: &Search<S, V>,
        first: usize,
        rows: usize,
    ) {
        for &block in &self.children[first..][..M] {
            prefetch(search.words.as_ptr().wrapping_add(block as usize * ROWS * V::LEN), rows * V::LEN);
        }
    }

    /// Fills the last batch of `M` with copies of the last entry, and gives the first position of each.
    #[inline(always)]
    fn batches<const M: usize>(&mut self) -> impl Iterator<Item = usize> + use<M> {
        if let Some(last) = self.len.checked_sub(1) {
            let cursor = self.get(last);
            (1..M).for_each(|copy| self.set(last + copy, cursor));
        }
        (0..self.len.min(ROUND).div_ceil(M)).map(|batch| batch * M)
    }
}

/// The rays of one round, by what they visit. Each has been started, and in the first two its block is one of the
/// tree's and its top is [sound](super::stacks::Stacks::sound).
struct Round {
    nodes: Queue,
    leaves: Queue,
    others: Queue,
}

/// The room for the queues of a search. It serves one after another, since clearing it takes as long as several rays.
pub struct Queues {
    waiting: Queue<{ RAYS + WIDEST }>,
    rounds: [Round; 2],
}

impl Default for Queues {
    fn default() -> Self {
        let round = || Round { nodes: Queue::EMPTY, leaves: Queue::EMPTY, others: Queue::EMPTY };
        Self { waiting: Queue::EMPTY, rounds: [round(), round()] }
    }
}

/// Tests each ray of a round's `nodes` against its node, `N` at a time.
#[inline(always)]
fn visit_nodes<S: Simd, V: Vector<S>, const N: usize>(mut search: Search<S, V>, nodes: &mut Queue) {
    for first in nodes.batches::<N>() {
        nodes.prefetch::<S, V, N>(&search, first + AHEAD, ROWS);
        // SAFETY: see `Round`.
        unsafe {
            let Cursor { ray, child, limit, .. } = nodes.get(first);
            let mut met = [search.test_node(ray, child, limit); N];
            for (each, met) in met.iter_mut().enumerate().skip(1) {
                let Cursor { ray, child, limit, .. } = nodes.get(first + each);
                *met = search.test_node(ray, child, limit);
            }
            for (top, met) in nodes.tops[first..].iter_mut().zip(met) {
                *top = search.stacks.push(*top, met);
            }
        }
    }
}

/// Likewise for leaves. The few rays that hit something keep it afterwards, so that no branch depends on a test.
///
/// A test is too long a chain for a processor to overlap with the next. So each turn does a different part for three rays.
#[inline(always)]
fn visit_leaves<S: Simd, V: Vector<S>>(mut search: Search<S, V>, leaves: &mut Queue, gangs: &[Gang]) {
    // Clearing this would take longer than the tests.
    let (mut hits, mut count) = ([const { MaybeUninit::<(Found<V>, usize)>::uninit() }; ROUND], 0);
    let Some(last) = leaves.len.min(ROUND).checked_sub(1) else { return };
    (1..3).for_each(|copy| leaves.set(last + copy, leaves.get(last)));
    // SAFETY: see `Round`. Each position is that of a ray or of a copy.
    let (mut older, mut newer) = unsafe {
        (
            search.shear_leaf(leaves.rays[0], leaves.children[0]),
            search.shear_leaf(leaves.rays[1], leaves.children[1]),
        )
    };
    let mut scale = older.scale();
    for position in 0..last + 1 {
        // A leaf's labels are not needed yet.
        leaves.prefetch::<S, V, 1>(&search, position + AHEAD, LABELS_ROW);
        let found = search.test_leaf(leaves.rays[position], &older, scale);
        hits[count % ROUND].write((found, position));
        count += usize::from(found.lanes != 0);
        (older, scale) = (newer, newer.scale());
        // SAFETY: likewise.
        newer = unsafe { search.shear_leaf(leaves.rays[position + 2], leaves.children[position + 2]) };
    }
    for hit in &hits[..count] {
        // SAFETY: `count` has only moved past places that were written.
        let (found, position) = unsafe { hit.assume_init_ref() };
        let cursor = leaves.get(*position % ROUND);
        let limit = search.keep_found(cursor, found, || given(gangs, cursor.ray as usize));
        leaves.limits[*position % ROUND] = limit.to_bits();
    }
}

/// Visits what is neither, and drops the rays that end there.
#[inline(always)]
fn visit_others<S: Simd, V: Vector<S>>(search: &mut Search<S, V>, others: &mut Queue, gangs: &[Gang]) {
    for position in 0..std::mem::take(&mut others.len) {
        let mut cursor = others.get(position);
        let ray = cursor.ray as usize;
        if search.visit_other(&mut cursor, || given(gangs, ray)) {
            assert!(search.stacks.sound(V::word(search.simd, cursor.top)) != 0, "a ray's stack is full");
            others.set(others.len, cursor);
            others.len += 1;
        }
    }
}

/// Takes the next child off the stack of each ray of `visited`, and puts the ray into the `next` round unless it has ended.
///
/// # Safety
/// Each top is sound, or the result of a push.
#[inline(always)]
unsafe fn advance<S: Simd, V: Vector<S>>(search: &mut Search<S, V>, visited: &mut Queue, next: &mut Round) {
    let (simd, len, mut keys) = (search.simd, visited.len.min(ROUND), [0; ROUND]);
    for ((key, child), &top) in keys.iter_mut().zip(&mut visited.children).zip(&visited.tops[..len]) {
        // SAFETY: the caller's promise.
        (*key, *child) = unsafe { search.stacks.take(simd, top) };
    }
    for first in (0..len).step_by(V::LEN) {
        let ([rays, mut children, tops, limits], present) =
            (visited.load::<S, V>(simd, first), present::<S, V>(first, len));
        let (mut tops, beyond) =
            (V::from_bits(tops.to_bits() - 1), !within(V::load(simd, &keys[first..]), limits));
        children = V::Mask::from_bitmask(simd, beyond.into()).select(V::word(simd, DONE), children);
        let mut buried = present & beyond & search.stacks.deep(rays, tops) & !signs(limits);
        while buried != 0 {
            std::hint::cold_path();
            let lane = buried.trailing_zeros() as usize;
            let (child, top) = search.stacks.dig::<S, V>(simd, tops[lane].to_bits(), limits[lane]);
            let is_own = V::Mask::from_bitmask(simd, 1 << lane);
            (children, tops) =
                (is_own.select(V::word(simd, child), children), is_own.select(V::word(simd, top), tops));
            buried &= buried - 1;
        }
        // The sign is the mark of a leaf, and the next bit that of a single. A ray that is done has both.
        let (is_marked, is_other) = (signs(children), signs(V::from_bits(children.to_bits() << 1)));
        let at_blocks = [rays, children.abs(), tops, limits];
        assert!(present & !is_other & !search.stacks.sound(tops) == 0, "a ray's stack is full");
        next.nodes.extend(at_blocks, present & !is_other & !is_marked);
        next.leaves.extend(at_blocks, present & !is_other & is_marked);
        let is_done = if search.tree.features.instances { 0 } else { is_marked };
        if present & is_other & !is_done != 0 {
            next.others.extend([rays, children, tops, limits], present & is_other & !is_done);
        }
    }
    visited.len = 0;
}

#[inline(always)]
fn signs<S: Simd, V: Vector<S>>(vector: V) -> u32 {
    vector.is_sign_negative().to_bitmask() as u32
}

/// A bit for each lane that lies before `len`, of a vector from position `first` on.
#[inline(always)]
fn present<S: Simd, V: Vector<S>>(first: usize, len: usize) -> u32 {
    (1 << (len - first).min(V::LEN)) - 1
}

/// The number of the ray in a gang's first lane. Those that look for the nearest hit are in half 1.
fn first_ray(gang: usize, half: usize) -> usize {
    (2 * gang + half) * Gang::LANES
}

/// Takes a `(Ray, Ray)` in each lane, and gives the `(Hit, Hit)`. A ray of no length is left out.
#[inline(always)]
pub fn trace<S: Simd, V: Vector<S>>(mut search: Search<S, V>, queues: &mut Queues, gangs: &mut [Gang]) {
    let (waiting, mut tries_packets) = (&mut queues.waiting, true);
    waiting.len = 0;
    // The rays that take longest go first, so that all end at about the same time.
    for half in [1, 0] {
        for (index, gang) in gangs.iter().enumerate() {
            for lane in (0..Gang::LANES).step_by(V::LEN).filter(|lane| gang.lanes >> lane != 0) {
                let (first, mut ray) =
                    ((first_ray(index, half) + lane) % RAYS, [V::word(search.simd, 0); Ray::WORDS]);
                for (vector, words) in ray.iter_mut().zip(&gang.inputs[half * Ray::WORDS..][..Ray::WORDS]) {
                    *vector = V::load(search.simd, &words[lane..]);
                }
                let (rays, (wanted, limits)) =
                    (V::count_from(search.simd, first), search.start(first, ray, half == 0));
                let (root, tops) = (V::word(search.simd, 0), search.stacks.bottoms(rays));
                let mut wanted = wanted & gang.lanes >> lane;
                // One failure is likely to be followed by more.
                if tries_packets && half == 1 && wanted == present::<S, V>(0, V::LEN) {
                    let mut rest = None;
                    search.apart(
                        #[inline(always)]
                        |mut search| rest = packet::trace(&mut search, first, [ray[0], ray[1], ray[2]]),
                    );
                    (wanted, tries_packets) = (rest.unwrap_or(wanted), rest.is_some());
                }
                waiting.extend([rays, root, tops, limits], wanted);
            }
        }
    }
    walk(&mut search, queues, gangs);
    for (index, gang) in gangs.iter_mut().enumerate() {
        for (position, output) in gang.outputs[..2 * Hit::WORDS].iter_mut().enumerate() {
            let words = &search.state.hit[position % Hit::WORDS].0[first_ray(index, position / Hit::WORDS)..];
            output.copy_from_slice(&words[..Gang::LANES]);
        }
        for &primitive in &gang.outputs[Hit::WORDS + 1] {
            let (block, lane) = (primitive as usize / V::LEN, primitive as usize % V::LEN);
            let label = (block * ROWS + LABELS_ROW) * V::LEN + 3 * lane;
            prefetch(search.words.as_ptr().wrapping_add(if primitive < SINGLE { label } else { 0 }), 1);
        }
    }
}

#[inline(always)]
fn walk<S: Simd, V: Vector<S>>(search: &mut Search<S, V>, queues: &mut Queues, gangs: &[Gang]) {
    let Queues { waiting, rounds: [round, next] } = queues;
    let (mut round, mut next, mut started) = (round, next, 0);
    loop {
        let Round { nodes, leaves, others } = round;
        leaves.prefetch::<S, V, AHEAD>(search, 0, LABELS_ROW);
        nodes.prefetch::<S, V, AHEAD>(search, 0, ROWS);
        while started < waiting.len && nodes.len + leaves.len + others.len + V::LEN <= ROUND {
            nodes.extend(waiting.load::<S, V>(search.simd, started), present::<S, V>(started, waiting.len));
            started += V::LEN;
        }
        if nodes.len + leaves.len + others.len == 0 {
            return;
        }
        search.apart(
            #[inline(always)]
            |search| match V::LEN {
                WIDEST => visit_nodes::<S, V, 4>(search, nodes),
                _ => visit_nodes::<S, V, 2>(search, nodes),
            },
        );
        search.apart(
            #[inline(always)]
            |search| visit_leaves(search, leaves, gangs),
        );
        visit_others(search, others, gangs);
        search.apart(
            #[inline(always)]
            |mut search| {
                for visited in [nodes, leaves, others] {
                    // SAFETY: see `Round` and `visit_others`.
                    unsafe { advance(&mut search, visited, next) };
                }
            },
        );
        std::mem::swap(&mut round, &mut next);
    }
}

/// The ray with this number, as its gang gave it.
#[inline(always)]
fn given(gangs: &[Gang], ray: usize) -> Ray {
    let (half, lane) = (ray / Gang::LANES, ray % Gang::LANES);
    let words = &gangs[half / 2].inputs[half % 2 * Ray::WORDS..][..Ray::WORDS];
    Ray::decode(&std::array::from_fn::<_, { Ray::WORDS }, _>(|word| words[word][lane]))
}
