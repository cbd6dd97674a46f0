//! The options that every `raywarp eclipse` command has.

use std::path::PathBuf;
use std::str::FromStr;

use clap::ValueEnum;
use raywarp::eclipse::{self, Body, Changes, Method, ReadReport, Settings};

use crate::outputs::Outputs;
use crate::{Failure, compute, job, tell};

/// The most wavelengths that a range is expanded to.
const MAX_WAVELENGTHS: f64 = 1e5;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// earth, mars, or with no air: airless (Earth's size), moon, mercury, io, europa, ganymede, callisto
    #[arg(long, value_name = "NAME", default_value = "earth", conflicts_with = "atmosphere")]
    body: String,
    /// A body's .toml description, or CosmoScout VR's .json settings
    #[arg(long, value_name = "FILE")]
    atmosphere: Option<PathBuf>,
    /// [default: gather, or photons if --photons, --seed, --time or --checkpoint is given]
    #[arg(long)]
    method: Option<MethodName>,
    /// Photons over all wavelengths, such as 5000000 or 1e9 [default: 300000 a wavelength]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    pub photons: Option<u64>,
    /// Selects the photons' random numbers
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// Paths from each place at which gather sums scattered light [default: as many as its accuracy takes]
    #[arg(long, value_name = "N")]
    paths: Option<u32>,
    /// Whether scattered light is followed into the shadow
    #[arg(long, default_value = "on")]
    scattering: Switch,
    /// Whether the air bends light
    #[arg(long, default_value = "on")]
    refraction: Switch,
    /// The column of ozone [default: the body's, which is 300 on Earth]
    #[arg(long, value_name = "DOBSON")]
    ozone: Option<f64>,
    /// None, the body's own, or that with a volcanic veil
    #[arg(long, default_value = "clear")]
    aerosol: Aerosol,
    /// The height up to which cloud or terrain is opaque
    #[arg(long, value_name = "KM", visible_alias = "cloud-height")]
    opaque_height: Option<f64>,
    /// The star's radius
    #[arg(long, value_name = "KM")]
    star_radius: Option<f64>,
    /// The star's distance from the body
    #[arg(long, value_name = "KM")]
    star_distance: Option<f64>,
    /// Makes the star a black body
    #[arg(long, value_name = "KELVIN", conflicts_with = "star_spectrum")]
    star_temperature: Option<f64>,
    /// The star's spectrum: a table of nm and values
    #[arg(long, value_name = "FILE")]
    star_spectrum: Option<PathBuf>,
    /// The star's radiance as a polynomial in mu: 0.4,0.6 is 0.4 + 0.6 mu, and 1 a uniform disc
    #[arg(long, value_name = "A0,A1,..", value_delimiter = ',')]
    limb_darkening: Option<Vec<f64>>,
    #[command(flatten)]
    pub job: job::Arguments,
    #[command(flatten)]
    pub compute: compute::Arguments,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum MethodName {
    Gather,
    Photons,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Switch {
    On,
    Off,
}

#[derive(Clone, Copy, ValueEnum)]
enum Aerosol {
    None,
    Clear,
    Volcanic,
}

impl Options {
    pub fn settings(&self) -> Result<Settings, Failure> {
        let for_photons = self.photons.is_some() || self.seed.is_some() || self.job.is_given();
        let method =
            match self.method.unwrap_or(if for_photons { MethodName::Photons } else { MethodName::Gather }) {
                MethodName::Gather if for_photons => {
                    return Err(
                        "--photons, --seed, --time and --checkpoint do not apply to --method gather".into()
                    );
                }
                MethodName::Photons if self.paths.is_some() => {
                    return Err("--paths does not apply to --method photons".into());
                }
                MethodName::Gather => Method::Gather { paths: self.paths },
                MethodName::Photons => Method::Photons { count: self.photons, seed: self.seed.unwrap_or(0) },
            };
        Ok(Settings { method, scattering: self.scattering == Switch::On })
    }

    /// Loads the body and applies the flags. It is an error if one of `outputs` is among its files.
    pub fn body(&self, outputs: &Outputs) -> Result<Body, Failure> {
        let changes = Changes {
            ozone: self.ozone,
            aerosol: match self.aerosol {
                Aerosol::None => eclipse::Aerosol::None,
                Aerosol::Clear => eclipse::Aerosol::Clear,
                Aerosol::Volcanic => eclipse::Aerosol::Volcanic,
            },
            opaque_height: self.opaque_height,
            refraction: self.refraction == Switch::On,
            star_radius: self.star_radius,
            star_distance: self.star_distance,
            star_temperature: self.star_temperature,
            star_spectrum: self.star_spectrum.clone(),
            limb_darkening: self.limb_darkening.clone(),
        };
        let (body, report) = match &self.atmosphere {
            Some(path) => Body::read_with_report(path)?,
            None => (Body::named(&self.body)?, ReadReport::default()),
        };
        outputs.protect("the atmosphere", &self.atmosphere)?;
        outputs.protect("a table of the atmosphere", report.tables)?;
        outputs.protect("the star's spectrum", &self.star_spectrum)?;
        report.notices.iter().for_each(|notice| tell(format_args!("note: {notice}")));
        Ok(changes.apply(body)?)
    }
}

/// Wavelengths in nm.
#[derive(Clone)]
pub struct Wavelengths(pub Vec<f64>);

impl FromStr for Wavelengths {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = |separator| -> Result<Vec<f64>, String> {
            text.split(separator)
                .map(|part| part.trim().parse().map_err(|_| format!("{part:?} is not a number")))
                .collect()
        };
        if !text.contains(':') {
            return numbers(',').map(Self);
        }
        let [first, end, step] = numbers(':')?[..] else {
            return Err("a range is FIRST:END:STEP, such as 380:740:1".into());
        };
        let count = ((end - first) / step - 1e-9).ceil();
        if !(1.0..=MAX_WAVELENGTHS).contains(&count) {
            return Err(format!("a range must reach its end in 1 to {MAX_WAVELENGTHS} steps"));
        }
        Ok(Self((0..count as u32).map(|index| first + f64::from(index) * step).collect()))
    }
}

fn parse_pair<T: FromStr>(text: &str) -> Option<(T, T)> {
    let (first, second) = text.split_once(['x', 'X', '×'])?;
    first.trim().parse().ok().zip(second.trim().parse().ok())
}

pub fn parse_size(text: &str) -> Result<(usize, usize), &'static str> {
    parse_pair(text).ok_or("expected a width and a height, such as 1024x512")
}

pub fn parse_extent(text: &str) -> Result<(f64, f64), &'static str> {
    parse_pair(text).ok_or("expected a length and a radius, such as 2e6x15000")
}

fn parse_count(text: &str) -> Result<u64, &'static str> {
    let count = text.parse().ok().filter(|count: &f64| (1.0..=1e15).contains(count) && count.fract() == 0.0);
    count.map(|count| count as u64).ok_or("expected a whole number from 1 to 1e15")
}
