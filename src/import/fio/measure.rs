//! Measurements from the clones of one job.

use super::{DIRECTIONS, Job, Work};
use crate::results::names::{Param, PhaseName, fio, params};
use crate::results::{
    Document, Histogram, Measurement, Params, Sample, Target, WorkerFigures, grouped, units,
};

const SETTINGS: [(Param, &str); 6] = [
    (Param::PATTERN, "rw"),
    (Param::BLOCK_SIZE, "bs"),
    (Param::SIZE, "size"),
    (Param::DEPTH, "iodepth"),
    (Param::ENGINE, "ioengine"),
    (Param::DIRECT, "direct"),
];
/// Options under which a job does more than its `rw` and `bs` say.
const OVERRIDING: [&str; 6] =
    ["verify", "bsrange", "blocksize_range", "bssplit", "read_iolog", "kb_base"];
/// No flush that reached the kernel returns this soon.
const QUICKEST_FLUSH_NS: u64 = 200;

pub fn add(clones: &[&Job], document: &mut Document) {
    let first = clones[0];
    let is_odd = DIRECTIONS.iter().zip(&first.work).any(|(phase, work)| {
        work.ops > Some(0)
            && SETTINGS.iter().any(|(param, _)| contradicts(first, *param, *phase, work))
    });
    let is_explained = !first.has_all_options || OVERRIDING.iter().any(|name| first.is_set(name));
    let is_mixed = clones.iter().any(|job| job.is_mixed) || (is_odd && !is_explained);
    if is_mixed {
        let note = "fio gives one report for a group of jobs that may differ, so the settings \
                    and workers that it does not tell for all are left out.";
        document.warn("jobs-differ", note);
    }
    warn_of_lost_percentiles(clones, document);
    let set = Clones { clones, is_mixed };
    let directions = (0..).zip(DIRECTIONS).filter_map(|(index, phase)| {
        set.measure(phase, &clones.iter().map(|job| &job.work[index]).collect::<Vec<_>>())
    });
    let mut measured: Vec<_> = directions.collect();
    // fio gives one processor share for a job, and a mean for a reporting group.
    if let [only] = &mut measured[..]
        && only.count(Param::WORKERS) == Some(clones.len() as u64)
    {
        let share: Option<f64> = clones.iter().map(|job| job.cpu_percent).sum();
        // It counts whole milliseconds, so a brief job gets none.
        only.cpu_percent = share.filter(|share| *share > 0.0);
    }
    let flushes =
        set.measure(fio::SYNC, &clones.iter().map(|job| &job.flushes).collect::<Vec<_>>());
    if flushes.as_ref().and_then(|it| it.latency_ns).is_some_and(|it| it.p50 < QUICKEST_FLUSH_NS) {
        let reason = "fio timed only the queueing of its flushes; run it with --ioengine=sync";
        document.skip(&fio::SYNC.title(), reason, None);
    } else {
        measured.extend(flushes);
    }
    document.measurements.extend(measured);
}

fn warn_of_lost_percentiles(clones: &[&Job], document: &mut Document) {
    let mut all = clones.iter().flat_map(|job| job.work.iter().chain([&job.flushes]));
    if all.any(|work| work.is_off_scale) {
        let note = "fio's percentiles end at 17 s, and over one call in a hundred took longer. \
                    Only the worst latency is known.";
        document.warn("percentiles-off-scale", note);
    }
    let [job] = clones else { return };
    for (phase, work) in DIRECTIONS.iter().zip(&job.work).chain([(&fio::SYNC, &job.flushes)]) {
        if let Some(p99) = work.lone_p99_ns.map(units::nanoseconds) {
            let note =
                format!("The p99 of {} is {p99}; fio's report lacks the median.", phase.name);
            document.warn("median-missing", note);
        }
    }
}

/// Whether the work is not what the job's option for `param` would have made.
fn contradicts(job: &Job, param: Param, phase: PhaseName, work: &Work) -> bool {
    match param {
        _ if phase == fio::SYNC => false,
        Param::BLOCK_SIZE => {
            let block = job.option(&["bs"]).and_then(|text| units::parse_size(text).ok());
            let mean = work.bytes.zip(work.ops).map(|(bytes, ops)| bytes as f64 / ops as f64);
            block.zip(mean).is_some_and(|(block, mean)| (mean / block as f64 - 1.0).abs() > 0.1)
        }
        Param::PATTERN => job.option(&["rw"]).is_some_and(|pattern| {
            let is_both = pattern.contains("rw") && phase != fio::TRIM;
            !(phase == fio::MIXED || pattern.contains(phase.name) || is_both)
        }),
        _ => false,
    }
}

struct Clones<'a> {
    clones: &'a [&'a Job],
    is_mixed: bool,
}

impl Clones<'_> {
    /// The text gives only the options that all of a group share.
    fn has_true_options(&self) -> bool {
        !self.is_mixed || !self.clones[0].has_all_options
    }

    fn workers(&self) -> Option<u64> {
        let first = self.clones[0];
        if first.members.is_some() {
            // Jobs of different patterns do not all work in one direction.
            let is_known = !self.is_mixed || first.option(&["rw"]).is_some();
            let all = self.clones.iter().filter_map(|job| job.members).fold(0, u64::saturating_add);
            return is_known.then_some(all);
        }
        if first.name.is_empty() {
            return None;
        }
        let planned = first.option(&["numjobs"]).map_or(Some(1), |count| count.parse().ok())?;
        let hosts = grouped(self.clones, |job| &job.host);
        let each = hosts.iter().map(|(_, jobs)| (jobs.len() as u64).max(planned));
        (!self.is_mixed).then(|| each.fold(0, u64::saturating_add))
    }

    fn params(&self, phase: PhaseName, work: &Work) -> Params {
        let (first, workers) = (self.clones[0], self.workers());
        let mut params = params! { JOB if !first.name.is_empty() => first.name, WORKERS if workers.is_some() => workers };
        for (param, name) in SETTINGS {
            let is_true = self.has_true_options() && !contradicts(first, param, phase, work);
            let Some(text) = first.option(&[name]).filter(|_| is_true) else { continue };
            let value = units::parse_size(text).map_or(text.into(), Into::into);
            params.insert(param.name().into(), value);
        }
        params
    }

    fn measure(&self, phase: PhaseName, parts: &[&Work]) -> Option<Measurement> {
        let first = self.clones[0];
        let total = |of: fn(&Work) -> Option<u64>| {
            parts.iter().filter_map(|it| of(it)).reduce(u64::saturating_add)
        };
        // Flushes are spread over the whole of a job.
        let time = |(job, work): (&&Job, &&Work)| {
            if phase == fio::SYNC { job.seconds() } else { work.seconds }
        };
        let times: Vec<f64> = self.clones.iter().zip(parts).map(time).collect();
        let seconds = times.iter().copied().fold(0.0, f64::max);
        let ops = total(|it| it.ops).filter(|_| seconds > 0.0).unwrap_or(0);
        let bytes = total(|it| it.bytes);
        let max_ns = parts.iter().filter_map(|it| it.max_ns).max();
        let has_worked =
            if phase == fio::SYNC { max_ns.is_some() } else { ops > 0 || bytes.is_some() };
        if !has_worked || (seconds == 0.0 && phase != fio::SYNC) {
            return None;
        }
        let path = first.option(&["directory", "filename"]).filter(|_| self.has_true_options());
        let target = Target { path: path.unwrap_or_default().into(), ..Target::default() };
        let mut it = Measurement::of(phase, self.params(phase, parts[0]), target);
        if ops > 0 && (bytes.is_some() || phase == fio::SYNC) {
            let worker = |(worker, (work, seconds)): (u32, (&&Work, f64))| WorkerFigures {
                worker,
                ops: work.ops.unwrap_or(0),
                bytes: work.bytes.unwrap_or(0),
                seconds,
                ..WorkerFigures::default()
            };
            let workers = (0..)
                .zip(parts.iter().zip(times))
                .filter(|_| parts.len() > 1)
                .map(worker)
                .collect();
            let (bytes, histogram) = (
                bytes.unwrap_or(0),
                merged(parts).filter(|_| !parts.iter().any(|it| it.is_off_scale)),
            );
            it.add(Sample { ops, bytes, seconds, histogram, workers, ..Sample::default() });
            it.samples.shrink_to_fit();
        } else {
            (it.ops, it.bytes, it.seconds) = (ops, bytes.unwrap_or(0), seconds);
            it.ops_per_second = if ops > 0 { ops as f64 / seconds } else { 0.0 };
            let rated = parts.iter().map(|it| Some(it.bytes_per_second? * it.seconds)).sum();
            it.bytes_per_second =
                bytes.map(|bytes| bytes as f64).or(rated).map(|bytes| bytes / seconds);
        }
        // The percentiles of several jobs cannot be merged without their buckets.
        if let [only] = parts {
            it.latency_ns = only.latency.or(it.latency_ns);
        }
        it.max_latency_ns = max_ns.filter(|_| it.latency_ns.is_none());
        if phase == fio::WRITE {
            it.includes_flush = self.flushes(ops / self.workers().unwrap_or(1).max(1));
        }
        Some(it)
    }

    /// Whether all but a tenth of a worker's `writes` were flushed within the job's time.
    fn flushes(&self, writes: u64) -> Option<bool> {
        const TENTH: u64 = 10;
        let first = self.clones[0];
        if self.is_mixed {
            return None;
        }
        if !first.has_all_options {
            let each = first.flushes.ops.unwrap_or(0) / first.members.unwrap_or(1).max(1);
            return (each >= TENTH).then_some(true);
        }
        let is_reached = |name| {
            let every = first.option(&[name]).and_then(|count| units::parse_size(count).ok());
            every
                .and_then(|every| writes.checked_rem(every))
                .is_some_and(|left| left <= writes / TENTH)
        };
        let is_always =
            ["end_fsync", "fsync_on_close", "sync"].iter().any(|name| first.is_set(name));
        Some(is_always || is_reached("fsync") || is_reached("fdatasync"))
    }
}

fn merged(parts: &[&Work]) -> Option<Histogram> {
    let (mut all, mut longest) = (Histogram::default(), 0);
    for part in parts {
        let histogram = part.histogram.as_ref()?;
        all.buckets.extend(&histogram.buckets);
        all.total_ns = all.total_ns.saturating_add(histogram.total_ns);
        longest = histogram.max_ns.max(longest);
    }
    // One merge sorts the buckets, and joins those that are the same.
    all.merge(&Histogram { max_ns: longest, ..Histogram::default() });
    Some(all)
}
