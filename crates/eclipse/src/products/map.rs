//! The textures of CosmoScout VR: its shadow map, and its map of the limb's luminance.

use std::f32::consts::PI;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use glam::Vec3;
use rayon::prelude::*;
use raywarp_color::rgb_response;
use raywarp_kernel::Buffer;
use tiff::encoder::TiffEncoder;
use tiff::encoder::colortype::RGB32Float;

use super::{color, error_path, format_of, write};
use crate::error::{Result, require, within};
use crate::kernels::gather::{self as kernel, Limb};
use crate::kernels::scattered::{ScatteredLight, Sector};
use crate::methods::lattice::LatticePlan;
use crate::methods::optics::Medium;
use crate::methods::refraction::refraction_table;
use crate::methods::scattered::{Gatherer, Goal};
use crate::shadow::Mixture;
use crate::{Light, Screens, Shadow, Star};

/// The wavelengths of a map's red, green and blue.
pub const MAP_WAVELENGTHS: [f64; 3] = [680.0, 550.0, 440.0];
/// The luminous power that CosmoScout gives its star, in lumens.
const LUMINOUS_POWER: f64 = 3.75e28;
/// The number of azimuths at which the limb's scattered light is gathered. Azimuth i is at π (i / (AZIMUTHS - 1))².
const AZIMUTHS: usize = 8;
/// The number of paths from each node for each azimuth, unless the user chooses.
const SECTOR_PATHS: u32 = 128;
/// The most values in a limb map, which keeps it within TIFF's 4 GiB.
const MAX_LIMB_VALUES: f64 = 1e9;

/// Writes square pages of RGB, given with the bottom row first, one row to a strip as CosmoScout reads them.
fn write_pages(path: &Path, size: usize, pages: impl Iterator<Item = Result<Vec<f32>>>) -> Result<()> {
    let encode = |encoder: &mut TiffEncoder<&mut BufWriter<&File>>, page: Vec<f32>| {
        let mut image = encoder.new_image::<RGB32Float>(size as u32, size as u32)?;
        image.rows_per_strip(1)?;
        page.rchunks(3 * size).try_for_each(|row| image.write_strip(row))?;
        image.finish()
    };
    write(path, |out| {
        let mut encoder = TiffEncoder::new(out).map_err(io::Error::other)?;
        for page in pages {
            encode(&mut encoder, page?).map_err(io::Error::other)?;
        }
        Ok(())
    })
}

/// How a map holds scattered light.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scattered {
    /// As its colour in linear sRGB, with the star as white, which is how CosmoScout's own maps hold it. Ozone
    /// makes that about half as red as the light at 680 nm.
    #[default]
    Colour,
    /// At [`MAP_WAVELENGTHS`], like the unscattered light.
    Monochromatic,
}

impl Scattered {
    fn mixture(self, star: &Star) -> Result<Mixture> {
        if self == Self::Monochromatic {
            return Ok(Mixture {
                wavelengths: vec![440.0, 550.0, 680.0],
                weights: vec![Vec3::Z, Vec3::Y, Vec3::X],
            });
        }
        // The light is taken to be linear between these wavelengths, and constant outside them.
        let wavelengths = Vec::from_iter((0..9).map(|step| 440.0 + 30.0 * f64::from(step)));
        let visible = Vec::from_iter((80..=140).map(|step| 5.0 * f64::from(step)));
        let fine = color::weights(star, &visible, rgb_response)?;
        let weight = |node: &f64| {
            let share = |nm: &f64| (1.0 - (nm.clamp(440.0, 680.0) - node).abs() / 30.0).max(0.0) as f32;
            visible.iter().zip(&fine).map(|(nm, weight)| share(nm) * weight).sum()
        };
        Ok(Mixture { weights: wavelengths.iter().map(weight).collect(), wavelengths })
    }
}

/// The red, green and blue of a shadow map of `size` texels a side, with the row at the axis first.
pub fn compute_map(shadow: &Shadow, size: usize, scattered: Scattered) -> Result<Vec<Light>> {
    shadow.compute_mixed(
        &Screens::map(shadow.body, size)?,
        &MAP_WAVELENGTHS,
        &scattered.mixture(&shadow.body.star)?,
    )
}

/// Computes a shadow map and writes it as a TIFF. Standard errors go to [`error_path`].
pub fn write_map(shadow: &Shadow, size: usize, scattered: Scattered, path: &Path) -> Result<()> {
    format_of(path, "a map", &["tif", "tiff"])?;
    let light = compute_map(shadow, size, scattered)?;
    let path = &shadow.destination(path);
    let save = |path: &Path, channels: Vec<&Vec<f32>>| {
        let rgb = (0..3 * size * size).map(|index| channels[index % 3][index / 3]).collect();
        write_pages(path, size, [Ok(rgb)].into_iter())
    };
    if let Some(errors) = light.iter().map(|light| light.errors.as_ref()).collect() {
        save(&error_path(path), errors)?;
    }
    save(path, light.iter().map(|light| &light.fractions).collect())
}

/// Writes the luminance of the limb in cd/m², as seen from each texel of a shadow map, as a TIFF.
///
/// It has `size` pages for each of `layers` layers of the air, from the ground up. They go from the star's side of
/// the limb round to the other.
pub fn write_limb_map(
    shadow: &Shadow,
    size: usize,
    layers: u32,
    scattered: Scattered,
    path: &Path,
) -> Result<()> {
    format_of(path, "a limb map", &["tif", "tiff"])?;
    let (body, device) = (shadow.body, shadow.device);
    require!(!shadow.has_errors(), "a limb map shows what an observer sees, so its method must be gather");
    require!(body.atmosphere.is_some(), "{:?} has no air, so its limb has no luminance", body.name);
    within(
        "the number of values in the limb map",
        3.0 * (size as f64).powi(3) * f64::from(layers),
        1.0,
        MAX_LIMB_VALUES,
    )?;
    shadow.check(&MAP_WAVELENGTHS)?;
    shadow.end_dry_run()?;

    let medium = Medium::new(body, 0.0);
    let views = Screens::map(body, size)?.views(body, medium.top());
    let refraction_table = refraction_table(body, &MAP_WAVELENGTHS)?;
    let limb = Limb { depth: (medium.top() - body.radius) as f32, layers };
    let (scattering, mixture) = (shadow.scatters(&medium), scattered.mixture(&body.star)?);
    let plan = LatticePlan::new(&medium, &views.views, false);
    let gatherer = Gatherer::new(&medium, &plan, mixture.wavelengths.clone())?;
    let gather_layer = |layer: u32, done: f64| -> Result<Vec<ScatteredLight>> {
        let gather = |index: usize| {
            let sector = Sector { limb, layer, azimuth: PI * (index as f32 / (AZIMUTHS - 1) as f32).powi(2) };
            let goal = Goal { sector: Some(sector), paths: shadow.paths().or(Some(SECTOR_PATHS)) };
            Ok(gatherer.gather(device, goal, |_| shadow.show(done))?.mixed(body, &mixture.weights))
        };
        (0..if scattering { AZIMUTHS } else { 0 }).map(gather).collect()
    };

    let sphere = 4.0 * std::f64::consts::PI;
    let star_luminance =
        (LUMINOUS_POWER / (sphere * std::f64::consts::PI * (1e3 * body.star.radius).powi(2))) as f32;
    let illuminance = (LUMINOUS_POWER / (sphere * (1e3 * body.star.distance).powi(2))) as f32;
    let (mut by_azimuth, pages) = (Vec::new(), size * layers as usize);
    let page = |page: usize| {
        let done = page as f64 / pages as f64;
        if shadow.show(done).is_break() {
            return Err(raywarp_runtime::Error::Cancelled.into());
        }
        shadow.timed(|| {
            let (layer, turn) = ((page / size) as u32, ((page % size) as f32 + 0.5) / size as f32);
            if page.is_multiple_of(size) {
                by_azimuth = gather_layer(layer, done)?;
            }
            let mut radiance = Buffer::zeroed(3 * size * size);
            device.launch(
                crate::methods::launch(radiance.len()),
                kernel::limb::call(&refraction_table, &views, limb, layer, PI * turn, &mut radiance),
            )?;
            let position = turn.sqrt() * (AZIMUTHS - 1) as f32;
            let luminance = |(index, radiance): (usize, &f32)| {
                let at = |scattered_light: &ScatteredLight| {
                    scattered_light.at(index as u32 % 3, views.views[index / 3].place)
                };
                let around = by_azimuth.get(position as usize..position as usize + 2);
                let scattered = around.map_or(0.0, |pair| {
                    at(&pair[0]).powf(1.0 - position.fract()) * at(&pair[1]).powf(position.fract())
                });
                star_luminance * radiance + illuminance * scattered
            };
            Ok(radiance.read()?.par_iter().enumerate().map(luminance).collect())
        })
    };
    write_pages(path, size, (0..pages).map(page))
}
