//! Arithmetic that measures its own rounding error gives rustc's bits on every device.

use raywarp_kernel::glam::Vec2;
use raywarp_kernel::{Buffer, Data, kernel};

use super::{KERNELS, compared};

fn kahan(term: f32, count: u32) -> f32 {
    let (mut sum, mut lost) = (0f32, 0f32);
    for _ in 0..count {
        let y = term - lost;
        let t = sum + y;
        lost = (t - sum) - y;
        sum = t;
    }
    sum
}

fn neumaier(terms: [f32; 4]) -> f32 {
    let (mut sum, mut lost) = (0f32, 0f32);
    for term in terms {
        let t = sum + term;
        let (large, small) = if sum.abs() >= term.abs() { (sum, term) } else { (term, sum) };
        lost += (large - t) + small;
        sum = t;
    }
    sum + lost
}

fn two_sum_error(a: f32, b: f32) -> f32 {
    let sum = a + b;
    let part = sum - a;
    (a - (sum - part)) + (b - part)
}

fn split(a: f32) -> (f32, f32) {
    let scaled = 4097.0 * a;
    let high = scaled - (scaled - a);
    (high, a - high)
}

fn product_error(a: f32, b: f32) -> f32 {
    let ((a_high, a_low), (b_high, b_low)) = (split(a), split(b));
    ((a_high * b_high - a * b) + a_high * b_low + a_low * b_high) + a_low * b_low
}

fn epsilon(one: f32) -> f32 {
    let mut step = one;
    for _ in 0..40 {
        if one + step > one {
            step *= 0.5;
        }
    }
    step
}

#[kernel]
fn in_registers(i: u32, terms: &[f32], out: &mut [f32; 8]) {
    let x = terms[i as usize];
    *out = [
        kahan(x, 10_000),
        neumaier([x, 1e20, x, -1e20]),
        two_sum_error(x, 1e-9),
        product_error(x, 0.7),
        (x + 12_582_912.0) - 12_582_912.0,
        epsilon(x),
        (x + 1e-9) - x,
        two_sum_error(terms[0], 1e-9 * x),
    ];
}

#[derive(Clone, Copy, Data, Debug, PartialEq)]
struct Total {
    sum: Vec2,
    lost: Vec2,
    of_array: f32,
}

#[kernel]
fn in_memory(i: u32, terms: &[f32], total: &mut Total) {
    let (mut sums, mut lost) = ([0f32; 8], [0f32; 8]);
    for step in 0..10_000 {
        let y = Vec2::splat(terms[i as usize]) - total.lost;
        let t = total.sum + y;
        total.lost = (t - total.sum) - y;
        total.sum = t;

        let (k, before) = (step % 8, sums[step % 8]);
        let y = terms[i as usize] + lost[k];
        sums[k] += y;
        lost[k] = (before - sums[k]) + y;
    }
    total.of_array = sums[3];
}

#[test]
fn compensated_sums_survive() {
    let terms = Buffer::from(vec![0.1, 1.0, 2.7]);
    let found = compared(3, &terms, in_registers::call, PartialEq::eq);
    assert_eq!(found[0][..3], [1000.0, 0.2, 1e-9]);
    assert_eq!(found[2][4], 3.0);
    let total = compared(3, &terms, in_memory::call, Total::eq)[0];
    assert_eq!((total.sum.x, total.of_array), (1000.0, 125.0));
}
