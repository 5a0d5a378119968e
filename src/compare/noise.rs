//! How far a ratio may be from the truth: the spread of repeats, and drift between runs.
//!
//! A run's repeats share its moment, its neighbours and its place on the disk, so their spread
//! understates how much a second run will differ. That further part is the drift. One run a side
//! cannot show it for one measurement, but the scatter of all the ratios does.

use crate::results::statistics::{
    RatioInterval, Uncertainty, is_rate, median, normal_margin, robust_deviation,
};
use crate::results::{Document, Host, Measurement, Sample};

/// Figures that are judged together. Drifts are standard deviations of the ratio of two runs.
pub struct Family {
    /// The chance that all its intervals hold at once.
    pub confidence: f64,
    least_drift: f64,
    /// Scatter past this is taken for real differences, as between two kinds of filesystem.
    most_drift: f64,
    /// Taking turns cancels drift in time, but not the luck of where each side's files landed.
    paired_drift: f64,
}

pub const RATES: Family =
    Family { confidence: 0.95, least_drift: 0.05, most_drift: 0.25, paired_drift: 0.02 };
/// A hundredth of the operations decide a tail, so it moves further than a rate does.
pub const TAILS: Family =
    Family { confidence: 0.98, least_drift: 0.15, most_drift: 0.4, paired_drift: 0.1 };
pub const CALL_TIMES: Family = Family { confidence: 0.99, least_drift: 0.15, ..RATES };

/// A processor's speed is allowed to explain up to 50% more time, and no more.
const MOST_PROCESSOR_MARGIN: f64 = 0.4;
/// Fewer measurements than this say nothing about one another's noise.
const FEWEST_PEERS: usize = 5;
/// How many repeats' worth of weight the peers' typical spread has.
const PEER_WEIGHT: f64 = 4.0;

/// A ratio of new to old, before the other measurements have had their say.
pub struct Estimate {
    pub ratio: f64,
    /// From the repeats; `None` if there were too few.
    uncertainty: Option<Uncertainty>,
    /// The share of one pair of runs' drift that is left in the ratio; `None` if paired.
    drift_share: Option<f64>,
    /// Work that waits and work that computes are disturbed by different things.
    waits: bool,
    /// What a change in the processor's own speed could account for.
    processor_margin: f64,
    /// The ratios that it was picked from, each of which could have misled.
    candidates: usize,
}

impl Estimate {
    /// `None` if a side is missing or did no work.
    pub fn of_runs(
        old: &[&Measurement],
        new: &[&Measurement],
        processor_margin: f64,
    ) -> Option<Self> {
        let (old_rate, old_uncertainty) = centre(old)?;
        let (new_rate, new_uncertainty) = centre(new)?;
        Some(Self::apart(
            Some(new_rate / old_rate).filter(|ratio| is_rate(*ratio))?,
            old_uncertainty.zip(new_uncertainty).map(|(old, new)| old.plus(new)),
            (0.5 / old.len() as f64 + 0.5 / new.len() as f64).sqrt(),
            &[old, new].concat(),
            processor_margin,
        ))
    }

    /// A ratio between separate `runs`.
    pub fn apart(
        ratio: f64,
        uncertainty: Option<Uncertainty>,
        drift_share: f64,
        runs: &[&Measurement],
        processor_margin: f64,
    ) -> Self {
        let waits = runs.iter().all(|measurement| waits(measurement));
        let processor_margin = if waits { 0.0 } else { processor_margin };
        let drift_share = Some(drift_share);
        Self { ratio, uncertainty, drift_share, waits, processor_margin, candidates: 1 }
    }

    pub fn chosen_from(self, candidates: usize) -> Self {
        Self { candidates, ..self }
    }

    /// `None` if a side did no work.
    pub fn of_pairs(old: &Measurement, new: &Measurement) -> Option<Self> {
        // What a rule added to one side has no partner.
        let [old_repeats, new_repeats] =
            [old, new].map(|it| it.samples.iter().filter(|sample| !sample.incidental));
        let pairs = old_repeats.zip(new_repeats);
        let ratios: Vec<f64> =
            pairs.map(|(old, new)| new.ops_per_second() / old.ops_per_second()).collect();
        Some(Self {
            ratio: median(&ratios).filter(|_| ratios.iter().copied().all(is_rate))?,
            uncertainty: Uncertainty::of_median(&ratios),
            drift_share: None,
            waits: waits(old) && waits(new),
            processor_margin: 0.0,
            candidates: 1,
        })
    }
}

/// A side's median rate, and its uncertainty.
pub fn centre(runs: &[&Measurement]) -> Option<(f64, Option<Uncertainty>)> {
    let of_runs: Vec<f64> = runs.iter().map(|run| run.rate()).collect();
    let samples = rates(runs);
    let worked = of_runs.iter().chain(&samples).copied().all(is_rate);
    Some((median(&of_runs).filter(|_| worked)?, Uncertainty::of_median(&samples)))
}

/// A side's samples: its runs if it has several, or no repeats; else its repeats.
pub fn rates(runs: &[&Measurement]) -> Vec<f64> {
    match runs {
        [run] if run.spread.is_some() || !run.samples.is_empty() => repeats(run),
        _ => runs.iter().map(|run| run.rate()).collect(),
    }
}

fn repeats(run: &Measurement) -> Vec<f64> {
    match run.spread {
        // Some imports keep only the extremes and the middle, which spread wider than the repeats.
        Some(spread) if run.samples.len() < 2 => {
            vec![spread.min_ops_per_second, run.ops_per_second, spread.max_ops_per_second]
        }
        _ => run.samples.iter().map(Sample::ops_per_second).collect(),
    }
}

fn waits(measurement: &Measurement) -> bool {
    // On a busy machine, work that computes also gets little of a processor, but never sleeps.
    let sleeps = measurement
        .context_switches
        .is_none_or(|switches| switches.voluntary > switches.involuntary);
    sleeps && measurement.cpu_percent.is_some_and(|percent| percent < 25.0)
}

/// One machine's processors run faster and slower with heat and neighbours, and move every figure
/// at once. The cost of reading the clock is a control for that, though a noisy one: hence twice.
pub fn processor_margin<'a, Runs: IntoIterator<Item = &'a Document>>(old: Runs, new: Runs) -> f64 {
    let [old, new] =
        [old, new].map(|runs| Vec::from_iter(runs.into_iter().filter_map(|run| run.hosts.first())));
    let clock = |hosts: &[&Host]| {
        median(&Vec::from_iter(hosts.iter().filter_map(|host| Some(host.clock_ns? as f64))))
    };
    let is_one_machine =
        old.iter().zip(&new).all(|(a, b)| (&a.name, &a.kernel) == (&b.name, &b.kernel));
    let ratio = clock(&old).zip(clock(&new)).map(|(old, new)| new / old);
    ratio
        .filter(|ratio| is_one_machine && is_rate(*ratio))
        .map_or(0.0, |ratio| (2.0 * ratio.ln().abs()).min(MOST_PROCESSOR_MARGIN))
}

/// What the measurements of one kind say about the noise of each.
struct Peers<'a> {
    family: &'a Family,
    variance: Option<f64>,
    drift: f64,
}

impl<'a> Peers<'a> {
    fn among(estimates: impl Iterator<Item = &'a Estimate>, family: &'a Family) -> Self {
        let (variances, ratios): (Vec<f64>, Vec<f64>) = estimates
            .filter_map(|estimate| Some((estimate.uncertainty?.variance, estimate.ratio.ln())))
            .unzip();
        let enough = ratios.len() >= FEWEST_PEERS;
        let scatter = robust_deviation(&ratios).filter(|_| enough).unwrap_or(0.0);
        let variance = median(&variances).filter(|_| enough);
        Self { family, variance, drift: scatter.min(family.most_drift) }
    }

    /// Three repeats may agree by luck, so a variance is drawn towards the typical one, as in the
    /// moderated t statistic of Smyth (2004). It is never lowered: some phases are just noisy.
    fn moderate(&self, own: Uncertainty) -> Uncertainty {
        let Some(typical) = self.variance else { return own };
        let degrees_of_freedom = own.degrees_of_freedom + PEER_WEIGHT;
        let pooled =
            (own.variance * own.degrees_of_freedom + typical * PEER_WEIGHT) / degrees_of_freedom;
        Uncertainty { variance: pooled.max(own.variance), degrees_of_freedom }
    }

    fn interval(&self, estimate: &Estimate, tested: usize) -> Option<RatioInterval> {
        let Family { confidence, least_drift, paired_drift, .. } = *self.family;
        let confidence = 1.0 - (1.0 - confidence) / (tested * estimate.candidates).max(1) as f64;
        let of_repeats = self.moderate(estimate.uncertainty?).margin(confidence)?;
        let drift =
            estimate.drift_share.map_or(paired_drift, |share| self.drift.max(share * least_drift));
        let of_drift = (drift * normal_margin(confidence)?).hypot(estimate.processor_margin);
        RatioInterval::around(estimate.ratio, of_repeats.hypot(of_drift))
    }
}

/// An interval for each estimate that has repeats. Bonferroni's rule widens them by their number.
pub fn intervals(estimates: &[Option<Estimate>], family: &Family) -> Vec<Option<RatioInterval>> {
    let known = || estimates.iter().flatten();
    let tested = known().filter(|estimate| estimate.uncertainty.is_some()).count();
    let peers =
        [false, true].map(|waits| Peers::among(known().filter(|e| e.waits == waits), family));
    let interval =
        |estimate: &Estimate| peers[usize::from(estimate.waits)].interval(estimate, tested);
    estimates.iter().map(|estimate| estimate.as_ref().and_then(interval)).collect()
}
