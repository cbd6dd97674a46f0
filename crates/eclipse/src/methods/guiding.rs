//! Builds the table for [path guiding](crate::kernels::guiding), by a coarse discrete-ordinates solution of the
//! radiative transfer equation.
//!
//! A ray's geometry does not depend on where the star is. So one fan of rays from each height gives the matrix that
//! carries light from a column of the table to those further into the night, and one sweep solves for all orders.

use std::f32::consts::{FRAC_PI_2, PI, TAU};

use glam::{Vec2, Vec3, Vec4};
use rayon::prelude::*;
use raywarp_sampling::warp::SPHERE_PDF;

use super::direct::{leaving, positions, tabulated_levels};
use crate::kernels::air::{Air, LEVELS, OPAQUE};
use crate::kernels::direct::DirectLight;
use crate::kernels::guiding::{self as kernel, GuidingTable, Horizon};

const ROWS: usize = kernel::ROWS as usize;
const COLUMNS: usize = kernel::COLUMNS as usize;
const ELEVATIONS: usize = kernel::ELEVATIONS as usize;
/// The range of depressions that the table covers before and after sunset, in twilight angles.
const RANGE: (f32, f32) = (8.0, 24.0);
/// The number of azimuths of a fan, from the star's side to the opposite one.
const AZIMUTHS: usize = 6;
/// The number of orders of scattering that are iterated within one column.
const LOCAL_ORDERS: u32 = 4;
/// The lowest and the highest fluence in the table.
const FLUENCE: (f32, f32) = (1e-24, 3.0);
/// The most e-foldings by which scattered light may fade over one twilight angle. This stands in for diffusion through
/// cloud, whose free paths are too short to cross a column.
const FASTEST_FADING: f32 = 6.0;
/// Light is taken to diffuse where the vertical optical depth above it exceeds this.
const THICK: f32 = 2.0;
/// The fraction of each distribution of elevations that is spread evenly over its bins. This defensive sampling covers
/// light that the table has missed.
const DEFENSIVE: f32 = 0.05;
/// The width of the azimuths from which twilight comes.
const TWILIGHT_WIDTH: f32 = 0.2;

/// One value for each row of the table.
type Column = [f32; ROWS];

/// The collisions in one step of a ray.
struct Stretch {
    row: usize,
    /// The angle that the ray has gone round the body, in columns.
    travel: f32,
    /// For each azimuth of the ray, the fluence that it brings back to its start if the fluence here is 1.
    gains: [f32; AZIMUTHS],
}

/// The air at one wavelength, and the rows and columns of the table.
struct Solver<'a> {
    air: &'a Air,
    band: u32,
    /// The guiding table's scalar fields. Its arrays are empty.
    shape: &'a GuidingTable,
    /// The level of each row.
    levels: Vec<u32>,
    /// The fractional row of each level.
    rows: Vec<f32>,
    /// The cosine of each azimuth, and the angle that it stands for on both sides.
    azimuths: [(f32, f32); AZIMUTHS],
}

/// One band's part of the tables of a [`GuidingTable`].
#[derive(Default)]
struct Tables {
    peaked: u32,
    levels: Vec<Vec4>,
    fluences: Vec<Vec4>,
    diffuse: Vec<Vec2>,
    elevations: Vec<f32>,
}

/// Builds the guiding table for all bands of `air`. `twilight` is the angle over which daylight fades.
pub fn guiding(air: &Air, direct_light: &DirectLight, twilight: f32) -> GuidingTable {
    let (first, last) = (-(RANGE.0 * twilight).min(FRAC_PI_2), (RANGE.1 * twilight).min(FRAC_PI_2));
    let (density, twilight) = ((COLUMNS - 1) as f32 / (last - first), twilight.min(0.5));
    let shape = GuidingTable {
        first,
        density,
        twilight,
        inverse_distance: direct_light.inverse_distance,
        ..GuidingTable::default()
    };
    let azimuths = std::array::from_fn(|index| {
        let position = (index as f32 + 0.5) / AZIMUTHS as f32;
        ((PI * position * position).cos(), 2.0 * TAU * position / AZIMUTHS as f32)
    });
    let solve = |band| {
        let levels = tabulated_levels(air, band, kernel::ROWS);
        Solver { air, band, shape: &shape, rows: positions(&levels), levels, azimuths }.tables(direct_light)
    };
    let bands: Vec<Tables> = (0..direct_light.bands.len() as u32).into_par_iter().map(solve).collect();
    GuidingTable {
        peaked: bands.iter().map(|band| band.peaked).collect(),
        levels: bands.iter().flat_map(|band| &band.levels).copied().collect(),
        fluences: bands.iter().flat_map(|band| &band.fluences).copied().collect(),
        diffuse: bands.iter().flat_map(|band| &band.diffuse).copied().collect(),
        elevations: Vec::from_iter(bands.iter().map(|band| &band.elevations[..])).concat().into(),
        ..shape
    }
}

/// Adds `factor` times `values` to `sums`.
fn add_scaled(sums: &mut [f32], factor: f32, values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

impl Solver<'_> {
    fn height(&self, level: u32) -> f32 {
        self.air.thickness * level as f32 / (LEVELS - 1) as f32
    }

    fn depression(&self, column: usize) -> f32 {
        self.shape.first + column as f32 / self.shape.density
    }

    /// The ray from `row` through the middle of one `bin` of elevations.
    ///
    /// All light is taken to reach a collision from the star's side, from a little below the horizontal.
    fn beam(&self, row: usize, bin: u32) -> Vec<Stretch> {
        let Self { air, band, shape, .. } = *self;
        let height = self.height(self.levels[row]);
        let [low, high] = [bin, bin + 1].map(|edge| Horizon::new(air, height).edge(edge));
        let ray = leaving(air, band, height, low.midpoint(high));
        let elevation = |along: f32| along.atan2(ray.impact);
        let (start, mut stretches, mut transmittance) = (elevation(ray.along), Vec::new(), 1.0);
        let mut before = Vec3::new(height, start, 0.0);
        air.follow(band, ray, f32::MAX, |step| {
            let after = Vec3::new(step.height, elevation(step.along), step.bend);
            let [height, rising, bend] = before.lerp(after, 1.0 / step.depth.max(2.0)).to_array();
            let probability = -transmittance * (-step.depth).exp_m1();
            // The least angle keeps a narrow forward peak from standing for a whole bin.
            let vertical =
                (2.0 * (0.5 * (rising + shape.twilight)).sin()).powi(2) + 0.25 * shape.twilight.powi(2);
            let level_part = 2.0 * rising.cos();
            let gains = self.azimuths.map(|(cosine, width)| {
                let chord = (vertical + level_part * (1.0 - cosine)).sqrt();
                probability * (high - low) * width * air.scattering_through(band, height, chord)
            });
            let row = (self.rows[(air.level_position(height) + 0.5) as usize] + 0.5) as usize;
            stretches.push(Stretch { row, travel: (rising - start + bend) * shape.density, gains });
            (before, transmittance) = (after, transmittance - probability);
            transmittance > 1e-6
        });
        stretches
    }

    /// The transport matrices. For each number of columns that light moves into the night, and each row that it leaves,
    /// they hold the fluence that it gives to each row.
    fn transport(&self, beams: &[Vec<Stretch>]) -> Vec<[Column; ROWS]> {
        let mut matrices = vec![[[0.0; ROWS]; ROWS]];
        for (index, beam) in beams.iter().enumerate() {
            for stretch in beam {
                for ((cosine, _), gain) in self.azimuths.iter().zip(stretch.gains) {
                    // Light from darker columns is counted as if it came from this one, but weaker.
                    let shift = stretch.travel * cosine + 0.5;
                    let (shift, gain) = ((shift as usize).min(COLUMNS), gain / (1.0 - shift).max(1.0));
                    if shift >= matrices.len() {
                        matrices.resize(shift + 1, [[0.0; ROWS]; ROWS]);
                    }
                    matrices[shift][stretch.row][index / ELEVATIONS] += gain;
                }
            }
        }
        matrices
    }

    /// For each row: the vertical optical depth above it, and the fraction of diffusing light that reaches it from the
    /// next row up.
    fn depths(&self) -> [(f32, f32); ROWS] {
        let (air, mut depth, mut rows) = (self.air, 0.0, [(0.0, 0.0); ROWS]);
        for (row, pair) in self.levels.windows(2).enumerate().rev() {
            let mut damping = 0.0;
            for level in pair[0]..pair[1] {
                let gain = self.height(1) * air.levels[(self.band * LEVELS + level) as usize].z;
                depth += gain;
                damping += gain * (1.0 - air.albedo(self.band, self.height(level))).max(0.0).sqrt();
            }
            rows[row] = (depth, (-damping.min(OPAQUE)).exp());
        }
        rows
    }

    /// Sweeps from day to night. The result holds, for each column, the fluences of all light and of scattered light.
    fn sweep(&self, direct_light: &DirectLight, beams: &[Vec<Stretch>]) -> Vec<(Column, Column)> {
        let (matrices, depths, air, band) = (self.transport(beams), self.depths(), self.air, self.band);
        let carry = |sums: &mut Column, matrix: &[Column; ROWS], fluences: &Column| {
            matrix.iter().zip(fluences).for_each(|(response, &fluence)| add_scaled(sums, fluence, response));
        };
        // The sweep starts early, so that the first column too has columns before it.
        let (lead, fading) =
            (matrices.len(), (-FASTEST_FADING / (self.shape.density * self.shape.twilight)).exp());
        let (mut received, mut columns) = (vec![[0.0; ROWS]; COLUMNS + 2 * lead], Vec::new());
        for index in 0..lead + COLUMNS {
            let (sine, cosine) = self.depression(index.saturating_sub(lead)).sin_cos();
            let direct: Column = std::array::from_fn(|row| {
                let ray = leaving(air, band, self.height(self.levels[row]), 0.0);
                let star = Vec3::new(cosine, -sine, 0.0) + ray.position() * direct_light.inverse_distance;
                direct_light.arriving(air, band, ray, star).1
            });
            let before = columns.last().map_or([0.0; ROWS], |(_, diffuse)| *diffuse);
            let (mut all, mut diffuse) = ([0.0; ROWS], [0.0; ROWS]);
            for _ in 0..=LOCAL_ORDERS {
                diffuse = received[index];
                carry(&mut diffuse, &matrices[0], &all);
                for (row, &(depth, passing)) in depths.iter().enumerate().rev() {
                    let least = if depth > THICK { all[row + 1] * passing } else { 0.0 };
                    diffuse[row] =
                        diffuse[row].max(least).max(fading * before[row]).clamp(FLUENCE.0, FLUENCE.1);
                    all[row] = direct[row] + diffuse[row];
                }
            }
            for (sums, matrix) in received[index..].iter_mut().zip(&matrices).skip(1) {
                carry(sums, matrix, &all);
            }
            columns.push((all, diffuse));
        }
        columns.split_off(lead)
    }

    /// This band's entries of [`GuidingTable::peaked`] and [`GuidingTable::levels`].
    fn scatterers(&self) -> (u32, Vec<Vec4>) {
        let Self { air, band, shape, .. } = *self;
        let peak = |scatterer: u32| air.phase(band, scatterer, shape.twilight);
        let peaked = (0..air.scatterers).max_by(|&a, &b| peak(a).total_cmp(&peak(b))).unwrap_or(0);
        let albedo = |level: u32| air.albedo(band, self.height(level));
        // A step whose ends do not scatter may hold something that does.
        let least = 0.01 * (0..LEVELS).map(albedo).fold(1e-6, f32::max);
        let entry = |(level, &row): (u32, &f32)| {
            let excess =
                air.scattering_through(band, self.height(level), shape.twilight) - albedo(level) * SPHERE_PDF;
            let share = (excess / (peak(peaked) - SPHERE_PDF).max(SPHERE_PDF)).max(0.0).min(albedo(level));
            Vec4::new(row, share, (albedo(level) - share).max(least), 0.0)
        };
        (peaked, (0..).zip(&self.rows).map(entry).collect())
    }

    fn tables(&self, direct_light: &DirectLight) -> Tables {
        let beam = |index: usize| self.beam(index / ELEVATIONS, (index % ELEVATIONS) as u32);
        let beams = Vec::from_iter((0..ROWS * ELEVATIONS).map(beam));
        let (columns, twilight) = (self.sweep(direct_light, &beams), self.shape.twilight);
        let fluence = |row: usize, column: usize| columns[column.min(COLUMNS - 1)].0[row.min(ROWS - 1)];
        // Each row is preceded by as many copies of its first value, so that it can be shifted by up to its whole
        // length.
        let padded = Vec::from_iter((0..ROWS).map(|row| {
            Vec::from_iter((0..2 * COLUMNS).map(|column| fluence(row, column.saturating_sub(COLUMNS))))
        }));
        // This gives the light that a beam brings from the star's side, for each column.
        let light = |beam: &Vec<Stretch>| {
            let mut sums = [0.0; COLUMNS];
            for stretch in beam {
                let shift = ((0.9 * stretch.travel + 0.5) as usize).min(COLUMNS);
                let gain = stretch.gains[..=AZIMUTHS / 2].iter().sum();
                add_scaled(&mut sums, gain, &padded[stretch.row][COLUMNS - shift..]);
            }
            sums
        };

        let (peaked, levels) = self.scatterers();
        let mut tables = Tables { peaked, levels, ..Tables::default() };
        for (row, (fan, (depth, _))) in beams.chunks(ELEVATIONS).zip(self.depths()).enumerate() {
            let bins = Vec::from_iter(fan.iter().map(light));
            for (column, (_, diffuse)) in columns.iter().enumerate() {
                let corners = [(0, 0), (0, 1), (1, 0), (1, 1)];
                tables.fluences.push(corners.map(|(up, across)| fluence(row + up, column + across)).into());
                // Light comes from all round by day, and near the point opposite the star.
                let depression = self.depression(column);
                let round = (0.5 - 0.5 * depression / twilight).max(depression.sin().max(0.0).powi(8));
                let width = (round + 0.3 * depth).clamp(TWILIGHT_WIDTH.max(twilight), 1.0);
                tables.diffuse.push(Vec2::new(diffuse[row], if depth > THICK { 0.0 } else { width }));

                let total = bins.iter().map(|bin| bin[column]).sum::<f32>().max(1e-36);
                let mut below = [0.0; ELEVATIONS + 1];
                for (index, bin) in bins.iter().enumerate() {
                    below[index + 1] = below[index] + bin[column] / total + DEFENSIVE / ELEVATIONS as f32;
                }
                tables.elevations.extend(below.map(|sum| sum / below[ELEVATIONS]));
            }
        }
        tables
    }
}
