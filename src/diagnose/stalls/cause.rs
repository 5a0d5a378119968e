//! Tells the causes of a stall apart, by what else was so at the time.

use crate::results::{Cause, Filesystem, Moment, Stall, Target};

/// A writer waits for a frozen filesystem in one of these, by the age of the kernel.
const FREEZE: [&str; 4] =
    ["percpu_rwsem_wait", "__percpu_down_read", "sb_start_", "mnt_want_write"];
/// `memory.high`, `io.latency` and `io.cost`.
const CGROUP: [&str; 4] =
    ["handle_over_high", "blkcg_maybe_throttle", "iolatency_throttle", "ioc_rqos_throttle"];
const DIRTY_LIMIT: [&str; 1] = ["balance_dirty_pages"];
const WRITEBACK: [&str; 6] =
    ["wbt_wait", "jbd2_log_wait", "wait_transaction", "xlog_", "btrfs_", "_writeback"];

/// More than the probes themselves write.
const SOME_BYTES: u64 = 1 << 20;
/// After this much, even a disk that seems to stand still is only emptying its cache.
const MANY_BYTES: u64 = 32 << 20;
/// A disk that finishes nothing for this share of a stall is not just working off a queue.
const STILL_SHARE: f64 = 0.75;
const LIMIT_REACHED: f64 = 0.7;

/// `target` is absent for a time in which fswhy itself did not run.
pub fn cause_of(stall: &Stall, target: Option<&Target>) -> Cause {
    let Some(moment) = stall.moment.as_deref() else { return Cause::Unknown };
    let lacked_cpu = !moment.was_stopped
        && moment.cpu_throttled_seconds.is_some_and(|it| it >= stall.seconds / 2.0);
    let Some(filesystem) = target.map(Target::filesystem) else {
        return if lacked_cpu { Cause::ThrottledCgroup } else { Cause::PausedMachine };
    };
    let met_a_limit = moment.io_throttle.is_some_and(|it| {
        // Where the filesystem's disk is not known, the idle one may be another.
        moment.device.is_some() && it.idle_share >= 0.5
            || it.used_share.is_some_and(|used| used >= LIMIT_REACHED)
    });
    if slept_in(moment, &FREEZE) || moment.device.is_some_and(|it| it.was_suspended) {
        Cause::FrozenFilesystem
    } else if met_a_limit || slept_in(moment, &CGROUP) || lacked_cpu && stall.call.is_none() {
        Cause::ThrottledCgroup
    } else if slept_in(moment, &DIRTY_LIMIT) {
        Cause::Writeback
    } else if filesystem.is_remote() {
        on_a_server(moment)
    } else if filesystem == Filesystem::Fuse && moment.device.is_none_or(|it| it.busy_share < 0.5) {
        // A thread that was never seen asleep in a call did not wait for the daemon.
        if stall.call.is_some() { Cause::SilentServer } else { Cause::Unknown }
    } else {
        on_a_disk(moment)
    }
}

fn on_a_server(moment: &Moment) -> Cause {
    let link = moment.server.unwrap_or_default();
    match link.unacknowledged_share {
        Some(share) if share >= 0.5 => Cause::LostLink,
        _ if link.nfs_written_bytes >= Some(SOME_BYTES) => Cause::Writeback,
        Some(_) => Cause::SilentServer,
        None => Cause::Unknown,
    }
}

fn on_a_disk(moment: &Moment) -> Cause {
    let Some(disk) = moment.device else {
        let is_backlog = slept_in(moment, &WRITEBACK) && moment.dirty_bytes >= Some(MANY_BYTES);
        return if is_backlog { Cause::Writeback } else { Cause::Unknown };
    };
    let stood_still = disk.still_share.is_some_and(|share| share >= STILL_SHARE);
    let enough = if stood_still { MANY_BYTES } else { SOME_BYTES };
    let waited_for_it = disk.busy_share >= 0.5;
    if disk.written_bytes >= enough.max(disk.read_bytes)
        && (waited_for_it || slept_in(moment, &WRITEBACK))
    {
        Cause::Writeback
    } else if waited_for_it {
        Cause::StalledDisk
    } else {
        Cause::Unknown
    }
}

fn slept_in(moment: &Moment, functions: &[&str]) -> bool {
    let mut stack = moment.wchan.iter().chain(&moment.frames);
    stack.any(|frame| functions.iter().any(|function| frame.contains(function)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn cause(fs_type: &str, moment: Value) -> Cause {
        let stall = json!({"seconds": 2.0, "call": "fsync", "moment": moment});
        let target = Target { fs_type: fs_type.into(), ..Target::default() };
        cause_of(&serde_json::from_value(stall).unwrap(), Some(&target))
    }

    #[test]
    fn a_limit_that_was_not_reached_is_not_blamed() {
        let disk = json!({"busy_share": 1.0, "still_share": 1.0});
        let moment = json!({"device": disk, "io_throttle": {"used_share": 0.01}});
        assert_eq!(cause("ext4", moment), Cause::StalledDisk);
    }

    #[test]
    fn a_writer_is_not_blamed_for_a_disk_that_stands_still() {
        let with = |still: f64| {
            let disk = json!({"busy_share": 1.0, "still_share": still, "written_bytes": 5 << 20});
            cause("xfs", json!({"device": disk}))
        };
        assert_eq!((with(1.0), with(0.1)), (Cause::StalledDisk, Cause::Writeback));
    }

    #[test]
    fn a_server_is_not_blamed_where_its_link_cannot_be_seen() {
        assert_eq!(cause("nfs4", json!({"server": {"nfs_retransmissions": 3}})), Cause::Unknown);
    }

    #[test]
    fn a_quota_is_not_blamed_for_a_call_that_slept() {
        assert_eq!(cause("fuse.sshfs", json!({"cpu_throttled_seconds": 2.0})), Cause::SilentServer);
    }
}
