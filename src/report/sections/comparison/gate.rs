//! Old against new, in the words that go with the exit status.

use crate::report::blocks::cell;
use crate::report::labels;
use crate::report::sections::{changes, history};
use crate::results::{Change, ComparedRate, Comparison, Difference, Document, grouped, units};

pub struct Outcome {
    pub has_passed: bool,
    pub sentence: String,
    /// How many measurements got each verdict.
    pub counts: Option<String>,
}

pub fn outcome(document: &Document) -> Option<Outcome> {
    let comparison = document.comparison.as_ref()?;
    let regression = (history::regression(document))
        .or_else(|| worst_rate(comparison))
        .or_else(|| changes::regression(comparison));
    let sentence = match regression {
        Some(regression) => format!("REGRESSION: {regression}"),
        None if comparison.lacks_samples() => "NOT JUDGED: there are too few samples.".into(),
        None if !comparison.is_complete() => "INCOMPLETE: not everything could be compared.".into(),
        None => format!("No regression of over {} is shown.", units::percent(comparison.fail_over)),
    };
    let has_passed = comparison.is_complete() && !comparison.has_regression();
    Some(Outcome { has_passed, sentence, counts: counts(comparison) })
}

impl Outcome {
    pub fn in_full(&self) -> String {
        self.counts.iter().fold(self.sentence.clone(), |sentence, counts| sentence + " " + counts)
    }
}

fn worst_rate(comparison: &Comparison) -> Option<String> {
    let regressions = groups(comparison).into_iter().flat_map(|(title, rows)| {
        let rows = rows.into_iter().filter(|(difference, _)| difference.regression);
        rows.filter_map(move |(it, name)| Some((it.ratio?, format!("{title} {name}"))))
    });
    let (ratio, name) = regressions.min_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(match ratio.recip() {
        longer @ 3.0.. => format!("{name} takes {} as long.", units::times(longer)),
        longer => format!("{name} takes {} longer.", units::percent(longer - 1.0)),
    })
}

fn counts(comparison: &Comparison) -> Option<String> {
    let kinds = [
        (Change::Slower, "slower"),
        (Change::Faster, "faster"),
        (Change::Inconclusive, "can't tell"),
        (Change::Missing, "missing"),
        (Change::Failed, "failed"),
        (Change::Added, "only in new"),
    ];
    let counts = kinds.map(|(kind, word)| (comparison.count(kind), word));
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(count, word)| format!("{count} {word}")).collect();
    (!counts.is_empty()).then(|| format!("In all: {}.", counts.join(", ")))
}

/// The rows of each workload on each directory, with a title for the group and a name for each.
pub fn groups(comparison: &Comparison) -> Vec<(String, Vec<(&Difference, String)>)> {
    let title = |difference: &&Difference| difference.workload.clone() + &difference.place();
    let mut groups = Vec::new();
    for (title, rows) in grouped(&comparison.differences, title) {
        let names = labels::distinct(rows.iter().map(|row| (row.phase.clone(), &row.params)));
        groups.push((title, rows.into_iter().zip(names).collect()));
    }
    groups
}

pub fn verdict(difference: &Difference) -> &'static str {
    match difference.verdict {
        Change::Slower if difference.regression => "SLOWER",
        Change::Slower => "slower",
        Change::Faster => "faster",
        Change::Inconclusive | Change::Unknown(_) => "can't tell",
        Change::Missing => "MISSING",
        Change::Added => "only new",
        Change::Failed => "FAILED",
    }
}

/// The speed, its interval and the verdict.
pub fn cells(difference: &Difference) -> [String; 3] {
    let interval = difference.ratio_low.zip(difference.ratio_high);
    [
        cell(difference.ratio, times),
        cell(interval, |(low, high)| match (low >= 0.001, high < 1e4) {
            (true, true) => format!("{}-{}", plain(low), plain(high)),
            (true, false) => format!("over {}", plain(low)),
            (false, true) => format!("under {}", plain(high)),
            (false, false) => "any".into(),
        }),
        verdict(difference).into(),
    ]
}

pub fn rate(difference: &Difference, side: ComparedRate) -> String {
    let all_in_bytes =
        [difference.old, difference.new].iter().flatten().all(|it| it.bytes_per_second.is_some());
    let streams = all_in_bytes && labels::streams(&difference.workload, &difference.phase);
    let bytes = side.bytes_per_second.filter(|_| streams);
    bytes.map_or_else(|| units::rate(side.ops_per_second), units::byte_rate)
}

pub fn times(ratio: f64) -> String {
    format!("{}x", plain(ratio))
}

/// Two decimals are enough near 1, and keep the table narrow.
fn plain(ratio: f64) -> String {
    match ratio {
        0.095..1.0 => format!("{ratio:.2}"),
        0.001..0.095 => format!("{ratio:.3}"),
        1.0..1e4 => units::significant(ratio),
        _ => format!("{ratio:.0e}"),
    }
}
