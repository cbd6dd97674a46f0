//! Finds and reads the files that a shader includes.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::PoisonError;

use naga::Span;
use raywarp_files::{Finder, Location, canonical, folder};

use super::Glsl;
use super::lex::{self, Token};
use crate::Setting;
use crate::error::{Error, Result};
use crate::source::{Source, read_text};

/// How deeply includes may nest, and how many there may be in all.
const MAX_DEPTH: usize = 64;
const MAX_INCLUDES: usize = 10_000;

/// What GLSL's preprocessor is given besides the text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preprocessing {
    /// The macros to define, as by `-D`.
    pub defines: Vec<Setting>,
    /// The folders in which `#include` looks, as by `-I`.
    pub include_folders: Vec<PathBuf>,
}

impl Preprocessing {
    /// Fails unless it is empty, for a shader in a language that has no preprocessor.
    pub(crate) fn refuse(&self, name: &str) -> Result<()> {
        match *self == Self::default() {
            true => Ok(()),
            false => Err(Error::file(name.as_ref(), "only GLSL has macros and includes")),
        }
    }
}

/// The files that a shader has included. It is read again for each purpose, and must then get the same ones.
#[derive(Debug, Default)]
pub(crate) struct Files {
    /// For each name and the folders in which it was looked for: the file, and its canonical path.
    found: HashMap<(String, Vec<PathBuf>), (PathBuf, PathBuf)>,
    /// The text of each file, by its canonical path.
    pub texts: BTreeMap<PathBuf, String>,
}

pub(super) struct Includes<'a> {
    glsl: &'a Glsl,
    finder: Finder,
    /// The files that are being read, outermost first, each with its canonical path.
    open: Vec<(PathBuf, PathBuf)>,
    /// The tokens of each file that has been read, by its canonical path.
    read: HashMap<PathBuf, Rc<[Token]>>,
    /// The canonical paths of the files that have `#pragma once`.
    once: HashSet<PathBuf>,
    count: usize,
}

impl<'a> Includes<'a> {
    pub fn new(glsl: &'a Glsl) -> Self {
        let (finder, read, once, count) = Default::default();
        let open = Vec::from_iter(glsl.file.iter().map(|file| (file.clone(), canonical(file))));
        Self { glsl, finder, open, read, once, count }
    }

    /// Opens the file that the `#include` at `span` has `named`, and returns its tokens, unless it is to be skipped.
    pub fn enter(&mut self, source: &mut Source, span: Span, named: &[Token]) -> Result<Option<Rc<[Token]>>> {
        let written = match named {
            [] => return Err(source.error(span, "a file's name must follow")),
            [only] => &*only.text,
            [first, .., last] => {
                source.text.get(first.span.until(&last.span).to_range().unwrap_or(0..0)).unwrap_or("")
            }
        };
        self.count += 1;
        if self.count > MAX_INCLUDES {
            return Err(source.error(span, format!("a shader may have {MAX_INCLUDES} includes at most")));
        }
        let files = &mut *self.glsl.files.lock().unwrap_or_else(PoisonError::into_inner);
        let found = self
            .find(files, written)
            .map_err(|problem| source.advise(span, problem, "name its folder with -I FOLDER"));
        let (path, key) = found?;
        if self.once.contains(&key) {
            return Ok(None);
        }
        if self.open.len() > MAX_DEPTH {
            let help =
                "a file that includes itself, or is included by one that it includes, needs `#pragma once`";
            return Err(source.advise(span, format!("includes nest more than {MAX_DEPTH} deep here"), help));
        }
        if !self.read.contains_key(&key) {
            let text = files.texts.get(&key).cloned().map_or_else(|| read_text(&path), Ok);
            let added = text.and_then(|text| Ok((source.add(&path.display().to_string(), &text)?, text)));
            let (range, text) = added.map_err(|error| source.error(span, error.to_string()))?;
            files.texts.insert(key.clone(), text);
            self.read.insert(key.clone(), lex::tokens(source, range)?.into());
        }
        let tokens = self.read[&key].clone();
        self.open.push((path, key));
        Ok(Some(tokens))
    }

    /// A name in quotes is looked for beside the open files, innermost first, and then in the include folders. One in
    /// angle brackets is looked for in those first. Engines with a loader of their own often write neither.
    fn find(&mut self, files: &mut Files, written: &str) -> Result<(PathBuf, PathBuf), String> {
        let mut folders = Vec::from_iter(self.open.iter().rev().map(|(file, _)| folder(file).to_owned()));
        folders.dedup();
        let at = if written.starts_with('<') { 0 } else { folders.len() };
        folders.splice(at..at, self.glsl.preprocessing.include_folders.iter().cloned());
        let slot = match files.found.entry((written.trim_matches(['"', '<', '>']).to_owned(), folders)) {
            Entry::Occupied(known) => return Ok(known.get().clone()),
            Entry::Vacant(slot) => slot,
        };
        let (name, folders) = slot.key();
        let (folders, at) =
            (Vec::from_iter(folders.iter().map(PathBuf::as_path)), Location::file(Path::new("")));
        let path = self.finder.find(name, &folders, &at).map_err(|error| error.message)?;
        match path.is_file() {
            true => Ok(slot.insert((path.clone(), canonical(&path))).clone()),
            false => Err(format!("{} is not a regular file", path.display())),
        }
    }

    /// Closes the file that was entered last.
    pub fn leave(&mut self) {
        self.open.pop();
    }

    /// Makes later includes skip the current file.
    pub fn once(&mut self) {
        self.once.extend(self.open.last().map(|(_, key)| key.clone()));
    }
}
