//! The output of mdtest, from 1.8 to 4.1: each launch is one document.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use super::flags::short_flags;
use super::{figure, imported, limits, spread, whole_runs};
use crate::results::names::{Param, PhaseName, Word, mdtest, params};
use crate::results::{ByteString, Document, Measurement, Params, Sample, Target, units};

/// mdtest's labels and our phases, in its order.
pub const PHASES: [(&str, PhaseName); 10] = [
    ("Directory creation", mdtest::DIRECTORY_CREATE),
    ("Directory stat", mdtest::DIRECTORY_STAT),
    ("Directory rename", mdtest::DIRECTORY_RENAME),
    ("Directory removal", mdtest::DIRECTORY_REMOVE),
    ("File creation", mdtest::FILE_CREATE),
    ("File stat", mdtest::FILE_STAT),
    ("File read", mdtest::FILE_READ),
    ("File removal", mdtest::FILE_REMOVE),
    ("Tree creation", mdtest::TREE_CREATE),
    ("Tree removal", mdtest::TREE_REMOVE),
];

/// Times have three decimals, so a shorter one is off by over 1%.
const LEAST_SECONDS: f64 = 0.05;
const SWITCHES: &str = "CDEFLPRSTUXYZcgkrtuvy";

/// What makes one mdtest run like another. `fswhy mdtest` names its measurements by it too.
#[derive(Clone, Default)]
pub struct Settings {
    /// The two figures of the line `N tasks, M files`.
    pub tasks: Option<u64>,
    pub items: Option<u64>,
    /// `-u`
    pub tree_per_task: bool,
    /// `-z`
    pub depth: u64,
    /// `-b`
    pub branching: u64,
    /// `-w`
    pub write_bytes: u64,
    /// `-e`
    pub read_bytes: u64,
}

impl Settings {
    /// A setting at its default is left out.
    pub fn params(&self) -> Params {
        params! {
            WORKERS if self.tasks.is_some() => self.tasks,
            FILES if self.items.is_some() => self.items,
            DEPTH if self.depth > 0 => self.depth,
            BRANCHING if self.branching > 1 => self.branching,
            WRITE_BYTES if self.write_bytes > 0 => self.write_bytes,
            READ_BYTES if self.read_bytes > 0 => self.read_bytes,
            LAYOUT if self.tree_per_task => Word::PRIVATE,
        }
    }
}

pub fn recognises(text: &str) -> bool {
    text.lines().map(str::trim).any(|line| heading(line).is_some() || version(line).is_some())
}

pub fn read(text: &str) -> Result<Vec<Document>> {
    let (mut launches, mut launch, mut rows) = (Vec::new(), Launch::new(), 0);
    let mut lines = text.lines().map(str::trim).enumerate().peekable();
    while let Some((index, line)) = lines.next() {
        let mut line = Cow::from(line);
        while let Some((_, rest)) = lines.next_if(|(_, next)| is_wrapped(&line, next)) {
            line.to_mut().extend([" ", rest]);
        }
        let line = &*line;
        if launch.is_over_at(line) {
            rows += launch.document.measurements.len();
            launches.push(std::mem::replace(&mut launch, Launch::new()).finish());
            limits::check_results(launches.len())?;
        }
        launch.take(line).with_context(|| format!("line {} of the mdtest output", index + 1))?;
        limits::check_measurements(rows + launch.document.measurements.len())?;
    }
    launches.push(launch.finish());
    whole_runs(launches)
}

/// Whether mail has moved the end of `line` to `next`.
fn is_wrapped(line: &str, next: &str) -> bool {
    let is_row = || PHASES.iter().any(|(label, _)| line.starts_with(label)) && line.len() < 200;
    let is_figures = || {
        !next.is_empty()
            && next.split_whitespace().all(|it| it.contains('.') && figure(it).is_some())
    };
    (line.starts_with("Command line used:") && next.starts_with('\'')) || (is_row() && is_figures())
}

#[derive(Clone, Copy)]
struct Heading {
    holds_times: bool,
    iterations: u64,
    /// Whether a row of seven figures has its Std Dev in the middle, and not at the end.
    deviation_is_fourth: bool,
}

fn heading(line: &str) -> Option<Heading> {
    let (title, count) = line.strip_prefix("SUMMARY")?.split_once("(of ")?;
    let iterations = count.split_whitespace().next()?.parse().ok()?;
    let holds_times = title.trim_start().starts_with("time");
    Some(Heading { holds_times, iterations, deviation_is_fourth: false })
}

/// For a line that warns of a failed operation, the phase that it belongs to, if that is clear.
fn failure(line: &str) -> Option<Option<PhaseName>> {
    const SIGNS: [(&str, PhaseName); 12] = [
        ("unlink", mdtest::FILE_REMOVE),
        ("remove file", mdtest::FILE_REMOVE),
        ("rename", mdtest::DIRECTORY_RENAME),
        ("unable to create directory", mdtest::DIRECTORY_CREATE),
        ("unable to remove directory", mdtest::DIRECTORY_REMOVE),
        ("stat directory", mdtest::DIRECTORY_STAT),
        ("stat file", mdtest::FILE_STAT),
        ("create file", mdtest::FILE_CREATE),
        ("mknode file", mdtest::FILE_CREATE),
        ("write file", mdtest::FILE_CREATE),
        ("open file", mdtest::FILE_READ),
        ("read file", mdtest::FILE_READ),
    ];
    let lower = line.get(..12).unwrap_or(line).to_ascii_lowercase();
    let is_warning =
        ["warning", "ior warning", "error", "ior error"].iter().any(|it| lower.starts_with(it));
    let is_of_the_path = || ["realpath", "statfs", "statvfs"].iter().any(|it| line.contains(it));
    if !is_warning
        || is_of_the_path()
        || !["nable to", "failed", "could not"].iter().any(|sign| line.contains(sign))
    {
        return None;
    }
    // Only an item's name tells its phase from the tree's, and a path may hold any word.
    let (words, path) = line.split_once(['/', '"']).unwrap_or((line, ""));
    let is_item = ["file.mdtest.", "dir.mdtest."].iter().any(|name| path.contains(name));
    let phase = SIGNS.iter().find(|(sign, _)| words.contains(sign)).map(|(_, phase)| *phase);
    Some(phase.filter(|_| is_item))
}

fn version(line: &str) -> Option<&str> {
    Some(line.strip_prefix("mdtest-")?.split_once(" was launched with ")?.0)
}

/// `4 tasks, 4000 files/directories`
fn totals(line: &str) -> Option<(u64, u64)> {
    let (tasks, rest) = line.split_once(" tasks, ")?;
    Some((tasks.parse().ok()?, rest.split_whitespace().next()?.parse().ok()?))
}

#[derive(Default)]
struct Launch {
    document: Document,
    settings: Settings,
    table: Option<Heading>,
    /// Whether a table of rates came since the totals. `-P` follows it with the same as times.
    has_rates: bool,
    /// With a stonewall, the totals are the plan and not the work.
    stonewalled: bool,
    /// The items that each task really made, where a stonewall was hit.
    reached: Option<u64>,
    /// Whether the count came from a status file, which the output does not show.
    count_is_loaded: bool,
    /// With both `-n` and `-I`, the directory phases may do only `-n` of the totals' items.
    has_two_counts: bool,
    /// Whether it has a banner, and no last row yet.
    under_way: bool,
    /// The operations that failed since the totals, by the name of their phase.
    failures: HashMap<&'static str, u64>,
}

impl Launch {
    fn new() -> Self {
        Self { document: imported("mdtest", ""), ..Self::default() }
    }

    fn is_over_at(&self, line: &str) -> bool {
        let begun = self.table.is_some() || !self.document.run.version.is_empty();
        let another_table = self.has_rates && heading(line).is_some_and(|table| !table.holds_times);
        another_table || (begun && version(line).is_some())
    }

    fn take(&mut self, line: &str) -> Result<()> {
        if let Some(version) = version(line) {
            // Whatever came before the banner was another program's.
            *self = Self::new();
            self.document.run.version = version.into();
            self.under_way = true;
        } else if let Some(words) = line.strip_prefix("Command line used:")
            && self.table.is_none()
        {
            self.take_command(&shlex::split(words).unwrap_or_default());
        } else if let Some(path) =
            line.strip_prefix("Path").and_then(|p| p.trim().strip_prefix(':'))
            && (self.under_way || self.table.is_none())
        {
            self.document.targets = vec![Target { path: path.trim().into(), ..Target::default() }];
        } else if let Some((tasks, items)) = totals(line) {
            (self.settings.tasks, self.settings.items) = (Some(tasks), Some(items));
            self.has_rates = false;
            self.failures.clear();
        } else if let Some(table) = heading(line) {
            self.has_rates |= !table.holds_times;
            self.table = Some(table);
        } else if line.starts_with("-- finished at") {
            self.under_way = false;
        } else if line.starts_with("Continue stonewall") {
            self.stonewalled = true;
            self.reached = line
                .split_whitespace()
                .skip_while(|word| *word != "max:")
                .nth(1)
                .and_then(|most| most.parse().ok());
        } else if let Some(phase) = failure(line).filter(|_| self.under_way || self.table.is_none())
        {
            phase.into_iter().for_each(|phase| *self.failures.entry(phase.name).or_default() += 1);
            let doubt = "Operations failed in this run, and mdtest counts those in its rates.";
            self.document.warn("failures-counted", doubt);
        } else if let Some(table) = self.table.as_mut().filter(|_| line.starts_with("Operation")) {
            table.deviation_is_fourth = line.contains("Std Dev") && !line.ends_with("Std Dev");
        } else if let Some(table) = self.table {
            self.take_row(table, line)?;
        }
        Ok(())
    }

    fn take_command(&mut self, words: &[String]) {
        let flags = short_flags(words, SWITCHES);
        let number =
            |flag| flags.get(&flag).and_then(|text| units::parse_size(text).ok()).unwrap_or(0);
        self.settings = Settings {
            tree_per_task: number('u') > 0,
            depth: number('z'),
            branching: number('b'),
            write_bytes: number('w'),
            read_bytes: number('e'),
            ..Settings::default()
        };
        self.stonewalled = number('W') > 0 || flags.contains_key(&'x');
        self.has_two_counts = number('n') > 0 && number('I') > 0;
        let picks_phases = "CTErU".chars().any(|flag| number(flag) > 0);
        self.count_is_loaded = flags.contains_key(&'x') && picks_phases && number('C') == 0;
        self.document.run.arguments = words.iter().skip(1).map(ByteString::from).collect();
    }

    fn take_row(&mut self, table: Heading, line: &str) -> Result<()> {
        let labelled = |(label, phase): (&str, _)| Some((phase, line.strip_prefix(label)?));
        let Some((phase, rest)) = PHASES.into_iter().find_map(labelled) else { return Ok(()) };
        let words = rest.split(|it: char| it.is_whitespace() || ":|".contains(it));
        // One iteration's deviation is zero over zero in some versions.
        let number = |word: &str| if word.ends_with("nan") { Some(0.0) } else { figure(word) };
        let figures: Option<Vec<f64>> = words.filter(|it| !it.is_empty()).map(number).collect();
        // Per-rank columns, where there are any, come first.
        let (max, min, mean) = match figures.as_deref() {
            Some([_, _, _, _, max, min, mean]) if table.deviation_is_fourth => (max, min, mean),
            Some([max, min, mean, _]) if !table.deviation_is_fourth => (max, min, mean),
            Some([_, _, _, max, min, mean, _]) => (max, min, mean),
            _ => bail!("it is truncated or damaged: `{line}` lacks its Max, Min, Mean and Std Dev"),
        };
        self.under_way &= phase != mdtest::TREE_REMOVE;
        let is_tree = matches!(phase, mdtest::TREE_CREATE | mdtest::TREE_REMOVE);
        let is_in_doubt =
            self.stonewalled || (self.has_two_counts && line.starts_with("Directory"));
        let ops = self.settings.items.filter(|_| !is_in_doubt && !is_tree);
        if table.holds_times && !self.has_rates && *mean < LEAST_SECONDS {
            let reason = "mdtest's time is under 0.05 s, so it was not run or is too coarse for a \
                          rate; run it without -Z";
            self.document.skip(&phase.title(), reason, None);
            return Ok(());
        }
        // A phase that was not run prints as zero.
        if *mean == 0.0 || (table.holds_times && self.has_rates) {
            return Ok(());
        }
        if let Some(failed) = self.failures.get(phase.name) {
            let failed = units::count(*failed);
            let reason =
                format!("{failed} of its operations failed, and mdtest's rate counts them");
            self.document.skip(&phase.title(), &reason, None);
            return Ok(());
        }
        let rates = match ops {
            _ if !table.holds_times => [*min, *mean, *max],
            Some(ops) => [max, mean, min].map(|seconds| ops as f64 / seconds),
            None => {
                let reason = "mdtest gave times without a count of the work; run it without -Z";
                self.document.skip(&phase.title(), reason, None);
                return Ok(());
            }
        };
        self.add(phase, ops, rates, table.iterations);
        Ok(())
    }

    fn add(&mut self, phase: PhaseName, ops: Option<u64>, rates: [f64; 3], iterations: u64) {
        let [slowest, mean, fastest] = rates;
        let target = self.document.targets.first().cloned().unwrap_or_default();
        let mut measurement = Measurement::of(phase, self.settings.params(), target);
        if let Some(ops) = ops.filter(|ops| *ops > 0) {
            let details = [("iterations".into(), iterations as f64)].into();
            measurement.add(Sample {
                ops,
                seconds: ops as f64 / mean,
                details,
                ..Sample::default()
            });
        }
        measurement.ops_per_second = mean;
        if let Some((each, tasks)) = self.reached.zip(self.settings.tasks) {
            measurement.params.extend(params! { FILES => each.saturating_mul(tasks) });
        } else if self.count_is_loaded {
            measurement.params.remove(Param::FILES.name());
        }
        if iterations > 1 {
            measurement.spread = spread(slowest, mean, fastest).filter(|it| it.relative >= 0.0);
            let note = format!("Rates are mdtest's means of {iterations} iterations, not medians.");
            self.document.warn("mean-not-median", note);
        }
        self.document.measurements.push(measurement);
    }

    fn finish(self) -> Result<Document> {
        ensure!(
            !self.under_way && self.table.is_some(),
            "the mdtest output is truncated: it stops before the end of a SUMMARY table"
        );
        ensure!(
            !self.document.measurements.is_empty() || !self.document.skipped.is_empty(),
            "the SUMMARY table of the mdtest output holds no rates"
        );
        Ok(self.document)
    }
}
