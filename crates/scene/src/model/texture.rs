//! Textures.

use glam::{Affine2, Affine3A, Vec3};

use super::{ImageId, Scene, TextureId, Volume};

/// A colour at each texture coordinate.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub enum Texture {
    /// The same value everywhere. A scalar has three equal channels.
    Constant(Vec3),
    /// An image over `[0, 1]²`, with (0, 0) at its top left corner and texel centres at
    /// `(i + 0.5) / size`. Texels are made linear before they are interpolated.
    Image {
        /// The texels.
        image: ImageId,
        /// The transform of the surface's uv, which comes before the look-up.
        to_uv: Affine2,
        /// How texels are interpolated.
        interpolation: Interpolation,
        /// What lies outside the image, on both axes.
        wrap: Wrap,
    },
    /// Two by two squares in each unit square.
    Checkerboard {
        /// The colour where `fract(u) > 0.5` and `fract(v) > 0.5` agree.
        color0: Vec3,
        /// The colour of the other squares.
        color1: Vec3,
        /// The transform of the surface's uv, which comes before the look-up.
        to_uv: Affine2,
    },
    /// An [`Image`](Self::Image), with every choice of how it is read.
    Sampled(ImageSampler),
    /// The mesh's vertex colours, interpolated. They are opaque white on a shape that has none.
    VertexColor(Channel),
    /// The mesh's [attribute](super::Mesh::attributes) with this number. It is 0 on a shape that lacks it, and
    /// cannot be emitted.
    Attribute(u32),
    /// The product of two textures, channel by channel.
    Product(TextureId, TextureId),
    /// `(1 - weight) * first + weight * second`, channel by channel. With a black and white
    /// [`Checkerboard`](Self::Checkerboard) for `weight`, it is a checkerboard of textures.
    Mix {
        /// The share of `second`. It is not clamped.
        weight: TextureId,
        /// The texture at weight 0.
        first: TextureId,
        /// The texture at weight 1.
        second: TextureId,
    },
    /// A function of another texture's value, after that is filtered.
    Map(TextureId, Function),
    /// A grid of voxels, at the point's place in the world.
    Volume(Volume),
    /// A texture whose first texture coordinates come from the point's place in the world.
    Projected {
        /// The texture that is projected.
        texture: TextureId,
        /// The transform from world space to the space of the mapping.
        to_local: Affine3A,
        /// The mapping from that space to uv.
        mapping: Mapping,
    },
}

/// Texture coordinates for each point in space. φ is the angle from +x towards +y, and θ that from +z.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Mapping {
    /// (x, y).
    Planar,
    /// (φ / 2π + 1/2, z), for φ from -π to π.
    Cylindrical,
    /// (θ / π, φ / 2π), for φ from 0 to 2π.
    Spherical,
}

/// An image, and how it is read.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct ImageSampler {
    /// The texels.
    pub image: ImageId,
    /// Which of the mesh's texture coordinates to use, counted from 0.
    pub uv_set: u32,
    /// The transform of those coordinates, which comes before the look-up.
    pub to_uv: Affine2,
    /// How texels are interpolated.
    pub interpolation: Interpolation,
    /// What lies outside the image, along u and along v.
    pub wrap: [Wrap; 2],
    /// The channels that are read.
    pub channel: Channel,
}

impl ImageSampler {
    /// The image's colour at the first texture coordinates, bilinear and tiled.
    pub fn new(image: ImageId) -> Self {
        Self {
            image,
            uv_set: 0,
            to_uv: Affine2::IDENTITY,
            interpolation: Interpolation::Bilinear,
            wrap: [Wrap::Repeat; 2],
            channel: Channel::Rgb,
        }
    }
}

/// A part of a colour with alpha. A single channel gives a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Channel {
    /// The colour, without its alpha.
    Rgb,
    /// The first channel.
    Red,
    /// The second channel.
    Green,
    /// The third channel.
    Blue,
    /// The fourth channel, or 1 where there is none.
    Alpha,
}

/// A function of a colour. All but [`Dot`](Self::Dot) treat each channel alone.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub enum Function {
    /// `scale * x + offset`.
    Affine {
        /// The factor.
        scale: Vec3,
        /// What is added to the product.
        offset: Vec3,
    },
    /// The nearest value from `min` to `max`.
    Clamp {
        /// The least value.
        min: f32,
        /// The greatest value, which is not below `min`.
        max: f32,
    },
    /// `x²`.
    Square,
    /// `√x`, or 0 for a negative x.
    SquareRoot,
    /// x to this positive power, or 0 for a negative x.
    Power(f32),
    /// 1 from this threshold on, and 0 below it.
    Step(f32),
    /// The scalar sum of the channels with these weights, such as a third each for their mean.
    Dot(Vec3),
    /// `2 √(x / (1 - x))`, for x clamped to `[0, 0.9999]`: the `k` at which a conductor whose `eta` is 1 reflects x at
    /// normal incidence.
    Extinction,
}

impl Function {
    /// `1 - x`.
    pub const INVERT: Self = Self::Affine { scale: Vec3::NEG_ONE, offset: Vec3::ONE };

    /// The function's value at `x`.
    pub fn apply(self, x: Vec3) -> Vec3 {
        match self {
            Self::Affine { scale, offset } => scale * x + offset,
            Self::Clamp { min, max } => x.max(Vec3::splat(min)).min(Vec3::splat(max)),
            Self::Square => x * x,
            Self::SquareRoot => x.max(Vec3::ZERO).map(f32::sqrt),
            Self::Power(exponent) => x.max(Vec3::ZERO).powf(exponent),
            Self::Step(threshold) => x.map(|x| f32::from(x >= threshold)),
            Self::Dot(weights) => Vec3::splat(x.dot(weights)),
            Self::Extinction => x.map(|x| x.clamp(0.0, 0.9999)).map(|x| 2.0 * (x / (1.0 - x)).sqrt()),
        }
    }
}

impl Texture {
    /// The textures that this one is computed from.
    pub fn children(&self) -> Vec<TextureId> {
        match *self {
            Self::Product(a, b) => vec![a, b],
            Self::Mix { weight, first, second } => vec![weight, first, second],
            Self::Map(input, _) | Self::Projected { texture: input, .. } => vec![input],
            Self::Constant(_)
            | Self::Image { .. }
            | Self::Checkerboard { .. }
            | Self::Sampled(_)
            | Self::Volume(_)
            | Self::Attribute(_)
            | Self::VertexColor(_) => Vec::new(),
        }
    }

    /// How this texture reads an image, if it does so itself.
    pub fn sampler(&self) -> Option<ImageSampler> {
        match *self {
            Self::Image { image, to_uv, interpolation, wrap } => {
                Some(ImageSampler { to_uv, interpolation, wrap: [wrap; 2], ..ImageSampler::new(image) })
            }
            Self::Sampled(sampler) => Some(sampler),
            _ => None,
        }
    }
}

impl Scene {
    /// Appends a [`Texture::Constant`] with three equal channels.
    pub fn add_scalar(&mut self, value: f32) -> TextureId {
        self.add_texture(Texture::Constant(Vec3::splat(value)))
    }

    /// The value of a valid texture, if it is computed from constants alone or multiplied by 0.
    pub fn constant(&self, texture: TextureId) -> Option<Vec3> {
        self.compute(texture, &|_| None)
    }

    /// Whether a valid texture depends on nothing but the first texture coordinates, as that of a light without a surface must.
    pub(crate) fn follows_uv(&self, texture: TextureId) -> bool {
        match self[texture] {
            Texture::VertexColor(_)
            | Texture::Attribute(_)
            | Texture::Volume(_)
            | Texture::Projected { .. } => false,
            Texture::Sampled(sampler) => sampler.uv_set == 0,
            other => other.children().into_iter().all(|child| self.follows_uv(child)),
        }
    }

    /// Evaluates a valid texture. `varying` gives the value of each leaf that is not a constant.
    pub fn compute(&self, texture: TextureId, varying: &impl Fn(&Texture) -> Option<Vec3>) -> Option<Vec3> {
        let value = |child| self.compute(child, varying);
        match self[texture] {
            Texture::Constant(color) => Some(color),
            Texture::Product(a, b) => match [a, b].map(value) {
                [Some(a), Some(b)] => Some(a * b),
                factors => factors.into_iter().flatten().find(|&factor| factor == Vec3::ZERO),
            },
            Texture::Mix { weight, first, second } => {
                let weight = value(weight)?;
                Some((1.0 - weight) * value(first)? + weight * value(second)?)
            }
            Texture::Map(input, function) => Some(function.apply(value(input)?)),
            Texture::Projected { texture, .. } => value(texture),
            ref other => varying(other),
        }
    }
}

/// How an image is read between texel centres.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Interpolation {
    /// The nearest texel.
    Nearest,
    /// The four nearest texels.
    Bilinear,
}

/// How texel indices outside an image are brought into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Wrap {
    /// The image is tiled.
    Repeat,
    /// The image is tiled, and every second tile is mirrored.
    Mirror,
    /// The edge continues.
    Clamp,
    /// Texels outside are 0, alpha included.
    Black,
}
