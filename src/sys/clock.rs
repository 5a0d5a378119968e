//! The one clock of measurements and traces.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// Nanoseconds on a clock that all processes of one machine share, and BPF programs too.
#[inline]
pub fn now_ns() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// For how long the machine has been suspended since it booted. [`now_ns`] leaves that out.
pub fn suspended_ns() -> u64 {
    let time = clock_gettime(ClockId::Boottime);
    (time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64).saturating_sub(now_ns())
}

/// The processor time of one thread of this process, which any other may read.
#[derive(Clone, Copy)]
pub struct ThreadClock(libc::clockid_t);

#[allow(unsafe_code)]
impl ThreadClock {
    pub fn of_this_thread() -> Self {
        let mut id = 0;
        // SAFETY: the thread is alive, so the call cannot fail, and `id` is writable.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut id) };
        Self(id)
    }

    /// Zero once the thread has ended.
    pub fn used(self) -> Duration {
        self.read().map_or(Duration::ZERO, |(whole, rest)| Duration::new(whole as u64, rest as u32))
    }

    /// `None` once the thread has ended.
    pub fn read(self) -> Option<(i64, i64)> {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is writable, and a stale id is only an error.
        let status = unsafe { libc::clock_gettime(self.0, &mut time) };
        (status == 0).then_some((time.tv_sec, time.tv_nsec))
    }
}
