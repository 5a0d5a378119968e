//! The requests that an NFS or SMB client sent for a figure.

use super::Figure;
use crate::results::{NfsRequests, Sample, units};

impl Figure<'_> {
    /// The mean number for each operation, where requests are counted and some were sent.
    pub fn requests_each(self) -> Option<f64> {
        let count = self.total(Sample::requests);
        (count > 0.0).then(|| count / self.total(|sample| sample.ops as f64))
    }

    /// The mean time that one of these NFS requests spent on the network and in the server; of
    /// any request, if `names` is empty.
    pub fn round_trip_of(self, names: &[&str]) -> Option<f64> {
        let sum = |value: fn(&NfsRequests) -> f64| {
            self.total(|sample| {
                let all = sample.nfs.iter();
                let named = all.filter(|(name, _)| names.is_empty() || names.contains(&&***name));
                named.map(|(_, requests)| value(requests)).sum()
            })
        };
        let count = sum(|it| it.requests as f64);
        (count > 0.0).then(|| sum(|it| it.round_trip_seconds) / count)
    }

    /// The time of one request, where a call may make several; the call's own if that is unknown.
    pub fn round_trip(self) -> f64 {
        self.round_trip_of(&[]).unwrap_or_else(|| self.each())
    }

    /// To follow the figure in a piece of evidence; empty where no request was counted.
    pub fn requests_in_words(self) -> String {
        let Some(each) = self.requests_each().map(units::significant) else { return String::new() };
        match self.round_trip_of(&[]).map(units::seconds) {
            Some(time) => format!("; {each} NFS requests for each, with round trips of {time}"),
            None => format!("; {each} SMB requests for each"),
        }
    }
}
