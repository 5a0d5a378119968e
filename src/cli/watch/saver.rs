//! Saves the result as the run goes, on a thread of its own: the files may be on the mount that hangs.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam_channel::Sender;

use crate::cli::output::Outputs;
use crate::host::watchdog::Watchdog;
use crate::results::Document;
use crate::sys::signals;

/// By then each probe has been made.
const FIRST: Duration = Duration::from_secs(1);
/// For the metrics, and for every file if there is news.
const OFTEN: Duration = Duration::from_secs(5);
const SELDOM: Duration = Duration::from_secs(30);

pub struct Saver {
    /// A result, and whether to save more than the metrics.
    results: Sender<(Document, bool)>,
    thread: Option<JoinHandle<()>>,
    next_turn: Instant,
    all_due: Instant,
}

impl Saver {
    pub fn start(outputs: &Outputs) -> std::io::Result<Self> {
        let (results, waiting) = crossbeam_channel::bounded(0);
        let own = outputs.clone();
        let save = move || {
            for (document, is_for_all) in waiting {
                if is_for_all { own.save_early(&document) } else { own.refresh_metrics(&document) }
            }
        };
        let thread =
            outputs.has_any().then(|| std::thread::Builder::new().spawn(save)).transpose()?;
        let now = Instant::now();
        Ok(Self { results, thread, next_turn: now + FIRST, all_due: now })
    }

    /// Saves `result` if it is time to, and the last one has been written.
    pub fn offer(&mut self, has_news: bool, result: impl FnOnce() -> Document) {
        let now = Instant::now();
        if has_news {
            self.all_due = now;
        }
        if self.thread.is_none() || now < self.next_turn {
            return;
        }
        let (document, is_for_all) = (result(), now >= self.all_due);
        let has_figures = document.has_figures();
        self.next_turn = now + if has_figures { OFTEN } else { FIRST };
        if has_figures && self.results.try_send((document, is_for_all)).is_ok() && is_for_all {
            self.all_due = now + SELDOM - OFTEN;
        }
    }

    /// Waits for a save that is under way, which could otherwise replace the final one.
    pub fn finish(self) -> Result<()> {
        drop(self.results);
        let Some(thread) = self.thread else { return Ok(()) };
        let watchdog = Watchdog::until_a_signal(signals::LONG_GRACE);
        watchdog.run(|| _ = thread.join(), || (), Vec::new).context("cannot save the result")
    }
}
