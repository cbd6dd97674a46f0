//! `raywarp run`.

use std::ops::ControlFlow;
use std::path::PathBuf;

use raywarp::kernel::Buffer;
use raywarp::runtime::{Device, Profile, Schedule, StageTime};
use raywarp::shaders::{Job, Setting, Setup, Shader, Threads, npy};
use serde_json::json;

use crate::compute::{self, timed};
use crate::progress::Meter;
use crate::{Failure, print, tell};

#[derive(clap::Args)]
pub struct Arguments {
    /// A compute shader: a .wgsl, .comp or .glsl file
    shader: PathBuf,
    /// How many invocations to run: a number, or a grid such as 640x480
    #[arg(long, value_name = "N")]
    threads: Threads,
    /// Give a buffer, by its name or its binding in group 0: FILE.npy, or zeros:WORDS
    #[arg(long = "buffer", value_name = "BINDING=SOURCE", value_parser = parse_buffer)]
    buffers: Vec<(String, Source)>,
    /// Save a buffer afterwards, with the type and shape that it came with
    #[arg(long = "save", value_name = "BINDING=FILE.npy", value_parser = parse_save)]
    saves: Vec<(String, PathBuf)>,
    /// Give a uniform, push constant or override its value, with commas between the numbers of a vector
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<Setting>,
    /// The entry point, if there are several
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// How a GPU runs threads that regroup: auto, single, sorted or wavefront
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
}

impl Source {
    fn file(&self) -> Option<&PathBuf> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    fn load(&self) -> Result<(npy::Layout, Buffer<u32>), Failure> {
        Ok(match *self {
            Self::File(ref path) => npy::read(path).map(|(layout, words)| (layout, words.into()))?,
            Self::Zeros(words) => (npy::Layout::words(words as usize), Buffer::zeroed(words as usize)),
        })
    }
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let Arguments { shader, threads, buffers, saves, settings, entry, schedule, profile, compute } =
        arguments;
    let mut outputs = compute.outputs()?;
    saves.iter().try_for_each(|(name, path)| outputs.claim(format_args!("the buffer `{name}`"), path))?;
    outputs.protect("the shader itself", [&shader])?;
    outputs.protect("the file of a --buffer", buffers.iter().filter_map(|(_, source)| source.file()))?;
    let load = || -> Result<(Vec<_>, Vec<_>), Failure> {
        let load = |(name, source): &(String, Source)| {
            source.load().map(|(layout, buffer)| (layout, (name.clone(), buffer)))
        };
        buffers.iter().map(load).collect()
    };
    let ((shader, (layouts, given)), load_s) = timed(|| Ok::<_, Failure>((Shader::load(&shader)?, load()?)))?;
    // The job changes its buffers, so the profiled run needs fresh copies.
    let spare = profile.then(load).transpose()?;
    let setup = Setup { threads, entry, settings };
    let (mut job, build_s) = timed(|| shader.bind(&setup, given))?;
    let positions = saves.iter().map(|(name, _)| job.position(name)).collect::<Result<Vec<_>, _>>()?;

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
    for ((name, path), position) in saves.iter().zip(positions) {
        let words = job.buffer(name)?;
        raywarp::files::write_atomically(path, |file| layouts[position].write(words, file))?;
    }
    tell(format_args!("{threads} threads, {render_s:.3} s on {}", device.name()));
    compute.save_stats(
        &device,
        json!({ "load_s": load_s, "build_s": build_s, "render_s": render_s, "threads": threads }),
    )?;
    let Some((_, spare)) = spare else { return Ok(()) };
    drop(job);
    print_profile(shader.bind(&setup, spare)?, &device)
}

fn print_profile(mut job: Job, device: &Device) -> Result<(), Failure> {
    let (mut profile, stages) = (Profile::default(), device.stage_times());
    job.set_schedule(device.statistics().schedule.unwrap_or_default());
    job.run_with(&device.widest(), |launch| launch.profile(&mut profile))?;
    let mut text = profile.report(compute::PROFILE_ROWS, |key| key.to_string());
    if !stages.is_empty() {
        text += "\n   ms  Stage\n";
    }
    for StageTime { start, time, .. } in stages {
        let start = start.map_or("the start".into(), |site| format!("{}:{}", site.file, site.line));
        text += &format!("{:5.1}  from {start}\n", 1e3 * time.as_secs_f64());
    }
    print(text.trim_end())
}

fn parse_buffer(text: &str) -> Result<(String, Source), &'static str> {
    let (name, source) = text.split_once('=').ok_or("expected BINDING=FILE.npy or BINDING=zeros:WORDS")?;
    let source = match source.strip_prefix("zeros:") {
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
        .filter(|(_, path)| path.to_ascii_lowercase().ends_with(".npy"))
        .ok_or("expected BINDING=FILE.npy")?;
    Ok((name.to_owned(), path.into()))
}
