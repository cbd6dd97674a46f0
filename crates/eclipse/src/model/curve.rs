//! Functions of one variable.

use crate::error::{Result, require};

/// A table that is linear between its points.
#[derive(Clone, Debug, PartialEq)]
pub struct Curve(Vec<(f64, f64)>);

impl Curve {
    /// Makes a curve from two or more finite points, in increasing or decreasing order.
    pub fn new(mut points: Vec<(f64, f64)>) -> Result<Self> {
        require!(points.len() >= 2, "a table needs two rows or more, not {}", points.len());
        for &(x, y) in &points {
            require!(x.is_finite() && y.is_finite(), "a table cannot hold the row {x}, {y}");
        }
        if points.is_sorted_by(|a, b| a.0 > b.0) {
            points.reverse();
        }
        for pair in points.windows(2) {
            let (before, after) = (pair[0].0, pair[1].0);
            require!(
                before < after,
                "a table must increase or decrease throughout, but {after} follows {before}"
            );
        }
        Ok(Self(points))
    }

    /// Makes a curve from two or more values that are evenly spaced from `first` to `last`.
    pub(crate) fn even(first: f64, last: f64, values: impl ExactSizeIterator<Item = f64>) -> Self {
        let steps = (values.len() - 1) as f64;
        Self(
            values
                .enumerate()
                .map(|(i, value)| (first + (last - first) * (i as f64 / steps), value))
                .collect(),
        )
    }

    /// Tabulates `function` at `steps + 1` evenly spaced points.
    pub(crate) fn sampled(first: f64, last: f64, steps: u32, function: impl Fn(f64) -> f64) -> Self {
        let at = |i| function(first + (last - first) * f64::from(i) / f64::from(steps));
        Self::even(first, last, (0..steps + 1).map(at))
    }

    /// The points, in increasing order.
    pub fn points(&self) -> &[(f64, f64)] {
        &self.0
    }

    /// The first and last abscissae.
    pub fn range(&self) -> (f64, f64) {
        (self.0[0].0, self.0[self.0.len() - 1].0)
    }

    /// The values on either side of `x`, and how far it is from the first to the second.
    pub(crate) fn bracket(&self, x: f64) -> (f64, f64, f64) {
        let after = self.0.partition_point(|point| point.0 < x).clamp(1, self.0.len() - 1);
        let ((x0, y0), (x1, y1)) = (self.0[after - 1], self.0[after]);
        (y0, y1, ((x - x0) / (x1 - x0)).clamp(0.0, 1.0))
    }

    /// The value at `x`. Outside the table it is that of the nearer end.
    pub fn at(&self, x: f64) -> f64 {
        let (before, after, part) = self.bracket(x);
        before + (after - before) * part
    }

    pub(crate) fn least(&self) -> f64 {
        self.0.iter().fold(f64::INFINITY, |least, point| least.min(point.1))
    }
}

/// A function of the wavelength.
#[derive(Clone, Debug, PartialEq)]
pub enum Spectrum {
    /// The same at every wavelength.
    Constant(f64),
    /// `at_550` times (λ / 550 nm) to the power of `-exponent`.
    PowerLaw {
        /// The value at 550 nm.
        at_550: f64,
        /// The Ångström exponent, which is 4 for molecules.
        exponent: f64,
    },
    /// The radiance of a black body at this temperature in kelvin, in W / (m² sr nm).
    BlackBody(f64),
    /// A table by wavelength. It has no value outside its range.
    Table(Curve),
}

impl Spectrum {
    /// The value at a wavelength that [`Self::check`] accepts.
    pub fn at(&self, nm: f64) -> f64 {
        match self {
            Self::Constant(value) => *value,
            Self::PowerLaw { at_550, exponent } => at_550 * (nm / 550.0).powf(-exponent),
            Self::BlackBody(kelvin) => raywarp_color::planck(nm, *kelvin),
            Self::Table(curve) => curve.at(nm),
        }
    }

    /// The value at `nm`. If there is none, the error calls the spectrum `what`.
    pub fn check(&self, what: &str, nm: f64) -> Result<f64> {
        if let Self::Table(curve) = self {
            check_range(what, nm, curve.range())?;
        }
        let value = self.at(nm);
        require!(value.is_finite(), "{what} is {value} at {nm} nm");
        Ok(value)
    }

    /// Refuses a spectrum that is negative anywhere.
    pub(crate) fn check_sign(&self, what: &str) -> Result<()> {
        let least = match self {
            Self::Constant(value) | Self::PowerLaw { at_550: value, .. } | Self::BlackBody(value) => *value,
            Self::Table(curve) => curve.least(),
        };
        require!(least >= 0.0, "{what} is {least}, but must not be negative");
        Ok(())
    }
}

/// Refuses a wavelength outside `range`, by more than a conversion of units would put it.
pub(crate) fn check_range(what: &str, nm: f64, (first, last): (f64, f64)) -> Result<()> {
    require!(
        (first - 1e-6..=last + 1e-6).contains(&nm),
        "the wavelength {nm} nm is outside the data: {what} is known from {} to {} nm",
        first as f32,
        last as f32
    );
    Ok(())
}
