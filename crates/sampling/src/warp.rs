//! Maps from the unit square to other domains.
//!
//! Each is continuous, so that it keeps the stratification of its input, and none calls the maths
//! library. Directions are about the z axis.

use std::f32::consts::{FRAC_1_PI, FRAC_1_SQRT_2, FRAC_PI_4, TAU};

use glam::{Vec2, Vec3};

/// The largest number below 1.
pub const BELOW_ONE: f32 = 1.0 - f32::EPSILON / 2.0;

/// The density of [`sphere`], by solid angle.
pub const SPHERE_PDF: f32 = FRAC_1_PI / 4.0;

/// The sine and cosine within an eighth of a turn, where these Taylor series are good to 3e-8.
#[inline]
fn small_sin_cos(angle: f32) -> (f32, f32) {
    let a2 = angle * angle;
    let a4 = a2 * a2;
    let sin =
        angle * (1.0 - a2 * (1.0 / 6.0) + a4 * (1.0 / 120.0 - a2 * (1.0 / 5040.0) + a4 * (1.0 / 362880.0)));
    let cos = 1.0 - a2 * 0.5 + a4 * (1.0 / 24.0 - a2 * (1.0 / 720.0) + a4 * (1.0 / 40320.0));
    (sin, cos)
}

/// The cosine and sine of `2π turns`, where `turns` is between -1 and 1.
#[inline]
pub fn circle(turns: f32) -> Vec2 {
    let quarters = (4.0 * turns + 4.5) as i32 - 4;
    let (sin, cos) = small_sin_cos(TAU * (turns - 0.25 * quarters as f32));
    let point = if quarters & 1 == 0 { Vec2::new(cos, sin) } else { Vec2::new(-sin, cos) };
    if quarters & 2 == 0 { point } else { -point }
}

/// A uniform point of the unit disk (Shirley and Chiu, "A Low Distortion Map Between Disk and
/// Square", 1997).
#[inline]
pub fn disk(uv: Vec2) -> Vec2 {
    let p = uv * 2.0 - 1.0;
    let size = p.abs();
    let radius = size.max_element();
    // Measuring the angle from the quadrant's diagonal leaves no branch for a CPU to mispredict.
    let (sin, cos) = small_sin_cos(FRAC_PI_4 * (size.y - size.x) / (radius + 1e-30));
    (Vec2::new(cos - sin, cos + sin) * (radius * FRAC_1_SQRT_2)).copysign(p)
}

/// The squared length of [`disk`]'s point, without the wait for its angle.
#[inline]
fn squared_radius(uv: Vec2) -> f32 {
    let p = uv * 2.0 - 1.0;
    (p * p).max_element()
}

/// A direction whose density by solid angle is `z / π`. Its z is never 0.
#[inline]
pub fn cosine_hemisphere(uv: Vec2) -> Vec3 {
    disk(uv).extend((1.0 - squared_radius(uv)).max(1e-8).sqrt())
}

/// A uniform direction with `z >= 1 - height`.
///
/// `height` is one minus the cosine of the cone's half angle, which stays accurate in narrow cones.
#[inline]
pub fn cone(uv: Vec2, height: f32) -> Vec3 {
    let drop = squared_radius(uv) * height;
    (disk(uv) * (height * (2.0 - drop)).max(0.0).sqrt()).extend(1.0 - drop)
}

/// The density of [`cone`], by solid angle.
#[inline]
pub fn cone_pdf(height: f32) -> f32 {
    0.5 * FRAC_1_PI / height
}

/// A uniform direction.
#[inline]
pub fn sphere(uv: Vec2) -> Vec3 {
    cone(uv, 2.0)
}

/// The weights of the second and third vertices at a uniform point of a triangle (Heitz, "A
/// Low-Distortion Map Between Triangle and Square", 2019).
#[inline]
pub fn triangle(uv: Vec2) -> Vec2 {
    uv - 0.5 * uv.x.min(uv.y)
}

/// Whether the uniform number `u` falls below `chance`, and a new uniform number that is
/// independent of the answer.
#[inline]
pub fn choose(u: f32, chance: f32) -> (bool, f32) {
    let chosen = u < chance;
    let (offset, width) = if chosen { (u, chance) } else { (u - chance, 1.0 - chance) };
    (chosen, (offset / width).min(BELOW_ONE))
}
