//! Finds out, by trying, whether direct I/O works here and how it must be aligned.

use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, StatxFlags};
use rustix::io::Errno;

use super::Data;
use crate::measure::{During, Outcome, Pattern, cluster};
use crate::results::{Warning, refuse};
use crate::scratch::open_subdirectory;
use crate::sys::ring::AlignedBuffer;
use crate::workloads::files;

const LARGEST_ALIGNMENT: u64 = 64 << 10;

/// Refuses a block size that direct I/O cannot take, or falls back to buffered I/O and says so.
pub fn settle(data: &mut Data, area: &Path) -> Outcome<Vec<Warning>> {
    if !data.direct {
        return Ok(Vec::new());
    }
    match cluster::from_leader(|| probe(area))? {
        Ok(alignment) => {
            let sizes = [data.block_size, data.seek_size];
            if let Some(size) = sizes.into_iter().find(|size| size % alignment != 0) {
                refuse!(
                    "direct I/O here must be aligned to {alignment} bytes, and a block of {size} \
                     is not; use a multiple of {alignment} as --block-size"
                );
            }
            Ok(Vec::new())
        }
        Err(cause) => {
            data.direct = false;
            let message = format!("O_DIRECT is refused here ({cause}), so all I/O was buffered.");
            Ok(vec![Warning { id: "buffered-fallback".into(), message }])
        }
    }
}

/// The alignment, or why there is none. Some filesystems accept the flag and refuse the write.
fn probe(area: &Path) -> Outcome<Result<u64, String>> {
    let area = open_subdirectory(CWD, area).during("open directory")?;
    let flags = files::NEW | OFlags::DIRECT | OFlags::CLOEXEC;
    let verdict = match rustix::fs::openat(&area, "probe", flags, Mode::RUSR | Mode::WUSR) {
        Err(errno @ (Errno::INVAL | Errno::OPNOTSUPP)) => Err(format!("open: {errno}")),
        opened => smallest_write(opened.during("create")?)?,
    };
    match rustix::fs::unlinkat(&area, "probe", AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT) => Ok(verdict),
        Err(errno) => Err(errno).during("unlink"),
    }
}

fn smallest_write(file: impl AsFd) -> Outcome<Result<u64, String>> {
    let stated = rustix::fs::statx(&file, c"", AtFlags::EMPTY_PATH, StatxFlags::DIOALIGN);
    let stated = stated.map_or(0, |stat| u64::from(stat.stx_dio_offset_align));
    let mut buffer = AlignedBuffer::new(LARGEST_ALIGNMENT.max(stated) as usize);
    let mut size = stated.max(512);
    loop {
        let block = &mut buffer[..size as usize];
        Pattern::new(fastrand::u64(..), size).fill(block, 0, 0);
        match rustix::io::pwrite(&file, block, 0) {
            Err(Errno::INVAL) if size < LARGEST_ALIGNMENT => size *= 2,
            Err(errno @ (Errno::INVAL | Errno::OPNOTSUPP)) => {
                return Ok(Err(format!("write: {errno}")));
            }
            written => return written.during("write").map(|_| Ok(size)),
        }
    }
}
