//! Colours, textures, materials and media.

use image::{ImageBuffer, ImageFormat, Rgba};
use raywarp_scene::glam::{Vec2, Vec3};
use raywarp_scene::{Boundary, Coat, Mapping, MediumId, Texture, TextureId};

use super::*;
use crate::images::encoded;
use crate::support::{assert_near, constant};

fn material(text: &str) -> Folder {
    world(&format!("{text} Shape 'sphere'"))
}

/// The value of a texture whose images are of one colour.
fn value(scene: &Scene, texture: TextureId) -> Vec3 {
    scene.compute(texture, &|part| Some(scene[part.sampler()?.image].texel(0, 0))).unwrap()
}

fn reflectance(folder: Folder) -> Vec3 {
    let scene = folder.pbrt();
    let Material::Diffuse { reflectance } = surface(&scene) else { panic!() };
    value(&scene, reflectance)
}

fn png(pixel: [u8; 4]) -> Vec<u8> {
    encoded(ImageBuffer::from_pixel(1, 1, Rgba(pixel)), ImageFormat::Png)
}

#[test]
fn spectra_and_colour_spaces() {
    let grey = Vec3::splat(0.25);
    assert_near(
        reflectance(material("Material 'diffuse' 'spectrum reflectance' [300 .25 900 .25]")),
        grey,
        1e-3,
    );
    let from_file =
        material("Material 'diffuse' 'spectrum reflectance' 'a.spd'").with("a.spd", "# nm\n300 .25 900\n.25");
    assert_near(reflectance(from_file), grey, 1e-3);
    let in_space = |space, color| {
        reflectance(material(&format!("ColorSpace '{space}' Material 'diffuse' 'rgb reflectance' [{color}]")))
    };
    assert_near(in_space("ACES2065-1", ".25 .25 .25"), grey, 1e-3);
    // By the matrix of ITU-R BT.2087, this is sRGB's red.
    assert_near(in_space("rec2020", ".6274 .0691 .0164"), Vec3::X, 1e-3);
}

#[test]
fn metals_reflect_the_colour_of_their_spectra() {
    // These were integrated from pbrt's spectra in steps of 1 nm. Gold's red is past 1 in sRGB.
    for (parameters, expected) in [
        ("", [0.955, 0.638, 0.538]),
        ("'spectrum eta' 'metal-Au-eta' 'spectrum k' 'metal-Au-k'", [1.0, 0.782, 0.343]),
        ("'spectrum eta' 'metal-Al-eta' 'spectrum k' 'metal-Al-k'", [0.913, 0.921, 0.925]),
        ("'spectrum eta' 'metal-CuZn-eta' 'spectrum k' 'metal-CuZn-k'", [0.91, 0.778, 0.423]),
        ("'rgb reflectance' [0.1 0.5 0.9]", [0.1, 0.5, 0.9]),
    ] {
        let scene = material(&format!("Material 'conductor' {parameters}")).pbrt();
        let Material::Conductor { eta, k, roughness: None, .. } = surface(&scene) else { panic!() };
        let (eta, k) = (constant(&scene, eta), constant(&scene, k));
        let head_on = ((eta - 1.0).powf(2.0) + k * k) / ((eta + 1.0).powf(2.0) + k * k);
        assert_near(head_on, expected, 6e-3);
    }
}

#[test]
fn roughness_is_remapped_unless_it_is_asked_not_to_be() {
    for (parameters, expected) in [
        ("'float roughness' 0.25 'float vroughness' 0.04", Some([0.5, 0.2])),
        ("'float uroughness' 0.25 'bool remaproughness' 'false'", Some([0.25, 0.0])),
        ("'float roughness' 0.0009 'bool remaproughness' false", None),
    ] {
        let scene =
            material(&format!("Material 'coateddiffuse' 'spectrum eta' 'glass-BK7' {parameters}")).pbrt();
        let Material::CoatedDiffuse { coat: Coat { eta, roughness, .. }, .. } = surface(&scene) else {
            panic!()
        };
        assert_eq!(roughness.map(|it| [it.alpha_u, it.alpha_v].map(|id| constant(&scene, id).x)), expected);
        assert!((eta - 1.5185).abs() < 1e-3);
    }
}

#[test]
fn computed_textures() {
    let with = |textures: &str| {
        let image = "Texture 'i' 'spectrum' 'imagemap' 'string filename' 'a.png'";
        let text = format!("{image} {textures} Material 'diffuse' 'texture reflectance' 't'");
        reflectance(material(&text).with("a.png", png([51, 102, 255, 255])))
    };
    let linear = "'string encoding' 'linear'";
    let scaled = "Texture 't' 'spectrum' 'scale' 'texture tex' 'i'";
    assert_near(with(scaled), [0.0331, 0.1329, 1.0], 1e-4);
    assert_near(with(&format!("'string encoding' 'gamma 2' {scaled}")), [0.04, 0.16, 1.0], 1e-4);
    assert_near(with(&format!("{linear} {scaled} 'float scale' 2")), [0.4, 0.8, 1.0], 1e-4);
    assert_near(
        with(&format!("{linear} 'float scale' 2 'bool invert' true {scaled}")),
        [0.6, 0.2, 0.0],
        1e-4,
    );
    let mix = "Texture 't' 'spectrum' 'mix' 'texture tex1' 'i' 'float amount' 0.25";
    assert_near(with(&format!("{linear} {mix}")), [0.4, 0.55, 1.0], 1e-4);
}

#[test]
fn a_float_texture_is_an_images_alpha_or_else_its_mean() {
    for (pixel, expected) in [([0, 51, 102, 255], 0.2), ([0, 51, 102, 204], 0.8)] {
        let texture = "Texture 'a' 'float' 'imagemap' 'string filename' 'a.png' 'string encoding' 'linear'";
        let scene =
            world(&format!("{texture} Shape 'sphere' 'texture alpha' 'a'")).with("a.png", png(pixel)).pbrt();
        let Material::Mask { opacity, .. } = surface(&scene) else { panic!() };
        assert_near(value(&scene, opacity), Vec3::splat(expected), 1e-5);
    }
}

#[test]
fn texture_coordinates() {
    let to_uv = |texture: &str| {
        let text = format!(
            "Texture 't' 'spectrum' {texture} 'float uscale' 2 'float vdelta' 0.25
             Material 'diffuse' 'texture reflectance' 't'"
        );
        let scene = material(&text).with("a.png", png([0; 4])).pbrt();
        let Material::Diffuse { reflectance } = surface(&scene) else { panic!() };
        match scene[reflectance] {
            Texture::Checkerboard { color0: Vec3::ONE, to_uv, .. } => to_uv,
            image => image.sampler().unwrap().to_uv,
        }
    };
    assert_eq!(to_uv("'imagemap' 'string filename' 'a.png'").transform_point2(Vec2::X), Vec2::new(2.0, 0.75));
    assert_eq!(to_uv("'checkerboard'").transform_point2(Vec2::X), Vec2::new(1.0, 0.125));
}

#[test]
fn a_mix_goes_from_its_first_material_to_its_second() {
    let scene = material(
        "MakeNamedMaterial 'a' 'string type' 'thindielectric' MakeNamedMaterial 'b' 'string type' 'diffusetransmission'
         Material 'mix' 'string materials' ['a' 'b'] 'float amount' 0.125",
    );
    let scene = scene.pbrt();
    let Material::Blend { weight, first, second } = surface(&scene) else { panic!() };
    assert_eq!(constant(&scene, weight).x, 0.125);
    assert!(matches!(
        (scene[first], scene[second]),
        (Material::ThinDielectric { .. }, Material::DiffuseTransmission { .. })
    ));
}

#[test]
fn media() {
    let text = "MakeNamedMedium 'air' 'string type' 'homogeneous' 'rgb sigma_a' [0 1 3] 'float scale' 2
        MediumInterface 'air' Camera 'perspective' WorldBegin Shape 'sphere' Translate 1 0 0
        MakeNamedMedium 'smoke' 'string type' 'uniformgrid' 'integer nx' 3 'float density' [8 8 16] 'point3 p0' [-1 0 0]
        MediumInterface 'smoke' '' Material 'interface' Shape 'sphere'";
    let scene = file(text).pbrt();
    assert_eq!(scene.camera_medium, Some(MediumId(0)));
    assert_eq!(scene.media[0].extinction.color, Vec3::new(2.0, 4.0, 8.0));
    assert_eq!(scene.media[0].albedo.color, Vec3::new(1.0, 0.5, 0.25));
    assert_eq!(scene.shapes[0].boundary, None);
    assert_eq!(scene.shapes[1].boundary, Some(Boundary { inside: Some(MediumId(1)), outside: None }));
    let volume = scene.media[1].extinction.volume.unwrap();
    assert_eq!(volume.to_world.transform_point3(Vec3::splat(0.5)), Vec3::new(1.0, 0.5, 0.5));
    assert_eq!(scene[volume.grid].values, [7.0, 8.0, 14.0].map(|density| density * 0.75 * 0.75));

    let blind = file(&format!("Integrator 'path' {text}")).pbrt();
    assert_eq!((blind.media.len(), blind.notices.len()), (0, 1));
}

#[test]
fn a_coat_deepens_a_colour_as_it_would_a_spectrum() {
    let albedo = |parameters: &str| {
        let scene = material(&format!("Material 'coateddiffuse' {parameters}")).pbrt();
        let Material::CoatedDiffuse { reflectance, .. } = surface(&scene) else { panic!() };
        constant(&scene, reflectance)
    };
    let orange = "'rgb reflectance' [1 0.38 0.01]";
    assert_near(albedo(orange), [0.91, 0.39, 0.0], 0.015);
    // With one visit to the base there is nothing to make up for.
    assert_near(albedo(&format!("{orange} 'integer maxdepth' 2")), [1.0, 0.38, 0.01], 2e-4);
    assert_eq!(albedo(""), Vec3::splat(0.5));
}

#[test]
fn a_planar_mapping_starts_from_the_transform_of_its_texture() {
    let scene = material(
        "Translate 0 0 1 Texture 't' 'spectrum' 'checkerboard' 'string mapping' 'planar' 'vector3 v2' [0 0 3]
         Identity Material 'diffuse' 'texture reflectance' 't'",
    );
    let scene = scene.pbrt();
    let Material::Diffuse { reflectance } = surface(&scene) else { panic!() };
    let Texture::Projected { to_local, mapping: Mapping::Planar, .. } = scene[reflectance] else { panic!() };
    assert_eq!(to_local.transform_point3(Vec3::new(5.0, 7.0, 3.0)).truncate(), Vec2::new(5.0, 6.0));
}
