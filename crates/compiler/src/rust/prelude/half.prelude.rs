// `half::f16`. As in that crate, its arithmetic is done in `f32` and then rounded.

struct f16(u16);

impl f16 {
    #[each($C $V: ZERO 0, NEG_ZERO 0x8000, ONE 0x3c00, NEG_ONE 0xbc00, MAX 0x7bff, MIN 0xfbff, MIN_POSITIVE 0x400, EPSILON 0x1400,
        MIN_POSITIVE_SUBNORMAL 1, MAX_SUBNORMAL 0x3ff, INFINITY 0x7c00, NEG_INFINITY 0xfc00, NAN 0x7e00)]
    const $C: f16 = f16($V);
    #[each($C: E, PI, FRAC_1_PI, FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, FRAC_PI_3, FRAC_PI_4, FRAC_PI_6, FRAC_PI_8, LN_2, LN_10, SQRT_2)]
    const $C: f16 = f16::from_f32(f32::consts::$C);

    fn from_bits(bits: u16) -> f16 { f16(bits) }
    fn to_bits(self) -> u16 { self.0 }
    #[each($E: le, be, ne)] fn to_$E_bytes(self) -> [u8; 2] { self.0.to_$E_bytes() }
    #[each($E: le, be, ne)] fn from_$E_bytes(bytes: [u8; 2]) -> f16 { f16(u16::from_$E_bytes(bytes)) }
    #[each($c: _, _const)]
    fn from_f32$c(value: f32) -> f16 {
        let size = value.magnitude_bits();
        // Adding just under half of the last place, and 1 if that place is odd, rounds to even.
        let normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
        let subnormal = (f32::from_bits(size) * 16777216.0).round_ties_even() as u32;
        let bits = if value.is_nan() { 0x7e00 | size >> 13 & 0x3ff } else if size < 113 << 23 { subnormal } else { normal.min(0x7c00) };
        f16((bits | value.to_bits() >> 16 & 0x8000) as u16)
    }
    #[each($c: _, _const)]
    fn to_f32$c(self) -> f32 {
        let size = self.0 as u32 & 0x7fff;
        let normal = (size << 13) + if size >= 0x7c00 { 224 << 23 } else { 112 << 23 };
        let bits = if size < 0x400 { (size as f32 * (1.0 / 16777216.0)).to_bits() } else { normal };
        f32::from_bits(bits).negated_if(self.is_sign_negative())
    }
    /// It rounds twice, as `half` does with F16C. That crate's other code can differ in the last bit, next to a tie.
    fn from_f64(value: f64) -> f16 { f16::from_f32(value as f32) }
    fn to_f64(self) -> f64 { self.to_f32() as f64 }
    fn is_nan(self) -> bool { self.0 & 0x7fff > 0x7c00 }
    fn is_infinite(self) -> bool { self.0 & 0x7fff == 0x7c00 }
    fn is_finite(self) -> bool { self.0 & 0x7fff < 0x7c00 }
    fn is_normal(self) -> bool { self.is_finite() && self.0 & 0x7c00 != 0 }
    fn is_sign_negative(self) -> bool { self.0 >= 0x8000 }
    fn is_sign_positive(self) -> bool { !self.is_sign_negative() }
    fn copysign(self, sign: f16) -> f16 { f16(self.0 & 0x7fff | sign.0 & 0x8000) }
    fn signum(self) -> f16 { if self.is_nan() { self } else { f16::ONE.copysign(self) } }
    #[each($O $s: min <, max >)]
    fn $O(self, other: f16) -> f16 { if self.is_nan() || other $s self { other } else { self } }
    fn clamp(self, low: f16, high: f16) -> f16 { f16::from_f32(self.to_f32().clamp(low.to_f32(), high.to_f32())) }
    fn total_cmp(&self, other: &f16) -> cmp::Ordering { self.to_f32().total_cmp(&other.to_f32()) }
}

impl Neg for f16 { fn neg(self) -> f16 { f16(self.0 ^ 0x8000) } }
#[each($O $o $s: Add add +, Sub sub -, Mul mul *, Div div /, Rem rem %)]
impl $O for f16 { fn $o(self, other: f16) -> f16 { f16::from_f32(self.to_f32() $s other.to_f32()) } }

impl PartialEq for f16 { fn eq(&self, other: &f16) -> bool { self.to_f32() == other.to_f32() } }

impl PartialOrd for f16 {
    fn partial_cmp(&self, other: &f16) -> Option<cmp::Ordering> { self.to_f32().partial_cmp(&other.to_f32()) }
}

#[each($F: f32, f64)] impl From<f16> for $F { fn from(value: f16) -> $F { value.to_$F() } }
#[each($I: u8, i8)] impl From<$I> for f16 { fn from(value: $I) -> f16 { f16::from_f32(value as f32) } }

#[each($T $t: Sum sum, Product product)] #[each($R: _, &)]
impl $T<$Rf16> for f16 { fn $t<I>(items: I) -> f16 { f16::from_f32(items.map(|item| item.to_f32()).$t()) } }
