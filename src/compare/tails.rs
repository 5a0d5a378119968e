//! The 99th percentile. Its inverse is a rate like any other, and is judged by the same means.

use super::matching::Match;
use super::noise::TAILS;
use super::{Design, judge};
use crate::results::{Change, ComparedRate, Cost, Measurement, Sample, Trend};

/// With fewer operations, the 99th percentile is just the slowest one.
const FEWEST_OPERATIONS: u64 = 100;
/// An interrupt or a cold processor cache moves a tail this far, in seconds.
const LEAST_CHANGE: f64 = 20e-6;

/// One for each match; `None` where a side has no latencies.
pub fn costs(
    matches: &[Match],
    design: Design,
    fail_over: f64,
) -> Vec<Option<(Cost, Option<Trend>)>> {
    let of_side = |runs: &Vec<&Measurement>| Vec::from_iter(runs.iter().copied().filter_map(tail));
    let tails: Vec<Vec<_>> =
        matches.iter().map(|it| it.sides.iter().map(of_side).collect()).collect();
    let (places, of_tails): (Vec<usize>, Vec<Match>) = (tails.iter().enumerate())
        .map(|(at, sides)| (at, sides.iter().map(Vec::from_iter).collect()))
        .map(|(at, sides)| (at, Match { target_index: None, sides }))
        .filter(|(_, it)| !it.old_runs().is_empty() && !it.new_runs().is_empty())
        .unzip();
    let mut costs = vec![None; matches.len()];
    for (at, judged) in places.into_iter().zip(judge(&of_tails, design, &TAILS, fail_over)) {
        let mut runs = matches[at].old_runs().iter().chain(matches[at].new_runs());
        // An import may give percentiles without the count behind them.
        let has_enough = runs.all(|it| !(1..FEWEST_OPERATIONS).contains(&it.ops));
        let seconds = |side: Option<ComparedRate>| Some(1.0 / side?.ops_per_second);
        let (old, new) = (seconds(judged.old), seconds(judged.new));
        let counts = has_enough && old.zip(new).is_some_and(|(a, b)| (a - b).abs() >= LEAST_CHANGE);
        let verdict = if counts { judged.verdict } else { Change::Inconclusive };
        let cost = Cost { old, new, verdict, regression: counts && judged.regression };
        costs[at] = Some((cost, judged.trend.filter(|_| verdict.is_real())));
    }
    costs
}

/// A measurement of one operation that takes as long as the 99th percentile.
fn tail(measurement: &Measurement) -> Option<Measurement> {
    let planned = measurement.samples.iter().filter(|it| !it.incidental);
    let histograms = planned.filter_map(|it| it.histogram.as_ref());
    let mut each: Vec<u64> = histograms.filter_map(|it| it.quantile(0.99)).collect();
    if each.is_empty() {
        each.push(measurement.latency_ns?.p99);
    }
    let mut tail = Measurement::default();
    for nanoseconds in each {
        tail.add(Sample { ops: 1, seconds: nanoseconds as f64 / 1e9, ..Sample::default() });
    }
    // The time that the slowest hundredth took, of which one hiccup may be all.
    tail.seconds *= (measurement.ops as f64 / 100.0).max(1.0);
    (tail.cpu_percent, tail.context_switches) =
        (measurement.cpu_percent, measurement.context_switches);
    (tail.ops_per_second > 0.0).then_some(tail)
}
