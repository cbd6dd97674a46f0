// The methods that every integer type has. The file is repeated with each one's name in place of the type here.

impl Integer {
    const IS_SIGNED: bool = Self::MIN != 0;

    fn wrapping_add(self, other: Self) -> Self { self + other }
    fn wrapping_sub(self, other: Self) -> Self { self - other }
    fn wrapping_mul(self, other: Self) -> Self { self * other }
    fn wrapping_neg(self) -> Self { 0 - self }
    fn wrapping_shl(self, bits: u32) -> Self { self << bits }
    fn wrapping_shr(self, bits: u32) -> Self { self >> bits }
    fn overflowing_add(self, other: Self) -> (Self, bool) { (self + other, (self + other < self) != (Self::IS_SIGNED && other < 0)) }
    fn overflowing_sub(self, other: Self) -> (Self, bool) { (self - other, (self - other > self) != (Self::IS_SIGNED && other < 0)) }
    fn checked_add(self, other: Self) -> Option<Self> { (!self.overflowing_add(other).1).then_some(self + other) }
    fn checked_sub(self, other: Self) -> Option<Self> { (!self.overflowing_sub(other).1).then_some(self - other) }
    fn checked_div(self, other: Self) -> Option<Self> {
        if other == 0 || Self::IS_SIGNED && self == Self::MIN && other == !0 { None } else { Some(self / other) }
    }
    fn checked_mul(self, other: Self) -> Option<Self> {
        (other == 0 || (self * other).checked_div(other) == Some(self)).then_some(self * other)
    }
    fn saturating_add(self, other: Self) -> Self { self.checked_add(other).unwrap_or(if other < 0 { Self::MIN } else { Self::MAX }) }
    fn saturating_sub(self, other: Self) -> Self { self.checked_sub(other).unwrap_or(if other < 0 { Self::MAX } else { Self::MIN }) }
    fn saturating_mul(self, other: Self) -> Self {
        self.checked_mul(other).unwrap_or(if (self < 0) != (other < 0) { Self::MIN } else { Self::MAX })
    }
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
    fn is_power_of_two(self) -> bool { self.count_ones() == 1 }
    fn next_power_of_two(self) -> Self { if self <= 1 { 1 } else { 2 << (self - 1).highest_bit() } }
}

impl Ord for Integer {
    fn min(self, other: Self) -> Self { self.lesser(other) }
    fn max(self, other: Self) -> Self { self.greater(other) }
    fn clamp(self, low: Self, high: Self) -> Self {
        assert!(low <= high, "min > max");
        self.max(low).min(high)
    }
}

impl Sum for Integer { fn sum<I>(items: I) -> Self { items.fold(0, |total: Self, item| total + item) } }
impl Sum<&Integer> for Integer { fn sum<I>(items: I) -> Self { items.fold(0, |total: Self, item| total + item) } }
impl Product for Integer { fn product<I>(items: I) -> Self { items.fold(1, |total: Self, item| total * item) } }
impl Product<&Integer> for Integer { fn product<I>(items: I) -> Self { items.fold(1, |total: Self, item| total * item) } }
impl From<bool> for Integer { fn from(value: bool) -> Self { value as Self } }
