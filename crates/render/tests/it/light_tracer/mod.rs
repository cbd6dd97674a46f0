//! The light tracer must agree with the path tracer wherever both can see the light.

mod cameras;
mod film;
mod lights;
mod materials;

use glam::{Affine3A, DVec3, UVec2, Vec3, vec3};
use raywarp_render::Renderer;
use raywarp_runtime::Device;
use raywarp_scene::{Geometry, Guiding, Integrator, Scene};

use crate::stage::*;

/// Each integrator renders with this many seeds. The spread between them gives the true error, which stratification makes
/// far smaller than the spread between samples suggests.
const SEEDS: u32 = 8;

/// The mean of an image's block, and the variance of that mean.
#[derive(Clone, Copy, Default)]
struct Block {
    mean: DVec3,
    variance: DVec3,
}

/// The image of `scene` by one integrator, in so many blocks across and down.
fn render_blocks(renderer: &mut Renderer, scene: &Scene, integrator: Integrator, count: UVec2) -> Vec<Block> {
    let (mut scene, size) = (scene.clone(), scene.film.window().size);
    (scene.settings.integrator, scene.settings.guiding) = (integrator, Guiding::Off);
    let mut by_seed = vec![[DVec3::ZERO; SEEDS as usize]; count.element_product() as usize];
    for seed in 0..SEEDS {
        scene.settings.seed = seed;
        renderer.update_view(&scene).unwrap();
        let rendering = renderer.render().unwrap();
        assert_eq!(rendering.invalid_paths, 0);
        for (pixel, value) in (0..).zip(rendering.image.to_rgb().chunks(3)) {
            let block = UVec2::new(pixel % size.x, pixel / size.x) * count / size;
            by_seed[(block.y * count.x + block.x) as usize][seed as usize] +=
                Vec3::from_slice(value).as_dvec3() / f64::from((size / count).element_product());
        }
    }
    let block = |means: [DVec3; SEEDS as usize]| {
        let mean = means.iter().sum::<DVec3>() / f64::from(SEEDS);
        let squares: DVec3 = means.iter().map(|&own| (own - mean) * (own - mean)).sum();
        Block { mean, variance: squares / f64::from(SEEDS * (SEEDS - 1)) }
    };
    by_seed.into_iter().map(block).collect()
}

/// Compares the two integrators in so many blocks across and down. A block may differ by six standard errors, which allows
/// for the few seeds, plus 0.3% of the brightest block. It gives the largest standard error as a share of the brightest
/// block, unless the images are black.
fn compare(renderer: &mut Renderer, scene: &Scene, count: UVec2) -> Result<Option<f64>, String> {
    // The scenes' lights have a strength of about 1. Below this, an image holds only the far tail of some lobe.
    const BLACK: f64 = 1e-4;
    let [expected, found] =
        [Integrator::Path, Integrator::Light].map(|name| render_blocks(renderer, scene, name, count));
    let brightest = expected.iter().map(|block| block.mean.max_element()).fold(BLACK, f64::max);
    let mut noise = 0.0f64;
    for (number, (expected, found)) in expected.into_iter().zip(found).enumerate() {
        let error = (expected.variance + found.variance).map(f64::sqrt);
        if (found.mean - expected.mean).abs().cmpgt(6.0 * error + 0.003 * brightest).any() {
            return Err(format!(
                "block {number} is {:.5} and not {:.5}, ± {error:.5}",
                found.mean, expected.mean
            ));
        }
        noise = noise.max(error.max_element());
    }
    Ok((brightest > BLACK).then_some(noise / brightest))
}

/// Checks that the integrators agree in 16 blocks, and that the images are lit and clean enough to tell.
#[track_caller]
fn check_on(device: &Device, scene: Scene) {
    let noise =
        compare(&mut Renderer::new(&scene, device).unwrap(), &scene, UVec2::splat(4)).unwrap().unwrap();
    assert!(noise < 0.025, "the noise is {noise}");
}

#[track_caller]
fn check(scene: Scene) {
    check_on(&Device::scalar(), scene);
}

/// A floor with a wall and a ball on it, seen from above. Nothing lights it yet.
fn corner() -> Scene {
    let mut scene = empty(3.0, 1.1, 64, 4);
    let rectangle = rectangle(&mut scene);
    add_shape(&mut scene, rectangle, Affine3A::IDENTITY, 0.7);
    let upright = Affine3A::from_translation(vec3(-0.9, 0.0, 0.4)) * Affine3A::from_rotation_y(1.3);
    add_shape(&mut scene, rectangle, upright * Affine3A::from_scale(vec3(0.4, 1.0, 1.0)), 0.8);
    add_shape(&mut scene, Geometry::Sphere, place(0.3, vec3(0.3, -0.2, 0.3)), 0.5);
    scene
}

/// Adds a square lamp that faces down, beside the view of [`corner`].
fn add_ceiling_lamp(scene: &mut Scene) {
    let rectangle = rectangle(scene);
    add_lamp(scene, rectangle, place(0.4, vec3(0.3, 1.0, 1.0)), WHITE).flip_normals = true;
}
