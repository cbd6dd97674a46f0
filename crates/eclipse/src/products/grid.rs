//! The spectral grid.

use std::io::{Seek, Write};
use std::path::Path;

use glam::Vec3;
use raywarp_color::rgb_response;

use super::netcdf::{self, Variable, write_values};
use super::{Out, color, error_path, format_of, monotonic, write_as};
use crate::error::{Result, require};
use crate::{Screens, Shadow};

/// The exponent that a PNG applies to each colour's luminance, so that the umbra is not black.
const COMPRESSION: f32 = 0.25;

/// Writes the light on planar `screens`, while it is computed.
///
/// - `.nc` is NetCDF, with `fraction` by wavelength, offset and distance, and `standard_error` for photons.
///   Wavelengths or distances that are out of order are sorted, and repeats are dropped.
/// - `.npy` is that array alone, in the order given. Standard errors go to [`error_path`].
/// - `.exr` is linear sRGB in which the star is white, with the axis at the bottom.
/// - `.png` is that picture with its luminance compressed.
pub fn write_grid(shadow: &Shadow, screens: &Screens, wavelengths: &[f64], path: &Path) -> Result<()> {
    let format = format_of(path, "a grid", &["nc", "npy", "exr", "png"])?;
    shadow.check(wavelengths)?;
    require!(format != "nc" || !screens.is_spherical(), "a NetCDF grid holds planes, not spheres");
    let grid = Grid { shadow, screens, wavelengths };
    // The files are written while the light is computed, and only then is it known where they belong.
    let named = |()| shadow.destination(path);
    match format.as_str() {
        "nc" => write_as(path, |out| grid.netcdf(out).map(named)),
        "npy" if shadow.has_errors() => write_as(path, |out| {
            let fill = |errors: Out| grid.npy(out, Some(errors)).map(|()| error_path(&named(())));
            write_as(&error_path(path), fill).map(named)
        }),
        "npy" => write_as(path, |out| grid.npy(out, None).map(named)),
        _ => grid.picture(path, format == "png"),
    }
}

struct Grid<'a, 'b> {
    shadow: &'a Shadow<'b>,
    screens: &'a Screens,
    wavelengths: &'a [f64],
}

impl Grid<'_, '_> {
    fn netcdf(&self, out: Out) -> Result<()> {
        let Self { shadow, screens, wavelengths } = *self;
        let variable = |name, dimensions: &'static [u32], units, meaning| Variable {
            name,
            dimensions,
            attributes: vec![("units", units), ("long_name", meaning)],
            double: dimensions.len() == 1,
        };
        let mut variables = vec![
            variable("offset", &[1], "km", "distance of the middle of the ring from the axis of the shadow"),
            variable("distance", &[2], "km", "distance behind the centre of the body"),
            variable("wavelength", &[0], "nm", "wavelength"),
            variable("fraction", &[0, 1, 2], "1", "fraction of the unshadowed light, averaged over the ring"),
        ];
        variables[2].attributes.push(("standard_name", "radiation_wavelength"));
        if shadow.has_errors() {
            variables[3].attributes.push(("ancillary_variables", "standard_error"));
            variables.push(variable("standard_error", &[0, 1, 2], "1", "standard error of fraction"));
        }
        let attributes = [
            ("Conventions", "CF-1.8"),
            ("title", &format!("The shadow of {}", shadow.body.name)),
            ("source", concat!("raywarp ", env!("CARGO_PKG_VERSION"))),
            ("method", if shadow.has_errors() { "photons" } else { "gather" }),
            ("scattering", if shadow.settings.scattering { "on" } else { "off" }),
        ];
        let distances = screens.distances();
        let (bands, columns) = (monotonic(wavelengths), monotonic(&distances));
        let dimensions =
            [("wavelength", bands.len()), ("offset", screens.height()), ("distance", columns.len())];
        out.write_all(&netcdf::header(&dimensions, &attributes, &variables))?;
        write_values(out, &screens.offsets(), f64::to_be_bytes)?;
        write_values(
            out,
            &Vec::from_iter(columns.iter().map(|&column| distances[column])),
            f64::to_be_bytes,
        )?;

        // Wavelengths are computed in the order given, which checkpoints record, and each is written to its own record.
        let mut records = vec![None; wavelengths.len()];
        bands.iter().zip(0..).for_each(|(&band, record)| records[band] = Some(record));
        let record_bytes = 8 + 4 * (variables.len() - 3) * screens.height() * columns.len();
        let (mut pending, mut next) = (wavelengths.iter().zip(records), 0);
        let is_in_order = columns.iter().copied().eq(0..distances.len());
        shadow.stream(screens, wavelengths, |fractions, errors| {
            let Some((&nm, Some(record))) = pending.next() else { return Ok(()) };
            if record != next {
                out.seek_relative((record - next) * record_bytes as i64)?;
            }
            next = record + 1;
            write_values(out, &[nm], f64::to_be_bytes)?;
            for values in [fractions, errors.unwrap_or_default()] {
                if is_in_order {
                    write_values(out, values, f32::to_be_bytes)?;
                } else {
                    let sorted = values
                        .chunks(distances.len())
                        .flat_map(|row| columns.iter().map(|&column| row[column]));
                    write_values(out, &Vec::from_iter(sorted), f32::to_be_bytes)?;
                }
            }
            Ok(())
        })
    }

    fn npy(&self, out: Out, mut error_out: Option<Out>) -> Result<()> {
        let shape = (self.wavelengths.len(), self.screens.height(), self.screens.width());
        // This is version 1.0 of the format, with the description padded to a header of 128 bytes.
        let description =
            format!("{:117}\n", format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape:?}, }}"));
        let header = [b"\x93NUMPY\x01\x00\x76\x00", description.as_bytes()].concat();
        out.write_all(&header)?;
        error_out.iter_mut().try_for_each(|out| out.write_all(&header))?;
        self.shadow.stream(self.screens, self.wavelengths, |fractions, errors| {
            write_values(out, fractions, f32::to_le_bytes)?;
            Ok(error_out
                .iter_mut()
                .zip(errors)
                .try_for_each(|(out, errors)| write_values(out, errors, f32::to_le_bytes))?)
        })
    }

    fn picture(&self, path: &Path, compressed: bool) -> Result<()> {
        let Self { shadow, screens, wavelengths } = *self;
        let mut weights = color::weights(&shadow.body.star, wavelengths, rgb_response)?.into_iter();
        let mut colors = vec![Vec3::ZERO; screens.cells()];
        shadow.stream(screens, wavelengths, |fractions, _| {
            color::add(&mut colors, fractions, weights.next().unwrap_or_default());
            Ok(())
        })?;
        let shown = |&color: &Vec3| match raywarp_color::luminance(color) {
            luminance if compressed && luminance > 0.0 => color * luminance.powf(COMPRESSION - 1.0),
            _ => color,
        };
        let rgb = Vec::from_iter(
            colors.rchunks(screens.width()).flatten().flat_map(|color| shown(color).to_array()),
        );
        Ok(raywarp_image::write(
            shadow.destination(path),
            screens.width() as u32,
            screens.height() as u32,
            &rgb,
        )?)
    }
}
