//! `raywarp view`.
//!
//! Three threads keep it responsive: the [`window`]'s takes input and shows frames, the [`worker`] renders them, and
//! the [`source`]'s reloads the scene.

mod controls;
mod overlay;
mod picture;
mod pose;
mod refine;
mod source;
mod window;
mod worker;

use std::panic::resume_unwind;
use std::sync::mpsc;
use std::thread;

use serde_json::json;
use winit::event_loop::EventLoop;

use self::picture::Frame;
use self::refine::Work;
use self::source::{Source, Stage};
use self::window::ViewerWindow;
use self::worker::Worker;
use crate::compute::{self, timed};
use crate::picture::ToneArguments;
use crate::{Failure, input};

/// The number of samples a pixel at which refinement stops, unless `--spp` is given.
const DEFAULT_SPP: u32 = 4096;

#[derive(clap::Args)]
#[command(mut_arg("spp", |spp| spp.help(format!("Stop refining at this many samples a pixel [default: {DEFAULT_SPP}]"))))]
#[command(after_help = window::HELP)]
pub struct Arguments {
    #[command(flatten)]
    input: input::Arguments,
    #[command(flatten)]
    tone_mapping: ToneArguments,
    #[command(flatten)]
    compute: compute::Arguments,
}

/// What the other threads tell the window.
enum Message {
    /// A new frame is ready.
    Frame(Frame),
    /// The scene's files changed. This is the reloaded scene, or why it cannot be loaded.
    Reloaded(Result<Box<Stage>, String>),
    /// The outcome of a request to save, for the user.
    Saved(String),
    /// The device failed.
    Failed(Failure),
}

pub fn run(Arguments { input, tone_mapping, compute }: Arguments) -> Result<(), Failure> {
    let events = EventLoop::<Message>::with_user_event().build().map_err(no_display)?;
    let outputs = compute.outputs()?;
    let (path, spp) = (input.path.clone(), input.spp.unwrap_or(DEFAULT_SPP));
    let ((source, stage), load_s) = timed(|| Source::open(input, &compute, &outputs))?;
    let device = source.device.clone();
    let (requests, inbox) = mpsc::channel();
    let tone = tone_mapping.tone(stage.scene.settings.exposure);
    let mut viewer = ViewerWindow::new(path.as_deref(), &stage, tone, requests);

    let messenger = || {
        let proxy = events.create_proxy();
        move |message| drop(proxy.send_event(message))
    };
    let (worker, reloads) = (Worker::new(path, stage, spp, messenger()), messenger());
    let worker = thread::spawn(move || worker.run(&inbox));
    // Nothing waits for this thread, which may be in the middle of a long load.
    thread::spawn(move || source.watch(reloads));

    events.run_app(&mut viewer)?;
    let outcome = viewer.close();
    let Work { paths, seconds } = worker.join().unwrap_or_else(|panic| resume_unwind(panic));
    outcome?;
    compute.save_stats(&device, json!({ "load_s": load_s, "render_s": seconds, "paths": paths }))
}

fn no_display(error: winit::error::EventLoopError) -> String {
    let error = error.to_string();
    // winit's messages start with a place in its own source.
    let cause = error
        .strip_prefix("os error at ")
        .and_then(|rest| rest.split_once(": "))
        .map_or(&*error, |(_, cause)| cause);
    format!("there is no display for a window ({}); `raywarp render` needs none", cause.trim_end_matches('.'))
}
