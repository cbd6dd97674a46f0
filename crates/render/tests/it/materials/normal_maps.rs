//! Normal maps in glTF's tangent space.

use glam::{Vec2, Vec3};
use raywarp_render::kernels::Surface;
use raywarp_scene::{Material, Scene, Texture};

use super::{Prepared, SURFACE, close, views};

/// The sample of a white mirror, on both sides, whose map holds `normal`.
fn reflect(normal: Vec3, surface: &Surface, view: Vec3) -> (Vec3, Vec3) {
    let mut scene = Scene::default();
    let [eta, k] = [0.0, 1.0].map(|value| scene.add_scalar(value));
    let mirror = scene.add_material(Material::Conductor { eta, k, specular_reflectance: k, roughness: None });
    let material = scene.add_material(Material::TwoSided { front: mirror, back: mirror });
    let normals = scene.add_texture(Texture::Constant((normal + 1.0) / 2.0));
    let mapped = scene.add_material(Material::TangentNormalMap { normals, scale: 2.0, material });
    let Prepared { materials, textures, .. } = Prepared::new(scene);
    let sample = materials.bsdf(&textures, mapped.0, surface, view, 0.5).sample(0.5, Vec2::ZERO).unwrap();
    (sample.direction, sample.weight.to_rgb())
}

#[test]
fn maps_follow_the_tangents_or_else_the_uv() {
    let plain = Surface { dp_du: Vec3::X, dp_dv: Vec3::Y, ..SURFACE };
    let mut given = plain;
    (given.vertex.tangent, given.vertex.bitangent) = (3.0 * Vec3::Y, Vec3::NEG_X);
    for (surface, expected) in [(plain, Vec3::new(0.2, -0.4, 1.0)), (given, Vec3::new(-0.4, 0.2, 1.0))] {
        let (direction, _) = reflect(Vec3::new(0.1, 0.2, 1.0), &surface, Vec3::Z);
        close("the normal", (direction + Vec3::Z).normalize(), expected.normalize(), 0.0, 1e-5).unwrap();
    }
}

#[test]
fn steep_bumps_on_a_mirror_are_never_black() {
    for view in views() {
        for lean in (0..8).map(|step| 0.6 * Vec2::from_angle(step as f32)) {
            let (direction, weight) = reflect(lean.extend(0.8), &SURFACE, view);
            assert!(
                direction.z * view.z > 0.0 && weight == Vec3::ONE,
                "{lean} from {view}: {direction}, {weight}"
            );
        }
    }
}
