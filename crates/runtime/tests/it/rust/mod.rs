//! One-file tests of the Rust front end. Each file holds kernels and what they must give, and runs natively,
//! in the interpreter, in SIMD lanes and on the GPU. rustc's own result is the reference for the others.

mod arrays;
mod bindings;
mod cells;
mod closures;
mod compensated;
mod control;
mod doubles;
mod enums;
mod floats;
mod glam_types;
mod integers;
mod meaning;
mod natives;
mod objects;
mod opaque;
mod packed;
mod panics;
mod printing;
mod recursion;
mod references;
mod strict;
mod tables;
mod textures;
mod traits;
mod unbounded;
mod workgroups;

use std::fmt::Debug;

use raywarp_kernel::host::Call;
use raywarp_kernel::{Buffer, Data};
use raywarp_runtime::Device;

raywarp_kernel::kernels!();

fn devices() -> impl Iterator<Item = Device> {
    [Device::cpu(), Device::interpreter()]
        .into_iter()
        .chain(raywarp_testing::gpu())
        .chain(raywarp_testing::every_lanes())
}

/// Runs a kernel on every device, checks each result against the native one with `agree`, and returns that.
fn compared<A: ?Sized, T: Data + Debug>(
    threads: u32,
    inputs: &A,
    call: impl for<'a> Fn(&'a A, &'a mut Buffer<T>) -> Call<'a>,
    agree: impl Fn(&T, &T) -> bool,
) -> Vec<T> {
    compared_on(devices(), threads, inputs, call, agree)
}

fn compared_on<A: ?Sized, T: Data + Debug>(
    devices: impl Iterator<Item = Device>,
    threads: u32,
    inputs: &A,
    call: impl for<'a> Fn(&'a A, &'a mut Buffer<T>) -> Call<'a>,
    agree: impl Fn(&T, &T) -> bool,
) -> Vec<T> {
    let mut native = Vec::new();
    for device in devices {
        let mut output = Buffer::zeroed(threads as usize);
        device
            .launch(threads, call(inputs, &mut output))
            .unwrap_or_else(|error| panic!("{}: {error}", device.name()));
        let output = output.into_vec().unwrap_or_else(|error| panic!("{}: {error}", device.name()));
        for (thread, (expected, found)) in native.iter().zip(&output).enumerate() {
            assert!(
                agree(expected, found),
                "thread {thread} on {}:\nnative {expected:?}\n found {found:?}",
                device.name()
            );
        }
        if device.is_native() {
            native = output;
        }
    }
    native
}

/// The output of a kernel that has no input, which must be the same everywhere.
fn run<T: Data + Debug + PartialEq>(threads: u32, call: impl Fn(&mut Buffer<T>) -> Call<'_>) -> Vec<T> {
    compared(threads, &(), |(), output| call(output), T::eq)
}

/// Whether floats agree to within `tolerance`, relative to the larger of 1 and the expected value.
fn close<const N: usize>(tolerance: f32) -> impl Fn(&[f32; N], &[f32; N]) -> bool {
    move |expected, found| {
        let agree = |(a, b): (&f32, &f32)| {
            a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= tolerance * a.abs().max(1.0)
        };
        expected.iter().zip(found).all(agree)
    }
}
