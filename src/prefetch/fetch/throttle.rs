//! How many calls to keep in flight, and when to make none.
//!
//! It first times calls made alone. If `n` calls at once each take as long, fetching ahead gains
//! `n` times; if each takes `n` times as long, they only delay the command.

use std::time::{Duration, Instant};

use super::calls::Cost;
use super::task::Retest;
use crate::results::{Pause, PauseReason};

/// Waits to time before calls are made together.
const WAITS_ALONE: u32 = 5;
const FIRST_LIMIT: usize = 16;
/// With fewer calls than this in flight, one queue cannot be told from several.
const LOWEST_LIMIT: usize = 12;
/// Sharing one queue with the command looks like a gain of up to 2.
const GAIN_WORTH_HAVING: f64 = 2.5;
const HITS_THAT_MEAN_CACHED: u32 = 1000;
const MISSES_THAT_MEAN_NO_CACHE: u32 = 4;
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_CACHED_PAUSE: Duration = Duration::from_millis(320);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The calls that waited since the limit was last set.
#[derive(Default)]
struct Round {
    waits: u32,
    seconds: f64,
    /// Calls in flight, summed over the waits.
    concurrency: f64,
}

#[derive(Default)]
pub struct Throttle {
    most: usize,
    limit: usize,
    /// Seconds for a call that waits alone.
    alone: Option<f64>,
    round: Round,
    calls_per_wait: f64,
    hits_in_a_row: u32,
    /// The last round showed no gain, and the trial is being repeated.
    is_retrying: bool,
    retests_missed: u32,
    /// The start of the trial: the time for which it has fetched with no sign of a gain.
    on_trial_since: Option<Instant>,
    pauses_in_a_row: u32,
    paused: Option<(PauseReason, Instant)>,
    pub pauses: Vec<Pause>,
    competition: Competition,
}

/// The time for which we have had calls in flight, and so may have been in the command's way.
#[derive(Default)]
struct Competition {
    ended: Duration,
    since: Option<Instant>,
    /// How much of it had passed when the last round was judged.
    judged: Duration,
    /// The part in rounds that showed a gain.
    gainful: Duration,
}

impl Competition {
    fn total(&self, now: Instant) -> Duration {
        self.ended + self.since.map_or(Duration::ZERO, |since| now - since)
    }
}

impl Throttle {
    pub fn new(most: usize) -> Self {
        Self { most, limit: 1, calls_per_wait: 1.0, ..Self::default() }
    }

    pub fn limit(&self) -> usize {
        match self.paused {
            Some(_) => 0,
            // In a crowd, a hit waits about as long as a miss.
            None if self.doubts_cache() => 1,
            None => self.limit,
        }
    }

    pub fn set_busy(&mut self, is_busy: bool, now: Instant) {
        self.competition.ended = self.competition.total(now);
        self.competition.since = is_busy.then_some(now);
    }

    /// The most by which we can have delayed the command. Calls that were still in flight when a
    /// pause began count too, and serving calls quickly is no gain if the answers are not kept.
    pub fn competed(&self, now: Instant) -> Duration {
        let has_paused_for = |reason| self.pauses.iter().any(|pause| pause.reason == reason);
        if has_paused_for(PauseReason::NotKept) {
            self.competition.total(now)
        } else if has_paused_for(PauseReason::NoGain) {
            self.competition.total(now).saturating_sub(self.competition.gainful)
        } else {
            Duration::ZERO
        }
    }

    pub fn is_paused(&self) -> bool {
        self.paused.is_some()
    }

    /// What a call costs that misses the cache, once that is known.
    pub fn latency(&self) -> Option<Duration> {
        self.alone.map(Duration::from_secs_f64)
    }

    /// Whether calls keep waiting. A stray wait on a warm tree does not count.
    pub fn is_slow(&self) -> bool {
        self.alone.is_some() || self.is_retrying
    }

    /// How many of `waiting` entries to give one thread: enough for a few waits.
    pub fn batch(&self, waiting: usize) -> usize {
        let waits = if self.alone.is_some() { (waiting / self.limit).clamp(1, 4) } else { 1 };
        (waits * self.calls_per_wait as usize).clamp(1, 64)
    }

    /// Takes in a finished task that ran with `concurrency` tasks in flight, itself included.
    pub fn observe(&mut self, cost: Cost, concurrency: f64, now: Instant) {
        if self.is_paused() || cost.calls == 0 {
            return;
        }
        if cost.waits == 0 {
            self.calls_per_wait = (self.calls_per_wait * 1.25).min(64.0);
            self.hits_in_a_row += cost.calls;
            if self.hits_in_a_row >= HITS_THAT_MEAN_CACHED {
                self.pause(PauseReason::Cached, now);
            }
            return;
        }
        if !self.is_slow() && self.round.waits == 0 {
            self.on_trial_since = Some(now - cost.elapsed);
        }
        self.hits_in_a_row = 0;
        self.calls_per_wait = (f64::from(cost.calls) / f64::from(cost.waits)).max(1.0);
        if self.alone.is_none() && concurrency > 1.0 {
            return;
        }
        self.round.waits += cost.waits;
        self.round.seconds += cost.elapsed.as_secs_f64();
        self.round.concurrency += concurrency * f64::from(cost.waits);
        if self.round.waits >= WAITS_ALONE.max(2 * self.limit as u32) {
            self.judge_round(now);
        }
    }

    fn judge_round(&mut self, now: Instant) {
        let round = std::mem::take(&mut self.round);
        let busy = self.competition.total(now);
        let lasted = busy.saturating_sub(std::mem::replace(&mut self.competition.judged, busy));
        let waits = f64::from(round.waits);
        let (latency, concurrency) = (round.seconds / waits, round.concurrency / waits);
        let Some(alone) = self.alone.map(|alone| alone.min(latency)) else {
            (self.alone, self.limit) = (Some(latency), FIRST_LIMIT.min(self.most));
            return;
        };
        self.alone = Some(alone);
        let efficiency = alone / latency;
        if concurrency < 4.0 {
            self.on_trial_since = Some(now);
        } else if concurrency * efficiency >= GAIN_WORTH_HAVING.min(1.0 + concurrency / 10.0) {
            (self.is_retrying, self.pauses_in_a_row, self.on_trial_since) = (false, 0, Some(now));
            self.competition.gainful += lasted;
        } else if !self.is_retrying {
            // The calls timed alone may have been unusually quick ones.
            (self.is_retrying, self.alone, self.limit) = (true, None, 1);
            return;
        } else {
            return self.pause(PauseReason::NoGain, now);
        }
        let is_used = concurrency >= 0.6 * self.limit as f64;
        let limit = match efficiency {
            0.75.. if is_used => self.limit * 2,
            0.45.. if is_used => self.limit * 5 / 4,
            ..0.3 => self.limit * 3 / 4,
            _ => self.limit,
        };
        self.limit = limit.max(LOWEST_LIMIT).min(self.most);
    }

    /// Whether the last name asked for twice was slow both times.
    pub fn doubts_cache(&self) -> bool {
        self.retests_missed > 0
    }

    /// Takes in whether a name that was just fetched came from the cache when asked for again.
    pub fn observe_kept(&mut self, kept: bool, retest: Retest, now: Instant) {
        self.retests_missed = match (kept, retest) {
            (true, _) => 0,
            (false, Retest::Next) => self.retests_missed.max(1),
            (false, Retest::Last) => self.retests_missed + 1,
        };
        if self.retests_missed >= MISSES_THAT_MEAN_NO_CACHE && !self.is_paused() {
            self.pause(PauseReason::NotKept, now);
        }
    }

    fn pause(&mut self, reason: PauseReason, now: Instant) {
        let mut next = Self::new(self.most);
        let doubling = 1 << self.pauses_in_a_row.min(10);
        let length = if reason == PauseReason::Cached {
            (SHORTEST_PAUSE * doubling).min(LONGEST_CACHED_PAUSE)
        } else {
            // In proportion to the trial, so that trials stay a small part of the run.
            let trial = now - self.on_trial_since.unwrap_or(now);
            (trial.max(SHORTEST_PAUSE) * 8 * doubling).min(LONGEST_PAUSE)
        };
        next.competition = std::mem::take(&mut self.competition);
        next.pauses = std::mem::take(&mut self.pauses);
        match next.pauses.iter_mut().find(|pause| pause.reason == reason) {
            Some(pause) => pause.times += 1,
            None => next.pauses.push(Pause { reason, times: 1 }),
        }
        next.pauses_in_a_row = self.pauses_in_a_row + 1;
        next.paused = Some((reason, now + length));
        *self = next;
    }

    /// Ends a pause whose time is up. A pause because all was cached also ends if the command waits.
    /// Returns whether fetching may go on.
    pub fn resume_if_due(&mut self, command_waits: bool, now: Instant) -> bool {
        self.paused.take_if(|(reason, until)| {
            now >= *until || command_waits && *reason == PauseReason::Cached
        });
        !self.is_paused()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A throttle after 5,000 calls to a server that serves `queues` at once, in 1 ms each.
    fn against(queues: f64) -> Throttle {
        let mut now = Instant::now() + Duration::from_secs(1);
        let mut throttle = Throttle::new(256);
        for _ in 0..5000 {
            let concurrency = throttle.limit().max(1) as f64;
            let elapsed = Duration::from_secs_f64(0.001 * (concurrency / queues).max(1.0));
            throttle.set_busy(!throttle.is_paused(), now);
            now += elapsed.div_f64(concurrency);
            throttle.observe(Cost { calls: 1, waits: 1, elapsed }, concurrency, now);
        }
        throttle
    }

    #[test]
    fn the_limit_follows_what_the_server_serves_at_once() {
        assert_eq!(against(1000.0).limit(), 256);
        assert!((20..=64).contains(&against(20.0).limit()));
        assert!((4..=16).contains(&against(4.0).limit()));
    }

    #[test]
    fn one_queue_is_left_to_the_command() {
        let throttle = against(1.0);
        assert_eq!(throttle.limit(), 0);
        assert_eq!(throttle.pauses, [Pause { reason: PauseReason::NoGain, times: 1 }]);
        // Two trials of 5 calls alone and 32 together, a millisecond each.
        assert!((0.073..0.076).contains(&throttle.competed(Instant::now()).as_secs_f64()));
    }

    #[test]
    fn only_names_far_from_the_command_prove_that_nothing_is_kept() {
        let now = Instant::now();
        for (retest, is_proof) in [(Retest::Next, false), (Retest::Last, true)] {
            let mut throttle = Throttle::new(256);
            (0..MISSES_THAT_MEAN_NO_CACHE).for_each(|_| throttle.observe_kept(false, retest, now));
            assert_eq!((throttle.is_paused(), throttle.doubts_cache()), (is_proof, !is_proof));
        }
    }

    #[test]
    fn hits_pause_it_until_the_command_waits() {
        let now = Instant::now();
        let mut throttle = Throttle::new(256);
        throttle.observe(Cost { calls: 1000, waits: 0, elapsed: Duration::ZERO }, 1.0, now);
        throttle.resume_if_due(false, now);
        assert_eq!(throttle.limit(), 0);
        throttle.resume_if_due(true, now);
        assert_eq!(throttle.limit(), 1);
    }
}
