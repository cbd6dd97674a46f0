//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::error::{Error, ErrorKind, Location};
use crate::files;

/// A draft that is still empty after this time, and unlocked, has no writer.
const TIME_TO_LOCK: Duration = Duration::from_secs(10);

/// Finds out whether [`write_atomically`] would refuse `path`. It leaves no file.
pub fn check_writable(path: impl AsRef<Path>) -> Result<(), Error> {
    Destination::open(path.as_ref()).map(drop).map_err(|error| unwritable(path.as_ref(), &error))
}

/// Lets `fill` write a file of any kind, which replaces `path` only once it is complete and on the disk.
pub fn write_atomically(
    path: impl AsRef<Path>,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<(), Error> {
    write(path.as_ref(), false, fill)
}

/// Like [`write_atomically`], but once it returns even a new file survives a power cut.
pub fn write_durably(
    path: impl AsRef<Path>,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<(), Error> {
    write(path.as_ref(), true, fill)
}

fn write(
    path: &Path,
    durable: bool,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<(), Error> {
    let fill = |file: &File| {
        let mut out = BufWriter::with_capacity(1 << 18, file);
        fill(&mut out).and_then(|()| out.flush())
    };
    let written = Destination::open(path).and_then(|destination| match destination {
        Destination::Stream => fill(&open_stream(path)?),
        Destination::File { draft, target } => {
            fill(draft.as_file())?;
            // A network's file system may report a full disk only now.
            if durable || target.exists() {
                draft.as_file().sync_all()?;
            }
            draft.persist(&target)?;
            if durable {
                // Not every system can open or sync a folder, and those that cannot have no need to.
                let _ = File::open(files::folder(&target)).and_then(|folder| folder.sync_all());
            }
            Ok(())
        }
    });
    written.map_err(|error| unwritable(path, &error))
}

enum Destination {
    /// A device, a pipe or an open descriptor, which must be written to and not replaced.
    Stream,
    /// `draft` is beside `target`, and is removed if it is dropped.
    File { draft: NamedTempFile, target: PathBuf },
}

impl Destination {
    fn open(path: &Path) -> io::Result<Self> {
        let target = match fs::metadata(path) {
            Ok(existing) if existing.is_dir() => return Err(io::Error::other("it is a folder")),
            Ok(existing) if !existing.is_file() || descriptor(path).is_some() => return Ok(Self::Stream),
            Ok(existing) if existing.permissions().readonly() => {
                return Err(io::Error::other("it is read-only"));
            }
            // Follow a link, so that it stays one.
            Ok(_) => fs::canonicalize(path)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => std::path::absolute(path)?,
            Err(error) => return Err(error),
        };
        let folder = files::folder(&target);
        if !folder.is_dir() {
            return Err(io::Error::other("its folder does not exist"));
        }
        remove_orphans(&target);
        // `create_new` gives the usual permissions, where `tempfile` would hide the file from other users.
        let draft = tempfile::Builder::new()
            .prefix(&draft_prefix(&target))
            .make_in(folder, |name| File::create_new(name))?;
        // The lock marks the draft as in use. Where there are no locks, nothing is taken for an orphan.
        let _ = draft.as_file().try_lock();
        Ok(Self::File { draft, target })
    }
}

/// How the names of the drafts of `target` start. Its own name could make them too long.
fn draft_prefix(target: &Path) -> String {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(target.file_name());
    format!(".raywarp-{:08x}-", hash as u32)
}

/// Removes the drafts of `target` that killed processes have left. A writer locks its draft as soon as it is made.
fn remove_orphans(target: &Path) {
    let prefix = draft_prefix(target);
    let entries = fs::read_dir(files::folder(target)).into_iter().flatten().flatten();
    for draft in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())) {
        let is_started = draft.metadata().is_ok_and(|metadata| {
            let age = metadata.modified().ok().and_then(|time| time.elapsed().ok());
            metadata.is_file() && (metadata.len() > 0 || age > Some(TIME_TO_LOCK))
        });
        let open = || File::options().write(true).open(draft.path());
        if is_started && open().is_ok_and(|file| file.try_lock().is_ok()) {
            let _ = fs::remove_file(draft.path());
        }
    }
}

/// The descriptor of this process that `path` stands for, as `/dev/stdout` does for 1.
fn descriptor(path: &Path) -> Option<u32> {
    const MOST_LINKS: usize = 40;
    let descriptors = fs::canonicalize("/dev/fd").ok()?;
    let follow = |link: &PathBuf| Some(files::folder(link).join(fs::read_link(link).ok()?));
    std::iter::successors(std::path::absolute(path).ok(), follow)
        .take(MOST_LINKS)
        .find(|link| fs::canonicalize(files::folder(link)).is_ok_and(|folder| folder == descriptors))
        .and_then(|link| link.file_name()?.to_str()?.parse().ok())
}

/// Opens a stream so that what it holds stays, and whatever else is sent to it comes after.
fn open_stream(path: &Path) -> io::Result<File> {
    match descriptor(path) {
        #[cfg(unix)]
        Some(1) => std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned().map(File::from),
        #[cfg(unix)]
        Some(2) => std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned().map(File::from),
        other => File::options().write(true).append(other.is_some()).open(path),
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    Location::file(path).error(ErrorKind::Io, format!("cannot write the file: {error}"))
}
