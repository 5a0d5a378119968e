//! A measurement's figures and parameters in words.

use serde_json::Value;

use crate::report::blocks::{ABSENT, cell};
use crate::report::labels::{byte_rate, telling};
use crate::results::names::{Param, data, io500, ior};
use crate::results::{Cache, Measurement, Params, StoppedBy, param_text, unique, units};

pub const NOT_PROVEN_COLD: &str = "* Not proven cold: it may come from a cache.";

/// Bytes a second where data is the point, and otherwise operations.
pub fn rate(it: &Measurement) -> String {
    scaled_rate(it, 1.0)
}

pub fn scaled_rate(it: &Measurement, factor: f64) -> String {
    let moves_data = [data::NAME, ior::NAME, io500::NAME].contains(&it.workload.as_str());
    match byte_rate(it).filter(|_| moves_data) {
        Some(bytes) => units::byte_rate(bytes * factor),
        // An import may have latencies and no rate.
        None if it.ops_per_second == 0.0 && (it.seconds == 0.0 || it.latency_ns.is_some()) => {
            ABSENT.into()
        }
        None => units::rate(it.ops_per_second * factor),
    }
}

pub fn spread(it: &Measurement) -> String {
    it.spread.map_or(String::new(), |spread| format!("±{:.0}%", spread.relative * 100.0))
}

pub fn p50(it: &Measurement) -> String {
    cell(it.latency_ns, |latency| units::nanoseconds(latency.p50))
}

pub fn p99(it: &Measurement) -> String {
    cell(it.latency_ns, |latency| units::nanoseconds(latency.p99))
}

pub fn cpu(it: &Measurement) -> String {
    cell(it.cpu_percent, |percent| format!("{percent:.0}%"))
}

pub fn cache(it: &Measurement) -> String {
    let also_reads = it.samples.iter().any(|sample| sample.cache.method.is_some());
    match (it.includes_flush, it.cache) {
        (Some(true), Cache::Cold) => "cold+flush",
        (Some(true), Cache::Warm) if also_reads => "warm+flush",
        (Some(true), _) if also_reads => "?+flush",
        (Some(true), _) => "flushed",
        (Some(false), _) => "unflushed",
        (None, cache) => cache.word(),
    }
    .into()
}

/// Says which phases their time limit ended.
pub fn deadline_note(all: &[&Measurement]) -> Option<String> {
    let was_cut = |it: &&&Measurement| {
        it.median_sample().is_some_and(|s| s.stopped_by == StoppedBy::Deadline)
    };
    let phases = unique(all.iter().filter(was_cut).map(|it| it.phase.as_str()));
    (!phases.is_empty()).then(|| format!("Ended at the time limit: {}.", phases.join(", ")))
}

/// The parameters that all of these share.
pub fn common(all: &[&Measurement]) -> String {
    let Some(first) = all.first() else { return String::new() };
    let shared = first
        .params
        .iter()
        .filter(|(name, value)| all.iter().all(|it| it.params.get(*name) == Some(value)));
    let mut words: Vec<_> = shared.filter_map(|(name, value)| setting(name, value)).collect();
    if let Some(repeats) = all.iter().map(|it| it.samples.len()).min().filter(|count| *count > 1) {
        let is_median = |it: &&Measurement| {
            it.median_sample().is_some_and(|sample| sample.ops_per_second() == it.ops_per_second)
        };
        let summary = if all.iter().all(is_median) { "median of " } else { "repeats " };
        words.push(format!("{summary}{repeats}"));
    }
    words.join(", ")
}

/// Each phase, with whatever tells it from others of its name.
pub fn labels(all: &[&Measurement]) -> Vec<String> {
    let label = |(it, (_, shown)): (&&Measurement, (_, Params))| {
        let words = shown
            .iter()
            .map(|(name, value)| setting(name, value).unwrap_or_else(|| format!("{name} {value}")));
        std::iter::once(it.phase.clone()).chain(words).collect::<Vec<_>>().join(", ")
    };
    all.iter().zip(telling(all.iter().map(|it| (it.title(), &it.params)))).map(label).collect()
}

/// `None` for a setting that is off.
fn setting(name: &str, value: &Value) -> Option<String> {
    let is = |params: &[Param]| params.iter().any(|param| param.name() == name);
    let name = name.replace('_', " ");
    let size = |bytes| units::bytes(bytes as f64);
    Some(match (value.as_u64(), value.as_bool()) {
        (Some(0), _) | (_, Some(false)) => return None,
        (_, Some(true)) => name,
        (Some(1), _) if is(&[Param::WORKERS, Param::FILES]) => {
            format!("1 {}", name.trim_end_matches('s'))
        }
        (Some(count), _) if is(&[Param::WORKERS, Param::FILES, Param::SHARDS]) => {
            format!("{} {name}", units::count(count))
        }
        (Some(bytes), _) if is(&[Param::SIZE]) => size(bytes),
        (Some(bytes), _) if is(&[Param::BLOCK_SIZE]) => format!("{} blocks", size(bytes)),
        (Some(bytes), _) if name.ends_with("size") || is(&[Param::BUFFER]) => {
            format!("{name} {}", size(bytes))
        }
        _ if is(&[Param::LAYOUT, Param::DIRECTORY]) => param_text(value),
        _ => format!("{name} {}", param_text(value)),
    })
}
