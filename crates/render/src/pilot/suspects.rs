//! The shapes that may cast a caustic. A small one is easily missed by a pilot's paths, unless some are aimed at it.

use glam::{Vec3, Vec4};
use raywarp_kernel::Table;
use raywarp_scene::{Geometry, Material, MaterialId, Scene, Shape};

/// The most shapes that are looked at, and the most that are kept.
const MOST_SHAPES: usize = 1 << 16;
const MOST_SUSPECTS: usize = 1 << 10;
/// The most vertices of a mesh that are read.
const VERTICES: usize = 32;

/// The centre and the radius of a ball that roughly holds each shape which is not matte, or each of an even sample of them.
pub(crate) fn suspects(scene: &Scene) -> Table<Vec4> {
    let may_shine =
        Vec::from_iter((0..scene.materials.len() as u32).map(|id| may_shine(scene, MaterialId(id))));
    let shapes = scene.placed_shapes().take(MOST_SHAPES).map(|(_, shape)| shape);
    let shapes = Vec::from_iter(shapes.filter(|shape| may_shine[shape.material.index()]));
    shapes
        .iter()
        .step_by(shapes.len().div_ceil(MOST_SUSPECTS).max(1))
        .filter_map(|shape| ball(scene, shape))
        .collect()
}

fn may_shine(scene: &Scene, material: MaterialId) -> bool {
    match scene[material].children()[..] {
        [] => !matches!(scene[material], Material::Diffuse { .. }),
        ref parts => parts.iter().any(|&part| may_shine(scene, part)),
    }
}

fn ball(scene: &Scene, shape: &Shape) -> Option<Vec4> {
    let corners = [Vec3::X, Vec3::Y, Vec3::Z, Vec3::NEG_X, Vec3::NEG_Y, Vec3::NEG_Z];
    let points =
        if let Geometry::Mesh(mesh) = shape.geometry { &scene[mesh].positions[..] } else { &corners };
    let points = points
        .iter()
        .step_by(points.len().div_ceil(VERTICES).max(1))
        .map(|&point| shape.to_world.transform_point3(point));
    let (low, high) =
        points.fold((Vec3::MAX, Vec3::MIN), |(low, high), point| (low.min(point), high.max(point)));
    Some(low.midpoint(high).extend(0.5 * low.distance(high))).filter(|ball| ball.is_finite() && ball.w > 0.0)
}
