//! etcd's write-ahead log: small appends to a preallocated segment, each followed by `fdatasync`.

use rustix::fs::FallocateFlags;
use rustix::io::Errno;

use crate::measure::{During, Outcome, Phase, Worker};
use crate::results::names::{Param, etcd};
use crate::workloads::files;
use crate::workloads::probes::flushes::append_durably;

/// `SegmentSizeBytes` in etcd's `wal.go`.
pub const SEGMENT: u64 = 64_000_000;
/// These two are from the fio job that etcd's FAQ points to.
pub const APPEND: u64 = 2300;
pub const APPENDS: u64 = (22 << 20) / APPEND;

pub fn run(worker: &Worker) -> Outcome<()> {
    let phase = Phase::new(etcd::WAL_FSYNC, APPENDS).param(Param::BLOCK_SIZE, APPEND).writes(true);
    worker.phase(phase, |meter| {
        let log = files::open(worker.open(".")?, "segment.wal", files::NEW)?;
        // As etcd does. A flush is cheaper where the file's size stays the same.
        match rustix::fs::fallocate(&log, FallocateFlags::empty(), 0, SEGMENT) {
            Err(Errno::OPNOTSUPP | Errno::INTR) => {
                rustix::fs::ftruncate(&log, SEGMENT).during("ftruncate")?
            }
            allocated => allocated.during("fallocate")?,
        }
        files::fsync(&log)?;
        append_durably(worker, meter, &log, APPENDS, APPEND, |log| files::fdatasync(log))?;
        files::close(log)
    })
}
