//! The machine is short of memory, so caches do not last.

use super::{Draft, Mount, Verdict};
use crate::results::units;

const LEAST_SHARE: f64 = 0.1;

pub fn judge(mount: &Mount) -> Option<Verdict> {
    let (share, worst) = mount
        .share_of_time(|load| load.memory_pressure_seconds)
        .filter(|it| it.0 >= LEAST_SHARE)?;
    let stalled = format!("waited for memory {} of the time", units::percent(share));
    Draft::warning(format!(
        "Tasks on this machine {stalled}; cached files may be read again and again."
    ))
    .cite(worst, format!("/proc/pressure/memory says that some task {stalled}"))
    .fix("Raise the container's memory limit, add memory, or work on fewer files at a time.")
}
