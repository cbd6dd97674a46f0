//! What casts a shadow: a body, its air and its star. Lengths are in km, and wavelengths in nm.

mod atmosphere;
mod curve;
mod star;

pub use atmosphere::{Atmosphere, Constituent, Density, Kind, Phase, Refraction};
pub use curve::{Curve, Spectrum};
pub use star::Star;

use crate::error::{Result, require, within};

/// The largest angular radius of a star, in radians, for which the kernels' series hold.
pub(crate) const LARGEST_STAR: f64 = 0.5;

/// A spherical planet or moon.
#[derive(Clone, Debug)]
pub struct Body {
    /// What it is called.
    pub name: String,
    /// The radius of its surface, from which heights count.
    pub radius: f64,
    /// The height up to which cloud or terrain is opaque. Like the surface, it is black.
    pub opaque_height: f64,
    /// Its air.
    pub atmosphere: Option<Atmosphere>,
    /// The star that lights it.
    pub star: Star,
}

impl Body {
    /// A body with no air.
    pub fn airless(name: &str, radius: f64, star: Star) -> Self {
        Self { name: name.to_owned(), radius, opaque_height: 0.0, atmosphere: None, star }
    }

    /// The radius within which it is opaque.
    pub fn opaque_radius(&self) -> f64 {
        self.radius + self.opaque_height
    }

    /// The radius of the top of its air, or of its opaque surface if it has none.
    pub fn outer_radius(&self) -> f64 {
        self.radius + self.atmosphere.as_ref().map_or(self.opaque_height, |air| air.height)
    }

    /// The length of its umbra, from its centre, or `None` if the star is no larger than it.
    pub fn umbra_length(&self) -> Option<f64> {
        (self.star.radius > self.radius)
            .then(|| self.star.distance * self.radius / (self.star.radius - self.radius))
    }

    /// Refuses a body that cannot exist.
    pub fn validate(&self) -> Result<()> {
        within("the body's radius in km", self.radius, 1e-3, 1e7)?;
        within("the opaque height in km", self.opaque_height, 0.0, self.radius)?;
        self.star.validate()?;
        if let Some(air) = &self.atmosphere {
            air.validate(self.radius)?;
            require!(
                self.opaque_height < air.height,
                "the opaque height of {} km is not below the top of the air, at {} km",
                self.opaque_height,
                air.height
            );
        }
        let nearest = self.outer_radius() + self.star.radius / LARGEST_STAR.sin();
        require!(
            self.star.distance >= nearest,
            "the star's distance of {} km is too small: with a radius of {} km it must be {nearest:.0} km or more",
            self.star.distance,
            self.star.radius
        );
        Ok(())
    }

    /// Refuses a wavelength that its data do not cover.
    pub(crate) fn check_wavelength(&self, nm: f64) -> Result<()> {
        within("the wavelength in nm", nm, 1.0, 1e6)?;
        self.atmosphere.iter().try_for_each(|air| air.check_wavelength(nm))?;
        self.star.limb(nm).map(drop)
    }
}
