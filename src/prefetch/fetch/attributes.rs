//! Fetching attributes, and finding out whether the command uses them.
//!
//! A `stat` that the cache serves cannot be seen. But once the command has used all that we
//! fetched, it waits for the very next entry, and a sample shows which that is. Two such misses in
//! a row earn the credit for all that it has passed.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::time::{Duration, Instant};

use rustix::fs::FileType;

use super::calls::Family;
use super::credit::Account;
use super::directory::Directory;
use super::task::{Batch, Retest, Task};
use super::{Fetcher, Job};
use crate::prefetch::predict::order::Learnt;
use crate::prefetch::predict::{Pattern, Place, Step};
use crate::prefetch::tree::{Id, Order, Tree};
use crate::prefetch::watch::Name;
use crate::prefetch::watch::waits::{Extended, Question};

/// One batch of `stat` calls in this many tests that the cache keeps what it is given.
const VERIFY_EVERY: u64 = 32;
const MISSES_THAT_PROVE_USE: u32 = 2;
/// A command with this many threads waiting at once overlaps its requests by itself.
const PARALLEL: usize = 4;
/// A check asks for an entry this far before the command, which it will not get to first.
const CHECKED_ENTRY: usize = 64;
const MOST_QUESTIONS: usize = 8;
const MOST_TRAILS: usize = 256;
const MOST_PASSED: usize = 10_000;
/// The directories that the command may have got through between two samples, unfetched.
const DIRECTORIES_UNSEEN: usize = 2;
/// A command only lists if it leaves this many directories in a row without waiting for an entry.
const QUIET_EXITS_FOR_NAMES_ONLY: u32 = 3;
/// For this long after we fetched attributes, the command may run out of them at any moment.
const MISS_IS_LIKELY: Duration = Duration::from_millis(200);

pub struct Attributes {
    /// Where listings bring attributes, they are left to the client until the command has to wait.
    pub are_wanted: bool,
    order: Learnt,
    by_inode_above: Option<usize>,
    /// What the command asks of each entry besides, and whether the cache keeps the answer.
    questions: Vec<(Extended, bool)>,
    trails: HashMap<u32, Trail>,
    /// The directories that it has been through since its use of attributes was last proven.
    passed: Vec<Id>,
    quiet_exits: u32,
    /// It has entered a directory since it last waited.
    has_moved: bool,
    /// The last sample, and the time since the one before.
    sampled: (Instant, Duration),
    is_parallel: bool,
    last_activity: Instant,
}

/// Where one thread last waited.
struct Trail {
    entry: Name,
    question: Question,
    /// Misses in a row that skipped nothing.
    streak: u32,
}

impl Attributes {
    pub fn new(family: Family, pattern: Pattern) -> Self {
        Self {
            are_wanted: family != Family::Nfs,
            order: Learnt::new(pattern.stat_order),
            by_inode_above: pattern.by_inode_above,
            questions: Vec::new(),
            trails: HashMap::new(),
            passed: Vec::new(),
            quiet_exits: 0,
            has_moved: false,
            sampled: (Instant::now(), Duration::ZERO),
            is_parallel: false,
            last_activity: Instant::now(),
        }
    }

    pub fn goes_as_listed(&self) -> bool {
        self.order.order == Order::Listing && self.by_inode_above.is_none()
    }

    pub fn expects_miss(&self) -> bool {
        self.are_wanted && self.last_activity.elapsed() < MISS_IS_LIKELY
    }

    pub fn take_sample(&mut self, waiting: usize) {
        self.sampled = (Instant::now(), self.sampled.0.elapsed());
        self.is_parallel = waiting >= PARALLEL;
    }

    pub fn forget_directories(&mut self) {
        self.trails.clear();
        self.passed.clear();
    }

    /// Puts the entries in the order that suits the disk, or else the command.
    fn arrange(&self, directory: &mut Directory, family: Family) {
        let is_large = directory.is_larger_than(self.by_inode_above);
        let order = match family {
            _ if !directory.is_whole() => Order::Listing,
            Family::Disk => Order::Inode,
            _ if is_large => Order::Inode,
            _ => self.order.order,
        };
        directory.stats.arrange(&directory.entries, order, false);
    }
}

impl Fetcher {
    pub(super) fn is_sure_of_stats(&self) -> bool {
        self.pattern.stats_all && self.is_command_active
    }

    pub(super) fn needs_attributes(&self, id: Id) -> bool {
        self.attributes.are_wanted && self.near.get(&id).is_some_and(|it| it.unasked() > 0)
    }

    /// `reserved` is the credit to leave for nearer directories that are not yet listed.
    pub(super) fn next_stats(
        &mut self,
        tree: &mut Tree,
        step: &Step,
        reserved: f64,
    ) -> Option<Job> {
        let is_entered = step.place != Place::Ahead && self.is_command_active;
        let is_sure = self.is_sure_of_stats();
        let directory = self.near.get_mut(&step.id).filter(|_| self.attributes.are_wanted)?;
        let is_sorted = !self.attributes.goes_as_listed() || directory.reads_ahead;
        if is_sorted && !directory.is_whole() {
            return None;
        }
        self.attributes.arrange(directory, self.family);
        // In inode order, or with no samples, nothing shows how far the command has got.
        let is_blind = self.family == Family::Disk || self.cannot_see_waits;
        let takes_all = is_blind && is_entered && (is_sure || directory.misses >= 2);
        let lead = match step.place {
            _ if !is_entered => step.lead - step.distance,
            Place::Current => self.freshness.lead.min(self.freshness.lead_within),
            _ => usize::MAX,
        };
        let ahead = directory.stats.next.saturating_sub(directory.stats.reached);
        let credit = (self.credit.left(Account::Attributes) - reserved) as usize;
        let allowed = if takes_all { usize::MAX } else { lead.saturating_sub(ahead).min(credit) };
        let left = directory.unasked().min(allowed);
        if left == 0 {
            return None;
        }
        let (entries, retest) = if self.throttle.doubts_cache() {
            (vec![directory.take_last_unasked()?], Some(Retest::Last))
        } else {
            let verify = self.throttle.limit() == 1 || self.started.is_multiple_of(VERIFY_EVERY);
            let count = self.throttle.batch(left).min(left);
            (directory.take_unasked(count), verify.then_some(Retest::Next))
        };
        if entries.is_empty() {
            return None;
        }
        directory.in_flight += 1;
        let kept = self.attributes.questions.iter().filter(|(_, is_kept)| *is_kept);
        let questions = kept.map(|(question, _)| question.clone()).collect();
        let (path, opened) = (tree.path(step.id), directory.opened.upgrade());
        let requests = entries.len() as f64;
        tree[step.id].unused_attributes += requests;
        let task = Task::Stat(Batch { path, opened, entries, questions, retest });
        Some(self.job(step.id, task, Account::Attributes, requests))
    }

    /// Returns whether it found subdirectories that the listing had not shown as such.
    pub(super) fn take_attributes(&mut self, tree: &mut Tree, id: Id, batch: Batch) -> bool {
        self.to_close.extend(batch.opened);
        self.attributes.last_activity = Instant::now();
        self.counts.entries += batch.entries.len() as u64;
        tree[id].entries_fetched += batch.entries.len();
        // Not a directory, whose attributes our own listing would refresh.
        if let Some(file) = batch.entries.iter().rfind(|it| it.kind != FileType::Directory) {
            tree[id].last_file = Some(file.key.name.clone());
        }
        let Some(directory) = self.near.get_mut(&id) else { return false };
        let mut has_found = false;
        for entry in batch.entries {
            let Some(index) = directory.index_of(&entry.key.name) else { continue };
            let listed = std::mem::replace(&mut directory.entries[index].entry.kind, entry.kind);
            if listed != entry.kind && entry.kind == FileType::Directory {
                tree.add_listed(id, &entry.key);
                has_found = true;
                // It was taken for a file, and that lookup was all that it cost.
                if directory.entries[index].prepared.take().is_some() {
                    self.credit.spend(Account::Files, -1.0);
                }
            }
        }
        has_found
    }

    /// An open takes a lookup, so it proves the use of that one entry. Where listings give no
    /// types, as sshfs's cached ones, those lookups are all that finds the subdirectories.
    pub(super) fn entry_opened(&mut self, tree: &mut Tree, id: Id, name: &OsStr) {
        let held = self.near.get(&id).and_then(|it| it.entries.get(it.index_of(name)?));
        if held.is_some_and(|it| it.is_asked) {
            let requests = tree[id].unused_attributes.clamp(0.0, 1.0);
            tree[id].unused_attributes -= requests;
            self.credit.used(Account::Attributes, requests, 0.0);
        }
    }

    pub(super) fn take_trial(&mut self, question: &Extended) {
        let tried = self.attributes.questions.iter_mut().filter(|(it, _)| it == question);
        tried.for_each(|(_, is_kept)| *is_kept = true);
        self.near.values_mut().for_each(Directory::ask_again);
        self.want_attributes();
    }

    pub(super) fn want_attributes(&mut self) {
        self.attributes.are_wanted = true;
        self.freshness.expire_all();
    }

    /// The command has gone from `left` to `id`.
    pub(super) fn note_passage(&mut self, tree: &mut Tree, left: Id, id: Id) {
        let is_unfetched = self.near.get(&left).is_some_and(|it| it.unasked() >= 32);
        let attributes = &mut self.attributes;
        attributes.has_moved = true;
        attributes.quiet_exits += u32::from(is_unfetched && attributes.are_wanted);
        self.counts.names_only |=
            attributes.quiet_exits >= QUIET_EXITS_FOR_NAMES_ONLY && !self.reader.is_following();
        if attributes.passed.len() < MOST_PASSED {
            attributes.passed.extend([left, id]);
        }
        if self.pattern.stats_all && (self.cannot_see_waits || self.family == Family::Disk) {
            self.attributes_used(tree, None);
        }
    }

    /// Takes in a miss. Returns whether the command has turned out to work in that directory.
    pub(super) fn take_miss(
        &mut self,
        tree: &mut Tree,
        thread: u32,
        entry: &Name,
        question: &Question,
    ) -> bool {
        let id = entry.directory;
        let latency = self.throttle.latency().unwrap_or(self.attributes.sampled.1);
        let round_trips = self.attributes.sampled.1.div_duration_f64(latency).min(64.0);
        let is_file = tree.find(&entry.path(tree)).is_none();
        self.try_question(tree, entry, question);
        if self.attributes.trails.len() >= MOST_TRAILS {
            self.attributes.trails.clear();
        }
        let last = self.attributes.trails.get(&thread);
        if last.is_some_and(|it| it.entry == *entry && it.question == *question) {
            return false;
        }
        let streak = last.map_or(0, |it| it.streak);
        let before = last.map(|it| it.entry.clone()).filter(|it| it.directory == id);
        self.credit.earn(Account::Attributes, round_trips.max(1.0) * 0.75);
        self.credit.earn(Account::Listings, round_trips.max(1.0) * 0.25);
        self.attributes.last_activity = Instant::now();
        if is_file {
            self.attributes.quiet_exits = 0;
        }
        // One that waits only for a subdirectory now and then has outlasted its parent's listing.
        let has_moved = std::mem::take(&mut self.attributes.has_moved);
        let keeps_waiting = is_file && before.is_some() && !has_moved;
        if keeps_waiting && *question == Question::Attributes && !self.attributes.are_wanted {
            self.want_attributes();
        }

        let fetched_before = self.fetched_before(tree, id);
        let skips_nothing = match self.near.get_mut(&id).filter(|it| it.listed() > 0) {
            Some(directory) => {
                directory.misses += 1;
                let most_unseen = 2 + (2.0 * round_trips) as usize;
                let before = before.as_ref().map(|it| &*it.name);
                // Many inodes come with each block of a disk, so most entries are hits.
                self.family == Family::Disk && tree[id].was_opened
                    || self.attributes.is_next(directory, self.family, before, entry, most_unseen)
            }
            None => fetched_before.as_ref().is_some_and(|it| !it.is_empty()),
        };
        let streak = if skips_nothing { streak + 1 } else { 0 };
        let trail = Trail { entry: entry.clone(), question: question.clone(), streak };
        self.attributes.trails.insert(thread, trail);

        let is_expected = fetched_before.is_some() && skips_nothing;
        for id in fetched_before.into_iter().flatten().filter(|_| is_expected) {
            self.attributes.passed.push(id);
        }
        if streak >= MISSES_THAT_PROVE_USE {
            self.reach(tree, entry);
            self.check_next_entries(tree, id);
            if is_file {
                self.attributes_used(tree, Some(id));
            }
        }
        !self.attributes.is_parallel && (is_expected || before.is_some())
    }

    fn try_question(&mut self, tree: &Tree, entry: &Name, question: &Question) {
        let questions = &mut self.attributes.questions;
        if let Question::Extended(question) = question
            && questions.len() < MOST_QUESTIONS
            && questions.iter().all(|(known, _)| known != question)
        {
            questions.push((question.clone(), false));
            let task = Task::Try { path: entry.path(tree), question: question.clone() };
            self.errands.push_back(Job::free(entry.directory, task));
        }
    }

    /// The fetched directories that were predicted before `id`, if `id` is about where they end.
    fn fetched_before(&self, tree: &Tree, id: Id) -> Option<Vec<Id>> {
        let start_of = |id| tree.upwards(id).find(|id| tree[*id].is_start);
        let way: Vec<Id> =
            self.way.iter().copied().filter(|it| start_of(*it) == start_of(id)).collect();
        // A directory below one that is not yet listed cannot have been predicted.
        let known = |it: &Id| *it == id || tree[*it].entries.is_none();
        let end = tree.upwards(id).filter(known).find_map(|id| way.iter().position(|it| *it == id));
        let (fetched, unfetched): (Vec<Id>, Vec<Id>) =
            way[..end?].iter().partition(|it| tree[**it].entries_fetched > 0);
        let holds_entries = |it: &&Id| tree[**it].entries != Some(0);
        (unfetched.iter().filter(holds_entries).count() <= DIRECTORIES_UNSEEN).then_some(fetched)
    }

    /// The command has used the entries of its directory up to this one.
    fn reach(&mut self, tree: &mut Tree, entry: &Name) {
        let node = &mut tree[entry.directory];
        let Some(directory) = self.near.get_mut(&entry.directory) else { return };
        let index = directory.index_of(&entry.name);
        let lane = &mut directory.stats;
        let share = match index.and_then(|index| lane.ranks.get(index)) {
            _ if self.family == Family::Disk => 1.0,
            Some(rank) => {
                let used = (rank + 1).saturating_sub(lane.reached) as f64;
                let share = used / lane.next.saturating_sub(lane.reached).max(1) as f64;
                (lane.next, lane.reached) = (rank + 1, rank + 1);
                // Those that we have asked about come first, and stay ahead of the command.
                let rest = lane.sequence[lane.next..].iter();
                lane.next += rest.take_while(|index| directory.entries[**index].is_asked).count();
                share.min(1.0)
            }
            None => 1.0,
        };
        let requests = node.unused_attributes * share;
        node.unused_attributes -= requests;
        self.credit.used(Account::Attributes, requests, 0.0);
    }

    /// The command waits although we are far ahead of it, so the cache may have lost our work.
    fn check_next_entries(&mut self, tree: &Tree, id: Id) {
        let Some(directory) = self.near.get(&id).filter(|_| self.family != Family::Disk) else {
            return;
        };
        let lane = &directory.stats;
        let ahead = lane.next.saturating_sub(lane.reached);
        if self.freshness.begin_check_within(ahead) {
            let entry = &directory.entries[lane.sequence[lane.reached + CHECKED_ENTRY]].entry;
            self.errands.push_back(self.check(tree, id, entry.key.name.clone(), Some(ahead)));
        }
    }

    /// Pays back what was fetched in the directories that the command has passed.
    fn attributes_used(&mut self, tree: &mut Tree, current: Option<Id>) {
        for id in std::mem::take(&mut self.attributes.passed).into_iter().chain(current) {
            self.listing_used(tree, id);
            if Some(id) != current {
                let requests = std::mem::take(&mut tree[id].unused_attributes);
                self.credit.used(Account::Attributes, requests, 0.0);
            }
        }
    }
}

impl Attributes {
    /// Whether the command came to `entry` from the one `before`, or from the directory's start,
    /// past no more than `most_unseen` that we had not fetched.
    fn is_next(
        &mut self,
        directory: &mut Directory,
        family: Family,
        before: Option<&OsStr>,
        entry: &Name,
        most_unseen: usize,
    ) -> bool {
        let before = before.and_then(|name| directory.index_of(name));
        let Some(index) = directory.index_of(&entry.name) else {
            // It has gone past the end of what we have listed.
            let has_used_all = directory.rest.is_some() && directory.unasked() == 0;
            return has_used_all && directory.misses > 1 && before.is_some();
        };
        let is_large = directory.is_larger_than(self.by_inode_above);
        if let Some(before) = before.filter(|before| *before != index && !is_large) {
            self.order
                .learn(&directory.entries[before].entry.key, &directory.entries[index].entry.key);
        }
        self.arrange(directory, family);
        let lane = &directory.stats;
        let between = before.map_or(0, |before| lane.ranks[before])..lane.ranks[index];
        lane.sequence.get(between).is_some_and(|between| {
            let mut unasked = between.iter().filter(|index| !directory.entries[**index].is_asked);
            unasked.nth(most_unseen).is_none()
        })
    }
}
