//! The sampler's stratification, and the distributions that it drives.

use std::collections::HashSet;
use std::f64::consts::{FRAC_PI_4, PI};

use glam::{UVec2, Vec2};
use raywarp_sampling::angles::angle_of;
use raywarp_sampling::distribution::{Distribution, Distributions2d};
use raywarp_sampling::sampler::Sampler;

fn sampler(pixel: u32, index: u32) -> Sampler {
    Sampler::new(7, UVec2::new(pixel % 64, pixel / 64), index)
}

#[test]
fn aligned_runs_of_samples_are_stratified() {
    for (pixel, dimension, start) in [(0, 0, 0), (1, 3, 256), (999, 500_000, u32::MAX - 255)] {
        let run = || (start..=start + 255).map(|index| sampler(pixel, index));
        for x_bits in 0..=8 {
            let cells = Vec2::new((1 << x_bits) as f32, (256 >> x_bits) as f32);
            let hit: HashSet<_> = run().map(|s| (s.point(dimension) * cells).as_uvec2()).collect();
            assert_eq!(hit.len(), 256, "{cells} cells in dimension {dimension}");
        }
        let hit: HashSet<_> = run().map(|s| (s.number(dimension) * 256.0) as u32).collect();
        assert_eq!(hit.len(), 256);
    }
}

/// The mean error of estimates of an integral over many pixels, and their root mean square error, each
/// relative to what independent samples give.
fn errors(samples: u32, exact: f64, variance: f64, f: impl Fn(Sampler) -> f64) -> (f64, f64) {
    const PIXELS: u32 = 1024;
    let error = |pixel| (0..samples).map(|i| f(sampler(pixel, i)) - exact).sum::<f64>() / f64::from(samples);
    let errors = Vec::from_iter((0..PIXELS).map(error));
    let independent = (variance / f64::from(samples)).sqrt();
    let bias = errors.iter().sum::<f64>().abs() / f64::from(PIXELS).sqrt();
    let noise = (errors.iter().map(|error| error * error).sum::<f64>() / f64::from(PIXELS)).sqrt();
    (bias / independent, noise / independent)
}

#[test]
fn error_is_below_that_of_independent_samples() {
    let disk = |s: Sampler| f64::from(s.point(2).length_squared() < 1.0);
    let wave = |s: Sampler| (s.point(2).as_dvec2() * PI).map(f64::sin).element_product();
    // Counts that are no power of two gain less, but still gain.
    for (samples, edge_limit, smooth_limit) in
        [(1, 1.1, 1.1), (16, 0.7, 0.4), (100, 0.5, 0.25), (256, 0.35, 0.04)]
    {
        let edge = errors(samples, FRAC_PI_4, FRAC_PI_4 * (1.0 - FRAC_PI_4), disk);
        let smooth = errors(samples, 4.0 / (PI * PI), 0.25 - 16.0 / PI.powi(4), wave);
        println!("{samples} samples: {:.3} of the error at an edge, {:.3} where smooth", edge.1, smooth.1);
        assert!(edge.1 < edge_limit && smooth.1 < smooth_limit);
        assert!(edge.0 < 4.0 * edge.1 && smooth.0 < 4.0 * smooth.1, "biased: {edge:?}, {smooth:?}");
    }
}

#[test]
fn dimensions_are_independent() {
    // Any tie between two dimensions would stop the error of their product from falling.
    type Coordinate = fn(Sampler, u32) -> f32;
    let coordinates: [Coordinate; 3] = [|s, d| s.number(d), |s, d| s.point(d).x, |s, d| s.point(d).y];
    for (i, first) in coordinates.into_iter().enumerate() {
        for second in &coordinates[i..] {
            let product = |s| f64::from((first(s, 11) - 0.5).signum() * (second(s, 12) - 0.5).signum());
            let (bias, noise) = errors(256, 0.0, 1.0, product);
            // Samples come in pairs that mirror each other in every dimension, which doubles this variance.
            assert!(bias < 4.0 * noise && noise < 1.6, "{bias}, {noise}");
        }
    }
}

#[test]
fn distributions_choose_in_order_and_in_proportion() {
    let spiky = Vec::from_iter((0..1000).map(|i| if i % 333 == 1 { 1e3 } else { f64::from(i % 3) }));
    let rows = [spiky, vec![0.0; 1000]];
    let distribution = Distribution::new(&rows.concat(), 1000);
    for (row, weights) in (0..).zip(rows) {
        let choices = Vec::from_iter((0..1 << 18).map(|i| distribution.choose(row, i << 14 | 0x3fff)));
        assert!(choices.is_sorted_by_key(|choice| (choice.item, choice.remainder)));
        let total: f64 = weights.iter().sum();
        for (item, weight) in (0..).zip(weights) {
            let expected = if total > 0.0 { weight / total } else { 1e-3 };
            let count =
                choices.partition_point(|c| c.item <= item) - choices.partition_point(|c| c.item < item);
            assert!((count as f64 - expected * choices.len() as f64).abs() <= 1.0);
            assert!(expected > 0.0 || count == 0);
            assert!((f64::from(distribution.probability(row, item)) - expected).abs() < 1e-7);
        }
    }
}

#[test]
fn grids_of_any_size_are_sampled_with_their_density() {
    let spiky = Vec::from_iter((0..64 * 2).map(|i| if i == 77 { 500.0 } else { f64::from(i % 5) }));
    let grids = [(&[3.0][..], 1), (&[0.0, 0.0, 1.0, 3.0][..], 2), (&spiky[..], 64), (&spiky[..], 2)];
    let distributions = Distributions2d::new(grids);
    for (number, (weights, columns)) in (0..).zip(grids) {
        let (total, mut counts) = (weights.iter().sum::<f64>(), vec![0.0; weights.len()]);
        for index in 0..1 << 14 {
            let sample = distributions.sample(number, sampler(0, index).point_bits(0));
            let cell = sample.cell.x as usize * (weights.len() / columns) + sample.cell.y as usize;
            let expected = weights[cell] / total * weights.len() as f64;
            assert!((f64::from(sample.density) / expected - 1.0).abs() < 1e-4, "{sample:?} in grid {number}");
            let centre = (sample.cell.as_vec2() + 0.5) / sample.size.as_vec2();
            assert_eq!(distributions.density(number, centre), sample.density);
            counts[cell] += 1.0;
        }
        for (count, weight) in counts.iter().zip(weights) {
            assert!((count - weight / total * 16384.0).abs() < 8.0, "{count} for {weight} in grid {number}");
        }
    }
}

#[test]
fn angles_match_the_maths_library() {
    for step in -2000..=2000 {
        let v = Vec2::from_angle(step as f32 * 1.57e-3) * 3.0;
        assert!((angle_of(v) - v.to_angle()).abs() < 5e-7, "{v}");
    }
    assert_eq!(angle_of(Vec2::ZERO), 0.0);
}

#[test]
fn aligned_runs_of_a_lattice_are_even_in_each_coordinate_and_in_the_square() {
    for (pixel, multiplier, start) in
        [(0, Some(1), 0), (1, Some(0x8306_b76f), 256), (999, None, u32::MAX - 255)]
    {
        let points = || (start..=start + 255).map(|index| sampler(pixel, index).lattice_bits(3, multiplier));
        for (cells, shifts) in [(256, [24, 32]), (256, [32, 24]), (64, [29, 29])] {
            let cell = |point: UVec2| (u64::from(point.x) >> shifts[0], u64::from(point.y) >> shifts[1]);
            assert_eq!(points().map(cell).collect::<HashSet<_>>().len(), cells);
        }
    }
}

#[test]
fn a_lattice_is_unbiased() {
    let disk =
        |s: Sampler| f64::from((s.lattice_bits(2, None).as_dvec2() / 2f64.powi(32)).length_squared() < 1.0);
    for (samples, limit) in [(1, 1.1), (16, 0.7), (100, 0.5), (256, 0.35)] {
        let (bias, noise) = errors(samples, FRAC_PI_4, FRAC_PI_4 * (1.0 - FRAC_PI_4), disk);
        assert!(noise < limit && bias < 4.0 * noise, "{bias} and {noise} at {samples} samples");
    }
}

#[test]
fn the_parts_of_split_samples_make_one_sequence() {
    for index in 0..64 {
        assert_eq!(sampler(5, index / 4).split(index % 4, 4).point(3), sampler(5, index).point(3));
    }
}
