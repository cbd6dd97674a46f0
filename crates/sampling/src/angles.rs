//! Angles of directions.

use std::f32::consts::{FRAC_PI_2, PI};

use glam::Vec2;

/// The angle of `v` from +x towards +y, in `[-π, π]`, and 0 for the zero vector.
///
/// It is several times faster than the C library's `atan2`, and more exact than Vulkan requires. The
/// polynomial is 4.4.49 in Abramowitz and Stegun, whose error is 2e-8.
#[inline]
pub fn angle_of(v: Vec2) -> f32 {
    let size = v.abs();
    let steep = size.y > size.x;
    let (short, long) = if steep { (size.x, size.y) } else { (size.y, size.x) };
    let t = if long > 0.0 { short / long } else { 0.0 };
    let t2 = t * t;
    let t4 = t2 * t2;
    let low = 1.0 - 0.333_331_45 * t2 + t4 * (0.199_935_51 - 0.142_089 * t2);
    let high =
        0.106_562_64 - 0.075_289_64 * t2 + t4 * (0.042_909_615 - 0.016_165_737 * t2 + 0.002_866_225_7 * t4);
    let octant = t * (low + t4 * t4 * high);
    let quadrant = if steep { FRAC_PI_2 - octant } else { octant };
    let half = if v.x < 0.0 { PI - quadrant } else { quadrant };
    half.copysign(v.y)
}

/// The angle of `v` from +x towards +y, as a fraction of a turn in `[0, 1]`.
#[inline]
pub fn turns_of(v: Vec2) -> f32 {
    let turns = angle_of(v) * (0.5 / PI);
    if turns < 0.0 { turns + 1.0 } else { turns }
}
