//! Which file a path stands for.

use std::path::{self, Path, PathBuf};
use std::{fs, io, iter};

use crate::files;

const MOST_LINKS: usize = 40;

/// `path`, and each path to which its symbolic links lead in turn. The last need not exist.
fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| Some(files::folder(link).join(fs::read_link(link).ok()?));
    iter::successors(path::absolute(path).ok(), follow).take(MOST_LINKS)
}

/// The one name of the file that writing to `path` would make or replace. It is absolute, and holds no link.
pub fn resolve(path: &Path) -> PathBuf {
    let last = links(path).last().unwrap_or_else(|| path.to_owned());
    let folder = fs::canonicalize(files::folder(&last));
    folder.ok().zip(last.file_name()).map(|(folder, name)| folder.join(name)).unwrap_or(last)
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
pub(super) fn target(path: &Path) -> io::Result<Option<PathBuf>> {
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
    match files::folder(&target).is_dir() {
        true => Ok(Some(target)),
        false => Err(io::Error::other("its folder does not exist")),
    }
}

/// The descriptor of this process that `path` stands for, as `/dev/stdout` does for 1.
pub(super) fn descriptor(path: &Path) -> Option<u32> {
    let descriptors = fs::canonicalize("/dev/fd").ok()?;
    links(path)
        .find(|link| fs::canonicalize(files::folder(link)).is_ok_and(|folder| folder == descriptors))
        .and_then(|link| link.file_name()?.to_str()?.parse().ok())
}
