//! What a comparison shows besides rates: tails, requests, findings and profiles.

use super::comparison::contest::are_like_sizes;
use super::comparison::tables::{Layout, short_names};
use super::comparison::{groups, is_gate, times};
use super::history;
use crate::report::blocks::{Block, Table, cell};
use crate::report::plain::capitalised;
use crate::results::{
    ByteString, CallsDifference, Change, Comparison, Cost, Difference, Document, Finding, History,
    ProfileDifference, Trend, units,
};

/// The calls or paths shown in one table.
const MOST_ROWS: usize = 8;
/// A change in less than this share of the calls and of the time is not worth a row.
const LEAST_SHARE: f64 = 0.02;

pub type Words = fn(f64) -> String;

/// A figure that is compared beside a measurement's rate.
struct Figure {
    title: &'static str,
    cost: fn(&Difference) -> Option<Cost>,
    trend: fn(&Difference) -> Option<&Trend>,
    words: Words,
}

const FIGURES: [Figure; 2] = [
    Figure {
        title: "p99 latency",
        cost: |it| it.p99,
        trend: |it| it.p99_trend.as_ref(),
        words: units::seconds,
    },
    Figure {
        title: "requests an operation",
        cost: |it| it.requests,
        trend: |_| None,
        words: units::significant,
    },
];

/// Only what changed, and the totals of each profile.
pub fn blocks(document: &Document) -> Vec<Block> {
    let Some(comparison) = &document.comparison else { return Vec::new() };
    let mut blocks = Vec::new();
    blocks.extend(comparison.new_findings.iter().map(|it| finding("New", it)));
    blocks.extend(comparison.gone_findings.iter().map(|it| finding("Gone", it)));
    let layout = if is_gate(document) { Layout::Gate } else { Layout::Brief };
    let sides = match comparison.history {
        Some(_) => vec!["start".into(), "end".into()],
        None => short_names(&[comparison.old.to_string(), comparison.new.to_string()], layout),
    };
    let last: &[&str] = match layout {
        Layout::Gate => &["growth", "<verdict", "<trend", "<changed"],
        _ => &["<lower"],
    };
    for figure in &FIGURES {
        // The space keeps a name that starts with `<` from being taken for an alignment.
        let titles =
            [format!("<{}", figure.title), format!(" {}", sides[0]), format!(" {}", sides[1])];
        let mut table = Table::new(titles.into_iter().chain(last.iter().map(|it| it.to_string())));
        for (name, cost, trend) in costs(comparison, figure).filter(|it| it.1.verdict.is_real()) {
            let [old, new] = [cost.old, cost.new].map(|it| cell(it, figure.words));
            let outcome = match (layout, growth(cost)) {
                (Layout::Gate, growth) => {
                    let course = trend.zip(comparison.history.as_ref()).map(course);
                    [[cell(growth, times), verdict([cost]).into()], course.unwrap_or_default()]
                        .concat()
                }
                (_, growth) => vec![lower(&sides, growth)],
            };
            table.row([vec![name, old, new], outcome].concat());
        }
        blocks
            .extend((!table.rows.is_empty()).then(|| Block::Table(table.without_empty_columns())));
    }
    let is_alone = comparison.profiles.len() == 1;
    let shown = comparison.profiles.iter().filter(|it| is_alone || it.total.has_changed());
    blocks.extend(shown.flat_map(|it| profile(it, &["old".into(), "new".into()], Layout::Gate)));
    blocks
}

/// A sentence on the figure, other than a rate, that regressed most.
pub fn regression(comparison: &Comparison) -> Option<String> {
    let mut all: Vec<(String, Cost, Words, String)> = Vec::new();
    for figure in &FIGURES {
        all.extend(costs(comparison, figure).map(|(name, cost, trend)| {
            let when = trend
                .zip(comparison.history.as_ref())
                .map(|(trend, all)| format!(" {}", history::when(trend, all)));
            (format!("{} of {name}", figure.title), cost, figure.words, when.unwrap_or_default())
        }));
    }
    for it in &comparison.profiles {
        let [calls, time] = totals(it);
        all.push((calls, it.total.calls, count, String::new()));
        all.push((time, it.total.seconds, units::seconds, String::new()));
    }
    let size = |cost: Cost| growth(cost).unwrap_or(f64::INFINITY);
    let regressions = all.into_iter().filter(|it| it.1.regression);
    let (name, cost, words, when) = regressions.max_by(|a, b| size(a.1).total_cmp(&size(b.1)))?;
    Some(format!("the {name} went from {} to {}{when}.", words(cost.old?), words(cost.new?)))
}

/// Of those at unlike sizes, only the ones that decide the exit status.
fn costs<'a>(
    comparison: &'a Comparison,
    &Figure { cost, trend, .. }: &Figure,
) -> impl Iterator<Item = (String, Cost, Option<&'a Trend>)> + use<'a> {
    groups(comparison).into_iter().flat_map(move |(title, rows)| {
        rows.into_iter().filter_map(move |(it, name)| {
            let is_alike = are_like_sizes([&it.params].into_iter().chain(&it.new_params));
            let name =
                format!("{title} {name}{}", if is_alike { "" } else { " (at unlike sizes)" });
            Some((name, cost(it).filter(|cost| is_alike || cost.regression)?, trend(it)))
        })
    })
}

/// A sparkline that rises with the cost, and where that changed.
fn course((trend, history): (&Trend, &History)) -> [String; 2] {
    let costs: Vec<_> = trend.speeds.iter().map(|speed| speed.map(f64::recip)).collect();
    [history::sparkline(&costs), history::when(trend, history)]
}

/// Such as `xfs by 2.34x`.
fn lower(sides: &[String], growth: Option<f64>) -> String {
    match growth {
        Some(0.0) => sides[1].clone(),
        Some(growth @ ..1.0) => format!("{} by {}", sides[1], units::times(growth.recip())),
        Some(growth) => format!("{} by {}", sides[0], units::times(growth)),
        None => sides[0].clone(),
    }
}

fn finding(lead: &str, finding: &Finding) -> Block {
    Block::Paragraph(format!("{lead} finding, {}: {}", finding.id, finding.summary))
}

/// The tables of what changed in it.
pub fn profile(profile: &ProfileDifference, sides: &[String], layout: Layout) -> Vec<Block> {
    let share = |part: Cost, whole: Cost| {
        let moved = (part.new.unwrap_or(0.0) - part.old.unwrap_or(0.0)).abs();
        moved / whole.new.unwrap_or(0.0).max(whole.old.unwrap_or(0.0))
    };
    let matters = |it: &CallsDifference| {
        // A path that only one side lists has no verdict, but may be all of the change.
        let is_on_one_side = it.calls.old.is_none() != it.calls.new.is_none();
        let most =
            share(it.calls, profile.total.calls).max(share(it.seconds, profile.total.seconds));
        (it.has_changed() || is_on_one_side && profile.total.has_changed()) && most >= LEAST_SHARE
    };
    let columns = [
        format!("calls {}", sides[0]),
        format!(" {}", sides[1]),
        format!("time {}", sides[0]),
        format!(" {}", sides[1]),
        if layout == Layout::Gate { "<verdict" } else { "<lower" }.into(),
    ];
    let outcome = |it: &CallsDifference| match layout {
        Layout::Gate => verdict([it.seconds, it.calls]).into(),
        _ if it.seconds.verdict.is_real() => lower(sides, growth(it.seconds)) + " in time",
        _ if it.calls.verdict.is_real() => lower(sides, growth(it.calls)) + " in calls",
        _ => String::new(),
    };
    let table =
        |title: &str, rows: Vec<(String, CallsDifference)>, total: Option<CallsDifference>| {
            let mut table = Table::new([title.into()].into_iter().chain(columns.clone()));
            let rows = rows.into_iter().filter(|(_, it)| matters(it)).take(MOST_ROWS);
            for (name, it) in total.map(|it| ("all".into(), it)).into_iter().chain(rows) {
                let calls = [it.calls.old, it.calls.new].map(|it| cell(it, count));
                let seconds = [it.seconds.old, it.seconds.new].map(|it| cell(it, units::seconds));
                table.row([name].into_iter().chain(calls).chain(seconds).chain([outcome(&it)]));
            }
            (!table.rows.is_empty()).then(|| Block::Table(table.without_empty_columns()))
        };
    let by_path = |rows: &[(ByteString, CallsDifference)]| {
        rows.iter().map(|(path, it)| (path.to_string(), *it)).collect()
    };
    let (of_calls, of_requests) = match profile.of_snapshots {
        true => (None, Some(profile.total)),
        false => (Some(profile.total), None),
    };
    let all = [
        Some(Block::Heading(capitalised(&totals(profile)[0]))),
        table("<call", profile.syscalls.clone(), of_calls),
        table("<request", profile.requests.clone(), of_requests),
        table("<directory", by_path(&profile.directories), None),
        table("<file", by_path(&profile.files), None),
    ];
    all.into_iter().flatten().collect()
}

/// What its total counts, and what it times.
fn totals(profile: &ProfileDifference) -> [String; 2] {
    if profile.of_snapshots {
        return ["NFS requests".into(), "time of NFS requests".into()];
    }
    let program = Some(profile.program.to_string()).filter(|it| !it.is_empty());
    let program = program.unwrap_or("the command".into());
    ["calls", "time"].map(|what| format!("filesystem {what} of {program}"))
}

pub fn count(calls: f64) -> String {
    units::count(calls.round() as u64)
}

fn growth(cost: Cost) -> Option<f64> {
    Some(cost.new? / cost.old?).filter(|it| it.is_finite())
}

/// The gravest of the verdicts on one row.
fn verdict<const N: usize>(costs: [Cost; N]) -> &'static str {
    let any = |verdict| costs.iter().any(|it| it.verdict == verdict);
    match costs[N - 1] {
        _ if costs.iter().any(|it| it.regression) => "GREW",
        _ if any(Change::Slower) => "grew",
        _ if any(Change::Faster) => "shrank",
        Cost { old: None, .. } => "only new",
        Cost { new: None, .. } => "only old",
        _ => "can't tell",
    }
}
