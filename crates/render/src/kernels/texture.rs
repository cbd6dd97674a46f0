//! Textures, filtered in software so that every device gives the same values.

use std::collections::BTreeSet;

use glam::{Affine2, UVec2, Vec2, Vec3};
use rayon::prelude::*;
use raywarp_kernel::{Bindings, Data, Spec, Table};
use raywarp_scene::{Encoding, Image, Interpolation, Pixels, Scene, Texture, Wrap, srgb_to_linear};

// The flags of a texture. A constant has none.
const CHECKERBOARD: u32 = 1 << 0;
/// Texels of one word, with red in the low byte.
const RGB_BYTES: u32 = 1 << 1;
/// Four texels to a word, with the first in the low byte.
const GREY_BYTES: u32 = 1 << 2;
const RGB_FLOATS: u32 = 1 << 3;
const GREY_FLOATS: u32 = 1 << 4;
const IMAGE: u32 = RGB_BYTES | GREY_BYTES | RGB_FLOATS | GREY_FLOATS;
const LINEAR_BYTES: u32 = 1 << 5;
const NEAREST: u32 = 1 << 6;
const MIRROR: u32 = 1 << 7;
const CLAMP: u32 = 1 << 8;

/// The words before the first image: the values of the 256 sRGB bytes, then of the linear ones.
const BYTE_VALUES: usize = 512;

#[derive(Clone, Copy, Debug, Default, Data)]
struct Record {
    flags: u32,
    /// The image's first word.
    start: u32,
    size: UVec2,
    /// The columns of the affine map from the surface's uv.
    to_uv: [Vec2; 3],
    colors: [Vec3; 2],
}

/// The textures of a scene, under the scene's own ids.
#[derive(Debug, Bindings)]
pub struct Textures {
    records: Table<Record>,
    words: Table<u32>,
    /// Every flag that some texture has. A shader holds no code for the others.
    present: Spec<u32>,
}

/// A texture around a point.
#[derive(Clone, Copy, Debug)]
pub struct Lookup {
    /// The linear colour.
    pub color: Vec3,
    /// The derivatives of its luminance by the surface's uv, which only bilinear images have.
    pub slope: Vec2,
}

/// The two texels around a coordinate, along one axis.
struct Span {
    first: u32,
    second: u32,
    /// The weight of the second.
    weight: f32,
    /// The weight's derivative by the position in texels.
    slope: f32,
}

/// The CIE luminance of a linear colour, which is how a texture gives a scalar.
#[inline]
pub fn luminance(color: Vec3) -> f32 {
    color.dot(Vec3::new(0.212671, 0.715160, 0.072169))
}

/// `x - floor(x)`, without the library call that `floor` is on baseline x86-64. It is always in `[0, 1]`.
#[inline]
fn fraction(x: f32) -> f32 {
    // From 2^23 on, every float is whole.
    let signed = if x.abs() < 8388608.0 { x - (x as i32) as f32 } else { 0.0 };
    if signed < 0.0 { signed + 1.0 } else { signed }
}

impl Textures {
    /// The linear colour of a texture at a surface's `uv`.
    #[inline]
    pub fn evaluate(&self, texture: u32, uv: Vec2) -> Vec3 {
        self.look_up(texture, uv).color
    }

    /// The colour of a texture at a surface's `uv`, and its slope there.
    #[inline]
    pub fn look_up(&self, texture: u32, uv: Vec2) -> Lookup {
        let record = &self.records[texture as usize];
        let uv = record.to_uv[0] * uv.x + record.to_uv[1] * uv.y + record.to_uv[2];
        if self.has(record.flags, IMAGE) {
            return self.filter(record, uv);
        }
        let odd = self.has(record.flags, CHECKERBOARD) && (fraction(uv.x) > 0.5) != (fraction(uv.y) > 0.5);
        Lookup { color: if odd { record.colors[1] } else { record.colors[0] }, slope: Vec2::ZERO }
    }

    #[inline]
    fn has(&self, flags: u32, any_of: u32) -> bool {
        self.present.0 & any_of != 0 && flags & any_of != 0
    }

    #[inline]
    fn filter(&self, record: &Record, uv: Vec2) -> Lookup {
        let x = self.span(record.flags, uv.x, record.size.x);
        let y = self.span(record.flags, uv.y, record.size.y);
        let (top, bottom) = (y.first * record.size.x, y.second * record.size.x);
        let [top_left, top_right, bottom_left, bottom_right] =
            self.texels(record, [top + x.first, top + x.second, bottom + x.first, bottom + x.second]);
        let (along_top, along_bottom) = (top_right - top_left, bottom_right - bottom_left);
        let above = top_left + along_top * x.weight;
        let down = bottom_left + along_bottom * x.weight - above;
        let across = along_top + (along_bottom - along_top) * y.weight;
        let slope = Vec2::new(luminance(across) * x.slope, luminance(down) * y.slope);
        // Mitsuba scales by the size after the transform, which matters where an oblong image is turned.
        let slope = Vec2::new(record.to_uv[0].dot(slope), record.to_uv[1].dot(slope)) * record.size.as_vec2();
        Lookup { color: above + down * y.weight, slope }
    }

    /// Wraps the coordinate rather than the texels' indices, which saves four integer divisions.
    #[inline]
    fn span(&self, flags: u32, coordinate: f32, size: u32) -> Span {
        let (inside, slope) = if self.has(flags, CLAMP) {
            (if coordinate > 0.0 { coordinate.min(1.0) } else { 0.0 }, 1.0)
        } else if self.has(flags, MIRROR) {
            let twice = 2.0 * fraction(0.5 * coordinate);
            if twice > 1.0 { (2.0 - twice, -1.0) } else { (twice, 1.0) }
        } else {
            (fraction(coordinate), 1.0)
        };
        let (position, last) = (inside * size as f32, size - 1);
        if self.has(flags, NEAREST) {
            let index = (position as u32).min(last);
            return Span { first: index, second: index, weight: 0.0, slope: 0.0 };
        }
        let next = ((position + 0.5) as u32).min(size);
        let (before, after) = if self.has(flags, CLAMP | MIRROR) { (0, last) } else { (last, 0) };
        Span {
            first: if next == 0 { before } else { next - 1 },
            second: if next == size { after } else { next },
            weight: position + 0.5 - next as f32,
            slope,
        }
    }

    /// With no branch between the four loads, their latencies overlap.
    #[inline]
    fn texels(&self, record: &Record, indices: [u32; 4]) -> [Vec3; 4] {
        let (flags, start) = (record.flags, record.start);
        let values = if self.has(flags, LINEAR_BYTES) { 256 } else { 0 };
        if self.has(flags, RGB_BYTES) {
            indices.map(|index| {
                let word = self.words[(start + index) as usize];
                Vec3::new(
                    self.byte(values, word),
                    self.byte(values, word >> 8),
                    self.byte(values, word >> 16),
                )
            })
        } else if self.has(flags, GREY_BYTES) {
            indices.map(|index| {
                Vec3::splat(self.byte(values, self.words[(start + index / 4) as usize] >> (index % 4 * 8)))
            })
        } else if self.has(flags, RGB_FLOATS) {
            indices.map(|index| {
                let red = start + 3 * index;
                Vec3::new(self.float(red), self.float(red + 1), self.float(red + 2))
            })
        } else if self.has(flags, GREY_FLOATS) {
            indices.map(|index| Vec3::splat(self.float(start + index)))
        } else {
            [Vec3::ZERO; 4]
        }
    }

    /// The entry for a word's low byte in the table that starts at `values`.
    #[inline]
    fn byte(&self, values: u32, word: u32) -> f32 {
        self.float(values + (word & 255))
    }

    #[inline]
    fn float(&self, index: u32) -> f32 {
        f32::from_bits(self.words[index as usize])
    }
}

/// The images of a scene's textures are too large to index with 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the scene's textures are past the limit of 16 GiB in all and 2^32 texels each")]
pub struct TexturesTooLarge;

impl Textures {
    /// Prepares the textures of a valid scene.
    ///
    /// # Errors
    /// If their images take more than 16 GiB.
    pub fn new(scene: &Scene) -> Result<Self, TexturesTooLarge> {
        let used = BTreeSet::from_iter(scene.textures.iter().filter_map(|texture| match texture {
            Texture::Image { image, .. } => Some(*image),
            _ => None,
        }));
        let mut places = vec![0..0; scene.images.len()];
        let mut end = BYTE_VALUES;
        for &id in &used {
            places[id.index()] = end..end + word_count(&scene[id])?;
            end = places[id.index()].end;
        }
        u32::try_from(end).map_err(|_| TexturesTooLarge)?;

        let mut words = vec![0; end];
        for byte in 0..256 {
            let value = byte as f32 / 255.0;
            (words[byte], words[256 + byte]) = (srgb_to_linear(value).to_bits(), value.to_bits());
        }
        for &id in &used {
            pack(&scene[id], &mut words[places[id.index()].clone()]);
        }

        let columns = |map: Affine2| [map.matrix2.x_axis, map.matrix2.y_axis, map.translation];
        let records = Table::from_iter(scene.textures.iter().map(|texture| match *texture {
            Texture::Constant(color) => Record { colors: [color; 2], ..Record::default() },
            Texture::Checkerboard { color0, color1, to_uv } => Record {
                flags: CHECKERBOARD,
                to_uv: columns(to_uv),
                colors: [color0, color1],
                ..Record::default()
            },
            Texture::Image { image, to_uv, interpolation, wrap } => Record {
                flags: image_flags(&scene[image], interpolation, wrap),
                start: places[image.index()].start as u32,
                size: UVec2::new(scene[image].width, scene[image].height),
                to_uv: columns(to_uv),
                ..Record::default()
            },
            _ => unreachable!("the renderer refuses {texture:?}"),
        }));
        let present = Spec(records.iter().fold(0, |all, record| all | record.flags));
        Ok(Self { records, words: words.into(), present })
    }
}

fn image_flags(image: &Image, interpolation: Interpolation, wrap: Wrap) -> u32 {
    let (bytes, floats) =
        if image.channels == 1 { (GREY_BYTES, GREY_FLOATS) } else { (RGB_BYTES, RGB_FLOATS) };
    let format = match image.pixels {
        Pixels::U8(_, Encoding::Srgb) => bytes,
        Pixels::U8(_, Encoding::Linear) => bytes | LINEAR_BYTES,
        Pixels::F32(_) => floats,
    };
    let filter = match interpolation {
        Interpolation::Nearest => NEAREST,
        Interpolation::Bilinear => 0,
    };
    let edge = match wrap {
        Wrap::Repeat => 0,
        Wrap::Mirror => MIRROR,
        Wrap::Clamp | Wrap::Black => CLAMP,
    };
    format | filter | edge
}

fn bytes_in_a_word(image: &Image) -> usize {
    if image.channels == 1 { 4 } else { 3 }
}

fn word_count(image: &Image) -> Result<usize, TexturesTooLarge> {
    image.width.checked_mul(image.height).ok_or(TexturesTooLarge)?;
    Ok(match &image.pixels {
        Pixels::U8(bytes, _) => bytes.len().div_ceil(bytes_in_a_word(image)),
        Pixels::F32(values) => values.len(),
    })
}

fn pack(image: &Image, words: &mut [u32]) {
    let words = words.par_iter_mut().with_min_len(1 << 14);
    match &image.pixels {
        Pixels::U8(bytes, _) => {
            words.zip(bytes.par_chunks(bytes_in_a_word(image))).for_each(|(word, bytes)| {
                *word = match *bytes {
                    [r, g, b] => u32::from_le_bytes([r, g, b, 0]),
                    _ => bytes.iter().rfold(0, |high, &byte| high << 8 | u32::from(byte)),
                };
            })
        }
        Pixels::F32(values) => words.zip(values).for_each(|(word, value)| *word = value.to_bits()),
    }
}
