//! What `render` and `merge` have in common: how a rendering becomes a file.

use std::path::Path;

use raywarp::denoise;
use raywarp::image::{Curve, Format, Tone};
use raywarp::render::{Label, Rendering};

use crate::{Failure, tell};

/// Beyond this many stops, every picture is black or white.
pub const MAX_STOPS: f32 = 100.0;

/// How radiance is shown, in a PNG or a window.
#[derive(clap::Args)]
pub struct ToneArguments {
    /// Brighten a PNG by this many stops, or darken it [default: the scene's, which is usually 0]
    #[arg(long, value_name = "STOPS", allow_negative_numbers = true, value_parser = parse_exposure)]
    exposure: Option<f32>,
    /// A PNG's tone curve: neutral rolls highlights off, and clip cuts them at 1 [default: neutral]
    #[arg(long, value_name = "CURVE")]
    tone: Option<Curve>,
}

impl ToneArguments {
    /// The tone mapping that the flags ask for. `exposure` is the scene's, which is the default.
    pub fn tone(&self, exposure: f32) -> Tone {
        Tone { exposure: self.exposure.unwrap_or(exposure), curve: self.tone.unwrap_or_default() }
    }
}

#[derive(clap::Args)]
#[group(id = "picture")]
pub struct Arguments {
    #[command(flatten)]
    tone_mapping: ToneArguments,
    /// Remove the noise with Open Image Denoise, in a build that has the feature `denoise`
    #[arg(long)]
    pub denoise: bool,
}

impl Arguments {
    /// Finds out, before the work, whether [`Self::save`] would fail or ignore a flag.
    pub fn check(&self, path: &Path) -> Result<Format, Failure> {
        let format = raywarp::image::check(path)?;
        if format != Format::Png && (self.tone_mapping.exposure.is_some() || self.tone_mapping.tone.is_some())
        {
            return Err(format!(
                "{} would hold radiance as it is: --exposure and --tone are for a PNG",
                path.display()
            )
            .into());
        }
        if self.denoise {
            denoise::check()?;
        }
        Ok(format)
    }

    /// Denoises `rendering`, if that is asked for. If it fails, the image stays as it was, and is worth saving.
    pub fn denoise(&self, rendering: &mut Rendering) -> Result<(), Failure> {
        if self.denoise {
            denoise::denoise(rendering).map_err(|error| format!("{error}; the output is not denoised"))?;
        }
        Ok(())
    }

    /// Writes `rendering`, as a shard if it has a `label` and can be one. `exposure` is the scene's.
    pub fn save(
        &self,
        rendering: &Rendering,
        label: Option<&Label>,
        exposure: f32,
        path: &Path,
    ) -> Result<(), Failure> {
        match label.filter(|_| !self.denoise && Format::of(path) == Ok(Format::Exr)) {
            Some(label) => label.save(rendering, path)?,
            None => rendering.save_toned(path, self.tone_mapping.tone(exposure))?,
        }
        Ok(())
    }
}

/// Warns the user if some of the paths of `rendering` were invalid.
pub fn warn_of_invalid_paths(Rendering { paths, invalid_paths, .. }: &Rendering) {
    if *invalid_paths > 0 {
        tell(format_args!(
            "warning: {invalid_paths} of {paths} paths overflowed, were not a number or were inside too many solids, and count as black"
        ));
    }
}

fn parse_exposure(text: &str) -> Result<f32, String> {
    let stops = text.trim().parse().ok().filter(|stops: &f32| stops.abs() <= MAX_STOPS);
    stops.ok_or_else(|| format!("expected a number of stops from -{MAX_STOPS} to {MAX_STOPS}"))
}
