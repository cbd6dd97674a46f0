//! The host's side of each method: the tables that its kernels read, and their launches.

pub mod bands;
mod direct;
pub mod gather;
mod guiding;
pub mod lattice;
pub mod optics;
pub mod paths;
pub mod photons;
pub mod refraction;
pub mod scattered;

use std::ops::ControlFlow;

use raywarp_kernel::Buffer;
use raywarp_kernel::host::Call;
use raywarp_runtime::{Device, Launch};

use crate::kernels::air::Air;
use crate::kernels::direct::DirectLight;
use crate::kernels::gather::{self as unscattered, Quadrature, RefractionTable, Views};
use crate::kernels::guiding::GuidingTable;
use crate::kernels::scattered::{Integrand, ScatteredLight, estimate_strata, gather_scattered};

/// A launch of one of the kernels, none of whose threads is long enough to need suspending.
pub fn launch<'a>(threads: usize) -> Launch<'a> {
    Launch::new(threads as u32).short_threads()
}

/// Runs `work` while other threads compile the kernels of the `gather` method, which would otherwise be compiled one
/// after another.
pub fn while_compiling<T>(device: &Device, scattering: bool, work: impl FnOnce() -> T) -> T {
    if device.is_native() {
        return work();
    }
    let (quadrature, views) = (&Quadrature::default(), &Views::default());
    let (air, direct_light, guiding) = (&Air::default(), &DirectLight::default(), &GuidingTable::default());
    // A failure here recurs at the real launch, which reports it.
    let compile = |call: Call| device.launch(launch(0), call).is_ok();
    std::thread::scope(|scope| {
        scope.spawn(|| compile(unscattered::open_sky::call(quadrature, views, &mut Buffer::zeroed(1))));
        scope.spawn(|| {
            let (refraction_table, scattered_light, sky) =
                (RefractionTable::default(), ScatteredLight::default(), Buffer::zeroed(1));
            compile(unscattered::gather::call(
                quadrature,
                &refraction_table,
                &scattered_light,
                views,
                &sky,
                0,
                &mut Buffer::zeroed(1),
            ))
        });
        if scattering {
            let integrand = Integrand::default();
            scope.spawn(move || {
                let tasks = Buffer::zeroed(1);
                compile(estimate_strata::call(
                    air,
                    direct_light,
                    guiding,
                    integrand,
                    &tasks,
                    &mut Buffer::zeroed(1),
                ))
            });
            scope.spawn(move || {
                let (tasks, cdf, mut sums) = (Buffer::zeroed(1), Buffer::zeroed(1), Buffer::zeroed(1));
                compile(gather_scattered::call(
                    air,
                    direct_light,
                    guiding,
                    integrand,
                    &tasks,
                    &cdf,
                    &mut sums,
                ))
            });
        }
        work()
    })
}

/// A callback that is told the fraction of some work that is done, and may cancel it.
pub trait Progress: Fn(f64) -> ControlFlow<()> {}

impl<F: Fn(f64) -> ControlFlow<()>> Progress for F {}

/// A launch that reports the fraction that is done to `progress`.
fn reporting<'a>(threads: usize, progress: impl Progress + 'a) -> Launch<'a> {
    launch(threads).progress(move |done| progress(f64::from(done) / threads as f64))
}

/// The median of `values`, if there are any.
pub fn median(mut values: Vec<f32>) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some((*values.select_nth_unstable_by(middle, f32::total_cmp).1).into())
}
