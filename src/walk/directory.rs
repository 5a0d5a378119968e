//! The directories that still have work in or below them, and which one a thread is in.
//!
//! A `Directory` knows its name and its parent, so paths cost no memory however deep they go.
//! A `Cursor` holds the path of the directory that a thread was last in, and keeps it open.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use rustix::fs::{AtFlags, Mode, OFlags, Statx, StatxAttributes, StatxFlags};

use super::descriptors::{Descriptor, Pool};
use super::entry::{Entry, device_of};
use super::strategy::Strategy;
use crate::results::ByteString;

/// Below this depth only every such level is compared with all its ancestors, which keeps a deep
/// tree from taking quadratic time. A loop repeats, so it is still found.
const LOOP_CHECK_LEVELS: usize = 256;

/// What tells one directory from another.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Identity {
    pub device: u64,
    pub inode: u64,
    /// Known from Linux 5.8.
    pub mount: Option<u64>,
}

impl Identity {
    pub const MASK: StatxFlags = StatxFlags::TYPE.union(StatxFlags::INO).union(StatxFlags::MNT_ID);

    pub fn of(stat: &Statx) -> Self {
        let has_mount = stat.stx_mask & StatxFlags::MNT_ID.bits() != 0;
        let mount = has_mount.then_some(stat.stx_mnt_id);
        Self { device: device_of(stat), inode: stat.stx_ino, mount }
    }

    /// Whether it is the same directory, through whatever mount.
    pub fn repeats(self, other: Self) -> bool {
        (self.device, self.inode) == (other.device, other.inode)
    }
}

pub(super) struct Directory {
    pub parent: Option<Arc<Directory>>,
    /// For the root, the path as given.
    pub name: CString,
    pub number: u64,
    pub depth: usize,
    pub identity: Identity,
    pub path_length: usize,
    /// Its own size, where that is cheap to know; otherwise zero.
    pub bytes: u64,
    pub is_mount_point: bool,
    /// Set when it is first opened.
    pub strategy: OnceLock<Strategy>,
    descriptor: Mutex<Weak<Descriptor>>,
}

impl Directory {
    /// A number that no other directory has, and never zero.
    pub fn next_number() -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        NEXT.fetch_add(1, Relaxed)
    }

    pub fn new(parent: Option<&Arc<Self>>, entry: &Entry<'_>, stat: &Statx) -> Arc<Self> {
        let has_size = stat.stx_mask & StatxFlags::SIZE.bits() != 0;
        Arc::new(Self {
            parent: parent.cloned(),
            name: entry.name.into(),
            number: entry.number,
            depth: parent.map_or(0, |parent| parent.depth + 1),
            identity: Identity::of(stat),
            path_length: entry.path.len(),
            bytes: if has_size { stat.stx_size } else { 0 },
            is_mount_point: stat.stx_attributes.contains(StatxAttributes::MOUNT_ROOT),
            strategy: OnceLock::new(),
            descriptor: Mutex::default(),
        })
    }

    /// This directory, then each one above it.
    fn lineage(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        std::iter::successors(Some(self), |directory| directory.parent.as_ref())
    }

    /// The directory, this or one above it, that a subdirectory with `child`'s identity repeats.
    pub fn repeated_by(self: &Arc<Self>, child: Identity) -> Option<&Arc<Self>> {
        let is_due = self.depth < LOOP_CHECK_LEVELS
            || self.depth.is_multiple_of(LOOP_CHECK_LEVELS)
            || child.mount != self.identity.mount;
        is_due.then(|| self.lineage().find(|above| child.repeats(above.identity)))?
    }

    pub fn opened(&self, open: OwnedFd, leases: &Pool) -> Arc<Descriptor> {
        let descriptor = Descriptor::new(open, leases);
        *self.descriptor.lock().unwrap_or_else(PoisonError::into_inner) =
            Arc::downgrade(&descriptor);
        descriptor
    }

    fn descriptor(&self) -> Option<Arc<Descriptor>> {
        self.descriptor.lock().unwrap_or_else(PoisonError::into_inner).upgrade()
    }

    fn common_ancestor<'a>(mut one: &'a Arc<Self>, mut other: &'a Arc<Self>) -> &'a Arc<Self> {
        while !Arc::ptr_eq(one, other) {
            let deeper = if one.depth > other.depth { &mut one } else { &mut other };
            let Some(parent) = &deeper.parent else { break };
            *deeper = parent;
        }
        one
    }
}

impl Drop for Directory {
    /// In a loop, since recursion would overflow the stack on a deep tree.
    fn drop(&mut self) {
        let mut parent = self.parent.take();
        while let Some(mut unused) = parent.and_then(Arc::into_inner) {
            parent = unused.parent.take();
        }
    }
}

/// Where a directory is. Unlike a path, it is as cheap to keep and to compare at any depth.
#[derive(Clone)]
pub(crate) struct Place(pub(super) Arc<Directory>);

impl Place {
    pub fn path(&self) -> ByteString {
        let mut cursor = Cursor::at_root(self.0.lineage().last().unwrap_or(&self.0));
        cursor.settle(&self.0, None);
        ByteString::from_bytes(cursor.path())
    }

    /// An order that is the same in every walk: the shortest path first.
    pub fn rank(&self) -> impl Ord {
        let Directory { path_length, name, identity, .. } = &*self.0;
        (*path_length, name.as_c_str(), identity.inode, identity.device)
    }
}

pub(super) struct Cursor {
    directory: Arc<Directory>,
    descriptor: Option<Arc<Descriptor>>,
    /// Starts with the directory's path.
    path: Vec<u8>,
}

impl Cursor {
    pub fn at_root(root: &Arc<Directory>) -> Self {
        Self { directory: Arc::clone(root), descriptor: None, path: root.name.to_bytes().into() }
    }

    pub fn path(&self) -> &[u8] {
        &self.path[..self.directory.path_length]
    }

    pub fn number(&self) -> u64 {
        self.directory.number
    }

    pub fn path_of(&mut self, name: &CStr) -> &[u8] {
        self.path.truncate(self.directory.path_length);
        if !self.path.ends_with(b"/") {
            self.path.push(b'/');
        }
        self.path.extend_from_slice(name.to_bytes());
        &self.path
    }

    /// Moves to a directory, and opens it again if it has been closed.
    pub fn enter(&mut self, target: &Arc<Directory>, leases: &Pool) -> io::Result<Arc<Descriptor>> {
        let descriptor = target.descriptor().map_or_else(|| self.reopen(target, leases), Ok);
        self.settle(target, descriptor.as_ref().ok());
        descriptor
    }

    /// Moves to a directory, rewriting only the part of the path that differs.
    pub fn settle(&mut self, target: &Arc<Directory>, descriptor: Option<&Arc<Descriptor>>) {
        self.descriptor = descriptor.cloned();
        if Arc::ptr_eq(target, &self.directory) {
            return;
        }
        let shared_depth = Directory::common_ancestor(target, &self.directory).depth;
        self.path.resize(target.path_length, 0);
        for directory in target.lineage().take(target.depth - shared_depth) {
            let start = directory.path_length - directory.name.count_bytes();
            self.path[start - 1] = b'/';
            self.path[start..directory.path_length].copy_from_slice(directory.name.to_bytes());
        }
        self.directory = Arc::clone(target);
    }

    /// Goes down by name from the nearest open ancestor, or from the one shared with this cursor.
    fn reopen(&mut self, target: &Arc<Directory>, leases: &Pool) -> io::Result<Arc<Descriptor>> {
        let shared = Arc::clone(Directory::common_ancestor(target, &self.directory));
        let mut way_down = Vec::new();
        let start = target.lineage().find_map(|directory| {
            let climbed =
                || Arc::ptr_eq(directory, &shared).then(|| self.climb(&shared, leases))?;
            directory.descriptor().or_else(climbed).or_else(|| {
                way_down.push(directory);
                None
            })
        });
        let mut descriptor = start.ok_or(io::ErrorKind::NotFound)?;
        for directory in way_down.into_iter().rev() {
            descriptor = directory.opened(open_handle(&descriptor, &directory.name)?, leases);
        }
        Ok(descriptor)
    }

    /// Goes up by `..`, if that is shorter than coming down from the root. A directory may have
    /// been moved meanwhile, so where it arrives is checked.
    fn climb(&mut self, ancestor: &Directory, leases: &Pool) -> Option<Arc<Descriptor>> {
        let levels = self.directory.depth - ancestor.depth;
        let from = self.descriptor.take().filter(|_| (1..ancestor.depth).contains(&levels))?;
        let mut open = open_handle(&from, c"..").ok()?;
        for _ in 1..levels {
            open = open_handle(&open, c"..").ok()?;
        }
        let stat = rustix::fs::statx(&open, c"", AtFlags::EMPTY_PATH, Identity::MASK).ok()?;
        (Identity::of(&stat) == ancestor.identity).then(|| ancestor.opened(open, leases))
    }
}

/// What stands this many levels above an open directory now, asking the server if there is one.
pub(super) fn identity_above(from: BorrowedFd<'_>, levels: usize) -> io::Result<Identity> {
    let mut above: Option<OwnedFd> = None;
    for _ in 0..levels {
        above = Some(open_handle(&above.as_ref().map_or(from, AsFd::as_fd), c"..")?);
    }
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC;
    let above = above.as_ref().map_or(from, AsFd::as_fd);
    Ok(Identity::of(&rustix::fs::statx(above, c"", flags, Identity::MASK)?))
}

/// Opens a directory to look names up in, but not to list.
fn open_handle(parent: &impl AsFd, name: &CStr) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, name, flags, Mode::empty())?)
}
