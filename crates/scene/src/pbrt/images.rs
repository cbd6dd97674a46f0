//! Images, as pbrt reads them for textures and for lights.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::mem::take;
use std::path::Path;

use glam::{DVec3, Mat3, UVec2, Vec2, Vec3};
use rayon::prelude::*;
use raywarp_files as files;
use raywarp_files::{Location, Result};

use super::Builder;
use super::parameters::Parameter;
use super::texture::Role;
use crate::{Encoding, Image, ImageId, Pixels, Texture, TextureId};

/// What the reader knows of the images that it has requested.
#[derive(Default)]
pub struct Images {
    /// The images whose files hold floating-point values.
    high_range: HashSet<ImageId>,
    /// The float textures that read an image.
    pub scalars: Vec<TextureId>,
    /// The textures that read [`Self::PENDING`], and the image that each is to read.
    pub pending: Vec<(TextureId, Image)>,
    /// The result of [`Builder::light_colors`] for each image.
    for_lights: HashMap<ImageId, ImageId>,
}

impl Images {
    /// The id of a computed image, until the images from files have taken their ids.
    pub const PENDING: ImageId = ImageId(u32::MAX);

    pub fn is_low_range(&self, image: ImageId) -> bool {
        image != Self::PENDING && !self.high_range.contains(&image)
    }
}

impl Builder {
    /// Requests the image that a parameter names. pbrt honours `raw` only for a PNG file, and takes other 8-bit images
    /// for sRGB.
    pub(super) fn image(&mut self, filename: &Parameter, raw: bool, role: Role) -> Result<ImageId> {
        let path = self.sources.named_by(filename)?;
        let format = files::extension(&path);
        let encoding = if raw && format == "png" { Encoding::Linear } else { Encoding::Srgb };
        let has_alpha =
            role == Role::Float && (matches!(format.as_str(), "exr" | "qoi") || is_rgba_png(&path));
        let id = self.assets.image(path, encoding, &filename.at);
        if has_alpha {
            self.assets.images.keep_alpha(id);
        }
        if !matches!(format.as_str(), "png" | "jpg" | "jpeg" | "tga" | "bmp" | "gif" | "qoi") {
            self.images.high_range.insert(id);
        }
        Ok(id)
    }

    /// Completes the textures, once the files are loaded.
    pub(super) fn finish_images(&mut self) {
        for (id, image) in take(&mut self.images.pending) {
            let image = self.scene.add_image(image);
            if let Texture::Sampled(sampler) = &mut self.scene[id] {
                sampler.image = image;
            }
        }
        self.read_alpha_channels();
    }

    /// Makes each float texture read its image's alpha, if that is not all opaque. pbrt decodes it like a colour.
    fn read_alpha_channels(&mut self) {
        let mut alphas = HashMap::new();
        for &id in &self.images.scalars {
            let Texture::Sampled(mut sampler) = self.scene[id] else { continue };
            let image = &self.scene[sampler.image];
            if image.channels != 4 {
                continue;
            }
            sampler.image = *alphas.entry(sampler.image).or_insert_with_key(|&source| {
                let image = &self.scene[source];
                let pixels = match &image.pixels {
                    Pixels::U8(bytes, encoding) => Pixels::U8(fourths(bytes), *encoding),
                    Pixels::F32(values) => Pixels::F32(fourths(values)),
                };
                self.scene.add_image(Image { channels: 1, pixels, ..*image })
            });
            self.scene[id] = Texture::Sampled(sampler);
        }
    }

    /// A loaded image as a light needs it: with the sensor's white balance, and with no negative values.
    pub(super) fn light_colors(&mut self, id: ImageId) -> ImageId {
        let balance = self.white_balance();
        *self.images.for_lights.entry(id).or_insert_with(|| {
            let image = &self.scene[id];
            let is_negative =
                matches!(&image.pixels, Pixels::F32(values) if values.iter().any(|&value| value < 0.0));
            if balance == Mat3::IDENTITY && !is_negative {
                return id;
            }
            let balanced =
                image_from_fn(UVec2::new(image.width, image.height), |at| balance * image.texel(at.x, at.y));
            self.scene.add_image(balanced)
        })
    }
}

/// Whether a file is a PNG in RGBA. pbrt reads the alpha of no other kind of PNG, neither grey nor with a palette.
fn is_rgba_png(path: &Path) -> bool {
    let mut header = [0; 26];
    let is_read =
        files::open(&Location::file(path)).is_ok_and(|mut file| file.read_exact(&mut header).is_ok());
    is_read && matches!(header, [_, b'P', b'N', b'G', .., 6])
}

fn fourths<T: Copy>(values: &[T]) -> Vec<T> {
    values.as_chunks::<4>().0.iter().map(|pixel| pixel[3]).collect()
}

/// An image whose texels are given by `color`, made finite and not negative.
pub fn image_from_fn(size: UVec2, color: impl Fn(UVec2) -> Vec3 + Sync) -> Image {
    let mut values = vec![0.0; 3 * size.x as usize * size.y as usize];
    values.par_chunks_mut(3 * size.x as usize).enumerate().for_each(|(y, row)| {
        for (x, pixel) in (0..).zip(row.as_chunks_mut().0) {
            *pixel = color(UVec2::new(x, y as u32))
                .to_array()
                .map(|value| if value > 0.0 { value.min(f32::MAX) } else { 0.0 });
        }
    });
    Image { width: size.x, height: size.y, channels: 3, pixels: Pixels::F32(values) }
}

/// The mean over an image of its colour times `weight`, a function of the position in `[0, 1]²`.
pub fn weighted_mean(image: &Image, weight: impl Fn(Vec2) -> f32 + Sync) -> Vec3 {
    let size = UVec2::new(image.width, image.height);
    let weighted = |x, y| image.texel(x, y) * weight((UVec2::new(x, y).as_vec2() + 0.5) / size.as_vec2());
    let row = |y| (0..size.x).map(|x| weighted(x, y).as_dvec3()).sum::<DVec3>();
    // Rows are added in order, so that the result does not depend on the threads.
    let rows: Vec<_> = (0..size.y).into_par_iter().map(row).collect();
    (rows.iter().sum::<DVec3>() / size.as_dvec2().element_product()).as_vec3()
}
