//! Analytic shapes, which rays intersect exactly and not as triangles.
//!
//! Each type of shape is one file here, which implements [`AnalyticShape`], and one line in [`ShapeTypes::dispatch`]. It also needs
//! a variant of the scene model's [`Geometry`].

mod cylinder;
mod disk;
mod quadric;
mod sphere;

use glam::{Mat3, Vec2, Vec3};
use raywarp_kernel::Data;
use raywarp_scene::{Geometry, Shape};

use super::geometry::primitive::{Features, Primitive};
use super::geometry::ray::ROUNDING;
use super::geometry::{Bounds, Hit, Ray};
use super::surface::{Surface, VertexValues};

/// The distance that stands for a miss. No ray reaches it, since it is negative.
const MISS: f32 = -1.0;

/// A type of analytic shape. The implementing type has no fields, and each method is given the data of one shape.
pub(crate) trait AnalyticShape {
    /// The type's variant in the scene model.
    fn geometry(&self) -> Geometry;

    /// The two vectors that a [`Primitive`] keeps as `b` and `c`, from the linear part of the shape's transform.
    fn axes(&self, to_world: Mat3) -> [Vec3; 2] {
        [to_world.x_axis, to_world.y_axis]
    }

    /// A box around a primitive, neither of whose axes is zero. The builder pads it for rounding.
    fn bounds(&self, primitive: &Primitive) -> Bounds;

    /// The distance to the first hit of a ray, or [`MISS`]. `origin` is relative to the primitive's `a`, and `direction` is a unit
    /// vector.
    ///
    /// A hit against the unflipped normal counts only beyond `t_min.x`, and a hit along it only beyond `t_min.y`.
    fn distance(&self, primitive: &Primitive, origin: Vec3, direction: Vec3, t_min: Vec2) -> f32;

    /// The surface at `point`, which is relative to the primitive's `a` and lies on the shape but for rounding.
    fn surface(&self, primitive: &Primitive, point: Vec3) -> LocalSurface;
}

/// The part of a [`Surface`] that depends on the type of shape.
#[derive(Default)]
pub(crate) struct LocalSurface {
    /// The point relative to the primitive's `a`. It is projected onto the shape, so that its error does not depend on how far
    /// the ray came.
    point: Vec3,
    /// The unit normal, before any flip.
    normal: Vec3,
    uv: Vec2,
    dp_du: Vec3,
    dp_dv: Vec3,
}

/// A set of types of analytic shape, as a bit for each type's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Data)]
pub(crate) struct ShapeTypes(u32);

impl ShapeTypes {
    /// Every type, for host code.
    pub const ALL: Self = Self(u32::MAX);

    /// Calls `visit` with the type that has this `number`, which must be in the set. Returns `None` if no type has the number.
    ///
    /// Where the set is a `Spec`, a shader holds code for its members alone, and a set of one costs no branch.
    #[inline(always)]
    pub fn dispatch<R>(&self, number: u32, visit: impl FnOnce(&dyn AnalyticShape) -> R) -> Option<R> {
        // The last member of the set needs no comparison.
        let is = |own: u32| self.0 >> own & 1 != 0 && (self.0 >> own == 1 || number == own);
        match number {
            _ if is(0) => Some(visit(&sphere::Sphere)),
            _ if is(1) => Some(visit(&disk::Disk)),
            _ if is(2) => Some(visit(&cylinder::Cylinder)),
            _ => None,
        }
    }

    /// The number of the type that implements `geometry`, or `None` for a mesh.
    pub fn number_of(geometry: Geometry) -> Option<u32> {
        let mut registered =
            (0..).map_while(|number| Self::ALL.dispatch(number, |shape| (number, shape.geometry())));
        registered.find_map(|(number, own)| (own == geometry).then_some(number))
    }

    /// Adds the type that has this number.
    pub fn insert(&mut self, number: u32) {
        self.0 |= 1 << number;
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0 == 0
    }
}

/// The primitive of an analytic shape, or `None` for a mesh. `tag` holds the shape's index, and any flags of its BVH.
pub(crate) fn primitive(shape: &Shape, tag: u32) -> Option<Primitive> {
    let number = ShapeTypes::number_of(shape.geometry)?;
    let [b, c] = ShapeTypes::ALL.dispatch(number, |own| own.axes(shape.to_world.matrix3.into()))?;
    let flag = |is_set: bool, flag: u32| if is_set { flag } else { 0 };
    let is_mirrored = shape.reverses_winding() != shape.flip_normals;
    let flags = flag(shape.flip_normals, Primitive::FLIPPED) | flag(is_mirrored, Primitive::MIRRORED);
    let (a, tag) = (shape.to_world.translation.into(), tag | Primitive::ANALYTIC | flags);
    Some(Primitive { a, tag, b, face: number, c, attributes: Primitive::NO_ATTRIBUTES })
}

/// A box around an analytic primitive, or `None` if it is so small or so large that no ray can hit it.
pub(crate) fn bounds(primitive: &Primitive) -> Option<Bounds> {
    primitive.b.try_normalize().and(primitive.c.try_normalize())?;
    ShapeTypes::ALL.dispatch(primitive.face, |shape| shape.bounds(primitive))
}

/// Where `ray` first hits an analytic primitive, which the hit names as `index`. See [`AnalyticShape::distance`] for `t_min`.
#[inline]
pub(crate) fn intersect(
    primitive: &Primitive,
    index: u32,
    ray: &Ray,
    t_min: Vec2,
    features: &Features,
) -> Option<Hit> {
    let origin = ray.origin - primitive.a;
    // Inside an instance, the ray's direction is not a unit vector.
    let t_per_length = if features.instances { 1.0 / ray.direction.length() } else { 1.0 };
    let direction = if features.instances { ray.direction * t_per_length } else { ray.direction };
    let t_min = if features.instances { t_min * ray.direction.length() } else { t_min };
    let distance = features.shapes.dispatch(
        primitive.face,
        #[inline(always)]
        |shape| shape.distance(primitive, origin, direction, t_min),
    );
    let t = distance.unwrap_or(MISS) * t_per_length;
    if t > 0.0 && t < ray.t_max { Some(Hit { t, primitive: index, ..Hit::NONE }) } else { None }
}

/// The surface at a hit on an analytic primitive.
#[inline]
pub(crate) fn surface(primitive: &Primitive, ray: &Ray, hit: &Hit, features: &Features) -> Surface {
    let point = (ray.origin - primitive.a) + hit.t * ray.direction;
    let local =
        features.shapes.dispatch(primitive.face, |shape| shape.surface(primitive, point)).unwrap_or_default();
    let normal = local.normal * primitive.sign(Primitive::FLIPPED);
    let size = (primitive.b.abs() + primitive.c.abs()).max_element();
    Surface {
        position: primitive.a + local.point,
        geometric_normal: normal,
        shading_normal: normal,
        uv: local.uv,
        dp_du: local.dp_du,
        dp_dv: local.dp_dv,
        margin: ROUNDING * (primitive.a.abs().dot(normal.abs()) + 2.0 * size),
        shape: primitive.shape(),
        face: 0,
        vertex: VertexValues::absent(local.uv),
    }
}
