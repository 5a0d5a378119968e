//! Lines through points, on two axes.

use maud::{Markup, html};

use super::axis::{Axis, Scale, Unit};
use super::{WIDTH, figure, shortened};
use crate::results::printable;

const HEIGHT: f64 = 240.0;
const LEFT: f64 = 66.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 26.0;
const BOTTOM: f64 = HEIGHT - 38.0;
/// A line of more points than this has no dots, and nor has one over time.
const MOST_DOTS: usize = 16;
/// About two for each pixel.
const MOST_POINTS: usize = 600;
/// A name ends just past its tick, so that the last one stays within the chart.
const NAME_OVERHANG: f64 = 8.0;
const NAME_COLUMNS: usize = 7;

pub struct Lines {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

pub struct Series {
    pub name: String,
    /// A colour, or `dashed` for a line to judge the others by.
    pub style: &'static str,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    /// The least and most `y` over the repeats.
    pub range: Option<(f64, f64)>,
}

impl Point {
    pub fn at(x: f64, y: f64) -> Self {
        Self { x, y, range: None }
    }
}

impl Lines {
    /// `None` if there is nothing to draw.
    pub fn draw(self) -> Option<Markup> {
        self.draw_along(&[])
    }

    /// The same, where `x` counts through `names` from 1. With no names it is a figure.
    pub fn draw_along(mut self, names: &[String]) -> Option<Markup> {
        for series in &mut self.series {
            series.points.retain(|point| self.x.holds(point.x) && self.y.holds(point.y));
            series.points.sort_by(|a, b| a.x.total_cmp(&b.x));
        }
        self.series.retain(|series| !series.points.is_empty());
        let points = || self.series.iter().flat_map(|series| &series.points);
        let ranges = points().filter_map(|point| point.range).flat_map(<[f64; 2]>::from);
        let x = match names.len() {
            0 => self.x.fit(points().map(|point| point.x), (LEFT, RIGHT))?,
            count => self.x.through(count, (LEFT, RIGHT)),
        };
        let y = self.y.fit(points().map(|point| point.y).chain(ranges), (BOTTOM, TOP))?;
        let named = self.series.iter().filter(|series| !series.name.is_empty());
        let legend: Vec<_> = named.map(|series| (series.style, series.name.as_str())).collect();
        let drawing = html! {
            (self.axes(&x, &y, names))
            @for series in &self.series { (self.line(series, &x, &y, names)) }
        };
        Some(figure(&self.title, HEIGHT, &legend, drawing))
    }

    fn x_in_words(&self, x: f64, names: &[String]) -> String {
        let name = names.get((x as usize).wrapping_sub(1));
        name.map_or_else(|| self.x.unit.short(x), |name| printable(name).into())
    }

    fn axes(&self, x: &Scale, y: &Scale, names: &[String]) -> Markup {
        html! {
            text x="4" y="12" { (self.y.title()) }
            @for &tick in &y.ticks {
                line.grid x1=(LEFT) x2=(RIGHT) y1=(y.place(tick)) y2=(y.place(tick)) {}
                text x=(LEFT - 5.0) y=(y.place(tick)) dy="4" text-anchor="end" {
                    (self.y.unit.short(tick))
                }
            }
            @for &tick in &x.ticks {
                line.grid x1=(x.place(tick)) x2=(x.place(tick)) y1=(TOP) y2=(BOTTOM) {}
                @if names.is_empty() {
                    text x=(x.place(tick)) y=(BOTTOM + 15.0) text-anchor="middle" {
                        (self.x.unit.short(tick))
                    }
                } @else {
                    text x=(x.place(tick) + NAME_OVERHANG) y=(BOTTOM + 15.0) text-anchor="end" {
                        (shortened(&self.x_in_words(tick, names), NAME_COLUMNS))
                    }
                }
            }
            text x=(LEFT.midpoint(RIGHT)) y=(HEIGHT - 5.0) text-anchor="middle" { (self.x.title()) }
        }
    }

    fn line(&self, series: &Series, x: &Scale, y: &Scale, names: &[String]) -> Markup {
        let corner = |point: &Point| format!("{},{}", x.place(point.x), y.place(point.y));
        let mut corners: Vec<String> = thinned(&series.points).iter().map(corner).collect();
        corners.dedup();
        let dotted = series.points.len() <= MOST_DOTS
            && series.style != "dashed"
            && self.x.unit != Unit::Seconds;
        html! {
            g class=(series.style) {
                polyline.line points=(corners.join(" ")) { title { (printable(&series.name)) } }
                @for point in series.points.iter().filter(|_| dotted) {
                    @if let Some((low, high)) = point.range {
                        line.range x1=(x.place(point.x)) x2=(x.place(point.x))
                            y1=(y.place(low)) y2=(y.place(high)) {}
                    }
                    circle.dot cx=(x.place(point.x)) cy=(y.place(point.y)) r="2.8" {
                        title {
                            (printable(&series.name)) " at " (self.x_in_words(point.x, names))
                            ": " (self.y.unit.words(point.y))
                        }
                    }
                }
            }
        }
    }
}

/// The lowest and highest point of each stretch, so that no stall or spike is lost.
fn thinned(points: &[Point]) -> Vec<Point> {
    if points.len() <= MOST_POINTS {
        return points.to_vec();
    }
    let extremes = |stretch: &[Point]| {
        let by_height = |a: &usize, b: &usize| stretch[*a].y.total_cmp(&stretch[*b].y);
        let mut kept = [(0..stretch.len()).min_by(by_height), (0..stretch.len()).max_by(by_height)];
        kept.sort();
        kept.map(|index| stretch[index.unwrap_or(0)])
    };
    points.chunks(points.len().div_ceil(MOST_POINTS / 2)).flat_map(extremes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_a_lone_spike() {
        let mut points: Vec<_> = (0..10_000).map(|x| Point::at(f64::from(x), 1.0)).collect();
        points[4321].y = 99.0;
        let kept = thinned(&points);
        assert!(kept.len() <= MOST_POINTS && kept.iter().any(|point| point.y == 99.0));
    }
}
