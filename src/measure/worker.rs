//! The driver that every thread, process and MPI rank runs.

use std::cell::{Cell, RefCell};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::protocol::{Arrival, Link, Phase, Pulse, Release, Step};
use super::stalls::{self, LongCalls};
use super::{Assignment, During, Eviction, Failure, Kind, Meter, Names, Outcome, Workload};
use crate::host::machine;
use crate::host::stall_monitor::{Sleep, StallMonitor, Watch};
use crate::results::Stall;
use crate::results::names::PhaseName;
use crate::scratch::open_subdirectory;

/// One worker's view of a run.
pub struct Worker {
    pub index: u32,
    /// Over all MPI ranks.
    pub count: u32,
    /// The same for all workers, and different in each repeat.
    pub seed: u64,
    pub(super) clock_cost_ns: u64,
    area: PathBuf,
    duration: Option<Duration>,
    pub(super) stonewall: Option<Duration>,
    neighbour: u32,
    most_files: Option<u64>,
    /// This worker's part of the trial's.
    least_ops: u64,
    pub(super) cutoff_ns: u64,
    left_out: Vec<String>,
    link: Link,
    written: Cell<u64>,
    watch: Watch,
    /// Its sleeps wait for the end of the phase, to be matched with the timed calls.
    pub(super) is_timing: Cell<bool>,
    /// Those that matched none.
    untimed_sleeps: RefCell<Vec<Sleep>>,
    /// An upper bound on what an untimed flush may have to write.
    moved: Cell<u64>,
}

/// How a phase ended.
pub struct Done {
    /// Each worker's finished operations. A skipped phase may have finished some.
    pub ops: Vec<u64>,
    /// False if the filesystem lacks an operation.
    pub measured: bool,
}

impl Done {
    pub(super) fn after(release: Release) -> Outcome<Self> {
        match release.failure {
            Some(failure) if failure.is_fatal() => Err(failure),
            lacking => Ok(Self { ops: release.values, measured: lacking.is_none() }),
        }
    }

    pub fn total(&self) -> u64 {
        self.ops.iter().sum()
    }

    pub fn of(&self, worker: u32) -> u64 {
        self.ops.get(worker as usize).copied().unwrap_or(0)
    }
}

/// Runs one worker from start to end.
pub(super) fn drive<W: Workload>(assignment: Assignment<W>, link: Link) {
    let Assignment { trial, index, count, seed, area } = assignment;
    let watch = match StallMonitor::of_the_job().during("start a thread") {
        Ok(monitor) => monitor.watch(|| None),
        Err(failure) => return drop(link.meet(Arrival::leaving(Some(failure)))),
    };
    let mut worker = Worker {
        index,
        count,
        seed,
        clock_cost_ns: machine::clock_cost_ns(Instant::now),
        area: area.as_path().into(),
        duration: trial.duration,
        stonewall: trial.stonewall,
        neighbour: trial.neighbour,
        most_files: trial.most_files,
        least_ops: trial.least_ops.div_ceil(count.into()),
        cutoff_ns: trial.cutoff.map_or(u64::MAX, |cutoff| cutoff.at_ns),
        left_out: trial.left_out,
        link,
        written: Cell::new(0),
        watch,
        is_timing: Cell::new(false),
        untimed_sleeps: RefCell::default(),
        moved: Cell::new(0),
    };
    let run = std::panic::AssertUnwindSafe(|| trial.workload.run(&mut worker));
    let outcome = std::panic::catch_unwind(run)
        .unwrap_or_else(|_| Err(Failure::new(Kind::WorkerDied, format!("worker {index} crashed"))));
    worker.meet(Step::Leave, 0, outcome.err());
}

impl Worker {
    /// Times one phase. If the filesystem lacks an operation, it is recorded as skipped.
    pub fn phase(&self, phase: Phase, work: impl FnOnce(&mut Meter) -> Outcome<()>) -> Outcome<()> {
        if self.left_out.contains(&phase.name) {
            return Ok(());
        }
        self.counted_phase(phase, work).map(drop)
    }

    /// Whether the trial has this phase. [`phase`](Self::phase) asks by itself.
    pub fn runs(&self, phase: PhaseName) -> bool {
        !self.left_out.iter().any(|name| name == phase.name)
    }

    /// The same, where later phases depend on how much this one did.
    pub fn counted_phase(
        &self,
        phase: Phase,
        work: impl FnOnce(&mut Meter) -> Outcome<()>,
    ) -> Outcome<Done> {
        let mut meter = Meter::new(self, phase);
        let outcome = work(&mut meter);
        meter.finish(outcome)
    }

    /// Untimed work, then a barrier that tells everyone each worker's result or failure.
    pub fn share(&self, work: impl FnOnce() -> Outcome<u64>) -> Outcome<Vec<u64>> {
        let outcome = work();
        let release = self.meet(Step::Meet, *outcome.as_ref().unwrap_or(&0), outcome.err());
        release.failure.map_or(Ok(release.values), Err)
    }

    /// Untimed work, then a barrier.
    pub fn together(&self, work: impl FnOnce() -> Outcome<()>) -> Outcome<()> {
        self.share(|| work().map(|()| 0)).map(drop)
    }

    /// Untimed work that only the first worker does, then a barrier.
    pub fn once(&self, work: impl FnOnce() -> Outcome<()>) -> Outcome<()> {
        self.together(|| if self.index == 0 { work() } else { Ok(()) })
    }

    /// Empties the caches for the next phase. Nothing may be open. The failure is
    /// `Unsupported`, and says how to get a cold cache, if there is no way here.
    pub fn go_cold(&self, eviction: Eviction) -> Outcome<()> {
        self.meet(Step::GoCold(eviction), 0, None).failure.map_or(Ok(()), Err)
    }

    /// Whether `phase` can go ahead after `preparation`. If not, it is recorded as skipped.
    pub fn unless_lacking(&self, phase: &str, preparation: Outcome<()>) -> Outcome<bool> {
        match preparation {
            Err(failure) if !failure.is_fatal() => {
                Done::after(self.meet(Step::Skip(phase.into()), 0, Some(failure))).map(|_| false)
            }
            other => other.map(|()| true),
        }
    }

    /// An untimed loop that the watchdog can see, and that stops at the phase limit or on a
    /// signal. `step` gives the bytes it wrote. The result is the number of steps done.
    pub fn set_up(&self, count: u64, mut step: impl FnMut(u64) -> Outcome<u64>) -> Outcome<u64> {
        let (began, limit) =
            (Instant::now(), self.duration.into_iter().chain(self.stonewall).min());
        for index in 0..count {
            let late = index >= self.least_ops
                && limit.is_some_and(|limit| began.elapsed() > limit)
                || index > 0 && StallMonitor::running_ns() >= self.cutoff_ns;
            if late || self.must_stop() {
                return Ok(index);
            }
            self.wrote(step(index)?);
            self.shows_life();
        }
        Ok(count)
    }

    /// Whether a signal, or another worker's failure, has ended the run.
    pub fn must_stop(&self) -> bool {
        self.pulse().stop.load(Relaxed)
    }

    /// Tells the watchdog that untimed work is getting on.
    pub fn shows_life(&self) {
        self.pulse().ops.fetch_add(1, Relaxed);
    }

    /// Adds to the run's total of bytes written, for writes that no writing phase counts.
    pub fn wrote(&self, bytes: u64) {
        self.written.set(self.written.get() + bytes);
        self.moved.set(self.moved.get() + bytes);
    }

    /// The empty directory that all workers share.
    pub fn area(&self) -> &Path {
        &self.area
    }

    /// Opens a directory in the area; `.` is the area itself.
    pub fn open(&self, directory: impl AsRef<Path>) -> Outcome<OwnedFd> {
        open_subdirectory(rustix::fs::CWD, self.area.join(directory)).during("open directory")
    }

    /// The limit on each phase.
    pub fn duration(&self) -> Option<Duration> {
        self.duration
    }

    /// The operations that it does in a phase even if they outlast the limit.
    pub fn least_ops(&self) -> u64 {
        self.least_ops
    }

    /// This worker's part of `total`.
    pub fn part_of(&self, total: u64) -> u64 {
        let (count, index) = (u64::from(self.count), u64::from(self.index));
        total / count + u64::from(index < total % count)
    }

    /// How many of `files` the run has room and time for.
    pub fn allowed(&self, files: u64) -> u64 {
        files.min(self.most_files.unwrap_or(u64::MAX))
    }

    /// The names of this worker's own files.
    pub fn names(&self) -> Names {
        Names::new(self.seed, self.index)
    }

    /// The worker whose files this one reads: itself, unless client caches are to be defeated.
    pub fn neighbour(&self) -> u32 {
        ((u64::from(self.index) + u64::from(self.neighbour)) % u64::from(self.count)) as u32
    }

    pub(super) fn pulse(&self) -> &Pulse {
        &self.link.pulse
    }

    /// Judges the long calls of a phase that has just moved `bytes`.
    pub(super) fn stalls_among(
        &self,
        calls: LongCalls,
        usual: Option<f64>,
        bytes: u64,
    ) -> Vec<Stall> {
        self.moved.set(self.moved.get() + bytes);
        let mut sleeps = self.untimed_sleeps.take();
        sleeps.extend(self.watch.take());
        let stalls = calls.judge(usual, &mut sleeps, &self.watch);
        self.untimed_sleeps.replace(sleeps);
        stalls
    }

    fn untimed_stalls(&self, next: &Step) -> Vec<Stall> {
        if self.is_timing.get() {
            return Vec::new();
        }
        let mut sleeps = self.untimed_sleeps.take();
        sleeps.extend(self.watch.take());
        let during = match next {
            Step::Begin(phase) => &format!("setting up for {}", phase.name),
            Step::End(_) => "ending a phase",
            _ => "between phases",
        };
        stalls::untimed(&sleeps, during, self.moved.get())
    }

    pub(super) fn meet(&self, step: Step, value: u64, failure: Option<Failure>) -> Release {
        let stalls = self.untimed_stalls(&step);
        self.link.meet(Arrival { step, value, failure, written: self.written.take(), stalls })
    }
}
