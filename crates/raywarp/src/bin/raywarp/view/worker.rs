//! The thread that renders what the window asks for.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, TryRecvError};
use std::time::{Duration, Instant};

use raywarp::image::Tone;
use raywarp::scene::glam::UVec2;

use super::Message;
use super::picture::Picture;
use super::pose::Pose;
use super::refine::{Painted, Refiner, Work};
use super::source::Stage;
use crate::outputs::Outputs;
use crate::{Failure, print, tell};

/// How long a coarse picture stands before it is refined. Between the moves of a drag, a sharper band would flicker.
const SETTLE: Duration = Duration::from_millis(100);
/// The least time between frames that differ by a few bands.
const BAND_INTERVAL: Duration = Duration::from_millis(100);

/// What the window asks for.
pub enum Request {
    /// Start a new picture, from this pose and of this size.
    Show(Pose, UVec2),
    /// Use this scene from now on.
    Stage(Box<Stage>),
    /// Show the same picture with this tone mapping.
    Tone(Tone),
    /// Save a file with this extension, once every pixel has a sample.
    Save(&'static str),
}

/// Moves requests from `inbox` to those that are `waiting`, and breaks if the picture in progress is no longer wanted.
fn collect(inbox: &Receiver<Request>, waiting: &mut Vec<Request>) -> ControlFlow<()> {
    while !matches!(waiting.last(), Some(Request::Show(..) | Request::Stage(_))) {
        match inbox.try_recv() {
            Ok(request) => waiting.push(request),
            Err(TryRecvError::Empty) => return ControlFlow::Continue(()),
            Err(TryRecvError::Disconnected) => break,
        }
    }
    ControlFlow::Break(())
}

pub struct Worker<F> {
    scene_path: Option<PathBuf>,
    stage: Stage,
    pose: Pose,
    picture: Picture,
    refiner: Refiner,
    saves: Vec<&'static str>,
    last_frame: Instant,
    send: F,
}

impl<F: Fn(Message)> Worker<F> {
    pub fn new(scene_path: Option<PathBuf>, stage: Stage, spp: u32, send: F) -> Self {
        let (pose, picture, refiner) = (stage.pose, Picture::default(), Refiner::new(spp));
        Self {
            scene_path,
            stage,
            pose,
            picture,
            refiner,
            saves: Vec::new(),
            last_frame: Instant::now(),
            send,
        }
    }

    /// Works until the window is gone or the device fails.
    pub fn run(mut self, inbox: &Receiver<Request>) -> Work {
        if let Err(failure) = self.serve(inbox) {
            (self.send)(Message::Failed(failure));
        }
        self.refiner.work
    }

    fn serve(&mut self, inbox: &Receiver<Request>) -> Result<(), Failure> {
        let (mut is_moving, mut waiting) = (false, Vec::new());
        loop {
            let timeout = match (self.refiner.is_finished(), is_moving) {
                _ if !waiting.is_empty() => Duration::ZERO,
                (true, _) => Duration::MAX,
                (false, true) => SETTLE,
                (false, false) => Duration::ZERO,
            };
            let first = match inbox.recv_timeout(timeout) {
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                received => received.ok(),
            };
            let old_tone = self.picture.tone();
            let (mut tone, mut size) = (old_tone, None);
            for request in waiting.drain(..).chain(first).chain(inbox.try_iter()) {
                match request {
                    Request::Show(pose, asked) => (self.pose, size) = (pose, Some(asked)),
                    Request::Stage(stage) => {
                        self.stage = *stage;
                        size = size.or(Some(self.picture.frame.size)).filter(|size| size.x > 0);
                    }
                    Request::Tone(asked) => tone = asked,
                    Request::Save(extension) => self.saves.push(extension),
                }
            }
            if tone != old_tone {
                self.picture.set_tone(tone);
            }
            is_moving = size.is_some();
            if let Some(size) = size {
                self.stage.aim(&self.pose)?;
                self.picture.resize(size);
                self.refiner.restart(&mut self.picture);
            }
            // A view's first step always ends, or a drag would show nothing.
            let go_on = || if is_moving { ControlFlow::Continue(()) } else { collect(inbox, &mut waiting) };
            self.step(tone != old_tone, go_on)?;
        }
    }

    fn step(&mut self, is_changed: bool, go_on: impl FnMut() -> ControlFlow<()>) -> Result<(), Failure> {
        let painted = match self.refiner.is_finished() {
            true => Painted::Nothing,
            false => self.refiner.step(&mut self.stage, &mut self.picture, go_on)?,
        };
        if is_changed
            || painted == Painted::All
            || painted == Painted::Part && self.last_frame.elapsed() >= BAND_INTERVAL
        {
            self.last_frame = Instant::now();
            (self.send)(Message::Frame(self.picture.frame.clone()));
        }
        while self.picture.frame.spp > 0
            && let Some(extension) = self.saves.pop()
        {
            let outcome = self.save(extension).unwrap_or_else(|failure| format!("error: {failure}"));
            tell(&outcome);
            (self.send)(Message::Saved(outcome));
        }
        Ok(())
    }

    /// Prints the flags that would render the picture, and saves it under a new name.
    fn save(&self, extension: &str) -> Result<String, Failure> {
        let (UVec2 { x, y }, spp, tone) =
            (self.picture.frame.size, self.picture.frame.spp, self.picture.tone());
        let exposure =
            if extension == "png" { format!(" --exposure {}", tone.exposure) } else { String::new() };
        print(format_args!("{} --resolution {x}x{y}{exposure}", self.pose))?;
        let mut outputs = Outputs::default();
        let path = outputs.claim_new(self.scene_path.as_deref(), extension, |path| {
            vec![("the picture", path.to_owned())]
        })?;
        raywarp::image::write_toned(&path, x, y, self.picture.radiance(), tone)?;
        Ok(format!("{}: {x}x{y}, {spp} spp", path.display()))
    }
}
