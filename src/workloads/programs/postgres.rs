//! A PostgreSQL commit, as `pg_test_fsync` has it: one page of the log is written again, and made
//! durable by a `wal_sync_method`.

use std::os::fd::OwnedFd;

use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use crate::measure::{Outcome, Pattern, Phase, Worker};
use crate::results::names::{Param, PhaseName, postgres};
use crate::sys::ring::AlignedBuffer;
use crate::workloads::files::Contents;
use crate::workloads::{direct, files};

/// `XLOG_BLCKSZ`.
pub const PAGE: u64 = 8192;
/// The server writes a segment in full before using it, so that no commit has to allocate.
pub const FILE: u64 = 16 * PAGE;
pub const COMMITS: u64 = 4096;

/// Those that Linux has, its default first.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Method {
    Fdatasync,
    OpenDatasync,
    Fsync,
    OpenSync,
}

impl Method {
    pub const ALL: [Self; 4] = [Self::Fdatasync, Self::OpenDatasync, Self::Fsync, Self::OpenSync];

    pub fn phase(self) -> PhaseName {
        match self {
            Self::Fdatasync => postgres::FDATASYNC,
            Self::OpenDatasync => postgres::OPEN_DATASYNC,
            Self::Fsync => postgres::FSYNC,
            Self::OpenSync => postgres::OPEN_SYNC,
        }
    }

    fn open_flag(self) -> Option<OFlags> {
        match self {
            Self::OpenDatasync => Some(files::DSYNC),
            Self::OpenSync => Some(OFlags::SYNC),
            Self::Fdatasync | Self::Fsync => None,
        }
    }

    fn flush(self, log: &OwnedFd) -> Outcome<()> {
        match self {
            Self::Fdatasync => files::fdatasync(log),
            Self::Fsync => files::fsync(log),
            Self::OpenDatasync | Self::OpenSync => Ok(()),
        }
    }
}

pub fn run(worker: &Worker, method: Method) -> Outcome<()> {
    // `pg_test_fsync` bypasses the cache with these. Where it cannot, the server still runs.
    let is_direct = method.open_flag().is_some()
        && direct::alignment_in(worker.area())?
            .is_ok_and(|alignment| PAGE.is_multiple_of(alignment));
    let direct = if is_direct { OFlags::DIRECT } else { OFlags::empty() };
    let flags = OFlags::RDWR | direct | method.open_flag().unwrap_or(OFlags::empty());
    let phase = Phase::new(method.phase(), COMMITS)
        .param(Param::BLOCK_SIZE, PAGE)
        .param(Param::DIRECT, is_direct);
    worker.phase(phase.writes(true), |meter| {
        let area = worker.open(".")?;
        let segment = files::open(&area, "segment", files::NEW)?;
        worker.wrote(Contents::new(worker, 1, FILE).write(&segment, 0)?);
        files::fsync(&segment)?;
        files::close(segment)?;

        let log = files::open(&area, "segment", flags)?;
        let (pattern, mut page) = (Pattern::new(worker.seed, 0), AlignedBuffer::new(PAGE as usize));
        meter.repeat(0..COMMITS, |index| {
            pattern.fill(&mut page, index * PAGE, 0);
            files::write_all(&log, &page, 0)?;
            method.flush(&log).map(|()| PAGE)
        })?;
        files::close(log)
    })
}
