//! What one worker asks for: the kind of each request, its offset, and the data to write.

use std::ops::Range;

use super::{Flush, FlushCall, Load};
use crate::measure::{Pattern, Worker, mix};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Read,
    Write,
    /// With `O_DSYNC`.
    DurableWrite,
    Fsync,
    Fdatasync,
}

#[derive(Clone, Copy, Default)]
pub struct Request {
    pub kind: Kind,
    pub offset: u64,
}

pub struct Requests {
    random: fastrand::Rng,
    /// For each run of data, the blocks before it and its offset.
    runs: Vec<(u64, u64)>,
    blocks: u64,
    block_size: u64,
    read_percent: u8,
    flush: Option<Flush>,
    unflushed_writes: u64,
    pattern: Pattern,
    /// How much of the pattern is used up. No part is written twice, so nothing deduplicates.
    used: u64,
    written: u64,
}

impl Requests {
    /// `runs` hold a whole block at least.
    pub fn new(load: &Load, worker: &Worker, runs: &[Range<u64>]) -> Self {
        let mut blocks = 0;
        let place = |run: &Range<u64>| {
            let before = blocks;
            blocks += (run.end - run.start) / load.block_size;
            (before, run.start)
        };
        Self {
            random: fastrand::Rng::with_seed(mix(worker.seed ^ u64::from(worker.index))),
            runs: runs.iter().map(place).collect(),
            blocks,
            block_size: load.block_size,
            read_percent: load.read_percent,
            flush: load.flush,
            unflushed_writes: 0,
            pattern: Pattern::new(worker.seed, worker.index.into()),
            used: 0,
            written: 0,
        }
    }

    #[inline]
    pub fn next(&mut self) -> Request {
        let block = self.random.u64(..self.blocks);
        let (before, start) = self.runs[self.runs.partition_point(|run| run.0 <= block) - 1];
        let kind = if self.random.u8(..100) < self.read_percent {
            Kind::Read
        } else if self.is_time_for(FlushCall::Dsync) {
            Kind::DurableWrite
        } else {
            Kind::Write
        };
        Request { kind, offset: start + (block - before) * self.block_size }
    }

    /// The flush that is due now that a request has finished. It covers only finished writes.
    #[inline]
    pub fn flush_after(&mut self, finished: Kind) -> Option<Kind> {
        match finished {
            Kind::Write if self.is_time_for(FlushCall::Fsync) => Some(Kind::Fsync),
            Kind::Write if self.is_time_for(FlushCall::Fdatasync) => Some(Kind::Fdatasync),
            _ => None,
        }
    }

    /// Counts a write, if `call` is how this load flushes.
    #[inline]
    fn is_time_for(&mut self, call: FlushCall) -> bool {
        let Some(flush) = self.flush.filter(|it| it.call == call) else { return false };
        self.unflushed_writes = (self.unflushed_writes + 1) % flush.every;
        self.unflushed_writes == 0
    }

    #[inline]
    pub fn fill(&mut self, buffer: &mut [u8]) {
        self.pattern.fill(buffer, self.used, 0);
        self.used += self.block_size;
        self.written += self.block_size;
    }

    /// The bytes filled since the last time.
    pub fn take_written(&mut self) -> u64 {
        std::mem::take(&mut self.written)
    }
}
