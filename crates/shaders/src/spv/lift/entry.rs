//! The global variables and the entry point of the lifted module.

use naga::{
    Binding, BuiltIn, Expression, Function, GlobalVariable, Handle, MemoryDecorations, ScalarKind, Span,
    Statement, TypeInner,
};
use raywarp_compiler::shader::Body;
use rspirv::dr::Operand;
use spirv::{Decoration, ExecutionMode, Op, StorageClass, Word};

use super::types::address_space;
use super::{Lifter, Purpose};
use crate::error::Result;
use crate::spv::index::{Parts, Type};
use crate::visit::{Expr, argument};

impl Lifter<'_> {
    /// Whether the naga module is to have a global variable, which then no stub can reach.
    pub(super) fn is_own_variable(&self, id: Word) -> bool {
        let class = self.index.pointee(id).map(|(class, _)| class);
        match self.purpose {
            Purpose::Recursion => false,
            Purpose::Suspend => {
                matches!(class, Some(StorageClass::Private | StorageClass::Workgroup | StorageClass::Input))
                    && !self.analysis.is_ray_query(id)
            }
            Purpose::Run => true,
        }
    }

    /// Declares those of the module's own variables that can be lifted. Any other is an error where it is used.
    pub(super) fn declare_globals(&mut self) {
        for id in self.index.variables() {
            match self.is_own_variable(id).then(|| self.global(id)).flatten() {
                Some(variable) => drop(
                    self.globals
                        .insert(id, self.out.module.global_variables.append(variable, Span::UNDEFINED)),
                ),
                None => self.out.hidden_bindings.extend(self.index.binding(id)),
            }
        }
    }

    fn global(&mut self, id: Word) -> Option<GlobalVariable> {
        let (index, (class, block)) = (self.index, self.index.resource(id)?);
        let pointee = index.pointee(id)?.1;
        // Workgroup blocks may alias each other, and an array of blocks takes several buffers.
        let is_block = index.has(block, Decoration::Block) || index.has(block, Decoration::BufferBlock);
        if class == StorageClass::Input && self.built_in(id).is_none()
            || is_block && (class == StorageClass::Workgroup || block != pointee)
        {
            return None;
        }
        let init = match index.definition(id).id(1) {
            0 => None,
            init => Some(self.global_constant(init).ok()?.filter(|_| index.type_of(init) == pointee)?),
        };
        let members =
            (0..index.definition(block).operands.len() as u32).map(Some).map(|member| (block, member));
        let is_shared = [(id, None)].into_iter().chain(members).any(|(id, member)| {
            [Decoration::Coherent, Decoration::Volatile]
                .into_iter()
                .any(|decoration| index.decoration(id, member, decoration).is_some())
        });
        Some(GlobalVariable {
            name: index.name(id),
            space: address_space(class)?,
            binding: index.binding(id),
            ty: self.ty(pointee).ok()?,
            init: init
                .filter(|_| class == StorageClass::Private)
                .map(|init| self.out.module.constants[init].init),
            memory_decorations: if is_shared && class == StorageClass::StorageBuffer {
                MemoryDecorations::COHERENT
            } else {
                MemoryDecorations::empty()
            },
        })
    }

    /// The built-in input that a variable is, and how many integers that has.
    fn built_in(&self, id: Word) -> Option<(BuiltIn, u32)> {
        let (built_in, count) = match self.index.built_in(id)? {
            spirv::BuiltIn::GlobalInvocationId => (BuiltIn::GlobalInvocationId, 3),
            spirv::BuiltIn::LocalInvocationId => (BuiltIn::LocalInvocationId, 3),
            spirv::BuiltIn::WorkgroupId => (BuiltIn::WorkGroupId, 3),
            spirv::BuiltIn::NumWorkgroups => (BuiltIn::NumWorkGroups, 3),
            spirv::BuiltIn::LocalInvocationIndex => (BuiltIn::LocalInvocationIndex, 1),
            _ => return None,
        };
        self.index
            .numbers(self.index.pointee(id)?.1)
            .is_some_and(|(scalar, own)| (scalar.width, own) == (4, count))
            .then_some((built_in, count))
    }

    /// Adds a compute entry point that makes these calls, one to each root.
    pub(super) fn entry_point(&mut self, calls: &[Handle<Function>]) -> Result<()> {
        self.frame.body = Body::new("main");
        for id in self.index.variables() {
            if let Some(((built_in, count), &global)) = self.built_in(id).zip(self.globals.get(&id)) {
                let ty = self.numbers(ScalarKind::Uint, count);
                let value = argument(&mut self.frame.body, "", ty, Some(Binding::BuiltIn(built_in)));
                let pointer = self.expr(Expression::GlobalVariable(global));
                self.frame.body.store(pointer, value);
            }
        }
        for (&root, &function) in self.plan.roots.iter().zip(calls) {
            let types = Vec::from_iter(
                self.out.module.functions[function].arguments.iter().map(|argument| argument.ty),
            );
            if self.purpose != Purpose::Recursion && !types.is_empty() {
                return Err(self.invalid("an entry point has parameters"));
            }
            let arguments =
                types.into_iter().enumerate().map(|(position, ty)| self.typical_argument(root, position, ty));
            let arguments = arguments.collect::<Result<_>>()?;
            self.push_call(function, arguments);
        }
        self.frame.body.push(Statement::Return { value: None });
        let workgroup_size = match self.purpose {
            Purpose::Recursion => [1; 3],
            _ => self.workgroup_size().ok_or_else(|| self.invalid("the size of a workgroup is missing"))?,
        };
        self.out.module.entry_points.push(crate::visit::entry_point(
            naga::ShaderStage::Compute,
            workgroup_size,
            std::mem::take(&mut self.frame.body).finish(),
        ));
        Ok(())
    }

    /// The integer that every call from outside the rewritten code gives a root, since that may bound the depth. For
    /// any other argument it is a value that says nothing.
    fn typical_argument(&mut self, root: usize, position: usize, ty: Handle<naga::Type>) -> Result<Expr> {
        if let TypeInner::Pointer { base, .. } = self.out.module.types[ty].inner {
            return Ok(self.frame.body.local(None, base));
        }
        let values = self
            .analysis
            .passed_values(root, position)
            .unwrap_or_else(|| self.analysis.arguments(root, position));
        let is_outside =
            |&&(caller, _): &&(usize, Word)| self.plan.used[caller] && !self.plan.imported[caller];
        let mut values = Vec::from_iter(values.iter().filter(is_outside).map(|&(_, value)| value));
        values.dedup();
        let constant = match values[..] {
            [only]
                if self.index.definition(only).op() == Op::Constant
                    && matches!(self.index.ty(self.index.type_of(only)), Type::Scalar(_)) =>
            {
                self.constant(only)?
            }
            _ => None,
        };
        Ok(constant.unwrap_or_else(|| self.expr(Expression::ZeroValue(ty))))
    }

    fn workgroup_size(&mut self) -> Option<[u32; 3]> {
        let (index, module) = (self.index, self.index.module);
        let mut ids = module
            .types_global_values
            .iter()
            .filter(|own| own.op() != Op::Variable)
            .filter_map(|own| own.result_id);
        if let Some(size) = ids.find(|&id| index.built_in(id) == Some(spirv::BuiltIn::WorkgroupSize)) {
            return self.constants.words(index, size)?.as_ref().try_into().ok();
        }
        module.execution_modes.iter().find_map(|mode| match mode.operands[1] {
            Operand::ExecutionMode(ExecutionMode::LocalSize) => Some([2, 3, 4].map(|at| mode.literal(at))),
            Operand::ExecutionMode(ExecutionMode::LocalSizeId) => {
                Some([2, 3, 4].map(|at| self.constants.number(index, mode.id(at)).unwrap_or(0)))
            }
            _ => None,
        })
    }
}
