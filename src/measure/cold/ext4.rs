//! Evicts our own ext4 metadata, and nothing else, from memory.
//!
//! ext4 keeps directory and inode blocks in its device's page cache. They can be dropped from
//! there by address, with the device open read-only, or as the charges of a cgroup of ours.

use std::fs::File;
use std::num::NonZeroU64;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use rustix::fs::{Advice, Timespec, Timestamps, UTIME_NOW};

use super::cgroup;
use crate::host::memory;
use crate::measure::{During, Outcome};
use crate::sys::{extents, files};

/// Other writers may keep the journal from ever letting go.
const EVICTION_ATTEMPTS: u32 = 6;

/// Evicts one directory's blocks and names the method; `None` if we have no means.
pub fn evict_listing(directory: BorrowedFd) -> Outcome<Option<&'static str>> {
    match DirectoryBlocks::evicted(directory)? {
        Some(_) => Ok(Some("eviction of the directory's blocks from the device's cache")),
        None => evict_all(directory),
    }
}

/// Where a directory of ours lies on its device.
pub struct DirectoryBlocks {
    device: File,
    /// In whole pages: advice passes over partial ones, and a block may be smaller than a page.
    runs: Vec<Range<u64>>,
}

impl DirectoryBlocks {
    /// Has the journal let go of them, and evicts them. `None` if we may not read the device.
    pub fn evicted(directory: BorrowedFd) -> Outcome<Option<Self>> {
        let device = open_device(rustix::fs::fstat(directory).during("fstat")?.st_dev);
        let runs = extents::physical(directory).during("FIEMAP")?;
        let Some((device, runs)) = device.zip(runs) else { return Ok(None) };
        let page = rustix::param::page_size() as u64;
        let widened = |run: Range<u64>| run.start / page * page..run.end.next_multiple_of(page);
        let blocks = Self { device, runs: runs.into_iter().map(widened).collect() };
        // Commit, then write the metadata home. Unlike syncfs, this waits for nobody's file data.
        rustix::fs::fsync(directory).during("fsync directory")?;
        blocks.device.sync_data().during("fsync device")?;
        unpin_and_evict(directory, || blocks.evict().map(|()| blocks.are_gone()))?;
        Ok(Some(blocks))
    }

    pub fn evict(&self) -> Outcome<()> {
        self.runs.iter().try_for_each(|run| {
            let length = NonZeroU64::new(run.end - run.start);
            rustix::fs::fadvise(&self.device, run.start, length, Advice::DontNeed).during("fadvise")
        })
    }

    /// Where the kernel will not tell, the counters of the phase are the only judge.
    fn are_gone(&self) -> bool {
        self.runs.iter().all(|run| files::cached_pages(self.device.as_fd(), run).unwrap_or(0) == 0)
    }
}

/// Evicts whatever we have made since entering our cgroup; `None` if we are in none.
pub fn evict_all(directory: BorrowedFd) -> Outcome<Option<&'static str>> {
    let Some(group) = cgroup::entered() else { return Ok(None) };
    rustix::fs::syncfs(directory).during("syncfs")?;
    unpin_and_evict(directory, || {
        rustix::fs::syncfs(directory).during("syncfs")?;
        cgroup::reclaim(&group);
        // The block that was touched last stays.
        Ok(memory::page_cache_bytes(&group).unwrap_or(0) <= rustix::param::page_size() as u64)
    })?;
    Ok(Some("reclaim of our own memory cgroup"))
}

/// The journal lets go of written blocks only during a commit, and only up to the first that is
/// busy. The first touch here moves the one busy block out of the way of the second. It also gives
/// up when another thread wants its processor, so `evict` says whether the blocks are gone.
fn unpin_and_evict(directory: BorrowedFd, evict: impl Fn() -> Outcome<bool>) -> Outcome<()> {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    let touch = Timestamps { last_access: now, last_modification: now };
    for _ in 0..EVICTION_ATTEMPTS {
        for _ in 0..2 {
            rustix::fs::futimens(directory, &touch).during("futimens")?;
            rustix::fs::fsync(directory).during("fsync directory")?;
        }
        if evict()? {
            break;
        }
    }
    Ok(())
}

fn open_device(number: u64) -> Option<File> {
    let (major, minor) = (rustix::fs::major(number), rustix::fs::minor(number));
    let facts = std::fs::read_to_string(format!("/sys/dev/block/{major}:{minor}/uevent")).ok()?;
    let path = format!("/dev/{}", facts.lines().find_map(|line| line.strip_prefix("DEVNAME="))?);
    let node = std::fs::metadata(&path).ok()?;
    (node.file_type().is_block_device() && node.rdev() == number).then(|| File::open(path).ok())?
}
