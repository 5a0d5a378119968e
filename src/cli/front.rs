//! Lets `fswhy` exit even when a thread is stuck in the kernel.
//!
//! A process ends only when all its threads have, and one that waits for a hung server may never
//! do so. The measuring commands therefore run in a child, and this process, which touches no
//! mount, exits when the child's main thread has.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use procfs::process::Process;
use rustix::process::getppid;

use crate::sys::child::{self, Supervised};

/// Holds the id of the front process, so that a fswhy further down is not misled.
const VARIABLE: &str = "FSWHY_FRONT";
const POLL: Duration = Duration::from_millis(500);

pub fn is_behind_one() -> bool {
    let front = std::env::var(VARIABLE).ok().and_then(|id| id.parse().ok());
    front.is_some() && front == getppid().map(|parent| parent.as_raw_pid())
}

/// Runs our own command line again in a child, and gives its status.
pub fn run_behind_one() -> Result<ExitCode> {
    use std::os::unix::process::CommandExt;
    let (mut command, mut words) = (child::ourselves(), std::env::args_os());
    command
        .arg0(words.next().unwrap_or_default())
        .args(words)
        .env(VARIABLE, std::process::id().to_string());
    let running = Supervised::spawn(child::dies_with_us(&mut command))?;
    let (id, (sender, ended)) = (running.id(), crossbeam_channel::bounded(1));
    std::thread::spawn(move || sender.send(running.wait()));
    let mut was_half_dead = false;
    loop {
        if let Ok(status) = ended.recv_timeout(POLL) {
            return Ok(ExitCode::from(child::exit_code(status?)));
        }
        let stat = Process::new(id as i32).and_then(|process| process.stat()).ok();
        let half_dead = stat.filter(|stat| stat.state == 'Z');
        if let Some(stat) = half_dead.as_ref().filter(|_| was_half_dead) {
            let status =
                std::os::unix::process::ExitStatusExt::from_raw(stat.exit_code.unwrap_or(1 << 8));
            return Ok(ExitCode::from(child::exit_code(status).max(1)));
        }
        was_half_dead = half_dead.is_some();
    }
}

/// Lets go of the standard streams, which a stuck thread would keep a pipe's reader waiting on.
pub fn release_streams() {
    if let Ok(null) = std::fs::File::options().write(true).open("/dev/null") {
        let _ = (rustix::stdio::dup2_stdout(&null), rustix::stdio::dup2_stderr(&null));
    }
}
