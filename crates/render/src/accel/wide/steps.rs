//! The steps of a traversal that change a ray's state: recording hits, and visiting analytic shapes and instances.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use fearless_simd::prelude::*;
use raywarp_kernel::Data;

use super::Bvh;
use super::blocks::{self, SINGLE};
use super::stacks::{DONE, StackMemory, Stacks};
use super::state::{HIT_T, RAYS, RayVector, State, TriangleHits};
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
        old.filter(|old| old.stacks.suits(bvh.width, bvh.depth)).unwrap_or_else(|| Self::new(bvh))
    }

    #[cold]
    fn new(bvh: &Bvh) -> Box<Self> {
        Box::new(Self { state: State::default(), stacks: StackMemory::new(RAYS, bvh.width, bvh.depth) })
    }
}

/// How far one ray has come in its traversal.
#[derive(Clone, Copy)]
pub struct Cursor {
    /// The ray's number in the [`State`].
    pub ray: u32,
    /// The child that the ray visits next.
    pub child: u32,
    /// The top of the ray's stack.
    pub top: u32,
    /// The distance beyond which boxes are culled. It is negative once an any-hit ray has its hit.
    pub limit: f32,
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

    /// Calls [`State::start`].
    #[inline(always)]
    pub fn start(&mut self, first: usize, rays: RayVector<V>, any_hit: bool) -> (u32, V) {
        self.state.start(self.simd, first, rays, any_hit, self.bvh.features.instances)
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
        ray: u32,
        leaf: u32,
        hits: &TriangleHits<u32, V>,
        world_ray: impl Fn() -> Ray,
    ) -> Option<f32> {
        let (ray, mut lanes, TriangleHits { t, u, v, .. }) = (ray as usize % RAYS, hits.lanes, hits);
        let mut skippable =
            lanes & t.simd_lt(f32::from_bits(self.state.skip_reach.0[ray])).to_bitmask() as u32;
        while skippable != 0 {
            std::hint::cold_path();
            let lane = skippable.trailing_zeros();
            let (local, instance) = self.in_current_space(ray, world_ray());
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

    #[inline(always)]
    fn is_in_instance(&self, ray: usize) -> bool {
        self.bvh.features.instances && self.state.outer_top.0[ray] != 0
    }

    /// Transforms `world_ray` into the space that the ray with this number is in, and gives the instance of that space.
    #[inline(always)]
    fn in_current_space(&self, ray: usize, world_ray: Ray) -> (Ray, Option<Instance>) {
        let instance =
            self.is_in_instance(ray).then(|| self.bvh.instances[self.state.instance.0[ray] as usize]);
        (instance.map_or(world_ray, |instance| instance.transform.to_object.ray(&world_ray)), instance)
    }

    /// Visits a child that is not a block: tests an analytic shape, enters an instance, or with [`DONE`] leaves
    /// one. Returns false if the traversal is over. `world_ray` gives the ray in world space.
    #[inline(always)]
    pub fn visit_other(&mut self, cursor: &mut Cursor, world_ray: impl Fn() -> Ray) -> bool {
        let (ray, child, bvh) = (cursor.ray as usize % RAYS, cursor.child, self.bvh);
        if child == DONE {
            if !self.is_in_instance(ray) || cursor.limit < 0.0 {
                return false;
            }
            cursor.top = std::mem::take(&mut self.state.outer_top.0[ray]);
            return self.state.change_space::<S, V>(self.simd, ray, &world_ray());
        }
        let single = &bvh.singles[(child ^ SINGLE) as usize];
        if single.kind() == Primitive::INSTANCE {
            let instance = &bvh.instances[single.face as usize];
            if self.state.change_space::<S, V>(
                self.simd,
                ray,
                &instance.transform.to_object.ray(&world_ray()),
            ) {
                (self.state.outer_top.0[ray], self.state.instance.0[ray]) = (cursor.top, single.face);
                cursor.top = self.stacks.nest(cursor.top, instance.root);
            }
            return true;
        }
        let t_max = f32::from_bits(self.state.hit[HIT_T].0[ray]);
        let (local, instance) = self.in_current_space(ray, Ray { t_max, ..world_ray() });
        if let Some(hit) =
            shape::intersect(single, child, &local, local.skip.t_min(single, instance), &bvh.features)
        {
            cursor.limit = self.record(ray, hit);
        }
        true
    }
}
