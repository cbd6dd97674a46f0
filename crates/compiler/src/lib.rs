//! The raywarp kernel compiler: plain Rust in, GPU shaders out.
