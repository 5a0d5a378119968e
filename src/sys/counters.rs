//! Processor time and context switches.

use rustix::time::{ClockId, clock_gettime};

use crate::results::{ContextSwitches, Cpu};

/// Whose counters to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Thread,
    Process,
}

/// Totals so far.
pub fn usage(scope: Scope) -> (Cpu, ContextSwitches) {
    // getrusage lags by up to a tick unless this has brought the run time up to date.
    let _ = clock_gettime(ClockId::ThreadCPUTime);
    let usage = rusage(scope);
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    (
        Cpu { user_seconds: seconds(usage.ru_utime), system_seconds: seconds(usage.ru_stime) },
        ContextSwitches { voluntary: usage.ru_nvcsw as u64, involuntary: usage.ru_nivcsw as u64 },
    )
}

/// How often this thread has slept, and the sectors that it has itself asked a disk for.
pub fn sleeps_and_sectors() -> (u64, u64) {
    let usage = rusage(Scope::Thread);
    (usage.ru_nvcsw as u64, usage.ru_inblock as u64)
}

/// How often this thread sleeps in `work`, which a call that the cache serves never does.
pub fn sleeps_during<T>(work: impl FnOnce() -> T) -> (T, u64) {
    let (before, _) = sleeps_and_sectors();
    let result = work();
    (result, sleeps_and_sectors().0 - before)
}

#[allow(unsafe_code)]
fn rusage(scope: Scope) -> libc::rusage {
    let who = if scope == Scope::Thread { libc::RUSAGE_THREAD } else { libc::RUSAGE_SELF };
    // SAFETY: all zeros is a valid `rusage`, and the call writes only to it.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    }
}
