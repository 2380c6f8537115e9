//! Showing how far a run has come.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A shorter run shows no progress.
const QUIET: Duration = Duration::from_millis(300);

/// A bar that appears once a run has taken a while.
pub struct Progress<'a> {
    name: &'a str,
    start: Instant,
    bar: OnceLock<ProgressBar>,
}

impl Progress<'_> {
    pub fn new(name: &str) -> Progress<'_> {
        Progress { name, start: Instant::now(), bar: OnceLock::new() }
    }

    pub fn show(&self, done: u64, total: u64) {
        let make = || {
            let style =
                ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} cases, {eta} left");
            let bar =
                ProgressBar::new(total).with_style(style.expect("the template is valid")).with_position(done);
            bar.with_message(self.name.escape_debug().to_string()).with_finish(ProgressFinish::AndClear)
        };
        if self.start.elapsed() > QUIET {
            self.bar.get_or_init(make).update(|state| _ = (state.set_len(total), state.set_pos(done)));
        }
    }
}
