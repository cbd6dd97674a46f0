//! The hidden files beside an output: the temporary files of its atomic writes, and its lock file.
//!
//! The process that uses such a file keeps it locked. The system releases a lock however its process ends, so a file that
//! is not locked was left by a process that was killed. On a file system that has no locks, every file counts as in use
//! but none excludes another process.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use same_file::Handle;

/// The paths of all of this process's [`LockedFile`]s.
static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn live() -> MutexGuard<'static, Vec<PathBuf>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes this process's temporary and lock files. It is for a program that is about to end without running
/// destructors, as on a signal.
///
/// Any thread that then starts or completes a file blocks for ever, so call this last.
pub fn remove_temporaries() {
    let live = live();
    live.iter().for_each(|path| drop(fs::remove_file(path)));
    std::mem::forget(live);
}

/// A locked file, which is removed when it is dropped.
#[derive(Debug)]
pub(crate) struct LockedFile {
    path: PathBuf,
    handle: Handle,
    is_renamed: bool,
}

impl LockedFile {
    /// Locks the file that `open` gives for `path`. The error is `AlreadyExists` if another holder has it.
    pub fn lock(path: &Path, open: impl FnOnce(&Path) -> io::Result<File>) -> io::Result<Self> {
        let mut live = live();
        let handle = Handle::from_file(open(path)?)?;
        let is_locked_elsewhere = matches!(handle.as_file().try_lock(), Err(TryLockError::WouldBlock));
        // Whoever held the lock before may have removed the file since it was opened.
        if is_locked_elsewhere || !Handle::from_path(path).is_ok_and(|named| named == handle) {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        live.push(path.to_owned());
        Ok(Self { path: path.to_owned(), handle, is_renamed: false })
    }

    /// Removes the file at `path`, unless a process has it locked.
    pub fn remove_if_orphaned(path: &Path) {
        if let Ok(file) = open_existing(path)
            && file.try_lock().is_ok()
        {
            let _ = fs::remove_file(path);
        }
    }

    pub fn file(&self) -> &File {
        self.handle.as_file()
    }

    /// Keeps the file, under the name `target`.
    pub fn rename(mut self, target: &Path) -> io::Result<()> {
        let _no_removal = live();
        fs::rename(&self.path, target).map(|()| self.is_renamed = true)
    }
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        let mut live = live();
        if !self.is_renamed {
            let _ = fs::remove_file(&self.path);
        }
        live.retain(|path| *path != self.path);
    }
}

/// Opens a regular file to lock it. NFS locks only what is open for writing, which another user's file may not allow.
pub(crate) fn open_existing(path: &Path) -> io::Result<File> {
    if !fs::symlink_metadata(path)?.is_file() {
        return Err(io::Error::other(format!("{} is not a regular file", path.display())));
    }
    File::options().write(true).open(path).or_else(|_| File::open(path))
}
