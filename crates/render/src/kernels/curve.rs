//! A smooth function on `[0, 1]`, as straight pieces.

use glam::Vec2;
use raywarp_kernel::{Bindings, Table};

/// So few stay in the registers of SIMD lanes.
const PIECES: u32 = 64;

#[derive(Bindings, Debug, Default)]
pub struct Curve {
    /// The first value of each piece, and the rise to its last.
    pieces: Table<Vec2>,
}

impl Curve {
    pub fn new(function: impl Fn(f64) -> f64) -> Self {
        let knot = |index: u32| function(f64::from(index) / f64::from(PIECES)) as f32;
        Self {
            pieces: (0..PIECES).map(|index| Vec2::new(knot(index), knot(index + 1) - knot(index))).collect(),
        }
    }

    #[inline]
    pub fn at(&self, x: f32) -> f32 {
        let position = x * PIECES as f32;
        let index = (position as u32).min(PIECES - 1);
        let piece = self.pieces[index as usize];
        piece.x + piece.y * (position - index as f32)
    }
}
