//! Why a scene could not be rendered.

use std::ops::Range;

use raywarp_scene::InvalidScene;

use crate::Film;
use crate::accel::BuildError;
use crate::kernels::medium::MediaError;
use crate::kernels::texture::TexturesTooLarge;

/// Why a scene could not be rendered.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The scene breaks a rule of the model.
    #[error(transparent)]
    Scene(#[from] InvalidScene),
    /// The geometry is past a limit.
    #[error(transparent)]
    Geometry(#[from] BuildError),
    /// The textures are past their limit.
    #[error(transparent)]
    Textures(#[from] TexturesTooLarge),
    /// The media are past a limit.
    #[error(transparent)]
    Media(#[from] MediaError),
    /// The scene has light that its integrator would leave out.
    #[error("the {integrator} cannot render {feature}")]
    Unsupported {
        /// The integrator's name.
        integrator: &'static str,
        /// What it cannot render.
        feature: &'static str,
    },
    /// The film is past [`Film::MAX_PIXELS`].
    #[error("an image of {width}x{height} is past the limit of {} pixels", Film::MAX_PIXELS)]
    FilmTooLarge {
        /// The width that was asked for.
        width: u32,
        /// The height that was asked for.
        height: u32,
    },
    /// A shard's samples are not among the scene's.
    #[error("a shard must be some of the render's {spp} samples, and {samples:?} is not")]
    NoSuchSamples {
        /// The samples that were asked for.
        samples: Range<u32>,
        /// The samples of the whole render.
        spp: u32,
    },
    /// Shards are not the whole of one render. The message names them.
    #[error("{0}")]
    Merge(String),
    /// A shard cannot be read.
    #[error(transparent)]
    File(#[from] raywarp_files::Error),
    /// The checkpoint cannot be used.
    #[error(transparent)]
    Job(#[from] raywarp_job::Error),
    /// The device failed.
    #[error(transparent)]
    Device(#[from] raywarp_runtime::Error),
}

impl Error {
    /// Whether the scene does not fit the device. It may still fit the CPU.
    pub fn is_too_large(&self) -> bool {
        use raywarp_runtime::Error::{OutOfMemory, TooLarge};
        matches!(self, Self::Device(OutOfMemory { .. } | TooLarge { .. }))
    }
}
