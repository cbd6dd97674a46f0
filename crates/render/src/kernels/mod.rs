//! The code that runs for each path, on the CPU and on GPUs alike.
//!
//! Other crates' kernels can call it, after `kernels!(raywarp_render::kernels)`.

pub mod frame;
pub mod geometry;
pub mod material;
pub mod surface;
pub mod texture;
pub mod warp;

raywarp_kernel::kernels!();
