// The arithmetic of `f64`, in software. It follows IEEE 754 with rounding to nearest, subnormal numbers included.
//
// Each `double_NAME` is an `ir::DoubleOp`. Lowering folds it on constants, and leaves it to a GPU that has it.

impl Neg for f64 { fn neg(self) -> f64 { self.negated_if(true) } }
impl Add for f64 { fn add(self, other: f64) -> f64 { double_add(self, other) } }
impl Sub for f64 { fn sub(self, other: f64) -> f64 { double_add(self, -other) } }
impl Mul for f64 { fn mul(self, other: f64) -> f64 { double_mul(self, other) } }
impl Div for f64 { fn div(self, other: f64) -> f64 { double_div(self, other) } }
impl Rem for f64 { fn rem(self, other: f64) -> f64 { remainder_of(self, other) } }

impl Wide for f64 {
    #[each($O: eq, lt, le)] fn is_$O(self, other: f64) -> bool { double_$O(self, other) }
    fn to_f32(self) -> f32 { double_to_f32(self) }
}

impl Wide for f32 { fn to_f64(self) -> f64 { double_from_f32(self) } }

impl Wide for u32 {
    fn to_f64(self) -> f64 { double_from_u32(self) }
    fn from_f64(value: f64) -> u32 {
        if value.is_nan() | value.is_sign_negative() { 0 } else if value.exponent_bits() >= 1023 + 32 { u32::MAX } else { double_to_u32(value) }
    }
}

impl Wide for i32 {
    fn to_f64(self) -> f64 { (self.unsigned_abs() as f64).negated_if(self < 0) }
    fn from_f64(value: f64) -> i32 {
        let size = value.abs() as u32;
        if value.is_sign_negative() { (0 - size.min(1 << 31)) as i32 } else { size.min(i32::MAX as u32) as i32 }
    }
}

impl f64 {
    fn from_bits(bits: u64) -> f64 { reinterpret(bits) }
    fn to_bits(self) -> u64 { reinterpret(self) }
    fn abs(self) -> f64 { f64::from_bits(self.magnitude_bits()) }
    fn min(self, other: f64) -> f64 { if self.is_nan() | (other < self) { other } else { self } }
    fn max(self, other: f64) -> f64 { if self.is_nan() | (other > self) { other } else { self } }
    fn lesser(self, other: f64) -> f64 { if self < other { self } else { other } }
    fn greater(self, other: f64) -> f64 { if self > other { self } else { other } }
    #[each($O: floor, sqrt)] fn $O(self) -> f64 { double_$O(self) }
    fn ceil(self) -> f64 { -(-self).floor() }
    // These two are no operations of their own, because lavapipe's leave numbers beyond 2²⁴ as they are.
    fn trunc(self) -> f64 { self.abs().floor().copysign(self) }
    /// A sum with 2⁵² has no bits below the point.
    fn round_ties_even(self) -> f64 {
        if self.exponent_bits() >= 1023 + 52 { self } else { (self.abs() + 4503599627370496.0 - 4503599627370496.0).copysign(self) }
    }
    fn inverse_sqrt(self) -> f64 { self.sqrt().recip() }
    fn mul_add(self, a: f64, b: f64) -> f64 { double_fma(self, a, b) }

    fn exponent_bits(self) -> u32 { self.to_bits().high() >> 20 & 0x7ff }
    fn is_zero(self) -> bool { self.magnitude_bits() == 0 }
    /// Whether it is zero, infinite or NaN.
    fn is_special(self) -> bool { self.is_zero() | (self.exponent_bits() == 0x7ff) }
    /// The whole numbers `s` and `e` for which a finite magnitude is `s * 2^e`, as they are stored.
    fn stored_parts(self) -> (u64, i32) {
        let exponent = self.exponent_bits().max(1);
        (self.magnitude_bits() - u64::join(0, (exponent - 1) << 20), exponent as i32 - 1075)
    }
    /// The same for a magnitude that is not zero, with 53 bits in `s`.
    fn parts(self) -> (u64, i32) {
        let (significand, exponent) = self.stored_parts();
        let shift = 52 - significand.top_bit();
        (significand << shift, exponent - shift as i32)
    }
    /// A number that orders the floats other than NaN.
    fn rank(self) -> i64 { if self.is_sign_negative() { 0 - self.magnitude_bits() as i64 } else { self.to_bits() as i64 } }
    /// The float nearest to `significand * 2^exponent`. See `rounded_bits`.
    fn nearest(is_negative: bool, significand: u64, exponent: i32) -> f64 {
        f64::from_bits(rounded_bits(significand, exponent, 52, 1023)).negated_if(is_negative)
    }
}

impl u64 {
    /// Shifts right by any count, and sets the last bit if any set bit is lost. That is the *sticky bit*.
    fn sticky_shr(self, count: u32) -> u64 {
        let count = count.min(63);
        let kept = self >> count;
        kept | (kept << count != self) as u64
    }
}

/// The bits of the float nearest to `significand * 2^exponent`, in the format with this many bits of fraction and this
/// bias. A significand that ends in a sticky bit must have two bits more than the format keeps.
fn rounded_bits(significand: u64, exponent: i32, fraction: u32, bias: i32) -> u64 {
    let top = significand.top_bit();
    let biased = exponent + top as i32 + bias;
    // The bits to keep, then the one that is worth half of the last, then the sticky bit.
    let bits = (significand << (63 - top)).sticky_shr(61 - fraction + (1 - biased).max(0) as u32);
    let goes_up = bits.low() >> 1 & (bits.low() | bits.low() >> 2) & 1;
    // The leading bit adds 1 to the exponent, and so does a carry out of the fraction.
    let finite = (((biased - 1).max(0) as u32 as u64) << fraction) + (bits >> 2) + goes_up as u64;
    if significand == 0 { 0 } else if biased > 2 * bias { ((2 * bias + 1) as u64) << fraction } else { finite }
}

#[inline(never)]
fn double_add(a: f64, b: f64) -> f64 {
    let (large, small) = if a.magnitude_bits() < b.magnitude_bits() { (b, a) } else { (a, b) };
    let subtracts = a.is_sign_negative() != b.is_sign_negative();
    let ((upper, exponent), (lower, lower_exponent)) = (large.stored_parts(), small.stored_parts());
    let (upper, lower) = (upper << 10, (lower << 10).sticky_shr((exponent - lower_exponent) as u32));
    let sum = if subtracts { upper - lower } else { upper + lower };
    let finite = f64::nearest(large.is_sign_negative() & !(subtracts & (sum == 0)), sum, exponent - 10);
    if large.is_finite() { finite } else if large.is_nan() | subtracts & small.is_infinite() { f64::NAN } else { large }
}

/// A product of which a factor is zero, infinite or NaN.
fn special_product(a: f64, b: f64) -> f64 {
    let (has_zero, is_finite) = (a.is_zero() | b.is_zero(), a.is_finite() & b.is_finite());
    let size = if is_finite { 0.0 } else if a.is_nan() | b.is_nan() | has_zero { f64::NAN } else { f64::INFINITY };
    f64::negated_if(size, a.is_sign_negative() != b.is_sign_negative())
}

#[inline(never)]
fn double_mul(a: f64, b: f64) -> f64 {
    if a.is_special() | b.is_special() { return special_product(a, b); }
    let ((x, x_exponent), (y, y_exponent)) = (a.parts(), b.parts());
    let (high, low) = (x << 11).whole_product(y << 11);
    f64::nearest(a.is_sign_negative() != b.is_sign_negative(), high | (low != 0) as u64, x_exponent + y_exponent + 42)
}

/// One step of long division, by up to 18 bits: a digit and a rest that may both be negative. `f32` arithmetic guesses
/// the digit to within 1, so the rest stays below the divisor in size. The rest is exact whatever the guess.
fn division_step(rest: i64, divisor: u64, bits: u32) -> (i64, i64) {
    let ratio = (rest >> 24) as i32 as f32 / (divisor >> 24) as u32 as f32;
    let digit = (ratio * (1u32 << bits) as f32).round_ties_even() as i32 as i64;
    (digit, (rest << bits) - digit * divisor as i64)
}

#[inline(never)]
fn double_div(a: f64, b: f64) -> f64 {
    if a.is_special() | b.is_special() {
        let inverse = if b.is_zero() { f64::INFINITY } else if b.is_infinite() { 0.0 } else { b };
        return special_product(a, inverse.copysign(b));
    }
    let ((x, x_exponent), (y, y_exponent)) = (a.parts(), b.parts());
    let step = |(quotient, rest): (i64, i64)| { let (digit, rest) = division_step(rest, y, 18); ((quotient << 18) + digit, rest) };
    let (quotient, rest) = step(step(step((0, x as i64))));
    let significand = (quotient as u64 - (rest < 0) as u64) << 1 | (rest != 0) as u64;
    f64::nearest(a.is_sign_negative() != b.is_sign_negative(), significand, x_exponent - y_exponent - 55)
}

#[inline(never)]
fn remainder_of(a: f64, b: f64) -> f64 {
    if !a.is_finite() | b.is_nan() | b.is_zero() { return f64::NAN; }
    if a.magnitude_bits() < b.magnitude_bits() { return a; }
    let ((x, x_exponent), (y, y_exponent)) = (a.parts(), b.parts());
    let (mut rest, mut left) = (x as i64 - y as i64, (x_exponent - y_exponent) as u32);
    // The count covers every exponent, and shows the runtime that the loop is short.
    for _ in 0..117u32 {
        if left == 0 { break; }
        (rest, left) = (division_step(rest, y, left.min(18)).1, left.saturating_sub(18));
    }
    f64::nearest(a.is_sign_negative(), if rest < 0 { rest as u64 + y } else { rest as u64 }, y_exponent)
}

/// Two of Newton's steps take the root from the 27 bits that `f32` nearly gives to 55. The rests are small, so 64 bits
/// hold them exactly though the squares overflow.
#[inline(never)]
fn double_sqrt(a: f64) -> f64 {
    if a.is_special() | a.is_sign_negative() { return if a.is_sign_negative() & !a.is_zero() { f64::NAN } else { a }; }
    let (x, exponent) = a.parts();
    let (x, exponent) = ((x << (exponent & 1)) as i64, exponent >> 1);
    let guess = ((x >> 24) as u32 as f32).sqrt() * 4096.0;
    let step = |root: i64, rest: i64, scale: f32| (root << 14) + ((rest >> 14) as i32 as f32 * scale / guess).round_ties_even() as i32 as i64;
    let root = guess as u32 as i64;
    let root = step(root, x - root * root, 134217728.0);
    let root = step(root, (x << 28) - root * root, 8192.0);
    let rest = (x << 56) - root * root;
    f64::nearest(false, (root as u64 - (rest < 0) as u64) << 1 | (rest != 0) as u64, exponent - 29)
}

/// `sticky_shr` for the high and the low half of 128 bits.
fn long_sticky_shr((high, low): (u64, u64), count: u32) -> (u64, u64) {
    if count >= 64 { (0, high.sticky_shr(count - 64) | (low != 0) as u64) } else { (high >> count, high << 1 << !count | low.sticky_shr(count)) }
}

#[inline(never)]
fn double_fma(a: f64, b: f64, c: f64) -> f64 {
    if a.is_special() | b.is_special() { return special_product(a, b) + c; }
    if c.is_special() { return if c.is_zero() { a * b } else { c }; }
    let ((x, x_exponent), (y, y_exponent), (z, z_exponent)) = (a.parts(), b.parts(), c.parts());
    let (product_exponent, z_exponent) = (x_exponent + y_exponent - 20, z_exponent - 73);
    let exponent = product_exponent.max(z_exponent);
    let product = long_sticky_shr((x << 10).whole_product(y << 10), (exponent - product_exponent) as u32);
    let addend = long_sticky_shr((z << 9, 0), (exponent - z_exponent) as u32);
    let product_is_negative = a.is_sign_negative() != b.is_sign_negative();
    let (is_negative, large, small) =
        if product < addend { (c.is_sign_negative(), addend, product) } else { (product_is_negative, product, addend) };
    let (high, low) = if product_is_negative == c.is_sign_negative() {
        (large.0 + small.0 + (large.1 + small.1 < small.1) as u64, large.1 + small.1)
    } else {
        (large.0 - small.0 - (large.1 < small.1) as u64, large.1 - small.1)
    };
    let excess = 64 - high.leading_zeros();
    f64::nearest(is_negative & (high | low != 0), long_sticky_shr((high, low), excess).1, exponent + excess as i32)
}

#[inline(never)]
fn double_floor(a: f64) -> f64 {
    let (goes_down, fraction) = (a.is_sign_negative() & !a.is_zero(), u64::MAX >> 12 >> (a.exponent_bits() - 1023).min(52));
    if a.exponent_bits() < 1023 { f64::copysign(if goes_down { 1.0 } else { 0.0 }, a) }
    else { f64::from_bits((a.to_bits() + if goes_down { fraction } else { 0 }) & !fraction) }
}

#[each($O $s: eq ==, lt <, le <=)]
#[inline(never)]
fn double_$O(a: f64, b: f64) -> bool { (a.rank() $s b.rank()) & !a.is_nan() & !b.is_nan() }

#[inline(never)]
fn double_from_f32(a: f32) -> f64 {
    let (bits, exponent) = (a.magnitude_bits(), (a.magnitude_bits() >> 23).max(1));
    let size = if a.is_finite() { f64::nearest(false, (bits - ((exponent - 1) << 23)) as u64, exponent as i32 - 150) }
        else { f64::from_bits((bits as u64) << 29 | f64::INFINITY.to_bits()) };
    size.negated_if(a.is_sign_negative())
}

#[inline(never)]
fn double_to_f32(a: f64) -> f32 {
    let (significand, exponent) = a.stored_parts();
    let bits = if a.is_nan() { f32::NAN.to_bits() } else { rounded_bits(significand, exponent, 23, 127).low() };
    f32::from_bits(bits).negated_if(a.is_sign_negative())
}

#[inline(never)]
fn double_from_u32(a: u32) -> f64 {
    if a == 0 { 0.0 } else { f64::from_bits(u64::join(0, (1022 + a.top_bit()) << 20) + ((a as u64) << (52 - a.top_bit()))) }
}

#[inline(never)]
fn double_to_u32(a: f64) -> u32 { a as u64 as u32 }
