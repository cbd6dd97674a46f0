//! The code that runs on the CPU and on GPUs alike.
//!
//! Lengths are in km, and the star lies along -x. A *band* is a wavelength's index in the tables of one launch. All
//! arithmetic is in `f32`, so the kernels work with heights, depths and differences of angles, and never subtract two
//! radii or two directions that nearly cancel.

pub mod air;
pub mod direct;
pub mod gather;
pub mod guiding;
pub mod photons;
pub mod scattered;
pub mod star;
pub mod tally;
pub mod walk;

// The host builds every table from a body that it has checked, and the tests run this code as rustc compiles it too.
raywarp_kernel::kernels!(raywarp_sampling; unchecked_reads);

use std::f32::consts::TAU;

use glam::{Vec2, Vec3};
use raywarp_sampling::frame::Frame;
use raywarp_sampling::warp::circle;

/// The cosine and sine of an angle of less than a turn. A small sine keeps all its digits, unlike a GPU's own.
#[inline]
pub fn cos_sin(angle: f32) -> Vec2 {
    circle(angle * (1.0 / TAU))
}

/// The direction that is `turns` of the way round `axis`, at the angle to it whose 1 - cos is `versine`.
#[inline]
pub fn deflect(axis: Vec3, versine: f32, turns: f32) -> Vec3 {
    let sine = (versine * (2.0 - versine)).max(0.0).sqrt();
    Frame::around(axis).to_world((circle(turns) * sine).extend(1.0 - versine))
}

/// Splits a fractional `position` in a table of `len` entries into the index below it and the fraction of the way to
/// the next.
#[inline]
pub fn locate(position: f32, len: u32) -> (u32, f32) {
    let index = (position as u32).min(len - 2);
    (index, position - index as f32)
}

/// The value that is `part` of the way from `first` to `second`. Between positive values it is positive.
#[inline]
pub fn mix(first: f32, second: f32, part: f32) -> f32 {
    first * (1.0 - part) + second * part
}
