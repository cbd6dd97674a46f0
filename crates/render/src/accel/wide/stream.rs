//! Stream traversal, which traces the rays of all a core's gangs together.
//!
//! One ray's steps depend on each other, through branches that the CPU cannot predict and blocks that are not
//! in its cache. So each *round* here takes one step for many rays, sorted by the kind of step, and prefetches
//! for the rays further on. New rays take the places of those that finish.

use std::mem::{MaybeUninit, take};

use fearless_simd::prelude::*;
use raywarp_kernel::{Data, Gang};

use super::blocks::{IDS_ROW, ROWS, SINGLE, WIDEST};
use super::packet;
use super::stacks::{DONE, within};
use super::state::{HIT_PRIMITIVE, INSIDE, RAYS, RayVector, TriangleHits};
use super::steps::{Cursor, Tracer};
use super::unchecked::BlockQueue;
use super::vectors::{Vector, prefetch};
use crate::kernels::geometry::traversal::wide::StaticRay;
use crate::kernels::geometry::{Hit, Ray, watertight};

/// The most rays in a round.
const ROUND: usize = 128;

/// The length of the arrays in a round's queues. A whole vector can be stored at any ray's index.
const ROOM: usize = ROUND + WIDEST;

/// How many rays further on in a queue the blocks are prefetched.
const PREFETCH_DISTANCE: usize = 8;

/// The most gangs in one call. Each lane has an any-hit ray and a closest-hit ray.
pub const GANGS: usize = RAYS / (2 * Gang::LANES);

/// The [`Cursor`]s of up to `N - WIDEST` rays, with a column for the bits of each field.
#[repr(C, align(64))]
struct Queue<const N: usize> {
    columns: [[u32; N]; 4],
    len: usize,
}

impl<const N: usize> Queue<N> {
    const EMPTY: Self = Self { columns: [[0; N]; 4], len: 0 };

    /// Appends the cursors in the lanes of `mask`.
    #[inline(always)]
    fn extend<S: Simd, V: Vector<S>>(&mut self, cursors: [V; 4], mask: u32) {
        let len = self.len;
        for (column, words) in self.columns.iter_mut().zip(cursors) {
            words.pack(mask).store(&mut column[len..]);
        }
        self.len = len + mask.count_ones() as usize;
    }

    /// A vector of cursors, from index `first` on.
    #[inline(always)]
    fn load<S: Simd, V: Vector<S>>(&self, simd: S, first: usize) -> [V; 4] {
        let ([rays, children, tops, limits], load) = (&self.columns, V::load);
        [
            load(simd, &rays[first..]),
            load(simd, &children[first..]),
            load(simd, &tops[first..]),
            load(simd, &limits[first..]),
        ]
    }

    #[inline(always)]
    fn get(&self, index: usize) -> Cursor {
        let [rays, children, tops, limits] = &self.columns;
        Cursor {
            ray: rays[index],
            child: children[index],
            top: tops[index],
            limit: f32::from_bits(limits[index]),
        }
    }
}

/// The rays of one round, by what they visit.
struct Round {
    nodes: BlockQueue<ROOM>,
    leaves: BlockQueue<ROOM>,
    /// The rays at instances and analytic shapes.
    singles: Queue<ROOM>,
    /// The rays that have nothing left to visit in their instances.
    leaving: Queue<ROOM>,
}

impl Round {
    const EMPTY: Self = Self {
        nodes: BlockQueue::EMPTY,
        leaves: BlockQueue::EMPTY,
        singles: Queue::EMPTY,
        leaving: Queue::EMPTY,
    };

    #[inline(always)]
    fn len(&self) -> usize {
        self.nodes.len + self.leaves.len + self.singles.len + self.leaving.len
    }
}

/// The memory for a stream's queues. A thread reuses it, since clearing it takes as long as tracing several rays.
pub struct Queues {
    /// The rays that have not yet joined a round.
    waiting: Queue<{ RAYS + WIDEST }>,
    /// The current round and the next.
    rounds: [Round; 2],
}

impl Default for Queues {
    fn default() -> Self {
        Self { waiting: Queue::EMPTY, rounds: [Round::EMPTY; 2] }
    }
}

/// Takes an any-hit and a closest-hit [`StaticRay`] in each lane, and gives a [`Hit`] for each. A ray of no
/// length is a miss.
#[inline(always)]
pub fn trace<S: Simd, V: Vector<S>>(mut tracer: Tracer<S, V>, queues: &mut Queues, gangs: &mut [Gang]) {
    start(&mut tracer, &mut queues.waiting, gangs);
    run_rounds(&mut tracer, queues, gangs);
    for (index, gang) in gangs.iter_mut().enumerate() {
        for (word, output) in gang.outputs[..2 * Hit::WORDS].iter_mut().enumerate() {
            let column = &tracer.state.hit[word % Hit::WORDS];
            output.copy_from_slice(&column.0[first_ray(index, word / Hit::WORDS)..][..Gang::LANES]);
        }
        // The kernel is about to ask for the primitives of the closest hits.
        for &primitive in &gang.outputs[Hit::WORDS + HIT_PRIMITIVE] {
            let (block, lane) = (primitive as usize / V::LEN, primitive as usize % V::LEN);
            let ids = (block * ROWS + IDS_ROW) * V::LEN + 3 * lane;
            prefetch(tracer.words.as_ptr().wrapping_add(if primitive < SINGLE { ids } else { 0 }), 1);
        }
    }
}

/// The number of the ray in a gang's first lane. `half` is 0 for its any-hit rays, and 1 for its closest-hit rays.
fn first_ray(gang: usize, half: usize) -> usize {
    (2 * gang + half) * Gang::LANES
}

/// The ray with this number, as its gang gave it.
#[inline(always)]
fn world_ray(gangs: &[Gang], ray: u32) -> Ray {
    let (half, lane) = (ray as usize % RAYS / Gang::LANES, ray as usize % Gang::LANES);
    let words = &gangs[half / 2].inputs[half % 2 * StaticRay::WORDS..][..StaticRay::WORDS];
    StaticRay::decode(&std::array::from_fn::<_, { StaticRay::WORDS }, _>(|word| words[word][lane])).to_ray()
}

/// Gives every ray its state, traces coherent vectors of rays as packets, and leaves the other rays `waiting`.
#[inline(always)]
fn start<S: Simd, V: Vector<S>>(
    tracer: &mut Tracer<S, V>,
    waiting: &mut Queue<{ RAYS + WIDEST }>,
    gangs: &[Gang],
) {
    let (simd, mut tries_packets) = (tracer.simd, true);
    waiting.len = 0;
    // Closest-hit rays take longer, so they go first, and all rays finish at about the same time.
    for half in [1, 0] {
        for (index, gang) in gangs.iter().enumerate() {
            for lane in (0..Gang::LANES).step_by(V::LEN).filter(|lane| gang.lanes >> lane != 0) {
                let first = (first_ray(index, half) + lane) % RAYS;
                let rays = RayVector::<V>::load(simd, &gang.inputs[half * StaticRay::WORDS..], lane);
                let (can_hit, limits) = tracer.state.start(simd, first, rays, half == 0);
                let mut unfinished = can_hit & gang.lanes >> lane;
                if tries_packets && half == 1 && unfinished == lanes_before::<S, V>(0, V::LEN) {
                    let mut rest = None;
                    tracer.outlined(
                        #[inline(always)]
                        |mut tracer| rest = packet::trace(&mut tracer, first, rays.origin),
                    );
                    // If one vector is not coherent, the rest of the call is unlikely to be.
                    (unfinished, tries_packets) = (rest.unwrap_or(unfinished), rest.is_some());
                }
                let (numbers, root) = (V::count_from(simd, first), V::word(simd, 0));
                waiting.extend([numbers, root, tracer.stacks.bottoms(numbers), limits], unfinished);
            }
        }
    }
}

/// Runs rounds until every waiting ray has finished.
#[inline(always)]
fn run_rounds<S: Simd, V: Vector<S>>(tracer: &mut Tracer<S, V>, queues: &mut Queues, gangs: &[Gang]) {
    let Queues { waiting, rounds: [round, next] } = queues;
    for queue in [&mut round.nodes, &mut round.leaves, &mut next.nodes, &mut next.leaves] {
        queue.reset(tracer.words.len() / (ROWS * V::LEN), tracer.stacks.entries.keys.len());
    }
    let (mut round, mut next, mut started) = (round, next, 0);
    loop {
        prefetch_blocks::<S, V>(tracer.words, &round.leaves.blocks()[..PREFETCH_DISTANCE], IDS_ROW);
        prefetch_blocks::<S, V>(tracer.words, &round.nodes.blocks()[..PREFETCH_DISTANCE], ROWS);
        while started < waiting.len && round.len() + V::LEN <= ROUND {
            round.nodes.extend(
                waiting.load::<S, V>(tracer.simd, started),
                lanes_before::<S, V>(started, waiting.len),
            );
            started += V::LEN;
        }
        if round.len() == 0 {
            return;
        }
        tracer.outlined(
            #[inline(always)]
            |tracer| visit_leaves(tracer, &mut round.leaves, gangs),
        );
        if round.singles.len + round.leaving.len > 0 {
            tracer.outlined(
                #[inline(always)]
                |tracer| visit_others(tracer, round, gangs),
            );
        }
        tracer.outlined(
            #[inline(always)]
            |tracer| match V::LEN {
                WIDEST => visit_nodes::<S, V, 4>(tracer, &mut round.nodes),
                _ => visit_nodes::<S, V, 2>(tracer, &mut round.nodes),
            },
        );
        tracer.outlined(
            #[inline(always)]
            |tracer| advance(tracer, round, next),
        );
        std::mem::swap(&mut round, &mut next);
    }
}

/// Prefetches the first `rows` of each of the `blocks`.
#[inline(always)]
fn prefetch_blocks<S: Simd, V: Vector<S>>(words: &[u32], blocks: &[u32], rows: usize) {
    for &block in blocks {
        prefetch(words.as_ptr().wrapping_add(block as usize * ROWS * V::LEN), rows * V::LEN);
    }
}

/// Tests each ray against its node, `BATCH` rays at a time, and pushes the children that it hits.
#[inline(always)]
fn visit_nodes<S: Simd, V: Vector<S>, const BATCH: usize>(
    tracer: Tracer<S, V>,
    nodes: &mut BlockQueue<ROOM>,
) {
    let (Tracer { simd, words, state, stacks, .. }, len) = (tracer, nodes.len.min(ROUND));
    nodes.pad(BATCH - 1);
    let mut visit = nodes.visit::<S, V>(simd, words, stacks.entries);
    for first in (0..len.div_ceil(BATCH)).map(|batch| batch * BATCH) {
        let queue = visit.queue();
        prefetch_blocks::<S, V>(words, &queue.blocks()[first + PREFETCH_DISTANCE..][..BATCH], ROWS);
        let (rays, limits) = (&queue.rays[first..][..BATCH], &queue.limits[first..][..BATCH]);
        let mut hits = [state.test_node(rays[0], visit.block(first), f32::from_bits(limits[0])); BATCH];
        for (each, hits) in hits.iter_mut().enumerate().skip(1) {
            *hits = state.test_node(rays[each], visit.block(first + each), f32::from_bits(limits[each]));
        }
        for (each, hits) in hits.into_iter().enumerate() {
            visit.push(first + each, hits);
        }
    }
}

/// Tests each ray against the triangles of its leaf. Hits are recorded afterwards, so that no branch depends on a test.
///
/// One test is too long a chain of dependencies for the processor to overlap with the next. So the loop is
/// software-pipelined: each iteration does a different third of the test for three rays.
#[inline(always)]
fn visit_leaves<S: Simd, V: Vector<S>>(
    mut tracer: Tracer<S, V>,
    leaves: &mut BlockQueue<ROOM>,
    gangs: &[Gang],
) {
    let len = leaves.len.min(ROUND);
    if len == 0 {
        return;
    }
    leaves.pad(2);
    // Initialising this array would take longer than the tests.
    let (mut found, mut count) =
        ([const { MaybeUninit::<(TriangleHits<u32, V>, usize)>::uninit() }; ROUND], 0);
    let visit = leaves.visit::<S, V>(tracer.simd, tracer.words, tracer.stacks.entries.reborrow());
    let (state, queue) = (&*tracer.state, visit.queue());
    let mut older = state.shear_leaf(queue.rays[0], visit.block(0));
    let mut newer = state.shear_leaf(queue.rays[1], visit.block(1));
    let mut normaliser = watertight::normaliser(older.edges);
    for index in 0..len {
        // The test does not read a leaf's last rows.
        prefetch_blocks::<S, V>(tracer.words, &queue.blocks()[index + PREFETCH_DISTANCE..][..1], IDS_ROW);
        let hits = state.test_leaf(queue.rays[index], &older, normaliser);
        found[count % ROUND].write((hits, index));
        count += usize::from(hits.lanes != 0);
        (older, normaliser) = (newer, watertight::normaliser(newer.edges));
        newer = state.shear_leaf(queue.rays[index + 2], visit.block(index + 2));
    }
    for entry in &found[..count] {
        // SAFETY: the loop above writes the element at `count` before each increment, so all elements below
        // `count` are initialised.
        let (hits, index) = unsafe { entry.assume_init_ref() };
        let (ray, leaf) = (leaves.rays[index % ROUND], leaves.blocks()[index % ROUND]);
        if let Some(limit) = tracer.record_closest(ray, leaf, hits, || world_ray(gangs, ray)) {
            leaves.limits[index % ROUND] = limit.to_bits();
        }
    }
}

/// Visits analytic shapes, and enters and leaves instances. A ray that enters one joins the round's nodes, which are yet to be
/// visited. The others join its leaves, which have been, and so only pop their stacks.
#[inline(always)]
fn visit_others<S: Simd, V: Vector<S>>(mut tracer: Tracer<S, V>, round: &mut Round, gangs: &[Gang]) {
    let (len, mut entering, mut count) = (take(&mut round.singles.len), [Cursor::default(); WIDEST], 0);
    for index in 0..len {
        let mut cursor = round.singles.get(index);
        if tracer.is_instance(cursor.child) {
            (entering[count], count) = (cursor, count + 1);
        } else {
            let ray = world_ray(gangs, cursor.ray);
            tracer.visit_shape(&mut cursor, ray);
            round.leaves.push(cursor);
        }
        if count == V::LEN || count > 0 && index + 1 == len {
            let entering = &mut entering[..take(&mut count)];
            tracer.enter_instances(entering, |ray| world_ray(gangs, ray));
            for &cursor in &*entering {
                if cursor.is_in_instance() { &mut round.nodes } else { &mut round.leaves }.push(cursor);
            }
        }
    }
    for index in 0..take(&mut round.leaving.len) {
        let mut cursor = round.leaving.get(index);
        tracer.leave_instance(&mut cursor);
        round.leaves.push(cursor);
    }
}

/// Pops the next child of each ray of `round`, and moves the rays that have not finished to the `next` round.
#[inline(always)]
fn advance<S: Simd, V: Vector<S>>(mut tracer: Tracer<S, V>, round: &mut Round, next: &mut Round) {
    let (simd, mut keys, mut children) = (tracer.simd, [0; ROOM], [0; ROOM]);
    for queue in [&mut round.nodes, &mut round.leaves] {
        let len = take(&mut queue.len).min(ROUND);
        let mut visit = queue.visit::<S, V>(simd, tracer.words, tracer.stacks.entries.reborrow());
        for index in 0..len {
            (keys[index], children[index]) = visit.pop_nearest(index);
        }
        for first in (0..len).step_by(V::LEN) {
            let columns = [&queue.rays, &children, queue.new_tops(), &queue.limits, &keys];
            let mut popped = [V::word(simd, 0); 5];
            for (vector, column) in popped.iter_mut().zip(columns) {
                *vector = V::load(simd, &column[first..]);
            }
            sort_into(next, &mut tracer, popped, lanes_before::<S, V>(first, len));
        }
    }
}

/// Appends each ray that is `present` to the queue for its kind of child, unless the ray has finished. The vectors hold the
/// rays' cursors, with the tops from before they popped their children, and the keys of those children.
#[inline(always)]
fn sort_into<S: Simd, V: Vector<S>>(
    next: &mut Round,
    Tracer { simd, stacks, .. }: &mut Tracer<S, V>,
    [rays, children, tops, limits, keys]: [V; 5],
    present: u32,
) {
    let (simd, is_within) = (*simd, within(keys, limits));
    let (mut children, mut tops) =
        (is_within.select(children, V::word(simd, DONE)), V::from_bits(tops.to_bits() - 1));
    let searching = present & !signs(limits);
    let mut has_more = searching & !is_within.to_bitmask() as u32 & stacks.are_deep(rays, tops);
    while has_more != 0 {
        std::hint::cold_path();
        let lane = has_more.trailing_zeros() as usize;
        let (child, top) = stacks.discard_windows::<S, V>(simd, tops[lane].to_bits(), limits[lane]);
        let is_own = V::Mask::from_bitmask(simd, 1 << lane);
        (children, tops) =
            (is_own.select(V::word(simd, child), children), is_own.select(V::word(simd, top), tops));
        has_more &= has_more - 1;
    }
    // The sign bit is `LEAF`, the next bit is `SINGLE`, and `DONE` has both.
    let (has_leaf_flag, is_other) = (signs(children), signs(V::from_bits(children.to_bits() << 1)));
    let at_blocks = [rays, children.abs(), tops, limits];
    next.nodes.extend(at_blocks, present & !is_other & !has_leaf_flag);
    next.leaves.extend(at_blocks, present & !is_other & has_leaf_flag);
    let is_inside = rays.to_bits().simd_ge(INSIDE as u32).to_bitmask() as u32;
    if present & (is_inside | is_other & !has_leaf_flag) != 0 {
        next.singles.extend([rays, children, tops, limits], present & is_other & !has_leaf_flag);
        next.leaving.extend([rays, children, tops, limits], searching & is_other & has_leaf_flag & is_inside);
    }
}

#[inline(always)]
fn signs<S: Simd, V: Vector<S>>(vector: V) -> u32 {
    vector.is_sign_negative().to_bitmask() as u32
}

/// A bit for each lane of a vector that starts at index `first`, if the lane lies before index `len`.
#[inline(always)]
fn lanes_before<S: Simd, V: Vector<S>>(first: usize, len: usize) -> u32 {
    (1 << (len - first).min(V::LEN)) - 1
}
