//! Shadows whose answer is known in closed form.

use std::f64::consts::PI;

use raywarp_eclipse::{Atmosphere, Body, Screens};

use crate::{GATHER, body, light};

/// The part of a disc of radius `s` that one of radius `p` leaves uncovered, with their centres `d` apart.
fn uncovered(s: f64, p: f64, d: f64) -> f64 {
    let segment = |a: f64, b: f64| {
        let angle = ((d * d + a * a - b * b) / (2.0 * d * a)).clamp(-1.0, 1.0).acos();
        a * a * (angle - angle.sin() * angle.cos())
    };
    1.0 - if d <= (s - p).abs() { PI * s.min(p).powi(2) } else { segment(s, p) + segment(p, s) }
        / (PI * s * s)
}

fn uniform(name: &str) -> Body {
    let mut body = body(name);
    body.star.set_grey_limb(&[1.0]);
    body
}

#[test]
fn an_airless_profile_is_the_overlap_of_two_circles() {
    for (name, distance) in [
        ("airless", 20_000.0),
        ("airless", 384_400.0),
        ("airless", 3e6),
        ("moon", 374_000.0),
        ("io", 420_000.0),
    ] {
        let body = uniform(name);
        let screens = Screens::profile(&body, distance).unwrap();
        let fractions = light(&body, GATHER, &screens, 550.0).fractions;
        for (offset, fraction) in screens.offsets().into_iter().zip(&fractions) {
            let behind_star = distance + body.star.distance;
            let s = (body.star.radius / behind_star.hypot(offset)).asin();
            let p = (body.radius / distance.hypot(offset)).asin();
            let exact = uncovered(s, p, offset.atan2(distance) - offset.atan2(behind_star));
            assert!(
                (f64::from(*fraction) - exact).abs() < 1e-4,
                "{name} at {distance}, {offset}: {fraction}, not {exact}"
            );
        }
        assert_eq!(fractions.last(), Some(&1.0), "the profile ends in full light");
        assert!(screens.offsets()[1] <= 20.0);
    }
}

#[test]
fn an_airless_map_is_the_overlap_of_two_circles() {
    const SIZE: usize = 64;
    let body = uniform("airless");
    let fractions = light(&body, GATHER, &Screens::map(&body, SIZE).unwrap(), 550.0).fractions;
    for (index, fraction) in fractions.into_iter().enumerate() {
        let [x, y] = [index % SIZE, index / SIZE].map(|texel| (texel as f64 + 0.5) / SIZE as f64);
        // In the first column the body is so near that the sky's curvature shows.
        let tolerance = if index % SIZE == 0 { 3e-4 } else { 1e-4 };
        assert!((f64::from(fraction) - uncovered(x, 1.0 - x, y)).abs() < tolerance, "{x}, {y}: {fraction}");
    }
}

#[test]
fn empty_air_changes_nothing() {
    let bare = body("airless");
    let wrapped = Body {
        atmosphere: Some(Atmosphere { height: 900.0, refraction: None, constituents: Vec::new() }),
        ..bare.clone()
    };
    for distance in [8000.0, 384_400.0, 2e6] {
        let screens = Screens::profile(&bare, distance).unwrap();
        let [bare, wrapped] = [&bare, &wrapped].map(|body| light(body, GATHER, &screens, 450.0).fractions);
        for (bare, wrapped) in bare.into_iter().zip(wrapped) {
            assert!((bare - wrapped).abs() < 2e-4, "at {distance}: {wrapped}, not {bare}");
        }
    }
}

#[test]
fn cloud_is_a_larger_body_and_darkens_the_umbra() {
    let (clear, cloudy) = (body("earth"), Body { opaque_height: 10.0, ..body("earth") });
    let screens = Screens::planes(&[384_400.0], 9000.0, 30).unwrap();
    let centre = |body| light(body, GATHER, &screens, 650.0).fractions[0];
    assert!(centre(&cloudy) < 0.01 * centre(&clear));

    let raised = Body { opaque_height: 10.0, ..body("airless") };
    let larger = Body { radius: 6381.0, ..body("airless") };
    assert_eq!(light(&raised, GATHER, &screens, 650.0), light(&larger, GATHER, &screens, 650.0));
}

#[test]
fn earths_umbra_has_its_known_length() {
    assert!((body("earth").umbra_length().unwrap() - 1_382_632.0).abs() < 1.0);
}
