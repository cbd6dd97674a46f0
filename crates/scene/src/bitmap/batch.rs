//! Decodes all the images of a scene, in parallel and each once (one that is used both as colour and as raw
//! data, twice).

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use rayon::prelude::*;

use super::{Convention, MAX_INFLATION, Reading, decode, decoded_size};
use crate::error::{Error, Location, Result};
use crate::{Channel, Encoding, Image, ImageId, Material, Pixels, Scene, Texture, files};

/// The images together may decode to this many bytes, plus [`MAX_INFLATION`] times the size of their files.
const ALWAYS_ALLOWED: u64 = 2 << 30;

enum Source<'a> {
    File(PathBuf),
    /// Inside the scene's own file, which has this name for it.
    Embedded(String, Cow<'a, [u8]>),
}

struct Request<'a> {
    source: Source<'a>,
    reading: Reading,
    named_at: Location,
}

/// The images that a scene needs. Their ids count from 0.
#[derive(Default)]
pub struct Images<'a> {
    requests: Vec<Request<'a>>,
    ids: HashMap<(PathBuf, Encoding), ImageId>,
    convention: Convention,
}

/// What the user should know of an image, and where that is.
type Note = Option<(Location, String)>;

/// The images of a scene.
pub struct Loaded(Vec<(Image, Note)>);

impl Loaded {
    /// Appends them to the scene's images.
    pub fn add_to(self, scene: &mut Scene) {
        for (image, note) in self.0 {
            scene.add_image(image);
            if let Some((at, text)) = note {
                scene.notice(&at, &text);
            }
        }
    }
}

impl<'a> Images<'a> {
    pub fn new(convention: Convention) -> Self {
        Self { convention, ..Self::default() }
    }

    /// The id that the image in a file will have.
    pub fn file(&mut self, path: PathBuf, encoding: Encoding, named_at: &Location) -> ImageId {
        let next = ImageId(self.requests.len() as u32);
        let id = *self.ids.entry((files::identity(&path), encoding)).or_insert(next);
        if id == next { self.add(Source::File(path), encoding, named_at) } else { id }
    }

    /// The id that an image inside the scene's file will have.
    pub fn embedded(
        &mut self,
        name: String,
        bytes: Cow<'a, [u8]>,
        encoding: Encoding,
        at: &Location,
    ) -> ImageId {
        self.add(Source::Embedded(name, bytes), encoding, at)
    }

    fn add(&mut self, source: Source<'a>, encoding: Encoding, named_at: &Location) -> ImageId {
        let reading = Reading { encoding, keeps_alpha: false, convention: self.convention };
        self.requests.push(Request { source, reading, named_at: named_at.clone() });
        ImageId(self.requests.len() as u32 - 1)
    }

    /// Gives the image 4 channels, if its file has an alpha that is not opaque everywhere.
    pub fn keep_alpha(&mut self, image: ImageId) {
        self.requests[image.index()].reading.keeps_alpha = true;
    }

    /// `container_bytes` is the size of the files that hold the embedded images. Of several faults, the
    /// same one is reported on every run.
    pub fn load(self, container_bytes: u64) -> Result<Loaded> {
        // Files differ greatly in size, so each is a task of its own.
        let opened: Vec<_> = self.requests.par_iter().with_max_len(1).map(Request::open).collect();
        let opened = opened.into_iter().collect::<Result<Vec<_>>>()?;

        let own_files = opened.iter().filter(|(bytes, _)| matches!(bytes, Cow::Owned(_)));
        let file_bytes = container_bytes + own_files.map(|(bytes, _)| bytes.len() as u64).sum::<u64>();
        let (limit, mut total) = (ALWAYS_ALLOWED + MAX_INFLATION * file_bytes, 0);
        for (request, (_, size)) in self.requests.iter().zip(&opened) {
            total += size;
            if total > limit {
                let problem =
                    format!("images in files of this size may decode to at most {} MiB", limit >> 20);
                return Err(request.named_at.too_large(problem));
            }
        }
        let tasks = self.requests.par_iter().zip(opened).with_max_len(1);
        let images: Vec<_> = tasks.map(|(request, (bytes, _))| request.decode(&bytes)).collect();
        images.into_iter().collect::<Result<_>>().map(Loaded)
    }
}

impl Request<'_> {
    /// The file's bytes, and the size to which its header says that it decodes.
    fn open(&self) -> Result<(Cow<'_, [u8]>, u64)> {
        self.attempt(|file| {
            let bytes = match &self.source {
                Source::File(_) => Cow::Owned(files::read(file)?),
                Source::Embedded(_, bytes) => Cow::Borrowed(&**bytes),
            };
            decoded_size(&bytes, file, self.reading).map(|size| (bytes, size))
        })
    }

    /// The image, and a note if it had to be changed.
    fn decode(&self, bytes: &[u8]) -> Result<(Image, Note)> {
        self.attempt(|file| {
            let mut decoded = decode(bytes, file, self.reading)?;
            let note = make_finite(&mut decoded.image).map(|text| (file.clone(), text));
            let mut image = decoded.into_srgb();
            drop_opaque_alpha(&mut image);
            if let (Convention::Viewer, Pixels::F32(values)) = (self.reading.convention, &mut image.pixels) {
                values.iter_mut().for_each(|value| *value = value.max(0.0));
            }
            image.check().map(|()| (image, note)).map_err(|problem| file.invalid(problem))
        })
    }

    /// Gives `work` the place of the image, and adds to its error how the scene names that.
    fn attempt<T>(&self, work: impl FnOnce(&Location) -> Result<T>) -> Result<T> {
        match &self.source {
            Source::File(path) => work(&Location::file(path)).map_err(|error| error.named_at(&self.named_at)),
            Source::Embedded(name, _) => work(&self.named_at)
                .map_err(|error| Error { message: format!("{name}: {}", error.message), ..error }),
        }
    }
}

/// Makes each infinity as bright as a half float can be, or as the image's brightest value if that is more: it is
/// nearly always a sun that overflowed. NaN and negative infinity become 0. This says what it did, if anything.
fn make_finite(image: &mut Image) -> Option<String> {
    const LARGEST_HALF: f32 = 65504.0;
    let Pixels::F32(values) = &mut image.pixels else { return None };
    let count = Some(values.iter().filter(|value| !value.is_finite()).count()).filter(|&count| count > 0)?;
    let brightest = values.iter().copied().filter(|value| value.is_finite()).fold(LARGEST_HALF, f32::max);
    for value in values.iter_mut().filter(|value| !value.is_finite()) {
        *value = if *value > 0.0 { brightest } else { 0.0 };
    }
    Some(format!(
        "of its values that are not finite ({count}), infinity is read as {brightest} and the rest as 0"
    ))
}

/// The decoders of integer samples have done this already.
fn drop_opaque_alpha(image: &mut Image) {
    if let (4, Pixels::F32(values)) = (image.channels, &mut image.pixels)
        && values.as_chunks::<4>().0.iter().all(|pixel| pixel[3] == 1.0)
    {
        *values = values.as_chunks::<4>().0.iter().flat_map(|pixel| &pixel[..3]).copied().collect();
        image.channels = 3;
    }
}

impl Scene {
    /// Takes away the masks that turn out to have no holes, now that their images are known, since rays pass
    /// opaque surfaces faster.
    pub(crate) fn drop_solid_masks(&mut self) {
        for texture in &mut self.textures {
            if let Texture::Sampled(sampler) = *texture
                && sampler.channel == Channel::Alpha
                && self.images[sampler.image.index()].channels != 4
            {
                *texture = Texture::Constant(glam::Vec3::ONE);
            }
        }
        for index in 0..self.materials.len() {
            if let Material::Mask { opacity, material } = self.materials[index]
                && self.constant(opacity).is_some_and(|opacity| opacity.min_element() >= 1.0)
            {
                self.materials[index] = self[material];
            }
        }
    }
}
