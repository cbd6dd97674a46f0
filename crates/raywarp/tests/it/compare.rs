//! The block test must pass noise and catch bias.

use raywarp::compare::{Error, compare};
use raywarp::render::kernels::sampler::Sampler;
use raywarp::scene::glam::UVec2;
use raywarp::scene::{Image, Pixels};

/// A grey image whose pixels average `mean`, with a deviation of 12% of that.
fn noisy(side: u32, seed: u32, mean: impl Fn(UVec2) -> f32) -> Image {
    let pixel = |at| mean(at) * (0.8 + 0.4 * Sampler::new(seed, at, 0).number(0));
    let pixels = Pixels::F32((0..side * side).map(|i| pixel(UVec2::new(i % side, i / side))).collect());
    Image { width: side, height: side, channels: 1, pixels }
}

fn ramp(at: UVec2) -> f32 {
    at.x.saturating_sub(20) as f32
}

#[test]
fn noise_alone_passes() {
    for seed in 1..20 {
        let result = compare(&noisy(100, seed, ramp), &noisy(100, 0, ramp)).unwrap();
        assert!(result.means_agree(), "{result:?}");
    }
    assert!(compare(&noisy(16, 0, |_| 0.0), &noisy(16, 0, |_| 0.0)).unwrap().means_agree());
}

#[test]
fn a_fault_in_one_block_is_found_there() {
    let faulty = |at: UVec2| ramp(at) * if at / 16 == UVec2::new(5, 2) { 1.15 } else { 1.0 };
    let result = compare(&noisy(192, 1, faulty), &noisy(192, 0, ramp)).unwrap();
    assert!(result.mean_error.abs() < 0.005 && !result.means_agree());
    assert_eq!((result.failed_blocks, result.worst_block), (1, UVec2::new(80, 32)));
}

#[test]
fn medians_ignore_fireflies_but_not_bias() {
    let reference = noisy(192, 0, ramp);
    let sparkling = |at: UVec2| if at % 23 == UVec2::ZERO { 1e4 } else { ramp(at) };
    let result = compare(&noisy(192, 1, sparkling), &reference).unwrap();
    assert!(!result.means_agree() && result.medians_agree(), "{result:?}");
    assert!(!compare(&noisy(192, 1, |at| 1.04 * ramp(at)), &reference).unwrap().medians_agree());
}

#[test]
fn unsuitable_sizes_are_refused() {
    assert!(matches!(compare(&noisy(16, 0, ramp), &noisy(17, 0, ramp)), Err(Error::Sizes(..))));
    assert!(matches!(compare(&noisy(15, 0, ramp), &noisy(15, 0, ramp)), Err(Error::TooSmall)));
}

#[test]
fn the_trimmed_error_leaves_out_a_thousandth_of_the_pixels() {
    let errors = |fireflies: u32| {
        let sparkling = |at: UVec2| if at.y == 0 && at.x < fireflies { 100.0 } else { 1.0 };
        let result = compare(&noisy(100, 0, sparkling), &noisy(100, 0, |_| 1.0)).unwrap();
        [result.relative_mse > 0.0, result.trimmed_relative_mse > 0.0]
    };
    assert_eq!([0, 10, 11].map(errors), [[false, false], [true, false], [true, true]]);
}
