//! The output of `fio --output-format=json` or `json+`.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Job, Options, Report, Work, flush_count};
use crate::results::{Histogram, ReadError, param_text};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Output {
    #[serde(rename = "fio version")]
    version: String,
    timestamp: Option<u64>,
    timestamp_ms: Option<u64>,
    /// From 3.39, with several servers, a list with an entry for each that has any.
    #[serde(rename = "global options")]
    options: Value,
    #[serde(alias = "client_stats")]
    jobs: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    jobname: String,
    groupid: i64,
    error: i32,
    hostname: Option<String>,
    port: Option<u64>,
    #[serde(rename = "job options")]
    options: Value,
    read: Direction,
    write: Direction,
    trim: Direction,
    /// With `unified_rw_reporting`, all three as one.
    mixed: Direction,
    sync: Direction,
    /// Milliseconds, summed over a reporting group.
    job_runtime: u64,
    usr_cpu: Option<f64>,
    sys_cpu: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Direction {
    /// In KiB, despite its name, until `io_kbytes` was added for version 3.
    io_bytes: Option<u64>,
    io_kbytes: Option<u64>,
    bw_bytes: Option<f64>,
    /// KiB a second.
    bw: Option<f64>,
    total_ios: Option<u64>,
    short_ios: Option<u64>,
    iops: Option<f64>,
    /// Milliseconds.
    runtime: u64,
    lat_ns: Latencies,
    clat_ns: Latencies,
    /// Before version 3, in microseconds.
    clat: Latencies,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Latencies {
    #[serde(deserialize_with = "or_zero")]
    max: f64,
    #[serde(deserialize_with = "or_zero")]
    mean: f64,
    #[serde(rename = "N")]
    count: Option<u64>,
    percentile: BTreeMap<String, f64>,
    bins: BTreeMap<String, u64>,
}

fn or_zero<'de, D: Deserializer<'de>>(number: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(number)?.unwrap_or(0.0))
}

pub fn read(json: &str) -> Result<Report> {
    let output: Output = serde_json::from_str(json).map_err(ReadError::of_json)?;
    let each = output.options.as_array().into_iter().flatten();
    let by_server: HashMap<_, _> =
        each.map(|it| ((it["hostname"].as_str(), it["port"].as_u64()), it)).collect();
    let is_old =
        output.version.is_empty() || output.version.trim_start_matches("fio-").starts_with("2.");
    let job = |entry: &Entry| {
        let own = by_server.get(&(entry.hostname.as_deref(), entry.port));
        let global = own.or(by_server.get(&(None, None))).copied().unwrap_or(&output.options);
        entry.job(global, is_old)
    };
    let mut jobs = output.jobs.iter().map(job).collect();
    super::without_the_sum_of_clients(&mut jobs);
    let printed_ms = output.timestamp_ms.or(output.timestamp.map(|it| it.saturating_mul(1000)));
    Ok(Report { version: output.version.clone(), printed_ms, jobs, ..Report::default() })
}

fn options(object: &Value) -> impl Iterator<Item = (String, String)> {
    const ALIASES: [(&str, &str); 2] = [("readwrite", "rw"), ("blocksize", "bs")];
    // fio has a few hundred, and every job gets a copy of the global ones.
    let set = object.as_object().into_iter().flatten().take(500);
    set.filter(|(name, _)| !["hostname", "port"].contains(&name.as_str())).map(|(name, value)| {
        let usual = ALIASES.iter().find(|(alias, _)| alias == name).map_or(&**name, |it| it.1);
        (usual.into(), param_text(value))
    })
}

impl Entry {
    fn job(&self, global: &Value, is_old: bool) -> Job {
        let options: Options = options(global).chain(options(&self.options)).collect();
        let mut job = Job {
            name: self.jobname.clone(),
            group: self.groupid,
            host: self.hostname.clone(),
            error: self.error,
            // Early versions print none.
            has_all_options: !options.is_empty(),
            options,
            work: [&self.read, &self.write, &self.trim, &self.mixed].map(|it| it.work(is_old)),
            flushes: self.sync.work(is_old),
            cpu_percent: self.usr_cpu.zip(self.sys_cpu).map(|(user, system)| user + system),
            ..Job::default()
        };
        let binned = job.flushes.histogram.as_ref().map(Histogram::count);
        let counted = self.sync.lat_ns.count.or(binned).or(self.sync.total_ios);
        job.flushes.ops = flush_count(counted, self.read.short_ios, &job);
        job.is_mixed = self.is_of_several(&job);
        job
    }

    /// A reporting group has the name of its first job, the options of its last, and the running
    /// times of all.
    fn is_of_several(&self, job: &Job) -> bool {
        const SLACK_SECONDS: f64 = 0.02;
        let is_renamed =
            self.options["name"].as_str().is_some_and(|name| !name.starts_with(&self.jobname));
        let clones = job.option(&["numjobs"]).and_then(|count| count.parse().ok()).unwrap_or(1.0);
        // Writing and then verifying take their turns.
        let in_turn: f64 = job.work.iter().map(|work| work.seconds).sum();
        let longest = if job.is_set("verify") { in_turn } else { job.seconds() };
        is_renamed || self.job_runtime as f64 / 1000.0 > (clones + 0.2) * (longest + SLACK_SECONDS)
    }
}

impl Direction {
    fn work(&self, is_old: bool) -> Work {
        let seconds = self.runtime as f64 / 1000.0;
        let kibibytes = |count: u64| count.saturating_mul(1024);
        let bytes = match self.io_bytes {
            Some(count) if is_old && self.io_kbytes.is_none() => Some(kibibytes(count)),
            bytes => bytes.or(self.io_kbytes.map(kibibytes)),
        };
        let rated = self.iops.map(|rate| (rate * seconds).round() as u64);
        let mut work = Work {
            ops: self.total_ios.filter(|count| *count > 0).or(rated),
            bytes: bytes.filter(|bytes| *bytes > 0),
            bytes_per_second: self
                .bw_bytes
                .or(self.bw.map(|rate| rate * 1024.0))
                .filter(|rate| *rate > 0.0),
            seconds,
            histogram: self.histogram(),
            ..Work::default()
        };
        let kinds = [(&self.lat_ns, 1.0), (&self.clat_ns, 1.0), (&self.clat, 1000.0)];
        let has_percentiles = kinds.iter().find(|(it, _)| !it.percentile.is_empty());
        if let Some((latencies, unit)) =
            has_percentiles.or(kinds.iter().find(|(it, _)| it.max > 0.0))
        {
            let at = |wanted: f64| {
                let mut listed = latencies.percentile.iter();
                Some(listed.find(|(percent, _)| percent.parse() == Ok(wanted))?.1 * unit)
            };
            work.set_latency(at, latencies.max * unit);
        }
        work
    }

    fn histogram(&self) -> Option<Histogram> {
        let latencies = [&self.lat_ns, &self.clat_ns].into_iter().find(|l| !l.bins.is_empty())?;
        let bucket = |(middle, count): (&String, &u64)| Some((middle.parse().ok()?, *count));
        let buckets = latencies.bins.iter().map(bucket).collect::<Option<_>>()?;
        let mut histogram = Histogram { buckets, max_ns: latencies.max as u64, total_ns: 0 };
        histogram.total_ns = (latencies.mean * histogram.count() as f64) as u64;
        Some(histogram)
    }
}
