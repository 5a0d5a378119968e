//! A time in which a call did not return.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ByteString, Cause, Document, Moment, Target};

/// One call that took far longer than its like, or a time in which the run itself stood still.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stall {
    /// When it began, in RFC 3339 with the offset of the machine's time zone. Empty if an
    /// imported log does not say.
    pub began: String,
    /// How long it lasted.
    pub seconds: f64,
    /// The part of that in which fswhy did not run either: its machine was paused or starved, or
    /// it was stopped. That part is not the filesystem's doing.
    pub paused_seconds: f64,
    /// The system call that waited; absent if it was not seen.
    pub call: Option<String>,
    /// What the run was doing, such as `meta create` or `cleaning up`.
    pub during: Option<String>,
    /// The file of the call, or else the directory under test.
    pub path: Option<ByteString>,
    /// What such a call usually took.
    pub usual_seconds: Option<f64>,
    /// Whether the call still hung when the result was saved, so that it lasted longer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// Why it hung; from `fswhy watch`.
    pub cause: Option<Cause>,
    /// What else was so at the time; likewise.
    pub moment: Option<Box<Moment>>,
}

impl Stall {
    /// Nothing shorter is a stall.
    pub(crate) const SHORTEST_SECONDS: f64 = 0.5;
    /// Nor is anything within this many times the usual: that is a slow mount's tail.
    pub(crate) const TIMES_THE_USUAL: f64 = 10.0;
    /// A list holds no more than this, the longest.
    pub(crate) const MOST_KEPT: usize = 64;

    /// Whether a call of `seconds` is a stall among calls that take `usual_seconds`.
    pub(crate) fn stands_out(seconds: f64, usual_seconds: f64) -> bool {
        seconds >= Self::SHORTEST_SECONDS.max(Self::TIMES_THE_USUAL * usual_seconds)
    }

    /// Whether the pause accounts for it, so that the filesystem is not to blame.
    pub fn is_pause(&self) -> bool {
        let rest = self.seconds - self.paused_seconds;
        self.paused_seconds > 0.0 && !Self::stands_out(rest, self.usual_seconds.unwrap_or(0.0))
    }

    /// Adds it to `stalls`. In a full list it takes the place of the shortest, if it is longer.
    pub(crate) fn keep_in(self, stalls: &mut Vec<Self>) {
        stalls.push(self);
        if stalls.len() > Self::MOST_KEPT {
            let by_length =
                |a: &usize, b: &usize| stalls[*a].seconds.total_cmp(&stalls[*b].seconds);
            let shortest = (0..stalls.len()).min_by(by_length).unwrap_or(0);
            stalls.remove(shortest);
        }
    }

    /// In the order of time, and of those that overlap only the longest: one freeze holds up
    /// every thread.
    pub(crate) fn distinct(mut stalls: Vec<Self>) -> Vec<Self> {
        let start = |stall: &Self| stall.span().map_or(0.0, |span| span.start);
        stalls.sort_by(|a, b| start(a).total_cmp(&start(b)));
        stalls.dedup_by(|later, kept| {
            let middle = |span: Range<f64>| span.start.midpoint(span.end);
            let holds = |a: &Self, b: &Self| {
                a.span().zip(b.span()).is_some_and(|(a, b)| a.contains(&middle(b)))
            };
            let is_same =
                later.is_pause() == kept.is_pause() && (holds(kept, later) || holds(later, kept));
            if is_same && later.seconds > kept.seconds {
                std::mem::swap(later, kept);
            }
            is_same
        });
        stalls
    }

    /// The time of day, as the machine's clock showed it. An imported log may not tell.
    pub(crate) fn time_of_day(&self) -> Option<&str> {
        self.began.split_once('T')?.1.get(..8)
    }

    /// In seconds since 1970; `None` if `began` is no date.
    pub(crate) fn span(&self) -> Option<Range<f64>> {
        let start = self.began.parse::<jiff::Timestamp>().ok()?.as_millisecond() as f64 / 1e3;
        Some(start..start + self.seconds)
    }
}

impl Document {
    /// The examined directory that a stall happened in, as far as that is known.
    pub(crate) fn target_of(&self, stall: &Stall) -> Option<&Target> {
        let Some(path) = &stall.path else {
            return self.targets.first().filter(|_| self.targets.len() == 1);
        };
        let above = self.targets.iter().filter(|it| path.as_path().starts_with(it.path.as_path()));
        above.max_by_key(|it| (it.path == *path, it.path.as_bytes().len()))
    }
}
