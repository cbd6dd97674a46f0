//! A moon in the shadow.

use std::path::Path;

use glam::{DVec2, DVec3, Vec3};
use raywarp_color::rgb_response;

use super::{Profile, color, format_of};
use crate::Shadow;
use crate::error::{Result, within};

/// The middles and the full widths at half maximum of Gaussians that stand for the B, V and R bands, in nm.
const PASSBANDS: [DVec3; 2] = [DVec3::new(445.0, 551.0, 658.0), DVec3::new(94.0, 88.0, 138.0)];
/// The picture's width, in diameters of the moon.
const FRAME: f64 = 1.1;
/// The luminance at which a PNG shows the median of the disc, unless an exposure is given.
const MIDDLE_GREY: f32 = 0.09;
/// The lowest automatic exposure, which leaves a moon in full light nearly white.
const MIN_EXPOSURE: f32 = 4.0;
/// The number of points across the disc at which its light is averaged.
const AVERAGED: usize = 512;

/// A full moon, whose disc is evenly bright out of the shadow, as the real one nearly is.
#[derive(Clone, Copy, Debug)]
pub struct Moon {
    /// Its radius in km.
    pub radius: f64,
    /// Its distance behind the body's centre in km.
    pub distance: f64,
    /// The offset of its centre from the shadow's axis in km, which is to the right in the picture.
    pub offset: f64,
    /// The picture's width and height in pixels.
    pub size: usize,
    /// The factor on the picture's values. By default it is 1, or for a PNG what shows the disc well.
    pub exposure: Option<f64>,
}

/// How much fainter the whole moon is than out of the shadow, in magnitudes. It is infinite if no light is left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dimming {
    /// The dimming in the B band.
    pub b: f64,
    /// The dimming in the V band.
    pub v: f64,
    /// The dimming in the R band.
    pub r: f64,
}

impl Moon {
    /// Writes its picture as `.png` or `.exr`, in linear sRGB in which the uneclipsed moon is white.
    pub fn write(&self, shadow: &Shadow, path: &Path) -> Result<Dimming> {
        let format = format_of(path, "a moon's picture", &["png", "exr"])?;
        within("the moon's radius in km", self.radius, 1e-3, self.distance - shadow.body.outer_radius())?;
        within("the moon's offset in km", self.offset, -1e9, 1e9)?;
        within("the picture's size", self.size as f64, 1.0, 8192.0)?;
        within("the exposure", self.exposure.unwrap_or(1.0), 1e-6, 1e20)?;
        let wavelengths = Vec::from_iter((38..=80).map(|step| 10.0 * f64::from(step)));
        let passbands = |nm: f64| (-4.0 * ((nm - PASSBANDS[0]) / PASSBANDS[1]).powf(2.0)).exp2();
        let weights = [
            color::weights(&shadow.body.star, &wavelengths, rgb_response)?,
            color::weights(&shadow.body.star, &wavelengths, passbands)?,
        ];
        let profile = Profile::compute(shadow, self.distance, &wavelengths)?;
        let [colors, bands] = weights.map(|weights| {
            let mut sums = vec![Vec3::ZERO; profile.offsets.len()];
            profile
                .light
                .iter()
                .zip(weights)
                .for_each(|(light, weight)| color::add(&mut sums, &light.fractions, weight));
            sums
        });

        let on_disc = |by_offset| {
            self.pixels(&profile, by_offset, AVERAGED).filter(|pixel| pixel.1 >= 0.5).map(|pixel| pixel.0)
        };
        let exposure = self.exposure.map_or(1.0, |exposure| exposure as f32);
        let mut luminances = Vec::from_iter(on_disc(&colors).map(raywarp_color::luminance));
        luminances.sort_by(f32::total_cmp);
        let median = luminances[luminances.len() / 2];
        let automatic = format == "png" && self.exposure.is_none() && median > 0.0;
        let exposure = if automatic { (MIDDLE_GREY / median).max(MIN_EXPOSURE) } else { exposure };
        let shown = |(color, cover): (Vec3, f32)| {
            let color = color * exposure;
            // A soft shoulder on the brightest channel keeps the hue of the rim, which clipping would whiten.
            (if automatic { color / (1.0 + color.max_element()) } else { color } * cover).to_array()
        };
        let rgb = Vec::from_iter(self.pixels(&profile, &colors, self.size).flat_map(shown));
        raywarp_image::write(shadow.destination(path), self.size as u32, self.size as u32, &rgb)?;

        let mean = on_disc(&bands).map(|light| light.as_dvec3()).sum::<DVec3>() / luminances.len() as f64;
        let [b, v, r] = mean.to_array().map(|fraction| 2.5 * fraction.recip().log10());
        Ok(Dimming { b, v, r })
    }

    /// For each pixel of a picture of this `size`: the value there of `by_offset`, which has an entry for each offset
    /// of the profile, and the disc's coverage of the pixel.
    fn pixels(
        &self,
        profile: &Profile,
        by_offset: &[Vec3],
        size: usize,
    ) -> impl Iterator<Item = (Vec3, f32)> {
        let pixel = 2.0 * FRAME * self.radius / size as f64;
        (0..size * size).map(move |index| {
            let point =
                pixel * (DVec2::new((index % size) as f64, (index / size) as f64) + 0.5 - 0.5 * size as f64);
            let (below, part) = profile.locate((point + self.offset * DVec2::X).length());
            let cover = ((self.radius - point.length()) / pixel + 0.5).clamp(0.0, 1.0);
            (by_offset[below].lerp(by_offset[below + 1], part), cover as f32)
        })
    }
}
