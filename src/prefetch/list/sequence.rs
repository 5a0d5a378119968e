//! Follows the command through a list, and gives out what lies just ahead of it.
//!
//! The command may be at several places at once, as a loader's workers are, or start in the middle.
//! Each place is a *run*. A use far from every run starts another, which gets nothing fetched until
//! further uses confirm it. So a list in the wrong order costs almost nothing.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::Receiver;

use super::record::Misses;
use super::stride::Stride;
use super::{Following, locked};
use crate::prefetch::predict::feed::{Feed, Need, Wanted};

/// The most entries that are taken in at a time, under the schedule's lock.
pub const INTAKE: usize = 2048;
/// The most that are held, and so the furthest that the command can be found.
const MOST_HELD: usize = 200_000;
/// Those behind every run are kept this long, for a worker that lags.
const KEPT_BEHIND: usize = 10_000;
const MOST_RUNS: usize = 64;
/// A use this far past what a run has fetched still belongs to it.
const NEAR: usize = 32;
/// A run ends once this many uses for each run have gone by without it.
const USES_TO_END_A_RUN: usize = 16;
/// How far ahead a run may be for each use that it has had.
const AHEAD_FOR_A_USE: usize = 4;
/// The start of the list is trusted as far as a run that has had this many.
const USES_AT_THE_START: usize = 6;
/// The command is taken to want only attributes after this many uses in a row without an open.
const LOOKUPS_THAT_MEAN_NO_OPENS: usize = 4;
/// How far ahead the paths in each directory are counted.
const SIBLINGS_AHEAD: usize = 512;
/// Of a mapping in a record, the start is read. The rest is left until it is mapped again.
const FIRST_BYTES_OF_A_MAP: u64 = 4 << 20;
const MAPPED_BYTES_AHEAD: u64 = 16 << 20;

pub struct Entry {
    /// From the root.
    pub path: PathBuf,
    pub need: Need,
    pub is_miss: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    /// Its turn has come, but the same path is still out, and only one descriptor can be ready.
    HeldBack,
    Given(Instant),
    /// It has expired unused, and gets one more turn.
    Renewed,
    Used,
}

struct Item {
    entry: Entry,
    key: u64,
    state: State,
    is_in_siblings: bool,
}

/// Positions count from the start of the list.
struct Run {
    /// What the command will use next, and what is to be given out next.
    expected: usize,
    next: usize,
    uses: usize,
    last_use: usize,
}

pub(super) struct Sequence {
    incoming: Receiver<Entry>,
    items: VecDeque<Item>,
    /// The position of the first of `items`.
    first: usize,
    /// The key and position of each item that is not used yet.
    unused: BTreeSet<(u64, usize)>,
    hasher: RandomState,
    /// By the key of their directory.
    siblings: HashMap<u64, u64>,
    runs: Vec<Run>,
    stride: Stride,
    /// Items that are no longer held back.
    released: VecDeque<usize>,
    /// And those to be given out again.
    renewed: VecDeque<usize>,
    uses: usize,
    /// The key of the path that was used last, and whether that was an open.
    latest: Option<(u64, bool)>,
    recent: VecDeque<u64>,
    /// A record says how each path is used. For a list, that is learned.
    is_record: bool,
    lookups_in_a_row: usize,
    mapped_bytes_left: u64,
    misses: Misses,
    following: Arc<Following>,
}

impl Sequence {
    pub fn new(
        incoming: Receiver<Entry>,
        is_record: bool,
        misses: Misses,
        following: Arc<Following>,
    ) -> Self {
        Self {
            incoming,
            items: VecDeque::new(),
            first: 0,
            unused: BTreeSet::new(),
            hasher: RandomState::new(),
            siblings: HashMap::new(),
            runs: vec![Run { expected: 0, next: 0, uses: USES_AT_THE_START, last_use: 0 }],
            stride: Stride::default(),
            released: VecDeque::new(),
            renewed: VecDeque::new(),
            uses: 0,
            latest: None,
            recent: VecDeque::new(),
            is_record,
            lookups_in_a_row: 0,
            mapped_bytes_left: MAPPED_BYTES_AHEAD,
            misses,
            following,
        }
    }

    fn end(&self) -> usize {
        self.first + self.items.len()
    }

    fn item(&mut self, position: usize) -> &mut Item {
        &mut self.items[position - self.first]
    }

    fn take_in(&mut self) {
        let hindmost = self.runs.iter().map(|run| run.expected).min().unwrap_or(self.first);
        while self.first + KEPT_BEHIND < hindmost
            && let Some(item) = self.items.pop_front()
        {
            self.unused.remove(&(item.key, self.first));
            self.first += 1;
        }
        for entry in self.incoming.try_iter().take(INTAKE.min(MOST_HELD - self.items.len())) {
            let key = self.hasher.hash_one(&entry.path);
            if !matches!(entry.need, Need::Range { .. }) {
                self.unused.insert((key, self.first + self.items.len()));
            }
            self.items.push_back(Item { entry, key, state: State::Waiting, is_in_siblings: false });
        }
    }

    /// The first unused item of a path from `start` on.
    fn find(&self, key: u64, start: usize) -> Option<usize> {
        self.unused.range((key, start)..=(key, usize::MAX)).next().map(|(_, position)| *position)
    }

    /// Moves on the run that is least ahead, if any has room.
    fn next_position(&mut self, most_ahead: usize) -> Option<(usize, usize)> {
        let (end, confirmed) = (self.end(), self.runs.iter().filter(|run| run.uses > 0).count());
        let share = most_ahead.div_ceil(confirmed.max(1));
        let stride = &self.stride;
        let ahead = |run: &Run| (run.next - run.expected).div_ceil(stride.step());
        let has_room = |run: &&mut Run| {
            stride.next_from(run.next) < end && ahead(run) < share.min(run.uses * AHEAD_FOR_A_USE)
        };
        let run = self.runs.iter_mut().filter(has_room).min_by_key(|run| ahead(run))?;
        run.next = stride.next_from(run.next) + 1;
        Some((run.expected, run.next - 1))
    }

    fn give(&mut self, position: usize) -> Option<Wanted> {
        let Entry { need, is_miss, .. } = self.item(position).entry;
        let need = match need {
            _ if is_miss && self.misses.are_forgotten() => return None,
            Need::Open if self.lookups_in_a_row >= LOOKUPS_THAT_MEAN_NO_OPENS => Need::Lookup,
            Need::Range { offset, bytes } => {
                let bytes = bytes.min(FIRST_BYTES_OF_A_MAP);
                self.mapped_bytes_left = self.mapped_bytes_left.checked_sub(bytes)?;
                Need::Range { offset, bytes }
            }
            need => need,
        };
        let siblings = self.count_siblings(position);
        let item = self.item(position);
        item.state = State::Given(Instant::now());
        Some(Wanted { path: item.entry.path.clone(), need, siblings })
    }

    fn count_siblings(&mut self, position: usize) -> u64 {
        if self.siblings.len() >= MOST_HELD {
            self.siblings.clear();
        }
        let at = position - self.first;
        let ahead = self.items.range_mut(at..self.items.len().min(at + SIBLINGS_AHEAD));
        for item in ahead.rev().take_while(|item| !item.is_in_siblings) {
            item.is_in_siblings = true;
            let count = self.siblings.entry(self.hasher.hash_one(item.entry.path.parent()));
            *count.or_default() += u64::from(!item.entry.is_miss);
        }
        let directory = self.hasher.hash_one(self.items[at].entry.path.parent());
        self.siblings.get(&directory).copied().unwrap_or(0)
    }

    /// Marks an item used, and returns whether it had been given out.
    fn mark_used(&mut self, position: usize) -> bool {
        let item = self.item(position);
        let (key, need, was) =
            (item.key, item.entry.need, std::mem::replace(&mut item.state, State::Used));
        self.unused.remove(&(key, position));
        if let (Need::Range { bytes, .. }, State::Given(_)) = (need, was) {
            self.mapped_bytes_left += bytes.min(FIRST_BYTES_OF_A_MAP);
            return false;
        }
        self.release_after(position);
        matches!(was, State::Given(_) | State::Renewed)
    }

    /// Lets the next item of the same path go, if it was held back.
    fn release_after(&mut self, position: usize) {
        let item = |position: usize| &self.items[position - self.first];
        let next = self.find(item(position).key, position + 1);
        self.released.extend(next.filter(|next| item(*next).state == State::HeldBack));
    }

    /// Moves a run past `position`. Lookups are not seen, so those on the way count as used.
    fn advance(&mut self, run: usize, position: usize) -> usize {
        let run = &mut self.runs[run];
        let passed = std::mem::replace(&mut run.expected, position + 1)..position;
        (run.next, run.uses, run.last_use) = (run.next.max(position + 1), run.uses + 1, self.uses);
        let mut used = 0;
        for position in passed {
            let is_seen = self.item(position).entry.need == Need::Open;
            if is_seen && self.lookups_in_a_row < LOOKUPS_THAT_MEAN_NO_OPENS {
                self.release_after(position);
            } else {
                used += usize::from(self.mark_used(position));
            }
        }
        // The gap may instead be a stale part of a record, so it earns only so much.
        used.min(4 * NEAR)
    }

    fn note_use(&mut self, path: &Path, was_opened: bool) -> usize {
        self.take_in();
        let key = self.hasher.hash_one(path);
        // Many programs ask about a file and then open it, which is one use.
        let earlier = self.latest.replace((key, was_opened));
        if was_opened && earlier.is_some_and(|(it, _)| it == key) {
            self.lookups_in_a_row = 0;
        }
        if earlier.is_some_and(|(it, opened)| it == key && !(opened && was_opened)) {
            return 0;
        }
        let in_run = |(index, run): (usize, &Run)| {
            let is_near = |it: &usize| *it < run.next + NEAR * self.stride.step();
            let position = self.find(key, run.expected).filter(is_near)?;
            Some((position - run.expected, index, position))
        };
        let nearest = self.runs.iter().enumerate().filter_map(in_run).min();
        // One use may be seen twice, and must not pass for that of the same path an epoch later.
        let elsewhere = || self.find(key, 0).filter(|_| !self.recent.contains(&key));
        let Some(position) = nearest.map(|it| it.2).or_else(elsewhere) else { return 0 };
        self.recent.truncate(MOST_RUNS);
        self.recent.push_front(key);
        self.uses += 1;
        if !self.is_record {
            self.lookups_in_a_row = if was_opened { 0 } else { self.lookups_in_a_row + 1 };
        }
        locked(&self.following.report).used += 1;
        let on_the_way = match nearest {
            Some((_, run, _)) => self.advance(run, position),
            None => {
                self.start_run(position);
                0
            }
        };
        // Only a sample of the lookups is seen.
        if !self.is_record && was_opened && self.stride.learn(position) {
            self.runs.iter_mut().for_each(|run| run.next = run.expected);
        }
        let patience = USES_TO_END_A_RUN * self.runs.len().min(MOST_RUNS / 4);
        self.runs.retain(|run| self.uses - run.last_use <= patience);
        on_the_way + usize::from(self.mark_used(position))
    }

    fn start_run(&mut self, position: usize) {
        if self.runs.len() >= MOST_RUNS {
            self.runs.sort_by_key(|run| std::cmp::Reverse(run.last_use));
            self.runs.pop();
        }
        self.runs.push(Run {
            expected: position + 1,
            next: position + 1,
            uses: 0,
            last_use: self.uses,
        });
    }
}

impl Feed for Sequence {
    fn next(&mut self, most_ahead: usize) -> Option<Wanted> {
        self.take_in();
        while let Some(position) = self.renewed.pop_front() {
            if position >= self.first && self.item(position).state == State::Renewed {
                let path = self.item(position).entry.path.clone();
                return Some(Wanted { path, need: Need::Open, siblings: 0 });
            }
        }
        while let Some(position) = self.released.pop_front() {
            if position >= self.first && self.item(position).state == State::HeldBack {
                match self.give(position) {
                    None => {}
                    wanted => return wanted,
                }
            }
        }
        while let Some((expected, position)) = self.next_position(most_ahead) {
            let Item { key, state: State::Waiting, entry: Entry { need, .. }, .. } =
                *self.item(position)
            else {
                continue;
            };
            let earlier = self.find(key, expected).filter(|earlier| *earlier < position);
            if need == Need::Open
                && earlier.is_some_and(|it| self.item(it).entry.need == Need::Open)
            {
                self.item(position).state = State::HeldBack;
            } else if let Some(wanted) = self.give(position) {
                return Some(wanted);
            }
        }
        None
    }

    fn reached(&mut self, path: &Path) -> usize {
        self.note_use(path, true)
    }

    fn looked_up(&mut self, path: &Path) -> usize {
        self.note_use(path, false)
    }

    fn expired(&mut self, given_before: Instant) {
        for position in self.runs.iter().flat_map(|run| run.expected..run.next) {
            let item = &mut self.items[position - self.first];
            let is_old = matches!(item.state, State::Given(at) if at < given_before);
            if is_old && item.entry.need == Need::Open && !item.entry.is_miss {
                item.state = State::Renewed;
                self.renewed.push_back(position);
            }
        }
    }

    fn replaces_walk(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prefetch::list::Lists;

    fn sequence(names: impl IntoIterator<Item = usize>) -> Sequence {
        let (sender, incoming) = crossbeam_channel::unbounded();
        for name in names {
            sender
                .send(Entry { path: name.to_string().into(), need: Need::Open, is_miss: false })
                .unwrap();
        }
        let following = Following::start(Lists::default().orders(), None).unwrap();
        Sequence::new(incoming, false, Misses::under(Path::new("/")), following)
    }

    /// How many paths were given out, and how many of the command's opens found theirs ready.
    fn follow(mut sequence: Sequence, opens: impl IntoIterator<Item = usize>) -> (usize, usize) {
        let (mut ready, mut given, mut hits) = (BTreeSet::new(), 0, 0);
        for path in opens.into_iter().map(|name| PathBuf::from(name.to_string())) {
            while let Some(wanted) = sequence.next(64) {
                given += 1;
                ready.insert(wanted.path);
            }
            hits += usize::from(ready.remove(&path));
            sequence.note_use(&path, true);
        }
        (given, hits)
    }

    #[test]
    fn it_stays_a_lead_ahead_and_no_more() {
        assert_eq!(follow(sequence(0..5000), 0..1000), (1063, 1000));
    }

    #[test]
    fn a_list_longer_than_is_held_is_followed_to_its_end() {
        let count = MOST_HELD + 2 * KEPT_BEHIND;
        assert_eq!(follow(sequence(0..count), 0..count), (count, count));
    }

    #[test]
    fn a_path_that_comes_again_is_fetched_again_once_it_has_been_used() {
        let names = || (0..1000).map(|index| if index % 3 == 0 { 0 } else { index });
        assert_eq!(follow(sequence(names()), names()), (1000, 1000));
    }

    #[test]
    fn a_use_that_is_seen_twice_leaves_the_next_epoch_alone() {
        let epochs = || (0..1000).chain(0..1000);
        assert_eq!(follow(sequence(epochs()), epochs().flat_map(|it| [it, it])), (2000, 2000));
    }

    #[test]
    fn it_finds_a_command_that_starts_in_the_middle() {
        let (given, hits) = follow(sequence(0..5000), 3000..4000);
        assert!(given < 1150 && hits > 990, "{given} {hits}");
    }

    #[test]
    fn workers_are_followed_whether_they_take_batches_or_shards() {
        for batch in [1, 32, 250, 1000] {
            let turn =
                |turn: usize| turn / (4 * batch) * 4 * batch + turn % 4 * batch + turn / 4 % batch;
            let (given, hits) = follow(sequence(0..8000), (0..4000).map(turn));
            assert!(given < 4200 && hits > 3800, "{batch}: {given} {hits}");
        }
    }

    #[test]
    fn a_command_that_takes_every_so_many_gets_only_those() {
        for (first, stride) in [(0, 2), (3, 4), (5, 8), (30, 32)] {
            let opens = (first..).step_by(stride).take(300);
            let (given, hits) = follow(sequence(0..first + 300 * stride - stride + 1), opens);
            assert!(given < 350 + 4 * stride && hits > 290, "{stride}: {given} {hits}");
        }
        let then_all = (0..400).step_by(4).chain(400..700);
        assert!(follow(sequence(0..700), then_all).1 > 390);
    }

    #[test]
    fn so_do_the_workers_of_such_a_command() {
        for batch in [1, 8, 32] {
            let turn =
                |turn: usize| turn / (4 * batch) * 4 * batch + turn % 4 * batch + turn / 4 % batch;
            let (given, hits) = follow(sequence(0..9000), (0..1024).map(|it| 3 + 7 * turn(it)));
            assert!(given < 1250 && hits > 950, "{batch}: {given} {hits}");
        }
    }

    #[test]
    fn what_has_expired_is_given_out_once_more() {
        let mut sequence = sequence(0..100);
        let given =
            |it: &mut Sequence| Vec::from_iter(std::iter::from_fn(|| Some(it.next(3)?.path)));
        assert_eq!(given(&mut sequence), ["0", "1", "2"].map(PathBuf::from));
        sequence.reached(Path::new("0"));
        let soon = Instant::now() + std::time::Duration::from_secs(9);
        sequence.expired(soon);
        assert_eq!(given(&mut sequence), ["1", "2", "3"].map(PathBuf::from));
        sequence.expired(soon);
        assert_eq!(given(&mut sequence), [PathBuf::from("3")]);
    }

    #[test]
    fn a_list_in_another_order_costs_little() {
        let mut opens: Vec<_> = (0..100_000).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut opens);
        let (given, _) = follow(sequence(0..100_000), opens.into_iter().take(1000));
        assert!(given < 300, "{given}");
    }

    #[test]
    fn files_are_only_looked_up_until_the_command_opens_one() {
        let mut sequence = sequence(0..100);
        let mut need_after = |names: std::ops::Range<usize>, opens| {
            names.for_each(|name| _ = sequence.note_use(Path::new(&name.to_string()), opens));
            sequence.next(64).unwrap().need
        };
        assert_eq!(need_after(0..10, false), Need::Lookup);
        assert_eq!(need_after(9..10, true), Need::Open);
    }
}
