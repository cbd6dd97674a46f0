//! Where a render spends its work.

use std::time::Duration;

use glam::Vec3;
use raywarp_runtime::{self as runtime, Device, DeviceKind, Schedule};
use raywarp_scene::{Image, Pixels, Scene, srgb_to_linear};

use crate::integrator::{self, Measurements, Observer};
use crate::kernels::material::key_names;
use crate::passes::Passes;
use crate::{Error, accel};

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
    /// BVH, so that traversal counts too.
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
        let (spp, window) = (scene.settings.spp, scene.film.window());
        // Only a wavefront has a launch for each stage, so that is what is compiled for the timing.
        let mut passes =
            Passes::new(device, Schedule::Wavefront, integrator::built_in(scene.settings.integrator));
        let film = &mut passes.prepare(world, window, spp, false, None)?;
        let budget = if device.info().kind == DeviceKind::Discrete { GPU_PATHS } else { CPU_PATHS };
        let count = (budget / film.pass.cells()).clamp(1, spp.into()) as u32;
        // The samples are from the render's second phase if it has one, since most of its samples are.
        let first = Some(passes.integrator.end_of_phase(world, 0)).filter(|&end| end < spp).unwrap_or(0);

        let mut found = Measurements::default();
        passes.trace(world, film, first..first + count, 0, Observer::Time(&mut found))?;
        passes.schedule = if schedule == Schedule::Auto { Schedule::Single } else { schedule };
        passes.trace(world, film, first..first + count, 0, Observer::Count(&mut found))?;

        let Measurements { short, paths: mut lanes, stages } = found;
        let by_thread =
            short.into_iter().map(|profile| profile.thread_costs).chain([lanes.thread_costs.take()]);
        let by_thread = Vec::from_iter(by_thread.flatten());
        let cost = |pixel: u32| {
            let first = film.pass.first_thread(film.pass.layout.cell_of(&world.filter, pixel));
            let costs = by_thread.iter().flat_map(|costs| &costs[first as usize..][..count as usize]);
            costs.map(|&cost| cost as f32).sum::<f32>() / count as f32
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
