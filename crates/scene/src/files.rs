//! Finds and reads the files that a scene names.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use unicode_normalization::UnicodeNormalization;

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

/// In [`text`], a byte that is not UTF-8 becomes the private-use character this far past its value.
const STRAY_BYTES: u32 = 0x10_ff00;

/// The text of a file, without its byte order mark. Bytes that are not UTF-8 are kept, so names in a legacy
/// code page are equal only if their bytes are.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    let (text, encoding, has_stray_bytes) = encoding_rs::UTF_8.decode(bytes);
    if !has_stray_bytes || encoding != encoding_rs::UTF_8 {
        return text;
    }
    let mut text = String::with_capacity(text.len());
    for chunk in bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().filter_map(|&byte| char::from_u32(STRAY_BYTES + u32::from(byte))));
    }
    text.into()
}

/// The byte that a character of [`text`] stands for, if that byte was not UTF-8.
pub fn stray_byte(character: char) -> Option<u8> {
    u32::from(character).checked_sub(STRAY_BYTES).map(|byte| byte as u8)
}

/// A name from [`text`], and then what its bytes spell in each code page of Windows.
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

/// The same for names that differ only in letter case, or in whether accents are characters of their own.
fn folded(name: &str) -> String {
    name.to_lowercase().nfc().collect()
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
/// letter case matters only between files that differ in nothing else. The name in the scene and the one on
/// the disk may each be in a legacy code page.
#[derive(Default)]
pub struct Finder {
    /// The entries of each folder that was listed, under all the [`spellings`] of their names, [`folded`].
    listings: HashMap<PathBuf, HashMap<String, BTreeSet<PathBuf>>>,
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

/// A path as a scene's [`text`] would have it.
pub fn name_of(path: &Path) -> Cow<'_, str> {
    text(path.as_os_str().as_encoded_bytes())
}

/// The file that `name` stands for, among those that it could.
fn only(candidates: &BTreeSet<PathBuf>, name: &str, at: &Location) -> Result<Option<PathBuf>> {
    match Vec::from_iter(candidates)[..] {
        [first, second, ..] => {
            let [first, second] = [first, second].map(|path| quoted(&name_of(path)));
            Err(at.invalid(format!("{} could be {first} or {second}", quoted(name))))
        }
        _ => Ok(candidates.first().cloned()),
    }
}
