//! Compares the BSDFs' values with those of Mitsuba, which `tests/data/materials/tabulate.py` recorded.

use glam::{DVec3, Vec2, Vec3};
use raywarp_render::kernels::Surface;
use raywarp_scene::LoadOptions;

use super::{Prepared, SURFACE, close};

const STRATA: u32 = 8192;

/// The BSDF's value and the weight of its delta lobes, each averaged over the choices that blends and masks make.
fn scattering(prepared: &Prepared, material: u32, point: &[f32]) -> (Vec3, Vec3) {
    let surface = Surface {
        geometric_normal: Vec3::new(0.1, 0.0, 1.0).normalize(),
        uv: Vec2::from_slice(point),
        dp_du: Vec3::new(1.2, 0.5, -0.12),
        dp_dv: Vec3::new(-0.2, 0.9, 0.02),
        ..SURFACE
    };
    let (to_viewer, to_light) = (Vec3::from_slice(&point[2..]), Vec3::from_slice(&point[5..]));
    let (mut value, mut delta) = (DVec3::ZERO, Vec3::ZERO);
    for u in (0..STRATA).map(|stratum| (stratum as f32 + 0.5) / STRATA as f32) {
        // No material here has delta lobes to pick from inside a blend, so one number serves both choices.
        let bsdf = prepared.materials.bsdf(&prepared.textures, material, &surface, to_viewer, u);
        value += bsdf.evaluate(to_light).value.to_rgb().as_dvec3();
        delta += bsdf
            .sample(u, Vec2::splat(0.3))
            .filter(|sample| sample.delta)
            .map_or(Vec3::ZERO, |sample| sample.weight.to_rgb());
    }
    (value.as_vec3() / STRATA as f32, delta / STRATA as f32)
}

#[test]
fn materials_mean_what_mitsuba_means() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/materials/scene.xml");
    let prepared = Prepared::new(raywarp_scene::load(path, &LoadOptions::default()).unwrap());
    let rows = include_str!("../../data/materials/mitsuba.txt").lines().skip(1).map(|line| {
        let (name, numbers) = line.split_once(' ').unwrap();
        (name, Vec::from_iter(numbers.split(' ').map(|number| number.parse::<f32>().unwrap())))
    });
    let (points, materials): (Vec<_>, Vec<_>) = rows.partition(|row| row.0 == "point");
    assert_eq!(materials.len(), prepared.scene.shapes.len());

    let mut failures = Vec::new();
    for (shape, (name, expected)) in prepared.scene.shapes.iter().zip(&materials) {
        for ((_, point), expected) in points.iter().zip(expected.chunks(6)) {
            let (value, delta) = scattering(&prepared, shape.material.0, point);
            let result = close("the value", value, Vec3::from_slice(expected), 3e-3, 1e-6).and(close(
                "the delta weight",
                delta,
                Vec3::from_slice(&expected[3..]),
                0.0,
                1e-3,
            ));
            failures.extend(result.err().map(|why| format!("{name} at {point:?}: {why}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
