//! The directories and files that the command opens, as inotify tells them.
//!
//! A watch reports a directory's children too, so a directory without subdirectories needs none.
//! Events name no process: we count our own opens, and take the rest to be the command's.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::{Event, Name};
use crate::prefetch::tree::{Id, Tree};

/// The quota of watches is the user's, and their editor needs some too.
const MOST_WATCHES: usize = 1024;
/// We take one in this many at most.
const SHARES_OF_THE_QUOTA: usize = 8;
/// The second is lower in some user namespaces.
const QUOTAS: [&str; 2] =
    ["/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"];

#[derive(Default)]
pub struct Watches {
    /// Made on first use, since closing one that had watches takes milliseconds.
    pub inotify: Option<Arc<OwnedFd>>,
    /// No descriptor yet while the watch is being added, nor if that failed.
    by_directory: HashMap<Id, Option<i32>>,
    by_descriptor: HashMap<i32, Id>,
    allowed: usize,
    own_opens: HashMap<Id, u32>,
    own_files: HashSet<Name>,
    opened_by_command: HashSet<Id>,
    pub most: usize,
    /// Whether the user's quota of inotify instances was used up.
    pub refused: bool,
}

/// What we are about to open, which must not be taken for the command's doing.
pub enum OwnOpen {
    Directory { id: Id, most: u32 },
    File(Name),
}

/// Adds a watch. It looks the path up, so it may block.
pub fn add(inotify: &OwnedFd, path: &Path) -> Option<i32> {
    let flags = WatchFlags::OPEN | WatchFlags::ACCESS | WatchFlags::ONLYDIR;
    inotify::add_watch(inotify, path, flags | WatchFlags::DONT_FOLLOW).ok()
}

impl Watches {
    /// Without this, it makes none.
    pub fn within_quota() -> Self {
        let quota = |path| std::fs::read_to_string(path).ok()?.trim().parse::<usize>().ok();
        let shares = QUOTAS.into_iter().filter_map(quota).map(|it| it / SHARES_OF_THE_QUOTA);
        Self { allowed: shares.fold(MOST_WATCHES, usize::min), ..Self::default() }
    }

    pub fn has(&self, id: Id) -> bool {
        matches!(self.by_directory.get(&id), Some(Some(_)))
    }

    pub fn is_full(&self) -> bool {
        self.by_directory.len() >= self.allowed
    }

    pub fn lacks(&self, id: Id) -> bool {
        self.allowed > 0 && !self.refused && !self.by_directory.contains_key(&id)
    }

    /// Sets a watch aside for `id`, if it has none and one can be spared.
    pub fn reserve(&mut self, id: Id) -> Option<Arc<OwnedFd>> {
        if !self.lacks(id) || self.is_full() {
            return None;
        }
        if self.inotify.is_none() {
            let flags = CreateFlags::NONBLOCK | CreateFlags::CLOEXEC;
            self.inotify = inotify::init(flags).ok().map(Arc::new);
            self.refused = self.inotify.is_none();
        }
        self.by_directory.insert(id, None);
        self.inotify.clone()
    }

    pub fn added(&mut self, id: Id, descriptor: i32) {
        self.by_directory.insert(id, Some(descriptor));
        self.by_descriptor.insert(descriptor, id);
        self.most = self.most.max(self.by_descriptor.len());
    }

    /// Whether it is time to remove those off the predicted way.
    pub fn has_many(&self) -> bool {
        self.by_directory.len() > self.allowed / 4
    }

    pub fn keep_only(&mut self, is_wanted: impl Fn(Id) -> bool) {
        self.by_directory.retain(|id, _| is_wanted(*id));
        self.opened_by_command.retain(|id| is_wanted(*id));
        let Some(inotify) = &self.inotify else { return };
        for (descriptor, _) in self.by_descriptor.extract_if(|_, id| !is_wanted(*id)) {
            // It fails only if the directory, and the watch with it, is gone.
            let _ = inotify::remove_watch(inotify, descriptor);
        }
    }

    pub fn clear(&mut self) {
        self.keep_only(|_| false);
        self.own_opens.clear();
        self.own_files.clear();
    }

    pub fn expect_own(&mut self, open: &OwnOpen) {
        match open {
            OwnOpen::Directory { id, most } => drop(self.own_opens.insert(*id, *most)),
            OwnOpen::File(name) => drop(self.own_files.insert(name.clone())),
        }
    }

    /// It is over, and its events have been read.
    pub fn end_own(&mut self, open: &OwnOpen) {
        match open {
            OwnOpen::Directory { id, .. } => drop(self.own_opens.remove(id)),
            OwnOpen::File(name) => drop(self.own_files.remove(name)),
        }
    }

    /// The events since the last call. It never blocks.
    pub fn read(&mut self, tree: &mut Tree) -> Vec<Event> {
        let Some(inotify) = self.inotify.clone() else { return Vec::new() };
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut reader = inotify::Reader::new(&*inotify, &mut buffer);
        let mut events = Vec::new();
        while let Ok(event) = reader.next() {
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
            events.extend(self.interpret(event.wd(), event.events(), name, tree));
        }
        events
    }

    fn interpret(
        &mut self,
        descriptor: i32,
        flags: ReadFlags,
        name: Option<&OsStr>,
        tree: &mut Tree,
    ) -> Option<Event> {
        let watched = *self.by_descriptor.get(&descriptor)?;
        let is_open = flags.contains(ReadFlags::OPEN);
        if !flags.contains(ReadFlags::ISDIR) {
            let file = Name { directory: watched, name: name.filter(|_| is_open)?.into() };
            let is_own = self.own_files.remove(&file);
            return (!is_own).then_some(Event::FileOpened { file, was_missed: false });
        }
        let id = match name {
            Some(name) => tree.child(watched, name),
            // The parent's watch tells of the same thing.
            None if tree[watched].parent.is_some_and(|parent| self.has(parent)) => return None,
            None => watched,
        };
        if !is_open {
            return self.opened_by_command.remove(&id).then_some(Event::Listed(id));
        }
        if let Some(count @ 1..) = self.own_opens.get_mut(&id) {
            *count -= 1;
            self.opened_by_command.remove(&id);
            return None;
        }
        self.opened_by_command.insert(id);
        Some(Event::Opened(id))
    }
}
