//! The work that is left. It is a stack, so the walk goes deep first and holds little.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::chunk::{Chunk, Listing};
use super::descriptors::Descriptor;
use super::directory::Directory;
use super::governor::Governor;
use super::stopwatch::Stopwatch;
use super::strategy::Strategy;

/// The fewest names for a thread to take when their listing has brought their attributes.
const PREFETCHED_BATCH: usize = 64;

pub(super) enum Task {
    /// Open a directory and start to list it. The descriptor keeps its parent open.
    Open(Arc<Directory>, Option<Arc<Descriptor>>),
    /// List some more.
    List(Box<Listing>),
    /// Fetch and deliver these names.
    Fetch(Arc<Chunk>, Range<usize>),
}

/// A task, and whether the thread that takes it must first start another thread.
pub(super) struct Turn {
    pub task: Task,
    pub spawns_thread: bool,
}

pub(super) struct Queue {
    state: Mutex<State>,
    wake: Condvar,
    is_over: AtomicBool,
}

struct State {
    tasks: Vec<Task>,
    governor: Governor,
    threads: usize,
    /// Threads that have a task, or have been started and not yet asked for one.
    working: usize,
    /// Threads that wait for a task, and those of them that have been told to wake.
    asleep: usize,
    waking: usize,
    /// Threads whose task is a fetch, and whether the last such task to end had to wait.
    fetching: usize,
    fetches_wait: bool,
}

impl Queue {
    /// A queue whose first thread, the caller, counts as working.
    pub fn new(governor: Governor) -> Self {
        let state = State {
            tasks: Vec::new(),
            governor,
            threads: 1,
            working: 1,
            asleep: 0,
            waking: 0,
            fetching: 0,
            fetches_wait: false,
        };
        Self { state: Mutex::new(state), wake: Condvar::new(), is_over: AtomicBool::new(false) }
    }

    /// Ends a thread's task: takes the tasks that it `found`, and waits for its next one.
    /// `None` once the walk is over.
    pub fn exchange(
        &self,
        found: &mut Vec<Task>,
        stopwatch: &mut Stopwatch,
        was_fetch: bool,
    ) -> Option<Turn> {
        let mut state = self.lock();
        state.tasks.append(found);
        if was_fetch {
            state.fetching -= 1;
            state.fetches_wait = 4 * stopwatch.tally.waits > stopwatch.tally.calls;
        }
        let has_backlog = !state.tasks.is_empty();
        state.governor.record(std::mem::take(&mut stopwatch.tally), has_backlog, stopwatch.mark);
        state.working -= 1;
        let mut has_slept = false;
        while !self.is_over() {
            if let Some(task) = state.take() {
                let spawns_thread = self.call_for_help(state);
                stopwatch.resume(has_slept);
                return Some(Turn { task, spawns_thread });
            }
            if state.working == 0 {
                self.is_over.store(true, Relaxed);
                self.wake.notify_all();
                break;
            }
            state.asleep += 1;
            state = self.wake.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.asleep -= 1;
            state.waking = state.waking.saturating_sub(1);
            has_slept = true;
        }
        None
    }

    /// Wakes one thread if there is work and room for it; that thread will wake the next.
    /// True if none sleeps, so that one must be started.
    fn call_for_help(&self, mut state: MutexGuard<'_, State>) -> bool {
        let is_wanted = match state.tasks.last() {
            // On NFS the listings wait, and the limit is high for their sake alone.
            Some(Task::Fetch(chunk, _)) if state.is_prefetched(chunk) => {
                state.fetching + state.waking < state.governor.processors()
            }
            top => top.is_some(),
        };
        if !is_wanted || state.working + state.waking >= state.governor.limit() {
            return false;
        }
        if state.asleep > state.waking {
            state.waking += 1;
            drop(state);
            self.wake.notify_one();
            return false;
        }
        state.threads += 1;
        state.working += 1;
        true
    }

    /// The thread that a [`Turn`] asked for could not be started, so make do without more.
    pub fn spawn_failed(&self) {
        let mut state = self.lock();
        state.threads -= 1;
        state.working -= 1;
        let threads = state.threads;
        state.governor.cap(threads);
    }

    pub fn limit(&self) -> usize {
        self.lock().governor.limit()
    }

    pub fn stop(&self) {
        let _state = self.lock();
        self.is_over.store(true, Relaxed);
        self.wake.notify_all();
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(Relaxed)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn is_prefetched(&self, chunk: &Chunk) -> bool {
        chunk.strategy == Strategy::Nfs && !self.fetches_wait
    }

    /// The top task, or one batch of it.
    fn take(&mut self) -> Option<Task> {
        if self.working >= self.governor.limit() {
            return None;
        }
        let smallest_batch = match self.tasks.last()? {
            Task::Fetch(chunk, _) if self.is_prefetched(chunk) => PREFETCHED_BATCH,
            Task::Fetch(chunk, _) => chunk.strategy.smallest_batch(),
            _ => 0,
        };
        self.working += 1;
        if let Some(Task::Fetch(chunk, names)) = self.tasks.last_mut() {
            self.fetching += 1;
            let end = names.start + self.governor.batch().max(smallest_batch);
            if end < names.end {
                let start = std::mem::replace(&mut names.start, end);
                return Some(Task::Fetch(Arc::clone(chunk), start..end));
            }
        }
        self.tasks.pop()
    }
}
