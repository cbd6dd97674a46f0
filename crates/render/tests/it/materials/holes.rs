//! Shadow rays see the holes that paths do.

use glam::{Affine2, Vec3};
use raywarp_scene::{Material, Texture};

use super::{COLOR, Prepared, SURFACE, examples, with_wrappers};

#[test]
fn transparency_is_the_probability_of_a_hole() {
    let mut scene = with_wrappers(examples(COLOR));
    assert!(Prepared::new(scene.clone()).materials.has_holes());
    let [weight, opacity] = [0.2, 0.7].map(|value| {
        let (color0, color1) = (Vec3::splat(value), Vec3::splat(value / 2.0));
        scene.add_texture(Texture::Checkerboard { color0, color1, to_uv: Affine2::IDENTITY })
    });
    let [solid, third] = [1.0, 0.3].map(|value| scene.add_scalar(value));
    let paint = scene.add_material(Material::Diffuse { reflectance: third });
    let null = scene.add_material(Material::Null);
    let whole = scene.add_material(Material::Mask { opacity: solid, material: paint });
    let mut parts = vec![paint, null, scene.add_material(Material::Mask { opacity, material: paint })];
    for (round, weight) in [weight, third, opacity].into_iter().enumerate() {
        let newest = parts[parts.len() - 1];
        for (first, second) in [(newest, parts[round]), (parts[round], newest)] {
            let material = scene.add_material(Material::Blend { weight, first, second });
            let material = scene.add_material(Material::NormalMap { normals: solid, material });
            parts.push(scene.add_material(Material::Mask { opacity, material }));
        }
    }

    let Prepared { scene, textures, materials } = Prepared::new(scene);
    assert!(!materials.passes_light(whole.0));
    for (id, material) in (0..).zip(&scene.materials) {
        let choices = (0..1000).map(|stratum| (stratum as f32 + 0.5) / 1000.0);
        let holes =
            choices.filter(|&choice| materials.bsdf(&textures, id, &SURFACE, Vec3::Z, choice).is_hole());
        let (expected, actual) =
            (holes.count() as f32 / 1000.0, materials.transparency(&textures, id, &SURFACE));
        assert!((actual - expected).abs() < 5e-3, "{material:?} passes {actual}, not {expected}");
        assert_eq!(materials.passes_light(id), expected > 0.0 || materials.is_pane(id), "{material:?}");
    }
}
