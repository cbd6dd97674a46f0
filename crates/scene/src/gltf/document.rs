//! Opens a `.gltf` or `.glb` file, and says where in it each object is.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Display;
use std::sync::OnceLock;

use raywarp_files as files;
use raywarp_files::{Error, Location, Result, quoted};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{Int, MISSING, Root};

pub struct Document<'a> {
    pub file: &'a Location,
    json: Cow<'a, str>,
    is_glb: bool,
    /// The binary chunk of a GLB file.
    pub binary: Option<&'a [u8]>,
    /// The line of each item of each top-level list. They are found when a message first needs one.
    lines: OnceLock<HashMap<String, Vec<usize>>>,
}

impl<'a> Document<'a> {
    pub fn open(bytes: &'a [u8], file: &'a Location) -> Result<Self> {
        let is_glb = bytes.starts_with(b"glTF");
        let (json, binary) = if is_glb { chunks(bytes, file)? } else { (bytes, None) };
        // Some exporters pad the JSON with zeros.
        let end = json.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        Ok(Self { file, json: files::text(&json[..end]), is_glb, binary, lines: OnceLock::new() })
    }

    pub fn root(&self) -> Result<Root<'_>> {
        #[derive(Deserialize)]
        #[serde(expecting = "a glTF object")]
        struct Head {
            asset: Asset,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase", expecting = "an object")]
        struct Asset {
            version: String,
            min_version: Option<String>,
        }
        let Asset { version, min_version } = self.parse::<Head>()?.asset;
        if version.split('.').next() != Some("2") {
            return Err(self.file.unsupported(format!("glTF version {}", quoted(&version))));
        }
        // A later minor version adds only what may be ignored, unless the file says that it needs one.
        if let Some(needed) =
            min_version.filter(|needed| needed.split('.').nth(1).is_some_and(|it| it != "0"))
        {
            return Err(self.file.unsupported(format!("glTF version {}", quoted(&needed))));
        }
        self.parse()
    }

    fn parse<'b, T: Deserialize<'b>>(&'b self) -> Result<T> {
        serde_json::from_str(&self.json).map_err(|error| {
            let message = quoted(&error.to_string());
            let message = &message[1..message.len() - 1];
            self.line(error.line().checked_sub(1)).invalid(format!("malformed glTF: {message}"))
        })
    }

    fn line(&self, index: Option<usize>) -> Location {
        index.filter(|_| !self.is_glb).map_or_else(|| self.file.clone(), |index| self.file.line_after(index))
    }

    /// Item `index` of the list that the file calls `list`.
    pub fn part(&self, list: &'static str, index: usize) -> Item<'_> {
        Item { document: self, list, index }
    }

    fn find_lines(&self) -> HashMap<String, Vec<usize>> {
        let offset = |value: &RawValue| value.get().as_ptr().addr() - self.json.as_ptr().addr();
        let breaks: Vec<usize> = self.json.match_indices('\n').map(|(offset, _)| offset).collect();
        let line = |item| breaks.partition_point(|&end| end < offset(item));
        let mut lists = members(&self.json);
        let extensions = members(lists.get("extensions").map_or("", |value| value.get()));
        lists.extend(members(extensions.get("KHR_lights_punctual").map_or("", |value| value.get())));
        lists
            .into_iter()
            .filter_map(|(name, list)| Some((name, serde_json::from_str::<Vec<&RawValue>>(list.get()).ok()?)))
            .map(|(name, items)| (name, items.into_iter().map(line).collect()))
            .collect()
    }
}

fn members(object: &str) -> HashMap<String, &RawValue> {
    serde_json::from_str(object).unwrap_or_default()
}

/// The JSON and the binary chunk of a GLB file.
fn chunks<'a>(bytes: &'a [u8], file: &Location) -> Result<(&'a [u8], Option<&'a [u8]>)> {
    let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let chunk = |at: usize| bytes.get(at + 8..)?.get(..word(at)?);
    let has_type = |at: usize, name: &[u8]| bytes.get(at + 4..at + 8) == Some(name);
    let cut_short = || file.invalid("the file is cut short");
    match word(4).ok_or_else(cut_short)? {
        2 => {}
        version => return Err(file.unsupported(format!("GLB version {version}"))),
    }
    let json = chunk(12).ok_or_else(cut_short)?;
    if !has_type(12, b"JSON") {
        return Err(file.invalid("a GLB file must start with its JSON"));
    }
    let next = 20 + json.len();
    let binary = [next, next.next_multiple_of(4)].into_iter().find(|&at| has_type(at, b"BIN\0"));
    Ok((json, binary.map(|at| chunk(at).ok_or_else(cut_short)).transpose()?))
}

/// An item of one of the file's lists. It displays as `nodes[3]`.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    document: &'a Document<'a>,
    list: &'static str,
    pub index: usize,
}

impl Item<'_> {
    pub fn location(self) -> Location {
        if self.document.is_glb {
            return self.document.file.clone();
        }
        let lines = self.document.lines.get_or_init(|| self.document.find_lines());
        self.document.line(lines.get(self.list).and_then(|lines| lines.get(self.index)).copied())
    }

    pub fn invalid(self, problem: impl Display) -> Error {
        self.location().invalid(format!("{self}: {problem}"))
    }

    /// Follows this item's reference `index` into `items`, which the file calls `list`.
    pub fn follow<'b, T>(self, list: &'static str, items: &'b [T], index: Int) -> Result<(&'b T, Self)> {
        let target = Self { list, index: index.0, ..self };
        match items.get(index.0) {
            Some(item) => Ok((item, target)),
            None if index == MISSING => Err(self.invalid(format!("it must name one of the {list}"))),
            None => Err(self.invalid(format!("it uses {target}, but there are {}", items.len()))),
        }
    }
}

impl Display for Item<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}[{}]", self.list, self.index)
    }
}
