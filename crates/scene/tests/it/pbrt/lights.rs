//! Lights, and the sensor that scales them.

use std::f32::consts::PI;

use raywarp_scene::glam::Vec3;
use raywarp_scene::{Geometry, Light, luminance};

use super::*;
use crate::support::{assert_near, constant, corners};

/// The intensity, irradiance or radiance of a scene's only light.
fn color(folder: Folder) -> Vec3 {
    let scene = folder.with("sky.pfm", grey_image(64, 0.5)).pbrt();
    match scene.lights[..] {
        [] => constant(&scene, scene.shapes[0].emission.unwrap()),
        [Light::Point { intensity, .. } | Light::Spot { intensity, .. }] => intensity,
        [Light::Distant { irradiance: color, .. } | Light::Constant { radiance: color }] => color,
        [Light::EqualAreaMap { image, scale, .. }] => scene[image].texel(0, 0) * scale,
        _ => panic!("{:?}", scene.lights),
    }
}

#[test]
fn scale_power_and_illuminance() {
    let square = "Shape 'trianglemesh' 'point3 P' [0 0 0 1 0 0 0 1 0 1 1 0] 'integer indices' [0 1 2 1 3 2]";
    for (text, expected) in [
        ("LightSource 'point' 'rgb I' [2 2 2] 'float scale' 3", 6.0),
        ("LightSource 'point' 'float power' 8", 2.0 / PI),
        ("LightSource 'spot' 'float coneangle' 90 'float conedeltaangle' 30 'float power' 3", 2.0 / PI),
        ("LightSource 'distant' 'float illuminance' 5 'float scale' 2", 10.0),
        ("LightSource 'infinite' 'float illuminance' 5", 5.0 / PI),
        ("LightSource 'infinite' LightSource 'infinite' 'string filename' 'sky.pfm' 'float scale' 4", 3.0),
        ("LightSource 'infinite' 'string filename' 'sky.pfm' 'float illuminance' 5", 10.0 / PI),
        ("AreaLightSource 'diffuse' 'float power' 8 Shape 'sphere' 'float radius' 2", 0.5 / (PI * PI)),
        // Each triangle is a light of its own, with all of the power.
        (
            &format!("AreaLightSource 'diffuse' 'float power' 8 'bool twosided' true Scale 2 2 2 {square}"),
            2.0 / PI,
        ),
        (&format!("AreaLightSource 'diffuse' {square} 'float alpha' 0.25"), 0.25),
    ] {
        assert_near(color(world(text)) / expected, Vec3::ONE, 3e-3);
    }
}

#[test]
fn a_spectrum_gives_only_the_hue() {
    let light = |spectrum| color(world(&format!("LightSource 'point' {spectrum} 'float scale' 2"))) / 2.0;
    // Illuminant A is a black body at 2,856 K.
    assert_near(light("'blackbody I' 2856"), light("'spectrum I' 'stdillum-A'"), 3e-3);
    assert!((luminance(light("'spectrum I' [300 50 900 50]")) - 1.0).abs() < 1e-5);
}

#[test]
fn the_sensor_scales_and_balances_every_light() {
    let sensed = |film: &str, light: &str| {
        color(file(&format!(
            "Film 'rgb' {film} Camera 'perspective' 'float shutterclose' 0.5 WorldBegin {light}"
        )))
    };
    let sky = "LightSource 'infinite' 'string filename' 'sky.pfm' 'float scale' 2";
    assert_eq!(sensed("'float iso' 800", sky), Vec3::splat(4.0));
    let warm = "AreaLightSource 'diffuse' 'blackbody L' 3000 Shape 'disk'";
    assert_near(sensed("'float iso' 200 'float whitebalance' 3000", warm), Vec3::ONE, 3e-3);
    // D65, adapted by the Bradford model as if it were D50.
    let cool = sensed("'float iso' 200 'float whitebalance' 5000", sky);
    assert_near(cool, [0.828, 1.022, 1.37], 2e-3);
    assert_near(sensed("'float iso' 200 'float whitebalance' 5000", "LightSource 'point'"), cool, 1e-5);
}

#[test]
fn lights_follow_the_transform() {
    let ends = "'point3 from' [0 0 1] 'point3 to' [3 0 1]";
    let scene = world(&format!(
        "Translate 0 0 1 Rotate 90 0 0 1 LightSource 'spot' {ends} LightSource 'distant' {ends}"
    ));
    let [Light::Spot { to_world, beam_angle, .. }, Light::Distant { direction, .. }] =
        scene.pbrt().lights[..]
    else {
        panic!()
    };
    assert_near(to_world.transform_point3(Vec3::Z), [0.0, 1.0, 2.0], 1e-5);
    assert_near(direction, Vec3::Y, 1e-5);
    assert_eq!(beam_angle, 25f32.to_radians());
}

#[test]
fn a_projector_fills_its_field_of_view() {
    let scene =
        world("LightSource 'projection' 'string filename' 'a.pfm'").with("a.pfm", grey_image(2, 1.0)).pbrt();
    let [Light::Spot { cutoff_angle, texture: Some(slide), .. }] = scene.lights[..] else { panic!() };
    // The direction (1, 1, 1) leads through the top right corner.
    let in_cone = Vec3::ONE.truncate() * 0.5 / cutoff_angle.tan() + 0.5;
    assert_near(scene[slide].sampler().unwrap().to_uv.transform_point2(in_cone).extend(0.0), Vec3::X, 1e-5);
}

#[test]
fn an_alpha_of_zero_hides_a_light_without_dimming_it() {
    let scene = world("AreaLightSource 'diffuse' Shape 'sphere' 'float alpha' 0").pbrt();
    assert_eq!((surface(&scene), scene.shapes[0].hides_emission), (Material::Null, true));
    assert_eq!(constant(&scene, scene.shapes[0].emission.unwrap()), Vec3::ONE);
}

#[test]
fn environment_maps_add_up() {
    // Each texel's grey is its number, so that a turn shows.
    let values = (0..64u8).flat_map(|index| f32::from(index).to_le_bytes());
    let ramp = Vec::from_iter(b"Pf 8 8 -1\n".iter().copied().chain(values));
    let sum = |turn: &str| {
        let sky = "LightSource 'infinite' 'string filename'";
        let folder =
            world(&format!("{turn} {sky} 'ramp.pfm' Identity {sky} 'grey.pfm' LightSource 'infinite'"));
        let scene = folder.with("ramp.pfm", &ramp).with("grey.pfm", grey_image(16, 0.5)).pbrt();
        let [Light::EqualAreaMap { image, scale: 1.0, .. }] = scene.lights[..] else { panic!() };
        scene[image].clone()
    };
    let (plain, turned, over) = (sum(""), sum("Rotate 90 0 0 1"), sum("Scale 1 1 -1"));
    for (x, y) in (0..16).flat_map(|x| (0..16).map(move |y| (x, y))) {
        let expected = Vec3::splat(1.5 + (8 * (7 - y / 2) + x / 2) as f32);
        assert_near(plain.texel(x, y), expected, 1e-4);
        assert_near(turned.texel(15 - y, x), expected, 1e-4);
    }
    // The middle of the image is +z, and its corners are -z.
    assert_near(over.texel(0, 0), plain.texel(7, 7), 1e-4);
}

#[test]
fn a_portal_beside_another_sky_is_refused() {
    let portal = "LightSource 'infinite' 'point3 portal' [0 0 0 0 1 0 1 1 0 1 0 0]";
    assert!(world(&format!("{portal} LightSource 'infinite'")).pbrt_error().contains("a portal beside"));
}

#[test]
fn each_face_has_all_the_power_whatever_its_size() {
    let ply = "ply\nformat ascii 1.0\nelement vertex 5\nproperty float x\nproperty float y\nproperty float z
element face 2\nproperty list uchar int vertex_indices\nend_header\n0 0 0\n2 0 0\n2 2 0\n0 2 0\n0 0 1\n4 0 1 2 3\n3 0 1 4";
    let shape = "Shape 'plymesh' 'string filename' 'a.ply'";
    let scene =
        world(&format!("AreaLightSource 'diffuse' 'float power' {PI} {shape}")).with("a.ply", ply).pbrt();
    let found = scene.shapes.iter().map(|shape| {
        let Geometry::Mesh(mesh) = shape.geometry else { panic!() };
        (scene[mesh].triangles.len(), constant(&scene, shape.emission.unwrap()).x)
    });
    assert_eq!(Vec::from_iter(found), [(1, 1.0), (2, 0.25)]);

    // A quad without texture coordinates has those of the whole square.
    let texture = "Texture 't' 'spectrum' 'checkerboard' Material 'diffuse' 'texture reflectance' 't'";
    let mesh = world(&format!("{texture} {shape}")).with("a.ply", ply).pbrt().meshes.remove(0);
    assert!(corners(&mesh)[..6].iter().all(|(position, uv)| *uv == Some(position.truncate() / 2.0)));
}
