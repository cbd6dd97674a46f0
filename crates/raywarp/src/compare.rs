//! Tests whether two noisy images show the same thing.
//!
//! The images are cut into about 150 blocks. Each block is cut into 8 by 8 cells, whose differences
//! are close to independent, so their spread gives the noise of the block's difference with no need
//! for a second render. Each channel of each block then takes Student's t-test.

use std::ops::Range;

use raywarp_scene::glam::{DVec3, UVec2};
use raywarp_scene::{Image, luminance};

/// The relative difference that is accepted, in the mean of the image or of a block, beyond any noise.
pub const TOLERANCE: f64 = 0.01;
/// The relative difference that is accepted in the medians of 9 blocks out of 10.
pub const MEDIAN_TOLERANCE: f64 = 0.03;
/// The probability that noise alone fails any block: the test's significance level.
const FALSE_ALARM: f64 = 1e-3;
/// A block darker than this fraction of the image's mean is judged as if it were that bright.
const DARK: f64 = 0.01;

/// The number of blocks that an image is cut into, roughly.
const BLOCKS: f64 = 150.0;
/// The number of cells along a side of a block.
const CELLS: u32 = 8;
/// The fewest pixels along a side of a block. A cell of one pixel would share filtered noise with the next.
const MIN_SIDE: u32 = 2 * CELLS;

/// Why two images cannot be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The images have different sizes.
    #[error("the image is {}x{}, but the reference is {}x{}", .0.x, .0.y, .1.x, .1.y)]
    Sizes(UVec2, UVec2),
    /// The images are smaller than one block.
    #[error("images must be at least {MIN_SIDE}x{MIN_SIDE} to be compared")]
    TooSmall,
}

/// How an image differs from a reference.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The difference of the means, relative to the reference's.
    pub mean_error: f64,
    /// The number of blocks.
    pub blocks: usize,
    /// The number of blocks in which a channel's score is above `score_limit`.
    pub failed_blocks: usize,
    /// The highest score of any block: the number of standard errors by which its mean lies outside [`TOLERANCE`].
    pub worst_score: f64,
    /// The top left pixel of that block.
    pub worst_block: UVec2,
    /// The score that noise is unlikely to reach in any block.
    pub score_limit: f64,
    /// The relative difference in median luminance that 9 blocks out of 10 stay within.
    pub median_error: f64,
    /// The mean over pixels and channels of `(value - reference)² / (reference² + 0.01)`.
    pub relative_mse: f64,
    /// The same mean without the worst thousandth of the pixels, which a few fireflies cannot decide.
    pub trimmed_relative_mse: f64,
}

impl Comparison {
    /// Whether the means agree, over the image and in every block.
    pub fn means_agree(&self) -> bool {
        self.mean_error.abs() <= TOLERANCE && self.failed_blocks == 0
    }

    /// Whether the medians of the blocks agree. This suits images whose fireflies make means useless, if
    /// both have as many samples, and enough of them: it makes no allowance for noise.
    pub fn medians_agree(&self) -> bool {
        self.median_error <= MEDIAN_TOLERANCE
    }
}

/// Compares `image` with `reference`. Either may be noisy.
pub fn compare(image: &Image, reference: &Image) -> Result<Comparison, Error> {
    let [size, reference_size] = [image, reference].map(|image| UVec2::new(image.width, image.height));
    if size != reference_size {
        return Err(Error::Sizes(size, reference_size));
    }
    if size.min_element() < MIN_SIDE {
        return Err(Error::TooSmall);
    }
    let whole = Region { start: UVec2::ZERO, size };
    let [mean, reference_mean] = [image, reference].map(|image| whole.mean(image).element_sum() / 3.0);
    let floor = (DARK * reference_mean.abs()).max(f64::MIN_POSITIVE);

    let side = ((size.as_dvec2().element_product() / BLOCKS).sqrt() as u32).max(MIN_SIDE);
    let blocks = Vec::from_iter(whole.split((size / side).max(UVec2::ONE)));
    let scores =
        Vec::from_iter(blocks.iter().map(|block| (block.score(image, reference, floor), block.start)));
    let (worst_score, worst_block) =
        scores.iter().copied().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let score_limit = score_limit(3 * blocks.len());
    let median_errors = blocks.iter().map(|block| {
        let [ours, theirs] = [image, reference].map(|image| block.median(image));
        (ours - theirs).abs() / theirs.max(floor)
    });
    let squared_errors = whole.pixels().map(|at| {
        let [ours, theirs] = [image, reference].map(|image| image.texel(at.x, at.y).as_dvec3());
        ((ours - theirs).powf(2.0) / (theirs * theirs + 0.01)).element_sum() / 3.0
    });
    let mut squared_errors = Vec::from_iter(squared_errors);
    squared_errors.sort_unstable_by(f64::total_cmp);
    let mean_of_least = |count: usize| squared_errors[..count].iter().sum::<f64>() / count as f64;
    Ok(Comparison {
        relative_mse: mean_of_least(squared_errors.len()),
        trimmed_relative_mse: mean_of_least(squared_errors.len() - squared_errors.len() / 1000),
        mean_error: (mean - reference_mean) / reference_mean.abs().max(floor),
        blocks: blocks.len(),
        failed_blocks: scores.iter().filter(|(score, _)| *score > score_limit).count(),
        worst_score,
        worst_block,
        score_limit,
        median_error: quantile(median_errors.collect(), 0.9),
    })
}

/// The critical value of t that none of `tests` is likely to exceed by chance, with Bonferroni's correction.
/// It inverts the bound `P(|T| > t) <= (1 + t²/ν)^(-(ν - 1/2)/2)`,
/// which follows from Wallace's (1959) on the normal deviate.
fn score_limit(tests: usize) -> f64 {
    let freedom = f64::from(CELLS * CELLS - 1);
    (freedom * ((tests as f64 / FALSE_ALARM).powf(2.0 / (freedom - 0.5)) - 1.0)).sqrt()
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    let position = (values.len() as f64 * share) as usize;
    *values.select_nth_unstable_by(position, f64::total_cmp).1
}

/// A rectangle of pixels, which is not empty.
#[derive(Clone, Copy)]
struct Region {
    start: UVec2,
    size: UVec2,
}

impl Region {
    /// A grid of regions, as equal as whole pixels allow.
    fn split(self, parts: UVec2) -> impl Iterator<Item = Self> {
        let corner = move |at: UVec2| self.start + self.size * at / parts;
        grid(0..parts.x, 0..parts.y)
            .map(move |at| Self { start: corner(at), size: corner(at + 1) - corner(at) })
    }

    fn pixels(self) -> impl Iterator<Item = UVec2> {
        let end = self.start + self.size;
        grid(self.start.x..end.x, self.start.y..end.y)
    }

    fn mean(self, image: &Image) -> DVec3 {
        let sum: DVec3 = self.pixels().map(|at| image.texel(at.x, at.y).as_dvec3()).sum();
        sum / self.size.as_dvec2().element_product()
    }

    fn median(self, image: &Image) -> f64 {
        quantile(self.pixels().map(|at| luminance(image.texel(at.x, at.y)).into()).collect(), 0.5)
    }

    /// By how many standard errors the worst channel's difference lies outside the tolerance.
    fn score(self, image: &Image, reference: &Image, floor: f64) -> f64 {
        let cells = self.split(UVec2::splat(CELLS));
        let differences = Vec::from_iter(cells.map(|cell| cell.mean(image) - cell.mean(reference)));
        let count = differences.len() as f64;
        let mean = differences.iter().sum::<DVec3>() / count;
        let squares: DVec3 = differences.iter().map(|difference| (difference - mean).powf(2.0)).sum();
        let standard_error = (squares / (count * (count - 1.0))).map(f64::sqrt);
        let allowed = TOLERANCE * self.mean(reference).abs().max(DVec3::splat(floor));
        let excess = (mean.abs() - allowed).max(DVec3::ZERO);
        // Images without noise still get a finite score.
        (excess / standard_error.max(1e-6 * allowed)).max_element()
    }
}

fn grid(columns: Range<u32>, rows: Range<u32>) -> impl Iterator<Item = UVec2> {
    rows.flat_map(move |y| columns.clone().map(move |x| UVec2::new(x, y)))
}
