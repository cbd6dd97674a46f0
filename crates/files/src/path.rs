//! Finds out which file a path refers to.

use std::path::{self, Path, PathBuf};
use std::{fs, io, iter};

/// The longest chain of symbolic links that is followed, as in Linux.
const MAX_LINKS: usize = 40;

/// The extension of `path` in lower case. It is empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// The canonical form of `path` if the file exists, or else `path`. Two spellings of one file's path give equal
/// results.
pub fn canonical(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.into())
}

/// The folder that holds `file`. The result is empty for a file in the current folder.
pub fn folder(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// Yields `path`, and then each path to which its symbolic links lead in turn. The last need not exist.
fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| Some(folder(link).join(fs::read_link(link).ok()?));
    iter::successors(path::absolute(path).ok(), follow).take(MAX_LINKS)
}

/// The absolute path, without symbolic links, of the file that writing to `path` would create or replace.
pub fn resolve(path: &Path) -> PathBuf {
    let last = links(path).last().unwrap_or_else(|| path.to_owned());
    let parent = fs::canonicalize(folder(&last));
    parent.ok().zip(last.file_name()).map(|(folder, name)| folder.join(name)).unwrap_or(last)
}

/// Whether two paths lead to one regular file, or would once it is written.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    match (a.exists(), b.exists()) {
        (false, false) => resolve(a) == resolve(b),
        _ if a.is_file() && b.is_file() => {
            same_file::is_same_file(a, b).unwrap_or_else(|_| resolve(a) == resolve(b))
        }
        _ => false,
    }
}

/// The file that a write to `path` replaces. There is none for a device, a pipe or an open descriptor, which are streams.
pub(crate) fn target(path: &Path) -> io::Result<Option<PathBuf>> {
    match fs::metadata(path) {
        Ok(existing) if existing.is_dir() => return Err(io::Error::other("it is a folder")),
        Ok(existing) if !existing.is_file() || descriptor(path).is_some() => return Ok(None),
        Ok(existing) if existing.permissions().readonly() => return Err(io::Error::other("it is read-only")),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    if path.as_os_str().is_empty() || path.to_string_lossy().ends_with(path::is_separator) {
        return Err(io::Error::other("it is not a file's name"));
    }
    let target = resolve(path);
    match folder(&target).is_dir() {
        true => Ok(Some(target)),
        false => Err(io::Error::other("its folder does not exist")),
    }
}

/// The descriptor of this process that `path` stands for, as `/dev/stdout` does for 1.
pub(crate) fn descriptor(path: &Path) -> Option<u32> {
    let descriptors = fs::canonicalize("/dev/fd").ok()?;
    links(path)
        .find(|link| fs::canonicalize(folder(link)).is_ok_and(|folder| folder == descriptors))
        .and_then(|link| link.file_name()?.to_str()?.parse().ok())
}
