//! Signals that ask us to stop, turned into a flag that loops can poll.

use std::io;
use std::sync::atomic::{AtomicI32, Ordering};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ, c_int};

/// The signals on which a run cleans up and ends.
pub const STOPPING: [c_int; 5] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU];

static RECEIVED: AtomicI32 = AtomicI32::new(0);

/// From now on the [`STOPPING`] signals set [`received`] instead of ending the process, and a
/// file size limit fails the write that passes it.
#[allow(unsafe_code)]
pub fn catch() -> io::Result<()> {
    for signal in STOPPING.into_iter().filter(|signal| !is_ignored(*signal)) {
        // SAFETY: the handler makes one atomic store, which is async-signal-safe.
        unsafe { signal_hook::low_level::register(signal, move || note(signal)) }?;
    }
    // SAFETY: the handler does nothing. Unlike ignoring the signal, it is not inherited.
    unsafe { signal_hook::low_level::register(SIGXFSZ, || ()) }?;
    Ok(())
}

/// Records `signal` as the one that ends this run, unless one came before.
pub fn note(signal: c_int) {
    let _ = RECEIVED.compare_exchange(0, signal, Ordering::Relaxed, Ordering::Relaxed);
}

/// The first stopping signal, if one came.
#[inline]
pub fn received() -> Option<c_int> {
    Some(RECEIVED.load(Ordering::Relaxed)).filter(|signal| *signal != 0)
}

/// Such as `SIGINT`.
pub fn name(signal: c_int) -> String {
    signal_hook::low_level::signal_name(signal)
        .map_or_else(|| format!("signal {signal}"), Into::into)
}

/// Whether we were started with `signal` ignored, as under `nohup`. A handler would undo that
/// for us and for every child.
#[allow(unsafe_code)]
pub fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and a null new action only reads the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
