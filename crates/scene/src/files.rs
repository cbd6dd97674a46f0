//! Finds and reads the files that a scene names.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use flate2::bufread::MultiGzDecoder;

use crate::error::{ErrorKind, Location, Result, quoted};

/// Opens a file. Devices and pipes, which may never end, are refused.
pub fn open(file: &Location) -> Result<fs::File> {
    match fs::metadata(&file.path) {
        Ok(metadata) if !metadata.is_file() => Err(unreadable(file, "it is not a regular file")),
        _ => fs::File::open(&file.path).map_err(|error| unreadable(file, error)),
    }
}

/// The bytes of a file that [`open`] accepts.
pub fn read(file: &Location) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(file)?.read_to_end(&mut bytes).map_err(|error| unreadable(file, error))?;
    Ok(bytes)
}

fn unreadable(file: &Location, reason: impl std::fmt::Display) -> crate::Error {
    file.error(ErrorKind::Io, format!("cannot read the file: {reason}"))
}

/// Like [`read`], but a gzip file gives what it holds.
pub fn read_unpacked(file: &Location) -> Result<Vec<u8>> {
    /// Meshes and scenes shrink to a tenth or so. A stream that has grown by more than [`MAX_INFLATION`],
    /// and by this many bytes besides, is a bomb.
    const ALWAYS_ALLOWED: usize = 64 << 20;
    const MAX_INFLATION: usize = 100;
    const STEP: u64 = 1 << 20;
    let packed = read(file)?;
    if !packed.starts_with(&[0x1f, 0x8b]) {
        return Ok(packed);
    }
    let damaged = |error| file.invalid(format!("cannot unpack the file: {error}"));
    let (mut decoder, mut bytes) = (MultiGzDecoder::new(packed.as_slice()), Vec::new());
    while decoder.by_ref().take(STEP).read_to_end(&mut bytes).map_err(damaged)? > 0 {
        let consumed = packed.len() - decoder.get_ref().len();
        if bytes.len() > ALWAYS_ALLOWED + MAX_INFLATION * consumed {
            return Err(file.too_large(format!("the file unpacks to over {MAX_INFLATION} times its size")));
        }
    }
    Ok(bytes)
}

/// The text of a file, without its byte order mark.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The extension in lower case, or nothing.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// The same for all the ways to spell a file's path.
pub fn identity(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.into())
}

/// The folder that holds `file`, which is empty for the current one.
pub fn folder(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// Finds files as Windows would, where many scenes are made: a backslash separates folders, and
/// letter case matters only between files that differ in nothing else.
#[derive(Default)]
pub struct Finder {
    /// The entries of each folder that was listed, by their names in lower case.
    listings: HashMap<PathBuf, HashMap<String, Vec<PathBuf>>>,
    found: BTreeSet<PathBuf>,
}

impl Finder {
    /// The file or folder `name`, in the first of `folders` that has it. `at` is where it is named.
    pub fn find(&mut self, name: &str, folders: &[&Path], at: &Location) -> Result<PathBuf> {
        let path = self.search(name, folders, at)?;
        self.found.insert(path.clone());
        Ok(path)
    }

    /// All that was found, for [`Origin::files`](crate::Origin::files).
    pub fn into_found(self) -> Vec<PathBuf> {
        self.found.into_iter().filter(|path| !path.is_dir()).collect()
    }

    fn search(&mut self, name: &str, folders: &[&Path], at: &Location) -> Result<PathBuf> {
        let relative = PathBuf::from(name.replace('\\', "/"));
        let mut exact = folders.iter().map(|folder| folder.join(&relative));
        if let Some(path) = exact.find(|path| path.exists()) {
            return Ok(path);
        }
        for folder in folders {
            if let Some(path) = self.find_in_any_case(&folder.join(&relative), at)? {
                return Ok(path);
            }
        }
        Err(at.error(ErrorKind::Io, format!("cannot find {}", quoted(name))))
    }

    fn find_in_any_case(&mut self, wanted: &Path, at: &Location) -> Result<Option<PathBuf>> {
        let mut path = PathBuf::new();
        for component in wanted.components() {
            let next = path.join(component);
            if !matches!(component, Component::Normal(_)) || next.exists() {
                path = next;
                continue;
            }
            let name = component.as_os_str().to_string_lossy();
            match self.listing(&path).get(&name.to_lowercase()).map(Vec::as_slice) {
                Some([only]) => path.push(only),
                Some([first, second, ..]) => {
                    let [first, second] = [first, second].map(|entry| quoted(&entry.to_string_lossy()));
                    return Err(at.invalid(format!("{} could be {first} or {second}", quoted(&name))));
                }
                _ => return Ok(None),
            }
        }
        Ok(path.exists().then_some(path))
    }

    fn listing(&mut self, folder: &Path) -> &HashMap<String, Vec<PathBuf>> {
        self.listings.entry(folder.into()).or_insert_with(|| {
            let mut listing: HashMap<String, Vec<PathBuf>> = HashMap::new();
            for entry in fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten() {
                let name = entry.file_name();
                listing.entry(name.to_string_lossy().to_lowercase()).or_default().push(name.into());
            }
            listing.values_mut().for_each(|names| names.sort());
            listing
        })
    }
}
