//! The reports of fio, versions 2 and 3. Each run is one document.
//!
//! `json` and `text` both give a [`Report`] of [`Job`]s, and `measure` makes measurements of those.

mod json;
mod measure;
mod text;

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, bail, ensure};

pub use self::text::recognises;
use super::json::{Object, Writer};
use super::{imported, limits, tell_apart, whole_runs};
use crate::results::names::{PhaseName, fio};
use crate::results::{Document, Histogram, Host, Latency, Status, grouped, unique, units};

/// In the order of [`Job::work`].
const DIRECTIONS: [PhaseName; 4] = [fio::READ, fio::WRITE, fio::TRIM, fio::MIXED];

type Options = BTreeMap<String, String>;

#[derive(Default)]
struct Report {
    version: String,
    /// When it was printed, in milliseconds since 1970.
    printed_ms: Option<u64>,
    jobs: Vec<Job>,
    /// The signal that ended the run.
    signal: Option<String>,
    /// Whether a text stops before its closing lines.
    is_cut: bool,
}

/// One job, or all those of a reporting group.
#[derive(Default)]
struct Job {
    name: String,
    group: i64,
    host: Option<String>,
    error: i32,
    options: Options,
    /// Whether an option that is not there was not set.
    has_all_options: bool,
    /// How many jobs it stands for, where the report says.
    members: Option<u64>,
    /// Whether those jobs are known to differ, so that one's options do not describe all.
    is_mixed: bool,
    work: [Work; 4],
    flushes: Work,
    cpu_percent: Option<f64>,
}

/// What a job did in one direction.
#[derive(Default)]
struct Work {
    ops: Option<u64>,
    bytes: Option<u64>,
    /// Only where there is no count of bytes.
    bytes_per_second: Option<f64>,
    seconds: f64,
    latency: Option<Latency>,
    max_ns: Option<u64>,
    /// Where the median has been cut out of the text.
    lone_p99_ns: Option<u64>,
    /// The p99 lies beyond what fio's percentiles can show.
    is_off_scale: bool,
    histogram: Option<Histogram>,
}

/// The runs among `objects`, and those in the text around them.
pub fn read(objects: &[Object], around: &str) -> Result<Vec<Document>> {
    let mut reports: Vec<Report> = Vec::new();
    let mut rows = 0;
    for object in objects.iter().filter(|object| object.writer == Writer::Fio) {
        let report = Report { signal: signal(object.before), ..json::read(&object.json)? };
        // With --status-interval, each report holds all the work of those before it.
        let earlier = reports.pop_if(|earlier| report.continues(earlier));
        rows = rows + report.jobs.len() - earlier.map_or(0, |earlier| earlier.jobs.len());
        reports.push(report);
        limits::check_rows(rows)?;
        limits::check_results(reports.len())?;
    }
    // `--output-format=normal,json` tells each run twice.
    let told: HashSet<_> = reports.iter().map(Report::fingerprint).collect();
    reports.extend(text::read(around)?.into_iter().filter(|it| !told.contains(&it.fingerprint())));
    if reports.is_empty()
        && let Some(cause) = text::cause_of_death(around)
    {
        bail!("fio failed before it had any figures: {cause}");
    }
    whole_runs(reports.iter().map(Report::document).collect())
}

/// The sum stays if it is all that somebody has kept. Nothing then says what jobs it stands for.
fn without_the_sum_of_clients(jobs: &mut Vec<Job>) {
    let is_one_clients = |job: &Job| job.name != "All clients";
    match jobs.iter().any(is_one_clients) {
        true => jobs.retain(is_one_clients),
        false => jobs.iter_mut().for_each(|job| job.is_mixed = true),
    }
}

fn signal(text: &str) -> Option<String> {
    let (_, rest) = text.split_once("fio: terminating on signal ")?;
    Some(rest.chars().take_while(char::is_ascii_digit).collect())
}

impl Job {
    fn option(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.options.get(*name)).map(String::as_str)
    }

    fn is_set(&self, name: &str) -> bool {
        self.option(&[name]).is_some_and(|value| !["0", "none"].contains(&value))
    }

    fn seconds(&self) -> f64 {
        self.work.iter().map(|work| work.seconds).fold(0.0, f64::max)
    }

    fn planned_seconds(&self) -> Option<f64> {
        Some(units::parse_duration(self.option(&["runtime", "timeout"])?).ok()?.as_secs_f64())
    }

    /// Whether it was to fill its time, and stopped well short of that with no leave to.
    fn fell_short(&self) -> bool {
        const LEAVE: &str =
            "steadystate ss exitall number_ios io_size io_limit latency_target verify";
        self.is_set("time_based")
            && !self.is_mixed
            && !LEAVE.split(' ').any(|name| self.is_set(name))
            && self.planned_seconds().is_some_and(|planned| self.seconds() < planned / 2.0)
            && self.seconds() > 0.0
    }
}

impl Report {
    fn seconds(&self) -> f64 {
        self.jobs.iter().map(Job::seconds).fold(0.0, f64::max)
    }

    fn began_ms(&self) -> Option<u64> {
        Some(self.printed_ms?.saturating_sub((self.seconds() * 1000.0) as u64))
    }

    fn continues(&self, earlier: &Self) -> bool {
        let names = self.jobs.iter().map(|job| &job.name);
        let began = self.began_ms().unwrap_or(u64::MAX);
        let printed = earlier.printed_ms.zip(self.printed_ms);
        // The same file twice is two runs, though the last two reports of one may be alike.
        printed.is_some_and(|(earlier, later)| earlier > began && earlier < later)
            && earlier.seconds() <= self.seconds()
            && names.eq(earlier.jobs.iter().map(|job| &job.name))
    }

    fn fingerprint(&self) -> Vec<(String, u64)> {
        let worked = self.jobs.iter().filter(|job| job.seconds() > 0.0);
        worked.map(|job| (job.name.clone(), job.seconds().to_bits())).collect()
    }

    fn document(&self) -> Result<Document> {
        const YEAR_9999: u64 = 253_370_764_800;
        let mut document = imported("fio", self.version.trim_start_matches("fio-"));
        if let Some(began) =
            self.began_ms().map(|ms| ms / 1000).filter(|it| (1..YEAR_9999).contains(it))
        {
            let began = UNIX_EPOCH + Duration::from_secs(began);
            document.run.started = humantime::format_rfc3339_seconds(began).to_string();
        }
        let hosts = unique(self.jobs.iter().filter_map(|job| job.host.clone()));
        document.hosts = hosts.into_iter().map(|name| Host { name, ..Host::default() }).collect();
        self.note_how_it_ended(&mut document);
        let mut jobs: Vec<&Job> = self.jobs.iter().collect();
        jobs.sort_by_key(|job| (job.group, &job.name));
        // The clones that numjobs makes are the workers of one measurement.
        for (_, clones) in grouped(jobs, |job| (job.group, &job.name, &job.options)) {
            measure::add(&clones, &mut document);
        }
        tell_apart(&mut document.measurements);
        let mut paths: Vec<_> = document.measurements.iter().map(|m| m.target.clone()).collect();
        paths.dedup();
        // Jobs match by name, so a list of several targets would only keep them apart.
        if paths.len() == 1 && !paths[0].path.as_bytes().is_empty() {
            document.targets = paths;
        }
        let has_news =
            document.measurements.len() + document.skipped.len() > 0 || document.error.is_some();
        ensure!(has_news || !self.is_cut, "fio's report is truncated: it has no rate");
        ensure!(has_news, "fio's report holds no job that ran for a millisecond or more");
        Ok(document)
    }

    fn note_how_it_ended(&self, document: &mut Document) {
        if let Some(job) = self.jobs.iter().find(|job| job.error != 0) {
            let cause = std::io::Error::from_raw_os_error(job.error);
            document.end_early(Status::Failed, format!("fio job {}: {cause}", job.name));
        }
        let short = self.jobs.iter().find(|job| job.fell_short());
        let cause = self.signal.as_ref().map(|signal| format!("signal {signal} ended fio"));
        if let Some(mut cause) = cause.or(short.map(|_| "fio stopped".into())) {
            if let Some(job) = short.or(self.jobs.iter().rfind(|job| job.seconds() > 0.0)) {
                cause += &format!(" after {}", units::seconds(job.seconds()));
                cause.extend(
                    job.planned_seconds().map(|all| format!(" of {}", units::seconds(all))),
                );
            }
            document.end_early(Status::Partial, cause);
        }
        if self.is_cut {
            let note = "fio's text is truncated: it stops before `Run status group`, so later \
                        jobs and figures may be missing.";
            document.warn("report-cut-short", note);
        }
    }
}

impl Work {
    /// `at` gives a percentile, and `max` the slowest, in nanoseconds.
    fn set_latency(&mut self, at: impl Fn(f64) -> Option<f64>, max: f64) {
        /// The last bucket of version 2 and that of 3, which take all that is slower too.
        const TOP_NS: std::ops::Range<f64> = 16.7e9..17.2e9;
        let is_true = |ns: &f64| !TOP_NS.contains(ns) || max < TOP_NS.end;
        self.is_off_scale = at(99.0).is_some_and(|ns| !is_true(&ns));
        let at = |percent| Some(at(percent).filter(is_true)?.min(max) as u64);
        let max = max as u64;
        self.max_ns = Some(max).filter(|max| *max > 0);
        let latency = || Some(Latency { p50: at(50.0)?, p99: at(99.0)?, p999: at(99.9), max });
        self.latency = latency().filter(|_| max > 0);
        self.lone_p99_ns = at(99.0).filter(|ns| *ns > 0 && self.latency.is_none());
    }
}

/// The flushes that a job made. Many versions count `fdatasync` among the short reads, and leave
/// their own count at zero.
fn flush_count(counted: Option<u64>, short_reads: Option<u64>, job: &Job) -> Option<u64> {
    let has_read = [0, 3].iter().any(|index| job.work[*index].ops > Some(0));
    counted.filter(|count| *count > 0).or(short_reads.filter(|count| *count > 0 && !has_read))
}
