//! A shader in naga's IR, as a front end has read it for one purpose.

use std::collections::HashMap;

use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, ValidationFlags, Validator};
use naga::{Function, Handle, MemoryDecorations, ResourceBinding, ShaderStage, Span};

use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::source::Source;
use crate::{glsl, wgsl};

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
    /// The functions that stand for SPIR-V which stays as it is, each with whether it is pure. Their bodies mean nothing.
    pub opaque: HashMap<Handle<Function>, bool>,
    /// The bindings of the resources that only such functions use.
    pub hidden_bindings: Vec<ResourceBinding>,
}

impl Parsed {
    /// Every binding that is in use.
    pub fn bindings<'a>(&'a self, module: &'a naga::Module) -> impl Iterator<Item = ResourceBinding> + 'a {
        let declared = self.declared.variables.iter().filter_map(|declared| declared.binding);
        module
            .global_variables
            .iter()
            .filter_map(|(_, global)| global.binding)
            .chain(declared)
            .chain(self.hidden_bindings.iter().copied())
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

/// The language that a [`Unit`] was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Wgsl,
    Glsl,
    /// Such a module is fit only for the importer: it keeps to naga's rules in its signatures alone.
    SpirV,
}

/// A module that may be recursive, with what is known about it.
#[derive(Debug)]
pub(crate) struct Unit {
    pub source: Source,
    pub origin: Origin,
    pub parsed: Parsed,
    pub info: ModuleInfo,
    pub graph: Graph,
}

impl Unit {
    /// Checks what a front end has made. It needs a [deep stack](crate::source::with_deep_stack).
    pub fn new(source: Source, origin: Origin, parsed: Parsed) -> Result<Self> {
        let checks = if origin == Origin::SpirV { ValidationFlags::empty() } else { ValidationFlags::all() };
        let info = validate(&source, &parsed.pieces, &parsed.module, checks)?;
        if parsed.module.entry_points.is_empty() {
            return Err(Error::file(source.path.as_ref(), "the shader has no entry point"));
        }
        Ok(Self { graph: Graph::new(&parsed), source, origin, parsed, info })
    }

    /// Checks a module that was made from the shader's own.
    pub fn validate(&self, module: &naga::Module) -> Result<ModuleInfo> {
        validate(&self.source, &self.parsed.pieces, module, ValidationFlags::all())
    }

    pub fn module(&self) -> &naga::Module {
        &self.parsed.module
    }

    /// The function at a node of the graph.
    pub fn function(&self, node: usize) -> (&Function, &FunctionInfo) {
        match self.graph.handles.get(node) {
            Some(&handle) => (&self.module().functions[handle], &self.info[handle]),
            None => {
                let index = node - self.graph.handles.len();
                (&self.module().entry_points[index].function, self.info.get_entry_point(index))
            }
        }
    }

    /// Whether the function at `node` stands for SPIR-V that stays as it is.
    pub fn is_opaque(&self, node: usize) -> bool {
        self.graph.handles.get(node).is_some_and(|handle| self.parsed.opaque.contains_key(handle))
    }

    pub fn name(&self, node: usize) -> &str {
        self.function(node).0.name.as_deref().unwrap_or_default()
    }

    /// An error at a span of the module.
    pub fn error(&self, span: Span, message: impl AsRef<str>, help: Option<&str>) -> Error {
        self.source.diagnose(self.parsed.pieces.origin(span), message.as_ref(), help)
    }

    /// The position of the one entry point that has the `name` and the `stage`, where those are given.
    pub fn entry_point(&self, name: Option<&str>, stage: Option<ShaderStage>) -> Result<usize> {
        let entries = self.module().entry_points.iter().map(|entry| (&*entry.name, Some(entry.stage)));
        choose_entry_point(&self.source, &Vec::from_iter(entries), name, stage)
    }
}

/// The position of the one among `entries` that has the `name` and the `stage`, where those are given.
pub(crate) fn choose_entry_point(
    source: &Source,
    entries: &[(&str, Option<ShaderStage>)],
    name: Option<&str>,
    stage: Option<ShaderStage>,
) -> Result<usize> {
    let fits = |&index: &usize| {
        name.is_none_or(|name| name == entries[index].0) && (stage.is_none() || stage == entries[index].1)
    };
    let problem = match Vec::from_iter((0..entries.len()).filter(fits))[..] {
        [index] => return Ok(index),
        [] => "no entry point fits",
        _ => "several entry points fit, so choose one with --entry",
    };
    let stage = stage.map(|stage| format!(" (it must be for the {stage:?} stage)").to_lowercase());
    let all = Vec::from_iter(entries.iter().map(|(name, _)| format!("`{name}`"))).join(", ");
    Err(Error::Request(format!("{problem}{}: {} has {all}", stage.unwrap_or_default(), source.path)))
}

fn validate(
    source: &Source,
    pieces: &wgsl::Pieces,
    module: &naga::Module,
    checks: ValidationFlags,
) -> Result<ModuleInfo> {
    Validator::new(checks, Capabilities::all())
        .validate(module)
        .map_err(|error| source.invalid(&error, |span| pieces.origin(span)))
}
