//! Puts our figures in the terms of another tool's, where those are all that its file has.

use std::collections::HashSet;

use super::Side;
use crate::results::{Document, Measurement, Sample};

pub fn make_alike(sides: &mut [Side]) {
    average_as_mdtest_does(sides);
    count_in_bytes(sides);
}

/// mdtest and IOR report means, so against their output our repeats are averaged too.
fn average_as_mdtest_does(sides: &mut [Side]) {
    let has_means = |it: &Document| {
        it.run.imported
            && ["mdtest", "ior"].contains(&it.run.command.to_lowercase().as_str())
            && it.measurements.iter().any(|it| it.spread.is_some())
    };
    if !sides.iter().flat_map(|side| &side.runs).any(has_means) {
        return;
    }
    let all = sides.iter_mut().flat_map(|side| &mut side.runs).flat_map(|it| &mut it.measurements);
    for measurement in all.filter(|measurement| measurement.samples.len() > 1) {
        let mean = |rate: fn(&Sample) -> f64| {
            measurement.samples.iter().map(rate).sum::<f64>() / measurement.samples.len() as f64
        };
        let (ops, bytes) = (mean(Sample::ops_per_second), mean(Sample::bytes_per_second));
        measurement.ops_per_second = ops;
        measurement.bytes_per_second = measurement.bytes_per_second.map(|_| bytes);
    }
}

/// Where one side has a phase only in bytes, the other's operations are no measure for it.
fn count_in_bytes(sides: &mut [Side]) {
    let all = sides.iter_mut().flat_map(|side| &mut side.runs).flat_map(|it| &mut it.measurements);
    let all: Vec<_> = all.filter(|it| it.bytes_per_second.is_some()).collect();
    let uncounted = all.iter().filter(|it| it.ops_per_second == 0.0);
    let uncounted: HashSet<_> = uncounted.map(|it| Measurement::title(it)).collect();
    for measurement in all.into_iter().filter(|it| uncounted.contains(&it.title())) {
        (measurement.ops_per_second, measurement.spread) = (0.0, None);
        measurement.samples.iter_mut().for_each(|sample| sample.ops = sample.bytes);
    }
}
