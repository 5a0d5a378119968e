//! The programs that `fswhy bench tools` ran.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ByteString, Cache, Measurement};

/// A smaller change is not called real, even if the repeats agree on it.
const SMALLEST_REAL_CHANGE: f64 = 1.1;

/// One program on the mail tree. Its repeats are in the measurements of workload `tools` whose
/// phase is its name.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ToolRun {
    /// Such as `rsync-first`.
    pub name: String,
    /// The command's words.
    pub command: Vec<ByteString>,
    /// The messages that it worked on.
    pub files: u64,
    /// Why it has no figures.
    pub failure: Option<String>,
    /// The median time alone, untraced.
    pub seconds: Option<f64>,
    /// The median time under `fswhy boost`.
    pub boosted_seconds: Option<f64>,
    /// The first over the second. Absent if one ran cold and the other did not.
    pub speedup: Option<f64>,
    /// Whether that change clears the noise: it is 10% or more, and each of several repeats on
    /// one side beat every repeat on the other.
    pub speedup_is_clear: bool,
    /// The median time under `boost --open-ahead`, which is tried where an open asks a server.
    pub open_ahead_seconds: Option<f64>,
    /// The time alone over that.
    pub open_ahead_speedup: Option<f64>,
    /// Whether that change clears the noise.
    pub open_ahead_is_clear: bool,
    /// Whether reports show its table of calls, as `--calls` asks.
    pub shows_calls: bool,
    /// The state of the caches for the runs alone.
    pub cache: Cache,
    /// Its traced run, as an index into `profiles`.
    pub profile: Option<usize>,
}

impl ToolRun {
    pub(crate) fn new(name: &str, command: Vec<ByteString>, files: u64) -> Self {
        Self { name: name.into(), command, files, ..Self::default() }
    }

    pub(crate) fn set_times(
        &mut self,
        alone: &Measurement,
        boosted: &Measurement,
        opened_ahead: Option<&Measurement>,
    ) {
        (self.seconds, self.boosted_seconds) = (Some(alone.seconds), Some(boosted.seconds));
        self.cache = alone.cache;
        (self.speedup, self.speedup_is_clear) = gain(alone, boosted);
        if let Some(timing) = opened_ahead {
            self.open_ahead_seconds = Some(timing.seconds);
            (self.open_ahead_speedup, self.open_ahead_is_clear) = gain(alone, timing);
        }
    }
}

/// The speed-up, and whether it is clear.
fn gain(alone: &Measurement, boosted: &Measurement) -> (Option<f64>, bool) {
    let is_fair = (alone.cache == Cache::Cold) == (boosted.cache == Cache::Cold);
    let speedup = (is_fair && boosted.seconds > 0.0).then(|| alone.seconds / boosted.seconds);
    let are_apart = alone.spread.zip(boosted.spread).is_some_and(|(a, b)| {
        a.max_ops_per_second < b.min_ops_per_second || b.max_ops_per_second < a.min_ops_per_second
    });
    let is_large = |ratio: f64| ratio.max(ratio.recip()) >= SMALLEST_REAL_CHANGE;
    (speedup, are_apart && speedup.is_some_and(is_large))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{Params, Sample, Target};

    fn timed(seconds: &[f64], cache: Cache) -> Measurement {
        let mut measurement = Measurement::new("tools", "ls", Params::new(), Target::default());
        for &seconds in seconds {
            let mut sample = Sample { ops: 100, seconds, ..Sample::default() };
            sample.cache.state = cache;
            measurement.add(sample);
        }
        measurement
    }

    fn verdict(alone: &[f64], boosted: &[f64], boosted_cache: Cache) -> (Option<f64>, bool) {
        let mut run = ToolRun::default();
        run.set_times(&timed(alone, Cache::Cold), &timed(boosted, boosted_cache), None);
        (run.speedup, run.speedup_is_clear)
    }

    #[test]
    fn a_speedup_is_clear_only_if_repeats_agree_on_a_fair_race() {
        assert_eq!(verdict(&[4.0, 3.0], &[2.0, 1.0], Cache::Cold), (Some(2.0), true));
        assert_eq!(verdict(&[1.0, 1.0], &[2.0, 2.0], Cache::Cold), (Some(0.5), true));
        assert_eq!(verdict(&[4.0, 1.5], &[2.0, 1.0], Cache::Cold), (Some(2.0), false));
        assert_eq!(verdict(&[4.0], &[1.0], Cache::Cold), (Some(4.0), false));
        assert_eq!(verdict(&[4.0, 4.0], &[1.0, 1.0], Cache::Warm), (None, false));
    }
}
