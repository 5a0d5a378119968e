//! Charts as SVG, drawn at a phone's width so that their text never shrinks. Colours are classes.

mod axis;
pub mod flame;
mod lines;
mod rows;

pub use axis::{Axis, Unit};
pub use lines::{Lines, Point, Series};
use maud::{Markup, html};
pub use rows::{Row, Rows};
use unicode_width::UnicodeWidthChar;

use crate::results::printable;

const WIDTH: f64 = 360.0;
const COLOURS: [&str; 8] = ["s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7"];
/// More lines than this in one chart cannot be told apart.
pub const MOST_SERIES: usize = COLOURS.len();

pub fn colour(index: usize) -> &'static str {
    COLOURS[index % COLOURS.len()]
}

/// A chart with its caption, and a legend of styles and their names.
fn figure(title: &str, height: f64, legend: &[(&str, &str)], drawing: Markup) -> Markup {
    html! {
        figure {
            figcaption { (printable(title)) }
            svg viewBox={ "0 0 " (WIDTH) " " (height) } role="img" aria-label=(printable(title)) {
                (drawing)
            }
            @if !legend.is_empty() {
                ul.legend {
                    @for (style, name) in legend { li class=(style) { (printable(name)) } }
                }
            }
        }
    }
}

/// A coordinate, to a tenth of a pixel.
fn pixel(position: f64) -> f64 {
    if position.is_finite() { (position * 10.0).round() / 10.0 } else { 0.0 }
}

/// `text` within `columns`, since SVG does not wrap.
fn shortened(text: &str, columns: usize) -> String {
    let text = printable(text);
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(1);
        used <= columns
    };
    let mut kept: String = text.chars().take_while(fits).collect();
    if kept.len() < text.len() {
        kept.pop();
        kept.push('…');
    }
    kept
}
