//! What has been rendered so far, at the size of the window.

use std::ops::Range;

use rayon::prelude::*;
use raywarp::image::Tone;
use raywarp::scene::Image;
use raywarp::scene::glam::{UVec2, Vec3};

/// A picture for the window to show.
#[derive(Clone, Default)]
pub struct Frame {
    pub size: UVec2,
    /// The pixels as 0x00RRGGBB, with the top row first.
    pub pixels: Vec<u32>,
    /// The number of samples that every pixel has. It is 0 while some pixels are coarse.
    pub spp: u32,
}

/// A frame, and the radiance that it shows.
#[derive(Default)]
pub struct Picture {
    pub frame: Frame,
    radiance: Vec<[f32; 3]>,
    tone: Tone,
}

impl Picture {
    /// Changes the size, after which all of it must be painted.
    pub fn resize(&mut self, size: UVec2) {
        let pixels = size.x as usize * size.y as usize;
        self.frame.size = size;
        self.frame.pixels.resize(pixels, 0);
        self.radiance.resize(pixels, [0.0; 3]);
    }

    pub fn tone(&self) -> Tone {
        self.tone
    }

    /// Changes the tone mapping, and applies it to the radiance so far.
    pub fn set_tone(&mut self, tone: Tone) {
        self.tone = tone;
        let pixels = self.frame.pixels.par_iter_mut().zip(&self.radiance);
        pixels.for_each(|(pixel, &radiance)| *pixel = pack(tone, radiance));
    }

    /// Linear RGB, with the top row first.
    pub fn radiance(&self) -> &[f32] {
        self.radiance.as_flattened()
    }

    /// Paints `band`, which holds the `rows` of an image `height` pixels high, scaled as that image would be to fill
    /// the frame.
    pub fn paint(&mut self, band: &Image, rows: Range<u32>, height: u32) {
        let (size, tone, rgb) = (self.frame.size, self.tone, band.to_rgb());
        let radiance = rgb.as_chunks().0;
        let pixels: Vec<u32> = radiance.par_iter().map(|&radiance| pack(tone, radiance)).collect();
        let columns = Vec::from_iter((0..size.x).map(|x| nearest(x, size.x, band.width)));
        let width = size.x as usize;
        let lines = self.frame.pixels.chunks_mut(width).zip(self.radiance.chunks_mut(width));
        for (y, (pixel_line, radiance_line)) in (0..).zip(lines) {
            let row = nearest(y, size.y, height);
            if rows.contains(&row) {
                let start = (row - rows.start) as usize * band.width as usize;
                for (x, &column) in columns.iter().enumerate() {
                    let source = start + column as usize;
                    (pixel_line[x], radiance_line[x]) = (pixels[source], radiance[source]);
                }
            }
        }
    }
}

impl Frame {
    /// Scales the frame to fill `pixels`, an image of this `size`.
    pub fn fill(&self, pixels: &mut [u32], size: UVec2) {
        if self.size == size {
            return pixels.copy_from_slice(&self.pixels);
        }
        for (y, line) in (0..).zip(pixels.chunks_mut(size.x as usize)) {
            let start = nearest(y, size.y, self.size.y) as usize * self.size.x as usize;
            for (x, pixel) in (0..).zip(line) {
                *pixel =
                    self.pixels.get(start + nearest(x, size.x, self.size.x) as usize).copied().unwrap_or(0);
            }
        }
    }
}

/// Nearest-neighbour resampling: which of `others` cells holds the middle of cell `index` of `count`.
fn nearest(index: u32, count: u32, others: u32) -> u32 {
    ((2 * u64::from(index) + 1) * u64::from(others) / (2 * u64::from(count))) as u32
}

fn pack(tone: Tone, radiance: [f32; 3]) -> u32 {
    let [red, green, blue] = tone.to_srgb8(Vec3::from(radiance));
    u32::from_be_bytes([0, red, green, blue])
}
