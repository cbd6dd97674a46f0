//! Operators and built-in functions in terms of the IR's scalar operations, as the WGSL specification defines them.

use std::cell::RefCell;
use std::f32::consts::{E, LN_2, PI};
use std::rc::Rc;

use naga::{BinaryOperator as Binary, MathFunction as Math, RelationalFunction as Relational};
use raywarp_compiler::ir::{Builder, Op, Type, Value};

/// A scalar, a vector, or a matrix with its columns one after another.
pub(super) struct Operand {
    pub scalars: Rc<[Value]>,
    pub columns: Option<usize>,
}

/// A builder that can be used in nested calls, so that formulas read as formulas.
pub(super) struct Maths<'a> {
    code: RefCell<&'a mut Builder>,
    /// Whether no device may fuse or reassociate the arithmetic.
    is_precise: bool,
}

/// The least and the greatest `f32` that an `i32` holds, or else a `u32`. WGSL's conversions stop at these.
pub(crate) fn integer_range(is_signed: bool) -> [f32; 2] {
    if is_signed {
        [i32::MIN as f32, (i32::MAX as f32).next_down()]
    } else {
        [0.0, (u32::MAX as f32).next_down()]
    }
}

/// The bits of `op` applied to two constants of the type `ty`.
pub(crate) fn fold(op: Binary, ty: Type, operands: [u32; 2]) -> Option<u32> {
    let is_shift = matches!(op, Binary::ShiftLeft | Binary::ShiftRight);
    let operands = [(ty, operands[0]), (if is_shift { Type::U32 } else { ty }, operands[1])]
        .map(|(ty, bits)| Operand { scalars: Rc::from([Value::Const(ty, bits)]), columns: None });
    Maths::new(&mut Builder::default(), false).binary(op, &operands)[0].constant()
}

pub(super) fn float(value: f32) -> Value {
    Value::Const(Type::F32, value.to_bits())
}

pub(super) fn int(value: i32) -> Value {
    Value::Const(Type::I32, value as u32)
}

const fn word(value: u32) -> Value {
    Value::u32(value)
}

macro_rules! shorthands {
    ($($name:ident $op:ident($($operand:ident),*);)*) => {$(
        pub fn $name(&self, $($operand: Value),*) -> Value {
            self.op(Op::$op, &[$($operand),*])
        }
    )*};
}

impl<'a> Maths<'a> {
    pub fn new(code: &'a mut Builder, is_precise: bool) -> Self {
        Self { code: RefCell::new(code), is_precise }
    }

    pub fn op(&self, op: Op, operands: &[Value]) -> Value {
        let result = self.code.borrow_mut().op(op, operands);
        let is_arithmetic = matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Fma);
        if self.is_precise && is_arithmetic && self.type_of(result) == Type::F32 {
            return self.op(Op::Exact, &[result]);
        }
        result
    }

    /// A float, clamped to those that `ty` holds if that is an integer. Any other value stays as it is.
    pub fn within(&self, ty: Type, value: Value) -> Value {
        if self.type_of(value) != Type::F32 || !matches!(ty, Type::I32 | Type::U32) {
            return value;
        }
        // The IR's conversion stops at the same lower bound, and takes NaN to 0.
        let greatest = float(integer_range(ty == Type::I32)[1]);
        self.select(self.lt(greatest, value), greatest, value)
    }

    pub fn convert(&self, to: Type, value: Value) -> Value {
        self.code.borrow_mut().op_as(to, Op::Convert, &[value])
    }

    pub fn bitcast(&self, to: Type, value: Value) -> Value {
        self.code.borrow_mut().bitcast(to, value)
    }

    fn type_of(&self, value: Value) -> Type {
        self.code.borrow().type_of(value)
    }

    shorthands! {
        add Add(a, b); sub Sub(a, b); mul Mul(a, b); div Div(a, b); neg Neg(a); abs Abs(a);
        min Min(a, b); max Max(a, b); lt Lt(a, b); eq Eq(a, b); select Select(condition, a, b);
        and And(a, b); or Or(a, b); shl Shl(a, b); shr Shr(a, b); sqrt Sqrt(a); exp Exp(a); log Log(a);
    }

    /// Applies `component` to the operands' scalars at each position. A scalar operand serves them all.
    pub fn each(&self, operands: &[Operand], component: impl Fn(&[Value]) -> Value) -> Vec<Value> {
        let count = operands.iter().map(|operand| operand.scalars.len()).max().unwrap_or(0);
        let at = |position: usize| {
            operands.iter().map(move |operand| operand.scalars[position % operand.scalars.len()])
        };
        (0..count).map(|position| component(&Vec::from_iter(at(position)))).collect()
    }

    pub fn binary(&self, op: Binary, operands: &[Operand]) -> Vec<Value> {
        let (left, right) = (&operands[0], &operands[1]);
        let has_scalar = left.scalars.len() == 1 || right.scalars.len() == 1;
        if op == Binary::Multiply && left.columns.or(right.columns).is_some() && !has_scalar {
            // A vector is a row on the left, and a column on the right.
            let inner = left.columns.unwrap_or(left.scalars.len());
            let rows = left.scalars.len() / inner;
            let row = |row| Vec::from_iter(left.scalars.iter().copied().skip(row).step_by(rows));
            let columns = right.scalars.chunks(inner);
            return columns.flat_map(|column| (0..rows).map(|at| self.dot(&row(at), column))).collect();
        }
        let swapped = matches!(op, Binary::Greater | Binary::GreaterEqual);
        let op = match op {
            Binary::Add => Op::Add,
            Binary::Subtract => Op::Sub,
            Binary::Multiply => Op::Mul,
            Binary::Divide => Op::Div,
            Binary::Modulo => Op::Rem,
            Binary::Equal => Op::Eq,
            Binary::NotEqual => Op::Ne,
            Binary::Less | Binary::Greater => Op::Lt,
            Binary::LessEqual | Binary::GreaterEqual => Op::Le,
            Binary::And | Binary::LogicalAnd => Op::And,
            Binary::InclusiveOr | Binary::LogicalOr => Op::Or,
            Binary::ExclusiveOr => Op::Xor,
            Binary::ShiftLeft => Op::Shl,
            Binary::ShiftRight => Op::Shr,
        };
        self.each(operands, |x| if swapped { self.op(op, &[x[1], x[0]]) } else { self.op(op, x) })
    }

    pub fn relational(&self, fun: Relational, operands: &[Operand]) -> Vec<Value> {
        let reduce =
            |op| Vec::from_iter(operands[0].scalars.iter().copied().reduce(|a, b| self.op(op, &[a, b])));
        match fun {
            Relational::All => reduce(Op::And),
            Relational::Any => reduce(Op::Or),
            Relational::IsNan => self.each(operands, |x| self.op(Op::Ne, &[x[0], x[0]])),
            Relational::IsInf => self.each(operands, |x| self.lt(float(f32::MAX), self.abs(x[0]))),
        }
    }

    pub fn function(&self, fun: Math, operands: &[Operand]) -> Vec<Value> {
        let [a, b, c] =
            [0, 1, 2].map(|position| operands.get(position).map_or(&[][..], |operand| &operand.scalars));
        let each = |component: &dyn Fn(&[Value]) -> Value| self.each(operands, component);
        let size = operands[0].columns.unwrap_or(1);
        match fun {
            Math::Dot => vec![self.dot(a, b)],
            Math::Length => vec![self.length(a)],
            Math::Distance => vec![self.length(&each(&|x| self.sub(x[0], x[1])))],
            Math::Normalize => {
                let scale = self.op(Op::InverseSqrt, &[self.dot(a, a)]);
                each(&|x| self.mul(x[0], scale))
            }
            Math::Cross => [(1, 2), (2, 0), (0, 1)]
                .map(|(i, j)| self.sub(self.mul(a[i], b[j]), self.mul(a[j], b[i])))
                .into(),
            Math::FaceForward => {
                let faces = self.lt(self.dot(b, c), float(0.0));
                each(&|x| self.select(faces, x[0], self.neg(x[0])))
            }
            Math::Reflect => {
                let twice = self.mul(float(2.0), self.dot(a, b));
                each(&|x| self.sub(x[0], self.mul(twice, x[1])))
            }
            Math::Refract => {
                let (cosine, eta, one) = (self.dot(a, b), c[0], float(1.0));
                let k = self.sub(one, self.mul(self.mul(eta, eta), self.sub(one, self.mul(cosine, cosine))));
                let (reflects, along) =
                    (self.lt(k, float(0.0)), self.add(self.mul(eta, cosine), self.sqrt(k)));
                each(&|x| {
                    self.select(reflects, float(0.0), self.sub(self.mul(eta, x[0]), self.mul(along, x[1])))
                })
            }
            Math::Transpose => {
                let rows = a.len() / size;
                (0..rows).flat_map(|row| a.iter().copied().skip(row).step_by(rows)).collect()
            }
            Math::Determinant => vec![self.determinant(a, size)],
            Math::Inverse => {
                let determinant = self.determinant(a, size);
                (0..a.len())
                    .map(|at| self.div(self.cofactor(a, size, at % size, at / size), determinant))
                    .collect()
            }
            Math::Modf => {
                let whole = each(&|x| self.op(Op::Trunc, x));
                a.iter()
                    .zip(&whole)
                    .map(|(&x, &whole)| self.sub(x, whole))
                    .chain(whole.iter().copied())
                    .collect()
            }
            Math::Frexp => {
                let parts = Vec::from_iter(a.iter().map(|&x| self.frexp(x)));
                parts.iter().map(|part| part.0).chain(parts.iter().map(|part| part.1)).collect()
            }
            Math::Dot4I8Packed => {
                vec![self.dot(&self.unpack(a[0], 4, Type::I32), &self.unpack(b[0], 4, Type::I32))]
            }
            Math::Dot4U8Packed => {
                vec![self.dot(&self.unpack(a[0], 4, Type::U32), &self.unpack(b[0], 4, Type::U32))]
            }
            Math::Pack4xI8 | Math::Pack4xU8 => self.pack(a),
            Math::Pack4xI8Clamp => self.pack(&each(&|x| self.clamp(x[0], int(-128), int(127)))),
            Math::Pack4xU8Clamp => self.pack(&each(&|x| self.min(x[0], word(255)))),
            Math::Pack2x16float => self.pack(&each(&|x| self.half_of(x[0]))),
            Math::Pack4x8snorm => self.pack_fractions(a, -1.0, 127.0),
            Math::Pack4x8unorm => self.pack_fractions(a, 0.0, 255.0),
            Math::Pack2x16snorm => self.pack_fractions(a, -1.0, 32767.0),
            Math::Pack2x16unorm => self.pack_fractions(a, 0.0, 65535.0),
            Math::Unpack4xI8 => self.unpack(a[0], 4, Type::I32),
            Math::Unpack4xU8 => self.unpack(a[0], 4, Type::U32),
            Math::Unpack2x16float => {
                self.unpack(a[0], 2, Type::U32).into_iter().map(|half| self.float_of(half)).collect()
            }
            Math::Unpack4x8snorm => self.unpack_fractions(a[0], 4, Type::I32, 127.0),
            Math::Unpack4x8unorm => self.unpack_fractions(a[0], 4, Type::U32, 255.0),
            Math::Unpack2x16snorm => self.unpack_fractions(a[0], 2, Type::I32, 32767.0),
            Math::Unpack2x16unorm => self.unpack_fractions(a[0], 2, Type::U32, 65535.0),
            _ => each(&|x| self.component(fun, x)),
        }
    }

    /// One component of a function that treats its components alike.
    fn component(&self, fun: Math, operands: &[Value]) -> Value {
        let [x, y, z] = [0, 1, 2].map(|position| operands[position.min(operands.len() - 1)]);
        let (ty, zero, one, half) = (self.type_of(x), float(0.0), float(1.0), float(0.5));
        let on_bits = |op, bits| self.bitcast(ty, self.op(op, &[self.bitcast(Type::U32, bits)]));
        let op = match fun {
            Math::Abs if ty == Type::U32 => return x,
            Math::Clamp => return self.clamp(x, y, z),
            Math::Saturate => return self.clamp(x, zero, one),
            Math::Cosh => return self.add(self.half_exp(x), self.half_exp(self.neg(x))),
            Math::Sinh => return self.sub(self.half_exp(x), self.half_exp(self.neg(x))),
            Math::Tanh => {
                return self.sub(one, self.div(float(2.0), self.add(self.exp(self.add(x, x)), one)));
            }
            Math::Asinh => {
                let positive = self.area(self.abs(x), 1.0);
                return self.select(self.lt(x, zero), self.neg(positive), positive);
            }
            Math::Acosh => return self.area(x, -1.0),
            Math::Atanh => return self.mul(half, self.log(self.div(self.add(one, x), self.sub(one, x)))),
            Math::Radians => return self.mul(x, float(PI / 180.0)),
            Math::Degrees => return self.mul(x, float(180.0 / PI)),
            Math::Fract => return self.sub(x, self.op(Op::Floor, &[x])),
            Math::Ldexp => {
                // Two factors reach the exponents that one cannot.
                let exponent = self.clamp(y, int(-252), int(254));
                let first = self.shr(exponent, word(1));
                let power =
                    |exponent| self.bitcast(Type::F32, self.shl(self.add(exponent, int(127)), word(23)));
                return self.mul(self.mul(x, power(first)), power(self.sub(exponent, first)));
            }
            Math::Sign => {
                let [positive, negative] = [self.lt(Value::Const(ty, 0), x), self.lt(x, Value::Const(ty, 0))];
                return self.sub(self.convert(ty, positive), self.convert(ty, negative));
            }
            Math::Mix => return self.add(self.mul(x, self.sub(one, z)), self.mul(y, z)),
            Math::Step => return self.select(self.lt(y, x), zero, one),
            Math::SmoothStep => {
                let t = self.clamp(self.div(self.sub(z, x), self.sub(y, x)), zero, one);
                return self.mul(self.mul(t, t), self.sub(float(3.0), self.add(t, t)));
            }
            Math::QuantizeToF16 => return self.float_of(self.half_of(x)),
            Math::CountOneBits => return on_bits(Op::CountOnes, x),
            Math::ReverseBits => return on_bits(Op::ReverseBits, x),
            Math::FirstTrailingBit => return on_bits(Op::LowestBit, x),
            Math::FirstLeadingBit if ty == Type::U32 => return on_bits(Op::HighestBit, x),
            Math::FirstLeadingBit => {
                return on_bits(Op::HighestBit, self.op(Op::Xor, &[x, self.shr(x, word(31))]));
            }
            Math::CountLeadingZeros => return self.sub(Value::Const(ty, 31), on_bits(Op::HighestBit, x)),
            Math::CountTrailingZeros => {
                let lowest = self.bitcast(Type::U32, on_bits(Op::LowestBit, x));
                return self.bitcast(ty, self.min(lowest, word(32)));
            }
            Math::ExtractBits => {
                let (offset, count) = self.bit_range(y, z);
                let field = self
                    .shr(self.shl(x, self.sub(self.sub(word(32), offset), count)), self.sub(word(32), count));
                return self.select(self.eq(count, word(0)), Value::Const(ty, 0), field);
            }
            Math::InsertBits => {
                let (offset, count) = self.bit_range(z, operands[3]);
                let ones = self.select(
                    self.eq(count, word(0)),
                    word(0),
                    self.shr(word(!0), self.sub(word(32), count)),
                );
                let mask = self.bitcast(ty, self.shl(ones, offset));
                return self.or(self.and(x, self.op(Op::Not, &[mask])), self.and(self.shl(y, offset), mask));
            }
            Math::Abs => Op::Abs,
            Math::Min => Op::Min,
            Math::Max => Op::Max,
            Math::Cos => Op::Cos,
            Math::Sin => Op::Sin,
            Math::Tan => Op::Tan,
            Math::Acos => Op::Acos,
            Math::Asin => Op::Asin,
            Math::Atan => Op::Atan,
            Math::Atan2 => Op::Atan2,
            Math::Ceil => Op::Ceil,
            Math::Floor => Op::Floor,
            Math::Round => Op::RoundEven,
            Math::Trunc => Op::Trunc,
            Math::Exp => Op::Exp,
            Math::Exp2 => Op::Exp2,
            Math::Log => Op::Log,
            Math::Log2 => Op::Log2,
            Math::Pow => Op::Pow,
            Math::Fma => Op::Fma,
            Math::Sqrt => Op::Sqrt,
            Math::InverseSqrt => Op::InverseSqrt,
            _ => unreachable!("no front end leaves {fun:?} to this"),
        };
        self.op(op, operands)
    }

    /// Half of `exp(x)`, which is finite for some `x` where `exp(x)` is not.
    fn half_exp(&self, x: Value) -> Value {
        let is_large = self.lt(float(80.0), x);
        let power = self.exp(self.select(is_large, self.sub(x, float(1.0)), x));
        self.mul(power, self.select(is_large, float(0.5 * E), float(0.5)))
    }

    /// `log(x + sqrt(x * x + term))`, for a `term` of 1 or -1. It is finite even where `x * x` is not.
    fn area(&self, x: Value, term: f32) -> Value {
        let is_large = self.lt(float(1e9), x);
        let sum = self.add(x, self.sqrt(self.add(self.mul(x, x), float(term))));
        self.add(self.log(self.select(is_large, x, sum)), self.select(is_large, float(LN_2), float(0.0)))
    }

    pub fn clamp(&self, x: Value, low: Value, high: Value) -> Value {
        self.min(self.max(x, low), high)
    }

    fn dot(&self, a: &[Value], b: &[Value]) -> Value {
        (1..a.len()).fold(self.mul(a[0], b[0]), |sum, at| self.add(sum, self.mul(a[at], b[at])))
    }

    fn length(&self, a: &[Value]) -> Value {
        if let [x] = *a { self.abs(x) } else { self.sqrt(self.dot(a, a)) }
    }

    fn determinant(&self, matrix: &[Value], size: usize) -> Value {
        if size == 1 {
            return matrix[0];
        }
        self.dot(&matrix[..size], &Vec::from_iter((0..size).map(|row| self.cofactor(matrix, size, 0, row))))
    }

    fn cofactor(&self, matrix: &[Value], size: usize, column: usize, row: usize) -> Value {
        let kept = (0..matrix.len()).filter(|at| at / size != column && at % size != row);
        let minor = self.determinant(&Vec::from_iter(kept.map(|at| matrix[at])), size - 1);
        if (column + row).is_multiple_of(2) { minor } else { self.neg(minor) }
    }

    fn frexp(&self, x: Value) -> (Value, Value) {
        let (bits, is_zero) = (self.bitcast(Type::I32, x), self.eq(x, float(0.0)));
        let fraction = self.bitcast(Type::F32, self.or(self.and(bits, int(!0x7f80_0000)), int(0x3f00_0000)));
        let exponent = self.sub(self.and(self.shr(bits, word(23)), int(0xff)), int(126));
        (self.select(is_zero, x, fraction), self.select(is_zero, int(0), exponent))
    }

    /// An offset and a count of bits, cut to fit a word.
    fn bit_range(&self, offset: Value, count: Value) -> (Value, Value) {
        let offset = self.min(offset, word(32));
        (offset, self.min(count, self.sub(word(32), offset)))
    }

    /// One word with the low bits of each integer, the first lowest.
    fn pack(&self, fields: &[Value]) -> Vec<Value> {
        let bits = 32 / fields.len() as u32;
        vec![fields.iter().zip(0..).fold(word(0), |packed, (&field, position)| {
            let field = self.and(self.bitcast(Type::U32, field), word((1 << bits) - 1));
            self.or(packed, self.shl(field, word(position * bits)))
        })]
    }

    fn unpack(&self, packed: Value, count: u32, ty: Type) -> Vec<Value> {
        let (packed, bits) = (self.bitcast(ty, packed), 32 / count);
        (1..=count)
            .map(|position| self.shr(self.shl(packed, word(32 - position * bits)), word(32 - bits)))
            .collect()
    }

    fn pack_fractions(&self, fractions: &[Value], lowest: f32, scale: f32) -> Vec<Value> {
        self.pack(&Vec::from_iter(fractions.iter().map(|&x| {
            let scaled = self.mul(self.clamp(x, float(lowest), float(1.0)), float(scale));
            self.convert(Type::I32, self.op(Op::Floor, &[self.add(scaled, float(0.5))]))
        })))
    }

    fn unpack_fractions(&self, packed: Value, count: u32, ty: Type, scale: f32) -> Vec<Value> {
        let fraction = |field| self.max(self.div(self.convert(Type::F32, field), float(scale)), float(-1.0));
        self.unpack(packed, count, ty).into_iter().map(fraction).collect()
    }

    /// The bits of the nearest IEEE 754 half.
    pub fn half_of(&self, x: Value) -> Value {
        let bits = self.bitcast(Type::U32, x);
        let (sign, magnitude) =
            (self.and(self.shr(bits, word(16)), word(0x8000)), self.and(bits, word(!0 >> 1)));
        // The exponent's bias falls from 127 to 15, and 13 bits are rounded away, to even.
        let rounding = self.add(word(0xfff), self.and(self.shr(magnitude, word(13)), word(1)));
        let normal = self.shr(self.add(self.sub(magnitude, word(112 << 23)), rounding), word(13));
        let subnormal =
            self.convert(Type::U32, self.op(Op::RoundEven, &[self.mul(self.abs(x), float(16_777_216.0))]));
        let large =
            self.select(self.lt(word(0x7f80_0000), magnitude), word(0x7e00), self.min(normal, word(0x7c00)));
        self.or(sign, self.select(self.lt(magnitude, word(113 << 23)), subnormal, large))
    }

    pub fn float_of(&self, half: Value) -> Value {
        let (sign, magnitude) =
            (self.shl(self.and(half, word(0x8000)), word(16)), self.and(half, word(0x7fff)));
        let bias = self.select(self.lt(magnitude, word(0x7c00)), word(112 << 23), word(224 << 23));
        let normal = self.add(self.shl(magnitude, word(13)), bias);
        let subnormal =
            self.bitcast(Type::U32, self.mul(self.convert(Type::F32, magnitude), float(1.0 / 16_777_216.0)));
        self.bitcast(
            Type::F32,
            self.or(sign, self.select(self.lt(magnitude, word(0x400)), subnormal, normal)),
        )
    }
}
