//! The raywarp kernel compiler: front ends, an IR, passes over it, and output through naga.

pub mod interpreter;
pub mod ir;
pub mod passes;
#[cfg(feature = "naga")]
pub mod shader;
