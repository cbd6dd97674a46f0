//! Spheres, disks and cylinders.

use std::f32::consts::{PI, TAU};

use glam::{Vec2, Vec3};

use super::primitive::{Features, Primitive};
use super::ray::{Hit, ROUNDING, Ray};
use crate::kernels::angles::turns_of;
use crate::kernels::surface::{Surface, VertexValues};

/// Stands for a miss: no ray reaches a negative distance.
const MISS: f32 = -1.0;

/// Where `ray` first meets the analytic shape, which is primitive number `index`. A crossing against the
/// shape's unflipped normal counts only beyond `least.x`, and one along it beyond `least.y`.
#[inline]
pub fn intersect(shape: &Primitive, index: u32, ray: &Ray, least: Vec2, features: &Features) -> Option<Hit> {
    let origin = ray.origin - shape.a;
    let slowness = if features.instances { 1.0 / ray.direction.length() } else { 1.0 };
    let direction = if features.instances { ray.direction * slowness } else { ray.direction };
    let least = if features.instances { least * ray.direction.length() } else { least };
    let distance = if features.spheres && shape.kind() == Primitive::SPHERE {
        let (near, far) = crossings(origin, direction, shape.b.length_squared());
        if near > least.x {
            near
        } else if far > least.y {
            far
        } else {
            MISS
        }
    } else if features.disks && shape.kind() == Primitive::DISK {
        disk_distance(shape, origin, direction, least)
    } else if features.cylinders {
        cylinder_distance(shape, origin, direction, least)
    } else {
        MISS
    };
    let t = distance * slowness;
    if t > 0.0 && t < ray.t_max { Some(Hit { t, primitive: index, ..Hit::NONE }) } else { None }
}

/// The distances at which a line with a unit direction enters and leaves a sphere about the origin.
///
/// Measuring from the line's closest point avoids the cancellation in the usual discriminant (Haines
/// et al., "Precision Improvements for Ray/Sphere Intersection", 2019).
#[inline]
fn crossings(origin: Vec3, direction: Vec3, radius_squared: f32) -> (f32, f32) {
    let middle = -origin.dot(direction);
    let half_chord_squared = radius_squared - (origin + middle * direction).length_squared();
    if half_chord_squared <= 0.0 {
        return (MISS, MISS);
    }
    // The root of greater size has no cancellation, and the product of the roots gives the other.
    let large = middle + half_chord_squared.sqrt().copysign(middle);
    let small = (origin.length_squared() - radius_squared) / large;
    (small.min(large), small.max(large))
}

/// The unit normal of the plane of two axes, whatever their scale.
#[inline]
fn plane_normal(x: Vec3, y: Vec3) -> Vec3 {
    x.normalize().cross(y.normalize()).normalize()
}

/// The coordinates of `point` along a disk's axes, which need not be perpendicular.
#[inline]
fn disk_coordinates(disk: &Primitive, normal: Vec3, point: Vec3) -> Vec2 {
    let (across_y, across_x) = (disk.c.cross(normal), normal.cross(disk.b));
    Vec2::new(point.dot(across_y), point.dot(across_x)) / disk.b.dot(across_y)
}

#[inline]
fn disk_distance(disk: &Primitive, origin: Vec3, direction: Vec3, least: Vec2) -> f32 {
    let normal = plane_normal(disk.b, disk.c);
    let approach = direction.dot(normal);
    let t = -origin.dot(normal) / approach;
    let inside = disk_coordinates(disk, normal, origin + t * direction).length_squared() <= 1.0;
    let least = if approach * disk.sign(Primitive::MIRRORED) > 0.0 { least.y } else { least.x };
    if approach != 0.0 && inside && t > least { t } else { MISS }
}

#[inline]
fn cylinder_distance(cylinder: &Primitive, origin: Vec3, direction: Vec3, least: Vec2) -> f32 {
    let height = cylinder.c.length();
    let axis = cylinder.c / height;
    let (start, climb) = (origin.dot(axis), direction.dot(axis));
    let across = direction - climb * axis;
    let speed = across.length();
    if speed == 0.0 {
        return MISS;
    }
    let (near, far) = crossings(origin - start * axis, across / speed, cylinder.b.length_squared());
    let (near, far) = (near / speed, far / speed);
    let middle = 0.5 * height;
    if near > least.x && (start + near * climb - middle).abs() <= middle {
        near
    } else if far > least.y && (start + far * climb - middle).abs() <= middle {
        far
    } else {
        MISS
    }
}

/// The surface at a hit on an analytic shape. The point is moved onto the shape, so that its error does
/// not depend on how far the ray came.
#[inline]
pub fn surface(shape: &Primitive, ray: &Ray, hit: &Hit, features: &Features) -> Surface {
    let point = (ray.origin - shape.a) + hit.t * ray.direction;
    let patch = if features.spheres && shape.kind() == Primitive::SPHERE {
        sphere_patch(shape, point)
    } else if features.cylinders && shape.kind() == Primitive::CYLINDER {
        cylinder_patch(shape, point)
    } else if features.disks {
        disk_patch(shape, point)
    } else {
        Patch::default()
    };
    let normal = patch.normal * shape.sign(Primitive::FLIPPED);
    Surface {
        position: shape.a + patch.point,
        geometric_normal: normal,
        shading_normal: normal,
        uv: patch.uv,
        dp_du: patch.dp_du,
        dp_dv: patch.dp_dv,
        margin: ROUNDING
            * (shape.a.abs().dot(normal.abs()) + 2.0 * (shape.b.abs() + shape.c.abs()).max_element()),
        shape: shape.shape(),
        face: 0,
        vertex: VertexValues::absent(patch.uv),
    }
}

/// The part of a [`Surface`] that depends on the kind of shape. The point is relative to the shape's `a`.
#[derive(Default)]
struct Patch {
    point: Vec3,
    normal: Vec3,
    uv: Vec2,
    dp_du: Vec3,
    dp_dv: Vec3,
}

/// A point of the plane in polar form.
struct Polar {
    radius: f32,
    /// The unit vector towards the point; +x at the origin.
    unit: Vec2,
    /// The angle from +x, in turns from 0 to 1.
    turns: f32,
}

impl Polar {
    #[inline]
    fn new(point: Vec2) -> Self {
        let radius = point.length();
        let unit = if radius > 0.0 { point / radius } else { Vec2::X };

        Self { radius, unit, turns: turns_of(unit) }
    }

    /// The outward direction, where the plane has these axes.
    #[inline]
    fn outward(&self, x: Vec3, y: Vec3) -> Vec3 {
        self.unit.x * x + self.unit.y * y
    }

    /// The derivative of [`Self::outward`] by the turns.
    #[inline]
    fn around(&self, x: Vec3, y: Vec3) -> Vec3 {
        TAU * (self.unit.x * y - self.unit.y * x)
    }
}

#[inline]
fn sphere_patch(sphere: &Primitive, point: Vec3) -> Patch {
    let radius = sphere.b.length();
    let (x, y) = (sphere.b / radius, sphere.c / radius);
    let z = x.cross(y) * sphere.sign(Primitive::MIRRORED);
    let normal = point.try_normalize().unwrap_or(x);
    let (polar, height) = (Polar::new(Vec2::new(normal.dot(x), normal.dot(y))), normal.dot(z));
    Patch {
        point: radius * normal,
        normal,
        uv: Vec2::new(polar.turns, 2.0 * turns_of(Vec2::new(height, polar.radius))),
        dp_du: (radius * polar.radius) * polar.around(x, y),
        dp_dv: (radius * PI) * (height * polar.outward(x, y) - polar.radius * z),
    }
}

#[inline]
fn disk_patch(disk: &Primitive, point: Vec3) -> Patch {
    let normal = plane_normal(disk.b, disk.c);
    let local = disk_coordinates(disk, normal, point);
    let polar = Polar::new(local);
    Patch {
        point: local.x * disk.b + local.y * disk.c,
        normal: normal * disk.sign(Primitive::MIRRORED),
        uv: Vec2::new(polar.radius, polar.turns),
        dp_du: polar.outward(disk.b, disk.c),
        dp_dv: polar.radius * polar.around(disk.b, disk.c),
    }
}

#[inline]
fn cylinder_patch(cylinder: &Primitive, point: Vec3) -> Patch {
    let (radius, height) = (cylinder.b.length(), cylinder.c.length());
    let (x, z) = (cylinder.b / radius, cylinder.c / height);
    let y = z.cross(x) * cylinder.sign(Primitive::MIRRORED);
    let polar = Polar::new(Vec2::new(point.dot(x), point.dot(y)));
    let (normal, level) = (polar.outward(x, y), point.dot(z));
    Patch {
        point: radius * normal + level * z,
        normal,
        uv: Vec2::new(polar.turns, level / height),
        dp_du: radius * polar.around(x, y),
        dp_dv: cylinder.c,
    }
}
