//! Streaming, per-character I/O and seeks, on one file for each worker.

mod blocks;
mod characters;
mod flags;

use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Advice, OFlags};
use serde::{Deserialize, Serialize};

pub use flags::Flags;

use super::{direct, files, queue};
use crate::measure::{
    ColdProof, Done, Eviction, Outcome, Pattern, Phase, Shuffle, Worker, Workload,
};
use crate::results::names::{Param, PhaseName, data, params};
use crate::results::{Params, Warning, refuse};
use crate::scratch::{self, Needs};
use blocks::{Pass, Visit};

/// One seek in this many is changed and written back.
const SEEKS_PER_WRITE: u64 = 10;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
pub enum DataPhase {
    Putc,
    Write,
    Rewrite,
    Getc,
    Read,
    Seek,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Data {
    /// Over all workers.
    pub size: u64,
    /// The part of it that the per-character phases cover.
    pub character_size: u64,
    pub block_size: u64,
    pub seek_size: u64,
    pub seeks: u64,
    pub seeks_write: bool,
    pub direct: bool,
    pub verify: bool,
    pub queue_depth: Option<u32>,
    /// `write` always runs, because the others need its file.
    pub phases: Vec<DataPhase>,
}

impl Data {
    /// All phases, buffered and unverified.
    pub fn of_size(size: u64) -> Self {
        Self {
            size,
            character_size: size,
            block_size: 1 << 20,
            seek_size: 4096,
            seeks: 16_384,
            seeks_write: true,
            direct: false,
            verify: false,
            queue_depth: None,
            phases: <DataPhase as clap::ValueEnum>::value_variants().to_vec(),
        }
    }

    fn has(&self, phase: DataPhase) -> bool {
        self.phases.contains(&phase)
    }

    /// Each kind of request, the most that one worker makes in a phase, and their size.
    fn requests(&self, workers: u32) -> impl Iterator<Item = (&'static str, u64, u64)> {
        let blocks = (self.size / self.block_size).div_ceil(workers.into());
        let seeks =
            self.seeks.div_ceil(workers.into()).min(blocks * self.block_size / self.seek_size);
        let seeks = self.has(DataPhase::Seek).then_some(("seeks", seeks, self.seek_size));
        std::iter::once(("blocks", blocks, self.block_size)).chain(seeks)
    }
}

impl Workload for Data {
    fn params(&self) -> Params {
        params! { SIZE => self.size, VERIFY if self.verify => true }
    }

    fn needs(&self, workers: u32) -> Needs {
        Needs { bytes: self.size, files: workers.into() }
    }

    fn most_written(&self, _workers: u32) -> u64 {
        let if_run = |phase, bytes| if self.has(phase) { bytes } else { 0 };
        let seeks = self.seeks.saturating_mul(self.seek_size).min(self.size) / SEEKS_PER_WRITE;
        self.size
            + if_run(DataPhase::Putc, self.character_size)
            + if_run(DataPhase::Rewrite, self.size)
            + if_run(DataPhase::Seek, seeks)
    }

    fn has_helpers(&self) -> bool {
        self.queue_depth.is_some()
    }

    fn phase_count(&self) -> u32 {
        self.phases.len() as u32 + u32::from(!self.has(DataPhase::Write))
    }

    fn prepare(&mut self, area: &Path, workers: u32) -> Outcome<Vec<Warning>> {
        let seek_size = if self.has(DataPhase::Seek) { self.seek_size } else { 0 };
        let smallest_file = self.size / self.block_size / u64::from(workers) * self.block_size;
        if smallest_file < self.block_size.max(seek_size) {
            refuse!(
                "--size is shared among {workers} workers and leaves some without a block; raise it"
            );
        }
        let mut warnings = Vec::new();
        let (depth, mut buffer_bytes) = (u64::from(self.queue_depth.unwrap_or(1)), 0);
        for (what, count, bytes) in self.requests(workers) {
            buffer_bytes = buffer_bytes.max(count.min(depth) * bytes);
            if count < depth {
                let message = format!(
                    "Each worker has at most {count} {what}, so the queue of {depth} was never full."
                );
                warnings.push(Warning { id: "queue-not-full".into(), message });
            }
        }
        queue::require_buffers(buffer_bytes, workers)?;
        if self.queue_depth.is_some() {
            queue::require_io_uring()?;
        }
        if self.direct {
            let sizes = [self.block_size, self.seek_size];
            let fallback = direct::settle(direct::alignment_in(area)?, &sizes)?;
            self.direct = fallback.is_none();
            warnings.extend(fallback);
        }
        Ok(warnings)
    }

    fn run(&self, worker: &mut Worker) -> Outcome<()> {
        if self.has(DataPhase::Putc) && worker.runs(data::PUTC) {
            characters::put(worker, worker.part_of(self.character_size), self.character_size)?;
        }
        let mut run = Run { data: self, worker, written: 0, all_written: 0, rewritten: 0 };
        let written = run.write()?;
        run.written = written.of(worker.neighbour()) * self.block_size;
        run.all_written = written.total() * self.block_size;
        if run.all_written == 0 {
            return Ok(());
        }
        if self.has(DataPhase::Rewrite) && worker.runs(data::REWRITE) {
            run.rewritten = run.rewrite()?.of(worker.index) * self.block_size;
        }
        if self.has(DataPhase::Getc) && worker.runs(data::GETC) {
            characters::get(&run)?;
        }
        if self.has(DataPhase::Read) {
            run.read()?;
        }
        if self.has(DataPhase::Seek) {
            run.seek()?;
        }
        Ok(())
    }
}

/// The time limit by which a pass paces its flushes. In an object store it may flush only once.
fn window_limit(worker: &Worker) -> Option<Duration> {
    worker.duration().filter(|_| !scratch::is_in_object_store(worker.area()))
}

/// A worker writes its own file, and from then on works on its neighbour's.
struct Run<'a> {
    data: &'a Data,
    worker: &'a Worker,
    /// The bytes that the file really has.
    written: u64,
    all_written: u64,
    /// Its leading bytes that `rewrite` has changed.
    rewritten: u64,
}

impl Run<'_> {
    fn write(&self) -> Outcome<Done> {
        let block = self.data.block_size;
        let count = self.worker.part_of(self.data.size / block);
        let phase = self.phase(data::WRITE, count, block).defines(Param::SIZE, block).writes(true);
        self.worker.counted_phase(phase, |meter| {
            let file = self.open(self.worker.index, files::NEW, self.data.direct)?;
            let visit = |index| Visit { offset: index * block, read: false, write: Some(0) };
            self.pass(self.worker.index, block).create(meter, file, count, visit)
        })
    }

    fn rewrite(&self) -> Outcome<Done> {
        let block = self.data.block_size;
        let count = self.written / block;
        let phase = self.reading_phase(data::REWRITE, count, block)?.writes(true);
        self.worker.counted_phase(phase, |meter| {
            let file = self.open(self.worker.neighbour(), OFlags::RDWR, self.data.direct)?;
            let visit = |index| Visit { offset: index * block, read: true, write: Some(1) };
            self.pass(self.worker.neighbour(), block).update(meter, file, count, visit)
        })
    }

    fn read(&self) -> Outcome<()> {
        let block = self.data.block_size;
        let count = self.written / block;
        self.worker.phase(self.reading_phase(data::READ, count, block)?, |meter| {
            let file = self.open(self.worker.neighbour(), OFlags::RDONLY, self.data.direct)?;
            let visit = |index| Visit { offset: index * block, read: true, write: None };
            self.pass(self.worker.neighbour(), block).read(meter, &file, count, visit)
        })
    }

    /// No block is visited twice, so that the second visit cannot come from the cache.
    fn seek(&self) -> Outcome<()> {
        let Data { seek_size: block, seeks_write, .. } = *self.data;
        let order =
            Shuffle::new(self.written / block, self.worker.seed ^ u64::from(self.worker.index));
        let count = self.worker.part_of(self.data.seeks).min(self.written / block);
        let mut phase = self.reading_phase(data::SEEK, count, block)?;
        let page = rustix::param::page_size() as u64;
        if !self.data.direct && block < page {
            // A miss fetches a whole page, which then serves other seeks from the cache.
            phase = phase.cold(ColdProof::PerOperation(page));
        }
        let phase =
            if seeks_write { phase.writes_a_part() } else { phase.param(Param::READ_ONLY, true) };
        self.worker.phase(phase, |meter| {
            let access = if seeks_write { OFlags::RDWR } else { OFlags::RDONLY };
            let file = self.open(self.worker.neighbour(), access, self.data.direct)?;
            let _ = rustix::fs::fadvise(&file, 0, None, Advice::Random);
            let visit = |index| Visit {
                offset: order.get(index) * block,
                read: true,
                write: (seeks_write && index % SEEKS_PER_WRITE == SEEKS_PER_WRITE - 1).then_some(2),
            };
            let pass = self.pass(self.worker.neighbour(), block);
            if !seeks_write {
                return pass.read(meter, &file, count, visit);
            }
            let outcome = pass.update(meter, file, count, visit);
            self.worker.wrote(meter.ops() / SEEKS_PER_WRITE * block);
            outcome
        })
    }

    fn phase(&self, name: PhaseName, count: u64, block: u64) -> Phase {
        let phase = Phase { counts_helpers: self.data.has_helpers(), ..Phase::new(name, count) };
        let phase = phase.param(Param::BLOCK_SIZE, block).param(Param::DIRECT, self.data.direct);
        match self.data.queue_depth {
            Some(depth) => phase.param(Param::QUEUE_DEPTH, depth),
            None => phase,
        }
    }

    fn reading_phase(&self, name: PhaseName, count: u64, block: u64) -> Outcome<Phase> {
        self.go_cold()?;
        let proof = if self.data.direct { ColdProof::Direct } else { ColdProof::BytesRead };
        Ok(self.phase(name, count, block).reached(Param::SIZE, self.all_written).cold(proof))
    }

    fn go_cold(&self) -> Outcome<()> {
        let evict = || files::evict(self.open(self.worker.neighbour(), OFlags::RDONLY, false)?);
        self.worker.together(evict)?;
        self.worker.go_cold(Eviction::Data)
    }

    fn open(&self, owner: u32, flags: OFlags, direct: bool) -> Outcome<OwnedFd> {
        let direct = if direct { OFlags::DIRECT } else { OFlags::empty() };
        files::open(self.worker.open(".")?, format!("blocks-{owner}"), flags | direct)
    }

    fn pass(&self, owner: u32, block: u64) -> Pass {
        Pass {
            pattern: Pattern::new(self.worker.seed, owner.into()),
            rewritten: self.rewritten,
            block,
            verify: self.data.verify,
            queue_depth: self.data.queue_depth,
            limit: window_limit(self.worker),
        }
    }
}
