//! Focal regions: the few places through which much of a scene's light comes, such as windows and brightly lit patches.
//!
//! A region is an ellipsoid. In the space where that is the unit ball, a vertex samples the disk through its centre that
//! faces the vertex, so one region serves every point of the scene. The idea of guiding by places, and not by directions,
//! is from Rath et al., "Focal Path Guiding for Light Transport Simulation", 2023.

use std::f32::consts::FRAC_2_PI;

use glam::{UVec2, Vec2, Vec3};
use raywarp_kernel::Data;

use crate::kernels::frame::Frame;
use crate::kernels::warp::{self, BELOW_ONE};

/// The number of regions in a guide.
pub(crate) const REGIONS: usize = 8;

/// A product with this adds each byte of a word to those above it.
const EVERY_BYTE: u32 = 0x0101_0101;

/// A lower triangular matrix.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Triangular {
    pub diagonal: Vec3,
    /// The entries yx, zx and zy.
    pub below: Vec3,
}

impl Triangular {
    #[inline]
    pub fn times(&self, v: Vec3) -> Vec3 {
        let (diagonal, below) = (self.diagonal, self.below);
        Vec3::new(
            diagonal.x * v.x,
            below.x * v.x + diagonal.y * v.y,
            below.y * v.x + below.z * v.y + diagonal.z * v.z,
        )
    }
}

/// One ellipsoid. Its other lengths are in units of its mean radius, so they do not depend on the scene's scale.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct FocalRegion {
    pub centre: Vec3,
    pub inverse_radius: f32,
    /// The map that makes the ellipsoid a ball of the same volume.
    pub to_ball: Triangular,
    /// The inverse of `to_ball`.
    pub from_ball: Triangular,
}

/// A region as one point sees it.
#[derive(Clone, Copy, Default)]
pub(crate) struct View {
    /// The offset from the point to the centre, in the space where the region is the unit ball.
    pub to_centre: Vec3,
}

impl FocalRegion {
    #[inline]
    pub fn view(&self, position: Vec3) -> View {
        View { to_centre: self.to_ball.times((self.centre - position) * self.inverse_radius) }
    }
}

impl View {
    /// The distance to the centre, where the region is the unit ball.
    #[inline]
    pub fn distance(&self) -> f32 {
        (self.to_centre.length_squared() + 1e-12).sqrt()
    }

    /// Where a ray from the point meets the plane of the disk: its squared distance from the centre, and the disk's
    /// area for each unit of solid angle, times the distance to the centre. That is negative if the disk is behind.
    #[inline]
    pub fn crossing(&self, region: &FocalRegion, direction: Vec3) -> (f32, f32) {
        let step = region.to_ball.times(direction);
        let t = self.to_centre.length_squared() / step.dot(self.to_centre);
        ((step * t - self.to_centre).length_squared(), t * t * t)
    }
}

/// The probability of drawing a ray towards each region: a byte for each, in units of 1/256. Their sum is below 1.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Shares {
    pub bytes: UVec2,
}

impl Shares {
    pub const NONE: Self = Self { bytes: UVec2::ZERO };

    #[inline(always)]
    pub fn of(self, region: usize) -> f32 {
        let word = if region < 4 { self.bytes.x } else { self.bytes.y };
        (word >> (8 * (region as u32 % 4)) & 255) as f32 * (1.0 / 256.0)
    }

    /// The guiding probability: the chance that a ray is drawn towards any region.
    #[inline]
    pub fn total(self) -> f32 {
        ((self.bytes.x + self.bytes.y).wrapping_mul(EVERY_BYTE) >> 24) as f32 * (1.0 / 256.0)
    }

    /// A region, and a direction towards it from `position`, for uniform numbers whose first is below the [total](Self::total).
    #[inline(always)]
    pub fn sample(self, regions: &[FocalRegion], position: Vec3, uv: Vec2) -> (u32, Vec3) {
        // Each byte of these holds the sum of the shares up to its own region.
        let low = self.bytes.x.wrapping_mul(EVERY_BYTE);
        let high = (self.bytes.y + (low >> 24)).wrapping_mul(EVERY_BYTE);
        let scaled = ((uv.x * 256.0) as u32).min((high >> 24).wrapping_sub(1));
        let (first, sums) = if scaled < low >> 24 { (0, low) } else { (4, high) };
        let passes = |shift: u32| u32::from(scaled >= (sums >> shift & 255));
        let within = passes(0) + passes(8) + passes(16);
        let chosen = (first + within) as usize;
        let share = self.of(chosen);
        let rest = uv.x - ((sums >> (8 * within) & 255) as f32 * (1.0 / 256.0) - share);
        let region = &regions[chosen];
        let view = region.view(position);
        // This stretch turns an even density on the disk into one that falls as 1 - r².
        let even = warp::disk(Vec2::new((rest / share).min(BELOW_ONE), uv.y));
        let point = even * (1.0 + (1.0 - even.length_squared()).max(0.0).sqrt()).sqrt().recip();
        let distance = view.distance();
        let step = Frame::around(view.to_centre * distance.recip()).to_world(point.extend(distance));
        (chosen as u32, region.from_ball.times(step).normalize_or(Vec3::Z))
    }
}

/// The densities by solid angle of the rays along `direction` that two sets of shares draw. Their integrals are the totals.
///
/// Only the first `count` regions have shares. Since that is no constant, a shader keeps the loop rolled: two unrolled copies are
/// an eighth of the path tracer, which then outgrows a GPU's instruction cache.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the index is also that of the shares")]
pub(super) fn pdfs(
    regions: &[FocalRegion],
    count: u32,
    shares: [Shares; 2],
    position: Vec3,
    direction: Vec3,
) -> Vec2 {
    let mut sum = Vec2::ZERO;
    for index in 0..count as usize {
        let region = &regions[index];
        let view = region.view(position);
        let (radius2, area) = view.crossing(region, direction);
        if (area > 0.0) & (radius2 < 1.0) {
            sum += Vec2::new(shares[0].of(index), shares[1].of(index))
                * ((1.0 - radius2) * area / view.distance());
        }
    }
    sum * FRAC_2_PI
}
