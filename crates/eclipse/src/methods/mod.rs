//! The host's side of each method: the tables that its kernels read, and their launches.

pub mod bands;
mod daylight;
pub mod gather;
pub mod glow;
mod guide;
pub mod lattice;
pub mod lens;
pub mod optics;
pub mod paths;
pub mod photons;

use std::ops::ControlFlow;

use raywarp_kernel::Buffer;
use raywarp_kernel::host::Call;
use raywarp_runtime::{Device, Launch};

use crate::kernels::air::Air;
use crate::kernels::daylight::Daylight;
use crate::kernels::gather::{self as unscattered, Lens, Rules, Views};
use crate::kernels::glow::{Glow, Subject, gather_glow, rate_strata};
use crate::kernels::guide::Guide;

/// A launch of one of the kernels, none of whose threads is long enough to need suspending.
pub fn launch<'a>(threads: usize) -> Launch<'a> {
    Launch::new(threads as u32).short_threads()
}

/// Runs `work` while other threads compile the kernels of the `gather` method, which would take turns otherwise.
pub fn while_compiling<T>(device: &Device, scattering: bool, work: impl FnOnce() -> T) -> T {
    if device.is_native() {
        return work();
    }
    let (rules, views) = (&Rules::default(), &Views::default());
    let (air, daylight, guide) = (&Air::default(), &Daylight::default(), &Guide::default());
    // A failure here recurs at the real launch, which reports it.
    let compile = |call: Call| device.launch(launch(0), call).is_ok();
    std::thread::scope(|scope| {
        scope.spawn(|| compile(unscattered::open_sky::call(rules, views, &mut Buffer::zeroed(1))));
        scope.spawn(|| {
            let (lens, glow, sky) = (Lens::default(), Glow::default(), Buffer::zeroed(1));
            compile(unscattered::gather::call(rules, &lens, &glow, views, &sky, 0, &mut Buffer::zeroed(1)))
        });
        if scattering {
            let subject = Subject::default();
            scope.spawn(move || {
                let tasks = Buffer::zeroed(1);
                compile(rate_strata::call(air, daylight, guide, subject, &tasks, &mut Buffer::zeroed(1)))
            });
            scope.spawn(move || {
                let (tasks, chances, mut sums) = (Buffer::zeroed(1), Buffer::zeroed(1), Buffer::zeroed(1));
                compile(gather_glow::call(air, daylight, guide, subject, &tasks, &chances, &mut sums))
            });
        }
        work()
    })
}

/// Is told the part of some work that is done, and may cancel it.
pub trait Meter: Fn(f64) -> ControlFlow<()> {}

impl<F: Fn(f64) -> ControlFlow<()>> Meter for F {}

/// A launch that tells `progress` the part of it that is done.
fn reporting<'a>(threads: usize, progress: impl Meter + 'a) -> Launch<'a> {
    launch(threads).progress(move |done| progress(f64::from(done) / threads as f64))
}

/// The middle one of `values`, if there are any.
pub fn median(mut values: Vec<f32>) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some((*values.select_nth_unstable_by(middle, f32::total_cmp).1).into())
}
