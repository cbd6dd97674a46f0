//! The light of an environment map.

use std::f32::consts::PI;

use glam::{Mat3, UVec2, Vec2, Vec3};
use raywarp_kernel::{Bindings, Spec, Table};

use super::Incident;
use crate::kernels::angles::{angle_of, turns_of};
use crate::kernels::color::Color;
use crate::kernels::distribution::Distribution;
use crate::kernels::warp;

/// An image of the radiance from all directions, sampled by its brightness.
///
/// Map coordinates run over `[0, 1]²`, which sampling divides into equal cells. In a latitude-longitude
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
    /// The rows of cells.
    pub(crate) rows: Distribution,
    /// The cells of each row.
    pub(crate) cells: Distribution,
    /// The probability that the map is the light chosen.
    pub(crate) probability: f32,
}

impl EnvironmentMap {
    /// A direction, its map coordinates and its density, for random fractions in units of 2⁻³².
    #[inline]
    pub fn sample(&self, fractions: UVec2) -> (Vec3, Vec2, f32) {
        let row = self.rows.choose(0, fractions.y);
        let cell = self.cells.choose(row.item, fractions.x);
        let at = Vec2::new(cell.item as f32 + cell.remainder, row.item as f32 + row.remainder) / self.grid();
        let (local, sin_theta) = if self.equal_area.0 {
            (square_to_sphere(at), 0.0)
        } else {
            let polar = warp::circle(0.5 * at.y);
            ((warp::circle(at.x) * polar.y).extend(polar.x), polar.y)
        };
        let world = self.to_world * local;
        let stretch = world.length();
        let pdf = self.pdf(row.probability * cell.probability, sin_theta, stretch);
        (world / stretch, at, pdf)
    }

    /// What a ray sees that leaves the scene along `direction`.
    #[inline]
    pub fn look_up(&self, direction: Vec3) -> Incident {
        let (at, pdf) = self.locate(direction);
        Incident { radiance: self.radiance(at), pdf }
    }

    /// The map coordinates of `direction`, and its density.
    #[inline]
    pub fn locate(&self, direction: Vec3) -> (Vec2, f32) {
        let scaled = self.to_map * direction;
        let stretch = scaled.length_recip();
        let local = scaled * stretch;
        let sin_theta = local.truncate().length();
        let at = if self.equal_area.0 {
            sphere_to_square(local, sin_theta)
        } else {
            Vec2::new(turns_of(local.truncate()), angle_of(Vec2::new(local.z, sin_theta)) * (1.0 / PI))
        };
        let cell = (at * self.grid()).min(self.grid() - 1.0).as_uvec2();
        let probability = self.rows.probability(0, cell.y) * self.cells.probability(cell.y, cell.x);
        (at, self.pdf(probability, sin_theta, stretch))
    }

    /// The number of cells, across and down.
    #[inline]
    fn grid(&self) -> Vec2 {
        Vec2::new(self.cells.items() as f32, self.rows.items() as f32)
    }

    /// The density by solid angle in a cell that has `probability`, for a direction that `to_world` lengthens
    /// by `stretch`. An equal-area image ignores `sin_theta`.
    #[inline]
    fn pdf(&self, probability: f32, sin_theta: f32, stretch: f32) -> f32 {
        let grid = self.grid();
        let by_area = self.probability * probability * grid.x * grid.y;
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
