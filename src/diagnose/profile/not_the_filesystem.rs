//! A command whose time goes somewhere else.

use super::{NOTICEABLE_SECONDS, Stake, WORTHWHILE_SHARE, command};
use crate::results::units::{percent, seconds};
use crate::results::{CallClass, Finding, Profile, Severity, Syscall};

pub fn judge(profile: &Profile) -> Option<Finding> {
    profile.wall_seconds.filter(|wall| *wall >= NOTICEABLE_SECONDS)?;
    // Clearing the filesystem takes the time as measured, which can only be too high.
    let stake = Stake::gross(profile, profile.total(CallClass::Filesystem));
    if stake.share >= WORTHWHILE_SHARE || may_hide_file_work(profile) {
        return None;
    }
    let (elsewhere, fix) = elsewhere(profile);
    let summary = format!(
        "The filesystem is not what makes this slow: its calls took {}. {elsewhere}",
        stake.cost()
    );
    Some(Finding {
        severity: Severity::Note,
        wall_share: Some(1.0 - stake.share),
        ..stake.finding(summary, fix, Vec::new())
    })
}

/// Files are also reached through page faults, rings, exec, and calls that we cannot name.
fn may_hide_file_work(profile: &Profile) -> bool {
    let is_opaque = |syscall: &&Syscall| {
        ["io_uring_", "io_getevents", "io_pgetevents", "io_submit", "compat_"]
            .iter()
            .any(|prefix| syscall.name.starts_with(prefix))
    };
    let loading =
        profile.syscalls.iter().filter(|it| it.name.starts_with("exec") || it.name == "mmap");
    let faults = profile.time.filter(|time| time.major_faults > 0);
    let unseen = loading.map(|syscall| syscall.seconds).sum::<f64>()
        + faults.map_or(0.0, |time| time.unattributed_seconds);
    profile.syscalls.iter().any(|syscall| is_opaque(&syscall))
        || profile.share(unseen) >= WORTHWHILE_SHARE
        || profile.lost_events > Some(0)
}

/// Where the time went instead, and how to look further.
fn elsewhere(profile: &Profile) -> (String, String) {
    let command = command(profile);
    let user = profile.time.map_or(0.0, |time| time.user_seconds);
    let waiting = profile.total(CallClass::Waiting).seconds;
    let working = profile.thread_seconds.map(|lifetimes| lifetimes - waiting);
    // Unless the threads were mostly idle, their waits were for one another.
    let was_idle = working.map_or(profile.share(waiting) > 0.5, |time| profile.share(time) < 0.5);
    let class = if was_idle { CallClass::Waiting } else { CallClass::Other };
    // A parent's wait only mirrors what its child was doing.
    let rank = |call: &Syscall| (!call.name.starts_with("wait"), call.part(class).seconds);
    let calls = profile.syscalls.iter().filter(|it| profile.share(it.part(class).seconds) >= 0.1);
    match calls.max_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal)) {
        Some(call) if was_idle => (
            format!("It waited {} in {}.", seconds(call.part(class).seconds), call.name),
            format!("Find what it waits for: strace -f -T -y -e trace={} {command}", call.name),
        ),
        Some(call) if call.part(class).seconds > user => (
            format!("It spent {} in {}.", seconds(call.part(class).seconds), call.name),
            format!("See what the kernel does there: fswhy profile --kernel -- {command}"),
        ),
        _ => (
            match profile.time {
                Some(_) => {
                    format!("Its own code ran for {} of the time.", percent(profile.share(user)))
                }
                None => "Most of the time was outside system calls.".into(),
            },
            format!("Profile the program itself: perf record -g -- {command}"),
        ),
    }
}
