//! The light of an environment map.

use std::f32::consts::PI;

use glam::{Mat3, UVec2, Vec2, Vec3};
use raywarp_kernel::{Bindings, Spec, Table};

use super::{Incident, PackedNormal};
use crate::kernels::angles::{angle_of, turns_of};
use crate::kernels::color::Color;
use crate::kernels::distribution::Distributions2d;
use crate::kernels::warp;

/// The regions of a map, across and down.
pub(crate) const REGIONS: UVec2 = UVec2::new(16, 8);

/// The ways that a surface can face: along, across or against each axis. One that is across all three takes light from all sides.
pub(crate) const FACINGS: u32 = 27;

/// An image of the radiance from all directions, sampled by what it could give a surface.
///
/// Map coordinates run over `[0, 1]²`, which sampling divides into [`REGIONS`]. The way that the surface faces weighs the
/// regions, and brightness alone weighs the cells of a region. In a latitude-longitude
/// image x runs from the centre of the first column all the way round, and y from the first row, at the
/// upper pole, to the last. An equal-area image covers the square from edge to edge.
#[derive(Bindings, Debug, Default)]
pub(crate) struct EnvironmentMap {
    pub(crate) equal_area: Spec<bool>,
    /// The linear RGB radiance, row by row, each row with its first texel repeated at the end, so that no look-up wraps.
    pub(crate) texels: Table<Vec3>,
    /// The intervals between texels, across and down. In an equal-area image, the texels themselves.
    pub(crate) intervals: UVec2,
    /// Map space to world space, keeping volumes. +z is the upper pole, and columns run from +x towards +y.
    pub(crate) to_world: Mat3,
    pub(crate) to_map: Mat3,
    /// For each of the [`FACINGS`], the distribution of the regions.
    pub(crate) regions: Distributions2d,
    /// For each region, column by column, the distribution of its cells.
    pub(crate) cells: Distributions2d,
    /// The probability that the map is the light chosen.
    pub(crate) probability: f32,
}

impl EnvironmentMap {
    /// A direction from `lit_side`, its map coordinates and its density, for random fractions in units of 2⁻³².
    #[inline(always)]
    pub fn sample(&self, lit_side: PackedNormal, fractions: UVec2) -> (Vec3, Vec2, f32) {
        let region = self.regions.sample(facing(lit_side), fractions);
        let cell = self.cells.sample(region.cell.x * REGIONS.y + region.cell.y, region.fractions(fractions));
        let at = (region.cell.as_vec2() + cell.point()) / REGIONS.as_vec2();
        let (world, sin_theta) = self.direction(at);
        let stretch = world.length();
        (world / stretch, at, self.pdf(region.density * cell.density, sin_theta, stretch))
    }

    /// The direction at map coordinates, as `to_world` lengthens it, and the `sin_theta` for [`Self::pdf`].
    #[inline]
    pub fn direction(&self, at: Vec2) -> (Vec3, f32) {
        if self.equal_area.0 {
            return (self.to_world * square_to_sphere(at), 0.0);
        }
        let polar = warp::circle(0.5 * at.y);
        (self.to_world * (warp::circle(at.x) * polar.y).extend(polar.x), polar.y)
    }

    /// What a ray sees that leaves `lit_side`, and then the scene, along `direction`.
    #[inline]
    pub fn look_up(&self, lit_side: PackedNormal, direction: Vec3) -> Incident {
        let (at, pdf) = self.locate(lit_side, direction);
        Incident { radiance: self.radiance(at), pdf }
    }

    /// The map coordinates of `direction`, and its density from `lit_side`.
    #[inline]
    pub fn locate(&self, lit_side: PackedNormal, direction: Vec3) -> (Vec2, f32) {
        let scaled = self.to_map * direction;
        let stretch = scaled.length_recip();
        let local = scaled * stretch;
        let sin_theta = local.truncate().length();
        let at = if self.equal_area.0 {
            sphere_to_square(local, sin_theta)
        } else {
            Vec2::new(turns_of(local.truncate()), angle_of(Vec2::new(local.z, sin_theta)) * (1.0 / PI))
        };
        let region = (at * REGIONS.as_vec2()).floor().clamp(Vec2::ZERO, REGIONS.as_vec2() - 1.0);
        let number = (region.x * REGIONS.y as f32 + region.y) as u32;
        let within = self.cells.density(number, at * REGIONS.as_vec2() - region);
        (at, self.pdf(self.regions.density(facing(lit_side), at) * within, sin_theta, stretch))
    }

    /// The density by solid angle that a `density` in map coordinates makes, for a direction that `to_world` lengthens
    /// by `stretch`. An equal-area image ignores `sin_theta`.
    #[inline]
    fn pdf(&self, density: f32, sin_theta: f32, stretch: f32) -> f32 {
        let by_area = self.probability * density;
        let solid_angle = if self.equal_area.0 { 4.0 * PI } else { 2.0 * PI * PI * sin_theta.max(1e-7) };
        by_area * stretch * stretch * stretch / solid_angle
    }

    /// The radiance at map coordinates.
    #[inline]
    pub fn radiance(&self, at: Vec2) -> Color {
        Color::from_rgb(self.interpolate(at))
    }

    #[inline]
    fn interpolate(&self, at: Vec2) -> Vec3 {
        let position = at * self.intervals.as_vec2();
        let texel = position.as_uvec2().min(self.intervals - 1);
        let weight = position - texel.as_vec2();
        let above = (texel.y * (self.intervals.x + 1) + texel.x) as usize;
        if self.equal_area.0 {
            return self.texels[above];
        }
        let below = above + self.intervals.x as usize + 1;
        let upper = self.texels[above].lerp(self.texels[above + 1], weight.x);
        let lower = self.texels[below].lerp(self.texels[below + 1], weight.x);
        upper.lerp(lower, weight.y)
    }
}

/// Which of the [`FACINGS`] a normal has. Its digits in base 3 are 0 against an axis, 1 across it and 2 along it, with x last.
#[inline]
fn facing(lit_side: PackedNormal) -> u32 {
    // A component counts as across its axis within 22.5 degrees.
    let digits = (lit_side.unpack() * 1.307 + 1.5).floor();
    digits.dot(Vec3::new(1.0, 3.0, 9.0)) as u32
}

/// The normal in the middle of one of the [`FACINGS`], or zero.
pub(crate) fn normal_of(facing: u32) -> Vec3 {
    (Vec3::new((facing % 3) as f32, (facing / 3 % 3) as f32, (facing / 9) as f32) - 1.0).normalize_or_zero()
}

/// The direction at a point of an equal-area image. The upper hemisphere is the inner diamond, whose
/// concentric outlines are circles of latitude, and the lower one is folded out into the corners.
#[inline]
fn square_to_sphere(at: Vec2) -> Vec3 {
    let point = 2.0 * at - 1.0;
    let size = point.abs();
    let inside = 1.0 - (size.x + size.y);
    let radius = 1.0 - inside.abs();
    let across = ((size.y - size.x) / radius.max(1e-20)).clamp(-1.0, 1.0);
    let flat = warp::circle(0.125 * (1.0 + across)) * (radius * (2.0 - radius * radius).sqrt());
    Vec3::new(flat.x.copysign(point.x), flat.y.copysign(point.y), (1.0 - radius * radius).copysign(inside))
}

/// The inverse of [`square_to_sphere`], for a unit vector at the angle θ from +z.
#[inline]
pub(super) fn sphere_to_square(direction: Vec3, sin_theta: f32) -> Vec2 {
    // This is √(1 - |z|), without the cancellation at the poles.
    let radius = sin_theta / (1.0 + direction.z.abs()).sqrt();
    let y = radius * angle_of(direction.truncate().abs()) * (2.0 / PI);
    let size = if direction.z < 0.0 { 1.0 - Vec2::new(y, radius - y) } else { Vec2::new(radius - y, y) };
    (0.5 + 0.5 * Vec2::new(size.x.copysign(direction.x), size.y.copysign(direction.y))).max(Vec2::ZERO)
}
