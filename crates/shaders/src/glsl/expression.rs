//! Names, members, elements, and loads and stores.

use naga::{Expression, Literal, SwizzleComponent};

use super::ast::{self, ExprKind};
use super::layout::Form;
use super::types::{INT, Kind, Ty, UINT, size};
use super::{Lowerer, Symbol};
use crate::error::Result;
use crate::visit::Expr;

/// The most expressions in a function. Copying or comparing an array may take some for each element.
const MAX_EXPRESSIONS: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Value {
    pub ty: Ty,
    pub expr: Expr,
    /// The sampler of a combined one.
    pub sampler: Option<Expr>,
}

impl Value {
    pub fn new(ty: Ty, expr: Expr) -> Self {
        Self { ty, expr, sampler: None }
    }
}

/// Something in memory.
#[derive(Clone)]
pub(super) struct Place {
    pub ty: Ty,
    pub pointer: Expr,
    pub form: Form,
    /// If it is a swizzle: the vector's size, and the components.
    pub swizzle: Option<(u32, Vec<u32>)>,
    /// The place's name in the set of atomics, if threads share it.
    pub path: Option<String>,
    pub is_writable: bool,
}

impl Place {
    pub fn local(ty: Ty, pointer: Expr) -> Self {
        Self { ty, pointer, form: Form::Plain, swizzle: None, path: None, is_writable: true }
    }
}

#[derive(Clone)]
pub(super) enum Operand {
    Value(Value),
    Place(Place),
}

impl Operand {
    pub fn ty(&self) -> &Ty {
        match self {
            Self::Value(Value { ty, .. }) | Self::Place(Place { ty, .. }) => ty,
        }
    }
}

/// Which part of a whole.
#[derive(Clone, Copy)]
pub(super) enum Index {
    Fixed(u32),
    Computed(Expr),
}

impl Lowerer<'_> {
    /// Lowers an expression. Errors then point at it.
    pub(super) fn operand(&mut self, expr: &ast::Expr) -> Result<Operand> {
        let outer = std::mem::replace(&mut self.body.span, expr.span);
        let value = match &expr.kind {
            // A number that is too large is infinite, and naga has no such literal.
            ExprKind::Literal(Literal::F32(number)) if number.is_infinite() => {
                let bits = self.literal(Literal::U32(number.to_bits()));
                self.bitcast(bits, Kind::Float)
            }
            ExprKind::Literal(literal) => Ok(self.literal(*literal)),
            ExprKind::Unary(op, operand) => self.value(operand).and_then(|operand| self.unary(op, operand)),
            ExprKind::Step { op, is_postfix, target } => self.step(op, *is_postfix, target),
            ExprKind::Binary(op, operands) => self.infix(op, operands),
            ExprKind::Conditional(parts) => self.conditional(parts),
            ExprKind::Length(array) => self.operand(array).and_then(|array| self.length(&array)),
            ExprKind::Call(callee, arguments) => self.call(callee, arguments),
            ExprKind::List(_) => Err(self.error("a list in braces can only initialise a variable")),
            _ => {
                let operand = self.reference(&expr.kind)?;
                self.body.span = outer;
                return Ok(operand);
            }
        }?;
        self.body.span = outer;
        Ok(Operand::Value(value))
    }

    fn reference(&mut self, kind: &ExprKind) -> Result<Operand> {
        if let ExprKind::Field(_, name) | ExprKind::Name(name) = kind {
            self.make_precise(self.marked.precise.contains(name));
        }
        match kind {
            ExprKind::Index(parts) => {
                let (whole, index) = (self.operand(&parts[0])?, self.value(&parts[1])?);
                self.index(whole, index)
            }
            ExprKind::Field(whole, name) => self.operand(whole).and_then(|whole| self.field(whole, name)),
            ExprKind::Name(name) => self.named(name),
            _ => Err(self.error("this is not a variable")),
        }
    }

    pub(super) fn value(&mut self, expr: &ast::Expr) -> Result<Value> {
        let operand = self.operand(expr)?;
        let outer = std::mem::replace(&mut self.body.span, expr.span);
        let value = self.read(operand)?;
        self.body.span = outer;
        Ok(value)
    }

    /// The value of `expr`, implicitly converted to `ty`.
    pub(super) fn value_as(&mut self, expr: &ast::Expr, ty: &Ty) -> Result<Expr> {
        let value = self.value(expr)?;
        let outer = std::mem::replace(&mut self.body.span, expr.span);
        let converted = self.convert(value, ty)?;
        self.body.span = outer;
        Ok(converted)
    }

    pub(super) fn writable(&self, operand: Operand) -> Result<Place> {
        match operand {
            Operand::Place(place) if place.is_writable => Ok(place),
            _ => Err(self.error("this assigns to something that cannot be changed")),
        }
    }

    pub(super) fn literal(&mut self, literal: Literal) -> Value {
        let kind = match literal {
            Literal::Bool(_) => Kind::Bool,
            Literal::I32(_) => Kind::Int,
            Literal::U32(_) => Kind::Uint,
            _ => Kind::Float,
        };
        self.emit(Ty::Vector(kind, 1), Expression::Literal(literal))
    }

    pub(super) fn emit(&mut self, ty: Ty, expression: Expression) -> Value {
        Value::new(ty, self.body.expr(expression))
    }

    pub(super) fn compose(&mut self, ty: Ty, components: Vec<Expr>) -> Result<Value> {
        let handle = self.plain(&ty)?;
        Ok(self.emit(ty, Expression::Compose { ty: handle, components }))
    }

    pub(super) fn named(&mut self, name: &ast::Name) -> Result<Operand> {
        Ok(match self.symbols.lookup(name).cloned() {
            Some(Symbol::Local(operand)) => operand,
            Some(Symbol::Constant(ty, expression)) => Operand::Value(self.emit(ty, expression)),
            Some(Symbol::Global(global)) => self.global(global),
            Some(Symbol::Struct(_)) => return Err(self.error(format!("`{name}` is a type, not a value"))),
            None => return self.built_in_variable(name),
        })
    }

    fn index(&mut self, mut whole: Operand, index: Value) -> Result<Operand> {
        if !matches!(whole.ty(), Ty::Vector(_, 2..) | Ty::Matrix { .. } | Ty::Array(..)) {
            return Err(self.error(format!("a `{}` cannot be indexed", self.describe(whole.ty()))));
        }
        let fixed = match (&index.ty, &self.body.function.expressions[index.expr]) {
            (_, &Expression::Literal(Literal::I32(index))) => Some(index as u32),
            (_, &Expression::Literal(Literal::U32(index))) => Some(index),
            (&INT | &UINT, _) => None,
            (other, _) => {
                return Err(
                    self.error(format!("an index must be an integer, not a `{}`", self.describe(other)))
                );
            }
        };
        if fixed.is_some_and(|index| index >= self.count(whole.ty()).unwrap_or(i32::MAX as u32)) {
            return Err(self.error(format!("this index is outside the `{}`", self.describe(whole.ty()))));
        }
        let mut index = fixed.map_or(Index::Computed(index.expr), Index::Fixed);
        // An index into a swizzle chooses among the components of the whole vector.
        if let Operand::Place(Place { ty: Ty::Vector(_, size), swizzle, .. }) = &mut whole
            && let Some((count, components)) = swizzle.take()
        {
            let choices = Vec::from_iter(components.iter().map(|&at| self.literal(Literal::U32(at))));
            let choices = self.vector(&choices)?;
            (index, *size) = (Index::Computed(self.part_of_value(&choices, index).expr), count);
        }
        Ok(match whole {
            Operand::Value(value) => Operand::Value(self.part_of_value(&value, index)),
            Operand::Place(place) => Operand::Place(self.part_of_place(&place, index)),
        })
    }

    fn access(&mut self, base: Expr, index: Index) -> Expr {
        match index {
            Index::Fixed(index) => self.body.member(base, index),
            Index::Computed(index) => self.body.expr(Expression::Access { base, index }),
        }
    }

    pub(super) fn part_of_value(&mut self, whole: &Value, index: Index) -> Value {
        let position = if let Index::Fixed(position) = index { position } else { 0 };
        Value::new(self.part_type(&whole.ty, position), self.access(whole.expr, index))
    }

    /// The components, columns, elements or members of a value. A scalar is its own.
    pub(super) fn parts(&mut self, whole: &Value) -> Result<Vec<Value>> {
        let Some(count) = self.count(&whole.ty) else { return Ok(vec![whole.clone()]) };
        (0..count)
            .map(|position| self.check_budget().map(|()| self.part_of_value(whole, Index::Fixed(position))))
            .collect()
    }

    pub(super) fn part_of_place(&mut self, whole: &Place, index: Index) -> Place {
        let position = if let Index::Fixed(position) = index { position } else { 0 };
        let (pointer, form) = match &whole.form {
            Form::Elements { element, is_padded } => {
                let pointer = self.access(whole.pointer, index);
                (if *is_padded { self.body.member(pointer, 0) } else { pointer }, (**element).clone())
            }
            Form::Members(members) => {
                let (padded_position, form) = members[position as usize].clone();
                (self.body.member(whole.pointer, padded_position), form)
            }
            form => (self.access(whole.pointer, index), form.clone()),
        };
        let path = whole.path.as_ref().and_then(|path| match whole.ty {
            Ty::Struct(index) => {
                Some(format!("{path}.{}", self.structs[index].members[position as usize].name))
            }
            Ty::Array(..) => Some(path.clone()),
            _ => None,
        });
        Place {
            ty: self.part_type(&whole.ty, position),
            pointer,
            form,
            swizzle: None,
            path,
            is_writable: whole.is_writable,
        }
    }

    fn field(&mut self, whole: Operand, name: &str) -> Result<Operand> {
        let components = match *whole.ty() {
            Ty::Struct(index) => self.structs[index]
                .members
                .iter()
                .position(|member| *member.name == *name)
                .map(|position| vec![position as u32]),
            Ty::Vector(_, count) if name.len() <= 4 => ["xyzw", "rgba", "stpq"].iter().find_map(|letters| {
                name.chars()
                    .map(|letter| letters[..count as usize].find(letter).map(|component| component as u32))
                    .collect()
            }),
            _ => None,
        };
        let mut components = components
            .ok_or_else(|| self.error(format!("a `{}` has no member `{name}`", self.describe(whole.ty()))))?;
        let (kind, count) =
            if let Ty::Vector(kind, count) = *whole.ty() { (kind, count) } else { (Kind::Float, 0) };
        Ok(match whole {
            _ if count == 1 && components.len() == 1 => whole,
            Operand::Place(mut place) if count != 1 => {
                let (count, outer) = place.swizzle.take().unwrap_or((count, Vec::new()));
                components.iter_mut().for_each(|component| {
                    *component = outer.get(*component as usize).copied().unwrap_or(*component)
                });
                Operand::Place(match components[..] {
                    [position] => self.part_of_place(&place, Index::Fixed(position)),
                    _ => Place {
                        ty: Ty::Vector(kind, components.len() as u32),
                        swizzle: Some((count, components)),
                        ..place
                    },
                })
            }
            _ => {
                let value = self.read(whole)?;
                Operand::Value(self.swizzle(value, &components))
            }
        })
    }

    /// The given components of a vector, or one member of a struct.
    pub(super) fn swizzle(&mut self, whole: Value, components: &[u32]) -> Value {
        let count = components.len() as u32;
        match whole.ty {
            Ty::Vector(_, 1) => self.splat(whole, count),
            Ty::Vector(kind, _) if count > 1 => {
                let pattern = [0, 1, 2, 3]
                    .map(|at| SwizzleComponent::from_index(components.get(at).copied().unwrap_or(0)));
                self.emit(
                    Ty::Vector(kind, count),
                    Expression::Swizzle { size: size(count), vector: whole.expr, pattern },
                )
            }
            _ => self.part_of_value(&whole, Index::Fixed(components[0])),
        }
    }

    fn length(&mut self, array: &Operand) -> Result<Value> {
        match (array, self.count(array.ty())) {
            (Operand::Place(Place { ty: Ty::Array(..), pointer, .. }), None) => {
                let length = self.emit(UINT, Expression::ArrayLength(*pointer));
                Ok(self.cast(length, Kind::Int))
            }
            (_, Some(count)) if !matches!(array.ty(), Ty::Struct(_)) => {
                Ok(self.literal(Literal::I32(count as i32)))
            }
            _ => Err(self.error(format!("a `{}` has no length", self.describe(array.ty())))),
        }
    }

    pub(super) fn read(&mut self, operand: Operand) -> Result<Value> {
        let mut place = match operand {
            Operand::Value(value) => return Ok(value),
            Operand::Place(place) => place,
        };
        self.check_budget()?;
        match (place.swizzle.take(), &place.form, &place.ty) {
            (Some((count, components)), _, &Ty::Vector(kind, _)) => {
                let vector = self.read(Operand::Place(Place { ty: Ty::Vector(kind, count), ..place }))?;
                Ok(self.swizzle(vector, &components))
            }
            (.., Ty::Array(_, None)) => Err(self.error("an array of unknown length can only be indexed")),
            (_, Form::Plain | Form::Atomic, _) => Ok(Value::new(place.ty, self.body.load(place.pointer))),
            (_, Form::Words, _) => Ok(Value::new(place.ty, {
                let words = self.body.load(place.pointer);
                self.body.expr(Expression::As { expr: words, target: naga::Scalar::BOOL })
            })),
            _ => {
                let mut components = Vec::new();
                for position in 0..self.count(&place.ty).unwrap_or(0) {
                    let part = self.part_of_place(&place, Index::Fixed(position));
                    components.push(self.read(Operand::Place(part))?.expr);
                }
                self.compose(place.ty, components)
            }
        }
    }

    /// Stores a value of the place's type.
    pub(super) fn write(&mut self, place: &Place, value: Expr) -> Result<()> {
        let value = Value::new(place.ty.clone(), value);
        match (&place.swizzle, &place.form) {
            (None, Form::Plain | Form::Atomic) => self.body.store(place.pointer, value.expr),
            (None, Form::Words) => {
                let words = self.cast(value, Kind::Uint);
                self.body.store(place.pointer, words.expr);
            }
            _ if matches!(place.ty, Ty::Array(_, None)) => {
                return Err(self.error("an array of unknown length can only be indexed"));
            }
            (swizzle, _) => {
                for (part, position) in self.parts(&value)?.into_iter().zip(0..) {
                    let position =
                        swizzle.as_ref().map_or(position, |(_, components)| components[position as usize]);
                    let target = self.part_of_place(place, Index::Fixed(position));
                    self.write(&target, part.expr)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn check_budget(&self) -> Result<()> {
        match self.body.function.expressions.len() > MAX_EXPRESSIONS {
            true => {
                Err(self
                    .error(format!("this function is too large: it has over {MAX_EXPRESSIONS} operations")))
            }
            false => Ok(()),
        }
    }
}
