//! Telling the calls that waited for storage from those that only took processor time.

use std::time::{Duration, Instant};

use crate::sys::counters::sleeps_and_sectors;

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
    /// The waits in which it read from a disk itself, and their time.
    pub reads: u64,
    pub reading: Duration,
    /// A listing waited for what is surely a server, and no disk of ours.
    pub met_server: bool,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.waits += other.waits;
        self.waited += other.waited;
        self.reads += other.reads;
        self.reading += other.reading;
    }
}

pub(super) struct Stopwatch {
    pub tally: Tally,
    /// When the last call ended.
    pub mark: Instant,
    sleeps: u64,
    sectors: u64,
}

impl Stopwatch {
    pub fn start() -> Self {
        let (sleeps, sectors) = sleeps_and_sectors();
        Self { tally: Tally::default(), mark: Instant::now(), sleeps, sectors }
    }

    /// Times from now. `has_slept` also forgets any sleep so far, for the price of a system call.
    pub fn resume(&mut self, has_slept: bool) {
        self.mark = Instant::now();
        if has_slept {
            (self.sleeps, self.sectors) = sleeps_and_sectors();
        }
    }

    /// Counts a call that has just ended, and says whether it waited. One reading of the clock
    /// serves as the end of this call and the start of the next.
    pub fn lap(&mut self) -> bool {
        let began = std::mem::replace(&mut self.mark, Instant::now());
        let took = self.mark - began;
        self.tally.calls += 1;
        if took < SHORTEST_WAIT {
            return false;
        }
        let (sleeps, sectors) = sleeps_and_sectors();
        if std::mem::replace(&mut self.sleeps, sleeps) == sleeps {
            return false;
        }
        self.tally.waits += 1;
        self.tally.waited += took;
        if std::mem::replace(&mut self.sectors, sectors) != sectors {
            self.tally.reads += 1;
            self.tally.reading += took;
        }
        true
    }
}
