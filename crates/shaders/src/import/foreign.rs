//! What the IR does not model, carried through it and written back into the module.

use std::rc::Rc;

use naga::proc::TypeResolution;
use naga::{Expression, GlobalVariable, Handle, Literal, Module, Span, Statement};
use raywarp_compiler::ir::{Stmt, Value};
use raywarp_compiler::shader::{Body, Host};

use super::place::values;
use super::{Importer, Item, Root, Shape};
use crate::error::Result;
use crate::visit::{Expr, operands, statement_operands};

/// What a foreign operation does with its inputs.
pub(super) enum Action {
    Load,
    Store,
    /// Keeps a value as the result of the function.
    Result,
    /// Evaluates an expression, with the inputs in the place of its operands.
    Expression(Expression),
    /// Runs a statement, with the inputs in the place of its operands. The expression is the statement's result.
    Statement(Statement, Option<Expression>),
}

/// How an input is put together from the operation's scalar operands.
enum Input {
    Value(Rc<Shape>),
    /// A pointer to a copy of the value, whose contents afterwards are further results.
    Copied(Rc<Shape>),
    /// A part of something in the module. Each step that is `None` takes its index from the operands.
    Place {
        origin: Expression,
        is_pointer: bool,
        steps: Vec<Option<u32>>,
    },
}

pub(crate) struct Foreign {
    action: Action,
    inputs: Vec<Input>,
    result: Option<Rc<Shape>>,
    span: Span,
}

impl Importer<'_> {
    /// Appends a foreign operation on items of the given shapes, and returns its result.
    pub(super) fn call_foreign(
        &mut self,
        action: Action,
        items: &[(Item, Rc<Shape>)],
        result: Option<Rc<Shape>>,
        pure: bool,
    ) -> Result<Rc<[Value]>> {
        let own = result.as_ref().map_or(Ok(Vec::new()), |shape| self.registers(shape))?;
        let (mut inputs, mut operands, mut to, mut copies) =
            (Vec::new(), Vec::new(), own.clone(), Vec::new());
        for (item, shape) in items {
            inputs.push(match item {
                Item::Value(value) => {
                    operands.extend(value.iter());
                    Input::Value(shape.clone())
                }
                Item::Place(place) => match self.variables[place.variable].clone().root {
                    Root::Foreign { ref origin, is_pointer, .. } => {
                        operands.extend(place.steps.iter().filter(|step| step.constant().is_none()));
                        let steps = place.steps.iter().map(|step| step.constant()).collect();
                        Input::Place { origin: origin.clone(), is_pointer, steps }
                    }
                    _ => {
                        operands.extend(self.load(place)?.iter());
                        let after = self.registers(&place.shape)?;
                        to.extend(&after);
                        copies.push((place, values(&after)));
                        Input::Copied(place.shape.clone())
                    }
                },
            });
        }
        let operation = raywarp_compiler::ir::Operation::Host(self.foreign.len() as u32);
        self.code.block.push(Stmt::Foreign { to, operation, operands, pure });
        self.foreign.push(Foreign { action, inputs, result, span: self.span });
        copies.into_iter().try_for_each(|(place, value)| self.store(place, &value))?;
        Ok(values(&own))
    }

    pub(super) fn foreign_expression(&mut self, handle: Expr, what: &str, pure: bool) -> Result<Rc<[Value]>> {
        let mut expression = self.frame.expressions[handle].clone();
        let operands = operands(&mut expression).filter(|_| self.is_embedded());
        let items = self.items(operands.ok_or_else(|| self.unsupported(what))?)?;
        let shape = self.shape_of(handle);
        self.call_foreign(Action::Expression(expression), &items, Some(shape), pure)
    }

    pub(super) fn foreign_statement(&mut self, statement: &Statement, what: &str, pure: bool) -> Result<()> {
        let mut statement = statement.clone();
        let parts = statement_operands(&mut statement).filter(|_| self.is_embedded());
        let (operands, result) = parts.ok_or_else(|| self.unsupported(what))?;
        let (items, result) = (self.items(operands)?, result.copied());
        let shape = result.map(|result| self.shape_of(result));
        let action =
            Action::Statement(statement, result.map(|result| self.frame.expressions[result].clone()));
        let value = self.call_foreign(action, &items, shape, pure)?;
        self.frame.items.extend(result.map(|result| (result, Item::Value(value))));
        Ok(())
    }

    fn items(&mut self, operands: Vec<&mut Expr>) -> Result<Vec<(Item, Rc<Shape>)>> {
        operands.into_iter().map(|&mut operand| Ok((self.item(operand)?, self.shape_of(operand)))).collect()
    }
}

/// Gives the buffer that reports an overflow.
type Status<'a> = &'a mut dyn FnMut(&mut Module) -> Handle<GlobalVariable>;

/// Writes foreign operations into the module that they came from.
pub(crate) struct Exporter<'a> {
    operations: &'a [Foreign],
    /// The type of the function's result, and the variable that holds it once there is one.
    result: Option<(Handle<naga::Type>, Option<Expr>)>,
    status: Option<Status<'a>>,
}

impl<'a> Exporter<'a> {
    pub fn new(
        operations: &'a [Foreign],
        result: Option<Handle<naga::Type>>,
        status: Option<Status<'a>>,
    ) -> Self {
        Self { operations, result: result.map(|ty| (ty, None)), status }
    }

    fn result(&mut self, body: &mut Body) -> Option<Expr> {
        let (ty, variable) = self.result.as_mut()?;
        Some(*variable.get_or_insert_with(|| body.local(Some("result".to_owned()), *ty)))
    }
}

impl Host for Exporter<'_> {
    fn foreign(
        &mut self,
        module: &mut Module,
        body: &mut Body,
        operation: u32,
        scalars: &[Expr],
    ) -> Vec<Expr> {
        let Foreign { action, inputs, result, span } = &self.operations[operation as usize];
        let scalars = &mut scalars.iter().copied();
        body.span = *span;
        let built = Vec::from_iter(inputs.iter().map(|input| input.build(module, body, scalars)));
        let substitute =
            |operands: Vec<&mut Expr>| operands.into_iter().zip(&built).for_each(|(old, new)| *old = *new);
        let value = match action {
            Action::Load if matches!(inputs[0], Input::Place { is_pointer: true, .. }) => {
                Some(body.load(built[0]))
            }
            Action::Load => Some(built[0]),
            Action::Store | Action::Result => {
                let pointer = if let Action::Store = action { Some(built[0]) } else { self.result(body) };
                pointer
                    .zip(built.last())
                    .into_iter()
                    .for_each(|(pointer, &value)| body.store(pointer, value));
                None
            }
            Action::Expression(expression) => {
                let mut expression = expression.clone();
                substitute(operands(&mut expression).unwrap_or_default());
                Some(body.expr(expression))
            }
            Action::Statement(statement, result) => {
                let (mut statement, result) =
                    (statement.clone(), result.clone().map(|result| body.expr(result)));
                let (operands, old_result) = statement_operands(&mut statement).unwrap_or_default();
                substitute(operands);
                old_result.zip(result).into_iter().for_each(|(old, new)| *old = new);
                body.push(statement);
                result
            }
        };

        let mut results = Vec::new();
        if let Some((value, shape)) = value.zip(result.as_ref()) {
            take_apart(body, value, shape, &mut results);
        }
        for (input, &pointer) in inputs.iter().zip(&built) {
            if let Input::Copied(shape) = input {
                let value = body.load(pointer);
                take_apart(body, value, shape, &mut results);
            }
        }
        results
    }

    fn leave(&mut self, module: &mut Module, body: &mut Body, failed: Option<Expr>) {
        if let Some((condition, status)) = failed.zip(self.status.as_mut()) {
            let outer = body.open();
            let status = body.expr(Expression::GlobalVariable(status(module)));
            let (first_word, one) = (body.member(status, 0), body.expr(Expression::Literal(Literal::U32(1))));
            body.store(first_word, one);
            let accept = body.close(outer);
            body.push(Statement::If { condition, accept, reject: naga::Block::new() });
        }
        let value = self.result(body).map(|variable| body.load(variable));
        body.push(Statement::Return { value });
    }
}

impl Input {
    fn build(&self, module: &mut Module, body: &mut Body, scalars: &mut dyn Iterator<Item = Expr>) -> Expr {
        match self {
            Self::Value(shape) => put_together(module, body, shape, scalars),
            Self::Copied(shape) => {
                let (value, pointer) =
                    (put_together(module, body, shape, scalars), body.local(None, handle(module, shape)));
                body.store(pointer, value);
                pointer
            }
            Self::Place { origin, steps, .. } => {
                steps.iter().fold(body.expr(origin.clone()), |base, step| match *step {
                    Some(index) => body.member(base, index),
                    None => body.expr(Expression::Access { base, index: next(scalars) }),
                })
            }
        }
    }
}

fn next(scalars: &mut dyn Iterator<Item = Expr>) -> Expr {
    scalars.next().expect("passes keep the operands of a foreign operation")
}

fn handle(module: &mut Module, shape: &Shape) -> Handle<naga::Type> {
    match &shape.ty {
        TypeResolution::Handle(handle) => *handle,
        TypeResolution::Value(inner) => {
            module.types.insert(naga::Type { name: None, inner: inner.clone() }, Span::UNDEFINED)
        }
    }
}

fn put_together(
    module: &mut Module,
    body: &mut Body,
    shape: &Rc<Shape>,
    scalars: &mut dyn Iterator<Item = Expr>,
) -> Expr {
    let parts = (0..shape.count().unwrap_or(0)).map(|index| shape.part(index, false).0);
    let components = Vec::from_iter(parts.map(|part| put_together(module, body, part, scalars)));
    match components.is_empty() {
        true => next(scalars),
        false => body.expr(Expression::Compose { ty: handle(module, shape), components }),
    }
}

fn take_apart(body: &mut Body, value: Expr, shape: &Rc<Shape>, scalars: &mut Vec<Expr>) {
    let count = shape.count().unwrap_or(0);
    if count == 0 {
        scalars.push(value);
    }
    for index in 0..count {
        let part = body.member(value, index);
        take_apart(body, part, shape.part(index, false).0, scalars);
    }
}
