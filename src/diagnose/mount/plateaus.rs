//! Finds a rate that steps down within a phase and stays down.

use super::{Figure, Mount};
use crate::results::names::data;
use crate::results::{Sample, Slice, units};

const LEAST_STEP: f64 = 3.0;
/// A shorter slow stretch may be a stall, or another program's turn.
const LEAST_SLOW_SECONDS: f64 = 0.25;
/// Before this, the fast stretch may be a buffer filling.
const LEAST_FAST_BYTES: u64 = 4 << 20;

/// Two plateaus, in bytes a second.
pub struct Plateaus<'d> {
    pub figure: Figure<'d>,
    pub fast: f64,
    pub slow: f64,
    pub bytes_before: u64,
    /// The closing flush was long enough for the page cache to have taken the fast part.
    pub was_cached: bool,
}

impl<'d> Plateaus<'d> {
    /// In each streaming phase, the first repeat that has a step.
    pub fn all_on(mount: &Mount<'d>) -> impl Iterator<Item = Self> {
        let streams = mount.all(data::WRITE).chain(mount.all(data::READ));
        // The check-up's parallel streams are too short to tell a step from a straggler.
        let streams = streams.filter(|it| !it.is_incidental());
        streams.filter_map(|figure| {
            let samples = figure.0.samples.iter();
            let (index, found) =
                samples.enumerate().find_map(|(index, it)| Some((index, Self::of(figure, it)?)))?;
            // A cause that lasts slows the later repeats too; a passing neighbour does not.
            let ends_slow = |later: &Sample| {
                later.bytes_per_second() < found.fast / LEAST_STEP
                    || Self::of(figure, later).is_some()
            };
            figure.samples[index + 1..].iter().all(ends_slow).then_some(found)
        })
    }

    pub fn in_words(&self) -> String {
        format!(
            "{} ran at {} for the first {}, then at {}",
            if self.figure.is(data::WRITE) { "Writing" } else { "Reading" },
            units::byte_rate(self.fast),
            units::bytes(self.bytes_before as f64),
            units::byte_rate(self.slow)
        )
    }

    fn of(figure: Figure<'d>, sample: &Sample) -> Option<Self> {
        // Once a worker has finished, the rate of the rest is lower for that reason alone.
        let first_end = sample.workers.iter().map(|it| it.seconds).reduce(f64::min);
        let first_end = first_end.filter(|_| figure.workers() > 1).unwrap_or(f64::MAX);
        let is_busy = |slice: &Slice| slice.bytes > 0 && slice.until <= first_end;
        let busy = &sample.timeline[..=sample.timeline.iter().rposition(is_busy)?];
        let (before, after) = busy.split_at(knee(busy)? + 1);
        let (early, late) = after.split_at(after.len() / 2);
        let (step, end) = (before.last()?.until, after.last()?.until);
        let (fast, slow) = (rate(before, 0.0)?, rate(after, step)?);
        let halves = [rate(early, step)?, rate(late, early.last()?.until)?];
        let is_steady = halves.iter().all(|half| (slow / 1.5..slow * 1.5).contains(half));
        let bytes_before = before.iter().map(|slice| slice.bytes).sum();
        let is_asleep = sample.cpu?.seconds() < 0.25 * sample.seconds || figure.workers() > 1;
        // A CPU quota makes the same shape: full speed until it is spent, then a steady trickle.
        let running = end - step - sample.throttled_seconds();
        let is_step =
            running >= LEAST_SLOW_SECONDS && fast * running >= LEAST_STEP * slow * (end - step);
        let was_cached = 4.0 * sample.flush_seconds.unwrap_or(0.0) * slow >= bytes_before as f64;
        (is_step && is_steady && is_asleep && bytes_before >= LEAST_FAST_BYTES).then_some(Self {
            figure,
            fast,
            slow,
            bytes_before,
            was_cached,
        })
    }
}

/// The slice after which the work done is furthest ahead of a steady pace.
fn knee(slices: &[Slice]) -> Option<usize> {
    let pace = rate(slices, 0.0)?;
    let leads = slices.iter().scan(0.0, |done, slice| {
        *done += slice.bytes as f64;
        Some(*done - pace * slice.until)
    });
    leads.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
}

fn rate(slices: &[Slice], since: f64) -> Option<f64> {
    let seconds = slices.last()?.until - since;
    (seconds > 0.0).then(|| slices.iter().map(|slice| slice.bytes as f64).sum::<f64>() / seconds)
}
