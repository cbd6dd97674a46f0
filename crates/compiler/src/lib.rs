//! The raywarp kernel compiler: front ends, an IR, passes over it, and output through naga.

pub mod ir;
