//! The shader's own functions, and calls.

use std::rc::Rc;

use naga::{AddressSpace, Expression, FunctionResult, Handle, Statement, TypeInner};
use raywarp_compiler::shader::Body;

use super::ast::{self, Function, TypeName};
use super::expression::{Operand, Place, Value};
use super::operators::converts;
use super::types::{Kind, Ty, UINT};
use super::{Lowerer, Symbol};
use crate::error::Result;
use crate::unit::REGROUP;
use crate::visit::{Expr, argument};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    In,
    Out,
    InOut,
}

#[derive(Clone)]
pub(super) struct Overload {
    parameters: Rc<[(Ty, Mode)]>,
    result: Ty,
    /// The stub that calls to the function go to.
    pub stub: Handle<naga::Function>,
}

impl Overload {
    fn takes(&self, arguments: &[Operand], fits: impl Fn(&Ty, &Ty, Mode) -> bool) -> bool {
        self.parameters.len() == arguments.len()
            && self
                .parameters
                .iter()
                .zip(arguments)
                .all(|((ty, mode), argument)| fits(argument.ty(), ty, *mode))
    }
}

impl Lowerer<'_> {
    pub(super) fn declare_function(&mut self, function: &Function) -> Result<Overload> {
        let (result, mut parameters) = (self.resolve(&function.result)?, Vec::new());
        for ast::Declaration { qualifiers, ty, declarators } in &function.parameters {
            let mode = match (
                qualifiers.has("inout") || qualifiers.has("in") && qualifiers.has("out"),
                qualifiers.has("out"),
            ) {
                (true, _) => Mode::InOut,
                (false, true) => Mode::Out,
                (false, false) => Mode::In,
            };
            let base = self.resolve(ty)?;
            parameters.push((self.with_lengths(base, &declarators[0].lengths)?, mode));
        }

        self.body.span = function.span;
        let is_same = |known: &&Overload| {
            known.parameters.iter().map(|own| &own.0).eq(parameters.iter().map(|new| &new.0))
        };
        if let Some(known) =
            self.functions.get(&function.name).and_then(|overloads| overloads.iter().find(is_same))
        {
            let agrees = known.result == result && *known.parameters == *parameters;
            return agrees
                .then(|| known.clone())
                .ok_or_else(|| self.error("this differs from its earlier declaration"));
        }
        let stub = self.write_function(&function.name, &result, |this| {
            parameters.iter().try_for_each(|(ty, mode)| this.parameter("", ty, *mode).map(drop))
        })?;
        let overload = Overload { parameters: parameters.into(), result, stub };
        self.functions.entry(function.name.clone()).or_default().push(overload.clone());
        Ok(overload)
    }

    pub(super) fn define_function(&mut self, function: &Function, overload: &Overload) -> Result<()> {
        let Some(body) = &function.body else { return Ok(()) };
        self.body.span = function.span;
        let definition = self.write_function(&function.name, &overload.result, |this| {
            this.make_precise(this.marked.precise.contains(&function.name));
            for (declaration, (ty, mode)) in function.parameters.iter().zip(&*overload.parameters) {
                let (name, is_constant) =
                    (&declaration.declarators[0].name, declaration.qualifiers.has("const"));
                this.make_precise(declaration.qualifiers.has("precise"));
                let operand = match this.parameter(name, ty, *mode)? {
                    Operand::Value(value) if !is_constant && !ty.is_opaque() => {
                        Operand::Place(this.local(name, value.ty, Some(value.expr))?)
                    }
                    other => other,
                };
                this.define(name, Symbol::Local(operand))?;
            }
            this.scoped(|this| this.statements(body))
        })?;
        match self.out.definitions.insert(overload.stub, definition) {
            Some(_) => Err(self.error(format!("`{}` is defined twice", function.name))),
            None => Ok(()),
        }
    }

    /// Appends a function whose parameters and statements `write` gives. If it runs past its end, it returns zeros.
    pub(super) fn write_function(
        &mut self,
        name: &str,
        result: &Ty,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Handle<naga::Function>> {
        let ty = (*result != Ty::Void).then(|| self.plain(result)).transpose()?;
        let (span, outer) = (self.body.span, std::mem::replace(&mut self.body, Body::new(name)));
        (self.body.span, self.result) = (span, result.clone());
        self.body.function.result = ty.map(|ty| FunctionResult { ty, binding: None });
        let outer_precise = self.precise.take();
        let (block, ()) = self.nested(|this| {
            this.scoped(|this| {
                for name in this.marked.passed.clone() {
                    let value = this.parameter(&name["gl_".len()..], &Ty::Vector(Kind::Uint, 3), Mode::In)?;
                    this.define(&name, Symbol::Local(value))?;
                }
                write(this)
            })
        })?;
        let returns = matches!(block.last(), Some(Statement::Return { .. }));
        self.body.close(block);
        if !returns {
            let value = ty.map(|ty| self.body.expr(Expression::ZeroValue(ty)));
            self.body.push(Statement::Return { value });
        }
        let function = std::mem::replace(&mut self.body, outer).finish();
        let handle = self.out.module.functions.append(function, span);
        self.out
            .precise
            .extend(std::mem::replace(&mut self.precise, outer_precise).map(|span| (handle, span)));
        Ok(handle)
    }

    fn parameter(&mut self, name: &str, ty: &Ty, mode: Mode) -> Result<Operand> {
        let base = self.plain(ty)?;
        if mode != Mode::In {
            let pointer = self.intern(TypeInner::Pointer { base, space: AddressSpace::Function });
            return Ok(Operand::Place(Place::local(
                ty.clone(),
                argument(&mut self.body, name, pointer, None),
            )));
        }
        let (expr, mut sampler) = (argument(&mut self.body, name, base, None), None);
        if let Some(sampler_type) = ty.sampler() {
            let handle = self.plain(&sampler_type)?;
            sampler = Some(argument(&mut self.body, &format!("{name}_sampler"), handle, None));
        }
        Ok(Operand::Value(Value { ty: ty.clone(), expr, sampler }))
    }

    pub(super) fn call(&mut self, callee: &TypeName, arguments: &[ast::Expr]) -> Result<Value> {
        let (span, name) = (self.body.span, &*callee.name);
        if self.type_named(name).is_some() {
            let ty = self.resolve(callee)?;
            let arguments = arguments.iter().map(|argument| self.value(argument)).collect::<Result<_>>()?;
            self.body.span = span;
            return self.construct(ty, arguments);
        }

        if name == REGROUP && !self.functions.contains_key(name) {
            self.declare_regroup(&callee.name)?;
        }
        // An argument that some overload may write stays a place for now. The others are read in their order.
        let (overloads, mut operands) = (self.functions.get(name).cloned().unwrap_or_default(), Vec::new());
        for (position, argument) in arguments.iter().enumerate() {
            let writes =
                |overload: &Overload| overload.parameters.get(position).is_some_and(|own| own.1 != Mode::In);
            let is_place = overloads.iter().any(writes) || super::builtins::writes(name, position);
            operands.push(if is_place {
                self.operand(argument)?
            } else {
                Operand::Value(self.value(argument)?)
            });
        }
        if let Some(exact) =
            overloads.iter().find(|overload| overload.takes(&operands, |given, ty, _| given == ty))
        {
            return self.invoke(name, exact, operands);
        }
        let fits = |given: &Ty, ty: &Ty, mode| {
            (mode == Mode::Out || converts(given, ty)) && (mode == Mode::In || converts(ty, given))
        };
        let conversions = |overload: &&Overload| {
            overload.parameters.iter().zip(&operands).filter(|(own, given)| own.0 != *given.ty()).count()
        };
        let mut candidates =
            Vec::from_iter(overloads.iter().filter(|overload| overload.takes(&operands, fits)));
        candidates.sort_by_key(conversions);

        let types = Vec::from_iter(operands.iter().map(|operand| self.describe(operand.ty()))).join(", ");
        match (self.built_in(name, &operands)?, &candidates[..]) {
            (Some(value), _) => Ok(value),
            (None, [best, next, ..]) if conversions(best) == conversions(next) => {
                Err(self.error(format!("several functions `{name}` could take ({types})")))
            }
            (None, [best, ..]) => self.invoke(name, best, operands),
            (None, []) => Err(self.error(format!("there is no function `{name}({types})`"))),
        }
    }

    /// Adds `void regroup(uint key) {}`, in the midst of another function.
    fn declare_regroup(&mut self, name: &ast::Name) -> Result<()> {
        let (key, result) = (UINT, self.result.clone());
        let stub =
            self.write_function(name, &Ty::Void, |this| this.parameter("key", &key, Mode::In).map(drop))?;
        self.result = result;
        self.defined.insert(stub);
        let overload = Overload { parameters: [(key, Mode::In)].into(), result: Ty::Void, stub };
        self.functions.insert(name.clone(), vec![overload]);
        Ok(())
    }

    /// Calls `main`.
    pub(super) fn call_main(&mut self) -> Result<()> {
        let main = self
            .functions
            .get("main")
            .and_then(|overloads| overloads.iter().find(|main| main.parameters.is_empty()));
        let main = main.filter(|main| self.out.definitions.contains_key(&main.stub)).cloned();
        let main = main.ok_or_else(|| {
            crate::Error::file(self.source.path.as_ref(), "the shader has no `void main()`")
        })?;
        self.body.span = self.out.module.functions.get_span(main.stub);
        self.invoke("main", &main, Vec::new()).map(drop)
    }

    /// The arguments that every function takes before its own.
    pub(super) fn passed_arguments(&mut self) -> Result<Vec<Expr>> {
        let names = self.marked.passed.clone();
        names.iter().map(|name| self.named(name).and_then(|value| Ok(self.read(value)?.expr))).collect()
    }

    fn invoke(&mut self, name: &str, overload: &Overload, operands: Vec<Operand>) -> Result<Value> {
        if !self.defined.contains(&overload.stub) {
            return Err(self.error(format!("`{name}` is declared, but never defined")));
        }
        let (mut arguments, mut copies) = (self.passed_arguments()?, Vec::new());
        for (operand, (ty, mode)) in operands.into_iter().zip(&*overload.parameters) {
            if *mode == Mode::In {
                let value = self.read(operand)?;
                let sampler = value.sampler;
                arguments.extend([self.convert(value, ty)?].into_iter().chain(sampler));
                continue;
            }
            // An argument is copied in and out. For a whole variable that is passed only once, nothing can tell.
            let place = self.writable(operand)?;
            let is_variable = matches!(
                self.body.function.expressions[place.pointer],
                Expression::LocalVariable(_) | Expression::FunctionArgument(_)
            );
            if is_variable
                && place.swizzle.is_none()
                && place.ty == *ty
                && !arguments.contains(&place.pointer)
            {
                arguments.push(place.pointer);
                continue;
            }
            let before =
                (*mode == Mode::InOut).then(|| self.read(Operand::Place(place.clone()))).transpose()?;
            let copy = self.local("", ty.clone(), before.map(|value| value.expr))?;
            arguments.push(copy.pointer);
            copies.push((copy, place));
        }

        let result =
            (overload.result != Ty::Void).then(|| self.body.expr(Expression::CallResult(overload.stub)));
        self.body.push(Statement::Call { function: overload.stub, arguments, result });
        for (copy, place) in copies {
            let after = self.read(Operand::Place(copy)).and_then(|value| self.convert(value, &place.ty))?;
            self.write(&place, after)?;
        }
        Ok(result.map_or_else(|| self.nothing(), |result| Value::new(overload.result.clone(), result)))
    }
}
