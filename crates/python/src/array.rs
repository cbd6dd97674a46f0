//! Conversion of arrays to and from NumPy.

use pyo3::buffer::{Element, PyBuffer};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use raywarp::scene::glam::{Affine3A, Mat4};
use raywarp::scene::{Image, Pixels};

/// A vector that `numpy.asarray` adopts without a copy, by keeping this alive.
#[pyclass(frozen, module = "raywarp._native")]
pub struct Array {
    /// Owns the memory at `address`, which Rust never touches again.
    _values: Box<dyn Send + Sync>,
    address: usize,
    length: usize,
    dtype: &'static str,
}

/// A number, with the name of its type in NumPy.
pub trait Number: Send + Sync + 'static {
    const DTYPE: &str;
}

impl Number for f32 {
    const DTYPE: &str = "=f4";
}

impl Number for u32 {
    const DTYPE: &str = "=u4";
}

impl Number for u8 {
    const DTYPE: &str = "|u1";
}

impl<T: Number> From<Vec<T>> for Array {
    fn from(mut values: Vec<T>) -> Self {
        let (address, length) = (values.as_mut_ptr().expose_provenance(), values.len());
        Self { _values: Box::new(values), address, length, dtype: T::DTYPE }
    }
}

impl From<Image> for Array {
    fn from(image: Image) -> Self {
        match image.pixels {
            Pixels::F32(values) => values.into(),
            Pixels::U8(bytes, _) => bytes.into(),
        }
    }
}

#[pymethods]
impl Array {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (interface, is_read_only) = (PyDict::new(py), false);
        interface.set_item("version", 3)?;
        interface.set_item("shape", (self.length,))?;
        interface.set_item("typestr", self.dtype)?;
        interface.set_item("data", (self.address, is_read_only))?;
        Ok(interface)
    }
}

/// The rows of `array`, each of `N` numbers. If `T` has a row's size, the allocation is reused, so there is only one
/// copy.
pub fn rows<E: Element + Default, const N: usize, T: From<[E; N]>>(
    py: Python,
    array: &PyBuffer<E>,
) -> PyResult<Vec<T>> {
    let mut rows = vec![[E::default(); N]; array.item_count() / N];
    array.copy_to_slice(py, rows.as_flattened_mut())?;
    Ok(rows.into_iter().map(T::from).collect())
}

/// The row-major 4 by 4 matrices of `array`.
pub fn transforms(py: Python, array: &PyBuffer<f32>) -> PyResult<Vec<Affine3A>> {
    let matrices: Vec<[f32; 16]> = rows::<_, 16, _>(py, array)?;
    Ok(matrices.iter().map(|rows| Affine3A::from_mat4(Mat4::from_cols_array(rows).transpose())).collect())
}

/// The length of an axis, which is 1 for an array that lacks it.
pub fn side<T>(array: &PyBuffer<T>, axis: usize) -> u32 {
    array.shape().get(axis).map_or(1, |&length| length.try_into().unwrap_or(u32::MAX))
}
