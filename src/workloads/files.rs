//! The system calls that workloads share. Each checks its result and names itself on failure.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{Advice, AtFlags, Mode, OFlags, SeekFrom};
use rustix::io::{Errno, retry_on_intr};
use rustix::path::Arg;

use crate::measure::{During, Outcome, Pattern, Worker};

pub const NEW: OFlags = OFlags::WRONLY.union(OFlags::CREATE).union(OFlags::EXCL);
/// From libc, since rustix gives its own the value of `O_SYNC`.
pub const DSYNC: OFlags = OFlags::from_bits_retain(libc::O_DSYNC as u32);
const LARGEST_WRITE: u64 = 1 << 20;

#[inline]
pub fn open(directory: impl AsFd, name: impl Arg, flags: OFlags) -> Outcome<OwnedFd> {
    let mode = Mode::from_raw_mode(0o644);
    let call = if flags.contains(OFlags::EXCL) { "create" } else { "open" };
    rustix::fs::openat(directory, name, flags | OFlags::CLOEXEC, mode).during(call)
}

#[inline]
pub fn close(file: impl Into<OwnedFd>) -> Outcome<()> {
    crate::sys::files::close(file).during("close")
}

/// Creates and closes an empty file.
#[inline]
pub fn touch(directory: impl AsFd, name: impl Arg) -> Outcome<()> {
    close(open(directory, name, NEW)?)
}

#[inline]
pub fn unlink(directory: impl AsFd, name: impl Arg) -> Outcome<()> {
    rustix::fs::unlinkat(directory, name, AtFlags::empty()).during("unlink")
}

#[inline]
pub fn stat(directory: impl AsFd, name: impl Arg) -> Outcome<u64> {
    rustix::fs::statat(directory, name, AtFlags::empty()).during("stat").map(|_| 0)
}

/// Looks up a name that was never made.
#[inline]
pub fn stat_missing(directory: impl AsFd, name: impl Arg) -> Outcome<u64> {
    absent(rustix::fs::statat(directory, name, AtFlags::empty()), Errno::NOENT, "stat")
}

/// Passes if `result` is the error that asking for something absent must give.
pub fn absent<T>(result: rustix::io::Result<T>, expected: Errno, call: &str) -> Outcome<u64> {
    match result {
        Err(errno) if errno == expected => Ok(0),
        Err(errno) => Err(errno).during(call),
        Ok(_) => Err(io::Error::other("found something that was never made")).during(call),
    }
}

pub fn make_directory(parent: impl AsFd, name: impl Arg) -> Outcome<()> {
    rustix::fs::mkdirat(parent, name, Mode::from_raw_mode(0o755)).during("mkdir")
}

pub fn fsync(file: impl AsFd) -> Outcome<()> {
    rustix::fs::fsync(file).during("fsync")
}

pub fn fdatasync(file: impl AsFd) -> Outcome<()> {
    rustix::fs::fdatasync(file).during("fdatasync")
}

/// Drops a file from this machine's page cache, as far as the filesystem lets us. Whether it
/// worked is judged from counters afterwards.
pub fn evict(file: impl AsFd) -> Outcome<()> {
    let flushed = rustix::fs::fdatasync(&file).during("fsync");
    let _ = rustix::fs::fadvise(&file, 0, None, Advice::DontNeed);
    flushed.or_else(|failure| if failure.is_fatal() { Err(failure) } else { Ok(()) })
}

#[inline]
pub fn read_exactly(file: impl AsFd, buffer: &mut [u8], offset: u64) -> Outcome<()> {
    let mut done = 0;
    while done < buffer.len() {
        let rest = &mut buffer[done..];
        match retry_on_intr(|| rustix::io::pread(&file, &mut *rest, offset + done as u64))
            .during("read")?
        {
            0 => {
                return Err(io::Error::other("the file has become shorter")).during("read");
            }
            count => done += count,
        }
    }
    Ok(())
}

#[inline]
pub fn write_all(file: impl AsFd, buffer: &[u8], offset: u64) -> Outcome<()> {
    let mut done = 0;
    while done < buffer.len() {
        match retry_on_intr(|| rustix::io::pwrite(&file, &buffer[done..], offset + done as u64))
            .during("write")?
        {
            0 => return Err(Errno::IO).during("write"),
            count => done += count,
        }
    }
    Ok(())
}

/// Up to `most` runs of data, cut to multiples of `unit`. A filesystem that cannot tell gives the
/// whole file.
pub fn data_runs(file: &OwnedFd, size: u64, unit: u64, most: usize) -> Vec<Range<u64>> {
    let (mut extents, mut offset) = (Vec::new(), 0);
    for _ in 0..most {
        let start = rustix::fs::seek(file, SeekFrom::Data(offset));
        let run = start.and_then(|at| Ok(at..rustix::fs::seek(file, SeekFrom::Hole(at))?));
        let run = match run {
            Ok(run) if run.end > offset => run,
            Err(Errno::NXIO) => break,
            _ if offset == 0 => 0..size,
            _ => break,
        };
        offset = run.end.min(size);
        let whole = run.start.next_multiple_of(unit)..offset - offset % unit;
        extents.extend((!whole.is_empty()).then_some(whole));
        if offset == size {
            break;
        }
    }
    extents
}

/// Different contents, of one size, for each of a worker's small files.
pub struct Contents {
    pattern: Pattern,
    buffer: Vec<u8>,
    size: u64,
}

impl Contents {
    /// `phase` tells apart the phases of one run.
    pub fn new(worker: &Worker, phase: u64, size: u64) -> Self {
        let pattern = Pattern::new(worker.seed, phase << 32 | u64::from(worker.index));
        Self { pattern, buffer: vec![1; size.min(LARGEST_WRITE) as usize], size }
    }

    /// Writes the contents of file number `index`, and gives their size.
    #[inline]
    pub fn write(&mut self, file: impl AsFd, index: u64) -> Outcome<u64> {
        let mut offset = 0;
        while offset < self.size {
            let piece = &mut self.buffer[..(self.size - offset).min(LARGEST_WRITE) as usize];
            self.pattern.fill(piece, index * self.size.next_multiple_of(4096) + offset, 0);
            write_all(&file, piece, offset)?;
            offset += piece.len() as u64;
        }
        Ok(self.size)
    }

    /// Opens, writes and closes file number `index`.
    #[inline]
    pub fn save(
        &mut self,
        directory: impl AsFd,
        name: impl Arg,
        flags: OFlags,
        index: u64,
    ) -> Outcome<u64> {
        let file = open(directory, name, flags)?;
        let bytes = self.write(&file, index)?;
        close(file).map(|()| bytes)
    }
}
