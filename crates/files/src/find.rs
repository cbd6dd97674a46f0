//! Finds the files that another file names.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Component, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use crate::{ErrorKind, Location, Result, quoted, stray_byte, text};

/// The possible spellings of a name from [`text`]: the name itself, and then its bytes decoded in each code page of
/// Windows.
fn spellings(name: &str) -> Vec<String> {
    use encoding_rs::*;
    let western = [WINDOWS_1250, WINDOWS_1251, WINDOWS_1252, WINDOWS_1253, WINDOWS_1254, WINDOWS_1257];
    let eastern = [WINDOWS_874, WINDOWS_1255, WINDOWS_1256, WINDOWS_1258, BIG5, EUC_KR, GBK, SHIFT_JIS];
    let bytes_of = |it: char| stray_byte(it).map_or_else(|| it.to_string().into_bytes(), |byte| vec![byte]);
    let bytes: Vec<u8> = name.chars().flat_map(bytes_of).collect();
    let pages = western.iter().chain(&eastern).filter(|_| !name.is_ascii());
    let others = pages.filter_map(|page| page.decode_without_bom_handling_and_without_replacement(&bytes));
    [name.into()].into_iter().chain(others.map(String::from)).collect()
}

/// A key that is equal for names which differ only in letter case or in Unicode normalisation.
fn folded(name: &str) -> String {
    name.to_lowercase().nfc().collect()
}

/// Finds files as Windows would, where many scenes and shaders are made: a backslash separates folders, and
/// letter case matters only between files that differ in nothing else. The name in the file and the one on
/// the disk may each be in a legacy code page.
#[derive(Default)]
pub struct Finder {
    /// The entries of each folder that was listed, under all the [`spellings`] of their names, [`folded`].
    listings: HashMap<PathBuf, HashMap<String, BTreeSet<PathBuf>>>,
}

impl Finder {
    /// Finds the file or folder `name` in the first of `folders` that has it. `at` is where it is named.
    pub fn find(&mut self, name: &str, folders: &[&Path], at: &Location) -> Result<PathBuf> {
        let mut found = BTreeSet::new();
        for spelling in spellings(name) {
            match self.search_as_spelled(&spelling, folders, at)? {
                Some(path) if spelling == name => return Ok(path),
                other => found.extend(other),
            }
        }
        only(&found, name, at)?
            .ok_or_else(|| at.error(ErrorKind::Io, format!("cannot find {}", quoted(name))))
    }

    fn search_as_spelled(&mut self, name: &str, folders: &[&Path], at: &Location) -> Result<Option<PathBuf>> {
        let relative = PathBuf::from(name.replace('\\', "/"));
        let paths = || folders.iter().map(|folder| folder.join(&relative));
        if let Some(path) = paths().find(|path| path.exists()) {
            return Ok(Some(path));
        }
        paths().find_map(|path| self.find_in_any_case(&path, at).transpose()).transpose()
    }

    fn find_in_any_case(&mut self, wanted: &Path, at: &Location) -> Result<Option<PathBuf>> {
        let mut path = PathBuf::new();
        for component in wanted.components() {
            let next = path.join(component);
            if !matches!(component, Component::Normal(_)) || next.exists() {
                path = next;
                continue;
            }
            let name = name_of(component.as_ref());
            let Some(entries) = self.listing(&path).get(&folded(&name)) else { return Ok(None) };
            match entries.iter().find(|entry| name_of(entry) == name) {
                Some(same_bytes) => path.push(same_bytes),
                None => path.extend(only(entries, &name, at)?),
            }
        }
        Ok(path.exists().then_some(path))
    }

    fn listing(&mut self, folder: &Path) -> &HashMap<String, BTreeSet<PathBuf>> {
        self.listings.entry(folder.into()).or_insert_with(|| {
            let mut listing = HashMap::<_, BTreeSet<_>>::new();
            for entry in fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten() {
                let name = PathBuf::from(entry.file_name());
                for spelling in spellings(&name_of(&name)) {
                    listing.entry(folded(&spelling)).or_default().insert(name.clone());
                }
            }
            listing
        })
    }
}

/// A path as text, decoded in the same way as a file's [`text`].
pub fn name_of(path: &Path) -> Cow<'_, str> {
    text(path.as_os_str().as_encoded_bytes())
}

/// The only one of the `candidates` for `name`, if there is any. Several are an error.
fn only(candidates: &BTreeSet<PathBuf>, name: &str, at: &Location) -> Result<Option<PathBuf>> {
    match Vec::from_iter(candidates)[..] {
        [first, second, ..] => {
            let [first, second] = [first, second].map(|path| quoted(&name_of(path)));
            Err(at.invalid(format!("{} could be {first} or {second}", quoted(name))))
        }
        _ => Ok(candidates.first().cloned()),
    }
}
