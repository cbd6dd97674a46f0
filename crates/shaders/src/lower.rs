//! Makes a legal shader of a recursive one, for the user's own host.
//!
//! The module stays as it is, but for the functions that need lowering. Each of those that the rest calls is a
//! *root*: it goes through the IR together with all of them that it reaches, and comes back under its own name and
//! signature.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use naga::{
    AddressSpace, ArraySize, Expression, GlobalVariable, Handle, Literal, Module, ResourceBinding, Span,
    Statement, StorageAccess, TypeInner,
};
use raywarp_compiler::ir::{Type, Value};
use raywarp_compiler::passes::{CutError, Cycle, lower_recursion};

use crate::error::{Error, Result};
use crate::import::{Exporter, Importer};
use crate::output::{Output, PRECISE, describe, link};
use crate::source::with_deep_stack;
use crate::visit::walk;
use crate::{Format, Language, Setting, Shader};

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
}

impl Default for Options {
    fn default() -> Self {
        Self { max_depth: 64, status: None, entry: None, settings: Vec::new(), fragment: None }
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
    /// What else the host's author must know, such as bindings that were added.
    pub notes: Vec<String>,
}

impl Shader {
    /// Writes the shader without recursion.
    pub fn lower(&self, format: Format, options: &Options) -> Result<Lowered> {
        match self.language {
            Language::Wgsl => self.lower_as_read(format, options),
            Language::Glsl(_) => {
                self.for_output(format, options.fragment.as_deref())?.lower_as_read(format, options)
            }
        }
    }

    fn lower_as_read(&self, format: Format, options: &Options) -> Result<Lowered> {
        let entries = match (format, options.entry.as_deref()) {
            (Format::Glsl(stage), name) => vec![self.entry_point(name, stage)?],
            (_, Some(name)) => vec![self.entry_point(Some(name), None)?],
            (_, None) => Vec::from_iter(0..self.module().entry_points.len()),
        };
        with_deep_stack(|| {
            let entries = Vec::from_iter(entries.iter().map(|entry| self.graph.entry_points().start + entry));
            let mut lowering = Lowering::new(self, &entries, options)?;
            for root in lowering.roots() {
                lowering.replace(root)?;
            }
            let Lowering { mut module, cycles, status, mut precise, used, .. } = lowering;
            precise.extend(self.parsed.precise.iter().filter(|(handle, _)| used[handle.index()]));
            if let (Format::Wgsl | Format::Msl, Some(&span)) =
                (format, precise.values().min_by_key(|span| span.to_range().map(|range| range.start)))
            {
                let help = "SPIR-V, GLSL and HLSL have it";
                return Err(self.error(span, format!("{} has no `precise`", format.name()), Some(help)));
            }
            for &handle in precise.keys() {
                module.functions[handle].name.get_or_insert_default().insert_str(0, PRECISE);
            }
            let status = status.and_then(|status| module.global_variables[status].binding);
            let mut kept = self.graph.entry_points().map(|node| entries.contains(&node));
            module.entry_points.retain(|_| kept.next() == Some(true));
            link(&mut module, |callee| self.parsed.definition(callee));

            let mut output = Output { shader: self, format, module, notes: self.parsed.notes.clone() };
            let code = output.write(&options.settings)?;
            Ok(Lowered { code, cycles, status, notes: output.notes })
        })
    }
}

struct Lowering<'a> {
    shader: &'a Shader,
    max_depth: u32,
    /// For each node of the graph, whether the chosen entry points reach it, and whether it goes through the IR.
    used: Vec<bool>,
    imported: Vec<bool>,
    module: Module,
    cycles: Vec<Cycle>,
    status_binding: ResourceBinding,
    status: Option<Handle<GlobalVariable>>,
    /// The new functions that hold code from a precise one, and the place that asks for that.
    precise: HashMap<Handle<naga::Function>, Span>,
}

impl<'a> Lowering<'a> {
    fn new(shader: &'a Shader, entries: &[usize], options: &Options) -> Result<Self> {
        let (graph, module) = (&shader.graph, shader.module());
        let used = graph.reached_from(entries.iter().copied());
        let mut imported = Vec::from_iter(graph.cycles.iter().map(Option::is_some));
        // GLSL's `main` is called once, so it may stay as it is.
        graph
            .overgrown
            .iter()
            .filter(|&&node| shader.name(node) != "main")
            .for_each(|&node| imported[node] = true);

        // A root's arguments must be copied into the IR. So a function that passes it a texture, or a pointer to a
        // global variable, goes through the IR too.
        let is_copyable = |argument: &naga::FunctionArgument| match module.types[argument.ty].inner {
            TypeInner::Pointer { space, .. } => space == AddressSpace::Function,
            ref other => other.is_constructible(&module.types),
        };
        let needs_caller = |node: usize| !shader.function(node).0.arguments.iter().all(is_copyable);
        let mut callers = vec![Vec::new(); used.len()];
        for (caller, callees) in graph.callees.iter().enumerate().filter(|&(caller, _)| used[caller]) {
            callees.iter().for_each(|&callee| callers[callee].push(caller));
        }
        let mut pending = Vec::from_iter((0..used.len()).filter(|&node| imported[node]));
        while let Some(node) = pending.pop() {
            if needs_caller(node) {
                pending.extend(
                    callers[node].iter().filter(|&&caller| !std::mem::replace(&mut imported[caller], true)),
                );
            }
        }

        let status_binding = options.status.unwrap_or(shader.parsed.next_binding(module));
        if shader.parsed.bindings(module).any(|binding| binding == status_binding) {
            return Err(Error::Request(format!(
                "the status cannot go at {}, which the shader uses",
                describe(&status_binding)
            )));
        }
        let (max_depth, module) = (options.max_depth, module.clone());
        Ok(Self {
            shader,
            max_depth,
            used,
            imported,
            module,
            cycles: Vec::new(),
            status_binding,
            status: None,
            precise: HashMap::new(),
        })
    }

    /// The nodes that are used and stay as they are.
    fn untouched(&self) -> impl Iterator<Item = usize> {
        (0..self.used.len()).filter(|&node| self.used[node] && !self.imported[node])
    }

    fn roots(&self) -> Vec<usize> {
        let graph = &self.shader.graph;
        let called = self.untouched().flat_map(|node| graph.callees[node].iter().copied());
        let mut roots = Vec::from_iter(
            called.chain(graph.entry_points()).filter(|&node| self.used[node] && self.imported[node]),
        );
        roots.sort_unstable();
        roots.dedup();
        roots
    }

    /// For each parameter of a root, the integer that every call passes, if there is one. It may bound the depth.
    fn constant_arguments(&self, root: usize) -> Vec<Option<Value>> {
        let (shader, module) = (self.shader, self.shader.module());
        let mut common = None::<Vec<_>>;
        for (caller, _) in self.untouched().map(|node| shader.function(node)) {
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
        let (mut importer, _) = Importer::new(shader, Some(&self.imported), shader.name(root));
        importer.wrap(root, &self.constant_arguments(root))?;
        let mut lowered = importer.finish(None)?;
        let cycles =
            lower_recursion(&mut lowered, self.max_depth).map_err(|error| shader.cut_error(&error))?;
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
            lowered.embed(&mut self.module, &mut Exporter::new(&importer.foreign, result, &mut status));
        let reached = shader.graph.reached_from([root]);
        let mut sources = shader.parsed.precise.iter().map(|(handle, span)| (handle.index(), span));
        if let Some((_, &span)) = sources.find(|&(node, _)| reached[node] && self.imported[node]) {
            let new =
                self.module.functions.range_from(earlier).chain(shader.graph.handles.get(root).copied());
            self.precise.extend(new.map(|handle| (handle, span)));
        }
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

impl Shader {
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
