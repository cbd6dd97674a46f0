//! Removes a rendering's noise with [Open Image Denoise](https://www.openimagedenoise.org), in a build that has the
//! feature `denoise`.

use crate::render::Rendering;

/// Why an image could not be denoised.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The crate was built without the feature.
    #[error(
        "this build cannot denoise: install Open Image Denoise 2, and build raywarp with `--features denoise`"
    )]
    NotBuilt,
    /// Open Image Denoise failed with this message.
    #[error("Open Image Denoise failed: {0}")]
    Library(String),
}

/// Finds out, before the work of rendering, whether this build can [`denoise`].
pub fn check() -> Result<(), Error> {
    if cfg!(feature = "denoise") { Ok(()) } else { Err(Error::NotBuilt) }
}

/// Replaces the image by a denoised one, or after an error leaves it as it was. It runs on the CPU.
///
/// The result is best with [layers](Rendering::layers), and without
/// [shared samples](crate::scene::Settings::share_samples).
pub fn denoise(rendering: &mut Rendering) -> Result<(), Error> {
    rendering.image = crate::scene::Image {
        channels: 3,
        pixels: crate::scene::Pixels::F32(filter(rendering)?),
        ..rendering.image
    };
    Ok(())
}

#[cfg(not(feature = "denoise"))]
fn filter(_: &Rendering) -> Result<Vec<f32>, Error> {
    Err(Error::NotBuilt)
}

#[cfg(feature = "denoise")]
fn filter(Rendering { image, layers, .. }: &Rendering) -> Result<Vec<f32>, Error> {
    let run = || -> Result<_, oidn::Error> {
        // The library's GPU devices would not know which GPUs this process may use, and may be short of memory.
        let device = oidn::Device::cpu()?;
        let mut filter = oidn::RayTracing::try_new(&device)?;
        filter.hdr(true).image_dimensions(image.width as usize, image.height as usize);
        if let Some(layers) = layers {
            filter.albedo_normal(&layers.albedo.to_rgb(), &layers.normal.to_rgb());
        }
        let mut colors = image.to_rgb();
        filter.filter_in_place(&mut colors)?;
        device.get_error().map(|()| colors)
    };
    run().map_err(|error| Error::Library(error.to_string()))
}
