//! Rules that judge a command's profile.

mod flush_bound;
mod missing_lookups;
mod not_the_filesystem;
mod overlay_copy_up;
mod repeated_listing;
mod stat_storm;
#[cfg(test)]
mod tests;
mod tiny_io;

use super::Rule;
use crate::results::units::{count, percent, seconds};
use crate::results::{ByteString, Evidence, Finding, Place, Profile, Severity, Tally};

macro_rules! rule {
    ($id:literal, $module:ident) => {
        Rule {
            id: $id,
            page: include_str!(concat!("../../../docs/findings/", $id, ".md")),
            judge: |document| {
                let found = document.profiles.iter().filter_map($module::judge);
                found.map(|finding| Finding { id: $id.into(), ..finding }).collect()
            },
        }
    };
}

pub const RULES: &[Rule] = &[
    rule!("overlay-copy-up", overlay_copy_up),
    rule!("stat-storm", stat_storm),
    rule!("missing-lookups", missing_lookups),
    rule!("flush-bound", flush_bound),
    rule!("tiny-io", tiny_io),
    rule!("repeated-listing", repeated_listing),
    rule!("not-the-filesystem", not_the_filesystem),
];

/// A cause with a smaller share of the time is not worth acting on.
const WORTHWHILE_SHARE: f64 = 0.15;
/// Nobody notices less than this, whatever its share.
const NOTICEABLE_SECONDS: f64 = 0.05;

/// Some calls, and the time that is at stake in them.
struct Stake {
    calls: u64,
    seconds: f64,
    share: f64,
}

impl Stake {
    /// The calls' time as measured.
    fn gross(profile: &Profile, tally: Tally) -> Self {
        Self { calls: tally.calls, seconds: tally.seconds, share: profile.share(tally.seconds) }
    }

    /// The calls' time less what the tracer added to it.
    fn net(profile: &Profile, tally: Tally) -> Self {
        let seconds = (tally.seconds - tally.calls as f64 * inflation(profile)).max(0.0);
        Self::gross(profile, Tally { seconds, ..tally })
    }

    fn if_worthwhile(self, least_calls: u64) -> Option<Self> {
        (self.share >= WORTHWHILE_SHARE && self.calls >= least_calls).then_some(self)
    }

    fn each(&self) -> f64 {
        self.seconds / self.calls.max(1) as f64
    }

    /// Such as `1.20 s, 80% of the time`.
    fn cost(&self) -> String {
        format!("{}, {} of the time", seconds(self.seconds), percent(self.share))
    }

    fn finding(&self, summary: String, fix: String, evidence: Vec<String>) -> Finding {
        let (calls, each) = (count(self.calls), seconds(self.each()));
        let first = format!("{calls} calls at {each} each took {}", self.cost());
        let evidence = std::iter::once(first).chain(evidence);
        Finding {
            severity: if self.seconds < NOTICEABLE_SECONDS {
                Severity::Note
            } else {
                Severity::Slow
            },
            summary,
            fix,
            evidence: evidence.map(|text| Evidence { text, measurement: None }).collect(),
            wall_share: Some(self.share),
            ..Finding::default()
        }
    }
}

/// The seconds that the tracer adds to a call's measured time when nothing else is in the way.
fn typical_inflation(profile: &Profile) -> f64 {
    /// What a stop costs strace, whose logs do not say.
    const STRACE_NS: u64 = 20_000;
    profile.call_inflation_ns.unwrap_or(STRACE_NS) as f64 / 1e9
}

/// The seconds that it adds on average.
fn inflation(profile: &Profile) -> f64 {
    let typical = typical_inflation(profile);
    // On a busy machine a stop also waits for a processor, between calls as much as in them.
    let calls: f64 = profile.syscalls.iter().map(|syscall| syscall.calls as f64).sum();
    let between = profile.time.filter(|_| profile.backend == "ptrace" && calls > 0.0);
    between.map_or(typical, |time| typical.max(time.unattributed_seconds / calls))
}

/// The profiled command, ready to paste.
fn command(profile: &Profile) -> String {
    let words: Vec<_> = profile.command.iter().map(ByteString::shell_word).collect();
    let line = words.join(" ");
    if (1..=100).contains(&line.len()) && !was_cut(profile) { line } else { "COMMAND".into() }
}

/// strace ends a long word with `...`, and by default logs only so many words.
fn was_cut(profile: &Profile) -> bool {
    const STRACE_WORDS: usize = 32;
    let words = &profile.command;
    let is_cut = |word: &ByteString| word.to_string().ends_with("...");
    profile.backend == "strace" && (words.len() == STRACE_WORDS || words.iter().any(is_cut))
}

/// The place with the most time by `part`, if any has some.
fn worst<'a>(
    places: impl IntoIterator<Item = &'a Place>,
    part: impl Fn(&Place) -> Option<Tally>,
) -> Option<&'a Place> {
    let seconds = |place: &Place| part(place).map_or(0.0, |tally| tally.seconds);
    let places = places.into_iter().filter(|place| seconds(place) > 0.0);
    places.max_by(|a, b| seconds(a).total_cmp(&seconds(b)))
}

/// A place as a word of a command.
fn word(place: Option<&Place>) -> String {
    place.map_or_else(|| "DIR".into(), |place| place.path.shell_word())
}
