//! Packs the images and the meshes' attributes into one table of words, on the host.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use rayon::prelude::*;
use raywarp_scene::{
    Channel, Encoding, Image, ImageId, ImageSampler, Pixels, Scene, Texture, srgb_to_linear,
};

use super::{GREY_BYTES, GREY_FLOATS, LINEAR_BYTES, RGB_BYTES, RGB_FLOATS, attribute};

/// The number of words before the first image. They hold the values of the 256 sRGB bytes, and then of the 256 linear bytes.
const BYTE_VALUES: usize = 512;

/// The images of a scene's textures are too large to index with 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the scene's textures are past the limit of 16 GiB in all and 2^32 texels each")]
pub struct TexturesTooLarge;

/// The channels that a texture reads of an image. A single channel is stored as a grey image of its own,
/// which takes a quarter of the memory traffic and no code to pick it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Channels {
    image: ImageId,
    range: Range<usize>,
}

impl Channels {
    /// The channels that `sampler` reads, or `None` if it reads an alpha that the image lacks.
    fn of(scene: &Scene, sampler: &ImageSampler) -> Option<Self> {
        let range = match (sampler.channel, scene[sampler.image].channels) {
            (Channel::Alpha, 4) => 3..4,
            (Channel::Alpha, _) => return None,
            (_, 1) | (Channel::Red, _) => 0..1,
            (Channel::Green, _) => 1..2,
            (Channel::Blue, _) => 2..3,
            (Channel::Rgb, _) => 0..3,
        };
        Some(Self { image: sampler.image, range })
    }

    fn format(&self, image: &Image) -> u32 {
        let (bytes, floats) =
            if self.range.len() == 1 { (GREY_BYTES, GREY_FLOATS) } else { (RGB_BYTES, RGB_FLOATS) };
        match image.pixels {
            Pixels::U8(_, Encoding::Srgb) if self.range.start < 3 => bytes,
            Pixels::U8(..) => bytes | LINEAR_BYTES,
            Pixels::F32(_) => floats,
        }
    }

    fn word_count(&self, image: &Image) -> Result<usize, TexturesTooLarge> {
        let texels = image.width.checked_mul(image.height).ok_or(TexturesTooLarge)? as usize;
        Ok(match (&image.pixels, self.range.len()) {
            (Pixels::U8(..), 1) => texels.div_ceil(4),
            (Pixels::U8(..), _) => texels,
            (Pixels::F32(_), count) => texels * count,
        })
    }

    fn pack(&self, image: &Image, words: &mut [u32]) {
        const GRAIN: usize = 1 << 14;
        let (stride, first, count) = (image.channels as usize, self.range.start, self.range.len());
        match &image.pixels {
            Pixels::U8(bytes, _) if count == 3 => {
                let pairs = words.par_iter_mut().zip(bytes.par_chunks(stride)).with_min_len(GRAIN);
                pairs.for_each(|(word, texel)| *word = u32::from_le_bytes([texel[0], texel[1], texel[2], 0]));
            }
            Pixels::U8(bytes, _) => {
                let pairs = words.par_iter_mut().zip(bytes.par_chunks(4 * stride)).with_min_len(GRAIN);
                pairs.for_each(|(word, texels)| {
                    *word = texels.chunks(stride).rfold(0, |high, texel| high << 8 | u32::from(texel[first]));
                });
            }
            Pixels::F32(values) => {
                let pairs = words.par_chunks_mut(count).zip(values.par_chunks(stride)).with_min_len(GRAIN);
                pairs.for_each(|(words, texel)| {
                    words.iter_mut().zip(&texel[first..]).for_each(|(word, value)| *word = value.to_bits());
                });
            }
        }
    }
}

/// The size of the scene's [`Atlas`] in bytes.
pub(crate) fn memory(scene: &Scene) -> u64 {
    let samplers = scene.textures.iter().filter_map(Texture::sampler);
    let used: HashSet<_> = samplers.filter_map(|sampler| Channels::of(scene, &sampler)).collect();
    let images = used.iter().map(|channels| channels.word_count(&scene[channels.image]).unwrap_or(1 << 32));
    4 * (images.sum::<usize>() + attribute::word_count(scene)) as u64
}

/// All that the scene's textures read of its images and meshes.
pub(super) struct Atlas {
    pub words: Vec<u32>,
    /// The index of the first word of the meshes' attributes.
    pub attributes: u32,
    places: HashMap<Channels, Range<usize>>,
}

impl Atlas {
    pub fn new(scene: &Scene) -> Result<Self, TexturesTooLarge> {
        let (mut places, mut end) = (HashMap::new(), BYTE_VALUES);
        for sampler in scene.textures.iter().filter_map(Texture::sampler) {
            if let Some(channels) =
                Channels::of(scene, &sampler).filter(|channels| !places.contains_key(channels))
            {
                let start = end;
                end += channels.word_count(&scene[channels.image])?;
                places.insert(channels, start..end);
            }
        }
        let length = u32::try_from(end + attribute::word_count(scene)).map_err(|_| TexturesTooLarge)?;

        let mut words = vec![0; length as usize];
        for byte in 0..256 {
            let value = byte as f32 / 255.0;
            (words[byte], words[256 + byte]) = (srgb_to_linear(value).to_bits(), value.to_bits());
        }
        for (channels, place) in &places {
            channels.pack(&scene[channels.image], &mut words[place.clone()]);
        }
        words.truncate(end);
        attribute::pack(scene, &mut words);
        Ok(Self { words, attributes: end as u32, places })
    }

    /// The first word and the format of what `sampler` reads, unless that is an alpha that the image lacks.
    pub fn place(&self, scene: &Scene, sampler: &ImageSampler) -> Option<(u32, u32)> {
        let channels = Channels::of(scene, sampler)?;
        Some((self.places[&channels].start as u32, channels.format(&scene[channels.image])))
    }
}
