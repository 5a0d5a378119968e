//! The requests of each NFS mount, beside the command's calls that can cause them.

use super::{ROWS, titled};
use crate::report::blocks::{ABSENT, Block, Table};
use crate::results::units::{count, seconds};
use crate::results::{CallKind, MountTime, Profile};

const OPERATIONS: usize = 10;
const WHOSE: &str = "Requests are those of the whole mount, so they include other processes'. \
    Beside each are the command's calls that can cause it.";

pub fn blocks(profile: &Profile) -> Vec<Block> {
    let of_mount =
        |mount: &MountTime| titled(&format!("NFS requests of {}", mount.place.path), table(mount));
    let mut blocks: Vec<_> = profile.mounts.iter().take(ROWS).flat_map(of_mount).collect();
    if !blocks.is_empty() {
        blocks.push(Block::Paragraph(WHOSE.into()));
    }
    blocks
}

/// What each mount sent between two readings of its counters.
pub fn of_snapshots(profile: &Profile) -> Vec<Block> {
    let over = profile.wall_seconds.map(|it| format!(" over {}", seconds(it))).unwrap_or_default();
    let of_mount =
        |it: &MountTime| titled(&format!("NFS requests of {}{over}", it.place.path), table(it));
    profile.mounts.iter().flat_map(of_mount).collect()
}

fn table(mount: &MountTime) -> Table {
    let mut table =
        Table::new(["total", "round trip", "queued", "requests", "resent", "<operation", "<calls"]);
    let mut operations: Vec<_> = mount.nfs.iter().filter(|(_, it)| it.requests > 0).collect();
    operations.sort_by(|a, b| b.1.round_trip_seconds.total_cmp(&a.1.round_trip_seconds));
    for (operation, it) in operations.into_iter().take(OPERATIONS) {
        // The kernel counts whole milliseconds, and none for the requests of ACLs.
        let time = |time: f64| if time > 0.0 { seconds(time) } else { ABSENT.into() };
        // Beside a command's calls there is room only for a wait that matters.
        let is_shown = mount.place.calls == 0 || it.queue_seconds > it.round_trip_seconds / 10.0;
        let queued = if is_shown { it.queue_seconds / it.requests as f64 } else { 0.0 };
        table.row([
            time(it.round_trip_seconds),
            time(it.round_trip_seconds / it.requests as f64),
            time(queued),
            count(it.requests),
            if it.retransmissions > 0 { count(it.retransmissions) } else { String::new() },
            operation.clone(),
            causes(mount, operation),
        ]);
    }
    table.without_empty_columns()
}

/// The two calls with the most time among those that can cause `operation`.
fn causes(mount: &MountTime, operation: &str) -> String {
    let calls = mount.place.by_call.iter().filter(|(call, _)| can_cause(call, operation));
    let mut calls: Vec<_> = calls.collect();
    calls.sort_by(|a, b| b.1.seconds.total_cmp(&a.1.seconds));
    let about = if mount.place.estimated { "~" } else { "" };
    let calls = calls.iter().take(2).map(|(name, it)| format!("{about}{} {name}", count(it.calls)));
    calls.collect::<Vec<_>>().join(", ")
}

fn can_cause(call: &str, operation: &str) -> bool {
    use CallKind::{
        Async, Change, Close, Fault, Flush, List, Lookup, Name, Open, Read, Stat, Write,
    };
    let (kinds, names): (&[CallKind], &[&str]) = match operation {
        "LOOKUP" => (&[Stat, Lookup, Open, Name], &[]),
        "GETATTR" => (&[Stat, Open], &[]),
        "ACCESS" => (&[Open], &["access", "chdir"]),
        "READDIR" | "READDIRPLUS" => (&[List], &[]),
        "OPEN" | "OPEN_NOATTR" | "OPEN_CONFIRM" | "CREATE" if call.starts_with("open") => {
            return true;
        }
        "CREATE" | "MKDIR" | "MKNOD" => (&[], &["creat", "mkdir", "mknod"]),
        "CLOSE" | "OPEN_DOWNGRADE" => (&[Close], &[]),
        "READ" | "READ_PLUS" => (&[Read, Fault, Async], &["mmap", "sendfile"]),
        "WRITE" | "COMMIT" => (&[Write, Flush, Close, Async], &[]),
        "SETATTR" => (&[Change], &[]),
        "REMOVE" | "RMDIR" => (&[], &["unlink", "rmdir"]),
        "RENAME" => (&[], &["rename"]),
        "LINK" => return call.starts_with("link"),
        "SYMLINK" => (&[], &["symlink"]),
        "READLINK" => (&[], &["readlink"]),
        "FSSTAT" | "STATFS" => (&[], &["statfs"]),
        "LOCK" | "LOCKT" | "LOCKU" => (&[], &["fcntl"]),
        "COPY" | "CLONE" => (&[], &["copy_file_range", "ioctl"]),
        _ if operation.contains("ACL") || operation.contains("XATTR") => (&[], &["xattr"]),
        _ => (&[], &[]),
    };
    CallKind::of(call).is_some_and(|kind| kinds.contains(&kind))
        || names.iter().any(|name| call.contains(name))
}
