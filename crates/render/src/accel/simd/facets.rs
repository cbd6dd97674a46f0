//! Prepares a [tiny](crate::kernels::geometry::tiny) scene.

use glam::{DVec3, Vec3};
use raywarp_kernel::{Spec, Table};

use crate::accel::fragment;
use crate::kernels::geometry::Skip;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::tiny::{Facet, Gradient, Runs, Tiny};

/// The most facets and analytic shapes that are quicker to test in turn than through the tree.
const MOST_FACETS: usize = 48;
const MOST_SHAPES: usize = 16;

/// The least size of a facet whose square is far from underflowing.
const LEAST_SIZE: f32 = 1e-14;

impl Default for Tiny {
    fn default() -> Self {
        Self { runs: Spec(Runs::default()), reach: 0.0, facets: Table::default(), weights: Table::default() }
    }
}

fn corners(triangle: &Primitive) -> [Vec3; 3] {
    [triangle.a, triangle.b, triangle.c]
}

/// If two triangles of a shape form a parallelogram and face the same way, the corners of the first, starting with the one that is its alone.
fn parallelogram(first: &Primitive, second: &Primitive) -> Option<[Vec3; 3]> {
    let (mut own, others) = (corners(first), corners(second));
    let lone = own.iter().position(|corner| !others.contains(corner))?;
    own.rotate_left(lone);
    let opposite = others.into_iter().find(|corner| !own.contains(corner))?;
    let [a, b, c] = own.map(Vec3::as_dvec3);
    let rounding = 4.0 * f32::EPSILON * own[1].abs().max(own[2].abs()).max_element();
    let is_flat = (b + c - a).abs_diff_eq(opposite.as_dvec3(), rounding.into());
    let normal = |[a, b, c]: [Vec3; 3]| (b - a).as_dvec3().cross((c - a).as_dvec3());
    let is_alike = first.tag == second.tag && normal(own).dot(normal(others)) > 0.0;
    (is_alike && is_flat && own[1..].iter().all(|corner| others.contains(corner))).then_some(own)
}

/// The gradients, within a triangle's plane, of the weights of its second and third corners.
fn weight_slopes([a, b, c]: [DVec3; 3]) -> [DVec3; 2] {
    let normal = (b - a).cross(c - a);
    [(c - a).cross(normal), normal.cross(b - a)].map(|across| across / normal.length_squared())
}

/// The facet whose first triangle is `first`, with its corners in this order.
fn facet(first: &Primitive, corners: [Vec3; 3]) -> Facet {
    let [a, b, c] = corners.map(Vec3::as_dvec3);
    let (middle, slopes) = ((b + c) / 2.0, weight_slopes([a, b, c]).map(|slope| 2.0 * slope));
    let gradient = |slope: DVec3| Gradient { slope: slope.as_vec3(), offset: -slope.dot(middle) as f32 };
    let size = slopes[0].length().max(slopes[1].length()).recip();
    let height = gradient((b - a).cross(c - a).normalize() * size);
    let rising = Skip::crossing(first.shape(), first.sign(Primitive::FLIPPED) > 0.0);
    Facet { height, coordinates: slopes.map(gradient), size: size as f32, rising }
}

/// See [`Tiny::weights`]. Each corner of `triangle` is one of `facet`'s, so the weights are multiples of a half.
fn weights(triangle: &Primitive, facet: [Vec3; 3]) -> [Vec3; 2] {
    let places = [DVec3::new(-1.0, -1.0, 0.0), DVec3::new(1.0, -1.0, 0.0), DVec3::new(-1.0, 1.0, 0.0)];
    let place =
        |corner| facet.iter().position(|&other| other == corner).map_or(-places[0], |index| places[index]);
    let corners = corners(triangle).map(place);
    weight_slopes(corners).map(|slope| slope.with_z(-slope.dot(corners[0])).as_vec3())
}

/// If a scene is tiny, its facets, and its primitives in the order of their [`Runs`].
pub fn tiny(primitives: &[Primitive]) -> Option<(Tiny, Vec<Primitive>)> {
    if primitives.len() > 2 * MOST_FACETS + MOST_SHAPES
        || primitives.iter().any(|p| p.kind() == Primitive::INSTANCE)
    {
        return None;
    }
    let visible = primitives.iter().filter(|primitive| !fragment::bounds(primitive).is_empty());
    let (mut rest, shapes): (Vec<Primitive>, Vec<_>) = visible.partition(|p| p.kind() == Primitive::TRIANGLE);
    // Each triangle with the corners of its facet.
    let (mut paired, mut lone) = (Vec::new(), Vec::new());
    while let Some(first) = rest.pop() {
        match rest
            .iter()
            .enumerate()
            .find_map(|(index, second)| Some((index, parallelogram(&first, second)?)))
        {
            Some((index, corners)) => paired.extend([(first, corners), (rest.remove(index), corners)]),
            None => lone.push((first, corners(&first))),
        }
    }
    let facets = Table::from_iter(
        paired.iter().step_by(2).chain(&lone).map(|(first, corners)| facet(first, *corners)),
    );
    // A triangle without area has a size of NaN.
    if facets.len() > MOST_FACETS
        || shapes.len() > MOST_SHAPES
        || !facets.iter().all(|facet| facet.size >= LEAST_SIZE)
    {
        return None;
    }
    let runs = Runs { pairs: paired.len() as u32 / 2, lone: lone.len() as u32, shapes: shapes.len() as u32 };
    let triangles = [paired, lone].concat();
    let sums =
        triangles.iter().flat_map(|(triangle, _)| corners(triangle)).map(|corner| corner.abs().element_sum());
    let weights = triangles.iter().map(|(triangle, corners)| weights(triangle, *corners)).collect();
    let tiny = Tiny { runs: Spec(runs), reach: sums.fold(0.0, f32::max), facets, weights };
    Some((tiny, triangles.into_iter().map(|(triangle, _)| triangle).chain(shapes).collect()))
}
