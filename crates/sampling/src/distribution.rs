//! Choosing among weighted items, and among the weighted cells of a square.

use glam::{UVec2, Vec2};
use raywarp_kernel::{Bindings, Data, Table};

use crate::sampler::to_fraction;

/// Probabilities are whole multiples of 1 / `TOTAL`.
const TOTAL: u32 = 1 << 31;
/// With this many slots, few of them straddle two items of a short list.
const MIN_SLOTS: u32 = 256;
/// A grid has many rows, which must share the caches.
const MIN_GRID_SLOTS: u32 = 32;

/// One or more rows of weighted items, each row as long as the others.
///
/// It inverts the cumulative distribution, so unlike an alias table it keeps stratified numbers
/// stratified. A guide table (Chen and Asau, 1974) makes the expected time constant.
#[derive(Bindings, Debug, Default)]
pub struct Distribution {
    words: Table<u32>,
    first_row: Row,
}

/// An item that [`Distribution::choose`] chose.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    /// Its position in its row.
    pub item: u32,
    /// The chance of choosing it.
    pub probability: f32,
    /// What is left of the random number: uniform in `(0, 1]`.
    pub remainder: f32,
}

impl Distribution {
    /// Rows of `items` weights each, none negative. A row without weight is uniform.
    pub fn new(weights: &[f64], items: usize) -> Self {
        let slot_bits = (items as u32).next_power_of_two().max(MIN_SLOTS).ilog2();
        let (first_row, mut words) = (Row { start: 0, items: items as u32, slot_bits }, Vec::new());
        weights.chunks_exact(items.max(1)).for_each(|row| first_row.write(row, &mut words));
        Self { words: words.into(), first_row }
    }

    /// The number of items in a row.
    #[inline]
    pub fn items(&self) -> u32 {
        self.first_row.items
    }

    /// The item of `row` for a random fraction in units of 2⁻³². It never falls as the fraction grows.
    #[inline(always)]
    pub fn choose(&self, row: u32, fraction: u32) -> Choice {
        self.first_row.skip(row).choose(&self.words, fraction)
    }

    /// The chance that [`choose`](Self::choose) gives `item`.
    #[inline]
    pub fn probability(&self, row: u32, item: u32) -> f32 {
        self.first_row.skip(row).probability(&self.words, item)
    }
}

/// A list of piecewise-constant densities over the unit square, each on a grid of its own size.
///
/// A point's x chooses a column by the marginal distribution, and its y a cell of that column, so stratified points stay
/// stratified.
#[derive(Bindings, Debug, Default)]
pub struct Distributions2d {
    words: Table<u32>,
    grids: Table<Grid>,
}

/// Where one of [`Distributions2d`] lies among the words: a [`Row`] of its columns, and then one for each column's cells.
#[derive(Clone, Copy, Data, Debug)]
struct Grid {
    start: u32,
    /// The base 2 logarithm of the number of columns in the low half, and that of a column's cells in the high half.
    bits: u32,
}

/// A point that [`Distributions2d::sample`] chose.
#[derive(Clone, Copy, Debug)]
pub struct GridSample {
    /// The column of its cell, and the cell's position in that.
    pub cell: UVec2,
    /// Where it lies in its cell: uniform in `(0, 1]²`.
    pub remainder: Vec2,
    /// The columns of its grid, and the cells of each.
    pub size: UVec2,
    /// Its density over the unit square.
    pub density: f32,
}

impl GridSample {
    /// Where it lies in the unit square.
    #[inline]
    pub fn point(&self) -> Vec2 {
        (self.cell.as_vec2() + self.remainder) / self.size.as_vec2()
    }

    /// The remainder as new random fractions, given those that the sample was made from.
    #[inline]
    pub fn fractions(&self, old: UVec2) -> UVec2 {
        UVec2::new(to_fraction(self.remainder.x, old.y), to_fraction(self.remainder.y, old.x))
    }
}

impl Distributions2d {
    /// Each grid comes as its weights, column by column, and the number of its columns. No weight is negative, and both sides
    /// of a grid are powers of 2. A grid or a column without weight is uniform.
    pub fn new<'a>(weighted: impl IntoIterator<Item = (&'a [f64], usize)>) -> Self {
        let (mut words, mut grids) = (Vec::new(), Vec::new());
        for (weights, columns) in weighted {
            let height = weights.len() / columns;
            let grid = Grid { start: words.len() as u32, bits: columns.ilog2() | height.ilog2() << 16 };
            let [of_columns, of_cells] = grid.rows();
            of_columns
                .write(&Vec::from_iter(weights.chunks(height).map(|column| column.iter().sum())), &mut words);
            weights.chunks(height).for_each(|column| of_cells.write(column, &mut words));
            grids.push(grid);
        }
        Self { words: words.into(), grids: grids.into() }
    }

    /// A point with the density that has this `number`, for random fractions in units of 2⁻³².
    #[inline(always)]
    pub fn sample(&self, number: u32, fractions: UVec2) -> GridSample {
        let [columns, cells] = self.grids[number as usize].rows();
        let x = columns.choose(&self.words, fractions.x);
        let y = cells.skip(x.item).choose(&self.words, fractions.y);
        GridSample {
            cell: UVec2::new(x.item, y.item),
            remainder: Vec2::new(x.remainder, y.remainder),
            size: UVec2::new(columns.items, cells.items),
            density: x.probability * y.probability * (columns.items * cells.items) as i32 as f32,
        }
    }

    /// The density that has this `number`, at a `point` of the unit square.
    #[inline]
    pub fn density(&self, number: u32, point: Vec2) -> f32 {
        let [columns, cells] = self.grids[number as usize].rows();
        let size = UVec2::new(columns.items, cells.items).as_ivec2().as_vec2();
        let cell = (point * size).min(size - 1.0).as_uvec2();
        columns.probability(&self.words, cell.x)
            * cells.skip(cell.x).probability(&self.words, cell.y)
            * size.x
            * size.y
    }
}

impl Grid {
    /// The row of its columns, and that of the first column's cells.
    #[inline]
    fn rows(self) -> [Row; 2] {
        let row = |start: u32, bits: u32| Row {
            start,
            items: 1 << bits,
            slot_bits: bits.max(MIN_GRID_SLOTS.ilog2()),
        };
        let columns = row(self.start, self.bits & 0xffff);
        [columns, row(columns.skip(1).start, self.bits >> 16)]
    }
}

/// Where one list of weighted items lies among some words. First comes the item at each of the edges of equal *slots*, and
/// then the `items + 1` cumulative probabilities.
#[derive(Clone, Copy, Data, Debug, Default)]
struct Row {
    start: u32,
    items: u32,
    /// The base 2 logarithm of the number of slots.
    slot_bits: u32,
}

impl Row {
    /// Appends the words of a row of this shape.
    fn write(self, weights: &[f64], words: &mut Vec<u32>) {
        let (bounds, mut item) = (cumulative(weights), 0);
        words.extend((0..=1 << self.slot_bits).map(|slot: u32| {
            while item + 1 < weights.len() && bounds[item + 1] <= slot << self.slot_shift() {
                item += 1;
            }
            item as u32
        }));
        words.extend(bounds);
    }

    /// The row of the same shape that lies so many `rows` further on.
    #[inline]
    fn skip(self, rows: u32) -> Self {
        Self { start: self.start + rows * ((1 << self.slot_bits) + self.items + 2), ..self }
    }

    #[inline]
    fn slot_shift(self) -> u32 {
        TOTAL.ilog2() - self.slot_bits
    }

    #[inline(always)]
    fn choose(self, words: &[u32], fraction: u32) -> Choice {
        let value = fraction >> 1;
        let slot = (self.start + (value >> self.slot_shift())) as usize;
        let (mut item, mut last) = (words[slot], words[slot + 1]);
        while item < last {
            let middle = (item + last + 1) >> 1;
            if words[self.bound(middle)] <= value {
                item = middle;
            } else {
                last = middle - 1;
            }
        }
        let probability = self.probability(words, item);
        let within = (value - words[self.bound(item)]) as i32 as f32 + 0.5;
        Choice { item, probability, remainder: within / (probability * TOTAL as f32) }
    }

    #[inline]
    fn probability(self, words: &[u32], item: u32) -> f32 {
        let bound = self.bound(item);
        (words[bound + 1] - words[bound]) as f32 * (1.0 / TOTAL as f32)
    }

    /// The position of the cumulative probability before `item`.
    #[inline]
    fn bound(self, item: u32) -> usize {
        (self.start + (1 << self.slot_bits) + 1 + item) as usize
    }
}

/// The running sums of `weights`, from 0 to exactly `TOTAL`.
fn cumulative(weights: &[f64]) -> Vec<u32> {
    let total: f64 = weights.iter().sum();
    if !(total > 0.0 && total.is_finite()) {
        return cumulative(&vec![1.0; weights.len()]);
    }
    let sums = weights.iter().scan(0.0, |sum, weight| {
        *sum += weight;
        Some((*sum / total * f64::from(TOTAL)).round() as u32)
    });
    std::iter::once(0).chain(sums).collect()
}
