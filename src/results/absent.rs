//! Figures that another tool's file does not give are zero in memory, and absent when saved.

use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::names::fio;
use super::{MOUNTSTATS, Measurement, Profile};

/// Saves a measurement that has a rate and no count without its zeros.
pub fn measurements<S: Serializer>(all: &[Measurement], saver: S) -> Result<S::Ok, S::Error> {
    let has_gaps = |it: &Measurement| {
        (it.ops == 0 && it.rate() > 0.0) || (it.workload == fio::NAME && it.bytes == 0)
    };
    trimmed(all, saver, has_gaps, |saved| {
        let Some(fields) = saved.as_object_mut() else { return };
        let figures = ["ops", "bytes", "seconds", "ops_per_second"];
        fields.retain(|name, value| !figures.contains(&&**name) || value.as_f64() != Some(0.0));
    })
}

/// Saves a log that has no times without them, and mountstats without the calls that they lack.
pub fn profiles<S: Serializer>(all: &[Profile], saver: S) -> Result<S::Ok, S::Error> {
    trimmed(
        all,
        saver,
        |it| it.untimed || it.is_of_snapshots(),
        |saved| {
            super::retime(saved, None);
            if saved["backend"] == MOUNTSTATS {
                let mounts =
                    saved.get_mut("mounts").and_then(Value::as_array_mut).into_iter().flatten();
                for mount in mounts.filter_map(Value::as_object_mut) {
                    mount.retain(|name, _| !["calls", "errors"].contains(&&**name));
                }
            }
        },
    )
}

impl Measurement {
    /// Operations a second, or bytes where another tool gave only those.
    pub(crate) fn rate(&self) -> f64 {
        self.bytes_per_second.filter(|_| self.ops_per_second == 0.0).unwrap_or(self.ops_per_second)
    }
}

fn trimmed<T: Serialize, S: Serializer>(
    all: &[T],
    saver: S,
    has_gaps: fn(&T) -> bool,
    trim: fn(&mut Value),
) -> Result<S::Ok, S::Error> {
    struct Trimmed<'a, T>(&'a T, Option<fn(&mut Value)>);
    impl<T: Serialize> Serialize for Trimmed<'_, T> {
        fn serialize<S: Serializer>(&self, saver: S) -> Result<S::Ok, S::Error> {
            let Some(trim) = self.1 else { return self.0.serialize(saver) };
            let mut saved = serde_json::to_value(self.0).map_err(S::Error::custom)?;
            trim(&mut saved);
            saved.serialize(saver)
        }
    }
    saver.collect_seq(all.iter().map(|it| Trimmed(it, has_gaps(it).then_some(trim))))
}
