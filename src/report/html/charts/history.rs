//! Each measurement through a history of results.

use maud::Markup;

use crate::report::html::svg::{Axis, Lines, Point, Series, Unit, colour};
use crate::report::plain;
use crate::report::sections::comparison::verdict;
use crate::report::sections::history;
use crate::results::{Change, Difference, Document, History};

pub const GUIDE: &str = "Each chart is one measurement through the results, the oldest at the left. \
    Higher is faster. The dashed line is its speed at the start, and where it changed.";

/// Those that slowed most come first.
pub fn trends(document: &Document, lead: &str) -> Vec<Markup> {
    let Some((comparison, history)) = history::of(document) else { return Vec::new() };
    let names = plain::distinct(comparison.differences.iter().map(|it| {
        let activity = plain::capitalised(&plain::activity(&it.workload, &it.phase));
        (format!("{lead}{activity}{}", it.place()), &it.params)
    }));
    let mut all: Vec<_> = comparison.differences.iter().zip(names).collect();
    let ratio = |it: &Difference| it.ratio.unwrap_or(1.0);
    all.sort_by(|(a, _), (b, _)| {
        b.verdict.is_real().cmp(&a.verdict.is_real()).then(ratio(a).total_cmp(&ratio(b)))
    });
    all.into_iter().filter_map(|(it, name)| chart(it, name, history)).collect()
}

fn chart(difference: &Difference, name: String, history: &History) -> Option<Markup> {
    let trend = difference.trend.as_ref()?;
    let points =
        trend.speeds.iter().zip(1u32..).filter_map(|(it, x)| Some(Point::at(x.into(), (*it)?)));
    let style = match difference.verdict {
        Change::Slower => "bad",
        Change::Faster => "good",
        _ => colour(0),
    };
    let ends = format!("{} to {}", history.labels.first()?, history.labels.last()?);
    let dashed = |name, points| Series { name, style: "dashed", points };
    let level = [1.0, trend.speeds.len() as f64].map(|x| Point::at(x, 1.0));
    let mut series = vec![dashed(String::new(), level.into())];
    let mut title = format!("{name}: {}", verdict(difference));
    if let Some(at) = trend.changed_at {
        title += &format!(", {}", history::when(trend, history));
        let top = trend.speeds.iter().flatten().fold(1.0, |top: f64, it| top.max(*it));
        series
            .push(dashed(String::new(), [0.0, top].map(|y| Point::at(at as f64 + 1.0, y)).into()));
    }
    series.push(Series { name: ends, style, points: points.collect::<Vec<_>>() });
    let (x, y) = (Axis::linear("result", Unit::Count), Axis::linear("speed", Unit::Times));
    let labels: Vec<_> = history.labels.iter().map(ToString::to_string).collect();
    Lines { title, x, y, series }.draw_along(&labels)
}
