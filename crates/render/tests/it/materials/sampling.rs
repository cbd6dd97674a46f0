//! Sampling agrees with evaluation.

use glam::{Vec2, Vec3};
use raywarp_render::kernels::warp::BELOW_ONE;
use raywarp_scene::Texture;

use super::{COLOR, Prepared, close, examples, with_wrappers};
use raywarp_testing::chi_square::{self, Random};

#[test]
fn directions_pass_the_chi_square_test() {
    let prepared = Prepared::new(with_wrappers(examples(COLOR)));
    prepared.check(|id, view| {
        let bsdf = prepared.bsdf(id, view);
        if !bsdf.is_smooth() {
            return Ok(());
        }
        chi_square::check(
            |random| {
                bsdf.sample(random.number(), random.pair())
                    .filter(|sample| !sample.delta)
                    .map(|sample| sample.direction)
            },
            |direction| bsdf.evaluate(direction).pdf,
        )
    });
}

#[test]
fn samples_agree_with_evaluation() {
    let prepared = Prepared::new(with_wrappers(examples(COLOR)));
    prepared.check(|id, view| {
        let (bsdf, mut random) = (prepared.bsdf(id, view), Random::default());
        for sample in (0..300).filter_map(|_| bsdf.sample(random.number(), random.pair())) {
            if !sample.direction.is_normalized() || (!sample.delta && !bsdf.is_smooth()) {
                return Err(format!("it gives {sample:?}"));
            }
            if !sample.delta {
                let evaluation = bsdf.evaluate(sample.direction);
                close("the density", Vec3::splat(sample.pdf), Vec3::splat(evaluation.pdf), 1e-3, 1e-5)?;
                close(
                    "the weight",
                    sample.weight.to_rgb(),
                    evaluation.value.to_rgb() / evaluation.pdf,
                    1e-3,
                    1e-5,
                )?;
            } else if !bsdf.is_smooth() {
                close("the value", bsdf.evaluate(sample.direction).value.to_rgb(), Vec3::ZERO, 0.0, 0.0)?;
            }
        }
        Ok(())
    });
}

#[test]
fn delta_lobes_are_drawn_as_often_as_they_say() {
    const STRATA: u32 = 2000;
    let prepared = Prepared::new(with_wrappers(examples(COLOR)));
    prepared.check(|id, view| {
        let bsdf = prepared.bsdf(id, view);
        let samples =
            (0..STRATA).filter_map(|i| bsdf.sample((i as f32 + 0.5) / STRATA as f32, Vec2::splat(0.3)));
        let deltas = Vec::from_iter(samples.filter(|sample| sample.delta));
        deltas.chunk_by(|a, b| a.direction == b.direction).try_for_each(|lobe| {
            close(
                "the probability",
                Vec3::splat(lobe[0].pdf),
                Vec3::splat(lobe.len() as f32 / STRATA as f32),
                0.0,
                1e-3,
            )
        })
    });
}

#[test]
fn extreme_inputs_give_finite_results() {
    let edges = [0.0, 0.5, BELOW_ONE];
    let directions =
        [1.0, 1e-4, 1e-12, 0.0, -1e-12, -1e-4, -1.0].map(|z: f32| Vec3::new((1.0 - z * z).sqrt(), 0.0, z));
    // Every constant takes the same value: colours, indices of metals, alphas and normals.
    for value in [0.0, 0.5, 1.0] {
        let mut scene = with_wrappers(examples(COLOR));
        for texture in &mut scene.textures {
            if let Texture::Constant(color) = texture {
                *color = Vec3::splat(value);
            }
        }
        let prepared = Prepared::new(scene);
        for (id, material) in (0..).zip(&prepared.scene.materials) {
            for view in directions {
                let bsdf = prepared.bsdf(id, view);
                for direction in directions.into_iter().flat_map(|to| [to, -to]) {
                    let result = bsdf.evaluate(direction);
                    let all = result.value.to_rgb().extend(result.pdf);
                    assert!(
                        all.is_finite() && all.min_element() >= 0.0,
                        "{material:?}, {view} to {direction}: {result:?}"
                    );
                }
                let samples = (0..27)
                    .filter_map(|i| bsdf.sample(edges[i % 3], Vec2::new(edges[i / 3 % 3], edges[i / 9])));
                for sample in samples {
                    let all = sample.weight.to_rgb().extend(sample.pdf);
                    let sound =
                        all.is_finite() && all.min_element() >= 0.0 && sample.direction.is_normalized();
                    assert!(sound, "{material:?} from {view}: {sample:?}");
                }
            }
        }
    }
}
