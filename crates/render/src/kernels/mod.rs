//! The code that runs for each path, on the CPU and on GPUs alike.
//!
//! Other crates' kernels can call it, after `kernels!(raywarp_render::kernels)`.

pub(crate) mod audit;
pub mod camera;
pub mod color;
pub mod contact;
mod curve;
pub mod dimension;
pub mod film;
pub mod filter;
pub mod focus;
pub mod geometry;
pub mod guides;
pub mod light;
pub mod material;
pub mod medium;
pub mod path;
mod roulette;
pub mod schedule;
mod shadow;
pub(crate) mod shape;
pub mod surface;
pub(crate) mod survey;
pub mod texture;
mod vertex;
pub mod volume;
mod world;

pub use raywarp_sampling::{angles, distribution, frame, sampler, warp};

raywarp_kernel::kernels!(raywarp_sampling);
