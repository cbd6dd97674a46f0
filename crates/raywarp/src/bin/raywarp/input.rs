//! What every command that reads a scene has in common: its name, and the flags that change it.

use std::path::PathBuf;

use clap::value_parser;
use raywarp::scene::glam::{UVec2, Vec3};
use raywarp::scene::{self, LoadOptions, Scene, View};

use crate::Failure;

const STAGE: &str = "Camera and light";

#[derive(clap::Args)]
#[group(id = "input")]
pub struct Arguments {
    /// A Mitsuba XML, pbrt-v4, glTF, OBJ or PLY file [default: the smallpt box]
    #[arg(value_name = "SCENE")]
    pub path: Option<PathBuf>,
    /// Samples a pixel [default: the scene's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub spp: Option<u32>,
    /// Width and height in pixels, keeping the field of view [default: the scene's]
    #[arg(long, value_name = "WxH", value_parser = parse_resolution)]
    resolution: Option<UVec2>,
    /// The most segments in a path: 2 is direct light, -1 no limit [default: the scene's]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    #[arg(value_parser = value_parser!(i64).range(-1..=i64::from(u32::MAX)))]
    max_depth: Option<i64>,
    /// Selects the random numbers [default: the scene's]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// How the light is estimated [default: auto]
    #[arg(long, value_name = "NAME")]
    integrator: Option<Integrator>,
    /// The rule of Russian roulette, which ends weak paths [default: auto, unless the scene sets `rr_depth`]
    #[arg(long, value_name = "RULE")]
    roulette: Option<Roulette>,
    /// Whether paths are guided, ended and split by what training finds [default: on under `--roulette auto`]
    #[arg(long, value_name = "SWITCH")]
    guiding: Option<Guiding>,
    /// Gives the scene's parameter $NAME a value
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = parse_define)]
    #[arg(requires = "path")]
    defines: Vec<(String, String)>,
    /// Replace what is not supported by the nearest thing that is, with a note, instead of failing
    #[arg(long)]
    pub approximate: bool,
    /// One of the file's cameras, by its name or number, or `auto` to frame everything [default: the first]
    #[arg(long, value_name = "NAME", help_heading = STAGE)]
    camera: Option<String>,
    /// Where the camera is
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_vector, allow_hyphen_values = true, help_heading = STAGE)]
    eye: Option<Vec3>,
    /// The point that the camera looks at
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_vector, allow_hyphen_values = true, help_heading = STAGE)]
    target: Option<Vec3>,
    /// Which way is up, such as 0,0,1 for a model that lies on its back
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_vector, allow_hyphen_values = true, help_heading = STAGE)]
    up: Option<Vec3>,
    /// The field of view in degrees, along the same side of the picture as the camera's own
    #[arg(long, value_name = "DEG", value_parser = parse_fov, help_heading = STAGE)]
    fov: Option<f32>,
    /// A latitude-longitude image to light the scene, or `studio`, or `none` [default: the scene's]
    #[arg(long, value_name = "FILE", help_heading = STAGE)]
    environment: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Integrator {
    /// All the light: camera paths, and light paths too where they pay
    Auto,
    /// Camera paths alone, which are unbiased and miss the caustics of points, spots and suns
    Path,
    /// Light tracing, which shows caustics and leaves smooth mirrors and glass black
    Light,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Roulette {
    /// For the least error in a given time
    Auto,
    /// The same rule, with guiding off unless it is asked for
    Plain,
    /// As Mitsuba 3 does, to compare paths a second
    Mitsuba,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Guiding {
    /// Where a training pass finds that it pays
    On,
    /// Never, so that different kinds of device trace the same paths
    Off,
}

impl Arguments {
    pub fn options(&self) -> LoadOptions {
        LoadOptions {
            defines: self.defines.clone(),
            approximate: self.approximate,
            resolution: self.resolution,
            camera: self.camera.as_deref().map(Into::into).unwrap_or_default(),
            view: View { eye: self.eye, target: self.target, up: self.up, fov: self.fov },
            environment: self.environment.as_deref().map(Into::into).unwrap_or_default(),
        }
    }

    /// The scene, with the flags applied.
    pub fn load(&self) -> Result<Scene, Failure> {
        let mut scene = match &self.path {
            Some(path) => scene::load(path, &self.options())?,
            None => {
                let mut scene = scene::smallpt();
                self.options().apply(&mut scene)?;
                scene
            }
        };
        let settings = &mut scene.settings;
        settings.spp = self.spp.unwrap_or(settings.spp);
        settings.seed = self.seed.unwrap_or(settings.seed);
        settings.integrator = match self.integrator {
            Some(Integrator::Auto) => scene::Integrator::Auto,
            Some(Integrator::Path) => scene::Integrator::Path,
            Some(Integrator::Light) => scene::Integrator::Light,
            None => settings.integrator,
        };
        settings.roulette = match self.roulette {
            Some(Roulette::Auto) => scene::Roulette::Auto,
            Some(Roulette::Plain) => scene::Roulette::Plain,
            Some(Roulette::Mitsuba) => scene::Roulette::Mitsuba,
            None => settings.roulette,
        };
        settings.guiding = match self.guiding {
            Some(Guiding::On) => scene::Guiding::On,
            Some(Guiding::Off) => scene::Guiding::Off,
            None => settings.guiding,
        };
        settings.max_depth = self.max_depth.map_or(settings.max_depth, |depth| depth.try_into().ok());
        Ok(scene)
    }
}

fn parse_resolution(text: &str) -> Result<UVec2, String> {
    let limit = scene::Film::MAX_SIDE;
    let side = |text: &str| text.trim().parse().ok().filter(|side| (1..=limit).contains(side));
    text.split_once(['x', 'X', '×'])
        .and_then(|(x, y)| Some(UVec2::new(side(x)?, side(y)?)))
        .ok_or_else(|| format!("expected a width and a height from 1 to {limit}, such as 1280x720"))
}

fn parse_define(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn parse_vector(text: &str) -> Result<Vec3, &'static str> {
    let numbers: Option<Vec<f32>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
    let vector = numbers.and_then(|numbers| numbers.try_into().ok()).map(Vec3::from_array);
    vector.filter(|vector| vector.is_finite()).ok_or("expected three numbers, such as 0,1.5,-4")
}

/// Degrees to radians.
fn parse_fov(text: &str) -> Result<f32, &'static str> {
    let degrees = text.parse().ok().filter(|&degrees| 0.0 < degrees && degrees < 180.0);
    degrees.map(f32::to_radians).ok_or("expected an angle between 0 and 180 degrees")
}
