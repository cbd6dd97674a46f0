//! Reads bodies and their tables from files.

mod cosmoscout;
mod description;
pub(crate) mod table;

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};

use raywarp_files::extension;

use crate::error::Result;
use crate::{Body, Error, Spectrum};

/// The largest input file, in bytes.
const LARGEST_FILE: u64 = 64 << 20;

impl Body {
    /// Reads a `.toml` description, or the `.json` settings of CosmoScout VR, with the tables that it names.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_with_report(path).map(|(body, _)| body)
    }

    /// Like [`Self::read`], but it also says which tables were read, and what in the file has no effect.
    pub fn read_with_report(path: impl AsRef<Path>) -> Result<(Self, ReadReport)> {
        let (path, log) = (path.as_ref(), Log::default());
        let body = match extension(path).as_str() {
            "toml" => description::read(path, &log),
            "json" => cosmoscout::read(path, &log),
            _ => Err(Error::file(path, None, "an atmosphere's name must end in .toml or .json")),
        };
        let body =
            body.and_then(|body| body.validate().map(|()| body)).map_err(|error| error.in_file(path))?;
        Ok((body, log.0.into_inner()))
    }
}

/// What reading a body's file found, besides the body.
#[derive(Clone, Debug, Default)]
pub struct ReadReport {
    /// The paths of the tables that it names.
    pub tables: Vec<PathBuf>,
    /// The notices for the user, of one line each.
    pub notices: Vec<String>,
}

/// The report so far.
#[derive(Default)]
struct Log(RefCell<ReadReport>);

impl Log {
    /// Records the `path` of a table, and returns it.
    fn table(&self, path: PathBuf) -> PathBuf {
        self.0.borrow_mut().tables.push(path.clone());
        path
    }

    fn notice(&self, file: &Path, message: impl std::fmt::Display) {
        self.0.borrow_mut().notices.push(format!("{}: {message}", file.display()));
    }
}

impl Spectrum {
    /// Reads a table of wavelengths in nm and values.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::Table(table::Table::read(path.as_ref())?.curve([1.0, 1.0])?))
    }
}

/// The file's name without its extension.
fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The text of a file, in the encoding that its byte order mark names, or else UTF-8.
fn text(path: &Path) -> Result<String> {
    let failed =
        |reason: &dyn std::fmt::Display| Error::file(path, None, format!("cannot read the file: {reason}"));
    match fs::metadata(path).map_err(|error| failed(&error))? {
        file if !file.is_file() => Err(failed(&"it is not a regular file")),
        file if file.len() > LARGEST_FILE => Err(failed(&format!("it is over {} MiB", LARGEST_FILE >> 20))),
        _ => Ok(encoding_rs::UTF_8.decode(&fs::read(path).map_err(|error| failed(&error))?).0.into_owned()),
    }
}

/// The file that `owner` names, relative to its own folder. A backslash separates folders.
fn beside(owner: &Path, name: &str) -> PathBuf {
    owner.with_file_name("").join(name.replace('\\', "/"))
}
