//! Joins the three parts: events go to the predictor, and its steps to the fetcher. All of it is
//! under one lock, and nothing here waits for the filesystem.

use std::collections::HashSet;
use std::time::Instant;

use super::fetch::calls::Cost;
use super::fetch::task::{Outcome, Task};
use super::fetch::{Charge, Fetcher, Job, Reserved, Use};
use super::open_ahead::Call;
use super::predict::{Predictor, Step};
use super::tree::{Id, Tree};
use super::watch::inotify::{OwnOpen, Watches};
use super::watch::proc::Sample;
use super::watch::{Event, intercepted};
use crate::results::Fetched;

/// What is remembered of a task while it runs.
pub struct InFlight {
    id: Id,
    /// Which tree `id` belongs to.
    generation: u32,
    /// Tasks in flight when it started, itself included.
    concurrency: usize,
    opens: Option<OwnOpen>,
    charge: Option<Charge>,
}

pub struct Schedule {
    tree: Tree,
    generation: u32,
    /// It makes none where every open is intercepted.
    pub watches: Watches,
    is_intercepted: bool,
    predictor: Box<dyn Predictor>,
    pub fetcher: Fetcher,
    /// The steps that need work, nearest first. `None` once they are out of date.
    queue: Option<Vec<Step>>,
    /// The directories that need a watch, nearest last.
    unwatched: Vec<Id>,
    /// Nothing is fetched until the command is seen at work.
    pub waits_for_command: bool,
}

impl Schedule {
    pub fn new(
        tree: Tree,
        predictor: Box<dyn Predictor>,
        fetcher: Fetcher,
        is_intercepted: bool,
    ) -> Self {
        Self {
            tree,
            generation: 0,
            watches: if is_intercepted { Watches::default() } else { Watches::within_quota() },
            is_intercepted,
            predictor,
            fetcher,
            queue: None,
            unwatched: Vec::new(),
            waits_for_command: false,
        }
    }

    pub fn read_inotify(&mut self) {
        for event in self.watches.read(&mut self.tree) {
            self.observe(&event);
        }
    }

    pub fn take_call(&mut self, call: &Call) {
        let event = intercepted::event(call, &mut self.tree, self.fetcher.shelf().is_some());
        let how = match event {
            Some(Event::FileOpened { was_missed: true, .. }) => Use::Missed,
            Some(_) => Use::Opened,
            None => Use::LookedUp,
        };
        self.fetcher.path_used(&call.path, how);
        event.inspect(|event| self.follow(event));
    }

    pub fn take_sample(&mut self, sample: Sample) {
        self.read_inotify();
        self.fetcher.feeds.sampled(&sample.processes);
        for event in sample.events(&mut self.tree) {
            match &event {
                Event::FileOpened { file, .. }
                    if self.is_intercepted || self.watches.has(file.directory) => {}
                _ => self.observe(&event),
            }
        }
    }

    fn observe(&mut self, event: &Event) {
        if !self.fetcher.feeds.is_empty() {
            let used = match event {
                Event::Opened(id) => Some((self.tree.path(*id), Use::Opened)),
                Event::FileOpened { file, .. } => Some((file.path(&self.tree), Use::Opened)),
                Event::Waits { entry, .. } => Some((entry.path(&self.tree), Use::LookedUp)),
                _ => None,
            };
            used.inspect(|(path, how)| self.fetcher.path_used(path, *how));
        }
        self.follow(event);
    }

    fn follow(&mut self, event: &Event) {
        if self.tree.is_full() {
            self.queue = None;
        }
        if !self.fetcher.follows_walk() {
            return;
        }
        let arrival = self.fetcher.observe(&mut self.tree, event).map(Event::Arrived);
        if matches!(event, Event::Waits { .. }) {
            self.queue = None;
        }
        let before = self.predictor.positions();
        if self.predictor.observe(&mut self.tree, arrival.as_ref().unwrap_or(event)) {
            for (left, id) in before.into_iter().zip(self.predictor.positions()) {
                if left != id || matches!(event, Event::Opened(it) if *it == id) {
                    self.fetcher.command_moved(&mut self.tree, left, id);
                }
            }
            self.queue = None;
        }
    }

    /// Gives out as many tasks as may run now.
    pub fn give_out(&mut self, mut give: impl FnMut(InFlight, Task)) {
        self.waits_for_command &= !self.fetcher.is_command_active;
        if self.fetcher.has_room() && !self.waits_for_command {
            let queue = self.queue.take().unwrap_or_else(|| self.plan());
            let (mut steps, mut reserved) = (queue.as_slice(), Reserved::default());
            while self.fetcher.has_room()
                && let Some(job) =
                    self.next_watch().or_else(|| self.fetcher.next_urgent(&mut self.tree))
            {
                self.start(job, &mut give);
            }
            while self.fetcher.has_room()
                && let [step, rest @ ..] = steps
            {
                if let Some(job) = self.fetcher.next_job(&mut self.tree, step, reserved) {
                    self.start(job, &mut give);
                } else {
                    reserved.pass(&self.tree, step);
                    steps = rest;
                }
            }
            self.queue = Some(queue);
        }
        self.fetcher.let_go_if_idle();
    }

    fn start(&mut self, job: Job, give: &mut impl FnMut(InFlight, Task)) {
        let Job { id, task, opens, charge } = job;
        let opens =
            opens.filter(|_| !self.is_intercepted).inspect(|it| self.watches.expect_own(it));
        let (generation, concurrency) = (self.generation, self.fetcher.count_start());
        give(InFlight { id, generation, concurrency, opens, charge }, task);
    }

    pub fn finish(&mut self, task: InFlight, outcome: Outcome, cost: Cost) {
        let state = |it: &Fetcher| (it.throttle.is_paused(), it.throttle.is_slow());
        let before = state(&self.fetcher);
        self.fetcher.count_finish(task.concurrency, cost);
        let extra = task.charge.map_or(0.0, |charge| self.fetcher.settle(charge, cost));
        if task.generation == self.generation {
            if let Some(open) = &task.opens {
                self.read_inotify();
                self.watches.end_own(open);
            }
            if let Outcome::Watched(Some(descriptor)) = outcome {
                self.watches.added(task.id, descriptor);
            } else if self.fetcher.finish(&mut self.tree, task.id, (outcome, cost), extra) {
                self.queue = None;
            }
        } else {
            self.fetcher.finish_anywhere(&mut self.tree, outcome, cost);
        }
        if before != state(&self.fetcher) {
            self.queue = None;
        }
        if self.fetcher.throttle.is_paused() {
            // Events cost the command a little.
            self.watches.keep_only(|_| false);
        }
    }

    /// The counts so far.
    pub fn fetched(&self) -> Fetched {
        Fetched {
            moves_seen: self.predictor.moves(),
            most_watches: self.watches.most as u64,
            inotify_refused: self.watches.refused,
            pauses: self.fetcher.throttle.pauses.clone(),
            competed_seconds: self.fetcher.throttle.competed(Instant::now()).as_secs_f64(),
            ..self.fetcher.counts.clone()
        }
    }

    fn plan(&mut self) -> Vec<Step> {
        if self.tree.is_full() {
            let old = std::mem::replace(&mut self.tree, Tree::new());
            self.predictor.move_to(&old, &mut self.tree);
            self.watches.clear();
            self.fetcher.forget_directories();
            self.generation += 1;
        }
        let mut steps = self.fetcher.plan(&mut self.tree, &mut *self.predictor);
        let way = || steps.iter().map(|step| step.id);
        if self.watches.has_many() {
            let above = self.predictor.positions().into_iter().flat_map(|id| self.tree.upwards(id));
            let read =
                self.fetcher.directories_read().chain(self.fetcher.feeds.directories.clone());
            let wanted: HashSet<Id> = way().chain(above).chain(read).collect();
            self.watches.keep_only(|id| wanted.contains(&id));
        }
        self.unwatched = way().rev().filter(|id| self.needs_watch(*id)).collect();
        steps.retain(|step| self.fetcher.has_work(&self.tree, step));
        steps
    }

    fn next_watch(&mut self) -> Option<Job> {
        if self.is_intercepted || !self.fetcher.throttle.is_slow() {
            self.fetcher.feeds.unwatched.clear();
            return None;
        }
        if !self.fetcher.feeds.unwatched.is_empty() && self.watches.is_full() {
            let wanted: HashSet<Id> = self.fetcher.feeds.directories.iter().copied().collect();
            self.watches.keep_only(|id| wanted.contains(&id));
        }
        let is_listed = |id: &Id| self.tree[*id].entries.is_some_and(|entries| entries > 0);
        let read = self.fetcher.directories_read().filter(is_listed);
        let mut read = read.filter(|id| self.watches.lacks(*id)).collect::<Vec<_>>().into_iter();
        let (fed, walked) = (&mut self.fetcher.feeds.unwatched, &mut self.unwatched);
        let lacking = || fed.pop().or_else(|| read.next()).or_else(|| walked.pop());
        std::iter::from_fn(lacking).find_map(|id| {
            let inotify = self.watches.reserve(id)?;
            Some(Job::free(id, Task::Watch { inotify, path: self.tree.path(id) }))
        })
    }

    fn needs_watch(&self, id: Id) -> bool {
        let node = &self.tree[id];
        (!node.is_leaf() || self.fetcher.reads_files() || node.is_start)
            && node.entries.is_some_and(|entries| entries > 0)
            && self.watches.lacks(id)
    }
}
