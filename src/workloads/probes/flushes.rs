//! Appends to a log, flushed one by one or in batches.

use std::os::fd::OwnedFd;

use serde::{Deserialize, Serialize};

use crate::measure::{Meter, Outcome, Pattern, Phase, Worker, Workload};
use crate::results::Params;
use crate::results::names::{flushes, params};
use crate::results::units::parse_positive_count;
use crate::scratch::Needs;
use crate::workloads::{Any, Sweep, files};

const RECORD: u64 = 4096;

/// What a flush costs, and what one flush for many writes gains
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fswhy bench flushes /var/lib/postgresql
  fswhy bench flushes /mnt/data --batch 1,8,64 --duration 2s")]
pub struct Flags {
    /// Appends of 4 KiB that each worker makes
    #[arg(long, value_name = "N", value_parser = parse_positive_count, default_value = "256")]
    writes: u64,
    /// Appends for each flush
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "1,32",
          value_parser = clap::value_parser!(u64).range(1..=65536))]
    batch: Vec<u64>,
}

impl Sweep for Flags {
    fn workloads(&self) -> Outcome<Vec<Any>> {
        let flushes = |&batch| Flushes { writes: self.writes.max(batch), batch }.into();
        Ok(self.batch.iter().map(flushes).collect())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Flushes {
    pub writes: u64,
    pub batch: u64,
}

impl Workload for Flushes {
    fn params(&self) -> Params {
        params! { BATCH => self.batch }
    }

    fn needs(&self, workers: u32) -> Needs {
        Needs::files(workers.into(), self.writes.saturating_mul(RECORD).min(1 << 62))
    }

    fn phase_count(&self) -> u32 {
        1
    }

    fn run(&self, worker: &mut Worker) -> Outcome<()> {
        worker.phase(Phase::new(flushes::APPEND, self.writes).writes(true), |meter| {
            let log = files::open(worker.open(".")?, worker.index.to_string(), files::NEW)?;
            // Untimed, so that the first flush does not pay for the create.
            files::fsync(&log)?;
            match self.batch {
                1 => append_durably(worker, meter, &log, self.writes, RECORD, |log| {
                    files::fsync(log)
                })?,
                _ => self.append_in_batches(worker, meter, &log)?,
            }
            files::close(log)
        })
    }
}

impl Flushes {
    fn append_in_batches(&self, worker: &Worker, meter: &mut Meter, log: &OwnedFd) -> Outcome<()> {
        let mut append = appender(worker, log, RECORD);
        meter.repeat_batches(0..self.writes, self.batch, |indexes| {
            indexes.clone().try_for_each(&mut append)?;
            files::fsync(log).map(|()| (indexes.end - indexes.start) * RECORD)
        })
    }
}

/// The rate is of durable appends, and the latencies are of the flush alone.
pub fn append_durably(
    worker: &Worker,
    meter: &mut Meter,
    log: &OwnedFd,
    count: u64,
    size: u64,
    flush: fn(&OwnedFd) -> Outcome<()>,
) -> Outcome<()> {
    let mut append = appender(worker, log, size);
    meter.start()?;
    while meter.ops() < count && meter.may_go_on() {
        let index = meter.ops();
        meter.step(|| append(index))?;
        let mark = meter.mark();
        flush(log)?;
        meter.finished(mark, 1, size);
    }
    Ok(())
}

/// Writes the record of each number that it is given.
fn appender(worker: &Worker, log: &OwnedFd, size: u64) -> impl FnMut(u64) -> Outcome<()> {
    let pattern = Pattern::new(worker.seed, worker.index.into());
    let mut record = vec![0; size as usize];
    move |index| {
        pattern.fill(&mut record, index * size, 0);
        files::write_all(log, &record, index * size)
    }
}
