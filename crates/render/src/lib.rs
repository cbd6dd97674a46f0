//! The raywarp path tracer.

pub mod kernels;
