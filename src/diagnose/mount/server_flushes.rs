//! An NFS server that flushes a slow disk before it answers each change.

use super::{Draft, Figure, Mount, Verdict};
use crate::results::names::meta;
use crate::results::units;

/// Flash flushes sooner than this.
const SLOW_SECONDS: f64 = 5e-3;
/// A wait of less than this part of a round trip is not worth a change to the server.
const LEAST_SHARE: f64 = 0.5;
pub const FIX: &str = "On the server, put the journal or intent log on flash, or use a protected \
    write cache. Exporting with `async` also ends the wait, but a crash of the server then \
    loses data that was reported saved. No mount option helps.";

pub fn judge(mount: &Mount) -> Option<Verdict> {
    let (lookup, delete) = (mount.lookup()?, mount.in_a_small_directory(meta::DELETE)?);
    // Both requests cross the same network, and only the second changes anything.
    let (reading, changing) =
        (lookup.round_trip_of(&["LOOKUP"])?, delete.round_trip_of(&["REMOVE"])?);
    let least = SLOW_SECONDS.max(LEAST_SHARE * reading);
    // Those are means, which one lost packet can raise. And if the disk is the cause, a flush
    // that was asked for waits too.
    let always_waits = |it: Figure| it.waits_over(reading + least);
    if changing - reading < least
        || !always_waits(delete)
        || !mount.flush().is_none_or(always_waits)
    {
        return None;
    }
    let create = mount.in_a_small_directory(meta::CREATE);
    Draft::slow(format!(
        "The server waits about {} for its disk before it answers a change, as a `sync` export \
         does: a request to delete takes {}, and a lookup {}.{}",
        units::seconds(changing - reading),
        units::seconds(changing),
        units::seconds(reading),
        create.map(|it| format!(" A create takes {}.", it.time())).unwrap_or_default()
    ))
    .time("delete", delete)
    .time("create", create)
    .time("an fsync of 4 KiB", mount.flush())
    .time("control, an uncached lookup", lookup)
    .fix(FIX)
}
