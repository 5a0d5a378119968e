//! A rate that is capped, whatever is asked of it.

use super::{Draft, Experiment, Figure, Mount, Verdict};
use crate::results::{Cache, IoLimits, units};

const MIB: f64 = 1024.0 * 1024.0;
/// Below any disk of this century, and half of gigabit Ethernet.
const SLOW_BYTES_PER_SECOND: f64 = 60.0 * MIB;
/// Up to here the storage may be a disk that seeks, which several streams would show.
const DISK_BYTES_PER_SECOND: f64 = 250.0 * MIB;
const NO_GAIN: f64 = 1.5;

pub fn wants(mount: &Mount) -> Option<Experiment> {
    let may_be_limited =
        |it: Figure| it.is_mostly_asleep() && it.throughput() < DISK_BYTES_PER_SECOND;
    streams(mount).any(may_be_limited).then_some(Experiment::ParallelStreams)
}

pub fn judge(mount: &Mount) -> Option<Verdict> {
    by_cgroup(mount).or_else(|| by_measurement(mount)).or_else(|| {
        let read = mount.alone("data", "read").filter(|it| it.cache == Cache::Cold)?;
        let are_quick =
            streams(mount).chain([read]).all(|it| it.throughput() >= SLOW_BYTES_PER_SECOND);
        are_quick.then_some(Verdict::Normal("streaming"))
    })
}

/// A rate that has come close to a limit of our own cgroup.
pub fn by_cgroup(mount: &Mount) -> Option<Verdict> {
    let reached = |figure: Figure| {
        let limits: IoLimits = figure.loads().find_map(|load| load.io_limits)?;
        let (limit, rate, in_words): (_, _, fn(f64) -> String) = match figure.phase.as_str() {
            "write" => (limits.write_bytes_per_second?, figure.throughput(), units::byte_rate),
            "read" => (limits.read_bytes_per_second?, figure.throughput(), units::byte_rate),
            "seek" => (limits.reads_per_second?, figure.ops_per_second, units::rate),
            _ => return None,
        };
        // In a short read, read-ahead spends much of the allowance on blocks that go unused.
        let fetched = figure.storage.filter(|_| figure.phase == "read" && figure.seconds > 0.0);
        let asked = fetched.map_or(rate, |it| rate.max(it.read_bytes as f64 / figure.seconds));
        (asked >= 0.6 * limit as f64 && rate < 2.0 * limit as f64)
            .then(|| (in_words(rate), in_words(limit as f64)))
    };
    let mut data = mount.figures().filter(|it| it.workload == "data");
    let (figure, (rate, limit)) = data.find_map(|it| Some((it, reached(it)?)))?;
    let phase = &figure.phase;
    Draft::slow(format!(
        "This cgroup may {phase} at most {limit} on the device, and ran at {rate}."
    ))
    .cite(figure, format!("{phase}: {rate}"))
    .fact(format!("the cgroup's limit is {limit}"))
    .fix("Raise the limit: io.max or blkio.throttle, as set by systemd or the container's flags.")
}

fn by_measurement(mount: &Mount) -> Option<Verdict> {
    let flush = mount.flush().map_or(0.0, Figure::each);
    let is_capped = |(alone, together): &(Figure, Figure)| {
        // A short phase is mostly its flushes or its first round trip, whatever the bandwidth.
        let is_long =
            alone.seconds >= 0.05 && (alone.phase == "read" || alone.seconds >= 8.0 * flush);
        is_long
            && alone.is_mostly_asleep()
            && alone.spread.is_none_or(|spread| spread.relative < 0.35)
            && alone.throughput().max(together.throughput()) < SLOW_BYTES_PER_SECOND
            && (1.0 / NO_GAIN..NO_GAIN).contains(&together.gain_over(*alone))
    };
    let pairs = ["write", "read"].map(|phase| mount.alone_and_together("data", phase, None));
    let capped: Vec<_> = pairs.into_iter().flatten().filter(is_capped).collect();
    let rate = |(it, _): &(Figure, Figure)| {
        format!("{}s at {}", it.phase, units::byte_rate(it.throughput()))
    };
    let rates = capped.iter().map(rate).collect::<Vec<_>>().join(" and ");
    let draft =
        Draft::slow(format!("Throughput is capped: it {rates}, and more streams get no more."));
    let cite = |draft: Draft, (alone, together): &(Figure, Figure)| {
        let many = format!("{}, {} streams in all", together.phase, together.workers());
        draft.rate(&format!("{}, one stream", alone.phase), *alone).rate(&many, *together)
    };
    (capped.iter().fold(draft, cite))
        .tried(Some(*capped.first()?), |it| format!("{} streams at once", it.workers()))
        .fix("Look for the cap: the volume's provisioned rate, the link's speed, or a limit on the VM.")
}

fn streams<'d>(mount: &Mount<'d>) -> impl Iterator<Item = Figure<'d>> {
    ["write", "read"].into_iter().filter_map(|phase| mount.alone("data", phase))
}
