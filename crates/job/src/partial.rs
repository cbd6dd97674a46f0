//! Where the partial result of an interrupted job goes.
//!
//! A partial result replaces no file, except an earlier partial result of the same job, whose samples it includes. A
//! job recognises its partial results by their time of modification, which it sets to a [`Stamp`] that its checkpoint
//! holds. That works for files of any format, and a file that anything else has written since has another time.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use raywarp_files::FileLock;
use serde::{Deserialize, Serialize};

const MARK: &str = ".partial";

/// The moment at which a job was interrupted, in whole seconds since 1970, since some file systems keep no finer times.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Stamp(u64);

impl Stamp {
    pub fn now() -> Self {
        Self(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs())
    }

    fn time(self) -> Option<SystemTime> {
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(self.0))
    }

    fn is_on(self, path: &Path) -> bool {
        fs::metadata(path).and_then(|file| file.modified()).is_ok_and(|time| Some(time) == self.time())
    }
}

/// The names beside `path` that a partial result may take: `a.partial.exr`, `a.partial-2.exr` and so on.
fn spare_names(path: &Path) -> impl Iterator<Item = PathBuf> {
    // A result that is written while it is computed is already in the folder to which a link leads.
    let place = if path.is_symlink() { raywarp_files::resolve(path) } else { path.to_owned() };
    (1..).map(move |number| {
        let mut name = OsString::from(path.file_stem().unwrap_or_default());
        name.push(if number == 1 { MARK.into() } else { format!("{MARK}-{number}") });
        name.extend(path.extension().into_iter().flat_map(|extension| [".".as_ref(), extension]));
        place.with_file_name(name)
    })
}

/// Whether `path` has a name that [`Supervisor::destination`](crate::Supervisor::destination) gives to a partial result
/// which it keeps apart from a finished one.
pub fn is_partial_name(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    stem.rsplit_once(MARK).is_some_and(|(_, rest)| {
        rest.is_empty() || rest.strip_prefix('-').is_some_and(|number| number.parse::<u32>().is_ok())
    })
}

/// The partial results of one job.
#[derive(Debug, Default)]
pub(crate) struct PartialResults {
    /// The stamp in the checkpoint from which this run resumed.
    pub earlier: Option<Stamp>,
    /// The stamp in the checkpoint as it is now.
    pub latest: Option<Stamp>,
    /// Each output for which this run has chosen a name, with that name, and with the lock on it if it is a spare one.
    choices: Vec<(PathBuf, PathBuf, Option<FileLock>)>,
}

impl PartialResults {
    fn is_own(&self, path: &Path) -> bool {
        self.earlier.is_some_and(|stamp| stamp.is_on(path))
    }

    /// The name that was chosen for the output `path`, or else `path`.
    pub fn chosen<'a>(&'a self, path: &'a Path) -> &'a Path {
        self.choices.iter().find(|(output, ..)| output == path).map_or(path, |(_, name, _)| name)
    }

    /// Chooses the name for the output `path`, once. It is a spare one if `path` holds anything but a partial result of
    /// this job.
    pub fn choose(&mut self, path: &Path) {
        if self.choices.iter().any(|(output, ..)| output == path) {
            return;
        }
        if !path.is_file() || self.is_own(path) {
            return self.choices.push((path.to_owned(), path.to_owned(), None));
        }
        let take = |name: PathBuf| {
            let lock = if self.is_own(&name) {
                FileLock::new(&name).map(Some)
            } else {
                FileLock::for_new_file(&name)
            };
            // If the name cannot be written, the write itself will report why.
            lock.transpose().map(|lock| (path.to_owned(), name, lock.ok()))
        };
        let choice = spare_names(path).find_map(take);
        self.choices.extend(choice);
    }

    /// Marks `file`, which was just written for the output `path`, as a partial result of this job.
    pub fn mark(&self, file: &Path, path: &Path) {
        // A file that cannot be marked is left alone by the next run, as another job's would be.
        let Some(Ok(file)) = file.is_file().then(|| File::options().write(true).open(file)) else { return };
        raywarp_files::copy_access(path, &file);
        let _ = self.latest.and_then(Stamp::time).map(|time| file.set_modified(time));
    }

    /// Removes this job's partial results beside the output `path`. `files_of` lists the files that one consists of.
    pub fn remove(&self, path: &Path, files_of: impl Fn(&Path) -> Vec<PathBuf>) {
        let files = spare_names(path).take_while(|name| name.exists()).flat_map(|name| files_of(&name));
        files.filter(|file| self.is_own(file)).for_each(|file| drop(fs::remove_file(file)));
    }
}
