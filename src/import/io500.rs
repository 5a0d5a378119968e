//! The summary of an IO500 run, from 2017 on: a line for each phase, and the score.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::{figure, imported, limits, pattern, whole_runs};
use crate::results::names::io500;
use crate::results::{Document, Measurement, Params, Status, Target};

/// Early versions wrote GB/s for the same unit.
const GIB: f64 = (1u64 << 30) as f64;
/// No version has half as many.
const MOST_PHASES: usize = 100;

/// Some versions say so only here, and still mark the score `valid`.
const NOT_VALID: &str = "One or more test phases invalid";

/// A phase that does not count for the score has blanks in its brackets.
static PHASE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\[(?:RESULT[^\]]*| +)\] (?:(?:BW|IOPS) (?:phase [0-9]+ )?)?([A-Za-z0-9_-]+) ",
        r"([0-9.]+) (Gi?B/s|(?i-u:kiops)) : time ([0-9.]+) seconds"
    ))
});
static SCORE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\[SCORE[^X\]]*\] Bandwidth ([0-9.]+) Gi?B/s : IOPS ([0-9.]+) (?i-u:kiops) ",
        r": TOTAL ([0-9.]+)"
    ))
});

pub fn recognises(text: &str) -> bool {
    lines(text).any(|line| PHASE.is_match(&line))
}

/// The lines that can matter, with single spaces.
fn lines(text: &str) -> impl Iterator<Item = String> {
    let wanted = |line: &&str| {
        ["[RESULT", "[  ", "[SCORE", "IO500 ", NOT_VALID].iter().any(|it| line.starts_with(it))
    };
    let spaced = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    text.lines().map(str::trim_start).filter(wanted).map(spaced)
}

pub fn read(text: &str) -> Result<Vec<Document>> {
    let (mut runs, mut run) = (Vec::new(), Run::new(""));
    for (count, line) in (1..).zip(lines(text)) {
        limits::check_rows(count)?;
        let mut begin = |run: &mut Run, version| {
            let earlier = std::mem::replace(run, Run::new(version));
            runs.extend(earlier.has_begun().then(|| earlier.finish()));
        };
        if let Some(version) = line.strip_prefix("IO500 version ") {
            begin(&mut run, version);
        } else if let Some(found) = PHASE.captures(&line) {
            let phase = Phase::of(found.extract().1, &line).with_context(|| damaged(&line))?;
            // The first versions print each line again at the end.
            if !run.is_scored && run.phases.contains(&phase) {
                continue;
            }
            if run.is_scored || run.phases.iter().any(|known| known.name == phase.name) {
                begin(&mut run, "");
            }
            ensure!(run.phases.len() < MOST_PHASES, "the IO500 summary has too many phases");
            run.phases.push(phase);
        } else if line.starts_with(NOT_VALID) {
            run.is_invalid = true;
        } else if let Some(found) = SCORE.captures(&line) {
            run.is_invalid |= is_invalid(&line);
            run.score(found.extract().1);
        } else {
            ensure!(!line.starts_with("[RESULT") || line.contains("nan"), damaged(&line));
        }
    }
    runs.push(run.finish());
    whole_runs(runs)
}

fn damaged(line: &str) -> String {
    format!("the IO500 summary is truncated or damaged at `{line}`")
}

fn is_invalid(line: &str) -> bool {
    line.to_ascii_uppercase().contains("INVALID")
}

#[derive(PartialEq)]
struct Phase {
    name: String,
    /// Of bytes or of operations.
    rate: f64,
    moves_data: bool,
    seconds: f64,
    is_invalid: bool,
}

impl Phase {
    fn of([name, rate, unit, seconds]: [&str; 4], line: &str) -> Option<Self> {
        let moves_data = unit.starts_with('G');
        Some(Self {
            name: name.replace('_', "-"),
            rate: figure(rate)? * if moves_data { GIB } else { 1000.0 },
            moves_data,
            seconds: figure(seconds)?,
            is_invalid: is_invalid(line),
        })
    }

    /// The time includes more than the work that was rated, so it gives no count.
    fn measurement(&self) -> Measurement {
        let mut it = Measurement::new(io500::NAME, &self.name, Params::new(), Target::default());
        it.seconds = self.seconds;
        match self.moves_data {
            true => it.bytes_per_second = Some(self.rate),
            false => it.ops_per_second = self.rate,
        }
        it
    }
}

struct Run {
    document: Document,
    phases: Vec<Phase>,
    is_scored: bool,
    is_invalid: bool,
}

impl Run {
    fn new(version: &str) -> Self {
        let version = version.trim_start_matches("io500-");
        Self {
            document: imported("io500", version),
            phases: Vec::new(),
            is_scored: false,
            is_invalid: false,
        }
    }

    fn has_begun(&self) -> bool {
        !self.phases.is_empty() || !self.document.run.version.is_empty()
    }

    fn score(&mut self, [bandwidth, metadata, total]: [&str; 3]) {
        let lead = if self.is_invalid { "IO500 calls its score invalid" } else { "IO500's score" };
        let note = format!(
            "{lead}: {total}, from {bandwidth} GiB/s and {metadata} kIOPS. These are geometric \
             means, which no phase ran at."
        );
        if !std::mem::replace(&mut self.is_scored, true) {
            self.document.warn("io500-score", note);
        }
    }

    fn finish(mut self) -> Result<Document> {
        self.phases.retain(|phase| phase.name != "timestamp");
        ensure!(!self.phases.is_empty(), "the IO500 summary is truncated: it has no phase");
        for phase in &self.phases {
            let measurement = phase.measurement();
            match phase.rate > 0.0 {
                true => self.document.measurements.push(measurement),
                false => self.document.skip(&measurement.title(), "IO500 gave it no rate", None),
            }
        }
        let invalid = self.phases.iter().filter(|it| it.is_invalid).map(|it| it.name.as_str());
        let invalid = invalid.collect::<Vec<_>>().join(", ");
        if !invalid.is_empty() {
            let note = format!(
                "IO500 marks these phases invalid, most often because they ran too briefly to \
                 get past the caches: {invalid}."
            );
            self.document.warn("io500-invalid", note);
        }
        if !self.is_scored {
            self.document.end_early(Status::Partial, "the IO500 summary stops before its score");
        }
        Ok(self.document)
    }
}
