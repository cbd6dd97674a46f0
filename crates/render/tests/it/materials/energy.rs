//! The furnace, and reciprocity.

use glam::Vec3;
use raywarp_render::kernels::material::Bsdf;
use raywarp_render::kernels::warp;
use raywarp_scene::{Material, Texture};

use super::{COLOR, Prepared, close, examples, examples_and_claims};
use crate::chi_square::{Random, integral};

/// The fractions of the energy that the smooth lobes and the delta lobes scatter, by sampling.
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
    let (scene, claims) = examples_and_claims(Vec3::ONE);
    let prepared = Prepared::new(scene);
    prepared.check(|id, view| {
        let bsdf = prepared.bsdf(id, view);
        let (smooth, delta) = albedo(&bsdf);
        let total = smooth + delta;
        let [least, most] = claims[id as usize].albedo;
        if total.max_element() > most + 0.005 || (view.z > 0.0 && total.max_element() < least) {
            return Err(format!("its albedo is {total}"));
        }
        let eta = eta(&bsdf);
        let scale = |direction: Vec3| if direction.z * view.z < 0.0 { eta * eta } else { 1.0 };
        let evaluated = integral(|direction| bsdf.eval_pdf(direction).value.to_rgb() * scale(direction));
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

#[test]
fn viewer_and_light_can_change_places() {
    let (scene, claims) = examples_and_claims(COLOR);
    let prepared = Prepared::new(scene);
    prepared.check(|id, view| {
        if !claims[id as usize].is_reciprocal {
            return Ok(());
        }
        let (bsdf, mut random) = (prepared.bsdf(id, view), Random::default());
        let eta = eta(&bsdf);
        (0..200).map(|_| warp::sphere(random.pair())).try_for_each(|light| {
            let scale = if light.z * view.z < 0.0 { eta * eta } else { 1.0 };
            let forward = bsdf.eval_pdf(light).value.to_rgb() / light.z.abs() * scale;
            let backward = prepared.bsdf(id, light).eval_pdf(view).value.to_rgb() / view.z.abs();
            close("the BSDF", forward, backward, 2e-3, 1e-6)
        })
    });
}
