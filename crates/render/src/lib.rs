//! The raywarp path tracer.

pub mod accel;
pub mod kernels;
