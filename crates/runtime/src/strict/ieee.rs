//! IEEE 754's operations on `f32`, as kernel code that relies on integers wherever a device may stray.
//!
//! Each public function is named after the operation of the IR that it replaces. `#[unbounded]` keeps the front end from
//! inlining it, so that it can be found by that name.

use raywarp_kernel::{kernel, kernels, unbounded};

kernels!();

const SIGN: u32 = 1 << 31;
const INFINITY: u32 = 0x7f80_0000;
const NAN: u32 = 0x7fc0_0000;
/// The leading bit of a normal number's significand, and the bits of the least normal number.
const LEADING: u32 = 1 << 23;

/// Reaches every operation, so that compiling it compiles them all.
#[kernel]
pub fn every_operation(_: u32, values: &mut ([f32; 3], [f32; 18], [bool; 4])) {
    let [a, b, c] = values.0;
    values.1 = [
        add(a, b),
        sub(a, b),
        mul(a, b),
        div(a, b),
        rem(a, b),
        fma(a, b, c),
        sqrt(a),
        inverse_sqrt(a),
        neg(a),
        abs(a),
        floor(a),
        ceil(a),
        trunc(a),
        round_even(a),
        min(a, b),
        max(a, b),
        lesser(a, b),
        greater(a, b),
    ];
    values.2 = [eq(a, b), ne(a, b), lt(a, b), le(a, b)];
}

fn magnitude(x: f32) -> u32 {
    x.to_bits() & !SIGN
}

fn sign(x: f32) -> u32 {
    x.to_bits() & SIGN
}

fn is_subnormal(x: f32) -> bool {
    magnitude(x).wrapping_sub(1) < LEADING - 1
}

/// Whether a device's own sum or product can be trusted. Devices round these correctly, but may flush subnormal numbers,
/// lose the sign of zero, and assume that nothing is infinite.
fn is_ordinary(a: f32, b: f32, result: f32) -> bool {
    !is_subnormal(a) & !is_subnormal(b) & (magnitude(result).wrapping_sub(LEADING) < INFINITY - LEADING)
}

/// A finite magnitude other than 0, as a significand of 24 bits and the power of two that it is multiplied by.
fn unpack(magnitude: u32) -> (u32, i32) {
    if magnitude >= LEADING {
        return (magnitude & (LEADING - 1) | LEADING, (magnitude >> 23) as i32 - 150);
    }
    let shift = magnitude.leading_zeros() - 8;
    (magnitude << shift, -149 - shift as i32)
}

/// Shifts right, and sets the lowest bit if any set bit was lost. Rounding needs no more of those bits.
fn shift_sticky(value: u64, distance: u32) -> u64 {
    let kept = value >> distance.min(63);
    kept | u64::from(kept << distance.min(63) != value)
}

/// The same number with its leading bit at position 61, which leaves room for a sum.
fn normalised(significand: u64, exponent: i32) -> (u64, i32) {
    let shift = significand.leading_zeros() - 2;
    (significand << shift, exponent - shift as i32)
}

/// The nearest float to `significand` times two to the `exponent`. The significand is not 0, and is below 2⁶³.
fn rounded(sign: u32, significand: u64, exponent: i32) -> f32 {
    let shift = significand.leading_zeros() - 1;
    let (significand, exponent) = (significand << shift, exponent - shift as i32);
    let last_place = (exponent + 39).max(-149);
    let quarters = shift_sticky(significand, (last_place - exponent - 2) as u32) as u32;
    let places = (quarters + 1 + (quarters >> 2 & 1)) >> 2;
    // The leading bit adds 1 to the exponent's field, and a significand that rounded up to 2²⁴ adds 2.
    f32::from_bits(sign | ((((last_place + 149).min(254) as u32) << 23) + places).min(INFINITY))
}

#[unbounded]
pub fn fma(a: f32, b: f32, c: f32) -> f32 {
    let (of_product, least, most) =
        (sign(a) ^ sign(b), magnitude(a).min(magnitude(b)), magnitude(a).max(magnitude(b)));
    let is_undefined = most == INFINITY && (least == 0 || magnitude(c) == INFINITY && sign(c) != of_product);
    if most.max(magnitude(c)) > INFINITY || is_undefined {
        return f32::from_bits(NAN);
    } else if most == INFINITY {
        return f32::from_bits(of_product | INFINITY);
    } else if least == 0 && magnitude(c) == 0 {
        return f32::from_bits(of_product & sign(c));
    } else if least == 0 || magnitude(c) == INFINITY {
        return c;
    }
    let ((x, x_exponent), (y, y_exponent)) = (unpack(least), unpack(most));
    let (product, product_exponent) = normalised(u64::from(x) * u64::from(y), x_exponent + y_exponent);
    let (mut term, mut term_exponent) = (0, product_exponent);
    if magnitude(c) != 0 {
        let (z, z_exponent) = unpack(magnitude(c));
        (term, term_exponent) = normalised(u64::from(z), z_exponent);
    }
    let exponent = product_exponent.max(term_exponent);
    let product = shift_sticky(product, (exponent - product_exponent) as u32);
    let term = shift_sticky(term, (exponent - term_exponent) as u32);
    let sum = if sign(c) == of_product { product + term } else { product.max(term) - product.min(term) };
    if sum == 0 { 0.0 } else { rounded(if product > term { of_product } else { sign(c) }, sum, exponent) }
}

#[unbounded]
pub fn add(a: f32, b: f32) -> f32 {
    let sum = a + b;
    if is_ordinary(a, b, sum) { sum } else { fma(a, 1.0, b) }
}

#[unbounded]
pub fn sub(a: f32, b: f32) -> f32 {
    add(a, neg(b))
}

#[unbounded]
pub fn mul(a: f32, b: f32) -> f32 {
    let product = a * b;
    if is_ordinary(a, b, product) { product } else { fma(a, b, f32::from_bits(SIGN)) }
}

#[unbounded]
pub fn div(a: f32, b: f32) -> f32 {
    let (sign, above, below) = (sign(a) ^ sign(b), magnitude(a), magnitude(b));
    if above.max(below) > INFINITY || above == below && (above == 0 || above == INFINITY) {
        return f32::from_bits(NAN);
    } else if above == 0 || below == INFINITY {
        return f32::from_bits(sign);
    } else if above == INFINITY || below == 0 {
        return f32::from_bits(sign | INFINITY);
    }
    let ((x, x_exponent), (y, y_exponent)) = (unpack(above), unpack(below));
    // The device's quotient is within a few units, so the remainder fits a word, and corrects it.
    let estimate = (x as f32 / y as f32 * 33_554_432.0) as u32;
    let remainder = (x << 25).wrapping_sub(estimate.wrapping_mul(y)).wrapping_add(64 * y);
    let quotient = estimate - 64 + remainder / y;
    rounded(sign, u64::from(quotient << 1 | u32::from(remainder % y != 0)), x_exponent - y_exponent - 26)
}

#[unbounded]
pub fn rem(a: f32, b: f32) -> f32 {
    if magnitude(a) >= INFINITY || magnitude(b) > INFINITY || magnitude(b) == 0 {
        return f32::from_bits(NAN);
    } else if magnitude(a) < magnitude(b) {
        return a;
    }
    let ((x, x_exponent), (y, y_exponent)) = (unpack(magnitude(a)), unpack(magnitude(b)));
    let (mut remainder, mut doublings) = (x % y, (x_exponent - y_exponent) as u32);
    // Exponents differ by less than 35 times 8. A constant bound keeps the loop from being suspended.
    for _ in 0..35 {
        if doublings == 0 {
            break;
        }
        remainder = (remainder << doublings.min(8)) % y;
        doublings -= doublings.min(8);
    }
    if remainder == 0 { f32::from_bits(sign(a)) } else { rounded(sign(a), u64::from(remainder), y_exponent) }
}

#[unbounded]
pub fn sqrt(a: f32) -> f32 {
    if magnitude(a) == 0 || a.to_bits() == INFINITY {
        return a;
    } else if a.to_bits() > INFINITY {
        return f32::from_bits(NAN);
    }
    let (x, exponent) = unpack(magnitude(a));
    let shift = 8 - (exponent & 1);
    // Each step brings down two bits of the square, and finds one of the root.
    let (mut square, mut root, mut remainder) = (x << shift as u32, 0_u32, 0_u32);
    for _ in 0..26 {
        (remainder, square) = (remainder << 2 | square >> 30, square << 2);
        let trial = root << 2 | 1;
        let fits = remainder >= trial;
        (root, remainder) = (root << 1 | u32::from(fits), if fits { remainder - trial } else { remainder });
    }
    rounded(0, u64::from(root << 1 | u32::from(remainder != 0)), (exponent - shift - 20) / 2 - 1)
}

#[unbounded]
pub fn inverse_sqrt(a: f32) -> f32 {
    div(1.0, sqrt(a))
}

#[unbounded]
pub fn neg(a: f32) -> f32 {
    f32::from_bits(a.to_bits() ^ SIGN)
}

#[unbounded]
pub fn abs(a: f32) -> f32 {
    f32::from_bits(magnitude(a))
}

/// Rounds to a whole number with the device's own `round`. A subnormal number rounds as the least normal one does, and
/// every result has the operand's sign.
fn whole(a: f32, round: impl Fn(f32) -> f32) -> f32 {
    let normal = if is_subnormal(a) { f32::from_bits(sign(a) | LEADING) } else { a };
    f32::from_bits(round(normal).to_bits() | sign(a))
}

#[unbounded]
pub fn floor(a: f32) -> f32 {
    whole(a, |x| x.floor())
}

#[unbounded]
pub fn ceil(a: f32) -> f32 {
    whole(a, |x| x.ceil())
}

#[unbounded]
pub fn trunc(a: f32) -> f32 {
    whole(a, |x| x.trunc())
}

#[unbounded]
pub fn round_even(a: f32) -> f32 {
    whole(a, |x| x.round_ties_even())
}

/// An integer that is ordered as the float is.
fn rank(x: f32) -> i32 {
    if sign(x) != 0 { -(magnitude(x) as i32) } else { magnitude(x) as i32 }
}

fn are_ordered(a: f32, b: f32) -> bool {
    magnitude(a).max(magnitude(b)) <= INFINITY
}

#[unbounded]
pub fn eq(a: f32, b: f32) -> bool {
    are_ordered(a, b) & (rank(a) == rank(b))
}

#[unbounded]
pub fn ne(a: f32, b: f32) -> bool {
    !eq(a, b)
}

#[unbounded]
pub fn lt(a: f32, b: f32) -> bool {
    are_ordered(a, b) & (rank(a) < rank(b))
}

#[unbounded]
pub fn le(a: f32, b: f32) -> bool {
    are_ordered(a, b) & (rank(a) <= rank(b))
}

#[unbounded]
pub fn lesser(a: f32, b: f32) -> f32 {
    if lt(a, b) { a } else { b }
}

#[unbounded]
pub fn greater(a: f32, b: f32) -> f32 {
    if lt(b, a) { a } else { b }
}

#[unbounded]
pub fn min(a: f32, b: f32) -> f32 {
    if magnitude(b) > INFINITY { a } else { lesser(a, b) }
}

#[unbounded]
pub fn max(a: f32, b: f32) -> f32 {
    if magnitude(b) > INFINITY { a } else { greater(a, b) }
}
