//! Real scenes, against renders by pbrt-v4.
//!
//! pbrt is spectral and its images are still noisy, so this compares the colours of blocks of about 100 pixels.

use raywarp::render::Renderer;
use raywarp::runtime::Device;
use raywarp::scene::glam::Vec3;
use raywarp::scene::{self, Image, LoadOptions};
use raywarp_testing::{shared, unpack_scene};

/// The blocks along each side of an image.
const SIDE: u32 = 8;

/// The sum of the colours in each block.
fn blocks(image: &Image) -> Vec<Vec3> {
    let mut sums = vec![Vec3::ZERO; (SIDE * SIDE) as usize];
    for (x, y) in (0..image.height).flat_map(|y| (0..image.width).map(move |x| (x, y))) {
        sums[(y * SIDE / image.height * SIDE + x * SIDE / image.width) as usize] += image.texel(x, y);
    }
    sums
}

/// The greatest difference in any channel, as a share of the reference's brightest channel.
fn error(ours: Vec3, theirs: Vec3) -> f32 {
    (ours - theirs).abs().max_element() / theirs.max_element()
}

/// The tolerances are for the [`error`] of the whole image, of the median block and of the worst block.
fn check(name: &str, spp: u32, tolerances: [f32; 3]) {
    let Some(reference) = shared(&format!("references/pbrt/{name}.exr")) else { return };
    let Some(folder) = unpack_scene(name) else { return };
    let reference = raywarp::image::read(reference).unwrap();
    let mut scene = scene::load(folder.path().join("scene-v4.pbrt"), &LoadOptions::default()).unwrap();
    scene.film.resize([reference.width, reference.height].into());
    scene.settings.spp = spp;
    let rendering = Renderer::new(&scene, &Device::cpu()).unwrap().render().unwrap();
    assert_eq!(rendering.invalid_paths, 0);

    let (ours, theirs) = (blocks(&rendering.image), blocks(&reference));
    let mut errors = Vec::from_iter(ours.iter().zip(&theirs).map(|(&ours, &theirs)| error(ours, theirs)));
    errors.sort_by(f32::total_cmp);
    let found =
        [error(ours.iter().sum(), theirs.iter().sum()), errors[errors.len() / 2], errors[errors.len() - 1]];
    println!("{name}: {found:.4?}");
    assert!(found.iter().zip(tolerances).all(|(&found, tolerance)| found < tolerance), "{found:?}");
}

#[test]
fn cornell_box() {
    // An orange light on a red wall is 11% brighter in RGB than with spectra.
    check("cornell-box", 64, [0.009, 0.036, 0.12]);
}

#[test]
fn coffee() {
    check("coffee", 256, [0.006, 0.009, 0.042]);
}

#[test]
fn staircase2() {
    check("staircase2", 128, [0.013, 0.017, 0.072]);
}

#[test]
fn kitchen() {
    check("kitchen", 256, [0.003, 0.017, 0.08]);
}

#[test]
fn classroom() {
    // The sun's reflections in the desks are fireflies in both images.
    check("classroom", 512, [0.014, 0.032, 0.12]);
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
    let mean = blocks(&image).iter().sum::<Vec3>().y / 16.0;
    assert!((mean - 0.25).abs() < 2e-3, "{mean}");
}
