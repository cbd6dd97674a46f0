//! Compares traversal with a brute-force test of every triangle in 64-bit floats.

use glam::{DVec2, Vec3};
use raywarp_render::accel::{self, BuildError, Layout};
use raywarp_render::kernels::geometry::Ray;

use super::{RandomGeometry, Target, aim, on_every_target, soup, with_ray_queries};
use raywarp_testing::chi_square::Random;

type Triangle = [Vec3; 3];

/// How a ray's line passes a triangle, and how far 32-bit floats may err in finding that.
struct Passage {
    /// The distance from the line to the nearest edge; negative if it passes outside.
    clearance: f64,
    clearance_error: f64,
    t: f64,
    t_error: f64,
}

impl Passage {
    fn new(ray: &Ray, triangle: &Triangle) -> Self {
        let z = ray.direction.as_dvec3().normalize();
        let (x, y) = z.any_orthonormal_pair();
        let corners = triangle.map(|corner| corner.as_dvec3() - ray.origin.as_dvec3());
        let [a, b, c] = corners.map(|corner| DVec2::new(corner.dot(x), corner.dot(y)));
        let edges = [(b, c), (c, a), (a, b)];
        let areas = glam::DVec3::from(edges.map(|(from, to)| from.perp_dot(to)));
        let gaps = edges.map(|(from, to)| {
            let along = from.dot(from - to) / from.distance_squared(to).max(f64::MIN_POSITIVE);
            from.lerp(to, along.clamp(0.0, 1.0)).length()
        });
        let is_inside = areas.min_element() > 0.0 || areas.max_element() < 0.0;
        let error = 2e-6 * corners.iter().fold(0.0, |most, corner| corner.length().max(most));
        let size = corners[0].distance(corners[1]) + corners[0].distance(corners[2]);
        let area = areas.element_sum();
        Self {
            clearance: gaps.into_iter().fold(f64::INFINITY, f64::min) * if is_inside { 1.0 } else { -1.0 },
            clearance_error: error,
            t: (areas.x * corners[0] + areas.y * corners[1] + areas.z * corners[2]).dot(z) / area,
            t_error: error * (1.0 + size * size / area.abs()),
        }
    }

    fn is_certain_before(&self, limit: f32) -> bool {
        self.clearance > self.clearance_error && self.t > self.t_error && self.t + self.t_error < limit.into()
    }
}

/// Traces rays at the triangles: from near and far, along the axes, and cut short. No ray may pass a triangle
/// that it certainly hits, or hit one that it certainly misses. Returns the fraction of rays that hit.
fn check(target: &Target, triangles: &[Triangle]) -> f32 {
    let mut random = Random::default();
    let rays = Vec::from_iter((0..400).map(|index| {
        let [a, b, c] = triangles[index * 7919 % triangles.len()];
        let point = a.lerp(b, random.number()).lerp(c, 1.2 * random.number());
        let distance = (a.distance(b) + a.distance(c)) * 10f32.powf(3.0 * random.number() - 1.0);
        let axis = Vec3::AXES[index % 3] * if index % 2 == 0 { 1.0 } else { -1.0 };
        match index % 5 {
            0 => Ray::new(point - distance * axis, axis),
            1 => Ray {
                t_max: 2.0 * distance * random.number(),
                ..aim(point + distance * random.direction(), point)
            },
            _ => aim(point + distance * random.direction(), point),
        }
    }));
    let found = target.trace(&target.build(&soup(triangles)), &rays);
    for (ray, found) in rays.iter().zip(&found) {
        let t_max = found.map_or(ray.t_max, |(hit, _)| hit.t);
        let missed = triangles.iter().find(|triangle| Passage::new(ray, triangle).is_certain_before(t_max));
        assert_eq!(missed, None, "{ray:?} found {found:?}");
        let Some((hit, surface)) = found else { continue };
        let passage = Passage::new(ray, &triangles[surface.face as usize]);
        assert!(passage.clearance > -passage.clearance_error, "{ray:?} cannot hit {surface:?}");
        let along_ray = ray.origin.as_dvec3() + f64::from(hit.t) * ray.direction.as_dvec3();
        let error = passage.t_error + f64::from(surface.margin);
        assert!(along_ray.distance(surface.position.as_dvec3()) <= error, "{ray:?} {hit:?} {surface:?}");
    }
    found.iter().flatten().count() as f32 / rays.len() as f32
}

fn scatter(count: usize, size: f32, place: impl Fn(usize, Vec3) -> Vec3) -> Vec<Triangle> {
    let mut random = Random::default();
    Vec::from_iter((0..count).map(|index| {
        let centre = random.point();
        [(); 3].map(|()| place(index, centre + size * random.point()))
    }))
}

fn random_triangles(target: &Target) {
    for (count, size) in
        [(1, 1.0), (2, 1.0), (5, 0.5), (36, 0.5), (64, 0.3), (65, 0.3), (300, 1.0), (1500, 0.1)]
    {
        assert!(check(target, &scatter(count, size, |_, point| point)) > 0.6);
    }
}

fn any_scale_and_place(target: &Target) {
    for (scale, shift) in [(1e-12, 0.0), (1e-4, 1.0), (1.0, 1e4), (1e13, 0.0)] {
        for count in [20, 200] {
            assert!(check(target, &scatter(count, 0.3, |_, point| scale * point + shift)) > 0.6);
        }
    }
}

fn degenerate_triangles(target: &Target) {
    let mut triangles = scatter(400, 0.3, |_, point| point);
    for (index, [a, b, c]) in triangles.iter_mut().enumerate() {
        match index % 8 {
            0 => *b = *a,
            1 => (*b, *c) = (*a, *a),
            2 => *c = a.midpoint(*b),
            3 => *c = *b + 1e-4 * *c,
            _ => {}
        }
    }
    assert!(check(target, &triangles) > 0.4);
    assert!(check(target, &triangles[..40]) > 0.4);
    assert_eq!(check(target, &triangles[..2]), 0.0);
}

fn duplicate_and_flat_triangles(target: &Target) {
    assert!(check(target, &scatter(1, 1.0, |_, point| point).repeat(300)) > 0.6);
    let in_a_plane = scatter(300, 0.2, |_, point| point.with_y(0.0));
    assert!(check(target, &in_a_plane) > 0.5);
    let on_a_lattice = scatter(300, 0.4, |_, point| (4.0 * point).round());
    assert!(check(target, &on_a_lattice) > 0.6);
}

fn long_thin_triangles(target: &Target) {
    let mut triangles = scatter(600, 1.0, |_, point| point);
    triangles.iter_mut().for_each(|[_, b, c]| *c = *b + 0.005 * *c);
    assert!(check(target, &triangles) > 0.6);
}

fn a_deep_bvh(target: &Target) {
    let triangles = scatter(40 * 70, 0.3, |index, point| 2f32.powi(index as i32 / 40 - 35) * (point + 2.0));
    assert!(check(target, &triangles) > 0.6);
}

fn nothing_to_hit(target: &Target) {
    let rays = [Ray::new(Vec3::ZERO, Vec3::X), aim(Vec3::ONE, Vec3::ZERO)];
    for scene in [Default::default(), soup(&[])] {
        assert!(target.trace(&target.build(&scene), &rays).iter().all(Option::is_none));
    }
}

fn rays_that_are_not_numbers(target: &Target) {
    let bad = [Vec3::NAN, -Vec3::NAN, Vec3::new(0.0, f32::NAN, 0.0), Vec3::INFINITY, Vec3::NEG_INFINITY];
    let rays = bad.map(|bad| {
        [Ray::new(bad, Vec3::ONE.normalize()), Ray::new(Vec3::ZERO, bad * 0.0), Ray::new(bad, bad)]
    });
    for count in [20, 200] {
        let geometry = target.build(&soup(&scatter(count, 0.3, |_, point| point)));
        assert!(target.trace(&geometry, rays.as_flattened()).iter().all(Option::is_none));
    }
}

on_every_target!(
    random_triangles,
    any_scale_and_place,
    degenerate_triangles,
    duplicate_and_flat_triangles,
    long_thin_triangles,
    a_deep_bvh,
    nothing_to_hit,
    rays_that_are_not_numbers
);
with_ray_queries!(
    any_scale_and_place,
    degenerate_triangles,
    a_deep_bvh,
    nothing_to_hit,
    rays_that_are_not_numbers
);

#[test]
fn coordinates_out_of_range_are_refused() {
    for stray in [2e14, f32::NEG_INFINITY, f32::NAN] {
        let error =
            accel::build(&soup(&[[Vec3::X, Vec3::Y, Vec3::splat(stray)]]), Layout::Native).unwrap_err();
        assert_eq!(error, BuildError::OutOfRange { shape: 0 });
    }
}
