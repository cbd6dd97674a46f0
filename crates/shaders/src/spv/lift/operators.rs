//! Arithmetic on 32-bit numbers. Each function gives `None` for an instruction that is to stay as it is.

use naga::{
    BinaryOperator as Binary, Expression, Literal, MathFunction as Math, PredeclaredType, RelationalFunction,
    Scalar, ScalarKind, TypeInner, UnaryOperator,
};
use rspirv::dr::Instruction;
use spirv::{GlslStd450Op as Std, Op, Word};

use super::types::vector_size;
use super::{Lifter, Purpose};
use crate::error::Result;
use crate::import::scalar_type;
use crate::spv::constants::operator;
use crate::spv::index::{Parts, Type};
use crate::visit::Expr;

const FLOAT: Option<ScalarKind> = Some(ScalarKind::Float);
const SIGNED: Option<ScalarKind> = Some(ScalarKind::Sint);
const UNSIGNED: Option<ScalarKind> = Some(ScalarKind::Uint);

/// The function of `GLSL.std.450` whose operands are all alike, what it takes their numbers for, and how many it has.
fn componentwise(op: Std) -> Option<(Math, Option<ScalarKind>, usize)> {
    macro_rules! same_names {
        ($($count:literal: $($name:ident)*;)*) => {
            match op {
                $($(Std::$name => return Some((Math::$name, FLOAT, $count)),)*)*
                _ => {}
            }
        };
    }
    same_names! {
        1: Trunc Floor Ceil Fract Radians Degrees Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Exp Log Exp2
           Log2 Sqrt InverseSqrt Normalize Length;
        2: Atan2 Pow Step Reflect Distance;
        3: SmoothStep Fma FaceForward;
    }
    Some(match op {
        Std::Round | Std::RoundEven => (Math::Round, FLOAT, 1),
        Std::FAbs => (Math::Abs, FLOAT, 1),
        Std::SAbs => (Math::Abs, SIGNED, 1),
        Std::FSign => (Math::Sign, FLOAT, 1),
        Std::SSign => (Math::Sign, SIGNED, 1),
        Std::FMin | Std::NMin => (Math::Min, FLOAT, 2),
        Std::SMin => (Math::Min, SIGNED, 2),
        Std::UMin => (Math::Min, UNSIGNED, 2),
        Std::FMax | Std::NMax => (Math::Max, FLOAT, 2),
        Std::SMax => (Math::Max, SIGNED, 2),
        Std::UMax => (Math::Max, UNSIGNED, 2),
        Std::FClamp | Std::NClamp => (Math::Clamp, FLOAT, 3),
        Std::SClamp => (Math::Clamp, SIGNED, 3),
        Std::UClamp => (Math::Clamp, UNSIGNED, 3),
        Std::FMix => (Math::Mix, FLOAT, 3),
        Std::FindILsb => (Math::FirstTrailingBit, UNSIGNED, 1),
        Std::FindSMsb => (Math::FirstLeadingBit, SIGNED, 1),
        Std::FindUMsb => (Math::FirstLeadingBit, UNSIGNED, 1),
        _ => return None,
    })
}

/// The functions that pack floats into a word and unpack them, and how many floats.
const PACKINGS: [([(Std, Math); 2], u32); 5] = [
    ([(Std::PackSnorm4x8, Math::Pack4x8snorm), (Std::UnpackSnorm4x8, Math::Unpack4x8snorm)], 4),
    ([(Std::PackUnorm4x8, Math::Pack4x8unorm), (Std::UnpackUnorm4x8, Math::Unpack4x8unorm)], 4),
    ([(Std::PackSnorm2x16, Math::Pack2x16snorm), (Std::UnpackSnorm2x16, Math::Unpack2x16snorm)], 2),
    ([(Std::PackUnorm2x16, Math::Pack2x16unorm), (Std::UnpackUnorm2x16, Math::Unpack2x16unorm)], 2),
    ([(Std::PackHalf2x16, Math::Pack2x16float), (Std::UnpackHalf2x16, Math::Unpack2x16float)], 2),
];

impl Lifter<'_> {
    /// The scalar of a value that is made of 32-bit numbers or Booleans, and how many it has.
    fn words_of(&self, id: Word) -> Option<(Scalar, u32)> {
        self.index.numbers(self.index.type_of(id)).filter(|&(scalar, _)| scalar_type(scalar).is_some())
    }

    /// A scalar or vector of `count` 32-bit numbers or Booleans, with its bits taken as `kind`.
    pub(super) fn operand(&mut self, id: Word, kind: Option<ScalarKind>, count: u32) -> Result<Option<Expr>> {
        let is_matrix = matches!(self.index.ty(self.index.type_of(id)), Type::Matrix(..));
        let Some((scalar, _)) = self.words_of(id).filter(|&(_, own)| own == count && !is_matrix) else {
            return Ok(None);
        };
        let expr = self.value(id)?;
        Ok(Some(match kind.filter(|&kind| kind != scalar.kind) {
            Some(kind) => {
                let ty = self.numbers(kind, count);
                self.expr(Expression::Bitcast { expr, ty })
            }
            None => expr,
        }))
    }

    /// Several operands, each with what its numbers are taken for and how many it must have.
    fn operands(
        &mut self,
        wanted: impl IntoIterator<Item = (Word, Option<ScalarKind>, u32)>,
    ) -> Result<Option<Vec<Expr>>> {
        Ok(wanted
            .into_iter()
            .map(|(id, kind, count)| self.operand(id, kind, count))
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .collect())
    }

    /// The same bits as the scalar or vector `ty`.
    pub(super) fn as_type(&mut self, expr: Expr, ty: Word) -> Result<Expr> {
        self.ty(ty).map(|ty| self.expr(Expression::Bitcast { expr, ty }))
    }

    fn binary(&mut self, op: Binary, left: Expr, right: Expr) -> Expr {
        self.expr(Expression::Binary { op, left, right })
    }

    fn math(&mut self, fun: Math, operands: &[Expr]) -> Expr {
        let [arg1, arg2, arg3] = [1, 2, 3].map(|position| operands.get(position).copied());
        self.expr(Expression::Math { fun, arg: operands[0], arg1, arg2, arg3 })
    }

    fn literal(&mut self, literal: Literal) -> Expr {
        self.expr(Expression::Literal(literal))
    }

    pub(super) fn arithmetic(&mut self, own: &Instruction) -> Result<Option<Expr>> {
        let (standard, ty) = (self.index.standard(own), own.result_type.unwrap_or(0));
        let ids = Vec::from_iter(own.ids().skip(usize::from(standard.is_some())));
        let Some((scalar, count)) = ids.first().and_then(|&first| self.words_of(first)) else {
            return Ok(None);
        };
        if let Type::Struct(members) = self.index.ty(ty) {
            return self.pair(own, &ids, &members, count);
        }
        let Some(result) = self.words_of(own.result_id.unwrap_or(0)) else { return Ok(None) };
        let has_matrix = ids
            .iter()
            .copied()
            .chain(own.result_id)
            .any(|id| matches!(self.index.ty(self.index.type_of(id)), Type::Matrix(..)));
        let value = match standard {
            _ if has_matrix => self.on_matrices(own, &ids)?,
            // These stay as they are where they can, since the device's own are the more accurate.
            Some(
                Std::NMin
                | Std::NMax
                | Std::NClamp
                | Std::Sinh
                | Std::Cosh
                | Std::Tanh
                | Std::Asinh
                | Std::Acosh
                | Std::Atanh,
            ) if self.purpose != Purpose::Run => None,
            Some(op) => self.standard(op, &ids, count)?,
            None => self.core(own.op(), &ids, (scalar, count), result.0)?,
        };
        match value {
            Some((value, count)) if count == result.1 => self.as_type(value, ty).map(Some),
            Some(_) => Err(self.invalid("a result has the wrong type")),
            None => Ok(None),
        }
    }

    /// An instruction on scalars and vectors, of which the first has `count` of `scalar`. Also gives the result's count.
    fn core(
        &mut self,
        op: Op,
        ids: &[Word],
        (scalar, count): (Scalar, u32),
        result: Scalar,
    ) -> Result<Option<(Expr, u32)>> {
        let own = Some(scalar.kind);
        let kind = match op {
            Op::SMod | Op::SNegate | Op::ConvertSToF | Op::BitFieldSExtract => SIGNED,
            Op::ConvertUToF | Op::BitFieldUExtract => UNSIGNED,
            _ => operator(op).and_then(|(_, kind)| kind).or(own),
        };
        let wanted = ids.iter().zip(0..).map(|(&id, position)| match (op, position) {
            (Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic, 1) => {
                (id, UNSIGNED, count)
            }
            (Op::BitFieldSExtract | Op::BitFieldUExtract, 1..) | (Op::BitFieldInsert, 2..) => {
                (id, UNSIGNED, 1)
            }
            (Op::VectorTimesScalar, 1) => (id, kind, 1),
            (Op::Select, 1..) => (id, None, count),
            _ => (id, kind, count),
        });
        let Some(x) = self.operands(Vec::from_iter(wanted))? else { return Ok(None) };
        let not =
            |this: &mut Self, expr| this.expr(Expression::Unary { op: UnaryOperator::LogicalNot, expr });
        let test = |this: &mut Self, fun| this.expr(Expression::Relational { fun, argument: x[0] });
        let unordered = [
            (Op::FUnordLessThan, Binary::GreaterEqual),
            (Op::FUnordLessThanEqual, Binary::Greater),
            (Op::FUnordGreaterThan, Binary::LessEqual),
            (Op::FUnordGreaterThanEqual, Binary::Less),
        ];
        let value = match op {
            _ if let Some((op, _)) = operator(op) => self.binary(op, x[0], x[1]),
            _ if let Some((_, opposite)) = unordered.into_iter().find(|pair| pair.0 == op) => {
                let holds = self.binary(opposite, x[0], x[1]);
                not(self, holds)
            }
            Op::FOrdNotEqual | Op::FUnordEqual => {
                let [less, greater] = [Binary::Less, Binary::Greater].map(|op| self.binary(op, x[0], x[1]));
                let differs = self.binary(Binary::LogicalOr, less, greater);
                if op == Op::FUnordEqual { not(self, differs) } else { differs }
            }
            Op::VectorTimesScalar => self.binary(Binary::Multiply, x[0], x[1]),
            Op::SNegate | Op::FNegate => {
                self.expr(Expression::Unary { op: UnaryOperator::Negate, expr: x[0] })
            }
            Op::Not => self.expr(Expression::Unary { op: UnaryOperator::BitwiseNot, expr: x[0] }),
            Op::LogicalNot => not(self, x[0]),
            Op::FMod => {
                let quotient = self.binary(Binary::Divide, x[0], x[1]);
                let whole = self.math(Math::Floor, &[quotient]);
                let multiple = self.binary(Binary::Multiply, x[1], whole);
                self.binary(Binary::Subtract, x[0], multiple)
            }
            // The remainder takes the divisor's sign.
            Op::SMod => {
                let (rest, zero) = (self.binary(Binary::Modulo, x[0], x[1]), self.literal(Literal::I32(0)));
                let signs = self.binary(Binary::ExclusiveOr, rest, x[1]);
                let (differ, is_rest) =
                    (self.binary(Binary::Less, signs, zero), self.binary(Binary::NotEqual, rest, zero));
                let (condition, accept) =
                    (self.binary(Binary::LogicalAnd, differ, is_rest), self.binary(Binary::Add, rest, x[1]));
                self.expr(Expression::Select { condition, accept, reject: rest })
            }
            Op::Select => self.expr(Expression::Select { condition: x[0], accept: x[1], reject: x[2] }),
            Op::Bitcast => x[0],
            Op::ConvertSToF | Op::ConvertUToF => self.expr(Expression::As { expr: x[0], target: result }),
            Op::ConvertFToS => self.expr(Expression::As { expr: x[0], target: Scalar::I32 }),
            Op::ConvertFToU => self.expr(Expression::As { expr: x[0], target: Scalar::U32 }),
            Op::IsNan if self.purpose == Purpose::Run => test(self, RelationalFunction::IsNan),
            Op::IsInf if self.purpose == Purpose::Run => test(self, RelationalFunction::IsInf),
            Op::Any => return Ok(Some((test(self, RelationalFunction::Any), 1))),
            Op::All => return Ok(Some((test(self, RelationalFunction::All), 1))),
            Op::Dot if count > 1 => return Ok(Some((self.math(Math::Dot, &x), 1))),
            Op::BitCount => self.math(Math::CountOneBits, &x),
            Op::BitReverse => self.math(Math::ReverseBits, &x),
            Op::BitFieldSExtract | Op::BitFieldUExtract => self.math(Math::ExtractBits, &x),
            Op::BitFieldInsert => self.math(Math::InsertBits, &x),
            Op::QuantizeToF16 => self.math(Math::QuantizeToF16, &x),
            _ => return Ok(None),
        };
        Ok(Some((value, count)))
    }

    /// A function of `GLSL.std.450`, whose first operand has `count` numbers. Also gives the result's count.
    fn standard(&mut self, op: Std, ids: &[Word], count: u32) -> Result<Option<(Expr, u32)>> {
        let packing = |side: usize| {
            PACKINGS.iter().find(|(pair, _)| pair[side].0 == op).map(|(pair, count)| (pair[side].1, *count))
        };
        let (fun, wanted, result) = match op {
            _ if let Some((fun, kind, operands)) = componentwise(op) => (
                fun,
                vec![(kind, count); operands],
                if matches!(fun, Math::Length | Math::Distance) { 1 } else { count },
            ),
            _ if let Some((fun, floats)) = packing(0) => (fun, vec![(FLOAT, floats)], 1),
            _ if let Some((fun, floats)) = packing(1) => (fun, vec![(UNSIGNED, 1)], floats),
            Std::Cross => (Math::Cross, vec![(FLOAT, 3); 2], 3),
            Std::Refract => (Math::Refract, vec![(FLOAT, count), (FLOAT, count), (FLOAT, 1)], count),
            Std::Ldexp => (Math::Ldexp, vec![(FLOAT, count), (SIGNED, count)], count),
            _ => return Ok(None),
        };
        if wanted.len() != ids.len() {
            return Err(self.invalid("a function has the wrong number of operands"));
        }
        let operands = self.operands(ids.iter().zip(wanted).map(|(&id, (kind, count))| (id, kind, count)))?;
        Ok(operands.map(|operands| (self.math(fun, &operands), result)))
    }

    /// An instruction that takes or gives a matrix. Also gives the result's count.
    fn on_matrices(&mut self, own: &Instruction, ids: &[Word]) -> Result<Option<(Expr, u32)>> {
        let (mut x, mut sizes) = (Vec::new(), Vec::new());
        for &id in ids {
            let Some((Scalar::F32, count)) = self.words_of(id) else { return Ok(None) };
            let (mut value, mut columns) = (self.value(id)?, 1);
            if let Type::Matrix(_, own) = self.index.ty(self.index.type_of(id)) {
                let ty = self.intern(TypeInner::Matrix {
                    columns: vector_size(own),
                    rows: vector_size(count / own),
                    scalar: Scalar::F32,
                });
                (value, columns) = (self.expr(Expression::Compose { ty, components: vec![value] }), own);
            }
            x.push(value);
            sizes.push((columns, count / columns));
        }
        let product = |this: &mut Self| this.binary(Binary::Multiply, x[0], x[1]);
        Ok(Some(match (own.op(), self.index.standard(own), &sizes[..]) {
            (Op::MatrixTimesScalar, _, &[(columns, rows), (1, 1)]) => (product(self), columns * rows),
            (Op::VectorTimesMatrix, _, &[(1, inner), (columns @ 2.., rows)]) if inner == rows => {
                (product(self), columns)
            }
            (Op::MatrixTimesVector | Op::MatrixTimesMatrix, _, &[(inner @ 2.., rows), (columns, same)])
                if inner == same =>
            {
                (product(self), columns * rows)
            }
            (Op::Transpose, _, &[(columns @ 2.., rows)]) => (self.math(Math::Transpose, &x), columns * rows),
            (_, Some(Std::Determinant), &[(columns @ 2.., rows)]) if columns == rows => {
                (self.math(Math::Determinant, &x), 1)
            }
            (_, Some(Std::MatrixInverse), &[(columns @ 2.., rows)]) if columns == rows => {
                (self.math(Math::Inverse, &x), columns * rows)
            }
            (Op::OuterProduct, _, &[(1, rows), (1, columns @ 2..)]) => {
                let scales = Vec::from_iter((0..columns).map(|at| self.frame.body.member(x[1], at)));
                let components =
                    scales.into_iter().map(|scale| self.binary(Binary::Multiply, x[0], scale)).collect();
                let ty = self.intern(TypeInner::Matrix {
                    columns: vector_size(columns),
                    rows: vector_size(rows),
                    scalar: Scalar::F32,
                });
                (self.expr(Expression::Compose { ty, components }), columns * rows)
            }
            _ => return Ok(None),
        }))
    }

    /// An instruction whose result is a struct of two `members` with `count` numbers each. Only a run needs these.
    fn pair(
        &mut self,
        own: &Instruction,
        ids: &[Word],
        members: &[Word],
        count: u32,
    ) -> Result<Option<Expr>> {
        let standard = self.index.standard(own);
        let kind = if standard.is_some() { FLOAT } else { UNSIGNED };
        let is_pair = members.len() == 2
            && members.iter().all(|&member| self.index.numbers(member).is_some_and(|(_, own)| own == count));
        let operands = self.operands(
            ids.iter()
                .map(|&id| (id, kind, count))
                .filter(|_| is_pair && self.purpose == Purpose::Run)
                .collect::<Vec<_>>(),
        )?;
        let size = (count > 1).then(|| vector_size(count));
        let split = |this: &mut Self, fun, result, x: Expr| {
            this.out.module.generate_predeclared_type(result);
            let both = this.math(fun, &[x]);
            [0, 1].map(|member| this.frame.body.member(both, member))
        };
        let halves = match (own.op(), standard, operands.as_deref()) {
            (_, Some(Std::ModfStruct), Some(&[x])) => {
                split(self, Math::Modf, PredeclaredType::ModfResult { size, scalar: Scalar::F32 }, x)
            }
            (_, Some(Std::FrexpStruct), Some(&[x])) => {
                split(self, Math::Frexp, PredeclaredType::FrexpResult { size, scalar: Scalar::F32 }, x)
            }
            (op @ (Op::IAddCarry | Op::ISubBorrow), _, Some(&[a, b])) => {
                let low = self.binary(if op == Op::IAddCarry { Binary::Add } else { Binary::Subtract }, a, b);
                let expr = if op == Op::IAddCarry {
                    self.binary(Binary::Less, low, a)
                } else {
                    self.binary(Binary::Less, a, b)
                };
                [low, self.expr(Expression::As { expr, target: Scalar::U32 })]
            }
            (op @ (Op::UMulExtended | Op::SMulExtended), _, Some(&[a, b])) => {
                [self.binary(Binary::Multiply, a, b), self.high_product(a, b, op == Op::SMulExtended)]
            }
            _ => return Ok(None),
        };
        let components = halves
            .into_iter()
            .zip(members)
            .map(|(half, &ty)| self.as_type(half, ty))
            .collect::<Result<_>>()?;
        self.compose(own.result_type.unwrap_or(0), components).map(Some)
    }

    /// The high word of the product of two words, from the products of their halves.
    fn high_product(&mut self, a: Expr, b: Expr, is_signed: bool) -> Expr {
        let [half, mask, last] = [16, 0xffff, 31].map(|word| self.literal(Literal::U32(word)));
        let split = |this: &mut Self, word| {
            [this.binary(Binary::And, word, mask), this.binary(Binary::ShiftRight, word, half)]
        };
        let add_product = |this: &mut Self, x, y, sum| {
            let product = this.binary(Binary::Multiply, x, y);
            this.binary(Binary::Add, product, sum)
        };
        let ([a_low, a_high], [b_low, b_high]) = (split(self, a), split(self, b));
        let lowest = self.binary(Binary::Multiply, a_low, b_low);
        let carry = split(self, lowest)[1];
        let first = add_product(self, a_high, b_low, carry);
        let [first_low, first_high] = split(self, first);
        let second = add_product(self, a_low, b_high, first_low);
        let second_high = split(self, second)[1];
        let carries = self.binary(Binary::Add, first_high, second_high);
        let unsigned = add_product(self, a_high, b_high, carries);
        // A negative factor is 2^32 less than its bits say.
        [(a, b), (b, a)].into_iter().filter(|_| is_signed).fold(unsigned, |high, (x, y)| {
            let sign = self.binary(Binary::ShiftRight, x, last);
            let excess = self.binary(Binary::Multiply, sign, y);
            self.binary(Binary::Subtract, high, excess)
        })
    }
}
