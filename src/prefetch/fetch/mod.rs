//! Decides which calls to make, and takes in their outcomes. It knows neither how the command is
//! watched nor how its way is predicted.
//!
//! `listings`, `attributes`, `reader` and `feeds` each give out one kind of task. `credit` bounds
//! how much they fetch on a guess, and `throttle` how much at once. `parents` clears the way for
//! what feeds name.

mod attributes;
pub mod calls;
mod credit;
mod directory;
mod feeds;
mod freshness;
mod listings;
mod parents;
mod reader;
pub mod task;
mod throttle;

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit};

use super::Options;
use super::open_ahead::{Gate, LONGEST_LIFE, Look, Shelf};
use super::predict::feed::Feed;
use super::predict::{Pattern, Place, Predictor, Step};
use super::tree::{Id, ROOT, Tree};
use super::watch::inotify::OwnOpen;
use super::watch::{Event, Name};
use crate::results::Fetched;
use attributes::Attributes;
use calls::{Cost, Family, Opened, Root};
use credit::{Account, Credit, Price};
use directory::Directory;
use feeds::Feeds;
pub use feeds::Use;
use freshness::Freshness;
use reader::Reader;
use task::{Means, Outcome, Task};
use throttle::Throttle;

/// A directory's entries are forgotten once it has not been predicted for this long.
const FORGET_AFTER: Duration = Duration::from_millis(250);
const MOST_DESCRIPTORS: u64 = 1024;
/// A file that sleeps more often than this does so for locks, or for a cache beyond the kernel's.
const MOST_REQUESTS_PER_FILE: u32 = 4;
/// The credit that is set aside for what a directory holds, until it is listed.
const RESERVE: Reserved = Reserved { listings: 6.0, attributes: 32.0 };
/// Files that must lose their data to a second open before none is read any more.
const LOSSES_THAT_MEAN_NO_CACHE: u32 = 2;

pub struct Fetcher {
    family: Family,
    pattern: Pattern,
    /// Absent unless files are made ready.
    means: Option<Means>,
    sees_every_open: bool,
    follows_walk: bool,
    pub throttle: Throttle,
    credit: Credit,
    listing_price: Price,
    file_price: Price,
    data_losses: u32,
    freshness: Freshness,
    attributes: Attributes,
    reader: Reader,
    pub feeds: Feeds,
    /// The directories that were last predicted, nearest first.
    way: Vec<Id>,
    near: HashMap<Id, Directory>,
    /// Trials, which go before all else.
    errands: VecDeque<Job>,
    most_open: usize,
    /// Closing may block, so it is done outside the lock.
    pub to_close: Vec<Arc<Opened>>,
    in_flight: usize,
    started: u64,
    cannot_see_waits: bool,
    /// Until the command is seen at work, even its first directory is fetched only in part.
    pub is_command_active: bool,
    pub counts: Fetched,
}

/// A task, and what must be remembered while it runs.
pub struct Job {
    pub id: Id,
    pub task: Task,
    pub opens: Option<OwnOpen>,
    pub charge: Option<Charge>,
}

/// What was paid for a task beforehand.
#[derive(Clone, Copy)]
pub struct Charge {
    account: Account,
    requests: f64,
    /// Held back until the task is done, for what the way to its directory may cost.
    deposit: f64,
}

/// Credit that the steps further on must leave for nearer ones.
#[derive(Clone, Copy, Default)]
pub struct Reserved {
    listings: f64,
    attributes: f64,
}

impl Job {
    pub fn free(id: Id, task: Task) -> Self {
        Self { id, task, opens: None, charge: None }
    }
}

impl Reserved {
    pub fn pass(&mut self, tree: &Tree, step: &Step) {
        let node = &tree[step.id];
        if node.entries.is_none() && step.place != Place::Passed {
            self.attributes += RESERVE.attributes;
            if node.parent.is_none_or(|parent| !tree[parent].holds_leaves) {
                self.listings += RESERVE.listings;
            }
        }
    }
}

impl Fetcher {
    pub fn new(
        options: Options,
        root: &Root,
        pattern: Pattern,
        gate: Option<&Gate>,
        feeds: Vec<Box<dyn Feed>>,
    ) -> Self {
        let allowed = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let descriptors = allowed.min(MOST_DESCRIPTORS) as usize;
        // A task holds one descriptor, and a directory that is listed in part another.
        let most_open = (descriptors.saturating_sub(16) / 2).max(1);
        let (shelf, feeds) = (gate.and_then(|gate| gate.shelf.clone()), Feeds::new(feeds, root));
        let means = (shelf.is_some() || options.data.is_some()).then(|| Means {
            shelf,
            read_up_to: options.data.unwrap_or(0),
            look: Look::Fresh,
        });
        let follows_walk = options.follows_walk && root.may_list() && !feeds.replace_walk();
        let family = root.family;
        // `fts` knows that sorting gains nothing on NFS and SMB.
        let by_inode_above = pattern.by_inode_above.filter(|_| family != Family::Nfs);
        let pattern = Pattern { by_inode_above, ..pattern };
        Self {
            family,
            pattern,
            sees_every_open: gate.is_some(),
            follows_walk,
            throttle: Throttle::new(options.jobs.min(most_open)),
            credit: Credit::new(follows_walk, means.is_some(), family, root.is_smb),
            means,
            listing_price: Price::guessed(3.0),
            file_price: Price::guessed(MOST_REQUESTS_PER_FILE.into()),
            data_losses: 0,
            freshness: Freshness::new(options.lead),
            attributes: Attributes::new(family, pattern),
            reader: Reader::new(pattern),
            feeds,
            way: Vec::new(),
            near: HashMap::new(),
            errands: VecDeque::new(),
            most_open,
            to_close: Vec::new(),
            in_flight: 0,
            started: 0,
            cannot_see_waits: false,
            is_command_active: false,
            counts: Fetched::default(),
        }
    }

    pub fn shelf(&self) -> Option<&Arc<Shelf>> {
        self.means.as_ref()?.shelf.as_ref()
    }

    pub fn follows_walk(&self) -> bool {
        self.follows_walk
    }

    pub fn expects_miss(&self) -> bool {
        self.follows_walk && self.attributes.expects_miss()
    }

    /// Returns a directory in which the command has turned out to work, without opening it.
    pub fn observe(&mut self, tree: &mut Tree, event: &Event) -> Option<Id> {
        match event {
            Event::Opened(id) => {
                if let Some(parent) = tree[*id].parent.filter(|_| !tree[*id].was_opened) {
                    self.entry_opened(tree, parent, &tree[*id].key.name.clone());
                }
                (tree[*id].was_opened, self.is_command_active) = (true, true);
                self.directory_opened(tree, *id);
            }
            Event::Listed(_) | Event::Arrived(_) => self.is_command_active = true,
            Event::FileOpened { file, was_missed } => {
                self.entry_opened(tree, file.directory, &file.name);
                self.file_opened(tree, file, *was_missed);
            }
            Event::Waits { thread, entry, question } => {
                return self.take_miss(tree, *thread, entry, question).then_some(entry.directory);
            }
            Event::Sampled { held, waiting, is_active, is_opaque, .. } => {
                held.iter().for_each(|id| tree[*id].was_opened = true);
                self.is_command_active |= is_active;
                self.cannot_see_waits = *is_opaque;
                self.attributes.are_wanted |= *is_opaque && self.pattern.stats_all;
                self.attributes.take_sample(*waiting);
            }
        }
        None
    }

    /// The command has gone from `left` to `id`, which may be the same.
    pub fn command_moved(&mut self, tree: &mut Tree, left: Id, id: Id) {
        self.freshness.want_check();
        self.listing_used(tree, id);
        self.note_passage(tree, left, id);
    }

    /// Asks for the steps within the lead, and forgets the directories that are far from them.
    pub fn plan(&mut self, tree: &mut Tree, predictor: &mut dyn Predictor) -> Vec<Step> {
        if !self.follows_walk {
            return Vec::new();
        }
        let now = Instant::now();
        let mut steps = predictor.ahead(tree, self.freshness.lead);
        self.way = steps.iter().map(|step| step.id).collect();
        steps.retain(Step::is_within_lead);
        for step in steps.iter().filter(|step| step.place != Place::Passed) {
            tree[step.id].shelved.take_if(|shelved| shelved.elapsed() > LONGEST_LIFE);
            let has_expired = tree[step.id].fetched.is_some_and(|it| !self.freshness.holds(it));
            // Where files are made ready, that fetches their attributes too.
            let is_read = self.reader.is_following();
            if has_expired
                && !is_read
                && self.near.get(&step.id).is_some_and(|it| it.in_flight == 0)
            {
                self.to_close.extend(self.near.remove(&step.id).and_then(|it| it.unfinished));
            }
        }
        self.freshness.to_check = steps.iter().find(|it| self.can_check(tree, it)).map(|it| it.id);
        let places =
            predictor.positions().into_iter().chain(self.reader.directories.first().copied());
        let above: Vec<Id> = places.flat_map(|id| tree.upwards(id)).collect();
        for id in self.way.iter().chain(&self.reader.directories).chain(&above) {
            self.near.entry(*id).and_modify(|it| it.last_predicted = now);
        }
        let is_far = |it: &Directory| it.in_flight == 0 && now - it.last_predicted > FORGET_AFTER;
        let far = self.near.extract_if(|_, directory| is_far(directory));
        self.to_close.extend(far.filter_map(|(_, directory)| directory.unfinished));
        steps
    }

    /// The directories in which files are being made ready.
    pub fn directories_read(&self) -> impl Iterator<Item = Id> {
        self.reader.directories.iter().copied()
    }

    pub fn reads_files(&self) -> bool {
        self.means.is_some()
    }

    /// The tree is about to be replaced.
    pub fn forget_directories(&mut self) {
        self.to_close.extend(self.near.drain().filter_map(|(_, directory)| directory.unfinished));
        self.attributes.forget_directories();
        self.reader.forget_directories();
        self.feeds.directories.clear();
        self.feeds.unwatched.clear();
        self.way.clear();
        self.errands.iter_mut().for_each(|job| (job.id, job.opens) = (ROOT, None));
    }

    /// With nothing to do we hold nothing open, so that the command can unmount the filesystem.
    pub fn let_go_if_idle(&mut self) {
        if self.in_flight == 0 {
            self.to_close.extend(self.near.values_mut().filter_map(|it| it.unfinished.take()));
            self.feeds.let_go(self.family);
        }
    }

    pub fn has_room(&self) -> bool {
        self.in_flight < self.throttle.limit()
    }

    pub fn has_work(&self, tree: &Tree, step: &Step) -> bool {
        self.needs_listing(tree, step)
            || self.needs_attributes(step.id)
            || self.needs_refresh(tree, step)
            || step.place == Place::Ahead && self.needs_shelving(tree, step.id)
    }

    fn needs_refresh(&self, tree: &Tree, step: &Step) -> bool {
        self.family == Family::Other && step.place == Place::Ahead && tree[step.id].is_touched
    }

    fn can_check(&self, tree: &Tree, step: &Step) -> bool {
        let node = &tree[step.id];
        // In a small directory the command would get to the file before we do.
        let is_unreached =
            step.place == Place::Ahead || step.place == Place::Current && node.entries_fetched > 16;
        let is_fresh = node.fetched.is_some_and(|fetched| self.freshness.holds(fetched));
        is_unreached && node.last_file.is_some() && is_fresh
    }

    /// What goes before the steps of the walk.
    pub fn next_urgent(&mut self, tree: &mut Tree) -> Option<Job> {
        self.errands
            .pop_front()
            .or_else(|| self.next_check(tree))
            .or_else(|| self.next_for_feeds(tree))
            .or_else(|| self.follows_walk.then(|| self.next_for_reader(tree))?)
    }

    fn next_check(&mut self, tree: &Tree) -> Option<Job> {
        let id = self.freshness.take_check()?;
        Some(self.check(tree, id, tree[id].last_file.clone()?, None))
    }

    fn check(&self, tree: &Tree, id: Id, name: Box<OsStr>, ahead: Option<usize>) -> Job {
        let latency = self.throttle.latency().unwrap_or_default();
        Job::free(id, Task::Check { path: tree.path(id), name, latency, ahead })
    }

    pub fn next_job(&mut self, tree: &mut Tree, step: &Step, reserved: Reserved) -> Option<Job> {
        // The reader knows better when the command will get to a directory.
        let shelves = step.place == Place::Ahead && !self.reader.is_following();
        self.next_listing(tree, step, reserved.listings)
            .or_else(|| shelves.then(|| self.shelve_directory(tree, step.id))?)
            .or_else(|| self.next_stats(tree, step, reserved.attributes))
            .or_else(|| {
                (self.needs_refresh(tree, step) && !self.needs_listing(tree, step)).then(|| {
                    tree[step.id].is_touched = false;
                    Job::free(step.id, Task::Refresh(tree.path(step.id)))
                })
            })
    }

    /// A job that is paid for with the `requests` that it is likely to make.
    fn job(&mut self, id: Id, task: Task, account: Account, requests: f64) -> Job {
        let deposit = self.credit.deposit(task.depth());
        self.credit.spend(account, requests + deposit);
        Job { charge: Some(Charge { account, requests, deposit }), ..Job::free(id, task) }
    }

    /// Returns how many tasks are now in flight.
    pub fn count_start(&mut self) -> usize {
        self.throttle.set_busy(true, Instant::now());
        self.in_flight += 1;
        self.started += 1;
        self.counts.most_in_flight = self.counts.most_in_flight.max(self.in_flight as u64);
        self.in_flight
    }

    pub fn count_finish(&mut self, in_flight_at_start: usize, cost: Cost) {
        let (concurrency, now) =
            ((in_flight_at_start + self.in_flight) as f64 / 2.0, Instant::now());
        self.throttle.observe(cost, concurrency, now);
        self.in_flight -= 1;
        self.throttle.set_busy(self.in_flight > 0, now);
        self.counts.waits += u64::from(cost.waits);
    }

    /// Charges a task with the requests that it did make. Returns how many more those were.
    pub fn settle(&mut self, charge: Charge, cost: Cost) -> f64 {
        let made = f64::from(match charge.account {
            Account::Files | Account::Feeds => cost.waits.min(MOST_REQUESTS_PER_FILE),
            Account::Listings | Account::Attributes => cost.waits,
        });
        match charge.account {
            Account::Files => self.file_price.paid(made),
            Account::Feeds => self.feeds.paid(made),
            Account::Listings | Account::Attributes => {}
        }
        self.credit.spend(charge.account, made - charge.requests - charge.deposit);
        made - charge.requests
    }

    /// Takes in the outcome of a task in `id`, which made `extra` requests. Returns whether to plan
    /// again.
    pub fn finish(
        &mut self,
        tree: &mut Tree,
        id: Id,
        (outcome, cost): (Outcome, Cost),
        extra: f64,
    ) -> bool {
        let has_grown = match outcome {
            Outcome::Listed { opened, piece } => {
                self.take_piece(tree, id, (opened, piece), cost);
                true
            }
            Outcome::Fetched { batch, kept } => {
                if let Some((kept, retest)) = kept {
                    self.throttle.observe_kept(kept, retest, Instant::now());
                }
                tree[id].unused_attributes += extra;
                self.take_attributes(tree, id, batch)
            }
            Outcome::Checked { expired, ahead: Some(ahead) } => {
                if expired {
                    self.freshness.lost_within(ahead);
                    self.near.entry(id).and_modify(Directory::ask_again);
                }
                return expired;
            }
            Outcome::Checked { expired, ahead: None } => {
                tree[id].fetched.inspect(|fetched| self.freshness.checked(*fetched, expired));
                return expired;
            }
            other => return self.finish_anywhere(tree, other, cost),
        };
        if has_grown {
            self.reader.plan_again();
        }
        let is_unfinished = self.needs_attributes(id);
        let Some(directory) = self.near.get_mut(&id) else { return has_grown };
        directory.in_flight = directory.in_flight.saturating_sub(1);
        let is_finished = !is_unfinished && directory.in_flight == 0 && directory.rest.is_none();
        if is_finished {
            tree[id].fetched = Some(Instant::now());
        }
        has_grown || is_finished
    }

    /// The outcomes that belong to no directory, and so outlast the tree.
    pub fn finish_anywhere(&mut self, tree: &mut Tree, outcome: Outcome, cost: Cost) -> bool {
        match outcome {
            Outcome::Prepared { path, bytes: Some(bytes) } => {
                self.counts.files += 1;
                self.counts.bytes += bytes;
                if cost.waits > 0 && self.shelf().is_none() {
                    self.repeat_reading(tree, path, cost.elapsed);
                }
            }
            Outcome::Passed { path, unlisted_bytes } => {
                self.parent_passed(path, unlisted_bytes, cost)
            }
            Outcome::ReadRange { is_first, bytes } => {
                self.counts.files += u64::from(is_first);
                self.counts.bytes += bytes.unwrap_or(0);
            }
            Outcome::Repeated { is_directory: true, share, .. } => {
                self.listing_price.end_repeat(share)
            }
            Outcome::Repeated { share, lost_data, .. } => {
                self.file_price.end_repeat(share);
                self.data_losses += u32::from(lost_data);
                if self.data_losses >= LOSSES_THAT_MEAN_NO_CACHE {
                    (self.means, self.counts.data_not_kept) = (None, true);
                    self.reader.forget_directories();
                }
            }
            Outcome::Tried { question, is_kept: true } => {
                self.take_trial(&question);
                return true;
            }
            _ => {}
        }
        false
    }

    fn repeat_reading(&mut self, tree: &mut Tree, path: PathBuf, took: Duration) {
        if let Some(file) = Name::of(&path, tree)
            && self.file_price.begin_repeat()
        {
            let job = Job::free(file.directory, Task::Repeat { path, is_directory: false, took });
            self.errands.push_back(Job { opens: Some(OwnOpen::File(file)), ..job });
        }
    }
}
