//! Places a camera so that a model fills the picture.

use glam::{DVec3, Mat3, Vec2, Vec3};
use rayon::prelude::*;

use super::{Kind, pinhole, upright_axes};
use crate::{Camera, FovAxis, Geometry, Scene, Shape};

/// The field of view in degrees, across the image's shorter side. A long lens distorts little.
const FOV: f32 = 30.0;
/// The share of the picture's width or height that the model spans.
const FILL: f32 = 0.88;
/// A model is flat along an axis where it is thinner than this, relative to the other two.
const FLAT: f32 = 0.2;
/// A model is open, as a room without a wall or the scan of a face is, where its mean normal is this long.
const OPEN: f32 = 0.1;
/// A model is one-sided if its mean normal is this long.
const ONE_SIDED: f32 = 0.7;

/// The camera's azimuth and elevation from the front, in degrees: for a solid model, for one that stands flat or open,
/// and for one that lies flat.
const THREE_QUARTERS: [f32; 2] = [30.0, 18.0];
const NEARLY_FRONTAL: [f32; 2] = [10.0, 6.0];
const FROM_ABOVE: [f32; 2] = [15.0, 50.0];

/// A camera that shows all of the scene, and the scene's centre.
pub fn frame(scene: &Scene, up: Vec3, fov: Option<f32>, kind: Kind) -> (Camera, Vec3) {
    let [min, max] = scene.bounds().unwrap_or([Vec3::NEG_ONE, Vec3::ONE]);
    let (centre, size) = (min.midpoint(max), max - min);
    let own_back = -Vec3::from(scene.camera.to_world.z_axis);
    let axes = upright_axes(up, super::nearest_axis(own_back));
    let facing = match kind {
        Kind::Scene => Vec3::ZERO,
        // Only a model that would vanish from the front is seen from elsewhere.
        Kind::Model { has_front: true } => Some(mean_normal(scene, |shape| shape.hides_back))
            .filter(|it| it.length() > ONE_SIDED)
            .unwrap_or_default(),
        Kind::Model { has_front: false } => mean_normal(scene, |_| true).reject_from(up),
    };
    let back = axes * viewpoint(axes.transpose().abs() * size, axes.transpose() * facing);

    let projection = pinhole(fov.unwrap_or(FOV.to_radians()), FovAxis::Smaller);
    let mut camera =
        Camera { to_world: Camera::look_at(Vec3::ZERO, -back, up), projection, ..Camera::default() };
    // A left-handed scene stays so.
    camera.to_world.x_axis *= -scene.camera.to_world.matrix3.determinant().signum();
    let turn = Mat3::from(camera.to_world.matrix3);
    let slopes = camera.half_extents(scene.film.resolution) * FILL;

    // Each side of the frustum is pushed in until it touches the model. The pair that stops first sets the distance.
    let (mut low, mut high, mut nearest) = (Vec2::INFINITY, Vec2::NEG_INFINITY, f32::INFINITY);
    scene.outline(|point| {
        let local = turn.transpose() * (point - centre);
        low = low.min(local.truncate() + slopes * local.z);
        high = high.max(local.truncate() - slopes * local.z);
        nearest = nearest.min(local.z);
    });
    let distance = ((high - low) / (2.0 * slopes)).max_element().max(0.05 * size.max_element() - nearest);
    let eye = centre + turn * low.midpoint(high).extend(-distance);
    camera.to_world.translation = if eye.is_finite() && eye != centre { eye } else { centre + back }.into();
    (camera, centre)
}

/// The direction from a model to its camera, where +y is up and +z is the front by default.
fn viewpoint(size: Vec3, facing: Vec3) -> Vec3 {
    let is_flat = |axis: usize| size[axis] < FLAT * size[(axis + 1) % 3].min(size[(axis + 2) % 3]);
    let opening = super::nearest_axis(facing.with_y(0.0));
    let (front, [around, above]) = match () {
        () if facing.y < -ONE_SIDED => (Vec3::Z, FROM_ABOVE.map(|angle| -angle)),
        () if is_flat(1) => (Vec3::Z, FROM_ABOVE),
        () if facing.dot(opening) > OPEN => (opening, NEARLY_FRONTAL),
        () if is_flat(0) => (Vec3::X, NEARLY_FRONTAL),
        () if is_flat(2) => (Vec3::Z, NEARLY_FRONTAL),
        () => (Vec3::Z, THREE_QUARTERS),
    };
    let level = Mat3::from_rotation_y(around.to_radians()) * front;
    level * above.to_radians().cos() + Vec3::Y * above.to_radians().sin()
}

/// The integral of the normal over the shapes that `counts` accepts, divided by the area of all shapes. It is zero for
/// closed surfaces.
fn mean_normal(scene: &Scene, counts: impl Fn(&Shape) -> bool) -> Vec3 {
    let areas: Vec<_> = scene.shapes.par_iter().map(|shape| areas(scene, shape)).collect();
    let counted = areas.iter().zip(&scene.shapes).filter(|(_, shape)| counts(shape) && shape.group.is_none());
    (counted.map(|(area, _)| area.0).sum::<DVec3>() / areas.iter().map(|area| area.1).sum::<f64>()).as_vec3()
}

/// The vector area of a mesh, and its scalar area.
pub fn areas(scene: &Scene, shape: &Shape) -> (DVec3, f64) {
    let Geometry::Mesh(mesh) = shape.geometry else { return Default::default() };
    let (mesh, side) = (&scene[mesh], if shape.reverses_winding() { -1.0 } else { 1.0 });
    mesh.triangles.iter().fold(Default::default(), |(vector, area), triangle| {
        let [a, b, c] =
            triangle.map(|vertex| (shape.to_world.matrix3 * mesh.positions[vertex as usize]).as_dvec3());
        let half_cross = (b - a).cross(c - a) / 2.0;
        (vector + half_cross * side, area + half_cross.length())
    })
}
