//! What a check-up runs, the most telling first. The planned sizes are the same on every mount,
//! so that results compare; time and room only cut them short.

use std::time::Duration;

use super::pilot::{self, Costs};
use crate::host::machine;
use crate::measure::{Trial, Workload};
use crate::results::Limits;
use crate::workloads::Any;
use crate::workloads::data::Data;
use crate::workloads::dirops::{Dirops, Layout};
use crate::workloads::meta::Meta;
use crate::workloads::readdir::Readdir;

const DATA_BYTES: u64 = 64 << 20;

pub struct Step {
    pub trial: Trial<Any>,
    /// Its claim on the budget, against the other steps'.
    pub share: f64,
    /// Calls on names, and flushes, that it makes even with no time at all.
    pub least_names: f64,
    pub least_flushes: f64,
}

impl Step {
    pub fn new(workload: impl Into<Any>, share: f64) -> Self {
        let trial = Trial::<Any>::of(workload);
        let least_names = 6.0 + 3.0 * f64::from(trial.workload.phase_count());
        Self { trial, share, least_names, least_flushes: 0.0 }
    }

    pub fn workers(mut self, workers: u32) -> Self {
        self.trial.workers = workers;
        self.least_names += 7.0 * f64::from(workers - 1);
        self
    }

    pub fn flushes(self, least_flushes: f64) -> Self {
        Self { least_flushes, ..self }
    }

    pub fn names(self, more: f64) -> Self {
        Self { least_names: self.least_names + more, ..self }
    }
}

/// `room` is the bytes that may be used, where the filesystem states a limit.
pub fn steps(costs: Costs, room: Option<u64>) -> Vec<Step> {
    let workers = machine::cpus().clamp(2, 8) as u32;
    let meta = |files| Meta { files, file_size: 0, cold: false };
    let dirops = |layout| Dirops { iterations: 3000, layout, shards: 8 * workers };
    vec![
        Step::new(meta(200), 2.0).flushes(3.0),
        Step::new(data(costs, room), 5.0).flushes(8.0),
        Step::new(dirops(Layout::Shared), 0.5),
        Step::new(dirops(Layout::Shared), 0.5).workers(workers),
        Step::new(dirops(Layout::Private), 0.5).workers(workers),
        Step::new(dirops(Layout::Private), 0.5),
        Step::new(meta(20_000), 5.0).flushes(3.0),
        Step::new(Readdir { files: 1000, file_size: 8192, buffer: 4096 }, 3.0).flushes(15.0),
        Step::new(dirops(Layout::Sharded), 0.75).workers(workers).names(f64::from(24 * workers)),
    ]
}

fn data(costs: Costs, room: Option<u64>) -> Data {
    let fitting = room.map_or(DATA_BYTES, |bytes| 1 << (bytes / 2).max(64 << 10).ilog2());
    let usual = Data::of_size(DATA_BYTES.min(fitting));
    // A phase always finishes its block, so on a trickle the block must be small.
    let trickles = costs.byte * usual.block_size as f64 > 0.2;
    let block_size = if trickles { 64 << 10 } else { usual.block_size.min(usual.size) };
    Data { block_size, character_size: usual.size / 8, seeks: 2000, ..usual }
}

pub fn limits(budget: Duration, repeat: u64) -> Limits {
    let mut limits = Limits {
        seconds: budget.as_secs_f64(),
        written_bytes: pilot::WRITTEN_BYTES,
        ..Limits::default()
    };
    for Step { trial, .. } in steps(Costs::default(), None) {
        let needs = trial.workload.needs(trial.workers);
        limits.written_bytes += repeat * trial.workload.most_written(trial.workers);
        limits.held_bytes = limits.held_bytes.max(needs.bytes);
        limits.held_files = limits.held_files.max(needs.files);
    }
    limits
}
