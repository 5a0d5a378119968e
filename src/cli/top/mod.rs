//! `fswhy top`.

mod view;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::output::{OutputFlags, Screen};
use super::status;
use crate::jobs::top::Top;
use crate::report::terminal;
use crate::results::units::parse_positive_duration;
use crate::results::{Document, refuse};
use crate::sys::{signals, streams};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

/// Show who is making which mount slow, live
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sudo fswhy top                                     every mount, down to processes and paths
  sudo fswhy top /mnt/nfs --duration 1m --json top.json
  sudo fswhy top -q --interval 15s --prometheus /var/lib/node_exporter/fswhy.prom")]
pub struct Args {
    /// Show only the mounts that hold these
    #[arg(value_name = "DIR")]
    directories: Vec<PathBuf>,
    /// The time that each view or block covers
    #[arg(long, value_name = "TIME", value_parser = parse_positive_duration, default_value = "1s")]
    interval: Duration,
    /// End after this long [default: on q or Ctrl-C]
    #[arg(long, value_name = "TIME", value_parser = parse_positive_duration)]
    duration: Option<Duration>,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.interval < SHORTEST_INTERVAL {
        refuse!("the shortest --interval is 100ms");
    }
    let outputs = args.output.prepare()?;
    signals::catch()?;
    let has_quit = Arc::<AtomicBool>::default();
    let quit = has_quit.clone();
    let ((send_interval, intervals), (send_whole, whole)) =
        (crossbeam_channel::bounded(16), crossbeam_channel::bounded(1));
    // Apart from the view, so that neither can hold up the other.
    let watch = move || {
        let (mut top, mut due) = (Top::start(&args.directories)?, Instant::now());
        let end = args.duration.map(|it| due + it);
        let is_over = || quit.load(Relaxed) || signals::received().is_some();
        while !is_over() && end.is_none_or(|end| due < end) {
            // After a suspend, the intervals that were slept through are not made up.
            due = due.max(Instant::now() - args.interval / 2) + args.interval;
            let interval = top.interval(end.map_or(due, |end| end.min(due)), is_over);
            if !is_over() {
                _ = send_interval.try_send(interval);
            }
        }
        anyhow::Ok(top.finish())
    };
    std::thread::Builder::new().spawn(move || _ = send_whole.send(watch()))?;
    let is_shown = !outputs.quiet() && !outputs.takes_stdout();
    let shown = if is_shown && std::io::stdout().is_terminal() && !args.output.redact {
        view::show(&intervals, |interval| outputs.refresh_metrics(interval))
    } else {
        each_until_the_end(&intervals, |mut interval| {
            outputs.refresh_metrics(&interval);
            if args.output.redact {
                crate::report::redact::redact(std::slice::from_mut(&mut interval));
            }
            let look =
                terminal::Look { colour: false, ..super::output::look_of(std::io::stdout()) };
            let block = terminal::render_all(&[interval], look) + "\n";
            !is_shown || streams::write_all(std::io::stdout(), block.as_bytes()).is_ok()
        });
        Ok(())
    };
    has_quit.store(true, Relaxed);
    let whole = whole.recv_timeout(signals::LONG_GRACE);
    let mut document =
        whole.ok().context("a call of our own hangs, so nothing could be saved")??;
    if !is_shown {
        document.warnings.iter().for_each(|warning| status::say(&warning.message));
    }
    outputs.deliver(&mut document, Screen::None)?;
    shown.map(|()| status::of_document(&document))
}

/// `each` says whether to go on.
fn each_until_the_end(intervals: &Receiver<Document>, mut each: impl FnMut(Document) -> bool) {
    while signals::received().is_none() {
        match intervals.recv_timeout(SHORTEST_INTERVAL).map(&mut each) {
            Ok(true) | Err(RecvTimeoutError::Timeout) => {}
            Ok(false) | Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
