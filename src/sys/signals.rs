//! The one policy for signals.
//!
//! - Until [`catch`], there is nothing to clean up or save, and a signal ends the process.
//! - After it, a stopping signal sets [`received`]. Work stops, cleans up and saves its results.
//! - No wait may then last: a mount is waited for under `host::watchdog`, and a pipe's reader in
//!   [`streams`](super::streams).
//! - A user's command gets each signal once (`child::Supervised`), and decides for itself.
//! - A signal that was ignored when we started stays ignored.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::time::Duration;

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ, c_int};

/// The signals on which a run cleans up and ends.
const STOPPING: [c_int; 5] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU];
/// After one of them, how long to wait for something that makes no progress.
pub const GRACE: Duration = Duration::from_secs(1);
/// The same, where giving up would leave files behind or lose a result.
pub const LONG_GRACE: Duration = Duration::from_secs(10);

static RECEIVED: AtomicI32 = AtomicI32::new(0);
static IS_CATCHING: AtomicBool = AtomicBool::new(false);
static WAS_TYPED: AtomicBool = AtomicBool::new(false);

/// Signals whose handling we change for ourselves, and whether each came to us ignored.
static INHERITED: [(c_int, AtomicBool); 2] =
    [(SIGPIPE, AtomicBool::new(false)), (SIGCHLD, AtomicBool::new(false))];

/// Runs before Rust's own start-up, which ignores SIGPIPE.
#[used]
#[allow(unsafe_code)]
#[unsafe(link_section = ".init_array")]
static RECORD_INHERITED: extern "C" fn() = {
    extern "C" fn record() {
        for (signal, was_ignored) in &INHERITED {
            was_ignored.store(is_ignored(*signal), Relaxed);
        }
    }
    record
};

/// With SIGCHLD ignored, the kernel would throw away the status of every child.
#[allow(unsafe_code)]
pub fn keep_child_statuses() {
    // SAFETY: this installs no handler.
    unsafe { libc::signal(SIGCHLD, libc::SIG_DFL) };
}

/// Has `command` start with the signals that we started with. It also makes std use `execvp`,
/// which runs a script that has no `#!` line.
#[allow(unsafe_code)]
pub fn as_we_got_them(command: &mut Command) -> &mut Command {
    // SAFETY: the closure reads atomics and makes async-signal-safe calls.
    unsafe {
        command.pre_exec(|| {
            for (signal, _) in INHERITED.iter().filter(|(_, was)| was.load(Relaxed)) {
                libc::signal(*signal, libc::SIG_IGN);
            }
            Ok(())
        })
    }
}

/// From now on the [`STOPPING`] signals set [`received`] instead of ending the process, and a
/// file size limit fails the write that passes it.
#[allow(unsafe_code)]
pub fn catch() -> io::Result<()> {
    if IS_CATCHING.swap(true, Relaxed) {
        return Ok(());
    }
    // The first signal is the one that ends the run.
    let note = |signal| _ = RECEIVED.compare_exchange(0, signal, Relaxed, Relaxed);
    for signal in STOPPING.into_iter().filter(|signal| !is_ignored(*signal)) {
        // SAFETY: the handler makes one atomic store, which is async-signal-safe.
        unsafe { signal_hook::low_level::register(signal, move || note(signal)) }?;
    }
    if !is_ignored(SIGXFSZ) {
        // SAFETY: the handler does nothing. Unlike ignoring the signal, it is not inherited.
        unsafe { signal_hook::low_level::register(SIGXFSZ, || ()) }?;
    }
    Ok(())
}

/// Records whether a signal was Ctrl-C at the terminal.
pub fn note_origin(info: &libc::siginfo_t) {
    WAS_TYPED.fetch_or(info.si_signo == SIGINT && sender(info).is_none(), Relaxed);
}

/// The process that sent a signal; `None` if the kernel did.
#[allow(unsafe_code)]
pub fn sender(info: &libc::siginfo_t) -> Option<libc::pid_t> {
    // SAFETY: a code of zero or less says that a process sent it, and then the field is set.
    (info.si_code <= 0).then(|| unsafe { info.si_pid() })
}

/// Dies of SIGINT if Ctrl-C was typed. A shell stops its script only then, and not for a
/// command that merely exits with 130.
pub fn die_if_ctrl_c_was_typed() {
    if WAS_TYPED.load(Relaxed) {
        let _ = signal_hook::low_level::emulate_default_handler(SIGINT);
    }
}

/// The first stopping signal, if one came.
#[inline]
pub fn received() -> Option<c_int> {
    Some(RECEIVED.load(Relaxed)).filter(|signal| *signal != 0)
}

/// Why a run ends early, if a stopping signal came.
pub fn cause_of_stop() -> Option<String> {
    received().map(|signal| format!("stopped by {}", name(signal)))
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
