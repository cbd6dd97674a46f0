//! Times reduce, scan and sort on 32-bit numbers, checks their answers, and compares them with CUB's.
//!
//! ```sh
//! nvcc -O3 -arch=native bench/cub_peer.cu -o cub_peer
//! cargo run --release --example parallel_benchmark -- --peer ./cub_peer
//! ```

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use clap::Parser;
use raywarp_kernel::{Buffer, kernel, kernels};
use raywarp_parallel::{Scanner, Sorter, Sum};
use raywarp_runtime::{self as runtime, Device, Selector};

kernels!();

#[derive(Parser)]
struct Arguments {
    /// The device.
    #[arg(long, default_value = "auto")]
    device: Selector,
    /// How many numbers there are.
    #[arg(long, default_value_t = 100_000_000)]
    count: u32,
    /// How many times each job runs in a row.
    #[arg(long, default_value_t = 20)]
    runs: u32,
    /// The program that `bench/cub_peer.cu` compiles to.
    #[arg(long)]
    peer: Option<PathBuf>,
}

/// The number at an index. The peer makes the same.
fn number(index: u32) -> u32 {
    let mixed = (index ^ index >> 16).wrapping_mul(0x7feb_352d);
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x846c_a68b);
    mixed ^ mixed >> 16
}

#[kernel]
fn fill(index: u32, value: &mut u32) {
    *value = number(index);
}

#[kernel]
fn count_up(index: u32, value: &mut u32) {
    *value = index;
}

/// A sum that depends on the order of the values.
fn checksum(values: &[u32]) -> u64 {
    values
        .iter()
        .zip(1_u64..)
        .fold(0, |sum, (&value, place)| sum.wrapping_add(place.wrapping_mul(value.into())))
}

/// The milliseconds of one of `runs` calls of `job` in a row: by the host's clock, and as the device was busy. It is the
/// best of five tries, of which the first also compiles.
fn time(
    device: &Device,
    runs: u32,
    mut job: impl FnMut() -> Result<(), runtime::Error>,
) -> Result<[f64; 2], runtime::Error> {
    let mut best = [f64::INFINITY; 2];
    for _ in 0..5 {
        let (start, busy) = (Instant::now(), device.statistics().busy_time);
        (0..runs).try_for_each(|_| job())?;
        device.finish()?;
        let times = [start.elapsed(), device.statistics().busy_time - busy];
        best = [0, 1].map(|clock| best[clock].min(1e3 * times[clock].as_secs_f64() / f64::from(runs)));
    }
    Ok(best)
}

fn main() -> Result<(), Box<dyn Error>> {
    let Arguments { device, count, runs, peer } = Arguments::parse();
    let device = &Device::open(&device)?;
    let [mut numbers, mut sums, mut values] = [count as usize; 3].map(Buffer::<u32>::zeroed);
    let (mut scanner, mut sorter) = (Scanner::new(device), Sorter::new(device));
    let mut expected = Vec::from_iter((0..count).map(number));
    let mut results = Vec::new();

    device.launch(count, fill::call(&mut numbers))?;
    let times = time(device, runs, || scanner.reduce(&numbers, &Sum).map(drop))?;
    let total = scanner.reduce(&numbers, &Sum)?.read()?[0];
    assert_eq!(total, expected.iter().fold(0, |sum: u32, &term| sum.wrapping_add(term)));
    results.push(("reduce", times, u64::from(total)));

    let times = time(device, runs, || scanner.exclusive_scan(&numbers, &Sum, &mut sums).map(drop))?;
    let running =
        expected.iter().scan(0, |sum: &mut u32, &term| Some(std::mem::replace(sum, sum.wrapping_add(term))));
    assert!(running.eq(sums.read()?.iter().copied()), "the scan is wrong");
    results.push(("scan", times, checksum(sums.read()?)));

    // A sort needs its input anew each time. The time of that is taken off.
    expected.sort_unstable();
    for (name, has_values) in [("sort", false), ("sort_pairs", true)] {
        let mut job = |sorts: bool| {
            device.launch(count, fill::call(&mut numbers))?;
            device.launch(if has_values { count } else { 0 }, count_up::call(&mut values))?;
            match (sorts, has_values) {
                (false, _) => Ok(()),
                (true, false) => sorter.sort(&mut numbers),
                (true, true) => sorter.sort_pairs(&mut numbers, &mut values),
            }
        };
        let (filling, both) = (time(device, runs, || job(false))?, time(device, runs, || job(true))?);
        assert!(numbers.read()? == expected, "the sort is wrong");
        let answer = if has_values { values.read()? } else { numbers.read()? };
        assert!(
            !has_values || answer.iter().map(|&index| number(index)).eq(expected.iter().copied()),
            "the values are wrong"
        );
        results.push((name, [0, 1].map(|clock| both[clock] - filling[clock]), checksum(answer)));
    }

    let peer = peer
        .map(|peer| Command::new(peer).args([count, runs].map(|number| number.to_string())).output())
        .transpose()?;
    let peer = String::from_utf8(peer.map(|output| output.stdout).unwrap_or_default())?;
    println!(
        "{count} numbers on {}\n{:12}{:>10}{:>10}{:>10}{:>16}",
        device.name(),
        "",
        "ms",
        "busy ms",
        "CUB ms",
        "share of CUB's"
    );
    for (name, [elapsed, busy], answer) in results {
        print!("{name:12}{elapsed:10.3}{busy:10.3}");
        for line in peer.lines().map(|line| Vec::from_iter(line.split(' '))).filter(|line| line[0] == name) {
            assert_eq!(line[2].parse::<u64>()?, answer, "CUB's {name} differs");
            let theirs: f64 = line[1].parse()?;
            print!("{theirs:10.3}{:15.0}%", 100.0 * theirs / elapsed);
        }
        println!();
    }
    Ok(())
}
