//! Pearson's test of sampled directions against a density.

use std::f32::consts::{PI, TAU};

use glam::{Vec2, Vec3};

/// Bands of equal polar angle. The number is even, so that the horizon is an edge.
const BANDS: usize = 16;
const SECTORS: usize = 24;
const CELLS: usize = BANDS * SECTORS;

/// Independent uniform numbers (SplitMix64), the same in every run.
#[derive(Default)]
pub struct Random(u64);

impl Random {
    /// The next number in `[0, 1)`.
    pub fn number(&mut self) -> f32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed >> 40) as f32 / (1 << 24) as f32
    }

    /// The next two numbers.
    pub fn pair(&mut self) -> Vec2 {
        Vec2::new(self.number(), self.number())
    }
}

/// The integral of `function` over one cell, by solid angle.
fn cell_integral(cell: usize, function: &impl Fn(Vec3) -> Vec3) -> Vec3 {
    let size = Vec2::new(PI / BANDS as f32, TAU / SECTORS as f32);
    let corner = Vec2::new((cell / SECTORS) as f32, (cell % SECTORS) as f32) * size - Vec2::new(0.0, PI);
    let midpoint_rule = |steps: u32| {
        let step = size / steps as f32;
        let angles = (0..steps).map(|index| corner + (index as f32 + 0.5) * step);
        let ring = Vec::from_iter(angles.clone().map(|angles| Vec2::from_angle(angles.y)));
        let row = |(sin, cos): (f32, f32)| {
            ring.iter().map(|point| function((point * sin).extend(cos))).sum::<Vec3>() * sin
        };
        angles.map(|angles| row(angles.x.sin_cos())).sum::<Vec3>() * step.element_product()
    };
    // Peaks, and the edge at which refraction through steep facets ends, need the finer grid.
    let coarse = midpoint_rule(10);
    if coarse.max_element() > 0.005 { midpoint_rule(50) } else { coarse }
}

/// The integral of `function` over all directions.
pub fn integral(function: impl Fn(Vec3) -> Vec3) -> Vec3 {
    (0..CELLS).map(|cell| cell_integral(cell, &function)).sum()
}

/// Checks that `sample` follows `pdf`, whose integral is the chance that it gives a direction at all.
pub fn check(
    mut sample: impl FnMut(&mut Random) -> Option<Vec3>,
    pdf: impl Fn(Vec3) -> f32,
) -> Result<(), String> {
    const SAMPLES: f64 = 100_000.0;
    let mut cells = [(0.0, 0.0); CELLS];
    let mut random = Random::default();
    for direction in (0..SAMPLES as u32).filter_map(|_| sample(&mut random)) {
        let band = (direction.z.clamp(-1.0, 1.0).acos() / PI * BANDS as f32) as usize;
        let sector = ((direction.y.atan2(direction.x) + PI) / TAU * SECTORS as f32) as usize;
        cells[band.min(BANDS - 1) * SECTORS + sector.min(SECTORS - 1)].0 += 1.0;
    }
    for (cell, (_, expected)) in cells.iter_mut().enumerate() {
        *expected = SAMPLES * f64::from(cell_integral(cell, &|direction| Vec3::splat(pdf(direction))).x);
    }

    let total =
        |cells: &[(f64, f64)]| cells.iter().fold((0.0, 0.0), |sum, cell| (sum.0 + cell.0, sum.1 + cell.1));
    let (observed, expected) = total(&cells);
    if !(..0.008 * SAMPLES).contains(&(observed - expected).abs()) {
        return Err(format!("{observed} samples, but the density predicts {expected:.0}"));
    }
    // The statistic has its distribution only in cells that expect several samples, so the rest are pooled.
    let (mut cells, sparse): (Vec<_>, Vec<_>) = cells.into_iter().partition(|cell| cell.1 >= 10.0);
    cells.push(total(&sparse));
    let statistic: f64 =
        cells.iter().map(|(observed, expected)| (observed - expected).powi(2) / expected.max(10.0)).sum();
    // Wilson and Hilferty's normal approximation. A right density passes 4.5 once in 300,000 tests.
    let freedom = cells.len() as f64;
    let variance = 2.0 / (9.0 * freedom);
    let deviations = ((statistic / freedom).cbrt() - 1.0 + variance) / variance.sqrt();
    if deviations < 4.5 { Ok(()) } else { Err(format!("chi-square is {statistic:.0} over {freedom} cells")) }
}
