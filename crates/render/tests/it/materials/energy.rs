//! The white furnace test, and reciprocity.

use glam::{Vec2, Vec3};
use raywarp_render::kernels::material::{Bsdf, TransportMode};
use raywarp_render::kernels::warp;
use raywarp_scene::{Material, Texture};

use super::{COLOR, Prepared, close, examples, examples_and_albedos, views, with_wrappers};
use raywarp_testing::chi_square::{Random, integral};

/// The fractions of the energy that the non-delta lobes and the delta lobes scatter, estimated by sampling.
fn albedo(bsdf: &Bsdf) -> (Vec3, Vec3) {
    const SAMPLES: u32 = 20_000;
    let (mut smooth, mut delta, mut random) = (Vec3::ZERO, Vec3::ZERO, Random::default());
    for sample in (0..SAMPLES).filter_map(|i| bsdf.sample((i as f32 + 0.5) / SAMPLES as f32, random.pair())) {
        *if sample.delta { &mut delta } else { &mut smooth } +=
            sample.weight.to_rgb() * sample.eta * sample.eta;
    }
    (smooth / SAMPLES as f32, delta / SAMPLES as f32)
}

/// The relative index of refraction across the surface, as sampling reports it.
fn eta(bsdf: &Bsdf) -> f32 {
    let mut random = Random::default();
    (0..10_000)
        .filter_map(|_| bsdf.sample(random.number(), random.pair()))
        .map(|sample| sample.eta)
        .find(|&eta| eta != 1.0)
        .unwrap_or(1.0)
}

#[test]
fn no_material_glows_in_the_furnace() {
    let (scene, albedos) = examples_and_albedos(Vec3::ONE);
    let prepared = Prepared::new(scene);
    prepared.check(|id, view| {
        let bsdf = prepared.bsdf(id, view);
        let (smooth, delta) = albedo(&bsdf);
        let total = smooth + delta;
        let [least, most] = albedos[id as usize];
        if total.max_element() > most + 0.005 || (view.z > 0.0 && total.max_element() < least) {
            return Err(format!("its albedo is {total}"));
        }
        let eta = eta(&bsdf);
        let scale = |direction: Vec3| if direction.z * view.z < 0.0 { eta * eta } else { 1.0 };
        let evaluated = integral(|direction| bsdf.evaluate(direction).value.to_rgb() * scale(direction));
        close("the sampled albedo", smooth, evaluated, 0.0, 0.01)
    });
}

#[test]
fn lossless_materials_vanish_in_the_furnace() {
    let prepared = Prepared::new(examples(Vec3::ONE));
    prepared.check(|id, view| {
        let (tolerance, transmits) = match prepared.scene.materials[id as usize] {
            Material::Diffuse { .. } => (1e-4, false),
            Material::Conductor { eta, roughness: None, .. }
                if prepared.scene[eta] == Texture::Constant(Vec3::ZERO) =>
            {
                (1e-4, false)
            }
            Material::Dielectric { roughness: None, .. }
            | Material::ThinDielectric { .. }
            | Material::DiffuseTransmission { .. }
            | Material::Null => (1e-4, true),
            // The coat's inner reflectance is a fit.
            Material::Plastic { roughness: None, .. } => (0.02, false),
            _ => return Ok(()),
        };
        let (smooth, delta) = albedo(&prepared.bsdf(id, view));
        let expected = if transmits || view.z > 0.0 { Vec3::ONE } else { Vec3::ZERO };
        close("the albedo", smooth + delta, expected, tolerance, 0.0)
    });
}

/// The direction of each delta lobe, and the fraction of the energy that goes that way.
fn delta_lobes(bsdf: &Bsdf) -> Vec<(Vec3, Vec3)> {
    let bsdf = bsdf.with_mode(TransportMode::Importance);
    let samples =
        (0..500).filter_map(|stratum| bsdf.sample((stratum as f32 + 0.5) / 500.0, Vec2::splat(0.3)));
    let deltas = samples.filter(|sample| sample.delta);
    let mut lobes =
        Vec::from_iter(deltas.map(|sample| (sample.direction, sample.weight.to_rgb() * sample.pdf)));
    lobes.dedup();
    lobes
}

#[test]
fn a_bsdf_that_claims_reciprocity_has_its_adjoint_in_importance_mode() {
    let prepared = Prepared::new(with_wrappers(examples(COLOR)));
    prepared.check(|id, view| {
        let (bsdf, mut random) = (prepared.bsdf(id, view), Random::default());
        let reverse = |light| prepared.bsdf(id, light);
        if !bsdf.is_reciprocal() {
            return Ok(());
        }
        for light in (0..200).map(|_| warp::sphere(random.pair())) {
            let forward = bsdf.with_mode(TransportMode::Importance).eval(light).to_rgb() / light.z.abs();
            close("the BSDF", forward, reverse(light).eval(view).to_rgb() / view.z.abs(), 2e-3, 1e-6)?;
        }
        for (light, forward) in delta_lobes(&bsdf) {
            let back = delta_lobes(&reverse(light)).into_iter().find(|lobe| lobe.0.abs_diff_eq(view, 1e-3));
            close("the delta lobe", forward, back.map_or(Vec3::ZERO, |lobe| lobe.1), 2e-3, 1e-6)?;
        }
        Ok(())
    });
}

#[test]
fn layers_weighted_by_the_view_and_tilted_normals_do_not_claim_reciprocity() {
    use Material::*;
    let prepared = Prepared::new(with_wrappers(examples(COLOR)));
    for (id, material) in (0..).zip(&prepared.scene.materials) {
        let expected = match material {
            Diffuse { .. } | DiffuseTransmission { .. } | Plastic { .. } | CoatedDiffuse { .. } => true,
            Conductor { .. } | Dielectric { .. } | ThinDielectric { .. } | Principled(_) | Null => true,
            MetallicRoughness(_) | CoatedConductor { .. } | PrincipledThin(_) => false,
            BumpMap { .. } | NormalMap { .. } | TangentNormalMap { .. } => false,
            // The front of the example with two different sides has a bump map.
            TwoSided { front, back } => front == back,
            _ => continue,
        };
        assert_eq!(prepared.bsdf(id, views()[1]).is_reciprocal(), expected, "{material:?}");
    }
}
