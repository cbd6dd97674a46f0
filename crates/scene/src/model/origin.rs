//! Where a scene came from.

use std::path::PathBuf;

use super::MaterialId;

/// What a reader knows of a scene's files, for programs that watch or edit it.
///
/// No picture depends on it, so all origins compare equal, and with them scenes that differ in nothing else.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The scene's own file, and those that it names.
    pub files: Vec<PathBuf>,
    /// The names that the files give to materials. A material may have several, and a name several materials.
    pub material_names: Vec<(String, MaterialId)>,
    /// The name of each camera that could have been chosen. It may be empty.
    pub cameras: Vec<String>,
}

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
