//! A shader that has been read and checked.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, ValidationFlags, Validator};
use naga::{Function, Handle, MemoryDecorations, ResourceBinding, ShaderStage, Span};
use raywarp_compiler::limits::MAX_SOURCE_BYTES;

use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::source::{Source, with_deep_stack};
use crate::{Format, glsl, wgsl};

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
    /// What the front end chose where the source did not, for the host's author.
    pub notes: Vec<String>,
    /// The functions that compute something `precise`, each with the place that asks for it.
    pub precise: HashMap<Handle<Function>, Span>,
    /// The locations of the outputs that are `invariant`.
    pub invariant: Vec<u32>,
    /// The images that are `coherent` or `volatile`, which naga allows only of buffers.
    pub shared_images: Vec<(ResourceBinding, MemoryDecorations)>,
    /// Whether the instance index is OpenGL's `gl_InstanceID`, which leaves out the draw's first instance.
    pub counts_instances_from_zero: bool,
    /// What the stage shares by name with the other of its program.
    pub linkage: glsl::Linkage,
    /// For output in GLSL, the interface as the source declares it.
    pub declared: glsl::Declarations,
}

impl Parsed {
    /// Every binding that is in use.
    pub fn bindings<'a>(&'a self, module: &'a naga::Module) -> impl Iterator<Item = ResourceBinding> + 'a {
        let declared = self.declared.variables.iter().filter_map(|declared| declared.binding);
        module.global_variables.iter().filter_map(|(_, global)| global.binding).chain(declared)
    }

    /// The binding after the last of group 0.
    pub fn next_binding(&self, module: &naga::Module) -> ResourceBinding {
        let numbers = self.bindings(module).filter(|binding| binding.group == 0);
        ResourceBinding {
            group: 0,
            binding: numbers.map(|last| last.binding.saturating_add(1)).max().unwrap_or(0),
        }
    }
}

/// A WGSL or GLSL shader, which may be recursive.
#[derive(Debug)]
pub struct Shader {
    pub(crate) source: Source,
    pub(crate) language: Language,
    /// The file that it came from, if any.
    pub(crate) file: Option<PathBuf>,
    /// The output that GLSL was read for. With none, it was read to be run.
    pub(crate) format: Option<Format>,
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
        let shader =
            Self::parse(&path.display().to_string(), &encoding_rs::UTF_8.decode(&bytes).0, language)?;
        Ok(Self { file: Some(path.to_owned()), ..shader })
    }

    /// Reads `text`. Errors call it `name`.
    pub fn parse(name: &str, text: &str, language: Language) -> Result<Self> {
        let source = Source::new(name, text)?;
        let read = |format| Self::read(source.clone(), language, glsl::Target { format, fragment: None });
        // GLSL may be valid only where `VULKAN` is defined.
        read(None).or_else(|error| match language {
            Language::Glsl(_) if text.contains(glsl::VULKAN) => read(Some(Format::SpirV)).map_err(|_| error),
            _ => Err(error),
        })
    }

    /// The same GLSL, read again for another target.
    pub(crate) fn reread(&self, target: glsl::Target) -> Result<Self> {
        Self::read(self.source.clone(), self.language, target)
    }

    fn read(source: Source, language: Language, target: glsl::Target) -> Result<Self> {
        with_deep_stack(move || {
            let parsed = match language {
                Language::Wgsl => wgsl::parse(&source)?,
                Language::Glsl(stage) => glsl::parse(&source, stage, target)?,
            };
            let info = validate(&source, &parsed.pieces, &parsed.module)?;
            if parsed.module.entry_points.is_empty() {
                return Err(Error::file(source.path.as_ref(), "the shader has no entry point"));
            }
            Ok(Self {
                graph: Graph::new(&parsed),
                source,
                language,
                file: None,
                format: target.format,
                parsed,
                info,
            })
        })
    }

    /// Checks a module that was made from the shader's own.
    pub(crate) fn validate(&self, module: &naga::Module) -> Result<ModuleInfo> {
        validate(&self.source, &self.parsed.pieces, module)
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

fn validate(source: &Source, pieces: &wgsl::Pieces, module: &naga::Module) -> Result<ModuleInfo> {
    Validator::new(ValidationFlags::all(), Capabilities::all())
        .validate(module)
        .map_err(|error| source.invalid(&error, |span| pieces.origin(span)))
}
