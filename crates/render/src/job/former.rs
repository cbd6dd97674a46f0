//! What the first release made of a scene's files, where that differs, so that its checkpoints and shards still fit.
//!
//! They know a scene by a digest of the files that it read. It read no MTL library for a Mitsuba scene or for an
//! OBJ file without `mtllib`, and of a library's maps none under a newer statement or in a legacy code page. A wrong guess
//! here can only fail to match, since the digest covers the names and contents of the files.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

const NEWER_STATEMENTS: [&str; 4] = ["map_emissive", "map_normal", "map_pc", "map_pcr"];
const WRAPPING_INTEGRATORS: [&str; 6] = ["aov", "moment", "stokes", "multichannel", "adaptive", "irrcache"];

/// The settings that it took from a scene with these files. It left out a Mitsuba integrator that is inside another, and
/// the direct integrator that Mitsuba 0.x implies where none is named.
pub fn settings(paths: &[PathBuf]) -> Vec<(&'static str, &'static str)> {
    let documents = text_of(paths, "xml");
    let words_of = |start: &'static str| {
        documents.split(start).skip(1).filter_map(|rest| rest.split('>').next()).flat_map(words)
    };
    let is_wrapped = words_of("<integrator").any(|word| WRAPPING_INTEGRATORS.contains(&word));
    let is_implied =
        words_of("<integrator").next().is_none() && words_of("<scene").any(|word| word.starts_with("0."));
    match is_wrapped || is_implied {
        true => vec![("greatest depth", "-1"), ("roulette", "auto")],
        false => Vec::new(),
    }
}

/// Each selection of `paths` that it may have read, as a flag for each path. The first path is the scene's own file.
pub fn selections(paths: &[PathBuf]) -> Vec<Vec<bool>> {
    if !paths.iter().any(|path| has_extension(path, "mtl")) {
        return Vec::new();
    }
    let (libraries, documents) = (text_of(paths, "mtl"), text_of(paths, "xml"));
    let is_older =
        |line: &&str| line.split_whitespace().next().is_some_and(|word| !NEWER_STATEMENTS.contains(&word));
    let in_libraries = HashSet::<_>::from_iter(words(&libraries));
    let in_older_statements = HashSet::<_>::from_iter(libraries.lines().filter(is_older).flat_map(words));
    let in_documents = HashSet::<_>::from_iter(words(&documents));

    // Whether a file is something other than a library's map, or is among the `named`.
    let stays = |path: &Path, named: &HashSet<&str>| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let word = words(&name).last().unwrap_or_default();
        path == paths[0] || named.contains(word) || name.is_ascii() && !in_libraries.contains(word)
    };
    let without_libraries =
        paths.iter().map(|path| !has_extension(path, "mtl") && stays(path, &in_documents));
    let with_older_maps =
        paths.iter().map(|path| has_extension(path, "mtl") || stays(path, &in_older_statements));
    let mut selections = vec![without_libraries.collect(), Vec::from_iter(with_older_maps)];
    selections.retain(|selection| selection.contains(&false));
    selections
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// The lines of all the files with `extension`, in lower case.
fn text_of(paths: &[PathBuf], extension: &str) -> String {
    let contents = paths.iter().filter(|path| has_extension(path, extension)).flat_map(fs::read);
    contents.map(|bytes| String::from_utf8_lossy(&bytes).to_lowercase() + "\n").collect()
}

/// The parts of `text` that could end a file's name.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| character.is_whitespace() || "\"'/\\".contains(character))
}
