//! Tests of the shader front ends, and of lowering and running shaders.

mod arrays;
mod cases;
mod errors;
mod export;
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

/// Whether this build has glslang. If not, says that the test is skipped.
fn has_glslang() -> bool {
    if !cfg!(feature = "glslang") {
        raywarp_testing::skip("the feature `glslang`");
    }
    cfg!(feature = "glslang")
}
