//! Stands for `ffi` in a build without glslang, which is left with raywarp's own front end.

use super::{Compiled, Request};

pub(super) fn preprocess(_: &str, _: Request) -> Option<String> {
    None
}

pub(super) fn compile(_: &str, _: Request) -> Result<Compiled, String> {
    Err("raywarp was built without its `glslang` feature".to_owned())
}
