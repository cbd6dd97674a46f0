//! Calls: inlined, or to an IR function that is specialised for the shapes of its arguments.

use std::collections::HashMap;
use std::rc::Rc;

use super::place::{Leaf, Leaves, Place};
use super::shape::{Rewrite, Role};
use super::{Flow, Frame, Lowerer, Return, reached};
use crate::ir::{self, Builder, FunctionId, Reg, Stmt, Type, Value};
use crate::rust::check::Solver;
use crate::rust::context::Instance;
use crate::rust::error::Result;
use crate::rust::program::{ItemKind, PRELUDE};
use crate::rust::typed::{Body, Capture, Closure};
use crate::rust::types::{Head, Ty};

/// Functions of no more expressions than this are inlined, so that constants pass through them.
const MAX_INLINED_SIZE: usize = 32;

/// How deep that inlining goes, which bounds the growth of the code.
const MAX_INLINED_DEPTH: u32 = 3;

/// How many functions may be under way at once. Only recursion that keeps changing shape gets this far.
const MAX_ACTIVE: usize = 200;

/// The arguments of a call, split into what is known now and what is passed at run time.
#[derive(Default)]
struct Passing {
    /// The arguments as the callee sees them. Its first registers are its parameters.
    shapes: Vec<Leaves>,
    values: Vec<Value>,
    /// The variables that the callee may assign: the caller's register, and its own.
    variables: Vec<(Reg, Reg)>,
}

impl Lowerer<'_> {
    /// Calls the method of one of the prelude's traits.
    pub(super) fn call_trait(
        &mut self,
        trait_name: &str,
        method: &str,
        self_type: Ty,
        arguments: Vec<(Leaves, Ty)>,
    ) -> Flow<Leaves> {
        let types = Vec::from_iter(arguments.iter().map(|&(_, ty)| ty));
        let key = (method.to_owned(), [&[self_type], &types[..]].concat());
        let known = self.shared.overloads.borrow().get(&key).cloned();
        let (instance, result) = known.map(Ok).unwrap_or_else(|| {
            let solver = Solver::new(self.cx);
            let goal = solver.trait_goal(trait_name, method, self_type, types, self.span);
            solver.select(goal)
        })?;
        self.shared.overloads.borrow_mut().insert(key, (instance.clone(), result));
        self.call(&instance, arguments, result)
    }

    /// The checked body. An error inside the prelude is shown at the user's call.
    pub(super) fn body(&self, instance: &Instance) -> Result<Rc<Body>> {
        self.cx.body(instance).map_err(|mut error| {
            if self.cx.program.is_prelude(error.span) {
                error.span = self.span;
            }
            error
        })
    }

    pub(super) fn call(
        &mut self,
        instance: &Instance,
        arguments: Vec<(Leaves, Ty)>,
        result: Ty,
    ) -> Flow<Leaves> {
        let item = &self.cx.program.items[instance.member.item.0];
        if let Some(trait_id) = self.virtual_trait(instance) {
            return self.virtual_call(trait_id, &item.name, arguments, result);
        }
        self.cx.reached.borrow_mut().insert(instance.member.item);
        if !item.has_body {
            return self.library_intrinsic(&item.name, arguments, result);
        }
        if item.kind == ItemKind::Constant && !self.layout(result)?.has_references() {
            return Ok(self.constant(instance, result)?);
        }
        if item.is_outlined
            && let Some(value) = self.double(&item.name, &arguments, result)?
        {
            return Ok(value);
        }
        let (body, arguments) =
            (self.body(instance)?, Vec::from_iter(arguments.into_iter().map(|(value, _)| value)));
        if item.module == PRELUDE && !item.is_outlined {
            return self.inline(&body, Frame::default(), arguments);
        }
        if self.active.len() >= MAX_ACTIVE {
            let error = self.error(format!("the recursion of `{}` cannot be compiled", item.name));
            return Err(error.help("a recursive function cannot return a reference, nor chain references to its frames: use indices").into());
        }
        let activation = (instance.clone(), self.objects_in(&arguments)?);
        let is_recursive = self.active.contains(&activation);
        if is_recursive && !item.is_unbounded && !item.is_const {
            let error =
                self.error(format!("this call makes `{}` recursive, which needs an attribute", item.name));
            return Err(error
                .help("put `#[unbounded]` on the function, so that the CPU can limit its depth")
                .into());
        }
        let may_recurse = is_recursive || item.is_unbounded;
        let is_small = body.size <= MAX_INLINED_SIZE && self.inlined < MAX_INLINED_DEPTH && !may_recurse;
        self.active.push(activation);
        let (first_memory, regroups) = (self.memories.len(), self.regroups);
        // A long array is best returned by inlining. Where that would not end, it is returned as its words.
        let layout = self.layout(result)?;
        let words = (may_recurse && !layout.has_references()).then(|| vec![Type::U32; layout.words as usize]);
        let outlined = match layout.plain().or(words).filter(|_| !is_small) {
            Some(results) => self.passing(&arguments)?.map(|passing| (results, passing)),
            None => None,
        };
        let value = match outlined {
            Some((results, passing)) => {
                let returned = self.emit_call(instance, &body, passing, results)?;
                Ok(match layout.plain() {
                    Some(_) => returned.into_iter().map(Leaf::Word).collect(),
                    None => self.value_of_words(returned, result)?,
                })
            }
            None => {
                self.inlined += u32::from(is_small);
                let value = self.inline(&body, Frame::default(), arguments);
                self.inlined -= u32::from(is_small);
                value
            }
        };
        self.active.pop();
        if self.regroups == regroups && layout.plain().is_some() {
            // The private memories that the call made are dead after it.
            for memory in &mut self.memories[first_memory..] {
                memory.is_scratch = matches!(memory.kind, ir::MemoryKind::Private { .. });
            }
        }
        value
    }

    fn bind_parameters(&mut self, body: &Body, arguments: Vec<Leaves>) -> Flow<()> {
        for ((pattern, ty), argument) in body.parameters.iter().zip(arguments) {
            let place = self.hold(argument, self.ty(*ty), pattern.borrows_mutably(), "")?;
            self.bind(pattern, &place)?;
        }
        Ok(())
    }

    pub(super) fn inline(&mut self, body: &Body, mut frame: Frame, arguments: Vec<Leaves>) -> Flow<Leaves> {
        if body.has_return {
            frame.on_return = Some(Return::Inlined(self.exit(self.ty(body.result))?));
        }
        let outer = std::mem::replace(&mut self.frame, frame);
        let value = self.bind_parameters(body, arguments).and_then(|()| {
            self.block_with_exit(&body.value, |frame| match frame.on_return.take() {
                Some(Return::Inlined(exit)) => Some(exit),
                _ => None,
            })
        });
        self.frame = outer;
        value
    }

    /// Lowers a body as the whole of the current IR function.
    pub(super) fn function_body(&mut self, body: &Body, arguments: Vec<Leaves>) -> Result<()> {
        let lowered = self.bind_parameters(body, arguments).and_then(|()| self.value(&body.value));
        reached(lowered.and_then(|value| self.leave(&value))).map(drop)
    }

    /// Decides how to pass `arguments` to an IR function. Returns `None` if the callee could give a reference its first
    /// shape, which it can do only when it is inlined.
    fn passing(&mut self, arguments: &[Leaves]) -> Result<Option<Passing>> {
        let (mut passing, mut parameters) = (Passing::default(), HashMap::new());
        let mut rewrite = Rewrite::new(|_: &mut Lowerer, value, role| {
            let parameter = Reg(passing.values.len() as u32);
            match (value, role) {
                (Value::Uniform(..) | Value::Const(Type::Bool, _), _) => return value,
                (Value::Reg(variable), Role::Variable) if let Some(&known) = parameters.get(&variable) => {
                    return Value::Reg(known);
                }
                (Value::Reg(variable), Role::Variable) => {
                    parameters.insert(variable, parameter);
                    passing.variables.push((variable, parameter));
                }
                _ => {}
            }
            passing.values.push(value);
            Value::Reg(parameter)
        });
        let shape = |argument: &Leaves| argument.iter().map(|leaf| rewrite.leaf(self, leaf)).collect();
        let shapes = arguments.iter().map(shape).collect::<Result<_>>()?;
        Ok((!rewrite.met_empty_slot).then_some(Passing { shapes, ..passing }))
    }

    fn emit_call(
        &mut self,
        instance: &Instance,
        body: &Body,
        mut passing: Passing,
        results: Vec<Type>,
    ) -> Result<Vec<Value>> {
        let lent = self.lend(instance, &mut passing.shapes);
        // Words that share a variant's leaf, or lie in a boxed value, may arrive as any type.
        let types = passing.values.iter().map(|&value| Leaf::Word(Value::Const(self.code.type_of(value), 0)));
        let key = (instance.clone(), [&passing.shapes[..], &[types.collect()]].concat());
        let function = match self.specialisations.get(&key) {
            Some(&function) => function,
            None => {
                let function = FunctionId(self.functions.len() as u32);
                self.functions.push(ir::Function::default());
                self.specialisations.insert(key, function);
                let (first_memory, firsts) = (self.memories.len(), &mut self.arrays.first_memories);
                let is_outermost = !firsts.contains_key(instance);
                firsts.entry(instance.clone()).or_insert(first_memory);
                let regroups = self.regroups;
                self.functions[function.index()] = self.specialise(instance, body, &passing, &results)?;
                self.steady.extend((self.regroups == regroups).then_some(function));
                self.own_memories(function, first_memory);
                if is_outermost {
                    self.arrays.first_memories.remove(instance);
                }
                function
            }
        };
        self.regroups += usize::from(!self.steady.contains(&function));
        let returned = Vec::from_iter(results.into_iter().map(|ty| self.code.function.register(ty)));
        let to =
            returned.iter().copied().chain(passing.variables.iter().map(|&(variable, _)| variable)).collect();
        let site = self.site("");
        self.call_with_proxies(Stmt::Call { to, function, arguments: passing.values, site }, &lent);
        Ok(returned.into_iter().map(Value::Reg).collect())
    }

    fn specialise(
        &mut self,
        instance: &Instance,
        body: &Body,
        passing: &Passing,
        results: &[Type],
    ) -> Result<ir::Function> {
        let mut code = Builder::default();
        let function = &mut code.function;
        function.name = self.cx.program.items[instance.member.item.0].name.to_string();
        function.parameters =
            passing.values.iter().map(|&value| function.register(self.code.type_of(value))).collect();
        let variables = Vec::from_iter(passing.variables.iter().map(|&(_, parameter)| parameter));
        function.results = results
            .iter()
            .copied()
            .chain(variables.iter().map(|&reg| function.type_of(Value::Reg(reg))))
            .collect();

        let frame =
            Frame { on_return: Some(Return::Function(self.ty(body.result), variables)), ..Frame::default() };
        let outer = (
            std::mem::replace(&mut self.code, code),
            std::mem::replace(&mut self.frame, frame),
            self.inlined,
            std::mem::take(&mut self.slots),
        );
        self.inlined = 0;
        let lowered = self.function_body(body, passing.shapes.clone());
        let code = std::mem::replace(&mut self.code, outer.0);
        (self.frame, self.inlined, self.slots) = (outer.1, outer.2, outer.3);
        lowered.map(|()| ir::Function { body: code.block, ..code.function })
    }

    fn closure(&self, ty: Ty) -> Result<Rc<Closure>> {
        let closure = match self.cx.types.head(ty) {
            Some(Head::Closure(id)) => self.cx.closures.borrow()[id].clone(),
            _ => None,
        };
        closure.ok_or_else(|| self.error("this is not a closure"))
    }

    /// A closure's value, which is a struct of what it captures.
    pub(super) fn capture(&mut self, ty: Ty) -> Flow<Leaves> {
        let (closure, mut leaves) = (self.closure(ty)?, Vec::new());
        for &Capture { local: id, by_value, .. } in &closure.captures {
            let place = self.local(id)?;
            leaves.extend(if by_value {
                self.read(&place)?
            } else {
                place.borrowed(self.cx.locals.borrow()[id.0].mutable)
            });
        }
        Ok(leaves)
    }

    pub(super) fn call_closure(&mut self, place: &Place, arguments: Vec<Leaves>) -> Flow<Leaves> {
        let (closure, mut frame) = (self.closure(place.ty)?, Frame::default());
        for (position, &Capture { local: id, by_value, .. }) in closure.captures.iter().enumerate() {
            let mut captured = self.field(place, 0, position)?;
            if !by_value {
                captured = self.through(&captured)?;
            } else if !captured.mutable && self.cx.locals.borrow()[id.0].mutable {
                // An `FnOnce` may change what it owns, though the variable that holds it is not `mut`.
                let value = self.read(&captured)?;
                captured = self.hold(value, captured.ty, true, "")?;
            }
            frame.locals.insert(id, captured);
        }
        self.inline(&closure.body, frame, arguments)
    }
}
