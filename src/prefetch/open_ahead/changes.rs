//! What has changed on this machine since it was opened ahead.
//!
//! Each shelved file is watched with inotify, and so is each directory above it. The kernel queues
//! an event before the changing call returns, by whatever name, process or interface it was made.
//! So if no event waits when the command asks, no finished change can have been missed.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

const OF_ANYTHING: WatchFlags =
    WatchFlags::ATTRIB.union(WatchFlags::MOVE_SELF).union(WatchFlags::DELETE_SELF);
pub const OF_FILE: WatchFlags =
    OF_ANYTHING.union(WatchFlags::MODIFY).union(WatchFlags::CLOSE_WRITE);
pub const OF_DIRECTORY: WatchFlags = OF_ANYTHING
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);
/// Stands for a directory that we may pass through but not watch. Its neighbours' watches tell.
pub const UNWATCHABLE: i32 = -1;
const REMOVALS_REMEMBERED: usize = 2048;

pub enum Change {
    /// Of this path, and so of all below it.
    Tree(PathBuf),
    /// Of the names in this directory.
    Listing(PathBuf),
}

/// Paths here are absolute.
pub struct Changes {
    pub inotify: Arc<OwnedFd>,
    mount_table: File,
    by_path: BTreeMap<OsString, i32>,
    by_watch: HashMap<i32, Vec<PathBuf>>,
    /// Adding a watch may block, so it is done with no lock, and may return one that we then remove.
    removed: VecDeque<i32>,
}

impl Changes {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            inotify: Arc::new(inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)?),
            mount_table: File::open("/proc/self/mountinfo")?,
            by_path: BTreeMap::new(),
            by_watch: HashMap::new(),
            removed: VecDeque::new(),
        })
    }

    pub fn watches(&self) -> usize {
        self.by_path.len()
    }

    pub fn is_watched(&self, path: &Path) -> bool {
        self.by_path.contains_key(path.as_os_str())
    }

    /// Returns whether the watch is still in place.
    pub fn add(&mut self, path: &Path, watch: i32) -> bool {
        if self.by_path.get(path.as_os_str()) == Some(&watch) {
            return true;
        }
        if !self.by_watch.contains_key(&watch) && self.removed.contains(&watch) {
            return false;
        }
        self.forget(path.as_os_str());
        self.by_path.insert(path.into(), watch);
        self.by_watch.entry(watch).or_default().push(path.into());
        true
    }

    /// Removes a watch that was added in vain.
    pub fn remove_if_unused(&mut self, watch: i32) {
        if self.by_watch.get(&watch).is_none_or(Vec::is_empty) && watch != UNWATCHABLE {
            self.by_watch.remove(&watch);
            _ = inotify::remove_watch(&*self.inotify, watch);
            self.removed.truncate(REMOVALS_REMEMBERED);
            self.removed.push_front(watch);
        }
    }

    fn forget(&mut self, path: &OsStr) {
        if let Some(watch) = self.by_path.remove(path) {
            self.by_watch.entry(watch).or_default().retain(|it| it != path);
            self.remove_if_unused(watch);
        }
    }

    pub fn keep_only(&mut self, is_wanted: impl Fn(&Path) -> bool) {
        let idle = self.by_path.keys().filter(|path| !is_wanted(Path::new(path)));
        idle.cloned().collect::<Vec<_>>().iter().for_each(|path| self.forget(path));
    }

    /// The changes since the last call. It never blocks.
    pub fn read(&mut self) -> Vec<Change> {
        let everything = || Change::Tree("/".into());
        let inotify = Arc::clone(&self.inotify);
        let mut sources =
            [PollFd::new(&inotify, PollFlags::IN), PollFd::new(&self.mount_table, PollFlags::PRI)];
        let has_failed = rustix::event::poll(&mut sources, Some(&Timespec::default())).is_err();
        let [has_events, has_mounted] = sources.map(|source| !source.revents().is_empty());
        let mut changes = Vec::from_iter((has_failed || has_mounted).then(everything));
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&*inotify, &mut buffer);
        while has_events && let Ok(event) = reader.next() {
            changes.extend(event.events().contains(ReadFlags::QUEUE_OVERFLOW).then(everything));
            for path in self.by_watch.get(&event.wd()).into_iter().flatten() {
                let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                changes.push(Change::Tree(name.map_or_else(|| path.clone(), |it| path.join(it))));
                changes.extend(name.map(|_| Change::Listing(path.clone())));
            }
        }
        for change in &changes {
            if let Change::Tree(top) = change {
                // The path may now lead to another inode.
                let paths: Vec<_> = at_or_below(&self.by_path, top).cloned().collect();
                paths.iter().for_each(|path| self.forget(path));
            }
        }
        changes
    }
}

pub fn at_or_below<'m, T>(
    map: &'m BTreeMap<OsString, T>,
    top: &Path,
) -> impl Iterator<Item = &'m OsString> + use<'m, T> {
    let prefix = top.join("").into_os_string();
    let itself = map.get_key_value(top.as_os_str()).map(|(path, _)| path);
    let below = map.range(prefix.clone()..).map(|(path, _)| path);
    itself
        .into_iter()
        .chain(below.take_while(move |it| it.as_bytes().starts_with(prefix.as_bytes())))
}
