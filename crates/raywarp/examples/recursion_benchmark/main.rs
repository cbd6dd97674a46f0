//! Times plain recursion and long loops, and what suspending them costs.
//!
//! `cargo run --release --example recursion_benchmark -- [--device D] [--items N] [--peer PROGRAM]
//! [--tree-peer PROGRAM] [WORKLOAD]...`

mod barnes_hut;
mod kd_tree;
mod trees;
mod workloads;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use clap::Parser;
use raywarp::kernel::{Buffer, Spec, kernels};
use raywarp::runtime::{self, Device, Launch, Selector};
use workloads::Workload::{self, *};

kernels!();

const ALL: [Workload; 11] =
    [Fib, Tree, Queens, Simpson, Ackermann, Knapsack, Minimax, Quicksort, Mandelbrot, Collatz, ShortLoop];
const TREES: [(&str, TreeWorkload); 2] = [("barneshut", trees::barnes_hut), ("nearest", trees::nearest)];
/// A GPU's first launches after a pause can take several times as long as the rest.
const WARM_UP: Duration = Duration::from_millis(500);
/// About this many items are computed again on the CPU.
const CHECKED: usize = 2000;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;
type TreeWorkload = fn(&Device, u32, Option<&Path>) -> Outcome;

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
    /// A program that walks the same trees, whose answers must agree
    #[arg(long)]
    tree_peer: Option<PathBuf>,
    /// Also time one dispatch that is never suspended, which may make the system reset the GPU
    #[arg(long)]
    unsuspended: bool,
    /// The workloads to run, if not all
    workloads: Vec<String>,
}

/// The median of five launches in milliseconds by the host's clock, after one that compiles and some that warm up.
fn time(device: &Device, mut launch: impl FnMut() -> Result<(), runtime::Error>) -> Outcome<f64> {
    let mut timed = || {
        let start = Instant::now();
        launch().and_then(|()| device.finish()).map(|()| start.elapsed())
    };
    timed()?;
    let mut warmed = Duration::ZERO;
    while warmed < WARM_UP {
        warmed += timed()?;
    }
    let mut times = (0..5).map(|_| timed()).collect::<Result<Vec<_>, _>>()?;
    times.sort();
    Ok(times[2].as_secs_f64() * 1e3)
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

fn main() -> Outcome {
    let Arguments { device, items, peer, tree_peer, unsuspended, workloads } = Arguments::parse();
    let device = Device::open(&device)?;
    let name = |workload: Workload| format!("{workload:?}").to_lowercase();
    let names = Vec::from_iter(ALL.map(name).into_iter().chain(TREES.map(|(name, _)| name.to_owned())));
    if let Some(unknown) = workloads.iter().find(|&wanted| !names.contains(wanted)) {
        return Err(format!("`{unknown}` is none of {}", names.join(", ")).into());
    }
    let is_wanted = |name: &str| workloads.is_empty() || workloads.iter().any(|wanted| wanted == name);
    for workload in ALL.into_iter().filter(|&workload| is_wanted(&name(workload))) {
        let mut results = Buffer::zeroed(items as usize);
        let timed = |launch: &dyn Fn() -> Launch<'static>, results: &mut Buffer<u32>| {
            time(&device, || device.launch(launch(), workloads::run::call(Spec(workload), results)))
        };
        let milliseconds = timed(&|| Launch::new(items), &mut results)?;
        check(workload, results.read()?);
        let sum: u64 = results.read()?.iter().copied().map(u64::from).sum();
        print!("raywarp {:10} {milliseconds:8.3} ms  sum {sum}", name(workload));
        if unsuspended {
            let plain = || Launch::new(items).short_threads().fuel(u32::MAX);
            print!("  unsuspended {:8.3} ms", timed(&plain, &mut results)?);
        }
        println!();
    }
    for (_, measure) in TREES.into_iter().filter(|(name, _)| is_wanted(name)) {
        measure(&device, items, tree_peer.as_deref())?;
    }
    println!("{}: {:?}", device.name(), device.statistics());
    for program in peer {
        Command::new(&program).status().map_err(|error| format!("{}: {error}", program.display()))?;
    }
    Ok(())
}
