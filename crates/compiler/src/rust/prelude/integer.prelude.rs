// The integer types. `$I` has `$B` bits in `$Y` bytes, and `$U` and `$S` are the unsigned and the signed type of that size.
// `$W` is the type in `wide.prelude.rs` that counts its bits.

/// The integers.
trait Whole {}

struct TryFromIntError;

impl<T: Whole, U: Whole> TryFrom<T> for U {
    type Error = TryFromIntError;
    fn try_from(value: T) -> Result<U, TryFromIntError> {
        if value as U as T == value && ((value as U) < 0) == (value < 0) { Ok(value as U) } else { Err(TryFromIntError) }
    }
}

#[each($A $L: u8 u16|i16|u32|i32|u64|i64|usize|isize|f32|f64, i8 i16|i32|i64|isize|f32|f64, u16 u32|i32|u64|i64|usize|f32|f64,
    i16 i32|i64|isize|f32|f64, u32 u64|i64|f64, i32 i64|f64, f32 f64)]
#[each($T: $L)]
impl From<$A> for $T { fn from(value: $A) -> $T { value as $T } }

struct Wrapping<T>(T);

#[each($O $o $s: Add add +, Sub sub -, Mul mul *, BitAnd bitand &, BitOr bitor |, BitXor bitxor ^)]
impl<T> $O for Wrapping<T> { fn $o(self, other: Self) -> Self { Wrapping(self.0 $s other.0) } }
#[each($O $o: Div div, Rem rem)]
impl<T> $O for Wrapping<T> { fn $o(self, other: Self) -> Self { Wrapping(self.0.wrapping_$o(other.0)) } }
#[each($O $o $s: Shl shl <<, Shr shr >>)]
impl<T> $O<usize> for Wrapping<T> { fn $o(self, bits: usize) -> Self { Wrapping(self.0 $s bits) } }
impl<T> Not for Wrapping<T> { fn not(self) -> Self { Wrapping(!self.0) } }

#![each($I $U $S $W $B $Y: u8 u8 i8 u32 8 1, i8 u8 i8 u32 8 1, u16 u16 i16 u32 16 2, i16 u16 i16 u32 16 2, u32 u32 i32 u32 32 4,
    i32 u32 i32 u32 32 4, u64 u64 i64 u64 64 8, i64 u64 i64 u64 64 8, usize usize isize u64 64 8, isize usize isize u64 64 8)]

mod $I { #[each($C: MIN, MAX)] const $C: $I = $I::$C; }

impl Whole for $I {}

impl $I {
    const BITS: u32 = $B;
    const IS_SIGNED: bool = !(0 as $I) < 0;
    const MIN: Self = (Self::IS_SIGNED as Self) << ($B - 1);
    const MAX: Self = !Self::MIN;

    fn lesser(self, other: Self) -> Self {
        if $B <= 32 { op_min(self, other) } else if self.both_fit_a_word(other) { op_min(self as u32, other as u32) as Self }
        else if self < other { self } else { other }
    }
    fn greater(self, other: Self) -> Self {
        if $B <= 32 { op_max(self, other) } else if self.both_fit_a_word(other) { op_max(self as u32, other as u32) as Self }
        else if self < other { other } else { self }
    }
    fn both_fit_a_word(self, other: Self) -> bool { (self as u64).high() | (other as u64).high() == 0 }
    fn step_up(self, limit: Self) -> Self { if $B <= 32 { self + 1 } else { (self as u64).up_to(limit as u64) as Self } }
    fn step_down(self, limit: Self) -> Self { if $B <= 32 { self - 1 } else { (self as u64).down_to(limit as u64) as Self } }
    fn is_negative(self) -> bool { Self::IS_SIGNED && self < 0 }
    fn is_positive(self) -> bool { self > 0 }
    fn signum(self) -> Self { self.clamp(!0, 1) }
    fn abs(self) -> Self { if $B == 32 && Self::IS_SIGNED { op_abs(self) } else if self.is_negative() { 0 - self } else { self } }
    fn unsigned_abs(self) -> $U { self.abs() as $U }
    fn abs_diff(self, other: Self) -> $U { (self.max(other) - self.min(other)) as $U }
    fn cast_signed(self) -> $S { self as $S }
    fn cast_unsigned(self) -> $U { self as $U }
    fn midpoint(self, other: Self) -> Self {
        let floor = (self & other) + ((self ^ other) >> 1);
        floor + (floor.is_negative() as Self & (self ^ other))
    }

    fn wrapping_add(self, other: Self) -> Self { self + other }
    fn wrapping_sub(self, other: Self) -> Self { self - other }
    fn wrapping_mul(self, other: Self) -> Self { self * other }
    fn wrapping_div(self, other: Self) -> Self { self / self.safe_divisor(other) }
    fn wrapping_rem(self, other: Self) -> Self { self % self.safe_divisor(other) }
    fn wrapping_neg(self) -> Self { 0 - self }
    fn wrapping_abs(self) -> Self { self.abs() }
    fn wrapping_pow(self, exponent: u32) -> Self { self.pow(exponent) }
    fn overflowing_add(self, other: Self) -> (Self, bool) { (self + other, (self + other < self) != other.is_negative()) }
    fn overflowing_sub(self, other: Self) -> (Self, bool) { (self - other, (self - other > self) != other.is_negative()) }
    fn overflowing_mul(self, other: Self) -> (Self, bool) { (self * other, other != 0 && (self * other).checked_div(other) != Some(self)) }
    fn overflowing_neg(self) -> (Self, bool) { (0 as Self).overflowing_sub(self) }
    #[each($O: add, sub, mul)]
    fn checked_$O(self, other: Self) -> Option<Self> { let (result, overflows) = self.overflowing_$O(other); (!overflows).then_some(result) }
    /// The divisor, or 1 where the quotient would overflow.
    fn safe_divisor(self, other: Self) -> Self { if Self::IS_SIGNED && self == Self::MIN && other == !0 { 1 } else { other } }
    #[each($O: div, rem)]
    fn checked_$O(self, other: Self) -> Option<Self> { (other != 0 && self.safe_divisor(other) == other).then(|| self.wrapping_$O(other)) }
    fn checked_neg(self) -> Option<Self> { (0 as Self).checked_sub(self) }
    fn checked_abs(self) -> Option<Self> { (self != Self::MIN).then_some(self.abs()) }
    fn checked_pow(self, exponent: u32) -> Option<Self> {
        // Any other base than -1, 0 or 1 overflows within as many factors as it has bits.
        let mut factors = 0..if exponent > $B { $B + exponent % 2 } else { exponent };
        factors.try_fold(1 as Self, |power, _| power.checked_mul(self))
    }
    fn saturating_add(self, other: Self) -> Self { self.checked_add(other).unwrap_or(if other < 0 { Self::MIN } else { Self::MAX }) }
    fn saturating_sub(self, other: Self) -> Self { self.checked_sub(other).unwrap_or(if other < 0 { Self::MAX } else { Self::MIN }) }
    fn saturating_mul(self, other: Self) -> Self {
        self.checked_mul(other).unwrap_or(if (self < 0) != (other < 0) { Self::MIN } else { Self::MAX })
    }
    fn saturating_div(self, other: Self) -> Self { if self.safe_divisor(other) == other { self.wrapping_div(other) } else { Self::MAX } }
    #[each($O: neg, abs)]
    fn saturating_$O(self) -> Self { self.checked_$O().unwrap_or(Self::MAX) }
    fn saturating_pow(self, exponent: u32) -> Self {
        self.checked_pow(exponent).unwrap_or(if self.is_negative() && exponent % 2 == 1 { Self::MIN } else { Self::MAX })
    }

    // Flipping the top bit moves a number between the signed and the unsigned range, and keeps the order.
    #[each($O: wrapping_add, saturating_add, wrapping_sub, saturating_sub)] #[each($k $K: signed $S, unsigned $U)]
    fn $O_$k(self, other: $K) -> Self { (self as $K ^ $S::MIN as $K).$O(other) as Self ^ $S::MIN as Self }
    #[each($O: checked_add, checked_sub)] #[each($k $K: signed $S, unsigned $U)]
    fn $O_$k(self, other: $K) -> Option<Self> { (self as $K ^ $S::MIN as $K).$O(other).map(|it| it as Self ^ $S::MIN as Self) }

    fn div_ceil(self, other: Self) -> Self { self / other + (self % other != 0) as Self }
    fn next_multiple_of(self, other: Self) -> Self { self.div_ceil(other) * other }
    fn is_multiple_of(self, other: Self) -> bool { if other == 0 { self == 0 } else { self % other == 0 } }
    fn rem_euclid(self, other: Self) -> Self {
        let rest = self % other;
        if Self::IS_SIGNED && rest < 0 { rest + other.max(0 - other) } else { rest }
    }
    fn div_euclid(self, other: Self) -> Self {
        let quotient = self / other;
        if Self::IS_SIGNED && self % other < 0 { if other > 0 { quotient - 1 } else { quotient + 1 } } else { quotient }
    }
    fn pow(mut self, mut exponent: u32) -> Self {
        let mut power: Self = 1;
        while exponent != 0 {
            if exponent & 1 != 0 { power *= self; }
            (self, exponent) = (self * self, exponent >> 1);
        }
        power
    }
    fn ilog2(self) -> u32 {
        assert!(self > 0, "argument of integer logarithm must be positive");
        self.highest_bit()
    }
    fn checked_ilog2(self) -> Option<u32> { (self > 0).then_some(self.highest_bit()) }
    fn ilog(mut self, base: Self) -> u32 {
        assert!(self > 0 && base > 1, "argument of integer logarithm must be positive, and its base at least 2");
        let mut digits = 0;
        while self >= base { (self, digits) = (self / base, digits + 1); }
        digits
    }
    fn ilog10(self) -> u32 { self.ilog(10) }
    fn isqrt(self) -> Self {
        assert!(!self.is_negative(), "argument of integer square root cannot be negative");
        let with_bit = |root: $U, bit: u32| { let more = root | 1 << bit; if more * more <= self as $U { more } else { root } };
        (0..$Bu32 / 2).rfold(0, with_bit) as Self
    }
    fn is_power_of_two(self) -> bool { self.count_ones() == 1 }
    fn next_power_of_two(self) -> Self { if self <= 1 { 1 } else { 2 << (self - 1).highest_bit() } }
    fn checked_next_power_of_two(self) -> Option<Self> { Some(self.next_power_of_two()).filter(|&power| power != 0) }

    fn bits(self) -> $W { self as $U as $W }
    fn highest_bit(self) -> u32 { self.bits().top_bit() }
    fn count_ones(self) -> u32 { self.bits().ones() }
    fn count_zeros(self) -> u32 { (!self).count_ones() }
    fn leading_zeros(self) -> u32 { $B - 1 - self.highest_bit() }
    fn trailing_zeros(self) -> u32 { (self.bits() | !($U::MAX as $W)).zeros_below() }
    fn leading_ones(self) -> u32 { (!self).leading_zeros() }
    fn trailing_ones(self) -> u32 { (!self).trailing_zeros() }
    fn reverse_bits(self) -> Self { (self.bits().bits_reversed() >> ($W::BITS - $B)) as Self }
    fn swap_bytes(self) -> Self { (self.bits().bytes_reversed() >> ($W::BITS - $B)) as Self }
    fn rotate_left(self, bits: u32) -> Self { ((self as $U) << bits | self as $U >> (0 - bits)) as Self }
    fn rotate_right(self, bits: u32) -> Self { (self as $U >> bits | (self as $U) << (0 - bits)) as Self }
    fn wrapping_shl(self, bits: u32) -> Self { self << bits }
    fn wrapping_shr(self, bits: u32) -> Self { self >> bits }
    #[each($O: shl, shr)]
    fn checked_$O(self, bits: u32) -> Option<Self> { (bits < $B).then_some(self.wrapping_$O(bits)) }
    #[each($O: shl, shr)]
    fn overflowing_$O(self, bits: u32) -> (Self, bool) { (self.wrapping_$O(bits), bits >= $B) }
    fn unbounded_shl(self, bits: u32) -> Self { self.checked_shl(bits).unwrap_or(0) }
    fn unbounded_shr(self, bits: u32) -> Self { self.checked_shr(bits).unwrap_or(0 - self.is_negative() as Self) }
    #[each($E: le, ne)] fn to_$E_bytes(self) -> [u8; $Y] { transmute(self as $U) }
    #[each($E: le, ne)] fn from_$E_bytes(bytes: [u8; $Y]) -> Self { transmute(bytes) }
    fn to_be_bytes(self) -> [u8; $Y] { self.swap_bytes().to_le_bytes() }
    fn from_be_bytes(bytes: [u8; $Y]) -> Self { Self::from_le_bytes(bytes).swap_bytes() }
}

impl Ord for $I {
    fn min(self, other: Self) -> Self { self.lesser(other) }
    fn max(self, other: Self) -> Self { self.greater(other) }
    fn clamp(self, low: Self, high: Self) -> Self {
        assert!(low <= high, "min > max");
        self.max(low).min(high)
    }
}

#[each($R: _, &)] impl Sum<$R$I> for $I { fn sum<I>(items: I) -> Self { items.fold(0, |total: Self, item| total + item) } }
#[each($R: _, &)] impl Product<$R$I> for $I { fn product<I>(items: I) -> Self { items.fold(1, |total: Self, item| total * item) } }
impl From<bool> for $I { fn from(value: bool) -> Self { value as Self } }
