//! Real scenes, against renders by pbrt-v4.
//!
//! pbrt is spectral and its images are still noisy, so this compares the luminance of large blocks.

use raywarp::render::Renderer;
use raywarp::runtime::Device;
use raywarp::scene::{self, Image, LoadOptions, luminance, output};
use raywarp_testing::{shared, unpack_scene};

/// The blocks along each side of an image.
const SIDE: u32 = 3;

/// The sum of the luminance in each block.
fn blocks(image: &Image) -> Vec<f32> {
    let mut sums = vec![0.0; (SIDE * SIDE) as usize];
    for (x, y) in (0..image.height).flat_map(|y| (0..image.width).map(move |x| (x, y))) {
        sums[(y * SIDE / image.height * SIDE + x * SIDE / image.width) as usize] +=
            luminance(image.texel(x, y));
    }
    sums
}

/// The mean must be within 3%, and each block within `block_tolerance`.
fn check(name: &str, spp: u32, block_tolerance: f32) {
    let Some(reference) = shared(&format!("references/pbrt/{name}.exr")) else { return };
    let Some(folder) = unpack_scene(name) else { return };
    let reference = output::read(reference).unwrap();
    let mut scene = scene::load(folder.path().join("scene-v4.pbrt"), &LoadOptions::default()).unwrap();
    scene.film.resize([reference.width, reference.height].into());
    scene.settings.spp = spp;
    let rendering = Renderer::new(&scene, &Device::cpu()).unwrap().render().unwrap();
    assert_eq!(rendering.invalid_paths, 0);

    let (ours, theirs) = (blocks(&rendering.image), blocks(&reference));
    let mean_error = ours.iter().sum::<f32>() / theirs.iter().sum::<f32>() - 1.0;
    let errors = Vec::from_iter(ours.iter().zip(theirs).map(|(ours, theirs)| ours / theirs - 1.0));
    println!("{name}: mean {mean_error:.4}, blocks {errors:.3?}");
    assert!(mean_error.abs() < 0.03 && errors.iter().all(|error| error.abs() < block_tolerance));
}

#[test]
fn cornell_box() {
    // An orange light on a red wall is 10% brighter in RGB than with spectra.
    check("cornell-box", 8, 0.1);
}

#[test]
fn coffee() {
    check("coffee", 16, 0.05);
}

#[test]
fn staircase2() {
    check("staircase2", 16, 0.08);
}

#[test]
fn kitchen() {
    check("kitchen", 8, 0.1);
}

#[test]
fn classroom() {
    // The sun's reflections in the desks are fireflies in both images.
    check("classroom", 64, 0.12);
}

#[test]
fn a_light_with_an_alpha_of_zero_shines_but_is_not_seen() {
    // It hangs between the camera and a white floor, from which it covers a quarter of the projected sky.
    let text = r#"LookAt 0 0 5  0 0 0  0 1 0  Camera "perspective" "float fov" 0.01
        Film "rgb" "integer xresolution" 4 "integer yresolution" 4  Sampler "sobol" "integer pixelsamples" 256
        WorldBegin  Material "diffuse" "rgb reflectance" [1 1 1]  Shape "disk"
        Translate 0 0 2  AreaLightSource "diffuse"  Shape "sphere" "float alpha" 0"#;
    let file = tempfile::NamedTempFile::with_suffix(".pbrt").unwrap();
    std::fs::write(&file, text).unwrap();
    let scene = scene::load(&file, &LoadOptions::default()).unwrap();
    let image = Renderer::new(&scene, &Device::cpu()).unwrap().render().unwrap().image;
    let mean = blocks(&image).iter().sum::<f32>() / 16.0;
    assert!((mean - 0.25).abs() < 2e-3, "{mean}");
}
