//! OpenEXR.

use std::io::{self, Cursor, Seek, Write};

use exr::meta::MetaData;
use exr::meta::attribute::Chromaticities;
use exr::prelude::{self as openexr, ReadChannels, ReadLayers, WritableImage};
use glam::{Mat3, Vec2, Vec3};

use super::{check_size, damaged};
use crate::error::{Location, Result};
use crate::{Image, Pixels, spectrum};

type FlatLayer = openexr::Layer<openexr::AnyChannels<openexr::FlatSamples>>;

/// Decodes every channel of the first layer.
pub fn decode_layer(bytes: &[u8], file: &Location) -> Result<openexr::Image<FlatLayer>> {
    decoded_size(bytes, file)?;
    let reader = openexr::read().no_deep_data().largest_resolution_level().all_channels().first_valid_layer();
    reader.all_attributes().from_buffered(Cursor::new(bytes)).map_err(|error| damaged(file, error))
}

/// Decodes the first layer's R, G and B channels, or else its Y or only channel.
pub fn decode(bytes: &[u8], file: &Location) -> Result<Image> {
    let image = decode_layer(bytes, file)?;
    let layer = &image.layer_data;
    let all = &layer.channel_data.list;
    let named = |name: &str| {
        let suffix = format!(".{name}");
        let exact = all.iter().find(|channel| channel.name.eq_case_insensitive(name));
        exact.or_else(|| all.iter().find(|channel| channel.name.to_string().ends_with(&suffix)))
    };
    let chosen = match (named("R"), named("G"), named("B"), named("Y")) {
        (Some(red), Some(green), Some(blue), _) => vec![red, green, blue],
        (.., Some(grey)) if named("X").is_none() && named("RY").is_none() => vec![grey],
        _ if all.len() == 1 => vec![&all[0]],
        _ => return Err(file.unsupported("an EXR image that is neither RGB nor grey")),
    };
    let mut values = vec![0.0; layer.size.area() * chosen.len()];
    for (index, channel) in chosen.iter().enumerate() {
        for (pixel, value) in values.chunks_exact_mut(chosen.len()).zip(channel.sample_data.values_as_f32()) {
            pixel[index] = value;
        }
    }
    if let Some(matrix) = image.attributes.chromaticities.and_then(to_srgb).filter(|_| chosen.len() == 3) {
        for pixel in values.as_chunks_mut().0 {
            *pixel = (matrix * Vec3::from(*pixel)).into();
        }
    }
    let (width, height) = (layer.size.0 as u32, layer.size.1 as u32);
    Ok(Image { width, height, channels: chosen.len() as u32, pixels: Pixels::F32(values) })
}

/// The bytes to which the largest layer decodes, by the headers. An oversized one is refused.
pub fn decoded_size(bytes: &[u8], file: &Location) -> Result<u64> {
    let meta = MetaData::read_from_buffered(bytes, false).map_err(|error| damaged(file, error))?;
    meta.headers.iter().try_fold(0, |largest, header| {
        let size = [header.layer_size.0, header.layer_size.1].map(|side| side as u64);
        let pixel_size = 4 * header.channels.list.len() as u64;
        check_size(size, pixel_size, bytes.len(), file)
            .map(|()| (size[0] * size[1] * pixel_size).max(largest))
    })
}

/// The matrix from these primaries to sRGB's, unless they are the same.
fn to_srgb(primaries: Chromaticities) -> Option<Mat3> {
    let [red, green, blue, white] = [primaries.red, primaries.green, primaries.blue, primaries.white]
        .map(|xy| Vec2::new(xy.0, xy.1).as_dvec2());
    let matrix = spectrum::primaries_to_rgb([red, green, blue], white);
    (!matrix.abs_diff_eq(Mat3::IDENTITY, 2e-3)).then_some(matrix)
}

/// Encodes 32-bit RGB without compression, which saves little on noise and takes far longer than writing.
pub fn encode(width: usize, height: usize, pixels: &[[f32; 3]], out: impl Write + Seek) -> io::Result<()> {
    let channels = openexr::SpecificChannels::rgb(|at: openexr::Vec2<usize>| {
        let [red, green, blue] = pixels[at.1 * width + at.0];
        (red, green, blue)
    });
    let image =
        openexr::Image::from_encoded_channels((width, height), openexr::Encoding::UNCOMPRESSED, channels);
    image.write().non_parallel().to_buffered(out).map_err(io::Error::other)
}
