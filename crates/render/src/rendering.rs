//! A finished image, its layers, and its file.

use std::collections::BTreeMap;
use std::path::Path;

use raywarp_image::{Channels, Curve, Format, Tone};
use raywarp_scene::{Image, Pixels};

/// The channels of the image, and then of each of its [`Layers`], in an EXR file.
const CHANNELS: [&[&str]; 5] = [
    &["R", "G", "B"],
    &["variance.R", "variance.G", "variance.B"],
    &["albedo.R", "albedo.G", "albedo.B"],
    &["normal.X", "normal.Y", "normal.Z"],
    &["depth.Z"],
];

/// A rendered image, with the work that went into it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rendering {
    /// Linear RGB radiance, all of it finite.
    pub image: Image,
    /// Its layers, if they were asked for.
    pub layers: Option<Layers>,
    /// The paths traced: one for each sample of each pixel.
    pub paths: u64,
    /// The rays traced, shadow rays included.
    pub rays: u64,
    /// The paths whose radiance overflowed or was not a number. They count as black, so tell the user.
    pub invalid_paths: u64,
}

/// What a denoiser or a compositor wants beside an image. The last three are means over a pixel's samples, in which a
/// ray that meets nothing counts as 0.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Layers {
    /// The variance of a pixel's samples, over their number. With one sample it is 0.
    ///
    /// That is the expected squared error of the pixel if its samples were independent. They are stratified, so the true
    /// error is usually smaller.
    pub variance: Image,
    /// The albedo of the first surface, or of what it shows if it is a mirror or glass.
    pub albedo: Image,
    /// The first surface's shading normal in world space, turned towards the camera.
    pub normal: Image,
    /// Its distance along the camera's axis, in one channel.
    pub depth: Image,
}

/// The values of one of a rendering's images.
pub(crate) fn values(image: &Image) -> &[f32] {
    match &image.pixels {
        Pixels::F32(values) => values,
        Pixels::U8(..) => &[],
    }
}

impl Rendering {
    /// From the values of the image, followed by those of all its layers or none. Its counts are 0.
    pub(crate) fn new(width: u32, height: u32, planes: impl IntoIterator<Item = Vec<f32>>) -> Self {
        let mut planes = planes.into_iter();
        let [image, variance, albedo, normal, depth] = CHANNELS.map(|names| {
            let pixels = Pixels::F32(planes.next().unwrap_or_default());
            Image { width, height, channels: names.len() as u32, pixels }
        });
        let layers = (!values(&depth).is_empty()).then_some(Layers { variance, albedo, normal, depth });
        Self { image, layers, paths: 0, rays: 0, invalid_paths: 0 }
    }

    /// The image, and then its layers.
    pub(crate) fn planes(&self) -> impl Iterator<Item = &Image> {
        let layers = self.layers.iter().flat_map(|all| [&all.variance, &all.albedo, &all.normal, &all.depth]);
        [&self.image].into_iter().chain(layers)
    }

    /// Writes the image atomically, in the format that the extension names. An EXR file gets the layers too, and a PNG
    /// is clipped at 1.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), raywarp_files::Error> {
        self.save_toned(path, Tone { exposure: 0.0, curve: Curve::Clip })
    }

    /// Like [`Self::save`], but a PNG goes through `tone`.
    pub fn save_toned(&self, path: impl AsRef<Path>, tone: Tone) -> Result<(), raywarp_files::Error> {
        let Self { image, layers, .. } = self;
        if layers.is_some() && Format::of(path.as_ref())? == Format::Exr {
            return raywarp_files::write_atomically(path, |out| self.to_channels().encode(out));
        }
        raywarp_image::write_toned(path, image.width, image.height, &image.to_rgb(), tone)
    }

    pub(crate) fn to_channels(&self) -> Channels {
        let mut channels = BTreeMap::new();
        for (plane, names) in self.planes().zip(CHANNELS) {
            for (index, &name) in names.iter().enumerate() {
                let own = values(plane).iter().skip(index).step_by(names.len());
                channels.insert(name.to_owned(), own.copied().collect());
            }
        }
        let Image { width, height, .. } = self.image;
        Channels { width, height, values: channels, attributes: BTreeMap::new() }
    }

    /// The reverse of [`Self::to_channels`], unless the file lacks the image.
    pub(crate) fn from_channels(file: &Channels) -> Option<Self> {
        let pixels = file.width as usize * file.height as usize;
        let interleave = |names: &[&str]| {
            let channels = names.iter().map(|&name| file.values.get(name).filter(|own| own.len() == pixels));
            let channels: Vec<_> = channels.collect::<Option<_>>()?;
            Some((0..pixels).flat_map(|pixel| channels.iter().map(move |channel| channel[pixel])).collect())
        };
        let rendering = Self::new(file.width, file.height, CHANNELS.into_iter().map_while(interleave));
        (!values(&rendering.image).is_empty()).then_some(rendering)
    }
}
