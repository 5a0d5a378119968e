//! For tests whose outcome rests on timings, which a shared machine can spoil.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use procfs::{CurrentSI, KernelStats};
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

const ATTEMPTS: u32 = 3;

/// Runs `case`. While a hypervisor withholds the processors, everything really is slow, so a
/// failure in such a time is reported and tried again. The last attempt always counts.
pub fn unless_disturbed(case: impl Fn()) {
    let stolen_ticks = || KernelStats::current().unwrap().total.steal.unwrap_or(0);
    for _ in 1..ATTEMPTS {
        let before = stolen_ticks();
        let Err(failure) = catch_unwind(AssertUnwindSafe(&case)) else { return };
        let stolen = stolen_ticks() - before;
        if stolen == 0 {
            resume_unwind(failure);
        }
        super::announce("REPEATED", &format!("the host took {stolen} ticks"));
    }
    case();
}

/// The same, with all that `case` starts on one processor. Waking an idle virtual processor can
/// take hundreds of microseconds, which would give a FUSE server a round trip that nobody planted.
pub fn on_one_processor(case: impl Fn()) {
    let (all, mut one) = (sched_getaffinity(None).unwrap(), CpuSet::new());
    one.set(sched_getcpu());
    sched_setaffinity(None, &one).unwrap();
    unless_disturbed(case);
    sched_setaffinity(None, &all).unwrap();
}
