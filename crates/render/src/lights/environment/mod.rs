//! Prepares an environment map for look-ups and sampling.

mod cells;

use std::f64::consts::PI;

use glam::{Mat3, UVec2, Vec2, Vec3};
use rayon::prelude::*;
use raywarp_kernel::Spec;
use raywarp_scene::Image;

use self::cells::{Cells, Texels};
use crate::kernels::distribution::Distributions2d;
use crate::kernels::light::environment::{EnvironmentMap, FACINGS, REGIONS, normal_of};

/// This share of the mean brightness is taken off each cell's, since BSDF sampling finds even light well (Karlík et al., "MIS
/// Compensation", 2019). A cell keeps at least the second share of its own, for places that see only the dim parts of the sky.
const COMPENSATION: f64 = 0.5;
const LEAST_KEPT: f64 = 0.2;
/// Light is weighed by its cosine to the middle of a facing plus the first number, since normals lean from that. The second is
/// the least weight, which leaves the normals that lean furthest some samples.
const LEAN: f32 = 0.3;
const LEAST_COSINE: f32 = 0.03;
/// The blocks across and down a region, for each of which one cosine stands.
const BLOCKS: usize = 4;

/// The map, which is yet to be given its `probability`, and its luminance integrated over the sphere.
pub(super) fn build(
    image: &Image,
    scale: f32,
    light_to_world: Mat3,
    equal_area: bool,
) -> (EnvironmentMap, f64) {
    // A latitude-longitude image of one row gets it at both poles.
    let intervals = UVec2::new(image.width, if equal_area { image.height } else { image.height.max(2) - 1 });
    let stride = image.width as usize + 1;
    let mut texels = vec![Vec3::ZERO; stride * (intervals.y as usize + 1)];
    texels.par_chunks_mut(stride).enumerate().for_each(|(y, row)| {
        let y = y as u32 % image.height;
        for (x, texel) in (0..image.width).chain([0]).zip(row) {
            *texel = image.texel(x, y) * scale;
        }
    });

    let regions = Texels { texels: &texels, intervals, equal_area }.divide();
    let solid_angle = if equal_area { 4.0 * PI } else { 2.0 * PI * PI };
    let integral = regions.iter().map(Cells::mean).sum::<f64>() * solid_angle / regions.len() as f64;

    let left_to_bsdf = COMPENSATION * integral / (4.0 * PI);
    let compensate = |brightness: f64| (brightness - left_to_bsdf).max(LEAST_KEPT * brightness);
    let weights = Vec::from_par_iter(regions.par_iter().map(|cells| cells.weights(compensate)));
    let to_first_column = Mat3::from_rotation_z(std::f32::consts::PI / image.width as f32);
    let to_light = Mat3::from_cols(Vec3::NEG_Z, Vec3::X, Vec3::Y) * to_first_column;
    let to_world = if equal_area { light_to_world } else { light_to_world * to_light };
    let to_world = to_world / to_world.determinant().abs().cbrt();
    let mut map = EnvironmentMap {
        equal_area: Spec(equal_area),
        texels: texels.into(),
        intervals,
        to_world,
        to_map: to_world.inverse(),
        regions: Distributions2d::default(),
        cells: Distributions2d::new(weights.iter().map(|cells| (&cells[..], cells.len().isqrt()))),
        probability: 0.0,
    };
    map.regions = weigh_regions(&map, &weights);
    (map, integral)
}

/// The distribution of the regions for each facing, given the `weights` of each region's cells.
fn weigh_regions(map: &EnvironmentMap, weights: &[Vec<f64>]) -> Distributions2d {
    let blocks = Vec::from_iter((0..).zip(weights).map(|(number, cells)| {
        let (size, mut sums) = (cells.len().isqrt(), [[0.0; BLOCKS]; BLOCKS]);
        for (x, column) in cells.chunks(size).enumerate() {
            let blocks = sums[x * BLOCKS / size].iter_mut().zip(column.chunks(size / BLOCKS));
            blocks.for_each(|(sum, block)| *sum += block.iter().sum::<f64>());
        }
        let corner = UVec2::new(number / REGIONS.y, number % REGIONS.y).as_vec2();
        Vec::from_iter(sums.as_flattened().iter().enumerate().map(|(block, &sum)| {
            let centre = (Vec2::new((block / BLOCKS) as f32, (block % BLOCKS) as f32) + 0.5) / BLOCKS as f32;
            (map.direction((corner + centre) / REGIONS.as_vec2()).0.normalize(), sum)
        }))
    }));
    let facings = Vec::from_iter((0..FACINGS).map(normal_of).map(|normal| {
        let weigh = |&(direction, sum): &(Vec3, f64)| {
            sum * f64::from((normal.dot(direction) + LEAN).max(LEAST_COSINE))
        };
        Vec::from_iter(blocks.iter().map(|region| region.iter().map(weigh).sum::<f64>()))
    }));
    Distributions2d::new(facings.iter().map(|regions| (&regions[..], REGIONS.x as usize)))
}
