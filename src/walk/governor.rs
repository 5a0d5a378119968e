//! How many threads to keep at work.
//!
//! While calls hardly wait, one for each processor. Otherwise the governor climbs: it measures
//! how many waiting calls end per second, *tries* more threads or fewer, keeps the change if it
//! paid and goes on in that direction, or else goes back and *rests*, longer each time. Each try
//! takes several round trips, so for a server the climb starts high. A disk that thrashes gets one
//! thread, whatever the climb has found.

use std::time::{Duration, Instant};

use super::stopwatch::Tally;
use super::thrashing::Thrashing;

/// The most threads that the governor asks for.
pub(super) const CEILING: usize = 256;
/// The most names for a thread to take at once.
pub(super) const LARGEST_BATCH: usize = 256;

const FIRST_FOR_A_SERVER: usize = 64;
const STEP_UP: usize = 4;
const STEP_DOWN: usize = 2;
/// More threads must raise the rate by this much; fewer may lower it by this much.
const WORTHWHILE_GAIN: f64 = 1.2;
const BEARABLE_LOSS: f64 = 0.97;
/// Fewer waits than this give too noisy a rate.
const FEWEST_WAITS: u64 = 12;
/// Threads that wait for less than this share of their time are bound by the processor.
const BUSY_WAITING_SHARE: f64 = 0.1;
const QUIET_SPELL: Duration = Duration::from_millis(20);
/// In windows.
const FIRST_REST: u32 = 1;
const LONGEST_REST: u32 = 64;

pub(super) struct Governor {
    limit: usize,
    processors: usize,
    ceiling: usize,
    is_fixed: bool,
    batch: usize,
    window: Tally,
    opened: Instant,
    /// If no wait has ended by then, the walk has reached what is cached.
    quiet_from: Instant,
    phase: Phase,
    goes_up: bool,
    /// The limit has not moved since calls began to wait.
    is_at_start: bool,
    next_rest: u32,
    /// Waits to disregard after a change, since they began under the earlier limit.
    unsettled: u64,
    thrashing: Thrashing,
}

#[derive(Clone, Copy)]
enum Phase {
    Resting { windows: u32 },
    Trying { earlier_limit: usize, earlier_rate: f64 },
}

impl Governor {
    pub fn new(jobs: Option<usize>, processors: usize, most_threads: usize, now: Instant) -> Self {
        let ceiling = jobs.unwrap_or(CEILING).min(most_threads);
        Self {
            limit: jobs.unwrap_or(processors).min(ceiling),
            processors: processors.min(ceiling),
            ceiling,
            is_fixed: jobs.is_some(),
            batch: 1,
            window: Tally::default(),
            opened: now,
            quiet_from: now + QUIET_SPELL,
            phase: Phase::Resting { windows: 0 },
            goes_up: true,
            is_at_start: true,
            next_rest: FIRST_REST,
            unsettled: 0,
            thrashing: Thrashing::new(now),
        }
    }

    /// Starts from what an earlier walk has learned, if there was one.
    pub fn starting_at(self, limit: usize) -> Self {
        if limit == 0 || self.is_fixed {
            self
        } else {
            Self { limit: limit.min(self.ceiling), is_at_start: limit == self.processors, ..self }
        }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn processors(&self) -> usize {
        self.processors
    }

    /// Names for a thread to take at once: about as many as go by between two waits.
    pub fn batch(&self) -> usize {
        self.batch
    }

    /// The system refused another thread.
    pub fn cap(&mut self, threads: usize) {
        self.ceiling = threads;
        self.processors = self.processors.min(threads);
        self.limit = self.limit.min(threads);
    }

    /// Takes a thread's calls into account. Without a backlog, more threads could not be used,
    /// and the rate says nothing about the filesystem.
    pub fn record(&mut self, tally: Tally, has_backlog: bool, now: Instant) {
        self.batch = match tally.calls.checked_div(tally.waits) {
            Some(calls_per_wait) => self.batch.min(calls_per_wait as usize),
            None => self.batch + tally.calls as usize,
        }
        .clamp(1, LARGEST_BATCH);
        if self.is_fixed {
            return;
        }
        if self.thrashing.holds_after(tally, now) {
            self.climb_anew(1, false);
            return self.open_window(now);
        }
        self.window.add(tally);
        let elapsed = now.saturating_duration_since(self.opened);
        if tally.waits > 0 {
            self.quiet_from = now + QUIET_SPELL + 2 * tally.waited;
        }
        if tally.met_server && self.is_at_start {
            self.change(FIRST_FOR_A_SERVER.min(self.ceiling));
            (self.window, self.opened) = (Tally::default(), now);
            return;
        }
        let is_waiting =
            now < self.quiet_from && self.window.waited >= elapsed.mul_f64(BUSY_WAITING_SHARE);
        if self.window.waits < self.waits_wanted() && (is_waiting || elapsed < QUIET_SPELL) {
            return;
        }
        if !is_waiting {
            self.climb_anew(self.processors, true);
        } else if self.unsettled > 0 {
            self.unsettled = 0;
        } else if has_backlog {
            self.judge(self.window.waits as f64 / elapsed.as_secs_f64());
        }
        self.open_window(now);
    }

    fn climb_anew(&mut self, limit: usize, is_at_start: bool) {
        (self.limit, self.unsettled, self.is_at_start) = (limit, 0, is_at_start);
        (self.phase, self.goes_up) = (Phase::Resting { windows: 0 }, true);
    }

    fn open_window(&mut self, now: Instant) {
        (self.window, self.opened) = (Tally::default(), self.opened.max(now));
    }

    fn waits_wanted(&self) -> u64 {
        match self.unsettled {
            0 => FEWEST_WAITS.max(2 * self.limit as u64),
            unsettled => unsettled,
        }
    }

    fn judge(&mut self, rate: f64) {
        match self.phase {
            Phase::Resting { windows: 0 } => self.try_next(rate),
            Phase::Resting { windows } => self.phase = Phase::Resting { windows: windows - 1 },
            Phase::Trying { earlier_limit, earlier_rate } => {
                let needed = if self.goes_up { WORTHWHILE_GAIN } else { BEARABLE_LOSS };
                if rate >= earlier_rate * needed {
                    self.try_next(rate);
                } else {
                    self.change(earlier_limit);
                    self.rest();
                }
            }
        }
    }

    fn try_next(&mut self, rate: f64) {
        let next = if self.goes_up { self.limit * STEP_UP } else { self.limit / STEP_DOWN };
        let next = next.clamp(1, self.ceiling);
        if next == self.limit {
            return self.rest();
        }
        self.phase = Phase::Trying { earlier_limit: self.limit, earlier_rate: rate };
        self.change(next);
    }

    fn change(&mut self, limit: usize) {
        self.unsettled = self.limit.max(limit) as u64;
        (self.limit, self.is_at_start) = (limit, false);
    }

    fn rest(&mut self) {
        self.phase = Phase::Resting { windows: self.next_rest };
        self.next_rest = (self.next_rest * 2).min(LONGEST_REST);
        self.goes_up = !self.goes_up;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limit at each of `calls` calls, on storage whose latency depends on the limit.
    fn limits(governor: &mut Governor, calls: usize, seconds: fn(f64) -> f64) -> Vec<usize> {
        let mut now = governor.opened;
        let call = |_| {
            let limit = governor.limit();
            let took = Duration::from_secs_f64(seconds(limit as f64));
            now += took / limit as u32;
            let waits = u64::from(took > Duration::from_micros(50));
            let tally = Tally { calls: 1, waits, waited: took * waits as u32, ..Tally::default() };
            governor.record(tally, true, now);
            limit
        };
        (0..calls).map(call).collect()
    }

    fn adaptive() -> Governor {
        Governor::new(None, 2, 1000, Instant::now())
    }

    fn share(limits: &[usize], holds: fn(usize) -> bool) -> f64 {
        limits.iter().filter(|limit| holds(**limit)).count() as f64 / limits.len() as f64
    }

    #[test]
    fn a_server_gets_hundreds_within_a_few_round_trips() {
        let limits = limits(&mut adaptive(), 50_000, |_| 0.001);
        assert_eq!(limits[600], CEILING);
        assert!(share(&limits, |limit| limit == CEILING) > 0.9);
    }

    #[test]
    fn a_known_server_gets_dozens_at_once_and_loses_them_if_it_seeks() {
        let (mut governor, waited) = (adaptive(), Duration::from_millis(20));
        let listing = Tally { calls: 1, waits: 1, waited, met_server: true, ..Tally::default() };
        governor.record(listing, true, governor.opened + waited);
        assert_eq!(governor.limit(), FIRST_FOR_A_SERVER);
        let limits = limits(&mut governor, 20_000, |threads| 0.002 * threads * threads.sqrt());
        assert!(share(&limits, |limit| limit == 1) > 0.8);
    }

    #[test]
    fn a_seeking_disk_gets_one() {
        let limits = limits(&mut adaptive(), 5000, |threads| 0.002 * threads * threads.sqrt());
        assert!(share(&limits, |limit| limit == 1) > 0.9);
    }

    #[test]
    fn a_cached_tree_gets_one_for_each_processor_even_after_a_slow_one() {
        let mut governor = adaptive();
        assert_eq!(share(&limits(&mut governor, 50_000, |_| 2e-6), |limit| limit == 2), 1.0);
        limits(&mut governor, 5000, |_| 0.001);
        limits(&mut governor, 200_000, |_| 40e-6);
        assert_eq!((governor.limit(), governor.batch()), (2, LARGEST_BATCH));
    }

    #[test]
    fn a_given_number_is_kept() {
        let mut governor = Governor::new(Some(7), 2, 1000, Instant::now());
        assert_eq!(share(&limits(&mut governor, 5000, |_| 0.001), |limit| limit == 7), 1.0);
    }
}
