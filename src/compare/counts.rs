//! Counts of requests and calls. They hardly depend on the machine's speed, so one run a side
//! can show a change that no time could.

use super::matching::Match;
use crate::results::statistics::{Uncertainty, median, normal_margin};
use crate::results::{Change, Cost, Filesystem, Measurement};

/// The chance that all the verdicts on one kind of count hold at once.
const CONFIDENCE: f64 = 0.99;
/// What timers and expiring caches add to a count, as a standard deviation.
const DRIFT: f64 = 0.03;

/// Some events, among the operations that they are counted for.
#[derive(Clone, Copy)]
pub struct Count {
    pub events: f64,
    pub per: f64,
}

/// Judges each side's samples, as one of `tested` counts.
pub fn judge(old: &[Count], new: &[Count], tested: usize, fail_over: f64) -> Cost {
    let typical = |side: &[Count], extra: f64| -> Vec<f64> {
        side.iter().map(|it| (it.events + extra) / it.per).collect()
    };
    // Half an event, so that none has a logarithm too.
    let padded = [typical(old, 0.5), typical(new, 0.5)];
    let growth = median(&padded[1]).zip(median(&padded[0])).map(|(new, old)| (new / old).ln());
    let by_chance = |side: &[Count]| {
        median(&Vec::from_iter(side.iter().map(|it| 1.0 / (it.events + 0.5)))).unwrap_or(0.0)
    };
    let of_repeats =
        padded.iter().filter_map(|it| Uncertainty::of_median(it)).map(|it| it.variance);
    let variance = by_chance(old) + by_chance(new) + DRIFT * DRIFT + of_repeats.sum::<f64>();
    let margin = normal_margin(1.0 - (1.0 - CONFIDENCE) / tested.max(1) as f64);
    let verdict = match growth.zip(margin.map(|it| it * variance.sqrt())) {
        Some((growth, margin)) if growth > margin => Change::Slower,
        Some((growth, margin)) if growth < -margin => Change::Faster,
        // From next to none, the logarithm is too uncertain to tell.
        _ if from_nothing(old, new) => Change::Slower,
        _ if from_nothing(new, old) => Change::Faster,
        _ => Change::Inconclusive,
    };
    let (old_rate, new_rate) = (median(&typical(old, 0.0)), median(&typical(new, 0.0)));
    let is_over = old_rate.zip(new_rate).is_some_and(|(old, new)| new > old * (1.0 + fail_over));
    Cost { old: old_rate, new: new_rate, verdict, regression: verdict == Change::Slower && is_over }
}

/// Whether every sample of `many` has dozens of events, and ten times the share of any of `few`.
fn from_nothing(few: &[Count], many: &[Count]) -> bool {
    const DOZENS: f64 = 24.0;
    let most = few.iter().map(|it| (it.events + 1.0) / it.per).reduce(f64::max);
    let is_far = |it: &Count| most.is_some_and(|most| it.events / it.per >= 10.0 * most);
    !many.is_empty() && many.iter().all(|it| it.events >= DOZENS && is_far(it))
}

/// For each match, the requests to the server for each operation, where the mount counted them.
pub fn requests(matches: &[Match], fail_over: f64) -> Vec<Option<Cost>> {
    let is_counted = |it: &Measurement| it.samples.iter().any(|it| it.requests() > 0.0);
    let of_side = |runs: &[&Measurement]| -> Vec<Count> {
        // A phase that was served from the cache has no entries, on a mount that counts too.
        let counts =
            |it: &Measurement| matches!(it.target.filesystem(), Filesystem::Nfs | Filesystem::Smb);
        let runs = runs.iter().filter(|it| is_counted(it) || counts(it));
        let samples = runs.flat_map(|run| &run.samples).filter(|it| it.ops > 0);
        samples.map(|it| Count { events: it.requests(), per: it.ops as f64 }).collect()
    };
    let counted = |found: &Match| {
        let sides = [found.old_runs(), found.new_runs()];
        let any = sides.concat().into_iter().any(is_counted);
        Some(sides.map(of_side)).filter(|it| any && it.iter().all(|side| !side.is_empty()))
    };
    let all: Vec<_> = matches.iter().map(counted).collect();
    let tested = all.iter().flatten().count();
    all.into_iter().map(|it| it.map(|[old, new]| judge(&old, &new, tested, fail_over))).collect()
}
