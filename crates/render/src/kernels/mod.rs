//! The code that runs for each path, on the CPU and on GPUs alike.
//!
//! Other crates' kernels can call it, after `kernels!(raywarp_render::kernels)`.

pub mod angles;
pub mod camera;
pub mod distribution;
pub mod film;
pub mod filter;
pub mod frame;
pub mod geometry;
pub mod light;
pub mod material;
pub mod path;
pub mod sampler;
pub mod schedule;
pub mod surface;
pub mod texture;
pub mod warp;

raywarp_kernel::kernels!();
