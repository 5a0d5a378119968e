//! An NFS or SMB mount that moves data in small requests.

use super::{Draft, Mount, ROUND_TRIP_SECONDS, Verdict};
use crate::results::names::{PhaseName, data};
use crate::results::units;

const MIB: u64 = 1 << 20;
/// Servers that set the size themselves allow twice this or more.
const SMALL_BYTES: u64 = 32 << 10;
/// Below these rates, requests of just that size, and smaller ones, are taken to cost time.
const SLOW_BYTES_PER_SECOND: [u64; 2] = [60 * MIB, 250 * MIB];

pub fn judge(mount: &Mount) -> Option<Verdict> {
    let limits = small_limits(mount);
    let &(_, smallest, _) =
        limits.iter().min_by_key(|it| it.1).filter(|_| mount.is_nfs_or_smb())?;
    let set_to = |size| options(&limits, size);
    let streams: Vec<_> = limits.iter().filter_map(|it| mount.alone(it.2)).collect();
    let is_tiny = smallest < SMALL_BYTES;
    let cause = format!(
        "With `{}`, data moves in requests of {}, {} to a MiB",
        set_to(None),
        units::bytes(smallest as f64),
        units::count(MIB / smallest)
    );
    let draft = if streams.is_empty() {
        let lookup = mount.lookup()?;
        let summary =
            format!("{cause}, and a round trip takes {}.", units::seconds(lookup.round_trip()));
        Draft::slow_if(is_tiny && lookup.waits_over(ROUND_TRIP_SECONDS), summary)
            .time("an uncached lookup", lookup)
    } else {
        let slow = SLOW_BYTES_PER_SECOND[usize::from(is_tiny)] as f64;
        let rates = streams
            .iter()
            .map(|it| format!("{}s at {}", it.phase, units::byte_rate(it.throughput())));
        let summary = format!("{cause}: it {}.", rates.collect::<Vec<_>>().join(" and "));
        let draft = Draft::slow_if(streams.iter().any(|it| it.throughput() < slow), summary);
        streams.iter().fold(draft, |draft, it| draft.transfers(*it))
    };
    draft.option(Some(&set_to(None))).try_options(&set_to(Some(MIB)), limits[0].2).fix(fix(mount))
}

/// An option, its size, and the phase that it holds back.
type Limit = (&'static str, u64, PhaseName);

fn small_limits(mount: &Mount) -> Vec<Limit> {
    let limits = [("rsize", data::READ), ("wsize", data::WRITE)].into_iter();
    let small = |name| mount.number(name).filter(|size| (1..=SMALL_BYTES).contains(size));
    limits.filter_map(|(name, phase)| Some((name, small(name)?, phase))).collect()
}

/// As they are, or set to `size`.
fn options(limits: &[Limit], size: Option<u64>) -> String {
    let words = limits.iter().map(|it| format!("{}={}", it.0, size.unwrap_or(it.1)));
    words.collect::<Vec<_>>().join(",")
}

pub fn fix(mount: &Mount) -> String {
    let on_the_server =
        if mount.is_nfs() { "`max_block_size` of nfsd" } else { "`smb2 max read` of Samba" };
    format!(
        "Mount without `{}`, so that client and server agree on the largest size. If the mount \
         did not ask for it, raise the server's limit, such as {on_the_server}.",
        options(&small_limits(mount), None)
    )
}
