//! `raywarp merge`.

use std::fs;
use std::path::{Path, PathBuf};

use raywarp::render::merge;
use raywarp::scene::output::Format;

use crate::{Failure, compute, picture, tell};

#[derive(clap::Args)]
pub struct Arguments {
    /// The shards, in any order, or folders of them
    #[arg(value_name = "PART", required = true)]
    parts: Vec<PathBuf>,
    /// The image to write: .exr, .png or .pfm
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    picture: picture::Arguments,
}

pub fn run(Arguments { parts, output, picture }: &Arguments) -> Result<(), Failure> {
    let parts = &parts.iter().map(|part| shards_in(part, output)).collect::<Result<Vec<_>, _>>()?.concat();
    let files = parts.iter().map(|part| ("a shard", part)).chain([("the merged image", output)]);
    compute::check_distinct(&Vec::from_iter(files.map(|(purpose, path)| (purpose, Some(path.as_path())))))?;
    picture.check(output)?;
    let (mut rendering, label) = merge(parts)?;
    if picture.denoise && (rendering.layers.is_none() || label.shares_samples) {
        tell("note: the shards were made without --for-denoiser, so more of their noise will stay");
    }
    let denoised = picture.denoise(&mut rendering);
    picture.save(&rendering, Some(&label), label.exposure, output)?;
    let image = &rendering.image;
    tell(format_args!(
        "{}: {}x{}, {} spp from {} shards",
        output.display(),
        image.width,
        image.height,
        label.spp,
        parts.len()
    ));
    denoised
}

/// `part` itself, or if it is a folder the EXR files in it, but for `output`.
fn shards_in(part: &Path, output: &Path) -> Result<Vec<PathBuf>, Failure> {
    if !part.is_dir() {
        return Ok(vec![part.to_owned()]);
    }
    let entries = fs::read_dir(part).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(|error| format!("{}: {error}", part.display()))?;
    let output = output.canonicalize().ok();
    files.retain(|file| {
        Format::of(file) == Ok(Format::Exr) && (output.is_none() || file.canonicalize().ok() != output)
    });
    files.sort();
    Ok(files)
}
