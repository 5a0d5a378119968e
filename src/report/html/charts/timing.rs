//! Within one phase: call by call, by percentile, and over time.

use maud::Markup;

use super::scaling::largest;
use super::{headed, plot};
use crate::report::html::svg::{Axis, MOST_SERIES, Point, Unit};
use crate::report::labels::{Subject, byte_rate};
use crate::report::plain::{self, activity, distinct, topic};
use crate::results::names::{Param, readdir};
use crate::results::{Document, Histogram, ListingCall, Measurement, Sample, grouped, units};

pub const LISTING_GUIDE: &str = "The time of each getdents64 call, in order. The gap between a \
    cold line and a warm one is the wait for storage.";
pub const LATENCY_GUIDE: &str = "The time that so many of the operations stayed within, in the \
    median repeat. The tail is stretched, up to 99.99%. Of a sweep, the largest size or team is \
    shown.";
pub const THROUGHPUT_GUIDE: &str = "A step down means that a cache or a burst allowance ran \
    out. A low stretch at the end of a write is its flush.";

const LISTING_AXES: (Axis, Axis) = (
    Axis::linear("call number", Unit::Count),
    Axis::logarithmic("time in the call", Unit::Seconds),
);
/// Fewer slices than this show no shape.
const FEWEST_SLICES: usize = 4;

fn call_points(calls: &[ListingCall]) -> Vec<Point> {
    let point = |(index, call): (usize, &ListingCall)| {
        Point::at(index as f64 + 1.0, call.nanoseconds as f64 / 1e9)
    };
    calls.iter().enumerate().map(point).collect()
}

pub fn listings(subject: &Subject, lead: &str) -> Vec<Markup> {
    let listed = subject
        .measurements
        .iter()
        .filter_map(|m| Some((*m, m.median_sample()?.listing.as_ref()?)));
    let by_directory = grouped(listed, |(m, _)| (m.word(Param::DIRECTORY), m.count(Param::FILES)));
    let mut charts = Vec::new();
    for ((kind, files), listed) in by_directory {
        let files = files.map(|files| format!(", {} files", units::count(files)));
        let title = headed(
            lead,
            &format!("{} directory{}", kind.unwrap_or("the"), files.unwrap_or_default()),
        );
        let names = distinct(listed.iter().map(|(m, _)| (with_cache(m), &m.params)));
        let points = listed.iter().map(|(_, listing)| call_points(&listing.calls));
        charts.extend(plot(&title, LISTING_AXES, names.into_iter().zip(points).collect()));
    }
    charts
}

/// A phase is named for what was meant. Where caches were not shown to be so, that is said.
fn with_cache(measurement: &Measurement) -> String {
    let (phase, state) = (&measurement.phase, measurement.cache.word());
    let activity = activity(&measurement.workload, phase);
    if phase.starts_with(state) { activity } else { format!("{activity} ({state})") }
}

pub fn inspected_listings(document: &Document, lead: &str) -> Vec<Markup> {
    let listings = document.inspection.iter().flat_map(|inspection| &inspection.listings);
    let mut charts = Vec::new();
    for (path, passes) in grouped(listings, |listing| &listing.path) {
        let lines = passes.iter().zip(1..).map(|(pass, number)| {
            (format!("pass {number} ({})", pass.cache.word()), call_points(&pass.calls))
        });
        charts.extend(plot(&format!("{lead}{path}"), LISTING_AXES, lines.collect()));
    }
    charts
}

pub fn latencies(subject: &Subject, lead: &str) -> Vec<Markup> {
    let by_workload = grouped(largest(subject), |measurement| &measurement.workload).into_iter();
    by_workload
        .flat_map(|(workload, all)| latencies_of(&headed(lead, topic(workload)), &all))
        .collect()
}

pub fn latencies_of(title: &str, all: &[&Measurement]) -> Vec<Markup> {
    let timed = all.iter().copied().filter_map(|measurement| {
        let sample = measurement.median_sample()?;
        let batches =
            sample.batches.as_ref().map(|batches| (Some(batches.size), &batches.histogram));
        let (batch, histogram) = sample.histogram.as_ref().map(|each| (None, each)).or(batches)?;
        Some((measurement, batch, histogram))
    });
    let mut charts = Vec::new();
    for (batched, timed) in grouped(timed, |(_, batch, _)| batch.is_some()) {
        let stem = |m: &Measurement, batch: &Option<u64>| match batch {
            Some(size) => format!("{} × {}", activity(&m.workload, &m.phase), units::count(*size)),
            None => activity(&m.workload, &m.phase),
        };
        let names = distinct(timed.iter().map(|(m, batch, _)| (stem(m, batch), &m.params)));
        let points = timed.iter().map(|(_, _, histogram)| percentile_points(histogram));
        let (suffix, height) = if batched {
            (", timed in batches", "time for a whole batch")
        } else {
            ("", "latency")
        };
        let axes = (
            Axis::logarithmic("percentile", Unit::Percentile),
            Axis::logarithmic(height, Unit::Seconds),
        );
        charts.extend(plot(
            &format!("{title}{suffix}"),
            axes,
            names.into_iter().zip(points).collect(),
        ));
    }
    charts
}

/// Evenly spaced on the axis, up to the last percentile that the count can tell, or 99.99%.
fn percentile_points(histogram: &Histogram) -> Vec<Point> {
    const STEPS: u32 = 48;
    let rarest = (histogram.count() as f64).min(1e4);
    let point = |step: u32| {
        let one_in = rarest.powf(f64::from(step) / f64::from(STEPS));
        // Half an operation further, so that the last step of a short run is its slowest.
        let fraction = 1.0 - 1.0 / one_in + 0.5 / histogram.count() as f64;
        Some(Point::at(one_in, histogram.quantile(fraction)? as f64 / 1e9))
    };
    (0..=STEPS).filter_map(point).collect()
}

pub fn throughput(subject: &Subject, lead: &str) -> Vec<Markup> {
    let has_shape =
        |m: &&Measurement| m.samples.iter().any(|sample| sample.timeline.len() >= FEWEST_SLICES);
    let mut shown: Vec<_> = largest(subject)
        .into_iter()
        .filter(has_shape)
        .filter(|m| m.workload != readdir::NAME)
        .collect();
    // If any phase moved data, show only those; the others have their own charts.
    if shown.iter().any(|measurement| byte_rate(measurement).is_some()) {
        shown.retain(|measurement| byte_rate(measurement).is_some());
    }
    let names = plain::titles(shown.iter().copied());
    let chart = |(measurement, name): (&Measurement, String)| {
        let in_bytes = byte_rate(measurement).is_some();
        let height = if in_bytes {
            Axis::linear("throughput", Unit::ByteRate)
        } else {
            Axis::linear("operations a second", Unit::Rate)
        };
        let repeats = measurement.samples.iter().zip(1..).take(MOST_SERIES);
        let lines =
            repeats.map(|(sample, number)| (format!("repeat {number}"), steps(sample, in_bytes)));
        plot(
            &headed(lead, &name),
            (Axis::linear("time since the start", Unit::Seconds), height),
            lines.collect(),
        )
    };
    shown.into_iter().zip(names).flat_map(chart).collect()
}

/// Level stretches, so the area under the line is the work done. Slices are joined until each
/// stretch holds several operations; with one or two, the line would show only their rounding.
fn steps(sample: &Sample, in_bytes: bool) -> Vec<Point> {
    let timed = sample.batches.as_ref().map_or(sample.ops, |batches| batches.histogram.count());
    let stretches = (timed / 8).clamp(FEWEST_SLICES as u64, 40) as usize;
    let mut from = 0.0;
    let mut points = Vec::new();
    for slices in sample.timeline.chunks(sample.timeline.len().div_ceil(stretches).max(1)) {
        let until = slices[slices.len() - 1].until;
        let work: f64 =
            slices.iter().map(|slice| if in_bytes { slice.bytes } else { slice.ops } as f64).sum();
        points.extend([from, until].map(|time| Point::at(time, work / (until - from))));
        from = until;
    }
    points
}
