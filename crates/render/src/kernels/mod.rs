//! The code that runs for each path, on the CPU and on GPUs alike.
//!
//! Other crates' kernels can call it, after `kernels!(raywarp_render::kernels)`.

pub mod frame;
pub mod geometry;
pub mod surface;

raywarp_kernel::kernels!();
