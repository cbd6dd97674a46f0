//! The maps from the unit square.

use std::f32::consts::{FRAC_1_PI, PI, TAU};

use glam::{Vec2, Vec3};
use raywarp_sampling::warp;

use raywarp_testing::chi_square::{self, Random};

#[test]
fn directions_follow_their_densities() -> Result<(), String> {
    chi_square::check(|random| Some(warp::sphere(random.pair())), |_| warp::SPHERE_PDF)?;
    chi_square::check(|random| Some(warp::cosine_hemisphere(random.pair())), |to| to.z.max(0.0) * FRAC_1_PI)?;
    let height = 1.0 - (PI / 4.0).cos();
    let pdf = |to: Vec3| if to.z > 1.0 - height { warp::cone_pdf(height) } else { 0.0 };
    chi_square::check(|random| Some(warp::cone(random.pair(), height)), pdf)
}

#[test]
fn the_test_of_densities_sees_small_errors() {
    let sample = |random: &mut Random| Some(warp::sphere(random.pair()));
    assert!(chi_square::check(sample, |_| 1.01 * warp::SPHERE_PDF).is_err());
    assert!(chi_square::check(sample, |to| (1.0 + 0.1 * to.x) * warp::SPHERE_PDF).is_err());
}

#[test]
fn directions_have_unit_length_up_to_the_edges() {
    let steps = [0.0, 1e-7, 0.1, 0.25, 0.5, 0.8, warp::BELOW_ONE];
    for uv in steps.iter().flat_map(|&u| steps.map(|v| Vec2::new(u, v))) {
        for direction in [warp::sphere(uv), warp::cosine_hemisphere(uv), warp::cone(uv, 1e-9)] {
            assert!((direction.length() - 1.0).abs() < 1e-6, "{uv} gives {direction}");
        }
        assert!(warp::cosine_hemisphere(uv).z > 0.0);
    }
}

#[test]
fn the_circle_agrees_with_the_library() {
    for turns in (-1000..=1000).map(|step| step as f32 / 1000.0) {
        assert!(warp::circle(turns).abs_diff_eq(Vec2::from_angle(TAU * turns), 1e-6), "at {turns}");
    }
}

#[test]
fn points_of_a_triangle_are_uniform() {
    let mut random = Random::default();
    let mut near_corner = Vec3::ZERO;
    for _ in 0..100_000 {
        let point = warp::triangle(random.pair());
        let weights = point.extend(1.0 - point.x - point.y);
        assert!(weights.min_element() >= 0.0);
        near_corner += Vec3::from(weights.cmpgt(Vec3::splat(0.5)));
    }
    assert!(near_corner.abs_diff_eq(Vec3::splat(25_000.0), 600.0), "{near_corner}");
}

#[test]
fn a_choice_leaves_a_fresh_number() {
    assert_eq!(warp::choose(0.125, 0.25), (true, 0.5));
    assert_eq!(warp::choose(0.625, 0.25), (false, 0.5));
    assert_eq!(warp::choose(0.0, 0.0), (false, 0.0));
    assert_eq!(warp::choose(warp::BELOW_ONE, 1.0), (true, warp::BELOW_ONE));
}
