//! The light across a shadow, at one distance.

use std::io::Write;
use std::path::Path;

use super::{error_path, format_of, monotonic, plot, write};
use crate::error::Result;
use crate::read::table::Table;
use crate::{Light, Screens, Shadow};

/// The light at evenly spaced offsets from the axis.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The body's name.
    pub body: String,
    /// The distance behind its centre, in km.
    pub distance: f64,
    /// The offsets in km, from 0 to beyond the penumbra.
    pub offsets: Vec<f64>,
    /// The wavelengths in nm.
    pub wavelengths: Vec<f64>,
    /// The light at each wavelength.
    pub light: Vec<Light>,
}

/// A measured brightness.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observation {
    /// The wavelength in nm.
    pub wavelength: f64,
    /// The angle from the shadow's axis, in degrees, as seen from the body's centre.
    pub angle: f64,
    /// The fraction of the unshadowed light.
    pub fraction: f64,
}

impl Observation {
    /// Reads a table whose columns are the three fields.
    pub fn read(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        let table = Table::read(path.as_ref())?;
        table.expect_columns(3)?;
        Ok(table
            .rows
            .iter()
            .map(|row| Self { wavelength: row.values[0], angle: row.values[1], fraction: row.values[2] })
            .collect())
    }

    /// Its offset from the axis in km, at `distance`.
    pub fn offset(&self, distance: f64) -> f64 {
        distance * self.angle.to_radians().tan()
    }
}

impl Profile {
    /// Finds out, before the work, whether [`Self::write`] would refuse `path`.
    pub fn check(path: &Path, observations: &[Observation]) -> Result<String> {
        match observations {
            [] => format_of(path, "a profile", &["csv", "svg", "png"]),
            _ => format_of(path, "a plot with observations", &["svg", "png"]),
        }
    }

    /// Computes the profile `distance` km behind the body's centre.
    pub fn compute(shadow: &Shadow, distance: f64, wavelengths: &[f64]) -> Result<Self> {
        let screens = Screens::profile(shadow.body, distance)?;
        crate::error::within(
            "the number of values in the profile",
            (screens.cells() * wavelengths.len()) as f64,
            0.0,
            1e8,
        )?;
        let light = shadow.compute(&screens, wavelengths)?;
        Ok(Self {
            body: shadow.body.name.clone(),
            distance,
            offsets: screens.offsets(),
            wavelengths: wavelengths.to_vec(),
            light,
        })
    }

    /// The index of the last tabulated offset before `offset` km, and the fraction of the way from there to the next.
    pub(super) fn locate(&self, offset: f64) -> (usize, f32) {
        let position = (offset / self.offsets[1]).min((self.offsets.len() - 1) as f64);
        let index = (position as usize).min(self.offsets.len() - 2);
        (index, (position - index as f64) as f32)
    }

    /// The fraction of the light at the wavelength with index `band`, `offset` km from the axis.
    pub fn at(&self, band: usize, offset: f64) -> f32 {
        let ((index, part), fractions) = (self.locate(offset), &self.light[band].fractions);
        fractions[index] + (fractions[index + 1] - fractions[index]) * part
    }

    /// Writes a `.csv`, whose standard errors go to [`error_path`], or a plot as `.svg` or `.png`.
    ///
    /// In a table, wavelengths that are out of order are sorted, and repeats are dropped.
    pub fn write(&self, path: &Path, observations: &[Observation]) -> Result<()> {
        match Self::check(path, observations)?.as_str() {
            "svg" | "png" => Ok(plot::draw(self, observations).write(path)?),
            _ => {
                if let Some(errors) = self.light.iter().map(|light| light.errors.as_ref()).collect() {
                    self.write_csv(&error_path(path), errors)?;
                }
                self.write_csv(path, self.light.iter().map(|light| &light.fractions).collect())
            }
        }
    }

    fn write_csv(&self, path: &Path, columns: Vec<&Vec<f32>>) -> Result<()> {
        write(path, |out| {
            let order = monotonic(&self.wavelengths);
            write!(out, "offset_km")?;
            // Rounding hides the last bits of a sum of steps.
            order
                .iter()
                .try_for_each(|&band| write!(out, ",{}", (1e9 * self.wavelengths[band]).round() / 1e9))?;
            for (row, &offset) in self.offsets.iter().enumerate() {
                write!(out, "\n{}", offset as f32)?;
                order.iter().try_for_each(|&band| write!(out, ",{:.6e}", columns[band][row]))?;
            }
            Ok(writeln!(out)?)
        })
    }
}
