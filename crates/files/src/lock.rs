//! An advisory lock that keeps two jobs from writing one file.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use crate::Error;
use crate::atomic::{check_writable, temporary_prefix, unwritable};
use crate::locked_file::{LockedFile, open_existing};
use crate::path::target;

/// How often a lock is tried, with [`PAUSE`] between the tries. A process that was just killed keeps its locks until
/// the system has freed its memory.
const TRIES: u32 = 25;
const PAUSE: Duration = Duration::from_millis(20);
/// The longest target name that still makes a valid name for a lock file on every file system.
const MAX_NAME_BYTES: usize = 120;

/// The exclusive right to write a file. It lasts until it is dropped or its process ends.
///
/// The lock is advisory: it excludes only jobs that ask for one too. It is held on a hidden file beside the target,
/// since the target may not exist yet, and is replaced by each write. A stream, such as `/dev/stdout`, can be locked
/// any number of times.
#[derive(Debug)]
pub struct FileLock {
    _lock: Option<LockedFile>,
}

impl FileLock {
    /// Locks `path`, and checks that it can be written.
    pub fn new(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        for _ in 0..TRIES {
            match Self::try_new(path)? {
                Some(claim) => return Ok(claim),
                None => thread::sleep(PAUSE),
            }
        }
        Err(unwritable(path, &io::Error::other("it is in use by another job that is still running")))
    }

    /// Locks `path` unless the file exists or another job has locked it.
    pub fn for_new_file(path: impl AsRef<Path>) -> Result<Option<Self>, Error> {
        let is_free = || path.as_ref().symlink_metadata().is_err();
        // Another job may write the file and release its lock between the first check and this lock.
        Ok(if is_free() { Self::try_new(path.as_ref())?.filter(|_| is_free()) } else { None })
    }

    fn try_new(path: &Path) -> Result<Option<Self>, Error> {
        let Some(target) = target(path).map_err(|error| unwritable(path, &error))? else {
            return Ok(Some(Self { _lock: None }));
        };
        match LockedFile::lock(&lock_path(&target), open_or_create) {
            Ok(lock) => check_writable(path).map(|()| Some(Self { _lock: Some(lock) })),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(None),
            Err(error) => Err(unwritable(path, &error)),
        }
    }
}

/// The path of `target`'s lock file. It contains the target's name if that fits, so that a file system which ignores
/// letter case gives `A` and `a` one lock.
fn lock_path(target: &Path) -> PathBuf {
    let name = match target.file_name().filter(|name| name.len() <= MAX_NAME_BYTES) {
        Some(name) => OsString::from_iter([".".as_ref(), name]),
        None => temporary_prefix(target).trim_end_matches('-').into(),
    };
    target.with_file_name(OsString::from_iter([name, ".raywarp-lock".into()]))
}

fn open_or_create(path: &Path) -> io::Result<File> {
    match File::create_new(path) {
        Err(exists) if exists.kind() == ErrorKind::AlreadyExists => {
            // If the lock's holder has just removed the file, the lock still counts as taken.
            open_existing(path)
                .map_err(|error| if error.kind() == ErrorKind::NotFound { exists } else { error })
        }
        created => created,
    }
}
