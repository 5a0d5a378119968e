//! Rates at a glance: within one result, and old against new.

use maud::Markup;

use super::headed;
use crate::report::html::svg::{Axis, Row, Rows, Unit, colour};
use crate::report::labels::{Subject, byte_rate};
use crate::report::plain::{self, topic};
use crate::report::sections::comparison::contest::{Contest, Test};
use crate::report::sections::comparison::verdict;
use crate::results::names::{dirops, meta};
use crate::results::{Cache, Change, Document, Measurement, grouped};

pub const GUIDE: &str =
    "Further right is faster. The large dot is the figure reported, and the rings are its repeats.";
pub const COMPARISON_GUIDE: &str = "Right of the dashed line, the new side is faster. A \
    difference is real only if its whole interval is on one side.";

/// An interval is drawn no further than this ratio, either way.
const WIDEST: f64 = 1e4;
const ROWS_IN_A_CHART: usize = 14;
/// A sweep of sizes or workers is better seen as lines, in sections of their own.
const SWEPT: [&str; 2] = [meta::NAME, dirops::NAME];

/// For the workloads that have no chart of their own.
pub fn by_workload(subject: &Subject, lead: &str) -> Vec<Markup> {
    let others = subject.measurements.iter().filter(|m| !SWEPT.contains(&m.workload.as_str()));
    let alike = grouped(others.copied(), |m| (&m.workload, byte_rate(m).is_some())).into_iter();
    let several = alike.filter(|(_, measurements)| measurements.len() > 1);
    several.flat_map(|((workload, _), all)| of(&headed(lead, topic(workload)), &all)).collect()
}

/// In bytes if all of them are judged by their bytes.
pub fn of(title: &str, all: &[&Measurement]) -> Vec<Markup> {
    let in_bytes = all.iter().all(|measurement| byte_rate(measurement).is_some());
    let names = plain::titles(all.iter().copied());
    let rows = all.iter().zip(names).map(|(it, name)| row(it, name, in_bytes)).collect();
    let (height, unit) = axis_of(in_bytes);
    in_pages(title, Axis::logarithmic(height, unit), None, rows)
}

pub fn comparison(document: &Document, lead: &str) -> Vec<Markup> {
    let Some(contest) = Contest::of_two(document) else { return Vec::new() };
    let row = |test: &&Test| {
        let difference = test.difference?;
        let style = match difference.verdict {
            Change::Slower => "bad",
            Change::Faster => "good",
            _ => "quiet",
        };
        let (name, note) = (test.title.clone(), verdict(difference).into());
        let range = difference.ratio_low.zip(difference.ratio_high);
        let range = range.map(|(low, high)| (low.max(WIDEST.recip()), high.min(WIDEST)));
        Some(Row { name, style, value: difference.ratio?, note, range, ..Row::default() })
    };
    let axis = Axis::logarithmic("new rate over old", Unit::Times);
    let chart = |(workload, tests): (&str, Vec<&Test>)| {
        in_pages(
            &headed(lead, topic(workload)),
            axis,
            Some(1.0),
            tests.iter().filter_map(row).collect(),
        )
    };
    let alike = contest.tests.iter().filter(|test| test.has_like_sizes());
    grouped(alike, |test| test.workload).into_iter().flat_map(chart).collect()
}

fn in_pages(title: &str, axis: Axis, mark: Option<f64>, rows: Vec<Row>) -> Vec<Markup> {
    let pages = rows.len().div_ceil(ROWS_IN_A_CHART);
    let (each, mut rows) = (rows.len().div_ceil(pages.max(1)), rows.into_iter());
    let page = |_| {
        Rows { mark, ..Rows::new(title.into(), axis, rows.by_ref().take(each).collect()) }.draw()
    };
    (0..pages).filter_map(page).collect()
}

fn axis_of(in_bytes: bool) -> (&'static str, Unit) {
    if in_bytes { ("throughput", Unit::ByteRate) } else { ("operations a second", Unit::Rate) }
}

fn row(measurement: &Measurement, name: String, in_bytes: bool) -> Row {
    let value = byte_rate(measurement).filter(|_| in_bytes).unwrap_or(measurement.ops_per_second);
    let scaled = |ops_per_second: f64| ops_per_second * value / measurement.ops_per_second;
    let repeats = measurement.samples.iter().filter(|_| measurement.samples.len() > 1);
    Row {
        name,
        style: colour(0),
        value,
        note: if measurement.cache == Cache::Unverified { "" } else { measurement.cache.word() }
            .into(),
        range: measurement
            .spread
            .map(|s| (scaled(s.min_ops_per_second), scaled(s.max_ops_per_second))),
        repeats: repeats.map(|sample| scaled(sample.ops_per_second())).collect(),
    }
}
