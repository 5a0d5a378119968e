//! Latency buckets, saved so that results can be merged and redrawn later.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How many operations took how long.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Histogram {
    /// Pairs of a bucket's middle, in nanoseconds, and its count, in rising order.
    pub buckets: Vec<(u64, u64)>,
    /// The slowest operation, exactly.
    pub max_ns: u64,
    /// The sum of all latencies, exactly.
    pub total_ns: u64,
}

/// Percentiles in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Latency {
    /// The median.
    pub p50: u64,
    /// The 99th percentile.
    pub p99: u64,
    /// The 99.9th percentile. Older results and some imported ones lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub p999: Option<u64>,
    /// The slowest operation.
    pub max: u64,
}

impl Histogram {
    /// The number of operations recorded.
    pub fn count(&self) -> u64 {
        self.buckets.iter().fold(0, |sum, (_, count)| sum.saturating_add(*count))
    }

    /// The latency that `fraction` of the operations stayed within; `None` if there were none.
    pub fn quantile(&self, fraction: f64) -> Option<u64> {
        let rank = ((self.count() as f64 * fraction).ceil() as u64).max(1);
        let mut seen = 0u64;
        let (middle, _) = self.buckets.iter().find(|(_, count)| {
            seen = seen.saturating_add(*count);
            seen >= rank
        })?;
        Some(self.max_ns.min(*middle))
    }

    /// The operations that took this long or longer. Their total is of the buckets' middles.
    pub(crate) fn at_least(&self, nanoseconds: u64) -> Self {
        let buckets: Vec<_> =
            self.buckets.iter().copied().filter(|it| it.0 >= nanoseconds).collect();
        let total = |sum: u64, it: &(u64, u64)| sum.saturating_add(it.0.saturating_mul(it.1));
        Self { total_ns: buckets.iter().fold(0, total), buckets, max_ns: self.max_ns }
    }

    pub(crate) fn mean_ns(&self) -> Option<u64> {
        self.total_ns.checked_div(self.count())
    }

    pub(crate) fn percentiles(&self) -> Option<Latency> {
        Some(Latency {
            p50: self.quantile(0.5)?,
            p99: self.quantile(0.99)?,
            p999: self.quantile(0.999),
            max: self.max_ns,
        })
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        let mut buckets = BTreeMap::<u64, u64>::new();
        for &(middle, count) in self.buckets.iter().chain(&other.buckets) {
            let merged = buckets.entry(middle).or_default();
            *merged = merged.saturating_add(count);
        }
        self.buckets = buckets.into_iter().collect();
        self.max_ns = self.max_ns.max(other.max_ns);
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
    }
}
