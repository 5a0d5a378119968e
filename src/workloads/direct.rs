//! Finds out, by trying, whether direct I/O works here and how it must be aligned.

use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, StatxFlags};
use rustix::io::Errno;

use crate::measure::{During, Outcome, Pattern, cluster};
use crate::results::{Warning, refuse};
use crate::scratch::open_subdirectory;
use crate::sys::ring::AlignedBuffer;
use crate::workloads::files;

const LARGEST_ALIGNMENT: u64 = 64 << 10;

/// The alignment that direct I/O needs, or why there can be none.
pub type Alignment = Result<u64, String>;

/// Refuses a block size that direct I/O cannot take. A warning means falling back to buffered I/O.
pub fn settle(alignment: Alignment, sizes: &[u64]) -> Outcome<Option<Warning>> {
    match alignment {
        Ok(alignment) => {
            if let Some(size) = sizes.iter().find(|size| *size % alignment != 0) {
                refuse!(
                    "direct I/O here must be aligned to {alignment} bytes, and a block of {size} \
                     is not; use a multiple of {alignment} as --block-size"
                );
            }
            Ok(None)
        }
        Err(cause) => {
            let message = format!("O_DIRECT is refused here ({cause}), so all I/O was buffered.");
            Ok(Some(Warning { id: "buffered-fallback".into(), message }))
        }
    }
}

pub fn alignment_in(area: &Path) -> Outcome<Alignment> {
    cluster::from_leader(|| probe(area))
}

/// For a file that is only to be read, once it has been `opened` with `O_DIRECT`.
pub fn alignment_of(opened: rustix::io::Result<OwnedFd>) -> Outcome<Alignment> {
    smallest(opened, "open", "read", |file, block| rustix::io::pread(file, block, 0))
}

/// Some filesystems accept the flag and refuse the write.
fn probe(area: &Path) -> Outcome<Alignment> {
    let area = open_subdirectory(CWD, area).during("open directory")?;
    let flags = files::NEW | OFlags::DIRECT | OFlags::CLOEXEC;
    let opened = rustix::fs::openat(&area, "probe", flags, Mode::RUSR | Mode::WUSR);
    let verdict = smallest(opened, "create", "write", |file, block| {
        Pattern::new(fastrand::u64(..), block.len() as u64).fill(block, 0, 0);
        rustix::io::pwrite(file, block, 0)
    })?;
    match rustix::fs::unlinkat(&area, "probe", AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT) => Ok(verdict),
        Err(errno) => Err(errno).during("unlink"),
    }
}

/// The smallest block that `transfer` takes. `opening` and `call` name the two system calls.
fn smallest(
    opened: rustix::io::Result<OwnedFd>,
    opening: &str,
    call: &str,
    transfer: impl Fn(&OwnedFd, &mut [u8]) -> rustix::io::Result<usize>,
) -> Outcome<Alignment> {
    let file = match opened {
        Err(errno @ (Errno::INVAL | Errno::OPNOTSUPP)) => return Ok(Err(format!("open: {errno}"))),
        opened => opened.during(opening)?,
    };
    let stated = rustix::fs::statx(&file, c"", AtFlags::EMPTY_PATH, StatxFlags::DIOALIGN);
    let stated = stated.map_or(0, |stat| u64::from(stat.stx_dio_offset_align));
    let mut buffer = AlignedBuffer::new(LARGEST_ALIGNMENT.max(stated) as usize);
    let mut size = stated.max(512);
    loop {
        match transfer(&file, &mut buffer[..size as usize]) {
            Err(Errno::INVAL) if size < LARGEST_ALIGNMENT => size *= 2,
            Err(errno @ (Errno::INVAL | Errno::OPNOTSUPP)) => {
                return Ok(Err(format!("{call}: {errno}")));
            }
            moved => return moved.during(call).map(|_| Ok(size)),
        }
    }
}
