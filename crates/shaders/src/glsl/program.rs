//! The vertex and fragment shaders of one OpenGL program, which are lowered apart and must still fit each other.

use std::path::{Path, PathBuf};

use naga::ShaderStage;

use super::{Glsl, Target};
use crate::error::{Error, Result};
use crate::source::{Source, read_text};
use crate::unit::Unit;
use crate::{Format, Language};

impl Glsl {
    /// Matches a vertex shader, which has been read `alone` for `format`, with `fragment` or else the one beside it.
    pub fn link(&self, alone: Unit, format: Format, fragment: Option<&Path>) -> Result<Unit> {
        let target = Target { format: Some(format), fragment: None };
        // OpenGL goes on matching by name.
        if matches!(format, Format::Glsl(_)) || stage(&alone) != ShaderStage::Vertex {
            return Ok(alone);
        }
        let ambiguous = alone.parsed.linkage.ambiguous;
        let Some(path) = fragment.map(Path::to_owned).or_else(|| self.fragment_beside()) else {
            let Some(span) = ambiguous else { return Ok(alone) };
            let message =
                format!("this output has no location, and {} cannot match it by name", format.name());
            let help = "give locations in both shaders, or name the fragment shader with --fragment FILE";
            return Err(alone.error(span, message, Some(help)));
        };
        let other = match self.read_fragment(&path, target) {
            Err(_) if fragment.is_none() && ambiguous.is_none() => return Ok(alone),
            other => other.map_err(|error| {
                Error::Request(format!(
                    "{} is matched with its fragment shader, which failed: {error}",
                    self.source.path
                ))
            })?,
        };
        let mut matched = self.translate(Target { fragment: Some(&other.parsed.linkage), ..target })?;
        if ambiguous.is_some() || matched.parsed.notes != alone.parsed.notes {
            matched.parsed.notes.push(format!("these suit {}; name another with --fragment", path.display()));
        }
        Ok(matched)
    }

    /// Reads a fragment shader with the same macros.
    fn read_fragment(&self, path: &Path, target: Target) -> Result<Unit> {
        let wrong = || Error::file(path, "this is not a fragment shader in GLSL");
        let Some(Language::Glsl(known)) = Language::of(path) else { return Err(wrong()) };
        let source = Source::new(&path.display().to_string(), &read_text(path)?)?;
        let unit = Self::new(source, known, Some(path), &self.preprocessing).translate(target)?;
        if stage(&unit) == ShaderStage::Fragment { Ok(unit) } else { Err(wrong()) }
    }

    /// The file that has the shader's name, but for a fragment shader: `sky.frag` for `sky.vert`, `sky.fs` for
    /// `sky.vs`, and `sky.frag.glsl` for `sky.vert.glsl`.
    fn fragment_beside(&self) -> Option<PathBuf> {
        let file = self.file.as_ref()?;
        let is_nested = file.extension()?.eq_ignore_ascii_case("glsl");
        let staged = if is_nested { file.with_extension("") } else { file.clone() };
        let beside = ["frag", "fs"].map(|stage| staged.with_extension(stage));
        beside
            .into_iter()
            .map(|path| if is_nested { path.with_added_extension("glsl") } else { path })
            .find(|path| path.is_file())
    }
}

fn stage(unit: &Unit) -> ShaderStage {
    unit.module().entry_points[0].stage
}
