//! Recursion and unbounded run time for WGSL, GLSL and SPIR-V. `docs/shaders.md` is the manual.
//!
//! [`Shader::lower`] writes a legal shader for a host of your own, and [`Shader::bind`] makes a [`Job`] that
//! runs on a raywarp device.
//!
//! ```
//! use raywarp_shaders::{Format, Language, Options, Setup, Shader};
//!
//! let text = "
//!     @group(0) @binding(0) var<storage, read_write> words: array<u32>;
//!     fn fibonacci(n: u32) -> u32 {
//!         if n < 2 { return n; }
//!         return fibonacci(n - 1) + fibonacci(n - 2);
//!     }
//!     @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
//!         words[id.x] = fibonacci(words[id.x]);
//!     }";
//! let shader = Shader::parse("fibonacci.wgsl", text, Language::Wgsl)?;
//! let spirv = shader.lower(Format::SpirV, &Options::default())?.code;
//!
//! let mut job = shader.bind(&Setup::new(2), vec![("words".into(), vec![10, 20].into())])?;
//! job.run(&raywarp_runtime::Device::cpu())?;
//! assert_eq!(job.buffer("words")?, [55, 6765]);
//! # Ok::<(), raywarp_shaders::Error>(())
//! ```

mod bind;
mod error;
pub mod export;
mod glsl;
mod glslang;
mod graph;
mod grid;
mod import;
mod lower;
pub mod npy;
mod output;
mod padding;
mod run;
mod setting;
mod shader;
mod source;
mod spv;
pub mod suspend;
mod unit;
mod visit;
mod wgsl;

pub use error::Error;
pub use glsl::Preprocessing;
pub use lower::{Lowered, Options};
pub use naga::{ResourceBinding, ShaderStage};
pub use output::Format;
pub use raywarp_compiler::passes::{Cycle, Lowering};
pub use run::{Job, Setup, Threads};
pub use setting::Setting;
pub use shader::{Language, Shader};
