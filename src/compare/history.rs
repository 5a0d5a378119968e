//! One measurement through three or more results: how its end stands to its start.

use super::matching::Match;
use super::noise::{self, Estimate};
use super::shape::{Shape, mean};
use super::{Course, Side, caveats};
use crate::results::statistics::{Uncertainty, is_rate, median};
use crate::results::{Measurement, Warning};

/// No two runs agree better than this, so no smaller wobble is described as a step.
const LEAST_NOISE: f64 = 0.02;
/// Repeats show only part of the noise between runs, so they count as this many results at most.
const MOST_REPEAT_WEIGHT: f64 = 4.0;

/// One failed run of last month must not stop the gate for good. The last one is what is judged.
pub fn leave_out_unfinished(sides: &mut Vec<Side>) -> Vec<Warning> {
    let last = sides.pop();
    let unfinished = sides.iter().filter(|side| !side.is_finished());
    let mut names: Vec<_> = unfinished.map(|side| side.name.to_string()).collect();
    if names.len() < sides.len() {
        sides.retain(Side::is_finished);
    } else {
        names.clear();
    }
    sides.extend(last);
    Vec::from_iter(caveats::listing(
        "runs-left-out",
        "These did not finish, and are left out",
        names,
        3,
    ))
}

/// `None` unless the last side and two others have a rate.
pub fn estimate(found: &Match, sides: &[Side], fail_over: f64) -> Option<(Estimate, Course)> {
    let centres = found.sides.iter().enumerate();
    let centres = centres.filter_map(|(at, runs)| Some((at, noise::centre(runs)?)));
    let (places, centres): (Vec<usize>, Vec<_>) = centres.unzip();
    let count = places.len();
    if count < 3 || places[count - 1] + 1 < sides.len() {
        return None;
    }
    let logarithms: Vec<f64> = centres.iter().map(|(rate, _)| rate.ln()).collect();
    let of_repeats: Vec<_> = centres.iter().map(|(_, it)| *it).collect();
    let shape = Shape::of(&logarithms, typical_variance(&of_repeats).sqrt().max(LEAST_NOISE));
    let (uncertainty, drifts) = noise_of(&shape, &of_repeats);
    let (first, last) = match &shape.stretches[..] {
        [first, .., last] => (first.0.clone(), last.0.clone()),
        _ => (0..count.div_ceil(3), count - count.div_ceil(3)..count),
    };
    let [first, last] = [first, last].map(|it| places[it].iter().flat_map(|&at| &sides[at].runs));
    let all: Vec<&Measurement> = found.sides.concat();
    let estimate = Estimate::apart(
        Some((shape.end - shape.start).exp()).filter(|ratio| is_rate(*ratio))?,
        uncertainty,
        drifts,
        &all,
        noise::processor_margin(first, last),
    );
    let (changed_at, gradual) = change(&shape, &logarithms, fail_over);
    let course = Course { start: shape.start.exp(), changed_at: places[changed_at], gradual };
    Some((estimate.chosen_from(if gradual { 2 } else { count }), course))
}

fn typical_variance(of_repeats: &[Option<Uncertainty>]) -> f64 {
    median(&Vec::from_iter(of_repeats.iter().flatten().map(|it| it.variance))).unwrap_or(0.0)
}

/// How uncertain the change from start to end is, and how many pairs' drift to allow for.
fn noise_of(shape: &Shape, of_repeats: &[Option<Uncertainty>]) -> (Option<Uncertainty>, f64) {
    let free = of_repeats.len().saturating_sub(shape.terms()) as f64;
    let repeat_weight: f64 = of_repeats.iter().flatten().map(|it| it.degrees_of_freedom).sum();
    // An end that is one result leaves no residual, and real runs stray further than normal ones.
    let ends = shape.stretches.first().into_iter().chain(shape.stretches.last());
    let lone: Vec<_> =
        ends.filter(|(it, _)| it.len() == 1).map(|(it, _)| of_repeats[it.start]).collect();
    let of_lone: f64 = lone.iter().flatten().map(|it| it.variance).sum();
    let of_one = (shape.residual / free.max(1.0)).max(typical_variance(of_repeats));
    let uncertainty = Uncertainty {
        variance: of_lone + shape.leverage * of_one,
        degrees_of_freedom: free + repeat_weight.min(MOST_REPEAT_WEIGHT),
    };
    // The runs of a history lie days apart, so each drifts as far as a pair does. A short one has
    // few residuals to show more drift than that, so more is allowed.
    let drifts = (shape.leverage * (1.0 + 1.0 / free.max(1.0)) + lone.len() as f64).sqrt();
    (Some(uncertainty).filter(|it| it.degrees_of_freedom > 0.0), drifts)
}

/// Where the series changed, and whether it did so gradually.
fn change(shape: &Shape, logarithms: &[f64], fail_over: f64) -> (usize, bool) {
    let (whole, last) = (shape.end - shape.start, logarithms.len() - 1);
    // A step is judged by the means of all before and all after, so that a lone spike is none.
    let explained = |cut: usize| {
        let (before, after) = logarithms.split_at(cut);
        let weight = (before.len() * after.len()) as f64;
        (mean(after) - mean(before)) * whole.signum() * weight.sqrt()
    };
    let cuts = shape.stretches.iter().skip(1).map(|(stretch, _)| stretch.start);
    match cuts.max_by(|a, b| explained(*a).total_cmp(&explained(*b))) {
        Some(cut) => (cut, false),
        None => {
            let passed = (fail_over.ln_1p() / whole.abs() * last as f64).floor() + 1.0;
            ((passed as usize).clamp(1, last), true)
        }
    }
}
