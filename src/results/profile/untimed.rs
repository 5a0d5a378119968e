//! What imported profiles lack: times, calls, or the kinds of descriptors.

use serde_json::Value;

use super::Profile;

/// The backend of a profile that holds only the requests of NFS mounts.
pub(crate) const MOUNTSTATS: &str = "mountstats";
/// The warning that some of strace's calls could be either the filesystem's or not.
pub(crate) const UNKNOWN_DESCRIPTORS: &str = "descriptors-unknown";

impl Profile {
    /// The same calls as if each had taken `seconds`, so that what goes by time goes by count.
    pub(crate) fn with_calls_of(&self, seconds: f64) -> Self {
        let mut saved = serde_json::to_value(self).expect("every map in a profile has string keys");
        retime(&mut saved, Some(seconds));
        serde_json::from_value(saved).expect("only times were changed")
    }
}

/// Gives each call in part of a saved profile the time `each`, or else takes the times out.
pub(crate) fn retime(saved: &mut Value, each: Option<f64>) {
    match saved {
        Value::Array(items) => items.iter_mut().for_each(|item| retime(item, each)),
        Value::Object(fields) => {
            for (count, time) in [("calls", "seconds"), ("filesystem_calls", "filesystem_seconds")]
            {
                let Some(calls) = fields.get(count).and_then(Value::as_f64) else { continue };
                match each {
                    Some(each) => fields.insert(time.into(), (calls * each).into()),
                    None => fields.remove(time),
                };
            }
            fields.values_mut().for_each(|field| retime(field, each));
        }
        _ => {}
    }
}
