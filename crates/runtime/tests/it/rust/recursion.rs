//! Recursion of every shape.

use raywarp_kernel::glam::{Vec3, vec3};
use raywarp_kernel::{Stack, kernel, unbounded};

use super::{KERNELS, run};

#[unbounded]
fn fibonacci(n: u32) -> u32 {
    if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

#[unbounded]
fn ackermann(m: u32, n: u32) -> u32 {
    match (m, n) {
        (0, _) => n + 1,
        (_, 0) => ackermann(m - 1, 1),
        _ => ackermann(m - 1, ackermann(m, n - 1)),
    }
}

#[unbounded]
fn reaches(from: u32, to: u32, steps: u32) -> bool {
    from == to || steps > 0 && (reaches(from * 2, to, steps - 1) || reaches(from + 3, to, steps - 1))
}

struct Parser {
    digits: u32,
    calls: u32,
}

impl Parser {
    fn next(&mut self) -> u32 {
        let digit = self.digits & 3;
        self.digits >>= 2;
        digit
    }

    #[unbounded]
    fn sum(&mut self) -> Option<i32> {
        let mut total = self.product()?;
        while self.next() == 1 {
            total -= self.product()?;
        }
        Some(total)
    }

    fn product(&mut self) -> Option<i32> {
        self.calls += 1;
        match self.next() {
            1 | 2 if self.calls < 9 => Some(3 * self.sum()?),
            1 => None,
            digit => Some(digit as i32 + 1),
        }
    }
}

#[kernel]
fn integers(i: u32, out: &mut [u32; 5]) {
    let mut parser = Parser { digits: i.wrapping_mul(0x9e37_79b9), calls: 0 };
    let parsed = parser.sum().unwrap_or(-1) as u32;
    *out = [fibonacci(i % 16), ackermann(i % 3, i / 3), reaches(1, i, 5).into(), parsed, parser.calls];
}

#[test]
fn direct_and_mutual() {
    let out = run(48, integers::call);
    assert_eq!((out[15][0], out[47][1], out[11][2], out[3][2]), (610, 33, 1, 0));
}

/// Halves and quarters are exact, in any order.
#[unbounded]
fn radiance(bounces: u32, split: u32) -> Vec3 {
    let (emission, color) = (vec3(1.0, bounces as f32, 0.5), vec3(0.5, -1.0, 1.0));
    if bounces == 0 {
        emission
    } else if bounces == split {
        emission + color * (0.25 * radiance(bounces - 1, split) + 0.75 * radiance(bounces / 2, split))
    } else {
        emission + color * radiance(bounces - 1, split)
    }
}

#[kernel]
fn vectors(i: u32, out: &mut Vec3) {
    *out = radiance(i % 12, i / 12);
}

#[test]
fn linear_in_a_vector_and_split() {
    assert_eq!(run(96, vectors::call)[2], vec3(1.75, 1.0, 1.5));
}

/// Each activation writes to its parent's array, and to the one that its parent was given.
#[unbounded]
fn tally(depth: u32, seed: u32, parent: &mut [u32; 6], ancestor: &mut [u32]) {
    let mut own = [seed; 6];
    for child in 0..depth.min(2) {
        if child == 0 {
            tally(depth - 1, seed * 3 + 1, &mut own, parent);
        } else {
            tally(depth - 1, seed + 5, &mut own, &mut ancestor[1..]);
        }
        own[(seed + child) as usize % 6] += depth;
    }
    parent[seed as usize % 6] += own[(seed as usize + 1) % 6] ^ own[seed as usize % 6];
    if !ancestor.is_empty() {
        ancestor[seed as usize % ancestor.len()] += own[depth as usize];
    }
}

#[unbounded]
fn shuffled(mut cards: [u32; 7], depth: usize) -> [u32; 7] {
    if depth == 0 {
        return cards;
    }
    cards[depth] += cards[depth - 1];
    let (left, right) = (shuffled(cards, depth - 1), shuffled(cards, depth / 2));
    cards[depth - 1] = left[depth] * 3 + right[depth - 1];
    cards
}

#[unbounded]
fn stacked(n: u32) -> u32 {
    let (mut pending, mut total) = (Stack::<u32, 8>::new(), n);
    (0..n % 4).for_each(|k| pending.push(n / (2 + k)));
    while let Some(next) = pending.pop() {
        total = total * 5 + stacked(next);
    }
    total % 1000
}

#[unbounded]
fn sort(values: &mut [u32]) {
    let Some(last) = values.len().checked_sub(1) else { return };
    let mut middle = 0;
    for k in 0..=last {
        if values[k] <= values[last] {
            (values[k], values[middle]) = (values[middle], values[k]);
            middle += 1;
        }
    }
    sort(&mut values[..middle - 1]);
    sort(&mut values[middle..]);
}

#[kernel]
fn arrays(i: u32, out: &mut [[u32; 7]; 3]) {
    let (mut first, mut second) = ([0; 6], [i; 7]);
    tally(i % 5, i, &mut first, &mut second);
    second[6] ^= first[i as usize % 6] + stacked(i);
    let mut sorted = [0; 7];
    for (k, value) in sorted.iter_mut().enumerate() {
        *value = (i + 1).wrapping_mul(0x9e37_79b9).rotate_left(5 * k as u32) % 100;
    }
    sort(&mut sorted);
    *out = [second, shuffled([i, 1, 2, 3, 4, 5, 6], i as usize % 6), sorted];
}

#[test]
fn each_activation_has_its_own_arrays() {
    assert!(run(40, arrays::call).iter().all(|[.., sorted]| sorted.is_sorted() && sorted[6] > 0));
}
