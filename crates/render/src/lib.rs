//! The raywarp path tracer.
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
mod error;
mod film;
pub mod kernels;
mod lights;
mod memory;
mod pass;
mod renderer;

pub use error::Error;
pub use film::{Film, Rendering};
pub use memory::Memory;
pub use renderer::{Progress, Renderer};
