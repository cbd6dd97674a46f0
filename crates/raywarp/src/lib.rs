//! A path tracer for any GPU or none, on a kernel compiler that anyone can use.
//!
//! Most modules here are crates of their own: [`scene`] reads scenes, [`render`] renders them on a [`runtime`] device,
//! and [`image`] writes the result. [`kernel`], [`parallel`] and [`shaders`] are for programs of your own, and [`eclipse`] computes
//! planets' shadows.
//!
//! ```
//! use raywarp::{render::Renderer, runtime::Device};
//!
//! let mut scene = raywarp::scene::smallpt();
//! scene.film.resize([32, 24].into());
//! let rendering = Renderer::new(&scene, &Device::auto()?)?.render()?;
//! assert_eq!(rendering.paths, 32 * 24 * u64::from(scene.settings.spp));
//! # Ok::<(), raywarp::render::Error>(())
//! ```

// The macros name this crate as its users do.
extern crate self as raywarp;

pub mod compare;
pub mod denoise;
pub mod probe;

pub use raywarp_color as color;
pub use raywarp_eclipse as eclipse;
pub use raywarp_files as files;
pub use raywarp_image as image;
pub use raywarp_job as job;
pub use raywarp_kernel as kernel;
pub use raywarp_parallel as parallel;
pub use raywarp_render as render;
pub use raywarp_runtime as runtime;
pub use raywarp_scene as scene;
pub use raywarp_shaders as shaders;
