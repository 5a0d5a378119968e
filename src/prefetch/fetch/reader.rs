//! Following the command from file to file, and making the next ones ready.
//!
//! Each open is seen by name, so the place is exact. It is kept apart from the walk's, because
//! `rsync` and `find | xargs` read files far behind their own scan.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::time::Instant;

use rustix::fs::FileType;

use super::credit::Account;
use super::directory::Directory;
use super::task::Task;
use super::{Fetcher, Job};
use crate::prefetch::open_ahead::LONGEST_LIFE;
use crate::prefetch::predict::order::Learnt;
use crate::prefetch::predict::{Pace, Pattern};
use crate::prefetch::tree::{Id, Order, Tree};
use crate::prefetch::watch::Name;
use crate::prefetch::watch::inotify::OwnOpen;

/// In files.
pub const FIRST_LEAD: usize = 64;
pub const SHORTEST_LEAD: usize = 8;
/// As many as the shelf holds.
const LONGEST_LEAD: usize = 512;
/// What `--data` reads before the command is seen to open any file.
const FIRST_GUESS: usize = 8;
/// A command that skips more entries than this is not taken to read them in order.
const MOST_SKIPPED: usize = 8;
/// The most files that a directory is taken to hold until it has been listed.
const MOST_GUESSED_FILES: f64 = 16.0;

pub struct Reader {
    /// The file that the command opened last.
    last: Option<Name>,
    /// Whether that followed from the one before.
    is_following: bool,
    order: Learnt,
    by_inode_above: Option<usize>,
    files_first: bool,
    pace: Pace,
    /// The recent mean, of those listed.
    files_in_a_directory: f64,
    /// What comes next, in the command's order. `None` once it is out of date.
    due: Option<VecDeque<Due>>,
    /// The directories that hold those.
    pub directories: Vec<Id>,
}

#[derive(Clone, Copy)]
enum Due {
    Listing(Id),
    Directory(Id),
    /// An index into the directory's entries.
    File(Id, usize),
}

impl Reader {
    pub fn new(pattern: Pattern) -> Self {
        Self {
            last: None,
            is_following: false,
            order: Learnt::new(pattern.read_order),
            by_inode_above: pattern.by_inode_above,
            files_first: pattern.reads_files_first,
            pace: Pace::new(FIRST_LEAD),
            files_in_a_directory: MOST_GUESSED_FILES,
            due: None,
            directories: Vec::new(),
        }
    }

    pub fn is_following(&self) -> bool {
        self.is_following
    }

    pub fn listed(&mut self, entries: usize) {
        let files = (entries as f64).min(MOST_GUESSED_FILES);
        self.files_in_a_directory += (files - self.files_in_a_directory) / 4.0;
    }

    pub fn plan_again(&mut self) {
        self.due = None;
    }

    pub fn forget_directories(&mut self) {
        (self.last, self.is_following, self.due) = (None, false, None);
        self.directories.clear();
    }

    /// Returns whether the order can be known yet.
    fn arrange(&self, directory: &mut Directory) -> bool {
        let is_large = directory.is_larger_than(self.by_inode_above);
        let order = if is_large { Order::Inode } else { self.order.order };
        let needs_all = order != Order::Listing || self.by_inode_above.is_some();
        let is_known = directory.is_whole() || !needs_all && directory.listed() > 0;
        if is_known {
            let files_first = self.files_first && directory.is_whole();
            directory.reads.arrange(&directory.entries, order, files_first);
        }
        is_known
    }

    /// Learns from a move within one directory, and returns whether it went in the expected order.
    fn follows(
        &mut self,
        tree: &Tree,
        (id, directory): (Id, &mut Directory),
        from: Option<usize>,
        to: usize,
    ) -> bool {
        if let Some(from) = from {
            self.order.learn(&directory.entries[from].entry.key, &directory.entries[to].entry.key);
        }
        if !self.arrange(directory) {
            return tree[id].was_opened || from.is_some();
        }
        let lane = &directory.reads;
        let between = from.map_or(0, |from| lane.ranks[from] + 1)..lane.ranks[to];
        let Some(skipped) = lane.sequence.get(between).filter(|it| it.len() <= MOST_SKIPPED) else {
            return false;
        };
        let holds_entries = |index: &usize| {
            let child = tree.find_child(id, &directory.entries[*index].entry.key.name);
            child.is_some_and(|it| tree[it].entries.is_some_and(|count| count > 0))
        };
        self.files_first |= from.is_some() && skipped.iter().any(holds_entries);
        true
    }
}

impl Fetcher {
    pub(super) fn file_opened(&mut self, tree: &Tree, file: &Name, was_missed: bool) {
        let (id, reader) = (file.directory, &mut self.reader);
        if self.means.is_none() || reader.last.as_ref() == Some(file) {
            return;
        }
        let last = reader.last.replace(file.clone());
        if last.as_ref().is_some_and(|it| tree.upwards(it.directory).skip(1).any(|up| up == id)) {
            reader.files_first = false;
        }
        let before = last.filter(|it| it.directory == id);
        let mut was_prepared = false;
        let listed = self.near.get_mut(&id).and_then(|it| Some((it.index_of(&file.name)?, it)));
        reader.is_following = match listed {
            Some((index, directory)) => {
                let from = before.and_then(|it| directory.index_of(&it.name));
                was_prepared = directory.entries[index].prepared.take().is_some();
                reader.follows(tree, (id, directory), from, index) || was_prepared
            }
            None => before.is_some() || tree[id].was_opened,
        };
        reader.pace.advance(1);
        reader.plan_again();
        let price = &self.file_price;
        match was_prepared && !was_missed {
            true => self.credit.used(Account::Files, price.requests, price.repeated()),
            false => self.credit.earn(Account::Files, price.requests),
        }
    }

    /// The listings, directories and files that come next, depth first.
    fn plan_reading(&mut self, tree: &mut Tree) -> VecDeque<Due> {
        self.reader.directories.clear();
        let mut due = VecDeque::new();
        let (mut id, mut after, mut left) = match (&self.reader.last, self.way.first()) {
            (Some(last), _) if self.reader.is_following => {
                let longest = LONGEST_LEAD.min(self.freshness.lead);
                let lead = self.reader.pace.lead(SHORTEST_LEAD, longest);
                (last.directory, Some(last.name.clone()), lead)
            }
            // Plain boost may see no open until the directory has a watch.
            (None, Some(start)) if self.shelf().is_none() && tree[*start].is_start => {
                (*start, None, FIRST_GUESS)
            }
            _ => return due,
        };
        loop {
            let is_through = self.plan_below(tree, id, after.as_deref(), &mut left, &mut due);
            match tree[id].parent.filter(|_| is_through && !tree[id].is_start) {
                Some(parent) => (after, id) = (Some(tree[id].key.name.clone()), parent),
                None => return due,
            }
        }
    }

    /// Plans the rest of `top` and all below, while any lead is `left`. Returns whether it got to
    /// the end.
    fn plan_below(
        &mut self,
        tree: &mut Tree,
        top: Id,
        after: Option<&OsStr>,
        left: &mut usize,
        due: &mut VecDeque<Due>,
    ) -> bool {
        let is_arranged = self.near.get_mut(&top).is_some_and(|it| self.reader.arrange(it));
        let directory = self.near.get(&top).filter(|_| is_arranged);
        let first = directory.and_then(|directory| match after {
            Some(name) => Some(directory.reads.ranks[directory.index_of(name)?] + 1),
            None => Some(0),
        });
        self.reader.directories.push(top);
        let Some(first) = first else {
            due.push_back(Due::Listing(top));
            return false;
        };
        let mut stack = vec![(top, first)];
        while let Some((id, rank)) = stack.pop() {
            if *left == 0 {
                return false;
            }
            let directory = &self.near[&id];
            let Some(&index) = directory.reads.sequence.get(rank) else {
                if directory.rest.is_none() {
                    continue;
                }
                due.extend((!directory.is_whole()).then_some(Due::Listing(id)));
                return false;
            };
            stack.push((id, rank + 1));
            *left -= 1;
            let entry = &directory.entries[index].entry;
            match entry.kind {
                // Its attributes will tell.
                FileType::Unknown
                    if self.attributes.are_wanted && tree[id].holds_mostly_directories() =>
                {
                    return false;
                }
                FileType::RegularFile | FileType::Unknown => due.push_back(Due::File(id, index)),
                FileType::Directory => {
                    let child = tree.child(id, &entry.key.name);
                    self.reader.directories.push(child);
                    if self.near.get_mut(&child).is_some_and(|it| self.reader.arrange(it)) {
                        due.push_back(Due::Directory(child));
                        stack.push((child, 0));
                    } else {
                        due.push_back(Due::Listing(child));
                        *left = left.saturating_sub(self.reader.files_in_a_directory as usize);
                    }
                }
                _ => {}
            }
        }
        true
    }

    pub(super) fn next_for_reader(&mut self, tree: &mut Tree) -> Option<Job> {
        self.means.as_ref()?;
        let mut due = self.reader.due.take().unwrap_or_else(|| self.plan_reading(tree));
        // Credit is left for the files of the directories that are still being listed.
        let (mut job, mut at, mut reserved) = (None, 0, 0.0);
        while job.is_none()
            && let Some(next) = due.get(at)
        {
            job = match *next {
                Due::Listing(id) => {
                    at += 1;
                    reserved += self.reader.files_in_a_directory * self.file_price.requests;
                    job = self.list_for_reader(tree, id);
                    continue;
                }
                // One that it has opened before is not opened again in order to read its files.
                Due::Directory(id) if tree[id].was_opened => None,
                Due::Directory(id) => self.shelve_directory(tree, id),
                Due::File(id, index) if self.is_unprepared(id, index) => {
                    let can_pay = self.credit.left(Account::Files) > reserved;
                    if !can_pay || self.shelf().is_some_and(|shelf| shelf.room() == 0) {
                        reserved = f64::INFINITY;
                        // Listings further on are still worth having by then.
                        due.retain(|it| !matches!(it, Due::File(..)));
                        at = 0;
                        continue;
                    }
                    self.prepare(tree, id, index)
                }
                Due::File(..) => None,
            };
            due.remove(at);
        }
        self.reader.due = Some(due);
        job
    }

    fn list_for_reader(&mut self, tree: &mut Tree, id: Id) -> Option<Job> {
        let is_begun = self.near.contains_key(&id);
        let is_sure = is_begun && tree[id].was_opened && self.reader.is_following;
        (is_sure || self.credit.left(Account::Listings) > 0.0)
            .then(|| self.list(tree, id, false))?
    }

    fn is_unprepared(&self, id: Id, index: usize) -> bool {
        let has_expired = |at: Instant| self.shelf().is_some() && at.elapsed() > LONGEST_LIFE;
        let held = self.near.get(&id).and_then(|directory| directory.entries.get(index));
        held.is_some_and(|held| held.prepared.is_none_or(has_expired))
    }

    fn prepare(&mut self, tree: &Tree, id: Id, index: usize) -> Option<Job> {
        let held = &mut self.near.get_mut(&id)?.entries[index];
        held.prepared = Some(Instant::now());
        let file = Name { directory: id, name: held.entry.key.name.clone() };
        let (path, means) = (file.path(tree), self.means.clone()?);
        let task = Task::Prepare { path, means, may_be_directory: false };
        let job = self.job(id, task, Account::Files, self.file_price.requests);
        Some(Job { opens: Some(OwnOpen::File(file)), ..job })
    }
}
