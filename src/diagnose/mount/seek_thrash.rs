//! Streams that slow each other down.

use super::{Draft, Figure, Mount, Verdict};
use crate::results::names::data;
use crate::results::units;

const LEAST_LOSS: f64 = 1.5;

pub fn judge(mount: &Mount) -> Option<Verdict> {
    let pairs = [data::READ, data::WRITE].map(|phase| mount.alone_and_together(phase, None));
    let (alone, together) = pairs.into_iter().flatten().find(|(alone, together)| {
        alone.outruns(*together, LEAST_LOSS)
            && alone.is_mostly_asleep()
            && together.is_mostly_asleep()
            && !is_lost_to_flushes(mount, *alone, *together)
    })?;
    Draft::slow(format!(
        "Streams get in each other's way, as on a disk that seeks: one {}s {}, and {} together {}.",
        alone.phase,
        units::byte_rate(alone.throughput()),
        together.workers(),
        units::byte_rate(together.throughput())
    ))
    .rate("one stream", alone)
    .rate(&format!("{} streams in all", together.workers()), together)
    .tried(Some((together, alone)), |_| "one stream at a time".into())
    .fix(if mount.kind().is_remote() {
        "Run such jobs one after another, or raise read_ahead_kb of the server's disk."
    } else {
        "Run such jobs one after another, or raise the device's read_ahead_kb."
    })
}

/// Each writer ends with a flush of its own, and slow ones queue on a disk that never seeks.
fn is_lost_to_flushes(mount: &Mount, alone: Figure, together: Figure) -> bool {
    let Some(flush) = mount.flush().filter(|_| together.is(data::WRITE)) else { return false };
    let flushing = together.workers() as f64 * flush.each();
    let one_by_one = together.total(|it| it.bytes as f64) / alone.throughput();
    together.total(|it| it.seconds - flushing) < LEAST_LOSS * one_by_one
}
