//! Which long calls are stalls.
//!
//! The timed loop notes its long calls, and the stall monitor sees in what the worker slept. A worker
//! puts the two together after each phase. The list is filtered again at the end of the run,
//! when the mount's usual latency and the other repeats are known.

use std::ops::Range;

use crate::host::stall_monitor::{Sleep, StallMonitor, Watch};
use crate::results::statistics::median;
use crate::results::{CallKind, Document, Measurement, Sample, Stall};

/// The stall monitor is sure to see a sleep this long. Calls from here up to a stall's length are brief
/// stalls, which count only where they recur.
const SHORTEST_NS: u64 = 125_000_000;
const FEWEST_BRIEF: usize = 4;
const LEAST_BRIEF_SHARE: f64 = 0.2;
/// The stall monitor and the detector of pauses each miss up to a tick at either end.
const SURELY_SEEN: f64 = 0.8 * Stall::SHORTEST_SECONDS;
/// With nothing to compare it with, a call is taken to move its data at this rate.
const USUAL_BYTES_PER_SECOND: f64 = (10 << 20) as f64;
/// And to free it at this one.
const USUAL_FREED_PER_SECOND: f64 = (10u64 << 30) as f64;
/// Some filesystems fetch a whole directory in the first call of its listing.
pub const USUAL_SECONDS_PER_ENTRY: f64 = 20e-6;
/// With fewer workers, one that hangs while the rest go on would look like a queue.
const FEWEST_IN_A_QUEUE: usize = 4;

/// A timed call that was long enough to be a stall.
pub struct LongCall {
    pub span: Range<u64>,
    /// What it moved, or for a step, what it may have had to flush.
    pub bytes: u64,
    pub is_step: bool,
    /// The worker finished other calls meanwhile.
    pub overlaps: bool,
    /// In a mixed phase, its kind of operation.
    pub part: usize,
}

/// The longest calls of a phase, kept without allocating.
pub struct LongCalls(Vec<LongCall>);

impl LongCalls {
    pub fn new() -> Self {
        Self(Vec::with_capacity(Stall::MOST_KEPT))
    }

    #[inline]
    pub fn note(&mut self, call: LongCall) {
        if call.span.end - call.span.start >= SHORTEST_NS {
            self.keep(call);
        }
    }

    #[cold]
    fn keep(&mut self, call: LongCall) {
        let length = |it: &LongCall| it.span.end - it.span.start;
        if let Some(last) = self.0.last_mut().filter(|last| call.span.start < last.span.end) {
            // One freeze holds up every request in flight.
            if length(&call) > length(last) {
                *last = LongCall { overlaps: last.overlaps, ..call };
            }
            return;
        }
        if self.0.len() == Stall::MOST_KEPT {
            let shortest = (0..self.0.len()).min_by_key(|at| length(&self.0[*at])).unwrap_or(0);
            if length(&self.0[shortest]) >= length(&call) {
                return;
            }
            self.0.remove(shortest);
        }
        self.0.push(call);
    }

    /// Takes out those of one part of a mixed phase.
    pub fn of_part(&mut self, part: usize) -> Self {
        Self(self.0.extract_if(.., |call| call.part == part).collect())
    }

    /// The possible stalls among them. The sleeps that they account for leave `sleeps`.
    pub fn judge(self, usual: Option<f64>, sleeps: &mut Vec<Sleep>, watch: &Watch) -> Vec<Stall> {
        let judge = |call: LongCall| {
            let is_inside =
                |it: &mut Sleep| call.span.contains(&it.span.start.midpoint(it.span.end));
            let mut inside: Vec<_> = sleeps.extract_if(.., is_inside).collect();
            // A step may be a barrier, or a command of the user's.
            inside.retain(|sleep| sleep.is_in_filesystem || !call.is_step);
            let longest = inside.into_iter().max_by_key(|it| it.span.end - it.span.start);
            let by_size = call.bytes as f64 / USUAL_BYTES_PER_SECOND;
            let mut stall = watch.pauses().stall(call.span.clone());
            let is_paused = stall.paused_seconds >= SURELY_SEEN;
            // A call that keeps waking is getting on, and one that is awake is not waiting.
            let slept = longest.as_ref().map_or(0.0, |it| it.stall.seconds);
            let has_hung = call.overlaps || slept >= SURELY_SEEN.min(stall.seconds / 2.0);
            if !has_hung && is_paused {
                stall.seconds = stall.paused_seconds;
            }
            stall.call = longest.and_then(|it| it.stall.call);
            stall.usual_seconds = match call.is_step {
                true => Some(by_size.max(for_earlier_writes(&stall, call.bytes))),
                false => usual.or(Some(by_size)),
            }
            .filter(|seconds| *seconds > 0.0);
            // Read-ahead and write-back make calls that move data wait in turns.
            let is_flush = stall.call.as_deref().and_then(CallKind::of) == Some(CallKind::Flush);
            let may_be_brief = !call.is_step && (call.bytes == 0 || is_flush);
            let counts = is_stall(&stall) || may_be_brief && is_brief(&stall);
            ((has_hung || is_paused) && counts).then_some(stall)
        };
        self.0.into_iter().filter_map(judge).collect()
    }
}

/// Where calls go through one at a time, the lock need not be fair, and a worker may wait for as
/// long as the others keep taking it. The filesystem answers all the while, so that is no stall.
pub fn drop_waits_for_a_turn(sample: &mut Sample) {
    let Some(quickest_ns) = sample.histogram.as_ref().and_then(|it| it.quantile(0.0)) else {
        return;
    };
    let calls_in_service = sample.ops as f64 * quickest_ns as f64 / 1e9 / sample.seconds;
    if sample.workers.len() < FEWEST_IN_A_QUEUE || !(0.5..1.5).contains(&calls_in_service) {
        return;
    }
    let (mut last_answer, mut longest_silence) = (0.0, 0.0_f64);
    for slice in sample.timeline.iter().filter(|slice| slice.ops > 0) {
        longest_silence = longest_silence.max(slice.until - last_answer);
        last_answer = slice.until;
    }
    sample
        .stalls
        .retain(|it| it.paused_seconds >= SURELY_SEEN || it.seconds <= 2.0 * longest_silence);
}

/// The possible stalls in a worker's untimed work, after it has written `written` bytes.
pub fn untimed(sleeps: &[Sleep], during: &str, written: u64) -> Vec<Stall> {
    let describe = |stall: Stall| Stall {
        during: Some(during.into()),
        usual_seconds: Some(for_earlier_writes(&stall, written)).filter(|it| *it > 0.0),
        ..stall
    };
    sleeps.iter().filter_map(Sleep::long_call).map(describe).collect()
}

/// Adds what the stall monitor saw outside the workers, and drops what is usual on its mount.
pub fn settle(document: &mut Document, monitor: &StallMonitor) {
    let written = document.run.written_bytes.unwrap_or(0);
    for mut stall in monitor.long_calls() {
        raise_usual(for_earlier_writes(&stall, written), &mut stall);
        stall.keep_in(&mut document.stalls);
    }
    let pace = monitor.pace_seconds();
    let mut stalls = std::mem::take(&mut document.stalls);
    for stall in &mut stalls {
        let target = document.target_of(stall).map(|it| &it.path);
        let there = (document.measurements.iter())
            .filter(|it| target.is_none_or(|path| *path == it.target.path));
        raise_usual(there.filter_map(typical_call).fold(pace, f64::max), stall);
    }
    stalls.retain(is_stall);
    document.stalls = Stall::distinct(stalls);
    document.measurements.iter_mut().for_each(|it| compare_repeats(it, pace));
    for target in &document.targets {
        let there = document.measurements.iter_mut().filter(|it| it.target.path == target.path);
        drop_brief_unless_recurring(there.flat_map(|it| &mut it.samples).collect(), pace);
    }
}

fn drop_brief_unless_recurring(mut samples: Vec<&mut Sample>, pace: f64) {
    for sample in &mut samples {
        // Workers wait for each other, and a slow mount's cache misses stand out from its hits.
        let is_alone = sample.workers.len() == 1;
        sample
            .stalls
            .retain(|it| is_stall(it) || is_alone && it.seconds >= Stall::TIMES_THE_USUAL * pace);
    }
    let all = || samples.iter().flat_map(|it| &it.stalls).filter(|it| !it.is_pause());
    let (stalled, timed): (f64, f64) =
        (all().map(|it| it.seconds).sum(), samples.iter().map(|it| it.seconds).sum());
    let count = all().count();
    if count < FEWEST_BRIEF || stalled < LEAST_BRIEF_SHARE * timed && count < Stall::MOST_KEPT {
        samples.iter_mut().for_each(|sample| sample.stalls.retain(is_stall));
    }
}

fn is_brief(stall: &Stall) -> bool {
    let stands_out = |usual| stall.seconds >= Stall::TIMES_THE_USUAL * usual;
    stall.paused_seconds == 0.0 && stall.usual_seconds.is_some_and(stands_out)
}

/// A call with none like it in its own repeat is held to the other repeats, or to the pace.
fn compare_repeats(measurement: &mut Measurement, pace: f64) {
    let longest: Vec<_> = measurement.samples.iter().map(longest_call).collect();
    for (index, sample) in measurement.samples.iter_mut().enumerate() {
        let others = [&longest[..index], &longest[index + 1..]].concat();
        let in_others = others.into_iter().reduce(f64::min);
        let (is_lone, flush) = (calls(sample) < 2, sample.flush_seconds);
        for stall in &mut sample.stalls {
            let is_flush = flush.is_some_and(|seconds| (seconds - stall.seconds).abs() < 1e-3);
            match in_others {
                Some(seconds) if is_lone || is_flush => stall.usual_seconds = Some(seconds),
                _ if is_lone || stall.usual_seconds.is_none() => raise_usual(pace, stall),
                _ => {}
            }
        }
        sample.stalls.retain(|it| is_stall(it) || !is_lone && is_brief(it));
    }
}

fn is_stall(stall: &Stall) -> bool {
    stall.paused_seconds >= SURELY_SEEN
        || Stall::stands_out(stall.seconds, stall.usual_seconds.unwrap_or(0.0))
}

fn raise_usual(seconds: f64, stall: &mut Stall) {
    if seconds > stall.usual_seconds.unwrap_or(0.0) {
        stall.usual_seconds = Some(seconds);
    }
}

/// The time that this call may need for `bytes` written before it.
fn for_earlier_writes(stall: &Stall, bytes: u64) -> f64 {
    let name = stall.call.as_deref().unwrap_or_default();
    match (name, CallKind::of(name)) {
        ("fadvise64", _) | (_, Some(CallKind::Flush | CallKind::Close)) => {
            bytes as f64 / USUAL_BYTES_PER_SECOND
        }
        ("unlink" | "unlinkat" | "ftruncate", _) => bytes as f64 / USUAL_FREED_PER_SECOND,
        _ => 0.0,
    }
}

fn calls(sample: &Sample) -> u64 {
    let batches = sample.batches.as_ref().map(|it| &it.histogram);
    sample.histogram.as_ref().or(batches).map_or(sample.ops, |it| it.count())
}

fn longest_call(sample: &Sample) -> f64 {
    let in_one = (calls(sample) < 2).then_some(sample.seconds);
    in_one.or(sample.flush_seconds).unwrap_or(sample.seconds)
}

/// Of a phase with enough calls for a stall not to be their median.
fn typical_call(measurement: &Measurement) -> Option<f64> {
    let histograms = measurement.samples.iter().filter_map(|it| it.histogram.as_ref());
    let medians = histograms.filter(|it| it.count() >= 2).filter_map(|it| it.quantile(0.5));
    median(&medians.map(|nanoseconds| nanoseconds as f64 / 1e9).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    fn call(start: u64, seconds: u64) -> LongCall {
        let span = start * SECOND..(start + seconds) * SECOND;
        LongCall { span, bytes: 0, is_step: false, overlaps: false, part: 0 }
    }

    #[test]
    fn the_longest_calls_are_kept_in_fixed_room() {
        let mut calls = LongCalls::new();
        (0..1000).for_each(|at| calls.note(call(10 * at, if at == 900 { 9 } else { 1 })));
        assert_eq!((calls.0.len(), calls.0.capacity()), (Stall::MOST_KEPT, Stall::MOST_KEPT));
        assert!(calls.0.iter().any(|it| it.span.start == 9000 * SECOND));
    }

    #[test]
    fn requests_held_up_together_are_one() {
        let mut calls = LongCalls::new();
        [call(1, 2), call(0, 3), call(2, 1)].into_iter().for_each(|it| calls.note(it));
        assert_eq!(
            Vec::from_iter(calls.0.iter().map(|it| it.span.end - it.span.start)),
            [3 * SECOND]
        );
    }
}
