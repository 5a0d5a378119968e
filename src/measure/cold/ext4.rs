//! Evicts our own ext4 metadata, and nothing else, from memory.
//!
//! ext4 keeps directory and inode blocks in its device's page cache. They can be dropped from
//! there by address, with the device open read-only, or as the charges of a cgroup of ours.

use std::fs::File;
use std::num::NonZeroU64;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use rustix::fs::{Advice, Timespec, Timestamps, UTIME_NOW};

use super::cgroup;
use crate::measure::{During, Outcome};
use crate::sys::extents;

/// Evicts one directory's blocks and names the method; `None` if we have no means.
pub fn evict_listing(directory: BorrowedFd) -> Outcome<Option<&'static str>> {
    let device = open_device(rustix::fs::fstat(directory).during("fstat")?.st_dev);
    let runs = extents::physical(directory).during("FIEMAP")?;
    let Some((device, runs)) = device.zip(runs) else { return evict_all(directory) };
    // Commit, then write the metadata home. Unlike syncfs, this waits for nobody's file data.
    rustix::fs::fsync(directory).during("fsync directory")?;
    device.sync_data().during("fsync device")?;
    unpin(directory)?;
    for run in runs {
        // Advice passes over partial pages, and a block may be smaller than a page.
        let page = rustix::param::page_size() as u64;
        let start = run.start - run.start % page;
        let length = NonZeroU64::new(run.end.next_multiple_of(page) - start);
        rustix::fs::fadvise(&device, start, length, Advice::DontNeed).during("fadvise")?;
    }
    Ok(Some("eviction of the directory's blocks from the device's cache"))
}

/// Evicts whatever we have made since entering our cgroup; `None` if we are in none.
pub fn evict_all(directory: BorrowedFd) -> Outcome<Option<&'static str>> {
    let Some(group) = cgroup::entered() else { return Ok(None) };
    rustix::fs::syncfs(directory).during("syncfs")?;
    unpin(directory)?;
    rustix::fs::syncfs(directory).during("syncfs")?;
    cgroup::reclaim(&group);
    Ok(Some("reclaim of our own memory cgroup"))
}

/// The journal lets go of written blocks only during a commit, and only up to the first that is
/// busy. The first touch here moves the one busy block out of the way of the second.
fn unpin(directory: BorrowedFd) -> Outcome<()> {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    let touch = Timestamps { last_access: now, last_modification: now };
    (0..2).try_for_each(|_| {
        rustix::fs::futimens(directory, &touch).during("futimens")?;
        rustix::fs::fsync(directory).during("fsync directory")
    })
}

fn open_device(number: u64) -> Option<File> {
    let (major, minor) = (rustix::fs::major(number), rustix::fs::minor(number));
    let facts = std::fs::read_to_string(format!("/sys/dev/block/{major}:{minor}/uevent")).ok()?;
    let path = format!("/dev/{}", facts.lines().find_map(|line| line.strip_prefix("DEVNAME="))?);
    let node = std::fs::metadata(&path).ok()?;
    (node.file_type().is_block_device() && node.rdev() == number).then(|| File::open(path).ok())?
}
