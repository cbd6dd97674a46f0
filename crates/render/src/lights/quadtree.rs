//! Builds the [quadtrees](crate::kernels::light::quadtree) that sample emitters' textures.

use glam::{UVec4, Vec2};

use super::means::Mean;
use crate::kernels::light::NONE;
use crate::kernels::light::quadtree::Quad;

/// The side of the smallest square, which is near the precision of a hit's place on a surface.
const LEAST_SIDE: f32 = 1.0 / 16384.0;

/// A square that spans fewer texels than this is sampled uniformly.
const LEAST_SPAN: f32 = 0.5;

/// A square stays whole unless cutting it lowers the mean square of its samples by this factor.
const LEAST_GAIN: f64 = 1.05;

/// A square of an emitter's unit square.
pub(super) struct Square {
    /// The first and second moments of the texture's brightness over the square.
    pub mean: f64,
    mean_square: f64,
    quarters: Option<Box<[Square; 4]>>,
}

impl Square {
    /// Cuts the unit square until no part holds more than `most` of mean brightness times area. `mean_of` takes the
    /// corners of a square, by rows.
    pub fn divide(mean_of: &(impl Fn([Vec2; 4]) -> Mean + Sync), most: f64) -> Self {
        Self::at(Vec2::ZERO, 1.0, mean_of, most)
    }

    fn at(corner: Vec2, side: f32, mean_of: &(impl Fn([Vec2; 4]) -> Mean + Sync), most: f64) -> Self {
        let corners = |side: f32| [Vec2::ZERO, Vec2::X, Vec2::Y, Vec2::ONE].map(|step| corner + step * side);
        let Mean { brightness, span } = mean_of(corners(side));
        if brightness * f64::from(side * side) <= most || span < LEAST_SPAN || side <= LEAST_SIDE {
            return Self { mean: brightness, mean_square: brightness * brightness, quarters: None };
        }
        let quarters = corners(side / 2.0).map(|corner| Self::at(corner, side / 2.0, mean_of, most));
        let mean = quarters.iter().map(|quarter| quarter.mean).sum::<f64>() / 4.0;
        let mean_square = quarters.iter().map(|quarter| quarter.mean_square).sum::<f64>() / 4.0;
        let mut square = Self { mean, mean_square, quarters: Some(Box::new(quarters)) };
        square.require_gain(LEAST_GAIN);
        square
    }

    /// Merges its quarters again, unless they lower the mean square of its samples by more than this factor.
    pub fn require_gain(&mut self, gain: f64) {
        if self.mean_square <= gain * self.mean * self.mean {
            self.quarters = None;
        }
    }

    /// Appends its quads, and gives the position of the first, or [`NONE`] if it is whole.
    pub fn write(&self, quads: &mut Vec<Quad>) -> u32 {
        let Some(quarters) = &self.quarters else { return NONE };
        let [low_left, low_right, high_left, high_right] = quarters.each_ref().map(|quarter| quarter.mean);
        let share = |part: f64, rest: f64| if part > 0.0 { (part / (part + rest)) as f32 } else { 0.0 };
        let position = quads.len();
        quads.push(Quad {
            left: share(low_left + high_left, low_right + high_right),
            low: Vec2::new(share(low_left, high_left), share(low_right, high_right)),
            ..Quad::default()
        });
        quads[position].children = UVec4::from(quarters.each_ref().map(|quarter| quarter.write(quads)));
        position as u32
    }
}
