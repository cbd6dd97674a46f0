//! `raywarp render`.

use std::ffi::OsStr;
use std::ops::ControlFlow;
use std::path::{self, Path, PathBuf};

use raywarp::render::Renderer;
use raywarp::scene::output;
use serde_json::json;

use crate::compute::{self, timed};
use crate::progress::Meter;
use crate::{Failure, input, tell};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: input::Arguments,
    /// The image to write: .exr, .png or .pfm [default: a new PNG named after the scene]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    compute: compute::Arguments,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let path = arguments.output.clone().unwrap_or_else(|| default_output(arguments.input.path.as_deref()));
    output::check(&path)?;
    if arguments.compute.stats.as_ref() == Some(&path) {
        return Err(format!("{} cannot hold both the image and the statistics", path.display()).into());
    }
    let (device, (scene, load_s)) = arguments.compute.open_while(|| timed(|| arguments.input.load()))?;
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
