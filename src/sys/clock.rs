//! The one clock of measurements and traces.

use rustix::time::{ClockId, clock_gettime};

/// Nanoseconds on a clock that all processes of one machine share, and BPF programs too.
#[inline]
pub fn now_ns() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
