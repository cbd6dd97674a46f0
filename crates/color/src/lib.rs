//! Colour science: spectra, the CIE 1931 observer, and linear sRGB.
//!
//! Wavelengths are in nm. An RGB colour is linear, with the sRGB (Rec. 709) primaries.

mod cie;
mod observer;
mod spectrum;
mod srgb;
mod upsampling;

pub use observer::{Illuminant, rgb_response, to_rgb, to_xyz};
pub use spectrum::{InvalidSamples, Spectrum, planck};
pub use srgb::{
    D65_WHITE, XYZ_TO_RGB, adaptation, luminance, primaries_to_rgb, srgb_to_linear, to_srgb8, xyz_to_rgb,
};
pub use upsampling::apply_to_spectrum;
