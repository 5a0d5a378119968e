//! Latency against throughput as the queue deepens, and latency over time.

use maud::Markup;

use super::{coloured, headed, plot};
use crate::report::html::svg::{Axis, Lines, Point, Series, Unit};
use crate::report::plain::distinct;
use crate::results::names::load;
use crate::results::{Curve, Depth, Document, Measurement, Shape, Slice, Target, grouped};

pub const GUIDE: &str = "Each dot is a queue depth, with reads and writes together. Past the \
    knee a deeper queue only adds waiting: throughput levels off, and latency climbs. The charts \
    over time show the slowest request of each moment, in the repeat that had the slowest of all.";

const DEPTH: Axis = Axis::logarithmic("queue depth", Unit::Count);
const LATENCY: Axis = Axis::logarithmic("latency", Unit::Seconds);
const THROUGHPUT: Axis = Axis::linear("requests a second", Unit::Rate);

type Coordinate = fn(&Depth) -> f64;

pub fn curves(document: &Document, lead: &str) -> Vec<Markup> {
    let place = |it: &Target| match document.targets.len() {
        1 => String::new(),
        _ => it.name(),
    };
    let curves = Curve::all_in(document);
    let names = distinct(curves.iter().map(|curve| (place(curve.target), &curve.params)));
    let of_curve = |(curve, name): (&Curve, String)| of_sweep(curve, &titled(lead, &name));
    let mut charts: Vec<_> = curves.iter().zip(names).flat_map(of_curve).collect();

    let loads = document.measurements.iter().filter(|it| it.workload == load::NAME);
    let loads = grouped(loads, |it| (&it.target.path, &it.params));
    let names = distinct(loads.iter().map(|((_, params), all)| (place(&all[0].target), *params)));
    for ((_, phases), name) in loads.iter().zip(names) {
        let title = headed(&titled(lead, &name), "slowest request over time");
        let axes = (Axis::linear("time since the start", Unit::Seconds), LATENCY);
        charts.extend(plot(&title, axes, phases.iter().filter_map(|it| over_time(it)).collect()));
    }
    charts
}

fn titled(lead: &str, name: &str) -> String {
    if name.is_empty() { lead.into() } else { format!("{lead}{name}: ") }
}

fn of_sweep(curve: &Curve, lead: &str) -> Vec<Markup> {
    let knee = match curve.shape() {
        Shape::Knee(step) => Some(step),
        _ => None,
    };
    let latency = |step: &Depth, at| step.latencies.quantile(at).unwrap_or(0) as f64 / 1e9;
    let line = |point: &dyn Fn(&Depth) -> Point| curve.steps.iter().map(point).collect::<Vec<_>>();
    let latencies = |x: Coordinate| {
        let percentiles = [("p50", 0.5), ("p99", 0.99), ("p99.9", 0.999)];
        Vec::from(
            percentiles
                .map(|(name, at)| (name.into(), line(&|it| Point::at(x(it), latency(it, at))))),
        )
    };
    let (depth, rate): (Coordinate, Coordinate) = (|it| it.depth as f64, |it| it.ops_per_second);
    let throughput = vec![(String::new(), line(&|it| Point::at(depth(it), rate(it))))];
    let charts = [
        ("latency against throughput", THROUGHPUT, LATENCY, latencies(rate), rate),
        ("throughput by depth", DEPTH, THROUGHPUT, throughput, depth),
        ("latency by depth", DEPTH, LATENCY, latencies(depth), depth),
    ];
    let draw = |(title, x, y, lines, place): (_, _, _, _, Coordinate)| {
        let mut series = coloured(lines);
        series.extend(knee.map(|step| upright(step.depth, place(step), y, &series)));
        Lines { title: headed(lead, title), x, y, series }.draw()
    };
    charts.into_iter().filter_map(draw).collect()
}

/// Marks the knee, from the foot of the other lines to their top.
fn upright(depth: u64, x: f64, axis: Axis, others: &[Series]) -> Series {
    let heights = || others.iter().flat_map(|series| &series.points).map(|point| point.y);
    let foot = if axis.logarithmic { heights().fold(f64::MAX, f64::min) } else { 0.0 };
    let points = vec![Point::at(x, foot), Point::at(x, heights().fold(0.0, f64::max))];
    Series { name: format!("knee, at depth {depth}"), style: "dashed", points }
}

fn over_time(phase: &Measurement) -> Option<(String, Vec<Point>)> {
    let worst = phase.samples.iter().max_by_key(|it| it.histogram.as_ref().map(|it| it.max_ns))?;
    let point = |slice: &Slice| Some(Point::at(slice.until, slice.max_ns? as f64 / 1e9));
    Some((phase.phase.clone(), worst.timeline.iter().filter_map(point).collect()))
}
