//! Decodes all the images of a scene in parallel. Each is decoded once, or twice if it is used both as colour and as
//! raw data.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use rayon::prelude::*;
use raywarp_files as files;
use raywarp_files::{Error, Location, Result};
use raywarp_image::{Convention, Decoder, MAX_INFLATION};

use crate::{Channel, Encoding, Image, ImageId, Material, Scene, Texture};

/// The images together may decode to this many bytes, plus [`MAX_INFLATION`] times the size of their files.
const ALWAYS_ALLOWED: u64 = 2 << 30;

enum Source<'a> {
    File(PathBuf),
    /// An image inside the scene's own file: its name there, and its bytes.
    Embedded(String, Cow<'a, [u8]>),
}

struct Request<'a> {
    source: Source<'a>,
    decoder: Decoder,
    named_at: Location,
}

/// The images that a scene needs. Their ids count from 0.
#[derive(Default)]
pub struct Images<'a> {
    requests: Vec<Request<'a>>,
    ids: HashMap<(PathBuf, Encoding), ImageId>,
    convention: Convention,
}

/// A remark on an image for the user, with the image's place.
type Note = Option<(Location, String)>;

/// The decoded images, in the order of their ids.
pub struct Loaded(Vec<(Image, Note)>);

impl Loaded {
    /// Appends the images to the scene's, and their notes to its notices.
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

    /// Requests the image in a file, and returns the id that it will have.
    pub fn file(&mut self, path: PathBuf, encoding: Encoding, named_at: &Location) -> ImageId {
        let next = ImageId(self.requests.len() as u32);
        let id = *self.ids.entry((files::canonical(&path), encoding)).or_insert(next);
        if id == next { self.add(Source::File(path), encoding, named_at) } else { id }
    }

    /// Requests an image inside the scene's own file, and returns the id that it will have.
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
        let decoder = Decoder { encoding, keeps_alpha: false, convention: self.convention };
        self.requests.push(Request { source, decoder, named_at: named_at.clone() });
        ImageId(self.requests.len() as u32 - 1)
    }

    /// Gives the image 4 channels, if its file has an alpha that is not opaque everywhere.
    pub fn keep_alpha(&mut self, image: ImageId) {
        self.requests[image.index()].decoder.keeps_alpha = true;
    }

    /// Decodes the images. `container_bytes` is the size of the files that hold the embedded ones. Of several faults,
    /// the same one is reported on every run.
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
            self.decoder.decoded_size(&bytes, file).map(|size| (bytes, size))
        })
    }

    /// Decodes the image, with a note if its values had to be changed.
    fn decode(&self, bytes: &[u8]) -> Result<(Image, Note)> {
        self.attempt(|file| {
            let (image, note) = self.decoder.decode(bytes, file)?;
            Ok((image, note.map(|text| (file.clone(), text))))
        })
    }

    /// Calls `work` with the image's location, and adds to any error where the scene names the image.
    fn attempt<T>(&self, work: impl FnOnce(&Location) -> Result<T>) -> Result<T> {
        match &self.source {
            Source::File(path) => work(&Location::file(path)).map_err(|error| error.named_at(&self.named_at)),
            Source::Embedded(name, _) => work(&self.named_at)
                .map_err(|error| Error { message: format!("{name}: {}", error.message), ..error }),
        }
    }
}

impl Scene {
    /// Removes the masks that prove to be opaque once their images are loaded, since opaque surfaces are faster to
    /// trace.
    pub(crate) fn drop_opaque_masks(&mut self) {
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
