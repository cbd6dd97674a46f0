//! The running product of a linear recursion's factors.
//!
//! The source multiplies from the innermost call outwards, so it never forms this product. That may lie far outside
//! the range of a float while every value of the source is finite: in Horner's rule for a polynomial that is padded
//! with zeros, `x^n` overflows and then meets a coefficient of 0. So a float's scale has an exponent of its own. It
//! stays 0 while the plain product is in range, and then costs only a test.

use crate::ir::{Builder, Op, Reg, Type, Value};

/// The magnitudes within which a product is kept as it is.
const PLAIN: [f32; 2] = [1e-30, 1e30];
/// The bound on an exponent, which keeps its sums from wrapping.
const MAX_EXPONENT: i32 = 1 << 30;

/// `factor * 2^exponent`. Integers wrap, and have no exponent.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    factor: Reg,
    exponent: Option<Reg>,
}

impl Scale {
    /// The values of the registers of a scale of 1.
    pub fn one(ty: Type) -> Vec<Value> {
        if ty == Type::F32 { vec![float(1.0), int(0)] } else { vec![Value::Const(ty, 1)] }
    }

    /// A scale in new registers that start with these values.
    pub fn new(code: &mut Builder, values: &[Value]) -> Self {
        let factor = code.variable("scale", values[0]);
        Self { factor, exponent: values.get(1).map(|&exponent| code.variable("exponent", exponent)) }
    }

    pub fn registers(self) -> impl Iterator<Item = Reg> {
        [self.factor].into_iter().chain(self.exponent)
    }

    pub fn values(self) -> Vec<Value> {
        self.registers().map(Value::Reg).collect()
    }

    /// The product of the scale and `value`.
    pub fn times(self, code: &mut Builder, value: Value) -> Value {
        let plain = code.binary(Op::Mul, self.factor, value);
        let Some(exponent) = self.exponent else { return plain };
        let product = code.variable("scaled", plain);
        code.when(Op::Ne, exponent, int(0), |code| {
            let (fraction, own) = split(code, value);
            let (fraction, total) =
                (code.binary(Op::Mul, self.factor, fraction), code.binary(Op::Add, exponent, own));
            let joined = join(code, fraction, total);
            code.assign(product, joined);
        });
        product.into()
    }

    /// The scale after `op`, which multiplies or divides it by `operand`.
    pub fn then(self, code: &mut Builder, op: Op, operand: Value) -> Self {
        let mut values = self.values();
        values[0] = code.binary(op, self.factor, operand);
        let new = Self::new(code, &values);
        let Some(exponent) = new.exponent else { return new };
        let (magnitude, is_unscaled) =
            (code.op(Op::Abs, &values[..1]), code.binary(Op::Eq, exponent, int(0)));
        let bounds = [(float(PLAIN[0]), magnitude), (magnitude, float(PLAIN[1]))];
        let is_plain = bounds.into_iter().fold(is_unscaled, |all, (low, high)| {
            let holds = code.binary(Op::Lt, low, high);
            code.binary(Op::And, all, holds)
        });
        let extend = |code: &mut Builder| {
            let (left, right) = (split(code, self.factor.into()), split(code, operand));
            let factor = code.binary(op, left.0, right.0);
            code.assign(new.factor, factor);
            let change = code.binary(if op == Op::Div { Op::Sub } else { Op::Add }, left.1, right.1);
            let total = code.binary(Op::Add, exponent, change);
            let total = clamp(code, total, -MAX_EXPONENT, MAX_EXPONENT);
            code.assign(exponent, total);
        };
        code.branch(is_plain, |_| {}, extend);
        new
    }
}

fn float(value: f32) -> Value {
    Value::Const(Type::F32, value.to_bits())
}

fn int(value: i32) -> Value {
    Value::Const(Type::I32, value.cast_unsigned())
}

fn clamp(code: &mut Builder, value: Value, low: i32, high: i32) -> Value {
    let raised = code.binary(Op::Max, value, int(low));
    code.binary(Op::Min, raised, int(high))
}

/// A float as a magnitude from 1 to 2, and an exponent. One that is not normal stays as it is, with an exponent of 0.
fn split(code: &mut Builder, value: Value) -> (Value, Value) {
    let bits = code.bitcast(Type::I32, value);
    let field = code.binary(Op::Shr, bits, 23);
    let field = code.binary(Op::And, field, int(0xff));
    let exponent = code.binary(Op::Sub, field, int(127));
    let limited = clamp(code, exponent, -126, 127);
    let is_normal = code.binary(Op::Eq, limited, exponent);
    let exponent = code.op(Op::Select, &[is_normal, exponent, int(0)]);
    let shifted = code.binary(Op::Shl, exponent, 23);
    let fraction = code.binary(Op::Sub, bits, shifted);
    (code.bitcast(Type::F32, fraction), exponent)
}

/// `fraction * 2^exponent`, for a fraction near 1. Two factors reach the exponents that one cannot.
fn join(code: &mut Builder, fraction: Value, exponent: Value) -> Value {
    let exponent = clamp(code, exponent, -252, 254);
    let first = code.binary(Op::Shr, exponent, 1);
    let product =
        [first, code.binary(Op::Sub, exponent, first)].into_iter().fold(fraction, |product, part| {
            let field = code.binary(Op::Add, part, int(127));
            let bits = code.binary(Op::Shl, field, 23);
            let power = code.bitcast(Type::F32, bits);
            code.binary(Op::Mul, product, power)
        });
    // A driver may multiply the two powers first, and 0 times that infinity would be NaN.
    let is_zero = code.binary(Op::Eq, fraction, float(0.0));
    code.op(Op::Select, &[is_zero, fraction, product])
}
