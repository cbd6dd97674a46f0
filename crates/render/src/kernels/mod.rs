//! The code that runs for each path, on the CPU and on GPUs alike.
//!
//! Another crate's kernels can call it after `kernels!(raywarp_render::kernels)`. `docs/extending.md` shows how to write an
//! integrator or a material with it.

pub(crate) mod aov;
pub(crate) mod audit;
pub(crate) mod bidirectional;
pub(crate) mod camera;
pub(crate) mod color;
pub(crate) mod contact;
mod curve;
mod dimension;
pub(crate) mod film;
pub(crate) mod filter;
pub mod geometry;
pub(crate) mod guiding;
pub(crate) mod integrator;
pub mod light;
pub mod material;
pub mod medium;
pub(crate) mod pass;
pub(crate) mod shape;
pub(crate) mod splat;
pub(crate) mod surface;
pub mod texture;
mod transport;
pub(crate) mod volume;
pub(crate) mod world;

pub(crate) use raywarp_sampling::{angles, distribution};
pub use raywarp_sampling::{frame, sampler, warp};

pub use self::camera::{Camera, Projected};
pub use self::color::Color;
pub use self::dimension::Use;
pub use self::pass::{Estimate, Pass};
pub use self::surface::{Surface, VertexValues};
pub use self::transport::{Crossing, ShadowRay, Site, SurfaceVertex, Vertex, Walk, power_heuristic};
pub use self::world::{PathSettings, World};

// The host builds every table from a scene that it has checked, and the tests run this code as rustc compiles it too.
raywarp_kernel::kernels!(raywarp_sampling; unchecked_reads);
