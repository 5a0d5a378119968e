//! Old against new, or a history. Pure: match the measurements, estimate each ratio, and judge
//! them together. Rates, tails, requests and profiles each have a share of the 5% of false alarms.

mod caveats;
mod counts;
mod findings;
mod gap;
mod history;
mod imports;
mod matching;
mod noise;
mod profiles;
mod shape;
mod tails;
#[cfg(test)]
mod tests;

use crate::results::statistics::{is_rate, median};
use crate::results::{
    ByteString, Change, ComparedRate, Comparison, Difference, Document, History, Measurement,
    Status, Trend, Warning,
};
pub(crate) use caveats::more_samples;
use matching::Match;
pub(crate) use matching::key_among;
use noise::{Estimate, Family, RATES};
pub(crate) use profiles::differences as profile_differences;

/// One file of results: a run, or several runs of the same plan.
#[derive(Clone)]
pub(crate) struct Side {
    pub name: ByteString,
    pub runs: Vec<Document>,
}

/// How the sides of a [`Match`] were measured.
#[derive(Clone, Copy)]
enum Design<'a> {
    /// In turns, within one run.
    Paired,
    /// In separate runs: two sides, or a history.
    Apart(&'a [Side]),
    /// Two separate runs, whose processors may differ in speed by this margin.
    Two(f64),
}

/// Compares separate runs: two sides, or a history of more. `fail_over` is a fraction, such as 0.1.
pub(crate) fn compare(mut sides: Vec<Side>, fail_over: f64) -> Document {
    let mut document = Document::begin("compare");
    if sides.len() > 2 {
        document.warnings = history::leave_out_unfinished(&mut sides);
    }
    imports::make_alike(&mut sides);
    let [old, .., new] = &sides[..] else { return document };
    let (matches, design) = (matching::of_sides(&sides), Design::Apart(&sides));
    let mut comparison = Comparison {
        old: old.name.clone(),
        new: new.name.clone(),
        history: (sides.len() > 2)
            .then(|| History { labels: sides.iter().map(|it| it.name.clone()).collect() }),
        ..judge_all(&matches, design, fail_over)
    };
    if old.is_finished() && new.is_finished() {
        comparison.profiles = profile_differences(&old.runs, &new.runs, fail_over);
        comparison.new_findings = findings::only_in(new, old);
        comparison.gone_findings = findings::only_in(old, new);
    }
    document.warnings.extend(caveats::about_sides(old, new));
    document.warnings.extend(caveats::about_measurements(&matches, &comparison, &sides));
    document.comparison = Some(comparison);
    document
}

/// Compares two targets of one run, whose samples were taken in turns and pair up by index.
///
/// What only one of them can do, as a cold read on tmpfs, is left out: the run lists it as
/// skipped. The warnings belong in the document, beside the comparison.
pub(crate) fn compare_paired(
    [old, new]: [ByteString; 2],
    sides: [&[Measurement]; 2],
    fail_over: f64,
) -> (Comparison, Vec<Warning>) {
    let sides = sides.map(|side| side.iter().map(|measurement| (None, measurement)).collect());
    let mut matches = matching::match_up(&sides, matching::id);
    matches.retain(|found| found.sides.iter().all(|runs| !runs.is_empty()));
    let comparison =
        Comparison { old, new, paired: true, ..judge_all(&matches, Design::Paired, fail_over) };
    let warnings = caveats::about_measurements(&matches, &comparison, &[]);
    (comparison, warnings)
}

/// Judges each pair, the first as the old side. Their intervals hold together.
pub(crate) fn judge_pairs(
    pairs: &[[(&Document, &Measurement); 2]],
    took_turns: bool,
) -> Vec<Difference> {
    let matches = pairs.iter().map(|pair| Match {
        target_index: None,
        sides: pair.iter().map(|(_, measurement)| vec![*measurement]).collect(),
    });
    let margins = pairs.iter().map(|[old, new]| noise::processor_margin([old.0], [new.0]));
    let design = if took_turns { Design::Paired } else { Design::Two(margins.fold(0.0, f64::max)) };
    judge_all(&matches.collect::<Vec<_>>(), design, f64::INFINITY).differences
}

impl Side {
    fn is_finished(&self) -> bool {
        self.runs.iter().all(|run| run.status == Status::Complete)
    }
}

fn judge_all(matches: &[Match], design: Design, fail_over: f64) -> Comparison {
    let mut differences = judge(matches, design, &RATES, fail_over);
    let tails = tails::costs(matches, design, fail_over);
    let requests = counts::requests(matches, fail_over);
    for (difference, (p99, requests)) in differences.iter_mut().zip(tails.into_iter().zip(requests))
    {
        if difference.ratio.is_some() {
            let (p99, trend) = p99.unzip();
            (difference.p99, difference.p99_trend) = (p99, trend.flatten());
            difference.requests = requests;
        }
    }
    Comparison { confidence: RATES.confidence, fail_over, differences, ..Comparison::default() }
}

impl Design<'_> {
    /// `None` if a side did no work, or did not finish.
    fn estimate(self, found: &Match, fail_over: f64) -> Option<(Estimate, Option<Course>)> {
        let (old, new) = (found.old_runs(), found.new_runs());
        match self {
            Self::Paired => Some((Estimate::of_pairs(old.first()?, new.first()?)?, None)),
            Self::Two(processor) => Some((Estimate::of_runs(old, new, processor)?, None)),
            Self::Apart(sides) if !sides.iter().all(Side::is_finished) => None,
            Self::Apart(sides) => {
                let fitted = history::estimate(found, sides, fail_over);
                fitted.map(|(estimate, course)| (estimate, Some(course))).or_else(|| {
                    let processor = noise::processor_margin(&sides[0].runs, &sides.last()?.runs);
                    Self::Two(processor).estimate(found, fail_over)
                })
            }
        }
    }
}

/// How a measurement went through a history.
struct Course {
    /// Its fitted rate at the start.
    start: f64,
    changed_at: usize,
    gradual: bool,
}

fn judge(matches: &[Match], design: Design, family: &Family, fail_over: f64) -> Vec<Difference> {
    let (estimates, courses): (Vec<_>, Vec<_>) =
        matches.iter().map(|found| design.estimate(found, fail_over).unzip()).unzip();
    let intervals = noise::intervals(&estimates, family);
    let mut differences = Vec::new();
    for (index, found) in matches.iter().enumerate() {
        let (old, new) = (found.old_runs(), found.new_runs());
        let (estimate, course) =
            (&estimates[index], courses[index].as_ref().and_then(Option::as_ref));
        let verdict = match intervals[index] {
            _ if new.is_empty() => Change::Missing,
            _ if old.is_empty() => Change::Added,
            _ if estimate.is_none() => Change::Failed,
            Some(interval) if interval.low > 1.0 => Change::Faster,
            Some(interval) if interval.high < 1.0 => Change::Slower,
            _ => gap::verdict(old, new).unwrap_or(Change::Inconclusive),
        };
        // An interval that the gap has overruled would only contradict the verdict.
        let interval = intervals[index]
            .filter(|it| verdict == Change::Inconclusive || !(it.low..=it.high).contains(&1.0));
        let ratio = estimate.as_ref().map(|estimate| estimate.ratio);
        let fit = course.zip(ratio).filter(|_| verdict.is_real());
        let (start, end) = fit.map(|(it, ratio)| (it.start, it.start * ratio)).unzip();
        let measurement = found.any();
        differences.push(Difference {
            id: matching::id(measurement),
            workload: measurement.workload.clone(),
            phase: measurement.phase.clone(),
            params: measurement.params.clone(),
            new_params: new
                .first()
                .map(|it| it.params.clone())
                .filter(|it| *it != measurement.params),
            target_index: found.target_index,
            old: rate(old, start),
            new: rate(new, end),
            ratio,
            ratio_low: interval.map(|interval| interval.low),
            ratio_high: interval.map(|interval| interval.high),
            verdict,
            regression: verdict == Change::Slower
                && ratio.is_some_and(|ratio| 1.0 / ratio > 1.0 + fail_over),
            trend: (found.sides.len() > 2).then(|| trend(found, verdict, course)),
            ..Difference::default()
        });
    }
    differences
}

fn trend(found: &Match, verdict: Change, course: Option<&Course>) -> Trend {
    let rates: Vec<_> = found.sides.iter().map(|runs| Some(noise::centre(runs)?.0)).collect();
    let start = course.map(|it| it.start).or(rates.iter().find_map(|it| *it));
    let changed_at = course.map_or(found.sides.len() - 1, |it| it.changed_at);
    Trend {
        speeds: rates.into_iter().map(|rate| Some(rate? / start?)).collect(),
        changed_at: verdict.is_real().then_some(changed_at as u64),
        gradual: verdict.is_real() && course.is_some_and(|it| it.gradual),
    }
}

/// A history that changed starts and ends at a fitted `level`, which no one result's luck decides.
fn rate(runs: &[&Measurement], level: Option<f64>) -> Option<ComparedRate> {
    let middle = |figure: fn(&Measurement) -> Option<f64>| {
        median(&Vec::from_iter(runs.iter().filter_map(|run| figure(run))))
    };
    let own = middle(|run| Some(run.rate())).filter(|rate| is_rate(*rate))?;
    let scale = level.map_or(1.0, |level| level / own);
    let mut latencies: Vec<_> = runs.iter().filter_map(|run| run.latency_ns).collect();
    latencies.sort_by_key(|latency| latency.p99);
    Some(ComparedRate {
        ops_per_second: scale * middle(|run| Some(run.ops_per_second))?,
        bytes_per_second: middle(|run| run.bytes_per_second).map(|bytes| scale * bytes),
        latency_ns: latencies.get(latencies.len() / 2).copied(),
        runs: runs.len() as u64,
    })
}
