//! The built-in functions. Each lowering gives `None` for arguments that it does not take.

use naga::{
    AtomicFunction, Barrier, BinaryOperator as Binary, DerivativeAxis, DerivativeControl, Expression,
    ImageClass, Literal, MathFunction as Math, PredeclaredType, RelationalFunction, ShaderStage, Statement,
    TypeInner, UnaryOperator,
};

use super::Lowerer;
use super::expression::{Operand, Value};
use super::layout::Form;
use super::operators::converts;
use super::types::{BOOL, FLOAT, INT, Kind, Ty, UINT, size};
use crate::Format;
use crate::error::Result;
use crate::visit::Expr;

/// The functions that treat each component alike. Each has its number of arguments, and the earliest kind that it
/// takes.
const COMPONENTWISE: [(&str, Math, usize, Kind); 38] = {
    use Kind::{Float, Int};
    [
        ("abs", Math::Abs, 1, Int),
        ("sign", Math::Sign, 1, Int),
        ("min", Math::Min, 2, Int),
        ("max", Math::Max, 2, Int),
        ("clamp", Math::Clamp, 3, Int),
        ("bitfieldReverse", Math::ReverseBits, 1, Int),
        ("radians", Math::Radians, 1, Float),
        ("degrees", Math::Degrees, 1, Float),
        ("sin", Math::Sin, 1, Float),
        ("cos", Math::Cos, 1, Float),
        ("tan", Math::Tan, 1, Float),
        ("asin", Math::Asin, 1, Float),
        ("acos", Math::Acos, 1, Float),
        ("atan", Math::Atan, 1, Float),
        ("atan", Math::Atan2, 2, Float),
        ("sinh", Math::Sinh, 1, Float),
        ("cosh", Math::Cosh, 1, Float),
        ("tanh", Math::Tanh, 1, Float),
        ("asinh", Math::Asinh, 1, Float),
        ("acosh", Math::Acosh, 1, Float),
        ("atanh", Math::Atanh, 1, Float),
        ("pow", Math::Pow, 2, Float),
        ("exp", Math::Exp, 1, Float),
        ("log", Math::Log, 1, Float),
        ("exp2", Math::Exp2, 1, Float),
        ("log2", Math::Log2, 1, Float),
        ("sqrt", Math::Sqrt, 1, Float),
        ("inversesqrt", Math::InverseSqrt, 1, Float),
        ("floor", Math::Floor, 1, Float),
        ("ceil", Math::Ceil, 1, Float),
        ("trunc", Math::Trunc, 1, Float),
        ("round", Math::Round, 1, Float),
        ("roundEven", Math::Round, 1, Float),
        ("fract", Math::Fract, 1, Float),
        ("mix", Math::Mix, 3, Float),
        ("step", Math::Step, 2, Float),
        ("smoothstep", Math::SmoothStep, 3, Float),
        ("fma", Math::Fma, 3, Float),
    ]
};

/// The ends of the names of the functions that pack floats into a word and unpack them, and how many floats.
const PACKINGS: [(&str, Math, Math, u32); 5] = [
    ("Unorm2x16", Math::Pack2x16unorm, Math::Unpack2x16unorm, 2),
    ("Snorm2x16", Math::Pack2x16snorm, Math::Unpack2x16snorm, 2),
    ("Half2x16", Math::Pack2x16float, Math::Unpack2x16float, 2),
    ("Unorm4x8", Math::Pack4x8unorm, Math::Unpack4x8unorm, 4),
    ("Snorm4x8", Math::Pack4x8snorm, Math::Unpack4x8snorm, 4),
];

/// Whether the built-in function `name` writes its argument at `position`.
pub(super) fn writes(name: &str, position: usize) -> bool {
    name.starts_with("atomic") && position == 0 || matches!((name, position), ("modf" | "frexp", 1))
}

impl Lowerer<'_> {
    pub(super) fn built_in(&mut self, name: &str, operands: &[Operand]) -> Result<Option<Value>> {
        if let (Some(op), [cell, rest @ ..]) = (name.strip_prefix("atomic"), operands) {
            return self.atomic(op, cell, rest);
        }
        if let ("modf" | "frexp", [Operand::Value(number), out]) = (name, operands) {
            return self.split(name == "modf", number, out);
        }
        let values = operands.iter().map(|operand| self.read(operand.clone())).collect::<Result<Vec<_>>>()?;
        match &values[..] {
            [] => Ok(self.barrier(name)),
            [first, rest @ ..] if first.ty.is_opaque() => self.texture_function(name, first, rest),
            [Value { ty: Ty::Matrix { .. }, .. }, ..] => self.on_matrix(name, &values),
            _ if let Some(value) = self.on_bits(name, &values).or_else(|| self.relational(name, &values)) => {
                Ok(Some(value))
            }
            _ if let Some(&(_, fun, _, least)) =
                COMPONENTWISE.iter().find(|known| (known.0, known.2) == (name, values.len())) =>
            {
                Ok(self
                    .unify(&values, least)
                    .map(|(kind, count, arguments)| self.math(Ty::Vector(kind, count), fun, &arguments)))
            }
            _ => self.on_floats(name, &values),
        }
    }

    fn math(&mut self, ty: Ty, fun: Math, arguments: &[Expr]) -> Value {
        let [arg1, arg2, arg3] = [1, 2, 3].map(|position| arguments.get(position).copied());
        self.emit(ty, Expression::Math { fun, arg: arguments[0], arg1, arg2, arg3 })
    }

    fn barrier(&mut self, name: &str) -> Option<Value> {
        self.body.push(match name {
            "barrier" => Statement::ControlBarrier(Barrier::WORK_GROUP),
            "memoryBarrierShared" => Statement::MemoryBarrier(Barrier::WORK_GROUP),
            "memoryBarrierBuffer" => Statement::MemoryBarrier(Barrier::STORAGE),
            "memoryBarrierImage" => Statement::MemoryBarrier(Barrier::TEXTURE),
            "memoryBarrier" | "groupMemoryBarrier" => {
                let is_image = |(_, ty): (_, &naga::Type)| {
                    matches!(ty.inner, TypeInner::Image { class: ImageClass::Storage { .. }, .. })
                };
                let mut kinds = Barrier::STORAGE | Barrier::WORK_GROUP;
                kinds.set(Barrier::TEXTURE, self.out.module.types.iter().any(is_image));
                Statement::MemoryBarrier(kinds)
            }
            _ => return None,
        });
        Some(self.nothing())
    }

    fn on_floats(&mut self, name: &str, values: &[Value]) -> Result<Option<Value>> {
        if let (
            "outerProduct",
            [
                column @ Value { ty: Ty::Vector(_, rows @ 2..), .. },
                row @ Value { ty: Ty::Vector(_, 2..), .. },
            ],
        ) = (name, values)
        {
            let row = self.cast(row.clone(), Kind::Float);
            let columns = self
                .parts(&row)?
                .into_iter()
                .map(|scale| Ok(self.binary("*", column.clone(), scale)?.expr))
                .collect::<Result<Vec<_>>>()?;
            return self
                .compose(Ty::Matrix { columns: columns.len() as u32, rows: *rows }, columns)
                .map(Some);
        }
        let Some((_, count, arguments)) = self.unify(values, Kind::Float) else { return Ok(None) };
        let (ty, argument) = (Ty::Vector(Kind::Float, count), |position: usize| {
            Value::new(Ty::Vector(Kind::Float, count), arguments[position])
        });
        Ok(Some(match (name, values.len(), count) {
            ("length", 1, _) => self.math(FLOAT, Math::Length, &arguments),
            ("distance", 2, _) => self.math(FLOAT, Math::Distance, &arguments),
            ("dot", 2, 1) => self.binary("*", argument(0), argument(1))?,
            ("dot", 2, _) => self.math(FLOAT, Math::Dot, &arguments),
            ("cross", 2, 3) => self.math(ty, Math::Cross, &arguments),
            ("normalize", 1, 1) => self.math(ty, Math::Sign, &arguments),
            ("normalize", 1, _) => self.math(ty, Math::Normalize, &arguments),
            ("reflect", 2, 2..) => self.math(ty, Math::Reflect, &arguments),
            ("faceforward", 3, 2..) => self.math(ty, Math::FaceForward, &arguments),
            ("refract", 3, 2..) => {
                let eta = self.convert(values[2].clone(), &FLOAT)?;
                self.math(ty, Math::Refract, &[arguments[0], arguments[1], eta])
            }
            ("mod", 2, _) => {
                let quotient = self.binary("/", argument(0), argument(1))?;
                let whole = self.math(ty, Math::Floor, &[quotient.expr]);
                let multiple = self.binary("*", argument(1), whole)?;
                self.binary("-", argument(0), multiple)?
            }
            // WGSL has no such tests, and compilers with fast maths remove them, so these look at the bits.
            ("isnan" | "isinf", 1, _) => {
                let (bits, mask) =
                    (self.bitcast(argument(0), Kind::Uint)?, self.literal(Literal::U32(!0 >> 1)));
                let (magnitude, infinity) =
                    (self.binary("&", bits, mask)?, self.literal(Literal::U32(f32::INFINITY.to_bits())));
                return Ok(self.relational(
                    if name == "isnan" { "greaterThan" } else { "equal" },
                    &[magnitude, infinity],
                ));
            }
            (_, 1, _)
                if let Some((axis, ctrl)) =
                    derivative(name).filter(|_| self.stage == ShaderStage::Fragment) =>
            {
                self.emit(ty, Expression::Derivative { axis, ctrl, expr: arguments[0] })
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn bitcast(&mut self, value: Value, kind: Kind) -> Result<Value> {
        let ty = Ty::Vector(kind, self.count(&value.ty).unwrap_or(1));
        let handle = self.plain(&ty)?;
        Ok(self.emit(ty, Expression::Bitcast { expr: value.expr, ty: handle }))
    }

    fn on_bits(&mut self, name: &str, values: &[Value]) -> Option<Value> {
        let (first, Ty::Vector(kind, count)) = (values[0].clone(), values[0].ty.clone()) else { return None };
        let is_integer = matches!(kind, Kind::Int | Kind::Uint);
        let packing = |prefix| PACKINGS.iter().find(|packing| name.strip_prefix(prefix) == Some(packing.0));
        let fun = match (name, &values[1..]) {
            ("floatBitsToInt", []) if kind == Kind::Float => return self.bitcast(first, Kind::Int).ok(),
            ("floatBitsToUint", []) if kind == Kind::Float => return self.bitcast(first, Kind::Uint).ok(),
            ("intBitsToFloat" | "uintBitsToFloat", []) if is_integer => {
                return self.bitcast(first, Kind::Float).ok();
            }
            ("ldexp", [exponent]) if kind == Kind::Float && exponent.ty == Ty::Vector(Kind::Int, count) => {
                return Some(self.math(first.ty, Math::Ldexp, &[first.expr, exponent.expr]));
            }
            (_, []) if let Some(&(_, fun, _, floats)) = packing("pack") => {
                let floats = self.convert(first, &Ty::Vector(Kind::Float, floats)).ok()?;
                return Some(self.math(UINT, fun, &[floats]));
            }
            (_, []) if let Some(&(_, _, fun, floats)) = packing("unpack") => {
                let word = self.convert(first, &UINT).ok()?;
                return Some(self.math(Ty::Vector(Kind::Float, floats), fun, &[word]));
            }
            _ if !is_integer => return None,
            ("bitfieldExtract", [_, _]) | ("bitfieldInsert", [_, _, _]) => {
                let (operands, range) = values.split_at(values.len() - 2);
                let (kind, count, mut arguments) = self.unify(operands, Kind::Int)?;
                arguments.extend(self.unify(range, Kind::Uint)?.2);
                let fun = if operands.len() == 1 { Math::ExtractBits } else { Math::InsertBits };
                return Some(self.math(Ty::Vector(kind, count), fun, &arguments));
            }
            ("bitCount", []) => Math::CountOneBits,
            ("findLSB", []) => Math::FirstTrailingBit,
            ("findMSB", []) => Math::FirstLeadingBit,
            _ => return None,
        };
        let result = self.math(first.ty, fun, &[first.expr]);
        Some(self.cast(result, Kind::Int))
    }

    fn relational(&mut self, name: &str, values: &[Value]) -> Option<Value> {
        let op = match (name, values) {
            ("any" | "all", [Value { ty: Ty::Vector(Kind::Bool, 2..), expr, .. }]) => {
                let fun = if name == "any" { RelationalFunction::Any } else { RelationalFunction::All };
                return Some(self.emit(BOOL, Expression::Relational { fun, argument: *expr }));
            }
            ("not", [Value { ty: ty @ Ty::Vector(Kind::Bool, _), expr, .. }]) => {
                return Some(
                    self.emit(ty.clone(), Expression::Unary { op: UnaryOperator::LogicalNot, expr: *expr }),
                );
            }
            ("mix", [_, _, Value { ty: Ty::Vector(Kind::Bool, _), expr: condition, .. }]) => {
                let (kind, count, choices) = self.unify(&values[..2], Kind::Bool)?;
                return Some(self.emit(
                    Ty::Vector(kind, count),
                    Expression::Select { condition: *condition, accept: choices[1], reject: choices[0] },
                ));
            }
            ("notEqual", [_, _]) => {
                return self.relational("equal", values).and_then(|equal| self.relational("not", &[equal]));
            }
            ("equal", [_, _]) => Binary::Equal,
            ("lessThan", [_, _]) => Binary::Less,
            ("lessThanEqual", [_, _]) => Binary::LessEqual,
            ("greaterThan", [_, _]) => Binary::Greater,
            ("greaterThanEqual", [_, _]) => Binary::GreaterEqual,
            _ => return None,
        };
        let (_, count, operands) =
            self.unify(values, if op == Binary::Equal { Kind::Bool } else { Kind::Int })?;
        Some(self.emit(
            Ty::Vector(Kind::Bool, count),
            Expression::Binary { op, left: operands[0], right: operands[1] },
        ))
    }

    fn on_matrix(&mut self, name: &str, values: &[Value]) -> Result<Option<Value>> {
        let (matrix, Ty::Matrix { columns, rows }) = (&values[0], values[0].ty.clone()) else {
            return Ok(None);
        };
        let (ty, fun) = match (name, &values[1..]) {
            ("matrixCompMult", [other]) if other.ty == matrix.ty => {
                return self.by_columns("*", other.ty.clone(), matrix, other).map(Some);
            }
            ("transpose", []) => (Ty::Matrix { columns: rows, rows: columns }, Math::Transpose),
            ("determinant", []) if rows == columns => (FLOAT, Math::Determinant),
            ("inverse", []) if rows == columns => return self.inverse(matrix, rows).map(Some),
            _ => return Ok(None),
        };
        Ok(Some(self.math(ty, fun, &[matrix.expr])))
    }

    /// Inverts a matrix by Cramer's rule. Only GLSL has this function, so it is written out.
    fn inverse(&mut self, matrix: &Value, size: u32) -> Result<Value> {
        let cells =
            self.parts(matrix)?.iter().map(|column| self.parts(column)).collect::<Result<Vec<_>>>()?;
        let (mut adjugate, others) =
            (Vec::new(), |left_out: usize| (0..size as usize).filter(move |&at| at != left_out));
        for (row, column) in
            (0..size as usize).flat_map(|row| (0..size as usize).map(move |column| (row, column)))
        {
            let minor = Vec::from_iter(
                others(column)
                    .flat_map(|x| others(row).map(move |y| (x, y)))
                    .map(|(x, y)| cells[x][y].clone()),
            );
            let mut cofactor = minor[0].clone();
            if size > 2 {
                let minor = self.construct(Ty::Matrix { columns: size - 1, rows: size - 1 }, minor)?;
                cofactor = self.math(FLOAT, Math::Determinant, &[minor.expr]);
            }
            adjugate.push(self.unary(["+", "-"][(row + column) % 2], cofactor)?);
        }
        let (adjugate, determinant) = (
            self.construct(matrix.ty.clone(), adjugate)?,
            self.math(FLOAT, Math::Determinant, &[matrix.expr]),
        );
        self.binary("/", adjugate, determinant)
    }

    /// `modf` or `frexp`, whose second result goes to `out`.
    fn split(&mut self, is_modf: bool, number: &Value, out: &Operand) -> Result<Option<Value>> {
        let Ty::Vector(Kind::Float, count) = number.ty else { return Ok(None) };
        let (size, scalar) = ((count > 1).then(|| size(count)), naga::Scalar::F32);
        let (fun, result, kind) = match is_modf {
            true => (Math::Modf, PredeclaredType::ModfResult { size, scalar }, Kind::Float),
            false => (Math::Frexp, PredeclaredType::FrexpResult { size, scalar }, Kind::Int),
        };
        self.out.module.generate_predeclared_type(result);
        let (both, place) = (self.math(Ty::Void, fun, &[number.expr]).expr, self.writable(out.clone())?);
        let second = Value::new(Ty::Vector(kind, count), self.body.member(both, 1));
        let second = self.convert(second, &place.ty)?;
        self.write(&place, second)?;
        Ok(Some(Value::new(number.ty.clone(), self.body.member(both, 0))))
    }

    fn atomic(&mut self, op: &str, cell: &Operand, operands: &[Operand]) -> Result<Option<Value>> {
        let ty = cell.ty().clone();
        if ![INT, UINT, FLOAT].contains(&ty) || !operands.iter().all(|operand| converts(operand.ty(), &ty)) {
            return Ok(None);
        }
        let values = operands
            .iter()
            .map(|operand| self.read(operand.clone()).and_then(|value| self.convert(value, &ty)));
        let values = values.collect::<Result<Vec<_>>>()?;
        let (fun, value) = match (op, &values[..]) {
            ("Add", &[value]) => (AtomicFunction::Add, value),
            ("Min", &[value]) => (AtomicFunction::Min, value),
            ("Max", &[value]) => (AtomicFunction::Max, value),
            ("And", &[value]) => (AtomicFunction::And, value),
            ("Or", &[value]) => (AtomicFunction::InclusiveOr, value),
            ("Xor", &[value]) => (AtomicFunction::ExclusiveOr, value),
            ("Exchange", &[value]) => (AtomicFunction::Exchange { compare: None }, value),
            ("CompSwap", &[expected, value]) => (AtomicFunction::Exchange { compare: Some(expected) }, value),
            _ => return Ok(None),
        };
        let place = self.writable(cell.clone())?;
        match (&place.form, place.path) {
            (Form::Atomic, _) => {}
            (_, Some(path)) if self.known.is_none() => drop(self.found.atomics.insert(path)),
            _ => {
                return Err(self.error(
                    "an atomic must be a scalar in a buffer or a shared variable, and not part of a vector",
                ));
            }
        }

        let (comparison, mut handle) = (values.len() == 2, self.plain(&ty)?);
        if let (true, Ty::Vector(kind, _)) = (comparison, &ty) {
            handle = self
                .out
                .module
                .generate_predeclared_type(PredeclaredType::AtomicCompareExchangeWeakResult(kind.scalar()));
        }
        let apply = |this: &mut Self| {
            let result = this.body.expr(Expression::AtomicResult { ty: handle, comparison });
            this.body.push(Statement::Atomic { pointer: place.pointer, fun, value, result: Some(result) });
            (result, Value::new(ty.clone(), if comparison { this.body.member(result, 0) } else { result }))
        };
        if !comparison || !matches!(self.target.format, Some(Format::Wgsl | Format::Msl)) {
            return Ok(Some(apply(self).1));
        }
        // These languages have only a weak exchange, which may fail even though it found the expected value.
        let found = self.local("", ty.clone(), None)?;
        let (body, ()) = self.nested(|this| {
            let (result, old) = apply(this);
            this.body.store(found.pointer, old.expr);
            let differs = this.binary("!=", old, Value::new(ty.clone(), values[0]))?.expr;
            let exchanged = this.body.member(result, 1);
            let condition =
                this.body.expr(Expression::Binary { op: Binary::LogicalOr, left: exchanged, right: differs });
            let accept = naga::Block::from_vec(vec![Statement::Break]);
            this.body.push(Statement::If { condition, accept, reject: naga::Block::new() });
            Ok(())
        })?;
        self.body.push(Statement::Loop { body, continuing: naga::Block::new(), break_if: None });
        self.read(Operand::Place(found)).map(Some)
    }
}

fn derivative(name: &str) -> Option<(DerivativeAxis, DerivativeControl)> {
    let axes = [("dFdx", DerivativeAxis::X), ("dFdy", DerivativeAxis::Y), ("fwidth", DerivativeAxis::Width)];
    match axes.into_iter().find_map(|(prefix, axis)| Some((axis, name.strip_prefix(prefix)?)))? {
        (axis, "") => Some((axis, DerivativeControl::None)),
        (axis, "Coarse") => Some((axis, DerivativeControl::Coarse)),
        (axis, "Fine") => Some((axis, DerivativeControl::Fine)),
        _ => None,
    }
}
