//! Makes a legal shader of a recursive one, for the user's own host.
//!
//! The module stays as it is, but for the functions that need lowering. Each of those that the rest calls is a
//! *root*: it goes through the IR together with all of them that it reaches, and comes back under its own name and
//! signature.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use naga::{
    AddressSpace, ArraySize, Expression, GlobalVariable, Handle, Literal, Module, ResourceBinding,
    ShaderStage, Span, Statement, StorageAccess, TypeInner,
};
use raywarp_compiler::ir::{Type, Value};
use raywarp_compiler::passes::{CutError, Cycle, lower_recursion};

use crate::error::{Error, Result};
use crate::graph::Plan;
use crate::grid::Grid;
use crate::import::{Exporter, Importer, Mode};
use crate::output::{Output, PRECISE, describe, link};
use crate::suspend::{self, Protocol};
use crate::unit::{Origin, Unit};
use crate::visit::walk;
use crate::{Format, Setting};

/// The words in the status buffer.
const STATUS_WORDS: NonZeroU32 = NonZeroU32::new(16).unwrap();

/// How to lower a shader.
#[derive(Clone, Debug)]
pub struct Options {
    /// How many calls deep a stack machine can go, where no bound is proven.
    pub max_depth: u32,
    /// Where the status buffer goes, if one is needed. By default it follows the last binding of group 0.
    pub status: Option<ResourceBinding>,
    /// The only entry point to keep.
    pub entry: Option<String>,
    /// Values for overrides. Only WGSL and SPIR-V can leave those open.
    pub settings: Vec<Setting>,
    /// The fragment shader that a GLSL vertex shader is used with. Outputs without locations are matched with its
    /// inputs by name. By default it is the file beside the vertex shader's, as `sky.frag` is beside `sky.vert`.
    pub fragment: Option<PathBuf>,
    /// Whether a compute shader is to stop when its fuel runs out, and go on in the next dispatch. The buffer of its
    /// [protocol](Protocol) then goes at `status`.
    pub suspend: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_depth: 64,
            status: None,
            entry: None,
            settings: Vec::new(),
            fragment: None,
            suspend: false,
        }
    }
}

/// A lowered shader.
#[derive(Clone, Debug)]
pub struct Lowered {
    /// The contents of its file.
    pub code: Vec<u8>,
    /// What became of each group of functions that called each other.
    pub cycles: Vec<Cycle>,
    /// Where the host must bind a zeroed storage buffer of 16 words, if a stack can overflow. Its first word is
    /// not zero after one has.
    pub status: Option<ResourceBinding>,
    /// What the host must do, if the shader is suspended. It then has no other status buffer.
    pub suspension: Option<Protocol>,
    /// What else the host's author must know, such as bindings that were added.
    pub notes: Vec<String>,
}

impl Options {
    /// The note for a shader that was to be suspended, and has no need.
    pub(crate) fn note_on_short_threads(&self) -> Option<String> {
        self.suspend.then(|| {
            "every thread is sure to end soon, so nothing is suspended and one dispatch will do".to_owned()
        })
    }
}

impl Unit {
    /// Writes the shader without recursion, and suspended if the options say so.
    pub fn lower(&self, format: Format, options: &Options) -> Result<Lowered> {
        if options.suspend
            && let Some(lowered) = self.lower_suspended(format, options)?
        {
            return Ok(lowered);
        }
        let mut lowered = self.lower_recursion(format, options)?;
        lowered.notes.extend(options.note_on_short_threads());
        Ok(lowered)
    }

    pub fn lower_recursion(&self, format: Format, options: &Options) -> Result<Lowered> {
        let entries = match (format, options.entry.as_deref()) {
            (Format::Glsl(stage), name) => vec![self.entry_point(name, stage)?],
            (_, Some(name)) => vec![self.entry_point(Some(name), None)?],
            (_, None) => Vec::from_iter(0..self.module().entry_points.len()),
        };
        let mut lowering = Lowering::new(self, &entries, options)?;
        for root in lowering.plan.roots.clone() {
            lowering.replace(root)?;
        }
        lowering.write(format)
    }

    /// The shader's compute entry point, suspended. `None` if its threads are sure to be short.
    pub fn lower_suspended(&self, format: Format, options: &Options) -> Result<Option<Lowered>> {
        let entry = self.entry_point(options.entry.as_deref(), Some(ShaderStage::Compute))?;
        if let Format::Glsl(stage) = format {
            self.entry_point(Some(&self.module().entry_points[entry].name), stage)?;
        }
        let mut lowering = Lowering::new(self, &[entry], options)?;
        lowering.suspend(entry, format)?;
        lowering.suspension.is_some().then(|| lowering.write(format)).transpose()
    }
}

struct Lowering<'a> {
    shader: &'a Unit,
    options: &'a Options,
    /// The nodes of the entry points that are kept.
    entries: Vec<usize>,
    plan: Plan,
    module: Module,
    cycles: Vec<Cycle>,
    status_binding: ResourceBinding,
    status: Option<Handle<GlobalVariable>>,
    suspension: Option<Protocol>,
    /// The new functions that hold code from a precise one, and the place that asks for that.
    precise: HashMap<Handle<naga::Function>, Span>,
}

impl<'a> Lowering<'a> {
    fn new(shader: &'a Unit, entries: &[usize], options: &'a Options) -> Result<Self> {
        let (graph, module) = (&shader.graph, shader.module());
        let entries = Vec::from_iter(entries.iter().map(|entry| graph.entry_points().start + entry));
        let must = (0..graph.handles.len()).filter(|node| match shader.origin {
            // Only what must be rewritten has been read.
            Origin::SpirV => !shader.is_opaque(*node),
            // GLSL's `main` is called once, so it may stay as it is.
            _ => {
                graph.cycles[*node].is_some()
                    || graph.overgrown.contains(node) && shader.name(*node) != "main"
            }
        });
        let is_copyable = |argument: &naga::FunctionArgument| match module.types[argument.ty].inner {
            TypeInner::Pointer { space, .. } => space == AddressSpace::Function,
            ref other => other.is_constructible(&module.types),
        };
        let needs_caller = |node: usize| !shader.function(node).0.arguments.iter().all(is_copyable);
        let plan = Plan::new(&graph.callees, &entries, must, needs_caller);

        let status_binding = options.status.unwrap_or(shader.parsed.next_binding(module));
        if shader.parsed.bindings(module).any(|binding| binding == status_binding) {
            return Err(Error::Request(format!(
                "the status cannot go at {}, which the shader uses",
                describe(&status_binding)
            )));
        }
        let (cycles, status, suspension, precise) = Default::default();
        Ok(Self {
            shader,
            options,
            entries,
            plan,
            module: module.clone(),
            cycles,
            status_binding,
            status,
            suspension,
            precise,
        })
    }

    fn write(self, format: Format) -> Result<Lowered> {
        let Self {
            shader, options, entries, plan, mut module, cycles, status, suspension, mut precise, ..
        } = self;
        precise.extend(shader.parsed.precise.iter().filter(|(handle, _)| plan.used[handle.index()]));
        if let (Format::Wgsl | Format::Msl, Some(&span)) =
            (format, precise.values().min_by_key(|span| span.to_range().map(|range| range.start)))
        {
            let help = "SPIR-V, GLSL and HLSL have it";
            return Err(shader.error(span, format!("{} has no `precise`", format.name()), Some(help)));
        }
        for &handle in precise.keys() {
            module.functions[handle].name.get_or_insert_default().insert_str(0, PRECISE);
        }
        let status = status.and_then(|status| module.global_variables[status].binding);
        let mut kept = shader.graph.entry_points().map(|node| entries.contains(&node));
        module.entry_points.retain(|_| kept.next() == Some(true));
        link(&mut module, |callee| shader.parsed.definition(callee));

        let mut output = Output { shader, format, module, notes: shader.parsed.notes.clone() };
        let code = output.write(&options.settings)?;
        Ok(Lowered { code, cycles, status, suspension, notes: output.notes })
    }

    /// Puts an entry point that can be suspended in the place of this one, unless its threads are sure to be short.
    fn suspend(&mut self, entry: usize, format: Format) -> Result<()> {
        let (shader, node) = (self.shader, self.shader.graph.entry_points().start + entry);
        self.plan.imported = Vec::from_iter((0..self.plan.used.len()).map(|node| !shader.is_opaque(node)));
        let (mut importer, thread) =
            Importer::new(shader, Mode::Kernel(&self.plan.imported), shader.name(node));
        importer.set_overrides(&self.options.settings)?;
        let extent = importer.workgroup_extent(entry)?;
        let groups = std::array::from_fn(|axis| Value::Uniform(Type::U32, axis as u32));
        let grid = Grid::new(&mut importer.code, extent, groups, thread);
        let workgroup_size = importer.start_thread(entry, &grid)?;
        importer.call_entry_point(entry, &grid)?;
        let kernel = importer.finish(workgroup_size)?;

        let settings = suspend::Settings {
            extent,
            binding: self.status_binding,
            max_depth: self.options.max_depth,
            is_for_wgsl: format == Format::Wgsl,
        };
        let (earlier, mut host) = (self.module.functions.len(), Exporter::new(&importer.foreign, None, None));
        let suspended = suspend::embed(&kernel, &settings, &mut self.module, &mut host);
        let Some(suspended) = suspended.map_err(|error| shader.cut_error(&error))? else { return Ok(()) };
        self.inherit_precision(node, earlier);
        let function = &mut self.module.entry_points[entry].function;
        *function = suspended.entry;
        shader.parsed.declared.mention(&self.module.global_variables, function);
        (self.cycles, self.suspension) = (suspended.cycles, Some(suspended.protocol));
        Ok(())
    }

    /// Makes the functions from `earlier` on precise, if one that was imported for `root` is.
    fn inherit_precision(&mut self, root: usize, earlier: usize) {
        let (shader, reached) = (self.shader, self.shader.graph.reached_from([root]));
        let mut sources = shader.parsed.precise.iter().map(|(handle, span)| (handle.index(), span));
        if let Some((_, &span)) = sources.find(|&(node, _)| reached[node] && self.plan.imported[node]) {
            let new =
                self.module.functions.range_from(earlier).chain(shader.graph.handles.get(root).copied());
            self.precise.extend(new.map(|handle| (handle, span)));
        }
    }

    /// For each parameter of a root, the integer that every call passes, if there is one. It may bound the depth.
    fn constant_arguments(&self, root: usize) -> Vec<Option<Value>> {
        let (shader, module) = (self.shader, self.shader.module());
        let mut common = None::<Vec<_>>;
        for (caller, _) in self.plan.untouched().map(|node| shader.function(node)) {
            let constant = |&argument: &Handle<Expression>| {
                let mut expression = &caller.expressions[argument];
                if let Expression::Constant(constant) = *expression {
                    expression = &module.global_expressions[module.constants[constant].init];
                }
                match *expression {
                    Expression::Literal(Literal::U32(bits)) => Some(Value::u32(bits)),
                    Expression::Literal(Literal::I32(value)) => Some(Value::Const(Type::I32, value as u32)),
                    _ => None,
                }
            };
            walk(&caller.body, &mut |statement, _| match statement {
                Statement::Call { function, arguments, .. }
                    if shader.parsed.definition(*function).index() == root =>
                {
                    let known = common.get_or_insert_with(|| arguments.iter().map(constant).collect());
                    known.iter_mut().zip(arguments).for_each(|(known, argument)| {
                        *known = known.filter(|&known| Some(known) == constant(argument))
                    });
                }
                _ => {}
            });
        }
        common.unwrap_or_default()
    }

    /// Puts the lowered form of a root in its place.
    fn replace(&mut self, root: usize) -> Result<()> {
        let (shader, original) = (self.shader, self.shader.function(root).0);
        let (mut importer, _) = Importer::new(shader, Mode::Function(&self.plan.imported), shader.name(root));
        importer.wrap(root, &self.constant_arguments(root))?;
        let mut lowered = importer.finish(None)?;
        let cycles = lower_recursion(&mut lowered, self.options.max_depth)
            .map_err(|error| shader.cut_error(&error))?;
        for cycle in cycles {
            if !self.cycles.iter().any(|known| (&known.site, known.depth) == (&cycle.site, cycle.depth)) {
                self.cycles.push(cycle);
            }
        }
        // The root keeps its name.
        lowered.functions.iter_mut().for_each(|function| function.name += "_lowered");
        let lowered = raywarp_compiler::shader::Shader::new(lowered)
            .map_err(|error| Error::Internal(error.to_string()))?;

        let mut status = |module: &mut Module| {
            *self.status.get_or_insert_with(|| status_buffer(module, self.status_binding))
        };
        let result = original.result.as_ref().map(|result| result.ty);
        let earlier = self.module.functions.len();
        let written =
            lowered.embed(&mut self.module, &mut Exporter::new(&importer.foreign, result, Some(&mut status)));
        self.inherit_precision(root, earlier);
        let slot = match shader.graph.handles.get(root) {
            Some(&handle) => &mut self.module.functions[handle],
            None => &mut self.module.entry_points[root - shader.graph.handles.len()].function,
        };
        *slot = naga::Function {
            name: original.name.clone(),
            arguments: original.arguments.clone(),
            result: original.result.clone(),
            ..written
        };
        Ok(())
    }
}

impl Unit {
    fn cut_error(&self, error: &CutError) -> Error {
        match error {
            CutError::LargeStack { function, site, frames, frame_words } => {
                let message = format!(
                    "`{function}` keeps {frame_words} words across this call, which is too many for {frames} frames"
                );
                self.source.advise(
                    self.source.span_of(site),
                    message,
                    "lower --max-depth, or keep less across the call",
                )
            }
            other => Error::Request(format!("{}: {other}", self.source.path)),
        }
    }
}

fn status_buffer(module: &mut Module, binding: ResourceBinding) -> Handle<GlobalVariable> {
    let mut intern = |inner| module.types.insert(naga::Type { name: None, inner }, Span::UNDEFINED);
    let base = intern(TypeInner::Scalar(naga::Scalar::U32));
    let variable = GlobalVariable {
        name: Some("raywarp_status".to_owned()),
        space: AddressSpace::Storage { access: StorageAccess::LOAD | StorageAccess::STORE },
        binding: Some(binding),
        ty: intern(TypeInner::Array { base, size: ArraySize::Constant(STATUS_WORDS), stride: 4 }),
        init: None,
        memory_decorations: naga::MemoryDecorations::empty(),
    };
    module.global_variables.append(variable, Span::UNDEFINED)
}
