//! The stalls that have one cause: how often, how long, and at what period.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::results::{LaterValue, Stall};

/// How far a gap may be from the period, as a share of it.
const TOLERANCE: f64 = 0.05;
const MOST_TOLERANCE: f64 = 0.15;
/// The rest may be spoilt by stalls that came in between.
const SHARE_ON_THE_BEAT: f64 = 0.7;
/// A short stall can fall between two probes.
const MOST_BEATS_IN_A_GAP: f64 = 5.0;

/// Why calls hung.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The server or FUSE daemon could be reached, and did not answer.
    SilentServer,
    /// Packets to the server were not acknowledged.
    LostLink,
    /// The filesystem was frozen, or its device suspended.
    FrozenFilesystem,
    /// The call waited behind data that others had written.
    Writeback,
    /// A limit of fswhy's cgroup held it back.
    ThrottledCgroup,
    /// The machine was paused or starved, or fswhy was stopped.
    PausedMachine,
    /// The disk kept requests waiting.
    StalledDisk,
    /// Nothing that was seen tells.
    #[default]
    Unknown,
    /// From a later release.
    #[serde(untagged)]
    #[schemars(skip)]
    Later(LaterValue),
}

impl Cause {
    pub fn words(self) -> &'static str {
        match self {
            Self::SilentServer => "silent server",
            Self::LostLink => "lost link",
            Self::FrozenFilesystem => "frozen filesystem",
            Self::Writeback => "another process's writeback",
            Self::ThrottledCgroup => "throttled cgroup",
            Self::PausedMachine => "paused machine or process",
            Self::StalledDisk => "stalled disk",
            Self::Unknown | Self::Later(_) => "unknown",
        }
    }
}

/// All the stalls that have one cause.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Recurrence {
    /// What they have in common.
    pub cause: Cause,
    /// How many there were.
    pub count: u64,
    /// Their length in all. For a directory, that is without the time in which fswhy was paused.
    pub seconds: f64,
    /// The time from one to the next, if the latest keep to one.
    pub period_seconds: Option<f64>,
    /// The longest.
    pub longest: Stall,
    /// The start and end of the latest, in seconds of the run.
    pub latest: Vec<(f64, f64)>,
}

impl Recurrence {
    const MOST_LATEST: usize = 256;

    /// Counts `stall`, which began at `at` and was found by probes `interval` apart.
    pub fn add(&mut self, stall: &Stall, at: f64, interval: f64) {
        self.count += 1;
        self.seconds += stall.seconds - stall.path.as_ref().map_or(0.0, |_| stall.paused_seconds);
        if stall.seconds > self.longest.seconds {
            self.longest = stall.clone();
        }
        if self.latest.len() == Self::MOST_LATEST {
            self.latest.remove(0);
        }
        self.latest.push((at, at + stall.seconds));
        let (starts, mut ends): (Vec<_>, Vec<_>) = self.latest.iter().copied().unzip();
        ends.pop_if(|_| stall.unfinished);
        // An end is seen at once, and a start only by the next probe.
        self.period_seconds = period(&ends, 0.1).or_else(|| period(&starts, interval));
    }
}

/// The beat that `times` keep, each of which may be late by `error`.
fn period(times: &[f64], error: f64) -> Option<f64> {
    let mut gaps: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_by(f64::total_cmp);
    // Where most beats are missed, the usual gap is several of them. But one stray stall can make
    // two short gaps, so it takes three.
    fitting_period(&gaps, *gaps.first()?, error, 3)
        .or_else(|| fitting_period(&gaps, gaps[(gaps.len() - 1) / 2], error, 2))
}

fn fitting_period(gaps: &[f64], guess: f64, error: f64, fewest_single: usize) -> Option<f64> {
    let tolerance = (guess * TOLERANCE).max(error).min(guess * MOST_TOLERANCE);
    let (mut fitting, mut single, mut beats, mut seconds) = (0.0, 0, 0.0, 0.0);
    for gap in gaps {
        let count = (gap / guess).round().clamp(1.0, MOST_BEATS_IN_A_GAP);
        if (gap - count * guess).abs() <= tolerance {
            (fitting, beats, seconds) = (fitting + 1.0, beats + count, seconds + gap);
            single += usize::from(count == 1.0);
        }
    }
    (single >= fewest_single && fitting >= SHARE_ON_THE_BEAT * gaps.len() as f64)
        .then(|| seconds / beats)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_survives_a_missed_beat_and_a_stray_stall() {
        assert_eq!(period(&[3.0, 13.0, 23.0], 0.1), Some(10.0));
        assert_eq!(period(&[0.0, 10.0, 30.0, 40.0, 50.0], 0.1), Some(10.0));
        assert_eq!(period(&[0.0, 20.0, 30.0, 50.0, 90.0, 100.0, 120.0, 130.0], 0.1), Some(10.0));
        assert_eq!(period(&[0.0, 10.0, 15.0, 20.0, 30.0, 40.0, 50.0, 60.0, 70.0], 0.1), Some(10.0));
        let mut times: Vec<_> = (0..9).map(|beat| f64::from(beat) * 300.0).collect();
        times.insert(3, 711.0);
        assert_eq!(period(&times, 1.0), Some(300.0));
    }

    #[test]
    fn two_stalls_or_random_ones_have_no_period() {
        assert_eq!(period(&[], 1.0).or(period(&[1.0], 1.0)).or(period(&[1.0, 9.0], 1.0)), None);
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut times: Vec<_> = (0..15).map(|_| random.f64() * 3600.0).collect();
            times.sort_by(f64::total_cmp);
            assert_eq!(period(&times, 1.0), None, "seed {seed}");
        }
    }

    #[test]
    fn every_stall_is_counted_and_few_are_kept() {
        let mut all = Recurrence::default();
        let stall = Stall { seconds: 2.0, ..Stall::default() };
        (0..1000).for_each(|beat| all.add(&stall, f64::from(beat) * 10.0, 1.0));
        assert_eq!((all.count, all.seconds, all.period_seconds), (1000, 2000.0, Some(10.0)));
        assert_eq!(all.latest.len(), Recurrence::MOST_LATEST);
    }
}
