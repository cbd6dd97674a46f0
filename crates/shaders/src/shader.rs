//! A shader that has been read and checked.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, ValidationFlags, Validator};
use naga::{Function, Handle, ResourceBinding, ShaderStage, Span};
use raywarp_compiler::limits::MAX_SOURCE_BYTES;

use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::source::{Source, with_deep_stack};
use crate::{glsl, wgsl};

/// A shading language.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// WGSL.
    Wgsl,
    /// GLSL for this stage. With none, the stage is told from the built-in names that the shader uses.
    Glsl(Option<ShaderStage>),
}

impl Language {
    /// The language of a file named `*.wgsl`, `*.comp`, `*.vert`, `*.frag`, `*.frag.glsl` or `*.glsl`.
    pub fn of(path: &Path) -> Option<Self> {
        let extension = |path: &Path| Some(path.extension()?.to_str()?.to_ascii_lowercase());
        let stage = |extension: &str| match extension {
            "comp" | "cs" => Some(ShaderStage::Compute),
            "vert" | "vs" => Some(ShaderStage::Vertex),
            "frag" | "fs" => Some(ShaderStage::Fragment),
            _ => None,
        };
        match &*extension(path)? {
            "wgsl" => Some(Self::Wgsl),
            "glsl" => Some(Self::Glsl(extension(&path.with_extension("")).and_then(|inner| stage(&inner)))),
            other => Some(Self::Glsl(Some(stage(other)?))),
        }
    }
}

/// The name of the function that marks where threads should regroup.
pub(crate) const REGROUP: &str = "regroup";

/// What a front end makes. Every call in the module is to a stub, so that naga sees no recursion.
#[derive(Debug, Default)]
pub(crate) struct Parsed {
    pub module: naga::Module,
    /// The function that each stub stands for.
    pub definitions: HashMap<Handle<Function>, Handle<Function>>,
    /// Leads from the module's spans to the source.
    pub pieces: wgsl::Pieces,
    /// For each of GLSL's combined samplers, the bindings of its sampler and of its texture.
    pub combined: Vec<(ResourceBinding, ResourceBinding)>,
    /// The resources that shared a binding with one of another kind, as OpenGL allows: the new one, and the old.
    pub moved: Vec<(ResourceBinding, ResourceBinding)>,
    /// What the front end chose where the source did not, for the host's author.
    pub notes: Vec<String>,
}

/// A WGSL or GLSL shader, which may be recursive.
#[derive(Debug)]
pub struct Shader {
    pub(crate) source: Source,
    pub(crate) language: Language,
    pub(crate) parsed: Parsed,
    pub(crate) info: ModuleInfo,
    pub(crate) graph: Graph,
}

impl Shader {
    /// Reads a file, in the [language of its name](Language::of).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let unknown = || Error::file(path, "a shader's name must end in .wgsl, .comp, .vert, .frag or .glsl");
        let (language, mut bytes) = (Language::of(path).ok_or_else(unknown)?, Vec::new());
        std::fs::File::open(path)
            .and_then(|file| file.take(2 * MAX_SOURCE_BYTES as u64 + 4).read_to_end(&mut bytes))
            .map_err(|error| Error::file(path, error))?;
        Self::parse(&path.display().to_string(), &encoding_rs::UTF_8.decode(&bytes).0, language)
    }

    /// Reads `text`. Errors call it `name`.
    pub fn parse(name: &str, text: &str, language: Language) -> Result<Self> {
        let source = Source::new(name, text)?;
        with_deep_stack(move || {
            let parsed = match language {
                Language::Wgsl => wgsl::parse(&source)?,
                Language::Glsl(stage) => glsl::parse(&source, stage)?,
            };
            let info = validate(&source, &parsed.pieces, &parsed.module)?;
            if parsed.module.entry_points.is_empty() {
                return Err(Error::file(name.as_ref(), "the shader has no entry point"));
            }
            Ok(Self { graph: Graph::new(&parsed), source, language, parsed, info })
        })
    }

    pub(crate) fn module(&self) -> &naga::Module {
        &self.parsed.module
    }

    /// The function at a node of the graph.
    pub(crate) fn function(&self, node: usize) -> (&Function, &FunctionInfo) {
        match self.graph.handles.get(node) {
            Some(&handle) => (&self.module().functions[handle], &self.info[handle]),
            None => {
                let index = node - self.graph.handles.len();
                (&self.module().entry_points[index].function, self.info.get_entry_point(index))
            }
        }
    }

    pub(crate) fn name(&self, node: usize) -> &str {
        self.function(node).0.name.as_deref().unwrap_or_default()
    }

    /// An error at a span of the module.
    pub(crate) fn error(&self, span: Span, message: impl AsRef<str>, help: Option<&str>) -> Error {
        self.source.diagnose(self.parsed.pieces.origin(span), message.as_ref(), help)
    }

    /// The position of the one entry point that has the `name` and the `stage`, where those are given.
    pub(crate) fn entry_point(&self, name: Option<&str>, stage: Option<ShaderStage>) -> Result<usize> {
        let entries = &self.module().entry_points;
        let fits = |entry: &naga::EntryPoint| {
            name.is_none_or(|name| name == entry.name) && stage.is_none_or(|stage| stage == entry.stage)
        };
        let problem = match Vec::from_iter((0..entries.len()).filter(|&index| fits(&entries[index])))[..] {
            [index] => return Ok(index),
            [] => "no entry point fits",
            _ => "several entry points fit, so choose one with --entry",
        };
        let stage = stage.map(|stage| format!(" (it must be for the {stage:?} stage)").to_lowercase());
        let all = Vec::from_iter(entries.iter().map(|entry| format!("`{}`", entry.name))).join(", ");
        Err(Error::Request(format!("{problem}{}: {} has {all}", stage.unwrap_or_default(), self.source.path)))
    }
}

pub(crate) fn validate(source: &Source, pieces: &wgsl::Pieces, module: &naga::Module) -> Result<ModuleInfo> {
    Validator::new(ValidationFlags::all(), Capabilities::all())
        .validate(module)
        .map_err(|error| source.invalid(&error, |span| pieces.origin(span)))
}
