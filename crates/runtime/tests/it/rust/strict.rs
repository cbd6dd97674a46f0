//! Strict floats have rustc's bits on every device.

use raywarp_kernel::glam::Vec3;
use raywarp_kernel::{Buffer, kernel, unbounded};

use super::{KERNELS, compared};

#[unbounded]
fn horner(x: f32, terms: u32) -> f32 {
    if terms == 0 { 0.1 } else { x / terms as f32 + x * horner(x * 0.9, terms - 1) }
}

#[kernel(strict_floats)]
fn compute(i: u32, inputs: &[[f32; 3]], results: &mut [f32; 14]) {
    let [a, b, c] = inputs[i as usize];
    let vector = Vec3::new(a, b, c);
    *results = [
        a * b + c,
        a.mul_add(b, c),
        (a + b) + c - a,
        a / b,
        a / 3.0,
        a % b,
        1.0 / a.sqrt(),
        a * 0.0 + 0.0 * -b,
        a.floor() - b.ceil().abs(),
        if a < b { a } else { -c },
        vector.dot(Vec3::new(c, 0.3, b)),
        vector.normalize().y,
        vector.cross(Vec3::new(0.7, c, a)).z,
        horner(a, i % 5),
    ];
}

#[test]
fn every_bit_is_rustcs() {
    let bits = |i: u32| (i ^ i << 13).wrapping_mul(0x9e37_79b9).rotate_left(11).wrapping_mul(0x85eb_ca6b);
    let float = |i: u32| match bits(!i) >> 28 {
        0 => f32::from_bits(bits(i) & 0x80ff_ffff),
        1 => f32::from_bits(bits(i)),
        2 => [0.0, -0.0, f32::INFINITY, f32::MAX, 1e-20][i as usize % 5],
        _ => bits(i) as i32 as f32 * 1e-8,
    };
    let inputs = Buffer::from_iter((0..4000).map(|i| [0, 1, 2].map(|at| float(3 * i + at))));
    let same = |a: &[f32; 14], b: &[f32; 14]| {
        a.iter().zip(b).all(|(a, b)| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan())
    };
    let results = compared(4000, &inputs, compute::call, same);
    assert!(results.iter().filter(|result| result[0] != result[1]).count() > 400);
    assert!(results.iter().filter(|result| result[3].is_subnormal()).count() > 50);
}
