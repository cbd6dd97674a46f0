// What `f32` and `f64` share. `$F` has the bits of a `$U` or an `$S`, in `$Y` bytes, and `$M` of them are its fraction.

trait FloatExt {}

enum FpCategory { Nan, Infinite, Zero, Subnormal, Normal }

#![each($F $U $S $Y $M: f32 u32 i32 4 23, f64 u64 i64 8 52)]

mod $F {
    #[each($C: MIN, MAX, MIN_POSITIVE, EPSILON, INFINITY, NEG_INFINITY, NAN)] const $C: $F = $F::$C;

    mod consts {
        #[each($C $V: PI 3.14159265358979323846, TAU 6.28318530717958647693, FRAC_PI_2 1.57079632679489661923,
            FRAC_PI_3 1.04719755119659774615, FRAC_PI_4 0.78539816339744830962, FRAC_PI_6 0.52359877559829887308,
            FRAC_PI_8 0.39269908169872415481, FRAC_1_PI 0.31830988618379067154, FRAC_2_PI 0.63661977236758134308,
            FRAC_2_SQRT_PI 1.12837916709551257390, SQRT_2 1.41421356237309504880, FRAC_1_SQRT_2 0.70710678118654752440,
            E 2.71828182845904523536, LN_2 0.69314718055994530942, LN_10 2.30258509299404568402, LOG2_E 1.44269504088896340736,
            LOG2_10 3.32192809488736234787, LOG10_2 0.30102999566398119521, LOG10_E 0.43429448190325182765,
            GOLDEN_RATIO 1.61803398874989484820, EULER_GAMMA 0.57721566490153286061)]
        const $C: $F = $V;
    }
}

// Tests for NaN and infinity look at the bits, since a driver may assume that arithmetic gives neither.
impl $F {
    const MANTISSA_DIGITS: u32 = $M + 1;
    const INFINITY: $F = $F::from_bits($S::MAX as $U >> $M << $M);
    const NEG_INFINITY: $F = -$F::INFINITY;
    const NAN: $F = $F::from_bits($F::INFINITY.to_bits() | 1 << ($M - 1));
    const MAX: $F = $F::from_bits($F::INFINITY.to_bits() - 1);
    const MIN: $F = -$F::MAX;
    const MIN_POSITIVE: $F = $F::from_bits(1 << $M);
    const EPSILON: $F = $F::from_bits(1$F.to_bits() + 1) - 1.0;

    #[each($E: le, be, ne)] fn to_$E_bytes(self) -> [u8; $Y] { self.to_bits().to_$E_bytes() }
    #[each($E: le, be, ne)] fn from_$E_bytes(bytes: [u8; $Y]) -> $F { $F::from_bits($U::from_$E_bytes(bytes)) }
    fn magnitude_bits(self) -> $U { self.to_bits() & $S::MAX as $U }
    fn is_nan(self) -> bool { self.magnitude_bits() > $F::INFINITY.to_bits() }
    fn is_infinite(self) -> bool { self.magnitude_bits() == $F::INFINITY.to_bits() }
    fn is_finite(self) -> bool { self.magnitude_bits() < $F::INFINITY.to_bits() }
    fn is_normal(self) -> bool { self.is_finite() && self.magnitude_bits() >= 1 << $M }
    fn is_subnormal(self) -> bool { self.magnitude_bits() - 1 < (1 << $M) - 1 }
    fn classify(self) -> FpCategory {
        if self.is_normal() { Normal } else if self.is_subnormal() { Subnormal } else if self.is_finite() { Zero }
        else if self.is_nan() { Nan } else { Infinite }
    }
    fn is_sign_negative(self) -> bool { (self.to_bits() as $S) < 0 }
    fn is_sign_positive(self) -> bool { !self.is_sign_negative() }
    fn copysign(self, sign: $F) -> $F { $F::from_bits(self.magnitude_bits() | sign.to_bits() & $S::MIN as $U) }
    fn negated_if(self, condition: bool) -> $F { $F::from_bits(self.to_bits() ^ (condition as $U) << (8 * $Y - 1)) }
    fn signum(self) -> $F { if self.is_nan() { self } else { 1$F.copysign(self) } }
    fn total_cmp(&self, other: &$F) -> cmp::Ordering {
        let rank = |value: $F| if value.is_sign_negative() { !(value.magnitude_bits() as $S) } else { value.to_bits() as $S };
        Ord::cmp(&rank(*self), &rank(*other))
    }
    fn next_up(self) -> $F {
        let bits = if self.magnitude_bits() == 0 { 1 } else if self.is_sign_negative() { self.to_bits() - 1 } else { self.to_bits() + 1 };
        if self.is_nan() | (self.to_bits() == $F::INFINITY.to_bits()) { self } else { $F::from_bits(bits) }
    }
    fn next_down(self) -> $F { self.negated_if(true).next_up().negated_if(true) }
    /// NVIDIA's driver turns the comparisons into a minimum and a maximum, which drop NaN.
    fn clamp(self, low: $F, high: $F) -> $F {
        assert!(low <= high, "min > max, or either was NaN");
        if self.is_nan() { self } else if self < low { low } else if self > high { high } else { self }
    }
    fn fract(self) -> $F { self - self.trunc() }
    fn round(self) -> $F { (self + (0.5 - 0.25 * $F::EPSILON).copysign(self)).trunc() }
    fn rem_euclid(self, other: $F) -> $F { let rest = self % other; if rest < 0.0 { rest + other.abs() } else { rest } }
    fn div_euclid(self, other: $F) -> $F { (self / other).trunc() - if self % other < 0.0 { other.signum() } else { 0.0 } }
    fn midpoint(self, other: $F) -> $F { 0.5 * self + 0.5 * other }
    fn recip(self) -> $F { 1.0 / self }
    fn hypot(self, other: $F) -> $F {
        let (large, small) = (self.abs().max(other.abs()), self.abs().min(other.abs()));
        let length = if small == 0.0 { large } else { large * (1.0 + (small / large) * (small / large)).sqrt() };
        if self.is_infinite() | other.is_infinite() { $F::INFINITY } else if self.is_nan() | other.is_nan() { $F::NAN } else { length }
    }
    fn log(self, base: $F) -> $F { self.log2() / base.log2() }
    /// What depends on the exponent alone comes first, so that a constant one leaves few tests.
    fn powf(self, exponent: $F) -> $F {
        let (is_whole, is_odd) = (exponent.trunc() == exponent, (0.5 * exponent).fract().abs() == 0.5);
        let at_zero = if exponent > 0.0 { 0.0 } else if exponent < 0.0 { $F::INFINITY } else { exponent };
        let magnitude = self.abs().positive_power(exponent);
        let magnitude = if self == 0.0 { at_zero } else { magnitude };
        let magnitude = if !exponent.is_finite() & (self.abs() == 1.0) & !(exponent.is_nan() & (self < 0.0)) { 1.0 } else { magnitude };
        if exponent == 0.0 { 1.0 }
        else if is_odd { magnitude.copysign(self) }
        else if !is_whole & (self < 0.0) & (self != $F::NEG_INFINITY) { $F::NAN }
        else { magnitude }
    }
    /// The first three bits are written out, so that a small constant exponent leaves only multiplications.
    fn powi(self, exponent: i32) -> $F {
        let (bits, square) = (exponent.unsigned_abs(), self * self);
        let factor = |bit: u32, power: $F| if bits & bit != 0 { power } else { 1.0 };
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
    fn sinh(self) -> $F { if self.abs() > 20.0 { self.cosh() } else { 0.5 * (self.exp_m1() - (-self).exp_m1()) }.copysign(self) }
    /// Halving the exponent keeps the last values before infinity finite.
    fn cosh(self) -> $F { let root = (0.5 * self.abs()).exp(); (0.5 * root) * root + 0.5 / (root * root) }
    fn tanh(self) -> $F { let e = (-2.0 * self.abs()).exp_m1(); (e / (2.0 + e)).copysign(self) }
    fn asinh(self) -> $F {
        let x = self.abs();
        (if x > 1e9 { x.ln() + $F::consts::LN_2 } else { (x + x * x / (1.0 + (1.0 + x * x).sqrt())).ln_1p() }).copysign(self)
    }
    fn acosh(self) -> $F {
        let excess = self - 1.0;
        if excess < 0.0 { $F::NAN } else if self > 1e9 { self.ln() + $F::consts::LN_2 } else { (excess + (excess * (excess + 2.0)).sqrt()).ln_1p() }
    }
    fn atanh(self) -> $F { (0.5 * (2.0 * self.abs() / (1.0 - self.abs())).ln_1p()).copysign(self) }
    fn to_radians(self) -> $F { self * ($F::consts::PI / 180.0) }
    fn to_degrees(self) -> $F { self * 57.2957795130823208768 }
    /// The angle of a cosine that rounding may have taken out of its range.
    fn angle_of_cosine(self) -> $F { self.clamp(-1.0, 1.0).acos() }
}

impl FloatExt for $F {
    fn lerp(self, other: $F, t: $F) -> $F { self * (1.0 - t) + other * t }
    fn lerp_monotonic(self, other: $F, t: $F) -> $F { self + t * (other - self) }
    fn inverse_lerp(start: $F, end: $F, value: $F) -> $F { (value - start) / (end - start) }
    fn remap(self, start: $F, end: $F, new_start: $F, new_end: $F) -> $F { new_start.lerp(new_end, $F::inverse_lerp(start, end, self)) }
    fn saturate(self) -> $F { self.clamp(0.0, 1.0) }
    fn smoothstep(self, start: $F, end: $F) -> $F { let t = $F::inverse_lerp(start, end, self).saturate(); t * t * (3.0 - 2.0 * t) }
    fn step(self, value: $F) -> $F { $F::from(!(value < self)) }
    fn fract_gl(self) -> $F { self - self.floor() }
    fn move_towards(self, goal: $F, most: $F) -> $F { if (goal - self).abs() <= most { goal } else { self + most * (goal - self).signum() } }
}

#[each($R: _, &)] impl Sum<$R$F> for $F { fn sum<I>(items: I) -> $F { items.fold(-0.0, |total: $F, item| total + item) } }
#[each($R: _, &)] impl Product<$R$F> for $F { fn product<I>(items: I) -> $F { items.fold(1.0, |total: $F, item| total * item) } }
impl From<bool> for $F { fn from(value: bool) -> $F { value as u32 as $F } }
