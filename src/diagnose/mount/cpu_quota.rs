//! Our cgroup ran out of processor time.

use super::{Draft, Mount, Verdict};
use crate::results::units;

const LEAST_SHARE: f64 = 0.1;

pub fn judge(mount: &Mount) -> Option<Verdict> {
    let (share, worst) =
        mount.share_of_time(|load| load.throttled_seconds).filter(|it| it.0 >= LEAST_SHARE)?;
    let held = format!("held this cgroup back for {} of the time", units::percent(share));
    Draft::warning(format!("A processor quota {held}, so the filesystem may be faster than shown."))
        .cite(worst, format!("cpu.stat says that the quota {held}, most of all in this phase"))
        .fix("Raise the container's CPU limit (cpu.max, or cpu.cfs_quota_us), or measure outside it.")
}
