//! The host of the [path tracer](crate::kernels::integrator::path).

use std::thread;

use raywarp_kernel::Buffer;
use raywarp_runtime::Launch;
use raywarp_scene::Scene;

use super::{Integrator, Work};
use crate::kernels::World;
use crate::kernels::bidirectional::Strategy;
use crate::kernels::guiding::Guide;
use crate::kernels::integrator::path::{FirstHit, trace_camera_ray, trace_path};
use crate::{Error, guiding};

/// The stages of [`trace_path`].
const STAGES: &[&str] = &["shading first hits", "shadow rays and bounces", "shading later hits"];

pub(super) struct PathTracer {
    /// The first hit of each path of a pass.
    first_hits: Buffer<FirstHit>,
    /// The guide for the world that was prepared last, once it has been trained.
    guide: Option<Guide>,
    is_compiled: bool,
}

/// The bytes that the path tracer takes for each path of a pass, and those that it takes on the host, for a valid scene.
pub(crate) fn memory(scene: &Scene) -> (u64, u64) {
    (size_of::<FirstHit>() as u64, guiding::memory(scene))
}

/// The light paths to which camera paths leave a share of their light. Where they leave none, one kernel serves every strategy.
fn sharing(work: &Work) -> Strategy {
    if work.strategy.is_shared() { *work.strategy } else { Strategy::default() }
}

impl PathTracer {
    pub fn new() -> Self {
        Self { first_hits: Buffer::zeroed(0), guide: None, is_compiled: false }
    }

    fn make_room(&mut self, work: &Work) {
        if self.first_hits.len() != work.estimates.len() {
            self.first_hits = Buffer::zeroed(work.estimates.len());
        }
    }

    /// Uploads the scene and compiles the unguided kernel for paths, and meanwhile the other kernels. If one of those fails
    /// to compile, it fails again at its launch.
    fn compile(&mut self, work: &mut Work) -> Result<(), Error> {
        let (world, pass, device) = (work.world, work.pass, work.launcher.device());
        let (paced, samples_to_come) = (work.launcher.paced(), work.launcher.samples_to_come);
        // The code of SIMD lanes depends on whether a buffer that it reads is small.
        let (room, strategy) = (self.first_hits.len(), &sharing(work));
        thread::scope(|scope| {
            scope.spawn(|| {
                device.compile(
                    Launch::new(0).short_threads(),
                    trace_camera_ray::call(world, pass, &mut Buffer::zeroed(0), &mut Buffer::zeroed(0)),
                )
            });
            if guiding::first_sample(world) < samples_to_come {
                scope.spawn(|| guiding::compile(device, world));
                scope.spawn(|| {
                    let (guide, hits) = (Guide::blank(world.lights.has_environment()), Buffer::zeroed(room));
                    device.compile(
                        paced(),
                        trace_path::call(world, &guide, strategy, pass, &hits, &mut Buffer::zeroed(0)),
                    )
                });
            }
            work.launcher.launch(trace_path::call(
                world,
                &Guide::default(),
                strategy,
                pass,
                &self.first_hits,
                work.estimates,
            ))
        })
    }
}

impl Integrator for PathTracer {
    fn trace(&mut self, work: &mut Work) -> Result<(), Error> {
        let (world, pass, unguided) = (work.world, work.pass, Guide::default());
        let is_guided = pass.first_sample >= guiding::first_sample(world);
        if is_guided && self.guide.is_none() {
            self.guide = Some(guiding::train(work.launcher.device(), world)?);
            work.launcher.pacer.slow_down(guiding::MOST_SLOWDOWN);
        }
        self.make_room(work);
        let camera_rays = trace_camera_ray::call(world, pass, &mut self.first_hits, work.estimates);
        work.launcher.launch_short("camera rays", camera_rays)?;
        let (guide, strategy) =
            (self.guide.as_ref().filter(|_| is_guided).unwrap_or(&unguided), sharing(work));
        work.launcher.launch_with_stages(
            STAGES,
            trace_path::call(world, guide, &strategy, pass, &self.first_hits, work.estimates),
        )
    }

    fn prepare(&mut self, work: &mut Work) -> Result<(), Error> {
        self.guide = None;
        self.make_room(work);
        if !self.is_compiled && !work.launcher.device().is_native() {
            self.compile(work)?;
            self.is_compiled = true;
        }
        self.trace(work)
    }

    fn end_of_phase(&self, world: &World, sample: u32) -> u32 {
        Some(guiding::first_sample(world)).filter(|&first| sample < first).unwrap_or(u32::MAX)
    }
}
