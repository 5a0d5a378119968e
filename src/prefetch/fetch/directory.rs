//! The entries of one directory near the command, and what has been done for each.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::sync::{Arc, Weak};
use std::time::Instant;

use rustix::fs::FileType;

use super::calls::{Entry, Opened};
use crate::prefetch::tree::Order;

/// Names held in memory for one directory; `fts` reads the same number at a time.
const MOST_HELD: usize = 100_000;

pub struct Held {
    pub entry: Entry,
    /// We have fetched its attributes, or are about to.
    pub is_asked: bool,
    /// When we began to make it ready, unless the command has opened it since.
    pub prepared: Option<Instant>,
}

/// The entries in one order, and how far we have got in that.
#[derive(Default)]
pub struct Lane {
    /// The order, and whether subdirectories go last.
    sorted: Option<(Order, bool)>,
    /// Indices into the entries.
    pub sequence: Vec<usize>,
    /// Each entry's place in `sequence`.
    pub ranks: Vec<usize>,
    pub next: usize,
    /// The command is known to have got this far.
    pub reached: usize,
}

pub struct Directory {
    /// As listed.
    pub entries: Vec<Held>,
    by_name: HashMap<Box<OsStr>, usize>,
    /// How many came before them, and have been forgotten.
    forgotten: usize,
    /// Where the listing goes on, unless it has ended.
    pub rest: Option<u64>,
    pub is_listing: bool,
    pub listing_waited: bool,
    pub reads_ahead: bool,
    /// It stays open only as long as tasks use it.
    pub opened: Weak<Opened>,
    /// But one that is listed in part stays so until all work stops.
    pub unfinished: Option<Arc<Opened>>,
    pub stats: Lane,
    pub reads: Lane,
    /// Times that the command was seen to wait for the attributes of an entry.
    pub misses: u32,
    pub in_flight: usize,
    pub last_predicted: Instant,
}

impl Lane {
    pub fn arrange(&mut self, entries: &[Held], order: Order, files_first: bool) {
        let is_same = self.sorted.replace((order, files_first)) == Some((order, files_first));
        let known = self.sequence.len();
        if is_same && known == entries.len() {
            return;
        }
        self.sequence.extend(known..entries.len());
        self.ranks.extend(known..entries.len());
        if is_same && order == Order::Listing && !files_first {
            return;
        }
        let goes_last = |entry: &Entry| files_first && entry.kind == FileType::Directory;
        self.sequence.sort_by(|a, b| {
            let (a, b) = (&entries[*a].entry, &entries[*b].entry);
            goes_last(a).cmp(&goes_last(b)).then_with(|| order.compare(&a.key, &b.key))
        });
        self.sequence.iter().enumerate().for_each(|(rank, index)| self.ranks[*index] = rank);
        (self.next, self.reached) = (0, 0);
    }
}

impl Directory {
    pub fn unlisted() -> Self {
        Self {
            entries: Vec::new(),
            by_name: HashMap::new(),
            forgotten: 0,
            rest: Some(0),
            is_listing: false,
            listing_waited: false,
            reads_ahead: false,
            opened: Weak::new(),
            unfinished: None,
            stats: Lane::default(),
            reads: Lane::default(),
            misses: 0,
            in_flight: 0,
            last_predicted: Instant::now(),
        }
    }

    pub fn listed(&self) -> usize {
        self.forgotten + self.entries.len()
    }

    pub fn is_larger_than(&self, limit: Option<usize>) -> bool {
        limit.is_some_and(|most| self.listed() > most)
    }

    /// Whether all are here that can be held at once, so that they can be sorted.
    pub fn is_whole(&self) -> bool {
        self.rest.is_none() || self.entries.len() >= MOST_HELD
    }

    pub fn index_of(&self, name: &OsStr) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    pub fn add(&mut self, mut entry: Entry) -> &Entry {
        let index = self.entries.len();
        entry.key.position = self.listed();
        self.by_name.insert(entry.key.name.clone(), index);
        self.entries.push(Held { entry, is_asked: false, prepared: None });
        &self.entries[index].entry
    }

    /// Makes room for the next entries of a very large directory.
    pub fn forget_entries(&mut self) {
        self.forgotten = self.listed();
        self.entries.clear();
        self.by_name.clear();
        (self.stats, self.reads) = Default::default();
    }

    /// How many entries have yet to be asked about, at most.
    pub fn unasked(&self) -> usize {
        self.entries.len().saturating_sub(self.stats.next)
    }

    /// Takes the next entries to ask about.
    pub fn take_unasked(&mut self, count: usize) -> Vec<Entry> {
        let mut taken = Vec::new();
        while taken.len() < count
            && let Some(index) = self.stats.sequence.get(self.stats.next)
        {
            self.stats.next += 1;
            taken.extend(self.entries[*index].take());
        }
        taken
    }

    pub fn take_last_unasked(&mut self) -> Option<Entry> {
        self.stats.sequence.iter().rev().find_map(|index| self.entries[*index].take())
    }

    pub fn ask_again(&mut self) {
        self.entries.iter_mut().for_each(|held| held.is_asked = false);
        self.stats.next = self.stats.reached;
    }
}

impl Held {
    fn take(&mut self) -> Option<Entry> {
        (!std::mem::replace(&mut self.is_asked, true)).then(|| self.entry.clone())
    }
}
