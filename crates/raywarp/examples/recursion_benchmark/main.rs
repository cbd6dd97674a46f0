//! Times plain recursion and long loops, and what suspending them costs.
//!
//! `cargo run --release --example recursion_benchmark -- [--device D] [--items N] [--peer PROGRAM] [WORKLOAD]...`

mod workloads;

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use clap::Parser;
use raywarp::kernel::{Buffer, Spec, kernels};
use raywarp::runtime::{Device, Launch, Selector};
use workloads::Workload::{self, *};

kernels!();

const ALL: [Workload; 11] =
    [Fib, Tree, Queens, Simpson, Ackermann, Knapsack, Minimax, Quicksort, Mandelbrot, Collatz, ShortLoop];
/// About this many items are computed again on the CPU.
const CHECKED: usize = 2000;

#[derive(Parser)]
struct Arguments {
    /// auto, cpu, gpu, or an index or part of a name from `raywarp devices`
    #[arg(long, default_value = "auto")]
    device: Selector,
    #[arg(long, default_value_t = 1 << 22)]
    items: u32,
    /// A program that times the same work, to be run afterwards
    #[arg(long)]
    peer: Vec<PathBuf>,
    /// Also time one dispatch that is never suspended, which may make the system reset the GPU
    #[arg(long)]
    unsuspended: bool,
    /// The workloads to run, if not all
    workloads: Vec<String>,
}

/// The median of five launches, after one that compiles, in milliseconds by the host's clock.
fn time(
    device: &Device,
    workload: Workload,
    results: &mut Buffer<u32>,
    launch: impl Fn() -> Launch<'static>,
) -> Result<f64, Box<dyn Error>> {
    let mut times = Vec::new();
    for _ in 0..6 {
        let start = Instant::now();
        device.launch(launch(), workloads::run::call(Spec(workload), results))?;
        device.finish()?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    times[1..].sort_by(f64::total_cmp);
    Ok(times[3])
}

/// Compares a sample of the results with rustc's. Those that depend on rounding need agree only in their sum.
fn check(workload: Workload, results: &[u32]) {
    let (mut found, mut expected) = (0.0, 0.0);
    for (item, &result) in (0..).zip(results).step_by((results.len() / CHECKED) | 1) {
        let mut native = 0;
        workloads::run(item, Spec(workload), &mut native);
        assert!(result == native || matches!(workload, Simpson | Mandelbrot), "{workload:?} of item {item}");
        (found, expected) = (found + f64::from(result), expected + f64::from(native));
    }
    assert!((found - expected).abs() <= 0.005 * expected, "{workload:?} gave {found}, not {expected}");
}

fn main() -> Result<(), Box<dyn Error>> {
    let Arguments { device, items, peer, unsuspended, workloads } = Arguments::parse();
    let device = Device::open(&device)?;
    let name = |workload: Workload| format!("{workload:?}").to_lowercase();
    if let Some(unknown) = workloads.iter().find(|&wanted| !ALL.map(name).contains(wanted)) {
        return Err(format!("`{unknown}` is none of {}", ALL.map(name).join(", ")).into());
    }
    for workload in
        ALL.into_iter().filter(|&workload| workloads.is_empty() || workloads.contains(&name(workload)))
    {
        let mut results = Buffer::zeroed(items as usize);
        let milliseconds = time(&device, workload, &mut results, || Launch::new(items))?;
        check(workload, results.read()?);
        let sum: u64 = results.read()?.iter().copied().map(u64::from).sum();
        print!("raywarp {:10} {milliseconds:8.3} ms  sum {sum}", name(workload));
        if unsuspended {
            let plain = || Launch::new(items).short_threads().fuel(u32::MAX);
            print!("  unsuspended {:8.3} ms", time(&device, workload, &mut results, plain)?);
        }
        println!();
    }
    println!("{}: {:?}", device.name(), device.statistics());
    for program in peer {
        Command::new(&program).status().map_err(|error| format!("{}: {error}", program.display()))?;
    }
    Ok(())
}
