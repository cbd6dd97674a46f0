//! `raywarp render`.

use std::ffi::OsStr;
use std::ops::ControlFlow;
use std::path::{self, Path, PathBuf};

use clap::value_parser;
use raywarp::render::Renderer;
use raywarp::scene::glam::UVec2;
use raywarp::scene::{self, LoadOptions, Scene, output};
use serde_json::json;

use crate::compute::{self, timed};
use crate::progress::Meter;
use crate::{Failure, tell};

#[derive(clap::Args)]
pub struct Arguments {
    /// A Mitsuba XML file [default: the smallpt box]
    scene: Option<PathBuf>,
    /// The image to write: .exr, .png or .pfm [default: a new PNG named after the scene]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Samples a pixel [default: the scene's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    spp: Option<u32>,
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
    /// Gives the scene's parameter $NAME a value
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = parse_define)]
    #[arg(requires = "scene")]
    defines: Vec<(String, String)>,
    #[command(flatten)]
    compute: compute::Arguments,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let path = arguments.output.clone().unwrap_or_else(|| default_output(arguments.scene.as_deref()));
    output::check(&path)?;
    if arguments.compute.stats.as_ref() == Some(&path) {
        return Err(format!("{} cannot hold both the image and the statistics", path.display()).into());
    }
    let (device, (scene, load_s)) = arguments.compute.open_while(|| timed(|| arguments.load()))?;
    for notice in &scene.notices {
        tell(format_args!("note: {notice}"));
    }
    let (renderer, build_s) = timed(|| Renderer::new(&scene, &device))?;
    let spp = scene.settings.spp;
    drop(scene);

    let mut film = renderer.prepare()?;
    let ((), render_s) = timed(|| {
        let mut meter = Meter::new(film.pixels() * u64::from(spp));
        renderer.add_samples(&mut film, 0..spp, |progress| {
            meter.show(progress.paths, progress.total_paths);
            ControlFlow::Continue(())
        })
    })?;
    let rendering = film.develop()?;
    rendering.save(&path)?;

    let (paths, invalid_paths) = (rendering.paths, rendering.invalid_paths);
    if invalid_paths > 0 {
        tell(format_args!(
            "warning: {invalid_paths} of {paths} paths overflowed or were not a number, and count as black"
        ));
    }
    tell(format_args!(
        "{}: {}x{}, {spp} spp, {render_s:.2} s on {} ({:.2} million paths a second)",
        path.display(),
        rendering.image.width,
        rendering.image.height,
        device.name(),
        paths as f64 / render_s / 1e6,
    ));
    let stats = json!({
        "load_s": load_s,
        "build_s": build_s,
        "render_s": render_s,
        "width": rendering.image.width,
        "height": rendering.image.height,
        "spp": spp,
        "paths": paths,
        "rays": rendering.rays,
        "invalid_paths": invalid_paths,
    });
    arguments.compute.save_stats(&device, stats)
}

impl Arguments {
    /// The scene, with the flags applied.
    fn load(&self) -> Result<Scene, Failure> {
        let mut scene = match &self.scene {
            Some(path) => scene::load(path, &LoadOptions { defines: self.defines.clone() })?,
            None => scene::smallpt(),
        };
        if let Some(resolution) = self.resolution {
            scene.film.resize(resolution);
        }
        let settings = &mut scene.settings;
        settings.spp = self.spp.unwrap_or(settings.spp);
        settings.seed = self.seed.unwrap_or(settings.seed);
        settings.max_depth = self.max_depth.map_or(settings.max_depth, |depth| depth.try_into().ok());
        Ok(scene)
    }
}

/// A PNG in the working folder, named after the scene, or after its folder if it is just `scene.xml`.
/// The name is a new one: an existing file could be a long render, or one of the scene's own textures.
fn default_output(scene: Option<&Path>) -> PathBuf {
    let scene = scene.and_then(|path| path::absolute(path).ok()).unwrap_or_default();
    let stem = scene.file_stem().unwrap_or(OsStr::new("smallpt"));
    let name = scene.parent().and_then(Path::file_name).filter(|_| stem == "scene").unwrap_or(stem);
    let mut path = PathBuf::from(format!("{}.png", name.display()));
    for number in 2.. {
        if !path.exists() {
            break;
        }
        path = format!("{}-{number}.png", name.display()).into();
    }
    path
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
