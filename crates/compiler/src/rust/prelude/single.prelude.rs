// What `f32` has of its own, which is mostly the IR's operations.

#[intrinsic] fn op_bitcast<A, B>(a: A) -> B {}
#[intrinsic] fn op_lesser(a: f32, b: f32) -> f32 {}
#[intrinsic] fn op_greater(a: f32, b: f32) -> f32 {}
#[intrinsic] fn op_floor(a: f32) -> f32 {}
#[intrinsic] fn op_ceil(a: f32) -> f32 {}
#[intrinsic] fn op_trunc(a: f32) -> f32 {}
#[intrinsic] fn op_round_even(a: f32) -> f32 {}
#[intrinsic] fn op_sqrt(a: f32) -> f32 {}
#[intrinsic] fn op_inverse_sqrt(a: f32) -> f32 {}
#[intrinsic] fn op_exp(a: f32) -> f32 {}
#[intrinsic] fn op_exp2(a: f32) -> f32 {}
#[intrinsic] fn op_log(a: f32) -> f32 {}
#[intrinsic] fn op_log2(a: f32) -> f32 {}
#[intrinsic] fn op_sin(a: f32) -> f32 {}
#[intrinsic] fn op_cos(a: f32) -> f32 {}
#[intrinsic] fn op_tan(a: f32) -> f32 {}
#[intrinsic] fn op_asin(a: f32) -> f32 {}
#[intrinsic] fn op_acos(a: f32) -> f32 {}
#[intrinsic] fn op_atan(a: f32) -> f32 {}
#[intrinsic] fn op_atan2(a: f32, b: f32) -> f32 {}
#[intrinsic] fn op_pow(a: f32, b: f32) -> f32 {}
#[intrinsic] fn op_fma(a: f32, b: f32, c: f32) -> f32 {}

impl f32 {
    fn from_bits(bits: u32) -> f32 { op_bitcast(bits) }
    fn to_bits(self) -> u32 { op_bitcast(self) }
    #[each($O: abs, floor, ceil, trunc, sqrt, inverse_sqrt, exp, exp2, log2, sin, cos, tan, asin, acos, atan)]
    fn $O(self) -> f32 { op_$O(self) }
    /// `lesser` and `greater` are what glam's `min` and `max` do in each component.
    #[each($O: min, max, lesser, greater)]
    fn $O(self, other: f32) -> f32 { op_$O(self, other) }
    fn round_ties_even(self) -> f32 { op_round_even(self) }
    fn mul_add(self, a: f32, b: f32) -> f32 { op_fma(self, a, b) }
    fn cbrt(self) -> f32 { self.abs().powf(1.0 / 3.0).copysign(self) }
    fn ln(self) -> f32 { op_log(self) }
    fn log10(self) -> f32 { self.log2() * f32::consts::LOG10_2 }
    fn positive_power(self, exponent: f32) -> f32 { op_pow(self, exponent) }
    fn sin_cos(self) -> (f32, f32) { (self.sin(), self.cos()) }
    fn exp_m1(self) -> f32 {
        let x = self;
        if x.abs() >= 0.25 { x.exp() - 1.0 } else {
            x * (1.0 + x * (1.0 / 2.0 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0 + x * (1.0 / 720.0))))))
        }
    }
    fn ln_1p(self) -> f32 {
        let s = self / (2.0 + self);
        if self.abs() >= 0.25 { (1.0 + self).ln() } else { 2.0 * s * (1.0 + s * s * (1.0 / 3.0 + s * s * (1.0 / 5.0 + s * s * (1.0 / 7.0)))) }
    }
    fn atan2(self, x: f32) -> f32 {
        if self != 0.0 || x.is_nan() { op_atan2(self, x) } else if x.is_sign_negative() { f32::consts::PI.copysign(self) } else { self }
    }
}
