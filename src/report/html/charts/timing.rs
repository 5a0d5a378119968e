//! Within one phase: call by call, by percentile, and over time.

use maud::Markup;

use super::plot;
use super::scaling::largest;
use crate::report::html::svg::{Axis, MOST_SERIES, Point, Unit};
use crate::report::sections::comparison::names::{Subject, distinct, grouped};
use crate::results::{Document, Histogram, Listing, ListingCall, Measurement, Sample, units};

pub const LISTING_GUIDE: &str = "The time of each getdents64 call, in order. The gap between a cold line and a warm one is the wait for storage.";
pub const LATENCY_GUIDE: &str = "The time that so many of the operations stayed within, in the median repeat. The right end is the slowest one. Of a sweep, the largest size or team is shown.";
pub const THROUGHPUT_GUIDE: &str = "A step down means that a cache or a burst allowance ran out. A flat zero at the end is the closing flush.";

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
    let by_directory = grouped(listed, |(m, _)| (m.word("directory"), m.count("files")));
    let chart =
        |((kind, files), listed): ((Option<&str>, Option<u64>), Vec<(&Measurement, &Listing)>)| {
            let files =
                files.map(|files| format!(", {} files", units::count(files))).unwrap_or_default();
            let title = format!("{lead}{} directory{files}", kind.unwrap_or("the"));
            let names = distinct(listed.iter().map(|(m, _)| (with_cache(m), &m.params)));
            let points = listed.iter().map(|(_, listing)| call_points(&listing.calls));
            plot(&title, LISTING_AXES, names.into_iter().zip(points).collect())
        };
    by_directory.into_iter().flat_map(chart).collect()
}

/// A phase is named for what was meant. Where caches were not shown to be so, that is said.
fn with_cache(measurement: &Measurement) -> String {
    let (phase, state) = (&measurement.phase, measurement.cache.word());
    if phase.starts_with(state) { phase.clone() } else { format!("{phase} ({state})") }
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
    let timed = largest(subject).into_iter().filter_map(|measurement| {
        let sample = measurement.median_sample()?;
        let batches =
            sample.batches.as_ref().map(|batches| (Some(batches.size), &batches.histogram));
        let (batch, histogram) = sample.histogram.as_ref().map(|each| (None, each)).or(batches)?;
        Some((measurement, batch, histogram))
    });
    let mut charts = Vec::new();
    for ((workload, batched), timed) in
        grouped(timed, |(m, batch, _)| (&m.workload, batch.is_some()))
    {
        let stem = |m: &Measurement, batch: &Option<u64>| match batch {
            Some(size) => format!("{} × {}", m.phase, units::count(*size)),
            None => m.phase.clone(),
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
            &format!("{lead}{workload}{suffix}"),
            axes,
            names.into_iter().zip(points).collect(),
        ));
    }
    charts
}

/// Evenly spaced on the axis, up to the last percentile that the count can tell.
fn percentile_points(histogram: &Histogram) -> Vec<Point> {
    const STEPS: u32 = 48;
    let count = histogram.count() as f64;
    let point = |step: u32| {
        let one_in = count.powf(f64::from(step) / f64::from(STEPS));
        let latency = histogram.quantile(1.0 - 1.0 / one_in)?;
        Some(Point::at(one_in, if step == STEPS { histogram.max_ns } else { latency } as f64 / 1e9))
    };
    (0..=STEPS).filter_map(point).collect()
}

pub fn throughput(subject: &Subject, lead: &str) -> Vec<Markup> {
    let has_shape =
        |m: &&Measurement| m.samples.iter().any(|sample| sample.timeline.len() >= FEWEST_SLICES);
    let mut shown: Vec<_> = largest(subject).into_iter().filter(has_shape).collect();
    // Where data was moved, that is the story; the other phases have their own charts.
    if shown.iter().any(|measurement| measurement.bytes > 0) {
        shown.retain(|measurement| measurement.bytes > 0);
    }
    let names = distinct(shown.iter().map(|m| (format!("{} {}", m.workload, m.phase), &m.params)));
    let chart = |(measurement, name): (&Measurement, String)| {
        let in_bytes = measurement.bytes > 0;
        let height = if in_bytes {
            Axis::linear("throughput", Unit::ByteRate)
        } else {
            Axis::linear("operations a second", Unit::Rate)
        };
        let repeats = measurement.samples.iter().zip(1..).take(MOST_SERIES);
        let lines =
            repeats.map(|(sample, number)| (format!("repeat {number}"), steps(sample, in_bytes)));
        plot(
            &format!("{lead}{name}"),
            (Axis::linear("time since the start", Unit::Seconds), height),
            lines.collect(),
        )
    };
    shown.into_iter().zip(names).flat_map(chart).collect()
}

/// Each slice is a level stretch, so the area under the line is the work done.
fn steps(sample: &Sample, in_bytes: bool) -> Vec<Point> {
    let mut from = 0.0;
    let mut points = Vec::new();
    for slice in &sample.timeline {
        let rate = if in_bytes { slice.bytes } else { slice.ops } as f64 / (slice.until - from);
        points.extend([Point::at(from, rate), Point::at(slice.until, rate)]);
        from = slice.until;
    }
    points
}
