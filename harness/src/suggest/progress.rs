//! How far a search has come, and how much of its time is left.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

/// Between two lines, where standard error is no terminal.
const PAUSE: Duration = Duration::from_secs(10);

pub struct Progress {
    /// Counts the runs.
    bar: ProgressBar,
    time_limit: Duration,
    last_line: Mutex<Instant>,
}

impl Progress {
    pub fn new(time_limit: Duration) -> Self {
        Self { bar: ProgressBar::new_spinner(), time_limit, last_line: Instant::now().into() }
    }

    pub fn runs(&self) -> u64 {
        self.bar.position()
    }

    /// From 0 at the start to 1 at the time limit.
    pub fn time_used(&self) -> f64 {
        self.bar.elapsed().div_duration_f64(self.time_limit)
    }

    pub fn run(&self, workload: &str) {
        self.bar.inc(1);
        let [used, limit] = [self.bar.elapsed(), self.time_limit].map(|time| time.as_secs());
        self.show(&format!("Searching: run {}, of {workload}, after {used} of {limit} s", self.runs()));
    }

    pub fn show(&self, text: &str) {
        let (text, last_line) =
            (sandrill_config::printable(text), &mut *self.last_line.lock().unwrap_or_else(PoisonError::into_inner));
        if self.bar.is_hidden() && last_line.elapsed() >= PAUSE {
            *last_line = Instant::now();
            _ = std::io::Write::write_all(&mut std::io::stderr(), format!("{text}\n").as_bytes());
        }
        self.bar.set_message(text);
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}
