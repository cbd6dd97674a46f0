//! No ray slips between triangles, and none hits the surface that it leaves.

use glam::{Affine3A, IVec3, Quat, Vec3};
use raywarp_render::kernels::geometry::Ray;
use raywarp_scene::{Geometry, Scene};

use super::{RandomGeometry, Target, add_shape, aim, instanced, on_every_target, soup, with_ray_queries};
use raywarp_testing::chi_square::Random;

/// The surface of `[-1, 1]³`, with `steps` by `steps` squares on each face.
fn cube(steps: i32, place: impl Fn(Vec3) -> Vec3) -> Vec<[Vec3; 3]> {
    let mut triangles = Vec::new();
    for (axis, side) in (0..3).flat_map(|axis| [(axis, 0), (axis, steps)]) {
        let [u, v, w] = [1, 2, 0].map(|turn| IVec3::AXES[(axis + turn) % 3]);
        for square in 0..steps * steps {
            let first = side * w + square / steps * u + square % steps * v;
            let [a, b, c, d] = [first, first + u, first + u + v, first + v]
                .map(|corner| place(2.0 * corner.as_vec3() / steps as f32 - 1.0));
            triangles.extend([[a, b, c], [a, c, d]]);
        }
    }
    triangles
}

/// Transforms that range from exact ones to those with large rounding errors.
fn placements(random: &mut Random) -> [Affine3A; 5] {
    [(1.0, 0.0, false), (1.0, 0.0, true), (1e-9, 0.0, true), (1e9, 3.0, true), (0.37, 500.0, true)].map(
        |(scale, shift, turned)| {
            let rotation = if turned { random.rotation() } else { Quat::IDENTITY };
            Affine3A::from_scale_rotation_translation(
                Vec3::splat(scale),
                rotation,
                scale * shift * random.point(),
            )
        },
    )
}

/// Each placement as the transform of a shape, and then as that of an instance that also mirrors and stretches
/// a shape that is off its centre.
fn placements_and_instances(random: &mut Random) -> Vec<(Affine3A, Option<Affine3A>)> {
    let placements = placements(random);
    let instances = placements.map(|placement| {
        let stretch =
            Affine3A::from_scale(Vec3::new(-2.0, 0.3, 1.0)) * Affine3A::from_quat(random.rotation());
        (
            Affine3A::from_rotation_translation(random.rotation(), 3.0 * random.point()),
            Some(placement * stretch),
        )
    });
    [placements.map(|placement| (placement, None)), instances].concat()
}

/// Makes the scene an instance if one is given. Also gives the map from its space to the world.
fn within(scene: Scene, instance: Option<Affine3A>) -> (Scene, impl Fn(Vec3) -> Vec3) {
    let scene = match instance {
        Some(to_world) => instanced(scene, to_world),
        None => scene,
    };
    (scene, move |point| instance.unwrap_or_default().transform_point3(point))
}

fn no_ray_escapes_through_an_edge_or_a_vertex(target: &Target) {
    let mut random = Random::default();
    for (to_world, instance) in placements_and_instances(&mut random) {
        for (steps, roundness) in [(1, 0.0), (2, 1.0), (8, 0.0), (9, 1.0)] {
            let triangles =
                cube(steps, |point| to_world.transform_point3(point.lerp(point.normalize(), roundness)));
            let (scene, placed) = within(soup(&triangles), instance);
            let rays = Vec::from_iter((0..6000).map(|index| {
                let corners = triangles[index / 3 % triangles.len()];
                let (from, to) = (corners[index % 3], corners[(index + 1) % 3]);
                let point = if random.number() < 0.4 { from } else { from.lerp(to, random.number()) };
                let inside = if random.number() < 0.2 { Vec3::ZERO } else { 0.5 * random.point() };
                aim(placed(to_world.transform_point3(inside)), placed(point))
            }));
            let found = target.trace(&target.build(&scene), &rays);
            let escaped = rays.iter().zip(found).find(|(_, found)| found.is_none());
            assert!(escaped.is_none(), "{steps} steps: {escaped:?}");
        }
    }
}

/// Hits a lone convex or flat shape from outside, and leaves it again at steep and at grazing angles.
fn check_leaving(target: &Target, scene: &Scene, is_flat: bool, arrivals: impl FnMut(usize) -> Ray) {
    let (geometry, mut random) = (target.build(scene), Random::default());
    let arrivals = Vec::from_iter((0..1500).map(arrivals));
    let found = target.trace(&geometry, &arrivals);
    let mut departures = Vec::new();
    for (arrival, (_, surface)) in arrivals.iter().zip(found).filter_map(|(ray, found)| Some((ray, found?))) {
        let normal = surface.geometric_normal;
        if !is_flat && normal.dot(arrival.direction) > 0.0 {
            continue;
        }
        let rise = 10f32.powf(1.0 - 3.0 * random.number())
            * if is_flat && random.number() < 0.5 { -1.0 } else { 1.0 };
        departures
            .push(surface.spawn((normal.cross(random.direction()).normalize() + rise * normal).normalize()));
        // Shadow rays to the point and back from it must miss as well.
        if normal.dot(arrival.direction).abs() > 0.05 {
            let back = surface.spawn_towards(arrival.origin);
            let source =
                raywarp_render::kernels::Surface { position: arrival.origin, margin: 0.0, ..surface };
            departures.extend([back, source.spawn_towards(surface.position)]);
        }
    }
    assert!(departures.len() > 1000);
    let again =
        departures.iter().zip(target.trace(&geometry, &departures)).find(|(_, found)| found.is_some());
    assert!(again.is_none(), "{again:?}");
}

fn a_ray_does_not_hit_the_triangle_that_it_leaves(target: &Target) {
    let mut random = Random::default();
    for (to_world, instance) in placements_and_instances(&mut random) {
        for (width, skew) in [(1.0, 0.0), (0.02, 0.5), (1e-3, 1.0), (1e-3, 0.5)] {
            let corners = [Vec3::NEG_X, Vec3::X, Vec3::new(2.0 * skew - 1.0, width, 0.0)];
            let corners = corners.map(|corner| to_world.transform_point3(corner));
            let (scene, placed) = within(soup(&[corners]), instance);
            let [a, b, c] = corners.map(placed);
            check_leaving(target, &scene, true, |_| {
                let point = a.lerp(b, random.number()).lerp(c, random.number());
                aim(point + 10.0 * a.distance(b) * random.direction(), point)
            });
        }
    }
}

fn a_ray_does_not_hit_the_shape_that_it_leaves(target: &Target) {
    let mut random = Random::default();
    for (to_world, instance) in placements_and_instances(&mut random) {
        for geometry in [Geometry::Sphere, Geometry::Disk, Geometry::Cylinder] {
            let mut scene = Default::default();
            add_shape(&mut scene, geometry, to_world);
            let (scene, placed) = within(scene, instance);
            let placed = |point| placed(to_world.transform_point3(point));
            check_leaving(target, &scene, geometry == Geometry::Disk, |index| {
                let origin = if index % 2 == 0 { 30.0 } else { 1000.0 } * random.direction();
                aim(placed(origin), placed(0.8 * random.point()))
            });
        }
    }
}

on_every_target!(
    no_ray_escapes_through_an_edge_or_a_vertex,
    a_ray_does_not_hit_the_triangle_that_it_leaves,
    a_ray_does_not_hit_the_shape_that_it_leaves
);
// With ray queries the edges are up to the driver, and lavapipe's leak.
with_ray_queries!(a_ray_does_not_hit_the_triangle_that_it_leaves);
