//! Where a render spends its work.

use std::time::{Duration, Instant};

use glam::Vec3;
use raywarp_kernel::Buffer;
use raywarp_runtime::{self as runtime, Device, DeviceKind, Launch, Pacer, Schedule};
use raywarp_scene::{Image, Pixels, Scene, srgb_to_linear};

use crate::kernels::film::Pass;
use crate::kernels::focus::Foci;
use crate::kernels::material::key_names;
use crate::kernels::schedule::{trace_camera_ray, trace_path};
use crate::{Error, Film, accel, guiding};

/// The paths that are counted, unless one sample of each pixel is more.
const GPU_PATHS: u64 = 1 << 22;
const CPU_PATHS: u64 = 1 << 18;

/// The colours of the heat map in sRGB, from no cost to [`Profile::hottest`]. Their lightness rises evenly.
const RAMP: [[f32; 3]; 5] =
    [[0.0, 0.0, 0.05], [0.3, 0.08, 0.5], [0.75, 0.2, 0.35], [0.98, 0.55, 0.05], [1.0, 1.0, 0.7]];

/// Measurements from a few samples of a scene.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The active lanes of the kernel that follows paths from their first hit. The CPU here walks the GPU's form of the
    /// tree, so that traversal counts too.
    pub lanes: runtime::Profile,
    /// The name and time of each stage, as it runs without counting.
    pub stages: Vec<(String, Duration)>,
    /// The mean instructions of a path in each pixel, camera rays included, as a grey image.
    pub costs: Image,
}

impl Profile {
    /// Traces a few samples of `scene`, apart from any render.
    pub fn of(scene: &Scene, device: &Device, schedule: Schedule) -> Result<Self, Error> {
        let device = &device.widest();
        let is_cpu = device.info().kind == DeviceKind::Cpu;
        let world =
            &crate::world::build(scene, if is_cpu { accel::Layout::Gpu } else { accel::Layout::of(device) })?;
        let is_guided = guiding::first_sample(world) < scene.settings.spp;
        let foci = &if is_guided { guiding::learn(device, world)? } else { Foci::default() };
        let window = scene.film.window();
        let layout = &Film::new(window, &world.filter, 1, 1, !is_cpu, false)?.layout;
        let budget = if device.info().kind == DeviceKind::Discrete { GPU_PATHS } else { CPU_PATHS };
        let samples = (budget / layout.cells.len() as u64).clamp(1, scene.settings.spp.into()) as u32;
        let (pass, paths) =
            (Pass { samples, stamp: 1, ..Pass::default() }, layout.cells.len() as u32 * samples);

        let (mut hits, mut outcomes) = (Buffer::zeroed(paths as usize), Buffer::zeroed(paths as usize));
        let [mut of_rays, mut lanes] = [(); 2].map(|()| runtime::Profile::by_thread());
        let rays = |paths: u32| Launch::new(paths).short_threads();
        let rest = |paths: u32, schedule| {
            Launch::new(paths).whole(&Pacer::new(device), paths.into()).schedule(schedule)
        };
        device.launch(
            rays(paths).profile(&mut of_rays),
            trace_camera_ray::call(world, layout, pass, &mut hits),
        )?;
        let schedule = if schedule == Schedule::Auto { Schedule::Single } else { schedule };
        device.launch(
            rest(paths, schedule).profile(&mut lanes),
            trace_path::call(world, foci, layout, pass, &hits, &mut outcomes),
        )?;

        let time = timed(device, paths, |paths| {
            device.launch(rays(paths), trace_camera_ray::call(world, layout, pass, &mut hits))
        })?;
        let mut stages = vec![("camera rays".to_owned(), time)];
        // Only a wavefront has a launch for each stage.
        let before = device.stage_times();
        let time = timed(device, paths, |paths| {
            device.launch(
                rest(paths, Schedule::Wavefront),
                trace_path::call(world, foci, layout, pass, &hits, &mut outcomes),
            )
        })?;
        for (number, stage) in device.stage_times().into_iter().enumerate() {
            let name = ["starting paths", "shading", "shadow rays and bounces"]
                .get(number)
                .copied()
                .unwrap_or("other");
            stages.push((
                name.to_owned(),
                stage.time - before.get(number).map_or(Duration::ZERO, |old| old.time),
            ));
        }
        if stages[1..].iter().all(|(_, time)| time.is_zero()) {
            stages.splice(1.., [("the rest of the paths".to_owned(), time)]);
        }

        let by_path = [of_rays.thread_costs, lanes.thread_costs.take()].map(Option::unwrap_or_default);
        let cost = |pixel: u32| {
            let first = layout.first_path(layout.own_cell(&world.filter, pixel), pass);
            let costs = by_path.iter().flat_map(|costs| &costs[first as usize..][..samples as usize]);
            costs.map(|&cost| cost as f32).sum::<f32>() / samples as f32
        };
        let pixels = Pixels::F32((0..window.size.element_product()).map(cost).collect());
        Ok(Self {
            lanes,
            stages,
            costs: Image { width: window.size.x, height: window.size.y, channels: 1, pixels },
        })
    }

    /// The cost that 99 pixels in 100 stay below.
    pub fn hottest(&self) -> f32 {
        let mut costs = self.costs.to_rgb();
        let position = costs.len() * 99 / 100;
        *costs.select_nth_unstable_by(position, f32::total_cmp).1
    }

    /// The costs as linear RGB colours, from black through purple and orange to pale yellow at [`Self::hottest`].
    pub fn heat_map(&self) -> Vec<f32> {
        let scale = (RAMP.len() - 1) as f32 / self.hottest().max(1.0);
        let color = |pixel: &[f32]| {
            let step = ((pixel[0] * scale) as usize).min(RAMP.len() - 2);
            let weight = (pixel[0] * scale - step as f32).min(1.0);
            Vec3::from(RAMP[step]).lerp(RAMP[step + 1].into(), weight).to_array().map(srgb_to_linear)
        };
        self.costs.to_rgb().chunks(3).flat_map(color).collect()
    }

    /// Tables of the `rows` parts of the kernel that idle most, of the materials, and of the stages.
    pub fn report(&self, rows: usize) -> String {
        let names = [&["no surface"], &key_names()[..]].concat();
        let mut text =
            self.lanes.report(rows, |key| names.get(key as usize).unwrap_or(&"general model").to_string());
        text += "\n   ms  Stage\n";
        for (name, time) in &self.stages {
            text += &format!("{:5.1}  {name}\n", 1e3 * time.as_secs_f64());
        }
        text
    }
}

/// The time that `launch` takes for this many paths, after a launch of none has compiled its kernel.
fn timed(
    device: &Device,
    paths: u32,
    mut launch: impl FnMut(u32) -> Result<(), runtime::Error>,
) -> Result<Duration, Error> {
    launch(0)?;
    device.finish()?;
    let start = Instant::now();
    launch(paths)?;
    device.finish()?;
    Ok(start.elapsed())
}
