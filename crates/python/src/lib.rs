//! `raywarp._native`, the part of the Python package that calls the library.
//!
//! The modules in `python/raywarp` are the public interface. They check arguments, and pass arrays that are contiguous and
//! of the right type and shape. `_native.pyi` declares what is here.

mod array;
mod device;
mod eclipse;
mod failure;
mod images;
mod materials;
mod rendering;
mod scene;
mod shaders;
mod task;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::array::Array;
    #[pymodule_export]
    use crate::device::{Device, devices};
    #[pymodule_export]
    use crate::eclipse::{Body, Screens};
    #[pymodule_export]
    use crate::images::{from_srgb, save, to_srgb};
    #[pymodule_export]
    use crate::scene::{Mesh, Scene};
    #[pymodule_export]
    use crate::shaders::Shader;

    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "it is Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
