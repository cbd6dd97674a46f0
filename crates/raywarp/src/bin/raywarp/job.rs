//! What the commands that may run for hours have in common: `--time`, `--checkpoint`, progress and signals.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use raywarp::job::{Ending, Event, Plan, Supervisor};

use crate::outputs::Outputs;
use crate::progress::Meter;
use crate::{Failure, signals, tell};

/// The number of steps of the progress bar.
const STEPS: u64 = 1_000_000;

#[derive(clap::Args)]
#[group(id = "job")]
pub struct Arguments {
    /// Compute for this long, such as 30s, 10m or 1h30m, and write the result so far
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub time: Option<Duration>,
    /// Keep the state in this file, and resume from it if it exists
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The time between checkpoints, which is the most that a crash or a lost GPU costs [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    checkpoint_interval: Option<Duration>,
}

impl Arguments {
    /// Whether there is a time limit or a checkpoint.
    pub fn is_given(&self) -> bool {
        self.time.is_some() || self.checkpoint.is_some()
    }

    /// A supervisor that shows progress until it is dropped, and stops its job at a signal. Its checkpoint is added to
    /// `outputs`.
    pub fn supervisor(&self, outputs: &mut Outputs) -> Result<Supervisor<'static>, Failure> {
        self.checkpoint.iter().try_for_each(|path| outputs.add("the checkpoint", path))?;
        let interval = self.checkpoint_interval.unwrap_or(Plan::default().interval);
        let plan = Plan { time: self.time, checkpoint: self.checkpoint.clone(), interval };
        let (mut meter, mut is_stopping) = (None::<Meter>, false);
        let observer = move |event: Event| {
            match (event, &mut meter) {
                (Event::Progress(done), meter) => {
                    signals::defer();
                    let meter = meter.get_or_insert_with(|| Meter::new(STEPS));
                    meter.show((done * STEPS as f64) as u64, STEPS);
                    if signals::has_come() && !std::mem::replace(&mut is_stopping, true) {
                        meter.tell("note: stopping; a second signal ends the process at once");
                    }
                }
                (Event::Notice(line), Some(meter)) => meter.tell(format_args!("note: {line}")),
                (Event::Notice(line), None) => tell(format_args!("note: {line}")),
                _ => {}
            }
            if is_stopping { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        Ok(Supervisor::new(plan, observer)?)
    }

    /// Tells the user if the result is not all that was asked for. It was to go to `asked`, and is in `written`.
    /// Without `has_goal` the job had only a time limit, so running out of time is no shortfall.
    pub fn conclude(
        &self,
        ending: Ending,
        has_goal: bool,
        asked: &Path,
        written: &Path,
    ) -> Result<(), Failure> {
        let mut result = format!("{} is the result so far", written.display());
        if written != asked {
            result += &format!(" ({} is left as it was)", asked.display());
        }
        let cause = match ending {
            Ending::Failed(error) => return Err(format!("{error}; {result}").into()),
            Ending::OutOfTime if has_goal => "the time ran out",
            Ending::Stopped => "the work was stopped",
            _ => return Ok(()),
        };
        let advice = if self.checkpoint.is_some() { ", and the same command resumes it" } else { "" };
        tell(format_args!("note: {cause}, so {result}{advice}"));
        Ok(())
    }
}

/// Parses a time. A bare number is in seconds.
fn parse_time(text: &str) -> Result<Duration, &'static str> {
    let time = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // The text is put in lower case, since `humantime` takes M for months.
        Err(_) => humantime::parse_duration(&text.to_lowercase()).ok(),
    };
    time.filter(|time| !time.is_zero()).ok_or("expected a positive time, such as 30s, 10m or 1h30m")
}
