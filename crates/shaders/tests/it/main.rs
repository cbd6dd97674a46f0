//! Tests of the shader front ends, and of lowering and running shaders.

mod arrays;
mod cases;
mod errors;
mod fuzz;
mod include;
mod interface;
mod lower;
mod meaning;
mod npy;
mod run;
mod spirv;
mod suspend;
mod vulkan;
