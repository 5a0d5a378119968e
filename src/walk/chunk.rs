//! Names that have been listed and wait to be fetched.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use rustix::fs::RawDirEntry;

use super::Kind;
use super::descriptors::{Descriptor, Lease};
use super::directory::Directory;
use super::read_ahead::ReadAhead;
use super::strategy::Strategy;

/// Names, packed.
#[derive(Default)]
pub(super) struct Names {
    /// Each name, with its NUL.
    text: Vec<u8>,
    slots: Vec<Slot>,
}

struct Slot {
    inode: u64,
    start: usize,
    position: u32,
    kind: Kind,
}

impl Names {
    pub fn push(&mut self, entry: &RawDirEntry<'_>, position: u32) {
        let kind = Kind::of(entry.file_type());
        self.slots.push(Slot { inode: entry.ino(), start: self.text.len(), position, kind });
        self.text.extend_from_slice(entry.file_name().to_bytes_with_nul());
    }

    /// A name, its kind, and its position in the directory's listing.
    pub fn get(&self, index: usize) -> (&CStr, Kind, u32) {
        let slot = &self.slots[index];
        let name = CStr::from_bytes_until_nul(&self.text[slot.start..]).unwrap_or_default();
        (name, slot.kind, slot.position)
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.slots[..])
    }

    pub fn sort_by_inode(&mut self) {
        self.slots.sort_unstable_by_key(|slot| slot.inode);
    }
}

/// A directory that is being listed.
pub(super) struct Listing {
    pub directory: Arc<Directory>,
    pub descriptor: Arc<Descriptor>,
    pub entries: u64,
    pub name_bytes: u64,
    /// Readers, with their shares of threads and descriptors.
    pub read_ahead: Option<(ReadAhead, Lease, Lease)>,
    pub may_read_ahead: bool,
}

/// Part of one directory, shared by the threads that fetch it.
pub(super) struct Chunk {
    pub directory: Arc<Directory>,
    pub names: Names,
    pub strategy: Strategy,
    /// Keeps the directory open.
    pub _descriptor: Option<Arc<Descriptor>>,
    /// The share of the walk's memory that the names take.
    pub _memory: Vec<Lease>,
    pub paused: Option<Paused>,
    /// The directory could not be opened again, and that has been reported.
    pub is_lost: AtomicBool,
}

/// The rest of a listing, held back until some of the chunk has been fetched.
pub(super) struct Paused {
    listing: Mutex<Option<Box<Listing>>>,
    fetches_left: AtomicUsize,
}

impl Paused {
    pub fn until(fetches: usize, listing: Box<Listing>) -> Self {
        Self { listing: Mutex::new(Some(listing)), fetches_left: fetches.into() }
    }

    /// Counts fetched names. The thread that completes the count resumes the listing.
    pub fn count(&self, fetches: usize) -> Option<Box<Listing>> {
        let count = |left: usize| Some(left.saturating_sub(fetches));
        self.fetches_left
            .fetch_update(Relaxed, Relaxed, count)
            .ok()
            .filter(|left| *left <= fetches)?;
        self.listing.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}
