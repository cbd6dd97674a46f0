//! Times traversal nearly alone: grey diffuse paths through a scene's geometry.
//!
//! ```sh
//! cargo run --release -p raywarp-render --example grey -- kitchen/scene.xml --device gpu
//! ```

mod kernel;
mod yardstick;

use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use glam::{Mat3, UVec2, Vec2};
use raywarp_kernel::Buffer;
use raywarp_render::accel::{self, Layout};
use raywarp_runtime::{Device, Launch, Pacer, Selector};

use crate::kernel::{HEIGHT, Pinhole, TILE, WIDTH, grey};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const PIXELS: u32 = WIDTH * HEIGHT;

/// Times grey diffuse paths through a scene's geometry, at 1280 by 720 pixels.
#[derive(Parser)]
struct Options {
    /// A scene file.
    scene: PathBuf,
    /// The device, as `raywarp render` takes it.
    #[arg(long, default_value_t)]
    device: Selector,
    /// Samples a pixel. A yardstick must have the same number compiled in.
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..))]
    spp: u32,
    /// Timed runs, of which the fastest counts. One more comes first, to warm up.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// A WGSL shader for the same job, to time on the same GPU. Its source is trusted to stay in bounds.
    #[arg(long)]
    yardstick: Option<PathBuf>,
}

impl Options {
    /// The seconds that the fastest run of `job` takes.
    fn time(&self, mut job: impl FnMut() -> Result<()>) -> Result<f64> {
        job()?;
        (0..self.runs).try_fold(f64::INFINITY, |least, _| {
            let start = Instant::now();
            job()?;
            Ok(least.min(start.elapsed().as_secs_f64()))
        })
    }

    fn report(&self, name: &str, seconds: f64, film: &[Vec2]) {
        let total = film.iter().map(|pixel| pixel.as_dvec2()).sum::<glam::DVec2>();
        let paths = f64::from(PIXELS) * f64::from(self.spp);
        println!(
            "{name:34} {:8.2} M paths/s {:8.1} M rays/s   mean {:.4}",
            paths / seconds / 1e6,
            total.y / seconds / 1e6,
            total.x / f64::from(PIXELS)
        );
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let device = Device::open(&options.device)?;
    let scene = raywarp_scene::load(&options.scene, &Default::default())?;
    let start = Instant::now();
    let geometry = accel::build(&scene, Layout::of(&device))?;
    println!("{}: tree built in {:.3} s", device.name(), start.elapsed().as_secs_f64());

    let window = scene.camera.half_extents(UVec2::new(WIDTH, HEIGHT)).extend(1.0);
    let camera = Pinhole {
        origin: scene.camera.to_world.translation.into(),
        axes: Mat3::from(scene.camera.to_world.matrix3) * Mat3::from_diagonal(window),
    };
    let mut film = Buffer::zeroed(PIXELS as usize);
    let seconds = options.time(|| {
        // One submission, as for the yardstick, so that the two differ in their code alone.
        let launch =
            Launch::new(PIXELS).whole(&Pacer::new(&device), PIXELS.into()).workgroup_size(TILE * TILE);
        device.launch(launch, grey::call(&geometry, camera, options.spp, &mut film))?;
        Ok(device.finish()?)
    })?;
    options.report("raywarp", seconds, film.read()?);

    match &options.yardstick {
        Some(path) => yardstick::run(&std::fs::read_to_string(path)?, &scene, device.name(), &options),
        None => Ok(()),
    }
}
