//! Why a scene could not be rendered.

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
    /// The film is past [`Film::MAX_PIXELS`].
    #[error("an image of {width}x{height} is past the limit of {} pixels", Film::MAX_PIXELS)]
    FilmTooLarge {
        /// The width that was asked for.
        width: u32,
        /// The height that was asked for.
        height: u32,
    },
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
