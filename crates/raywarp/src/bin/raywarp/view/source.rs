//! Loads the scene, and again whenever its files change.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use raywarp::render::Renderer;
use raywarp::runtime::{Device, Schedule};
use raywarp::scene::glam::{UVec2, Vec3};
use raywarp::scene::{Camera, Crop, Scene};

use super::Message;
use super::pose::Pose;
use crate::outputs::Outputs;
use crate::{Failure, compute, input, tell};

/// The interval at which the files are polled. Unlike notifications, polling works on network drives, and however an
/// editor saves.
const INTERVAL: Duration = Duration::from_millis(200);
/// The least time between tries of a broken scene, which may be waiting for a file that is not watched yet.
const RETRY: Duration = Duration::from_secs(1);
/// Each wait is at least this many times as long as the poll or the load before it, which bounds the load on the
/// machine for a huge scene.
const IDLE_FACTOR: u32 = 10;

/// A scene that is ready to render.
pub struct Stage {
    /// The scene without its meshes, which the renderer no longer needs.
    pub scene: Scene,
    pub renderer: Renderer,
    /// The camera as it was loaded, and its pose.
    pub camera: Camera,
    pub pose: Pose,
}

impl Stage {
    fn new(mut scene: Scene, target: Option<Vec3>, device: &Device) -> Result<Self, Failure> {
        scene.notices.iter().for_each(|notice| tell(format_args!("note: {notice}")));
        // The schedule is fixed, since trying others would freeze the picture while they compile.
        let mut renderer = Renderer::new(&scene, device)?.with_schedule(Schedule::Single);
        scene.meshes = Vec::new();
        // This also compiles and uploads, while the old scene can still be steered.
        let depth = depth_ahead(&mut scene, &mut renderer)?;
        let bounds = renderer.world().geometry.bounds;
        let pose = Pose::of(&scene.camera, [bounds.min, bounds.max], depth, target);
        Ok(Self { camera: scene.camera, pose, scene, renderer })
    }

    /// Gives the scene's camera a pose.
    pub fn aim(&mut self, pose: &Pose) -> Result<(), Failure> {
        self.scene.camera = pose.view().apply(self.camera)?;
        Ok(())
    }
}

/// The depth of the surface in the middle of the picture, if there is one. It leaves the film cropped to that pixel.
fn depth_ahead(scene: &mut Scene, renderer: &mut Renderer) -> Result<Option<f32>, Failure> {
    scene.film.crop = Some(Crop { offset: scene.film.resolution / 2, size: UVec2::ONE });
    scene.settings.spp = 1;
    renderer.update_view(scene)?;
    let mut film = renderer.prepare_with_layers()?;
    renderer.add_samples(&mut film, 0..1, |_| ControlFlow::Continue(()))?;
    Ok(film.develop()?.layers.map(|layers| layers.depth.texel(0, 0).x).filter(|&depth| depth > 0.0))
}

/// The time of change and the length of each file, if it exists.
type Stamps = HashMap<PathBuf, Option<(SystemTime, u64)>>;

fn stamp(path: &Path) -> Option<(SystemTime, u64)> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

pub struct Source {
    input: input::Arguments,
    pub device: Device,
    /// The files as they were before the last try to load them, so that a change during it counts.
    stamps: Stamps,
}

impl Source {
    /// Loads the scene for the first time, checks that none of `outputs` is among its files, and opens the device.
    pub fn open(
        input: input::Arguments,
        compute: &compute::Arguments,
        outputs: &Outputs,
    ) -> Result<(Self, Stage), Failure> {
        let stamps = input.path.iter().map(|path| (path.clone(), stamp(path))).collect();
        let scene = input.load()?;
        outputs.protect_scene(&scene)?;
        let mut source = Self { input, device: compute.open()?, stamps };
        let stage = source.stage(scene)?;
        Ok((source, stage))
    }

    /// Sends the scene after each change to its files, or each new reason why it cannot be loaded.
    pub fn watch(mut self, send: impl Fn(Message)) {
        let (mut seen, mut wait) = (self.stamps.clone(), INTERVAL);
        let mut fault: Option<(String, Instant)> = None;
        while !self.stamps.is_empty() {
            thread::sleep(wait);
            let start = Instant::now();
            let now: Stamps = self.stamps.keys().map(|path| (path.clone(), stamp(path))).collect();
            wait = INTERVAL.max(IDLE_FACTOR * start.elapsed());
            // A file that is still being written differs from one poll to the next.
            let is_still = std::mem::replace(&mut seen, now) == seen;
            if !is_still || seen == self.stamps && fault.as_ref().is_none_or(|(_, retry)| start < *retry) {
                continue;
            }
            self.stamps = seen.clone();
            match self.input.load().and_then(|scene| self.stage(scene)) {
                Ok(stage) => {
                    fault = None;
                    send(Message::Reloaded(Ok(Box::new(stage))));
                }
                Err(failure) => {
                    let message = format!("error: {failure}");
                    if fault.is_none_or(|(old, _)| old != message) {
                        tell(&message);
                        send(Message::Reloaded(Err(message.clone())));
                    }
                    fault = Some((message, Instant::now() + RETRY.max(IDLE_FACTOR * start.elapsed())));
                }
            }
        }
    }

    /// Watches the files of `scene` from now on, and makes it ready.
    fn stage(&mut self, scene: Scene) -> Result<Stage, Failure> {
        let known =
            |path: &PathBuf| (path.clone(), self.stamps.get(path).copied().unwrap_or_else(|| stamp(path)));
        self.stamps = scene.origin.files.iter().map(known).collect();
        Stage::new(scene, self.input.options().view.target, &self.device)
    }
}
