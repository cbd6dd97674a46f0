//! Finds the plane that divides a set of references best, by the binned surface area heuristic (SAH).
//!
//! An object split sends each reference whole to one side (Wald, "On fast Construction of SAH-based Bounding
//! Volume Hierarchies", 2007). A spatial split cuts those that straddle the plane (Stich, Friedrich and
//! Dietrich, "Spatial Splits in Bounding Volume Hierarchies", 2009).

use glam::Vec3A;
use rayon::prelude::*;

use super::reference::{Reference, clip};
use crate::accel::aabb::Aabb;
use crate::accel::parallel::GRAIN;
use crate::kernels::geometry::primitive::Primitive;

/// Only about this many of a set's small references are binned, evenly spread. All of its large ones are.
const SAMPLE: usize = 64;

/// The most small references that one binned reference stands for.
const MAX_STRIDE: usize = 63;

/// A reference is large if it spans this fraction of the longest side of its set's box.
const LARGE: f32 = 1.0 / 8.0;

/// Equal bins along each axis of a box.
#[derive(Clone, Copy)]
pub struct Grid {
    origin: Vec3A,
    /// The bins in a unit of length, or 0 on an axis with no extent.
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

    /// A point's coordinates, in units of bins.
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

    /// Whether a reference goes below the plane, in an object split.
    #[inline]
    pub fn is_below(&self, reference: &Reference) -> bool {
        self.grid.bins(reference.bounds().centre())[self.axis] < self.boundary
    }
}

/// For each axis and bin, the bounds of what lies in it, and the numbers of references that start and end in it.
struct Bins<const N: usize> {
    bounds: [[Aabb; N]; 3],
    starts: [[u32; N]; 3],
    ends: [[u32; N]; 3],
}

impl<const N: usize> Bins<N> {
    /// Bins a sample of the references in `bounds`, in parallel if there are many. `add` takes a reference and the
    /// number that it stands for. Minima and counts are exact, so the result does not depend on the threads.
    #[inline]
    fn of(references: &[Reference], bounds: Aabb, add: impl Fn(&mut Self, &Reference, u32) + Sync) -> Self {
        // An odd stride samples both triangles of the quads in a mesh.
        let stride = (references.len() / SAMPLE).min(MAX_STRIDE) | 1;
        let large = Vec3A::splat(LARGE * bounds.size().max_element());
        let serial = |references: &[Reference]| {
            let mut bins = Self::empty();
            if stride == 1 {
                references.iter().for_each(|reference| add(&mut bins, reference, 1));
                return bins;
            }
            for run in references.chunks(stride) {
                let (mut small, mut last_small) = (run.len(), &run[0]);
                for reference in run {
                    let Aabb { min, max } = reference.bounds();
                    if (max - min).cmpgt(large).any() {
                        add(&mut bins, reference, 1);
                        small -= 1;
                    } else {
                        last_small = reference;
                    }
                }
                if small > 0 {
                    add(&mut bins, last_small, small as u32);
                }
            }
            bins
        };
        if references.len() <= 4 * GRAIN {
            return serial(references);
        }
        // Keeping the bins on the heap keeps rayon's nested stack frames small.
        let chunks = references.par_chunks(2 * GRAIN).map(|chunk| Box::new(serial(chunk)));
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

    /// The plane of least SAH cost that has references on both sides. `ends` counts the references that end in
    /// each bin.
    #[inline]
    fn best(&self, ends: &[[u32; N]; 3], grid: Grid) -> Option<Split> {
        let cost = |bounds: Aabb, count: u32| {
            if count == 0 { f32::INFINITY } else { bounds.half_area() * count as f32 }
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

/// The best object split of references that lie in `bounds` and have their centres in `centres`. There is none if all
/// centres coincide.
pub fn object(references: &[Reference], bounds: Aabb, centres: Aabb) -> Option<Split> {
    match references.len() {
        ..=6 => object_with::<4>(references, bounds, centres),
        7..=32 => object_with::<8>(references, bounds, centres),
        33..=256 => object_with::<16>(references, bounds, centres),
        _ => object_with::<32>(references, bounds, centres),
    }
}

#[inline(never)]
fn object_with<const N: usize>(references: &[Reference], bounds: Aabb, centres: Aabb) -> Option<Split> {
    let grid = Grid::new(centres, N);
    let bins = Bins::<N>::of(references, bounds, |bins, reference, weight| {
        for (axis, bin) in grid.bins(reference.bounds().centre()).into_iter().enumerate() {
            bins.grow(axis, bin % N, reference.bounds());
            bins.starts[axis][bin % N] += weight;
        }
    });
    bins.best(&bins.starts, grid)
}

/// The best spatial split of references that lie in `bounds`.
pub fn spatial(references: &[Reference], primitives: &[Primitive], bounds: Aabb) -> Option<Split> {
    match references.len() {
        ..=256 => spatial_with::<8>(references, primitives, bounds),
        _ => spatial_with::<16>(references, primitives, bounds),
    }
}

#[inline(never)]
fn spatial_with<const N: usize>(
    references: &[Reference],
    primitives: &[Primitive],
    bounds: Aabb,
) -> Option<Split> {
    let grid = Grid::new(bounds, N);
    let bins = Bins::<N>::of(references, bounds, |bins, reference, weight| {
        let (starts, ends) = (grid.bins(reference.bounds().min), grid.bins(reference.bounds().max));
        for axis in 0..3 {
            let (start, end, mut rest) = (starts[axis] % N, ends[axis] % N, reference.bounds());
            for bin in start..end {
                let primitive = &primitives[reference.primitive() as usize];
                let [below, above] = clip(primitive, rest, axis, grid.position(axis, bin + 1));
                bins.grow(axis, bin, below);
                rest = above;
            }
            bins.grow(axis, end, rest);
            bins.starts[axis][start] += weight;
            bins.ends[axis][end] += weight;
        }
    });
    bins.best(&bins.ends, grid)
}
