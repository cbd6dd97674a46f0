//! Choosing among weighted items.

use raywarp_kernel::{Bindings, Table};

/// Probabilities are whole multiples of 1 / `TOTAL`.
const TOTAL: u32 = 1 << 31;
/// With this many slots, few of them straddle two items of a short list.
const MIN_SLOTS: usize = 256;

/// One or more rows of weighted items, each row as long as the others.
///
/// It inverts the cumulative distribution, so unlike an alias table it keeps stratified numbers
/// stratified. A guide table (Chen and Asau, 1974) makes the expected time constant.
#[derive(Bindings, Debug, Default)]
pub struct Distribution {
    /// For each row: the item at each of the `slots + 1` edges of equal slots, then the `items + 1`
    /// cumulative probabilities.
    words: Table<u32>,
    items: u32,
    slots: u32,
    /// The base 2 logarithm of `TOTAL / slots`.
    slot_shift: u32,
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
        let slots = items.next_power_of_two().max(MIN_SLOTS);
        let slot_shift = TOTAL.ilog2() - slots.ilog2();
        let mut words = Vec::new();
        for row in weights.chunks_exact(items.max(1)) {
            let bounds = cumulative(row);
            let item_at = |value: u32| bounds[..items].partition_point(|&bound| bound <= value) as u32 - 1;
            words.extend((0..=slots as u32).map(|slot| item_at(slot << slot_shift)));
            words.extend(&bounds);
        }
        Self { words: words.into(), items: items as u32, slots: slots as u32, slot_shift }
    }

    /// The number of items in a row.
    #[inline]
    pub fn items(&self) -> u32 {
        self.items
    }

    /// The item of `row` for a random fraction in units of 2⁻³². It never falls as the fraction grows.
    #[inline(always)]
    pub fn choose(&self, row: u32, fraction: u32) -> Choice {
        let value = fraction >> 1;
        let slot = self.guide(row) + (value >> self.slot_shift);
        let bounds = self.bounds(row);
        let mut item = self.word(slot);
        let mut last = self.word(slot + 1);
        while item < last {
            let middle = (item + last + 1) >> 1;
            if self.word(bounds + middle) <= value {
                item = middle;
            } else {
                last = middle - 1;
            }
        }
        let start = self.word(bounds + item);
        let width = (self.word(bounds + item + 1) - start) as f32;
        Choice {
            item,
            probability: width * (1.0 / TOTAL as f32),
            remainder: ((value - start) as f32 + 0.5) / width,
        }
    }

    /// The chance that [`choose`](Self::choose) gives `item`.
    #[inline]
    pub fn probability(&self, row: u32, item: u32) -> f32 {
        let bound = self.bounds(row) + item;
        (self.word(bound + 1) - self.word(bound)) as f32 * (1.0 / TOTAL as f32)
    }

    #[inline]
    fn guide(&self, row: u32) -> u32 {
        row * (self.slots + self.items + 2)
    }

    #[inline]
    fn bounds(&self, row: u32) -> u32 {
        self.guide(row) + self.slots + 1
    }

    #[inline]
    fn word(&self, index: u32) -> u32 {
        self.words[index as usize]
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
