//! Tests whether two integrators give the same image, in the mean.

use glam::{DVec3, UVec2, Vec3};
use raywarp_render::Renderer;
use raywarp_scene::{Guiding, Integrator, Scene};

/// The slack for two unbiased integrators.
pub const UNBIASED: f64 = 0.003;

/// Each integrator renders with this many seeds. The spread between them gives the true error, which stratification makes
/// far smaller than the spread between samples suggests.
const SEEDS: u32 = 8;

/// The mean of an image's block, and the variance of that mean.
#[derive(Clone, Copy, Default)]
pub struct Block {
    mean: DVec3,
    variance: DVec3,
}

/// The image of `scene` by one integrator, in so many blocks across and down.
pub fn render_blocks(
    renderer: &mut Renderer,
    scene: &Scene,
    integrator: Integrator,
    count: UVec2,
) -> Vec<Block> {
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

/// Compares two images. A block may differ by six standard errors, which allows for the few seeds, plus the share `slack` of
/// the brightest block. It gives the largest standard error as a share of the brightest block, unless the images are black.
pub fn compare(expected: &[Block], found: &[Block], slack: f64) -> Result<Option<f64>, String> {
    // The scenes' lights have a strength of about 1. Below this, an image holds only the far tail of some lobe.
    const BLACK: f64 = 1e-4;
    let brightest = expected.iter().map(|block| block.mean.max_element()).fold(BLACK, f64::max);
    let mut noise = 0.0f64;
    for (number, (expected, found)) in expected.iter().zip(found).enumerate() {
        let error = (expected.variance + found.variance).map(f64::sqrt);
        if (found.mean - expected.mean).abs().cmpgt(6.0 * error + slack * brightest).any() {
            return Err(format!(
                "block {number} is {:.5} and not {:.5}, ± {error:.5}",
                found.mean, expected.mean
            ));
        }
        noise = noise.max(error.max_element());
    }
    Ok((brightest > BLACK).then_some(noise / brightest))
}
