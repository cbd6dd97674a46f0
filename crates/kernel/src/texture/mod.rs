//! Textures: images that a GPU filters and converts in hardware, and the CPU in software.

mod format;
mod layout;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use glam::{UVec2, UVec3, Vec2, Vec3, Vec4};

pub use self::format::Format;
pub use self::layout::{Filter, Sampler, TextureLayout, Wrap};
use crate::host::{Argument, Arguments, Mirrors, Storage, StorageMut, TransferError};
use crate::{Bindings, Buffer, Cell, Spec};

/// The most texels along an axis. A GPU may allow fewer: each has at least 8,192 in 2D and 2,048 in 3D.
const LARGEST_SIDE: u32 = 1 << 16;

/// Why a texture could not be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TextureError {
    /// A side is 0, or too long.
    #[error("a texture has from 1 to {LARGEST_SIDE} texels along each axis, not {0}")]
    Size(UVec3),
    /// The contents do not fill the texture.
    #[error("the texture takes {expected} {unit}, but {given} were given")]
    Length {
        /// How many it takes.
        expected: usize,
        /// How many were given.
        given: usize,
        /// Texels or bytes.
        unit: &'static str,
    },
}

/// The texels of a [`Texture`] or a [`Texture3d`]. Like a [`Buffer`]'s contents, they stay on the device that last wrote
/// them.
#[derive(Debug)]
pub struct Texels {
    layout: TextureLayout,
    words: Buffer<u32>,
}

impl Texels {
    /// Texels whose bytes are all zero.
    pub fn zeroed(layout: TextureLayout) -> Result<Self, TextureError> {
        if layout.size.min_element() == 0 || layout.size.max_element() > LARGEST_SIDE {
            return Err(TextureError::Size(layout.size));
        }
        let layout =
            TextureLayout { levels: layout.levels.clamp(1, layout.size.max_element().ilog2() + 1), ..layout };
        Ok(Self { layout, words: Buffer::zeroed(layout.level_start(layout.levels)) })
    }

    /// All of the texture but its texels.
    pub fn layout(&self) -> TextureLayout {
        self.layout
    }

    /// The same texture with these `words`, which were made from `given` things of a `unit`, `per_texel` for each texel.
    fn filled(
        self,
        words: impl Iterator<Item = u32>,
        given: usize,
        unit: &'static str,
        per_texel: usize,
    ) -> Result<Self, TextureError> {
        let expected = self.words.len() / self.layout.format.words() * per_texel;
        if given != expected {
            return Err(TextureError::Length { expected, given, unit });
        }
        Ok(Self { words: words.collect(), ..self })
    }

    /// The same texture with every mip level, each the box-filtered half of the one before.
    fn with_mipmaps(self) -> Result<Self, TransferError> {
        let layout = TextureLayout { levels: self.layout.size.max_element().ilog2() + 1, ..self.layout };
        let (halving, mut words) =
            (TextureLayout { sampler: Sampler::default(), ..layout }, self.words.into_vec()?);
        words.truncate(layout.level_start(1));
        for level in 1..layout.levels {
            let size = layout.level_size(level);
            for at in every_texel(size) {
                let value =
                    halving.sample((at.as_vec3() + 0.5) / size.as_vec3(), (level - 1) as f32, |position| {
                        words[position]
                    });
                words.extend(&layout.format.encode(value)[..layout.format.words()]);
            }
        }
        Ok(Self { layout, words: words.into() })
    }

    /// Reads the words within a kernel, whose launch fails if they cannot be had.
    #[inline]
    fn reader(&self) -> impl Fn(usize) -> u32 {
        let words = self.words.read().unwrap_or_else(|error| panic!("{error}"));
        move |position| words[position]
    }

    #[inline]
    #[track_caller]
    fn load(&self, at: UVec3) -> Vec4 {
        assert!(at.cmplt(self.layout.size).all(), "the texel is outside the texture");
        self.layout.load(at, self.reader())
    }
}

fn every_texel(size: UVec3) -> impl Iterator<Item = UVec3> {
    (0..size.z)
        .flat_map(move |z| (0..size.y).flat_map(move |y| (0..size.x).map(move |x| UVec3::new(x, y, z))))
}

/// A texture is bound as a buffer of its words, so that the code which hands on a launch's buffers hands it on too.
impl Storage for Texels {
    fn elements(&self) -> usize {
        self.words.len()
    }

    fn element_words(&self) -> usize {
        1
    }

    fn is_zeroed(&self) -> bool {
        self.words.is_zeroed()
    }

    fn encode(&self, first: usize, words: &mut [u32]) -> Result<(), TransferError> {
        self.words.encode(first, words)
    }

    fn mirrors(&self) -> &Mirrors {
        self.words.mirrors()
    }

    fn as_texture(&self) -> Option<TextureLayout> {
        Some(self.layout)
    }
}

impl StorageMut for Texels {
    fn keep_only(&mut self, device: u64) {
        self.words.keep_only(device);
    }
}

/// Defines a texture type whose sizes are `$size` and whose points are `$point`. `$widen` gives both a third component.
macro_rules! texture {
    ($(#[$doc:meta])* $name:ident, $size:ty, $point:ty, $is_volume:literal, $widen:expr, $widen_point:expr) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name(Texels);

        impl $name {
            /// A texture whose bytes are all zero. It takes no memory until it is used.
            pub fn zeroed(size: $size, format: Format) -> Result<Self, TextureError> {
                let (size, sampler) = ($widen(size, 1), Sampler::default());
                Texels::zeroed(TextureLayout { size, is_volume: $is_volume, levels: 1, format, sampler }).map(Self)
            }

            /// A texture of these values, rounded to `format`. They come row by row, from the coordinate 0 on.
            pub fn from_texels(size: $size, format: Format, texels: &[Vec4]) -> Result<Self, TextureError> {
                let words = texels.iter().flat_map(|&texel| format.encode(texel).into_iter().take(format.words()));
                Self::zeroed(size, format)?.0.filled(words, texels.len(), "texels", 1).map(Self)
            }

            /// A texture of bytes that are already in `format`, with no padding between rows.
            pub fn from_bytes(size: $size, format: Format, bytes: &[u8]) -> Result<Self, TextureError> {
                let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
                Self::zeroed(size, format)?.0.filled(words, bytes.len(), "bytes", 4 * format.words()).map(Self)
            }

            /// Sets how it is sampled. Unless set, that is linearly, and clamped at the edges.
            pub fn with_sampler(mut self, sampler: Sampler) -> Self {
                self.0.layout.sampler = sampler;
                self
            }

            /// Adds every mip level, computed on the host from level 0.
            pub fn with_mipmaps(self) -> Result<Self, TransferError> {
                self.0.with_mipmaps().map(Self)
            }

            /// The texels of level 0, once every launch that writes them has finished.
            pub fn read(&self) -> Result<Vec<Vec4>, TransferError> {
                let (layout, words) = (self.0.layout, self.0.words.read()?);
                Ok(every_texel(layout.size).map(|at| layout.load(at, |position| words[position])).collect())
            }

            /// The bytes of level 0, likewise.
            pub fn read_bytes(&self) -> Result<Vec<u8>, TransferError> {
                let words = &self.0.words.read()?[..self.0.layout.level_start(1)];
                Ok(words.iter().flat_map(|word| word.to_le_bytes()).collect())
            }

            /// The texels along each axis.
            #[inline]
            pub fn size(&self) -> $size {
                <$size>::from_slice(&self.0.layout.size.to_array())
            }

            /// The texel at these whole coordinates.
            ///
            /// # Panics
            /// If it is outside the texture. On every device the launch then fails.
            #[inline]
            #[track_caller]
            pub fn load(&self, at: $size) -> Vec4 {
                self.0.load($widen(at, 0))
            }

            /// The filtered value at a point whose coordinates run from 0 to 1 across the texture.
            #[inline]
            pub fn sample(&self, point: $point) -> Vec4 {
                self.sample_level(point, 0.0)
            }

            /// Like [`Self::sample`], at a mip level, which may be fractional.
            #[inline]
            pub fn sample_level(&self, point: $point, level: f32) -> Vec4 {
                self.0.layout.sample($widen_point(point, 0.5), level, self.0.reader())
            }
        }

        impl Bindings for $name {
            fn bind<'a>(&'a self, arguments: &mut Arguments<'a>) {
                arguments.buffer(Argument::Read(&self.0));
                // This is the position of its kind among the IR's.
                arguments.value(Spec(u32::from($is_volume) + 2 * u32::from(self.0.layout.sampler.filter == Filter::Linear)));
                arguments.value(self.size());
            }
        }

        impl AsRef<Texels> for $name {
            fn as_ref(&self) -> &Texels {
                &self.0
            }
        }

        impl TryFrom<Texels> for $name {
            type Error = Texels;

            /// Fails if the texels have another number of dimensions.
            fn try_from(texels: Texels) -> Result<Self, Texels> {
                if texels.layout.is_volume == $is_volume { Ok(Self(texels)) } else { Err(texels) }
            }
        }
    };
}

texture! {
    /// An image that kernels sample (`&Texture`, also as a field) or write ([`&StorageTexture`](StorageTexture)).
    Texture, UVec2, Vec2, false, UVec2::extend, Vec2::extend
}

texture! {
    /// A volume that kernels sample. It may be a field of a `#[derive(Bindings)]` struct.
    Texture3d, UVec3, Vec3, true, |size, _| size, |point, _| point
}

/// A [`Texture`] as a kernel writes it. For a parameter `&StorageTexture` the host passes a `&mut Texture`.
///
/// No GPU writes the sRGB formats. Mip levels other than 0 are left as they were.
#[derive(Clone, Copy, Debug)]
pub struct StorageTexture<'a> {
    layout: TextureLayout,
    words: &'a [AtomicU32],
}

impl<'a> StorageTexture<'a> {
    /// Lends a texture to a kernel that rustc compiled.
    pub fn new(texture: &'a mut Texture) -> Result<Self, TransferError> {
        Ok(Self { layout: texture.0.layout, words: Cell::share(texture.0.words.write()?) })
    }

    /// Appends a texture to the arguments of a compiled kernel.
    #[doc(hidden)]
    pub fn bind(texture: &'a mut Texture, arguments: &mut Arguments<'a>) {
        let (size, format) = (texture.size(), texture.0.layout.format);
        arguments.buffer(Argument::Cells(&mut texture.0));
        arguments.value(Spec(format.storage_kind()));
        arguments.value(size);
    }

    /// The texels along each axis.
    #[inline]
    pub fn size(&self) -> UVec2 {
        self.layout.size.truncate()
    }

    /// Writes the texel at these whole coordinates, rounded to the texture's format.
    ///
    /// # Panics
    /// If it is outside the texture. On every device the launch then fails.
    #[inline]
    #[track_caller]
    pub fn store(&self, at: UVec2, value: Vec4) {
        assert!(at.cmplt(self.size()).all(), "the texel is outside the texture");
        self.layout.store(at.extend(0), value, |position, word| self.words[position].store(word, Relaxed));
    }
}
