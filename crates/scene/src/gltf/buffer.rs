//! The bytes behind a glTF file: what its URIs name, and the views of its buffers.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use data_url::DataUrl;
use percent_encoding::percent_decode_str;
use rayon::prelude::*;
use raywarp_files as files;
use raywarp_files::{Location, Result, quoted};

use super::document::{Document, Item};
use super::json::{BufferView, Int, Root};
use super::meshopt;
use crate::assets::Finder;

/// Geometry may decode to this many bytes, plus [`MAX_INFLATION`] times the size of the files.
const ALWAYS_ALLOWED: u64 = 128 << 20;
const MAX_INFLATION: u64 = 100;

/// Limits the memory that a file may ask for. Counts, compression and reuse all let a few bytes stand for many.
pub struct Budget {
    /// The size of the file and its buffers.
    pub file_bytes: u64,
    spent: Cell<u64>,
}

impl Budget {
    /// Accounts for `count` items of `size` bytes, before they are allocated.
    pub fn spend(&self, count: usize, size: usize, by: Item) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add((count as u64).saturating_mul(size as u64)));
        let limit = ALWAYS_ALLOWED + MAX_INFLATION * self.file_bytes;
        if self.spent.get() > limit {
            let limit = limit >> 20;
            let problem = format!("{by}: a file of this size may decode to at most {limit} MiB of geometry");
            return Err(by.location().too_large(problem));
        }
        Ok(())
    }
}

/// The bytes of a data URI, or `None` for any other URI.
pub fn embedded(uri: &str, by: Item) -> Option<Result<Vec<u8>>> {
    let decoded = DataUrl::process(uri).ok()?.decode_to_vec();
    Some(decoded.map(|(bytes, _)| bytes).map_err(|_| by.invalid("its data URI is not valid base64")))
}

/// The file that a URI names.
pub fn find(uri: &str, finder: &mut Finder, at: &Location) -> Result<PathBuf> {
    if uri.contains("://") {
        return Err(at.unsupported(format!("the address {}, which is not a file's name,", quoted(uri))));
    }
    let folders: [&Path; 1] = [files::folder(&at.path)];
    // Many exporters write a name as it is, even with a percent sign in it.
    let decoded = finder.find(&files::text(&Vec::from_iter(percent_decode_str(uri))), &folders, at);
    decoded.or_else(|error| finder.find(uri, &folders, at).map_err(|_| error))
}

/// The buffers that some view needs. The fallback buffers of compressed views are not loaded.
pub struct Buffers<'a> {
    contents: Vec<Cow<'a, [u8]>>,
    /// The index into `contents` of each buffer of the file.
    slots: Vec<Option<usize>>,
}

impl<'a> Buffers<'a> {
    pub fn read(document: &'a Document, root: &Root, finder: &mut Finder) -> Result<Self> {
        let mut buffers = Self { contents: Vec::new(), slots: vec![None; root.buffers.len()] };
        let mut slots_of_files = HashMap::new();
        for (index, view) in root.buffer_views.iter().enumerate() {
            let (buffer, part) =
                document.part("bufferViews", index).follow("buffers", &root.buffers, range(view).0)?;
            if buffers.slots[part.index].is_some() {
                continue;
            }
            let mut slot = buffers.contents.len();
            match &buffer.uri {
                None => {
                    let own = document.binary.filter(|_| part.index == 0);
                    buffers.contents.push(own.ok_or_else(|| part.invalid("it has no URI"))?.into());
                }
                Some(uri) if let Some(bytes) = embedded(&uri.0, part) => buffers.contents.push(bytes?.into()),
                Some(uri) => {
                    let path = find(&uri.0, finder, &part.location())?;
                    slot = *slots_of_files.entry(files::canonical(&path)).or_insert(slot);
                    if slot == buffers.contents.len() {
                        buffers.contents.push(files::read(&Location::file(&path))?.into());
                    }
                }
            }
            buffers.slots[part.index] = Some(slot);
        }
        Ok(buffers)
    }

    /// The budget of these buffers and a file of `file_bytes`.
    pub fn budget(&self, file_bytes: usize) -> Budget {
        let outside =
            self.contents.iter().filter(|bytes| matches!(bytes, Cow::Owned(_))).map(|bytes| bytes.len());
        Budget { file_bytes: (file_bytes + outside.sum::<usize>()) as u64, spent: Cell::new(0) }
    }

    /// The bytes of every view, decompressed in parallel.
    pub fn views(&self, document: &Document, root: &Root, budget: &Budget) -> Result<Vec<Cow<'_, [u8]>>> {
        for (index, view) in root.buffer_views.iter().enumerate() {
            if let Some(layout) = &view.extensions.meshopt {
                budget.spend(layout.count.0, layout.byte_stride.0, document.part("bufferViews", index))?;
            }
        }
        let load = |(index, view): (usize, &BufferView)| {
            let part = document.part("bufferViews", index);
            let (Int(buffer), Int(start), Int(length)) = range(view);
            let buffer = self.slots[buffer].map_or(&[][..], |slot| &self.contents[slot]);
            let bytes = buffer.get(start..start + length).ok_or_else(|| {
                part.invalid(format!(
                    "it ends at byte {}, but its buffer has {}",
                    start + length,
                    buffer.len()
                ))
            })?;
            let Some(layout) = &view.extensions.meshopt else { return Ok(bytes.into()) };
            meshopt::decode(bytes, layout)
                .map(Cow::Owned)
                .ok_or_else(|| part.invalid("its meshopt data is damaged"))
        };
        root.buffer_views.par_iter().enumerate().map(load).collect::<Vec<_>>().into_iter().collect()
    }
}

/// The buffer, offset and length of a view's stored bytes, which may be compressed.
fn range(view: &BufferView) -> (Int, Int, Int) {
    match &view.extensions.meshopt {
        Some(stored) => (stored.buffer, stored.byte_offset, stored.byte_length),
        None => (view.buffer, view.byte_offset, view.byte_length),
    }
}
