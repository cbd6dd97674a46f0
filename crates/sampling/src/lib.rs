//! The building blocks of Monte Carlo integration, as kernel code that runs on every device.
//!
//! Another crate's kernels can call them after `kernels!(raywarp_sampling)`.

pub mod angles;
pub mod distribution;
pub mod frame;
pub mod sampler;
pub mod warp;

raywarp_kernel::kernels!();
