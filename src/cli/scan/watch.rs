//! Running a walk so that it shows progress, and so that a signal ends it even on a hung mount.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::cli::status::say;
use crate::results::units;
use crate::sys::signals;

const TICK: Duration = Duration::from_millis(100);
/// A short run shows no progress.
const PROGRESS_AFTER: Duration = Duration::from_millis(500);
/// How long the walk may take to notice a signal.
const GRACE: Duration = Duration::from_secs(1);

static SHOWS_PROGRESS: AtomicBool = AtomicBool::new(false);

/// Says a line on standard error, in place of the progress line if there is one.
pub fn complain(message: &str) {
    let _whole_line = io::stderr().lock();
    erase_progress();
    say(message);
}

/// Runs `work` on a thread of its own, which is left behind if it hangs after a signal.
pub fn watch(
    work: impl FnOnce() -> Result<()> + Send + 'static,
    entries_so_far: Option<&dyn Fn() -> u64>,
) -> Result<()> {
    signals::catch().context("cannot catch signals")?;
    let (sender, outcome) = mpsc::channel();
    let thread = std::thread::Builder::new().spawn(move || drop(sender.send(work())));
    thread.context("cannot start a thread")?;
    let entries_so_far = entries_so_far.filter(|_| io::stderr().is_terminal());
    let (started, mut signalled) = (Instant::now(), None);
    let outcome = loop {
        match outcome.recv_timeout(TICK) {
            Ok(outcome) => break outcome,
            Err(RecvTimeoutError::Disconnected) => bail!("the walk ended unexpectedly"),
            Err(RecvTimeoutError::Timeout) => {}
        }
        if signals::received().is_some()
            && signalled.get_or_insert_with(Instant::now).elapsed() > GRACE
        {
            complain(
                "a call is stuck, perhaps on a mount that does not answer; not waiting for it",
            );
            break Ok(());
        }
        if let Some(entries) = entries_so_far.filter(|_| started.elapsed() > PROGRESS_AFTER) {
            let line = format!("\r{} entries\x1b[K", units::count(entries()));
            let mut stderr = io::stderr().lock();
            SHOWS_PROGRESS.store(stderr.write_all(line.as_bytes()).is_ok(), Relaxed);
        }
    };
    erase_progress();
    outcome
}

fn erase_progress() {
    if SHOWS_PROGRESS.swap(false, Relaxed) {
        let _ = io::stderr().write_all(b"\r\x1b[K");
    }
}
