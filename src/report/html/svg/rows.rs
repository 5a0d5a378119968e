//! Named values on one axis: bars, or dots where the axis is logarithmic and has no zero.

use maud::{Markup, html};
use unicode_width::UnicodeWidthStr;

use super::axis::{Axis, Scale};
use super::{WIDTH, figure, shortened};
use crate::results::printable;

const LEFT: f64 = 6.0;
const RIGHT: f64 = WIDTH - 6.0;
const ROW: f64 = 31.0;
const LINE: f64 = 14.0;
const FOOT: f64 = 36.0;
/// Characters that fit across the chart.
const COLUMNS: usize = 54;

pub struct Rows {
    pub title: String,
    pub axis: Axis,
    pub rows: Vec<Row>,
    /// A value to judge the rows by.
    pub mark: Option<f64>,
    pub legend: Vec<(&'static str, &'static str)>,
}

#[derive(Default)]
pub struct Row {
    pub name: String,
    pub style: &'static str,
    pub value: f64,
    /// Follows the value.
    pub note: String,
    pub range: Option<(f64, f64)>,
    pub repeats: Vec<f64>,
}

impl Rows {
    pub fn new(title: String, axis: Axis, rows: Vec<Row>) -> Self {
        Self { title, axis, rows, mark: None, legend: Vec::new() }
    }

    /// `None` if there is nothing to draw.
    pub fn draw(mut self) -> Option<Markup> {
        self.rows.retain(|row| self.axis.holds(row.value));
        let ranges = self.rows.iter().filter_map(|row| row.range).flat_map(<[f64; 2]>::from);
        let values = self.rows.iter().map(|row| row.value).chain(ranges).chain(self.mark);
        let scale = self.axis.fit(values, (LEFT, RIGHT)).filter(|_| !self.rows.is_empty())?;
        let mut bottom = 2.0;
        let mut place = |row| {
            let top = bottom + if self.is_tall(row) { LINE } else { 0.0 };
            bottom = top + ROW;
            top - 2.0
        };
        let tops: Vec<f64> = self.rows.iter().map(&mut place).collect();
        let anchor = |tick| match scale.place(tick) {
            LEFT => "start",
            RIGHT => "end",
            _ => "middle",
        };
        let drawing = html! {
            @for (row, top) in self.rows.iter().zip(tops) {
                g class=(row.style) transform={ "translate(0 " (top) ")" } {
                    (self.row(row, &scale))
                }
            }
            line.grid x1=(LEFT) x2=(RIGHT) y1=(bottom) y2=(bottom) {}
            @for &tick in &scale.ticks {
                line.grid x1=(scale.place(tick)) x2=(scale.place(tick))
                    y1=(bottom) y2=(bottom + 4.0) {}
                text x=(scale.place(tick)) y=(bottom + 16.0) text-anchor=(anchor(tick)) {
                    (self.axis.unit.short(tick))
                }
            }
            text x=(WIDTH / 2.0) y=(bottom + FOOT - 4.0) text-anchor="middle" {
                (self.axis.title())
            }
        };
        Some(figure(&self.title, bottom + FOOT, &self.legend, drawing))
    }

    fn figure(&self, row: &Row) -> String {
        format!("{} {}", self.axis.unit.words(row.value), row.note)
    }

    /// Whether its name needs a line of its own.
    fn is_tall(&self, row: &Row) -> bool {
        row.name.width() + self.figure(row).len() + 2 > COLUMNS
    }

    fn row(&self, row: &Row, scale: &Scale) -> Markup {
        const MIDDLE: f64 = 22.0;
        let figure = self.figure(row);
        let height = if self.is_tall(row) { 13.0 - LINE } else { 13.0 };
        html! {
            title { (printable(&row.name)) ": " (figure) }
            text.label x=(LEFT) y=(height) { (shortened(&row.name, COLUMNS)) }
            text x=(RIGHT) y="13" text-anchor="end" { (figure) }
            @if let Some(mark) = self.mark.map(|mark| scale.place(mark)) {
                line.mark x1=(mark) x2=(mark) y1=(MIDDLE - 6.0) y2=(MIDDLE + 6.0) {}
            }
            @if self.axis.logarithmic {
                line.grid x1=(LEFT) x2=(RIGHT) y1=(MIDDLE) y2=(MIDDLE) {}
                circle.dot cx=(scale.place(row.value)) cy=(MIDDLE) r="4.5" {}
            } @else {
                rect.bar x=(LEFT) y=(MIDDLE - 5.0)
                    width=(super::pixel(scale.place(row.value) - LEFT).max(1.0)) height="10" rx="1" {}
            }
            @if let Some((low, high)) = row.range {
                line.range x1=(scale.place(low)) x2=(scale.place(high)) y1=(MIDDLE) y2=(MIDDLE) {}
            }
            @for &repeat in &row.repeats {
                circle.repeat cx=(scale.place(repeat)) cy=(MIDDLE) r="2" {}
            }
        }
    }
}
