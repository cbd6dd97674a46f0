//! Arrays in registers and in memory, slices, constant tables and `Stack`.

use raywarp_kernel::glam::{UVec2, uvec2};
use raywarp_kernel::{Stack, kernel};

use super::{KERNELS, run};

const PRIMES: [u32; 8] = [2, 3, 5, 7, 11, 13, 17, 19];
const SIDE: usize = 2 + 1;
const DIGITS: &[u32] = &[3, 1, 4, 1, 5];

const fn triangular<const N: usize>() -> [u32; N] {
    let (mut table, mut i) = ([0; N], 1);
    while i < N {
        table[i] = table[i - 1] + i as u32;
        i += 1;
    }
    table
}

static TRIANGULAR: [u32; 100] = triangular();

fn sort(values: &mut [u32]) {
    for end in 1..values.len() {
        let mut i = end;
        while i > 0 && values[i - 1] > values[i] {
            values.swap(i - 1, i);
            i -= 1;
        }
    }
}

fn digest(values: &[u32]) -> u32 {
    let mut digest = 0u32;
    for value in values {
        digest = digest.wrapping_mul(31).wrapping_add(*value);
    }
    digest
}

fn reversed<const N: usize>(mut values: [u32; N]) -> [u32; N] {
    values.reverse();
    values
}

#[kernel]
fn indexing(i: u32, out: &mut [u32; 9]) {
    let mut short = [9, i % 7, 4];
    let mut long: [u32; 80] = std::array::from_fn(|k| (k as u32 * 37 + i) % 101);
    let copy = long;
    sort(&mut short);
    sort(&mut long[5..70]);
    let mut grid = [[0; SIDE]; 6];
    grid[i as usize % 6][i as usize % SIDE] = i;
    grid[2] = short;
    let mut table = TRIANGULAR;
    table[i as usize] = 0;
    let [first, .., last] = reversed(PRIMES);
    *out = [
        TRIANGULAR[i as usize],
        PRIMES[i as usize % 8] + DIGITS[i as usize % DIGITS.len()],
        digest(&short),
        digest(&long),
        digest(&copy[..=i as usize]),
        digest(&grid[i as usize % 6]) + digest(&grid[2]),
        digest(&table),
        first - last,
        u32::from(reversed(reversed(copy)) == copy && copy != long),
    ];
}

#[test]
fn arrays_are_values_wherever_they_live() {
    let output = run(20, indexing::call);
    assert_eq!(output[10][..3], [55, 8, 3 * 31 * 31 + 4 * 31 + 9]);
    assert_eq!(output[10][7..], [17, 1]);
}

struct Walk {
    pending: Stack<UVec2, 12>,
    leaves: u32,
}

impl Walk {
    fn start(root: UVec2) -> Self {
        let mut walk = Self { pending: Stack::new(), leaves: 0 };
        walk.pending.push(root);
        walk
    }

    fn step(&mut self) -> bool {
        let Some(UVec2 { x: start, y: end }) = self.pending.pop() else { return false };
        if end - start == 1 {
            self.leaves += 1;
        } else {
            self.pending.push(uvec2(start, (start + end) / 2));
            self.pending.push(uvec2((start + end) / 2, end));
        }
        true
    }
}

#[kernel]
fn walk(i: u32, out: &mut u32) {
    let mut walk = Walk::start(uvec2(0, i + 1));
    while walk.step() {}
    *out = walk.leaves;
}

#[test]
fn a_stack_walks_a_tree() {
    assert_eq!(run(100, walk::call), Vec::from_iter(1..=100));
}
