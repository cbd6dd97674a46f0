//! Tables of directional albedos, over the view's cosine and up to two roughnesses. The host fills them, and kernels read them.
//!
//! Entries are evenly spaced in the square roots of the cosine and of α, which both run from 0 to 1. Each
//! entry has one or more planes of four numbers.

use glam::{Vec2, Vec3, Vec4};
use rayon::prelude::*;

use super::lobes::{Microfacets, fresnel, reflect};

const COSINES: u32 = 24;
const ROWS: u32 = 16;

/// The two entries around a value, along one axis.
#[derive(Clone, Copy, Debug, Default)]
struct Axis {
    first: u32,
    step: u32,
    /// The weight of the second entry.
    weight: f32,
}

impl Axis {
    #[inline]
    fn new(value: f32, count: u32, step: u32) -> Self {
        let position = value.clamp(0.0, 1.0).sqrt() * (count - 1) as f32;
        let below = (position as u32).min(count - 2);
        Self { first: below * step, step, weight: position - below as f32 }
    }

    #[inline]
    fn blend(self, entry: impl Fn(u32) -> Vec4) -> Vec4 {
        entry(self.first).lerp(entry(self.first + self.step), self.weight)
    }

    /// Like [`Self::blend`], but reads only one entry if the table lacks this axis.
    #[inline]
    fn blend_rows(self, entry: impl Fn(u32) -> Vec4) -> Vec4 {
        let first = entry(self.first);
        if self.weight > 0.0 { first.lerp(entry(self.first + self.step), self.weight) } else { first }
    }
}

/// A table, narrowed down to the rows around some roughnesses.
#[derive(Clone, Copy, Debug)]
pub struct AlbedoTable {
    start: u32,
    planes: u32,
    inner: Axis,
    outer: Axis,
}

impl AlbedoTable {
    /// The table that begins at `start`. An α is `None` if the table was made for one value of it.
    #[inline]
    pub fn new(start: u32, planes: u32, inner: Option<f32>, outer: Option<f32>) -> Self {
        let row = COSINES * planes;
        let axis =
            |alpha: Option<f32>, step| alpha.map_or(Axis::default(), |alpha| Axis::new(alpha, ROWS, step));
        let outer = axis(outer, if inner.is_some() { ROWS * row } else { row });
        Self { start, planes, inner: axis(inner, row), outer }
    }

    /// One plane of the entry for a view.
    #[inline]
    pub fn at(self, tables: &[Vec4], plane: u32, cos: f32) -> Vec4 {
        let view = Axis::new(cos, COSINES, self.planes);
        self.across_rows(|row| view.blend(|column| tables[(row + column + plane) as usize]))
    }

    /// The value of a plane that is the same for all views.
    #[inline]
    pub fn for_any_view(self, tables: &[Vec4], plane: u32) -> Vec4 {
        self.across_rows(|row| tables[(row + plane) as usize])
    }

    #[inline]
    fn across_rows(self, entry: impl Fn(u32) -> Vec4) -> Vec4 {
        self.outer.blend_rows(|outer| self.inner.blend_rows(|inner| entry(self.start + outer + inner)))
    }
}

/// Fills a table. Each α has its `fixed` value, or else has a row for each of a range of values. `row` computes the entries
/// for an inner and an outer α.
pub fn tabulate<const PLANES: usize>(
    fixed: [Option<f32>; 2],
    row: impl Fn([f32; 2]) -> Vec<[Vec4; PLANES]> + Sync,
) -> Vec<Vec4> {
    let every = || Vec::from_iter((0..ROWS).map(|index| node(index, ROWS).max(Microfacets::MIN_ALPHA)));
    let [inner, outer] = fixed.map(|alpha| alpha.map_or_else(every, |alpha| vec![alpha]));
    let alphas =
        Vec::from_iter(outer.iter().flat_map(|&outer| inner.iter().map(move |&inner| [inner, outer])));
    alphas.par_iter().map(|&alphas| row(alphas).into_flattened()).collect::<Vec<_>>().concat()
}

/// The cosine or the α of one of the `count` entries along an axis.
fn node(index: u32, count: u32) -> f32 {
    (index as f32 / (count - 1) as f32).powi(2)
}

/// Computes each entry of a row from the direction towards its viewer.
pub fn for_each_view<T: Send>(entry: impl Fn(Vec3) -> T + Sync) -> Vec<T> {
    let view = |cos: f32| Vec3::new((1.0 - cos * cos).sqrt(), 0.0, cos);
    (0..COSINES).into_par_iter().map(|index| entry(view(node(index, COSINES).max(1e-4)))).collect()
}

/// The mean of a row over the hemisphere, weighted by the cosine.
pub fn mean(row: impl Iterator<Item = Vec4>) -> Vec4 {
    let weight = |index| node(index, COSINES).powf(1.5) * if index == COSINES - 1 { 0.5 } else { 1.0 };
    row.zip(0..).map(|(entry, index)| entry * weight(index)).sum::<Vec4>()
        / (0..COSINES).map(weight).sum::<f32>()
}

/// The mean of a function over the unit square.
pub fn integrate(function: impl Fn(Vec2) -> Vec4) -> Vec4 {
    // Two consecutive Fibonacci numbers make an even lattice.
    const POINTS: u32 = 987;
    const STEP: u32 = 610;
    let point = |index: u32| (Vec2::new(index as f32, (index * STEP % POINTS) as f32) + 0.5) / POINTS as f32;
    (0..POINTS).map(|index| function(point(index))).sum::<Vec4>() / POINTS as f32
}

/// What one visible facet of a boundary does to a ray.
pub struct Split {
    /// The cosine between the facet's normal and the viewer.
    pub cos: f32,
    /// The Fresnel reflectance of a dielectric at that cosine.
    pub reflectance: f32,
    pub reflected: Branch,
    pub refracted: Branch,
}

/// The reflected or the refracted ray of a [`Split`].
pub struct Branch {
    pub direction: Vec3,
    /// The fraction of the ray that the other facets do not shadow.
    pub shadowing: f32,
}

impl Split {
    /// Draws the facet by `uv`. Without `facets` the boundary is smooth.
    pub fn new(facets: Option<Microfacets>, to_viewer: Vec3, eta: f32, uv: Vec2) -> Self {
        let normal = facets.map_or(Vec3::Z, |facets| facets.sample(to_viewer, uv));
        let cos = to_viewer.dot(normal).max(0.0);
        let branch = |direction: Vec3, side: f32| {
            let shadowing = facets.map_or(1.0, |facets| facets.shadowing(to_viewer, direction));
            Branch { direction, shadowing: if direction.z * side > 0.0 { shadowing } else { 0.0 } }
        };
        Self {
            cos,
            reflectance: fresnel::dielectric(cos, eta),
            reflected: branch(reflect(to_viewer, normal, cos), 1.0),
            refracted: branch(fresnel::refract(to_viewer, normal, cos, eta), -1.0),
        }
    }

    /// The fraction of the ray that is reflected and gets away.
    pub fn returned(&self) -> f32 {
        self.reflectance * self.reflected.shadowing
    }

    /// The fraction of the ray that is refracted and gets away.
    pub fn transmitted(&self) -> f32 {
        (1.0 - self.reflectance) * self.refracted.shadowing
    }
}
