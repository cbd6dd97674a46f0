//! What `regroup` gains on a kernel with 16 heavy branches, chosen at random.
//!
//! `cargo run --release --example divergence -- [DEVICE] [THREADS]`

use std::error::Error;
use std::time::Instant;

use raywarp::kernel::{Buffer, Spec, kernel, kernels, regroup};
use raywarp::runtime::{Device, Launch, Schedule};

kernels!();

/// The branches that a thread takes, one after another.
const STEPS: u32 = 16;
/// The threads whose answers are checked.
const CHECKED: u32 = 4096;

/// About 1,000 instructions, which are different ones for each `N`.
fn heavy<const N: u32>(mut x: u32) -> u32 {
    for _ in 0..256 {
        x = x.wrapping_mul(0x2c1b_3c6d + 2 * N).wrapping_add(N);
        x = if N & 1 == 0 { x ^ x >> (8 + N) } else { x.wrapping_add(x >> (7 + N)) };
    }
    x
}

fn walk(thread: u32, regroups: bool) -> u32 {
    let mut x = thread;
    for _ in 0..STEPS {
        let branch = x.wrapping_mul(0x9e37_79b9) >> 28;
        if regroups {
            regroup(branch);
        }
        x = match branch {
            0 => heavy::<0>(x),
            1 => heavy::<1>(x),
            2 => heavy::<2>(x),
            3 => heavy::<3>(x),
            4 => heavy::<4>(x),
            5 => heavy::<5>(x),
            6 => heavy::<6>(x),
            7 => heavy::<7>(x),
            8 => heavy::<8>(x),
            9 => heavy::<9>(x),
            10 => heavy::<10>(x),
            11 => heavy::<11>(x),
            12 => heavy::<12>(x),
            13 => heavy::<13>(x),
            14 => heavy::<14>(x),
            _ => heavy::<15>(x),
        }
        .wrapping_add(thread);
    }
    x
}

#[kernel]
fn branches(thread: u32, regroups: Spec<bool>, answer: &mut u32) {
    *answer = walk(thread, regroups.0);
}

/// The least seconds of `runs` launches, and the answers of the last.
fn time(
    device: &Device,
    threads: u32,
    schedule: Option<Schedule>,
    runs: u32,
) -> Result<(f64, Vec<u32>), Box<dyn Error>> {
    let (mut answers, mut least) = (Buffer::zeroed(threads as usize), f64::MAX);
    for _ in 0..runs {
        let launch = Launch::new(threads).short_threads().schedule(schedule.unwrap_or_default());
        let start = Instant::now();
        device.launch(launch, branches::call(Spec(schedule.is_some()), &mut answers))?;
        device.finish()?;
        least = least.min(start.elapsed().as_secs_f64());
    }
    Ok((least, answers.read()?.to_vec()))
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let device = Device::open(&arguments.next().unwrap_or("gpu".to_owned()).parse()?)?;
    let threads = arguments.next().map_or(Ok(1 << 22), |text| text.parse())?;

    let (plain, expected) = time(&device, threads, None, 3)?;
    let mut checked = (0..threads).step_by(threads.div_ceil(CHECKED).max(1) as usize);
    if !checked.all(|thread| expected[thread as usize] == walk(thread, false)) {
        return Err("the device's answers differ from the CPU's".into());
    }
    println!("{threads} threads on {}\nno regroup {:8.2} ms", device.name(), 1e3 * plain);
    for schedule in Schedule::CHOICES.into_iter().chain([Schedule::Auto]) {
        let (seconds, answers) = time(&device, threads, Some(schedule), 3)?;
        if answers != expected {
            return Err(format!("the {schedule} schedule gives other answers").into());
        }
        println!("{schedule:10} {:8.2} ms {:6.2}x", 1e3 * seconds, plain / seconds);
    }
    Ok(())
}
