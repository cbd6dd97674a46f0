//! The host's side of each method: the tables that its kernels read, and their launches.

pub mod gather;
pub mod glow;
pub mod optics;
pub mod photons;

use std::ops::ControlFlow;

use raywarp_runtime::Launch;

/// A launch of one of the kernels, none of whose threads is long enough to need suspending.
pub fn launch<'a>(threads: usize) -> Launch<'a> {
    Launch::new(threads as u32).short_threads()
}

/// A launch that tells `progress` the part of it that is done.
fn reporting<'a>(threads: usize, progress: impl Fn(f64) + 'a) -> Launch<'a> {
    launch(threads).progress(move |done| {
        progress(f64::from(done) / threads as f64);
        ControlFlow::Continue(())
    })
}

/// The middle one of `values`, if there are any.
pub fn median(mut values: Vec<f32>) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some((*values.select_nth_unstable_by(middle, f32::total_cmp).1).into())
}
