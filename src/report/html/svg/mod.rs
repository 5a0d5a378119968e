//! Charts as SVG, drawn at a phone's width so that their text never shrinks. Colours are classes.

mod axis;
pub mod flame;
mod lines;
mod rows;

pub use axis::{Axis, Scale, Unit};
pub use lines::{Lines, Point, Series};
use maud::{Markup, html};
pub use rows::{Row, Rows};
use unicode_width::UnicodeWidthChar;

use crate::results::printable;

pub const WIDTH: f64 = 360.0;
pub const WIDE: f64 = 1160.0;
const COLOURS: [&str; 8] = ["s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7"];
/// More lines than this in one chart cannot be told apart.
pub const MOST_SERIES: usize = COLOURS.len();

pub fn colour(index: usize) -> &'static str {
    COLOURS[index % COLOURS.len()]
}

/// A chart with its caption, and a legend of styles and their names.
pub fn figure(title: &str, height: f64, legend: &[(&str, &str)], drawing: Markup) -> Markup {
    html! {
        figure {
            figcaption { (printable(title)) }
            (canvas(title, (WIDTH, height), drawing))
            (key(legend))
        }
    }
}

/// The same across the page, `WIDE` units wide. On a phone it scrolls sideways.
pub fn wide_figure(title: &str, height: f64, legend: &[(&str, &str)], drawing: Markup) -> Markup {
    html! {
        figure.wide {
            figcaption { (printable(title)) }
            div.scroll tabindex="0" { (canvas(title, (WIDE, height), drawing)) }
            (key(legend))
        }
    }
}

/// For a chart that must be seen whole: drawn at both widths, of which the style shows one.
pub fn fitting_figure(
    title: &str,
    height: f64,
    legend: &[(&str, &str)],
    draw: impl Fn(f64) -> Markup,
) -> Markup {
    html! {
        figure.fitting {
            figcaption { (printable(title)) }
            @for width in [WIDTH, WIDE] { (canvas(title, (width, height), draw(width))) }
            (key(legend))
        }
    }
}

fn canvas(title: &str, (width, height): (f64, f64), drawing: Markup) -> Markup {
    html! {
        svg viewBox={ "0 0 " (width) " " (height) } role="img" aria-label=(printable(title)) {
            (drawing)
        }
    }
}

fn key(legend: &[(&str, &str)]) -> Markup {
    html! {
        @if !legend.is_empty() {
            ul.legend { @for (style, name) in legend { li class=(style) { (printable(name)) } } }
        }
    }
}

/// A coordinate, to a tenth of a pixel.
pub fn pixel(position: f64) -> f64 {
    if position.is_finite() { (position * 10.0).round() / 10.0 } else { 0.0 }
}

/// `text` within `columns`, since SVG does not wrap. A path keeps its end.
fn shortened(text: &str, columns: usize) -> String {
    let mut characters: Vec<char> = printable(text).chars().collect();
    let turn = |all: &mut Vec<char>| {
        if text.starts_with('/') {
            all.reverse()
        }
    };
    turn(&mut characters);
    let mut used = 0;
    let fits = |character: &&char| {
        used += character.width().unwrap_or(1);
        used <= columns
    };
    let kept = characters.iter().take_while(fits).count();
    if kept < characters.len() {
        characters.truncate(kept.saturating_sub(1));
        characters.push('…');
    }
    turn(&mut characters);
    characters.into_iter().collect()
}
