//! Fetching the paths that feeds name, under the same earned lead as a walk.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::calls::{Cost, Family, Root};
use super::credit::{Account, Price};
use super::parents::{Next, Parents};
use super::reader::{FIRST_LEAD, SHORTEST_LEAD};
use super::task::{Means, SharedFile, Task};
use super::{Fetcher, Job, MOST_REQUESTS_PER_FILE};
use crate::prefetch::Options;
use crate::prefetch::open_ahead::{LONGEST_LIFE, Look};
use crate::prefetch::predict::Pace;
use crate::prefetch::predict::feed::{Feed, Need};
use crate::prefetch::tree::{Id, ROOT, Tree};
use crate::prefetch::watch::Name;
use crate::prefetch::watch::inotify::OwnOpen;

/// The directories of this many of the last files given out keep their watches.
const DIRECTORIES_REMEMBERED: usize = 512;
const MOST_LARGE_FILES: usize = 16;
/// On FUSE each open may drop what has been read, so a large file stays open between its parts.
const BETWEEN_RANGES: Duration = Duration::from_secs(2);
/// A directory takes a lookup, and a question whether it may be entered.
const REQUESTS_TO_PASS: f64 = 2.0;

/// How the command used a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    LookedUp,
    Opened,
    /// It opened it, and had no use of our work.
    Missed,
}

pub struct Feeds {
    all: Vec<Box<dyn Feed>>,
    /// Only on NFS.
    parents: Option<Parents>,
    pace: Pace,
    price: Price,
    paid_for_parents: f64,
    pub directories: VecDeque<Id>,
    /// Those among them that may still lack a watch.
    pub unwatched: Vec<Id>,
    /// Those that are read in parts, with the time of the last. The oldest comes first.
    large_files: VecDeque<(PathBuf, SharedFile, Instant)>,
    pub to_close: Vec<SharedFile>,
}

impl Feeds {
    pub fn new(all: Vec<Box<dyn Feed>>, root: &Root) -> Self {
        let (pace, price) = (Pace::new(FIRST_LEAD), Price::guessed(MOST_REQUESTS_PER_FILE.into()));
        Self {
            all,
            parents: (root.family == Family::Nfs).then(|| Parents::new(root.may_list())),
            pace,
            price,
            paid_for_parents: 0.0,
            directories: VecDeque::new(),
            unwatched: Vec::new(),
            large_files: VecDeque::new(),
            to_close: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn replace_walk(&self) -> bool {
        self.all.iter().any(|feed| feed.replaces_walk())
    }

    /// The next path to fetch, or else the task that must come before it.
    fn next(&mut self, lead: usize, can_pay: bool) -> Option<Next> {
        loop {
            let released =
                self.parents.as_mut().filter(|_| can_pay).and_then(Parents::next_released);
            let mut feeds = self.all.iter_mut().filter(|it| can_pay || !it.replaces_walk());
            let wanted = released.or_else(|| feeds.find_map(|feed| feed.next(lead)))?;
            let is_range = matches!(wanted.need, Need::Range { .. });
            let Some(parents) = self.parents.as_mut().filter(|_| !is_range) else {
                return Some(Next::Path(wanted));
            };
            if let Some(next) = parents.admit(wanted) {
                return Some(next);
            }
        }
    }

    /// A path's price includes its directories, so that its use pays those back too.
    pub fn paid(&mut self, requests: f64) {
        self.price.paid(requests + std::mem::take(&mut self.paid_for_parents));
    }

    fn large_file(&mut self, path: &Path) -> SharedFile {
        let known = self.large_files.iter().position(|(it, ..)| it == path);
        let file = known.and_then(|at| self.large_files.remove(at)).map(|(_, file, _)| file);
        if self.large_files.len() == MOST_LARGE_FILES {
            self.to_close.extend(self.large_files.pop_front().map(|(_, file, _)| file));
        }
        let file = file.unwrap_or_default();
        self.large_files.push_back((path.into(), file.clone(), Instant::now()));
        file
    }

    pub fn let_go(&mut self, family: Family) {
        let is_done = |at: Instant| family != Family::Other || at.elapsed() > BETWEEN_RANGES;
        let done = self.large_files.iter().take_while(|(.., at)| is_done(*at)).count();
        self.to_close.extend(self.large_files.drain(..done).map(|(_, file, _)| file));
    }

    pub fn sampled(&mut self, processes: &[u32]) {
        self.all.iter_mut().for_each(|feed| feed.sampled(processes));
    }
}

impl Fetcher {
    pub fn path_used(&mut self, path: &Path, how: Use) {
        let tell = |feed: &mut Box<dyn Feed>| match how {
            Use::LookedUp => feed.looked_up(path),
            Use::Opened | Use::Missed => feed.reached(path),
        };
        let used: usize = self.feeds.all.iter_mut().map(tell).sum();
        // After a pause, as between a loader's batches, all that follow would be missed too.
        if how == Use::Missed
            && used > 0
            && self.shelf().is_some()
            && let Some(given_before) = Instant::now().checked_sub(LONGEST_LIFE)
        {
            self.feeds.all.iter_mut().for_each(|feed| feed.expired(given_before));
        }
        let was_held = used > 0 && self.feeds.parents.as_mut().is_some_and(|it| it.give_up(path));
        let was_missed = how == Use::Missed || was_held;
        self.feeds.pace.advance(used.max(usize::from(was_missed)));
        let each = self.feeds.price.requests;
        let spared = used.saturating_sub(was_missed.into()) as f64;
        self.credit.used(Account::Feeds, each * spared, self.file_price.repeated());
        if was_missed || used == 0 {
            self.credit.earn(Account::Feeds, if was_missed { each } else { 0.5 });
        }
    }

    pub(super) fn parent_passed(&mut self, path: PathBuf, unlisted_bytes: Option<u64>, cost: Cost) {
        self.credit.spend(Account::Feeds, f64::from(cost.waits) - REQUESTS_TO_PASS);
        self.feeds.paid_for_parents += f64::from(cost.waits);
        if let Some(parents) = &mut self.feeds.parents {
            parents.passed(path, unlisted_bytes);
        }
    }

    pub(super) fn next_for_feeds(&mut self, tree: &mut Tree) -> Option<Job> {
        let is_full = self.shelf().is_some_and(|shelf| shelf.room() == 0);
        let can_pay = self.credit.left(Account::Feeds) > 0.0 && !is_full;
        let lead = self.feeds.pace.lead(SHORTEST_LEAD, self.freshness.lead);
        let each = self.feeds.price.requests;
        let wanted = match self.feeds.next(lead, can_pay)? {
            Next::Path(wanted) => wanted,
            Next::Parent(task) => {
                self.credit.spend(Account::Feeds, REQUESTS_TO_PASS);
                return Some(Job::free(ROOT, task));
            }
        };
        let path = wanted.path;
        let task = match wanted.need {
            Need::Range { offset, bytes } => {
                let file = self.feeds.large_file(&path);
                return Some(Job::free(ROOT, Task::ReadRange { path, file, offset, bytes }));
            }
            Need::Lookup => Task::Lookup(path.clone()),
            Need::Open => {
                let usual = if self.counts.data_not_kept { 0 } else { Options::SMALL_FILE_BYTES };
                let read_up_to = self.means.as_ref().map_or(usual, |it| it.read_up_to);
                let look = if self.family == Family::Nfs { Look::Cached } else { Look::Fresh };
                let means = Means { shelf: self.shelf().cloned(), read_up_to, look };
                Task::Prepare { path: path.clone(), means, may_be_directory: true }
            }
        };
        let file = if self.sees_every_open { None } else { Name::of(&path, tree) };
        if let Some(Name { directory, .. }) = file {
            let feeds = &mut self.feeds;
            if feeds.directories.len() == DIRECTORIES_REMEMBERED {
                feeds.directories.pop_front();
            }
            feeds.directories.push_back(directory);
            feeds.unwatched.push(directory);
        }
        let opens = file.filter(|_| wanted.need == Need::Open).map(OwnOpen::File);
        Some(Job { opens, ..self.job(ROOT, task, Account::Feeds, each) })
    }
}
