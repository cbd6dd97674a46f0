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
