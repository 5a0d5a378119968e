//! A worker's file. It is written in full once, and serves every load of the run.

use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::fs::OFlags;
use rustix::io::Errno;

use crate::measure::{During, Outcome, Pattern, Phase, Worker};
use crate::results::names::load;
use crate::workloads::files;

const PIECE: u64 = 1 << 20;
/// So that no one flush is long enough to pass for a hung mount.
const PIECES_PER_FLUSH: u64 = 16;
const NO_LIMIT: Duration = Duration::from_secs(u32::MAX as u64);

fn name(index: u32) -> String {
    format!("load-{index}")
}

pub fn open(worker: &Worker, flags: OFlags) -> Outcome<OwnedFd> {
    files::open(worker.open(".")?, name(worker.index), flags | OFlags::RDWR)
}

pub fn evict(worker: &Worker) -> Outcome<()> {
    files::evict(open(worker, OFlags::empty())?)
}

/// Brings the file to `size`, all of it stored and none cached. False if the filesystem failed to.
pub fn fill(worker: &Worker, size: u64) -> Outcome<bool> {
    worker.once(|| remove_those_of_larger_teams(worker))?;
    let lengths = worker.share(|| shorten(&open(worker, OFlags::CREATE)?, size))?;
    let from = lengths[worker.index as usize];
    let pieces = (size - from).div_ceil(PIECE);
    let phase =
        Phase { prepares_for: Some(NO_LIMIT), ..Phase::new(load::FILL, pieces).writes(true) };
    let done = worker.counted_phase(phase, |meter| {
        let file = open(worker, OFlags::empty())?;
        let pattern = Pattern::new(!worker.seed, worker.index.into());
        let mut buffer = vec![0; PIECE.min(size - from) as usize];
        for first in (0..pieces).step_by(PIECES_PER_FLUSH as usize) {
            meter.repeat(first..pieces.min(first + PIECES_PER_FLUSH), |index| {
                let offset = from + index * PIECE;
                let piece = &mut buffer[..PIECE.min(size - offset) as usize];
                pattern.fill(piece, offset, 0);
                files::write_all(&file, piece, offset).map(|()| piece.len() as u64)
            })?;
            meter.flush(|| files::evict(&file))?;
            if worker.must_stop() {
                break;
            }
        }
        files::close(file)
    })?;
    Ok(done.measured)
}

/// Gives the length that is left.
fn shorten(file: &OwnedFd, size: u64) -> Outcome<u64> {
    let length = rustix::fs::fstat(file).during("fstat")?.st_size as u64;
    if length > size {
        rustix::fs::ftruncate(file, size).during("ftruncate")?;
    }
    Ok(length.min(size))
}

fn remove_those_of_larger_teams(worker: &Worker) -> Outcome<()> {
    let area = worker.open(".")?;
    for index in worker.count.. {
        match files::unlink(&area, name(index)) {
            Err(failure) if failure.errno == Some(Errno::NOENT.raw_os_error()) => break,
            removed => removed?,
        }
    }
    Ok(())
}
