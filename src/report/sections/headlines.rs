//! A few figures that anyone can weigh, each as a sentence.

use crate::report::labels::{Subject, byte_rate};
use crate::report::plain;
use crate::results::names::{
    Param, PhaseName, bonnie_files, data, etcd, fio, flushes, lab, lookups, mdtest, meta, order,
    postgres, prove, tools,
};
use crate::results::{Cache, Measurement, grouped, units};

const MOST: usize = 5;
/// A rate is easier to weigh as the time that this many files take.
const MANY: u64 = 10_000;
const LARGEST_SMALL_FILE: u64 = 64 << 10;

/// The words before the figure, the figure, and the words after it.
pub struct Headline(pub String, pub String, pub String);

type Words = fn(&Measurement) -> Option<Headline>;

/// For each headline, the phases that can give it, the best first.
const HEADLINES: [(&[PhaseName], Words); 7] = [
    (&[meta::CREATE, mdtest::FILE_CREATE, bonnie_files::SEQ_CREATE], |it| many(it, "to create")),
    (&[data::WRITE], writing),
    (&[data::READ], reading),
    (&[etcd::WAL_FSYNC, postgres::FDATASYNC, flushes::APPEND], flushing),
    (&[meta::STAT, mdtest::FILE_STAT, bonnie_files::SEQ_STAT], |it| many(it, "to look up")),
    (&[order::LIST_AND_STAT], |it| many(it, "to list with their details")),
    (&[lookups::STAT_MISSING], |it| many(it, "to look for, uncached")),
];

pub fn of(subject: &Subject) -> Vec<Headline> {
    let best = |phase: &PhaseName| typical(subject.measurements.iter().filter(|it| it.is(*phase)));
    let known = HEADLINES.iter().filter_map(|(phases, words)| words(phases.iter().find_map(best)?));
    let known: Vec<_> = known.take(MOST).collect();
    if !known.is_empty() {
        return known;
    }
    let is_shown = |it: &&&Measurement| {
        ![lab::NAME, prove::NAME, tools::NAME].contains(&it.workload.as_str())
            && !it.is_incidental()
    };
    let phases =
        grouped(subject.measurements.iter().filter(is_shown), |it| (&it.workload, &it.phase));
    // One step of a sweep does not speak for the others.
    let alone = phases.into_iter().filter(|(_, alike)| alike.len() == 1);
    alone.filter_map(|(_, alike)| any(alike[0])).take(MOST).collect()
}

/// The largest size, with the fewest workers and no batching.
fn typical<'a>(all: impl Iterator<Item = &'a &'a Measurement>) -> Option<&'a Measurement> {
    let size = |it: &Measurement| (it.count(Param::FILES), it.count(Param::SIZE));
    let team = |it: &Measurement| (it.count(Param::WORKERS), it.count(Param::BATCH));
    all.copied().min_by_key(|it| (team(it), std::cmp::Reverse(size(it))))
}

fn by_workers(it: &Measurement) -> String {
    let workers = it.count(Param::WORKERS).or(it.count(Param::TASKS)).filter(|count| *count > 1);
    workers.map(|count| format!(", with {} workers", units::count(count))).unwrap_or_default()
}

fn many(it: &Measurement, doing: &str) -> Option<Headline> {
    let files = match it.count(Param::FILE_SIZE).filter(|_| it.is(meta::CREATE)) {
        None => "files".into(),
        Some(0) => "empty files".into(),
        Some(..=LARGEST_SMALL_FILE) => "small files".into(),
        Some(bytes) => format!("files of {}", units::bytes(bytes as f64)),
    };
    let seconds = Some(MANY as f64 / it.ops_per_second).filter(|it| it.is_finite())?;
    let scaled = if it.ops < MANY { ", at the rate measured" } else { "" };
    Some(Headline(
        format!("{} {files} take", units::count(MANY)),
        units::seconds(seconds),
        format!("{doing}{}{scaled}", by_workers(it)),
    ))
}

fn writing(it: &Measurement) -> Option<Headline> {
    let how = match it.includes_flush {
        Some(true) => "with its flush",
        Some(false) => "without a flush",
        None => "in order",
    };
    let rate = units::byte_rate(it.bytes_per_second?);
    Some(Headline("A large file is written at".into(), rate, format!("{how}{}", by_workers(it))))
}

fn reading(it: &Measurement) -> Option<Headline> {
    let how = match it.cache {
        Cache::Cold => "from cold",
        Cache::Warm => "from a cache",
        _ => "perhaps from a cache",
    };
    let rate = units::byte_rate(it.bytes_per_second?);
    Some(Headline("A large file is read at".into(), rate, format!("{how}{}", by_workers(it))))
}

fn flushing(it: &Measurement) -> Option<Headline> {
    waiting(it, "A flush takes".into()).filter(|_| it.is_about_latency())
}

fn waiting(it: &Measurement, lead: String) -> Option<Headline> {
    let latency = it.latency_ns?;
    // Fewer than a hundred have no 99th percentile but their slowest.
    let tail = match it.ops {
        1..100 => format!("and the slowest {}", units::nanoseconds(latency.max)),
        _ => format!("and 1 in 100 over {}", units::nanoseconds(latency.p99)),
    };
    Some(Headline(lead, units::nanoseconds(latency.p50), format!("as a rule, {tail}")))
}

fn any(it: &Measurement) -> Option<Headline> {
    let activity = plain::capitalised(&plain::activity(&it.workload, &it.phase));
    if (it.is_about_latency() || it.is(fio::SYNC)) && it.latency_ns.is_some() {
        return waiting(it, format!("{activity}: one takes"));
    }
    let ops = (it.ops_per_second > 0.0).then(|| units::rate(it.ops_per_second));
    let (rate, after) = match (byte_rate(it), ops) {
        (Some(bytes), ops) => (
            units::byte_rate(bytes),
            ops.map(|it| format!("({} operations a second)", it.trim_end_matches("/s"))),
        ),
        (None, ops) => (ops?, None),
    };
    Some(Headline(format!("{activity}:"), rate, after.unwrap_or_default()))
}
