//! What every command that computes has in common: `--device` and `--stats`.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use raywarp::job::Devices;
use raywarp::runtime::{Device, Limits, Selector, Statistics};
use serde_json::{Value, json};

use crate::outputs::Outputs;
use crate::{Failure, tell};

/// The number of branches and loops that `--profile` lists.
pub const PROFILE_ROWS: usize = 30;

#[derive(clap::Args)]
pub struct Arguments {
    /// auto, cpu, gpu, or an index or part of a name from `raywarp devices`
    #[arg(long, default_value = "auto")]
    device: Selector,
    /// Write times and counts to this file, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
}

impl Arguments {
    /// Starts the list of the command's outputs, with its statistics file if there is one.
    pub fn outputs(&self) -> Result<Outputs, Failure> {
        let mut outputs = Outputs::default();
        self.stats.iter().try_for_each(|path| outputs.claim("the statistics", path))?;
        Ok(outputs)
    }

    /// Opens the device. A driver may be slow to load, and may print, so check all the input first.
    pub fn open(&self) -> Result<Device, Failure> {
        let device = Device::open(&self.device)?;
        if let Some(notice) = device.notice() {
            tell(format_args!("note: {notice}"));
        }
        Ok(device)
    }

    /// All the devices that are named, for a job to open once it has checked its input.
    pub fn devices(&self, limits: Limits) -> Devices {
        Devices::on_demand(&self.device, limits)
    }

    /// Saves the device's statistics, together with the keys of the object `own`, if they were asked for.
    pub fn save_stats(&self, device: &Device, own: Value) -> Result<(), Failure> {
        self.save_stats_of_all(std::slice::from_ref(device), own)
    }

    /// Saves the combined statistics of devices that worked side by side, with the keys of the object `own`, if they
    /// were asked for.
    pub fn save_stats_of_all(&self, devices: &[Device], mut own: Value) -> Result<(), Failure> {
        let Some(path) = &self.stats else { return Ok(()) };
        own["device"] = json!(names(devices));
        if let Some(schedule) = devices.iter().find_map(|device| device.statistics().schedule) {
            own["schedule"] = json!(schedule.to_string());
        }
        let all = Vec::from_iter(devices.iter().filter(|device| !device.is_native()).map(Device::statistics));
        if !all.is_empty() {
            let longest = |time: fn(&Statistics) -> Duration| {
                all.iter().map(time).max().unwrap_or_default().as_secs_f64()
            };
            own["compile_s"] = json!(longest(|one| one.compile_time));
            own["submits"] = json!(all.iter().map(|one| one.submits).sum::<u64>());
            own["longest_submit_ms"] = json!(1e3 * longest(|one| one.longest_submission));
            own["peak_device_bytes"] = json!(all.iter().map(|one| one.peak_device_bytes).max());
        }
        Ok(raywarp::files::write_atomically(path, |file| writeln!(file, "{own:#}"))?)
    }
}

/// The names of `devices`, joined by plus signs.
pub fn names(devices: &[Device]) -> String {
    Vec::from_iter(devices.iter().map(Device::name)).join(" + ")
}

/// The result of `work`, and the seconds that it took.
pub fn timed<T, E>(work: impl FnOnce() -> Result<T, E>) -> Result<(T, f64), E> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}
