//! Stars.

use super::Spectrum;
use crate::error::{Result, require, within};
use crate::kernels::star::TERMS;

/// A star.
#[derive(Clone, Debug)]
pub struct Star {
    /// Its radius.
    pub radius: f64,
    /// The distance between its centre and the body's.
    pub distance: f64,
    /// Its spectrum, in any unit. It weights colours and magnitudes; fractions of light do not depend on it.
    pub spectrum: Spectrum,
    /// Its limb darkening: up to six coefficients of its radiance as a polynomial in μ, from the constant term up. They
    /// need not be normalised.
    pub limb_darkening: Vec<Spectrum>,
}

impl Star {
    /// Gives it the same limb darkening at every wavelength. `[1.0]` is a uniform disc.
    pub fn set_grey_limb(&mut self, coefficients: &[f64]) {
        self.limb_darkening = coefficients.iter().copied().map(Spectrum::Constant).collect();
    }

    /// Its angular radius from `distance`.
    pub(crate) fn angular_radius(&self, distance: f64) -> f64 {
        (self.radius / distance).asin()
    }

    /// The versine, 1 - cos, of its angular radius from `distance`, which is its solid angle over 2π.
    pub(crate) fn versine(&self, distance: f64) -> f64 {
        2.0 * (0.5 * self.angular_radius(distance)).sin().powi(2)
    }

    pub(super) fn validate(&self) -> Result<()> {
        within("the star's radius in km", self.radius, 1.0, 1e10)?;
        within("the star's distance in km", self.distance, self.radius, 1e6 * self.radius)?;
        let terms = self.limb_darkening.len();
        require!((1..=TERMS).contains(&terms), "limb darkening takes 1 to {TERMS} coefficients, not {terms}");
        if let Spectrum::BlackBody(kelvin) = self.spectrum {
            within("the star's temperature in kelvin", kelvin, 300.0, 1e6)?;
        }
        self.spectrum.check_sign("the star's spectrum")
    }

    /// The coefficients of its radiance at `nm`, scaled to a mean of 1 over the disc.
    pub(crate) fn limb(&self, nm: f64) -> Result<[f64; TERMS]> {
        let mut terms = [0.0; TERMS];
        for (term, spectrum) in terms.iter_mut().zip(&self.limb_darkening) {
            *term = spectrum.check("the star's limb darkening", nm)?;
        }
        let mean: f64 = terms.iter().zip(2..).map(|(term, order)| 2.0 * term / f64::from(order)).sum();
        let radiance = |mu: f64| terms.iter().rev().fold(0.0, |sum, term| sum * mu + term);
        require!(
            mean > 0.0 && (0..=32).all(|step| radiance(f64::from(step) / 32.0) >= 0.0),
            "the limb darkening {:?} makes the star's radiance negative or nothing",
            &terms[..self.limb_darkening.len()]
        );
        Ok(terms.map(|term| term / mean))
    }
}
