//! The places in a shadow at which light is computed.

use std::f64::consts::PI;

use glam::{DVec2, FloatExt, Vec2};
use rayon::prelude::*;

use crate::Body;
use crate::edges::Edges;
use crate::error::{Error, Result, require, within};
use crate::kernels::gather::{View, Views};
use crate::methods::lattice::place;

/// The most cells at one wavelength.
const MAX_CELLS: usize = 1 << 24;
/// The widest spacing of a profile's offsets, in km.
const PROFILE_STEP: f64 = 20.0;
/// The greatest distance at which a map's texel is placed, in distances of the star.
const FARTHEST: f64 = 100.0;

/// How the rows of a screen are sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    /// The screens are planes, and are sampled at the middle of each row.
    Points,
    /// The screens are planes, and each row is the mean over its ring.
    Rings,
    /// The screens are spheres, and are sampled at the middle of each row. Their coordinate is the angle between the
    /// star and the body.
    Spheres,
}

/// One surface, cut into rows of equal width.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Column {
    /// A plane's distance behind the body's centre, or a sphere's radius.
    pub distance: f64,
    /// The coordinate at which the first row starts.
    pub start: f64,
    /// The width of a row.
    pub step: f64,
    /// A factor on the star's angular radius, for the texels of a map that no real place matches.
    magnification: f64,
}

impl Column {
    fn plane(distance: f64, start: f64, step: f64) -> Self {
        Self { distance, start, step, magnification: 1.0 }
    }

    /// The coordinate that is `rows` from the start.
    fn coordinate(self, rows: f64) -> f64 {
        (self.start + rows * self.step).max(0.0)
    }
}

/// Surfaces across a shadow, which are its *columns*, each cut into the same number of rings round the axis, which
/// are its *rows*. Cells are numbered along each row, starting with the row at the axis.
#[derive(Clone, Debug)]
pub struct Screens {
    shape: Shape,
    pub(crate) columns: Vec<Column>,
    rows: usize,
}

impl Screens {
    fn new(shape: Shape, width: usize, rows: usize, column: impl Fn(f64) -> Column) -> Result<Self> {
        require!(
            width.checked_mul(rows).is_some_and(|cells| (1..=MAX_CELLS).contains(&cells)),
            "{width} by {rows} cells are asked for, but there must be from 1 to {MAX_CELLS}"
        );
        Ok(Self { shape, columns: (0..width).map(|index| column(index as f64)).collect(), rows })
    }

    /// A plane `distance` km behind the body's centre, with offsets from the axis to beyond the penumbra.
    pub fn profile(body: &Body, distance: f64) -> Result<Self> {
        body.validate()?;
        let (outer, star) = (body.outer_radius(), &body.star);
        require!(
            distance > outer,
            "the distance of {distance} km is inside {:?}, which reaches to {outer} km",
            body.name
        );
        let blur = distance * star.radius / star.distance;
        let extent = 1.02 * (outer * (1.0 + distance / star.distance) + blur);
        within("the radius of the penumbra at that distance, in km,", extent, 0.0, PROFILE_STEP * 1e6)?;
        let step = round_step((blur / 20.0).max(extent / 4000.0).min(PROFILE_STEP));
        Self::new(Shape::Points, 1, (extent / step).ceil() as usize + 1, |_| {
            Column::plane(distance, -0.5 * step, step)
        })
    }

    /// Planes at `distances` km behind the body's centre, each with `rows` rings out to `radius` km. A cell holds
    /// the mean over its ring.
    pub fn planes(distances: &[f64], radius: f64, rows: usize) -> Result<Self> {
        distances.iter().try_for_each(|&distance| within("a plane's distance in km", distance, 0.0, 1e13))?;
        within("the planes' radius in km", radius, 1e-3, 1e10)?;
        let column = |index: f64| Column::plane(distances[index as usize], 0.0, radius / rows as f64);
        Self::new(Shape::Rings, distances.len(), rows, column)
    }

    /// `width` by `rows` cells over `extent`, a length and a radius in km, or else 8 umbra lengths by 4 radii.
    ///
    /// Column i runs from i^p to (i + 1)^p metres, with the p that makes the last one end at the length, and is
    /// sampled on the plane through its middle.
    pub fn grid(body: &Body, width: usize, rows: usize, extent: Option<(f64, f64)>) -> Result<Self> {
        body.validate()?;
        let (length, radius) = extent
            .or(body.umbra_length().map(|umbra| (8.0 * umbra, 4.0 * body.radius)))
            .ok_or_else(|| {
            Error::Invalid(format!(
                "a star of radius {} km leaves an endless umbra, so the grid needs an extent",
                body.star.radius
            ))
        })?;
        within("the grid's width", width as f64, 2.0, MAX_CELLS as f64)?;
        within("the grid's length in km", length, 1e-3 * width as f64, 1e13)?;
        let power = (1e3 * length).ln() / (width as f64).ln();
        let edge = |index: usize| 1e-3 * (index as f64).powf(power);
        Self::planes(
            &Vec::from_iter((0..width).map(|index| edge(index).midpoint(edge(index + 1)))),
            radius,
            rows,
        )
    }

    /// The texels of CosmoScout VR's shadow map. With the angular radii s of the star and p of the body, and their
    /// separation d, columns run over s / (s + p) and rows over d / (s + p), from 0 to 1.
    pub fn map(body: &Body, size: usize) -> Result<Self> {
        body.validate()?;
        let star = &body.star;
        let radii =
            |distance: f64| ((body.radius / distance).asin(), star.angular_radius(star.distance + distance));
        Self::new(Shape::Spheres, size, size, |index| {
            let ratio = size as f64 / (index + 0.5) - 1.0;
            let (mut near, mut far) = (body.outer_radius(), FARTHEST * star.distance);
            for _ in 0..64 {
                let middle = (near * far).sqrt();
                let (p, s) = radii(middle);
                *(if p > ratio * s { &mut near } else { &mut far }) = middle;
            }
            // If no place shows the body this large, the star keeps its elevation above the nearest limb. If none shows
            // it this small, the star is magnified until the ratio is right.
            let (p, s) = radii(far);
            let magnification = (p / (ratio * s)).clamp(1.0, crate::model::LARGEST_STAR / s);
            let s = s * magnification;
            Column {
                distance: far,
                start: p - ratio * s,
                step: s * (1.0 + ratio) / size as f64,
                magnification,
            }
        })
    }

    /// A whole sphere of `radius` km round the body, in `rows` steps of the angle between the star and the body.
    pub fn sphere(body: &Body, radius: f64, rows: usize) -> Result<Self> {
        body.validate()?;
        within("the sphere's radius in km", radius, body.outer_radius(), 0.01 * body.star.distance)?;
        Self::new(Shape::Spheres, 1, rows, |_| Column::plane(radius, 0.0, PI / rows as f64))
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.rows
    }

    /// The number of cells.
    pub fn cells(&self) -> usize {
        self.rows * self.columns.len()
    }

    /// The distance of each column from the body's centre, in km.
    pub fn distances(&self) -> Vec<f64> {
        self.columns.iter().map(|column| column.distance).collect()
    }

    /// The middle of each row of the first column: its offset from the axis in km, or on a sphere its angle.
    pub fn offsets(&self) -> Vec<f64> {
        (0..self.rows).map(|row| self.columns[0].coordinate(row as f64 + 0.5)).collect()
    }

    /// Whether it is one screen, clear of the radius `top`.
    pub(crate) fn is_line(&self, top: f64) -> bool {
        self.width() == 1 && self.columns[0].distance >= top
    }

    pub(crate) fn is_spherical(&self) -> bool {
        self.shape == Shape::Spheres
    }

    fn cell(&self, index: usize) -> (Column, f64) {
        (self.columns[index % self.width()], (index / self.width()) as f64)
    }

    /// The distance behind the body's centre and the offset from the axis, at a column's `coordinate`.
    fn point(&self, body: &Body, column: Column, coordinate: f64) -> DVec2 {
        if !self.is_spherical() {
            return DVec2::new(column.distance, coordinate);
        }
        let parallax = (column.distance * coordinate.sin() / body.star.distance).min(1.0).asin();
        column.distance * DVec2::from_angle(coordinate + parallax)
    }

    /// Whether a cell is wholly inside the opaque body.
    fn is_buried(&self, body: &Body, column: Column, row: f64) -> bool {
        self.shape == Shape::Rings
            && column.distance.hypot(column.coordinate(row + 1.0)) <= body.opaque_radius()
    }

    /// For each cell, the factor that turns the light on it, in km² of the beam at the body, into a fraction of the
    /// unshadowed light.
    pub(crate) fn scales(&self, body: &Body) -> Vec<f64> {
        let scale = |index| {
            let (column, row) = self.cell(index);
            let [inner, middle, outer] =
                [0.0, 0.5, 1.0].map(|part| self.point(body, column, column.coordinate(row + part)));
            // Both a flat ring and a zone of a sphere have the area π times a difference of squared chords.
            let pole = DVec2::new(column.distance, 0.0);
            let area = PI * (outer.distance_squared(pole) - inner.distance_squared(pole));
            let star = &body.star;
            let dimming =
                star.versine((middle + DVec2::X * star.distance).length()) / star.versine(star.distance);
            if area > 0.0 && !self.is_buried(body, column, row) { 1.0 / (area * dimming) } else { 0.0 }
        };
        (0..self.cells()).into_par_iter().map(scale).collect()
    }

    /// The views whose weighted sums give the cells, for a body whose atmosphere ends at the radius `top`.
    ///
    /// A point inside the air is moved down the shadow to where the air ends.
    pub(crate) fn views(&self, body: &Body, top: f64) -> Views {
        let row_views = |row: usize| {
            let (mut views, mut counts) =
                (Vec::with_capacity(self.width()), Vec::with_capacity(self.width()));
            for &column in &self.columns {
                let before = views.len();
                self.sample(body, top, column, row as f64, |coordinate, weight| {
                    let mut point = self.point(body, column, coordinate);
                    if !self.is_spherical() {
                        point.x = point.x.max((top * top - point.y * point.y).max(0.0).sqrt());
                    }
                    views.push(view(body, top, point, column.magnification, weight));
                });
                counts.push((views.len() - before) as u32);
            }
            (views, counts)
        };
        let (views, counts): (Vec<_>, Vec<_>) = (0..self.rows).into_par_iter().map(row_views).unzip();
        let mut starts = vec![0];
        for count in counts.into_iter().flatten() {
            starts.push(starts[starts.len() - 1] + count);
        }
        Views { starts: starts.into(), views: views.concat().into() }
    }

    /// Calls `add` with the coordinates and weights that make up a cell.
    fn sample(&self, body: &Body, top: f64, column: Column, row: f64, mut add: impl FnMut(f64, f64)) {
        if self.shape != Shape::Rings {
            return add(column.coordinate(row + 0.5), 1.0);
        } else if self.is_buried(body, column, row) {
            return;
        }
        let (inner, outer) = (column.coordinate(row), column.coordinate(row + 1.0));
        let (edges, mut from) = (Edges::new(body, top, column.distance), inner);
        while from < outer {
            let (end, widest) = edges.panel(from);
            let to = end.min(outer).min(from + widest);
            let share = (to - from) / (outer * outer - inner * inner);
            if to - from < widest / 6.0 {
                let centroid = 2.0 / 3.0 * (to + from * from / (to + from));
                add(centroid, share * (to + from));
            } else {
                // This is two-point Gauss-Legendre quadrature.
                for offset in [-1.0, 1.0].map(|side| from.lerp(to, 0.5 + side / 12_f64.sqrt())) {
                    add(offset, share * offset);
                }
            }
            from = to;
        }
    }
}

/// The largest of 1, 2 and 5 times a power of ten that is at most `limit`.
pub(crate) fn round_step(limit: f64) -> f64 {
    let decade = 10_f64.powf(limit.log10().floor());
    [5.0 * decade, 2.0 * decade].into_iter().find(|&step| step <= limit).unwrap_or(decade)
}

/// The view from `point`, which must not be inside the sphere of radius `top`.
pub(crate) fn view(body: &Body, top: f64, point: DVec2, magnification: f64, weight: f64) -> View {
    let from_star = point + DVec2::X * body.star.distance;
    let separation = from_star.perp_dot(point).abs().atan2(from_star.dot(point));
    // A tangent of at least a metre keeps the kernels from dividing by zero on the sphere itself.
    let tangent = (point.length_squared() - top * top).max(1e-6).sqrt();
    let place: Vec2 = place(body, top, point).as_vec2();
    View {
        tangent: tangent as f32,
        elevation: (separation - top.atan2(tangent)) as f32,
        separation: separation as f32,
        star: (magnification * body.star.angular_radius(from_star.length())) as f32,
        inverse_distance: from_star.length_recip() as f32,
        weight: weight as f32,
        place,
    }
}
