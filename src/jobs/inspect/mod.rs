//! `fswhy inspect`: the layout and listing cost of the user's own directories. It only reads.

mod ranking;

use std::io;
use std::ops::ControlFlow;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::Result;
use procfs::process::Process;

use self::ranking::Ranking;
use super::scan::locked;
use super::scan::walk_log::WalkLog;
use crate::diagnose;
use crate::host::stall_monitor::Watch;
use crate::host::{machine, mounts};
use crate::results::{
    ByteString, Cache, Cleared, DirectoryFacts, DirectoryLayout, Document, Filesystem, Inspection,
    ListingCall, Status, TimedListing,
};
use crate::sys::{extents, signals};
use crate::walk::{self, Entry, Error, Flow, Layout, Listed, Selection, Visitor, Walk};

pub struct Plan {
    pub root: PathBuf,
    /// How many directories to keep in each ranking.
    pub top: usize,
    /// Look at the root alone, and show each call of its listing.
    pub calls: bool,
    pub buffer_bytes: usize,
    pub cross_mounts: bool,
    pub jobs: Option<usize>,
}

/// An inspection. Another thread may ask for its figures while it runs, or hangs.
pub struct Inspector {
    plan: Plan,
    state: Mutex<(Document, Ranking)>,
    log: WalkLog,
}

impl Inspector {
    /// `complain` hears of each failure as it happens.
    pub fn new(plan: Plan, complain: fn(&str)) -> Self {
        let inspection =
            Inspection { top: plan.top as u64, call_by_call: plan.calls, ..Inspection::default() };
        let state = (machine::begin_document("inspect"), Ranking::new(inspection)).into();
        Self { plan, state, log: WalkLog::new(complain) }
    }

    pub fn run(&self) -> Result<()> {
        let plan = &self.plan;
        self.log.watch_for_stalls()?;
        let _watched = self.log.watch_thread();
        let target = mounts::describe(&plan.root)?;
        // The real path, so that the commands in a finding work from anywhere.
        let root = target.path.clone();
        locked(&self.state).0.targets.push(target);
        for _pass in ["as found", "cached"] {
            let listing = match time_listing(&root, plan.buffer_bytes) {
                Ok(listing) => listing,
                Err(error) => {
                    self.log.end(format!("cannot list {root}: {error}"));
                    return Ok(());
                }
            };
            if signals::received().is_some() {
                return Ok(());
            }
            locked(&self.state).1.inspection.listings.push(listing);
        }
        let walk = Walk::new(root.as_path()).one_file_system(!plan.cross_mounts);
        let walk = walk.max_depth(if plan.calls { 1 } else { usize::MAX });
        let examiner = || Examiner { inspector: self, _watched: self.log.watch_thread() };
        plan.jobs.into_iter().fold(walk, Walk::jobs).survey(examiner, Examiner::listed);
        Ok(())
    }

    pub fn entries_so_far(&self) -> u64 {
        locked(&self.state).1.inspection.entries
    }

    pub fn document(&self) -> Document {
        let (mut document, ranking) = locked(&self.state).clone();
        let inspection = ranking.finish();
        self.log.record_in(&mut document);
        if inspection.judged < inspection.examined {
            let reason = "only ext2, ext3, ext4 and XFS show how a directory is stored";
            let which = if inspection.judged == 0 { "" } else { " on other filesystems" };
            document.skip(&format!("bloat and fragmentation{which}"), reason, None);
        }
        if inspection.judged > 0 && document.status == Status::Complete {
            let counts = [
                (inspection.bloated, "directory sizes"),
                (inspection.fragmented, "directory fragmentation"),
            ];
            let healthy = counts.into_iter().filter(|(count, _)| *count == 0);
            document.cleared =
                healthy.map(|(_, what)| Cleared { what: what.into(), target: None }).collect();
        }
        document.inspection = Some(inspection);
        diagnose::diagnose(&mut document);
        document
    }
}

/// Lists as `ls -f` would, with no read-ahead.
fn time_listing(path: &ByteString, buffer_bytes: usize) -> io::Result<TimedListing> {
    let directory = walk::open_for_listing(rustix::fs::CWD, path.as_path())?;
    let fetched = || Process::myself().and_then(|us| us.io()).ok().map(|io| io.read_bytes);
    let (mut calls, fetched_before) = (Vec::with_capacity(1024), fetched());
    let mut mark = Instant::now();
    walk::timed_listing(directory.as_fd(), buffer_bytes, |entries, bytes| {
        calls.push(ListingCall { entries, bytes, nanoseconds: mark.elapsed().as_nanos() as u64 });
        mark = Instant::now();
        signals::received().map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
    })?;
    let read_bytes = fetched().zip(fetched_before).map(|(after, before)| after - before);
    let stored_bytes = stored_bytes(&rustix::fs::fstat(&directory)?);
    // Only where the directory's blocks come from a local device can the counter tell.
    let cache = match read_bytes.filter(|_| layout(directory.as_fd()).is_some()) {
        Some(0) => Cache::Warm,
        Some(read) if read as f64 >= 0.9 * stored_bytes as f64 => Cache::Cold,
        _ => Cache::Unverified,
    };
    let seconds = calls.iter().map(|call| call.nanoseconds).sum::<u64>() as f64 / 1e9;
    Ok(TimedListing { path: path.clone(), seconds, cache, read_bytes, calls })
}

/// XFS frees the empty blocks in a directory without lowering its size.
fn stored_bytes(stat: &rustix::fs::Stat) -> u64 {
    (stat.st_size as u64).min(stat.st_blocks as u64 * 512)
}

fn layout(directory: BorrowedFd<'_>) -> Option<DirectoryLayout> {
    match Layout::of(directory).ok()? {
        Some(Layout::Hashed) => Some(DirectoryLayout::Hashed),
        Some(Layout::Linear) => Some(DirectoryLayout::Linear),
        None => {
            (mounts::filesystem_of(directory) == Filesystem::Xfs).then_some(DirectoryLayout::Xfs)
        }
    }
}

/// All but its path.
fn examine(listed: &Listed<'_>) -> io::Result<DirectoryFacts> {
    let stat = rustix::fs::fstat(listed.descriptor)?;
    let layout = layout(listed.descriptor);
    let (bytes, block_bytes) = (stored_bytes(&stat), stat.st_blksize as u64);
    let extents = match layout {
        Some(_) if bytes > block_bytes => extents::count(listed.descriptor)?,
        Some(_) => Some(u64::from(bytes > 0)),
        None => None,
    };
    Ok(DirectoryFacts {
        path: ByteString::default(),
        entries: listed.entries,
        layout,
        bytes: layout.map(|_| bytes),
        needed_bytes: layout.map(|layout| needed_bytes(layout, listed, block_bytes).min(bytes)),
        extents,
        is_mount_point: listed.is_mount_point,
    })
}

/// An estimate for a fresh directory with the same names.
fn needed_bytes(layout: DirectoryLayout, listed: &Listed<'_>, block_bytes: u64) -> u64 {
    // An entry is a header, the name and, on average, half of its alignment. The leaves of a
    // hash tree split in two when full, so they are about ln 2 full.
    let (overhead, fill) = match layout {
        DirectoryLayout::Hashed => (8 + 2, std::f64::consts::LN_2),
        DirectoryLayout::Linear | DirectoryLayout::Unknown(_) => (8 + 2, 1.0),
        DirectoryLayout::Xfs => (12 + 4, 1.0),
    };
    let bytes = (listed.name_bytes + listed.entries * overhead) as f64 / fill;
    (bytes as u64).max(1).next_multiple_of(block_bytes.max(1))
}

struct Examiner<'a> {
    inspector: &'a Inspector,
    _watched: Option<Watch>,
}

impl Examiner<'_> {
    fn listed(&mut self, listed: &Listed<'_>) {
        match examine(listed) {
            Ok(facts) => locked(&self.inspector.state).1.add(facts, listed.place.clone()),
            Err(error) => {
                let path = listed.place.path();
                self.inspector.log.fail(&format!("cannot examine {path}: {error}"));
            }
        }
    }
}

impl Visitor for Examiner<'_> {
    fn select(&mut self, _: &Entry<'_>) -> Selection {
        Selection::Pass
    }

    fn entry(&mut self, _: &Entry<'_>) -> Flow {
        Flow::Continue
    }

    fn error(&mut self, error: Error) -> Flow {
        if !error.has_vanished() {
            self.inspector.log.error(&error);
        }
        Flow::Continue
    }

    fn flush(&mut self) -> Flow {
        signals::received().map_or(Flow::Continue, |_| Flow::Stop)
    }
}
