//! The false alarms and catches of the gate, by seeded simulation.

use super::*;
use crate::results::statistics::normal_draw;
use crate::results::{Params, Sample, Target};

const TRIALS: usize = 200;

/// Standard deviations of the logarithm of a rate.
#[derive(Clone, Copy, Debug)]
struct World {
    measurements: usize,
    repeats: usize,
    /// Of one repeat, in a typical measurement.
    spread: f64,
    /// Of one measurement, from run to run.
    drift: f64,
    /// Of a whole run.
    common_drift: f64,
}

const QUIET: World =
    World { measurements: 30, repeats: 3, spread: 0.01, drift: 0.015, common_drift: 0.01 };
const NOISY: World =
    World { measurements: 40, repeats: 5, spread: 0.04, drift: 0.08, common_drift: 0.03 };

impl World {
    /// A run in which the first `slowed` measurements take 30% longer.
    fn run(self, slowed: usize, random: &mut fastrand::Rng) -> Vec<Measurement> {
        let common = self.common_drift * normal_draw(random);
        let measure = |index: usize| {
            let phase = index.to_string();
            let mut measurement = Measurement::new("w", &phase, Params::new(), Target::default());
            let level = common + self.drift * normal_draw(random);
            let spread = self.spread * [1.0, 0.5, 2.0][index % 3];
            for _ in 0..self.repeats {
                let stall = if index > 0 && random.usize(..50) == 0 { 2.0 } else { 1.0 };
                let planted = if index < slowed { 1.3 } else { 1.0 };
                let seconds = stall * planted * (level + spread * normal_draw(random)).exp();
                measurement.add(Sample { ops: 1000, seconds, ..Sample::default() });
            }
            measurement
        };
        (0..self.measurements).map(measure).collect()
    }

    /// How many of the trials end in a regression.
    fn alarms(self, slowed: usize, judge: fn([Vec<Measurement>; 2]) -> Comparison) -> usize {
        let mut random = fastrand::Rng::with_seed(5);
        let mut trial = || judge([self.run(0, &mut random), self.run(slowed, &mut random)]);
        (0..TRIALS).filter(|_| trial().has_regression()).count()
    }
}

fn apart(sides: [Vec<Measurement>; 2]) -> Comparison {
    let [old, new] = sides.map(|measurements| Side {
        name: ByteString::default(),
        runs: vec![Document { measurements, ..Document::default() }],
    });
    compare(vec![old, new], 0.1).comparison.unwrap()
}

fn in_turns([old, new]: [Vec<Measurement>; 2]) -> Comparison {
    compare_paired(Default::default(), [&old, &new], 0.1).0
}

#[test]
fn drift_between_runs_raises_at_most_one_false_alarm_in_twenty() {
    for world in [QUIET, NOISY, World { repeats: 3, ..NOISY }, World { measurements: 1, ..QUIET }] {
        let alarms = world.alarms(0, apart);
        assert!(alarms <= TRIALS / 20, "{alarms} in {world:?}");
    }
}

#[test]
fn a_slowdown_of_thirty_percent_is_caught_nineteen_times_in_twenty() {
    for slowed in [1, 10, 30] {
        let alarms = QUIET.alarms(slowed, apart);
        assert!(alarms >= TRIALS * 19 / 20, "{alarms} with {slowed} slowed");
    }
}

#[test]
fn taking_turns_meets_both_targets() {
    let steady = World { drift: 0.005, common_drift: 0.0, ..QUIET };
    for world in [steady, World { spread: 0.1, ..steady }] {
        assert!(world.alarms(0, in_turns) <= TRIALS / 20, "{world:?}");
    }
    assert!(steady.alarms(1, in_turns) >= TRIALS * 19 / 20);
}

#[test]
fn a_phase_that_one_directory_lacks_does_not_fail_a_pair() {
    let all = QUIET.run(0, &mut fastrand::Rng::with_seed(1));
    assert!(in_turns([all.clone(), all[1..].to_vec()]).is_complete());
    assert!(!in_turns([all, Vec::new()]).is_complete());
}

#[test]
fn pairing_cancels_a_trend_that_both_sides_share() {
    let side = |factor: f64| {
        let mut measurement = Measurement::new("w", "p", Params::new(), Target::default());
        for seconds in [1.0, 2.0, 4.0, 8.0] {
            measurement.add(Sample { ops: 1, seconds: seconds * factor, ..Sample::default() });
        }
        vec![measurement]
    };
    assert!(in_turns([side(1.0), side(1.3)]).has_regression());
    assert!(!apart([side(1.0), side(1.3)]).has_regression());
}

#[test]
fn an_experiment_that_a_rule_asked_for_is_never_missing() {
    let mut all = QUIET.run(0, &mut fastrand::Rng::with_seed(1));
    assert!(!apart([all.clone(), all[1..].to_vec()]).is_complete());
    all[0].samples[0].incidental = true;
    assert!(
        !apart([all.clone(), all[1..].to_vec()]).is_complete(),
        "its other repeats were planned"
    );
    all[0].samples.iter_mut().for_each(|sample| sample.incidental = true);
    assert!(apart([all.clone(), all[1..].to_vec()]).is_complete());
}

/// Whether a history of `length` runs is a regression, where run `n` takes `time(n)` as long.
fn history(
    world: World,
    length: usize,
    time: impl Fn(usize) -> f64,
    random: &mut fastrand::Rng,
) -> Comparison {
    let side = |at: usize| {
        let slowed = |old: Measurement| {
            let mut new = Measurement::new("w", &old.phase, Params::new(), Target::default());
            let seconds = |it: &Sample| it.seconds * time(at);
            old.samples
                .iter()
                .for_each(|it| new.add(Sample { seconds: seconds(it), ..it.clone() }));
            new
        };
        let measurements = world.run(0, random).into_iter().map(slowed).collect();
        Side {
            name: at.to_string().into(),
            runs: vec![Document { measurements, ..Document::default() }],
        }
    };
    compare((0..length).map(side).collect(), 0.1).comparison.unwrap()
}

fn history_alarms(world: World, length: usize, time: impl Fn(usize) -> f64) -> usize {
    let mut random = fastrand::Rng::with_seed(7);
    (0..100).filter(|_| history(world, length, &time, &mut random).has_regression()).count()
}

const FEW: World = World { measurements: 6, ..QUIET };

#[test]
fn a_level_history_raises_at_most_one_false_alarm_in_twenty() {
    let shaken = World { measurements: 6, common_drift: 0.1, ..NOISY };
    let worlds = [FEW, shaken, World { repeats: 1, ..shaken }, World { measurements: 1, ..NOISY }];
    for (world, length) in worlds.into_iter().flat_map(|it| [3, 5, 20].map(|length| (it, length))) {
        let alarms = history_alarms(world, length, |_| 1.0);
        assert!(alarms <= 5, "{alarms} in {length} runs of {world:?}");
    }
}

#[test]
fn twenty_runs_each_two_percent_slower_are_caught() {
    let creeping = |at: usize| 1.02f64.powi(at as i32);
    for world in [FEW, World { repeats: 1, ..FEW }, World { measurements: 6, drift: 0.05, ..NOISY }]
    {
        let alarms = history_alarms(world, 20, creeping);
        assert!(alarms >= 95, "{alarms} in {world:?}");
    }
}

#[test]
fn a_step_is_placed_at_its_run_and_a_mended_one_passes() {
    let mut random = fastrand::Rng::with_seed(3);
    for (length, step) in [(3, 2), (3, 1), (12, 7), (20, 19)] {
        let stepped = history(FEW, length, |at| if at < step { 1.0 } else { 1.6 }, &mut random);
        let first = &stepped.differences[0];
        let trend = first.trend.as_ref().unwrap();
        assert!(first.regression, "{first:?}");
        assert_eq!((trend.changed_at, trend.gradual), (Some(step as u64), false));
    }
    let mended = history(FEW, 12, |at| if (4..9).contains(&at) { 2.0 } else { 1.0 }, &mut random);
    assert!(!mended.has_regression());
}
