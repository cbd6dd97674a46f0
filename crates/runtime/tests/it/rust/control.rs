//! Loops, labels and early exits.

use raywarp_kernel::{is_native, kernel};

use super::{KERNELS, compared, run};

fn collatz_steps(mut n: u32) -> u32 {
    let mut steps = 0;
    while n != 1 {
        n = if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 };
        steps += 1;
    }
    steps
}

fn first_factor_pair(n: u32) -> (u32, u32) {
    for a in 2..n {
        for b in a..=n {
            if a * b == n {
                return (a, b);
            }
        }
    }
    (1, n)
}

fn labelled(n: u32) -> u32 {
    let mut total = 0;
    'rows: for row in 0..8 {
        let mut column = 0;
        let found = loop {
            column += 1;
            match (row + column + n) % 7 {
                0 => continue 'rows,
                1 if row > 5 => break 'rows,
                2 | 3 => break column,
                _ => total += 1,
            }
        };
        total += 'bonus: {
            if found > 2 {
                break 'bonus 100;
            }
            found * 10
        };
    }
    total
}

fn counted(calls: &mut u32, result: bool) -> bool {
    *calls += 1;
    result
}

fn evaluation_order(n: u32) -> u32 {
    let (mut calls, mut x) = (0, n);
    let either =
        counted(&mut calls, n & 1 == 0) && counted(&mut calls, n & 2 == 0) || counted(&mut calls, n & 4 == 0);
    let sum = x + {
        x += 5;
        x
    };
    let late;
    if either {
        late = sum;
    } else {
        late = calls;
        x = 0;
    }
    let (mut a, mut b) = (late, x);
    (a, b) = (b, a + calls);
    a * 1000 + b
}

#[kernel]
fn exits(i: u32, out: &mut [u32; 5]) {
    let (a, b) = first_factor_pair(i + 20);
    *out = [collatz_steps(i + 1), a, b, labelled(i), evaluation_order(i)];
}

#[test]
fn control_flow_matches_rustc() {
    let output = run(64, exits::call);
    assert_eq!(output[26][..3], [111, 2, 23]);
}

#[kernel]
fn per_target(i: u32, out: &mut u32) {
    *out = if is_native() { format!("{i}").len() as u32 } else { 1 + u32::from(i >= 10) };
}

#[test]
fn a_native_branch_may_use_all_of_rust() {
    assert_eq!(compared(12, &(), |(), out| per_target::call(out), u32::eq)[9..], [1, 2, 2]);
}
