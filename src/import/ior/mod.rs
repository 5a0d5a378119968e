//! The output of IOR, from 2.10 to 4.1, as text, CSV or JSON: each launch is one document.
//!
//! `text` and `json` both fill in a [`Launch`], under the names that the text uses.

mod json;
mod text;

use std::collections::HashMap;

use anyhow::{Result, ensure};

pub use self::json::read as read_json;
pub use self::text::{read, recognises};
use super::flags::short_flags;
use super::{figure, imported, spread, tell_apart};
use crate::results::names::{Param, PhaseName, Word, ior, params};
use crate::results::statistics::is_rate;
use crate::results::{
    ByteString, Document, Host, Measurement, Params, Sample, Status, Target, units,
};

const MIB: f64 = (1 << 20) as f64;
const SWITCHES: &str = "BCEFHIKPRSVWYZceghkmnpqruvwxyz";

/// Settings by name, or a table's row by the titles of its columns.
#[derive(Default)]
struct Fields(HashMap<String, String>);

#[derive(Default)]
struct Launch {
    version: String,
    command: Option<String>,
    machine: Option<String>,
    tests: Vec<Test>,
    /// The first error that it printed.
    error: Option<String>,
    has_wrong_data: bool,
}

/// One set of parameters. A script can hold several.
#[derive(Default)]
struct Test {
    options: Fields,
    repeats: Vec<Fields>,
    summaries: Vec<Fields>,
    /// From a warning that it differs from the plan.
    bytes_moved: Option<f64>,
}

impl Fields {
    fn word(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The figure that the value begins with.
    fn number(&self, name: &str) -> Option<f64> {
        figure(self.word(name)?.split(' ').next()?)
    }

    fn count(&self, name: &str) -> Option<u64> {
        Some(self.number(name)? as u64).filter(|count| *count > 0)
    }

    fn size(&self, name: &str) -> Option<u64> {
        units::parse_size(self.word(name)?.trim_end_matches("ytes")).ok()
    }

    fn is_of(&self, phase: PhaseName) -> bool {
        self.word("access").or(self.word("Operation")) == Some(phase.name)
    }
}

impl Launch {
    fn finish(self) -> Result<Document> {
        let mut document = imported("ior", &self.version);
        let words: Vec<String> = self
            .command
            .iter()
            .flat_map(|line| line.split_whitespace())
            .map(|word| word.trim_matches('"').into())
            .collect();
        document.run.arguments = words.iter().skip(1).map(ByteString::from).collect();
        // `Linux NAME`, and with -vv the kernel's release.
        let mut machine = self.machine.iter().flat_map(|line| line.split_whitespace()).skip(1);
        if let Some(name) = machine.next() {
            let kernel = machine.next().unwrap_or_default().into();
            document.hosts.push(Host { name: name.into(), kernel, ..Host::default() });
        }
        let command = Command::of(&words);
        for test in &self.tests {
            for phase in [ior::WRITE, ior::READ] {
                test.measure(phase, &command, &mut document);
            }
        }
        tell_apart(&mut document.measurements);
        let mut targets: Vec<_> = document.measurements.iter().map(|it| &it.target).collect();
        targets.dedup();
        if let [only] = targets[..]
            && !only.path.as_bytes().is_empty()
        {
            document.targets = vec![only.clone()];
        }
        if self.has_wrong_data {
            document.warn("data-differs", "IOR's check read back data other than what it wrote.");
        }
        let is_summed_up = self.tests.iter().any(|test| !test.summaries.is_empty());
        // Within IO500, IOR prints no summary.
        let has_every_row = matches!(&self.tests[..], [only] if only.has_every_row(&command));
        if let Some(error) = self.error.filter(|_| !is_summed_up) {
            document.end_early(Status::Failed, error);
        } else if !is_summed_up && !has_every_row && !self.version.is_empty() {
            ensure!(
                !document.measurements.is_empty(),
                "the IOR output is truncated: it has no rate"
            );
            document.end_early(Status::Partial, "the IOR output stops before its summary");
        }
        let has_news = !document.measurements.is_empty() || !document.skipped.is_empty();
        ensure!(has_news || document.error.is_some(), "the IOR output holds no rates");
        Ok(document)
    }
}

/// What the text tells only by its command line.
struct Command {
    flushes: Option<bool>,
    is_direct: bool,
    has_deadline: bool,
    /// Where it asks for one alone.
    only_phase: Option<PhaseName>,
}

impl Command {
    fn of(words: &[String]) -> Self {
        let flags = short_flags(words, SWITCHES);
        let line = words.join(" ").to_ascii_lowercase();
        let has = |flag| flags.get(&flag).is_some_and(|value| *value != "0");
        let flushes = has('e')
            || has('Y')
            || ["fsync=1", "fsyncperwrite=1"].iter().any(|it| line.contains(it));
        Self {
            // A script has settings of its own.
            flushes: (flushes || !(words.is_empty() || has('f'))).then_some(flushes),
            is_direct: has('B')
                || ["--posix.odirect", "useo_direct=1"].iter().any(|it| line.contains(it)),
            has_deadline: has('D') || line.contains("stonewallingstatusfile"),
            only_phase: match (has('w'), has('r') || has('R')) {
                _ if has('f') => None,
                (true, false) => Some(ior::WRITE),
                (false, true) => Some(ior::READ),
                _ => None,
            },
        }
    }
}

impl Test {
    fn has_every_row(&self, command: &Command) -> bool {
        let rows = |phase| self.repeats.iter().filter(|row| row.is_of(phase)).count() as u64;
        command.only_phase.is_some_and(|it| self.options.count("repetitions") == Some(rows(it)))
    }

    fn measure(&self, phase: PhaseName, command: &Command, document: &mut Document) {
        let summary = self.summaries.iter().rfind(|row| row.is_of(phase));
        let repeats: Vec<_> = self.repeats.iter().filter(|row| row.is_of(phase)).collect();
        let Some(first) = summary.or(repeats.first().copied()) else { return };
        let rates: Vec<f64> = repeats.iter().filter_map(|row| row.number("bw(MiB/s)")).collect();
        let stated = |row: &Fields| {
            Some([row.number("Min(MiB)")?, row.number("Mean(MiB)")?, row.number("Max(MiB)")?])
        };
        let counted = || {
            let extreme = |pick: fn(f64, f64) -> f64| rates.iter().copied().reduce(pick);
            let mean = rates.iter().sum::<f64>() / rates.len() as f64;
            Some([extreme(f64::min)?, mean, extreme(f64::max)?])
        };
        let range = summary.map_or_else(counted, stated).filter(|[_, mean, _]| is_rate(*mean));
        let Some([slowest, mean, fastest]) = range.map(|range| range.map(|rate| rate * MIB)) else {
            return document.skip(&phase.title(), "IOR gave it no rate", None);
        };
        if self.options.count("dryRun").is_some() {
            return document.skip(&phase.title(), "it was a dry run, which does no I/O", None);
        }
        let plan = self.plan(first, repeats.first().copied());
        let mut it = Measurement::of(phase, self.params(first, &plan, command), self.target());
        // With a stonewall the size is the plan, and not the work.
        let reached =
            first.number("aggs(MiB)").map(|mebibytes| mebibytes * MIB).or(first.number("aggsize"));
        let reached = reached.or(self.bytes_moved.filter(|_| self.repeats.len() == 1));
        let is_short = |size: &u64| match reached {
            Some(reached) => (reached - *size as f64).abs() > MIB / 10.0,
            None => command.has_deadline || self.options.count("stonewallingTime").is_some(),
        };
        if plan.bytes.as_ref().is_some_and(is_short) {
            it.params.remove(Param::SIZE.name());
            it.params.extend(params! { SIZE if reached.is_some() => reached.map(|it| it as u64) });
        } else if let Some((bytes, transfer)) = plan.bytes.zip(plan.transfer) {
            let sample = |rate: f64| Sample {
                ops: bytes / transfer,
                bytes,
                seconds: bytes as f64 / rate,
                ..Sample::default()
            };
            it.samples = rates
                .iter()
                .filter(|rate| is_rate(**rate))
                .map(|rate| sample(rate * MIB))
                .collect();
            (it.ops, it.bytes, it.seconds) = (bytes / transfer, bytes, bytes as f64 / mean);
        }
        it.bytes_per_second = Some(mean);
        let count = first.count("reps").unwrap_or(rates.len() as u64);
        if let Some(transfer) = plan.transfer.map(|bytes| bytes as f64) {
            it.ops_per_second = mean / transfer;
            it.spread = spread(slowest / transfer, mean / transfer, fastest / transfer)
                .filter(|_| slowest < fastest || count > 1);
        }
        if count > 1 {
            document
                .warn("mean-not-median", "Rates are IOR's means of its repetitions, not medians.");
        }
        if phase == ior::WRITE {
            let set = ["fsync", "fsyncperwrite"].map(|name| self.options.number(name));
            it.includes_flush = set[0].map(|_| set.contains(&Some(1.0))).or(command.flushes);
        }
        document.measurements.push(it);
    }

    /// The summary has exact sizes, and the rest rounds them.
    fn plan(&self, row: &Fields, repeat: Option<&Fields>) -> Plan {
        let options = &self.options;
        let size = |exact, in_kibibytes, rounded| {
            let listed = || Some((repeat?.number(in_kibibytes)? * 1024.0).round() as u64);
            let size = row.count(exact).or(options.count(exact)).or(options.size(rounded));
            size.or_else(listed).filter(|size| *size > 0)
        };
        let tasks = row.count("#Tasks").or(row.count("numTasks"));
        let tasks = tasks.or(options.count("tasks")).or(options.count("clients"));
        let segments = row.count("segcnt").or(options.count("segments"));
        let block = size("blksiz", "block(KiB)", "blocksize");
        let product = || tasks?.checked_mul(segments?)?.checked_mul(block?);
        let bytes = product().or(options.size("aggregate filesize"));
        Plan { tasks, segments, transfer: size("xsize", "xfer(KiB)", "xfersize"), bytes }
    }

    fn params(&self, row: &Fields, plan: &Plan, command: &Command) -> Params {
        let option = |name| self.options.word(name);
        let file_each = row.number("fPP").map(|set| set > 0.0);
        let file_each = file_each.or(option("access").map(|it| it == "file-per-process"));
        let api = row.word("API").or(option("api")).and_then(|api| api.split(' ').next());
        let is_random = option("ordering in a file").is_some_and(|it| it.starts_with("random"));
        params! {
            WORKERS if plan.tasks.is_some() => plan.tasks,
            SIZE if plan.bytes.is_some() => plan.bytes,
            BLOCK_SIZE if plan.transfer.is_some() => plan.transfer,
            SEGMENTS if plan.segments > Some(1) => plan.segments,
            NODES if self.options.count("nodes") > Some(1) => self.options.count("nodes"),
            LAYOUT if file_each == Some(true) => Word::PRIVATE,
            LAYOUT if file_each == Some(false) => Word::SHARED,
            ENGINE if api.is_some() => api,
            PATTERN if is_random => "random",
            DIRECT if command.is_direct => true,
        }
    }

    fn target(&self) -> Target {
        let path = self.options.word("test filename").unwrap_or_default();
        Target { path: path.into(), ..Target::default() }
    }
}

/// What one repeat was to do.
struct Plan {
    tasks: Option<u64>,
    segments: Option<u64>,
    transfer: Option<u64>,
    bytes: Option<u64>,
}
