//! Where a scene came from.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::MaterialId;

/// What a reader knows of a scene's files, for programs that watch or edit it.
///
/// No image depends on it, so all origins compare equal, and two scenes that differ only in their origins are equal.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The scene's own file, and then the files that it names.
    pub files: Vec<PathBuf>,
    /// The names that the files give to materials. A material may have several, and a name several materials.
    pub material_names: Vec<(String, MaterialId)>,
    /// The name of each camera that could have been chosen. It may be empty.
    pub cameras: Vec<String>,
    /// How the first release of raywarp read these files.
    pub first_release: FirstRelease,
}

/// Where the readers of the first release differed from today's. The checkpoints and shards of that release identify
/// the scene as they read it.
#[derive(Clone, Debug, Default)]
pub struct FirstRelease {
    /// The entries of [`Origin::files`] that they did not read.
    pub unread_files: BTreeSet<PathBuf>,
    /// Whether they ignored the Mitsuba integrator that now gives the settings, since it is nested or implied.
    pub ignored_integrator: bool,
    /// The offset that they gave to rays leaving a surface, which the settings no longer have.
    pub ray_offset: f32,
}

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
