// What the integer types build on: the bits of a word, and the arithmetic of two words. A 64-bit integer is two words so
// that it works on every device. Its high word is computed only where something reads it.

#[intrinsic] fn op_abs<T>(a: T) -> T {}
#[intrinsic] fn op_min<T>(a: T, b: T) -> T {}
#[intrinsic] fn op_max<T>(a: T, b: T) -> T {}
#[intrinsic] fn op_count_ones(a: u32) -> u32 {}
#[intrinsic] fn op_highest_bit(a: u32) -> u32 {}
#[intrinsic] fn op_lowest_bit(a: u32) -> u32 {}
#[intrinsic] fn op_reverse_bits(a: u32) -> u32 {}

impl u32 {
    fn ones(self) -> u32 { op_count_ones(self) }
    fn top_bit(self) -> u32 { op_highest_bit(self) }
    fn zeros_below(self) -> u32 { op_lowest_bit(self).min(32) }
    fn bits_reversed(self) -> u32 { op_reverse_bits(self) }
    fn bytes_reversed(self) -> u32 { (self & 0x00ff_00ff).rotate_right(8) | (self & 0xff00_ff00).rotate_left(8) }
}

impl u64 {
    fn join(low: u32, high: u32) -> u64 { reinterpret((low, high)) }
    fn low(self) -> u32 { self as u32 }
    fn high(self) -> u32 { let (_, high): (u32, u32) = reinterpret(self); high }
    /// A step towards a limit with the same high word cannot carry. Saying so lets a loop count in one word.
    fn up_to(self, limit: u64) -> u64 {
        u64::join(self.low() + 1, self.high() + ((self.low() == !0) & (self.high() != limit.high())) as u32)
    }
    fn down_to(self, limit: u64) -> u64 {
        u64::join(self.low() - 1, self.high() - ((self.low() == 0) & (self.high() != limit.high())) as u32)
    }
    fn ones(self) -> u32 { self.low().ones() + self.high().ones() }
    fn top_bit(self) -> u32 { if self.high() != 0 { 32 + self.high().top_bit() } else { self.low().top_bit() } }
    fn zeros_below(self) -> u32 { if self.low() != 0 { self.low().zeros_below() } else { 32 + self.high().zeros_below() } }
    #[each($R: bits_reversed, bytes_reversed)]
    fn $R(self) -> u64 { u64::join(self.high().$R(), self.low().$R()) }
    /// The high and the low half of the whole product.
    fn whole_product(self, other: u64) -> (u64, u64) {
        let (a0, a1, b0, b1) = (self.low() as u64, self >> 32, other.low() as u64, other >> 32);
        let lowest = a0 * b0;
        let middle = a1 * b0 + (lowest >> 32);
        let other_middle = a0 * b1 + middle.low() as u64;
        (a1 * b1 + (middle >> 32) + (other_middle >> 32), u64::join(lowest.low(), other_middle.low()))
    }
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

/// The casts and comparisons that lowering leaves to the prelude.
trait Wide {}

impl Wide for u64 {
    fn from_f32(value: f32) -> u64 {
        let bits = value.to_bits();
        if bits > 0x7f80_0000 { return 0; }
        if value >= 18446744073709551616.0 { return u64::MAX; }
        if value < 4294967296.0 { return u64::join(value as u32, 0); }
        let (mantissa, shift) = (bits & 0x7f_ffff | 0x80_0000, (bits >> 23).wrapping_sub(150) & 63);
        u64::join(mantissa, 0) << shift
    }
    /// The bits that are shifted out stay as a last set bit, so that the result is rounded once.
    fn to_f32(self) -> f32 {
        let shift = 32 - self.high().leading_zeros();
        let top = self >> shift;
        (top.low() | (top << shift != self) as u32) as f32 * f32::from_bits((127 + shift) << 23)
    }
    fn from_f64(value: f64) -> u64 {
        let (significand, exponent) = (value.to_bits() << 11 | 1 << 63, value.exponent_bits());
        if value.is_nan() | value.is_sign_negative() | (exponent < 1023) { 0 }
        else if exponent >= 1023 + 64 { u64::MAX }
        else { significand >> (1023 + 63 - exponent) }
    }
    /// The high word is scaled exactly, so the sum is the one rounding.
    fn to_f64(self) -> f64 {
        if self.high() == 0 { self.low() as f64 } else { f64::from_bits((self.high() as f64).to_bits() + (32 << 52)) + self.low() as f64 }
    }
}

impl Wide for i64 {
    #[each($F: f32, f64)]
    fn from_$F(value: $F) -> i64 {
        let size = value.abs() as u64;
        if value.is_sign_negative() { (0 - size.min(1 << 63)) as i64 } else { size.min(i64::MAX as u64) as i64 }
    }
    #[each($F: f32, f64)]
    fn to_$F(self) -> $F { (self.unsigned_abs() as $F).negated_if(self < 0) }
}

impl Neg for i64 { fn neg(self) -> i64 { 0 - self } }
impl Div for i64 { fn div(self, other: i64) -> i64 { self.divide(other).0 } }
impl Rem for i64 { fn rem(self, other: i64) -> i64 { self.divide(other).1 } }

impl<T> Shr<T> for i64 {
    fn shr(self, bits: T) -> i64 { let sign = ((self as u64).high() as i32 >> 31) as u64; (((self as u64 ^ sign) >> bits) ^ sign) as i64 }
}

impl i64 {
    fn divide(self, divisor: i64) -> (i64, i64) {
        assert!(self.safe_divisor(divisor) == divisor, "attempt to divide with overflow");
        let (quotient, rest) = self.unsigned_abs().divide(divisor.unsigned_abs());
        let signed = |size: u64, sign: i64| if sign < 0 { 0 - size as i64 } else { size as i64 };
        (signed(quotient, self ^ divisor), signed(rest, self))
    }
}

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
