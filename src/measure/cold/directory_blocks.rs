//! Evicts one ext4 directory, and nothing else, from memory.
//!
//! ext4 keeps directory blocks in its device's page cache. The device is opened read-only, and
//! advice never discards a dirty page.

use std::fs::File;
use std::num::NonZeroU64;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use rustix::fs::{Advice, Timespec, Timestamps, UTIME_NOW};

use crate::measure::{During, Outcome};
use crate::sys::extents;

/// False if the device is not ours to read.
pub fn evict(directory: BorrowedFd) -> Outcome<bool> {
    let number = rustix::fs::fstat(directory).during("fstat")?.st_dev;
    let Some(device) = open_device(number) else { return Ok(false) };
    // Commit, then write the metadata home. Unlike syncfs, this waits for nobody's file data.
    rustix::fs::fsync(directory).during("fsync directory")?;
    device.sync_data().during("fsync device")?;
    // The journal pins written blocks until its next commit, so cause one.
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    let touch = Timestamps { last_access: now, last_modification: now };
    rustix::fs::futimens(directory, &touch).during("futimens")?;
    rustix::fs::fsync(directory).during("fsync directory")?;
    let Some(runs) = extents::physical(directory).during("FIEMAP")? else { return Ok(false) };
    for run in runs {
        let length = NonZeroU64::new(run.end - run.start);
        rustix::fs::fadvise(&device, run.start, length, Advice::DontNeed).during("fadvise")?;
    }
    Ok(true)
}

fn open_device(number: u64) -> Option<File> {
    let (major, minor) = (rustix::fs::major(number), rustix::fs::minor(number));
    let facts = std::fs::read_to_string(format!("/sys/dev/block/{major}:{minor}/uevent")).ok()?;
    let path = format!("/dev/{}", facts.lines().find_map(|line| line.strip_prefix("DEVNAME="))?);
    let node = std::fs::metadata(&path).ok()?;
    (node.file_type().is_block_device() && node.rdev() == number).then(|| File::open(path).ok())?
}
