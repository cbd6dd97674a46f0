//! Curves: hair, fur and blades of grass.

use std::f32::consts::{PI, TAU};

use glam::{FloatExt, UVec2, Vec2, Vec3};
use rayon::prelude::*;
use raywarp_files::Result;

use super::{Vertex, add_grid, empty};
use crate::Mesh;
use crate::pbrt::parameters::{Statement, Type};

/// The fewest and the most sides of a tube.
const SIDES: [u32; 2] = [3, 12];
/// The least and the greatest tolerance for a tube's distance from its curve, as fractions of the curve's length.
const DEVIATION: [f32; 2] = [0.001, 0.01];
/// The most straight pieces in one segment.
const MAX_STEPS: u32 = 32;
/// The number of triangles that a scene's curves may have beyond their coarsest tessellation.
const SPARE_TRIANGLES: u64 = 1 << 22;

/// A curve. A ribbon is tessellated as a strip, and a curve that turns to face each ray as a tube of the same mean
/// width.
pub struct Curve {
    segments: Vec<Segment>,
    widths: [f32; 2],
    /// A ribbon's normals at the ends of its segments. A tube has none.
    normals: Vec<Vec3>,
    length: f32,
    /// The factor by which its transform makes lengths longer, on average.
    scale: f32,
}

/// How far triangles may be from a scene's curves, in world space. It is 0 unless the scene has so many, as for a
/// head of hair, that the thinnest and straightest have to make do with fewer triangles.
pub fn tolerance(curves: &[&Curve]) -> f32 {
    let triangles = |tolerance| curves.par_iter().map(|curve| curve.triangles(tolerance)).sum::<u64>();
    let budget = triangles(f32::INFINITY) + SPARE_TRIANGLES;
    if triangles(0.0) <= budget {
        return 0.0;
    }
    let powers = Vec::from_iter((-100..=100).map(|power| 2f32.powi(power)));
    powers.get(powers.partition_point(|&it| triangles(it) > budget)).copied().unwrap_or(f32::INFINITY)
}

pub fn tessellate(curves: &[Curve], tolerance: f32) -> Mesh {
    let mut mesh = empty(true);
    curves.iter().for_each(|curve| curve.add_to(&mut mesh, tolerance));
    mesh
}

impl Curve {
    pub fn new(curve: &Statement, is_ribbon: bool) -> Result<Self> {
        curve.ignore(&["splitdepth"]);
        let width = curve.float("width", 1.0)?;
        let widths = [curve.float("width0", width)?, curve.float("width1", width)?];
        let segments = segments(curve)?;
        let normals: Vec<Vec3> = curve.vectors("N", Type::Normal)?.filter(|_| is_ribbon).unwrap_or_default();
        if is_ribbon && normals.len() != segments.len() + 1 {
            return Err(
                curve.invalid(format!("needs {} normals, one at each end of a segment", segments.len() + 1))
            );
        }
        let length = segments.iter().map(Segment::length).sum();
        let scale = (curve.to_world.matrix3.determinant().abs().cbrt() as f32).clamp(1e-20, 1e20);
        Ok(Self { segments, widths, normals, length, scale })
    }

    pub fn triangles(&self, tolerance: f32) -> u64 {
        let steps = (0..self.segments.len()).map(|index| u64::from(self.steps(index, tolerance)));
        2 * u64::from(self.sides(tolerance)) * steps.sum::<u64>()
    }

    /// The number of sides of the tube. A polygon of n sides deviates from its circle by about π² / 4n² of its width.
    fn sides(&self, tolerance: f32) -> u32 {
        if !self.normals.is_empty() {
            return 1;
        }
        let width = self.widths[0].max(self.widths[1]) * self.scale;
        ((PI / 2.0 * (width / tolerance).sqrt()).ceil() as u32).clamp(SIDES[0], SIDES[1])
    }

    fn steps(&self, segment: usize, tolerance: f32) -> u32 {
        let twists = self.normals.get(segment) != self.normals.get(segment + 1);
        let deviation =
            (tolerance / self.scale).max(DEVIATION[0] * self.length).min(DEVIATION[1] * self.length);
        self.segments[segment].steps(deviation).max(if twists { 4 } else { 1 })
    }

    fn cross_sections(&self, tolerance: f32) -> Vec<CrossSection> {
        let mut cross_sections: Vec<CrossSection> = Vec::new();
        for (index, segment) in self.segments.iter().enumerate() {
            let steps = self.steps(index, tolerance);
            for step in u32::from(index > 0)..=steps {
                let t = step as f32 / steps as f32;
                let tangent = segment.tangent(t);
                let wanted = match self.normals.get(index..index + 2) {
                    Some(normals) => normals[0].lerp(normals[1], t).cross(tangent),
                    // A tube keeps the orientation of its last cross-section, so that it does not twist.
                    None => cross_sections.last().map_or(Vec3::ZERO, |last| last.across),
                };
                let across = wanted.reject_from_normalized(tangent).try_normalize();
                let across = across.unwrap_or_else(|| tangent.any_orthonormal_vector());
                let u = (index as f32 + t) / self.segments.len() as f32;
                cross_sections.push(CrossSection {
                    centre: segment.point(t),
                    across,
                    up: tangent.cross(across),
                    u,
                });
            }
        }
        cross_sections
    }

    fn add_to(&self, mesh: &mut Mesh, tolerance: f32) {
        let (cross_sections, sides) = (self.cross_sections(tolerance), self.sides(tolerance));
        // A polygon's mean width is its perimeter over π.
        let to_radius = PI / (2.0 * sides as f32 * (PI / sides as f32).sin());
        let steps = cross_sections.len() as u32 - 1;
        add_grid(mesh, UVec2::new(steps, sides), |at| {
            let CrossSection { centre, across, up, u } =
                cross_sections[((at.x * steps as f32).round() as u32).min(steps) as usize];
            let (offset, normal) = if self.normals.is_empty() {
                let turn = Vec2::from_angle(at.y.fract() * TAU);
                let outwards = across * turn.x - up * turn.y;
                (outwards * to_radius, outwards)
            } else {
                (across * (at.y - 0.5), up)
            };
            Vertex {
                position: centre + offset * self.widths[0].lerp(self.widths[1], u),
                normal,
                uv: at.with_x(u),
            }
        });
    }
}

/// A cross-section of a curve.
struct CrossSection {
    centre: Vec3,
    /// This and `up` are unit vectors, perpendicular to the curve and to each other.
    across: Vec3,
    up: Vec3,
    /// How far along the curve it is, from 0 to 1.
    u: f32,
}

/// The control points of a cubic Bézier curve.
struct Segment([Vec3; 4]);

impl Segment {
    fn point(&self, t: f32) -> Vec3 {
        let ([a, b, c, d], s) = (self.0, 1.0 - t);
        s * s * (s * a + 3.0 * t * b) + t * t * (3.0 * s * c + t * d)
    }

    /// The unit tangent at `t`.
    fn tangent(&self, t: f32) -> Vec3 {
        let ([a, b, c, d], s) = (self.0, 1.0 - t);
        let derivative = s * s * (b - a) + 2.0 * s * t * (c - b) + t * t * (d - c);
        derivative.try_normalize().unwrap_or_else(|| (d - a).normalize_or(Vec3::Z))
    }

    /// The length of the control polygon.
    fn length(&self) -> f32 {
        self.0.windows(2).map(|side| side[0].distance(side[1])).sum()
    }

    /// The number of straight pieces that stay within `tolerance` of the segment. A piece deviates by an eighth of the
    /// second derivative.
    fn steps(&self, tolerance: f32) -> u32 {
        let [a, b, c, d] = self.0;
        let bend = 6.0 * (a - 2.0 * b + c).length().max((b - 2.0 * c + d).length());
        ((bend / (8.0 * tolerance)).sqrt().ceil() as u32).clamp(1, MAX_STEPS)
    }
}

fn segments(curve: &Statement) -> Result<Vec<Segment>> {
    let points: Vec<Vec3> = curve.vectors("P", Type::Point3)?.unwrap_or_default();
    let is_spline = curve.choice("basis", &[("bezier", false), ("bspline", true)])?;
    let degree = curve.count("degree", 3)? as usize;
    if !matches!(degree, 2 | 3) {
        return Err(curve.location("degree").invalid("a curve's degree must be 2 or 3"));
    }
    let stride = if is_spline { 1 } else { degree };
    if points.len() <= degree || !(points.len() - 1).is_multiple_of(stride) {
        return Err(curve.invalid(format!("of degree {degree} cannot have {} control points", points.len())));
    }
    let elevated = |a: Vec3, b: Vec3, c: Vec3| [a, (a + 2.0 * b) / 3.0, (2.0 * b + c) / 3.0, c];
    let to_bezier = |p: &[Vec3]| match (degree, is_spline) {
        (2, false) => elevated(p[0], p[1], p[2]),
        (2, true) => elevated(p[0].midpoint(p[1]), p[1], p[1].midpoint(p[2])),
        (_, false) => [p[0], p[1], p[2], p[3]],
        (_, true) => [
            (p[0] + 4.0 * p[1] + p[2]) / 6.0,
            (2.0 * p[1] + p[2]) / 3.0,
            (p[1] + 2.0 * p[2]) / 3.0,
            (p[1] + 4.0 * p[2] + p[3]) / 6.0,
        ],
    };
    Ok(points.windows(degree + 1).step_by(stride).map(to_bezier).map(Segment).collect())
}
