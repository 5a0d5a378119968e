//! A measurement as rules read it: by medians, and with its noise.

use std::ops::Deref;

use crate::results::names::Param;
use crate::results::statistics::{median, ratio_interval};
use crate::results::{Histogram, Load, Measurement, Sample, units};

const CONFIDENCE: f64 = 0.9;

#[derive(Clone, Copy)]
pub struct Figure<'d>(pub &'d Measurement);

impl Deref for Figure<'_> {
    type Target = Measurement;

    fn deref(&self) -> &Measurement {
        self.0
    }
}

impl<'d> Figure<'d> {
    pub fn workers(self) -> u64 {
        self.count(Param::WORKERS).unwrap_or(1)
    }

    pub fn files(self) -> u64 {
        self.count(Param::FILES).unwrap_or(0)
    }

    /// A parameter that is a size, in words.
    pub fn size(self, param: Param) -> String {
        units::bytes(self.count(param).unwrap_or(0) as f64)
    }

    /// Bytes a second; zero for a phase that moves none.
    pub fn throughput(self) -> f64 {
        self.bytes_per_second.unwrap_or(0.0)
    }

    /// The seconds of a typical call. The median ignores the few that were preempted.
    pub fn each(self) -> f64 {
        median(&self.by_repeat(|sample| latency(sample, 0.5))).unwrap_or(0.0)
    }

    /// [`each`](Self::each) in words.
    pub fn time(self) -> String {
        units::seconds(self.each())
    }

    /// Whether most calls went to sleep. This rules out our own code and a busy processor, which
    /// cause only involuntary context switches.
    pub fn waits(self) -> bool {
        let sleeps =
            |sample: &Sample| sample.context_switches.map_or(0.0, |it| it.voluntary as f64);
        2.0 * self.total(sleeps) >= self.total(|sample| sample.ops as f64)
    }

    /// The same control for a phase that moves data in large calls. Where others have taken the
    /// processors, or a quota stops it, a worker that only computes gets a small share too.
    pub fn is_mostly_asleep(self) -> bool {
        let most_percent = if self.loads().any(Load::is_crowded) { 4.0 } else { 25.0 };
        let stopped_percent = 100.0 * self.throttled_share();
        let spare = self.cpu_percent.is_some_and(|it| it + stopped_percent < most_percent);
        spare && self.context_switches.is_some_and(|it| it.voluntary > it.involuntary)
    }

    /// Whether three calls in four sleep for `seconds` or more, in every repeat: a real delay has
    /// a floor, and a wait for a busy processor has none.
    pub fn waits_over(self, seconds: f64) -> bool {
        self.waits() && self.samples.iter().all(|sample| latency(sample, 0.25) >= seconds)
    }

    /// Whether a typical call takes `factor` times as long as `other`'s, beyond the noise: three
    /// quarters of its calls are slower than three quarters of the other's.
    pub fn is_slower(self, other: Self, factor: f64) -> bool {
        let quartile = |figure: Self, at| median(&figure.by_repeat(|sample| latency(sample, at)));
        self.each() >= factor * other.each() && quartile(self, 0.25) > quartile(other, 0.75)
    }

    /// Whether its rate is `factor` times `other`'s, beyond the noise of the repeats. One repeat
    /// shows no noise, so the gap must then be twice as wide.
    pub fn outruns(self, other: Self, factor: f64) -> bool {
        let ours = self.by_repeat(Sample::ops_per_second);
        let theirs = other.by_repeat(Sample::ops_per_second);
        let gain = self.unthrottled_gain_over(other);
        let Some(interval) = ratio_interval(&theirs, &ours, CONFIDENCE) else {
            return gain >= 2.0 * factor;
        };
        let always = ours.iter().all(|ours| theirs.iter().all(|theirs| *ours >= factor * theirs));
        gain >= factor && (interval.low > 1.0 || always)
    }

    pub fn gain_over(self, other: Self) -> f64 {
        self.ops_per_second / other.ops_per_second
    }

    /// The gain that would be left if no CPU quota had stopped `other`.
    pub fn unthrottled_gain_over(self, other: Self) -> f64 {
        self.gain_over(other) * (1.0 - other.throttled_share())
    }

    /// Whether a CPU quota's stops could be most of the time in its `slow` calls.
    pub fn quota_explains(self, slow: &Histogram) -> bool {
        self.total(Sample::throttled_seconds) > slow.total_ns as f64 / 2e9
    }

    fn throttled_share(self) -> f64 {
        (self.total(Sample::throttled_seconds) / self.total(|sample| sample.seconds)).min(1.0)
    }

    pub fn loads(self) -> impl Iterator<Item = &'d Load> {
        self.0.samples.iter().filter_map(|sample| sample.load.as_ref())
    }

    fn by_repeat(self, value: impl Fn(&Sample) -> f64) -> Vec<f64> {
        self.samples.iter().map(value).collect()
    }

    pub fn total(self, value: impl Fn(&Sample) -> f64) -> f64 {
        self.samples.iter().map(value).sum()
    }
}

/// Calls that were timed in batches have only their mean.
fn latency(sample: &Sample, fraction: f64) -> f64 {
    let quantile = sample.histogram.as_ref().and_then(|histogram| histogram.quantile(fraction));
    quantile
        .map_or(sample.seconds / sample.ops.max(1) as f64, |nanoseconds| nanoseconds as f64 / 1e9)
}
