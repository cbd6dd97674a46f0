//! Curves: hair, fur and blades of grass.

use std::f32::consts::{PI, TAU};

use glam::{FloatExt, UVec2, Vec2, Vec3};

use super::{Vertex, add_grid, empty};
use crate::Mesh;
use crate::error::Result;
use crate::pbrt::parameters::{Statement, Type};
use crate::pbrt::source::Sources;

/// A scene of more bytes than this may have a head of hair, and gets [`COARSE`] curves.
const SMALL_SCENE: u64 = 1 << 20;
/// The sides of a tube, and how far it may stray from its curve as a share of the length.
const FINE: (u32, f32) = (12, 0.001);
const COARSE: (u32, f32) = (3, 0.01);
/// The most straight pieces in one segment.
const MAX_STEPS: u32 = 32;

/// A strip for a ribbon. A curve that turns to face each ray becomes a tube of the same mean width.
pub fn tessellate(curve: &Statement, sources: &mut Sources) -> Result<Mesh> {
    curve.ignore(&["splitdepth"]);
    let width = curve.float("width", 1.0)?;
    let widths = [curve.float("width0", width)?, curve.float("width1", width)?];
    let segments = segments(curve)?;
    let is_ribbon = curve.choice("type", &[("flat", false), ("cylinder", false), ("ribbon", true)])?;
    let normals: Vec<Vec3> = curve.vectors("N", Type::Normal)?.unwrap_or_default();
    if is_ribbon && normals.len() != segments.len() + 1 {
        return Err(
            curve.invalid(format!("needs {} normals, one at each end of a segment", segments.len() + 1))
        );
    }

    let length: f32 = segments.iter().map(Segment::length).sum();
    let (sides, tolerance) = if sources.size() <= SMALL_SCENE { FINE } else { COARSE };
    let sides = if is_ribbon { 1 } else { sides };

    let mut stations: Vec<Station> = Vec::new();
    for (index, segment) in segments.iter().enumerate() {
        let twists = is_ribbon && normals[index] != normals[index + 1];
        let steps = segment.steps(tolerance * length).max(if twists { 4 } else { 1 });
        sources.spend(u64::from(2 * sides * steps), &curve.at)?;
        for step in u32::from(index > 0)..=steps {
            let t = step as f32 / steps as f32;
            let tangent = segment.tangent(t);
            let wanted = match is_ribbon {
                true => normals[index].lerp(normals[index + 1], t).cross(tangent),
                // A tube follows its last station, so that it does not twist.
                false => stations.last().map_or(Vec3::ZERO, |last| last.across),
            };
            let across = wanted.reject_from_normalized(tangent).try_normalize();
            let across = across.unwrap_or_else(|| tangent.any_orthonormal_vector());
            let u = (index as f32 + t) / segments.len() as f32;
            stations.push(Station { centre: segment.point(t), across, up: tangent.cross(across), u });
        }
    }

    // A polygon's mean width is its perimeter over π.
    let to_radius = PI / (2.0 * sides as f32 * (PI / sides as f32).sin());
    let (mut mesh, steps) = (empty(true), stations.len() as u32 - 1);
    add_grid(&mut mesh, UVec2::new(steps, sides), |at| {
        let Station { centre, across, up, u } =
            stations[((at.x * steps as f32).round() as u32).min(steps) as usize];
        let (offset, normal) = if is_ribbon {
            (across * (at.y - 0.5), up)
        } else {
            let turn = Vec2::from_angle(at.y.fract() * TAU);
            let outwards = across * turn.x - up * turn.y;
            (outwards * to_radius, outwards)
        };
        Vertex { position: centre + offset * widths[0].lerp(widths[1], u), normal, uv: at.with_x(u) }
    });
    Ok(mesh)
}

/// A cross-section of a curve.
struct Station {
    centre: Vec3,
    /// Two unit vectors, square to the curve and to each other.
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

    /// A unit vector.
    fn tangent(&self, t: f32) -> Vec3 {
        let ([a, b, c, d], s) = (self.0, 1.0 - t);
        let derivative = s * s * (b - a) + 2.0 * s * t * (c - b) + t * t * (d - c);
        derivative.try_normalize().unwrap_or_else(|| (d - a).normalize_or(Vec3::Z))
    }

    /// The length of the control polygon.
    fn length(&self) -> f32 {
        self.0.windows(2).map(|side| side[0].distance(side[1])).sum()
    }

    /// The straight pieces that keep within a distance of it. A piece strays by an eighth of the second derivative.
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
