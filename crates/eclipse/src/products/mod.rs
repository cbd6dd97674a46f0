//! The files that are made from a shadow. Each takes its format from its name's extension, is checked before the
//! work starts, and appears whole or not at all.

mod color;
mod grid;
mod map;
mod moon;
mod netcdf;
mod plot;
mod profile;

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

pub use grid::write_grid;
pub use map::{MAP_WAVELENGTHS, Scattered, compute_map, write_limb_map, write_map};
pub use moon::{Dimming, Moon};
pub use profile::{Observation, Profile};

use crate::error::{Error, Result};

type Out<'a, 'b> = &'a mut BufWriter<&'b File>;

/// The extension of `path`, if it is one of `formats` and the file can be written.
fn format_of(path: &Path, what: &str, formats: &[&str]) -> Result<String> {
    let extension = raywarp_files::extension(path);
    if !formats.contains(&extension.as_str()) {
        return Err(Error::file(
            path,
            None,
            format!("the name of {what} must end in .{}", formats.join(", .")),
        ));
    }
    raywarp_files::check_writable(path)?;
    Ok(extension)
}

/// Where the standard errors of `path` go, in a format that has no room for them: `a.csv` gives `a.error.csv`.
pub fn error_path(path: &Path) -> PathBuf {
    path.with_extension(format!("error.{}", path.extension().unwrap_or_default().display()))
}

/// The files that the `photons` method writes for the name `path`: that file, and its [`error_path`] if the format has
/// no room for errors.
pub fn files_of_photons(path: &Path) -> Vec<PathBuf> {
    match raywarp_files::extension(path).as_str() {
        "npy" | "csv" | "tif" | "tiff" => vec![path.to_owned(), error_path(path)],
        _ => vec![path.to_owned()],
    }
}

/// The indices that make `values` strictly monotonic, as a coordinate must be. They are all the indices in turn if the
/// values already are, or else those that sort them and drop repeats.
fn monotonic(values: &[f64]) -> Vec<usize> {
    let mut indices = Vec::from_iter(0..values.len());
    if !values.is_sorted_by(|a, b| a > b) {
        indices.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        indices.dedup_by_key(|index| values[*index]);
    }
    indices
}

/// Lets `fill` compute and write a file, which replaces `path` only if it succeeds.
fn write(path: &Path, fill: impl FnOnce(Out) -> Result<()>) -> Result<()> {
    write_as(path, |out| fill(out).map(|()| path.to_owned()))
}

/// Like [`write()`], but the file takes the name that `fill` returns.
fn write_as(path: &Path, fill: impl FnOnce(Out) -> Result<PathBuf>) -> Result<()> {
    let mut failure = None;
    let written = raywarp_files::write_atomically_as(path, |out| match fill(out) {
        Ok(name) => Ok(name),
        Err(Error::Io(error)) => Err(error),
        Err(other) => {
            failure = Some(other);
            Err(io::ErrorKind::Interrupted.into())
        }
    });
    failure.map_or(written.map_err(Error::from), Err)
}
