//! Finds and opens the files of a scene, and keeps a small scene from asking for unbounded work.

use std::collections::HashSet;
use std::path::PathBuf;

use raywarp_files as files;
use raywarp_files::{Location, Result};

use super::parameters::Parameter;
use super::{MAX_DEPTH, too_deep};
use crate::assets::Finder;

/// Files may be read again and again up to this many bytes, plus [`REPEATS`] times their size.
const FREE_TEXT: u64 = 32 << 20;
const REPEATS: u64 = 256;
/// Opening a file takes about as long as parsing this many bytes.
const COST_OF_OPENING: u64 = 2 << 10;
/// The triangles that a scene may make, besides [`TRIANGLES_A_BYTE`] for each byte of its text.
const FREE_TRIANGLES: u64 = 1 << 25;
const TRIANGLES_A_BYTE: u64 = 16;

/// The files of a scene.
pub struct Sources {
    pub finder: Finder,
    /// The folder of the main file.
    folder: PathBuf,
    /// The files being read, outermost first.
    open: Vec<PathBuf>,
    seen: HashSet<PathBuf>,
    /// The total size of the files in `seen`.
    size: u64,
    /// The total size of all repeated reads.
    repeated: u64,
    triangles: u64,
}

impl Sources {
    pub fn new(main: &Location) -> Self {
        Self {
            finder: Finder::default(),
            folder: files::folder(&main.path).into(),
            open: Vec::new(),
            seen: HashSet::new(),
            size: 0,
            repeated: 0,
            triangles: 0,
        }
    }

    /// Finds the file `name` beside the main file, as pbrt does, or else beside the file that names it.
    pub fn find(&mut self, name: &str, at: &Location) -> Result<PathBuf> {
        self.finder.find(name, &[&self.folder, files::folder(&at.path)], at)
    }

    /// The file that a parameter names.
    pub fn named_by(&mut self, parameter: &Parameter) -> Result<PathBuf> {
        self.find(parameter.string()?, &parameter.at)
    }

    /// The bytes of a file, which is open until [`Self::close`]. `at` is where it is named.
    pub fn open(&mut self, file: &Location, at: &Location) -> Result<Vec<u8>> {
        let identity = files::canonical(&file.path);
        if self.open.contains(&identity) {
            return Err(at.invalid(format!("{file} includes itself")));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(too_deep(at));
        }
        let bytes = files::read_unpacked(file);
        let bytes = bytes.map_err(|error| if self.seen.is_empty() { error } else { error.named_at(at) })?;
        if self.seen.insert(identity.clone()) {
            self.size += bytes.len() as u64;
        } else {
            self.repeated += COST_OF_OPENING + bytes.len() as u64;
            if self.repeated > FREE_TEXT + REPEATS * self.size {
                return Err(at.too_large(format!("includes grow the scene to over {REPEATS} times its size")));
            }
        }
        self.open.push(identity);
        Ok(bytes)
    }

    pub fn close(&mut self) {
        self.open.pop();
    }

    /// The numbers in the file that a parameter names.
    pub fn numbers(&mut self, parameter: &Parameter) -> Result<Vec<f32>> {
        let file = Location::file(&self.named_by(parameter)?);
        let bytes = self.open(&file, &parameter.at)?;
        self.close();
        super::tokens::number_file(&files::text(&bytes), &file).map_err(|error| error.named_at(&parameter.at))
    }

    /// Accounts for `count` triangles, or as many other values, before they are made.
    pub fn spend(&mut self, count: u64, at: &Location) -> Result<()> {
        let limit = FREE_TRIANGLES + TRIANGLES_A_BYTE * self.size;
        self.triangles = self.triangles.saturating_add(count);
        if self.triangles > limit {
            return Err(at.too_large(format!("a scene of this size may make at most {limit} triangles")));
        }
        Ok(())
    }
}
