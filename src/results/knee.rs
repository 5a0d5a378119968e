//! Where a deeper queue stops gaining.

use super::names::{Param, UNSENT, load};
use super::{Document, Histogram, Measurement, Params, Target, grouped};

/// A smaller gain in throughput is none, even where the repeats agree closely.
const LEAST_GAIN: f64 = 1.1;
/// Repeats that differ by more than this widen the margin no further.
const MOST_NOISE: f64 = 0.25;
const LEAST_RISE: f64 = 1.25;

/// The loads of one sweep that differ only in their depth.
pub(crate) struct Curve<'d> {
    pub target: &'d Target,
    /// What they share.
    pub params: Params,
    /// By rising depth.
    pub steps: Vec<Depth<'d>>,
}

/// The reads and writes of one load together.
pub(crate) struct Depth<'d> {
    pub depth: u64,
    pub ops_per_second: f64,
    pub latencies: Histogram,
    phases: Vec<&'d Measurement>,
}

/// What a curve shows.
pub(crate) enum Shape<'c, 'd> {
    /// Past this step latency rises, and throughput does not.
    Knee(&'c Depth<'d>),
    StillRising,
    /// This step does all that `--rate` asks for, so no deeper one could do more.
    KeepsUp(&'c Depth<'d>),
    /// Neither rises.
    Flat,
}

impl<'d> Curve<'d> {
    /// Those of two depths or more.
    pub fn all_in(document: &'d Document) -> Vec<Self> {
        let loads =
            document.measurements.iter().filter(|it| it.is(load::READ) || it.is(load::WRITE));
        let curve = |((_, params), loads): (_, Vec<&'d Measurement>)| {
            let target = &loads[0].target;
            let by_depth = grouped(loads, |it| it.count(Param::QUEUE_DEPTH).unwrap_or(1));
            let mut steps: Vec<_> = by_depth.into_iter().map(Depth::of).collect();
            steps.sort_by_key(|step| step.depth);
            (steps.len() > 1).then_some(Self { target, params, steps })
        };
        let sweeps = grouped(loads, |it| (&it.target.path, it.params_but_depth()));
        sweeps.into_iter().filter_map(curve).collect()
    }

    /// The knee is the first step that no deeper one outruns.
    pub fn shape(&self) -> Shape<'_, 'd> {
        let deepest = &self.steps[self.steps.len() - 1];
        if self.params.contains_key(Param::RATE.name())
            && let Some(step) = self.steps.iter().find(|step| step.has_sent_all())
        {
            return Shape::KeepsUp(step);
        }
        let is_enough = |step: &&Depth| {
            self.steps.iter().all(|other| other.depth <= step.depth || !other.outruns(step))
        };
        let mean = |step: &Depth| step.latencies.mean_ns().unwrap_or(0) as f64;
        match self.steps.iter().find(is_enough).filter(|step| step.depth < deepest.depth) {
            None => Shape::StillRising,
            Some(step) if mean(deepest) > LEAST_RISE * mean(step) => Shape::Knee(step),
            Some(_) => Shape::Flat,
        }
    }
}

impl<'d> Depth<'d> {
    fn of((depth, phases): (u64, Vec<&'d Measurement>)) -> Self {
        let mut latencies = Histogram::default();
        phases.iter().for_each(|phase| latencies.merge(&phase.all_latencies()));
        let ops_per_second = phases.iter().map(|phase| phase.ops_per_second).sum();
        Self { depth, ops_per_second, latencies, phases }
    }

    fn outruns(&self, other: &Self) -> bool {
        let noise = self.noise().min(other.noise()).min(MOST_NOISE);
        self.ops_per_second > other.ops_per_second * LEAST_GAIN.max(1.0 + noise)
    }

    fn has_sent_all(&self) -> bool {
        self.phases.iter().flat_map(|it| &it.samples).all(|it| !it.details.contains_key(UNSENT))
    }

    fn noise(&self) -> f64 {
        let busiest = self.phases.iter().max_by_key(|phase| phase.ops);
        busiest.and_then(|phase| phase.spread).map_or(0.0, |spread| spread.relative)
    }
}

impl Measurement {
    /// Deep queues of several workers get a process each, so that goes with the depth.
    pub(crate) fn params_but_depth(&self) -> Params {
        let mut params = self.planned_params();
        params.retain(|name, _| {
            ![Param::QUEUE_DEPTH, Param::PROCESSES].iter().any(|it| it.name() == name)
        });
        params
    }
}

impl Document {
    /// Gives each measurement of a sweep the depth of its knee.
    pub(crate) fn derive_knees(&mut self) {
        let knee = |curve: Curve| match curve.shape() {
            Shape::Knee(step) => {
                Some((curve.target.path.clone(), curve.params.clone(), step.depth))
            }
            _ => None,
        };
        let knees: Vec<_> = Curve::all_in(self).into_iter().filter_map(knee).collect();
        for it in self.measurements.iter_mut().filter(|it| it.workload == load::NAME) {
            let params = it.params_but_depth();
            let own = knees.iter().find(|knee| knee.0 == it.target.path && knee.1 == params);
            it.knee_queue_depth = own.map(|knee| knee.2);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Sample;
    use crate::results::names::params;

    /// Each step is a depth, its rate, and the requests that were really in flight.
    fn knee(steps: &[(u64, u64, u64)]) -> Option<u64> {
        let mut document = Document::default();
        for &(depth, ops, in_flight) in steps {
            let total_ns = in_flight * 1_000_000_000;
            let buckets = vec![(total_ns / ops, ops)];
            let histogram = Some(Histogram { buckets, max_ns: total_ns / ops, total_ns });
            let mut it =
                Measurement::of(load::READ, params! { QUEUE_DEPTH => depth }, Target::default());
            it.add(Sample { ops, seconds: 1.0, histogram, ..Sample::default() });
            document.measurements.push(it);
        }
        document.derive_knees();
        document.measurements[0].knee_queue_depth
    }

    #[test]
    fn the_knee_is_the_first_depth_that_no_deeper_one_outruns() {
        assert_eq!(knee(&[(16, 410, 16), (1, 100, 1), (4, 390, 4), (64, 400, 64)]), Some(4));
        assert_eq!(knee(&[(1, 100, 1), (2, 100, 2), (8, 700, 8), (32, 500, 32)]), Some(8));
        assert_eq!(knee(&[(1, 100, 1), (8, 100, 8)]), Some(1));
    }

    #[test]
    fn there_is_none_while_throughput_rises_or_latency_does_not() {
        assert_eq!(knee(&[(1, 100, 1), (4, 390, 4), (16, 900, 16)]), None);
        assert_eq!(knee(&[(1, 100, 1), (4, 100, 1), (16, 100, 1)]), None);
        assert_eq!(knee(&[(4, 100, 4)]), None);
    }
}
