//! The places at which scattered light is gathered, and its interpolation between them.
//!
//! The lattice has nested *levels*, each twice as fine as the last. A level's new nodes are first predicted from the
//! level before, by cubics in the logarithm of the light. Where a node's prediction proves wrong, its neighbours
//! at that level and the next are gathered too. The other nodes keep their predictions.

use glam::{DVec2, FloatExt, IVec2, UVec2, Vec2};

use super::optics::Medium;
use crate::Body;
use crate::kernels::gather::View;
use crate::kernels::scattered::{Lattice, Node};

/// The widest spacing of the coarsest level, in each coordinate of a place.
const SPACING: Vec2 = Vec2::new(0.6, 0.14);
/// The number of levels after the coarsest: on a lattice of many rows, and on a lattice of one row.
const LEVELS: (u32, u32) = (5, 7);

/// The *twilight angle*: the change in the star's depression over which twilight fades.
pub fn twilight(body: &Body, top: f64) -> f64 {
    0.4 * (top / body.opaque_radius() - 1.0).sqrt()
}

/// The second coordinate of a place, from the body's angular `size` and the `angle` from the axis, both in twilight
/// angles. It is 0 on the axis and about 1 where the star sets, and changes fastest near those two.
fn lateral(size: f64, angle: f64) -> f64 {
    // This is a sum of three inverse hyperbolic sines, computed with one logarithm.
    let stretched = |angle: f64| {
        let exp_asinh = |x: f64| (x.abs() + (1.0 + x * x).sqrt()).powi(x.signum() as i32);
        (exp_asinh(angle - size) * exp_asinh(angle) * exp_asinh(angle + size)).ln()
    };
    stretched(angle) / stretched((1.0 + size * size).sqrt())
}

/// The *place* of `point`: two coordinates in which scattered light is smooth. One follows the body's apparent size,
/// and the other the angle from the shadow's axis.
pub fn place(body: &Body, top: f64, point: DVec2) -> DVec2 {
    if body.atmosphere.is_none() {
        return DVec2::ZERO;
    }
    let (size, unit) = ((body.opaque_radius() / point.length()).asin(), twilight(body, top));
    DVec2::new((size.tan() / unit).asinh(), lateral(size / unit, point.to_angle().abs() / unit))
}

/// The inverse of [`place`].
fn point(medium: &Medium, place: Vec2) -> DVec2 {
    let unit = twilight(medium.body, medium.top());
    let size = (f64::from(place.x).sinh() * unit).atan();
    let (mut low, mut high) = (0.0, std::f64::consts::TAU);
    for _ in 0..48 {
        let middle = f64::midpoint(low, high);
        *(if lateral(size / unit, middle / unit) < place.y.into() { &mut low } else { &mut high }) = middle;
    }
    let direction = DVec2::from_angle(low);
    (medium.radius / size.sin()).max(medium.top()) * direction.with_y(direction.y.abs())
}

/// The lattice that covers some views.
pub struct LatticePlan<'a> {
    medium: &'a Medium<'a>,
    /// The nodes of the finest level.
    pub lattice: Lattice,
    /// The number of the finest level.
    pub finest: u32,
    /// The places of the views, if they all lie on one screen.
    line: Option<Vec<Vec2>>,
    /// For each node, the Chebyshev distance to the nearest view, in nodes.
    clearances: Vec<u32>,
}

impl<'a> LatticePlan<'a> {
    /// Plans the lattice for `views`. With `line` they lie on one screen, in order, and the lattice has one row.
    pub fn new(medium: &'a Medium, views: &[View], line: bool) -> Self {
        let places = || views.iter().map(|view| view.place);
        let high = places().fold(Vec2::splat(1e-9), Vec2::max);
        let origin = places().fold(high, Vec2::min);
        let range = (high - origin).max(1e-3 * high);
        let finest = if line { LEVELS.1 } else { LEVELS.0 };
        let cells = (range / SPACING).ceil().as_uvec2().max(UVec2::new(1, 2));
        let cells = if line { cells.with_x(0) } else { cells } << finest;
        let lattice = Lattice { origin, density: cells.as_vec2() / range, size: cells + 1 };
        let line = line.then(|| places().collect());
        let mut plan = Self { medium, lattice, finest, line, clearances: Vec::new() };

        // The clearances are a distance transform, which takes one pass each way.
        let mut clearances = vec![u32::MAX - 1; plan.len()];
        for place in places() {
            clearances[plan.index(lattice.position(place).round().as_uvec2())] = 0;
        }
        let nodes = Vec::from_iter(plan.nodes(finest));
        for &node in nodes.iter().chain(nodes.iter().rev()) {
            let nearest = plan.around(node, 1).map(|other| clearances[plan.index(other)] + 1).min();
            let own = &mut clearances[plan.index(node)];
            *own = nearest.unwrap_or(*own).min(*own);
        }
        plan.clearances = clearances;
        plan
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.lattice.size.element_product() as usize
    }

    pub fn index(&self, node: UVec2) -> usize {
        (node.x * self.lattice.size.y + node.y) as usize
    }

    /// The distance between the nodes of `level`, in nodes of the finest level.
    pub fn stride(&self, level: u32) -> u32 {
        1 << (self.finest - level)
    }

    /// All nodes of `level`, with those of coarser ones.
    pub fn nodes(&self, level: u32) -> impl Iterator<Item = UVec2> + use<> {
        let (size, stride) = (self.lattice.size, self.stride(level) as usize);
        let row = move |x| (0..size.y).step_by(stride).map(move |y| UVec2::new(x, y));
        (0..size.x).step_by(stride).flat_map(row)
    }

    /// Yields `node`, and the up to eight nodes of the lattice that are `stride` from it.
    pub fn around(&self, node: UVec2, stride: u32) -> impl Iterator<Item = UVec2> + use<> {
        let size = self.lattice.size;
        let step = move |index: i32| IVec2::new(index / 3 - 1, index % 3 - 1) * stride as i32;
        (0..9)
            .map(move |index| node.wrapping_add_signed(step(index)))
            .filter(move |node| node.cmplt(size).all())
    }

    /// How far the nearest view is from `node`, in the spacing of `level`.
    pub fn clearance(&self, node: UVec2, level: u32) -> f32 {
        self.clearances[self.index(node)] as f32 / self.stride(level) as f32
    }

    /// The distance of `node` behind the body's centre, and its offset from the axis.
    pub fn point(&self, node: UVec2) -> DVec2 {
        let mut place = self.lattice.origin + node.as_vec2() / self.lattice.density;
        if let Some(places) = &self.line {
            let after = places.partition_point(|other| other.y < place.y).min(places.len().saturating_sub(1));
            let ends = [after.saturating_sub(1), after].map(|index| places.get(index).unwrap_or(&Vec2::ONE));
            let part = (place.y - ends[0].y) / (ends[1].y - ends[0].y).max(f32::MIN_POSITIVE);
            place.x = ends[0].x.lerp(ends[1].x, part.clamp(0.0, 1.0));
        }
        point(self.medium, place)
    }

    /// What the kernels need to know of `point`.
    pub fn observer(&self, point: DVec2) -> Node {
        let (top, angle) = (self.medium.top(), point.normalize());
        // Off the axis, the light falls with the azimuth as fast as twilight does with the star's depression.
        let width = (1.0 + 4.0 * angle.y / twilight(self.medium.body, top)).sqrt().recip();
        let tangent = (point.length_squared() - top * top).max(1e-6).sqrt();
        Node { tangent: tangent as f32, angle: angle.as_vec2(), width: width as f32 }
    }

    /// Fills in the `logs` of the nodes that are new at `level`, from those of the level before.
    pub fn predict(&self, logs: &mut [f32], level: u32) {
        let (size, stride) = (self.lattice.size, self.stride(level) as usize);
        let (rows, columns) = (size.x as usize, size.y as usize);
        for row in (0..rows).step_by(2 * stride) {
            subdivide(&mut logs[row * columns..], stride, (columns - 1) / (2 * stride));
        }
        for column in (0..columns).step_by(stride) {
            subdivide(&mut logs[column..], stride * columns, (rows - 1) / (2 * stride));
        }
    }
}

/// Interpolates the values at odd multiples of `stride` from those at even multiples, which bound this many
/// `intervals`.
fn subdivide(values: &mut [f32], stride: usize, intervals: usize) {
    for interval in 0..intervals {
        // These are the Lagrange weights, in sixteenths, of the nearest four values or as many as there are, and the
        // index of the first of those.
        let (first, weights): (usize, &[f32]) = match (intervals, interval) {
            (1, _) => (0, &[8.0, 8.0]),
            (2, 0) => (0, &[6.0, 12.0, -2.0]),
            (2, _) => (0, &[-2.0, 12.0, 6.0]),
            (_, 0) => (0, &[5.0, 15.0, -5.0, 1.0]),
            _ if interval + 1 == intervals => (interval - 2, &[1.0, -5.0, 15.0, 5.0]),
            _ => (interval - 1, &[-1.0, 9.0, 9.0, -1.0]),
        };
        let known = |index: usize| values[2 * stride * index];
        let cubic =
            weights.iter().zip(first..).map(|(weight, index)| weight * known(index)).sum::<f32>() / 16.0;
        // The clamp keeps a step in the light from making the cubic overshoot beside it.
        let (before, after) = (known(interval), known(interval + 1));
        values[(2 * interval + 1) * stride] = cubic.clamp(before.min(after) - 0.1, before.max(after) + 0.1);
    }
}
