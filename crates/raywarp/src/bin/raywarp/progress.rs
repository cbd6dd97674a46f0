//! Shows how far a long job has come.

use std::fmt::Display;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::tell;

/// The time between lines in a log.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

/// A bar with the time left on a terminal, and an occasional line where standard error is a log.
pub struct Meter {
    bar: ProgressBar,
    last_line: Instant,
}

impl Meter {
    /// A meter for `total` units of work. It disappears when it is dropped.
    pub fn new(total: u64) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {elapsed} gone, {eta} left")
            .expect("the template is well formed");
        let bar = ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, last_line: Instant::now() }
    }

    /// Writes a line above the bar.
    pub fn tell(&self, message: impl Display) {
        self.bar.suspend(|| tell(message));
    }

    pub fn show(&mut self, done: u64, total: u64) {
        self.bar.set_position(done);
        if self.bar.is_hidden() && self.last_line.elapsed() >= LOG_INTERVAL {
            self.last_line = Instant::now();
            let percent = (100.0 * done as f64 / total as f64).floor();
            tell(format_args!("{percent}% done, {} left", HumanDuration(self.bar.eta())));
        }
    }
}
