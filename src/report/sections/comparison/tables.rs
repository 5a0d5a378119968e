//! A contest's figures: a column for each side, and a row for each side where sizes differ.

use std::mem::take;

use unicode_width::UnicodeWidthStr;

use super::contest::{Contest, Outcome, Test};
use super::gate;
use crate::report::blocks::{ABSENT, Block, Table, cell};
use crate::report::plain::listed;
use crate::report::sections::measurements::cells::NOT_PROVEN_COLD;
use crate::results::{Latency, Measurement, grouped, unique, units};

/// More sides than this go down the page.
const MOST_COLUMNS: usize = 6;
const LONGEST_TITLE: usize = 12;
const PERCENTILES: [(&str, Percentile); 2] = [("p50", |it| it.p50), ("p99", |it| it.p99)];

type Percentile = fn(Latency) -> u64;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Rates, and who wins.
    Brief,
    /// With the spread of each.
    Full,
    /// Old and new, with the interval and verdict that decide the exit status.
    Gate,
}

pub fn blocks<'a>(
    contest: &'a Contest,
    tests: impl IntoIterator<Item = &'a Test<'a>>,
    layout: Layout,
) -> Vec<Block> {
    let tables = Tables { sides: short_names(&contest.sides, layout), layout };
    let tests: Vec<_> = tests.into_iter().collect();
    let (alike, unlike): (Vec<&Test>, Vec<&Test>) =
        tests.iter().partition(|it| it.has_like_sizes());
    let mut blocks = Vec::new();
    for (group, tests) in grouped(alike, |test| &test.group) {
        let draw = if contest.sides.len() > MOST_COLUMNS { Tables::down } else { Tables::across };
        blocks.push(Block::Table(draw(&tables, group, &tests)));
    }
    if !unlike.is_empty() {
        blocks
            .push(Block::Paragraph("These ended at unlike sizes, so each has its own row.".into()));
        for (group, tests) in grouped(unlike, |test| &test.group) {
            blocks.push(Block::Table(tables.down(group, &tests)));
        }
    }
    if tests.iter().any(|test| test.doubts().contains(&true)) {
        blocks.push(Block::Paragraph(NOT_PROVEN_COLD.into()));
    }
    blocks
}

/// Long paths go by their last parts, if those differ.
pub fn short_names(sides: &[String], layout: Layout) -> Vec<String> {
    let is_long = |name: &String| name.width() > LONGEST_TITLE;
    let last_part = |name: &String| match name.trim_end_matches('/').rsplit_once('/') {
        Some((_, last)) if is_long(name) && last.len() + 4 < name.len() => format!(".../{last}"),
        _ => name.clone(),
    };
    let names: Vec<_> = sides.iter().map(last_part).collect();
    let all_differ = unique(&names).len() == names.len();
    match layout {
        Layout::Gate if !all_differ || names.iter().any(is_long) => {
            vec!["old".into(), "new".into()]
        }
        _ if all_differ => names,
        _ => sides.to_vec(),
    }
}

/// Such as `xfs by 2.34x`.
pub fn outcome(test: &Test, sides: &[String]) -> String {
    match (test.outcome(), test.margin()) {
        (Outcome::Won(leaders) | Outcome::WonAtLargerSize(leaders), Some(margin)) => {
            let names: Vec<_> = leaders.iter().map(|side| &sides[*side]).collect();
            format!("{} by {}", listed(&names, 2), units::times(margin))
        }
        (Outcome::Noise, _) => "within noise".into(),
        (Outcome::NotCompared, _) => "not compared".into(),
        _ => "can't tell".into(),
    }
}

struct Tables {
    sides: Vec<String>,
    layout: Layout,
}

impl Tables {
    fn across(&self, group: &str, tests: &[&Test]) -> Table {
        // The space keeps a name that starts with `<` from being taken for an alignment.
        let sides = self.sides.iter().map(|name| format!(" {name}"));
        let titles = [format!("<{group}")].into_iter().chain(sides).chain(self.verdict_titles());
        let mut table = Table::new(titles);
        for test in tests {
            let by_side = |cells: Vec<String>| {
                let mut row = vec![ABSENT.to_owned(); self.sides.len()];
                test.entries.iter().zip(cells).for_each(|(entry, cell)| row[entry.side] = cell);
                row
            };
            table.row(
                [vec![test.name.clone()], by_side(self.rates(test)), self.verdict(test)].concat(),
            );
            for (name, cells) in latencies(test) {
                table.row([vec![name], by_side(cells)].concat());
            }
        }
        table.without_empty_columns()
    }

    fn down(&self, group: &str, tests: &[&Test]) -> Table {
        let mut table =
            Table::new([&format!("<{group}"), "<on", "size", "figure", self.verdict_title()]);
        for test in tests {
            let rates = (test.name.clone(), self.rates(test));
            let mut verdict = self.verdict(test).pop().unwrap_or_default();
            for (mut name, figures) in [rates].into_iter().chain(latencies(test)) {
                let has_like_sizes = test.has_like_sizes();
                for (entry, figure) in test.entries.iter().zip(figures) {
                    let size = if has_like_sizes { String::new() } else { entry.size_in_words() };
                    let side = self.sides[entry.side].clone();
                    table.row([take(&mut name), side, size, figure, take(&mut verdict)]);
                }
            }
        }
        table.without_empty_columns()
    }

    fn rates(&self, test: &Test) -> Vec<String> {
        let cells = test.entries.iter().zip(test.figures()).zip(test.doubts());
        let cells = cells.map(|((entry, (_, rate)), is_in_doubt)| {
            let spread = entry.measurement.filter(|_| self.layout == Layout::Full).and_then(spread);
            format!("{}{rate}{}", if is_in_doubt { "*" } else { "" }, spread.unwrap_or_default())
        });
        cells.collect()
    }

    fn verdict_titles(&self) -> Vec<String> {
        let more: &[&str] = if self.layout == Layout::Gate { &["speed", "interval"] } else { &[] };
        more.iter().chain(&[self.verdict_title()]).map(ToString::to_string).collect()
    }

    fn verdict_title(&self) -> &'static str {
        if self.layout == Layout::Gate { "<verdict" } else { "<faster" }
    }

    fn verdict(&self, test: &Test) -> Vec<String> {
        match test.difference.filter(|_| self.layout == Layout::Gate) {
            Some(difference) => gate::cells(difference).into(),
            None => vec![outcome(test, &self.sides)],
        }
    }
}

fn spread(measurement: &Measurement) -> Option<String> {
    let spread = format!(" ±{}", units::percent(measurement.spread?.relative));
    // Some imports have a spread, and not the repeats behind it.
    Some(match measurement.samples.len() {
        0 | 1 => spread,
        repeats => format!("{spread} n={repeats}"),
    })
}

fn latencies(test: &Test) -> Vec<(String, Vec<String>)> {
    let all = test.latencies();
    let at = |(name, of): (_, Percentile)| {
        (
            format!("  latency {name}"),
            all.iter().map(|it| cell(it.map(of), units::nanoseconds)).collect(),
        )
    };
    PERCENTILES.into_iter().filter(|_| !all.is_empty()).map(at).collect()
}
