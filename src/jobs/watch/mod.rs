//! `fswhy watch`: gentle probes for hours, and each stall with its cause.
//!
//! Only the `threads` of a directory touch its mount. The caller's thread keeps the clock, hears
//! from them, and reads `/proc`, so it never hangs.

mod directory;
mod machine;
mod probes;
mod record;
mod specimen;
mod threads;
mod witness;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam_channel::Sender;

use self::directory::Directory;
use self::machine::Machine;
use self::witness::Waiting;
use crate::diagnose::diagnose_stalls;
use crate::host::machine::begin_document;
use crate::host::pauses::clock_time;
use crate::results::{Document, Stall, Status, Target, Watch, refuse};
use crate::sys::clock::now_ns;
use crate::sys::signals;

const TICK: Duration = Duration::from_millis(100);
/// How long a probe that hangs at the end may keep our files from being removed.
const CLOSING: Duration = Duration::from_secs(3);
/// What removing them takes on a mount that is only slow.
const CALLS_TO_CLEAN_UP: u32 = 30;

pub struct WatchPlan {
    pub directories: Vec<PathBuf>,
    pub interval: Duration,
    pub duration: Option<Duration>,
    pub threshold: Duration,
    pub read_only: bool,
}

/// What the user should hear at once.
pub enum News {
    /// It has begun if it is `unfinished`, and otherwise ended.
    Stall(Box<Stall>),
    Remark(String),
}

pub struct Watcher {
    plan: WatchPlan,
    heading: Document,
    began: String,
    machine: Machine,
    directories: Vec<Directory>,
    /// Dropped to end the probes.
    running: Option<Sender<()>>,
    stopped_at: Option<Instant>,
    refusal: Option<anyhow::Error>,
}

impl Watcher {
    pub fn start(plan: WatchPlan) -> Result<Self> {
        let heading = begin_document("watch");
        let machine = Machine::start().context("cannot start a thread")?;
        let (began, (running, stop)) = (clock_time(now_ns()), crossbeam_channel::bounded(0));
        let start = |path: &PathBuf| Directory::start(path, &plan, stop.clone());
        let directories = plan.directories.iter().map(start).collect::<Result<_>>()?;
        let running = Some(running);
        Ok(Self {
            plan,
            heading,
            began,
            machine,
            directories,
            running,
            stopped_at: None,
            refusal: None,
        })
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.directories.iter().map(Directory::target)
    }

    /// Ends the probes. It is over a moment later.
    pub fn stop(&mut self) {
        self.running = None;
        self.stopped_at.get_or_insert_with(Instant::now);
    }

    /// Waits for a moment, and gives what has happened; `None` when the run is over.
    pub fn next_news(&mut self) -> Option<Vec<News>> {
        if self.directories.iter().all(|it| self.is_done_with(it)) {
            return None;
        }
        let tick = TICK.min(self.plan.threshold / 4);
        std::thread::sleep(if self.running.is_some() {
            tick.min(self.time_left())
        } else {
            tick / 4
        });
        if self.time_left().is_zero() || signals::received().is_some() {
            self.stop();
        }
        let pauses = self.machine.new_pauses(self.plan.threshold).into_iter();
        let mut news: Vec<_> = pauses.map(|pause| News::Stall(pause.into())).collect();
        self.directories.iter_mut().for_each(|it| it.tick(&self.machine, &mut news));
        self.machine.waiting.keep_up(Waiting::read);
        if let Err(error) = self.take_failures() {
            self.refusal.get_or_insert(error);
            self.stop();
        }
        Some(news)
    }

    fn time_left(&self) -> Duration {
        let passed = Duration::from_secs_f64(self.machine.seconds_at(now_ns()));
        self.plan.duration.map_or(Duration::MAX, |duration| duration.saturating_sub(passed))
    }

    fn is_done_with(&self, directory: &Directory) -> bool {
        let patience = match directory.is_stalled() {
            true if signals::received().is_some() => signals::GRACE,
            true => CLOSING,
            false if directory.is_ready() && signals::received().is_none() => {
                signals::LONG_GRACE.max(directory.pace() * CALLS_TO_CLEAN_UP)
            }
            false => signals::LONG_GRACE,
        };
        directory.outcome.is_some() || self.stopped_at.is_some_and(|at| at.elapsed() > patience)
    }

    /// A directory that cannot be watched ends the run, unless that would lose what was seen.
    fn take_failures(&mut self) -> Result<()> {
        let is_young = self.machine.seconds_at(now_ns()) < CLOSING.as_secs_f64();
        for directory in &mut self.directories {
            if let Some(Err(error)) = directory.outcome.take_if(|outcome| outcome.is_err()) {
                directory.outcome = Some(Ok(()));
                let path = &directory.target().path;
                let error = match error.is::<crate::measure::Failure>() {
                    true => error.context(format!("cannot probe {path}")),
                    false => error,
                };
                if is_young {
                    return Err(error);
                }
                self.heading.end_early(Status::Partial, format!("{error:#}"));
            }
        }
        let paths: Vec<_> = self.targets().map(|target| &target.path).collect();
        match paths.iter().enumerate().find(|(index, path)| paths[..*index].contains(path)) {
            Some((_, path)) if is_young => refuse!("{path} is named twice; name it once"),
            _ => Ok(()),
        }
    }

    /// The result as it stands, while the run goes on.
    pub fn so_far(&mut self) -> Document {
        let mut document = self.document();
        document.end_early(Status::Partial, "this was saved while the watch went on");
        document
    }

    pub fn finish(mut self) -> Result<Document> {
        self.refusal.take().map_or_else(|| Ok(self.document()), Err)
    }

    fn document(&mut self) -> Document {
        let mut document = self.heading.clone();
        let describe = |it: &mut Directory| it.describe(&mut document, &self.machine);
        let directories = self.directories.iter_mut().map(describe).collect();
        let seconds = self.machine.seconds_at(now_ns());
        document.stalls.extend(self.machine.log.longest.clone());
        document.stalls.sort_by_cached_key(|stall| stall.began.parse::<jiff::Timestamp>().ok());
        document.run.seconds = Some(seconds);
        document.watch = Some(Watch {
            began: self.began.clone(),
            seconds,
            interval_seconds: self.plan.interval.as_secs_f64(),
            threshold_seconds: self.plan.threshold.as_secs_f64(),
            directories,
            pauses: self.machine.log.by_cause.clone(),
        });
        diagnose_stalls(&mut document);
        document
    }
}
