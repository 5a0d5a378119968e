//! Turning names into entries.

use std::io::ErrorKind;
use std::ops::{ControlFlow, Range};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::{AtFlags, FileType, Statx, StatxAttributes, StatxFlags};

use super::Worker;
use crate::walk::chunk::Chunk;
use crate::walk::directory::{Directory, Identity, identity_above};
use crate::walk::error::Problem;
use crate::walk::queue::Task;
use crate::walk::stopwatch::Stopwatch;
use crate::walk::strategy::Strategy;
use crate::walk::{Entry, Error, Fields, Flow, Kind, Selection, Visitor, Walk};

/// A batch was sized for cached calls. After this many waits, the rest goes back to be shared.
const MOST_WAITS_IN_A_BATCH: u64 = 2;

impl<V: Visitor> Worker<'_, V> {
    pub(super) fn fetch(&mut self, chunk: Arc<Chunk>, mut batch: Range<usize>) {
        let (shared, directory, taken) = (self.shared, &chunk.directory, batch.len());
        let descriptor = match self.cursor.enter(directory, &shared.leases) {
            Ok(descriptor) => descriptor,
            Err(_) if chunk.is_lost.swap(true, Relaxed) => return,
            Err(error) => return self.listing_failed(error),
        };
        while self.stopwatch.tally.waits < MOST_WAITS_IN_A_BATCH && !shared.queue.is_over() {
            let Some((name, kind, position)) = batch.next().map(|index| chunk.names.get(index))
            else {
                break;
            };
            let path = self.cursor.path_of(name);
            let entry = Entry::listed(path, descriptor.as_fd(), name, directory.depth + 1, kind);
            let entry = Entry { position, parent_number: directory.number, ..entry };
            let (visitor, stopwatch) = (&mut self.visitor, &mut self.stopwatch);
            let mut fetcher =
                Fetcher { walk: shared.walk, parent: Some(directory), visitor, stopwatch };
            match fetcher.visit(entry) {
                ControlFlow::Continue(None) => {}
                ControlFlow::Continue(Some(below)) => {
                    self.found.push(Task::Open(below, descriptor.keep()));
                }
                ControlFlow::Break(()) => shared.queue.stop(),
            }
        }
        self.flush();
        let resumed = chunk.paused.as_ref().and_then(|paused| paused.count(taken - batch.len()));
        if !batch.is_empty() {
            self.found.push(Task::Fetch(chunk, batch));
        }
        // Queued below the subdirectories, so that those are taken first and do not pile up.
        self.found.extend(resumed.map(Task::List));
        self.found.reverse();
    }
}

/// Fetches and delivers the entries of one directory, or the root.
pub(super) struct Fetcher<'a, V> {
    pub walk: &'a Walk,
    pub parent: Option<&'a Arc<Directory>>,
    pub visitor: &'a mut V,
    pub stopwatch: &'a mut Stopwatch,
}

/// Stop, or go on, perhaps into a directory.
type Next = ControlFlow<(), Option<Arc<Directory>>>;

impl<V: Visitor> Fetcher<'_, V> {
    pub fn visit(&mut self, listed: Entry<'_>) -> Next {
        let selection = self.visitor.select(&listed);
        let is_taken = selection == Selection::Take;
        let fields = if is_taken { self.walk.fields } else { Fields::NONE };
        let may_enter = listed.depth < self.walk.max_depth
            && matches!(listed.kind, Kind::Directory | Kind::Unknown);
        let is_wanted = fields != Fields::NONE || (is_taken && listed.kind == Kind::Unknown);
        if selection == Selection::Prune || !(may_enter || is_wanted) {
            self.stopwatch.tally.calls += 1;
            return if is_taken {
                after(self.visitor.entry(&listed))
            } else {
                Next::Continue(None)
            };
        }
        let fetched = self.attributes(&listed, fields, may_enter);
        self.stopwatch.lap();
        let stat = match &fetched {
            Ok(stat) => stat,
            Err(error) => {
                // The name is still delivered, with what the listing told of it.
                if is_taken && fields == Fields::NONE && self.parent.is_some() {
                    after(self.visitor.entry(&listed))?;
                }
                return self.fail(&listed, Problem::Attributes((*error).into()));
            }
        };
        let kind = Kind::of(FileType::from_raw_mode(stat.stx_mode.into()));
        let is_boundary = self.is_boundary(stat);
        let entry = Entry { kind, stat: Some(stat), fields, is_boundary, ..listed };
        if is_boundary {
            self.visitor.boundary(&entry);
        }
        let enters = kind == Kind::Directory && entry.depth < self.walk.max_depth && !is_boundary;
        let entry = Entry { number: if enters { Directory::next_number() } else { 0 }, ..entry };
        if enters && let Some(problem) = self.find_loop(&entry, Identity::of(stat)) {
            return self.fail(&entry, problem);
        }
        match if is_taken { self.visitor.entry(&entry) } else { Flow::Continue } {
            Flow::Continue if enters => {
                Next::Continue(Some(Directory::new(self.parent, &entry, stat)))
            }
            flow => after(flow),
        }
    }

    fn attributes(
        &self,
        entry: &Entry<'_>,
        fields: Fields,
        may_enter: bool,
    ) -> rustix::io::Result<Statx> {
        let strategy = self.parent.and_then(|parent| parent.strategy.get());
        let mut mask = fields.mask() | Identity::MASK;
        // Read-ahead needs a directory's size, which only a disk gives for free.
        if may_enter && strategy.is_none_or(|strategy| *strategy == Strategy::Disk) {
            mask |= StatxFlags::SIZE;
        }
        // Listing the root will mount it, and boundaries are judged from what is mounted there.
        let is_entered_root = self.parent.is_none() && may_enter;
        let automount = if is_entered_root { AtFlags::empty() } else { AtFlags::NO_AUTOMOUNT };
        let stat = |sync: AtFlags| {
            let flags = AtFlags::SYMLINK_NOFOLLOW | automount | sync;
            rustix::io::retry_on_intr(|| rustix::fs::statx(entry.parent, entry.name, flags, mask))
        };
        if self.walk.cached {
            return stat(AtFlags::STATX_DONT_SYNC);
        }
        // Another mount is asked nothing, since its server may be dead.
        if self.walk.has_boundaries() && matches!(entry.kind, Kind::Directory | Kind::Unknown) {
            let cached = stat(AtFlags::STATX_DONT_SYNC)?;
            if self.is_boundary(&cached) {
                return Ok(cached);
            }
        }
        stat(AtFlags::STATX_SYNC_AS_STAT)
    }

    fn is_boundary(&self, stat: &Statx) -> bool {
        let Some(parent) = self.parent.filter(|_| self.walk.has_boundaries()) else { return false };
        let identity = Identity::of(stat);
        let is_directory = FileType::from_raw_mode(stat.stx_mode.into()).is_dir();
        let is_mounted = identity.mount != parent.identity.mount;
        // An overlay's files keep the devices of its layers, so a plain file's does not count.
        let is_foreign = identity.device != parent.identity.device && (is_directory || is_mounted);
        // autofs does not mark its keys.
        let would_mount = stat.stx_attributes.contains(StatxAttributes::AUTOMOUNT)
            || (is_directory && parent.strategy.get() == Some(&Strategy::Automounter));
        is_foreign || would_mount || (is_mounted && self.walk.one_file_system)
    }

    /// An ancestor may have been replaced since its number was noted, and the number used again.
    /// So the entry is also compared with what is above it now.
    fn find_loop(&self, entry: &Entry<'_>, identity: Identity) -> Option<Problem> {
        let parent = self.parent?;
        let ancestor = parent.repeated_by(identity)?;
        let is_loop = match identity_above(entry.parent, parent.depth - ancestor.depth) {
            Ok(above) => identity.repeats(above),
            Err(error) => {
                !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle)
            }
        };
        let is_mounted = ancestor.identity.mount != identity.mount;
        is_loop.then_some(Problem::Loop { ancestor_length: ancestor.path_length, is_mounted })
    }

    fn fail(&mut self, entry: &Entry<'_>, problem: Problem) -> Next {
        after(self.visitor.error(Error::new(entry.path, problem, entry.parent_number)))
    }
}

fn after(flow: Flow) -> Next {
    if flow == Flow::Stop { Next::Break(()) } else { Next::Continue(None) }
}
