//! The figures as they would be without stalls and pauses, for the rules that judge the usual.

use std::borrow::Cow;

use crate::results::{Document, Measurement, Sample};

/// A smaller part of a repeat is within its noise.
const NOTICEABLE_SHARE: f64 = 0.1;
/// Fewer calls than this say nothing once the stalled ones are gone.
const FEWEST_CALLS: u64 = 5;

pub fn unstalled(document: &Document) -> Cow<'_, Document> {
    if !document.measurements.iter().flat_map(|it| &it.samples).any(has_stalled) {
        return Cow::Borrowed(document);
    }
    let mut document = document.clone();
    document.measurements = document.measurements.into_iter().filter_map(measurement).collect();
    Cow::Owned(document)
}

/// From its other repeats if it has any, and otherwise from the calls that did not stall.
fn measurement(mut measurement: Measurement) -> Option<Measurement> {
    // A program's limits are on all its calls, and above all on those that stall.
    if measurement.is_of_a_program() {
        return Some(measurement);
    }
    let samples = std::mem::take(&mut measurement.samples);
    let (stalled, mut kept): (Vec<_>, Vec<_>) = samples.into_iter().partition(has_stalled);
    if kept.is_empty() {
        kept = stalled.into_iter().filter_map(without_its_stalls).collect();
    }
    kept.into_iter().for_each(|sample| measurement.add(sample));
    (!measurement.samples.is_empty()).then_some(measurement)
}

/// Among several workers, the others may have gone on meanwhile, so no time can be taken out.
fn without_its_stalls(mut sample: Sample) -> Option<Sample> {
    let seconds = sample.seconds - stalled_seconds(&sample);
    let stalled_calls = sample.stalls.len() as u64;
    let calls = sample.histogram.as_ref()?.count().saturating_sub(stalled_calls);
    // A stall in the closing flush hides how long that would have taken.
    let is_whole = sample.flush_seconds.is_none_or(|flush| flush < seconds);
    (sample.workers.len() == 1 && calls >= FEWEST_CALLS && seconds > 0.0 && is_whole).then(|| {
        (sample.seconds, sample.load) = (seconds, None);
        sample.timeline.clear();
        sample
    })
}

fn has_stalled(sample: &Sample) -> bool {
    stalled_seconds(sample) > NOTICEABLE_SHARE * sample.seconds
}

fn stalled_seconds(sample: &Sample) -> f64 {
    sample.stalls.iter().map(|stall| stall.seconds).sum()
}
