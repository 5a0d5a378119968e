//! Telling the calls that waited for storage from those that only took processor time.

use std::time::{Duration, Instant};

use crate::sys::counters::{self, Scope};

/// No cached call is this slow unless it is long or was preempted, so only slower ones are worth
/// the system call that tells which.
const SHORTEST_WAIT: Duration = Duration::from_micros(40);

/// The calls of one thread, or of all in a window of time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub calls: u64,
    /// Calls during which the thread slept.
    pub waits: u64,
    pub waited: Duration,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.waits += other.waits;
        self.waited += other.waited;
    }
}

pub(super) struct Stopwatch {
    pub tally: Tally,
    /// When the last call ended.
    pub mark: Instant,
    sleeps: u64,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { tally: Tally::default(), mark: Instant::now(), sleeps: thread_sleeps() }
    }

    /// Times from now. `has_slept` also forgets any sleep so far, for the price of a system call.
    pub fn resume(&mut self, has_slept: bool) {
        self.mark = Instant::now();
        if has_slept {
            self.sleeps = thread_sleeps();
        }
    }

    /// Counts a call that has just ended, and says whether it waited. One reading of the clock
    /// serves as the end of this call and the start of the next.
    pub fn lap(&mut self) -> bool {
        let began = std::mem::replace(&mut self.mark, Instant::now());
        let took = self.mark - began;
        self.tally.calls += 1;
        let has_waited = took >= SHORTEST_WAIT
            && std::mem::replace(&mut self.sleeps, thread_sleeps()) != self.sleeps;
        if has_waited {
            self.tally.waits += 1;
            self.tally.waited += took;
        }
        has_waited
    }
}

fn thread_sleeps() -> u64 {
    counters::usage(Scope::Thread).1.voluntary
}
