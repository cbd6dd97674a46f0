//! Lights that only glTF or pbrt has, from their files to the pixels, on every device.

use std::f32::consts::PI;

use raywarp::render::Renderer;
use raywarp::runtime::Device;
use raywarp::scene::glam::{UVec2, Vec3};
use raywarp::scene::{self, LoadOptions, View};

/// Renders the first of `files`, and checks the mean of its red on every device.
#[track_caller]
fn check(files: &[(&str, &[u8])], view: View, expected: f32, tolerance: f32) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    let options = LoadOptions { view, resolution: Some(UVec2::splat(4)), ..LoadOptions::default() };
    let mut scene = scene::load(folder.path().join(files[0].0), &options).unwrap();
    scene.settings.spp = 1024;
    for device in [Device::cpu()].into_iter().chain(raywarp_testing::lanes()).chain(raywarp_testing::gpu()) {
        let image = Renderer::new(&scene, &device).unwrap().render().unwrap().image;
        let mean = image.to_rgb().iter().step_by(3).sum::<f32>() / 16.0;
        assert!((mean - expected).abs() <= tolerance, "{mean} is not {expected}");
    }
}

/// Looks from `eye` at the origin, through a very narrow lens.
fn looking_from(eye: Vec3) -> View {
    View { eye: Some(eye), target: Some(Vec3::ZERO), up: Some(Vec3::Y), fov: Some(1e-3) }
}

/// A pbrt scene of `lights` over a white floor in the plane z = 0. `image` is its `a.pfm`.
#[track_caller]
fn check_floor(lights: &str, image: &[u8], expected: f32, tolerance: f32) {
    let text = format!("WorldBegin Material 'diffuse' 'rgb reflectance' [1 1 1] Shape 'disk' {lights}");
    let text = text.replace('\'', "\"");
    check(
        &[("a.pbrt", text.as_bytes()), ("a.pfm", image)],
        looking_from(0.5 * Vec3::ONE),
        expected,
        tolerance,
    );
}

/// A square image whose rows are given from the bottom up.
fn pfm(side: usize, values: &[f32]) -> Vec<u8> {
    let bytes = values.iter().flat_map(|value| value.to_le_bytes());
    format!("Pf {side} {side} -1\n").bytes().chain(bytes).collect()
}

#[test]
fn the_sky_shines_only_through_its_portals() {
    // A unit square with a corner one unit above a point covers this share of the point's projected sky.
    let share = 0.5f32.sqrt().atan() / (PI * 2f32.sqrt());
    let [left, right] = ["[-1 0 1 -1 1 1 0 1 1 0 0 1]", "[0 0 1 0 1 1 1 1 1 1 0 1]"];
    let inwards = "[0 0 1 1 0 1 1 1 1 0 1 1]";
    for source in ["'rgb L' [1 1 1]", "'string filename' 'a.pfm'"] {
        let sky = |corners, scale| {
            format!("LightSource 'infinite' {source} 'float scale' {scale} 'point3 portal' {corners} ")
        };
        let lights = format!("Translate 5 0 0 {}", sky(left, 1) + &sky(right, 2) + &sky(inwards, 8));
        check_floor(&lights, &pfm(1, &[1.0]), 3.0 * share, 0.01);
    }
}

#[test]
fn a_goniometric_light_reads_its_image_by_direction() {
    // The floor lies along the light's -z, which is the image's -y: the middle of its top row.
    let image = pfm(3, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0]);
    let light = "LightSource 'goniometric' 'string filename' 'a.pfm'";
    check_floor(&format!("Translate 0 0 2 {light}"), &image, 8.0 / (4.0 * PI), 1e-3);
    let turned = format!("Translate 0 0 2 Rotate 90 0 1 0 {light} 'float power' {}", 20.0 * PI);
    check_floor(&turned, &image, 6.0 / (4.0 * PI), 1e-3);
}

#[test]
fn a_light_fades_out_at_its_range() {
    let corners = [-9f32, -9.0, 0.0, 9.0, -9.0, 0.0, 0.0, 9.0, 0.0].map(f32::to_le_bytes);
    // The light is at a distance of 2, and the floor sees it at a cosine of 0.8 to its axis and to the normal.
    let ramp = (0.8 - 1f32.cos()) / (1.0 - 1f32.cos());
    for (kind, range, share) in
        [("point", 4.0, 15.0 / 16.0), ("spot", 4.0, 15.0 / 16.0 * ramp * ramp), ("point", 1.9, 0.0)]
    {
        let text = format!(
            r#"{{"asset": {{"version": "2.0"}}, "buffers": [{{"uri": "a.bin"}}],
            "bufferViews": [{{"buffer": 0, "byteLength": 36}}],
            "accessors": [{{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}}],
            "meshes": [{{"primitives": [{{"attributes": {{"POSITION": 0}}, "material": 0}}]}}],
            "materials": [{{"pbrMetallicRoughness": {{"metallicFactor": 0}},
                "extensions": {{"KHR_materials_specular": {{"specularFactor": 0}}}}}}],
            "nodes": [{{"mesh": 0}}, {{"translation": [1.2, 0, 1.6], "extensions": {{"KHR_lights_punctual": {{"light": 0}}}}}}],
            "extensions": {{"KHR_lights_punctual": {{"lights": [
                {{"type": "{kind}", "range": {range}, "spot": {{"outerConeAngle": 1}}}}]}}}}}}"#
        );
        let files = [("a.gltf", text.as_bytes()), ("a.bin", corners.as_flattened())];
        check(&files, looking_from(Vec3::Z), share * 0.8 / (4.0 * PI), 1e-4);
    }
}
