//! Atomic writes: a temporary file is filled beside the target, and then renamed over it.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::locked_file::LockedFile;
use crate::path::{descriptor, folder, resolve, target};
use crate::{Error, ErrorKind, Location};

/// Finds out whether [`write_atomically`] would refuse `path`. It leaves no file.
pub fn check_writable(path: impl AsRef<Path>) -> Result<(), Error> {
    let path = path.as_ref();
    let temporary = target(path).and_then(|target| target.as_deref().map(new_temporary).transpose());
    temporary.map(drop).map_err(|error| unwritable(path, &error))
}

/// Lets `fill` write a file of any kind, which replaces `path` only once it is complete and on the disk.
///
/// The new file has the permissions of the old one, and its owner and group where this process may give them. A symbolic
/// link stays one, and the file to which it leads is replaced.
pub fn write_atomically(
    path: impl AsRef<Path>,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<(), Error> {
    write(path.as_ref(), false, |out| fill(out).map(|()| path.as_ref().to_owned()))
}

/// Like [`write_atomically`], but the file takes the name that `fill` returns, which is `path` or one in the same folder.
pub fn write_atomically_as(
    path: impl AsRef<Path>,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<PathBuf>,
) -> Result<(), Error> {
    write(path.as_ref(), false, fill)
}

/// Like [`write_atomically`], but once it returns even a new file survives a power cut.
pub fn write_durably(
    path: impl AsRef<Path>,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<(), Error> {
    write(path.as_ref(), true, |out| fill(out).map(|()| path.as_ref().to_owned()))
}

fn write(
    path: &Path,
    durable: bool,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<PathBuf>,
) -> Result<(), Error> {
    let fill = |file: &File| {
        let mut out = BufWriter::with_capacity(1 << 18, file);
        fill(&mut out).and_then(|name| out.flush().map(|()| name))
    };
    let written = target(path).and_then(|target| {
        let Some(target) = target else { return fill(&open_stream(path)?).map(drop) };
        let temporary = new_temporary(&target)?;
        let name = fill(temporary.file())?;
        // Filling may take hours, during which the target's permissions may have changed.
        copy_access(&target, temporary.file());
        let target = if name == path { target } else { resolve(&name) };
        // A network's file system may report a full disk only now.
        if durable || target.exists() {
            temporary.file().sync_all()?;
        }
        temporary.rename(&target)?;
        if durable {
            // Not every system can open or sync a folder, and one that cannot has no need to.
            let _ = File::open(folder(&target)).and_then(|folder| folder.sync_all());
        }
        Ok(())
    });
    written.map_err(|error| unwritable(path, &error))
}

/// Creates an empty temporary file beside `target`, and removes any that killed processes have left there.
fn new_temporary(target: &Path) -> io::Result<LockedFile> {
    let (folder, prefix) = (folder(target), temporary_prefix(target));
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
            LockedFile::remove_if_orphaned(&entry.path());
        }
    }
    let mut options = File::options();
    options.write(true).create_new(true);
    // The temporary file of a private target must never be readable by others.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if target.exists() { 0o600 } else { 0o666 });
    // `tempfile` only chooses the name, and chooses another for as long as the error is `AlreadyExists`.
    let create = |name: &Path| LockedFile::lock(name, |name| options.open(name));
    let temporary = tempfile::Builder::new().prefix(&prefix).disable_cleanup(true).make_in(folder, create)?;
    copy_access(target, temporary.as_file().file());
    Ok(temporary.into_file())
}

/// Gives `file` the permissions, group and owner of `model`, as far as the file system and this process's rights allow.
pub fn copy_access(model: &Path, file: &File) {
    let Ok(model) = fs::metadata(model) else { return };
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(file, Some(model.uid()), Some(model.gid()))
            .or_else(|_| fchown(file, None, Some(model.gid())));
    }
    let _ = file.set_permissions(model.permissions());
}

/// The start of the names of `target`'s temporary files. It holds a hash, since the target's own name could be too
/// long.
pub(crate) fn temporary_prefix(target: &Path) -> String {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(target.file_name());
    format!(".raywarp-{:08x}-", hash as u32)
}

/// Opens a device, pipe or descriptor for appending, so that earlier output to it is kept.
fn open_stream(path: &Path) -> io::Result<File> {
    match descriptor(path) {
        #[cfg(unix)]
        Some(1) => std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned().map(File::from),
        #[cfg(unix)]
        Some(2) => std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned().map(File::from),
        other => File::options().write(true).append(other.is_some()).open(path),
    }
}

pub(crate) fn unwritable(path: &Path, error: &io::Error) -> Error {
    Location::file(path).error(ErrorKind::Io, format!("cannot write the file: {error}"))
}
