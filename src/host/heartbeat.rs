//! Signs of life, for the watchdog. Any loop that may run for long beats as it goes.

use std::sync::atomic::{AtomicU64, Ordering};

static BEATS: AtomicU64 = AtomicU64::new(0);

pub fn beat() {
    BEATS.fetch_add(1, Ordering::Relaxed);
}

pub fn beats() -> u64 {
    BEATS.load(Ordering::Relaxed)
}
