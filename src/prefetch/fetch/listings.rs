//! Listing the directories on the command's way, and putting them on the shelf.

use std::sync::Arc;
use std::time::Instant;

use rustix::fs::FileType;

use super::calls::{Cost, Family, Listed, Opened, READ_AHEAD_READERS};
use super::credit::Account;
use super::directory::Directory;
use super::task::Task;
use super::{Fetcher, Job};
use crate::prefetch::open_ahead::LONGEST_LIFE;
use crate::prefetch::predict::{Place, Step};
use crate::prefetch::tree::{Id, Tree};
use crate::prefetch::watch::inotify::OwnOpen;

/// Fewer entries than this take too few blocks for read-ahead to pay.
const FEWEST_FOR_READ_AHEAD: usize = 200;
const MOST_READ_AHEADS: usize = 2;
/// If the command pays more than this share of a listing again, no cache keeps listings.
const SHARE_NOT_KEPT: f64 = 0.3;
/// Opening and listing a directory takes the command at least this many requests.
const OWN_REQUESTS: f64 = 2.0;

impl Fetcher {
    /// SMB brings attributes with each listing and keeps no listing, which leaves nothing to gain.
    pub(super) fn is_listing_of_use(&self) -> bool {
        self.listing_price.repeated() < SHARE_NOT_KEPT || self.attributes.are_wanted
    }

    pub(super) fn needs_listing(&self, tree: &Tree, step: &Step) -> bool {
        // A large directory above the command would otherwise be fetched over and over.
        let is_fresh = |fetched| self.freshness.holds(fetched) || step.place == Place::Passed;
        match self.near.get(&step.id) {
            Some(directory) => directory.rest.is_some(),
            None => !tree[step.id].fetched.is_some_and(is_fresh),
        }
    }

    /// `reserved` is the credit to leave for what nearer directories turn out to hold.
    pub(super) fn next_listing(
        &mut self,
        tree: &mut Tree,
        step: &Step,
        reserved: f64,
    ) -> Option<Job> {
        if !self.needs_listing(tree, step) || !self.is_listing_of_use() {
            return None;
        }
        let begun = self.near.get(&step.id);
        if begun.is_some_and(|it| !self.wants_next_piece(it, step)) {
            return None;
        }
        // The command pays as much for the listing itself, and will soon earn it back.
        let is_sure = begun.is_some() && step.place != Place::Ahead && tree[step.id].was_opened;
        let can_pay = self.credit.left(Account::Listings) >= reserved + self.listing_price.requests;
        if can_pay && begun.is_none() {
            tree[step.id].is_touched = step.place != Place::Ahead;
        }
        (is_sure || can_pay).then(|| self.list(tree, step.id, step.distance == 0))?
    }

    fn wants_next_piece(&self, directory: &Directory, step: &Step) -> bool {
        // An NFS client brings attributes with a listing only while the entries are asked about.
        let takes_turns = self.family == Family::Nfs && self.attributes.goes_as_listed();
        let is_used_up = directory.unasked() < 16 && self.attributes.are_wanted;
        if directory.is_whole() {
            return directory.unasked() == 0 && directory.in_flight == 0;
        }
        match step.place {
            Place::Passed => true,
            _ if takes_turns && !is_used_up => false,
            Place::Ahead => directory.listed() < step.lead - step.distance,
            // The command lists it too, so ours only serves to fetch attributes.
            Place::Current => match self.family {
                Family::Disk => self.is_command_active,
                Family::Nfs => directory.misses >= 2,
                Family::Other => directory.misses >= 2 || self.is_sure_of_stats(),
            },
        }
    }

    /// Lists the next piece of `id`, unless that is under way.
    pub(super) fn list(&mut self, tree: &mut Tree, id: Id, is_nearest: bool) -> Option<Job> {
        let may_read_ahead = is_nearest && self.may_read_ahead();
        let directory = self.near.entry(id).or_insert_with(|| {
            let node = &mut tree[id];
            self.counts.directories_again += u64::from(node.fetched.take().is_some());
            node.entries_fetched = 0;
            Directory::unlisted()
        });
        let from = directory.rest.filter(|_| !directory.is_listing)?;
        if directory.is_whole() {
            directory.forget_entries();
        }
        directory.is_listing = true;
        directory.in_flight += 1;
        let start_read_ahead = may_read_ahead
            && directory.listing_waited
            && directory.listed() >= FEWEST_FOR_READ_AHEAD
            && !directory.reads_ahead;
        let (task, most) = match directory.unfinished.take() {
            Some(opened) => {
                directory.reads_ahead |= start_read_ahead;
                (Task::List { opened, start_read_ahead }, start_read_ahead.then_some(u32::MAX))
            }
            None => (Task::Open { path: tree.path(id), from }, Some(1)),
        };
        let job = self.job(id, task, Account::Listings, self.listing_price.requests);
        Some(Job { opens: most.map(|most| OwnOpen::Directory { id, most }), ..job })
    }

    fn may_read_ahead(&self) -> bool {
        let reads_ahead = |it: &&Directory| it.reads_ahead && it.rest.is_some();
        self.family == Family::Disk
            && self.throttle.limit() > 1
            && self.most_open > MOST_READ_AHEADS * READ_AHEAD_READERS
            && self.near.values().filter(reads_ahead).count() < MOST_READ_AHEADS
    }

    pub(super) fn take_piece(
        &mut self,
        tree: &mut Tree,
        id: Id,
        (opened, piece): (Option<Arc<Opened>>, Listed),
        cost: Cost,
    ) {
        self.to_close.extend(opened.clone());
        let Some(directory) = self.near.get_mut(&id) else { return };
        let is_first = directory.listed() == 0;
        self.counts.directories += u64::from(is_first && opened.is_some());
        self.counts.skipped_for_atime |= piece.skipped_for_atime;
        (directory.is_listing, directory.rest) = (false, piece.rest);
        directory.listing_waited = cost.waits > 0;
        directory.opened = opened.as_ref().map(Arc::downgrade).unwrap_or_default();
        directory.unfinished = opened.filter(|_| piece.rest.is_some());
        for entry in piece.entries {
            let entry = directory.add(entry);
            if entry.kind == FileType::Directory {
                tree.add_listed(id, &entry.key);
            }
        }
        tree[id].entries = Some(directory.listed());
        self.reader.listed(directory.listed());
        if let Some(parent) = tree[id].parent {
            tree[parent].holds_leaves = tree[id].is_leaf();
        }
        self.listing_price.paid(cost.waits.into());
        tree[id].unused_listing += f64::from(cost.waits);
        let is_sample = is_first && piece.rest.is_none() && directory.listed() > 0;
        if is_sample && cost.waits > 0 && self.listing_price.begin_repeat() {
            let task = Task::Repeat { path: tree.path(id), is_directory: true, took: cost.elapsed };
            let most = if self.family == Family::Nfs { 2 } else { 1 };
            let opens = Some(OwnOpen::Directory { id, most });
            let job = self.job(id, task, Account::Listings, 0.0);
            self.errands.push_back(Job { opens, ..job });
        }
        if tree[id].is_touched && tree[id].was_opened {
            self.listing_used(tree, id);
        } else if self.family == Family::Nfs && self.shelf().is_none() && cost.waits > 0 {
            // Alone, the command would not have needed this request, so it is never paid back.
            let job = self.job(id, Task::Refresh(tree.path(id)), Account::Listings, 0.0);
            self.errands.push_back(job);
        }
    }

    /// The command has opened `id`, or used its entries.
    pub(super) fn listing_used(&mut self, tree: &mut Tree, id: Id) {
        let requests = std::mem::take(&mut tree[id].unused_listing);
        self.credit.used(Account::Listings, requests, self.listing_price.repeated());
    }

    pub(super) fn directory_opened(&mut self, tree: &mut Tree, id: Id) {
        let node = &mut tree[id];
        if node.entries.is_none() {
            self.credit.earn(Account::Listings, OWN_REQUESTS);
        }
        // On NFS its own open asks the server, unlike ours.
        if self.family == Family::Nfs && node.shelved.is_none() {
            self.credit.earn(Account::Listings, 1.0);
        }
        if node.shelved.take().is_some_and(|shelved| shelved.elapsed() < LONGEST_LIFE) {
            self.credit.used(Account::Listings, 1.0, 0.0);
        }
    }

    /// Once it is listed, so that the two opens do not each ask whether they may.
    pub(super) fn needs_shelving(&self, tree: &Tree, id: Id) -> bool {
        self.shelf().is_some() && tree[id].entries.is_some() && tree[id].shelved.is_none()
    }

    pub(super) fn shelve_directory(&mut self, tree: &mut Tree, id: Id) -> Option<Job> {
        let shelf = self.shelf().filter(|_| self.needs_shelving(tree, id))?;
        // It may overdraw a little: this is the last of a directory's requests, and the cheapest.
        if self.credit.left(Account::Listings) < -16.0 || shelf.room() == 0 {
            return None;
        }
        let task = Task::ShelveDirectory { path: tree.path(id), shelf: Arc::clone(shelf) };
        tree[id].shelved = Some(Instant::now());
        self.credit.spend(Account::Listings, 1.0);
        Some(Job::free(id, task))
    }
}
