//! Importance sampling of an emitter's texture, by hierarchical warping (Clarberg et al., "Wavelet Importance Sampling", 2005).
//!
//! A quadtree divides the unit square that maps evenly onto the emitter's surface, finely where the texture is bright.

use glam::{UVec4, Vec2};
use raywarp_kernel::Data;

use super::NONE;
use crate::kernels::warp;

/// A square that is cut in four.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Quad {
    /// The probability of the half with the lower x.
    pub left: f32,
    /// Within the left half and within the right, the probability of the quarter with the lower y.
    pub low: Vec2,
    pub padding: u32,
    /// The positions of the quarters' own quads, by rows, or [`NONE`] for one that is sampled evenly.
    pub children: UVec4,
}

impl Quad {
    #[inline]
    fn low(&self, is_left: bool) -> f32 {
        if is_left { self.low.x } else { self.low.y }
    }

    /// A quarter's quad, and its density over that of the whole.
    #[inline]
    fn quarter(&self, is_left: bool, is_low: bool) -> (u32, f32) {
        let (children, low) = (self.children, self.low(is_left));
        let (first, second) = if is_low { (children.x, children.y) } else { (children.z, children.w) };
        let probability =
            (if is_left { self.left } else { 1.0 - self.left }) * if is_low { low } else { 1.0 - low };
        (if is_left { first } else { second }, 4.0 * probability)
    }
}

/// A point of the unit square for two uniform numbers, by the quadtree at position `root`, and its density.
#[inline]
pub(super) fn sample(quads: &[Quad], root: u32, uniform: Vec2) -> (Vec2, f32) {
    let (mut next, mut rest, mut corner, mut side, mut density) = (root, uniform, Vec2::ZERO, 1.0, 1.0);
    while next != NONE {
        let quad = &quads[next as usize];
        let (is_left, x) = warp::choose(rest.x, quad.left);
        let (is_low, y) = warp::choose(rest.y, quad.low(is_left));
        let (child, factor) = quad.quarter(is_left, is_low);
        (next, rest, side, density) = (child, Vec2::new(x, y), 0.5 * side, density * factor);
        corner += Vec2::new(f32::from(!is_left), f32::from(!is_low)) * side;
    }
    (corner + rest * side, density)
}

/// The density with which [`sample`] gives `point`.
#[inline]
pub(super) fn density(quads: &[Quad], root: u32, point: Vec2) -> f32 {
    let (mut next, mut rest, mut density) = (root, point, 1.0);
    while next != NONE {
        let (is_left, is_low) = (rest.x < 0.5, rest.y < 0.5);
        let (child, factor) = quads[next as usize].quarter(is_left, is_low);
        (next, density) = (child, density * factor);
        rest = 2.0 * rest - Vec2::new(f32::from(!is_left), f32::from(!is_low));
    }
    density
}
