//! Which charts a set of results has, and what goes in each.

pub mod evidence;
mod history;
mod load;
mod profiles;
mod rates;
mod scaling;
mod timing;
mod watch;

use maud::{Markup, html};

use super::svg::{Axis, Lines, MOST_SERIES, Point, Series, colour};
use crate::report::labels::{Subject, titles};
use crate::report::plain::capitalised;
use crate::results::Document;

/// Past this, a section's charts are only noise; the tables still hold every figure.
pub const MOST_CHARTS: usize = 36;

const CHARTS_IN_A_ROW: usize = 3;
pub const SYSTEM_CALLS: &str = "System calls";

/// A part of the page, left out if it has nothing to show.
pub struct Section {
    pub title: &'static str,
    pub body: Vec<Markup>,
}

impl Section {
    pub fn anchor(&self) -> String {
        self.title.to_lowercase().replace(' ', "-")
    }

    fn of_charts((title, guide, charts): (&'static str, &str, Vec<Markup>)) -> Option<Self> {
        let body = vec![html! { @if !guide.is_empty() { p.guide { (guide) } } }, gallery(charts)?];
        Some(Self { title, body })
    }
}

/// What a chart's title starts with, where there are several to tell apart.
pub fn lead(name: &str, count: usize) -> String {
    if count > 1 { format!("{name}: ") } else { String::new() }
}

/// A chart's title from our own words.
pub fn headed(lead: &str, words: &str) -> String {
    if lead.is_empty() { capitalised(words) } else { format!("{lead}{words}") }
}

fn by_document(documents: &[Document], draw: fn(&Document, &str) -> Vec<Markup>) -> Vec<Markup> {
    let all = documents.iter().zip(titles(documents));
    all.flat_map(|(document, title)| draw(document, &lead(&title, documents.len()))).collect()
}

/// The charts that are a command's own answer, and those of them that are too many to keep in view.
pub fn leading(documents: &[Document]) -> (Vec<Section>, Option<Section>) {
    let mut more = Vec::new();
    let mut first_few = |draw| {
        let mut charts = by_document(documents, draw);
        more.extend(charts.drain(charts.len().min(CHARTS_IN_A_ROW)..));
        charts
    };
    let all = [
        ("History", history::GUIDE, first_few(history::trends)),
        ("Timeline", watch::GUIDE, by_document(documents, watch::timeline)),
        ("Steady load", load::GUIDE, first_few(load::curves)),
        ("Where the time went", "", by_document(documents, profiles::time)),
    ];
    (
        all.into_iter().filter_map(Section::of_charts).collect(),
        Section::of_charts(("More charts", "", more)),
    )
}

pub fn processes_and_paths(documents: &[Document]) -> Option<Section> {
    let charts = by_document(documents, profiles::processes_and_paths);
    Section::of_charts(("Processes and paths", "", charts))
}

/// All the others, the most telling first.
pub fn details(documents: &[Document], subjects: &[Subject]) -> Vec<Section> {
    let by_subject = |draw: fn(&Subject, &str) -> Vec<Markup>| -> Vec<Markup> {
        subjects.iter().flat_map(|it| draw(it, &lead(&it.name, subjects.len()))).collect()
    };
    let by_document = |draw| by_document(documents, draw);
    let rates = if subjects.len() == 1 { by_subject(rates::by_workload) } else { Vec::new() };
    let all = [
        ("Old against new", rates::COMPARISON_GUIDE, by_document(rates::comparison)),
        ("Cost against directory size", scaling::SIZE_GUIDE, scaling::directory_size(subjects)),
        ("Speed-up against workers", scaling::WORKERS_GUIDE, by_subject(scaling::speed_up)),
        ("Listing call by call", timing::LISTING_GUIDE, {
            [by_subject(timing::listings), by_document(timing::inspected_listings)].concat()
        }),
        ("Rates", rates::GUIDE, rates),
        ("Latency distributions", timing::LATENCY_GUIDE, by_subject(timing::latencies)),
        ("Throughput over time", timing::THROUGHPUT_GUIDE, by_subject(timing::throughput)),
        ("Worker by worker", scaling::EACH_WORKER_GUIDE, by_subject(scaling::each_worker)),
        (SYSTEM_CALLS, profiles::CALLS_GUIDE, by_document(profiles::calls)),
        ("Flame graph", profiles::FLAME_GUIDE, by_document(profiles::flames)),
    ];
    all.into_iter().filter_map(Section::of_charts).collect()
}

/// `None` without charts.
pub fn gallery(charts: Vec<Markup>) -> Option<Markup> {
    (!charts.is_empty()).then(|| {
        html! {
            div.gallery { @for chart in charts.iter().take(MOST_CHARTS) { (chart) } }
            @if charts.len() > MOST_CHARTS {
                p.guide {
                    "These are the first " (MOST_CHARTS) " of " (charts.len()) " charts. "
                    "The tables hold every figure."
                }
            }
        }
    })
}

/// As few charts as give each line a colour of its own.
fn plot(title: &str, (x, y): (Axis, Axis), lines: Vec<(String, Vec<Point>)>) -> Vec<Markup> {
    let each = lines.len().div_ceil(lines.len().div_ceil(MOST_SERIES).max(1)).max(1);
    let chart = |lines: &[(String, Vec<Point>)]| {
        Lines { title: title.into(), x, y, series: coloured(lines.to_vec()) }.draw()
    };
    lines.chunks(each).filter_map(chart).collect()
}

fn coloured(lines: Vec<(String, Vec<Point>)>) -> Vec<Series> {
    let series = |(index, (name, points))| Series { name, style: colour(index), points };
    lines.into_iter().enumerate().map(series).collect()
}
