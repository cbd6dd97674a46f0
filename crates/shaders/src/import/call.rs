//! Functions, and calls between them.

use std::collections::HashSet;
use std::rc::Rc;

use naga::{AddressSpace, Expression, Statement, TypeInner};
use raywarp_compiler::ir::{self, FunctionId, Reg, Stmt, Type, Value};

use super::foreign::Action;
use super::place::values;
use super::{Frame, Importer, Item, Mode, Place, Root};
use crate::error::Result;
use crate::unit::REGROUP;
use crate::unit::Unit;
use crate::visit::{Expr, walk};

/// How an argument reaches a function.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Passing {
    Value,
    /// What the pointer points to is passed in, and returned after the result.
    Copied,
    /// The function is made for this part of this variable. Each step that is `None` is passed as an index.
    Reference {
        variable: usize,
        steps: Vec<Option<u32>>,
    },
}

/// A node of the graph, with the way in which it is called.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Instance {
    pub node: usize,
    arguments: Vec<Passing>,
}

impl<'a> Importer<'a> {
    /// Makes the entry stand in for the function at `node`: it takes that one's arguments, and gives its result.
    /// Those among the `constants` are known to have these values.
    pub fn wrap(&mut self, node: usize, constants: &[Option<Value>]) -> Result<()> {
        let (function, mut arguments, mut copies) = (self.shader.function(node).0, Vec::new(), Vec::new());
        self.span = function.body.span_iter().next().map_or(self.span, |(_, &span)| span);
        for (argument, position) in function.arguments.iter().zip(0..) {
            let pointee = self.pointee(argument.ty);
            let (shape, is_pointer) = (self.shape(pointee.unwrap_or(argument.ty)), pointee.is_some());
            let root = Root::Foreign {
                origin: Expression::FunctionArgument(position),
                is_pointer,
                is_constant: false,
            };
            let outer = self.variable("", root, shape.clone());
            let constant = constants.get(position as usize).copied().flatten();
            let value = constant.map_or_else(|| self.load(&outer), |constant| Ok([constant].into()))?;
            arguments.push(if is_pointer {
                let inner = self.local(argument.name.as_deref().unwrap_or_default(), shape, true)?;
                self.store(&inner, &value)?;
                copies.push((outer, inner.clone()));
                Item::Place(inner)
            } else {
                Item::Value(value)
            });
        }
        let result = self.call(node, &arguments)?;
        for (outer, inner) in copies {
            let value = self.load(&inner)?;
            self.store(&outer, &value)?;
        }
        if let Some(naga::FunctionResult { ty, .. }) = function.result {
            let shape = self.shape(ty);
            self.call_foreign(Action::Result, &[(Item::Value(result), shape)], None, false)?;
        }
        Ok(())
    }

    fn pointee(&self, ty: naga::Handle<naga::Type>) -> Option<naga::Handle<naga::Type>> {
        match self.shader.module().types[ty].inner {
            TypeInner::Pointer { base, .. } => Some(base),
            _ => None,
        }
    }

    pub(super) fn call_statement(&mut self, statement: &Statement) -> Result<()> {
        let Statement::Call { function, arguments, result } = statement else { return Ok(()) };
        let node = self.shader.parsed.definition(*function).index();
        if let Mode::Kernel(imported) | Mode::Function(imported) = self.mode
            && !imported[node]
        {
            return self.foreign_statement(statement, "this call", self.shader.is_pure(node));
        }
        let arguments = arguments.iter().map(|&argument| self.item(argument)).collect::<Result<Vec<_>>>()?;
        if let ([Item::Value(key)], true) = (&arguments[..], self.shader.is_regroup(node)) {
            let (key, site) = (self.code.bitcast(Type::U32, key[0]), self.site(""));
            self.code.block.push(Stmt::Regroup { key, site });
            return Ok(());
        }
        let value = self.call(node, &arguments)?;
        self.frame.items.extend(result.map(|result| (result, Item::Value(value))));
        Ok(())
    }

    /// Calls the function at `node`, and returns its result.
    pub fn call(&mut self, node: usize, items: &[Item]) -> Result<Rc<[Value]>> {
        let cycle = self.shader.graph.cycles[node];
        let result = self.shader.function(node).0.result.as_ref().map(|result| self.shape(result.ty));
        let own = result.map_or(Ok(Vec::new()), |shape| self.registers(&shape))?;
        let (mut passing, mut arguments, mut to) = (Vec::new(), Vec::new(), own.clone());
        // What is stored after the call. The callee's cycle may overwrite this activation's arrays.
        let mut restored = Vec::new();
        if cycle.is_some() && cycle == self.frame.cycle {
            for array in self.frame.arrays.clone() {
                restored.push((self.load(&array)?, array));
            }
        }
        for item in items {
            passing.push(match item {
                Item::Value(value) => {
                    arguments.extend(value.iter());
                    Passing::Value
                }
                Item::Place(place) if self.must_copy(place, cycle) => {
                    arguments.extend(self.load(place)?.iter());
                    let after = self.registers(&place.shape)?;
                    to.extend(&after);
                    restored.push((values(&after), place.clone()));
                    Passing::Copied
                }
                Item::Place(Place { variable, steps, .. }) => {
                    arguments.extend(steps.iter().filter(|step| step.constant().is_none()));
                    Passing::Reference {
                        variable: *variable,
                        steps: steps.iter().map(|step| step.constant()).collect(),
                    }
                }
            });
        }

        let function =
            *self.instances.entry(Instance { node, arguments: passing }).or_insert_with_key(|instance| {
                let id = FunctionId(self.functions.len() as u32);
                self.functions.push(ir::Function::default());
                self.pending.push((instance.clone(), id));
                id
            });
        let site = self.site("");
        self.code.block.push(Stmt::Call { to, function, arguments, site });
        restored.into_iter().try_for_each(|(value, place)| self.store(&place, &value))?;
        Ok(values(&own))
    }

    /// Whether a function on `cycle` cannot reach the place where it is.
    fn must_copy(&self, place: &Place, cycle: Option<usize>) -> bool {
        match self.variables[place.variable].root {
            Root::Values(_) => true,
            Root::Dense { cycle: owner, .. } => owner.is_some() && owner == cycle,
            _ => false,
        }
    }

    /// Imports a function into `self.code`.
    pub(super) fn function(&mut self, instance: &Instance) -> Result<()> {
        let (function, info) = self.shader.function(instance.node);
        let cycle = self.shader.graph.cycles[instance.node];
        let is_precise = self.shader.is_precise(instance.node);
        self.frame = Frame { cycle, is_precise, ..Frame::new(&function.expressions, Some(info)) };
        self.code.function.name = self.shader.name(instance.node).to_owned();
        if let Some(result) = &function.result {
            let shape = self.shape(result.ty);
            self.code.function.results = self.types(&shape)?;
        }

        let (indexed, first_memory) = (indexed_variables(function), self.memories.len());
        for ((argument, passing), position) in function.arguments.iter().zip(&instance.arguments).zip(0..) {
            let item = self.parameter(argument, passing, indexed.contains(&(true, position)))?;
            self.frame.arguments.push(item);
        }
        let prologue = std::mem::take(&mut self.code.block);
        let mut variables = HashSet::<Value>::new();
        for (handle, local) in function.local_variables.iter() {
            self.locate(function.local_variables.get_span(handle))?;
            let (name, shape) = (local.name.as_deref().unwrap_or_default(), self.shape(local.ty));
            let place = self.local(name, shape, indexed.contains(&(false, handle.index())))?;
            let init = local.init.map(|init| self.value(init)).transpose()?;
            self.initialise(&place, init)?;
            if let Root::Values(registers) = &self.variables[place.variable].root {
                variables.extend(registers.iter());
            }
            self.frame.locals.push(place);
        }
        let mut initialisers = std::mem::take(&mut self.code.block);
        self.block(&function.body, function)?;
        if ir::falls_through(&self.code.block) {
            let zeros =
                function.result.as_ref().map(|result| self.shape(result.ty)).map(|shape| self.zeros(&shape));
            self.leave(&zeros.transpose()?.unwrap_or_default())?;
        }
        if self.memories.len() > first_memory && !self.shader.may_regroup(instance.node) {
            for memory in &mut self.memories[first_memory..] {
                memory.is_scratch = matches!(memory.kind, ir::MemoryKind::Private { .. });
            }
        }

        // A variable that is assigned once, before all its reads, needs no initial value. Without one, passes
        // see that it is a name for that value.
        let mut written = std::mem::take(&mut self.code.function);
        written.body = std::mem::take(&mut self.code.block);
        let fixed = written.fixed_registers();
        let is_needless = |reg: &Reg| fixed[reg.index()] && variables.contains(&Value::Reg(*reg));
        initialisers.retain(|stmt| !stmt.assigned().iter().any(is_needless));
        self.code.block =
            [prologue, initialisers, std::mem::take(&mut written.body)].into_iter().flatten().collect();
        self.code.function = written;
        Ok(())
    }

    fn parameter(
        &mut self,
        argument: &naga::FunctionArgument,
        passing: &Passing,
        is_indexed: bool,
    ) -> Result<Item> {
        let name = argument.name.as_deref().unwrap_or_default();
        if let Passing::Reference { variable, steps } = passing {
            let mut place = Place {
                variable: *variable,
                steps: Vec::new(),
                shape: self.variables[*variable].shape.clone(),
            };
            for step in steps {
                place.shape = place.shape.part(step.unwrap_or(0), false).0.clone();
                place.steps.push(step.map_or_else(|| Value::Reg(self.index_parameter()), Value::u32));
            }
            return Ok(Item::Place(place));
        }
        let shape = self.shape(self.pointee(argument.ty).unwrap_or(argument.ty));
        let registers = self.registers(&shape)?;
        self.code.function.parameters.extend(&registers);
        self.name(&values(&registers), name, &shape);
        if *passing == Passing::Value {
            return Ok(Item::Value(values(&registers)));
        }
        let (types, place) = (self.types(&shape)?, self.local(name, shape, is_indexed)?);
        self.code.function.results.extend(types);
        self.store(&place, &values(&registers))?;
        self.frame.copied.push(place.clone());
        Ok(Item::Place(place))
    }

    fn index_parameter(&mut self) -> Reg {
        let reg = self.code.function.register(Type::U32);
        self.code.function.parameters.push(reg);
        reg
    }

    /// Returns `result`, and what the function's pointers now point to.
    pub(super) fn leave(&mut self, result: &[Value]) -> Result<()> {
        let mut all = result.to_vec();
        for place in self.frame.copied.clone() {
            all.extend(self.load(&place)?.iter());
        }
        self.code.block.push(Stmt::Return(all));
        Ok(())
    }
}

/// The arguments (true) and the local variables (false) that are indexed at run time, by their positions.
fn indexed_variables(function: &naga::Function) -> HashSet<(bool, usize)> {
    let variable = |mut pointer: Expr| loop {
        match function.expressions[pointer] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => pointer = base,
            Expression::FunctionArgument(position) => return Some((true, position as usize)),
            Expression::LocalVariable(local) => return Some((false, local.index())),
            _ => return None,
        }
    };
    let accesses =
        function.expressions.iter().filter(|(_, access)| matches!(access, Expression::Access { .. }));
    accesses.filter_map(|(access, _)| variable(access)).collect()
}

impl Unit {
    /// Whether the function at `node` is the empty `regroup(key)`, which a shader may declare or leave undeclared.
    fn is_regroup(&self, node: usize) -> bool {
        let function = self.function(node).0;
        let is_integer = |argument: &naga::FunctionArgument| {
            matches!(
                self.module().types[argument.ty].inner,
                TypeInner::Scalar(naga::Scalar::U32 | naga::Scalar::I32)
            )
        };
        let mut is_empty = self.name(node) == REGROUP && function.result.is_none();
        // GLSL keeps its parameter in a variable.
        let is_local = |pointer| matches!(function.expressions[pointer], Expression::LocalVariable(_));
        walk(&function.body, &mut |statement, _| {
            is_empty &= match *statement {
                Statement::Store { pointer, .. } => is_local(pointer),
                _ => matches!(statement, Statement::Emit(_) | Statement::Block(_) | Statement::Return { .. }),
            }
        });
        is_empty && matches!(&function.arguments[..], [key] if is_integer(key))
    }

    fn may_regroup(&self, node: usize) -> bool {
        let mut reached = self.graph.reached_from([node]).into_iter().enumerate();
        reached.any(|(node, is_reached)| is_reached && self.name(node) == REGROUP)
    }

    /// Whether a call to the function at `node` computes its result from its arguments and constants alone.
    fn is_pure(&self, node: usize) -> bool {
        if let Some(&is_pure) = self.graph.handles.get(node).and_then(|handle| self.parsed.opaque.get(handle))
        {
            return is_pure;
        }
        let module = self.module();
        let is_pure = |function: &naga::Function| {
            let mut pure = function.expressions.iter().all(|(_, expression)| match *expression {
                Expression::GlobalVariable(global) => self.is_constant(global),
                _ => true,
            });
            walk(&function.body, &mut |statement, _| pure &= !matches!(statement, Statement::Kill));
            pure
        };
        let takes_pointer =
            |argument: &naga::FunctionArgument| module.types[argument.ty].inner.pointer_space().is_some();
        let reached = self.graph.reached_from([node]);
        !self.function(node).0.arguments.iter().any(takes_pointer)
            && (0..reached.len()).all(|node| !reached[node] || is_pure(self.function(node).0))
    }

    /// Whether the function at `node` computes something `precise`.
    pub(crate) fn is_precise(&self, node: usize) -> bool {
        self.graph.handles.get(node).is_some_and(|handle| self.parsed.precise.contains_key(handle))
    }

    /// Whether no shader can change the variable, or the texture that it is.
    pub(super) fn is_constant(&self, global: naga::Handle<naga::GlobalVariable>) -> bool {
        let global = &self.module().global_variables[global];
        let is_storage_image = matches!(
            self.module().types[global.ty].inner,
            TypeInner::Image { class: naga::ImageClass::Storage { .. }, .. }
        );
        match global.space {
            AddressSpace::Handle => !is_storage_image,
            AddressSpace::Private => {
                self.parsed.declared.of(global).is_some_and(|declared| declared.is_uniform)
            }
            space => !space.access().contains(naga::StorageAccess::STORE) || space == AddressSpace::Immediate,
        }
    }
}
