//! Turning a directory into chunks of names.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use super::Worker;
use crate::walk::chunk::{Chunk, Listing, Names, Paused};
use crate::walk::descriptors::{Descriptor, Lease};
use crate::walk::directory::Directory;
use crate::walk::listing::{USUAL_BUFFER_BYTES, is_dot, open_for_listing, read_once};
use crate::walk::queue::Task;
use crate::walk::read_ahead::{ReadAhead, USUAL_READERS};
use crate::walk::strategy::Strategy;
use crate::walk::{Fields, Listed, Place, Visitor};

/// Names sorted at once on a disk: some 100,000 short ones.
const SORTED_CHUNK_BYTES: usize = 4 << 20;
/// A directory of this size may be worth reading ahead.
const LARGE_DIRECTORY_BYTES: u64 = 16 * 1024;
/// The first call on a large directory is short, to learn soon whether it is cold.
const PROBE_BYTES: usize = 2048;

/// The NFS client sizes its requests by the caller's buffer, so a large directory takes the fewest
/// round trips with the largest. The C library gives it this much.
const NFS_BUFFER_BYTES: usize = 1 << 20;
/// A directory that shows no size is taken to be large once this many names have been listed.
const MANY_ENTRIES: u64 = 100;

/// Why a chunk ends.
#[derive(PartialEq)]
enum Ending {
    Directory,
    Chunk,
    /// The walk holds as many names as it may.
    Memory,
}

impl<V: Visitor> Worker<'_, V> {
    pub(super) fn open(&mut self, directory: &Arc<Directory>) {
        let Some(parent) = &directory.parent else { return };
        let opened = self.cursor.enter(parent, &self.shared.leases).and_then(|parent| {
            open_for_listing(&*parent, directory.name.as_c_str()).map_err(Into::into)
        });
        self.stopwatch.lap();
        self.start_listing(directory, opened);
    }

    pub(super) fn start_listing(
        &mut self,
        directory: &Arc<Directory>,
        opened: io::Result<OwnedFd>,
    ) -> Option<Arc<Descriptor>> {
        let opened = opened.map(|open| directory.opened(open, &self.shared.leases));
        self.cursor.settle(directory, opened.as_ref().ok());
        let descriptor = opened.map_err(|error| self.listing_failed(error)).ok()?;
        let inherited = (directory.parent.as_ref())
            .filter(|parent| parent.identity.device == directory.identity.device)
            .and_then(|parent| parent.strategy.get().copied())
            .filter(|strategy| *strategy != Strategy::Automounter);
        let strategy = inherited.unwrap_or_else(|| Strategy::of(descriptor.as_fd()));
        let _ = directory.strategy.set(strategy);
        self.list(Box::new(Listing {
            directory: Arc::clone(directory),
            descriptor: Arc::clone(&descriptor),
            entries: 0,
            name_bytes: 0,
            read_ahead: None,
            may_read_ahead: strategy == Strategy::Disk && directory.bytes >= LARGE_DIRECTORY_BYTES,
        }));
        Some(descriptor)
    }

    /// Reads one chunk, and queues it with what is left of the listing.
    pub(super) fn list(&mut self, mut listing: Box<Listing>) {
        let directory = Arc::clone(&listing.directory);
        self.cursor.settle(&directory, Some(&listing.descriptor));
        let strategy = directory.strategy.get().copied().unwrap_or(Strategy::Disk);
        let wants_attributes = self.shared.walk.fields != Fields::NONE;
        let (mut names, mut memory) = (Names::default(), Vec::new());
        let read = self.read_chunk(&mut listing, strategy, &mut names, &mut memory);
        self.stopwatch.tally.met_server |= strategy.is_server() && self.stopwatch.tally.waits > 0;
        if wants_attributes && strategy.sorts_by_inode() {
            names.sort_by_inode();
        }
        let descriptor = listing.descriptor.keep();
        let (mut paused, mut rest) = (None, None);
        match read {
            Err(error) => self.listing_failed(error),
            Ok(Ending::Directory) => self.report(&listing),
            Ok(Ending::Memory) => paused = Some(Paused::until(names.len(), listing)),
            Ok(Ending::Chunk) => match strategy.fetches_between_calls().min(names.len()) {
                0 => rest = Some(Task::List(listing)),
                fetches => paused = Some(Paused::until(fetches, listing)),
            },
        }
        let all = 0..names.len();
        let chunk = Chunk {
            directory,
            names,
            strategy,
            paused,
            is_lost: false.into(),
            _descriptor: descriptor,
            _memory: memory,
        };
        if !all.is_empty() {
            self.found.push(Task::Fetch(Arc::new(chunk), all));
        }
        // Last, so it is taken first: only one thread can list, and the others depend on it.
        self.found.extend(rest);
    }

    /// Reads at least one name, unless the directory ends.
    fn read_chunk(
        &mut self,
        listing: &mut Listing,
        strategy: Strategy,
        names: &mut Names,
        memory: &mut Vec<Lease>,
    ) -> io::Result<Ending> {
        let enough_bytes = match strategy {
            Strategy::Disk if self.shared.walk.fields != Fields::NONE => SORTED_CHUNK_BYTES,
            Strategy::Disk => USUAL_BUFFER_BYTES,
            _ => 1,
        };
        loop {
            let bytes_before = names.bytes();
            if !self.read_call(listing, strategy, names)? {
                return Ok(Ending::Directory);
            }
            let added = names.bytes() - bytes_before;
            let lease = self.shared.memory.lease(added);
            let is_short = added > lease.as_ref().map_or(0, |lease| lease.count);
            memory.extend(lease);
            // A listing cannot be closed and resumed, so without a lease it goes on to the end.
            let may_pause = listing.descriptor.is_leased();
            if (may_pause && is_short) || self.shared.queue.is_over() {
                return Ok(Ending::Memory);
            } else if may_pause && names.bytes() >= enough_bytes {
                return Ok(Ending::Chunk);
            }
        }
    }

    fn read_call(
        &mut self,
        listing: &mut Listing,
        strategy: Strategy,
        names: &mut Names,
    ) -> io::Result<bool> {
        if self.buffer.is_empty() {
            self.buffer = Box::new_uninit_slice(USUAL_BUFFER_BYTES);
        }
        let is_probe = listing.may_read_ahead && listing.entries == 0;
        let is_large =
            listing.directory.bytes >= LARGE_DIRECTORY_BYTES || listing.entries >= MANY_ENTRIES;
        let mut large = (strategy == Strategy::Nfs && is_large)
            .then(|| self.shared.memory.lease(NFS_BUFFER_BYTES))
            .flatten()
            .filter(|lease| lease.count > USUAL_BUFFER_BYTES)
            .map(|lease| (Box::new_uninit_slice(lease.count), lease));
        let buffer = match &mut large {
            Some((buffer, _lease)) => &mut buffer[..],
            None => &mut self.buffer[..if is_probe { PROBE_BYTES } else { USUAL_BUFFER_BYTES }],
        };
        // Read-ahead is costly on a cached directory, so only a sleep in this call may start it.
        self.stopwatch.resume(listing.may_read_ahead);
        let mut has_waited = None;
        let more = read_once(listing.descriptor.as_fd(), buffer, |entry| {
            has_waited.get_or_insert_with(|| self.stopwatch.lap());
            if !is_dot(entry) {
                listing.entries += 1;
                listing.name_bytes += entry.file_name().count_bytes() as u64;
                names.push(entry, listing.entries as u32);
            }
        })?;
        if has_waited.unwrap_or_else(|| self.stopwatch.lap()) && more && listing.may_read_ahead {
            self.read_ahead(listing);
        }
        Ok(more)
    }

    /// Starts read-ahead, if other directories have left threads and descriptors for it.
    fn read_ahead(&mut self, listing: &mut Listing) {
        let Some(readers) = self.shared.readers.lease(USUAL_READERS) else { return };
        let Some(descriptors) = self.shared.leases.lease(readers.count) else { return };
        let read_ahead = ReadAhead::start(listing.descriptor.as_fd(), descriptors.count);
        listing.read_ahead = read_ahead.map(|read_ahead| (read_ahead, readers, descriptors));
        listing.may_read_ahead = false;
    }

    fn report(&mut self, listing: &Listing) {
        let Some(listed) = self.shared.listed else { return };
        let directory = &listing.directory;
        let facts = Listed {
            place: Place(Arc::clone(directory)),
            descriptor: listing.descriptor.as_fd(),
            entries: listing.entries,
            name_bytes: listing.name_bytes,
            is_mount_point: directory.is_mount_point,
        };
        listed(&mut self.visitor, &facts);
    }
}
