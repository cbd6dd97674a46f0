//! Traces the rays of a whole gang with AVX-512, taking turns between them.
//!
//! One ray's steps depend on each other, through branches that the CPU cannot predict and nodes that are not
//! in its cache. So each round here takes one step for every ray, with no branch that depends on the ray, and
//! prefetches what the next round needs. A vector holds the boxes of two rays, or the triangles of four.

use std::arch::x86_64::*;
use std::cell::Cell;

use glam::Vec3;
use raywarp_kernel::{Data, Gang};

use super::prefetch;
use crate::kernels::geometry::ray::{BOX_SLACK, LEAST_COMPONENT};
use crate::kernels::geometry::wide::{BLOCK, LANES, LIST_LEN, List, SINGLE, WideTree};
use crate::kernels::geometry::{Hit, LARGE_STACK, Ray};

/// Each lane has a ray that ends at any hit, and then one that looks for the nearest.
const RAYS: usize = 2 * Gang::LANES;
/// The words of a [`Ray`], and those of a [`Hit`] before its instance.
const RAY_WORDS: usize = 7;
const HIT_WORDS: usize = 4;

/// The child at the bottom of every stack.
const DONE: u32 = BLOCK | SINGLE;

/// The entries that a pop looks at. A stack starts with as many, all [`DONE`].
const WINDOW: usize = 16;
/// Each level of the tree leaves at most seven children waiting.
const DEPTH: usize = (7 * LARGE_STACK + 2 * WINDOW).next_power_of_two();

/// The children that a ray has yet to visit, nearest last, and the bits of the distances to their boxes.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Waiting {
    distances: [u32; DEPTH + WINDOW],
    children: [u32; DEPTH + WINDOW],
}

/// A word for each ray, and room for what a step has to write when its ray found nothing.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Words([u32; RAYS + Gang::LANES]);

/// Everything that the rays keep between their steps. Floats are kept as their bits.
struct Rays {
    origin: [Words; 3],
    inverse: [Words; 3],
    /// The sheared space of the triangle test: the world's axes, ending with the one along which the ray moves
    /// fastest; the origin along them; and the two slopes and the last axis' inverse.
    axes: [Words; 3],
    sheared_origin: [Words; 3],
    shear: [Words; 3],
    /// The nearest [`Hit`] so far. Without one, its distance is the ray's length.
    hit: [Words; HIT_WORDS + 1],
    /// The farthest distance at which a box is still of interest. It is negative once a ray has ended.
    limit: Words,
    /// The child to visit next.
    current: Words,
    height: Words,
    stacks: Vec<Waiting>,
}

thread_local! {
    static RAYS_OF_THREAD: Cell<Option<Box<Rays>>> = const { Cell::new(None) };
}

macro_rules! with_avx512 {
    ($($item:item)*) => {$(
        #[target_feature(enable = "avx512f,avx512dq,avx512vl,bmi1,lzcnt,popcnt")]
        #[inline]
        $item
    )*};
}

/// Takes a `(Ray, Ray)` in each lane, and gives the `(Hit, Hit)`. A ray of no length is left out. Returns false,
/// having done nothing, on a processor that lacks the instructions.
pub fn trace(tree: &WideTree, gang: &mut Gang) -> bool {
    // Every processor with these has the rest.
    if !(is_x86_feature_detected!("avx512dq") && is_x86_feature_detected!("avx512vl")) {
        return false;
    }
    let mut rays = RAYS_OF_THREAD.take().unwrap_or_else(Rays::new);
    // SAFETY: the processor has the instructions.
    unsafe { rays.trace(tree, gang) };
    RAYS_OF_THREAD.set(Some(rays));
    true
}

/// The next `N` set bits of `rest`, which must have one. The last is repeated if there are too few.
#[inline(always)]
fn take<const N: usize>(rest: &mut u32) -> [usize; N] {
    let last = 1 << (31 - (*rest | 1).leading_zeros());
    std::array::from_fn(|_| {
        let ray = (*rest | last).trailing_zeros() as usize % RAYS;
        *rest &= rest.wrapping_sub(1);
        ray
    })
}

with_avx512! {
    fn load<T: bytemuck::Pod>(words: &[T]) -> __m512 {
        let words: &[u32] = &bytemuck::cast_slice(words)[..16];
        // SAFETY: the slice is as long as the vector.
        unsafe { _mm512_loadu_ps(words.as_ptr().cast()) }
    }

    fn bits(vector: __m512) -> [u32; 16] {
        // SAFETY: both are 64 bytes, of which any are valid.
        unsafe { std::mem::transmute(vector) }
    }

    /// The first three quarters of a vector.
    fn load_corners(corners: &[[f32; LANES]; 3]) -> __m512 {
        // SAFETY: the mask leaves out what lies past the array.
        unsafe { _mm512_maskz_loadu_ps(0x0fff, corners.as_ptr().cast()) }
    }

    /// Narrows a stretch of a ray to what lies between two planes at distances `a` and `b`.
    fn narrow(near: &mut __m512, far: &mut __m512, a: __m512, b: __m512) {
        *near = _mm512_max_ps(_mm512_min_ps(a, b), *near);
        *far = _mm512_min_ps(_mm512_max_ps(a, b), *far);
    }

    /// One stage of a sorting network: each key meets its counterpart in `others`, and the lanes of `larger` keep the larger.
    fn exchange(keys: __m512i, others: __m512i, larger: __mmask16) -> __m512i {
        _mm512_mask_max_epi32(_mm512_min_epi32(keys, others), larger, keys, others)
    }

    /// Sorts each half, from large to small, with a bitonic network.
    fn sort_halves(keys: __m512i) -> __m512i {
        let reversed = _mm512_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8);
        let keys = exchange(keys, _mm512_shuffle_epi32::<0xb1>(keys), 0x5555);
        let keys = exchange(keys, _mm512_shuffle_epi32::<0x1b>(keys), 0x3333);
        let keys = exchange(keys, _mm512_shuffle_epi32::<0xb1>(keys), 0x5555);
        let keys = exchange(keys, _mm512_permutexvar_epi32(reversed, keys), 0x0f0f);
        let keys = exchange(keys, _mm512_shuffle_epi32::<0x4e>(keys), 0x3333);
        exchange(keys, _mm512_shuffle_epi32::<0xb1>(keys), 0x5555)
    }

    /// From a vector for each of four rays, with a corner in each quarter, to one for each corner.
    fn by_corner([a, b, c, d]: [__m512; 4]) -> [__m512; 3] {
        let (low_ab, low_cd) = (_mm512_shuffle_f32x4::<0x44>(a, b), _mm512_shuffle_f32x4::<0x44>(c, d));
        let (high_ab, high_cd) = (_mm512_shuffle_f32x4::<0xee>(a, b), _mm512_shuffle_f32x4::<0xee>(c, d));
        [
            _mm512_shuffle_f32x4::<0x88>(low_ab, low_cd),
            _mm512_shuffle_f32x4::<0xdd>(low_ab, low_cd),
            _mm512_shuffle_f32x4::<0x88>(high_ab, high_cd),
        ]
    }

    /// rustc never fuses this, so an edge's two triangles get exactly opposite values.
    fn area(x: [__m512; 3], y: [__m512; 3], from: usize, to: usize) -> __m512 {
        _mm512_sub_ps(_mm512_mul_ps(x[from], y[to]), _mm512_mul_ps(y[from], x[to]))
    }

    /// The test of `triangles`, on corners in the rays' sheared space. It gives the lanes that are hit before
    /// their `lengths`, and the distance and the two weights of each hit.
    fn intersect([x, y, z]: [[__m512; 3]; 3], lengths: __m512) -> (__mmask16, [__m512; 3]) {
        let (w, u, v, zero) = (area(x, y, 1, 2), area(x, y, 2, 0), area(x, y, 0, 1), _mm512_setzero_ps());
        let covers = _mm512_cmp_ps_mask::<_CMP_GE_OQ>(_mm512_min_ps(_mm512_min_ps(w, u), v), zero)
            | _mm512_cmp_ps_mask::<_CMP_LE_OQ>(_mm512_max_ps(_mm512_max_ps(w, u), v), zero);
        let scale = _mm512_div_ps(_mm512_set1_ps(1.0), _mm512_add_ps(_mm512_add_ps(w, u), v));
        let (w, u, v) = (_mm512_mul_ps(w, scale), _mm512_mul_ps(u, scale), _mm512_mul_ps(v, scale));
        // An unused lane, or a triangle seen edge on, has a NaN here.
        let t = _mm512_fmadd_ps(w, z[0], _mm512_fmadd_ps(u, z[1], _mm512_mul_ps(v, z[2])));
        (_mm512_mask_cmp_ps_mask::<_CMP_LT_OQ>(_mm512_mask_cmp_ps_mask::<_CMP_GT_OQ>(covers, t, zero), t, lengths), [t, u, v])
    }

    /// The members of `xyz` in the order of each lane's sheared space, given which lanes end with x and with z.
    fn permuted([x, y, z]: [__m512; 3], is_x: __mmask16, is_z: __mmask16) -> [__m512; 3] {
        let last = _mm512_mask_blend_ps(is_z, _mm512_mask_blend_ps(is_x, y, x), z);
        [_mm512_mask_blend_ps(is_x, x, y), _mm512_mask_blend_ps(is_z, z, y), last]
    }
}

impl Words {
    with_avx512! {
        /// The word of one ray, in every lane.
        fn of(&self, ray: usize) -> __m512 {
            _mm512_set1_ps(f32::from_bits(self.0[ray]))
        }

        fn half(&self, half: usize) -> __m512 {
            load(&self.0[half * Gang::LANES..])
        }

        fn set_half(&mut self, half: usize, vector: __m512) {
            self.0[half * Gang::LANES..][..Gang::LANES].copy_from_slice(&bits(vector));
        }

        /// A bit for each ray whose word has the `kind` of child.
        fn rays_at(&self, kind: u32) -> u32 {
            let mut rays = 0;
            for half in 0..2 {
                let kinds = _mm512_and_epi32(_mm512_castps_si512(self.half(half)), _mm512_set1_epi32(DONE as i32));
                rays |= u32::from(_mm512_cmpeq_epi32_mask(kinds, _mm512_set1_epi32(kind as i32))) << (half * Gang::LANES);
            }
            rays
        }
    }
}

impl Rays {
    fn new() -> Box<Self> {
        let zeros = Words([0; _]);
        Box::new(Self {
            origin: [zeros; _],
            inverse: [zeros; _],
            axes: [zeros; _],
            sheared_origin: [zeros; _],
            shear: [zeros; _],
            hit: [zeros; _],
            limit: zeros,
            current: zeros,
            height: zeros,
            stacks: vec![Waiting { distances: [i32::MIN as u32; _], children: [DONE; _] }; RAYS],
        })
    }

    with_avx512! {
        fn trace(&mut self, tree: &WideTree, gang: &mut Gang) {
            let mut at_nodes = 0;
            for half in 0..2 {
                let wanted = self.start(half, &gang.inputs[half * RAY_WORDS..][..RAY_WORDS], gang.lanes as u16);
                match &tree.list {
                    Some(list) if wanted != 0 => self.test_list(tree, list, gang, half, wanted),
                    _ => at_nodes |= u32::from(wanted) << (half * Gang::LANES),
                }
            }
            let (mut at_blocks, mut at_shapes) = (0, 0);
            while at_nodes | at_blocks | at_shapes != 0 {
                let mut moved = at_nodes | at_blocks | at_shapes;
                while at_nodes != 0 {
                    self.visit_nodes(tree, take(&mut at_nodes));
                }
                while at_blocks != 0 {
                    self.test_blocks(tree, take(&mut at_blocks));
                }
                while at_shapes != 0 {
                    let [ray] = take(&mut at_shapes);
                    self.test_shape(tree, gang, ray, self.current.0[ray]);
                }
                while moved != 0 {
                    self.pop(tree, take::<1>(&mut moved)[0]);
                }
                (at_nodes, at_blocks, at_shapes) = (self.current.rays_at(0), self.current.rays_at(BLOCK), self.current.rays_at(SINGLE));
            }
            for (position, output) in gang.outputs[..2 * Hit::WORDS].iter_mut().enumerate() {
                output.copy_from_slice(&self.hit[position % Hit::WORDS].0[position / Hit::WORDS * Gang::LANES..][..Gang::LANES]);
            }
            if !tree.attributes.is_empty() {
                self.hit[1].0[Gang::LANES..RAYS].iter().for_each(|&primitive| tree.prefetch_attributes(primitive));
            }
        }

        /// Readies one ray of each of `lanes`, and returns those that can hit anything.
        fn start(&mut self, half: usize, ray: &[[u32; Gang::LANES]], lanes: __mmask16) -> __mmask16 {
            let (zero, one, least) = (_mm512_setzero_ps(), _mm512_set1_ps(1.0), _mm512_set1_ps(LEAST_COMPONENT));
            let length = load(&ray[6]);
            let mut wanted = _mm512_mask_cmp_ps_mask::<_CMP_GT_OQ>(lanes, length, zero);
            let [mut origin, mut direction, mut size, mut inverse] = [[zero; 3]; 4];
            for axis in 0..3 {
                (origin[axis], direction[axis]) = (load(&ray[axis]), load(&ray[3 + axis]));
                size[axis] = _mm512_abs_ps(direction[axis]);
                let is_tiny = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(size[axis], least);
                inverse[axis] = _mm512_div_ps(one, _mm512_mask_blend_ps(is_tiny, direction[axis], least));
                // The classes are the NaNs and the infinities.
                wanted &= !_mm512_fpclass_ps_mask::<0x99>(_mm512_mul_ps(origin[axis], inverse[axis]));
                self.origin[axis].set_half(half, origin[axis]);
                self.inverse[axis].set_half(half, inverse[axis]);
            }

            let is_z = _mm512_cmp_ps_mask::<_CMP_GT_OQ>(size[2], _mm512_max_ps(size[0], size[1]));
            let is_x = !is_z & _mm512_cmp_ps_mask::<_CMP_LE_OQ>(size[1], size[0]);
            let sheared = |xyz| permuted(xyz, is_x, is_z);
            let word = |bits: u32| _mm512_set1_ps(f32::from_bits(bits));
            let (axes, origin, direction, inverse) = (sheared([word(0), word(1), word(2)]), sheared(origin), sheared(direction), sheared(inverse)[2]);
            for axis in 0..3 {
                self.axes[axis].set_half(half, axes[axis]);
                self.sheared_origin[axis].set_half(half, origin[axis]);
                self.shear[axis].set_half(half, if axis < 2 { _mm512_mul_ps(direction[axis], inverse) } else { inverse });
            }
            self.hit[0].set_half(half, length);
            self.hit[1].set_half(half, word(Hit::NONE.primitive));
            self.limit.set_half(half, _mm512_mul_ps(length, _mm512_set1_ps(BOX_SLACK)));
            self.current.set_half(half, _mm512_maskz_mov_ps(!wanted, word(DONE)));
            self.height.set_half(half, word(WINDOW as u32));
            wanted
        }

        /// Pushes the children that each of two rays meets in its node.
        fn visit_nodes(&mut self, tree: &WideTree, rays: [usize; 2]) {
            let nodes = [&tree.nodes[self.current.0[rays[0]] as usize], &tree.nodes[self.current.0[rays[1]] as usize]];
            let (mut near, mut far) = (_mm512_setzero_ps(), _mm512_set1_ps(f32::INFINITY));
            for axis in 0..3 {
                let distances = |side: usize| {
                    let planes = load(&nodes[side].planes[2 * axis..]);
                    _mm512_mul_ps(_mm512_sub_ps(planes, self.origin[axis].of(rays[side])), self.inverse[axis].of(rays[side]))
                };
                let (a, b) = (distances(0), distances(1));
                narrow(&mut near, &mut far, _mm512_shuffle_f32x4::<0x44>(a, b), _mm512_shuffle_f32x4::<0xee>(a, b));
            }
            let limit = _mm512_mask_blend_ps(0xff00, self.limit.of(rays[0]), self.limit.of(rays[1]));
            let far = _mm512_min_ps(_mm512_mul_ps(far, _mm512_set1_ps(BOX_SLACK)), limit);
            let children = _mm512_castps_si512(load(&[nodes[0].children, nodes[1].children]));
            // The root is no node's child, so 0 marks an unused slot.
            let hits = _mm512_mask_cmp_ps_mask::<_CMP_LE_OQ>(_mm512_test_epi32_mask(children, children), near, far);

            // A key's low bits are its lane. Those of the children that are missed sort last.
            let (lanes, high_bits) = (_mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15), _mm512_set1_epi32(!15));
            let distances = _mm512_and_epi32(_mm512_castps_si512(near), high_bits);
            let keys = sort_halves(_mm512_mask_or_epi32(high_bits, hits, distances, lanes));
            let distances = bits(_mm512_castsi512_ps(_mm512_and_epi32(keys, high_bits)));
            let children = bits(_mm512_castsi512_ps(_mm512_permutexvar_epi32(keys, children)));
            let heights = [self.height.0[rays[0]], self.height.0[rays[1]]];
            for side in 0..2 {
                let (stack, top) = (&mut self.stacks[rays[side]], heights[side] as usize % DEPTH);
                stack.distances[top..top + 8].copy_from_slice(&distances[8 * side..][..8]);
                stack.children[top..top + 8].copy_from_slice(&children[8 * side..][..8]);
                self.height.0[rays[side]] = heights[side] + ((hits >> (8 * side)) as u8).count_ones();
            }
        }

        /// Tests each of four rays against the triangles of its block.
        fn test_blocks(&mut self, tree: &WideTree, rays: [usize; 4]) {
            let zero = _mm512_setzero_ps();
            let ([mut x, mut y, mut z], mut blocks, mut lengths) = ([[zero; 4]; 3], [0; 4], zero);
            for (quarter, &ray) in rays.iter().enumerate() {
                blocks[quarter] = self.current.0[ray] ^ BLOCK;
                let corners = &tree.blocks[blocks[quarter] as usize].corners;
                let along = |axis: usize| {
                    _mm512_sub_ps(load_corners(&corners[self.axes[axis].0[ray] as usize]), self.sheared_origin[axis].of(ray))
                };
                let depth = along(2);
                x[quarter] = _mm512_fnmadd_ps(depth, self.shear[0].of(ray), along(0));
                y[quarter] = _mm512_fnmadd_ps(depth, self.shear[1].of(ray), along(1));
                z[quarter] = _mm512_mul_ps(depth, self.shear[2].of(ray));
                lengths = _mm512_mask_blend_ps(15 << (4 * quarter), lengths, self.hit[0].of(ray));
            }
            let (hits, [t, u, v]) = intersect([by_corner(x), by_corner(y), by_corner(z)], lengths);
            let least = _mm512_mask_blend_ps(hits, lengths, t);
            let least = _mm512_min_ps(least, _mm512_permute_ps::<0xb1>(least));
            let least = _mm512_min_ps(least, _mm512_permute_ps::<0x4e>(least));
            let nearest = u32::from(_mm512_mask_cmp_ps_mask::<_CMP_EQ_OQ>(hits, t, least));

            let (t, u, v) = (bits(least), bits(u), bits(v));
            for (quarter, &ray) in rays.iter().enumerate() {
                let found = nearest >> (4 * quarter) & 15;
                let lane = found.trailing_zeros() % 4;
                let at = 4 * quarter + lane as usize;
                let hit = [t[4 * quarter], blocks[quarter] * LANES as u32 + lane, u[at], v[at]];
                self.keep(std::hint::select_unpredictable(found != 0, ray, RAYS), hit);
            }
        }

        /// Tests a ray in each lane against every primitive of a tiny scene.
        fn test_list(&mut self, tree: &WideTree, list: &List, gang: &Gang, half: usize, wanted: __mmask16) {
            let last_axes = _mm512_castps_si512(self.axes[2].half(half));
            let (is_x, is_z) = (_mm512_cmpeq_epi32_mask(last_axes, _mm512_set1_epi32(0)), _mm512_cmpeq_epi32_mask(last_axes, _mm512_set1_epi32(2)));
            let each = |words: &[Words; 3]| [words[0].half(half), words[1].half(half), words[2].half(half)];
            let (origin, inverse, shear) = (each(&self.origin), each(&self.inverse), each(&self.shear));
            let mut nearest = [self.hit[0].half(half), self.hit[1].half(half), shear[0], shear[0]];
            for triangle in 0..(list.triangles as usize).min(LIST_LEN) {
                let mut corners = [origin; 3];
                for corner in [0, 1, 2] {
                    let along = |axis: usize| _mm512_sub_ps(_mm512_set1_ps(list.corners[axis][corner][triangle]), origin[axis]);
                    let [x, y, depth] = permuted([along(0), along(1), along(2)], is_x, is_z);
                    corners[0][corner] = _mm512_fnmadd_ps(depth, shear[0], x);
                    corners[1][corner] = _mm512_fnmadd_ps(depth, shear[1], y);
                    corners[2][corner] = _mm512_mul_ps(depth, shear[2]);
                }
                let (hits, [t, u, v]) = intersect(corners, nearest[0]);
                let found = [t, _mm512_set1_ps(f32::from_bits(SINGLE | triangle as u32)), u, v];
                for word in 0..HIT_WORDS {
                    nearest[word] = _mm512_mask_blend_ps(hits & wanted, nearest[word], found[word]);
                }
            }
            for (words, nearest) in self.hit.iter_mut().zip(nearest) {
                words.set_half(half, nearest);
            }
            for (shape, bounds) in (list.triangles..).zip(&list.shapes) {
                let (mut near, mut far) = (_mm512_setzero_ps(), nearest[0]);
                for axis in 0..3 {
                    let distance = |plane: f32| _mm512_mul_ps(_mm512_sub_ps(_mm512_set1_ps(plane), origin[axis]), inverse[axis]);
                    narrow(&mut near, &mut far, distance(bounds.min[axis]), distance(bounds.max[axis]));
                }
                let mut rays = u32::from(_mm512_mask_cmp_ps_mask::<_CMP_LE_OQ>(wanted, near, _mm512_mul_ps(far, _mm512_set1_ps(BOX_SLACK))));
                while rays != 0 {
                    self.test_shape(tree, gang, half * Gang::LANES + take::<1>(&mut rays)[0], SINGLE | shape);
                }
            }
        }

        fn test_shape(&mut self, tree: &WideTree, gang: &Gang, number: usize, leaf: u32) {
            let word = |word: usize| f32::from_bits(gang.inputs[number / Gang::LANES * RAY_WORDS + word][number % Gang::LANES]);
            let (origin, direction) = (Vec3::new(word(0), word(1), word(2)), Vec3::new(word(3), word(4), word(5)));
            let ray = Ray { origin, direction, t_max: f32::from_bits(self.hit[0].0[number]) };
            if let Some(hit) = tree.intersect_single(leaf, &ray, number < Gang::LANES) {
                self.keep(number, [hit.t.to_bits(), hit.primitive, hit.u.to_bits(), hit.v.to_bits()]);
                self.hit[HIT_WORDS].0[number] = hit.instance;
            }
        }

        /// Makes `hit` the nearest of a ray.
        fn keep(&mut self, ray: usize, hit: [u32; HIT_WORDS]) {
            self.hit.iter_mut().zip(hit).for_each(|(words, word)| words.0[ray] = word);
            let limit = (f32::from_bits(hit[0]) * BOX_SLACK).to_bits();
            self.limit.0[ray] = std::hint::select_unpredictable(ray < Gang::LANES, (-1f32).to_bits(), limit);
        }

        /// Moves a ray on to the last waiting child that is within its limit. If a whole window is beyond it, the
        /// child below the window is visited, perhaps in vain.
        fn pop(&mut self, tree: &WideTree, ray: usize) {
            let (stack, height) = (&self.stacks[ray], self.height.0[ray]);
            let window = _mm512_castps_si512(load(&stack.distances[(height as usize).wrapping_sub(WINDOW) % DEPTH..]));
            let within = _mm512_cmple_epi32_mask(window, _mm512_castps_si512(self.limit.of(ray)));
            let height = height - 1 - within.leading_zeros();
            let child = stack.children[height as usize % DEPTH];
            (self.height.0[ray], self.current.0[ray]) = (height, child);
            let index = (child & !DONE) as usize;
            let (node, block) = (tree.nodes.as_ptr().wrapping_add(index), tree.blocks.as_ptr().wrapping_add(index));
            prefetch::<4>(std::hint::select_unpredictable(child < SINGLE, node.cast(), block.cast()));
        }
    }
}
