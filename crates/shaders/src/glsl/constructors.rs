//! Constructors and initialisers.

use naga::Literal;

use super::Lowerer;
use super::ast::{self, ExprKind};
use super::expression::Value;
use super::types::{Kind, Ty};
use crate::error::Result;

impl Lowerer<'_> {
    /// The value that initialises a variable of type `ty`. It settles the lengths that `ty` leaves open.
    pub(super) fn initialiser(&mut self, ty: &Ty, init: &ast::Expr) -> Result<Value> {
        self.body.span = init.span;
        let value = match &init.kind {
            ExprKind::List(items) => {
                let parts = items
                    .iter()
                    .zip(0..)
                    .map(|(item, position)| self.initialiser(&self.part_type(ty, position), item));
                let parts = parts.collect::<Result<_>>()?;
                self.body.span = init.span;
                self.aggregate(ty, parts)?
            }
            _ => self.value(init)?,
        };
        let ty = settle(ty, &value.ty);
        Ok(Value::new(ty.clone(), self.convert(value, &ty)?))
    }

    pub(super) fn construct(&mut self, ty: Ty, arguments: Vec<Value>) -> Result<Value> {
        match (&ty, &arguments[..]) {
            (Ty::Array(..) | Ty::Struct(_), _) => self.aggregate(&ty, arguments),
            (&Ty::Combined(image), [texture, Value { ty: Ty::Sampler { .. }, expr: sampler, .. }])
                if texture.ty == Ty::Image(image) =>
            {
                Ok(Value { ty, expr: texture.expr, sampler: Some(*sampler) })
            }
            (&Ty::Vector(kind, count), [only @ Value { ty: Ty::Vector(_, own), .. }])
                if *own == 1 || *own == count =>
            {
                let converted = self.cast(only.clone(), kind);
                Ok(self.splat(converted, count))
            }
            (&Ty::Vector(kind, count), _) => {
                let scalars = self.scalars(&ty, &arguments, kind, count)?;
                self.vector(&scalars)
            }
            (&Ty::Matrix { columns, rows }, _) => {
                let scalars = match &arguments[..] {
                    [only @ Value { ty: Ty::Vector(_, 1) | Ty::Matrix { .. }, .. }] => {
                        self.resized(only, columns, rows)?
                    }
                    _ => self.scalars(&ty, &arguments, Kind::Float, columns * rows)?,
                };
                let columns = scalars
                    .chunks(rows as usize)
                    .map(|column| Ok(self.vector(column)?.expr))
                    .collect::<Result<_>>()?;
                self.compose(ty, columns)
            }
            _ => Err(self.error(format!("a `{}` cannot be made from these", self.describe(&ty)))),
        }
    }

    /// A value made of exactly these components, columns, elements or members.
    fn aggregate(&mut self, ty: &Ty, parts: Vec<Value>) -> Result<Value> {
        let given = parts.len() as u32;
        let ty = parts
            .first()
            .map_or(ty.clone(), |first| settle(ty, &Ty::Array(first.ty.clone().into(), Some(given))));
        if self.count(&ty) != Some(given) {
            return Err(self.error(format!("a `{}` is not made of {given} values", self.describe(&ty))));
        }
        let parts = parts
            .into_iter()
            .zip(0..)
            .map(|(part, position)| self.convert(part, &self.part_type(&ty, position)));
        let parts = parts.collect::<Result<_>>()?;
        self.compose(ty, parts)
    }

    /// A vector of these scalars, or the only one.
    pub(super) fn vector(&mut self, scalars: &[Value]) -> Result<Value> {
        match scalars {
            [Value { ty: Ty::Vector(kind, _), .. }, _, ..] => self.compose(
                Ty::Vector(*kind, scalars.len() as u32),
                scalars.iter().map(|scalar| scalar.expr).collect(),
            ),
            _ => scalars.first().cloned().ok_or_else(|| self.error("this has no components")),
        }
    }

    /// The first `count` components of the arguments to the constructor of `ty`.
    fn scalars(&mut self, ty: &Ty, arguments: &[Value], kind: Kind, count: u32) -> Result<Vec<Value>> {
        let mut scalars = Vec::new();
        for argument in arguments {
            if scalars.len() >= count as usize || !matches!(argument.ty, Ty::Vector(..) | Ty::Matrix { .. }) {
                return Err(self.error(format!(
                    "a `{}` has no use for this `{}`",
                    self.describe(ty),
                    self.describe(&argument.ty)
                )));
            }
            for part in self.parts(argument)? {
                scalars.append(&mut self.parts(&part)?);
            }
        }
        if scalars.len() < count as usize {
            return Err(self.error(format!(
                "a `{}` needs {count} components, not {}",
                self.describe(ty),
                scalars.len()
            )));
        }
        Ok(scalars.into_iter().take(count as usize).map(|scalar| self.cast(scalar, kind)).collect())
    }

    /// The components of a matrix with a scalar on its diagonal, or with another matrix in the identity's corner.
    fn resized(&mut self, value: &Value, columns: u32, rows: u32) -> Result<Vec<Value>> {
        let (zero, mut diagonal, mut corner) =
            (self.literal(Literal::F32(0.0)), self.cast(value.clone(), Kind::Float), Vec::new());
        if let Ty::Matrix { .. } = value.ty {
            diagonal = self.literal(Literal::F32(1.0));
            corner = self.parts(value)?.iter().map(|column| self.parts(column)).collect::<Result<_>>()?;
        }
        let cells = (0..columns as usize).flat_map(|column| (0..rows as usize).map(move |row| (column, row)));
        Ok(Vec::from_iter(cells.map(|(column, row)| {
            let given = corner.get(column).and_then(|column| column.get(row));
            given.unwrap_or(if column == row { &diagonal } else { &zero }).clone()
        })))
    }
}

/// `ty`, with its open lengths taken from `actual`.
fn settle(ty: &Ty, actual: &Ty) -> Ty {
    match (ty, actual) {
        (Ty::Array(element, count), Ty::Array(other, length)) => {
            Ty::Array(settle(element, other).into(), count.or(*length))
        }
        _ => ty.clone(),
    }
}
