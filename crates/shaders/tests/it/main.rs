//! Tests of the shader front ends, and of lowering and running shaders.

mod cases;
mod errors;
mod fuzz;
mod lower;
mod npy;
mod run;
