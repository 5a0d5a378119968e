//! A card for each test of a comparison, with a bar for each side.

use maud::{Markup, html};

use super::bars::{self, Bar};
use super::svg::{MOST_SERIES, colour};
use crate::report::plain::capitalised;
use crate::report::sections::comparison::contest::{Contest, Outcome, Test};
use crate::report::sections::comparison::tables::{self, Layout};
use crate::results::names::tools;
use crate::results::{printable, units};

/// Those that decide the exit status come first, then the main phases, then the widest gaps.
/// Unlike sizes are left to the tables.
pub fn cards(contests: &[Contest], most: usize) -> Vec<Markup> {
    let names: Vec<_> =
        contests.iter().map(|it| tables::short_names(&it.sides, Layout::Full)).collect();
    let all = contests.iter().zip(&names);
    let all = all.flat_map(|(contest, sides)| contest.tests.iter().map(move |test| (test, sides)));
    let mut all: Vec<_> = all
        .filter(|(test, _)| test.has_like_sizes() && test.outcome() != Outcome::NotCompared)
        .collect();
    all.sort_by_cached_key(|(test, _)| {
        let is_regression = test.difference.is_some_and(|it| it.regression && it.ratio.is_some());
        (!is_regression, test.rank() == usize::MAX, test.margin().is_none(), test.rank())
    });
    all.into_iter().take(most).map(|(test, sides)| card(test, sides)).collect()
}

fn card(test: &Test, sides: &[String]) -> Markup {
    let (latencies, doubts) = (test.latencies(), test.doubts());
    let bar = |(index, (value, figure)): (usize, (f64, String))| {
        let side = test.entries[index].side;
        let latency = latencies.get(index).copied().flatten().map(|it| {
            format!(
                "latency: p50 {}, p99 {}",
                units::nanoseconds(it.p50),
                units::nanoseconds(it.p99)
            )
        });
        let doubt = if doubts[index] { " (not proven cold)" } else { "" };
        let name = format!("{}{doubt}", sides[side]);
        Bar { name, style: colour(side), value, figure, note: latency }
    };
    let mut bars: Vec<_> = test.figures().into_iter().enumerate().map(bar).collect();
    let left_out = bars.len().saturating_sub(MOST_SERIES);
    if left_out > 0 {
        bars.sort_by(|a, b| b.value.total_cmp(&a.value));
        if test.is_of_a_command() {
            bars.reverse();
        }
        bars.truncate(MOST_SERIES);
    }
    let title =
        if test.workload == tools::NAME { test.title.clone() } else { capitalised(&test.title) };
    let is_won = matches!(test.outcome(), Outcome::Won(_));
    html! {
        figure.card {
            figcaption { (printable(&title)) }
            (bars::draw(&bars))
            p.outcome.clear[is_won] {
                @let outcome = tables::outcome(test, sides);
                @if is_won { "Faster: " (printable(&outcome)) } @else { (capitalised(&outcome)) }
                @if left_out > 0 { "; " (left_out) " slower ones are not drawn" }
            }
        }
    }
}
