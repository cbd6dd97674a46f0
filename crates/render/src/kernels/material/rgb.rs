//! Colours as scenes store them.

use glam::Vec3;
use raywarp_kernel::Data;

use crate::kernels::color::Color;
use crate::kernels::texture::luminance;

/// A linear RGB value from a scene, a texture or a table. It has no arithmetic: a model first turns it into a [`Color`] at
/// the point that it shades, with [`ShadingPoint::color`](super::ShadingPoint::color).
#[derive(Clone, Copy, Debug, Default, PartialEq, Data)]
pub struct Rgb(pub(super) Vec3);

impl Rgb {
    /// The colour with these channels, in the primaries of sRGB.
    #[inline]
    pub const fn new(red: f32, green: f32, blue: f32) -> Self {
        Self(Vec3::new(red, green, blue))
    }

    /// The CIE luminance, which is how a texture gives a scalar.
    #[inline]
    pub fn luminance(self) -> f32 {
        luminance(self.0)
    }

    /// The same colour at a luminance of 1, or white if it has none.
    #[inline]
    pub(super) fn hue(self) -> Self {
        let luminance = self.luminance();
        Self(if luminance > 0.0 { self.0 / luminance } else { Vec3::ONE })
    }

    /// This is the only place where materials turn RGB into a [`Color`].
    #[inline]
    pub(super) fn to_color(self) -> Color {
        Color::from_rgb(self.0)
    }
}
