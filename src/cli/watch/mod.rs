//! `fswhy watch`.

mod printer;
mod saver;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use self::printer::Printer;
use self::saver::Saver;
use super::Policy;
use super::output::{OutputFlags, Screen};
use super::status::{self, FailOn, say};
use crate::jobs::watch::{WatchPlan, Watcher};
use crate::results::units::{self, parse_positive_duration};
use crate::results::{Status, refuse};
use crate::sys::signals;

pub(super) const POLICY: Policy = Policy::Measures { can_be_a_rank: false };

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
/// Ordinary scheduling would pass for a stall.
const LOWEST_THRESHOLD: Duration = Duration::from_millis(100);

/// Probe mounts gently for hours, and catch each stall with its cause
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fswhy watch /mnt/nfs                               until Ctrl-C
  sudo fswhy watch /data /mnt/nfs --duration 8h --html night.html
  fswhy watch -q --read-only /srv --prometheus /var/lib/node_exporter/fswhy.prom")]
pub struct Args {
    /// The directories to probe
    #[arg(value_name = "DIR", required = true)]
    directories: Vec<PathBuf>,
    /// The time from one lookup, read and write to the next
    #[arg(long, value_name = "TIME", value_parser = parse_positive_duration, default_value = "1s")]
    interval: Duration,
    /// End after this long [default: on Ctrl-C]
    #[arg(long, value_name = "TIME", value_parser = parse_positive_duration)]
    duration: Option<Duration>,
    /// The shortest wait that counts as a stall
    #[arg(long, value_name = "TIME", value_parser = parse_positive_duration, default_value = "500ms")]
    threshold: Duration,
    /// Write nothing: leave out the write, and read a file that is there
    #[arg(long)]
    read_only: bool,
    #[command(flatten)]
    fail_on: FailOn,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Args { directories, interval, duration, threshold, read_only, fail_on, output } = args;
    if interval < SHORTEST_INTERVAL {
        refuse!("the shortest --interval is 10ms; for more than that, use `fswhy bench load`");
    }
    if threshold < LOWEST_THRESHOLD {
        refuse!("the lowest --threshold is 100ms");
    }
    let outputs = output.prepare()?;
    signals::catch()?;
    let printer = Printer::start(&outputs, output.redact)?;
    let mut saver = Saver::start(&outputs)?;
    let mut watcher =
        Watcher::start(WatchPlan { directories, interval, duration, threshold, read_only })?;
    if !outputs.quiet() && std::io::stderr().is_terminal() {
        let interval = units::seconds(interval.as_secs_f64());
        say(format_args!("probing every {interval}; Ctrl-C ends it, and shows what was found"));
    }
    while let Some(news) = watcher.next_news() {
        saver.offer(!news.is_empty(), || watcher.so_far());
        news.into_iter().for_each(|news| printer.print(news, watcher.targets()));
        if printer.has_lost_its_reader() && !outputs.has_any() {
            watcher.stop();
        }
    }
    let document = watcher.finish();
    printer.finish();
    let mut document = document?;
    // The screen comes first, since the files may be on the mount that hangs.
    let shown = outputs.show(&document, Screen::Stdout);
    saver.finish()?;
    outputs.deliver(&mut document, Screen::None).and(shown)?;
    // Files that a hung mount kept us from removing must not hide that it hung.
    let has_ended_well = signals::received().is_none() && document.status == Status::Complete;
    let verdict = has_ended_well.then(|| fail_on.judge(&document, ExitCode::SUCCESS));
    Ok(verdict.filter(|it| *it != ExitCode::SUCCESS).unwrap_or(status::of_document(&document)))
}
