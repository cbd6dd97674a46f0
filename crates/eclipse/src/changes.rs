//! The changes that users commonly make to a body.

use std::path::PathBuf;

use crate::error::Result;
use crate::{Aerosol, Body, Spectrum};

/// Changes to a body, as the flags of `raywarp eclipse` give them. The default changes nothing.
#[derive(Clone, Debug)]
pub struct Changes {
    /// The column of ozone, in Dobson units.
    pub ozone: Option<f64>,
    /// How much aerosol there is.
    pub aerosol: Aerosol,
    /// The height in km up to which cloud or terrain is opaque.
    pub opaque_height: Option<f64>,
    /// Whether the atmosphere keeps its refraction.
    pub refraction: bool,
    /// The star's radius in km.
    pub star_radius: Option<f64>,
    /// The star's distance in km.
    pub star_distance: Option<f64>,
    /// The temperature in kelvin that makes the star a blackbody, unless it is given a spectrum.
    pub star_temperature: Option<f64>,
    /// A file with the star's spectrum, as a table of wavelengths in nm and values.
    pub star_spectrum: Option<PathBuf>,
    /// The star's limb darkening, as for [`Star::set_grey_limb`](crate::Star::set_grey_limb).
    pub limb_darkening: Option<Vec<f64>>,
}

impl Default for Changes {
    fn default() -> Self {
        Self {
            ozone: None,
            aerosol: Aerosol::Clear,
            opaque_height: None,
            refraction: true,
            star_radius: None,
            star_distance: None,
            star_temperature: None,
            star_spectrum: None,
            limb_darkening: None,
        }
    }
}

impl Changes {
    /// Applies the changes to `body`.
    pub fn apply(&self, mut body: Body) -> Result<Body> {
        body.opaque_height = self.opaque_height.unwrap_or(body.opaque_height);
        if let Some(dobson) = self.ozone {
            body.set_ozone(dobson)?;
        }
        body.set_aerosol(self.aerosol)?;
        if let (Some(air), false) = (&mut body.atmosphere, self.refraction) {
            air.refraction = None;
        }
        let star = &mut body.star;
        star.radius = self.star_radius.unwrap_or(star.radius);
        star.distance = self.star_distance.unwrap_or(star.distance);
        if let Some(path) = &self.star_spectrum {
            star.spectrum = Spectrum::read(path)?;
        } else if let Some(kelvin) = self.star_temperature {
            star.spectrum = Spectrum::BlackBody(kelvin);
        }
        if let Some(coefficients) = &self.limb_darkening {
            star.set_grey_limb(coefficients);
        }
        Ok(body)
    }
}
