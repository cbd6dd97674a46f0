//! `raywarp merge`.

use std::fs;
use std::path::{Path, PathBuf};

use raywarp::files::is_same_file;
use raywarp::image::Format;
use raywarp::job::is_partial_name;
use raywarp::render::{Label, merge};

use crate::outputs::Outputs;
use crate::{Failure, picture, tell};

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
    let mut outputs = Outputs::default();
    outputs.claim("the merged image", output)?;
    outputs.protect("a shard", parts)?;
    picture.check(output)?;
    let (mut rendering, label) = merge(parts)?;
    if let [oldest, .., latest] = Vec::from_iter(label.estimators())[..] {
        tell(format_args!(
            "note: some samples predate a change to the estimator (they are of version {oldest}, and others of version \
             {latest}), so the result may differ from that of a fresh start"
        ));
    }
    if picture.denoise && (rendering.layers.is_none() || label.shares_samples) {
        tell("note: the shards were made without --for-denoiser, so more of their noise will stay");
    }
    let denoised = picture.denoise(&mut rendering);
    picture.save(&rendering, Some(&label), label.exposure, output)?;
    picture::warn_of_invalid_paths(&rendering);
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

/// `part` itself, or if it is a folder the EXR files in it.
///
/// A folder's partial results, which interrupted renders have put beside shards, are left out. So is `output`, as the
/// result of an earlier merge, unless it holds only some of a render's samples.
fn shards_in(part: &Path, output: &Path) -> Result<Vec<PathBuf>, Failure> {
    if !part.is_dir() {
        return Ok(vec![part.to_owned()]);
    }
    let entries = fs::read_dir(part).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(|error| format!("{}: {error}", part.display()))?;
    let is_part = |file: &Path| Label::read(file).is_ok_and(|label| label.samples != (0..label.spp));
    files.retain(|file| {
        Format::of(file) == Ok(Format::Exr)
            && !is_partial_name(file)
            && (!is_same_file(file, output) || is_part(file))
    });
    files.sort();
    Ok(files)
}
