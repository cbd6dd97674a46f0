//! Closures and iterators.

use raywarp_kernel::{Buffer, kernel};

use super::{KERNELS, compared, run};

fn integrate(steps: u32, mut f: impl FnMut(u32) -> u32) -> u32 {
    let mut total = 0;
    for step in 0..steps {
        total += f(step);
        if total > 10_000 && step.is_multiple_of(2) || total > 20_000 && step.is_multiple_of(3) {
            return total / 2 + f(step + 1);
        }
    }
    total
}

fn twice<F>(f: &F, x: u32) -> u32
where
    F: Fn(u32) -> u32,
{
    f(f(x))
}

#[kernel]
fn capture(i: u32, out: &mut [u32; 6]) {
    let (mut calls, mut seed) = (0, i);
    let squares = integrate(i, |step| {
        calls += 1;
        step * step
    });
    let mut counter = move || {
        seed += 2;
        seed
    };
    let counted = counter() + counter();
    let capped = |x: u32| {
        if x > 10 {
            return 10;
        }
        x + i
    };
    let [a, b] = [i, 5].map(u32::count_ones).map(Some);
    *out = [squares, calls, counted, seed, twice(&capped, 1), a.unwrap_or(0) + b.unwrap_or_default()];
}

#[test]
fn closures_capture_as_in_rustc() {
    assert_eq!(run(50, capture::call)[4], [14, 4, 14, 4, 9, 3]);
}

struct Bits(u32);

impl Iterator for Bits {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        let bit = (self.0 != 0).then(|| self.0.trailing_zeros())?;
        self.0 &= self.0 - 1;
        Some(bit)
    }
}

#[kernel]
fn iterate(i: u32, values: &[u32], out: &mut [u32; 10]) {
    let mut local = [1, 2, 3];
    for (k, value) in local.iter_mut().enumerate() {
        *value += k as u32 * i;
    }
    let digits = |total: u32, digit: u32| total.wrapping_mul(10).wrapping_add(digit);
    *out = [
        Bits(i).sum(),
        (1..=i % 5).rev().fold(0, digits),
        (0..i).step_by(3).count() as u32,
        values.iter().zip(local).map(|(a, b)| a * b).sum::<u32>(),
        values.iter().copied().filter(|value| value % 2 == i % 2).max().unwrap_or(0),
        values.iter().position(|&value| value >= i).map_or(99, |k| k as u32),
        values
            .iter()
            .enumerate()
            .rev()
            .skip(1)
            .take(2)
            .fold(0, |total, (k, value)| digits(total, k as u32 + value)),
        u32::from(local.iter().all(|value| *value < 20)) + 2 * u32::from(values.contains(&i)),
        values.partition_point(|&value| value < i) as u32,
        (u32::MAX - i % 3..=u32::MAX).count() as u32,
    ];
}

#[test]
fn iterators_match_the_standard_library() {
    let values = Buffer::from(vec![1, 2, 4, 7, 8]);
    let output = compared(24, &values, iterate::call, PartialEq::eq);
    assert_eq!(output[7], [3, 21, 3, 87, 7, 3, 106, 3, 3, 2]);
}

fn fold_in_a_closure<T: raywarp_kernel::Data>(start: T, step: impl Fn(T) -> T) -> T {
    let mut value = start;
    (0..3).for_each(|_| value = step(value));
    value
}

#[kernel]
fn assign_through_a_bound(i: u32, out: &mut u32) {
    *out = fold_in_a_closure(i, |value| 2 * value);
}

#[test]
fn a_bound_that_implies_copy_keeps_a_capture_by_reference() {
    assert_eq!(run(3, assign_through_a_bound::call), [0, 8, 16]);
}
