//! A steady mix of reads, writes and flushes: `requests` says what to ask for, `pace` when, and
//! `engine` makes the calls.

mod engine;
mod flags;
mod own_file;
mod pace;
mod requests;
mod users_file;

use std::ops::Range;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Advice, OFlags};
use serde::{Deserialize, Serialize};

pub use flags::Flags;

use super::{direct, files, queue};
use crate::host::mounts;
use crate::measure::{Area, ColdProof, During, Eviction, Meter, Outcome, Phase, Worker, Workload};
use crate::results::names::{Param, UNSENT, load, params};
use crate::results::{ByteString, Params, Warning, refuse, units};
use crate::scratch::Needs;
use engine::{Engine, File, InTurn, Overlapped};
use pace::Pace;
use requests::{Kind, Request, Requests};

/// The parts of the mixed phase, in the order that [`Load::phase`] gives them.
const READS: usize = 0;
const WRITES: usize = 1;
const FLUSHES: usize = 2;

#[derive(Clone, Serialize, Deserialize)]
pub struct Load {
    /// Over all workers.
    size: u64,
    block_size: u64,
    queue_depth: u32,
    read_percent: u8,
    direct: bool,
    warm_up: Duration,
    flush: Option<Flush>,
    /// Reads and writes a second, over all workers.
    rate: Option<u64>,
    /// The user's, which all workers read. Without it each has one of its own.
    file: Option<ByteString>,
    is_in_memory: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Flush {
    call: FlushCall,
    every: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
enum FlushCall {
    Fsync,
    Fdatasync,
    Dsync,
}

impl Workload for Load {
    fn params(&self) -> Params {
        params! {
            SIZE => self.size,
            BLOCK_SIZE => self.block_size,
            QUEUE_DEPTH => self.queue_depth,
            READ_PERCENT => self.read_percent,
            READ_ONLY if self.file.is_some() => true,
            RATE if self.rate.is_some() => self.rate,
            FLUSH if self.flush.is_some() => self.flush.map(|it| it.call),
            FLUSH_EVERY if self.flush.is_some() => self.flush.map(|it| it.every),
        }
    }

    fn needs(&self, workers: u32) -> Needs {
        match self.file {
            Some(_) => Needs::default(),
            None => Needs { bytes: self.size, files: workers.into() },
        }
    }

    fn has_helpers(&self) -> bool {
        self.queue_depth > 1
    }

    fn area(&self) -> Area {
        if self.file.is_some() { Area::InPlace } else { Area::Lasting }
    }

    fn phase_count(&self) -> u32 {
        1 + u32::from(!self.warm_up.is_zero())
    }

    fn prepare(&mut self, area: &Path, workers: u32) -> Outcome<Vec<Warning>> {
        let mut warnings = Vec::new();
        if let Some(path) = &self.file {
            let (size, doubts) = users_file::examine(path, self.size, self.block_size)?;
            (self.size, warnings) = (size, doubts);
        } else if self.size / u64::from(workers) < self.block_size {
            refuse!(
                "--size leaves each worker less than a block of {}; raise it, or lower --block-size",
                units::bytes(self.block_size as f64)
            );
        }
        self.is_in_memory = mounts::describe(area)?.is_in_memory();
        if self.overlaps() {
            queue::require_io_uring()?;
        }
        let buffers = if self.overlaps() { self.queue_depth.into() } else { 1 };
        queue::require_buffers(buffers * self.block_size, workers)?;
        if self.direct {
            let alignment = match &self.file {
                Some(path) => direct::alignment_of(users_file::open(path, OFlags::DIRECT))?,
                None => direct::alignment_in(area)?,
            };
            let fallback = direct::settle(alignment, &[self.block_size])?;
            self.direct = fallback.is_none();
            warnings.extend(fallback);
        }
        Ok(warnings)
    }

    fn run(&self, worker: &mut Worker) -> Outcome<()> {
        let own_size = self.size / u64::from(worker.count);
        let runs = match &self.file {
            Some(path) => users_file::runs(path, self.size, self.block_size)?,
            None if own_file::fill(worker, own_size)? => vec![Range { start: 0, end: own_size }],
            None => return Ok(()),
        };
        worker.go_cold(if self.file.is_some() { Eviction::OnlyIfAsked } else { Eviction::Data })?;
        let mut requests = Requests::new(self, worker, &runs);
        if !self.warm_up.is_zero() {
            let (name, prepares_for) = (load::WARM_UP.name.into(), Some(self.warm_up));
            let phase = Phase { name, prepares_for, ..self.phase() };
            worker.phase(phase, |meter| self.keep_up(worker, meter, &mut requests))?;
        }
        worker.phase(self.phase(), |meter| self.keep_up(worker, meter, &mut requests))?;
        // So that the next load does not pay for this one's writes.
        worker.together(|| if self.file.is_none() { own_file::evict(worker) } else { Ok(()) })
    }
}

impl Load {
    /// In memory a request is done by whoever sends it, and io_uring would only add a hand-over.
    fn overlaps(&self) -> bool {
        self.queue_depth > 1 && !self.is_in_memory
    }

    fn phase(&self) -> Phase {
        let part = |name| Phase::new(name, 0).param(Param::DIRECT, self.direct);
        // A miss fetches whole pages, which then serve other requests from the cache.
        let pages = self.block_size.next_multiple_of(rustix::param::page_size() as u64);
        let proof = if self.direct { ColdProof::Direct } else { ColdProof::PerOperation(pages) };
        let are_flushed = self.flush.is_some_and(|it| it.call != FlushCall::Dsync || it.every == 1);
        let parts = vec![
            part(load::READ).cold(proof),
            part(load::WRITE).writes(are_flushed),
            part(load::FLUSH).writes(true),
        ];
        Phase { counts_helpers: self.overlaps(), ..Phase::mixing(parts) }
    }

    fn keep_up(&self, worker: &Worker, meter: &mut Meter, requests: &mut Requests) -> Outcome<()> {
        let is_dsync = self.flush.is_some_and(|it| it.call == FlushCall::Dsync);
        let plain = self.open(worker, OFlags::empty())?;
        let durable = is_dsync.then(|| self.open(worker, files::DSYNC)).transpose()?;
        let (file, block) = (File::new(&plain, durable.as_ref()), self.block_size as usize);
        let depth = self.queue_depth as usize;
        let outcome = match self.overlaps() {
            true => self.drive(
                worker,
                meter,
                requests,
                Overlapped::new(file, depth, block, self.rate.is_some())?,
            ),
            false => self.drive(worker, meter, requests, InTurn::new(file, depth, block)),
        };
        worker.wrote(requests.take_written());
        outcome?;
        [plain].into_iter().chain(durable).try_for_each(files::close)
    }

    fn open(&self, worker: &Worker, flags: OFlags) -> Outcome<OwnedFd> {
        let flags = if self.direct { flags | OFlags::DIRECT } else { flags };
        let file = match &self.file {
            Some(path) => users_file::open(path, flags).during("open")?,
            None => own_file::open(worker, flags)?,
        };
        let _ = rustix::fs::fadvise(&file, 0, None, Advice::Random);
        Ok(file)
    }

    /// The timed loop. A flush takes the place in the queue of the write that calls for it.
    fn drive(
        &self,
        worker: &Worker,
        meter: &mut Meter,
        requests: &mut Requests,
        mut engine: impl Engine,
    ) -> Outcome<()> {
        let depth = self.queue_depth as usize;
        let mut free: Vec<usize> = (0..depth).collect();
        let mut sent = vec![Sent::default(); depth];
        meter.start()?;
        let mut pace = Pace::new(self.rate, worker, meter);
        loop {
            while let Some(&slot) = free.last()
                && let Some(due) = pace.take_due(meter)
            {
                let request = requests.next();
                sent[slot] = Sent { kind: request.kind, due, began: meter.mark() };
                engine.start(slot, request, requests)?;
                free.pop();
            }
            let patience = if free.is_empty() { None } else { pace.patience(meter) };
            if free.len() == depth && patience.is_none() {
                break;
            }
            let Some(slot) = engine.finish(patience, requests)? else {
                meter.mark_anew();
                continue;
            };
            let Sent { kind, due, began } = sent[slot];
            match kind {
                Kind::Read => meter.finished_part(READS, due, began, self.block_size),
                Kind::Write | Kind::DurableWrite => {
                    meter.finished_part(WRITES, due, began, self.block_size)
                }
                Kind::Fsync | Kind::Fdatasync => meter.finished_part(FLUSHES, due, began, 0),
            }
            if kind == Kind::DurableWrite {
                meter.finished_part(FLUSHES, due, meter.mark(), 0);
            }
            match requests.flush_after(kind) {
                Some(kind) => {
                    sent[slot] = Sent { kind, due: meter.mark(), began: meter.mark() };
                    engine.start(slot, Request { kind, offset: 0 }, requests)?;
                }
                None => free.push(slot),
            }
        }
        meter.stop();
        if let unsent @ 1.. = pace.unsent(meter) {
            meter.detail(UNSENT, unsent as f64);
        }
        Ok(())
    }
}

/// A request in flight, with marks of the meter.
#[derive(Clone, Copy, Default)]
struct Sent {
    kind: Kind,
    due: u64,
    began: u64,
}
