//! Files read or written a few bytes at a time.

use super::{Stake, word, worst};
use crate::results::units::count;
use crate::results::{CallKind, Finding, Profile, TINY_BYTES, Tally};

const LEAST_CALLS: u64 = 100;
/// A small file takes one small read or write, and no buffer would change that.
const LEAST_PER_OPEN: u64 = 4;

pub fn judge(profile: &Profile) -> Option<Finding> {
    let tiny: Tally = profile.syscalls.iter().filter_map(|syscall| syscall.tiny).sum();
    let opens = profile.total_of(CallKind::Open);
    let opened = opens.calls.saturating_sub(opens.errors);
    // Whatever each call costs, the tracer's part too, fewer calls would save it.
    let stake = Stake::gross(profile, tiny)
        .if_worthwhile(LEAST_CALLS.max(opened.saturating_mul(LEAST_PER_OPEN)))?;
    let file = worst(&profile.files, |place| place.tiny);
    let summary = format!(
        "{} reads and writes of under {TINY_BYTES} bytes took {}{}.",
        count(stake.calls),
        stake.cost(),
        file.map(|file| format!("; the most went to {}", file.path)).unwrap_or_default()
    );
    let directory = worst(&profile.directories, |place| place.tiny);
    // The benchmark writes, so it is no advice for a place that the command only read.
    let trial = match file {
        Some(read) if read.of_kind(CallKind::Write).calls == 0 => {
            format!("dd if={} of=/dev/null bs=1M", word(file))
        }
        _ => format!("fswhy bench data {}", word(directory)),
    };
    let fix = format!(
        "Buffer them, or raise the block size, to 64 KiB or more. To see what large blocks \
         reach here: {trial}"
    );
    let evidence = vec![format!("the command opened {} files", count(opened))];
    let target = directory.map(|place| place.path.clone());
    Some(Finding { target, ..stake.finding(summary, fix, evidence) })
}
