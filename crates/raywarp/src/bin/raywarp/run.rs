//! `raywarp run`.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use raywarp::color::srgb_to_linear;
use raywarp::files::{Location, extension};
use raywarp::image::{self, Convention, Decoder, Encoding, Image, Pixels};
use raywarp::kernel::Buffer;
use raywarp::runtime::{Device, Profile, Schedule, StageTime};
use raywarp::shaders::{Job, Setting, Setup, Threads, npy};
use serde_json::json;

use crate::compute::{self, timed};
use crate::lower::{Input, protect_includes};
use crate::progress::Meter;
use crate::{Failure, print, tell};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// How many invocations to run: a number, or a grid such as 640x480
    #[arg(long, value_name = "N")]
    threads: Threads,
    /// Give a buffer or an image, by its name or its binding in group 0: FILE.npy, a picture, zeros:WORDS or zeros:WxH
    #[arg(long = "buffer", visible_alias = "image", value_name = "BINDING=SOURCE", value_parser = parse_buffer)]
    buffers: Vec<(String, Source)>,
    /// Save a buffer afterwards, with the type and shape that it came with, or an image as .npy, .exr, .pfm or .png
    #[arg(long = "save", value_name = "BINDING=FILE.npy", value_parser = parse_save)]
    saves: Vec<(String, PathBuf)>,
    /// Give a uniform, push constant or override its value, with commas between the numbers of a vector, or say how a
    /// texture is sampled: nearest or linear, and repeat, mirror or clamp
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<Setting>,
    /// The entry point, if there are several
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// How a GPU runs threads that regroup: auto, single, voted, sorted or wavefront
    #[arg(long, default_value = "auto")]
    schedule: Schedule,
    /// Afterwards run it again, and print the active lanes by branch and loop
    #[arg(long)]
    profile: bool,
    #[command(flatten)]
    compute: compute::Arguments,
}

#[derive(Clone)]
enum Source {
    File(PathBuf),
    Zeros(u32),
    /// An image of these sizes, width first.
    Blank(Vec<u32>),
}

impl Source {
    fn file(&self) -> Option<&PathBuf> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    fn load(&self) -> Result<(npy::Layout, Buffer<u32>), Failure> {
        Ok(match *self {
            Self::File(ref path) if is_picture(path) => read_picture(path)?,
            Self::File(ref path) => npy::read(path).map(|(layout, words)| (layout, words.into()))?,
            Self::Blank(ref sizes) => {
                let layout = npy::Layout::texels(sizes);
                let words =
                    u32::try_from(layout.word_count()).map_err(|_| "an image must have under 2^30 texels")?;
                (layout, Buffer::zeroed(words as usize))
            }
            Self::Zeros(words) => (npy::Layout::words(words as usize), Buffer::zeroed(words as usize)),
        })
    }
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let Arguments { input, threads, buffers, saves, settings, entry, schedule, profile, compute } = arguments;
    let mut outputs = compute.outputs()?;
    saves.iter().try_for_each(|(name, path)| outputs.claim(format_args!("the buffer `{name}`"), path))?;
    outputs.protect("the file of a --buffer", buffers.iter().filter_map(|(_, source)| source.file()))?;
    let load = || -> Result<Vec<_>, Failure> {
        let load = |(name, source): &(String, Source)| {
            source.load().map(|(layout, buffer)| (name.clone(), layout, buffer))
        };
        buffers.iter().map(load).collect()
    };
    let ((shader, given), load_s) = timed(|| Ok::<_, Failure>((input.load(&outputs)?, load()?)))?;
    // The job changes its buffers, so the profiled run needs fresh copies.
    let spare = profile.then(load).transpose()?;
    let setup = Setup { threads, entry, settings };
    let (mut job, build_s) = timed(|| shader.bind_arrays(&setup, given))?;
    protect_includes(&shader, &outputs)?;
    for (name, path) in &saves {
        let layout = job.layout(name)?;
        if is_picture(path) && picture_size(layout).is_none() {
            return Err(format!(
                "{}: `{name}` is no flat image of floats, so save it as .npy",
                path.display()
            )
            .into());
        }
    }

    let device = compute.open()?;
    job.set_schedule(schedule);
    job.prepare(&device)?;
    let threads = u64::from(job.threads());
    let ((), render_s) = timed(|| {
        let mut meter = Meter::new(threads);
        job.run_with(&device, |launch| {
            launch.progress(move |finished| {
                meter.show(finished.into(), threads);
                ControlFlow::Continue(())
            })
        })
    })?;
    for (name, path) in &saves {
        let (layout, words) = (job.layout(name)?, job.buffer(name)?);
        match picture_size(layout).filter(|_| is_picture(path)) {
            Some(size) => write_picture(path, size, words)?,
            None => raywarp::files::write_atomically(path, |file| layout.write(words, file))?,
        }
    }
    tell(format_args!("{threads} threads, {render_s:.3} s on {}", device.name()));
    compute.save_stats(
        &device,
        json!({ "load_s": load_s, "build_s": build_s, "render_s": render_s, "threads": threads }),
    )?;
    let Some(spare) = spare else { return Ok(()) };
    drop(job);
    print_profile(shader.bind_arrays(&setup, spare)?, &device)
}

fn is_picture(path: &Path) -> bool {
    ["bmp", "exr", "gif", "hdr", "jpeg", "jpg", "pfm", "png", "ppm", "qoi", "tga", "tif", "tiff", "webp"]
        .contains(&&*extension(path))
}

/// Reads a picture as RGBA. A shader sees the numbers in the file, with no sRGB curve undone, as in an `rgba8` image.
fn read_picture(path: &Path) -> Result<(npy::Layout, Buffer<u32>), Failure> {
    let decoder = Decoder { encoding: Encoding::Linear, keeps_alpha: true, convention: Convention::Renderer };
    let file = Location::file(path);
    let (Image { width, height, channels, pixels }, note) =
        decoder.decode(&raywarp::files::read(&file)?, &file)?;
    note.into_iter().for_each(|note| tell(format_args!("note: {note}")));
    let values = match pixels {
        Pixels::F32(values) => values,
        Pixels::U8(bytes, _) => bytes.into_iter().map(|byte| f32::from(byte) / 255.0).collect(),
    };
    let texels = values.chunks(channels as usize).flat_map(|texel| {
        let colour = |channel: usize| texel[channel.min(texel.len() - 1)];
        [colour(0), colour(1), colour(2), texel.get(3).copied().unwrap_or(1.0)].map(f32::to_bits)
    });
    Ok((npy::Layout::floats(&[height.into(), width.into(), 4]), texels.collect()))
}

/// The width, the height and the channels of an array that a picture can show.
fn picture_size(layout: &npy::Layout) -> Option<[u32; 3]> {
    match *layout.shape() {
        _ if !layout.holds_floats() || layout.word_count() == 0 => None,
        [height, width] => Some([width as u32, height as u32, 1]),
        [height, width, channels @ ..=4] => Some([width as u32, height as u32, channels as u32]),
        _ => None,
    }
}

/// Writes an image's colours, with their numbers as they are. One channel is grey.
fn write_picture(path: &Path, [width, height, channels]: [u32; 3], words: &[u32]) -> Result<(), Failure> {
    // The writer puts the sRGB curve on a PNG.
    let is_curved = image::Format::of(path)? == image::Format::Png;
    let colours = words.chunks(channels as usize).flat_map(|texel| {
        let channel = |at: usize| {
            texel.get(if channels == 1 { 0 } else { at }).map_or(0.0, |&bits| f32::from_bits(bits))
        };
        [0, 1, 2].map(channel).map(|value| if is_curved { srgb_to_linear(value) } else { value })
    });
    Ok(image::write(path, width, height, &Vec::from_iter(colours))?)
}

fn print_profile(mut job: Job, device: &Device) -> Result<(), Failure> {
    let (mut profile, stages) = (Profile::default(), device.stage_times());
    job.set_schedule(device.statistics().schedule.unwrap_or_default());
    job.run_with(&device.widest(), |launch| launch.profile(&mut profile))?;
    let mut text = profile.report(compute::PROFILE_ROWS, |key| key.to_string());
    if !stages.is_empty() {
        text += "\n   ms  Stage\n";
    }
    for StageTime { start, is_drain, time, .. } in stages {
        let plain = if is_drain { "the last threads" } else { "from the start" };
        let name = start.map_or(plain.into(), |site| format!("from {}:{}", site.file, site.line));
        text += &format!("{:5.1}  {name}\n", 1e3 * time.as_secs_f64());
    }
    print(text.trim_end())
}

fn parse_buffer(text: &str) -> Result<(String, Source), &'static str> {
    let (name, source) = text.split_once('=').ok_or("expected BINDING=FILE.npy or BINDING=zeros:WORDS")?;
    let source = match source.strip_prefix("zeros:") {
        Some(sizes) if sizes.contains(['x', 'X']) => {
            let sizes = sizes.split(['x', 'X']).map(str::parse).collect::<Result<_, _>>();
            Source::Blank(sizes.map_err(|_| "expected sizes such as 640x480 after `zeros:`")?)
        }
        Some(words) => {
            Source::Zeros(words.parse().map_err(|_| "expected a number of words below 2^32 after `zeros:`")?)
        }
        None => Source::File(source.into()),
    };
    Ok((name.to_owned(), source))
}

fn parse_save(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) = text
        .split_once('=')
        .filter(|(_, path)| extension(path.as_ref()) == "npy" || image::Format::of(path.as_ref()).is_ok())
        .ok_or("expected BINDING=FILE.npy, or for an image .exr, .pfm or .png")?;
    Ok((name.to_owned(), path.into()))
}
