//! Where integers could differ between devices: wrapping, shifts, division, casts and 64 bits.

use raywarp_kernel::{Buffer, kernel};

use super::{KERNELS, compared};

fn pairs<T: Copy>(values: &[T]) -> Buffer<(T, T)> {
    values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).collect()
}

#[kernel]
fn words(i: u32, input: &[(u32, u32)], out: &mut [u32; 36]) {
    let (a, b) = input[i as usize];
    let (x, y) = (a as i32, b as i32);
    let divides = x.checked_div(y).is_some();
    *out = [
        a.wrapping_add(b),
        a.wrapping_sub(b),
        a.wrapping_mul(b),
        a.wrapping_shl(b),
        a.wrapping_shr(b),
        x.wrapping_shr(b) as u32,
        a.checked_div(b).unwrap_or(7),
        if divides { (x / y) as u32 } else { 0 },
        if divides { (x % y) as u32 } else { 0 },
        if divides { x.rem_euclid(y) as u32 } else { 0 },
        if divides { x.div_euclid(y) as u32 } else { 0 },
        a.div_ceil(b.max(1)),
        a.saturating_add(b),
        a.saturating_sub(b),
        a.saturating_mul(b),
        x.saturating_add(y) as u32,
        x.saturating_sub(y) as u32,
        x.saturating_mul(y) as u32,
        a.abs_diff(b),
        x.abs_diff(y),
        x.unsigned_abs(),
        x.signum() as u32,
        x.min(y) as u32,
        a.clamp(5, 1 << 31),
        a.leading_zeros(),
        a.trailing_zeros(),
        a.count_ones(),
        a.reverse_bits(),
        a.swap_bytes(),
        a.rotate_left(b),
        a.rotate_right(b),
        a.max(1).ilog2(),
        (a >> 1).next_power_of_two(),
        (a % 9).pow(b % 9),
        u32::from(x < y) + 2 * u32::from(a < b),
        (x as f32).to_bits() ^ (a as f32).to_bits().rotate_left(7),
    ];
}

#[test]
fn words_wrap_shift_and_divide_as_in_rustc() {
    let input = pairs(&[0, 1, 2, 7, 31, 32, 33, 0x100_0001, 0x7fff_ffff, 0x8000_0000, 0xdead_beef, !6, !0]);
    let output = compared(input.len() as u32, &input, words::call, PartialEq::eq);
    assert_eq!(output[12 * 13 + 6][..6], [32, !33, !32, !1, !0 >> 1, !0]);
}

#[kernel]
fn wide(i: u32, input: &[(u64, u64)], out: &mut [u64; 16]) {
    let (a, b) = input[i as usize];
    *out = [
        a.wrapping_mul(b),
        a.wrapping_add(b),
        a.wrapping_sub(b),
        a << (b % 64),
        a >> (b as u32 & 63),
        a / b.max(1),
        a % b.max(1),
        !a ^ (b | 0x1_0000_0001) & a,
        a.rotate_right(b as u32),
        a.saturating_add(b),
        u64::from(a < b) + 2 * u64::from(a >= b) + 4 * u64::from(a == b),
        u64::from(a.leading_zeros() + 100 * a.trailing_zeros()),
        a as i32 as u64,
        u64::from((a as f32).to_bits()),
        (a as f32 * 1.5) as u64,
        (b as i32 as f32) as u64,
    ];
}

#[test]
fn u64_works_on_devices_that_lack_it() {
    let input = pairs(&[
        0,
        1,
        33,
        0xffff_ffff,
        1 << 32,
        (1 << 40) + (1 << 16) + 1,
        6_364_136_223_846_793_005,
        1 << 63,
        !0,
    ]);
    let output = compared(input.len() as u32, &input, wide::call, PartialEq::eq);
    assert_eq!(output[3 * 9 + 3][0], 0xffff_fffe_0000_0001);
}
