//! Measures how large a pixel is in the scene.

use glam::{UVec2, Vec2};
use raywarp_scene::Crop;

use crate::kernels::World;
use crate::kernels::bidirectional::Footprint;
use crate::kernels::geometry::ray::ROUNDING;

/// The camera rays across and down that find out how far away things are.
const PROBES: u32 = 12;
/// The sample for the centre of a lens.
const CENTRE: Vec2 = Vec2::splat(0.5);

/// The footprint of the pixels in `window`.
pub(super) fn measure(world: &World, window: Crop) -> Footprint {
    let (camera, bounds) = (&world.camera, world.geometry.bounds);
    let probe = |number: u32| {
        let place = (UVec2::new(number % PROBES, number / PROBES).as_vec2() + 0.5) / PROBES as f32;
        let ray = camera.ray(window.offset.as_vec2() + place * window.size.as_vec2(), CENTRE);
        Some(ray.at(world.geometry.trace(&ray, false)?.t))
    };
    let mut points = Vec::from_iter((0..PROBES * PROBES).filter_map(probe));
    points
        .sort_by(|a, b| a.distance_squared(camera.position).total_cmp(&b.distance_squared(camera.position)));
    let [near, far] =
        [points.len() / 4, points.len() * 9 / 10].map(|at| *points.get(at).unwrap_or(&bounds.max));
    let [distance, far_distance] =
        [near, far].map(|point| point.distance(camera.position).max(f32::MIN_POSITIVE));

    // The rays are a quarter of the film apart, which keeps their differences precise.
    let (middle, apart) = (0.5 * camera.resolution.as_vec2(), 0.25 * camera.resolution.as_vec2());
    let [across, down] = [Vec2::X, Vec2::Y].map(|axis| {
        let [before, after] = [-0.5, 0.5].map(|side| camera.ray(middle + side * apart * axis, CENTRE));
        let spread =
            Vec2::new(before.direction.distance(after.direction), before.origin.distance(after.origin));
        spread / apart.dot(axis)
    });
    let Vec2 { x: angle, y: spacing } = (across * down).map(f32::sqrt);
    let (width, nearness, large_area) = match angle > 0.0 {
        true => (angle * distance, distance.recip(), 2.0 * (far_distance / distance).powi(2)),
        false => (spacing, 0.0, 2.0),
    };
    let precision = 0.5 * ROUNDING * near.abs().max(camera.position.abs()).max_element();
    Footprint { width, nearness, large_area, least_radius: precision / width }
}
