//! Prepares a tiny scene for [traversal without a BVH](crate::kernels::geometry::traversal::brute_force).

use glam::{DVec3, Vec3};
use raywarp_kernel::Spec;

use super::binary::reference;
use super::flatten::Flattened;
use crate::kernels::geometry::Skip;
use crate::kernels::geometry::primitive::{Attributes, Primitive};
use crate::kernels::geometry::traversal::brute_force::{Affine, Counts, Quad};
use crate::kernels::geometry::traversal::{BruteForce, WideBvh};

/// The most quads and analytic shapes in a tiny scene. Up to these numbers, testing them all is quicker than a BVH.
const MAX_QUADS: usize = 48;
const MAX_ANALYTIC: usize = 16;

/// The least size of a quad. The square of a smaller one comes close to underflowing.
const MIN_SIZE: f32 = 1e-14;

/// A triangle, with the vertices of the first triangle of its quad.
type Member = (Primitive, [Vec3; 3]);

/// The primitives of a scene that is small enough for [`BruteForce`].
pub struct TinyScene {
    counts: Counts,
    quads: Vec<Quad>,
    /// The two triangles of each whole quad, and then the triangle of each half quad.
    triangles: Vec<Member>,
    analytic: Vec<Primitive>,
    attributes: Vec<Attributes>,
}

impl TinyScene {
    /// Pairs the triangles into quads. Returns `None` if the scene is too large or empty, or has instances or
    /// tiny triangles.
    pub fn of(flat: &Flattened) -> Option<Self> {
        if flat.primitives.len() > 2 * MAX_QUADS + MAX_ANALYTIC || !flat.instances.is_empty() {
            return None;
        }
        let visible = flat.primitives.iter().filter(|primitive| !reference::bounds(primitive).is_empty());
        let (mut rest, analytic): (Vec<Primitive>, Vec<_>) =
            visible.partition(|p| p.kind() == Primitive::TRIANGLE);
        let (mut paired, mut lone) = (Vec::<Member>::new(), Vec::new());
        while let Some(first) = rest.pop() {
            let partner = |(index, second)| Some((index, parallelogram(&first, second)?));
            match rest.iter().enumerate().find_map(partner) {
                Some((index, vertices)) => paired.extend([(first, vertices), (rest.remove(index), vertices)]),
                None => lone.push((first, vertices(&first))),
            }
        }
        let firsts = paired.iter().step_by(2).chain(&lone);
        let quads = Vec::from_iter(firsts.map(|(first, vertices)| quad(first, *vertices)));
        // The quad of a triangle without area has a size of NaN, which fails the comparison.
        let fits = quads.len() <= MAX_QUADS
            && analytic.len() <= MAX_ANALYTIC
            && quads.len() + analytic.len() > 0
            && quads.iter().all(|quad| quad.size >= MIN_SIZE);
        let counts = Counts {
            whole_quads: paired.len() as u32 / 2,
            half_quads: lone.len() as u32,
            analytic: analytic.len() as u32,
        };
        fits.then(|| Self {
            counts,
            quads,
            triangles: [paired, lone].concat(),
            analytic,
            attributes: flat.attributes.clone(),
        })
    }

    /// Completes the layout with the BVH of the same scene.
    pub fn with_bvh(self, scalar: WideBvh) -> BruteForce {
        let Self { counts, quads, triangles, analytic, attributes } = self;
        let all_vertices = triangles.iter().flat_map(|(triangle, _)| vertices(triangle));
        BruteForce {
            counts: Spec(counts),
            magnitude: all_vertices.map(|vertex| vertex.abs().element_sum()).fold(0.0, f32::max),
            quads: quads.into(),
            barycentrics: triangles
                .iter()
                .map(|(triangle, vertices)| barycentrics(triangle, *vertices))
                .collect(),
            primitives: triangles.iter().map(|&(triangle, _)| triangle).chain(analytic).collect(),
            attributes: attributes.into(),
            scalar,
        }
    }
}

fn vertices(triangle: &Primitive) -> [Vec3; 3] {
    [triangle.a, triangle.b, triangle.c]
}

/// The vertices of the `first` triangle, starting with the one that the `second` lacks. Returns `None` unless
/// the two belong to one shape, form a parallelogram and face the same way.
fn parallelogram(first: &Primitive, second: &Primitive) -> Option<[Vec3; 3]> {
    let (mut own, others) = (vertices(first), vertices(second));
    let lone = own.iter().position(|vertex| !others.contains(vertex))?;
    own.rotate_left(lone);
    let opposite = others.into_iter().find(|vertex| !own.contains(vertex))?;
    let [a, b, c] = own.map(Vec3::as_dvec3);
    let rounding = 4.0 * f32::EPSILON * own[1].abs().max(own[2].abs()).max_element();
    let is_flat = (b + c - a).abs_diff_eq(opposite.as_dvec3(), rounding.into());
    let normal = |[a, b, c]: [Vec3; 3]| (b - a).as_dvec3().cross((c - a).as_dvec3());
    let is_alike = first.tag == second.tag && normal(own).dot(normal(others)) > 0.0;
    (is_alike && is_flat && own[1..].iter().all(|vertex| others.contains(vertex))).then_some(own)
}

/// The gradients of a triangle's barycentric coordinates `u` and `v`, within its plane.
fn barycentric_gradients([a, b, c]: [DVec3; 3]) -> [DVec3; 2] {
    let normal = (b - a).cross(c - a);
    [(c - a).cross(normal), normal.cross(b - a)].map(|across| across / normal.length_squared())
}

/// The quad whose first triangle is `first`, with its vertices in this order.
fn quad(first: &Primitive, vertices: [Vec3; 3]) -> Quad {
    let [a, b, c] = vertices.map(Vec3::as_dvec3);
    let (middle, slopes) = ((b + c) / 2.0, barycentric_gradients([a, b, c]).map(|slope| 2.0 * slope));
    let affine = |slope: DVec3| Affine { gradient: slope.as_vec3(), offset: -slope.dot(middle) as f32 };
    let size = slopes[0].length().max(slopes[1].length()).recip();
    let height = affine((b - a).cross(c - a).normalize() * size);
    let rising = Skip::crossing(first.shape(), first.sign(Primitive::FLIPPED) > 0.0);
    Quad { height, coordinates: slopes.map(affine), size: size as f32, rising }
}

/// A triangle's element of [`BruteForce::barycentrics`]. Its vertices are vertices of the quad, so every
/// coefficient is a multiple of a half.
fn barycentrics(triangle: &Primitive, quad: [Vec3; 3]) -> [Vec3; 2] {
    let places = [DVec3::new(-1.0, -1.0, 0.0), DVec3::new(1.0, -1.0, 0.0), DVec3::new(-1.0, 1.0, 0.0)];
    let place =
        |vertex| quad.iter().position(|&other| other == vertex).map_or(-places[0], |index| places[index]);
    let vertices = vertices(triangle).map(place);
    barycentric_gradients(vertices).map(|slope| slope.with_z(-slope.dot(vertices[0])).as_vec3())
}
