//! Tests of the shader front ends, and of lowering and running shaders.

mod cases;
mod errors;
mod fuzz;
mod interface;
mod lower;
mod meaning;
mod npy;
mod run;
