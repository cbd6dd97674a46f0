//! One thread that runs for a minute, which would make the system reset a GPU if it were one dispatch.
//!
//! `cargo run --release --example long_thread -- [DEVICE] [SECONDS]`

use std::error::Error;
use std::ops::ControlFlow;
use std::time::Instant;

use raywarp::kernel::{Buffer, kernel, kernels};
use raywarp::runtime::{Device, Launch};

kernels!();

const STEPS_A_ROUND: u32 = 1 << 16;

/// Marsaglia's xorshift32 (2003).
fn step(mut x: u32) -> u32 {
    x ^= x << 13;
    x ^= x >> 17;
    x ^ (x << 5)
}

#[kernel]
fn generate(_: u32, rounds: u32, state: &mut u32) {
    let mut x = 1;
    for _ in 0..rounds {
        for _ in 0..STEPS_A_ROUND {
            x = step(x);
        }
    }
    *state = x;
}

/// The state after `steps`, at once. A step is linear in the bits, so its matrix can be squared.
fn jump(steps: u64) -> u32 {
    let apply = |matrix: &[u32; 32], x: u32| {
        (0..32).filter(|bit| x >> bit & 1 == 1).fold(0, |y, bit| y ^ matrix[bit])
    };
    let (mut matrix, mut x) = (std::array::from_fn(|bit| step(1 << bit)), 1);
    for bit in 0..64 {
        x = if steps >> bit & 1 == 1 { apply(&matrix, x) } else { x };
        matrix = matrix.map(|column| apply(&matrix, column));
    }
    x
}

/// Returns the seconds that the rounds took.
fn run(device: &Device, rounds: u32) -> Result<f64, Box<dyn Error>> {
    let (mut state, start, mut shown) = (Buffer::zeroed(1), Instant::now(), 0);
    // Returning `Break` would cancel the thread.
    let launch = Launch::new(1).progress(|_| {
        if std::mem::replace(&mut shown, start.elapsed().as_secs()) < shown {
            eprint!("\r{shown} s ");
        }
        ControlFlow::Continue(())
    });
    device.launch(launch, generate::call(rounds, &mut state))?;
    assert_eq!(state.read()?, [jump(u64::from(rounds) * u64::from(STEPS_A_ROUND))]);
    Ok(start.elapsed().as_secs_f64())
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let device = Device::open(&arguments.next().as_deref().unwrap_or("auto").parse()?)?;
    let seconds: f64 = arguments.next().as_deref().unwrap_or("60").parse()?;
    // The first run compiles the kernel, and the second measures it.
    run(&device, 1)?;
    let rounds = (seconds / run(&device, 100)? * 100.0) as u32;
    let (taken, statistics) = (run(&device, rounds)?, device.statistics());
    println!("{}: {rounds} rounds gave the right state in {taken:.1} s", device.name());
    println!("{} submissions, the longest of {:.1?}", statistics.submits, statistics.longest_submission);
    Ok(())
}
