//! A flame graph, with callers above what they call.

use maud::{Markup, html};

use super::{WIDE, pixel, shortened, wide_figure};
use crate::results::{Stack, printable, units};

const ROW: f64 = 17.0;
const CHARACTER: f64 = 6.7;
/// Narrower frames cannot be seen, and would only swell the page.
const NARROWEST: f64 = 0.5;
const DEEPEST: usize = 128;

struct Frame<'a> {
    name: &'a str,
    depth: usize,
    /// The samples to its left, and its own.
    start: f64,
    samples: f64,
}

/// `None` without samples.
pub fn draw(title: &str, stacks: &[Stack]) -> Option<Markup> {
    let mut sorted: Vec<&Stack> = stacks.iter().collect();
    sorted.sort_by_key(|stack| &stack.frames);
    let total = Some(samples(&sorted)).filter(|total| *total > 0.0)?;
    let mut frames = vec![Frame { name: "all", depth: 0, start: 0.0, samples: total }];
    lay_out(&sorted, 0, 0.0, total * NARROWEST / WIDE, &mut frames);
    let height = ROW * (frames.iter().map(|frame| frame.depth).max()? + 1) as f64;
    let drawing = html! {
        @for frame in &frames { (rectangle(frame, total)) }
        text x="0" y=(height + 13.0) {
            "width: share of " (units::count(total as u64)) " samples; downward: call depth"
        }
    };
    Some(wide_figure(title, height + ROW, &[], drawing))
}

fn samples(stacks: &[&Stack]) -> f64 {
    stacks.iter().map(|stack| stack.samples as f64).sum()
}

/// Adds the frames at `level` and below of `stacks`, which are sorted and agree above it.
fn lay_out<'a>(
    stacks: &[&'a Stack],
    level: usize,
    mut start: f64,
    least: f64,
    frames: &mut Vec<Frame<'a>>,
) {
    for alike in stacks.chunk_by(|a, b| a.frames.get(level) == b.frames.get(level)) {
        let samples = samples(alike);
        if let Some(name) =
            alike[0].frames.get(level).filter(|_| samples >= least && level < DEEPEST)
        {
            frames.push(Frame { name, depth: level + 1, start, samples });
            lay_out(alike, level + 1, start, least, frames);
        }
        start += samples;
    }
}

fn rectangle(frame: &Frame, total: f64) -> Markup {
    let (x, y) = (pixel(WIDE * frame.start / total), ROW * frame.depth as f64);
    let width = pixel(WIDE * frame.samples / total);
    let columns = ((width - 5.0) / CHARACTER) as usize;
    // Functions of one subsystem share a prefix, and so a colour.
    let prefix = frame.name.trim_start_matches('_').split('_').next().unwrap_or_default();
    let colour = super::colour(prefix.bytes().map(usize::from).sum());
    html! {
        g class={ "frame " (colour) } {
            title { (printable(frame.name)) ": " (units::percent(frame.samples / total)) }
            rect x=(x) y=(y) width=(width) height=(ROW) {}
            @if columns >= 3 {
                text x=(x) y=(y) dx="3" dy="12" { (shortened(frame.name, columns)) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_spans_the_samples_of_what_it_calls() {
        let stack = |frames: &str, samples| Stack {
            frames: frames.split(';').map(Into::into).collect(),
            samples,
        };
        let stacks = [stack("a", 1), stack("a;b", 2), stack("a;c", 3), stack("d;b", 4)];
        let mut frames = Vec::new();
        lay_out(&stacks.each_ref(), 0, 0.0, 0.0, &mut frames);
        let found: Vec<_> = frames.iter().map(|f| (f.name, f.depth, f.start, f.samples)).collect();
        let expected = [
            ("a", 1, 0., 6.),
            ("b", 2, 1., 2.),
            ("c", 2, 3., 3.),
            ("d", 1, 6., 4.),
            ("b", 2, 6., 4.),
        ];
        assert_eq!(found, expected);
    }
}
