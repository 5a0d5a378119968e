//! The descriptors that are ready for the command, or are being opened.
//!
//! `filling` puts them here, `taking` gives them out, and `yielding` gets them out of the way.

mod filling;
mod taking;
mod yielding;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::fs::OFlags;
use rustix::process::{Resource, getrlimit};

use super::Look;
use super::caller::Caller;
use super::changes::{Change, Changes, at_or_below};
use super::held::{self, Background, Held, Ledger};
use crate::results::OpenedAhead;
pub use filling::Kept;

/// From the start of an open. Another machine's change within this time may be missed.
pub const LONGEST_LIFE: Duration = Duration::from_secs(1);
const MOST_SLOTS: usize = 512;
const MOST_BYTES: u64 = 64 << 20;
const MOST_WATCHES: usize = 1536;
/// Our copy outlasts the command's, so that the last close, which waits for the server, is ours.
const LINGER: Duration = Duration::from_millis(200);
const MOST_LINGERING: usize = 32;
const TIDY_EVERY: Duration = Duration::from_millis(50);
/// How long a name stays closed to us if its remover neither calls again nor ends.
const LONGEST_REMOVAL: Duration = Duration::from_secs(10);

pub struct Shelf {
    root: PathBuf,
    mount_id: u64,
    most_slots: usize,
    ledger: Arc<Ledger>,
    state: Mutex<State>,
}

/// Paths here are absolute.
struct State {
    slots: BTreeMap<OsString, Slot>,
    /// Paths that were seen to lead to a slot through symbolic links, and when.
    detours: HashMap<PathBuf, Instant>,
    bytes: u64,
    /// How often a file was not cached after we had read it. `None` once one was.
    reads_lost: Option<u32>,
    /// Files modified at this time or later are not read: see [`Shelf::yield_twins`].
    read_only_before: i64,
    next_ticket: u64,
    changes: Changes,
    background: Background,
    lingering: VecDeque<(Instant, Arc<Held>)>,
    may_linger: bool,
    /// The lasting flags with which the command opens files and directories, once seen.
    file_flags: Option<OFlags>,
    directory_flags: Option<OFlags>,
    times_reopened: u32,
    /// The names that each thread may be removing now.
    removals: HashMap<u32, (Instant, Vec<OsString>)>,
    times_in_the_way: u32,
    is_closed: bool,
    counts: OpenedAhead,
}

struct Slot {
    ticket: u64,
    began: Instant,
    wish: Wish,
    flags: OFlags,
    bytes: u64,
    /// When the file was modified, if we read it.
    modified: Option<i64>,
    /// `None` while it is being opened.
    ready: Option<Held>,
    settled: Arc<Condvar>,
}

#[derive(Clone, Copy, PartialEq)]
enum Wish {
    File { read_up_to: u64, look: Look },
    Directory,
}

impl Shelf {
    pub(super) fn new(root: &Path, mount_id: u64) -> io::Result<Arc<Self>> {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let state = State {
            slots: BTreeMap::new(),
            detours: HashMap::new(),
            bytes: 0,
            reads_lost: Some(0),
            read_only_before: i64::MAX,
            next_ticket: 0,
            changes: Changes::new()?,
            background: Background::new(),
            lingering: VecDeque::new(),
            may_linger: true,
            file_flags: None,
            directory_flags: None,
            times_reopened: 0,
            removals: HashMap::new(),
            times_in_the_way: 0,
            is_closed: false,
            counts: OpenedAhead::default(),
        };
        let shelf = Arc::new(Self {
            root: root.into(),
            mount_id,
            most_slots: (descriptors / 4).min(MOST_SLOTS as u64) as usize,
            ledger: Arc::default(),
            state: Mutex::new(state),
        });
        let tidied = Arc::clone(&shelf);
        let is_tidied = held::spawn(move || {
            loop {
                std::thread::sleep(TIDY_EVERY);
                tidied.lock().tidy();
            }
        });
        if is_tidied { Ok(shelf) } else { Err(io::ErrorKind::OutOfMemory.into()) }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        self.root.components().chain(path.components()).collect()
    }

    /// How many more it would take now.
    pub fn room(&self) -> usize {
        self.room_in(&self.lock())
    }

    fn room_in(&self, state: &State) -> usize {
        if state.is_closed || state.bytes >= MOST_BYTES {
            return 0;
        }
        let descriptors = (self.most_slots * 3 / 2).saturating_sub(self.ledger.count());
        let watches = MOST_WATCHES.saturating_sub(state.changes.watches());
        self.most_slots.saturating_sub(state.slots.len()).min(descriptors).min(watches)
    }

    pub fn counts(&self) -> OpenedAhead {
        self.lock().counts.clone()
    }
}

impl State {
    fn remove(&mut self, path: &OsStr) -> Option<Slot> {
        let slot = self.slots.remove(path)?;
        self.bytes -= slot.bytes;
        slot.settled.notify_all();
        Some(slot)
    }

    /// An opening that is under way finds its slot gone, and closes its descriptor itself.
    fn discard(&mut self, path: &OsStr) {
        if let Some(held) = self.remove(path).and_then(|slot| slot.ready) {
            self.counts.wasted += 1;
            self.background.close(held);
        }
    }

    fn discard_if(&mut self, is_unwanted: impl Fn(&Slot) -> bool) {
        let unwanted = self.slots.iter().filter(|(_, slot)| is_unwanted(slot));
        let paths: Vec<_> = unwanted.map(|(path, _)| path.clone()).collect();
        paths.iter().for_each(|path| self.discard(path));
    }

    fn discard_changed(&mut self) {
        for change in self.changes.read() {
            let paths = match change {
                Change::Tree(top) => at_or_below(&self.slots, &top).cloned().collect(),
                Change::Listing(directory) => vec![directory.into_os_string()],
            };
            paths.iter().for_each(|path| self.discard(path));
        }
    }

    fn close_lingering(&mut self, count: usize) {
        self.lingering.drain(..count).for_each(|(_, held)| self.background.close(held));
    }

    fn tidy(&mut self) {
        self.discard_changed();
        self.discard_if(|slot| slot.began.elapsed() >= LONGEST_LIFE);
        self.detours.retain(|_, seen| seen.elapsed() < LONGEST_LIFE);
        self.close_lingering(self.lingering.partition_point(|it| it.0.elapsed() >= LINGER));
        self.changes.keep_only(|path| at_or_below(&self.slots, path).next().is_some());
        self.removals.retain(|thread, (began, _)| {
            began.elapsed() < LONGEST_REMOVAL && Caller(*thread).exists()
        });
    }
}
