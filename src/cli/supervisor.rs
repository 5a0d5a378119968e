//! Lets `fswhy` exit even when a thread is stuck in the kernel.
//!
//! A process ends only when all its threads have, and one that waits for a hung server may never
//! do so. The measuring commands therefore run in a helper. This process touches no mount, and
//! exits when the helper's main thread has.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ExitCode, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::Result;
use procfs::process::{Process, Stat};
use rustix::process::{Pid, Signal, getpid, getppid, kill_process};
use signal_hook::iterator::Signals;

use crate::sys::child::{self, Supervised};
use crate::sys::helper::Helper;
use crate::sys::signals;

pub const ROLE: &str = "command";
const POLL: Duration = Duration::from_millis(500);
const LOOK_FOR_A_STOP: Duration = Duration::from_millis(100);

/// Runs our own command line again in a helper, and gives its status.
pub fn run_in_helper() -> Result<ExitCode> {
    let running = Supervised::start(|| {
        let helper = Helper::start(ROLE, &(), |command| {
            let mut words = std::env::args_os();
            command.arg0(words.next().unwrap_or_default()).args(words);
            command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(Stdio::inherit());
            child::dies_with_us(signals::as_we_got_them(command))
        });
        Ok(helper?.process)
    })?;
    let (id, (sender, ended)) = (running.id(), crossbeam_channel::bounded(1));
    std::thread::spawn(move || sender.send(running.wait()));
    let mut continued = Signals::new([libc::SIGCONT])?;
    std::thread::spawn(move || continued.forever().for_each(|_| resume(id)));
    let mut was_zombie = false;
    loop {
        if let Ok(status) = ended.recv_timeout(POLL) {
            return Ok(ExitCode::from(child::exit_code(status?)));
        }
        // A zombie that cannot be waited for still has a thread in the kernel.
        let zombie = stat(id as i32).filter(|stat| stat.state == 'Z');
        if let Some(stat) = zombie.as_ref().filter(|_| was_zombie) {
            let status = ExitStatus::from_raw(stat.exit_code.unwrap_or(0));
            return Ok(ExitCode::from(child::exit_code(status).max(1)));
        }
        was_zombie = zombie.is_some();
    }
}

/// Twice, since the helper may have seen us stopped just before we went on, and not yet stopped.
fn resume(helper: u32) {
    for pause in [Duration::ZERO, LOOK_FOR_A_STOP] {
        std::thread::sleep(pause);
        if let Some(helper) = Pid::from_raw(helper as i32).filter(|it| is_stopped(*it)) {
            _ = kill_process(helper, Signal::CONT);
        }
    }
}

/// In the helper. `kill -STOP` on the id that the user knows must stop the work, and that signal
/// cannot be caught and passed on.
pub fn stop_when_it_does() {
    let Some(supervisor) = getppid() else { return };
    _ = std::thread::Builder::new().spawn(move || {
        loop {
            std::thread::sleep(LOOK_FOR_A_STOP);
            if is_stopped(supervisor) {
                _ = kill_process(getpid(), Signal::STOP);
            }
        }
    });
}

fn is_stopped(process: Pid) -> bool {
    stat(process.as_raw_pid()).is_some_and(|it| it.state == 'T')
}

fn stat(process: i32) -> Option<Stat> {
    Process::new(process).and_then(|it| it.stat()).ok()
}

/// Lets go of the standard streams, which a stuck thread would keep a pipe's reader waiting on.
pub fn release_streams() {
    if let Ok(null) = std::fs::File::options().write(true).open("/dev/null") {
        let _ = (rustix::stdio::dup2_stdout(&null), rustix::stdio::dup2_stderr(&null));
    }
}
