//! The raywarp renderer: a path tracer that light paths join where they pay, and the parts from which to write other integrators.
//!
//! ```
//! use raywarp_render::Renderer;
//! use raywarp_runtime::Device;
//!
//! let mut scene = raywarp_scene::smallpt();
//! scene.film.resize([32, 24].into());
//! let rendering = Renderer::new(&scene, &Device::cpu())?.render()?;
//! assert_eq!(rendering.image.width, 32);
//! # Ok::<(), raywarp_render::Error>(())
//! ```

pub mod accel;
mod audit;
mod contacts;
mod error;
mod film;
mod guiding;
mod integrator;
mod job;
pub mod kernels;
mod lights;
mod memory;
mod passes;
mod pilot;
mod profile;
mod renderer;
mod rendering;
mod splats;
mod totals;
mod world;

pub use error::Error;
pub use film::Film;
#[doc(hidden)]
pub use integrator::forced_light_paths;
pub use integrator::{Integrator, Launcher, Work, Workload};
pub use job::{Job, Label, Outcome, Samples, merge};
pub use memory::Memory;
pub use passes::Progress;
pub use profile::Profile;
pub use renderer::Renderer;
pub use rendering::{Layers, Rendering};

/// The version of the renderer's estimator, which checkpoints and shards record.
///
/// Raise it with any release in which some scene file tends to another image, be the change in the kernels or in a reader.
pub const ESTIMATOR_VERSION: u32 = 2;
