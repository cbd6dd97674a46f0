//! What every command that computes has in common: `--device` and `--stats`.

use std::io::Write;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::thread;
use std::time::Instant;

use raywarp::runtime::{Device, Selector};
use raywarp::scene::output;
use serde_json::{Value, json};

use crate::{Failure, tell};

#[derive(clap::Args)]
pub struct Arguments {
    /// auto, cpu, gpu, or an index or part of a name from `raywarp devices`
    #[arg(long, default_value = "auto")]
    device: Selector,
    /// Write times and counts to this file, as JSON
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
}

impl Arguments {
    /// Checks that the statistics can be saved, then opens the device while `load` reads the input.
    pub fn open_while<T>(&self, load: impl FnOnce() -> Result<T, Failure>) -> Result<(Device, T), Failure> {
        if let Some(path) = &self.stats {
            output::check_writable(path)?;
        }
        let (device, input) = thread::scope(|scope| {
            let opening = scope.spawn(|| Device::open(&self.device));
            let input = load();
            (opening.join().unwrap_or_else(|panic| resume_unwind(panic)), input)
        });
        let (input, device) = (input?, device?);
        if let Some(notice) = device.notice() {
            tell(format_args!("note: {notice}"));
        }
        Ok((device, input))
    }

    /// Saves the device's statistics, together with the keys of the object `own`, if they were asked for.
    pub fn save_stats(&self, device: &Device, mut own: Value) -> Result<(), Failure> {
        let Some(path) = &self.stats else { return Ok(()) };
        own["device"] = json!(device.name());
        if !device.is_native() {
            let statistics = device.statistics();
            own["compile_s"] = json!(statistics.compile_time.as_secs_f64());
            own["submits"] = json!(statistics.submits);
            own["longest_submit_ms"] = json!(1e3 * statistics.longest_submission.as_secs_f64());
            own["peak_device_bytes"] = json!(statistics.peak_device_bytes);
        }
        Ok(output::write_atomically(path, |file| writeln!(file, "{own:#}"))?)
    }
}

/// The result of `work`, and the seconds that it took.
pub fn timed<T, E>(work: impl FnOnce() -> Result<T, E>) -> Result<(T, f64), E> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}
