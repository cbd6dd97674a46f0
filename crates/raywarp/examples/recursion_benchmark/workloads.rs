//! The workloads, as plain Rust. Each turns a hash of its item's number into one word.

use raywarp::kernel::glam::Vec3;
use raywarp::kernel::{Data, Spec, kernel, unbounded};

use super::KERNELS;

#[derive(Clone, Copy, Data, Debug, PartialEq)]
pub enum Workload {
    Fib,
    Tree,
    Queens,
    Simpson,
    Ackermann,
    Knapsack,
    Minimax,
    Quicksort,
    /// The last three have loops and no recursion.
    Mandelbrot,
    Collatz,
    ShortLoop,
}

/// Wellons's lowbias32.
fn mix(mut x: u32) -> u32 {
    x = (x ^ (x >> 16)).wrapping_mul(0x7feb_352d);
    x = (x ^ (x >> 15)).wrapping_mul(0x846c_a68b);
    x ^ (x >> 16)
}

/// The point with this number, of a sequence that is uniform in the unit cube.
pub fn random_point(number: u32) -> Vec3 {
    Vec3::from([1, 2, 3].map(|axis| (mix(number.wrapping_mul(3).wrapping_add(axis)) >> 8) as f32))
        / 16_777_216.0
}

#[unbounded]
fn fib(n: u32) -> u32 {
    if n < 2 { n } else { fib(n - 1) + fib(n - 2) }
}

/// Counts the nodes of a random tree, in which a node has four children or none.
#[unbounded]
fn tree(key: u32, depth: u32) -> u32 {
    if depth == 0 || key & 0xffff >= 16_056 {
        return 1;
    }
    let mut nodes = 1;
    for child in 0..4 {
        nodes += tree(mix(key.wrapping_add(child + 1)), depth - 1);
    }
    nodes
}

/// Counts the ways to finish a board, given the columns and diagonals that are attacked in the next row.
#[unbounded]
fn queens(all: u32, columns: u32, left: u32, right: u32) -> u32 {
    if columns == all {
        return 1;
    }
    let (mut open, mut ways) = (all & !(columns | left | right), 0);
    while open != 0 {
        let queen = open & open.wrapping_neg();
        ways += queens(all, columns | queen, (left | queen) << 1, (right | queen) >> 1);
        open &= open - 1;
    }
    ways
}

fn peak(x: f32, centre: f32) -> f32 {
    1.0 / (1e-3 + (x - centre) * (x - centre))
}

fn panel(width: f32, [low, middle, high]: [f32; 3]) -> f32 {
    width / 6.0 * (low + 4.0 * middle + high)
}

/// Adaptive quadrature of [`peak`] from `a` to `b`, where it has these `values` and one panel gave `whole`.
#[unbounded]
fn simpson(centre: f32, [a, b]: [f32; 2], values: [f32; 3], whole: f32, tolerance: f32, depth: u32) -> f32 {
    let m = 0.5 * (a + b);
    let lower = [values[0], peak(0.5 * (a + m), centre), values[1]];
    let upper = [values[1], peak(0.5 * (m + b), centre), values[2]];
    let (left, right) = (panel(m - a, lower), panel(b - m, upper));
    if depth == 0 || (left + right - whole).abs() <= 15.0 * tolerance {
        return left + right;
    }
    simpson(centre, [a, m], lower, left, tolerance / 2.0, depth - 1)
        + simpson(centre, [m, b], upper, right, tolerance / 2.0, depth - 1)
}

#[unbounded]
fn ackermann(m: u32, n: u32) -> u32 {
    match (m, n) {
        (0, _) => n + 1,
        (_, 0) => ackermann(m - 1, 1),
        _ => ackermann(m - 1, ackermann(m, n - 1)),
    }
}

/// The best value of the first `items` random items that fit in `room`.
#[unbounded]
fn knapsack(seed: u32, items: u32, room: u32) -> u32 {
    if items == 0 {
        return 0;
    }
    let item = mix(seed.wrapping_add(items));
    let (weight, without) = (1 + item % 16, knapsack(seed, items - 1, room));
    if weight > room { without } else { without.max((item >> 26) + knapsack(seed, items - 1, room - weight)) }
}

/// Alpha-beta search of a random game with three moves a turn.
#[unbounded]
fn maximise(position: u32, depth: u32, mut alpha: u32, beta: u32) -> u32 {
    if depth == 0 {
        return position >> 24;
    }
    let mut choice = 1;
    while choice <= 3 && alpha < beta {
        alpha = alpha.max(minimise(mix(position ^ choice), depth - 1, alpha, beta));
        choice += 1;
    }
    alpha
}

fn minimise(position: u32, depth: u32, alpha: u32, mut beta: u32) -> u32 {
    let mut choice = 1;
    while choice <= 3 && alpha < beta {
        beta = beta.min(maximise(mix(position ^ choice), depth - 1, alpha, beta));
        choice += 1;
    }
    beta
}

#[unbounded]
fn quicksort(values: &mut [u32]) {
    if values.len() < 2 {
        return;
    }
    let (pivot, mut below) = (values[values.len() - 1], 0);
    for at in 0..values.len() {
        if values[at] <= pivot {
            (values[at], values[below]) = (values[below], values[at]);
            below += 1;
        }
    }
    quicksort(&mut values[..below - 1]);
    quicksort(&mut values[below..]);
}

fn median(seed: u32) -> u32 {
    let mut values = [0; 32];
    for (at, value) in values.iter_mut().enumerate() {
        *value = mix(seed.wrapping_add(at as u32)) >> 16;
    }
    quicksort(&mut values);
    values[16]
}

fn mandelbrot(item: u32) -> u32 {
    let (a, b) = ((item % 2048) as f32 / 1024.0 - 1.5, (item / 2048 % 2048) as f32 / 1024.0 - 1.0);
    let (mut x, mut y, mut steps) = (0.0, 0.0, 0);
    while steps < 50_000 && x * x + y * y < 4.0 {
        (x, y, steps) = (x * x - y * y + a, 2.0 * x * y + b, steps + 1);
    }
    steps
}

/// The steps that 64 numbers take to reach 1.
fn collatz(hash: u32) -> u32 {
    let mut steps = 0;
    for offset in 1..=64 {
        let mut n = (hash >> 16) + offset;
        while n != 1 {
            (n, steps) = (if n & 1 == 0 { n / 2 } else { 3 * n + 1 }, steps + 1);
        }
    }
    steps
}

#[kernel]
pub fn run(item: u32, workload: Spec<Workload>, result: &mut u32) {
    let hash = mix(item);
    *result = match workload.0 {
        Workload::Fib => fib(10 + hash % 11),
        Workload::Tree => tree(hash & 0xffff_0000, 48),
        Workload::Queens => {
            let size = 6 + hash % 4;
            let first = 1 << ((hash >> 8) % size);
            queens((1 << size) - 1, first, first << 1, first >> 1)
        }
        Workload::Simpson => {
            let centre = (hash >> 8) as f32 / 16_777_216.0;
            let values = [peak(0.0, centre), peak(0.5, centre), peak(1.0, centre)];
            simpson(centre, [0.0, 1.0], values, panel(1.0, values), 1e-3, 16) as u32
        }
        Workload::Ackermann => ackermann(2, hash % 32),
        Workload::Knapsack => knapsack(hash, 12, 32),
        Workload::Minimax => maximise(hash, 6, 0, 255),
        Workload::Quicksort => median(hash),
        Workload::Mandelbrot => mandelbrot(item),
        Workload::Collatz => collatz(hash),
        Workload::ShortLoop => (0..hash % 8).fold(hash, |x, _| mix(x)) >> 16,
    };
}
