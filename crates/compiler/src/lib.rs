//! The raywarp kernel compiler: front ends, an IR, passes over it, and output through naga.

mod diagnostic;
pub mod interpreter;
pub mod ir;
pub mod limits;
pub mod passes;
pub mod rust;
#[cfg(feature = "naga")]
pub mod shader;

pub use diagnostic::Diagnostic;

/// Differs between any two versions of this crate's source, released or not. Output that is kept must be tied to it.
pub const FINGERPRINT: &str = env!("RAYWARP_COMPILER_FINGERPRINT");
