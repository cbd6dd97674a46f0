//! Images for files and displays.

use std::path::PathBuf;

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use raywarp::image::Tone;
use raywarp::scene::srgb_to_linear;

use crate::array::{Array, side};
use crate::failure::{Failure, Result};
use crate::task::detached;

fn tone(exposure: f32, curve: &str) -> Result<Tone> {
    Ok(Tone { exposure, curve: curve.parse().map_err(Failure::input)? })
}

#[pyfunction]
pub fn save(py: Python, path: PathBuf, image: PyBuffer<f32>, exposure: f32, curve: &str) -> Result<()> {
    let (width, height, rgb, tone) =
        (side(&image, 1), side(&image, 0), image.to_vec(py)?, tone(exposure, curve)?);
    detached(py, || {
        let _lock = raywarp::files::FileLock::new(&path)?;
        Ok(raywarp::image::write_toned(path, width, height, &rgb, tone)?)
    })
}

#[pyfunction]
pub fn to_srgb(py: Python, image: PyBuffer<f32>, exposure: f32, curve: &str) -> Result<Array> {
    let (rgb, tone) = (image.to_vec(py)?, tone(exposure, curve)?);
    detached(py, || Ok(Vec::from_iter(tone.map_all(&rgb).into_iter().map(raywarp::color::to_srgb8)).into()))
}

#[pyfunction]
pub fn from_srgb(py: Python, values: PyBuffer<f32>) -> Result<Array> {
    let values = values.to_vec(py)?;
    detached(py, || Ok(Vec::from_iter(values.into_iter().map(srgb_to_linear)).into()))
}
