//! Pixel filters, by filter importance sampling (Ernst et al., 2006) with samples shared between neighbours.
//!
//! Each pixel has a *cell* of paths. Without sharing they are placed with the filter's density, and count towards that
//! pixel alone. With sharing, a point between the centres of four pixels is placed by the sum of the four quarters of
//! their filters that point its way, and counts towards each pixel by its part of that sum. Its path belongs to the
//! cell of the nearest, whose weight is large and even, and so keeps most of the paths' stratification.
//!
//! All cells place a shared sample of one number alike. So a pixel's four weights add up to exactly 1, and need no
//! normalising. The film gets a border of cells, one wide.

use glam::{BVec2, UVec2, Vec2};
use raywarp_kernel::{Bindings, Data, Spec};
use raywarp_scene as scene;

use super::curve::Curve;
use super::dimension::Use;
use super::sampler::{Sampler, to_unit};

/// The steps over which a tabulated profile is integrated.
const STEPS: usize = 1024;

#[derive(Clone, Copy, Data, Debug)]
enum Profile {
    Box,
    Tent,
    /// A shared tent of radius 1, whose quarters add up to a constant.
    Bilinear,
    Tabulated,
}

/// A separable pixel filter.
#[derive(Bindings, Debug)]
pub(crate) struct Filter {
    profile: Spec<Profile>,
    is_shared: Spec<bool>,
    seed: u32,
    /// The distance in pixels at which the filter falls to 0.
    radius: f32,
    /// The integral of the profile along one axis, in pixels.
    area: f32,
    /// A tabulated profile, from the centre to the radius.
    heights: Curve,
    /// Takes a distance from the centre that has a tent's density to one that has the profile's. That is nearly straight
    /// even at the rim, where the inverse of the distribution itself is infinitely steep.
    distances: Curve,
}

impl Filter {
    /// Prepares the filter of a film.
    pub fn new(film: &scene::Film, settings: &scene::Settings) -> Self {
        // A cell's coordinates have 16 bits, and a box gains nothing.
        let is_shared = settings.share_samples
            && film.resolution.max_element() + 2 <= scene::Film::MAX_SIDE
            && film.filter != scene::Filter::Box;
        let (profile, radius, (heights, distances)): (_, _, (Curve, Curve)) = match film.filter {
            scene::Filter::Box => (Profile::Box, 0.5, Default::default()),
            scene::Filter::Tent { radius: 1.0 } if is_shared => (Profile::Bilinear, 1.0, Default::default()),
            scene::Filter::Tent { radius } => (Profile::Tent, radius, Default::default()),
            scene::Filter::Gaussian { stddev, radius } => {
                // Past 6 deviations the bell is below 1e-7, and steps there would be wasted.
                let radius = radius.min(6.0 * stddev);
                // This is the bell less 1, which keeps its precision however wide it is.
                let bell = |x: f64| (-0.5 * (x * f64::from(radius) / f64::from(stddev)).powi(2)).exp_m1();
                (Profile::Tabulated, radius, tabulate(|x| 1.0 - bell(x) / bell(1.0)))
            }
        };
        let area = match profile {
            Profile::Box => 1.0,
            Profile::Tent | Profile::Bilinear => radius,
            Profile::Tabulated => {
                let height = |step: usize| heights.at((step as f32 + 0.5) / STEPS as f32);
                2.0 * radius * (0..STEPS).map(height).sum::<f32>() / STEPS as f32
            }
        };
        let (profile, is_shared, seed) = (Spec(profile), Spec(is_shared), settings.seed);
        Self { profile, is_shared, seed, radius, area, heights, distances }
    }

    /// The width of the border of cells: pixel (0, 0) has cell (`border`, `border`).
    #[inline]
    pub fn border(&self) -> u32 {
        self.is_shared.0.into()
    }

    /// Where on the film, in pixels, sample number `sample` of `cell` lies.
    #[inline]
    pub fn place(&self, cell: UVec2, sample: u32) -> Vec2 {
        if self.is_shared.0 {
            let at = self.between_centres(sample);
            cell.as_vec2() - 0.5 + Vec2::select(at.cmpgt(Vec2::splat(0.5)), at - 1.0, at)
        } else {
            cell.as_vec2() + 0.5 + self.offset(cell, sample)
        }
    }

    /// Where the sample would lie if it counted towards `pixel` alone.
    #[inline]
    pub fn place_alone(&self, pixel: UVec2, sample: u32) -> Vec2 {
        let offset = self.offset(pixel, sample);
        let is_uniform = matches!(self.profile.0, Profile::Bilinear);
        pixel.as_vec2() + 0.5 + if is_uniform { Vec2::new(tent(offset.x), tent(offset.y)) } else { offset }
    }

    /// For each axis, whether a pixel shares sample number `sample` with the cell after its own and not the one
    /// before, and the weight of that cell's path.
    #[inline]
    pub fn neighbours(&self, sample: u32) -> Option<(BVec2, Vec2)> {
        if !self.is_shared.0 {
            return None;
        }
        let at = self.between_centres(sample);
        let second = match self.profile.0 {
            Profile::Bilinear => at,
            _ => Vec2::new(self.weight(at.x), self.weight(at.y)),
        };
        let is_after = at.cmpgt(Vec2::splat(0.5));
        Some((is_after, Vec2::select(is_after, 1.0 - second, second)))
    }

    /// The distance in pixels, along either axis, at which the filter falls to 0.
    #[inline]
    pub fn radius(&self) -> f32 {
        self.radius
    }

    /// The most pixels that one splat is added to.
    #[inline]
    pub fn pixels_of_splat(&self) -> u32 {
        if matches!(self.profile.0, Profile::Box) { 1 } else { 4 }
    }

    /// For a splat at a `position` along an axis of so many `pixels`: two pixels, each with its weight. The uniform number `u`
    /// chooses each from every second pixel, in proportion to the filter's value. A filter of radius 1 leaves no choice.
    #[inline]
    pub fn choose_pixels(&self, position: f32, pixels: u32, u: f32) -> [(u32, f32); 2] {
        if matches!(self.profile.0, Profile::Box) {
            return [(position as u32, f32::from(position >= 0.0 && position < pixels as f32)), (0, 0.0)];
        }
        let (first, end) =
            ((position + 0.5 - self.radius) as u32, ((position + 0.5 + self.radius) as u32).min(pixels));
        let value = |pixel: u32| self.half((pixel as f32 + 0.5 - position).abs());
        let choose = |first: u32| {
            let total: f32 = (first..end).step_by(2).map(value).sum();
            let (mut chosen, mut rest) = (first, u * total);
            while chosen + 2 < end && rest >= value(chosen) {
                (chosen, rest) = (chosen + 2, rest - value(chosen));
            }
            (chosen, total / self.area)
        };
        [choose(first), choose(first + 1)]
    }

    /// The weight that a point between two centres has for the second.
    #[inline]
    fn weight(&self, at: f32) -> f32 {
        let (before, after) = (self.half(at), self.half(1.0 - at));
        after / (before + after).max(f32::MIN_POSITIVE)
    }

    /// A shared sample's offset from the first of the four centres.
    #[inline]
    fn between_centres(&self, sample: u32) -> Vec2 {
        let offset = self.offset(UVec2::ZERO, sample);
        match self.profile.0 {
            Profile::Bilinear => 0.5 * offset + 0.5,
            _ => Vec2::select(offset.cmplt(Vec2::ZERO), offset + 1.0, offset),
        }
    }

    /// An offset from a pixel's centre.
    #[inline]
    fn offset(&self, pixel: UVec2, sample: u32) -> Vec2 {
        let fractions = Sampler::new(self.seed, pixel, sample).point_bits(Use::Pixel.at(0));
        Vec2::new(self.sample_axis(fractions.x), self.sample_axis(fractions.y)) * self.radius
    }

    /// An offset in `[-1, 1]`.
    #[inline(always)]
    fn sample_axis(&self, fraction: u32) -> f32 {
        let uniform = 2.0 * to_unit(fraction) - 1.0;
        match self.profile.0 {
            Profile::Box | Profile::Bilinear => uniform,
            Profile::Tent => tent(uniform),
            Profile::Tabulated => self.distances.at(tent(uniform).abs()).copysign(uniform),
        }
    }

    /// The profile at a positive `offset`, up to a factor, and 0 at a negative one.
    #[inline]
    fn half(&self, offset: f32) -> f32 {
        let x = offset / self.radius;
        match self.profile.0 {
            _ if x < 0.0 || offset >= self.radius => 0.0,
            Profile::Tabulated => self.heights.at(x),
            _ => 1.0 - x,
        }
    }
}

/// The heights and the distances of a [`Filter`], for a `profile` over `[0, 1]`.
fn tabulate(profile: impl Fn(f64) -> f64) -> (Curve, Curve) {
    let mut areas = vec![0.0];
    for step in 0..STEPS {
        areas.push(areas[step] + profile((step as f64 + 0.5) / STEPS as f64));
    }
    let distance = |under_tent: f64| {
        let area = (1.0 - (1.0 - under_tent).powi(2)) * areas[STEPS];
        let step = areas.partition_point(|&before| before < area).clamp(1, STEPS) - 1;
        (step as f64 + (area - areas[step]) / (areas[step + 1] - areas[step])) / STEPS as f64
    };
    (Curve::new(&profile), Curve::new(distance))
}

/// Gives a number that is uniform in `[-1, 1]` the density of a tent.
#[inline]
fn tent(uniform: f32) -> f32 {
    (1.0 - (1.0 - uniform.abs()).sqrt()).copysign(uniform)
}
