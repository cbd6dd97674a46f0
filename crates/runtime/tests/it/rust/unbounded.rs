//! Threads that go very deep or run very long, and how they are stopped.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU32, Ordering};

use raywarp_kernel::{Buffer, kernel, unbounded};
use raywarp_runtime::{Error, Launch};

use super::{KERNELS, devices, run};

#[unbounded]
fn chain(n: u32, key: u32) -> u32 {
    if n == 0 { key } else { chain(n - 1, key.wrapping_mul(key) ^ n).rotate_left(3) ^ key }
}

#[kernel]
fn deep(i: u32, depth: u32, out: &mut u32) {
    *out = chain(depth >> i, i);
}

#[test]
fn a_stack_grows_by_itself() {
    run(20, |out| deep::call(200_000, out));
}

#[test]
fn an_overflow_names_the_function_and_its_line() {
    let first = include_str!("unbounded.rs").lines().position(|line| line.starts_with("fn chain")).unwrap()
        as u32
        + 1;
    for device in devices() {
        let launch = Launch::new(3).stack_limit(1 << 20);
        let Err(Error::StackOverflow { site, .. }) =
            device.launch(launch, deep::call(u32::MAX, &mut Buffer::zeroed(3)))
        else {
            panic!("no overflow on {}", device.name())
        };
        assert_eq!(site.message, "calling `chain` overflowed the stack");
        assert!(site.file.ends_with("unbounded.rs") && (first..first + 2).contains(&site.line), "{site:?}");
    }
}

#[unbounded]
fn triangle(n: u32) -> u32 {
    if n == 0 { 0 } else { n.wrapping_add(triangle(n - 1)) }
}

#[kernel]
fn linear(_: u32, n: u32, out: &mut u32) {
    *out = triangle(n);
}

#[test]
fn linear_recursion_needs_no_stack_on_a_gpu() -> Result<(), Error> {
    let (Some(gpu), mut out) = (raywarp_testing::gpu(), Buffer::zeroed(1)) else { return Ok(()) };
    gpu.launch(Launch::new(1).stack_limit(0), linear::call(1_000_000, &mut out))?;
    assert_eq!(out.read()?, [500_000_500_000u64 as u32]);
    Ok(())
}

#[unbounded]
fn spin(cell: &AtomicU32) {
    while cell.load(Ordering::Relaxed) == 0 {}
}

#[kernel]
fn endless(i: u32, cells: &[AtomicU32]) {
    if i == 0 {
        spin(&cells[0]);
    }
    while cells[0].load(Ordering::Relaxed) == 0 {}
}

#[test]
fn an_endless_thread_reports_and_can_be_cancelled() {
    for device in devices() {
        let mut reports = 0;
        let launch = Launch::new(2).progress(|finished| {
            reports += 1;
            if finished == 0 && reports < 5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        assert!(matches!(
            device.launch(launch, endless::call(&mut Buffer::zeroed(1))),
            Err(Error::Cancelled)
        ));
        assert_eq!(reports, 5);
    }
}

#[kernel]
fn generate(i: u32, steps: u32, out: &mut u32) {
    *out = i;
    for _ in 0..steps >> (i % 8) {
        *out = out.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    }
}

#[test]
fn long_loops_finish() {
    run(40, |out| generate::call(100_000, out));
}

#[kernel]
fn copy(i: u32, count: u32, input: &[u32], out: &mut u32) {
    for word in &input[i as usize..][..count as usize] {
        *out += word;
    }
}

#[test]
fn lanes_run_five_million_threads() -> Result<(), Error> {
    let Some(gpu) = raywarp_testing::gpu() else { return Ok(()) };
    let (input, mut out) = (Buffer::from(Vec::from_iter(0..5_000_000)), Buffer::zeroed(5_000_000));
    gpu.launch(Launch::new(5_000_000), copy::call(1, &input, &mut out))?;
    assert!(out.read()? == input.read()?);
    Ok(())
}
