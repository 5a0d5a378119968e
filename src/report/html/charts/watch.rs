//! The probes of `fswhy watch` against the clock, with the stalls behind them.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use maud::{Markup, html};

use crate::report::html::svg::{Axis, Scale, Unit, colour, fitting_figure, pixel};
use crate::results::{Document, Probe, Recurrence, Watch, WatchedDirectory, units};

pub const GUIDE: &str = "The slowest probe of each kind in each stretch, by the machine's clock. \
    A red band is a stall, and a grey one a time in which fswhy itself did not run.";

const HEIGHT: f64 = 250.0;
const LEFT: f64 = 66.0;
const RIGHT_MARGIN: f64 = 40.0;
const TOP: f64 = 26.0;
const BOTTOM: f64 = HEIGHT - 24.0;
/// So that a stall of a second shows in a day.
const NARROWEST_BAND: f64 = 2.0;
const BETWEEN_TICKS: f64 = 85.0;
const DAY: f64 = 86_400.0;
/// Seconds between ticks that fall on round times.
const STEPS: [f64; 17] = [
    1.0, 2.0, 5.0, 10.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 900.0, 1800.0, 3600.0, 7200.0,
    10_800.0, 21_600.0, 43_200.0,
];

pub fn timeline(document: &Document, prefix: &str) -> Vec<Markup> {
    let Some(clock) = document.watch.as_ref().and_then(Clock::of) else { return Vec::new() };
    clock.watch.directories.iter().filter_map(|it| chart(&clock, it, prefix)).collect()
}

/// The horizontal axis.
struct Clock<'w> {
    watch: &'w Watch,
    began: DateTime,
    right: f64,
}

impl<'w> Clock<'w> {
    fn of(watch: &'w Watch) -> Option<Self> {
        let began = watch.began.parse().ok().filter(|_| (1e-3..1e9).contains(&watch.seconds))?;
        Some(Self { watch, began, right: LEFT })
    }

    fn across(&self, width: f64) -> Self {
        Self { right: width - RIGHT_MARGIN, ..*self }
    }

    fn place(&self, seconds: f64) -> f64 {
        pixel(LEFT + (seconds / self.watch.seconds).clamp(0.0, 1.0) * (self.right - LEFT))
    }

    fn time(&self, seconds: f64, format: &str) -> String {
        let later = SignedDuration::from_millis((seconds * 1e3).round() as i64);
        self.began.saturating_add(later).strftime(format).to_string()
    }

    /// Seconds of the run, and their labels.
    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let least = self.watch.seconds * BETWEEN_TICKS / (self.right - LEFT);
        let step = STEPS.into_iter().find(|it| *it >= least).unwrap_or((least / DAY).ceil() * DAY);
        let format = match step {
            ..60.0 => "%T",
            _ if self.watch.seconds < DAY => "%R",
            _ => "%b %-d %R",
        };
        let of_the_day = self.began.duration_since(self.began.start_of_day()).as_secs_f64();
        let first = (-of_the_day).rem_euclid(step);
        let ticks = (0..).map(move |index| first + f64::from(index) * step);
        ticks.take_while(|at| *at <= self.watch.seconds).map(move |at| (at, self.time(at, format)))
    }

    fn band(&self, from: f64, to: f64, is_a_pause: bool, words: &str) -> Markup {
        let width = pixel(self.place(to) - self.place(from)).max(NARROWEST_BAND);
        html! {
            rect.band.pause[is_a_pause] x=(self.place(from)) y=(TOP) width=(width) height=(BOTTOM - TOP) {
                title { (self.time(from, "%T")) ": " (words) }
            }
        }
    }

    fn bands(&self, stalls: &[Recurrence], are_pauses: bool) -> Markup {
        html! {
            @for stalls in stalls {
                @for &(from, to) in &stalls.latest {
                    @let words = format!("{}, {}", units::seconds(to - from), stalls.cause.words());
                    (self.band(from, to, are_pauses, &words))
                }
            }
        }
    }
}

fn chart(clock: &Clock, directory: &WatchedDirectory, prefix: &str) -> Option<Markup> {
    let stretches = &directory.timeline;
    let points = |probe| stretches.iter().filter_map(move |it| Some((it, it.slowest(probe)?)));
    let axis = Axis::logarithmic("latency", Unit::Seconds);
    // The threshold is always in sight, so that a healthy mount's noise looks as small as it is.
    let heights = Probe::ALL.into_iter().flat_map(points).map(|(_, seconds)| seconds);
    let y = axis.fit(heights.chain([clock.watch.threshold_seconds]), (BOTTOM, TOP))?;
    let made = Probe::ALL.into_iter().filter(|probe| points(*probe).next().is_some());
    let mut legend: Vec<_> = made.map(|probe| (colour(probe as usize), probe.name())).collect();
    legend.extend((!directory.stalls.is_empty()).then_some(("bad", "stall")));
    // Of older stalls, only their stretches are known.
    let overflowing = directory.stalls.iter().filter(|it| it.count > it.latest.len() as u64);
    let known_from = overflowing.filter_map(|it| Some(it.latest.first()?.0)).fold(0.0, f64::max);
    let older =
        stretches.iter().filter(|it| it.stalled_seconds > 0.0 && it.at_seconds < known_from);
    let drawing = |clock: &Clock| {
        html! {
            text x="4" y="12" { (axis.title()) }
            (grid(clock, &y))
            (clock.bands(&clock.watch.pauses, true))
            (clock.bands(&directory.stalls, false))
            @for it in older.clone() {
                @let words = format!("{} in stalls", units::seconds(it.stalled_seconds));
                (clock.band(it.at_seconds, it.at_seconds + it.stalled_seconds, false, &words))
            }
            @for probe in Probe::ALL {
                @let corners = points(probe).map(|(stretch, seconds)| {
                    (clock.place(stretch.at_seconds + stretch.seconds), y.place(seconds))
                });
                (line(probe, corners.collect()))
            }
        }
    };
    let title = format!("{prefix}{}", directory.path);
    Some(fitting_figure(&title, HEIGHT, &legend, |width| drawing(&clock.across(width))))
}

fn grid(clock: &Clock, y: &Scale) -> Markup {
    html! {
        @for &tick in &y.ticks {
            line.grid x1=(LEFT) x2=(clock.right) y1=(y.place(tick)) y2=(y.place(tick)) {}
            text x=(LEFT - 5.0) y=(y.place(tick)) dy="4" text-anchor="end" { (Unit::Seconds.short(tick)) }
        }
        @for (at, label) in clock.ticks() {
            line.grid x1=(clock.place(at)) x2=(clock.place(at)) y1=(TOP) y2=(BOTTOM) {}
            text x=(clock.place(at)) y=(BOTTOM + 16.0) text-anchor="middle" { (label) }
        }
    }
}

fn line(probe: Probe, corners: Vec<(f64, f64)>) -> Markup {
    let points: Vec<_> = corners.iter().map(|(x, y)| format!("{x},{y}")).collect();
    html! {
        g class=(colour(probe as usize)) {
            @match corners[..] {
                [] => {}
                [(x, y)] => circle.dot cx=(x) cy=(y) r="2.8" {}
                _ => polyline.line points=(points.join(" ")) { title { (probe.name()) } }
            }
        }
    }
}
