//! A phase's samples, and the one function that summarises them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::names::{
    Param, PhaseName, Word, etcd, flushes, load, maildir, meta, postgres, small_files,
};
use super::{Cache, ContextSwitches, Cpu, Document, Histogram, Latency, Sample, Storage, Target};

/// The settings that make a measurement what it is, such as `files` and `workers`.
pub type Params = BTreeMap<String, Value>;

/// In a shorter phase, reading the counters is a noticeable part of what they count.
const SHORTEST_FOR_CPU: f64 = 0.002;

/// One phase of one workload. The summary fields all come from the median repeat.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Measurement {
    /// Workload, phase and planned parameters. The same plan has the same id on any target.
    #[serde(default)]
    pub id: String,
    /// Such as `meta`.
    pub workload: String,
    /// Such as `create`.
    pub phase: String,
    /// The settings, with the sizes that were really reached.
    #[serde(default)]
    pub params: Params,
    /// Where it ran.
    #[serde(default)]
    pub target: Target,
    /// Operations that succeeded in full. Absent where an imported result does not say.
    #[serde(default)]
    pub ops: u64,
    /// Bytes that they moved.
    #[serde(default)]
    pub bytes: u64,
    /// From the common start to the last worker's finish. Absent likewise.
    #[serde(default)]
    pub seconds: f64,
    /// `ops` over `seconds`. Absent likewise.
    #[serde(default)]
    pub ops_per_second: f64,
    /// `bytes` over `seconds`, for phases that move data.
    pub bytes_per_second: Option<f64>,
    /// The slowest and fastest repeats; absent with only one.
    pub spread: Option<Spread>,
    /// The rate over that of one worker doing the same, where that was measured too.
    pub speedup: Option<f64>,
    /// In a sweep of `bench load`, the depth past which latency rises and throughput does not.
    pub knee_queue_depth: Option<u64>,
    /// `cold` only if every repeat was proven so.
    #[serde(default)]
    pub cache: Cache,
    /// For phases that write data, whether the time includes getting it to storage.
    pub includes_flush: Option<bool>,
    /// Absent where operations were timed in batches. For `bench load` and `check --for`, of all
    /// the repeats together.
    pub latency_ns: Option<Latency>,
    /// The slowest operation of any repeat, where another tool gives that and no percentiles.
    pub max_latency_ns: Option<u64>,
    /// Processor time of the workers.
    pub cpu: Option<Cpu>,
    /// That time as a percentage of one processor; absent for a phase under 2 ms.
    pub cpu_percent: Option<f64>,
    /// `bytes` over that time.
    pub bytes_per_cpu_second: Option<f64>,
    /// Context switches of the workers.
    pub context_switches: Option<ContextSwitches>,
    /// What the workers moved to and from storage.
    pub storage: Option<Storage>,
    /// Every repeat, in the order run.
    #[serde(default)]
    pub(crate) samples: Vec<Sample>,
}

/// The range of rates over the repeats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Spread {
    /// The slowest repeat.
    pub min_ops_per_second: f64,
    /// The fastest repeat.
    pub max_ops_per_second: f64,
    /// Half of that range, as a fraction of the median.
    pub relative: f64,
}

impl Measurement {
    /// A measurement with no samples yet. `params` are the planned ones.
    pub(crate) fn new(workload: &str, phase: &str, params: Params, target: Target) -> Self {
        Self {
            id: format!("{workload}/{phase}/{}", params_text(&params, ",")),
            workload: workload.into(),
            phase: phase.into(),
            params,
            target,
            ..Self::default()
        }
    }

    /// The same for a phase that this version knows.
    pub(crate) fn of(phase: PhaseName, params: Params, target: Target) -> Self {
        Self::new(phase.workload, phase.name, params, target)
    }

    pub(crate) fn is(&self, phase: PhaseName) -> bool {
        self.workload == phase.workload && self.phase == phase.name
    }

    pub(crate) fn has(&self, word: Word) -> bool {
        self.word(word.param) == Some(word.text)
    }

    /// Whether only a rule asked for it, so that another run with the same flags may lack it.
    pub(crate) fn is_incidental(&self) -> bool {
        !self.samples.is_empty() && self.samples.iter().all(|sample| sample.incidental)
    }

    /// Whether it is the pattern of a program, as `check --for` runs it.
    pub(crate) fn is_of_a_program(&self) -> bool {
        [etcd::NAME, postgres::NAME, maildir::NAME].contains(&self.workload.as_str())
    }

    /// Whether its latencies say as much as its rate, so that a comparison must show them.
    pub(crate) fn is_about_latency(&self) -> bool {
        self.is_about_the_tail()
            || [meta::CREATE_DURABLE, small_files::WRITE_RENAME].into_iter().any(|it| self.is(it))
            || self.is(flushes::APPEND) && self.count(Param::BATCH) == Some(1)
    }

    /// A stall in one repeat must show in these, so their percentiles are of all repeats.
    fn is_about_the_tail(&self) -> bool {
        self.workload == load::NAME || self.is_of_a_program()
    }

    /// The latencies of all repeats together.
    pub(crate) fn all_latencies(&self) -> Histogram {
        let mut all = Histogram::default();
        self.samples.iter().filter_map(|it| it.histogram.as_ref()).for_each(|it| all.merge(it));
        all
    }

    /// The workload and the phase, for messages.
    pub(crate) fn title(&self) -> String {
        format!("{} {}", self.workload, self.phase)
    }

    /// The repeat that the summary comes from: the middle one by rate, or the slower of two.
    pub(crate) fn median_sample(&self) -> Option<&Sample> {
        let mut by_rate: Vec<&Sample> = self.samples.iter().collect();
        by_rate.sort_by(|a, b| a.ops_per_second().total_cmp(&b.ops_per_second()));
        by_rate.get(by_rate.len().checked_sub(1)? / 2).copied()
    }

    /// Adds a repeat and derives the summary again.
    pub(crate) fn add(&mut self, sample: Sample) {
        self.samples.push(sample);
        let Some(median) = self.median_sample().cloned() else { return };
        let rates = || self.samples.iter().map(Sample::ops_per_second);
        let (slowest, fastest) = (rates().fold(f64::MAX, f64::min), rates().fold(0.0, f64::max));
        let all = |state| self.samples.iter().all(|sample| sample.cache.state == state);
        let cpu_seconds =
            median.cpu.map(|cpu| cpu.seconds()).filter(|seconds| *seconds >= SHORTEST_FOR_CPU);

        self.cache = [Cache::Cold, Cache::Warm].into_iter().find(|&s| all(s)).unwrap_or_default();
        self.ops = median.ops;
        self.bytes = median.bytes;
        self.seconds = median.seconds;
        self.ops_per_second = median.ops_per_second();
        self.bytes_per_second = (median.bytes > 0).then(|| median.bytes_per_second());
        self.spread = (self.samples.len() > 1 && self.ops_per_second > 0.0).then(|| Spread {
            min_ops_per_second: slowest,
            max_ops_per_second: fastest,
            relative: (fastest - slowest) / 2.0 / self.ops_per_second,
        });
        self.latency_ns = match self.is_about_the_tail() {
            true => self.all_latencies().percentiles(),
            false => median.histogram.as_ref().and_then(Histogram::percentiles),
        };
        self.cpu = median.cpu;
        self.cpu_percent = median
            .cpu
            .filter(|_| median.seconds >= SHORTEST_FOR_CPU)
            .map(|c| 100.0 * c.seconds() / median.seconds);
        self.bytes_per_cpu_second =
            cpu_seconds.filter(|_| median.bytes > 0).map(|seconds| median.bytes as f64 / seconds);
        self.context_switches = median.context_switches;
        self.storage = median.storage;
        // What an earlier median fell short of gives way to the plan, then to this median.
        for (name, value) in Self::planned(&self.id) {
            if let Ok(number) = value.parse::<u64>()
                && self.params.get(name).is_some_and(Value::is_u64)
            {
                self.params.insert(name.into(), number.into());
            }
        }
        self.params.extend(median.reached);
    }

    /// Whether `other` is the same phase on the same target, with the same parameters but for
    /// those in `apart_from`.
    pub(crate) fn is_like(&self, other: &Self, apart_from: &[Param]) -> bool {
        let counts = |(name, _): &(&str, &str)| apart_from.iter().all(|it| it.name() != *name);
        let settings = |id| Self::planned(id).filter(counts);
        (&self.workload, &self.phase, &self.target.path)
            == (&other.workload, &other.phase, &other.target.path)
            && settings(&self.id).eq(settings(&other.id))
    }

    /// The parameters of the plan, which the id keeps even where the run fell short of them.
    pub(crate) fn planned_params(&self) -> Params {
        let value = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        let planned: Params =
            Self::planned(&self.id).map(|(name, text)| (name.into(), value(text))).collect();
        if planned.is_empty() { self.params.clone() } else { planned }
    }

    fn planned(id: &str) -> impl Iterator<Item = (&str, &str)> {
        let settings = id.splitn(3, '/').nth(2).unwrap_or_default();
        settings.split(',').filter_map(|pair| pair.split_once('='))
    }

    /// A parameter that is a whole number.
    pub(crate) fn count(&self, param: Param) -> Option<u64> {
        self.params.get(param.name())?.as_u64()
    }

    /// A parameter that is a word.
    pub(crate) fn word(&self, param: Param) -> Option<&str> {
        self.params.get(param.name())?.as_str()
    }

    /// Elapsed time for each operation done, over all workers.
    pub(crate) fn seconds_per_op(&self) -> f64 {
        self.seconds / self.ops.max(1) as f64
    }
}

impl Document {
    /// Sets each measurement's `speedup` from the others.
    pub(crate) fn derive_speedups(&mut self) {
        let speedups: Vec<_> = self.measurements.iter().map(|it| speedup(it, self)).collect();
        for (measurement, speedup) in self.measurements.iter_mut().zip(speedups) {
            measurement.speedup = speedup;
        }
    }
}

fn speedup(measurement: &Measurement, document: &Document) -> Option<f64> {
    let mut family = document
        .measurements
        .iter()
        .filter(|it| it.is_like(measurement, &[Param::WORKERS, Param::PROCESSES]));
    let alone =
        family.clone().find(|it| it.count(Param::WORKERS) == Some(1) && it.ops_per_second > 0.0)?;
    family.nth(1).map(|_| measurement.ops_per_second / alone.ops_per_second)
}

/// Such as `files=10,workers=1`.
pub(crate) fn params_text(params: &Params, separator: &str) -> String {
    let settings = params.iter().map(|(name, value)| format!("{name}={}", param_text(value)));
    settings.collect::<Vec<_>>().join(separator)
}

/// A parameter's value without JSON's quotes.
pub(crate) fn param_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measured(repeats: &[(u64, f64, Cache)]) -> Measurement {
        let mut measurement = Measurement::new("meta", "stat", Params::new(), Target::default());
        for &(ops, seconds, state) in repeats {
            let mut sample = Sample { ops, seconds, ..Sample::default() };
            sample.cache.state = state;
            measurement.add(sample);
        }
        measurement
    }

    #[test]
    fn the_summary_is_the_median_repeat() {
        let summary =
            measured(&[(100, 1.0, Cache::Warm), (300, 1.0, Cache::Warm), (400, 2.0, Cache::Warm)]);
        assert_eq!((summary.ops, summary.seconds, summary.ops_per_second), (400, 2.0, 200.0));
        assert_eq!(summary.spread.unwrap().relative, 0.5);
    }

    #[test]
    fn one_warm_repeat_spoils_cold() {
        assert_eq!(measured(&[(1, 1.0, Cache::Cold)]).cache, Cache::Cold);
        let mixed = measured(&[(1, 1.0, Cache::Cold), (9, 1.0, Cache::Warm)]);
        assert_eq!(mixed.cache, Cache::Unverified);
    }
}
