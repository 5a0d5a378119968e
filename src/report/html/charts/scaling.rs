//! What happens as a directory grows, and as workers are added.

use std::collections::BTreeSet;

use maud::Markup;

use super::{coloured, headed, plot};
use crate::report::html::svg::{Axis, Lines, Point, Series, Unit};
use crate::report::labels::{Subject, telling};
use crate::report::plain::{self, activity, topic};
use crate::results::names::Param;
use crate::results::{Measurement, Params, WorkerFigures, grouped};

pub const SIZE_GUIDE: &str = "A flat line is healthy. One that rises means that each operation \
    costs more in a larger directory. Upright strokes span the repeats.";
pub const WORKERS_GUIDE: &str = "The total rate, as a multiple of that with the fewest \
    workers. If private directories gain and a shared one does not, its lock is the limit; if none \
    gain, the processors or the server are.";
pub const EACH_WORKER_GUIDE: &str = "Each worker's own rate in the median repeat. A dip is a \
    straggler, and the whole phase waits for it.";

/// Measurements that differ in one parameter alone.
pub struct Sweep<'a> {
    /// What tells it from other sweeps of its phase; empty if there are none.
    settings: String,
    /// The parameter's values, rising, with their measurements.
    steps: Vec<(f64, &'a Measurement)>,
}

fn other_settings(measurement: &Measurement, param: Param) -> Params {
    let mut params = measurement.planned_params();
    params.remove(param.name());
    params
}

fn sweeps<'a>(subject: &Subject<'a>, param: Param) -> Vec<Sweep<'a>> {
    let steps = subject.measurements.iter().filter_map(|m| Some((m.count(param)? as f64, *m)));
    let key = |(_, m): &(f64, &'a Measurement)| (&m.workload, &m.phase, other_settings(m, param));
    let mut groups = grouped(steps, key);
    groups.retain(|(_, steps)| steps.iter().any(|(value, _)| *value != steps[0].0));
    let stems =
        groups.iter().map(|((workload, phase, params), _)| (format!("{workload} {phase}"), params));
    let names: Vec<_> = telling(stems).iter().map(|(_, shown)| plain::settings(shown)).collect();
    let sweep = |((_, mut steps), settings): ((_, Vec<(f64, _)>), _)| {
        steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        Sweep { settings, steps }
    };
    groups.into_iter().zip(names).map(sweep).collect()
}

impl Sweep<'_> {
    fn first(&self) -> &Measurement {
        self.steps[0].1
    }

    fn activity(&self) -> String {
        activity(&self.first().workload, &self.first().phase)
    }

    fn title(&self) -> String {
        if self.settings.is_empty() {
            self.activity()
        } else {
            format!("{} ({})", self.activity(), self.settings)
        }
    }

    /// `height` turns a rate into what is plotted.
    fn points(&self, height: impl Fn(f64) -> f64) -> Vec<Point> {
        let point = |&(x, measurement): &(f64, &Measurement)| Point {
            x,
            y: height(measurement.ops_per_second),
            range: measurement
                .spread
                .map(|s| (height(s.min_ops_per_second), height(s.max_ops_per_second))),
        };
        self.steps.iter().map(point).collect()
    }
}

/// With one subject, a line for each phase. With several, a chart for each, and a line a subject.
pub fn directory_size(subjects: &[Subject]) -> Vec<Markup> {
    let axes = (
        Axis::logarithmic("files in the directory", Unit::Count),
        Axis::logarithmic("time for each operation", Unit::Seconds),
    );
    let mut lines = Vec::new();
    for subject in subjects {
        for sweep in sweeps(subject, Param::FILES) {
            let points = sweep.points(f64::recip);
            lines.push(match subjects {
                [_] => (topic(&sweep.first().workload).into(), (sweep.title(), points)),
                _ => (sweep.title(), (subject.name.clone(), points)),
            });
        }
    }
    let charts = grouped(lines, |(title, _)| title.clone()).into_iter();
    charts
        .flat_map(|(title, lines)| {
            plot(&headed("", &title), axes, lines.into_iter().map(|line| line.1).collect())
        })
        .collect()
}

pub fn speed_up(subject: &Subject, lead: &str) -> Vec<Markup> {
    let (x, y) =
        (Axis::logarithmic("workers", Unit::Count), Axis::logarithmic("speed-up", Unit::Times));
    let sweeps = sweeps(subject, Param::WORKERS);
    let phase = |sweep: &&Sweep| sweep.activity();
    let chart = |(phase, sweeps): (String, Vec<&Sweep>)| {
        let line = |sweep: &&Sweep| {
            let name = Some(sweep.settings.as_str()).filter(|name| !name.is_empty());
            (
                name.unwrap_or("measured").into(),
                sweep.points(|rate| rate / sweep.first().ops_per_second),
            )
        };
        let mut series = coloured(sweeps.iter().map(line).collect());
        let steps = &sweeps[0].steps;
        let points =
            steps.iter().map(|(workers, _)| Point::at(*workers, workers / steps[0].0)).collect();
        series.insert(0, Series { name: "perfect scaling".into(), style: "dashed", points });
        Lines { title: headed(lead, &phase), x, y, series }.draw()
    };
    grouped(&sweeps, phase).into_iter().filter_map(chart).collect()
}

/// Of each sweep over sizes or workers, only the last step.
pub fn largest<'a>(subject: &Subject<'a>) -> Vec<&'a Measurement> {
    let all = [Param::FILES, Param::WORKERS].into_iter().flat_map(|param| sweeps(subject, param));
    let earlier = all.flat_map(|sweep| sweep.steps.into_iter().rev().skip(1));
    let earlier: BTreeSet<_> =
        earlier.map(|(_, measurement)| std::ptr::from_ref(measurement)).collect();
    subject
        .measurements
        .iter()
        .copied()
        .filter(|m| !earlier.contains(&std::ptr::from_ref(*m)))
        .collect()
}

pub fn each_worker(subject: &Subject, lead: &str) -> Vec<Markup> {
    let axes = (
        Axis::linear("worker or MPI rank", Unit::Count),
        Axis::linear("operations a second", Unit::Rate),
    );
    let teams = largest(subject).into_iter().filter_map(|m| Some((m, &m.median_sample()?.workers)));
    let point = |worker: &WorkerFigures| {
        Point::at(worker.worker.into(), worker.ops as f64 / worker.seconds)
    };
    let by_workload = grouped(teams.filter(|(_, workers)| workers.len() > 1), |(m, _)| &m.workload);
    by_workload
        .into_iter()
        .flat_map(|(workload, teams)| {
            let names = plain::titles(teams.iter().map(|(m, _)| *m));
            let points = teams.iter().map(|(_, workers)| workers.iter().map(point).collect());
            plot(&headed(lead, topic(workload)), axes, names.into_iter().zip(points).collect())
        })
        .collect()
}
