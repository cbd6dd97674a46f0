//! Analytic shapes, which are intersected and sampled exactly, and not as triangles.
//!
//! Each type of shape is one file here, which implements [`AnalyticShape`], and one line in
//! [`ShapeTypes::dispatch`]. It also needs a variant of the scene model's [`Geometry`].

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
use super::light::bounds::LightBounds;
use super::surface::{Surface, VertexValues};

/// The distance that stands for a miss. No ray reaches it, since it is negative.
const MISS: f32 = -1.0;

/// A type of analytic shape.
///
/// The implementing type has no fields. The methods for intersection are given one shape as a [`Primitive`],
/// and those for sampling as a [`Pose`].
pub(crate) trait AnalyticShape {
    /// The type's variant in the scene model.
    fn geometry(&self) -> Geometry;

    /// The two vectors that a [`Primitive`] keeps as `b` and `c`, from the linear part of the shape's transform.
    fn axes(&self, to_world: Mat3) -> [Vec3; 2] {
        [to_world.x_axis, to_world.y_axis]
    }

    /// A box around a primitive, neither of whose axes is zero. The builder pads it for rounding.
    fn bounds(&self, primitive: &Primitive) -> Bounds;

    /// The distance to the first hit of a ray, or [`MISS`]. `origin` is relative to the primitive's `a`, and
    /// `direction` is a unit vector.
    ///
    /// A hit against the unflipped normal counts only beyond `t_min.x`, and a hit along it only beyond `t_min.y`.
    fn distance(&self, primitive: &Primitive, origin: Vec3, direction: Vec3, t_min: Vec2) -> f32;

    /// The surface at `point`, which is relative to the primitive's `a` and lies on the shape but for rounding.
    fn surface(&self, primitive: &Primitive, point: Vec3) -> LocalSurface;

    /// The matrix that a [`Pose`] keeps as `axes`, from the linear part of the shape's transform.
    fn pose_axes(&self, to_world: Mat3) -> Mat3 {
        to_world
    }

    /// The area of the surface.
    fn area(&self, pose: &Pose) -> f64;

    /// The bounds of the shape as a light. `intensity` is its area times its radiance.
    fn light_bounds(&self, pose: &Pose, intensity: f64) -> LightBounds;

    /// Maps a `sample` of the unit square to a point on the shape, uniformly by area.
    ///
    /// With `needs_uv` the point must have the texture coordinates of [`Self::uv_of_sample`]. Without it, any
    /// uniform map will do.
    fn sample(&self, pose: &Pose, sample: Vec2, needs_uv: bool) -> Surface;

    /// The texture coordinates of the point that [`Self::sample`] gives.
    fn uv_of_sample(&self, sample: Vec2) -> Vec2 {
        sample
    }

    /// The inverse of [`Self::uv_of_sample`].
    #[inline]
    fn sample_of_uv(&self, uv: Vec2) -> Vec2 {
        uv
    }

    /// Whether the type implements [`Self::sample_visible`] and [`Self::solid_angle`], for a shape that faces outwards.
    fn samples_solid_angle(&self) -> bool {
        false
    }

    /// Maps a `sample` to a point that can be seen from `origin`, uniformly by solid angle.
    #[inline]
    fn sample_visible(&self, pose: &Pose, _origin: Vec3, sample: Vec2, needs_uv: bool) -> Surface {
        self.sample(pose, sample, needs_uv)
    }

    /// The solid angle that the shape subtends at `origin`.
    #[inline]
    fn solid_angle(&self, _pose: &Pose, _origin: Vec3) -> f32 {
        0.0
    }
}

/// An analytic shape in world space, in the form that sampling reads.
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Pose {
    /// The number of the shape's type.
    pub number: u32,
    origin: Vec3,
    /// The result of [`AnalyticShape::pose_axes`].
    axes: Mat3,
    /// The length of the transform's x axis, which is the radius of a round shape.
    scale: f32,
    /// -1 if the shape flips its normals, and otherwise 1.
    facing: f32,
}

impl Pose {
    /// The pose of an analytic shape, or `None` for a mesh.
    pub fn of(shape: &Shape) -> Option<Self> {
        let (number, to_world) = (ShapeTypes::number_of(shape.geometry)?, Mat3::from(shape.to_world.matrix3));
        Some(Self {
            number,
            origin: shape.to_world.translation.into(),
            axes: ShapeTypes::ALL.dispatch(number, |own| own.pose_axes(to_world))?,
            scale: to_world.x_axis.length(),
            facing: if shape.flip_normals { -1.0 } else { 1.0 },
        })
    }

    /// Calls `visit` with the shape's type. This is for host code, since a shader would hold the code of every type.
    pub fn with_type<R>(&self, visit: impl FnOnce(&dyn AnalyticShape) -> R) -> R {
        ShapeTypes::ALL.dispatch(self.number, visit).expect("a pose has the number of a registered type")
    }

    /// The sampled point at `offset` from the origin, given its unflipped `normal`. `size` bounds the axes that
    /// the offset was computed from.
    #[inline]
    fn point(&self, offset: Vec3, normal: Vec3, uv: Vec2, size: Vec3) -> Surface {
        let margin = ROUNDING * (self.origin.abs() + 4.0 * size).max_element();
        Surface::sampled(self.origin + offset, normal * self.facing, uv, margin)
    }
}

/// The part of a [`Surface`] that depends on the type of shape.
#[derive(Default)]
pub(crate) struct LocalSurface {
    /// The point relative to the primitive's `a`. It is projected onto the shape, so that its error does not
    /// depend on how far the ray came.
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

    /// Calls `visit` with the type that has this `number`, which must be in the set. Returns `None` if no type
    /// has the number.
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

/// Where `ray` first hits an analytic primitive, which the hit names as `index`. See
/// [`AnalyticShape::distance`] for `t_min`.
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
#[inline(always)]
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
