//! The steps of one ray through the tree. Those that most rays take have no branch that depends on the ray.
//!
//! A ray's stack is not kept in order. It holds a 16-bit key for the distance to each child's box, and the ray goes on
//! to the nearest of the top eight, which one instruction finds.
//!
//! A step's loads are kept apart from its stores, so that a caller can make those of several rays first. Virtual machines
//! often forbid a load to pass a store whose address is unknown, and the steps could then not overlap.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use fearless_simd::prelude::*;
use fearless_simd::{u16x8, u32x8};
use raywarp_kernel::Data;

use super::blocks::{CHILDREN_ROW, LEAF, SINGLE, TRIANGLES_ROW, WIDEST, block};
use super::vectors::{KEY_SHIFT, Vector, WINDOW, least_key};
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::ray::{BOX_SLACK, LEAST_COMPONENT};
use crate::kernels::geometry::wide::WideTree;
use crate::kernels::geometry::{Hit, Ray, analytic};

/// The most rays that are searched together.
pub const RAYS: usize = 512;

/// The child of a ray that has nothing left to visit in its tree.
pub const DONE: u32 = LEAF | SINGLE;

/// The key of the entries below the bottom of a stack, which is beyond every distance.
const FLOOR: u16 = u16::MAX;
const FLOOR_LEN: usize = WINDOW + 1;

/// A word for each ray. The extra line puts the words of one ray into different sets of the cache.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Words(pub [u32; RAYS + WIDEST]);

/// What the tests of boxes and triangles need to know of a ray, for each axis.
type Aim<T> = [[T; 3]; 7];
/// 0 if the ray meets a box's lower plane first, and otherwise the words to the row of upper ones.
const NEAR_ROW: usize = 0;
/// A plane at `p` is at the distance `p * inverse + offset`.
const INVERSE: usize = 1;
const NEAR_OFFSET: usize = 2;
const FAR_OFFSET: usize = 3;
/// The sheared space of the triangle test: the first word of each axis' row, ending with the axis along which the
/// ray moves fastest; the origin along them; and the two slopes and the last axis' inverse.
const AXIS_ROW: usize = 4;
const ORIGIN: usize = 5;
const SHEAR: usize = 6;

/// What rays keep between their steps.
pub struct State {
    aim: Aim<Words>,
    /// The nearest [`Hit`] so far. Without one, its distance is the ray's length.
    pub hit: [Words; Hit::WORDS],
    /// The farthest distance at which a box is of interest. It is negative once a ray has ended.
    limit: Words,
    /// From the distance of a hit to the limit.
    stretch: Words,
    /// The position above the top of the ray's stack.
    top: Words,
    /// For a ray within an instance, where the top was in the world's tree, and otherwise 0; and that instance.
    outer_top: Words,
    instance: Words,
}

/// That, and their stacks.
pub struct Rays {
    state: State,
    /// The entries of each stack.
    stack_len: usize,
    keys: Vec<u16>,
    children: Vec<u32>,
}

impl Rays {
    /// `old`, unless its stacks are too small for `tree`.
    pub fn for_tree(old: Option<Box<Self>>, tree: &WideTree) -> Box<Self> {
        // A node's children end at most `width + WINDOW` entries above where it lay, and entries only move down.
        let entries = (tree.width + WINDOW) * tree.depth + 2 * (FLOOR_LEN + 1) + tree.width;
        old.filter(|old| old.stack_len >= entries).unwrap_or_else(|| Self::new(entries))
    }

    #[cold]
    fn new(entries: usize) -> Box<Self> {
        // With an odd number of lines, the stacks fall into different sets of the cache.
        let (zeros, stack_len) = (Words([0; _]), (entries.div_ceil(32) | 1) * 32);
        Box::new(Self {
            state: State {
                aim: [[zeros; _]; _],
                hit: [zeros; _],
                limit: zeros,
                stretch: zeros,
                top: zeros,
                outer_top: zeros,
                instance: zeros,
            },
            stack_len,
            keys: vec![FLOOR; RAYS * stack_len],
            children: vec![0; RAYS * stack_len],
        })
    }
}

/// The children of a node that a ray meets, at the front of their vectors.
#[derive(Clone, Copy)]
pub struct Met<V> {
    distances: V,
    children: V,
    count: u32,
    /// The top of the ray's stack before they are pushed.
    top: u32,
}

/// The nearest hit in a leaf.
#[derive(Clone, Copy, Default)]
pub struct Found {
    /// Infinite if there is none. Otherwise its lowest bits are the triangle's lane.
    pub key: f32,
    pub t: f32,
    pub u: f32,
    pub v: f32,
}

/// Rays in a tree whose rows are vectors of type `V`.
pub struct Search<'a, S, V> {
    pub simd: S,
    pub tree: &'a WideTree,
    pub words: &'a [u32],
    pub state: &'a mut State,
    stack_len: usize,
    keys: &'a mut [u16],
    children: &'a mut [u32],
    vector: PhantomData<V>,
}

impl<'a, S: Simd, V: Vector<S>> Search<'a, S, V> {
    #[inline(always)]
    pub fn new(simd: S, tree: &'a WideTree, rays: &'a mut Rays) -> Self {
        let Rays { state, stack_len, keys, children } = rays;
        Self {
            simd,
            tree,
            words: tree.words(),
            state,
            stack_len: *stack_len,
            keys,
            children,
            vector: PhantomData,
        }
    }

    /// Runs a loop in a function of its own, where all that it needs stays in registers.
    #[inline(never)]
    pub fn apart(&mut self, job: impl FnOnce(Search<S, V>)) {
        self.simd.vectorize(
            #[inline(always)]
            || {
                // Equal lengths let one check of a position serve both.
                let children = &mut self.children[..self.keys.len()];
                job(Search { state: self.state, keys: self.keys, children, ..*self })
            },
        )
    }

    /// The aim of a ray in each lane, and a bit for each that is made of numbers.
    #[inline(always)]
    fn aim(&self, origin: [V; 3], direction: [V; 3]) -> (Aim<V>, u32) {
        let (zero, row) = (V::word(self.simd, 0), V::word(self.simd, V::LEN as u32));
        let (mut aim, mut sum) = ([[zero; 3]; 7], zero);
        for axis in 0..3 {
            let is_tiny = direction[axis].abs().simd_lt(LEAST_COMPONENT);
            let inverse = is_tiny.select(V::splat(self.simd, LEAST_COMPONENT), direction[axis]).recip();
            // The offsets are rounded before they cancel against the planes, so each leans outwards.
            let start = origin[axis] * inverse;
            let error = start.abs() * (2.0 * f32::EPSILON);
            aim[NEAR_ROW][axis] = inverse.simd_lt(0.0).select(row, zero);
            (aim[INVERSE][axis], aim[NEAR_OFFSET][axis], aim[FAR_OFFSET][axis]) =
                (inverse, -error - start, error - start);
            sum += error + direction[axis].abs();
        }
        let [x, y, z] = [direction[0].abs(), direction[1].abs(), direction[2].abs()];
        let is_z = z.simd_gt(x.max(y));
        let is_x = !is_z & y.simd_le(x);
        let rows = [zero, row, V::word(self.simd, 2 * V::LEN as u32)];
        for (part, [x, y, z]) in [(AXIS_ROW, rows), (ORIGIN, origin), (SHEAR, direction)] {
            aim[part] = [is_x.select(y, x), is_z.select(y, z), is_z.select(z, is_x.select(x, y))];
        }
        let inverse = is_z.select(aim[INVERSE][2], is_x.select(aim[INVERSE][0], aim[INVERSE][1]));
        aim[SHEAR] = [-aim[SHEAR][0] * inverse, -aim[SHEAR][1] * inverse, inverse];
        (aim, sum.simd_lt(f32::INFINITY).to_bitmask() as u32)
    }

    /// Readies the rays from number `first` on, which are about to visit the root, from the words of a [`Ray`] in
    /// each lane. Returns a bit for each that can hit anything.
    #[inline(always)]
    pub fn start(
        &mut self,
        first: usize,
        [x, y, z, dx, dy, dz, length]: [V; Ray::WORDS],
        any_hit: bool,
    ) -> u32 {
        let (first, wanted) = (first % RAYS, length.simd_gt(0.0).to_bitmask() as u32);
        length.store(&mut self.state.hit[0].0[first..]);
        self.state.hit[1].0[first..][..V::LEN].fill(Hit::NONE.primitive);
        if wanted == 0 {
            return 0;
        }
        let (aim, valid) = self.aim([x, y, z], [dx, dy, dz]);
        for (words, vector) in self.state.aim.as_flattened_mut().iter_mut().zip(aim.as_flattened()) {
            vector.store(&mut words.0[first..]);
        }
        (length * BOX_SLACK).store(&mut self.state.limit.0[first..]);
        self.state.stretch.0[first..][..V::LEN].fill(if any_hit { -1.0 } else { BOX_SLACK }.to_bits());
        for (lane, top) in (0..).zip(&mut self.state.top.0[first..][..V::LEN]) {
            *top = (first as u32 + lane) * self.stack_len as u32 + FLOOR_LEN as u32;
        }
        if self.tree.features.instances {
            self.state.outer_top.0[first..][..V::LEN].fill(0);
        }
        valid & wanted
    }

    /// The words of a ray, each in every lane.
    #[inline(always)]
    pub fn spread(&self, ray: &Ray) -> [V; Ray::WORDS] {
        let (mut words, mut vectors) = ([0; Ray::WORDS], [V::word(self.simd, 0); Ray::WORDS]);
        ray.encode(&mut words);
        for (vector, word) in vectors.iter_mut().zip(words) {
            *vector = V::word(self.simd, word);
        }
        vectors
    }

    #[inline(always)]
    fn of(&self, ray: usize, part: usize, axis: usize) -> V {
        V::word(self.simd, self.state.aim[part][axis].0[ray])
    }

    /// The distances to the planes of a node's children that the ray meets first along an axis, and last.
    #[inline(always)]
    fn slab(&self, ray: usize, node: &[u32], axis: usize) -> (V, V) {
        let (planes, near_row) =
            (&node[2 * axis * V::LEN..], self.state.aim[NEAR_ROW][axis].0[ray] as usize & V::LEN);
        let inverse = self.of(ray, INVERSE, axis);
        (
            V::load(self.simd, &planes[near_row..]).mul_add(inverse, self.of(ray, NEAR_OFFSET, axis)),
            V::load(self.simd, &planes[near_row ^ V::LEN..]).mul_add(inverse, self.of(ray, FAR_OFFSET, axis)),
        )
    }

    #[inline(always)]
    pub fn test_node(&self, ray: usize, child: u32) -> Met<V> {
        let (ray, node) = (ray % RAYS, block(self.words, V::LEN, child));
        let (x, y, z) = (self.slab(ray, node, 0), self.slab(ray, node, 1), self.slab(ray, node, 2));
        let near = x.0.max(y.0).max(z.0.max(0.0));
        let far = (x.1.min(y.1).min(z.1) * BOX_SLACK).min(f32::from_bits(self.state.limit.0[ray]));
        let (met, children) =
            (near.simd_le(far).to_bitmask() as u32, V::load(self.simd, &node[CHILDREN_ROW * V::LEN..]));
        Met {
            distances: near.pack(met),
            children: children.pack(met),
            count: met.count_ones(),
            top: self.state.top.0[ray],
        }
    }

    #[inline(always)]
    pub fn push(&mut self, ray: usize, met: Met<V>) {
        let entries = met.top as usize..met.top as usize + V::LEN;
        met.distances.store_keys(&mut self.keys[entries.clone()]);
        met.children.store(&mut self.children[entries]);
        self.state.top.0[ray % RAYS] = met.top + met.count;
    }

    /// A leaf's corners along one axis of the ray's sheared space, before the shear.
    #[inline(always)]
    fn along(&self, ray: usize, leaf: &[u32], axis: usize) -> V {
        let row = self.state.aim[AXIS_ROW][axis].0[ray] as usize & (3 * V::LEN);
        V::load(self.simd, &leaf[row..]) - self.of(ray, ORIGIN, axis)
    }

    /// Tests each ray against the triangles of its leaf, as do Woop, Benthin and Wald, "Watertight Ray/Triangle
    /// Intersection", 2013. Each part is done for all rays in turn, since it must wait for the one before.
    #[inline(always)]
    pub fn test_leaves<const N: usize>(&self, rays: &[u32; N], children: &[u32; N]) -> [Found; N] {
        let (zero, numbers) = (V::word(self.simd, 0), V::count_from(self.simd, 0).to_bits());
        let ([mut depths, mut triangles, mut scales, mut keys, mut distances], mut areas) =
            ([[zero; N]; 5], [[zero; 3]; N]);
        for each in 0..N {
            let (ray, leaf) = (rays[each] as usize % RAYS, block(self.words, V::LEN, children[each]));
            let (depth, lanes) =
                (self.along(ray, leaf, 2), V::load(self.simd, &leaf[TRIANGLES_ROW * V::LEN..]));
            let x = by_corner(depth.mul_add(self.of(ray, SHEAR, 0), self.along(ray, leaf, 0)), lanes);
            let y = by_corner(depth.mul_add(self.of(ray, SHEAR, 1), self.along(ray, leaf, 1)), lanes);
            // rustc never fuses these, so an edge's two triangles get exactly opposite values.
            areas[each] = [x[1] * y[2] - y[1] * x[2], x[2] * y[0] - y[2] * x[0], x[0] * y[1] - y[0] * x[1]];
            (depths[each], triangles[each]) = (depth * self.of(ray, SHEAR, 2), lanes);
        }
        for (scale, [w, u, v]) in scales.iter_mut().zip(areas) {
            *scale = (w + u + v).recip();
        }
        for each in 0..N {
            let (z, [w, u, v]) = (by_corner(depths[each], triangles[each]), &mut areas[each]);
            (*w, *u, *v) = (*w * scales[each], *u * scales[each], *v * scales[each]);
            // A triangle without area, or one seen edge on, has a NaN here.
            let t = w.mul_add(z[0], u.mul_add(z[1], *v * z[2]));
            let length = f32::from_bits(self.state.hit[0].0[rays[each] as usize % RAYS]);
            let is_hit = w.min(*u).min(*v).simd_ge(0.0) & t.simd_gt(0.0) & t.simd_lt(length);
            let key =
                V::from_bits(t.to_bits() & V::word(self.simd, !(V::LEN as u32 - 1)).to_bits() | numbers);
            (distances[each], keys[each]) = (t, is_hit.select(key, V::splat(self.simd, f32::INFINITY)));
        }
        for step in 0..V::LEN.ilog2() {
            let partners = V::from_bits(numbers ^ V::word(self.simd, 1 << step).to_bits());
            for key in &mut keys {
                *key = key.min(key.permute::<0>(partners));
            }
        }
        let mut found = [Found::default(); N];
        for each in 0..N {
            let (key, t, [_, u, v]) = (keys[each], distances[each], areas[each]);
            found[each] = Found {
                key: key[0],
                t: t.permute::<0>(key)[0],
                u: u.permute::<0>(key)[0],
                v: v.permute::<0>(key)[0],
            };
        }
        found
    }

    /// Makes what a ray found in a leaf its nearest hit.
    #[inline(always)]
    pub fn keep_found(&mut self, ray: usize, child: u32, Found { key, t, u, v }: Found) {
        let primitive = (child ^ LEAF) * V::LEN as u32 + key.to_bits() % V::LEN as u32;
        self.keep(ray % RAYS, Hit { t, primitive, u, v, instance: self.state.instance.0[ray % RAYS] });
    }

    #[inline(always)]
    fn keep(&mut self, ray: usize, hit: Hit) {
        let mut words = [0; Hit::WORDS];
        hit.encode(&mut words);
        self.state.limit.0[ray] = (hit.t * f32::from_bits(self.state.stretch.0[ray])).to_bits();
        for (field, word) in self.state.hit.iter_mut().zip(words) {
            field.0[ray] = word;
        }
    }

    /// Visits one of the tree's singles, or with [`DONE`] leaves an instance. `given` is the ray in world space.
    /// Returns false if the ray has ended.
    #[inline(always)]
    pub fn visit_other(&mut self, ray: usize, child: u32, given: impl Fn() -> Ray) -> bool {
        let (ray, tree) = (ray % RAYS, self.tree);
        let is_inside = tree.features.instances && self.state.outer_top.0[ray] != 0;
        if child == DONE {
            if !is_inside || (self.state.limit.0[ray] as i32) < 0 {
                return false;
            }
            self.state.top.0[ray] = std::mem::take(&mut self.state.outer_top.0[ray]);
            return self.turn(ray, &given());
        }
        let single = &tree.singles[(child ^ SINGLE) as usize];
        if single.kind() == Primitive::INSTANCE {
            let (instance, top) = (&tree.instances[single.face as usize], self.state.top.0[ray] as usize);
            if self.turn(ray, &instance.entrance.local(&given())) {
                // The instance's tree gets a stack of its own, on top of the world's.
                self.keys[top..][..FLOOR_LEN].fill(FLOOR);
                (self.keys[top + FLOOR_LEN], self.children[top + FLOOR_LEN]) = (0, instance.root);
                (self.state.top.0[ray], self.state.outer_top.0[ray]) =
                    ((top + FLOOR_LEN + 1) as u32, top as u32);
                self.state.instance.0[ray] = single.face;
            }
            return true;
        }
        let (instance, world) =
            (self.state.instance.0[ray], Ray { t_max: f32::from_bits(self.state.hit[0].0[ray]), ..given() });
        let local = if is_inside { tree.instances[instance as usize].entrance.local(&world) } else { world };
        if let Some(hit) = analytic::intersect(single, child, &local, &tree.features) {
            self.keep(ray, Hit { instance, ..hit });
        }
        true
    }

    /// Goes on with `other`, which is the same ray in another space, unless it has overflowed there.
    #[inline(always)]
    fn turn(&mut self, ray: usize, other: &Ray) -> bool {
        let [x, y, z, dx, dy, dz, _] = self.spread(other);
        let (aim, valid) = self.aim([x, y, z], [dx, dy, dz]);
        if valid != 0 {
            for (words, vector) in self.state.aim.as_flattened_mut().iter_mut().zip(aim.as_flattened()) {
                words.0[ray] = vector[0].to_bits();
            }
        }
        valid != 0
    }

    /// Takes the child to visit next off the stack, which is [`DONE`] if none is within the ray's limit.
    #[inline(always)]
    pub fn pop(&mut self, ray: usize) -> u32 {
        let ray = ray % RAYS;
        let (mut top, limit) = (self.state.top.0[ray], self.state.limit.0[ray] as i32 >> KEY_SHIFT);
        loop {
            let start = top.wrapping_sub(FLOOR_LEN as u32) as usize;
            let entries = start..start + FLOOR_LEN;
            let (keys, children) = (&mut self.keys[entries.clone()], &mut self.children[entries]);
            let window = u16x8::from_slice(self.simd, &keys[1..]);
            let (key, position) = least_key(self.simd, window.to_array());
            let is_beyond = key as i32 > limit;
            // The whole window is beyond the limit, and there are entries below it.
            if select_unpredictable(is_beyond, keys[0], FLOOR) != FLOOR {
                std::hint::cold_path();
                top -= WINDOW as u32;
                continue;
            }
            let child = children[1 + position];
            // The top entry takes its place.
            let is_taken = u16x8::from_fn(self.simd, |lane| lane as u16).simd_eq(position as u16);
            is_taken.select(u16x8::splat(self.simd, keys[WINDOW]), window).store_slice(&mut keys[1..]);
            let is_taken = u32x8::from_fn(self.simd, |lane| lane as u32).simd_eq(position as u32);
            let window = u32x8::from_slice(self.simd, &children[1..]);
            is_taken
                .select(u32x8::splat(self.simd, children[WINDOW]), window)
                .store_slice(&mut children[1..]);
            self.state.top.0[ray] = top - 1;
            return select_unpredictable(is_beyond, DONE, child);
        }
    }
}

/// The value at the first corner of each triangle, at the second and at the third.
#[inline(always)]
fn by_corner<S: Simd, V: Vector<S>>(values: V, triangles: V) -> [V; 3] {
    [values.permute::<0>(triangles), values.permute::<8>(triangles), values.permute::<16>(triangles)]
}
