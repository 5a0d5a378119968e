//! The one chart that shows a finding best.

use std::collections::HashSet;

use maud::Markup;

use super::{rates, scaling, timing};
use crate::report::html::svg::{Axis, Row, Rows, Unit, colour};
use crate::report::labels::{Subject, byte_rate};
use crate::report::plain;
use crate::results::{Document, Finding, Measurement};

type Draw = fn(&Subject, &str) -> Vec<Markup>;

/// The findings that a shape gives away. The others show in the latencies of what they cite.
const SHAPES: [(&[&str], Draw, &str); 4] = [
    (
        &["large-dir-cost", "cache-cliff"],
        |subject, _| scaling::directory_size(std::slice::from_ref(subject)),
        scaling::SIZE_GUIDE,
    ),
    (
        &["dir-contention", "serial-lookups", "seek-thrash", "throttled-device"],
        scaling::speed_up,
        scaling::WORKERS_GUIDE,
    ),
    (&["slow-cold-listing"], timing::listings, timing::LISTING_GUIDE),
    (
        &["burst-credits", "dirty-throttling", "stalls"],
        timing::throughput,
        timing::THROUGHPUT_GUIDE,
    ),
];
const TAIL_GUIDE: &str = "Higher is slower. The typical call is at the left of the chart, and the \
    rare slow ones are at the right.";
const TIMES_GUIDE: &str = "A bar is the typical call. Its line runs on to the slowest one in a \
    hundred.";
const NEIGHBOURS_GUIDE: &str = "What other programs took of the processors during each phase.";
const MOST_ROWS: usize = 8;

/// The chart, and how to read it. `cited` are the finding's measurements.
pub fn chart(
    document: &Document,
    finding: &Finding,
    cited: &[&Measurement],
) -> Option<(Markup, &'static str)> {
    let first = |charts: Vec<Markup>, guide| Some((charts.into_iter().next()?, guide));
    let shape = SHAPES.iter().find(|it| it.0.contains(&finding.id.as_str()));
    let is_of_streams = cited.iter().all(|it| byte_rate(it).is_some());
    shape
        .and_then(|&(_, draw, guide)| first(draw(&with_their_sweeps(document, cited)?, ""), guide))
        .or_else(|| match finding.id.as_str() {
            "busy-machine" => Some((neighbours(document, finding)?, NEIGHBOURS_GUIDE)),
            "slow-flush" | "unfit" => {
                first(timing::latencies_of("Time for each call", cited), TAIL_GUIDE)
            }
            _ if is_of_streams => None,
            _ => Some((times(cited)?, TIMES_GUIDE)),
        })
        .or_else(|| first(rates::of("Rates", cited), rates::GUIDE))
}

fn times(cited: &[&Measurement]) -> Option<Markup> {
    let row = |(it, name): (&&Measurement, String)| {
        let [p50, p99] = [it.latency_ns?.p50, it.latency_ns?.p99].map(|ns| ns as f64 / 1e9);
        Some(Row { name, style: colour(0), value: p50, range: Some((p50, p99)), ..Row::default() })
    };
    let rows = cited.iter().zip(plain::titles(cited.iter().copied())).filter_map(row);
    let axis = Axis::linear("time for one call", Unit::Seconds);
    Rows::new("Time for each call".into(), axis, rows.take(MOST_ROWS).collect()).draw()
}

fn neighbours(document: &Document, finding: &Finding) -> Option<Markup> {
    let own = document.measurements.iter();
    let own: Vec<_> =
        own.filter(|it| finding.target.iter().all(|path| *path == it.target.path)).collect();
    let row = |(it, name): (&&Measurement, String)| {
        let load = it.median_sample()?.load?;
        let value = (100.0 * load.other_cpu_seconds / (load.seconds * load.cpus as f64)).min(100.0);
        Some(Row { name, style: colour(1), value, note: "%".into(), ..Row::default() })
    };
    let rows = own.iter().zip(plain::titles(own.iter().copied())).filter_map(row);
    let axis = Axis::linear("percent of all processors", Unit::Count);
    Rows::new("Other programs".into(), axis, rows.take(MOST_ROWS).collect()).draw()
}

/// All the measurements of the cited phases, at every size and number of workers.
fn with_their_sweeps<'a>(document: &'a Document, cited: &[&Measurement]) -> Option<Subject<'a>> {
    let key = |it: &Measurement| (it.target.path.clone(), it.title());
    let phases: HashSet<_> = cited.iter().map(|it| key(it)).collect();
    let measurements =
        document.measurements.iter().filter(|it| phases.contains(&key(it))).collect();
    (!cited.is_empty()).then(|| Subject {
        name: String::new(),
        document,
        target: None,
        measurements,
    })
}
