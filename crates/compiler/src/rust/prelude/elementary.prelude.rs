// The elementary functions of `f64`, which no GPU has. Each reduces its argument to a short interval, and there sums a
// Taylor series. None needs a fused multiply-add, since not every device's is exact.

/// `a + b x + c x² + d x³`. A longer polynomial passes its further terms as `d`.
fn cubic(x: f64, a: f64, b: f64, c: f64, d: f64) -> f64 { a + x * (b + x * (c + x * d)) }

/// The sum of two floats, of which the second is below the last bit of the first. The operations are those of Dekker,
/// "A floating-point technique for extending the available precision" (1971).
struct Extended(f64, f64);

impl Extended {
    const LN_2: Self = Self(f64::consts::LN_2, 2.3190468138462996e-17);
    const LOG2_E: Self = Self(f64::consts::LOG2_E, 2.0355273740931033e-17);
    const LOG10_E: Self = Self(f64::consts::LOG10_E, 1.098319650216765e-17);

    /// The exact sum, if `large` is zero or the greater in size.
    fn sum(large: f64, small: f64) -> Self { let sum = large + small; Self(sum, small - (sum - large)) }
    /// The sum with a value that is smaller in size, unless this one is zero.
    fn plus(self, small: Self) -> Self { let sum = Self::sum(self.0, small.0); Self::sum(sum.0, sum.1 + (self.1 + small.1)) }
    fn times(self, other: Self) -> Self { extended_product(self, other) }
}

#[inline(never)]
fn extended_product(a: Extended, b: Extended) -> Extended {
    let halves = |x: f64| { let high = f64::from_bits(x.to_bits() >> 27 << 27); (high, x - high) };
    let (product, (a1, a0), (b1, b0)) = (a.0 * b.0, halves(a.0), halves(b.0));
    Extended(product, (a1 * b1 - product) + a1 * b0 + a0 * b1 + a0 * b0 + (a.0 * b.1 + a.1 * b.0))
}

/// ln 2 in two parts, the first of which has 32 bits, so that its product with an exponent is exact.
const LN_2_PARTS: (f64, f64) = (0.6931471803691238, 1.9082149292705877e-10);

/// `k` and `p` for which `e^(x + tail)` is `2^k (1 + p)`. An `x` beyond the range of the result counts as just beyond it.
#[inline(never)]
fn exponential(x: f64, tail: f64) -> (i32, f64) {
    let (x, tail) = if x.abs() > 750.0 { (750f64.copysign(x), 0.0) } else { (x, tail) };
    let k = (x * f64::consts::LOG2_E).round_ties_even();
    let r = (x - k * LN_2_PARTS.0) + (tail - k * LN_2_PARTS.1);
    let last = cubic(r, 1.0 / 40320.0, 1.0 / 362880.0, 1.0 / 3628800.0, 1.0 / 39916800.0 + r * (1.0 / 479001600.0 + r * (1.0 / 6227020800.0)));
    (k as i32, r + r * r * cubic(r, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, cubic(r, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0, last)))
}

fn power_of_two(exponent: i32) -> f64 { f64::from_bits(u64::join(0, ((exponent + 1023) as u32) << 20)) }

/// `2^k (1 + p)`. It scales in two steps, since `2^k` itself may be out of range.
fn scaled((k, p): (i32, f64)) -> f64 { (1.0 + p) * power_of_two(k >> 1) * power_of_two(k - (k >> 1)) }

/// `k` and `f` for which a positive finite `x` is `2^k (1 + f)`, with `1 + f` between √½ and √2.
fn near_one(x: f64) -> (f64, f64) {
    let (significand, exponent) = x.parts();
    let is_high = significand.high() > 0x16_a09e;
    let scaled = f64::from_bits(significand + u64::join(0, (1022 - is_high as u32) << 20));
    ((exponent + 52 + is_high as i32) as f64, scaled - 1.0)
}

/// `(2 artanh s - 2 s - 2 s³ / 3) / s⁵`, given `z = s²`. The logarithm of `1 + f` is `2 artanh s` for `s = f / (2 + f)`.
#[inline(never)]
fn artanh_tail(z: f64) -> f64 {
    let last = cubic(z, 2.0 / 17.0, 2.0 / 19.0, 2.0 / 21.0, 2.0 / 23.0 + z * (2.0 / 25.0));
    cubic(z, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0, cubic(z, 2.0 / 11.0, 2.0 / 13.0, 2.0 / 15.0, last))
}

/// The logarithm of a positive finite number, to about 63 bits. A power multiplies its error by up to 745.
#[inline(never)]
fn extended_ln(x: f64) -> Extended {
    let (k, f) = near_one(x);
    let divisor = Extended::sum(2.0, f);
    let s = f / divisor.0;
    let product = divisor.times(Extended(s, 0.0));
    let s = Extended(s, ((f - product.0) - product.1) / divisor.0);
    let z = s.times(s);
    let series = Extended(2.0 / 3.0, 3.700743415417188e-17).plus(Extended(z.0 * artanh_tail(z.0), 0.0));
    Extended(k * LN_2_PARTS.0, k * LN_2_PARTS.1).plus(Extended(s.0 + s.0, s.1 + s.1).plus(s.times(z).times(series)))
}

/// The bits of 2/π, after 64 zeros.
const TWO_OVER_PI: [u64; 21] = [
    0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c,
    0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08,
    0x56033046fc7b6bab, 0xf0cfbc209af4361d,
];

/// The nearest number of right angles to a finite `x` that is not negative, modulo 4, and the angle that is left. Cody and
/// Waite's subtraction in parts serves most angles. The others take Payne and Hanek's "Radian reduction for trigonometric
/// functions" (1983), which multiplies by just those bits of 2/π that matter.
#[inline(never)]
fn right_angles(x: f64) -> (u32, f64) {
    let k = (x * f64::consts::FRAC_2_PI).round_ties_even();
    let rest = x - k * 1.5707963267341256 - k * 6.077100506303966e-11 - k * 2.0222662487959506e-21;
    if k.is_zero() | (x.exponent_bits() < 1023 + 20) & (rest.exponent_bits() > 1023 - 30) { return (k as u32, rest); }
    let (significand, exponent) = x.stored_parts();
    let first = (exponent + 62) as u32;
    let window = |word: u32| {
        let at = (first / 64 + word) as usize;
        TWO_OVER_PI[at] << first | TWO_OVER_PI[at + 1] >> 1 >> !first
    };
    let (high, low) = significand.whole_product(window(1));
    let (low, carry) = low.overflowing_add(significand.whole_product(window(2)).0);
    let high = high + significand * window(0) + carry as u64;
    let fraction = ((high << 2 | low >> 62) as i64) as f64 + (low << 2) as f64 * power_of_two(-64);
    ((high + (1 << 61)).high() >> 30, fraction * (f64::consts::FRAC_PI_2 * power_of_two(-64)))
}

/// The sine of `r` after this many right angles, for `r` within π/4 of 0.
#[inline(never)]
fn turned_sine(turns: u32, r: f64) -> f64 {
    let (z, is_cosine) = (-(r * r), turns % 2 == 1);
    // One series serves both: its coefficients are the reciprocals of the even or of the odd factorials.
    let term = |even: f64, odd: f64| if is_cosine { 1.0 / even } else { 1.0 / odd };
    let last = term(87178291200.0, 1307674368000.0) + z * term(20922789888000.0, 355687428096000.0);
    let rest = cubic(z, term(40320.0, 362880.0), term(3628800.0, 39916800.0), term(479001600.0, 6227020800.0), last);
    let first = if is_cosine { 1.0 } else { r };
    (first + first * z * cubic(z, term(2.0, 6.0), term(24.0, 120.0), term(720.0, 5040.0), rest)).negated_if(turns & 2 != 0)
}

/// The arc tangent of a number from 0 to 1, by way of that of the nearest of 0, ½ and 1.
#[inline(never)]
fn unit_arc_tangent(x: f64) -> f64 {
    let (centre, angle) = if x < 0.25 { (0.0, 0.0) } else if x < 0.72 { (0.5, 0.4636476090008061) } else { (1.0, f64::consts::FRAC_PI_4) };
    let t = (x - centre) / (1.0 + x * centre);
    let z = -(t * t);
    let last = cubic(z, 1.0 / 15.0, 1.0 / 17.0, 1.0 / 19.0, cubic(z, 1.0 / 21.0, 1.0 / 23.0, 1.0 / 25.0, 1.0 / 27.0));
    angle + (t + t * z * cubic(z, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, cubic(z, 1.0 / 9.0, 1.0 / 11.0, 1.0 / 13.0, last)))
}

impl f64 {
    fn exp(self) -> f64 { scaled(exponential(self, 0.0)) }
    fn exp2(self) -> f64 { Extended::LN_2.raised_by(self) }
    fn exp_m1(self) -> f64 {
        let (k, p) = exponential(self, 0.0);
        if k == 0 { p.copysign(self) } else if k.abs() > 56 { scaled((k, p)) - 1.0 } else { (p + (1.0 - power_of_two(-k))) * power_of_two(k) }
    }
    /// `ordinary`, unless this is outside the domain of a logarithm or at its ends.
    fn logarithm(self, ordinary: f64) -> f64 {
        if self.is_zero() { f64::NEG_INFINITY } else if self.is_sign_negative() { f64::NAN } else if self.is_finite() { ordinary } else { self }
    }
    #[inline(never)]
    fn ln(self) -> f64 {
        let (k, f) = near_one(self);
        let s = f / (2.0 + f);
        let z = s * s;
        self.logarithm(k * LN_2_PARTS.0 + (f - (s * (f - z * (2.0 / 3.0 + z * artanh_tail(z))) - k * LN_2_PARTS.1)))
    }
    /// The extra bits make the logarithm of an exact power a whole number.
    #[each($B: 2, 10)]
    fn log$B(self) -> f64 { let Extended(high, low) = extended_ln(self).times(Extended::LOG$B_E); self.logarithm(high + low) }
    fn ln_1p(self) -> f64 {
        let sum = 1.0 + self;
        if sum == 1.0 { self } else { sum.logarithm(sum.ln() + (self - (sum - 1.0)) / sum) }
    }
    fn positive_power(self, exponent: f64) -> f64 {
        let ln = extended_ln(self);
        Extended(self.logarithm(ln.0), ln.1).raised_by(exponent)
    }
    fn cbrt(self) -> f64 {
        let guess = (self.abs().ln() * (1.0 / 3.0)).exp().copysign(self);
        if self.is_special() { self } else { guess + (self / (guess * guess) - guess) * (1.0 / 3.0) }
    }
    fn sin_cos(self) -> (f64, f64) {
        if !self.is_finite() { return (f64::NAN, f64::NAN); }
        let (turns, rest) = right_angles(self.abs());
        (turned_sine(turns, rest).negated_if(self.is_sign_negative()), turned_sine(turns + 1, rest))
    }
    fn sin(self) -> f64 { self.sin_cos().0 }
    fn cos(self) -> f64 { self.sin_cos().1 }
    fn tan(self) -> f64 { let (sine, cosine) = self.sin_cos(); sine / cosine }
    /// The other leg of a right triangle whose hypotenuse is 1.
    fn other_leg(self) -> f64 { ((1.0 - self) * (1.0 + self)).sqrt() }
    fn asin(self) -> f64 { self.atan2(self.other_leg()) }
    fn acos(self) -> f64 { self.other_leg().atan2(self) }
    fn atan(self) -> f64 { self.atan2(1.0) }
    #[inline(never)]
    fn atan2(self, x: f64) -> f64 {
        let is_steep = self.magnitude_bits() > x.magnitude_bits();
        let (small, large) = if is_steep { (x.abs(), self.abs()) } else { (self.abs(), x.abs()) };
        let angle = unit_arc_tangent(if large.is_zero() { 0.0 } else if small.is_infinite() & large.is_infinite() { 1.0 } else { small / large });
        let axis = if is_steep { f64::consts::FRAC_PI_2 } else if x.is_sign_negative() { f64::consts::PI } else { 0.0 };
        (axis + angle.negated_if(is_steep != x.is_sign_negative())).copysign(self)
    }
}

impl Extended {
    /// `e` to the power of this times `factor`.
    fn raised_by(self, factor: f64) -> f64 { let Extended(high, low) = self.times(Extended(factor, 0.0)); scaled(exponential(high, low)) }
}
