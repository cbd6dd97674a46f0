//! What every command that reads a scene has in common: its name, and the flags that change it.

use std::path::PathBuf;

use clap::value_parser;
use raywarp::scene::glam::UVec2;
use raywarp::scene::{self, LoadOptions, Scene};

use crate::Failure;

#[derive(clap::Args)]
#[group(id = "input")]
pub struct Arguments {
    /// A Mitsuba XML file [default: the smallpt box]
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
    /// Gives the scene's parameter $NAME a value
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = parse_define)]
    #[arg(requires = "path")]
    defines: Vec<(String, String)>,
    /// Replace what is not supported by the nearest thing that is, with a note, instead of failing
    #[arg(long)]
    approximate: bool,
}

impl Arguments {
    /// The scene, with the flags applied.
    pub fn load(&self) -> Result<Scene, Failure> {
        let mut scene = match &self.path {
            Some(path) => scene::load(
                path,
                &LoadOptions { defines: self.defines.clone(), approximate: self.approximate },
            )?,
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
