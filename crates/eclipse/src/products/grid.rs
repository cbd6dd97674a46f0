//! The spectral grid.

use std::io::Write;
use std::path::Path;

use glam::Vec3;
use raywarp_scene::{output, rgb_response};

use super::netcdf::{self, Variable, write_values};
use super::{Out, colour, error_path, format_of, write_as};
use crate::error::Result;
use crate::{Screens, Shadow};

/// The power of its luminance at which a PNG shows each colour, so that the umbra is not black.
const COMPRESSION: f32 = 0.25;

/// Writes the light on planar `screens`, while it is computed.
///
/// - `.nc` is NetCDF, with `fraction` by wavelength, offset and distance, and `standard_error` for photons.
/// - `.npy` is the same array alone. Standard errors go to [`error_path`].
/// - `.exr` is linear sRGB in which the star is white, with the axis at the bottom.
/// - `.png` is that picture with its luminance compressed.
pub fn write_grid(shadow: &Shadow, screens: &Screens, wavelengths: &[f64], path: &Path) -> Result<()> {
    let format = format_of(path, "a grid", &["nc", "npy", "exr", "png"])?;
    shadow.check(wavelengths)?;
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
        variables.extend(
            shadow
                .has_errors()
                .then(|| variable("standard_error", &[0, 1, 2], "1", "standard error of fraction")),
        );
        let attributes = [
            ("Conventions", "CF-1.8"),
            ("title", &format!("The shadow of {}", shadow.body.name)),
            ("source", concat!("raywarp ", env!("CARGO_PKG_VERSION"))),
            ("method", if shadow.has_errors() { "photons" } else { "gather" }),
            ("scattering", if shadow.settings.scattering { "on" } else { "off" }),
        ];
        let dimensions =
            [("wavelength", wavelengths.len()), ("offset", screens.height()), ("distance", screens.width())];
        out.write_all(&netcdf::header(&dimensions, &attributes, &variables))?;
        write_values(out, &[screens.offsets(), screens.distances()].concat(), f64::to_be_bytes)?;
        let mut coordinates = wavelengths.chunks(1);
        shadow.stream(screens, wavelengths, |fractions, errors| {
            write_values(out, coordinates.next().unwrap_or_default(), f64::to_be_bytes)?;
            write_values(out, fractions, f32::to_be_bytes)?;
            Ok(write_values(out, errors.unwrap_or_default(), f32::to_be_bytes)?)
        })
    }

    fn npy(&self, out: Out, mut error_out: Option<Out>) -> Result<()> {
        let shape = (self.wavelengths.len(), self.screens.height(), self.screens.width());
        // Version 1.0, with the description padded to a header of 128 bytes.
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
        let mut weights = colour::weights(&shadow.body.star, wavelengths, rgb_response)?.into_iter();
        let mut colours = vec![Vec3::ZERO; screens.cells()];
        shadow.stream(screens, wavelengths, |fractions, _| {
            colour::add(&mut colours, fractions, weights.next().unwrap_or_default());
            Ok(())
        })?;
        let shown = |&colour: &Vec3| match colour::luminance(colour) {
            luminance if compressed && luminance > 0.0 => colour * luminance.powf(COMPRESSION - 1.0),
            _ => colour,
        };
        let rgb = Vec::from_iter(
            colours.rchunks(screens.width()).flatten().flat_map(|colour| shown(colour).to_array()),
        );
        Ok(output::write(shadow.destination(path), screens.width() as u32, screens.height() as u32, &rgb)?)
    }
}
