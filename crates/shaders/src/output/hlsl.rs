//! HLSL for Direct3D 12.

use naga::back::hlsl;
use naga::{
    AddressSpace, BinaryOperator, Binding, BuiltIn, Expression, FunctionArgument, GlobalVariable, Handle,
    Module, ResourceBinding, Span, Statement, TypeInner, VectorSize,
};
use raywarp_compiler::shader::Body;

use super::names::{Names, is_numbered};
use super::rewrite::intern;
use super::{Output, declare_precise};
use crate::error::Result;
use crate::visit::Expr;

/// The constants that stand in for what Direct3D does not tell a shader.
struct HostValues {
    /// The workgroups along each axis.
    workgroups: Option<Handle<GlobalVariable>>,
    /// A draw's first vertex and first instance, which `SV_VertexID` and `SV_InstanceID` leave out.
    firsts: Option<Handle<GlobalVariable>>,
    adds_first_instance: bool,
}

impl Output<'_> {
    pub(super) fn hlsl(&mut self) -> Result<String> {
        let bindings = Vec::from_iter(self.shader.parsed.bindings(&self.module));
        if bindings.iter().any(|binding| binding.group >= u8::MAX.into()) {
            return Err(self.refused("a group is above 254"));
        }
        let mut registers =
            bindings.iter().map(|binding| binding.binding.saturating_add(1)).max().unwrap_or(0)..u32::MAX;
        let immediates =
            self.has_variable_in(AddressSpace::Immediate).then(|| registers.next().unwrap_or(u32::MAX));
        self.notes
            .extend(immediates.map(|register| format!("the push constants are in register b{register}")));
        self.add_host_values(&mut registers);

        // A buffer has no type here, so a block without an instance would lose its name.
        for (_, global) in self.module.global_variables.iter_mut().filter(|(_, global)| global.name.is_none())
        {
            global.name.clone_from(&self.module.types[global.ty].name);
        }
        let mut names = Names::default();
        self.keep_names(&mut names, &is_numbered);
        let info = self.validate()?;
        self.name_precise_operations(&info);
        let options = hlsl::Options {
            shader_model: hlsl::ShaderModel::V6_0,
            immediates_target: immediates.map(|register| hlsl::BindTarget { register, ..Default::default() }),
            zero_initialize_workgroup_memory: self.is_wgsl(),
            restrict_indexing: self.is_wgsl(),
            ..Default::default()
        };
        let mut text = String::new();
        let written = hlsl::Writer::new(&mut text, &options, &Default::default())
            .write(&self.module, &info, None)
            .map_err(|error| self.refused(error))?;
        self.check_entry_points(written.entry_point_names)?;
        if text.contains("nagaSamplerHeap") {
            self.notes.push(
                "samplers come from a heap, through a buffer of indices: see `nagaSamplerHeap`".to_owned(),
            );
        }
        self.restore_names(&names, &declare_precise(&text))
    }

    /// Adds the constant buffers that the entry points' built-in values need, and has those values come from them.
    fn add_host_values(&mut self, registers: &mut impl Iterator<Item = u32>) {
        let adds_first_instance =
            self.has_built_in(BuiltIn::InstanceIndex) && !self.shader.parsed.counts_instances_from_zero;
        let needed = [
            self.has_built_in(BuiltIn::NumWorkGroups),
            adds_first_instance || self.has_built_in(BuiltIn::VertexIndex),
        ];
        let mut add = |name: &str, size, what: &str| {
            let binding = registers.next().unwrap_or(u32::MAX);
            self.notes
                .push(format!("register b{binding} must hold {what}, which Direct3D does not tell a shader"));
            let variable = GlobalVariable {
                name: Some(name.to_owned()),
                space: AddressSpace::Uniform,
                binding: Some(ResourceBinding { group: 0, binding }),
                ty: intern(&mut self.module, TypeInner::Vector { size, scalar: naga::Scalar::U32 }),
                init: None,
                memory_decorations: naga::MemoryDecorations::empty(),
            };
            self.module.global_variables.append(variable, Span::UNDEFINED)
        };
        let values = HostValues {
            workgroups: needed[0]
                .then(|| add("raywarp_num_workgroups", VectorSize::Tri, "the three counts of workgroups")),
            firsts: needed[1]
                .then(|| add("raywarp_firsts", VectorSize::Bi, "the draw's first vertex and first instance")),
            adds_first_instance,
        };
        if needed.contains(&true) {
            (0..self.module.entry_points.len()).for_each(|entry| values.wrap(&mut self.module, entry));
        }
    }
}

impl HostValues {
    /// Makes an entry point an ordinary function, and puts one in its place that calls it with the right values.
    fn wrap(&self, module: &mut Module, entry: usize) {
        let own = &module.entry_points[entry];
        let (mut inner, mut body) = (own.function.clone(), Body::new(&own.name));
        let (mut arguments, mut is_needed) = (Vec::new(), false);
        for FunctionArgument { name, ty, binding } in &mut inner.arguments {
            let mut input = |body: &mut Body, argument: FunctionArgument| {
                let (value, is_amended) = self.input(body, argument);
                is_needed |= is_amended;
                value
            };
            arguments.push(match &module.types[*ty].inner {
                TypeInner::Struct { members, .. } => {
                    let members = members.iter().cloned();
                    let inputs = members.map(|member| FunctionArgument {
                        name: member.name,
                        ty: member.ty,
                        binding: member.binding,
                    });
                    let components = inputs.map(|argument| input(&mut body, argument)).collect();
                    body.expr(Expression::Compose { ty: *ty, components })
                }
                _ => input(
                    &mut body,
                    FunctionArgument { name: name.clone(), ty: *ty, binding: binding.take() },
                ),
            });
        }
        if !is_needed {
            return;
        }
        body.function.result = inner.result.clone();
        inner.result.iter_mut().for_each(|result| result.binding = None);
        inner.name = Some(format!("{}_body", own.name));
        let function = module.functions.append(inner, Span::UNDEFINED);
        let result = body.function.result.is_some().then(|| body.expr(Expression::CallResult(function)));
        body.push(Statement::Call { function, arguments, result });
        body.push(Statement::Return { value: result });
        module.entry_points[entry].function = body.finish();
    }

    /// The value of an entry point's input, and whether it needs the host's help.
    fn input(&self, body: &mut Body, argument: FunctionArgument) -> (Expr, bool) {
        let load = |body: &mut Body, global| {
            let pointer = body.expr(Expression::GlobalVariable(global));
            body.load(pointer)
        };
        let first = match (&argument.binding, self.workgroups) {
            (Some(Binding::BuiltIn(BuiltIn::NumWorkGroups)), Some(counts)) => {
                return (load(body, counts), true);
            }
            (Some(Binding::BuiltIn(BuiltIn::VertexIndex)), _) => Some(0),
            (Some(Binding::BuiltIn(BuiltIn::InstanceIndex)), _) if self.adds_first_instance => Some(1),
            _ => None,
        };
        body.function.arguments.push(argument);
        let left = body.expr(Expression::FunctionArgument(body.function.arguments.len() as u32 - 1));
        let Some((position, firsts)) = first.zip(self.firsts) else { return (left, false) };
        let firsts = load(body, firsts);
        let right = body.member(firsts, position);
        (body.expr(Expression::Binary { op: BinaryOperator::Add, left, right }), true)
    }
}
