//! Traces the rays of all a core's gangs together.
//!
//! One ray's steps depend on each other, through branches that the CPU cannot predict and blocks that are not in its
//! cache. So each round here takes one step for many rays, sorted by the kind of step, and prefetches for the rays
//! further on. New rays take the places of those that end.

use std::ops::Range;

use fearless_simd::prelude::*;
use raywarp_kernel::{Data, Gang};

use super::blocks::{LABELS_ROW, LEAF, ROWS, SINGLE, WIDEST};
use super::steps::{Found, RAYS, Search};
use super::vectors::{Vector, prefetch};
use crate::kernels::geometry::{Hit, Ray};

/// The rays that are under way at once.
const ROUND: usize = 128;

/// How many rays further on in a queue the blocks are prefetched.
const AHEAD: usize = 8;

/// The gangs whose rays fit a [`Search`]. Each lane has a ray that ends at any hit, and one that looks for the nearest.
pub const GANGS: usize = RAYS / (2 * Gang::LANES);

/// Rays, each with the child that it visits next.
#[repr(C, align(64))]
struct Queue {
    rays: [u32; ROUND + WIDEST],
    children: [u32; ROUND + WIDEST],
    len: usize,
}

impl Queue {
    const EMPTY: Self = Self { rays: [0; _], children: [0; _], len: 0 };

    /// Appends the lanes of `mask`.
    #[inline(always)]
    fn extend<S: Simd, V: Vector<S>>(&mut self, rays: V, children: V, mask: u32) {
        rays.pack(mask).store(&mut self.rays[self.len..]);
        children.pack(mask).store(&mut self.children[self.len..]);
        self.len += mask.count_ones() as usize;
    }

    /// Asks for the first `rows` of the blocks at these positions, which may be past the end.
    #[inline(always)]
    fn prefetch<S: Simd, V: Vector<S>>(&self, search: &Search<S, V>, positions: Range<usize>, rows: usize) {
        for position in positions {
            let block = (self.children[position % ROUND] & !LEAF) as usize;
            prefetch(search.words.as_ptr().wrapping_add(block * ROWS * V::LEN), rows * V::LEN);
        }
    }

    /// Fills the last batch with copies of the last entry, and gives the first position of each.
    #[inline(always)]
    fn batches<const N: usize>(&mut self) -> impl Iterator<Item = usize> + use<N> {
        if let Some(last) = self.len.checked_sub(1) {
            let (ray, child) = (self.rays[last], self.children[last]);
            self.rays[last..][..N].fill(ray);
            self.children[last..][..N].fill(child);
        }
        (0..self.len.min(ROUND).div_ceil(N)).map(|batch| batch * N)
    }
}

/// Tests each ray of `nodes` against its node, `N` at a time.
#[inline(always)]
fn visit_nodes<S: Simd, V: Vector<S>, const N: usize>(mut search: Search<S, V>, nodes: &mut Queue) {
    for first in nodes.batches::<N>() {
        nodes.prefetch(&search, first + AHEAD..first + AHEAD + N, ROWS);
        let rays: [usize; N] = std::array::from_fn(|each| nodes.rays[first + each] as usize);
        let mut met = [search.test_node(rays[0], nodes.children[first]); N];
        for each in 1..N {
            met[each] = search.test_node(rays[each], nodes.children[first + each]);
        }
        for each in 0..N {
            search.push(rays[each], met[each]);
        }
    }
}

/// Likewise for leaves. The few rays that hit something keep it afterwards, so that no branch depends on a test.
#[inline(always)]
fn visit_leaves<S: Simd, V: Vector<S>, const N: usize>(
    mut search: Search<S, V>,
    leaves: &mut Queue,
    results: &mut Results,
) {
    let Results { found, hits } = results;
    for first in leaves.batches::<N>() {
        // A leaf's labels are not needed yet.
        leaves.prefetch(&search, first + AHEAD..first + AHEAD + N, LABELS_ROW);
        let [rays, children] = [&leaves.rays, &leaves.children]
            .map(|words| std::array::from_fn::<_, N, _>(|each| words[first + each]));
        for (each, Found { key, t, u, v }) in search.test_leaves(&rays, &children).into_iter().enumerate() {
            for (column, value) in found.iter_mut().zip([key, t, u, v]) {
                column[first + each] = value;
            }
        }
    }
    let mut count = 0;
    for first in (0..leaves.len).step_by(V::LEN) {
        let is_hit = V::from_slice(search.simd, &found[0][first..][..V::LEN])
            .simd_lt(f32::INFINITY)
            .to_bitmask() as u32;
        let is_hit = is_hit & present::<S, V>(first, leaves.len);
        V::count_from(search.simd, first).pack(is_hit).store(&mut hits[count..]);
        count += is_hit.count_ones() as usize;
    }
    for position in hits[..count].iter().map(|&position| position as usize % ROUND) {
        let [key, t, u, v] = found.each_ref().map(|column| column[position]);
        search.keep_found(leaves.rays[position] as usize, leaves.children[position], Found { key, t, u, v });
    }
}

/// Each word of what the rays of a queue have [`Found`], and the positions of those that hit something.
struct Results {
    found: [[f32; ROUND + WIDEST]; 4],
    hits: [u32; ROUND + WIDEST],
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
pub fn trace<S: Simd, V: Vector<S>>(mut search: Search<S, V>, gangs: &mut [Gang]) {
    let (mut waiting, mut count) = ([0; RAYS + WIDEST], 0);
    // The rays that take longest go first, so that all end at about the same time.
    for half in [1, 0] {
        for (index, gang) in gangs.iter().enumerate() {
            for lane in (0..Gang::LANES).step_by(V::LEN).filter(|lane| gang.lanes >> lane != 0) {
                let (first, mut ray) = (first_ray(index, half) + lane, [V::word(search.simd, 0); Ray::WORDS]);
                for (vector, words) in ray.iter_mut().zip(&gang.inputs[half * Ray::WORDS..][..Ray::WORDS]) {
                    *vector = V::load(search.simd, &words[lane..]);
                }
                let wanted = search.start(first, ray, half == 0) & gang.lanes >> lane;
                V::count_from(search.simd, first).pack(wanted).store(&mut waiting[count..]);
                count += wanted.count_ones() as usize;
            }
        }
    }
    walk(&mut search, gangs, &waiting[..count]);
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
fn walk<S: Simd, V: Vector<S>>(search: &mut Search<S, V>, gangs: &[Gang], mut waiting: &[u32]) {
    let [mut nodes, mut leaves, mut others, mut moved] = [Queue::EMPTY; 4];
    let mut results = Results { found: [[0.0; _]; _], hits: [0; _] };
    loop {
        leaves.prefetch(search, 0..AHEAD, LABELS_ROW);
        nodes.prefetch(search, 0..AHEAD, ROWS);
        let fresh;
        (fresh, waiting) = waiting.split_at(waiting.len().min(ROUND - nodes.len - leaves.len - others.len));
        nodes.rays[nodes.len..][..fresh.len()].copy_from_slice(fresh);
        nodes.children[nodes.len..][..fresh.len()].fill(0);
        nodes.len += fresh.len();

        search.apart(
            #[inline(always)]
            |search| match V::LEN {
                WIDEST => visit_nodes::<S, V, 4>(search, &mut nodes),
                _ => visit_nodes::<S, V, 2>(search, &mut nodes),
            },
        );
        search.apart(
            #[inline(always)]
            |search| match V::LEN {
                WIDEST => visit_leaves::<S, V, 4>(search, &mut leaves, &mut results),
                _ => visit_leaves::<S, V, 2>(search, &mut leaves, &mut results),
            },
        );
        let mut count = 0;
        for queue in [&nodes, &leaves] {
            moved.rays[count..][..queue.len].copy_from_slice(&queue.rays[..queue.len]);
            count += queue.len;
        }
        for (&ray, &child) in others.rays[..others.len].iter().zip(&others.children) {
            if search.visit_other(ray as usize, child, || given(gangs, ray as usize)) {
                (moved.rays[count], count) = (ray, count + 1);
            }
        }
        if count == 0 && waiting.is_empty() {
            return;
        }
        search.apart(
            #[inline(always)]
            |mut search| {
                for (&ray, child) in moved.rays[..count].iter().zip(&mut moved.children) {
                    *child = search.pop(ray as usize);
                }
            },
        );
        (nodes.len, leaves.len, others.len) = (0, 0, 0);
        for first in (0..count).step_by(V::LEN) {
            let (rays, children) =
                (V::load(search.simd, &moved.rays[first..]), V::load(search.simd, &moved.children[first..]));
            let present = present::<S, V>(first, count);
            // The sign is the mark of a leaf, and the next bit that of a single. A ray that is done has both.
            let is_marked = children.is_sign_negative().to_bitmask() as u32;
            let is_other = V::from_bits(children.to_bits() << 1).is_sign_negative().to_bitmask() as u32;
            nodes.extend(rays, children, present & !is_other & !is_marked);
            leaves.extend(rays, children, present & !is_other & is_marked);
            let is_done = if search.tree.features.instances { 0 } else { is_marked };
            if present & is_other & !is_done != 0 {
                others.extend(rays, children, present & is_other & !is_done);
            }
        }
    }
}

/// The ray with this number, as its gang gave it.
#[inline(always)]
fn given(gangs: &[Gang], ray: usize) -> Ray {
    let (half, lane) = (ray / Gang::LANES, ray % Gang::LANES);
    let words = &gangs[half / 2].inputs[half % 2 * Ray::WORDS..][..Ray::WORDS];
    Ray::decode(&std::array::from_fn::<_, { Ray::WORDS }, _>(|word| words[word][lane]))
}
