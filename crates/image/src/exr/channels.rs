//! OpenEXR files with any channels, and text attributes.

use std::collections::BTreeMap;
use std::io::{self, Seek, Write};
use std::path::Path;

use exr::meta::MetaData;
use exr::prelude::{
    AnyChannel, AnyChannels, AttributeValue, Encoding, FlatSamples, Image, Layer, LayerAttributes, Text,
    WritableImage,
};
use raywarp_files::{Error, Location};

use crate::decode::damaged;

/// The contents of an OpenEXR file of one part.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Channels {
    /// The number of pixels in a row.
    pub width: u32,
    /// The number of rows.
    pub height: u32,
    /// Each channel's `width * height` values, top row first, under a name such as `R` or `normal.X`.
    pub values: BTreeMap<String, Vec<f32>>,
    /// The text attributes that the format does not define, in Latin-1.
    pub attributes: BTreeMap<String, String>,
}

impl Channels {
    /// Reads a file's first part.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let file = Location::file(path.as_ref());
        let layer = super::decode_layer(&raywarp_files::read(&file)?, &file)?.layer_data;
        let values = layer.channel_data.list.into_iter().map(|channel| match channel.sample_data {
            FlatSamples::F32(values) => (channel.name.to_string(), values),
            other => (channel.name.to_string(), other.values_as_f32().collect()),
        });
        let (width, height) = (layer.size.0 as u32, layer.size.1 as u32);
        Ok(Self { width, height, values: values.collect(), attributes: texts(&layer.attributes) })
    }

    /// Encodes the channels as 32-bit floats, without compression.
    pub fn encode(self, out: impl Write + Seek) -> io::Result<()> {
        let (width, height) = (self.width as usize, self.height as usize);
        let text = |text: &str| {
            Text::new_or_none(text).ok_or_else(|| io::Error::other(format!("{text:?} is not Latin-1")))
        };
        let mut channels = Vec::new();
        for (name, values) in self.values {
            if values.len() != width * height {
                return Err(io::Error::other(format!("the channel {name:?} is not {width}x{height}")));
            }
            channels.push(AnyChannel::new(text(&name)?, FlatSamples::F32(values)));
        }
        let mut attributes = LayerAttributes::default();
        for (name, value) in &self.attributes {
            attributes.other.insert(text(name)?, AttributeValue::Text(text(value)?));
        }
        let channels = AnyChannels::sort(channels.into());
        let image =
            Image::from_layer(Layer::new((width, height), attributes, Encoding::UNCOMPRESSED, channels));
        image.write().non_parallel().to_buffered(out).map_err(io::Error::other)
    }
}

/// Reads the [`Channels::attributes`] of a file, without reading its pixels.
pub fn read_attributes(path: impl AsRef<Path>) -> Result<BTreeMap<String, String>, Error> {
    let file = Location::file(path.as_ref());
    let meta =
        MetaData::read_from_unbuffered(raywarp_files::open(&file)?, false).map_err(|e| damaged(&file, e))?;
    Ok(meta.headers.first().map(|header| texts(&header.own_attributes)).unwrap_or_default())
}

fn texts(attributes: &LayerAttributes) -> BTreeMap<String, String> {
    let text =
        |(name, value): (&Text, &AttributeValue)| Some((name.to_string(), value.to_text().ok()?.to_string()));
    attributes.other.iter().filter_map(text).collect()
}
