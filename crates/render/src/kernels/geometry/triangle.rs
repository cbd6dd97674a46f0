//! Triangles: the intersection of one ray with one triangle, and the surface at a hit.

use glam::{Vec2, Vec3};

use super::primitive::{Attributes, Features, Primitive};
use super::ray::{Hit, ROUNDING, Ray};
use super::watertight::{self, EdgeFunctions, Real};
use crate::kernels::frame::Frame;
use crate::kernels::surface::{Surface, VertexValues};

/// The largest margin of a sliver triangle, as a fraction of its length.
const SLIVER_MARGIN: f32 = 1.0 / 1024.0;

/// The transform into the space of the [`watertight`] test, in which a ray is the z axis.
///
/// Dot products with these rows replace the paper's permutation of the axes, which a GPU would pay for at every
/// vertex. `x` and `y` are perpendicular to the ray, and their cross product points along it.
#[derive(Clone, Copy, Debug)]
pub struct Shear {
    x: Vec3,
    y: Vec3,
    /// The dot product with this row is the `t` of a point on the ray.
    z: Vec3,
}

impl Shear {
    /// The shear along `direction`, whose components' reciprocals are `inverse`.
    #[inline]
    pub fn new(direction: Vec3, inverse: Vec3, features: &Features) -> Self {
        let (size, sign) = (direction.abs(), |component: f32| if component < 0.0 { -1.0 } else { 1.0 });
        let z = if features.instances { direction * (1.0 / direction.length_squared()) } else { direction };
        if size.x >= size.y && size.x >= size.z {
            let slope = -direction * inverse.x;
            Self { x: Vec3::new(slope.y, 1.0, 0.0), y: Vec3::new(slope.z, 0.0, 1.0) * sign(direction.x), z }
        } else if size.y >= size.z {
            let slope = -direction * inverse.y;
            Self { x: Vec3::new(1.0, slope.x, 0.0), y: Vec3::new(0.0, slope.z, 1.0) * -sign(direction.y), z }
        } else {
            let slope = -direction * inverse.z;
            Self { x: Vec3::new(1.0, 0.0, slope.x), y: Vec3::new(0.0, 1.0, slope.y) * sign(direction.z), z }
        }
    }

    /// The sheared x and y of a point, which is relative to the ray's origin.
    ///
    /// A vertex must land on the same point for each triangle that shares it. Spelling out the fused operations
    /// leaves a shader compiler no choice that it could make differently for each triangle.
    #[inline]
    fn project(&self, point: Vec3) -> Vec2 {
        Vec2::new(
            point.z.times_plus(self.x.z, point.y.times_plus(self.x.y, point.x * self.x.x)),
            point.z.times_plus(self.y.z, point.y.times_plus(self.y.y, point.x * self.y.x)),
        )
    }
}

/// If `ray` hits the triangle, gives `on_hit` the hit, which names it as `index`, and whether the ray runs along the normal of
/// its winding.
#[inline]
pub fn intersect(
    triangle: &Primitive,
    index: u32,
    ray: &Ray,
    shear: &Shear,
    mut on_hit: impl FnMut(Hit, bool),
) {
    let (a, b, c) = (triangle.a - ray.origin, triangle.b - ray.origin, triangle.c - ray.origin);
    let (p, q, r) = (shear.project(a), shear.project(b), shear.project(c));
    let edges = EdgeFunctions::new([p.x, q.x, r.x], [p.y, q.y, r.y]);
    let (is_covered, is_along) = edges.cover();
    if !is_covered {
        return;
    }
    // A fused difference may have the wrong sign, which would put the point outside the triangle.
    let [e0, e1, e2] = edges.values();
    let values = [e0.abs(), e1.abs(), e2.abs()];
    let depths = [a.dot(shear.z), b.dot(shear.z), c.dot(shear.z)];
    let ([_, u, v], t) = watertight::locate(values, watertight::normaliser(values), depths);
    // Without area `t` is NaN, but a shader compiler may assume that nothing is.
    let has_area = values[0] + values[1] + values[2] > 0.0;
    if has_area & (t > 0.0) & (t < ray.t_max) {
        on_hit(Hit { t, primitive: index, u, v, ..Hit::NONE }, is_along);
    }
}

/// The distance from a triangle's plane within which [`intersect`] may put a point on the wrong side.
///
/// `size` is the largest component of an edge, and `width` is twice the triangle's area divided by the square
/// of `size`.
#[inline]
pub fn intersection_error(size: f32, width: f32) -> f32 {
    (ROUNDING + (2.0 * f32::EPSILON / width.max(1e-15)).min(SLIVER_MARGIN)) * size
}

/// The surface at a hit on a triangle without attributes.
#[inline(always)]
pub fn surface(triangle: &Primitive, ray: &Ray, hit: &Hit) -> Surface {
    let (edge_u, edge_v) = (triangle.b - triangle.a, triangle.c - triangle.a);
    // Edges of about unit size keep the square of their cross product in range at any scale.
    let size = edge_u.abs().max(edge_v.abs()).max_element().max(f32::MIN_POSITIVE);
    let cross = (edge_u * (1.0 / size)).cross(edge_v * (1.0 / size));
    let width = cross.length();
    let normal =
        if width > 1e-15 { cross * (triangle.sign(Primitive::FLIPPED) / width) } else { -ray.direction };
    Surface {
        position: triangle.a + (hit.u * edge_u + hit.v * edge_v),
        geometric_normal: normal,
        shading_normal: normal,
        uv: Vec2::new(hit.u, hit.v),
        dp_du: edge_u,
        dp_dv: edge_v,
        margin: ROUNDING * triangle.a.abs().dot(normal.abs()) + intersection_error(size, width),
        shape: triangle.shape(),
        face: triangle.face,
        vertex: VertexValues::absent(Vec2::new(hit.u, hit.v)),
    }
}

/// Interpolates a triangle's shading normals and texture coordinates into the result of [`surface`].
///
/// Where the normals cancel, the geometric normal is used for shading. Where the texture coordinates enclose no area,
/// the derivatives are a basis around that normal, as in Mitsuba.
#[inline(always)]
pub fn interpolate(surface: &mut Surface, attributes: &Attributes, features: &Features) {
    let (u, v) = (surface.uv.x, surface.uv.y);
    if features.normals {
        let normals = attributes.normals;
        let normal = (1.0 - u - v) * normals[0] + u * normals[1] + v * normals[2];
        let square = normal.length_squared();
        if square > 1e-12 {
            surface.shading_normal = normal * (1.0 / square.sqrt());
        }
    }
    if features.uvs {
        let uvs = attributes.uvs;
        let (step_u, step_v) = (uvs[1] - uvs[0], uvs[2] - uvs[0]);
        surface.uv = uvs[0] + u * step_u + v * step_v;
        surface.vertex = VertexValues::absent(surface.uv);
        let (left, right) = (step_u.x * step_v.y, step_u.y * step_v.x);
        if (left - right).abs() > f32::EPSILON * left.abs() + 1e-20 {
            let (edge_u, edge_v, scale) = (surface.dp_du, surface.dp_dv, 1.0 / (left - right));
            surface.dp_du = (step_v.y * edge_u - step_u.y * edge_v) * scale;
            surface.dp_dv = (step_u.x * edge_v - step_v.x * edge_u) * scale;
        } else {
            let frame = Frame::around(surface.geometric_normal);
            surface.dp_du = frame.tangent;
            surface.dp_dv = frame.bitangent;
        }
    }
}
