//! `raywarp eclipse`.

mod options;

use std::path::{Path, PathBuf};

use clap::value_parser;
use raywarp::eclipse::products::{self, Dimming, Moon, Observation, Profile, Scattered};
use raywarp::eclipse::{Body, Error, Method, Report, Screens, Shadow};
use raywarp::runtime::Device;
use serde_json::{Value, json};

use self::options::{Options, Wavelengths, parse_extent, parse_size};
use crate::compute::timed;
use crate::{Failure, print, tell};

/// The relative standard error of scattered light above which the stated accuracy may not hold.
const NOTABLE_UNCERTAINTY: f64 = 0.02;

#[derive(clap::Subcommand)]
pub enum Command {
    /// The spectrum of the light throughout the shadow: .nc, .npy, .exr or .png
    Grid {
        /// Columns along the shadow, and rows out from its axis
        #[arg(long, value_name = "WxH", default_value = "1024x1024", value_parser = parse_size)]
        size: (usize, usize),
        /// In nm: a list such as 450,550, or FIRST:END:STEP without END
        #[arg(long, default_value = "380:740:1")]
        wavelengths: Wavelengths,
        /// The length and the radius in km [default: 8 umbra lengths by 4 radii]
        #[arg(long, value_name = "LxR", value_parser = parse_extent)]
        extent: Option<(f64, f64)>,
        #[command(flatten)]
        options: Options,
    },
    /// CosmoScout VR's shadow map, or its map of the limb's luminance: .tif
    Map {
        /// Texels a side [default: 256, or 64 with --limb]
        #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=4096))]
        size: Option<u32>,
        /// Write the limb's luminance instead of the shadow
        #[arg(long)]
        limb: bool,
        /// The layers into which the limb is divided
        #[arg(long, value_name = "N", default_value_t = 2, requires = "limb", value_parser = value_parser!(u32).range(1..=256))]
        layers: u32,
        /// Hold scattered light at 680, 550 and 440 nm too, and not as its sRGB colour
        #[arg(long)]
        monochromatic: bool,
        #[command(flatten)]
        options: Options,
    },
    /// The light across the shadow at one distance: .csv, or a plot as .svg or .png
    Profile {
        /// The distance behind the body's centre
        #[arg(long, value_name = "KM", allow_negative_numbers = true)]
        distance: f64,
        /// In nm: a list such as 450,550, or FIRST:END:STEP without END
        #[arg(long, default_value = "450,550,650")]
        wavelengths: Wavelengths,
        /// Points to plot: a table of nm, degrees from the axis, and fraction of light
        #[arg(long, value_name = "FILE")]
        observations: Option<PathBuf>,
        #[command(flatten)]
        options: Options,
    },
    /// A picture of the eclipsed Moon, .png or .exr, and its dimming in B, V and R
    Moon {
        /// The distance of its centre from the shadow's axis
        #[arg(long, value_name = "KM", default_value_t = 3000.0, allow_negative_numbers = true)]
        offset: f64,
        /// Its distance behind the body's centre
        #[arg(long, value_name = "KM", default_value_t = 384_400.0, allow_negative_numbers = true)]
        distance: f64,
        /// Its radius
        #[arg(long, value_name = "KM", default_value_t = 1737.4, allow_negative_numbers = true)]
        moon_radius: f64,
        /// Pixels a side
        #[arg(long, value_name = "N", default_value_t = 512)]
        size: usize,
        /// A factor on the picture [default: 1, or for a PNG what shows the disc well]
        #[arg(long, value_name = "FACTOR")]
        exposure: Option<f64>,
        #[command(flatten)]
        options: Options,
    },
}

pub fn run(command: &Command) -> Result<(), Failure> {
    let (Command::Grid { options, .. }
    | Command::Map { options, .. }
    | Command::Profile { options, .. }
    | Command::Moon { options, .. }) = command;
    let (path, settings) = (&options.output, options.settings()?);
    let files_of = |path: &Path| match settings.method {
        Method::Photons { .. } => products::files_of_photons(path),
        Method::Gather { .. } => vec![path.to_owned()],
    };
    let mut outputs = options.compute.outputs()?;
    let supervisor = options.job.supervisor(&mut outputs)?;
    for (purpose, file) in ["the result", "its standard errors"].into_iter().zip(files_of(path)) {
        outputs.claim(purpose, &file)?;
    }
    if let Command::Profile { observations, .. } = command {
        outputs.protect("the observations", observations)?;
    }
    let (body, load_s) = timed(|| options.body(&outputs))?;
    let write = |shadow: &Shadow| command.write(&body, shadow, path);
    let unused = Device::scalar();
    let supervisor = Shadow::new(&body, &unused, settings)?.supervised(supervisor)?.dry_run(write)?;

    let device = options.compute.open()?;
    let shadow = Shadow::new(&body, &device, settings)?.supervised(supervisor)?;
    let dimming = write(&shadow)?;
    let (report, ending, written) = (shadow.report(), shadow.ending(), shadow.destination(path));
    shadow.into_supervisor().note_saved(path, files_of);

    let render_s = report.time.as_secs_f64();
    tell(format_args!(
        "{}: the shadow of {}, {render_s:.2} s on {}",
        written.display(),
        body.name,
        device.name()
    ));
    let mut stats = describe_photons(report);
    if let Some(uncertainty) = report.scattering_uncertainty {
        stats["scattering_uncertainty"] = json!(uncertainty);
        if uncertainty > NOTABLE_UNCERTAINTY {
            tell(format_args!(
                "note: the scattered light has a standard error of up to {:.0}%, which more --paths would reduce",
                100.0 * uncertainty
            ));
        }
    }
    (stats["load_s"], stats["render_s"]) = (json!(load_s), json!(render_s));
    if !device.is_native() {
        stats["device_s"] = json!(device.statistics().busy_time.as_secs_f64());
    }
    options.compute.save_stats(&device, stats)?;
    if let Some(Dimming { b, v, r }) = dimming {
        // Rounding must not print -0.00 for a moon in full light.
        let [b, v, r] = [b, v, r].map(|magnitudes| (100.0 * magnitudes).round() / 100.0 + 0.0);
        print(format_args!("B {b:.2} mag\nV {v:.2} mag\nR {r:.2} mag"))?;
    }
    options.job.conclude(ending, options.photons.is_some(), path, &written)
}

impl Command {
    fn write(&self, body: &Body, shadow: &Shadow, path: &Path) -> Result<Option<Dimming>, Error> {
        match *self {
            Self::Grid { size: (width, height), ref wavelengths, extent, .. } => {
                products::write_grid(
                    shadow,
                    &Screens::grid(body, width, height, extent)?,
                    &wavelengths.0,
                    path,
                )?;
            }
            Self::Map { size, limb, layers, monochromatic, .. } => {
                let scattered = if monochromatic { Scattered::Monochromatic } else { Scattered::Colour };
                if limb {
                    products::write_limb_map(shadow, size.unwrap_or(64) as usize, layers, scattered, path)?;
                } else {
                    products::write_map(shadow, size.unwrap_or(256) as usize, scattered, path)?;
                }
            }
            Self::Profile { distance, ref wavelengths, ref observations, .. } => {
                let observations = observations.as_ref().map_or(Ok(Vec::new()), Observation::read)?;
                Profile::check(path, &observations)?;
                let profile = Profile::compute(shadow, distance, &wavelengths.0)?;
                profile.write(&shadow.destination(path), &observations)?;
            }
            Self::Moon { offset, distance, moon_radius: radius, size, exposure, .. } => {
                return Ok(Some(Moon { radius, distance, offset, size, exposure }.write(shadow, path)?));
            }
        }
        Ok(None)
    }
}

/// Says what became of the photons, if there were any, and returns the same as statistics.
fn describe_photons(report: Report) -> Value {
    let Some(counts) = report.photons else { return json!({}) };
    let cells = counts.cells as f64 / counts.crossed.max(1) as f64;
    let error = report.relative_error.map_or(String::new(), |error| {
        format!("; median standard error in the shadow {:.2}%", 100.0 * error)
    });
    tell(format_args!(
        "{} photons, of which {} crossed the air, and then {cells:.0} cells each{error}",
        counts.photons, counts.crossed
    ));
    json!({
        "paths": counts.photons,
        "photons": counts.photons,
        "photons_crossed": counts.crossed,
        "cells_per_photon": cells,
        "median_relative_error": report.relative_error,
        "escaped": counts.escaped / counts.entered,
        "grounded": counts.grounded / counts.entered,
        "absorbed": counts.absorbed / counts.entered,
    })
}
