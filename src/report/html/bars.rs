//! Bars for the first screen. Their words are plain HTML, so they wrap and keep their size.

use maud::{Markup, html};

use super::svg::pixel;
use crate::results::{printable, units};

pub struct Bar {
    pub name: String,
    pub style: &'static str,
    pub value: f64,
    /// The value in words.
    pub figure: String,
    /// Goes below the bar.
    pub note: Option<String>,
}

impl Bar {
    pub fn new(
        name: impl Into<String>,
        style: &'static str,
        value: f64,
        words: fn(f64) -> String,
    ) -> Self {
        Self { name: name.into(), style, value, figure: words(value), note: None }
    }
}

/// The largest fills the width.
pub fn draw(bars: &[Bar]) -> Markup {
    out_of(bars.iter().map(|bar| bar.value).fold(0.0, f64::max), bars)
}

pub fn out_of(whole: f64, bars: &[Bar]) -> Markup {
    /// Any less could not be seen.
    const THINNEST: f64 = 0.6;
    html! {
        @for bar in bars {
            div class={ "meter " (bar.style) } {
                span { (printable(&bar.name)) }
                b { (printable(&bar.figure)) }
                svg aria-hidden="true" {
                    rect.bar width={ (pixel(100.0 * bar.value / whole).max(THINNEST)) "%" }
                        height="100%" rx="3" {}
                }
                @if let Some(note) = &bar.note { small { (note) } }
            }
        }
    }
}

/// One bar across the page, from each part's style, name and value. `None` if it has no length.
pub fn stacked(
    title: &str,
    parts: &[(&str, &str, f64)],
    words: fn(f64) -> String,
) -> Option<Markup> {
    let whole = Some(parts.iter().map(|part| part.2).sum::<f64>()).filter(|it| it.is_normal())?;
    let shown = || parts.iter().filter(|(_, _, value)| *value > 0.0);
    let starts = shown().scan(0.0, |end, part| Some(std::mem::replace(end, *end + part.2)));
    let across = |value: f64| format!("{}%", pixel(100.0 * value / whole));
    Some(html! {
        figure.stacked {
            figcaption { (printable(title)) }
            svg role="img" aria-label=(printable(title)) {
                @for ((style, name, value), start) in shown().zip(starts) {
                    rect class={ "bar " (style) } x=(across(start)) width=(across(*value)) height="100%" {
                        title { (name) ": " (words(*value)) }
                    }
                }
            }
            ul.parts {
                @for (style, name, value) in shown() {
                    li class=(style) { b { (units::percent(value / whole)) } " " (name) " " small { (words(*value)) } }
                }
            }
        }
    })
}
