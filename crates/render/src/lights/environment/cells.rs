//! Divides each region of an environment map into cells, as finely as pays.
//!
//! Light that varies within a cell is noise that no stratification removes, and under an open sky it is most of what is left.
//! So the cells of a sun are smaller than its texels, while a soft sky has few, which stay in the caches.

use std::f64::consts::PI;

use glam::{DVec2, UVec2, Vec3};
use rayon::prelude::*;

use crate::kernels::light::bounds::brightness;
use crate::kernels::light::environment::REGIONS;

/// The fewest and the most cells across a region.
const FEWEST: usize = 8;
const MOST: usize = 512;
/// The most cells across a region that are tried first. One is a third as wide as the sun.
const FIRST: usize = 128;
/// The cells that regions may have beyond [`FIRST`], which they share by their light. A sky full of stars would take any number.
const SPARE: f64 = (1 << 21) as f64;
/// The share of the samples' mean square that a cell must save.
const PRICE: f64 = 3e-8;

/// The texels of an [`EnvironmentMap`](crate::kernels::light::EnvironmentMap), with the fields of the same names.
pub(super) struct Texels<'a> {
    pub texels: &'a [Vec3],
    pub intervals: UVec2,
    pub equal_area: bool,
}

/// A square of equal cells over one region.
#[derive(Clone)]
pub(super) struct Cells {
    /// Column by column, the mean of the brightness and of its square.
    moments: Vec<DVec2>,
    /// For each row, the solid angle of a cell, up to a fixed factor.
    sizes: Vec<f64>,
}

impl Texels<'_> {
    /// The cells of each region, column by column.
    pub fn divide(&self) -> Vec<Cells> {
        let texels = (self.intervals / REGIONS).max_element() as usize;
        let regions = (0..REGIONS.element_product()).into_par_iter().map(|number| {
            let region = UVec2::new(number / REGIONS.y, number % REGIONS.y);
            (region, self.cells(region, texels.next_power_of_two().clamp(FEWEST, FIRST)))
        });
        let regions = Vec::from_par_iter(regions);
        let total = regions.iter().map(|(_, cells)| cells.mean()).sum::<f64>();
        let settle = |(region, mut finest): (UVec2, Cells)| loop {
            let size = finest.sizes.len();
            let may_double =
                size < FIRST || size < MOST && (4 * size * size) as f64 * total <= SPARE * finest.mean();
            let cost = |cells: &Cells| cells.mean_square() + PRICE * total * cells.moments.len() as f64;
            let levels =
                std::iter::successors(Some(finest), Cells::halved).map(|cells| (cost(&cells), cells));
            // A tie goes to the coarser level, so a black region stays small.
            let best = levels.reduce(|best, coarser| if coarser.0 <= best.0 { coarser } else { best });
            match best {
                Some((_, best)) if best.sizes.len() < size || !may_double => break best,
                _ => finest = self.cells(region, 2 * size),
            }
        };
        regions.into_par_iter().map(settle).collect()
    }

    /// The exact mean brightness of `size` by `size` cells over a `region`.
    fn cells(&self, region: UVec2, size: usize) -> Cells {
        let [columns, rows] = [0, 1].map(|axis| {
            let (first, all) = (region[axis] as usize * size, REGIONS[axis] as usize * size);
            Vec::from_iter((first..first + size).map(|cell| self.shares(cell, all, self.intervals[axis])))
        });
        let weighted = |(first, shares): &(usize, Vec<f64>), value: &dyn Fn(usize) -> f64| {
            (*first..).zip(shares).map(|(texel, share)| share * value(texel)).sum::<f64>()
        };
        let (top, stride) = (rows[0].0, self.intervals.x as usize + 1);
        let bottom = rows[size - 1].0 + rows[size - 1].1.len();
        let mut moments = Vec::with_capacity(size * size);
        for column in &columns {
            let across = |y: usize| weighted(column, &|x| brightness(self.texels[y * stride + x]));
            let means = Vec::from_iter((top..bottom).map(across));
            let cells = rows.iter().map(|row| weighted(row, &|y| means[y - top]));
            moments.extend(cells.map(|mean| DVec2::new(mean, mean * mean)));
        }
        let height =
            |row: usize| (f64::from(region.y) + (row as f64 + 0.5) / size as f64) / f64::from(REGIONS.y);
        let sizes = (0..size).map(|row| if self.equal_area { 1.0 } else { (PI * height(row)).sin() });
        Cells { moments, sizes: sizes.collect() }
    }

    /// Along an axis of so many `intervals`, the first texel that reaches one of `all` cells, and the share that it and each
    /// later one has in the cell's mean.
    fn shares(&self, cell: usize, all: usize, intervals: u32) -> (usize, Vec<f64>) {
        let [start, end] = [cell, cell + 1].map(|edge| edge as f64 * f64::from(intervals) / all as f64);
        // The part of a texel's box or tent that lies before an offset from the texel.
        let before = |offset: f64| match offset.clamp(-1.0, 1.0) {
            offset if self.equal_area => offset.max(0.0),
            offset => 0.5 + offset - 0.5 * offset * offset.abs(),
        };
        let share =
            |texel: usize| (before(end - texel as f64) - before(start - texel as f64)) / (end - start);
        (start as usize, (start as usize..=end.ceil() as usize).map(share).collect())
    }
}

impl Cells {
    /// For each cell, column by column, its size times a function of its brightness.
    pub fn weights(&self, of_brightness: impl Fn(f64) -> f64) -> Vec<f64> {
        let share = (self.moments.len() as f64).recip();
        self.sized().map(|(moments, size)| of_brightness(moments.x) * size * share).collect()
    }

    /// The mean of the brightness times the size.
    pub fn mean(&self) -> f64 {
        self.sized().map(|(moments, size)| moments.x * size).sum::<f64>() / self.moments.len() as f64
    }

    /// The region's part in the mean square of brightness over density, up to a fixed factor. It is [`Self::mean`] where
    /// every cell is even.
    fn mean_square(&self) -> f64 {
        let lit = self.sized().filter(|(moments, _)| moments.x > 0.0);
        lit.map(|(moments, size)| moments.y / moments.x * size).sum::<f64>() / self.moments.len() as f64
    }

    fn sized(&self) -> impl Iterator<Item = (DVec2, f64)> {
        self.moments.iter().copied().zip(self.sizes.iter().copied().cycle())
    }

    /// Cells twice as wide and high, unless that leaves too few.
    fn halved(&self) -> Option<Self> {
        let size = Some(self.sizes.len()).filter(|&size| size > FEWEST)?;
        let pairs = self
            .moments
            .chunks(2 * size)
            .flat_map(|columns| columns.chunks(2).zip(columns[size..].chunks(2)));
        Some(Self {
            moments: pairs.map(|(left, right)| (left[0] + left[1] + right[0] + right[1]) / 4.0).collect(),
            sizes: self.sizes.chunks(2).map(|pair| (pair[0] + pair[1]) / 2.0).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cells of a latitude-longitude map of 512 by 256 intervals.
    fn count(texel: impl Fn(u32, u32) -> f32) -> usize {
        let texels = Vec::from_iter((0..513 * 257).map(|index| Vec3::splat(texel(index % 513, index / 513))));
        let map = Texels { texels: &texels, intervals: UVec2::new(512, 256), equal_area: false };
        map.divide().iter().map(|cells| cells.moments.len()).sum()
    }

    #[test]
    fn an_even_sky_has_few_cells_and_a_starry_one_a_bounded_number() {
        for level in [0.0, 1.0] {
            assert_eq!(count(|_, _| level), 128 * FEWEST * FEWEST);
        }
        assert_eq!(count(|x, y| f32::from((x, y) == (16, 112))), 127 * FEWEST * FEWEST + MOST * MOST);
        assert!(count(|x, y| f32::from(x % 4 == 0 && y % 4 == 0)) <= 128 * FIRST * FIRST);
    }
}
