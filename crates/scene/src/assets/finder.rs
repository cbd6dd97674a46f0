//! Finds the files that a scene names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use raywarp_files::{Location, Result};

use crate::Origin;

/// Finds files as [`raywarp_files::Finder`] does, and remembers them.
#[derive(Default)]
pub struct Finder {
    finder: raywarp_files::Finder,
    found: BTreeSet<PathBuf>,
    /// The entries of `found` that the [first release](crate::FirstRelease) found too.
    found_by_first_release: BTreeSet<PathBuf>,
    /// A reader sets this while it looks for files that the first release did not ask for.
    pub is_new_since_first_release: bool,
}

impl Finder {
    /// Finds the file or folder `name` in the first of `folders` that has it. `at` is where the scene names it.
    pub fn find(&mut self, name: &str, folders: &[&Path], at: &Location) -> Result<PathBuf> {
        let path = self.finder.find(name, folders, at)?;
        // The first release matched names in any letter case, but in no other code page or normal form.
        let (wanted, actual) =
            (name.replace('\\', "/").to_lowercase(), path.to_string_lossy().to_lowercase());
        let mut parts = wanted.split('/').filter(|part| !part.is_ascii());
        if !self.is_new_since_first_release && parts.all(|part| actual.contains(part)) {
            self.found_by_first_release.insert(path.clone());
        }
        self.found.insert(path.clone());
        Ok(path)
    }

    /// Records the files that were found in `origin`.
    pub fn record(self, origin: &mut Origin) {
        origin.first_release.unread_files = &self.found - &self.found_by_first_release;
        origin.files = self.found.into_iter().filter(|path| !path.is_dir()).collect();
    }
}
