//! The engine: one repeat of one workload.
//!
//! A [`Workload`] tells each [`Worker`] what to do, phase by phase, and hands the timed part to
//! a [`Meter`]. Workers are threads or processes. They meet at barriers run by one coordinator in each
//! process, and under MPI the coordinators meet in turn. A barrier carries failure, so that one
//! worker's [`Failure`] reaches all the others.

pub mod cluster;
mod cold;
mod coordinator;
mod failure;
mod file_names;
mod merge;
mod meter;
mod mixed;
mod pattern;
mod protocol;
mod stalls;
mod stopped;
mod surroundings;
mod tally;
pub mod team;
mod timeline;
mod worker;

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use cold::{
    Cgroup, ColdProof, DirectoryBlocks, Eviction, GoCold, judge, run_shell, storage_is_counted,
};
pub use coordinator::{Observer, Site, run};
pub use failure::{During, Failure, Kind, Outcome};
pub use file_names::{Names, Shuffle, mix};
pub use meter::Meter;
pub use pattern::Pattern;
pub use protocol::Phase;
pub use stalls::settle as settle_stalls;
pub use tally::Latencies;
pub use worker::{Done, Worker};

use crate::host::stall_monitor::StallMonitor;
use crate::results::{ByteString, Params, Warning};
use crate::scratch::Needs;

pub trait Named {
    /// The `NAME` of the workload's module in `results::names`.
    fn name(&self) -> &'static str;
}

/// An experiment. It is its own options, so that it can cross an `exec`.
pub trait Workload: Named {
    /// The parameters of every phase. The engine adds `workers`.
    fn params(&self) -> Params {
        Params::new()
    }

    /// The most that all the workers hold at one time.
    fn needs(&self, workers: u32) -> Needs;

    /// The most that they write in all.
    fn most_written(&self, workers: u32) -> u64 {
        self.needs(workers).bytes
    }

    /// Whether kernel threads work for it, so that each worker needs a process to be counted in.
    fn has_helpers(&self) -> bool {
        false
    }

    /// Whether it asks for cold metadata, which has to be arranged before any file is made.
    fn evicts_metadata(&self) -> bool {
        false
    }

    /// Where it works.
    fn area(&self) -> Area {
        Area::Fresh
    }

    /// How many phases it has, for the progress bar and for sharing out a budget.
    fn phase_count(&self) -> u32;

    /// Adapts the options to the filesystem, or refuses them, before any worker starts.
    fn prepare(&mut self, _area: &Path, _workers: u32) -> Outcome<Vec<Warning>> {
        Ok(Vec::new())
    }

    /// One worker's part. All workers must go through the same phases and barriers.
    fn run(&self, worker: &mut Worker) -> Outcome<()>;
}

/// The directory that a workload is given.
#[derive(Clone, Copy, PartialEq)]
pub enum Area {
    /// An empty one for each repeat.
    Fresh,
    /// One for the whole run, in which it finds what earlier trials left.
    Lasting,
    /// The user's own, since it writes nothing.
    InPlace,
}

/// A workload that can be handed to threads and to worker processes.
pub trait Runnable: Workload + Clone + Serialize + Send + 'static {}

impl<W: Workload + Clone + Serialize + Send + 'static> Runnable for W {}

/// A workload, and how to run it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trial<W> {
    pub workload: W,
    /// On each MPI rank.
    pub workers: u32,
    pub processes: bool,
    /// The limit on each phase.
    pub duration: Option<Duration>,
    /// A cap below the workload's own count, for want of room or of time to clean up.
    pub most_files: Option<u64>,
    /// When making stops for all but the workers that must catch up.
    pub stonewall: Option<Duration>,
    /// Each worker reads what the worker this much further on wrote.
    pub neighbour: u32,
    /// The operations that a phase does, over all workers, even if they outlast `duration`.
    pub least_ops: u64,
    pub cutoff: Option<Cutoff>,
    /// The names of phases that are not to run.
    pub left_out: Vec<String>,
    /// Whether a phase in which a call fails is only reported, as one that is not supported is.
    pub goes_on_after_errors: bool,
}

/// When a trial ends, whatever it has done. Only for workers on one machine.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cutoff {
    /// On the clock of `StallMonitor::running_ns`.
    at_ns: u64,
    /// Why the phases that it prevents were not run.
    reason: String,
}

impl Cutoff {
    pub fn after(seconds: f64, reason: &str) -> Self {
        Self {
            at_ns: StallMonitor::running_ns().saturating_add((seconds * 1e9) as u64),
            reason: reason.into(),
        }
    }
}

impl<W> Trial<W> {
    /// One thread, to completion.
    pub fn of(workload: impl Into<W>) -> Self {
        Self {
            workload: workload.into(),
            workers: 1,
            processes: false,
            duration: None,
            most_files: None,
            stonewall: None,
            neighbour: 0,
            least_ops: 1,
            cutoff: None,
            left_out: Vec::new(),
            goes_on_after_errors: false,
        }
    }

    /// Over all MPI ranks.
    pub fn all_workers(&self) -> u32 {
        self.workers * cluster::size()
    }
}

/// Everything that one worker needs to know.
#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment<W> {
    trial: Trial<W>,
    index: u32,
    count: u32,
    seed: u64,
    area: ByteString,
}
