//! A flush that takes long enough to set the pace of whatever needs one, always or now and then.

use super::{Draft, Experiment, Figure, Mount, Verdict, programs};
use crate::results::names::{Param, flushes, meta};
use crate::results::{Load, units};

/// What etcd allows at the 99th percentile: the strictest limit that a common program publishes.
const SLOW_SECONDS: f64 = 10e-3;
const SLOW_NS: u64 = (SLOW_SECONDS * 1e9) as u64;
/// One or two slow flushes may be another program's moment.
const FEWEST_IN_A_TAIL: u64 = 3;
/// A tail of one in a hundred would show in this many.
const ENOUGH_FLUSHES: u64 = 100 * FEWEST_IN_A_TAIL;

pub fn wants(mount: &Mount) -> Option<Experiment> {
    if suspect(mount).is_some() || slow_tail(mount).is_some() {
        return Some(Experiment::BatchedFlushes);
    }
    let flushes =
        mount.flush().filter(|it| it.waits() && it.each() < SLOW_SECONDS)?.all_latencies();
    let is_open = flushes.count() < ENOUGH_FLUSHES || flushes.quantile(0.99) >= Some(SLOW_NS);
    is_open.then_some(Experiment::MoreFlushes)
}

pub fn judge(mount: &Mount) -> Option<Verdict> {
    if programs::is_asked_about(mount) {
        return None;
    }
    let draft = if let Some((what, flush)) = suspect(mount) {
        Draft::slow(format!(
            "Flushes are slow: {what} takes {}, so changes that are flushed one by one run at {}.",
            flush.time(),
            units::rate(flush.ops_per_second)
        ))
        .time(what, flush)
    } else if let Some(draft) = slow_tail(mount) {
        draft
    } else {
        // Only the probe can tell a quick flush from one that does nothing.
        let is_quick = mount.flush()?.all_latencies().quantile(0.99)? < SLOW_NS;
        let is_real = !mount.target.is_in_memory() && mount.fake_flush().is_none();
        return (is_quick && is_real).then_some(Verdict::Normal("flushes"));
    };
    let batched = mount
        .sweep(flushes::APPEND, Param::BATCH)
        .pop()
        .filter(|it| it.count(Param::BATCH) > Some(1));
    draft
        .time("control, a create with no flush", mount.in_a_small_directory(meta::CREATE))
        .tried(mount.flush().zip(batched), |it| {
            format!("one flush for {} writes", it.count(Param::BATCH).unwrap_or(0))
        })
        .fix(format!(
            "Batch changes under one flush, or {} storage with a protected write cache. Turning \
             flushes off risks data loss.",
            if mount.kind().is_remote() { "give the server" } else { "use" }
        ))
}

/// Most flushes are slow.
fn suspect<'d>(mount: &Mount<'d>) -> Option<(&'static str, Figure<'d>)> {
    if let Some(flush) = mount.flush() {
        let is_slow =
            flush.waits_over(SLOW_SECONDS) && !mount.round_trips_explain(flush.each(), 3.0);
        return is_slow.then_some(("an fsync of 4 KiB", flush));
    }
    // This phase flushes twice: the file, then its directory.
    let durable = mount.in_a_small_directory(meta::CREATE_DURABLE)?;
    let is_slow = durable.waits_over(2.0 * SLOW_SECONDS)
        && durable.is_slower(mount.in_a_small_directory(meta::CREATE)?, 3.0);
    is_slow.then_some(("a durable create", durable))
}

/// More than one in a hundred are.
fn slow_tail(mount: &Mount) -> Option<Draft> {
    let flush = mount.flush().filter(|it| it.waits())?;
    let all = flush.all_latencies();
    let (p99, slow) = (all.quantile(0.99)?, all.at_least(SLOW_NS));
    // A flush also ends late if its worker, or its server, then waits for a processor.
    let crowded = flush.loads().filter(|load| load.is_crowded());
    let for_a_processor = |load: &Load| load.cpu_pressure_seconds.unwrap_or(load.seconds);
    let doubt = if flush.quota_explains(&slow) {
        Some(" But a CPU quota stopped the run, which may be why.")
    } else if crowded.map(for_a_processor).sum::<f64>() > slow.total_ns as f64 / 2e9 {
        Some(" But the processors were busy, which may be why.")
    } else {
        None
    };
    let is_slow = p99 >= SLOW_NS
        && slow.count() >= FEWEST_IN_A_TAIL
        && !mount.round_trips_explain(p99 as f64 / 1e9, 3.0);
    let p99 = units::nanoseconds(p99);
    let summary = format!(
        "Some flushes are slow: an fsync of 4 KiB takes {} at the median, but {p99} at p99 \
         of all repeats. A database waits that long for one commit in a hundred.{}",
        flush.time(),
        doubt.unwrap_or_default()
    );
    let counts =
        format!("{} of {} flushes took 10 ms or more", slow.count(), units::count(all.count()));
    is_slow.then(|| Draft::slow_if(doubt.is_none(), summary).cite(flush, counts))
}
