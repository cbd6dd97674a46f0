//! Estimates a cosine's mean with the renderer's sampler, warp and frame, on every device.

use raywarp::kernel::glam::{UVec2, Vec3};
use raywarp::kernel::{Buffer, kernel, kernels};
use raywarp::render::kernels::{frame::Frame, sampler::Sampler, warp};
use raywarp::runtime::{Device, Selector};

kernels!(raywarp::render::kernels);

const SAMPLES: u32 = 1024;

#[kernel]
fn cosines(sample: u32, normal: Vec3, cosine: &mut f32) {
    let point = Sampler::new(0, UVec2::ZERO, sample).point(0);
    *cosine = Frame::around(normal).to_world(warp::cosine_hemisphere(point)).dot(normal);
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for device in [Device::cpu(), Device::interpreter(), Device::open(&Selector::Gpu)?] {
        let mut output = Buffer::zeroed(SAMPLES as usize);
        device.launch(SAMPLES, cosines::call(Vec3::new(0.6, 0.0, -0.8), &mut output))?;
        let mean = output.read()?.iter().sum::<f32>() / SAMPLES as f32;
        println!("{}: {mean}", device.name());
        assert!((mean - 2.0 / 3.0).abs() < 1e-3);
    }
    Ok(())
}
