//! Operators, and the conversions that they make.

use naga::{
    BinaryOperator as Binary, Block, Expression, Literal, RelationalFunction, Statement, UnaryOperator,
};

use super::Lowerer;
use super::ast;
use super::expression::{Operand, Value};
use super::types::{BOOL, FLOAT, Kind, Ty, size};
use crate::error::{Error, Result};
use crate::visit::Expr;

/// A branch of at most this many harmless operations is computed whether it is taken or not.
const MAX_SPECULATED: usize = 16;

/// Whether GLSL converts `from` to `to` unasked.
pub(super) fn converts(from: &Ty, to: &Ty) -> bool {
    match (from, to) {
        (&Ty::Vector(from, count), &Ty::Vector(to, wanted)) => {
            count == wanted && (from == to || from != Kind::Bool && from < to)
        }
        _ => from == to,
    }
}

impl Lowerer<'_> {
    pub(super) fn convert(&mut self, value: Value, to: &Ty) -> Result<Expr> {
        match *to {
            _ if !converts(&value.ty, to) || *to == Ty::Void => Err(self.error(format!(
                "expected a `{}`, not a `{}`",
                self.describe(to),
                self.describe(&value.ty)
            ))),
            Ty::Vector(kind, _) => Ok(self.cast(value, kind).expr),
            _ => Ok(value.expr),
        }
    }

    /// A scalar or vector with each component converted to `kind`.
    pub(super) fn cast(&mut self, value: Value, kind: Kind) -> Value {
        let count = match value.ty {
            Ty::Vector(own, count) if own != kind => count,
            _ => return value,
        };
        let expression = match (&self.body.function.expressions[value.expr], kind) {
            (&Expression::Literal(Literal::I32(number)), Kind::Uint) => {
                Expression::Literal(Literal::U32(number as u32))
            }
            (&Expression::Literal(Literal::I32(number)), Kind::Float) => {
                Expression::Literal(Literal::F32(number as f32))
            }
            _ => Expression::As { expr: value.expr, target: kind.scalar() },
        };
        self.emit(Ty::Vector(kind, count), expression)
    }

    /// A scalar as a vector of `count`. Anything else stays as it is.
    pub(super) fn splat(&mut self, value: Value, count: u32) -> Value {
        match value.ty {
            Ty::Vector(kind, 1) if count > 1 => {
                self.emit(Ty::Vector(kind, count), Expression::Splat { size: size(count), value: value.expr })
            }
            _ => value,
        }
    }

    /// Gives scalars and vectors one type: the largest size, and the latest kind, which is `least` or later.
    pub(super) fn unify(&mut self, values: &[Value], least: Kind) -> Option<(Kind, u32, Vec<Expr>)> {
        let shapes = values
            .iter()
            .map(|value| if let Ty::Vector(kind, count) = value.ty { Some((kind, count)) } else { None });
        let shapes = shapes.collect::<Option<Vec<_>>>()?;
        let (kind, count) =
            shapes.iter().fold((least, 1), |all, shape| (all.0.max(shape.0), all.1.max(shape.1)));
        if shapes
            .iter()
            .any(|shape| (shape.0 == Kind::Bool) != (kind == Kind::Bool) || shape.1 != 1 && shape.1 != count)
        {
            return None;
        }
        let unified = values.iter().map(|value| {
            let value = self.cast(value.clone(), kind);
            self.splat(value, count).expr
        });
        Some((kind, count, unified.collect()))
    }

    pub(super) fn unary(&mut self, op: &str, value: Value) -> Result<Value> {
        let op = match (op, &value.ty, &self.body.function.expressions[value.expr]) {
            ("-", _, &Expression::Literal(Literal::I32(number))) => {
                return Ok(self.literal(Literal::I32(number.wrapping_neg())));
            }
            ("-", _, &Expression::Literal(Literal::F32(number))) => {
                return Ok(self.literal(Literal::F32(-number)));
            }
            ("+", Ty::Vector(Kind::Int | Kind::Uint | Kind::Float, _) | Ty::Matrix { .. }, _) => {
                return Ok(value);
            }
            ("-", Ty::Vector(Kind::Int | Kind::Float, _), _) => UnaryOperator::Negate,
            ("-", Ty::Vector(Kind::Uint, _) | Ty::Matrix { .. }, _) => {
                let minus_one = self.literal(Literal::I32(-1));
                return self.binary("*", value, minus_one);
            }
            ("!", &BOOL, _) => UnaryOperator::LogicalNot,
            ("~", Ty::Vector(Kind::Int | Kind::Uint, _), _) => UnaryOperator::BitwiseNot,
            _ => return Err(self.error(format!("`{op}` does not apply to a `{}`", self.describe(&value.ty)))),
        };
        Ok(self.emit(value.ty, Expression::Unary { op, expr: value.expr }))
    }

    pub(super) fn step(&mut self, op: &str, is_postfix: bool, target: &ast::Expr) -> Result<Value> {
        let target = self.operand(target)?;
        let (old, one) = (self.read(target.clone())?, self.literal(Literal::I32(1)));
        let new = self.binary(op, old.clone(), one)?;
        let new = self.assign(target, new)?;
        Ok(if is_postfix { old } else { new })
    }

    fn assign(&mut self, target: Operand, value: Value) -> Result<Value> {
        let place = self.writable(target)?;
        let value = self.convert(value, &place.ty)?;
        self.write(&place, value).map(|()| Value::new(place.ty, value))
    }

    pub(super) fn infix(&mut self, op: &str, [left, right]: &[ast::Expr; 2]) -> Result<Value> {
        match op {
            "," => self.operand(left).and_then(|_| self.value(right)),
            "&&" | "||" => {
                let condition = self.value_as(left, &BOOL)?;
                let (block, rest) = self.nested(|this| this.value_as(right, &BOOL))?;
                let (rest, settled) =
                    ((block, rest), (Block::new(), self.literal(Literal::Bool(op == "||")).expr));
                self.choose(condition, BOOL, if op == "&&" { [rest, settled] } else { [settled, rest] })
            }
            _ if let Some(op) = op.strip_suffix('=').filter(|op| !matches!(*op, "=" | "!" | "<" | ">")) => {
                let (target, mut value) = (self.operand(left)?, self.value(right)?);
                if !op.is_empty() {
                    value = self.read(target.clone()).and_then(|old| self.binary(op, old, value))?;
                }
                self.assign(target, value)
            }
            _ => self
                .value(left)
                .and_then(|left| self.value(right).and_then(|right| self.binary(op, left, right))),
        }
    }

    pub(super) fn conditional(&mut self, [condition, accept, reject]: &[ast::Expr; 3]) -> Result<Value> {
        let condition = self.value_as(condition, &BOOL)?;
        let (accept, reject) =
            (self.nested(|this| this.value(accept))?, self.nested(|this| this.value(reject))?);
        let ty = if converts(&accept.1.ty, &reject.1.ty) { reject.1.ty.clone() } else { accept.1.ty.clone() };
        if accept.1.ty == Ty::Void && reject.1.ty == Ty::Void {
            self.body.push(Statement::If { condition, accept: accept.0, reject: reject.0 });
            return Ok(self.nothing());
        }
        let mut finish = |(mut block, value): (Block, Value)| {
            let (conversion, value) = self.nested(|this| this.convert(value, &ty))?;
            block.extend_block(conversion);
            Ok::<_, Error>((block, value))
        };
        let branches = [finish(accept)?, finish(reject)?];
        self.choose(condition, ty, branches)
    }

    /// What an expression of type `void` gives.
    pub(super) fn nothing(&mut self) -> Value {
        Value { ty: Ty::Void, ..self.literal(Literal::Bool(false)) }
    }

    /// The value of the first branch if the condition holds, else of the second.
    fn choose(&mut self, condition: Expr, ty: Ty, branches: [(Block, Expr); 2]) -> Result<Value> {
        if matches!(ty, Ty::Vector(..)) && branches.iter().all(|(block, _)| self.is_harmless(block)) {
            let [accept, reject] = branches.map(|(block, value)| {
                block.span_into_iter().for_each(|(statement, _)| self.body.push(statement));
                value
            });
            return Ok(self.emit(ty, Expression::Select { condition, accept, reject }));
        }
        let pointer = self.plain(&ty).map(|handle| self.body.local(None, handle))?;
        let [accept, reject] = branches.map(|(mut block, value)| {
            block.push(Statement::Store { pointer, value }, self.body.span);
            block
        });
        self.body.push(Statement::If { condition, accept, reject });
        Ok(Value::new(ty, self.body.load(pointer)))
    }

    /// Whether the block is short, has no effect, and reads nothing that could be out of range.
    fn is_harmless(&self, block: &Block) -> bool {
        let mut count = 0;
        block.iter().all(|statement| match statement {
            Statement::Emit(range) => range.clone().all(|handle| {
                count += 1;
                count <= MAX_SPECULATED
                    && !matches!(
                        self.body.function.expressions[handle],
                        Expression::Access { .. }
                            | Expression::ImageLoad { .. }
                            | Expression::ImageSample { .. }
                    )
                    && !self.may_leave_buffer(handle)
            }),
            _ => false,
        })
    }

    /// Whether it reads a storage buffer, which may be too short even for a constant index.
    fn may_leave_buffer(&self, handle: Expr) -> bool {
        let function = &self.body.function;
        let Expression::Load { pointer } = function.expressions[handle] else { return false };
        let global =
            function.originating_global(pointer).map(|global| &self.out.module.global_variables[global]);
        global.is_some_and(|global| matches!(global.space, naga::AddressSpace::Storage { .. }))
    }

    pub(super) fn binary(&mut self, op: &str, left: Value, right: Value) -> Result<Value> {
        let types = (left.ty.clone(), right.ty.clone());
        self.try_binary(op, left, right)?.ok_or_else(|| {
            self.error(format!(
                "`{op}` does not apply to a `{}` and a `{}`",
                self.describe(&types.0),
                self.describe(&types.1)
            ))
        })
    }

    fn try_binary(&mut self, text: &str, left: Value, right: Value) -> Result<Option<Value>> {
        let op = match text {
            "==" | "!=" => {
                let equal = self.equal(left, right)?;
                return if text == "==" {
                    Ok(equal)
                } else {
                    equal.map(|equal| self.unary("!", equal)).transpose()
                };
            }
            "^^" if (&left.ty, &right.ty) == (&BOOL, &BOOL) => return self.try_binary("!=", left, right),
            "+" => Binary::Add,
            "-" => Binary::Subtract,
            "*" => Binary::Multiply,
            "/" => Binary::Divide,
            "%" => Binary::Modulo,
            "&" => Binary::And,
            "|" => Binary::InclusiveOr,
            "^" => Binary::ExclusiveOr,
            "<<" => Binary::ShiftLeft,
            ">>" => Binary::ShiftRight,
            "<" => Binary::Less,
            "<=" => Binary::LessEqual,
            ">" => Binary::Greater,
            ">=" => Binary::GreaterEqual,
            _ => return Ok(None),
        };
        if [&left.ty, &right.ty].iter().any(|ty| matches!(ty, Ty::Matrix { .. })) {
            return self.on_matrices(text, left, right);
        }
        if let Binary::ShiftLeft | Binary::ShiftRight = op {
            let (Ty::Vector(Kind::Int | Kind::Uint, count), Ty::Vector(Kind::Int | Kind::Uint, _)) =
                (&left.ty, &right.ty)
            else {
                return Ok(None);
            };
            let amount = self.cast(right, Kind::Uint);
            let right = self.splat(amount, *count).expr;
            return Ok(Some(self.emit(left.ty, Expression::Binary { op, left: left.expr, right })));
        }
        let Some((kind, count, operands)) = self.unify(&[left, right], Kind::Int) else { return Ok(None) };
        let ty = match text {
            "<" | "<=" | ">" | ">=" => Some(BOOL).filter(|_| count == 1),
            "%" | "&" | "|" | "^" if kind == Kind::Float => None,
            _ => Some(Ty::Vector(kind, count)),
        };
        Ok(ty.map(|ty| self.emit(ty, Expression::Binary { op, left: operands[0], right: operands[1] })))
    }

    fn on_matrices(&mut self, op: &str, left: Value, right: Value) -> Result<Option<Value>> {
        let (left, right) = (self.cast(left, Kind::Float), self.cast(right, Kind::Float));
        let product = match (op, &left.ty, &right.ty) {
            ("*", &Ty::Matrix { columns: inner, rows }, &Ty::Matrix { columns, rows: other })
                if inner == other =>
            {
                Ty::Matrix { columns, rows }
            }
            ("*", &Ty::Matrix { columns, rows }, &Ty::Vector(_, count)) if count == columns => {
                Ty::Vector(Kind::Float, rows)
            }
            ("*", &Ty::Vector(_, count), &Ty::Matrix { columns, rows }) if count == rows => {
                Ty::Vector(Kind::Float, columns)
            }
            ("+" | "-" | "*" | "/", ty, &FLOAT) | ("+" | "-" | "*" | "/", &FLOAT, ty) => {
                return self.by_columns(op, ty.clone(), &left, &right).map(Some);
            }
            ("+" | "-" | "/", ty, other) if ty == other => {
                return self.by_columns(op, ty.clone(), &left, &right).map(Some);
            }
            _ => return Ok(None),
        };
        Ok(Some(
            self.emit(
                product,
                Expression::Binary { op: Binary::Multiply, left: left.expr, right: right.expr },
            ),
        ))
    }

    /// Applies `op` to each column of two matrices of type `ty`, of which one may be a scalar instead.
    pub(super) fn by_columns(&mut self, op: &str, ty: Ty, left: &Value, right: &Value) -> Result<Value> {
        let (left, right) = (self.parts(left)?, self.parts(right)?);
        let pairs = left.iter().cycle().zip(right.iter().cycle()).take(left.len().max(right.len()));
        let columns = pairs
            .map(|(left, right)| Ok(self.binary(op, left.clone(), right.clone())?.expr))
            .collect::<Result<_>>()?;
        self.compose(ty, columns)
    }

    fn equal(&mut self, left: Value, right: Value) -> Result<Option<Value>> {
        if !converts(&left.ty, &right.ty) && !converts(&right.ty, &left.ty) {
            return Ok(None);
        }
        if let Some((_, count, operands)) = self.unify(&[left.clone(), right.clone()], Kind::Bool) {
            let argument = self.body.expr(Expression::Binary {
                op: Binary::Equal,
                left: operands[0],
                right: operands[1],
            });
            let all = Expression::Relational { fun: RelationalFunction::All, argument };
            return Ok(Some(if count == 1 { Value::new(BOOL, argument) } else { self.emit(BOOL, all) }));
        }
        let mut all = None;
        if self.count(&left.ty).is_some() {
            for (left, right) in self.parts(&left)?.into_iter().zip(self.parts(&right)?) {
                let Some(Value { expr: right, .. }) = self.equal(left, right)? else { return Ok(None) };
                all = Some(all.map_or(right, |left| {
                    self.body.expr(Expression::Binary { op: Binary::LogicalAnd, left, right })
                }));
            }
        }
        Ok(all.map(|all| Value::new(BOOL, all)))
    }
}
