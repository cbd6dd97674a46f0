//! The spectra that a scene's file gives for its colours.

use std::collections::BTreeMap;

use glam::{Mat3, Vec3};
use raywarp_color::Spectrum;

use super::{MaterialId, MediumId, Scene, TextureId};

/// A colour or an index of refraction in a [`Scene`] that may have a spectrum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Quantity {
    /// The value of a [constant texture](super::Texture::Constant), such as an albedo, an area light's radiance, or a
    /// conductor's `eta` or `k`.
    Constant(TextureId),
    /// The `color0` of a [checkerboard](super::Texture::Checkerboard).
    Color0(TextureId),
    /// The `color1` of a checkerboard.
    Color1(TextureId),
    /// The `eta` of a dielectric, or of a material's [coat](super::Coat). Its RGB has that index in each channel.
    Eta(MaterialId),
    /// The `albedo` of a material's coat.
    CoatAlbedo(MaterialId),
    /// The intensity, irradiance, radiance or portal's factor of the light at this index in [`Scene::lights`].
    Light(usize),
    /// The colour of a medium's [extinction](super::Medium::extinction).
    Extinction(MediumId),
    /// The colour of a medium's [albedo](super::Medium::albedo).
    Albedo(MediumId),
    /// The colour of a medium's [emission](super::Medium::emission).
    Emission(MediumId),
}

/// The spectra behind some of a scene's RGB values. A quantity that has none was given in RGB.
///
/// A spectrum includes every factor that its RGB does, such as a light's `scale`. An emitted spectrum of 1 has a
/// luminance of 1. A reflectance is not clamped to 1.
///
/// ```
/// use raywarp_scene::glam::Vec3;
/// use raywarp_scene::{Quantity, Scene, Spectrum, Texture};
///
/// let (mut scene, grey) = (Scene::default(), Vec3::splat(0.5));
/// let albedo = Quantity::Constant(scene.add_texture(Texture::Constant(grey)));
/// scene.spectra.insert(albedo, grey, Spectrum::constant(0.5));
/// assert_eq!(scene.spectra.get(albedo, grey).map(|spectrum| spectrum.at(550.0)), Some(0.5));
/// // A program that changes the colour need not know of the spectrum.
/// assert_eq!(scene.spectra.get(albedo, Vec3::X), None);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spectra {
    entries: BTreeMap<Quantity, (Vec3, Spectrum)>,
    /// The sensor's white balance, as a matrix in linear RGB. It has been applied to all emitted RGB, but to no spectrum.
    pub white_balance: Option<Mat3>,
}

impl Spectra {
    /// The spectrum of `quantity`, whose value in the scene is now `rgb`. There is none if that value has been changed.
    pub fn get(&self, quantity: Quantity, rgb: Vec3) -> Option<&Spectrum> {
        self.entries.get(&quantity).filter(|entry| entry.0 == rgb).map(|entry| &entry.1)
    }

    /// Records that `rgb`, the value of `quantity` in the scene, stands for `spectrum`.
    pub fn insert(&mut self, quantity: Quantity, rgb: Vec3, spectrum: Spectrum) {
        self.entries.insert(quantity, (rgb, spectrum));
    }

    /// Every spectrum, with its quantity and the RGB that it was recorded for.
    pub fn iter(&self) -> impl Iterator<Item = (Quantity, Vec3, &Spectrum)> {
        self.entries.iter().map(|(&quantity, (rgb, spectrum))| (quantity, *rgb, spectrum))
    }
}

impl Scene {
    /// Removes the environment light and its portals. The other lights keep their spectra, though their indices change.
    pub fn remove_environment(&mut self) {
        for (index, light) in std::mem::take(&mut self.lights).into_iter().enumerate() {
            let entry = self.spectra.entries.remove(&Quantity::Light(index));
            if !light.is_environment() {
                self.spectra.entries.extend(entry.map(|entry| (Quantity::Light(self.lights.len()), entry)));
                self.lights.push(light);
            }
        }
    }
}
