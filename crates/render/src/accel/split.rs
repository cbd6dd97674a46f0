//! Finds the plane that divides a set of fragments best, by the surface area heuristic over bins.
//!
//! An object split sends each fragment whole to one side (Wald, "On fast Construction of SAH-based Bounding
//! Volume Hierarchies", 2007). A spatial split cuts those that cross the plane (Stich, Friedrich and
//! Dietrich, "Spatial Splits in Bounding Volume Hierarchies", 2009).

use glam::Vec3A;
use rayon::prelude::*;

use super::GRAIN;
use super::aabb::Aabb;
use super::fragment::{Fragment, cut};
use crate::kernels::geometry::primitive::Primitive;

/// A set is judged by about this many of its small fragments, evenly spread, and by all the large ones.
const SAMPLE: usize = 64;

/// The most small fragments that one of them stands for.
const MAX_STRIDE: usize = 63;

/// A fragment is large if it spans this share of the longest side of its set's box.
const LARGE: f32 = 1.0 / 8.0;

/// Equal bins along each axis of a box.
#[derive(Clone, Copy)]
pub struct Grid {
    origin: Vec3A,
    /// Bins a unit of length, or 0 on an axis with no extent.
    density: Vec3A,
    last: Vec3A,
}

impl Grid {
    #[inline]
    fn new(bounds: Aabb, bins: usize) -> Self {
        let size = bounds.size();
        let density = Vec3A::select(size.cmpgt(Vec3A::splat(1e-30)), bins as f32 / size, Vec3A::ZERO);
        Self { origin: bounds.min, density, last: Vec3A::splat(bins as f32 - 1.0) }
    }

    /// A point's place on each axis, in bins.
    #[inline]
    fn coordinates(&self, point: Vec3A) -> Vec3A {
        ((point - self.origin) * self.density).max(Vec3A::ZERO).min(self.last)
    }

    /// The bins that hold a point. Adding 1.5 × 2²³ rounds into the low bits, with no conversion.
    #[inline]
    fn bins(&self, point: Vec3A) -> [usize; 3] {
        let biased = self.coordinates(point) - 0.499 + 12_582_912.0;
        biased.to_array().map(|x| x.to_bits() as usize & 0xff)
    }

    #[inline]
    fn position(&self, axis: usize, boundary: usize) -> f32 {
        self.origin[axis] + boundary as f32 / self.density[axis]
    }
}

/// A plane between two bins, and the sides that it would make.
#[derive(Clone, Copy)]
pub struct Split {
    grid: Grid,
    pub axis: usize,
    /// The first bin above the plane.
    boundary: usize,
    pub cost: f32,
    pub bounds: [Aabb; 2],
    pub counts: [usize; 2],
}

impl Split {
    /// The plane's coordinate, in a spatial split.
    pub fn position(&self) -> f32 {
        self.grid.position(self.axis, self.boundary)
    }

    /// Whether a fragment goes below the plane, in an object split.
    #[inline]
    pub fn is_below(&self, fragment: &Fragment) -> bool {
        self.grid.bins(fragment.bounds().centre())[self.axis] < self.boundary
    }
}

/// For each axis and bin: a box, and how many fragments start and end there.
struct Bins<const N: usize> {
    bounds: [[Aabb; N]; 3],
    starts: [[u32; N]; 3],
    ends: [[u32; N]; 3],
}

impl<const N: usize> Bins<N> {
    /// Bins a sample of the fragments in `bounds`, in parallel if there are many. `add` takes a fragment and the
    /// number that it stands for. Minima and counts are exact, so the result does not depend on the threads.
    #[inline]
    fn of(fragments: &[Fragment], bounds: Aabb, add: impl Fn(&mut Self, &Fragment, u32) + Sync) -> Self {
        // An odd stride does not keep step with the two triangles of a quad.
        let stride = (fragments.len() / SAMPLE).min(MAX_STRIDE) | 1;
        let large = Vec3A::splat(LARGE * bounds.size().max_element());
        let serial = |fragments: &[Fragment]| {
            let mut bins = Self::empty();
            if stride == 1 {
                fragments.iter().for_each(|fragment| add(&mut bins, fragment, 1));
                return bins;
            }
            for run in fragments.chunks(stride) {
                let (mut small, mut last_small) = (run.len(), &run[0]);
                for fragment in run {
                    let Aabb { min, max } = fragment.bounds();
                    if (max - min).cmpgt(large).any() {
                        add(&mut bins, fragment, 1);
                        small -= 1;
                    } else {
                        last_small = fragment;
                    }
                }
                if small > 0 {
                    add(&mut bins, last_small, small as u32);
                }
            }
            bins
        };
        if fragments.len() <= 4 * GRAIN {
            return serial(fragments);
        }
        // Boxes keep rayon's nested frames small.
        let chunks = fragments.par_chunks(2 * GRAIN).map(|chunk| Box::new(serial(chunk)));
        *chunks.reduce(|| Box::new(Self::empty()), |bins, other| bins.merge(&other))
    }

    #[inline]
    fn empty() -> Self {
        Self { bounds: [[Aabb::EMPTY; N]; 3], starts: [[0; N]; 3], ends: [[0; N]; 3] }
    }

    fn merge(mut self: Box<Self>, other: &Self) -> Box<Self> {
        for axis in 0..3 {
            for bin in 0..N {
                self.grow(axis, bin, other.bounds[axis][bin]);
                self.starts[axis][bin] += other.starts[axis][bin];
                self.ends[axis][bin] += other.ends[axis][bin];
            }
        }
        self
    }

    #[inline]
    fn grow(&mut self, axis: usize, bin: usize, bounds: Aabb) {
        self.bounds[axis][bin] = self.bounds[axis][bin].union(bounds);
    }

    /// The cheapest plane with something on both sides, where a power-of-two `batch` of fragments costs as one.
    #[inline]
    fn best(&self, ends: &[[u32; N]; 3], grid: Grid, batch: usize) -> Option<Split> {
        let cost = |bounds: Aabb, count: u32| {
            let batches = (count + batch as u32 - 1) >> batch.trailing_zeros();
            if count == 0 { f32::INFINITY } else { bounds.half_area() * batches as f32 }
        };
        let mut best = (f32::INFINITY, 0, 0);
        for (axis, ends) in ends.iter().enumerate() {
            let (mut costs_above, mut bounds, mut count) = ([0.0; N], Aabb::EMPTY, 0);
            for bin in (1..N).rev() {
                (bounds, count) = (bounds.union(self.bounds[axis][bin]), count + ends[bin]);
                costs_above[bin] = cost(bounds, count);
            }
            (bounds, count) = (Aabb::EMPTY, 0);
            for bin in 0..N - 1 {
                (bounds, count) = (bounds.union(self.bounds[axis][bin]), count + self.starts[axis][bin]);
                let candidate = (cost(bounds, count) + costs_above[bin + 1], axis, bin + 1);
                best = std::hint::select_unpredictable(candidate.0 < best.0, candidate, best);
            }
        }
        let (cost, axis, boundary) = best;
        let (below, above) = self.bounds[axis].split_at(boundary);
        (boundary > 0).then(|| Split {
            grid,
            axis,
            boundary,
            cost,
            bounds: [below, above].map(|side| side.iter().copied().fold(Aabb::EMPTY, Aabb::union)),
            counts: [&self.starts[axis][..boundary], &ends[axis][boundary..]]
                .map(|side| side.iter().sum::<u32>() as usize),
        })
    }
}

/// The best object split of fragments that lie in `bounds` and have their centres in `centres`, if those do not all coincide.
pub fn object(fragments: &[Fragment], bounds: Aabb, centres: Aabb, batch: usize) -> Option<Split> {
    match fragments.len() {
        ..=6 => object_with::<4>(fragments, bounds, centres, batch),
        7..=32 => object_with::<8>(fragments, bounds, centres, batch),
        33..=256 => object_with::<16>(fragments, bounds, centres, batch),
        _ => object_with::<32>(fragments, bounds, centres, batch),
    }
}

#[inline(never)]
fn object_with<const N: usize>(
    fragments: &[Fragment],
    bounds: Aabb,
    centres: Aabb,
    batch: usize,
) -> Option<Split> {
    let grid = Grid::new(centres, N);
    let bins = Bins::<N>::of(fragments, bounds, |bins, fragment, weight| {
        for (axis, bin) in grid.bins(fragment.bounds().centre()).into_iter().enumerate() {
            bins.grow(axis, bin % N, fragment.bounds());
            bins.starts[axis][bin % N] += weight;
        }
    });
    bins.best(&bins.starts, grid, batch)
}

/// The best spatial split of fragments that lie in `bounds`.
pub fn spatial(
    fragments: &[Fragment],
    primitives: &[Primitive],
    bounds: Aabb,
    batch: usize,
) -> Option<Split> {
    match fragments.len() {
        ..=256 => spatial_with::<8>(fragments, primitives, bounds, batch),
        _ => spatial_with::<16>(fragments, primitives, bounds, batch),
    }
}

#[inline(never)]
fn spatial_with<const N: usize>(
    fragments: &[Fragment],
    primitives: &[Primitive],
    bounds: Aabb,
    batch: usize,
) -> Option<Split> {
    let grid = Grid::new(bounds, N);
    let bins = Bins::<N>::of(fragments, bounds, |bins, fragment, weight| {
        let (starts, ends) = (grid.bins(fragment.bounds().min), grid.bins(fragment.bounds().max));
        for axis in 0..3 {
            let (start, end, mut rest) = (starts[axis] % N, ends[axis] % N, fragment.bounds());
            for bin in start..end {
                let primitive = &primitives[fragment.primitive() as usize];
                let [below, above] = cut(primitive, rest, axis, grid.position(axis, bin + 1));
                bins.grow(axis, bin, below);
                rest = above;
            }
            bins.grow(axis, end, rest);
            bins.starts[axis][start] += weight;
            bins.ends[axis][end] += weight;
        }
    });
    bins.best(&bins.ends, grid, batch)
}
