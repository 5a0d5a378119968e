//! Tells a signal that was sent to our whole process group from one sent to us alone.
//!
//! The kernel does not say which it was, and a command that is passed the first kind gets it
//! twice. So a `cat` with every signal blocked stands in the group, where they stay pending.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use libc::c_int;

/// Time for a sender that goes through the processes one by one.
const GRACE: Duration = Duration::from_millis(20);

/// Each signal stays pending for good, so a witness that has seen one is replaced. It ends when
/// its standard input does, and so with us.
static WITNESS: Mutex<Option<Child>> = Mutex::new(None);

pub fn post() {
    *WITNESS.lock().unwrap_or_else(PoisonError::into_inner) = start();
}

/// The process id of the witness, if one was posted.
pub fn id() -> Option<u32> {
    WITNESS.lock().unwrap_or_else(PoisonError::into_inner).as_ref().map(Child::id)
}

/// Which of `signals` the rest of the group got too. None, if no witness was posted.
pub fn shared_with_the_group(signals: impl IntoIterator<Item = c_int>) -> Vec<c_int> {
    let mut witness = WITNESS.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(current) = witness.as_mut() else { return Vec::new() };
    std::thread::sleep(GRACE);
    let status = procfs::process::Process::new(current.id() as i32).and_then(|it| it.status());
    let pending = status.map_or(0, |status| status.shdpnd);
    if pending != 0 {
        let _ = current.wait();
        *witness = start();
    }
    signals.into_iter().filter(|signal| pending >> (signal - 1) & 1 == 1).collect()
}

#[allow(unsafe_code)]
fn start() -> Option<Child> {
    let mut command = Command::new("cat");
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).current_dir("/");
    // SAFETY: the closure makes async-signal-safe calls on a set of its own.
    unsafe {
        command.pre_exec(|| {
            let mut all = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::sigprocmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
            Ok(())
        })
    };
    command.spawn().ok()
}
