//! Starting other programs, and passing signals on to a user's command.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::thread::JoinHandle;

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int};
use rustix::process::{
    Pid, Signal, getpid, getppid, getsid, kill_process, set_parent_process_death_signal,
};
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::iterator::{Handle, SignalsInfo};

use super::{group_signals, signals};
use crate::results::ByteString;

/// The exit status for a failure of ours in a command that otherwise passes on its child's.
pub const OWN_FAILURE: u8 = 125;
const RELAYED: [c_int; 6] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2];

/// The user's command could not be started.
#[derive(Debug, thiserror::Error)]
#[error("cannot run {program}: {cause}; check its name, PATH and permissions")]
pub struct CannotRun {
    pub program: ByteString,
    pub cause: io::Error,
}

impl CannotRun {
    /// 127 if it was not found and 126 otherwise, as `env` does.
    pub fn exit_code(&self) -> u8 {
        if self.cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
    }
}

/// A command from its words, with our standard streams.
pub fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(words.first().cloned().unwrap_or_default());
    command.args(words.iter().skip(1));
    command
}

/// A user's script that runs between measurements. Our standard output is kept for results.
pub fn script(text: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(text).stdin(std::process::Stdio::null()).stdout(io::stderr());
    shell
}

/// This very program, even if its file has been replaced since we started.
pub fn ourselves() -> Command {
    let path = std::env::current_exe().ok().filter(|path| path.exists());
    let mut command = Command::new(path.unwrap_or("/proc/self/exe".into()));
    command.arg0("fswhy");
    command
}

/// Has the kernel kill the child when the *thread* that spawns it ends.
#[allow(unsafe_code)]
pub fn dies_with_us(command: &mut Command) -> &mut Command {
    let parent = getpid();
    let arm = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // The parent may have died before the signal was armed.
        if getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
    };
    // SAFETY: the closure makes two system calls and allocates nothing.
    unsafe { command.pre_exec(arm) }
}

/// The status that a shell would report: the exit code, or 128 plus the signal.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// Starts a user's command with the signals that we started with.
pub fn spawn(command: &mut Command) -> anyhow::Result<Child> {
    let spawned = signals::as_we_got_them(command).spawn();
    Ok(spawned.map_err(|cause| CannotRun { program: command.get_program().into(), cause })?)
}

/// A user's command. Signals sent to us go on to it, and it outlives us if we are killed.
pub struct Supervised {
    child: Child,
    handle: Handle,
    relay: Option<JoinHandle<()>>,
}

impl Supervised {
    pub fn spawn(command: &mut Command) -> anyhow::Result<Self> {
        Self::start(|| spawn(command))
    }

    /// Signals are held from before `spawn`, so that none is lost while the child starts.
    pub fn start(spawn: impl FnOnce() -> anyhow::Result<Child>) -> anyhow::Result<Self> {
        signals::catch()?;
        let relayed = RELAYED.into_iter().filter(|signal| !signals::is_ignored(*signal));
        let mut caught = SignalsInfo::<WithRawSiginfo>::new(relayed)?;
        let (handle, child) = (caught.handle(), spawn()?);
        let id = Pid::from_child(&child);
        let relay = std::thread::spawn(move || {
            while !caught.is_closed() {
                pass_on(caught.wait().collect(), id);
            }
        });
        Ok(Self { child, handle, relay: Some(relay) })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn wait(mut self) -> io::Result<ExitStatus> {
        self.child.wait()
    }

    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.handle.close();
        if let Some(thread) = self.relay.take() {
            let _ = thread.join();
        }
    }
}

/// Passes on the signals that the child did not get by itself.
fn pass_on(arrived: Vec<libc::siginfo_t>, child: Pid) {
    if arrived.is_empty() {
        return;
    }
    arrived.iter().for_each(signals::note_origin);
    let shared = group_signals::shared_with_the_group(arrived.iter().map(|info| info.si_signo));
    for info in arrived.iter().filter(|info| !shared.contains(&info.si_signo)) {
        let was_missed = match signals::sender(info) {
            Some(sender) => sender != child.as_raw_pid(),
            // A terminal signals the whole group, but tells only the leader that it has hung up.
            None => info.si_signo == SIGHUP && getsid(None) == Ok(getpid()),
        };
        if let Some(signal) = Signal::from_named_raw(info.si_signo).filter(|_| was_missed) {
            let _ = kill_process(child, signal);
        }
    }
}
