//! Decodes and encodes OpenEXR files.

mod channels;
mod layer;

use std::io::{self, Cursor, Seek, Write};

use exr::block::reader::ChunksReader;
use exr::meta::MetaData;
use exr::meta::attribute::{Chromaticities, EnvironmentMap, IntegerBounds, SampleType};
use exr::meta::header::Header;
use exr::prelude::{self as openexr, ReadChannels, ReadLayers, WritableImage, f16};
use glam::{Mat3, Vec2};
use raywarp_files::{Location, Result};

pub use self::channels::{Channels, read_attributes};
use self::layer::Layer;
use crate::decode::{Convention, Decoded, Decoder, check_size, damaged};
use crate::{Image, Pixels};

type FlatLayer = openexr::Layer<openexr::AnyChannels<openexr::FlatSamples>>;

/// Decodes every channel of the first part.
fn decode_layer(bytes: &[u8], file: &Location) -> Result<openexr::Image<FlatLayer>> {
    for header in &read_headers(bytes, file)? {
        checked_size(header.data_window(), header.channels.list.len(), bytes, file)?;
    }
    let reader = openexr::read().no_deep_data().largest_resolution_level().all_channels().first_valid_layer();
    reader.all_attributes().from_buffered(Cursor::new(bytes)).map_err(|error| failed(error, file))
}

fn read_headers(bytes: &[u8], file: &Location) -> Result<Vec<Header>> {
    Ok(MetaData::read_from_buffered(bytes, false).map_err(|error| failed(error, file))?.headers.into_vec())
}

fn failed(error: openexr::Error, file: &Location) -> raywarp_files::Error {
    match error {
        openexr::Error::NotSupported(feature) => file.unsupported(format!("an EXR image with {feature}")),
        _ => damaged(file, error),
    }
}

/// The size in bytes of a window of pixels with `channels` floats each. An oversized window is refused.
fn checked_size(window: IntegerBounds, channels: usize, bytes: &[u8], file: &Location) -> Result<u64> {
    let (size, pixel_size) = ([window.size.0, window.size.1].map(|side| side as u64), 4 * channels as u64);
    check_size(size, pixel_size, bytes.len(), file).map(|()| size[0] * size[1] * pixel_size)
}

/// The part of a file that is to be decoded, as chosen from its headers.
pub struct Plan {
    header: Header,
    layer: Layer,
    /// The extent of the decoded image. Pixels that the file lacks are 0.
    window: IntegerBounds,
    /// The size of the decoded image in bytes.
    pub size: u64,
}

impl Plan {
    pub fn new(bytes: &[u8], file: &Location, options: Decoder) -> Result<Self> {
        let mut headers = read_headers(bytes, file)?;
        let layer = Layer::choose(&headers, options.keeps_alpha, file)?;
        let header = headers.swap_remove(layer.part);
        let window = match (options.convention, header.own_attributes.environment_map) {
            (Convention::Viewer, None) => header.shared_attributes.display_window,
            (Convention::Viewer, Some(EnvironmentMap::Cube)) => {
                let mut error = file.unsupported("a cube map");
                error.message += "; convert it with OpenEXR's `exrenvmap -l`";
                return Err(error);
            }
            // OpenEXR lays out its own environment maps over the data window.
            _ => header.data_window(),
        };
        checked_size(header.data_window(), header.channels.list.len(), bytes, file)?;
        let size = checked_size(window, layer.channels.len(), bytes, file)?;
        Ok(Self { header, layer, window, size })
    }

    pub fn decode(&self, bytes: &[u8], file: &Location) -> Result<Decoded> {
        let (size, channels) = (self.window.size, self.layer.channels.len());
        let mut values = vec![0.0; size.area() * channels];
        self.fill(&mut values, bytes).map_err(|error| failed(error, file))?;
        let to_srgb = match self.layer.is_xyz {
            true => Some(raywarp_color::XYZ_TO_RGB.as_mat3()),
            false => self.header.shared_attributes.chromaticities.and_then(to_srgb),
        };
        let (width, height) = (size.0 as u32, size.1 as u32);
        let image = Image { width, height, channels: channels as u32, pixels: Pixels::F32(values) };
        Ok(Decoded { image, to_srgb })
    }

    /// Copies the layer into the window, a block at a time, so that the other layers take no memory.
    fn fill(&self, values: &mut [f32], bytes: &[u8]) -> openexr::Result<()> {
        let blocks = exr::block::read(Cursor::new(bytes), false)?
            .filter_chunks(false, |_, tile, block| {
                block.layer == self.layer.part && tile.is_largest_resolution_level()
            })?;
        let (origin, corner) = (self.header.own_attributes.layer_position, self.window.position);
        let shift = [i64::from(origin.0) - i64::from(corner.0), i64::from(origin.1) - i64::from(corner.1)];
        let stride = self.layer.channels.len();
        let row_length = self.window.size.0 * stride;
        blocks.decompress_parallel(false, |_, block| {
            for line in block.lines(&self.header.channels) {
                let (at, channel) = (line.location.position, line.location.channel);
                let (x, y) = (at.0 as i64 + shift[0], usize::try_from(at.1 as i64 + shift[1]));
                let Some(row) = y.ok().and_then(|y| values.chunks_exact_mut(row_length).nth(y)) else {
                    continue;
                };
                let kind = self.header.channels.list[channel].sample_type;
                for slot in (0..stride).filter(|&slot| self.layer.channels[slot] == channel) {
                    let pixels = row.chunks_exact_mut(stride).skip(x.max(0) as usize);
                    let samples = line.value.chunks_exact(kind.bytes_per_sample()).skip(-x.min(0) as usize);
                    pixels.zip(samples).for_each(|(pixel, sample)| pixel[slot] = value(kind, sample));
                }
            }
            Ok(())
        })
    }
}

/// The value of a sample's bytes, once they are decompressed.
fn value(kind: SampleType, bytes: &[u8]) -> f32 {
    match kind {
        SampleType::F16 => f16::from_ne_bytes(bytes.as_chunks().0[0]).to_f32_const(),
        SampleType::F32 => f32::from_ne_bytes(bytes.as_chunks().0[0]),
        SampleType::U32 => u32::from_ne_bytes(bytes.as_chunks().0[0]) as f32,
    }
}

/// The matrix from `primaries` to sRGB's. There is none if they are sRGB's, or degenerate.
fn to_srgb(primaries: Chromaticities) -> Option<Mat3> {
    let [red, green, blue, white] = [primaries.red, primaries.green, primaries.blue, primaries.white]
        .map(|xy| Vec2::new(xy.0, xy.1).as_dvec2());
    let matrix = raywarp_color::primaries_to_rgb([red, green, blue], white);
    (matrix.is_finite() && !matrix.abs_diff_eq(Mat3::IDENTITY, 2e-3)).then_some(matrix)
}

/// Encodes 32-bit RGB. It uses no compression, which saves little on a noisy image and takes far longer than the
/// writing.
pub fn encode(width: usize, height: usize, pixels: &[[f32; 3]], out: impl Write + Seek) -> io::Result<()> {
    let channels = openexr::SpecificChannels::rgb(|at: openexr::Vec2<usize>| {
        let [red, green, blue] = pixels[at.1 * width + at.0];
        (red, green, blue)
    });
    let image =
        openexr::Image::from_encoded_channels((width, height), openexr::Encoding::UNCOMPRESSED, channels);
    image.write().non_parallel().to_buffered(out).map_err(io::Error::other)
}
