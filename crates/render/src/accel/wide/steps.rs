//! The steps of a traversal that change a ray's state: recording hits, and visiting analytic shapes and instances.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use fearless_simd::prelude::*;
use raywarp_kernel::Data;

use super::Bvh;
use super::blocks::{self, SINGLE, WIDEST};
use super::stacks::{StackMemory, Stacks};
use super::state::{HIT_T, INSIDE, NUMBERS, RAYS, RayVector, State, TriangleHits};
use super::unchecked::Block;
use super::vectors::Vector;
use crate::kernels::geometry::instance::Instance;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::{Hit, Ray, Skip};
use crate::kernels::shape;

/// The memory for the states and stacks of [`RAYS`] rays, which a thread reuses.
pub struct Scratch {
    state: State,
    stacks: StackMemory,
}

impl Scratch {
    /// Returns `old` if its stacks are large enough for `bvh`, and otherwise new memory.
    pub fn for_bvh(old: Option<Box<Self>>, bvh: &Bvh) -> Box<Self> {
        let stacks = if bvh.features.instances { NUMBERS } else { RAYS };
        old.filter(|old| old.stacks.suits(stacks, bvh.width, bvh.depth))
            .unwrap_or_else(|| Self::new(stacks, bvh))
    }

    #[cold]
    fn new(stacks: usize, bvh: &Bvh) -> Box<Self> {
        Box::new(Self { state: State::default(), stacks: StackMemory::new(stacks, bvh.width, bvh.depth) })
    }
}

/// How far one ray has come in its traversal.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    /// The ray's number in the [`State`], which may have [`INSIDE`] added.
    pub ray: u32,
    /// The child that the ray visits next.
    pub child: u32,
    /// The top of the ray's stack.
    pub top: u32,
    /// The distance beyond which boxes are culled. It is negative once an any-hit ray has its hit.
    pub limit: f32,
}

impl Cursor {
    #[inline(always)]
    pub fn is_in_instance(&self) -> bool {
        self.ray as usize >= INSIDE
    }
}

/// A BVH whose rows are vectors of type `V`, with the states and stacks of the rays in it.
pub struct Tracer<'a, S, V> {
    pub simd: S,
    pub bvh: &'a Bvh,
    /// The words of the BVH's blocks.
    pub words: &'a [u32],
    pub state: &'a mut State,
    pub stacks: Stacks<'a>,
    vector: PhantomData<V>,
}

impl<'a, S: Simd, V: Vector<S>> Tracer<'a, S, V> {
    #[inline(always)]
    pub fn new(simd: S, bvh: &'a Bvh, Scratch { state, stacks }: &'a mut Scratch) -> Self {
        assert!(bvh.width == V::LEN);
        Self { simd, bvh, words: bvh.words(), state, stacks: stacks.stacks(), vector: PhantomData }
    }

    /// Runs a loop in a function of its own, where all that it needs stays in registers.
    #[inline(never)]
    pub fn outlined(&mut self, job: impl FnOnce(Tracer<S, V>)) {
        self.simd.vectorize(
            #[inline(always)]
            || job(Tracer { state: self.state, stacks: self.stacks.reborrow(), ..*self }),
        )
    }

    /// The block with this number.
    #[inline(always)]
    pub fn block(&self, number: u32) -> Block<'a, S, V> {
        Block::new(self.simd, self.words, number)
    }

    /// Records the closest of a ray's `hits` in the leaf with the number `leaf`, and gives the ray's new limit.
    /// Returns `None` if the ray skips them all. There must be a hit. `world_ray` gives the ray in world space.
    #[inline(always)]
    pub fn record_closest(
        &mut self,
        number: u32,
        leaf: u32,
        hits: &TriangleHits<u32, V>,
        world_ray: impl Fn() -> Ray,
    ) -> Option<f32> {
        let (ray, mut lanes, TriangleHits { t, u, v, .. }) = (number as usize % RAYS, hits.lanes, hits);
        let mut skippable =
            lanes & t.simd_lt(f32::from_bits(self.state.skip_reach.0[ray])).to_bitmask() as u32;
        while skippable != 0 {
            std::hint::cold_path();
            let lane = skippable.trailing_zeros();
            let (local, instance) = self.in_current_space(number, world_ray());
            let triangle = blocks::triangle(self.words, V::LEN, leaf * V::LEN as u32 + lane);
            let is_along =
                (triangle.b - triangle.a).cross(triangle.c - triangle.a).dot(local.direction) > 0.0;
            if local.skip.contains(Skip::through(&triangle, instance, is_along)) {
                lanes ^= 1 << lane;
            }
            skippable &= skippable - 1;
        }
        if lanes == 0 {
            return None;
        }
        let closer =
            |a: usize, b: u32| select_unpredictable(t[b as usize % V::LEN] < t[a], b as usize % V::LEN, a);
        let mut lane = closer(lanes.trailing_zeros() as usize % V::LEN, 31 ^ lanes.leading_zeros());
        if lanes.count_ones() > 2 {
            std::hint::cold_path();
            lane = (0..V::LEN as u32).filter(|other| lanes >> other & 1 != 0).fold(lane, closer);
        }
        let primitive = leaf * V::LEN as u32 + lane as u32;
        Some(self.record(ray, Hit { t: t[lane], primitive, u: u[lane], v: v[lane], ..Hit::NONE }))
    }

    /// Makes `hit` the ray's closest, in the instance that the ray entered last, and gives the ray's new limit.
    #[inline(always)]
    fn record(&mut self, ray: usize, hit: Hit) -> f32 {
        let (mut words, factor) = ([0; Hit::WORDS], f32::from_bits(self.state.limit_factor.0[ray]));
        Hit { instance: self.state.instance.0[ray], ..hit }.encode(&mut words);
        for (column, word) in self.state.hit.iter_mut().zip(words) {
            column.0[ray] = word;
        }
        hit.t * factor
    }

    /// Transforms `world_ray` into the space that the ray with this number is in, and gives the instance of that space.
    #[inline(always)]
    fn in_current_space(&self, number: u32, world_ray: Ray) -> (Ray, Option<Instance>) {
        let inside = (number as usize).checked_sub(INSIDE);
        let instance = inside.map(|ray| self.bvh.instances[self.state.instance.0[ray] as usize]);
        (instance.map_or(world_ray, |instance| instance.transform.to_object.ray(&world_ray)), instance)
    }

    /// The primitive of a child that is an instance or an analytic shape.
    #[inline(always)]
    fn single(&self, child: u32) -> &'a Primitive {
        &self.bvh.singles[(child ^ SINGLE) as usize]
    }

    /// Whether a child that is no block is an instance, and not an analytic shape.
    #[inline(always)]
    pub fn is_instance(&self, child: u32) -> bool {
        self.single(child).kind() == Primitive::INSTANCE
    }

    /// Tests a ray against the analytic shape that is its child.
    #[inline(always)]
    pub fn visit_shape(&mut self, cursor: &mut Cursor, world_ray: Ray) {
        let (ray, single) = (cursor.ray as usize % RAYS, self.single(cursor.child));
        let t_max = f32::from_bits(self.state.hit[HIT_T].0[ray]);
        let (local, instance) = self.in_current_space(cursor.ray, Ray { t_max, ..world_ray });
        let t_min = local.skip.t_min(single, instance);
        if let Some(hit) = shape::intersect(single, cursor.child, &local, t_min, &self.bvh.features) {
            cursor.limit = self.record(ray, hit);
        }
    }

    /// Takes up to a vector of rays into the instances that are their children, where the root is their next child. A ray that
    /// overflows in its instance's space stays outside. `world_ray` gives the ray with a number, in world space.
    #[inline(always)]
    pub fn enter_instances(&mut self, cursors: &mut [Cursor], world_ray: impl Fn(u32) -> Ray) {
        let (mut numbers, mut words) = ([0; WIDEST], [[0; WIDEST]; 8]);
        for (lane, cursor) in (0..V::LEN).zip(&*cursors) {
            let (ray, index) = (cursor.ray as usize % RAYS, self.single(cursor.child).face);
            let local = self.bvh.instances[index as usize].transform.to_object.ray(&world_ray(cursor.ray));
            for axis in 0..3 {
                words[axis][lane] = local.origin[axis].to_bits();
                words[3 + axis][lane] = local.direction[axis].to_bits();
            }
            (numbers[lane], self.state.instance.0[ray], self.state.outer_top.0[ray]) =
                (cursor.ray, index, cursor.top);
        }
        let transformed = RayVector::<V>::load(self.simd, &words, 0);
        let is_finite = self.state.enter(self.simd, &numbers[..cursors.len()], transformed);
        for (_, cursor) in cursors.iter_mut().enumerate().filter(|(lane, _)| is_finite >> lane & 1 != 0) {
            let ray = cursor.ray as usize % RAYS;
            let child = self.bvh.instances[self.state.instance.0[ray] as usize].root;
            *cursor = Cursor {
                ray: (INSIDE + ray) as u32,
                child,
                top: self.stacks.bottom(INSIDE + ray),
                ..*cursor
            };
        }
    }

    /// Takes a ray out of an instance in which it has nothing left to visit.
    #[inline(always)]
    pub fn leave_instance(&self, cursor: &mut Cursor) {
        cursor.ray %= RAYS as u32;
        cursor.top = self.state.outer_top.0[cursor.ray as usize];
    }
}
