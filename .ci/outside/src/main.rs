//! Plugs a type of its own into the library's kernel, and so estimates a cosine's mean on every device.

use std::sync::Arc;

use outside::{Integrand, evaluate};
use raywarp::kernel::glam::Vec3;
use raywarp::kernel::{Bindings, Buffer, Dyn, Linkable, kernels};
use raywarp::render::kernels::frame::Frame;
use raywarp::runtime::{Device, Selector};

kernels!(outside, raywarp::render::kernels);

const SAMPLES: u32 = 1024;

#[derive(Bindings, Linkable)]
struct Cosine {
    normal: Vec3,
}

impl Integrand for Cosine {
    fn value(&self, direction: Vec3) -> f32 {
        Frame::around(self.normal).to_world(direction).dot(self.normal)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let cosine = Dyn::<dyn Integrand>::new(Arc::new(Cosine { normal: Vec3::new(0.6, 0.0, -0.8) }));
    for device in [Device::cpu(), Device::interpreter(), Device::open(&Selector::Gpu)?] {
        let mut output = Buffer::zeroed(SAMPLES as usize);
        device.launch(SAMPLES, evaluate::call(&cosine, &mut output))?;
        let mean = output.read()?.iter().sum::<f32>() / SAMPLES as f32;
        println!("{}: {mean}", device.name());
        assert!((mean - 2.0 / 3.0).abs() < 1e-3);
    }
    Ok(())
}
