//! fio's plain text.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::{
    DIRECTIONS, Job, Options, Report, Work, flush_count, signal, without_the_sum_of_clients,
};
use crate::import::{figure, limits, pattern};
use crate::results::{grouped, units};

const FLUSH_TITLE: &str = "fsync/fdatasync/sync_file_range";

/// What a job is about to do. A server's lines begin with its name in angle brackets.
static PLAN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:<[^ >]*> )?(.*): \(g=([0-9]+)\): (rw=.*)"));
static JOB: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(.*): \(groupid=([0-9]+), jobs=([0-9]+)\): err= *([0-9]+)(?:.*pid=([0-9]+))?")
});
/// The operations a second, the amount and the milliseconds, in versions 3 and 2.
static TOTALS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        pattern(
            r"IOPS=(?<rate>[^,]+), BW=[^(]*(?:\((?<decimal>[0-9.]+[A-Za-z]*B)/s\))?.*\((?<amount>[^/(]+)/(?<ms>[0-9]+)msec\)",
        ),
        pattern(r"io=(?<amount>.+), bw=.*iops=(?<rate>.+), runt= *(?<ms>[0-9]+)msec"),
    ]
});
/// A job that fails may get no report but this.
static DEATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^fio: pid=[0-9]+, err=[0-9]+/.*error=(.*)"));
static PERCENTILE: LazyLock<Regex> = LazyLock::new(|| pattern(r"([0-9.]+)th=\[ *([0-9]+)\]"));

pub fn recognises(text: &str) -> bool {
    has_figures(text) || cause_of_death(text).is_some()
}

fn has_figures(text: &str) -> bool {
    text.lines()
        .any(|line| (line.contains("(groupid=") && JOB.is_match(line)) || opens_figures(line))
}

pub fn cause_of_death(text: &str) -> Option<&str> {
    text.lines().find_map(|line| Some(DEATH.captures(line.trim())?.get(1)?.as_str()))
}

/// People often paste a job's figures without its first line, or its flushes alone.
fn opens_figures(line: &str) -> bool {
    let Some((title, rest)) = line.split_once(':') else { return false };
    let has_totals = || TOTALS.iter().any(|totals| totals.is_match(rest));
    title.trim() == FLUSH_TITLE || (direction(title.trim()).is_some() && has_totals())
}

pub fn read(text: &str) -> Result<Vec<Report>> {
    if !has_figures(text) {
        return Ok(Vec::new());
    }
    let (mut reports, mut run, mut rows) = (Vec::new(), Run::default(), 0);
    for line in text.lines().map(str::trim) {
        let plan = line.contains("(g=").then(|| PLAN.captures(line)).flatten();
        let job = line.contains("(groupid=").then(|| JOB.captures(line)).flatten();
        let is_version = line
            .strip_prefix("fio-")
            .is_some_and(|it| it.starts_with(['1', '2', '3']) && !it.contains([' ', ':']));
        let pid = job.as_ref().and_then(|found| found.get(5)).map(|pid| pid.as_str());
        let is_headless = opens_figures(line)
            && run.jobs.last().is_none_or(|it| run.is_closed || it.has_had(line));
        let is_next =
            plan.is_some() || is_version || is_headless || (job.is_some() && run.is_closed);
        if is_next && !run.jobs.is_empty() {
            // With --status-interval, the same processes report again.
            if pid.is_some() && pid == run.first_pid.as_deref() {
                (run.jobs, run.is_closed) = (Vec::new(), false);
            } else {
                rows += run.jobs.len();
                reports.push(std::mem::take(&mut run).finish());
                limits::check_results(reports.len())?;
            }
        }
        if let Some(found) = plan {
            let (_, [name, group, settings]) = found.extract();
            run.plans.push((group.parse().unwrap_or(0), name.into(), options(settings)));
        } else if let Some(found) = &job {
            if run.jobs.is_empty() {
                run.first_pid = pid.map(Into::into);
            }
            run.jobs.push(Lines::new(Job {
                name: found[1].into(),
                group: found[2].parse().unwrap_or(0),
                members: found[3].parse().ok(),
                error: found[4].parse().unwrap_or(0),
                ..Job::default()
            }));
        } else if is_headless {
            let mut lines = Lines::new(Job::default());
            lines.take(line);
            run.jobs.push(lines);
        } else if is_version {
            run.version = line.into();
        } else if line.starts_with("Run status group") {
            run.is_closed = true;
        } else if let Some(signal) = signal(line) {
            run.signal = Some(signal);
        } else if let Some(job) = run.jobs.last_mut().filter(|_| !run.is_closed) {
            job.take(line);
        }
        limits::check_rows((rows + run.jobs.len()).max(run.plans.len()))?;
    }
    reports.extend((!run.jobs.is_empty()).then(|| run.finish()));
    Ok(reports)
}

/// `rw=read, bs=(R) 4096B-4096B, (W) 4096B-4096B, ioengine=psync, iodepth=1`
fn options(settings: &str) -> Options {
    let pairs = settings.trim_end_matches(',').split(", ").filter_map(|pair| pair.split_once('='));
    let named = pairs.filter(|(name, _)| ["rw", "ioengine", "iodepth"].contains(name));
    let mut options: Options = named.map(|(name, value)| (name.into(), value.into())).collect();
    let sizes = settings.split_once("bs=").and_then(|(_, rest)| rest.split_once(", ioengine"));
    let sizes = sizes.map_or("", |(sizes, _)| sizes).split([' ', ',', '/', '-']);
    let mut sizes: Vec<_> = sizes.filter_map(|size| units::parse_size(size).ok()).take(4).collect();
    sizes.dedup();
    if let [only] = sizes[..] {
        options.insert("bs".into(), only.to_string());
    }
    options
}

/// Such as `12.3k`, `22.0MiB` or `1,024KB`. Version 2 means 1024 by K where it counts bytes.
fn scaled(text: &str, is_binary: bool) -> Option<f64> {
    let text = text.trim().replace(',', "");
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let prefix = unit.chars().next().map(|first| first.to_ascii_uppercase());
    let power = prefix.and_then(|prefix| "KMGTP".find(prefix)).map_or(0, |index| index + 1);
    let step: f64 = if is_binary || unit.contains('i') { 1024.0 } else { 1000.0 };
    Some(figure(number.trim())? * step.powi(power as i32))
}

#[derive(Default)]
struct Run {
    version: String,
    /// Each job's group, name and options. Its clones are not listed.
    plans: Vec<(i64, String, Options)>,
    jobs: Vec<Lines>,
    first_pid: Option<String>,
    signal: Option<String>,
    /// Whether the lines that follow the jobs have begun.
    is_closed: bool,
}

impl Run {
    fn finish(self) -> Report {
        let count = |jobs: Vec<(_, Vec<&Lines>)>| -> HashMap<_, _> {
            jobs.into_iter().map(|(key, all)| (key, all.len())).collect()
        };
        let reported = count(grouped(&self.jobs, |it| (it.job.group, Some(it.job.name.clone()))));
        let mut planned = HashMap::<_, Plans>::new();
        for (group, name, options) in &self.plans {
            for key in [(*group, Some(name.clone())), (*group, None)] {
                planned.entry(key).or_default().add(options);
            }
        }
        let mut turns = HashMap::<_, usize>::new();
        let mut jobs = Vec::new();
        for mut lines in self.jobs {
            let (job, group) = (&lines.job, lines.job.group);
            let key = (group, Some(job.name.clone()).filter(|_| job.members <= Some(1)));
            if let Some(plans) = planned.get(&key) {
                let turn = turns.entry(key.clone()).or_default();
                // Jobs of one name report in their order.
                let own =
                    plans.each.get(*turn).filter(|_| reported.get(&key) == Some(&plans.each.len()));
                *turn += 1;
                lines.job.is_mixed = own.is_none() && plans.differ;
                lines.job.options = own.map_or(&plans.common, |own| own).clone();
            }
            jobs.push(lines.finish());
        }
        without_the_sum_of_clients(&mut jobs);
        Report {
            version: self.version,
            jobs,
            signal: self.signal,
            is_cut: !self.is_closed,
            printed_ms: None,
        }
    }
}

/// The options of the jobs of one name, or of one group.
#[derive(Default)]
struct Plans<'a> {
    each: Vec<&'a Options>,
    common: Options,
    differ: bool,
}

impl<'a> Plans<'a> {
    fn add(&mut self, options: &'a Options) {
        self.each.push(options);
        if self.each.len() == 1 {
            self.common = options.clone();
        }
        self.differ |= options != self.each[0];
        self.common.retain(|name, value| options.get(name) == Some(value));
    }
}

/// The flushes follow the four directions.
const FLUSHES: usize = DIRECTIONS.len();

/// The lines of one job.
struct Lines {
    job: Job,
    /// The direction that the lines are about.
    current: Option<usize>,
    latencies: [Latencies; FLUSHES + 1],
    /// The unit of the percentiles that follow, if they are wanted.
    percentile_ns: Option<f64>,
    issued: Vec<u64>,
    short_reads: Option<u64>,
}

/// In nanoseconds.
#[derive(Default)]
struct Latencies {
    completion_max: Option<f64>,
    total_max: Option<f64>,
    percentiles: Vec<(f64, f64)>,
    /// Whether the percentiles include the time to submit.
    are_total: bool,
}

impl Lines {
    fn new(job: Job) -> Self {
        Self {
            job,
            current: None,
            latencies: Default::default(),
            percentile_ns: None,
            issued: Vec::new(),
            short_reads: None,
        }
    }

    /// Whether the figures that `line` opens are already known, so that it is another job's.
    fn has_had(&self, line: &str) -> bool {
        match line.split(':').next().and_then(|title| direction(title.trim())) {
            Some(index) => self.job.work[index].seconds > 0.0,
            None => self.latencies[FLUSHES].completion_max.is_some(),
        }
    }

    fn take(&mut self, line: &str) {
        let Some((title, rest)) = line.split_once(':').filter(|_| !line.contains("th=[")) else {
            return self.take_percentiles(line);
        };
        let title: Vec<&str> = title.split_whitespace().take(4).collect();
        let value = |name: &str| Some(rest.split_once(name)?.1.split_once(", ")?.0.trim());
        let unit = title
            .last()
            .and_then(|it| ["(nsec)", "(usec)", "(msec)"].iter().position(|unit| unit == it));
        let unit = unit.map(|power| 1000f64.powi(power as i32));
        self.percentile_ns = None;
        match title[..] {
            [name] if direction(name).is_some() => self.take_totals(name, rest),
            [FLUSH_TITLE] => self.current = Some(FLUSHES),
            ["cpu"] => {
                let share = |name| figure(value(name)?.strip_suffix('%')?);
                self.job.cpu_percent =
                    share("usr=").zip(share("sys=")).map(|(user, system)| user + system);
            }
            ["issued", ..] => {
                let counts = |name| {
                    let list = rest.split_once(name).map_or("", |(_, list)| list).split(' ').next();
                    let words = list.unwrap_or_default().split(|it: char| !it.is_ascii_digit());
                    words.filter_map(|count| count.parse().ok()).take(4).collect::<Vec<u64>>()
                };
                // A line that was cut may end within a number.
                if rest.contains("short=") {
                    self.issued = counts("total=");
                    self.short_reads =
                        counts("short=").first().copied().filter(|_| rest.contains("drop"));
                }
            }
            [kind @ ("clat" | "lat" | "sync"), _]
            | [kind @ ("clat" | "lat" | "sync"), "percentiles", _] => {
                let Some((latencies, unit)) =
                    self.current.map(|it| &mut self.latencies[it]).zip(unit)
                else {
                    return;
                };
                let max = value("max=").and_then(|max| scaled(max, false)).map(|max| max * unit);
                match (title.len(), kind) {
                    (3, _) => {
                        (latencies.percentiles, latencies.are_total) = (Vec::new(), kind == "lat");
                        self.percentile_ns = Some(unit);
                    }
                    (_, "lat") => latencies.total_max = max.or(latencies.total_max),
                    _ => latencies.completion_max = max,
                }
            }
            _ => {}
        }
    }

    fn take_totals(&mut self, name: &str, rest: &str) {
        let found = TOTALS
            .iter()
            .zip([false, true])
            .find_map(|(it, is_old)| Some((it.captures(rest)?, is_old)));
        self.current = direction(name).filter(|_| found.is_some());
        let Some((index, (found, is_old))) = self.current.zip(found) else { return };
        let seconds = figure(&found["ms"]).unwrap_or(0.0) / 1000.0;
        // Some versions of 3 drop the carry as they round: 21.99 is printed as 21.0.
        let decimal = found.name("decimal").and_then(|it| scaled(it.as_str(), false));
        let amount = scaled(&found["amount"], is_old);
        let carried =
            decimal.map(|rate| rate * seconds).filter(|rated| Some(rated / 1.015) > amount);
        self.job.work[index] = Work {
            ops: scaled(&found["rate"], false).map(|rate| (rate * seconds).round() as u64),
            bytes: carried.or(amount).map(|bytes| bytes as u64).filter(|bytes| *bytes > 0),
            seconds,
            ..Work::default()
        };
    }

    fn take_percentiles(&mut self, line: &str) {
        let Some((index, unit)) = self.current.zip(self.percentile_ns) else { return };
        let pairs = PERCENTILE.captures_iter(line).map(|found| found.extract().1);
        let pairs =
            pairs.filter_map(|[percent, value]| Some((figure(percent)?, figure(value)? * unit)));
        self.latencies[index].percentiles.extend(pairs);
    }

    fn finish(mut self) -> Job {
        let block = self.job.option(&["bs"]).and_then(|bytes| bytes.parse::<u64>().ok());
        // With `unified_rw_reporting`, all is counted as reads.
        let is_unified = self.job.work[..3].iter().all(|work| work.seconds == 0.0);
        let places = [Some(0), Some(1), Some(2), is_unified.then_some(0)];
        for (work, place) in self.job.work.iter_mut().zip(places) {
            let issued = place.and_then(|place| self.issued.get(place)).copied();
            work.sharpen(issued, block);
        }
        self.job.flushes.ops =
            flush_count(self.issued.get(3).copied(), self.short_reads, &self.job);
        let all = self.job.work.iter_mut().chain([&mut self.job.flushes]);
        for (work, it) in all.zip(self.latencies) {
            let at =
                |wanted| Some(it.percentiles.iter().find(|(percent, _)| *percent == wanted)?.1);
            let max = it.total_max.filter(|_| it.are_total).or(it.completion_max).or(it.total_max);
            max.into_iter().for_each(|max| work.set_latency(at, max));
        }
        self.job
    }
}

fn direction(name: &str) -> Option<usize> {
    DIRECTIONS.iter().position(|phase| phase.name == name)
}

impl Work {
    /// Rates and amounts are rounded, so exact counts take their place where they agree. Some
    /// engines issue requests that fio then leaves out of its rates, and those do not agree.
    fn sharpen(&mut self, issued: Option<u64>, block: Option<u64>) {
        const ROUNDING: f64 = 0.02;
        /// From `10.0k` on, a dropped carry can take this much off a rate.
        const CARRY: f64 = 0.1;
        let Some(rated) = self.ops else { return };
        let rate = rated as f64 / self.seconds;
        let is_within = |exact: u64, rounded: u64, step: f64, share: f64| {
            exact.abs_diff(rounded) as f64 <= step + rounded as f64 * share
        };
        let share = if rate >= 10_000.0 { CARRY } else { ROUNDING };
        // A rate is cut to whole operations a second.
        let fits_rate = |count: &u64| is_within(*count, rated, self.seconds, share);
        let filled = self.bytes.zip(block).and_then(|(bytes, block)| bytes.checked_div(block));
        let filled = filled.filter(fits_rate);
        let fits_amount =
            |count: &u64| filled.is_none_or(|it| is_within(*count, it, 1.0, ROUNDING));
        let exact = issued.filter(fits_rate).filter(fits_amount);
        self.ops = exact.or(filled.filter(|_| rated < 1000 || rate < 100.0)).or(self.ops);
        let moved = exact.zip(block).and_then(|(ops, block)| ops.checked_mul(block));
        self.bytes = moved.filter(|_| filled.is_some()).or(self.bytes);
    }
}
