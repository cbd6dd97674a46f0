//! The library's lobes, each by itself, as a model of another crate uses them.

use glam::{Vec2, Vec3};
use raywarp_render::kernels::Color;
use raywarp_render::kernels::material::TransportMode::{Importance, Radiance};
use raywarp_render::kernels::material::lobes::fresnel::{Conductor, Dielectric};
use raywarp_render::kernels::material::lobes::{CoatLobe, DiffuseLobe, Lobe, Microfacets, Mix, SpecularLobe};

use super::{COLOR, close, views};
use raywarp_testing::chi_square::{self, Random};

fn lobes() -> Vec<(&'static str, Box<dyn Lobe>)> {
    let (color, glass) = (Color::from_rgb(COLOR), Dielectric { eta: 1.5 });
    let metal = Conductor { eta: color, k: Color::splat(3.0) };
    let (ggx, beckmann) = (Microfacets::ggx(Vec2::new(0.4, 0.25)), Microfacets::beckmann(Vec2::splat(0.4)));
    let (matte, mirror) = (DiffuseLobe::reflection(color), SpecularLobe::reflection(color, None));
    let frosted = SpecularLobe::refraction(glass, Some(ggx.correlated()), glass.eta);
    vec![
        ("diffuse", Box::new(matte)),
        ("translucent", Box::new(DiffuseLobe::translucent(color * 0.5, 0.3))),
        ("mirror", Box::new(mirror)),
        ("rough metal", Box::new(SpecularLobe::reflection(metal, Some(beckmann)))),
        ("reflection of glass", Box::new(SpecularLobe::reflection(glass, Some(ggx)))),
        ("smooth glass", Box::new(SpecularLobe::refraction(glass, None, glass.eta))),
        ("rough glass", Box::new(frosted)),
        ("rough sheet", Box::new(SpecularLobe::thin_sheet(glass, Some(ggx)))),
        ("Disney's coat", Box::new(CoatLobe::disney(glass, 0.3))),
        ("tilted coat", Box::new(CoatLobe::with_normal(glass, ggx, Vec3::new(0.1, 0.1, 1.0).normalize()))),
        ("submerged metal", Box::new(CoatLobe::submerged(metal, ggx, 1.5))),
        (
            "mix",
            Box::new(Mix {
                first: Mix { first: matte, second: mirror, weight: 0.3 },
                second: frosted,
                weight: 0.4,
            }),
        ),
    ]
}

/// Runs `check` on every lobe, from every view above the surface.
fn check(check: impl Fn(&dyn Lobe, Vec3) -> Result<(), String>) {
    for (name, lobe) in lobes() {
        for &view in &views()[..3] {
            check(&*lobe, view).unwrap_or_else(|why| panic!("{name} from {view}: {why}"));
        }
    }
}

#[test]
fn each_lobe_passes_the_chi_square_test() {
    check(|lobe, view| {
        let sample = |random: &mut Random| lobe.sample(view, random.number(), random.pair(), Radiance);
        chi_square::check(
            |random| sample(random).filter(|sample| !sample.delta).map(|sample| sample.direction),
            |direction| lobe.pdf(view, direction),
        )
    });
}

#[test]
fn each_lobe_conserves_energy_and_scales_only_radiance() {
    const SAMPLES: u32 = 2000;
    check(|lobe, view| {
        let (mut random, mut albedo) = (Random::default(), Vec3::ZERO);
        for u in (0..SAMPLES).map(|stratum| (stratum as f32 + 0.5) / SAMPLES as f32) {
            let uv = random.pair();
            let [Some(radiance), Some(importance)] =
                [Radiance, Importance].map(|mode| lobe.sample(view, u, uv, mode))
            else {
                continue;
            };
            let weight = importance.weight.to_rgb();
            close("the scaled weight", radiance.weight.to_rgb() * radiance.eta.powi(2), weight, 1e-4, 0.0)?;
            if !importance.delta {
                let value = lobe.eval(view, importance.direction, Importance).to_rgb();
                close("the weight", weight, value / lobe.pdf(view, importance.direction), 1e-3, 1e-5)?;
            }
            albedo += weight / SAMPLES as f32;
        }
        let is_sound = albedo.min_element() > 0.0 && albedo.max_element() < 1.01;
        is_sound.then_some(()).ok_or_else(|| format!("its albedo is {albedo}"))
    });
}
