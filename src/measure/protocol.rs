//! What workers and their coordinator say to each other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::timeline::Timeline;
use super::{ColdProof, Eviction, Failure, Kind};
use crate::host::counters::Counters;
use crate::results::names::{Param, PhaseName, Word};
use crate::results::{Histogram, Listing, Params, Stall};

/// A timed step of a workload.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Phase {
    pub workload: String,
    pub name: String,
    /// Over and above the workload's.
    pub params: Params,
    /// Parameters that an earlier phase fell short of.
    pub reached: Params,
    /// A parameter that this phase's own work defines, and how much one operation adds to it.
    pub defines: Option<(String, u64)>,
    /// Set for a phase that writes data: whether its time includes the flush.
    pub includes_flush: Option<bool>,
    pub mostly_reads: bool,
    /// Set for a phase that is meant to miss the cache.
    pub cold: Option<ColdProof>,
    /// This worker's planned operations, for the progress bar.
    pub planned_ops: u64,
    /// The kernel's helper threads do part of the work, so the whole process is counted.
    pub counts_helpers: bool,
    /// The kinds of operation that share a mixed phase. Each is reported as a phase of its own.
    pub parts: Vec<Phase>,
    /// Set for a phase that only prepares, and is not reported: its own time limit.
    pub prepares_for: Option<Duration>,
}

impl Phase {
    pub fn new(PhaseName { workload, name }: PhaseName, planned_ops: u64) -> Self {
        Self { workload: workload.into(), name: name.into(), planned_ops, ..Self::default() }
    }

    /// One loop in which the operations of `parts` are mixed. It has no name of its own.
    pub fn mixing(parts: Vec<Self>) -> Self {
        let workload = parts.first().map(|part| part.workload.clone()).unwrap_or_default();
        Self { workload, parts, planned_ops: u64::MAX, ..Self::default() }
    }

    pub fn param(mut self, param: Param, value: impl Into<Value>) -> Self {
        self.params.insert(param.name().into(), value.into());
        self
    }

    pub fn with(self, word: Word) -> Self {
        self.param(word.param, word.text)
    }

    pub fn reached(mut self, param: Param, value: u64) -> Self {
        self.reached.insert(param.name().into(), value.into());
        self
    }

    pub fn defines(self, param: Param, per_operation: u64) -> Self {
        Self { defines: Some((param.name().into(), per_operation)), ..self }
    }

    pub fn writes(self, includes_flush: bool) -> Self {
        Self { includes_flush: Some(includes_flush), ..self }
    }

    /// A phase that mostly reads tells its writes to `Worker::wrote` instead.
    pub fn writes_a_part(self) -> Self {
        Self { mostly_reads: true, ..self.writes(true) }
    }

    pub(super) fn writes_all_its_bytes(&self) -> bool {
        self.includes_flush.is_some() && !self.mostly_reads
    }

    pub fn cold(self, proof: ColdProof) -> Self {
        Self { cold: Some(proof), ..self }
    }
}

/// One worker's figures for one phase.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Report {
    /// On its machine's monotonic clock.
    pub started_ns: u64,
    pub ended_ns: u64,
    pub ops: u64,
    pub bytes: u64,
    pub cut_short: bool,
    pub counters: Counters,
    pub batch: u64,
    pub histogram: Histogram,
    pub timeline: Timeline,
    pub stalls: Vec<Stall>,
    pub flush_ns: Option<u64>,
    pub listing: Option<Listing>,
    pub details: BTreeMap<String, f64>,
    /// Of a mixed phase, in the order of its parts.
    pub parts: Vec<Report>,
}

/// Why a worker has come to the barrier.
#[derive(Serialize, Deserialize)]
pub enum Step {
    Meet,
    /// Something is left out, for the reason in the failure.
    Skip(String),
    GoCold(Eviction),
    Begin(Box<Phase>),
    End(Box<Report>),
    Leave,
}

#[derive(Serialize, Deserialize)]
pub struct Arrival {
    pub step: Step,
    /// Shared with all the others.
    pub value: u64,
    pub failure: Option<Failure>,
    /// Bytes written since the last arrival.
    pub written: u64,
    /// Since the last arrival, outside the timed calls that a report holds.
    pub stalls: Vec<Stall>,
}

impl Arrival {
    pub fn leaving(failure: Option<Failure>) -> Self {
        Self { step: Step::Leave, value: 0, failure, written: 0, stalls: Vec::new() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Release {
    /// Every worker's value, by index.
    pub values: Vec<u64>,
    pub failure: Option<Failure>,
}

/// What a coordinator sees of a busy worker, and how it stops one. On a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
pub struct Pulse {
    pub ops: AtomicU64,
    pub stop: AtomicBool,
}

/// A worker's end of the barrier.
pub struct Link {
    pub seat: usize,
    pub arrivals: Sender<(usize, Arrival)>,
    pub releases: Receiver<Release>,
    pub pulse: Arc<Pulse>,
}

impl Link {
    pub fn meet(&self, arrival: Arrival) -> Release {
        let _ = self.arrivals.send((self.seat, arrival));
        self.releases.recv().unwrap_or_else(|_| Release {
            values: Vec::new(),
            failure: Some(Failure::new(Kind::Interrupted, "the run has ended")),
        })
    }
}
