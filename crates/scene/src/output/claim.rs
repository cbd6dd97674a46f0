//! Keeps two jobs from writing one file.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use super::atomic::{check_writable, draft_prefix, unwritable};
use super::place;
use super::temporary::{Temporary, open_existing};
use crate::error::Error;

/// A process that was just killed keeps its locks until the system has freed its memory, so a claim is tried this many
/// times, with [`PAUSE`] between them.
const TRIES: u32 = 25;
const PAUSE: Duration = Duration::from_millis(20);
/// The longest name, in bytes, to which the rest of a lock file's name can be added on any file system.
const LONGEST_NAME: usize = 120;

/// The sole right to write a file, which lasts until it is dropped or its process ends.
///
/// It binds only those who ask for a claim too. It is a lock on a hidden file beside the claimed one, since that may not
/// exist yet, and is replaced by each write. A stream, such as `/dev/stdout`, may be claimed by any number.
#[derive(Debug)]
pub struct Claim {
    _lock: Option<Temporary>,
}

impl Claim {
    /// Claims `path`, and checks that it can be written.
    pub fn new(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        for _ in 0..TRIES {
            match Self::unless_taken(path)? {
                Some(claim) => return Ok(claim),
                None => thread::sleep(PAUSE),
            }
        }
        Err(unwritable(path, &io::Error::other("it is in use by another job that is still running")))
    }

    /// Claims `path` if there is no such file, and no other job is going to write one.
    pub fn of_new_file(path: impl AsRef<Path>) -> Result<Option<Self>, Error> {
        let is_free = || path.as_ref().symlink_metadata().is_err();
        // Another job may write its file and give up its claim between the first look and the lock.
        Ok(if is_free() { Self::unless_taken(path.as_ref())?.filter(|_| is_free()) } else { None })
    }

    fn unless_taken(path: &Path) -> Result<Option<Self>, Error> {
        let Some(target) = place::target(path).map_err(|error| unwritable(path, &error))? else {
            return Ok(Some(Self { _lock: None }));
        };
        match Temporary::lock(&lock_path(&target), open_or_create) {
            Ok(lock) => check_writable(path).map(|()| Some(Self { _lock: Some(lock) })),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(None),
            Err(error) => Err(unwritable(path, &error)),
        }
    }
}

/// It holds the target's own name if it can, so that a file system which ignores letter case gives `A` and `a` one lock.
fn lock_path(target: &Path) -> PathBuf {
    let name = match target.file_name().filter(|name| name.len() <= LONGEST_NAME) {
        Some(name) => OsString::from_iter([".".as_ref(), name]),
        None => draft_prefix(target).trim_end_matches('-').into(),
    };
    target.with_file_name(OsString::from_iter([name, ".raywarp-lock".into()]))
}

fn open_or_create(path: &Path) -> io::Result<File> {
    match File::create_new(path) {
        Err(exists) if exists.kind() == ErrorKind::AlreadyExists => {
            // If its holder has just removed it, it was in use a moment ago.
            open_existing(path)
                .map_err(|error| if error.kind() == ErrorKind::NotFound { exists } else { error })
        }
        created => created,
    }
}
