//! Some calls, and the time that is at stake in them.

use crate::results::units::{count, percent, seconds};
use crate::results::{Evidence, Finding, Profile, Severity, Tally};

/// A cause with a smaller share of the time is not worth acting on.
pub const WORTHWHILE_SHARE: f64 = 0.15;
/// Nobody notices less than this, whatever its share.
pub const NOTICEABLE_SECONDS: f64 = 0.05;
/// About what a call takes that the kernel answers from its caches.
pub const CACHED_SECONDS: f64 = 1e-6;
/// A call that takes longer than this has probably waited for a disk or a server.
pub const UNCACHED_SECONDS: f64 = 20e-6;
/// A call within so many times the tracer's own cost cannot be told from a cached one.
const TRACER_MARGIN: f64 = 5.0;
/// With more calls than this in flight on average, several threads were at work.
const SERIAL: f64 = 1.5;

#[derive(Clone, Copy)]
pub struct Stake {
    pub calls: u64,
    pub seconds: f64,
    pub share: f64,
    /// How many of the calls were under way at a time, on average over the run.
    pub in_flight: f64,
    /// Whether the time is too close to the tracer's own to be sure of.
    pub is_blurred: bool,
}

impl Stake {
    /// The calls' time less all that the tracer can have added to it.
    pub fn net(profile: &Profile, tally: Tally) -> Self {
        let added = tally.calls as f64 * profile.highest_inflation();
        let net = Self::of(profile, tally.calls, (tally.seconds - added).max(0.0));
        // strace's cost is only a guess, so a finding gives the log's own times, as the tables do.
        if profile.backend == "strace" && net.share >= WORTHWHILE_SHARE {
            let gross = Self::of(profile, tally.calls, tally.seconds);
            return Self { is_blurred: net.is_blurred, ..gross };
        }
        net
    }

    pub fn of(profile: &Profile, calls: u64, seconds: f64) -> Self {
        let noise = calls as f64 * profile.typical_inflation() * TRACER_MARGIN;
        let is_blurred = profile.stops_at_calls() && seconds < noise;
        let wall = profile.wall_seconds.filter(|wall| *wall > 0.0);
        let in_flight = wall.map_or(1.0, |wall| seconds / wall);
        Self { calls, seconds, share: profile.net_share(seconds), in_flight, is_blurred }
    }

    pub fn if_worthwhile(self, least_calls: u64) -> Option<Self> {
        (self.share >= WORTHWHILE_SHARE && self.calls >= least_calls).then_some(self)
    }

    pub fn each(&self) -> f64 {
        self.seconds / self.calls.max(1) as f64
    }

    pub fn is_parallel(&self) -> bool {
        self.in_flight > SERIAL
    }

    /// Such as `one after another`.
    pub fn pace(&self) -> String {
        match self.is_parallel() {
            true => format!("about {:.0} at a time", self.in_flight),
            false => "one after another".into(),
        }
    }

    /// Such as `1.20 s, 80% of the time`.
    pub fn cost(&self) -> String {
        let summed = if self.is_parallel() { " over all threads" } else { "" };
        format!("{}{summed}, {} of the time", seconds(self.seconds), percent(self.share))
    }

    /// A finding without its id and its fix.
    pub fn finding(&self, summary: String, evidence: Vec<String>) -> Finding {
        let (calls, each) = (count(self.calls), seconds(self.each()));
        let first = format!("{calls} calls at {each} each took {}", self.cost());
        let evidence = std::iter::once(first).chain(evidence);
        Finding {
            severity: if self.seconds < NOTICEABLE_SECONDS || self.is_blurred {
                Severity::Note
            } else {
                Severity::Slow
            },
            summary,
            evidence: evidence.map(|text| Evidence { text, measurement: None }).collect(),
            wall_share: Some(self.share),
            ..Finding::default()
        }
    }
}
