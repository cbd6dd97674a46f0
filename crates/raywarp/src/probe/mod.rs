//! Measures what branches, registers and local arrays cost on one device, and where regrouping starts to pay.
//!
//! Every launch's answers are checked against the CPU's.

mod kernels;
mod plot;

use std::time::{Duration, Instant};

use raywarp_kernel::host::Call;
use raywarp_kernel::{Buffer, Spec};
use raywarp_runtime::{self as runtime, Device, DeviceKind, Launch, Schedule};

use self::kernels::{ROUND, local_array, many_branches, reads, switched_off, two_branches};
pub use self::plot::plot;

/// A launch grows until it takes this long, which hides the cost of launching.
const LONG_ENOUGH: Duration = Duration::from_millis(20);
const THREADS: [u32; 8] = [1 << 8, 1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 22];
/// The number of instructions that a thread runs in the experiments on one branch.
const INSTRUCTIONS: u32 = 1 << 14;

/// Why a measurement failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The device failed.
    #[error(transparent)]
    Device(#[from] runtime::Error),
    /// The device with this name computed other answers than the CPU.
    #[error("{0} gives wrong answers, so its times mean nothing")]
    WrongAnswer(String),
}

/// The result of one experiment: ratios of times, against one quantity.
#[derive(Clone, Debug)]
pub struct Chart {
    /// What was measured.
    pub title: &'static str,
    /// The label of the vertical axis, which says what the ratios are.
    pub ratio: &'static str,
    /// The label of the horizontal axis, which names the quantity that was varied.
    pub quantity: &'static str,
    /// The values of that quantity.
    pub values: Vec<u32>,
    /// For each line, its name and a ratio at each value.
    pub lines: Vec<(String, Vec<f64>)>,
}

/// Measures one [`Chart`], in a few seconds.
pub type Experiment = fn(&Device) -> Result<Chart, Error>;

/// All the experiments.
pub const EXPERIMENTS: [Experiment; 5] = [coherence, untaken_branch, static_branch, local_arrays, regrouping];

/// The seconds that a thread of a kernel takes, as the least of three launches.
fn time<K>(
    device: &Device,
    schedule: Schedule,
    kept: &K,
    call: impl for<'a> Fn(&'a K, &'a mut Buffer<u32>) -> Call<'a>,
) -> Result<f64, Error> {
    let launch = |device: &Device, answers: &mut Buffer<u32>| {
        let (launch, start) = (Launch::new(answers.len() as u32), Instant::now());
        device.launch(launch.short_threads().cost(1.0).schedule(schedule), call(kept, answers))?;
        device.finish().map(|()| start.elapsed())
    };
    let (device, mut expected) = (&device.widest(), Buffer::zeroed(THREADS[0] as usize));
    // The first launch compiles the kernel.
    launch(device, &mut expected)?;
    launch(&Device::cpu(), &mut expected)?;
    let mut answers = Buffer::zeroed(0);
    for threads in THREADS {
        answers = Buffer::zeroed(threads as usize);
        if launch(device, &mut answers)? > LONG_ENOUGH && launch(device, &mut answers)? > LONG_ENOUGH {
            break;
        }
    }
    let least = (0..3)
        .try_fold(Duration::MAX, |least, _| launch(device, &mut answers).map(|time| time.min(least)))?;
    let [expected, found] = [&expected, &answers].map(|buffer| buffer.read().map_err(runtime::Error::from));
    if !found?.starts_with(expected?) {
        return Err(Error::WrongAnswer(device.name().into()));
    }
    Ok(least.as_secs_f64() / answers.len() as f64)
}

fn line(
    name: impl ToString,
    values: &[u32],
    ratio: impl Fn(u32) -> Result<f64, Error>,
) -> Result<(String, Vec<f64>), Error> {
    Ok((name.to_string(), values.iter().map(|&value| ratio(value)).collect::<Result<_, _>>()?))
}

/// Turns a line of times into ratios to its first.
fn over_first((name, times): (String, Vec<f64>)) -> (String, Vec<f64>) {
    (name, times.iter().map(|time| time / times[0]).collect())
}

fn coherence(device: &Device) -> Result<Chart, Error> {
    let values = vec![1, 2, 4, 8, 16, 32, 64, 128];
    let lines = [4, 32, 256].map(|length| {
        let (rounds, steps) = (Spec(length / ROUND), INSTRUCTIONS / length);
        let time = |agreement| {
            time(device, Schedule::Single, &(), |(), out| two_branches::call(agreement, rounds, steps, out))
        };
        let agreed = time(31)?;
        line(format!("{length} long"), &values, |run| Ok(time(run.ilog2())? / agreed))
    });
    Ok(Chart {
        title: "Two branches, by their length in instructions",
        ratio: "time over that when all agree",
        quantity: "neighbouring threads that agree",
        lines: lines.into_iter().collect::<Result<_, _>>()?,
        values,
    })
}

fn untaken_branch(device: &Device) -> Result<Chart, Error> {
    let values = vec![1, 16, 32, 64, 128, 256];
    let lines = [(1u32 << 12, "from 16 KiB"), (1 << 22, "from 16 MiB")].map(|(words, name)| {
        let table = Buffer::from(Vec::from_iter((0..words).map(|word| word.wrapping_mul(0x9e37_79b9))));
        let time = |live| {
            time(device, Schedule::Single, &table, |table, out| reads::call(table, 0, Spec(live), out))
        };
        line(name, &values, time).map(over_first)
    });
    Ok(Chart {
        title: "A branch that is never taken, among memory reads",
        ratio: "time over that with one live value",
        quantity: "values that are live in the branch",
        lines: lines.into_iter().collect::<Result<_, _>>()?,
        values,
    })
}

fn static_branch(device: &Device) -> Result<Chart, Error> {
    let values = vec![4, 16, 64, 256];
    let line = line("the branch is off", &values, |length| {
        let (rounds, steps) = (Spec(length / ROUND), INSTRUCTIONS / length);
        let time = |is_static| {
            time(device, Schedule::Single, &(), |(), out| {
                switched_off::call(0, Spec(is_static), rounds, steps, out)
            })
        };
        Ok(time(false)? / time(true)?)
    })?;
    Ok(Chart {
        title: "A flag in place of a specialisation constant",
        ratio: "time over that with the constant",
        quantity: "instructions between tests of the flag",
        lines: vec![line],
        values,
    })
}

fn local_arrays(device: &Device) -> Result<Chart, Error> {
    let values = vec![1, 4, 16, 64, 256, 1024];
    let time = |words| time(device, Schedule::Single, &(), |(), out| local_array::call(Spec(words), out));
    Ok(Chart {
        title: "A local array with a random index",
        ratio: "time over that with a register",
        quantity: "words in the array",
        lines: vec![over_first(line("a read and a write", &values, time)?)],
        values,
    })
}

fn regrouping(device: &Device) -> Result<Chart, Error> {
    let values = vec![4, 16, 64, 256, 1024];
    let time = |length: u32, schedule: Option<Schedule>| {
        let (rounds, regroups) = (Spec(length / ROUND), Spec(schedule.is_some()));
        time(device, schedule.unwrap_or_default(), &(), |(), out| many_branches::call(rounds, regroups, out))
    };
    let (_, plain) = line("", &values, |length| time(length, None))?;
    let all = [Schedule::Auto, Schedule::Sorted, Schedule::Wavefront];
    // A CPU has only one schedule.
    let schedules = if device.info().kind == DeviceKind::Cpu { &all[..1] } else { &all[..] };
    let lines = schedules.iter().map(|&schedule| {
        let (name, times) = line(schedule, &values, |length| time(length, Some(schedule)))?;
        Ok((name, plain.iter().zip(times).map(|(plain, time)| plain / time).collect()))
    });
    Ok(Chart {
        title: "Regrouping before 16 random branches",
        ratio: "speed over that with no regroup",
        quantity: "instructions a branch",
        lines: lines.collect::<Result<_, Error>>()?,
        values,
    })
}
