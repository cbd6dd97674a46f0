//! Runs the `gather` method for unscattered light.

use std::f64::consts::{FRAC_PI_2, PI};
use std::ops::Range;

use glam::Vec2;
use raywarp_kernel::Buffer;
use raywarp_runtime::Device;

use crate::error::Result;
use crate::kernels::gather::{Quadrature, RINGS, RefractionTable, Views, gather, open_sky};
use crate::kernels::scattered::ScatteredLight;
use crate::kernels::star::{TERMS, Visible};

/// The number of quadrature nodes in one panel of an integral across the atmosphere.
const AIR_NODES: u32 = 5;
/// The number of quadrature nodes in an integral across the open sky.
const SKY_NODES: u32 = 16;
/// The number of results from which a launch repays compiling its kernel for a CPU's SIMD lanes.
const MIN_VALUES_FOR_SIMD: usize = 1 << 16;

/// The nodes and weights of Gauss-Legendre quadrature on 0..1, found by Newton's method.
fn gauss(count: u32) -> impl Iterator<Item = (f64, f64)> {
    let order = f64::from(count);
    (0..count).map(move |index| {
        let (mut x, mut slope) = ((PI * (f64::from(index) + 0.75) / (order + 0.5)).cos(), 0.0);
        for _ in 0..6 {
            let next = |(lower, value): (f64, f64), n: f64| {
                (value, ((2.0 * n - 1.0) * x * value - (n - 1.0) * lower) / n)
            };
            let (lower, value) = (2..=count).map(f64::from).fold((1.0, x), next);
            slope = order * (x * value - lower) / (x * x - 1.0);
            x -= value / slope;
        }
        (0.5 * (1.0 - x), 1.0 / ((1.0 - x * x) * slope * slope))
    })
}

/// Gauss-Legendre quadrature after the substitution (1 - cos πx) / 2, which removes a square-root singularity at either
/// end.
fn clustered(count: u32) -> impl Iterator<Item = Vec2> {
    gauss(count).map(|(x, weight)| {
        Vec2::new((FRAC_PI_2 * x).sin().powi(2) as f32, (weight * FRAC_PI_2 * (PI * x).sin()) as f32)
    })
}

fn quadrature() -> Quadrature {
    let nodes = Vec::from_iter(gauss(48).map(|(x, weight)| ((FRAC_PI_2 * x).sin_cos(), FRAC_PI_2 * weight)));
    let entry = |index: u32| {
        let ratio = 1.0 - (f64::from(index % RINGS) / f64::from(RINGS - 1)).powi(2);
        let mut moments = [0.0; TERMS + 2];
        for &((sin, cos), weight) in &nodes {
            let root = (1.0 - ratio * sin * sin).sqrt();
            // A ring that leaves the disc is integrated in u, where sin t = √w sin u.
            let (mu, measure) = if index < RINGS { (root, weight) } else { (cos, weight * cos / root) };
            moments
                .iter_mut()
                .zip(0..TERMS as i32)
                .for_each(|(moment, power)| *moment += measure * mu.powi(power));
        }
        moments.map(|moment| moment as f32)
    };
    Quadrature {
        rings: (0..2 * RINGS).map(entry).collect(),
        air: gauss(AIR_NODES).map(|(x, weight)| Vec2::new(x as f32, weight as f32)).collect(),
        sky: clustered(SKY_NODES).collect(),
    }
}

/// The views from the cells of some screens, which do not depend on the wavelength.
pub struct Observers {
    quadrature: Quadrature,
    pub views: Views,
    /// The part of the star that is clear of the air.
    pub sky: Buffer<Visible>,
    /// The last result. Fresh memory for each would take longer than computing it.
    fractions: Buffer<f32>,
}

impl Observers {
    pub fn new(device: &Device, views: Views) -> Result<Self> {
        let (quadrature, mut sky) = (quadrature(), Buffer::zeroed(views.starts.len() - 1));
        device.launch(super::launch(sky.len()), open_sky::call(&quadrature, &views, &mut sky))?;
        Ok(Self { quadrature, views, sky, fractions: Buffer::zeroed(0) })
    }

    /// Starts to compute the light for each of `bands` and each cell, and reports the fraction that is done to `progress`.
    pub fn gather(
        &mut self,
        device: &Device,
        refraction_table: &RefractionTable,
        scattered_light: &ScatteredLight,
        bands: Range<usize>,
        progress: impl super::Progress,
    ) -> Result<()> {
        let (fractions, count) = (&mut self.fractions, bands.len() * self.sky.len());
        if fractions.len() != count {
            *fractions = Buffer::zeroed(count);
        }
        let device = if fractions.len() < MIN_VALUES_FOR_SIMD { device } else { &device.widest() };
        let launch = super::reporting(fractions.len(), progress).cost(1.0);
        device.launch(
            launch,
            gather::call(
                &self.quadrature,
                refraction_table,
                scattered_light,
                &self.views,
                &self.sky,
                bands.start as u32,
                fractions,
            ),
        )?;
        Ok(())
    }

    /// Waits for the last [`Self::gather`], and replaces `values` by its result.
    pub fn fetch(&self, values: &mut Vec<f32>) -> Result<()> {
        Ok(self.fractions.read_into(values)?)
    }
}
