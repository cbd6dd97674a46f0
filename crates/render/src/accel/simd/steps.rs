//! The steps of one ray through the tree. Those that most rays take have no branch that depends on the ray.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use fearless_simd::prelude::*;
use raywarp_kernel::Data;

use super::blocks::{self, CHILDREN_ROW, ROWS, SINGLE, TRIANGLES_ROW, WIDEST};
use super::stacks::{DONE, Met, OwnedStacks, StacksMut};
use super::vectors::Vector;
use crate::kernels::geometry::instance::Instance;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::ray::{BOX_SLACK, LEAST_COMPONENT};
use crate::kernels::geometry::wide::WideTree;
use crate::kernels::geometry::{Hit, Ray, Skip, analytic};

/// The most rays that are searched together.
pub const RAYS: usize = 512;

/// The least distance that a box is given. Flipped, it is still finite.
const NEAREST_BOX: f32 = 1e-36;

/// The steps from one float to the next that stretch it by at least [`BOX_SLACK`].
const SLACK_STEPS: u32 = (2.0 * (BOX_SLACK - 1.0) / f32::EPSILON) as u32;

/// A word for each ray. The extra line puts the words of one ray into different sets of the cache.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Words(pub [u32; RAYS + WIDEST]);

/// What the tests of boxes and triangles need to know of a ray, for each axis.
pub type Aim<T> = [[T; 3]; 8];
/// The first words of the rows of the planes that the ray meets first, and last.
pub const NEAR_ROW: usize = 0;
pub const FAR_ROW: usize = 7;
/// A plane at `p` is at the distance `p * inverse + offset`.
pub const INVERSE: usize = 1;
const NEAR_OFFSET: usize = 2;
const FAR_OFFSET: usize = 3;
/// The sheared space of the triangle test: the first word of each axis' row, ending with the axis along which the
/// ray moves fastest; the origin along them; and the two slopes and the last axis' inverse.
pub const AXIS_ROW: usize = 4;
pub const ORIGIN: usize = 5;
pub const SHEAR: usize = 6;

/// What rays keep between their steps.
pub struct State {
    pub aim: Aim<Words>,
    /// The nearest [`Hit`] so far. Without one, its distance is the ray's length.
    pub hit: [Words; Hit::WORDS],
    /// The bits that are flipped in the distance of a box to give its key.
    flip: Words,
    /// From the distance of a hit to the limit.
    stretch: Words,
    /// That of its [`Skip`].
    pub reach: Words,
    /// For a ray within an instance, where the top was in the world's tree, and otherwise 0; and that instance.
    outer_top: Words,
    instance: Words,
}

/// That, and their stacks.
pub struct Rays {
    state: State,
    stacks: OwnedStacks,
}

impl Rays {
    /// `old`, unless its stacks are too small for `tree`.
    pub fn for_tree(old: Option<Box<Self>>, tree: &WideTree) -> Box<Self> {
        old.filter(|old| old.stacks.suit(tree.width, tree.depth)).unwrap_or_else(|| Self::new(tree))
    }

    #[cold]
    fn new(tree: &WideTree) -> Box<Self> {
        let zeros = Words([0; _]);
        let (aim, hit) = ([[zeros; _]; _], [zeros; _]);
        Box::new(Self {
            state: State {
                aim,
                hit,
                flip: zeros,
                stretch: zeros,
                reach: zeros,
                outer_top: zeros,
                instance: zeros,
            },
            stacks: OwnedStacks::new(RAYS, tree.width, tree.depth),
        })
    }
}

/// Where a ray stands.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub ray: u32,
    /// What it visits next.
    pub child: u32,
    /// That of its stack.
    pub top: u32,
    /// The farthest distance at which a box is of interest. It is negative once the ray has ended.
    pub limit: f32,
}

/// A triangle in each lane, in the space where that lane's ray is the z axis. The test follows Woop, Benthin and Wald,
/// "Watertight Ray/Triangle Intersection", 2013.
#[derive(Clone, Copy)]
pub struct Sheared<S, V> {
    /// Twice the area that the ray makes with the edge opposite each corner.
    areas: [V; 3],
    pub z: [V; 3],
    simd: PhantomData<S>,
}

impl<S: Simd, V: Vector<S>> Sheared<S, V> {
    /// From the coordinates of the three corners.
    #[inline(always)]
    pub fn new(x: [V; 3], y: [V; 3], z: [V; 3]) -> Self {
        // rustc never fuses these, so an edge's two triangles get exactly opposite values.
        let areas = [x[1] * y[2] - y[1] * x[2], x[2] * y[0] - y[2] * x[0], x[0] * y[1] - y[0] * x[1]];
        Self { areas, z, simd: PhantomData }
    }

    /// Whether any ray's line meets its triangle.
    #[inline(always)]
    pub fn may_cover(&self) -> bool {
        let [w, u, v] = self.areas;
        (w.min(u).min(v).simd_ge(0.0) | w.max(u).max(v).simd_le(0.0)).any_true()
    }

    /// What turns the areas into weights.
    #[inline(always)]
    pub fn scale(&self) -> V {
        (self.areas[0] + self.areas[1] + self.areas[2]).recip()
    }

    /// The lanes in which the ray meets the triangle, however far away, and its `t`, `u` and `v` there.
    #[inline(always)]
    pub fn cover(&self, scale: V) -> (V::Mask, [V; 3]) {
        let ([w, u, v], z) = (self.areas, self.z);
        let (w, u, v) = (w * scale, u * scale, v * scale);
        // A triangle without area, or one seen edge on, has a NaN here.
        let t = w.mul_add(z[0], u.mul_add(z[1], v * z[2]));
        (w.min(u).min(v).simd_ge(0.0) & t.simd_gt(0.0), [t, u, v])
    }
}

/// What a ray found in a leaf: a bit for each triangle that it hit, and where.
#[derive(Clone, Copy)]
pub struct Found<V> {
    pub lanes: u32,
    pub t: V,
    pub u: V,
    pub v: V,
}

/// Rays in a tree whose rows are vectors of type `V`.
pub struct Search<'a, S, V> {
    pub simd: S,
    pub tree: &'a WideTree,
    pub words: &'a [u32],
    pub state: &'a mut State,
    pub stacks: StacksMut<'a>,
    vector: PhantomData<V>,
}

impl<'a, S: Simd, V: Vector<S>> Search<'a, S, V> {
    #[inline(always)]
    pub fn new(simd: S, tree: &'a WideTree, rays: &'a mut Rays) -> Self {
        assert!(tree.width == V::LEN);
        let Rays { state, stacks } = rays;
        Self { simd, tree, words: tree.words(), state, stacks: stacks.borrow(), vector: PhantomData }
    }

    /// Runs a loop in a function of its own, where all that it needs stays in registers.
    #[inline(never)]
    pub fn apart(&mut self, job: impl FnOnce(Search<S, V>)) {
        self.simd.vectorize(
            #[inline(always)]
            || job(Search { state: self.state, stacks: self.stacks.reborrow(), ..*self }),
        )
    }

    /// The aim of a ray in each lane, and a bit for each that is made of numbers.
    #[inline(always)]
    fn aim(&self, origin: [V; 3], direction: [V; 3]) -> (Aim<V>, u32) {
        let (zero, row) = (V::word(self.simd, 0), V::word(self.simd, V::LEN as u32));
        let (mut aim, mut sum) = ([[zero; 3]; 8], zero);
        for axis in 0..3 {
            let is_tiny = direction[axis].abs().simd_lt(LEAST_COMPONENT);
            let inverse = is_tiny.select(V::splat(self.simd, LEAST_COMPONENT), direction[axis]).recip();
            // The offsets are rounded before they cancel against the planes, so each leans outwards.
            let start = origin[axis] * inverse;
            let error = start.abs() * (2.0 * f32::EPSILON);
            let [lower, upper] = [0, 1].map(|side| V::word(self.simd, ((2 * axis + side) * V::LEN) as u32));
            aim[NEAR_ROW][axis] = inverse.simd_lt(0.0).select(upper, lower);
            aim[FAR_ROW][axis] = inverse.simd_lt(0.0).select(lower, upper);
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
    /// each lane. Returns a bit for each that can hit anything, and their limits.
    #[inline(always)]
    pub fn start(
        &mut self,
        first: usize,
        [x, y, z, dx, dy, dz, length, reach, ..]: [V; Ray::WORDS],
        any_hit: bool,
    ) -> (u32, V) {
        let (first, wanted) = (first % RAYS, length.simd_gt(0.0).to_bitmask() as u32);
        length.store(&mut self.state.hit[0].0[first..]);
        self.state.hit[1].0[first..][..V::LEN].fill(Hit::NONE.primitive);
        if wanted == 0 {
            return (0, length);
        }
        let (aim, valid) = self.aim([x, y, z], [dx, dy, dz]);
        for (words, vector) in self.state.aim.as_flattened_mut().iter_mut().zip(aim.as_flattened()) {
            vector.store(&mut words.0[first..]);
        }
        reach.store(&mut self.state.reach.0[first..]);
        let flip = V::word(self.simd, if any_hit { i32::MAX as u32 } else { 0 });
        length.simd_ge(f32::MAX).select(flip, V::word(self.simd, 0)).store(&mut self.state.flip.0[first..]);
        self.state.stretch.0[first..][..V::LEN].fill(if any_hit { -1.0 } else { BOX_SLACK }.to_bits());
        if self.tree.features.instances {
            self.state.outer_top.0[first..][..V::LEN].fill(0);
        }
        (valid & wanted, length * BOX_SLACK)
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

    /// One part of the aims of the rays from number `first` on.
    #[inline(always)]
    pub fn aims(&self, first: usize, part: usize, axis: usize) -> V {
        V::load(self.simd, &self.state.aim[part][axis].0[first..])
    }

    /// The row from word `first` on of the block with this number.
    ///
    /// # Safety
    /// The tree has that block, and `first` is below `ROWS * V::LEN` by at least `V::LEN`.
    #[inline(always)]
    unsafe fn row(&self, block: u32, first: usize) -> V {
        let start = block as usize * ROWS * V::LEN + first;
        // SAFETY: the caller's promise.
        V::load(self.simd, unsafe { self.words.get_unchecked(start..start + V::LEN) })
    }

    /// The row of a block that some part of a ray's aim names.
    ///
    /// # Safety
    /// The tree has that block, and the ray has been started in this search.
    #[inline(always)]
    unsafe fn aimed_row(&self, ray: usize, block: u32, part: usize, axis: usize) -> V {
        // SAFETY: `aim` names only rows of planes and of corners.
        unsafe { self.row(block, self.state.aim[part][axis].0[ray] as usize) }
    }

    /// # Safety
    /// The tree has that block, and the ray has been started in this search.
    #[inline(always)]
    pub unsafe fn test_node(&self, ray: u32, block: u32, limit: f32) -> Met<V> {
        let ray = ray as usize % RAYS;
        let [mut near, mut far] = [[V::word(self.simd, 0); 3]; 2];
        for axis in 0..3 {
            // SAFETY: the caller's promise.
            let planes = unsafe {
                (self.aimed_row(ray, block, NEAR_ROW, axis), self.aimed_row(ray, block, FAR_ROW, axis))
            };
            let inverse = self.of(ray, INVERSE, axis);
            near[axis] = planes.0.mul_add(inverse, self.of(ray, NEAR_OFFSET, axis));
            far[axis] = planes.1.mul_add(inverse, self.of(ray, FAR_OFFSET, axis));
        }
        let (least, limit) = (ints(V::splat(self.simd, NEAREST_BOX)), ints(V::splat(self.simd, limit)));
        let near = ints(near[0]).max(ints(near[1])).max(ints(near[2]).max(least));
        let far = (ints(far[0]).min(ints(far[1])).min(ints(far[2])) + ints(V::word(self.simd, SLACK_STEPS)))
            .min(limit);
        let (met, flip) = (near.simd_le(far).to_bitmask() as u32, V::word(self.simd, self.state.flip.0[ray]));
        // SAFETY: likewise.
        Met::of(met, (near ^ ints(flip)).bitcast(), unsafe { self.row(block, CHILDREN_ROW * V::LEN) })
    }

    /// The first half of the test of a ray against the triangles of a leaf.
    ///
    /// # Safety
    /// The tree has that block, and the ray has been started in this search.
    #[inline(always)]
    pub unsafe fn shear_leaf(&self, ray: u32, block: u32) -> Sheared<S, V> {
        let (ray, mut corners) = (ray as usize % RAYS, [V::word(self.simd, 0); 3]);
        for (axis, along) in corners.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            *along = unsafe { self.aimed_row(ray, block, AXIS_ROW, axis) } - self.of(ray, ORIGIN, axis);
        }
        // SAFETY: likewise.
        let ([x, y, depth], lanes) = (corners, unsafe { self.row(block, TRIANGLES_ROW * V::LEN) });
        let x = by_corner(depth.mul_add(self.of(ray, SHEAR, 0), x), lanes);
        let y = by_corner(depth.mul_add(self.of(ray, SHEAR, 1), y), lanes);
        Sheared::new(x, y, by_corner(depth * self.of(ray, SHEAR, 2), lanes))
    }

    /// The second half, given the [scale](Sheared::scale).
    #[inline(always)]
    pub fn test_leaf(&self, ray: u32, triangles: &Sheared<S, V>, scale: V) -> Found<V> {
        let (is_hit, [t, u, v]) = triangles.cover(scale);
        let length = f32::from_bits(self.state.hit[0].0[ray as usize % RAYS]);
        Found { lanes: (is_hit & t.simd_lt(length)).to_bitmask() as u32, t, u, v }
    }

    /// Makes the nearest of what a ray found in the leaf at `cursor` its nearest hit, unless it skips all of them, and
    /// gives its new limit. It has found something. `given` is the ray in world space.
    #[inline(always)]
    pub fn keep_found(&mut self, cursor: Cursor, found: &Found<V>, given: impl Fn() -> Ray) -> f32 {
        let (ray, block, Found { t, u, v, .. }) = (cursor.ray as usize % RAYS, cursor.child, found);
        let mut lanes = found.lanes;
        let mut near = lanes & t.simd_lt(f32::from_bits(self.state.reach.0[ray])).to_bitmask() as u32;
        while near != 0 {
            std::hint::cold_path();
            let lane = near.trailing_zeros();
            let (local, instance) = self.localise(ray, given());
            let triangle = blocks::triangle(self.words, V::LEN, block * V::LEN as u32 + lane);
            let is_along =
                (triangle.b - triangle.a).cross(triangle.c - triangle.a).dot(local.direction) > 0.0;
            if local.skip.names(Skip::through(&triangle, instance, is_along)) {
                lanes ^= 1 << lane;
            }
            near &= near - 1;
        }
        if lanes == 0 {
            return cursor.limit;
        }
        let nearer =
            |a: usize, b: u32| select_unpredictable(t[b as usize % V::LEN] < t[a], b as usize % V::LEN, a);
        let mut lane = nearer(lanes.trailing_zeros() as usize % V::LEN, 31 ^ lanes.leading_zeros());
        if lanes.count_ones() > 2 {
            std::hint::cold_path();
            lane = (0..V::LEN as u32).filter(|other| lanes >> other & 1 != 0).fold(lane, nearer);
        }
        let primitive = block * V::LEN as u32 + lane as u32;
        self.keep(
            ray,
            Hit { t: t[lane], primitive, u: u[lane], v: v[lane], instance: self.state.instance.0[ray] },
        )
    }

    /// A ray that is `given` in world space, in the space of the tree that it is in, and the instance that it is in.
    #[inline(always)]
    fn localise(&self, ray: usize, given: Ray) -> (Ray, Option<Instance>) {
        let is_inside = self.tree.features.instances && self.state.outer_top.0[ray] != 0;
        let instance = is_inside.then(|| self.tree.instances[self.state.instance.0[ray] as usize]);
        (instance.map_or(given, |instance| instance.entrance.local(&given)), instance)
    }

    #[inline(always)]
    fn keep(&mut self, ray: usize, hit: Hit) -> f32 {
        let (mut words, stretch) = ([0; Hit::WORDS], f32::from_bits(self.state.stretch.0[ray]));
        hit.encode(&mut words);
        for (field, word) in self.state.hit.iter_mut().zip(words) {
            field.0[ray] = word;
        }
        hit.t * stretch
    }

    /// Visits one of the tree's singles, or with [`DONE`] leaves an instance. `given` is the ray in world space.
    /// Returns false if the ray has ended.
    #[inline(always)]
    pub fn visit_other(&mut self, cursor: &mut Cursor, given: impl Fn() -> Ray) -> bool {
        let (ray, child, tree) = (cursor.ray as usize % RAYS, cursor.child, self.tree);
        let is_inside = tree.features.instances && self.state.outer_top.0[ray] != 0;
        if child == DONE {
            if !is_inside || cursor.limit < 0.0 {
                return false;
            }
            cursor.top = std::mem::take(&mut self.state.outer_top.0[ray]);
            return self.turn(ray, &given());
        }
        let single = &tree.singles[(child ^ SINGLE) as usize];
        if single.kind() == Primitive::INSTANCE {
            let instance = &tree.instances[single.face as usize];
            if self.turn(ray, &instance.entrance.local(&given())) {
                (self.state.outer_top.0[ray], self.state.instance.0[ray]) = (cursor.top, single.face);
                cursor.top = self.stacks.nest(cursor.top, instance.root);
            }
            return true;
        }
        let (local, instance) =
            self.localise(ray, Ray { t_max: f32::from_bits(self.state.hit[0].0[ray]), ..given() });
        let least = local.skip.least_distances(single, instance);
        if let Some(hit) = analytic::intersect(single, child, &local, least, &tree.features) {
            cursor.limit = self.keep(ray, Hit { instance: self.state.instance.0[ray], ..hit });
        }
        true
    }

    /// Goes on with `other`, which is the same ray in another space, unless it has overflowed there.
    #[inline(always)]
    fn turn(&mut self, ray: usize, other: &Ray) -> bool {
        let [x, y, z, dx, dy, dz, ..] = self.spread(other);
        let (aim, valid) = self.aim([x, y, z], [dx, dy, dz]);
        if valid != 0 {
            for (words, vector) in self.state.aim.as_flattened_mut().iter_mut().zip(aim.as_flattened()) {
                words.0[ray] = vector[0].to_bits();
            }
        }
        valid != 0
    }
}

/// As signed integers, positive floats keep their order and negative ones stay negative, and they compare sooner.
#[inline(always)]
fn ints<S: Simd, V: Vector<S>>(floats: V) -> <V::Bits as SimdInt<S>>::Signed {
    floats.to_bits().bitcast()
}

/// The value at the first corner of each triangle, at the second and at the third.
#[inline(always)]
fn by_corner<S: Simd, V: Vector<S>>(values: V, triangles: V) -> [V; 3] {
    [values.permute::<0>(triangles), values.permute::<8>(triangles), values.permute::<16>(triangles)]
}
