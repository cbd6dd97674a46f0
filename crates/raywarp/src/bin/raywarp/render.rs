//! `raywarp render`.

use std::ops::Range;
use std::path::{Path, PathBuf};

use clap::builder::BoolishValueParser;
use raywarp::image::Format;
use raywarp::render::{Job, Outcome, Profile, Samples};
use raywarp::runtime::{Device, Limits, Schedule};
use raywarp::scene::Scene;
use serde_json::json;

use crate::compute::{self, timed};
use crate::outputs::Outputs;
use crate::{Failure, input, job, picture, print, tell};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: input::Arguments,
    /// The image to write: .exr, .png or .pfm [default: a new file named after the scene]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add the layers albedo, normal, depth and variance to the EXR file
    #[arg(long)]
    layers: bool,
    /// Add them, and keep the pixels' noise independent, for `merge --denoise` or a denoiser of your own
    #[arg(long)]
    for_denoiser: bool,
    #[command(flatten)]
    picture: picture::Arguments,
    /// Render only the samples from number A to B-1 of --spp, into an EXR file for `raywarp merge`
    #[arg(long, value_name = "A..B", value_parser = parse_samples, conflicts_with = "denoise")]
    samples: Option<Range<u32>>,
    /// The same for part number I, from 1, of N equal parts of --spp
    #[arg(long, value_name = "I/N", value_parser = parse_shard, conflicts_with_all = ["denoise", "samples"])]
    shard: Option<(u32, u32)>,
    /// How a GPU schedules the paths: auto, single, voted, sorted or wavefront
    #[arg(long, default_value = "auto")]
    schedule: Schedule,
    /// Whether a GPU that has ray queries traces triangles with them [default: on, but off on a software adapter]
    #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    ray_queries: Option<bool>,
    /// Afterwards print the active lanes by branch and material, and write a map of the cost to FILE-cost.png
    #[arg(long)]
    profile: bool,
    #[command(flatten)]
    job: job::Arguments,
    #[command(flatten)]
    compute: compute::Arguments,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { input, picture, compute, .. } = arguments;
    let mut outputs = compute.outputs()?;
    let mut supervisor = arguments.job.supervisor(&mut outputs)?;
    let path = arguments.claim_image(&mut outputs)?;
    let (mut scene, load_s) = timed(|| input.load())?;
    outputs.protect_scene(&scene)?;
    for notice in &scene.notices {
        tell(format_args!("note: {notice}"));
    }
    scene.settings.share_samples &= !(picture.denoise || arguments.for_denoiser);
    let saves_layers = arguments.layers || arguments.for_denoiser;

    let mut job = Job::new(&scene);
    let part = |(number, parts): (u32, u32)| {
        let end = |number| (u64::from(scene.settings.spp) * u64::from(number) / u64::from(parts)) as u32;
        end(number - 1)..end(number)
    };
    job.samples = match arguments.samples.clone().or(arguments.shard.map(part)) {
        Some(samples) => Samples::Shard(samples),
        None if arguments.job.time.is_some() && input.spp.is_none() => Samples::Endless,
        None => Samples::All,
    };
    job.layers = saves_layers || picture.denoise;
    job.schedule = arguments.schedule;
    job.loaded_with = Some(input.options());
    let devices = compute.devices(Limits { ray_queries: arguments.ray_queries, ..Limits::NONE });
    let mut outcome = job.run(devices, &mut supervisor)?;

    let denoised = picture.denoise(&mut outcome.rendering);
    outcome.rendering.layers.take_if(|_| !saves_layers);
    let (ending, written) = (supervisor.ending().clone(), supervisor.destination(&path));
    picture.save(&outcome.rendering, outcome.label.as_ref(), scene.settings.exposure, &written)?;
    supervisor.note_saved(&path, |image| vec![image.to_owned()]);
    drop(supervisor);

    picture::warn_of_invalid_paths(&outcome.rendering);
    if arguments.ray_queries == Some(true) {
        for device in outcome.devices.iter().filter(|device| !device.has_ray_queries()) {
            tell(format_args!(
                "note: {} has no ray queries, so it used raywarp's own traversal",
                device.name()
            ));
        }
    }
    report(&outcome, &written, load_s, compute)?;
    let has_profile = arguments.profile && !ending.is_interruption();
    arguments.job.conclude(ending, job.samples != Samples::Endless, &path, &written).and(denoised)?;
    drop(outcome.rendering);
    match &outcome.devices[..] {
        [device, ..] if has_profile => profile(&scene, device, &heat_map_path(&path)),
        _ => Ok(()),
    }
}

fn heat_map_path(image: &Path) -> PathBuf {
    image.with_file_name(format!("{}-cost.png", image.file_stem().unwrap_or_default().display()))
}

fn profile(scene: &Scene, device: &Device, path: &Path) -> Result<(), Failure> {
    let profile = Profile::of(scene, device, device.statistics().schedule.unwrap_or_default())?;
    raywarp::image::write(path, profile.costs.width, profile.costs.height, &profile.heat_map())?;
    print(profile.report(compute::PROFILE_ROWS))?;
    print(format_args!("{}: yellow is {:.0} instructions a path, or more", path.display(), profile.hottest()))
}

impl Arguments {
    /// Adds the image and any heat map to `outputs`, and gives the image's name.
    fn claim_image(&self, outputs: &mut Outputs) -> Result<PathBuf, Failure> {
        let needs_exr = [
            (self.samples.is_some(), "--samples"),
            (self.shard.is_some(), "--shard"),
            (self.layers, "--layers"),
            (self.for_denoiser, "--for-denoiser"),
        ];
        let needs_exr = needs_exr.into_iter().find_map(|(is_given, flag)| is_given.then_some(flag));
        let files_of = |image: &Path| {
            let heat_map = self.profile.then(|| ("the heat map", heat_map_path(image)));
            Vec::from_iter([("the image", image.to_owned())].into_iter().chain(heat_map))
        };
        let path = match &self.output {
            Some(path) => {
                files_of(path).iter().try_for_each(|(purpose, file)| outputs.claim(purpose, file))?;
                path.clone()
            }
            None => {
                outputs.claim_new(self.input.path.as_deref(), needs_exr.map_or("png", |_| "exr"), files_of)?
            }
        };
        match (self.picture.check(&path)?, needs_exr) {
            (Format::Exr, _) | (_, None) => Ok(path),
            (_, Some(flag)) => {
                Err(format!("{}: {flag} needs a name that ends in .exr", path.display()).into())
            }
        }
    }
}

fn report(outcome: &Outcome, path: &Path, load_s: f64, compute: &compute::Arguments) -> Result<(), Failure> {
    let Outcome { rendering, samples, devices, new_paths, .. } = outcome;
    let (width, height, render_s) =
        (rendering.image.width, rendering.image.height, outcome.render_time.as_secs_f64());
    let held = outcome
        .label
        .as_ref()
        .map_or(format!("{} spp", samples.len()), |label| format!("samples {samples:?} of {}", label.spp));
    let work = match *new_paths {
        0 => "all from the checkpoint".into(),
        paths => format!(
            "{render_s:.2} s on {} ({:.2} million paths a second)",
            compute::names(devices),
            paths as f64 / render_s / 1e6
        ),
    };
    tell(format_args!("{}: {width}x{height}, {held}, {work}", path.display()));
    let stats = json!({
        "load_s": load_s,
        "build_s": outcome.build_time.as_secs_f64(),
        "render_s": render_s,
        "width": width,
        "height": height,
        "spp": samples.len(),
        "paths": new_paths,
        "light_paths": u64::from(outcome.light_paths) * new_paths / (u64::from(width) * u64::from(height)),
        "rays": outcome.new_rays,
        "invalid_paths": rendering.invalid_paths,
    });
    compute.save_stats_of_all(devices, stats)
}

fn parse_samples(text: &str) -> Result<Range<u32>, &'static str> {
    let range = text.split_once("..").and_then(|(a, b)| Some(a.trim().parse().ok()?..b.trim().parse().ok()?));
    range
        .filter(|range| !range.is_empty())
        .ok_or("expected A..B with A below B, such as 0..64 for the first 64")
}

fn parse_shard(text: &str) -> Result<(u32, u32), &'static str> {
    let pair = text.split_once('/').and_then(|(i, n)| i.trim().parse().ok().zip(n.trim().parse().ok()));
    pair.filter(|&(number, parts)| (1..=parts).contains(&number))
        .ok_or("expected I/N with I from 1 to N, such as 3/8")
}
