//! Focal regions: the few places through which much of a scene's light comes, such as windows and brightly lit patches.
//!
//! A region is an ellipsoid. In the space where that is the unit ball, a vertex samples the disk through its centre that
//! faces the vertex, so one region serves every point of the scene. The idea of guiding by places, and not by directions,
//! is from Rath et al., "Focal Path Guiding for Light Transport Simulation", 2023.
//!
//! A `Vec2` here holds a figure for the directions of paths in x, and the same figure for shadow rays in y.

use std::f32::consts::FRAC_2_PI;

use glam::{Vec2, Vec3};
use raywarp_kernel::Data;

use crate::kernels::frame::Frame;
use crate::kernels::warp::{self, BELOW_ONE};

/// The number of regions in a guide.
pub(crate) const REGIONS: usize = 8;

/// The highest guiding probabilities at a vertex.
pub(crate) const MOST_GUIDED: Vec2 = Vec2::new(0.35, 0.85);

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
    /// What is added to squared distances, so that its solid angle levels off close up.
    pub softening: f32,
    /// How far the centre may lie behind a surface that still sees some of it.
    pub lift: f32,
    /// The inverse of `to_ball`.
    pub from_ball: Triangular,
    /// The guiding probabilities for each unit of [`View::exposure`] and of [`View::distance`].
    pub rates: Vec2,
}

/// A region as one point sees it.
#[derive(Clone, Copy, Default)]
pub(crate) struct View {
    /// The offset from the point to the centre.
    offset: Vec3,
    /// That offset in the space where the region is the unit ball.
    pub to_centre: Vec3,
}

impl FocalRegion {
    #[inline]
    pub fn view(&self, position: Vec3) -> View {
        let offset = (self.centre - position) * self.inverse_radius;
        View { offset, to_centre: self.to_ball.times(offset) }
    }
}

impl View {
    /// The distance to the centre, where the region is the unit ball.
    #[inline]
    pub fn distance(&self) -> f32 {
        (self.to_centre.length_squared() + 1e-12).sqrt()
    }

    /// Roughly the projected solid angle of the region, over the distance, for a surface with the normal `lit_side`. That
    /// is zero if the point takes light from all sides.
    #[inline]
    pub fn exposure(&self, region: &FocalRegion, lit_side: Vec3) -> f32 {
        let height = if lit_side == Vec3::ZERO {
            0.6 * self.offset.abs().max_element()
        } else {
            lit_side.dot(self.offset)
        };
        let spread = self.offset.length_squared() + region.softening;
        (height + region.lift).max(0.0) / (spread * spread)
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

/// The distribution of the guided rays at one vertex, which has a component for each region.
#[derive(Clone, Copy)]
pub(super) struct Mixture {
    position: Vec3,
    /// Each region's [`View::exposure`].
    exposures: [f32; REGIONS],
    /// Each region's exposure times its [`View::distance`].
    sizes: [f32; REGIONS],
    /// The factors on the regions' rates.
    scales: Vec2,
    /// The guiding probabilities: the chances that a ray is drawn from the mixture.
    pub probabilities: Vec2,
}

/// The factors that keep the `wanted` guiding probabilities within [`MOST_GUIDED`], at a vertex of this
/// [spread](crate::kernels::Vertex::spread).
#[inline]
pub(crate) fn scales(wanted: Vec2, spread: f32) -> Vec2 {
    MOST_GUIDED / wanted.max(MOST_GUIDED) * Vec2::new(spread, 1.0)
}

#[expect(clippy::needless_range_loop, reason = "a constant count lets a shader keep the arrays in registers")]
impl Mixture {
    /// The mixture that draws no rays.
    #[inline(always)]
    pub fn empty(position: Vec3) -> Self {
        let none = [0.0; REGIONS];
        Self { position, exposures: none, sizes: none, scales: Vec2::ZERO, probabilities: Vec2::ZERO }
    }

    /// Weighs `regions` by how much of each the vertex sees.
    #[inline(always)]
    pub fn weigh(&mut self, regions: &[FocalRegion], lit_side: Vec3, spread: f32) {
        let mut wanted = Vec2::ZERO;
        for index in 0..REGIONS {
            let region = &regions[index];
            let view = region.view(self.position);
            self.exposures[index] = view.exposure(region, lit_side);
            self.sizes[index] = self.exposures[index] * view.distance();
            wanted += region.rates * self.sizes[index];
        }
        self.scales = scales(wanted, spread);
        self.probabilities = wanted * self.scales;
    }

    /// A path's direction, or else a shadow ray's, for uniform numbers whose first is below its guiding probability.
    #[inline(always)]
    pub fn sample(&self, regions: &[FocalRegion], is_for_path: bool, uv: Vec2) -> Vec3 {
        let own = |pair: Vec2| if is_for_path { pair.x } else { pair.y };
        let (mut chosen, mut rest, mut share) = (0, uv.x / own(self.scales), 0.0);
        for index in 0..REGIONS {
            let next = own(regions[index].rates) * self.sizes[index];
            if (rest >= share) & (next > 0.0) {
                (chosen, rest, share) = (index, rest - share, next);
            }
        }
        let region = &regions[chosen];
        let view = region.view(self.position);
        // This stretch turns an even density on the disk into one that falls as 1 - r².
        let even = warp::disk(Vec2::new((rest / share).min(BELOW_ONE), uv.y));
        let point = even * (1.0 + (1.0 - even.length_squared()).max(0.0).sqrt()).sqrt().recip();
        let distance = view.distance();
        let step = Frame::around(view.to_centre * distance.recip()).to_world(point.extend(distance));
        region.from_ball.times(step).normalize_or(Vec3::Z)
    }

    /// The densities by solid angle of the guided rays along `direction`. Their integrals are the guiding probabilities.
    #[inline(always)]
    pub fn pdfs(&self, regions: &[FocalRegion], direction: Vec3) -> Vec2 {
        let mut sum = Vec2::ZERO;
        for index in 0..REGIONS {
            let region = &regions[index];
            let (radius2, area) = region.view(self.position).crossing(region, direction);
            if (area > 0.0) & (radius2 < 1.0) {
                sum += region.rates * (self.exposures[index] * (1.0 - radius2) * area);
            }
        }
        sum * self.scales * FRAC_2_PI
    }
}
