//! Light, and factors on light, by channel.

use std::ops::{Add, AddAssign, Div, Mul, MulAssign, Sub};

use glam::{Vec3, Vec4};
use raywarp_kernel::Data;

/// A value of this size or more has overflowed. Below it, no number of samples can overflow a sum.
pub(crate) const LARGEST_SAMPLE: f32 = 1e28;

/// A quantity that depends on the wavelength, such as a radiance, a reflectance or a path's throughput. Arithmetic works
/// on each channel by itself.
///
/// The channels are private, and are today those of linear RGB. Only [`from_rgb`](Self::from_rgb) and
/// [`to_rgb`](Self::to_rgb) depend on that, so all other code would work on sampled wavelengths as it stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Data)]
pub struct Color {
    channels: Vec3,
}

impl Color {
    /// Black.
    pub const ZERO: Self = Self::splat(0.0);
    /// The factor that changes nothing.
    pub const ONE: Self = Self::splat(1.0);
    /// The number of channels.
    pub const CHANNELS: u32 = 3;

    /// The same value in every channel.
    #[inline]
    pub const fn splat(value: f32) -> Self {
        Self { channels: Vec3::splat(value) }
    }

    /// The colour that stands for a linear RGB value.
    #[inline]
    pub const fn from_rgb(rgb: Vec3) -> Self {
        Self { channels: rgb }
    }

    /// The colour as linear RGB.
    #[inline]
    pub const fn to_rgb(self) -> Vec3 {
        self.channels
    }

    /// Whether every channel is 0.
    #[inline]
    pub fn is_zero(self) -> bool {
        self.channels == Vec3::ZERO
    }

    /// Whether no channel is NaN or has overflowed. It compares bits, since a shader may assume that NaN never occurs.
    #[inline]
    pub fn is_valid(self) -> bool {
        const MAGNITUDE: u32 = 0x7fff_ffff;
        let size = |channel: f32| channel.to_bits() & MAGNITUDE;
        size(self.channels.x).max(size(self.channels.y)).max(size(self.channels.z)) < LARGEST_SAMPLE.to_bits()
    }

    /// The largest channel.
    #[inline]
    pub fn max_channel(self) -> f32 {
        self.channels.max_element()
    }

    /// The sum of the channels.
    #[inline]
    pub fn sum(self) -> f32 {
        self.channels.element_sum()
    }

    /// The smaller of two values in each channel.
    #[inline]
    pub fn min(self, other: Self) -> Self {
        Self { channels: self.channels.min(other.channels) }
    }

    /// The larger of two values in each channel.
    #[inline]
    pub fn max(self, other: Self) -> Self {
        Self { channels: self.channels.max(other.channels) }
    }

    /// The magnitude of each channel.
    #[inline]
    pub fn abs(self) -> Self {
        Self { channels: self.channels.abs() }
    }

    /// Each channel clamped to the range from 0 to 1.
    #[inline]
    pub fn saturate(self) -> Self {
        Self { channels: self.channels.saturate() }
    }

    /// The square root of each channel.
    #[inline]
    pub fn sqrt(self) -> Self {
        Self { channels: self.channels.sqrt() }
    }

    /// The linear interpolation that is `self` at a `weight` of 0, and `other` at 1.
    #[inline]
    pub fn lerp(self, other: Self, weight: f32) -> Self {
        Self { channels: self.channels.lerp(other.channels, weight) }
    }

    /// Applies `function`, which must work lane by lane, to the channels of two colours. A `Vec4` is one SIMD register in
    /// rustc's code, which makes its roots and quotients cheap. A spare lane holds 1, and a shader drops it.
    #[inline]
    pub(crate) fn zip_lanes(self, other: Self, function: impl Fn(Vec4, Vec4) -> Vec4) -> Self {
        Self { channels: function(self.channels.extend(1.0), other.channels.extend(1.0)).truncate() }
    }

    /// The value of one channel, which the uniform number `u` chooses by `probabilities` that add up to 1, and a new uniform
    /// number that is independent of the choice.
    #[inline]
    pub fn choose_channel(self, probabilities: Self, u: f32) -> (f32, f32) {
        let (values, shares) = (self.channels, probabilities.channels);
        let (value, below, share) = if u < shares.x {
            (values.x, 0.0, shares.x)
        } else if u < shares.x + shares.y || shares.z == 0.0 {
            (values.y, shares.x, shares.y)
        } else {
            (values.z, shares.x + shares.y, shares.z)
        };
        (value, (u - below) / share.max(f32::MIN_POSITIVE))
    }

    /// Applies `function` to each channel.
    #[inline]
    pub fn map(self, function: impl Fn(f32) -> f32) -> Self {
        let channels = self.channels;
        Self { channels: Vec3::new(function(channels.x), function(channels.y), function(channels.z)) }
    }
}

impl Add for Color {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self { channels: self.channels + other.channels }
    }
}

impl Sub for Color {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self { channels: self.channels - other.channels }
    }
}

impl Mul for Color {
    type Output = Self;
    #[inline]
    fn mul(self, other: Self) -> Self {
        Self { channels: self.channels * other.channels }
    }
}

impl Mul<f32> for Color {
    type Output = Self;
    #[inline]
    fn mul(self, factor: f32) -> Self {
        Self { channels: self.channels * factor }
    }
}

impl Div for Color {
    type Output = Self;
    #[inline]
    fn div(self, other: Self) -> Self {
        Self { channels: self.channels / other.channels }
    }
}

impl Div<f32> for Color {
    type Output = Self;
    #[inline]
    fn div(self, divisor: f32) -> Self {
        Self { channels: self.channels / divisor }
    }
}

impl AddAssign for Color {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.channels += other.channels;
    }
}

impl MulAssign for Color {
    #[inline]
    fn mul_assign(&mut self, other: Self) {
        self.channels *= other.channels;
    }
}

impl MulAssign<f32> for Color {
    #[inline]
    fn mul_assign(&mut self, factor: f32) {
        self.channels *= factor;
    }
}
