//! One thread's piece of work, and what came of it. Paths are from the root.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::calls::{Cost, Entry, Family, File, Listed, Opened, Root};
use crate::prefetch::open_ahead::{Kept, Look, Shelf};
use crate::prefetch::watch::inotify;
use crate::prefetch::watch::waits::Extended;

/// A call may sleep for a lock, so one that the cache serves gets this many tries to show it.
const TRIES_FOR_A_HIT: usize = 3;

/// Opened by the first task that reads a part of it.
pub type SharedFile = Arc<OnceLock<Option<File>>>;

pub enum Task {
    /// Open a directory, and list the piece that begins at `from`.
    Open {
        path: PathBuf,
        from: u64,
    },
    List {
        opened: Arc<Opened>,
        start_read_ahead: bool,
    },
    Stat(Batch),
    /// Make a file ready for the command's open. If it `may_be_directory`, that is listed.
    Prepare {
        path: PathBuf,
        means: Means,
        may_be_directory: bool,
    },
    /// Look a directory up, and ask whether it may be entered.
    Enter(PathBuf),
    /// List a directory for the attributes that this brings.
    Survey {
        path: PathBuf,
        most_entries: u64,
    },
    ShelveDirectory {
        path: PathBuf,
        shelf: Arc<Shelf>,
    },
    ReadRange {
        path: PathBuf,
        file: SharedFile,
        offset: u64,
        bytes: u64,
    },
    Watch {
        inotify: Arc<OwnedFd>,
        path: PathBuf,
    },
    /// Fetch the attributes of one path.
    Lookup(PathBuf),
    /// The same for a directory that has been listed since.
    Refresh(PathBuf),
    /// See whether a name fetched earlier now costs a good part of `latency` again.
    Check {
        path: PathBuf,
        name: Box<OsStr>,
        latency: Duration,
        /// How far ahead we are in that directory, if the command is about to get to the name.
        ahead: Option<usize>,
    },
    /// List a directory or read a file once more, as the command will. The first time `took` this.
    Repeat {
        path: PathBuf,
        is_directory: bool,
        took: Duration,
    },
    /// See whether the cache keeps the answer to a question.
    Try {
        path: PathBuf,
        question: Extended,
    },
}

/// Entries of one directory whose attributes are to be fetched.
pub struct Batch {
    pub path: PathBuf,
    pub opened: Option<Arc<Opened>>,
    pub entries: Vec<Entry>,
    pub questions: Vec<Extended>,
    /// Ask about the first entry twice, to see whether the cache keeps it.
    pub retest: Option<Retest>,
}

/// How a file is made ready.
#[derive(Clone)]
pub struct Means {
    pub shelf: Option<Arc<Shelf>>,
    /// The largest file that is read.
    pub read_up_to: u64,
    pub look: Look,
}

/// Which entry of a directory is asked about twice.
#[derive(Clone, Copy, PartialEq)]
pub enum Retest {
    /// The command may have just asked about it. Where a hit is a request too, both of our calls
    /// then cost the same, as they do with no cache.
    Next,
    /// One that the command will come to last.
    Last,
}

pub enum Outcome {
    Listed {
        opened: Option<Arc<Opened>>,
        piece: Listed,
    },
    Fetched {
        batch: Batch,
        kept: Option<(bool, Retest)>,
    },
    /// `bytes` is absent if nothing was read.
    Prepared {
        path: PathBuf,
        bytes: Option<u64>,
    },
    ReadRange {
        is_first: bool,
        bytes: Option<u64>,
    },
    /// A directory was entered or surveyed.
    Passed {
        path: PathBuf,
        unlisted_bytes: Option<u64>,
    },
    Watched(Option<i32>),
    Checked {
        expired: bool,
        ahead: Option<usize>,
    },
    /// `share` is the part of the first time's cost that no cache spares the command.
    Repeated {
        is_directory: bool,
        share: f64,
        lost_data: bool,
    },
    Tried {
        question: Extended,
        is_kept: bool,
    },
    Done,
}

impl Task {
    /// The steps to the directory that it lists, or asks about the entries of.
    pub fn depth(&self) -> usize {
        match self {
            Self::Open { path, .. } | Self::Stat(Batch { path, .. }) => path.iter().count(),
            _ => 0,
        }
    }

    pub fn run(self, root: &Root) -> (Outcome, Cost) {
        match self {
            Self::Open { path, from } => Cost::of(1, || open_and_list(root, path, from)),
            Self::List { opened, start_read_ahead } => {
                if start_read_ahead {
                    opened.start_read_ahead();
                }
                Cost::of(1, || Outcome::Listed { piece: root.list(&opened), opened: Some(opened) })
            }
            Self::Stat(batch) => batch.fetch(root),
            Self::Prepare { path, means, may_be_directory } => Cost::of(1, || {
                let bytes = if may_be_directory && root.seems_directory(&path, means.look) {
                    list_all(root, &path);
                    means.shelf.inspect(|shelf| _ = shelf.keep_open_directory(&path));
                    None
                } else {
                    means.prepare(root, &path)
                };
                Outcome::Prepared { path, bytes }
            }),
            Self::Enter(path) => {
                Cost::of(1, || Outcome::Passed { unlisted_bytes: root.enter(&path), path })
            }
            // Its replies are too large for their time to be the server's latency.
            Self::Survey { path, most_entries } => Cost::of(0, || {
                root.survey(&path, most_entries);
                Outcome::Passed { path, unlisted_bytes: None }
            }),
            Self::ShelveDirectory { path, shelf } => Cost::of(1, || {
                shelf.keep_open_directory(&path);
                Outcome::Done
            }),
            // Its time says nothing of the server's latency.
            Self::ReadRange { path, file, offset, bytes } => Cost::of(0, || {
                let mut is_first = false;
                let open =
                    || root.open_file(&path, u64::MAX, Look::Fresh).inspect(|_| is_first = true);
                let file = file.get_or_init(open).as_ref();
                Outcome::ReadRange {
                    is_first,
                    bytes: file.and_then(|it| it.read_range(offset, bytes)),
                }
            }),
            Self::Watch { inotify, path } => {
                (Outcome::Watched(inotify::add(&inotify, &root.absolute(&path))), Cost::default())
            }
            Self::Lookup(path) => Cost::of(1, || {
                root.kind(&path);
                Outcome::Done
            }),
            Self::Refresh(path) => Cost::of(1, || {
                root.refresh_directory(&path);
                Outcome::Done
            }),
            Self::Check { path, name, latency, ahead } => {
                let expired = root.cost_of(&path, &name).is_some_and(|c| c.is_miss(latency));
                (Outcome::Checked { expired, ahead }, Cost::default())
            }
            Self::Repeat { path, is_directory, took } => {
                let (outcome, cost) = repeat(root, &path, is_directory, took);
                // A slow one may end all listing, so it must not be slow by chance.
                let is_doubtful = is_directory && root.family == Family::Nfs && cost.waits > 0;
                if is_doubtful { repeat(root, &path, is_directory, took) } else { (outcome, cost) }
            }
            Self::Try { path, question } => Cost::of(0, || {
                let is_hit = |_| root.has_cached(&path, &question);
                Outcome::Tried { is_kept: (0..TRIES_FOR_A_HIT).any(is_hit), question }
            }),
        }
    }
}

impl Batch {
    /// Drops the entries that have no attributes.
    fn fetch(mut self, root: &Root) -> (Outcome, Cost) {
        let ((), cost) = Cost::of(self.entries.len() * (1 + self.questions.len()), || {
            self.entries.retain_mut(|entry| {
                let name = &*entry.key.name;
                let kind = root.stat_entry(&self.path, self.opened.as_deref(), name);
                for question in
                    self.questions.iter().filter(|it| kind.is_some_and(|kind| it.applies_to(kind)))
                {
                    root.ask(&self.path.join(name), question);
                }
                kind.map(|kind| entry.kind = kind).is_some()
            });
        });
        // Each call makes one request at most; further sleeps were for locks.
        let cost = Cost { waits: cost.waits.min(cost.calls), ..cost };
        let kept = self.retest.filter(|_| cost.waits > 0).and_then(|retest| {
            let again = root.cost_of(&self.path, &self.entries.first()?.key.name)?;
            Some((!again.is_miss(cost.elapsed / cost.waits), retest))
        });
        (Outcome::Fetched { batch: self, kept }, cost)
    }
}

impl Means {
    fn prepare(&self, root: &Root, path: &Path) -> Option<u64> {
        let read_up_to = if root.may_read() { self.read_up_to } else { 0 };
        let Some(shelf) = &self.shelf else {
            let file = root.open_file(path, read_up_to, self.look)?;
            return file.read().inspect(|_| root.refresh(&file));
        };
        match shelf.keep_file(path, read_up_to, self.look) {
            Kept::Shelved { bytes_read: bytes @ 1.. } => Some(bytes),
            _ => None,
        }
    }
}

fn open_and_list(root: &Root, path: PathBuf, from: u64) -> Outcome {
    let mut opened = root.open_directory(path);
    let skipped_for_atime = opened.take_if(|opened| root.must_skip(opened)).is_some();
    let piece = opened.as_ref().map(|opened| root.list_from(opened, from)).unwrap_or_default();
    Outcome::Listed { opened, piece: Listed { skipped_for_atime, ..piece } }
}

fn list_all(root: &Root, path: &Path) {
    if let Some(opened) = root.open_directory(path.into()).filter(|it| !root.must_skip(it)) {
        while root.list(&opened).rest.is_some() {}
    }
}

fn repeat(root: &Root, path: &Path, is_directory: bool, took: Duration) -> (Outcome, Cost) {
    let (lost_data, cost) = Cost::of(1, || {
        if is_directory {
            list_all(root, path);
            return false;
        }
        let Some(file) = root.open_file(path, u64::MAX, Look::Fresh) else { return false };
        let waited = Cost::of(1, || file.read()).1.waits > 0;
        root.refresh(&file);
        waited
    });
    let share = if cost.waits == 0 { 0.0 } else { cost.elapsed.div_duration_f64(took).min(1.0) };
    (Outcome::Repeated { is_directory, share, lost_data }, cost)
}
