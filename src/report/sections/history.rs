//! Each measurement through a history of results.

use super::comparison;
use crate::report::blocks::{Block, Table, cell};
use crate::results::{Comparison, Difference, Document, History, Trend, units};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const LONGEST_SPARKLINE: usize = 20;
/// A sparkline spans at least this factor, so that noise does not look like a change.
const LEAST_SPAN: f64 = 1.4;

pub fn blocks(document: &Document) -> Vec<Block> {
    let Some((comparison, history)) = of(document) else { return Vec::new() };
    let mut blocks = tables(comparison, history, |_| true);
    if blocks.is_empty() {
        return blocks;
    }
    blocks.push(Block::Paragraph(format!(
        "Higher in a trend is faster. Speed is the end over the start, fitted to all {} results.",
        history.labels.len()
    )));
    blocks
}

/// Only the rows that are not plain noise.
pub fn changed(document: &Document) -> Vec<Block> {
    let is_changed = |it: &Difference| it.verdict.is_real() || it.ratio.is_none();
    of(document).map(|(all, history)| tables(all, history, is_changed)).unwrap_or_default()
}

/// For a history whose end is slower than its start, a sentence on the worst measurement.
pub fn regression(document: &Document) -> Option<String> {
    let (comparison, history) = of(document)?;
    let rows = comparison::groups(comparison).into_iter().flat_map(|(title, rows)| {
        let slower = rows.into_iter().filter(|(it, _)| it.regression);
        slower.filter_map(move |(it, name)| Some((it.ratio?, it, format!("{title} {name}"))))
    });
    let (ratio, worst, name) = rows.min_by(|a, b| a.0.total_cmp(&b.0))?;
    let trend = worst.trend.as_ref()?;
    let (longer, label) = (units::percent(1.0 / ratio - 1.0), changed_at(trend, history)?);
    let when = if trend.gradual {
        format!(
            "It slowed gradually, and passed {} at {label}",
            units::percent(comparison.fail_over)
        )
    } else {
        format!("It changed at {label}")
    };
    Some(format!("{name} takes {longer} longer at the end than at the start. {when}."))
}

pub fn of(document: &Document) -> Option<(&Comparison, &History)> {
    let comparison = document.comparison.as_ref()?;
    Some((comparison, comparison.history.as_ref()?))
}

/// Such as `at v2`; empty if it did not change.
pub fn when(trend: &Trend, history: &History) -> String {
    let lead = if trend.gradual { "gradually, by" } else { "at" };
    changed_at(trend, history).map(|it| format!("{lead} {it}")).unwrap_or_default()
}

fn changed_at(trend: &Trend, history: &History) -> Option<String> {
    Some(history.labels.get(usize::try_from(trend.changed_at?).ok()?)?.to_string())
}

fn tables(all: &Comparison, history: &History, shown: fn(&Difference) -> bool) -> Vec<Block> {
    let table = |(title, rows): (String, Vec<(&Difference, String)>)| {
        let mut table =
            Table::new([&format!("<{title}"), "<trend", "end", "speed", "<verdict", "<changed"]);
        for (difference, name) in rows.into_iter().filter(|(it, _)| shown(it)) {
            let trend = difference.trend.clone().unwrap_or_default();
            table.row([
                name,
                sparkline(&trend.speeds),
                cell(difference.new, |side| comparison::rate(difference, side)),
                cell(difference.ratio, comparison::times),
                comparison::verdict(difference).into(),
                when(&trend, history),
            ]);
        }
        (!table.rows.is_empty()).then(|| Block::Table(table.without_empty_columns()))
    };
    comparison::groups(all).into_iter().filter_map(table).collect()
}

/// A bar for each result, or for each few of a long history; `-` where there is none.
pub fn sparkline(speeds: &[Option<f64>]) -> String {
    let mean = |few: &[Option<f64>]| {
        let known: Vec<f64> = few.iter().flatten().map(|speed| speed.ln()).collect();
        Some(known.iter().sum::<f64>() / known.len() as f64).filter(|it| it.is_finite())
    };
    let each = speeds.len().div_ceil(LONGEST_SPARKLINE).max(1);
    let heights: Vec<_> = speeds.chunks(each).map(mean).collect();
    let known = || heights.iter().flatten().copied();
    let (low, high) = (known().fold(f64::MAX, f64::min), known().fold(f64::MIN, f64::max));
    let span = (high - low).max(LEAST_SPAN.ln());
    let bar = |height: f64| {
        let share = 0.5 + (height - low.midpoint(high)) / span;
        BARS[((share * BARS.len() as f64) as usize).min(BARS.len() - 1)]
    };
    heights.iter().map(|height| height.map_or('-', bar)).collect()
}

#[cfg(test)]
mod tests {
    use super::sparkline;

    #[test]
    fn a_step_fills_the_sparkline_and_noise_does_not() {
        assert_eq!(sparkline(&[Some(1.0), Some(1.0), None, Some(0.5)]), "██-▁");
        assert_eq!(sparkline(&[Some(1.0), Some(1.02), Some(0.99)]), "▄▅▄");
        assert_eq!(sparkline(&[Some(1.0); 1000]).chars().count(), 20);
    }
}
