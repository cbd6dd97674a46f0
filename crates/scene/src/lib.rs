//! The raywarp scene model, and a reader for each scene format.

mod error;
mod model;
mod smallpt;

use std::path::Path;

pub use error::{Error, ErrorKind, Location};
pub use glam;
pub use model::*;
pub use smallpt::smallpt;

/// Choices for [`load`].
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// Names and values of the scene's `$name` parameters. Naming one that the scene lacks is an error.
    pub defines: Vec<(String, String)>,
}

/// Reads a scene file and all that it names. The extension selects the format.
pub fn load(path: impl AsRef<Path>, _options: &LoadOptions) -> Result<Scene, Error> {
    Err(Location::file(path.as_ref()).error(ErrorKind::Unsupported, "no reader knows this extension"))
}
