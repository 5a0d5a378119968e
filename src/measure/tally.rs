//! The timed loop: the operation, one reading of the clock, and counting in place.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::Outcome;
use super::protocol::Pulse;
use super::stalls::{LongCall, LongCalls};
use super::timeline::{Timeline, Work};
use crate::results::Histogram;

/// Two digits keep every bucket's middle within 0.4% of what it stands for.
const SIGNIFICANT_DIGITS: u8 = 2;
/// After this many operations we know whether they are cheaper than the clock.
const TRIAL_OPS: u64 = 32;
const BATCH: u64 = 64;

/// Latencies from a nanosecond to days, recorded without allocating.
pub struct Latencies {
    buckets: hdrhistogram::Histogram<u64>,
    max_ns: u64,
    total_ns: u64,
}

impl Latencies {
    pub fn new() -> Self {
        let buckets = hdrhistogram::Histogram::new_with_max(1 << 50, SIGNIFICANT_DIGITS);
        Self { buckets: buckets.expect("the bounds are valid"), max_ns: 0, total_ns: 0 }
    }

    #[inline]
    pub fn record(&mut self, nanoseconds: u64) {
        self.buckets.saturating_record(nanoseconds);
        self.max_ns = self.max_ns.max(nanoseconds);
        self.total_ns = self.total_ns.saturating_add(nanoseconds);
    }

    pub fn histogram(&self) -> Histogram {
        let buckets = self.buckets.iter_recorded().map(|bucket| {
            (self.buckets.median_equivalent(bucket.value_iterated_to()), bucket.count_at_value())
        });
        Histogram { buckets: buckets.collect(), max_ns: self.max_ns, total_ns: self.total_ns }
    }
}

/// One worker's count of one phase. Times are on the worker's own clock.
pub struct Tally<'p, C = fn() -> u64> {
    pub clock: C,
    clock_cost_ns: u64,
    pulse: &'p Pulse,
    pub started: u64,
    /// The end of the last timed step.
    pub latest: u64,
    pub deadline: u64,
    /// Before this many operations, only the cut-off ends the loop.
    pub least_ops: u64,
    pub cutoff: u64,
    pub cut_short: bool,
    pub ops: u64,
    pub bytes: u64,
    /// Operations for each reading of the clock.
    pub batch: u64,
    pub latencies: Latencies,
    pub timeline: Timeline,
    pub long_calls: LongCalls,
    /// The bytes that the latest step found done, and how many of them were new to it.
    stepped: (u64, u64),
}

impl<'p, C: Fn() -> u64> Tally<'p, C> {
    pub fn new(clock: C, clock_cost_ns: u64, pulse: &'p Pulse) -> Self {
        Self {
            clock,
            clock_cost_ns,
            pulse,
            started: 0,
            latest: 0,
            deadline: u64::MAX,
            least_ops: 1,
            cutoff: u64::MAX,
            cut_short: false,
            ops: 0,
            bytes: 0,
            batch: 1,
            latencies: Latencies::new(),
            timeline: Timeline::default(),
            long_calls: LongCalls::new(),
            stepped: (0, 0),
        }
    }

    pub fn start(&mut self, limit_ns: Option<u64>) {
        self.started = (self.clock)();
        self.latest = self.started;
        self.deadline = limit_ns.map_or(u64::MAX, |limit| self.started + limit);
    }

    /// Asked before each operation. A deadline always lets the first one through.
    #[inline]
    pub fn may_go_on(&mut self) -> bool {
        self.cut_short |= (self.latest >= self.deadline && self.ops >= self.least_ops)
            || (self.latest >= self.cutoff && self.ops > 0)
            || self.pulse.stop.load(Relaxed);
        !self.cut_short
    }

    /// Counts work that began at `began` and has just ended, and gives its latency.
    #[inline]
    pub fn count(&mut self, began: u64, ops: u64, bytes: u64) -> u64 {
        self.advance(0, began, ops, bytes);
        self.latencies.record(self.latest - began);
        self.timeline.add(self.latest - self.started, Work { ops, bytes, ..Work::default() });
        self.latest - began
    }

    /// The same, but that latencies and the timeline are left to `part`.
    #[inline]
    pub fn advance(&mut self, part: usize, began: u64, ops: u64, bytes: u64) {
        let overlaps = began < self.latest;
        self.latest = (self.clock)();
        let span = began..self.latest;
        self.long_calls.note(LongCall { span, bytes, is_step: false, overlaps, part });
        self.ops += ops;
        self.bytes += bytes;
        self.pulse.ops.store(self.ops, Relaxed);
    }

    /// Ends work that is no operation. It may have flushed what came since the step before.
    #[inline]
    pub fn step(&mut self) {
        if self.bytes > self.stepped.0 {
            self.stepped = (self.bytes, self.bytes - self.stepped.0);
        }
        let span = self.latest..(self.clock)();
        self.latest = span.end;
        self.long_calls.note(LongCall {
            span,
            bytes: self.stepped.1,
            is_step: true,
            overlaps: false,
            part: 0,
        });
    }

    #[inline]
    pub fn repeat(
        &mut self,
        Range { start: mut next, end }: Range<u64>,
        mut operation: impl FnMut(u64) -> Outcome<u64>,
    ) -> Outcome<()> {
        while next < end && self.may_go_on() {
            let (first, mut bytes) = (next, 0);
            next = end.min(first + self.batch);
            for index in first..next {
                bytes += operation(index).inspect_err(|_| self.ops += index - first)?;
            }
            self.count(self.latest, next - first, bytes);
            if self.ops == TRIAL_OPS {
                self.batch_if_cheaper_than_the_clock();
            }
        }
        Ok(())
    }

    /// Each latency includes one reading, so under twice its cost is under the clock's own.
    #[cold]
    fn batch_if_cheaper_than_the_clock(&mut self) {
        if self.latencies.buckets.value_at_quantile(0.5) < 2 * self.clock_cost_ns {
            self.batch = BATCH;
            self.latencies.buckets.reset();
            (self.latencies.max_ns, self.latencies.total_ns) = (0, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Runs 6,432 operations of `operation_ns` on a simulated clock that costs `clock_ns`.
    fn simulate(clock_ns: u64, operation_ns: u64) -> (u64, u64, Histogram) {
        let (time, pulse) = (Cell::new(0), Pulse::default());
        let spend = |nanoseconds| time.replace(time.get() + nanoseconds) + nanoseconds;
        let mut tally = Tally::new(|| spend(clock_ns), clock_ns, &pulse);
        tally.start(None);
        tally.repeat(0..6432, |_| Ok(spend(operation_ns).min(1))).unwrap();
        assert_eq!((tally.ops, tally.bytes), (6432, 6432));
        (tally.batch, tally.latest - tally.started, tally.latencies.histogram())
    }

    #[test]
    fn an_operation_cheaper_than_the_clock_is_batched() {
        let (batch, elapsed, _) = simulate(2000, 300);
        assert_eq!(batch, BATCH);
        assert!(elapsed / 6432 < 350, "{elapsed}");
    }

    #[test]
    fn latencies_sum_to_the_elapsed_time() {
        let (batch, elapsed, histogram) = simulate(25, 300);
        assert_eq!((batch, histogram.total_ns, histogram.count()), (1, elapsed, 6432));
    }

    #[test]
    fn quantiles_hold_from_nanoseconds_to_hours() {
        let values = [50, 5_000_000_000, 100_000_000_000, 7_200_000_000_000];
        let mut latencies = Latencies::new();
        values.iter().for_each(|value| latencies.record(*value));
        let histogram = latencies.histogram();
        for (fraction, value) in [0.25, 0.5, 0.75, 1.0].into_iter().zip(values) {
            let error = histogram.quantile(fraction).unwrap().abs_diff(value);
            assert!(error as f64 <= 0.004 * value as f64, "{value}");
        }
        assert_eq!(histogram.max_ns, values[3]);
    }
}
