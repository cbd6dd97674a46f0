//! Compares the coated models with random walks between the materials that they are made of.

use glam::{Vec2, Vec3};
use raywarp_render::kernels::frame::Frame;
use raywarp_scene::{Coat, Distribution, Material, Roughness, Scene};

use super::Prepared;
use raywarp_testing::chi_square::Random;

const WALKS: u32 = 12_000;
// The ids of the three materials in the scene of each case.
const TOP: u32 = 0;
const BASE: u32 = 1;
const COATED: u32 = 2;

/// The direction in which a walk leaves the coat, and its weight. The rules are those of pbrt-v4's `LayeredBxDF`.
fn walk(
    parts: &Prepared,
    coat: &Coat,
    view: Vec3,
    stratum: f32,
    random: &mut Random,
) -> Option<(Vec3, Vec3)> {
    let first = parts.bsdf(TOP, view).sample(stratum, random.pair())?;
    let (mut direction, mut weight, mut height) = (first.direction, first.weight.to_rgb(), coat.thickness);
    if direction.z > 0.0 {
        return Some((direction, weight));
    }
    for _ in 0..coat.max_depth {
        let reached = height - (1.0 - random.number()).ln() * direction.z;
        if coat.albedo == Vec3::ZERO {
            weight *= (-coat.thickness / direction.z.abs()).exp();
        } else if 0.0 < reached && reached < coat.thickness {
            let g = coat.g;
            let cos =
                (1.0 + g * g - ((1.0 - g * g) / (1.0 + g - 2.0 * g * random.number())).powi(2)) / (2.0 * g);
            let around = Vec2::from_angle(std::f32::consts::TAU * random.number());
            direction =
                Frame::around(direction).to_world((around * (1.0 - cos * cos).max(0.0).sqrt()).extend(cos));
            (height, weight) = (reached, weight * coat.albedo);
            continue;
        }
        let rises = direction.z > 0.0;
        height = if rises { coat.thickness } else { 0.0 };
        let sample =
            parts.bsdf(if rises { TOP } else { BASE }, -direction).sample(random.number(), random.pair())?;
        (direction, weight) = (sample.direction, weight * sample.weight.to_rgb());
        if rises && direction.z > 0.0 {
            return Some((direction, weight));
        }
    }
    None
}

/// The albedo, and the share of its red that leaves within 25° of the mirror direction.
fn measure(view: Vec3, mut sample: impl FnMut(f32, &mut Random) -> Option<(Vec3, Vec3)>) -> (Vec3, f32) {
    let (mut random, mut albedo, mut near) = (Random::default(), Vec3::ZERO, 0.0);
    for (direction, weight) in (0..WALKS).filter_map(|i| sample((i as f32 + 0.5) / WALKS as f32, &mut random))
    {
        albedo += weight;
        near += weight.x * f32::from(direction.dot(view * Vec3::new(-1.0, -1.0, 1.0)) > 0.906);
    }
    (albedo / WALKS as f32, near / albedo.x)
}

/// The scene of one case, whose coat has the roughness `top`. `metal` is the base's roughness, or `None` for a diffuse base. Alphas of 0 are smooth.
fn case(top: [f32; 2], metal: Option<[f32; 2]>, coat: Coat) -> (Prepared, Coat) {
    let mut scene = Scene::default();
    let mut roughness = |alphas: [f32; 2]| {
        let [alpha_u, alpha_v] = alphas.map(|alpha| scene.add_scalar(alpha));
        (alphas[0] > 0.0).then_some(Roughness { distribution: Distribution::CorrelatedGgx, alpha_u, alpha_v })
    };
    let (coat, metal) = (Coat { roughness: roughness(top), ..coat }, metal.map(roughness));
    let mut color = |color| scene.add_texture(raywarp_scene::Texture::Constant(color));
    let (white, reflectance) = (color(Vec3::ONE), color(Vec3::new(0.95, 0.6, 0.2)));
    let gold = [Vec3::new(0.143, 0.375, 1.442), Vec3::new(3.983, 2.386, 1.603)];
    let ([eta, k], [inner_eta, inner_k]) = (gold.map(&mut color), gold.map(|part| color(part / coat.eta)));
    let (specular_reflectance, specular_transmittance) = (white, white);
    scene.add_material(Material::Dielectric {
        eta: coat.eta,
        specular_reflectance,
        specular_transmittance,
        roughness: coat.roughness,
    });
    scene.materials.extend(match metal {
        None => [Material::Diffuse { reflectance }, Material::CoatedDiffuse { reflectance, coat }],
        Some(roughness) => [
            Material::Conductor { eta: inner_eta, k: inner_k, specular_reflectance, roughness },
            Material::CoatedConductor { eta, k, roughness, coat },
        ],
    });
    (Prepared::new(scene), coat)
}

#[test]
fn coats_scatter_as_a_walk_through_them_does() {
    let clear = Coat::default();
    let thick = Coat { eta: 1.8, thickness: 0.3, max_depth: 100, ..clear };
    let hazy = Coat { thickness: 0.3, albedo: Vec3::new(0.9, 0.5, 0.8), g: 0.4, max_depth: 30, ..clear };
    let mut failures = Vec::new();
    for (top, metal, coat) in [
        ([0.0; 2], None, clear),
        ([0.1; 2], None, clear),
        ([0.6; 2], None, clear),
        ([0.1, 0.3], None, clear),
        ([0.05; 2], None, thick),
        ([0.2; 2], None, hazy),
        ([0.0; 2], Some([0.0; 2]), clear),
        ([0.0; 2], Some([0.1; 2]), clear),
        ([0.0; 2], Some([0.5; 2]), clear),
        ([0.0; 2], Some([0.1, 0.25]), clear),
        ([0.3; 2], Some([0.0; 2]), clear),
        ([0.1; 2], Some([0.2; 2]), thick),
        ([0.0; 2], Some([0.1; 2]), hazy),
    ] {
        let (parts, coat) = case(top, metal, coat);
        for view in &super::views()[..3] {
            let expected = measure(*view, |u, random| walk(&parts, &coat, *view, u, random));
            let bsdf = parts.bsdf(COATED, *view);
            let actual = measure(*view, |u, random| {
                bsdf.sample(u, random.pair()).map(|it| (it.direction, it.weight.to_rgb()))
            });
            if !actual.0.abs_diff_eq(expected.0, 0.02) || (actual.1 - expected.1).abs() > 0.1 {
                failures.push(format!(
                    "{top:?} on {metal:?}, {coat:?}, from {view}: {actual:?}, not {expected:?}"
                ));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
