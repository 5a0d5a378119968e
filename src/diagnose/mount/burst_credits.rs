//! Storage that is fast until its credit or its own cache is spent.

use super::plateaus::Plateaus;
use super::{Draft, Mount, Verdict};

pub fn judge(mount: &Mount) -> Option<Verdict> {
    // A cgroup hands out its allowance in slices, which look like credit that runs out.
    if mount.at_cgroup_limit().is_some() || mount.target.is_in_memory() {
        return None;
    }
    let step = Plateaus::all_on(mount).find(|step| !step.was_cached)?;
    Draft::slow(format!("{}: burst credits, or the device's cache, ran out.", step.in_words()))
        .cite(step.figure, step.in_words())
        .fix(
            "Plan for the lower rate. On a cloud volume, check its burst balance and buy a higher \
             baseline; on an SSD, use a model that sustains its rate.",
        )
}
