// `f32`, and what each integer type has of its own.

#[intrinsic] fn op_bitcast<A, B>(a: A) -> B {}
#[intrinsic] fn op_abs<T>(a: T) -> T {}
#[intrinsic] fn op_min<T>(a: T, b: T) -> T {}
#[intrinsic] fn op_max<T>(a: T, b: T) -> T {}
#[intrinsic] fn op_lesser(a: f32, b: f32) -> f32 {}
#[intrinsic] fn op_greater(a: f32, b: f32) -> f32 {}
#[intrinsic] fn op_count_ones(a: u32) -> u32 {}
#[intrinsic] fn op_highest_bit(a: u32) -> u32 {}
#[intrinsic] fn op_lowest_bit(a: u32) -> u32 {}
#[intrinsic] fn op_reverse_bits(a: u32) -> u32 {}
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

const PI: f32 = 3.14159265358979;
const TAU: f32 = 6.28318530717959;
const FRAC_PI_2: f32 = 1.5707963267949;
const FRAC_PI_3: f32 = 1.0471975511966;
const FRAC_PI_4: f32 = 0.785398163397448;
const FRAC_PI_6: f32 = 0.523598775598299;
const FRAC_PI_8: f32 = 0.392699081698724;
const FRAC_1_PI: f32 = 0.318309886183791;
const FRAC_2_PI: f32 = 0.636619772367581;
const FRAC_2_SQRT_PI: f32 = 1.12837916709551;
const SQRT_2: f32 = 1.4142135623731;
const FRAC_1_SQRT_2: f32 = 0.707106781186548;
const E: f32 = 2.71828182845905;
const LN_2: f32 = 0.693147180559945;
const LN_10: f32 = 2.30258509299405;
const LOG2_E: f32 = 1.44269504088896;
const LOG2_10: f32 = 3.32192809488736;
const LOG10_2: f32 = 0.301029995663981;
const LOG10_E: f32 = 0.434294481903252;

// Tests for NaN and infinity look at the bits, since a driver may assume that arithmetic gives neither.
impl f32 {
    const MAX: f32 = f32::from_bits(0x7f7f_ffff);
    const MIN: f32 = -f32::MAX;
    const MIN_POSITIVE: f32 = f32::from_bits(0x0080_0000);
    const EPSILON: f32 = f32::from_bits(0x3400_0000);
    const INFINITY: f32 = f32::from_bits(0x7f80_0000);
    const NEG_INFINITY: f32 = -f32::INFINITY;
    const NAN: f32 = f32::from_bits(0x7fc0_0000);

    fn from_bits(bits: u32) -> f32 { op_bitcast(bits) }
    fn to_bits(self) -> u32 { op_bitcast(self) }
    fn magnitude_bits(self) -> u32 { self.to_bits() & 0x7fff_ffff }
    fn is_nan(self) -> bool { self.magnitude_bits() > 0x7f80_0000 }
    fn is_infinite(self) -> bool { self.magnitude_bits() == 0x7f80_0000 }
    fn is_finite(self) -> bool { self.magnitude_bits() < 0x7f80_0000 }
    fn is_normal(self) -> bool { self.is_finite() && self.magnitude_bits() >= 0x0080_0000 }
    fn is_sign_negative(self) -> bool { (self.to_bits() as i32) < 0 }
    fn is_sign_positive(self) -> bool { !self.is_sign_negative() }
    fn copysign(self, sign: f32) -> f32 { f32::from_bits(self.magnitude_bits() | sign.to_bits() & 0x8000_0000) }
    fn signum(self) -> f32 { if self.is_nan() { self } else { 1f32.copysign(self) } }
    fn abs(self) -> f32 { op_abs(self) }
    fn min(self, other: f32) -> f32 { op_min(self, other) }
    fn max(self, other: f32) -> f32 { op_max(self, other) }
    /// NVIDIA's driver turns the comparisons into a minimum and a maximum, which drop NaN.
    fn clamp(self, low: f32, high: f32) -> f32 {
        assert!(low <= high, "min > max, or either was NaN");
        if self.is_nan() { self } else if self < low { low } else if self > high { high } else { self }
    }
    /// What glam's `min` and `max` do in each component.
    fn lesser(self, other: f32) -> f32 { op_lesser(self, other) }
    fn greater(self, other: f32) -> f32 { op_greater(self, other) }
    fn floor(self) -> f32 { op_floor(self) }
    fn ceil(self) -> f32 { op_ceil(self) }
    fn trunc(self) -> f32 { op_trunc(self) }
    fn fract(self) -> f32 { self - self.trunc() }
    fn round(self) -> f32 { (self + 0.49999997f32.copysign(self)).trunc() }
    fn round_ties_even(self) -> f32 { op_round_even(self) }
    fn rem_euclid(self, other: f32) -> f32 { let rest = self % other; if rest < 0.0 { rest + other.abs() } else { rest } }
    fn div_euclid(self, other: f32) -> f32 { (self / other).trunc() - if self % other < 0.0 { other.signum() } else { 0.0 } }
    fn mul_add(self, a: f32, b: f32) -> f32 { op_fma(self, a, b) }
    fn midpoint(self, other: f32) -> f32 { 0.5 * self + 0.5 * other }
    fn recip(self) -> f32 { 1.0 / self }
    fn sqrt(self) -> f32 { op_sqrt(self) }
    fn cbrt(self) -> f32 { self.abs().powf(1.0 / 3.0).copysign(self) }
    fn hypot(self, other: f32) -> f32 {
        let (large, small) = (self.abs().max(other.abs()), self.abs().min(other.abs()));
        let length = if small == 0.0 { large } else { large * (1.0 + (small / large) * (small / large)).sqrt() };
        if self.is_infinite() | other.is_infinite() { f32::INFINITY } else if self.is_nan() | other.is_nan() { f32::NAN } else { length }
    }
    fn exp(self) -> f32 { op_exp(self) }
    fn exp2(self) -> f32 { op_exp2(self) }
    fn ln(self) -> f32 { op_log(self) }
    fn log2(self) -> f32 { op_log2(self) }
    fn log10(self) -> f32 { self.log2() * LOG10_2 }
    fn log(self, base: f32) -> f32 { self.log2() / base.log2() }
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
    /// What depends on the exponent alone comes first, so that a constant one leaves few tests.
    fn powf(self, exponent: f32) -> f32 {
        let (is_whole, is_odd) = (exponent.trunc() == exponent, (0.5 * exponent).fract().abs() == 0.5);
        let at_zero = if exponent > 0.0 { 0.0 } else if exponent < 0.0 { f32::INFINITY } else { exponent };
        let magnitude = op_pow(self.abs(), exponent);
        let magnitude = if self == 0.0 { at_zero } else { magnitude };
        let magnitude = if !exponent.is_finite() & (self.abs() == 1.0) & !(exponent.is_nan() & (self < 0.0)) { 1.0 } else { magnitude };
        if exponent == 0.0 { 1.0 }
        else if is_odd { magnitude.copysign(self) }
        else if !is_whole & (self < 0.0) & (self != f32::NEG_INFINITY) { f32::NAN }
        else { magnitude }
    }
    /// The first three bits are written out, so that a small constant exponent leaves only multiplications.
    fn powi(self, exponent: i32) -> f32 {
        let (bits, square) = (exponent.unsigned_abs(), self * self);
        let factor = |bit: u32, power: f32| if bits & bit != 0 { power } else { 1.0 };
        let low = factor(1, self) * factor(2, square) * factor(4, square * square);
        let power = if bits < 8 { low } else {
            let (mut power, mut base, mut rest) = (low, square * square, bits >> 3);
            while rest != 0 {
                base *= base;
                if rest & 1 != 0 { power *= base; }
                rest >>= 1;
            }
            power
        };
        if exponent < 0 { 1.0 / power } else { power }
    }
    fn sin(self) -> f32 { op_sin(self) }
    fn cos(self) -> f32 { op_cos(self) }
    fn tan(self) -> f32 { op_tan(self) }
    fn sin_cos(self) -> (f32, f32) { (self.sin(), self.cos()) }
    fn asin(self) -> f32 { op_asin(self) }
    fn acos(self) -> f32 { op_acos(self) }
    fn atan(self) -> f32 { op_atan(self) }
    fn atan2(self, x: f32) -> f32 {
        if self != 0.0 || x.is_nan() { op_atan2(self, x) } else if x.is_sign_negative() { PI.copysign(self) } else { self }
    }
    fn sinh(self) -> f32 { if self.abs() > 16.0 { self.cosh() } else { 0.5 * (self.exp_m1() - (-self).exp_m1()) }.copysign(self) }
    /// Halving the exponent keeps the last values before infinity finite.
    fn cosh(self) -> f32 { let root = (0.5 * self.abs()).exp(); (0.5 * root) * root + 0.5 / (root * root) }
    fn tanh(self) -> f32 { let e = (-2.0 * self.abs()).exp_m1(); (e / (2.0 + e)).copysign(self) }
    fn to_radians(self) -> f32 { self * (PI / 180.0) }
    fn to_degrees(self) -> f32 { self * 57.2957795130823 }
}

trait FloatExt {}
impl FloatExt for f32 { fn lerp(self, other: f32, t: f32) -> f32 { self * (1.0 - t) + other * t } }

impl Sum for f32 { fn sum<I>(items: I) -> f32 { items.fold(-0.0, |total: f32, item| total + item) } }
impl Sum<&f32> for f32 { fn sum<I>(items: I) -> f32 { items.fold(-0.0, |total: f32, item| total + item) } }
impl Product for f32 { fn product<I>(items: I) -> f32 { items.fold(1.0, |total: f32, item| total * item) } }
impl Product<&f32> for f32 { fn product<I>(items: I) -> f32 { items.fold(1.0, |total: f32, item| total * item) } }
impl From<bool> for f32 { fn from(value: bool) -> f32 { value as u32 as f32 } }

impl u32 {
    const MIN: u32 = 0;
    const MAX: u32 = !0;
    const BITS: u32 = 32;

    fn lesser(self, other: u32) -> u32 { op_min(self, other) }
    fn greater(self, other: u32) -> u32 { op_max(self, other) }
    fn step_up(self, _: u32) -> u32 { self + 1 }
    fn step_down(self, _: u32) -> u32 { self - 1 }
    fn abs_diff(self, other: u32) -> u32 { self.max(other) - self.min(other) }
    fn cast_signed(self) -> i32 { self as i32 }
    fn wrapping_add_signed(self, other: i32) -> u32 { self + other as u32 }
    fn count_ones(self) -> u32 { op_count_ones(self) }
    fn count_zeros(self) -> u32 { op_count_ones(!self) }
    fn highest_bit(self) -> u32 { op_highest_bit(self) }
    fn leading_zeros(self) -> u32 { 31 - op_highest_bit(self) }
    fn trailing_zeros(self) -> u32 { op_lowest_bit(self).min(32) }
    fn leading_ones(self) -> u32 { (!self).leading_zeros() }
    fn trailing_ones(self) -> u32 { (!self).trailing_zeros() }
    fn reverse_bits(self) -> u32 { op_reverse_bits(self) }
    fn rotate_left(self, bits: u32) -> u32 { self << bits | self >> (0 - bits) }
    fn rotate_right(self, bits: u32) -> u32 { self >> bits | self << (0 - bits) }
    fn swap_bytes(self) -> u32 { (self & 0x00ff_00ff).rotate_right(8) | (self & 0xff00_ff00).rotate_left(8) }
}

// A `usize` has 64 bits, as it has for rustc. Its high word is computed only where something reads it.
impl usize {
    const MIN: usize = 0;
    const MAX: usize = !0;
    const BITS: u32 = 64;

    fn lesser(self, other: usize) -> usize { (self as u64).lesser(other as u64) as usize }
    fn greater(self, other: usize) -> usize { (self as u64).greater(other as u64) as usize }
    fn step_up(self, limit: usize) -> usize { (self as u64).step_up(limit as u64) as usize }
    fn step_down(self, limit: usize) -> usize { (self as u64).step_down(limit as u64) as usize }
    fn abs_diff(self, other: usize) -> usize { self.max(other) - self.min(other) }
    fn count_ones(self) -> u32 { (self as u64).count_ones() }
    fn highest_bit(self) -> u32 { (self as u64).highest_bit() }
    fn leading_zeros(self) -> u32 { (self as u64).leading_zeros() }
    fn trailing_zeros(self) -> u32 { (self as u64).trailing_zeros() }
}

impl i32 {
    const MIN: i32 = 1 << 31;
    const MAX: i32 = !i32::MIN;
    const BITS: u32 = 32;

    fn lesser(self, other: i32) -> i32 { op_min(self, other) }
    fn greater(self, other: i32) -> i32 { op_max(self, other) }
    fn step_up(self, _: i32) -> i32 { self + 1 }
    fn step_down(self, _: i32) -> i32 { self - 1 }
    fn abs(self) -> i32 { op_abs(self) }
    fn wrapping_abs(self) -> i32 { op_abs(self) }
    fn unsigned_abs(self) -> u32 { op_abs(self) as u32 }
    fn abs_diff(self, other: i32) -> u32 { (self.max(other) - self.min(other)) as u32 }
    fn signum(self) -> i32 { self.clamp(-1, 1) }
    fn is_negative(self) -> bool { self < 0 }
    fn is_positive(self) -> bool { self > 0 }
    fn cast_unsigned(self) -> u32 { self as u32 }
    fn count_ones(self) -> u32 { (self as u32).count_ones() }
    fn highest_bit(self) -> u32 { (self as u32).highest_bit() }
    fn leading_zeros(self) -> u32 { (self as u32).leading_zeros() }
    fn trailing_zeros(self) -> u32 { (self as u32).trailing_zeros() }
}

// A `u64` is two words, so that it works on devices with no 64-bit integers.
impl u64 {
    const MIN: u64 = 0;
    const MAX: u64 = !0;
    const BITS: u32 = 64;

    fn join(low: u32, high: u32) -> u64 { reinterpret((low, high)) }
    fn low(self) -> u32 { self as u32 }
    fn high(self) -> u32 { let (_, high): (u32, u32) = reinterpret(self); high }
    fn lesser(self, other: u64) -> u64 {
        if self.high() | other.high() == 0 { self.low().min(other.low()) as u64 } else if self < other { self } else { other }
    }
    fn greater(self, other: u64) -> u64 {
        if self.high() | other.high() == 0 { self.low().max(other.low()) as u64 } else if self < other { other } else { self }
    }
    /// A step towards a limit with the same high word cannot carry. Saying so lets a loop count in one word.
    fn step_up(self, limit: u64) -> u64 {
        u64::join(self.low() + 1, self.high() + ((self.low() == !0) & (self.high() != limit.high())) as u32)
    }
    fn step_down(self, limit: u64) -> u64 {
        u64::join(self.low() - 1, self.high() - ((self.low() == 0) & (self.high() != limit.high())) as u32)
    }
    fn abs_diff(self, other: u64) -> u64 { self.max(other) - self.min(other) }
    fn count_ones(self) -> u32 { self.low().count_ones() + self.high().count_ones() }
    fn highest_bit(self) -> u32 { if self.high() != 0 { 32 + self.high().highest_bit() } else { self.low().highest_bit() } }
    fn leading_zeros(self) -> u32 { 63 - self.highest_bit() }
    fn trailing_zeros(self) -> u32 { if self.low() != 0 { self.low().trailing_zeros() } else { 32 + self.high().trailing_zeros() } }
    fn reverse_bits(self) -> u64 { u64::join(self.high().reverse_bits(), self.low().reverse_bits()) }
    fn rotate_left(self, bits: u32) -> u64 { self << bits | self >> (0 - bits) }
    fn rotate_right(self, bits: u32) -> u64 { self >> bits | self << (0 - bits) }
    fn divide(mut self, divisor: u64) -> (u64, u64) {
        if self.high() | divisor.high() == 0 {
            return ((self.low() / divisor.low()) as u64, (self.low() % divisor.low()) as u64);
        }
        assert!(divisor != 0, "attempt to divide by zero");
        let mut quotient: u64 = 0;
        // Each round sets a bit of the quotient. The count shows the runtime that the loop is short.
        for _ in 0..64u32 {
            if self < divisor { break; }
            let shift = self.highest_bit() - divisor.highest_bit();
            let shift = shift - (divisor << shift > self) as u32;
            (self, quotient) = (self - (divisor << shift), quotient | 1 << shift);
        }
        (quotient, self)
    }
}

/// The casts between `u64` and `f32`.
trait Wide {}

impl Wide for u64 {
    fn from_float(value: f32) -> u64 {
        let bits = value.to_bits();
        if bits > 0x7f80_0000 { return 0; }
        if value >= 18446744073709551616.0 { return u64::MAX; }
        if value < 4294967296.0 { return u64::join(value as u32, 0); }
        let (mantissa, shift) = (bits & 0x7f_ffff | 0x80_0000, (bits >> 23).wrapping_sub(150) & 63);
        u64::join(mantissa, 0) << shift
    }
    /// The bits that are shifted out stay as a last set bit, so that the result is rounded once.
    fn to_float(self) -> f32 {
        let shift = 32 - self.high().leading_zeros();
        let top = self >> shift;
        (top.low() | (top << shift != self) as u32) as f32 * f32::from_bits((127 + shift) << 23)
    }
}

impl From<u32> for u64 { fn from(value: u32) -> u64 { value as u64 } }
impl Not for u64 { fn not(self) -> u64 { u64::join(!self.low(), !self.high()) } }
impl BitAnd for u64 { fn bitand(self, other: u64) -> u64 { u64::join(self.low() & other.low(), self.high() & other.high()) } }
impl BitOr for u64 { fn bitor(self, other: u64) -> u64 { u64::join(self.low() | other.low(), self.high() | other.high()) } }
impl BitXor for u64 { fn bitxor(self, other: u64) -> u64 { u64::join(self.low() ^ other.low(), self.high() ^ other.high()) } }
impl Div for u64 { fn div(self, other: u64) -> u64 { self.divide(other).0 } }
impl Rem for u64 { fn rem(self, other: u64) -> u64 { self.divide(other).1 } }

impl Add for u64 {
    fn add(self, other: u64) -> u64 {
        let (low, carry) = self.low().overflowing_add(other.low());
        u64::join(low, self.high() + other.high() + carry as u32)
    }
}

impl Sub for u64 {
    fn sub(self, other: u64) -> u64 {
        u64::join(self.low() - other.low(), self.high() - other.high() - (self.low() < other.low()) as u32)
    }
}

impl Mul for u64 {
    fn mul(self, other: u64) -> u64 {
        let (a, b) = (self.low(), other.low());
        let (a0, a1, b0, b1) = (a & 0xffff, a >> 16, b & 0xffff, b >> 16);
        let middle = a1 * b0 + (a0 * b0 >> 16);
        let carried = a1 * b1 + (middle >> 16) + (a0 * b1 + (middle & 0xffff) >> 16);
        u64::join(a * b, carried + a * other.high() + self.high() * b)
    }
}

impl<T> Shl<T> for u64 {
    fn shl(self, bits: T) -> u64 {
        let (bits, low) = (bits as u32, self.low() << bits);
        if bits & 32 != 0 { u64::join(0, low) } else { u64::join(low, self.high() << bits | self.low() >> 1 >> !bits) }
    }
}

impl<T> Shr<T> for u64 {
    fn shr(self, bits: T) -> u64 {
        let (bits, high) = (bits as u32, self.high() >> bits);
        if bits & 32 != 0 { u64::join(high, 0) } else { u64::join(self.low() >> bits | self.high() << 1 << !bits, high) }
    }
}
