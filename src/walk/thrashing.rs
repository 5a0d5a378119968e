//! Noticing a disk with one head, which several threads only make seek.
//!
//! The governor's rate cannot show it: threads that need the same block all wait for one read, so
//! more threads always end more waits. Here only the reads that a thread sent itself count.

use std::time::{Duration, Instant};

use super::stopwatch::Tally;

const READS_JUDGED: u64 = 8;
/// More than one head can seek to.
const MOST_READS_A_SECOND: f64 = 500.0;
/// With fewer reads in flight, none is in another's way.
const FEWEST_IN_FLIGHT: f64 = 1.3;
/// On storage that is merely far away, a read takes as long in a crowd as alone.
const SLOWING_IN_A_CROWD: f64 = 2.0;
/// An array has several heads, and shows it by this gain over one thread.
const GAIN_OF_AN_ARRAY: f64 = 1.5;
/// One thread is kept for this many times as long as the thrashing lasted, and longer each time.
const FIRST_HOLD: u32 = 16;
const LONGEST_HOLD: u32 = 512;
/// With no read for this long, the walk has reached what is cached.
const QUIET_SPELL: Duration = Duration::from_millis(250);

pub(super) struct Thrashing {
    window: Tally,
    opened: Instant,
    last_read: Instant,
    quickest: Duration,
    held_until: Option<Instant>,
    next_hold: u32,
    /// Reads a second during the last hold.
    rate_alone: Option<f64>,
}

impl Thrashing {
    pub fn new(now: Instant) -> Self {
        Self {
            window: Tally::default(),
            opened: now,
            last_read: now,
            quickest: Duration::MAX,
            held_until: None,
            next_hold: FIRST_HOLD,
            rate_alone: None,
        }
    }

    /// Takes in a thread's calls, and returns whether to keep to one thread.
    pub fn holds_after(&mut self, tally: Tally, now: Instant) -> bool {
        let is_quiet = now > self.last_read + QUIET_SPELL + tally.reading;
        if let Some(mean) = tally.reading.checked_div(tally.reads as u32) {
            (self.quickest, self.last_read) = (self.quickest.min(mean), now);
        }
        self.window.add(tally);
        let elapsed = now.saturating_duration_since(self.opened);
        let rate = self.window.reads as f64 / elapsed.as_secs_f64();
        match self.held_until {
            _ if is_quiet => self.held_until = None,
            Some(until) if now < until => return true,
            Some(_) => (self.held_until, self.rate_alone) = (None, Some(rate)),
            None if self.window.reads < READS_JUDGED => return false,
            None if self.is_thrashed(rate, elapsed) => {
                self.held_until = Some(now + elapsed * self.next_hold);
                self.next_hold = (2 * self.next_hold).min(LONGEST_HOLD);
            }
            None => {}
        }
        (self.window, self.opened) = (Tally::default(), self.opened.max(now));
        self.last_read = self.last_read.max(now);
        self.held_until.is_some()
    }

    fn is_thrashed(&self, rate: f64, elapsed: Duration) -> bool {
        let mean = self.window.reading.div_f64(self.window.reads as f64);
        rate < MOST_READS_A_SECOND
            && self.window.reading.div_duration_f64(elapsed) >= FEWEST_IN_FLIGHT
            && mean.div_duration_f64(self.quickest) >= SLOWING_IN_A_CROWD
            && self.rate_alone.is_none_or(|alone| rate < GAIN_OF_AN_ARRAY * alone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of 5,000 reads made under a hold, where four threads are at work otherwise. A read
    /// takes `millis` for the number of threads.
    fn share_held(millis: fn(u32) -> u64) -> f64 {
        let mut now = Instant::now();
        let (mut thrashing, mut is_held, mut held) = (Thrashing::new(now), true, 0);
        for _ in 0..5000 {
            let threads = if is_held { 1 } else { 4 };
            let reading = Duration::from_millis(millis(threads));
            now += reading / threads;
            is_held = thrashing.holds_after(Tally { reads: 1, reading, ..Tally::default() }, now);
            held += u32::from(is_held);
        }
        f64::from(held) / 5000.0
    }

    #[test]
    fn one_head_is_left_to_one_thread() {
        assert!(share_held(|threads| if threads == 1 { 3 } else { 32 }) > 0.98);
        assert!(share_held(|threads| 8 * u64::from(threads)) > 0.98);
    }

    #[test]
    fn storage_that_serves_reads_together_is_not() {
        assert_eq!(share_held(|_| 20), 0.0);
        assert_eq!(share_held(u64::from), 0.0);
        assert!(share_held(|threads| if threads == 1 { 8 } else { 18 }) < 0.02);
    }
}
