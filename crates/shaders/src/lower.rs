//! Makes a legal shader of a recursive one, for the user's own host.
//!
//! The module stays as it is, but for the functions that need lowering. Each of those that the rest calls is a
//! *root*: it goes through the IR together with all of them that it reaches, and comes back under its own name and
//! signature.

use std::collections::HashMap;
use std::num::NonZeroU32;

use naga::back::pipeline_constants::process_overrides;
use naga::{
    AddressSpace, ArraySize, Expression, GlobalVariable, Handle, Literal, Module, ResourceBinding, Span,
    Statement, StorageAccess, TypeInner,
};
use raywarp_compiler::ir::{Type, Value};
use raywarp_compiler::passes::{CutError, Cycle, lower_recursion};

use crate::error::{Error, Result};
use crate::import::{Exporter, Importer};
use crate::output::{Output, describe};
use crate::shader::validate;
use crate::source::with_deep_stack;
use crate::visit::{redirect, walk};
use crate::{Format, Setting, Shader};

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
    /// Values for overrides. Only WGSL can leave those open.
    pub settings: Vec<Setting>,
}

impl Default for Options {
    fn default() -> Self {
        Self { max_depth: 64, status: None, entry: None, settings: Vec::new() }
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
            let Lowering { mut module, cycles, status, .. } = lowering;
            let status = status.and_then(|status| module.global_variables[status].binding);
            let mut kept = self.graph.entry_points().map(|node| entries.contains(&node));
            module.entry_points.retain(|_| kept.next() == Some(true));
            self.link(&mut module);

            let (info, mut notes) =
                (validate(&self.source, &self.parsed.pieces, &module)?, self.parsed.notes.clone());
            let (module, info) = match self.fixed_overrides(&module, format, &options.settings, &mut notes)? {
                Some(values) => process_overrides(&module, &info, None, &values).map_err(|error| {
                    Error::Request(format!("{error}: an override with no value needs --set NAME=VALUE"))
                })?,
                None => (std::borrow::Cow::Borrowed(&module), std::borrow::Cow::Borrowed(&info)),
            };
            let code =
                Output { shader: self, module: &module, info: &info, notes: &mut notes }.write(format)?;
            Ok(Lowered { code, cycles, status, notes })
        })
    }

    /// Leads each call past its stub, and keeps the functions that the entry points reach, callees first.
    fn link(&self, module: &mut Module) {
        let callees = |function: &naga::Function| {
            let mut callees = Vec::new();
            walk(&function.body, &mut |statement, _| {
                if let Statement::Call { function, .. } = *statement {
                    callees.push((self.parsed.definition(function), false));
                }
            });
            callees.into_iter().rev()
        };
        let (mut old, mut new) = (module.functions.take(), HashMap::new());
        let mut pending =
            Vec::from_iter(module.entry_points.iter().flat_map(|entry| callees(&entry.function)));
        while let Some((handle, callees_are_done)) = pending.pop() {
            if callees_are_done {
                let mut function = std::mem::take(&mut old[handle]);
                redirect(&mut function, &|callee| new[&self.parsed.definition(callee)]);
                new.insert(handle, module.functions.append(function, old.get_span(handle)));
            } else if !new.contains_key(&handle) {
                pending.push((handle, true));
                pending.extend(callees(&old[handle]));
            }
        }
        for entry in &mut module.entry_points {
            redirect(&mut entry.function, &|callee| new[&self.parsed.definition(callee)]);
        }
    }

    /// The values given to overrides, if the output cannot leave those open.
    fn fixed_overrides(
        &self,
        module: &Module,
        format: Format,
        settings: &[Setting],
        notes: &mut Vec<String>,
    ) -> Result<Option<naga::back::PipelineConstants>> {
        let mut values = naga::back::PipelineConstants::default();
        for setting in settings {
            let unknown =
                || Error::Request(format!("{} has no override `{}`", self.source.path, setting.name));
            let (handle, ty, bits) = setting.as_override(module)?.ok_or_else(unknown)?;
            let declared = &module.overrides[handle];
            let value = match ty {
                Type::F32 => f32::from_bits(bits).into(),
                Type::I32 => bits.cast_signed().into(),
                Type::U32 | Type::Bool => bits.into(),
            };
            values.insert(
                declared.id.map(|id| id.to_string()).or(declared.name.clone()).unwrap_or_default(),
                value,
            );
        }
        // naga's WGSL writer would lose an override in `@workgroup_size`.
        let sizes_groups = module.entry_points.iter().any(|entry| entry.workgroup_size_overrides.is_some());
        if module.overrides.is_empty() || format == Format::Wgsl && settings.is_empty() && !sizes_groups {
            return Ok(None);
        }
        let names = module
            .overrides
            .iter()
            .filter_map(|(_, declared)| Some(format!("`{}`", declared.name.as_ref()?)));
        notes.push(format!(
            "these overrides are now constants, which --set can change: {}",
            Vec::from_iter(names).join(", ")
        ));
        Ok(Some(values))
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

        // A root's arguments must be copied into the IR. Whoever passes a texture, or a pointer to a global
        // variable, goes there too.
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

        let bindings = || module.global_variables.iter().filter_map(|(_, global)| global.binding);
        let next =
            bindings().filter(|binding| binding.group == 0).map(|last| last.binding.saturating_add(1)).max();
        let status_binding =
            options.status.unwrap_or(ResourceBinding { group: 0, binding: next.unwrap_or(0) });
        if bindings().any(|binding| binding == status_binding) {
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
        let written =
            lowered.embed(&mut self.module, &mut Exporter::new(&importer.foreign, result, &mut status));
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
