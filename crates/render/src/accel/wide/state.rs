//! What rays keep between the steps of their traversal, and the tests against nodes and leaves that read it.
//!
//! The tests have no branch that depends on the ray.

use fearless_simd::prelude::*;
use raywarp_kernel::{Data, Gang};

use super::blocks::{CHILDREN_ROW, TRIANGLES_ROW, WIDEST};
use super::stacks::ChildHits;
use super::unchecked::{Block, Row, RowColumn};
use super::vectors::Vector;
use crate::kernels::geometry::ray::{BOX_SLACK, LEAST_COMPONENT};
use crate::kernels::geometry::watertight::{self, EdgeFunctions};
use crate::kernels::geometry::{Hit, Ray};

/// The most rays that have a state at once.
pub const RAYS: usize = 512;

/// Is added to the number of a ray while it is inside an instance. Under that number the ray has a second stack and a second
/// [setup](AxisSetup), so it finds its first ones unchanged when it leaves.
pub const INSIDE: usize = RAYS;

/// All the numbers of rays, inside instances or not.
pub const NUMBERS: usize = RAYS + INSIDE;

/// The indices of `t` and `primitive` among the words of a [`Hit`].
pub const HIT_T: usize = 0;
pub const HIT_PRIMITIVE: usize = 1;

/// The least distance that a box is given. With its bits flipped for a far-first key, this is still a finite number.
const NEAREST_BOX: f32 = 1e-36;

/// The units in the last place that stretch any float by at least [`BOX_SLACK`].
const SLACK_ULPS: u32 = (2.0 * (BOX_SLACK - 1.0) / f32::EPSILON) as u32;

/// A word for each ray. The extra cache line puts one ray's words in different columns into different sets of
/// the cache.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Column(pub [u32; NUMBERS + WIDEST]);

impl Default for Column {
    fn default() -> Self {
        Self([0; _])
    }
}

impl Column {
    /// The words of the rays from number `first` on.
    #[inline(always)]
    pub fn load<S: Simd, V: Vector<S>>(&self, simd: S, first: usize) -> V {
        V::load(simd, &self.0[first..])
    }

    /// One ray's word, in every lane.
    #[inline(always)]
    fn splat<S: Simd, V: Vector<S>>(&self, simd: S, ray: usize) -> V {
        V::word(simd, self.0[ray % NUMBERS])
    }
}

/// The parts of a [`Ray`] that every step needs, for a ray in each lane.
#[derive(Clone, Copy)]
pub struct RayVector<V> {
    pub origin: [V; 3],
    direction: [V; 3],
    t_max: V,
    skip_reach: V,
}

impl<V> RayVector<V> {
    /// The same ray in every lane.
    #[inline(always)]
    pub fn splat<S: Simd>(simd: S, Ray { origin, direction, t_max, skip, .. }: &Ray) -> Self
    where
        V: Vector<S>,
    {
        let splat = V::splat;
        Self {
            origin: [splat(simd, origin.x), splat(simd, origin.y), splat(simd, origin.z)],
            direction: [splat(simd, direction.x), splat(simd, direction.y), splat(simd, direction.z)],
            t_max: splat(simd, *t_max),
            skip_reach: splat(simd, skip.reach),
        }
    }

    /// Loads the rays from `lane` on. `words` holds a gang's
    /// [`StaticRay`](crate::kernels::geometry::traversal::wide::StaticRay)s.
    #[inline(always)]
    pub fn load<S: Simd>(simd: S, words: &[[u32; Gang::LANES]], lane: usize) -> Self
    where
        V: Vector<S>,
    {
        let mut vectors = [V::word(simd, 0); 8];
        for (vector, words) in vectors.iter_mut().zip(&words[..8]) {
            *vector = V::load(simd, &words[lane..]);
        }
        let [x, y, z, dx, dy, dz, t_max, skip_reach] = vectors;
        Self { origin: [x, y, z], direction: [dx, dy, dz], t_max, skip_reach }
    }
}

/// What the box and triangle tests precompute for one axis of a ray. `T` holds a number, and `R` a row of a block.
#[derive(Clone, Copy, Default)]
pub struct AxisSetup<T, R> {
    /// The rows of a node that hold the planes which the ray meets first and last.
    pub near_row: R,
    pub far_row: R,
    /// A plane at `p` is at the distance `p * inverse + offset`, where the offset is rounded outwards.
    pub inverse: T,
    near_offset: T,
    far_offset: T,
    /// The triangle test permutes the axes so that the ray's dominant one is last. This is the row of a leaf
    /// that holds the coordinates on the permuted axis.
    pub vertex_row: R,
    /// The ray's origin on the permuted axis.
    pub origin: T,
    /// The shear's slope on the first two permuted axes, and the reciprocal of the direction on the last.
    pub shear: T,
}

impl<T, R> AxisSetup<T, R> {
    #[inline(always)]
    fn fields(&mut self) -> ([&mut T; 5], [&mut R; 3]) {
        let Self { near_row, far_row, inverse, near_offset, far_offset, vertex_row, origin, shear } = self;
        ([inverse, near_offset, far_offset, origin, shear], [near_row, far_row, vertex_row])
    }
}

/// The setup of a ray in each lane, with the rows as the bits of their numbers, and a bit for each ray that is finite.
#[inline(always)]
fn set_up<S: Simd, V: Vector<S>>(
    simd: S,
    RayVector { origin, direction, .. }: RayVector<V>,
) -> ([AxisSetup<V, V>; 3], u32) {
    let zero = V::word(simd, 0);
    let blank = AxisSetup {
        near_row: zero,
        far_row: zero,
        inverse: zero,
        near_offset: zero,
        far_offset: zero,
        vertex_row: zero,
        origin: zero,
        shear: zero,
    };
    let (mut axes, mut sum) = ([blank; 3], zero);
    for (axis, setup) in axes.iter_mut().enumerate() {
        let is_tiny = direction[axis].abs().simd_lt(LEAST_COMPONENT);
        let inverse = is_tiny.select(V::splat(simd, LEAST_COMPONENT), direction[axis]).recip();
        // The offsets are rounded before they cancel against the planes, so each is moved outwards by its error.
        let start = origin[axis] * inverse;
        let error = start.abs() * (2.0 * f32::EPSILON);
        let (lower, upper) = (V::word(simd, 2 * axis as u32), V::word(simd, 2 * axis as u32 + 1));
        setup.near_row = inverse.simd_lt(0.0).select(upper, lower);
        setup.far_row = inverse.simd_lt(0.0).select(lower, upper);
        (setup.inverse, setup.near_offset, setup.far_offset) = (inverse, -error - start, error - start);
        sum += error + direction[axis].abs();
    }
    let [x, y, z] = [direction[0].abs(), direction[1].abs(), direction[2].abs()];
    let is_z = z.simd_gt(x.max(y));
    let is_x = !is_z & y.simd_le(x);
    let rows = permute::<S, V>([zero, V::word(simd, 1), V::word(simd, 2)], is_x, is_z);
    let (origin, direction) = (permute::<S, V>(origin, is_x, is_z), permute::<S, V>(direction, is_x, is_z));
    let inverse = permute::<S, V>([axes[0].inverse, axes[1].inverse, axes[2].inverse], is_x, is_z)[2];
    let shear = [-direction[0] * inverse, -direction[1] * inverse, inverse];
    for (axis, setup) in axes.iter_mut().enumerate() {
        (setup.vertex_row, setup.origin, setup.shear) = (rows[axis], origin[axis], shear[axis]);
    }
    (axes, sum.simd_lt(f32::INFINITY).to_bitmask() as u32)
}

/// Moves the dominant axis to the end. It is x where `is_x`, z where `is_z`, and otherwise y.
#[inline(always)]
fn permute<S: Simd, V: Vector<S>>([x, y, z]: [V; 3], is_x: V::Mask, is_z: V::Mask) -> [V; 3] {
    [is_x.select(y, x), is_z.select(y, z), is_z.select(z, is_x.select(x, y))]
}

/// The states of all rays, as a structure of arrays.
#[derive(Default)]
pub struct State {
    pub axes: [AxisSetup<Column, RowColumn>; 3],
    /// The words of the closest [`Hit`] so far. A miss has the ray's `t_max` as its distance.
    pub hit: [Column; Hit::WORDS],
    /// The bits that are flipped in the distance of a box to give its key. They make a traversal visit far nodes first.
    key_flip: Column,
    /// The factor from the distance of a hit to the ray's new [limit](super::steps::Cursor::limit).
    pub limit_factor: Column,
    /// The reach of the ray's [`Skip`](crate::kernels::geometry::Skip).
    pub skip_reach: Column,
    /// For a ray inside an instance, the top that its stack had in the top-level BVH.
    pub outer_top: Column,
    /// The instance that the ray entered last.
    pub instance: Column,
}

/// A triangle in each lane, in the sheared space of the [`watertight`] test.
#[derive(Clone, Copy)]
pub struct Sheared<V> {
    /// The values of the edge functions. rustc never fuses them, so an edge's two triangles get exactly opposite ones.
    pub edges: [V; 3],
    pub depths: [V; 3],
}

/// Where rays hit triangles, for one pair in each lane.
#[derive(Clone, Copy)]
pub struct TriangleHits<M, V> {
    /// The lanes that have a hit.
    pub lanes: M,
    pub t: V,
    pub u: V,
    pub v: V,
}

impl<V> Sheared<V> {
    /// The hits at any positive distance, given the [normaliser](watertight::normaliser) of the edge functions.
    #[inline(always)]
    pub fn hits<S: Simd>(&self, normaliser: V) -> TriangleHits<V::Mask, V>
    where
        V: Vector<S>,
    {
        let ([w, u, v], t) = watertight::locate(self.edges, normaliser, self.depths);
        // The edge functions have exact signs, so these comparisons do the work of `EdgeFunctions::cover` in
        // fewer instructions. A triangle without area fails them, since its `t` is NaN.
        TriangleHits { lanes: w.min(u).min(v).simd_ge(0.0) & t.simd_gt(0.0), t, u, v }
    }
}

impl State {
    /// Prepares the rays from number `first` on to visit the root. Gives a bit for each ray that can hit
    /// anything, and their [limits](super::steps::Cursor::limit).
    #[inline(always)]
    pub fn start<S: Simd, V: Vector<S>>(
        &mut self,
        simd: S,
        first: usize,
        rays: RayVector<V>,
        any_hit: bool,
    ) -> (u32, V) {
        let (first, t_max) = (first % RAYS, rays.t_max);
        let has_length = t_max.simd_gt(0.0).to_bitmask() as u32;
        t_max.store(&mut self.hit[HIT_T].0[first..]);
        self.hit[HIT_PRIMITIVE].0[first..][..V::LEN].fill(Hit::NONE.primitive);
        if has_length == 0 {
            return (0, t_max);
        }
        let (mut axes, is_finite) = set_up(simd, rays);
        for (stored, setup) in self.axes.iter_mut().zip(&mut axes) {
            let ((columns, row_columns), (numbers, rows)) = (stored.fields(), setup.fields());
            for index in 0..columns.len() {
                numbers[index].store(&mut columns[index].0[first..]);
            }
            for index in 0..row_columns.len() {
                row_columns[index].set_all(first, *rows[index]);
            }
        }
        rays.skip_reach.store(&mut self.skip_reach.0[first..]);
        let flip = V::word(simd, if any_hit { i32::MAX as u32 } else { 0 });
        t_max.simd_ge(f32::MAX).select(flip, V::word(simd, 0)).store(&mut self.key_flip.0[first..]);
        self.limit_factor.0[first..][..V::LEN].fill(if any_hit { -1.0 } else { BOX_SLACK }.to_bits());
        (is_finite & has_length, t_max * BOX_SLACK)
    }

    /// Sets up the rays with these `numbers` for the inside of an instance, in whose space they are `transformed`. Gives a bit
    /// for each ray that has not overflowed there.
    #[inline(always)]
    pub fn enter<S: Simd, V: Vector<S>>(
        &mut self,
        simd: S,
        numbers: &[u32],
        transformed: RayVector<V>,
    ) -> u32 {
        let (mut axes, is_finite) = set_up(simd, transformed);
        for (lane, &ray) in (0..V::LEN).zip(numbers) {
            let ray = ray as usize % RAYS;
            for (stored, setup) in self.axes.iter_mut().zip(&mut axes) {
                let ((columns, row_columns), (numbers, rows)) = (stored.fields(), setup.fields());
                for index in 0..columns.len() {
                    columns[index].0[INSIDE + ray] = numbers[index][lane].to_bits();
                }
                for index in 0..row_columns.len() {
                    row_columns[index].set(INSIDE + ray, rows[index][lane].to_bits());
                }
            }
            self.key_flip.0[INSIDE + ray] = self.key_flip.0[ray];
        }
        is_finite
    }

    /// The children of a node whose boxes a ray hits before `limit`.
    #[inline(always)]
    pub fn test_node<S: Simd, V: Vector<S>>(&self, ray: u32, node: Block<S, V>, limit: f32) -> ChildHits<V> {
        let (ray, simd) = (ray as usize, node.simd);
        let [mut near, mut far] = [[V::word(simd, 0); 3]; 2];
        for (axis, setup) in self.axes.iter().enumerate() {
            let inverse: V = setup.inverse.splat(simd, ray);
            let offsets: [V; 2] = [setup.near_offset.splat(simd, ray), setup.far_offset.splat(simd, ray)];
            near[axis] = node.load(setup.near_row.get(ray)).mul_add(inverse, offsets[0]);
            far[axis] = node.load(setup.far_row.get(ray)).mul_add(inverse, offsets[1]);
        }
        let (least, limit) = (ints(V::splat(simd, NEAREST_BOX)), ints(V::splat(simd, limit)));
        let near = ints(near[0]).max(ints(near[1])).max(ints(near[2]).max(least));
        let far =
            (ints(far[0]).min(ints(far[1])).min(ints(far[2])) + ints(V::word(simd, SLACK_ULPS))).min(limit);
        let distances = (near ^ ints::<S, V>(self.key_flip.splat(simd, ray))).bitcast();
        ChildHits::new(near.simd_le(far).to_bitmask() as u16, distances, node.load(Row::new(CHILDREN_ROW)))
    }

    /// The first part of the test of a ray against the triangles of a leaf.
    #[inline(always)]
    pub fn shear_leaf<S: Simd, V: Vector<S>>(&self, ray: u32, leaf: Block<S, V>) -> Sheared<V> {
        let (ray, simd) = (ray as usize, leaf.simd);
        let [mut vertices, mut shear] = [[V::word(simd, 0); 3]; 2];
        for (axis, setup) in self.axes.iter().enumerate() {
            vertices[axis] = leaf.load(setup.vertex_row.get(ray)) - setup.origin.splat::<S, V>(simd, ray);
            shear[axis] = setup.shear.splat(simd, ray);
        }
        let ([x, y, z], triangles) = (vertices, leaf.load(Row::new(TRIANGLES_ROW)));
        let (x, y) =
            (by_triangle(z.mul_add(shear[0], x), triangles), by_triangle(z.mul_add(shear[1], y), triangles));
        Sheared { edges: EdgeFunctions::new(x, y).values(), depths: by_triangle(z * shear[2], triangles) }
    }

    /// The last part of that test, which gives the hits that are closer than the ray's closest so far.
    #[inline(always)]
    pub fn test_leaf<S: Simd, V: Vector<S>>(
        &self,
        ray: u32,
        triangles: &Sheared<V>,
        normaliser: V,
    ) -> TriangleHits<u32, V> {
        let TriangleHits { lanes, t, u, v } = triangles.hits(normaliser);
        let closest = f32::from_bits(self.hit[HIT_T].0[ray as usize % RAYS]);
        TriangleHits { lanes: (lanes & t.simd_lt(closest)).to_bitmask() as u32, t, u, v }
    }
}

/// Reads floats as signed integers, which compare with less latency. Positive floats keep their order, and
/// negative ones stay negative.
#[inline(always)]
fn ints<S: Simd, V: Vector<S>>(floats: V) -> <V::Bits as SimdInt<S>>::Signed {
    floats.to_bits().bitcast()
}

/// Turns a value for each vertex of a leaf into the values at each triangle's first, second and third vertex.
#[inline(always)]
fn by_triangle<S: Simd, V: Vector<S>>(values: V, triangles: V) -> [V; 3] {
    [values.permute::<0>(triangles), values.permute::<8>(triangles), values.permute::<16>(triangles)]
}
