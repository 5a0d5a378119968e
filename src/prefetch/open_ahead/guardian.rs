//! The process that answers when the prefetcher no longer does.
//!
//! A filter cannot be removed, and with no listener its calls fail. So the guardian outlives fswhy,
//! however that ends, and lets every call run until the last filtered process has gone.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::time::Duration;

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use serde::{Deserialize, Serialize};

use crate::sys::helper::{self, Channel, Helper};
use crate::sys::seccomp::Listener;

pub const ROLE: &str = "guardian";
const PROCESS_NAME: &CStr = c"boost-guardian";
const TIME_TO_START: Duration = Duration::from_secs(10);
/// How often to look for a prefetcher that is dead but for a thread stuck in a filesystem.
const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
struct Setup {
    listener: RawFd,
    first_id: u64,
}

pub struct Guardian(Channel);

impl Guardian {
    pub fn start(listener: &Listener, first_id: u64) -> io::Result<Self> {
        let setup = Setup { listener: listener.as_fd().as_raw_fd(), first_id };
        let helper =
            Helper::start(ROLE, &setup, |it| helper::pass(it.current_dir("/"), listener.as_fd()));
        let Helper { mut process, channel } = helper?;
        std::thread::Builder::new().spawn(move || process.wait())?;
        Ok(Self(channel))
    }

    pub fn watch(&mut self, prefetcher: u32) -> io::Result<()> {
        self.0.send(&prefetcher)?;
        self.0.receive_within(TIME_TO_START)
    }
}

pub fn serve(mut parent: Channel) -> Result<()> {
    helper::outlive_parent(PROCESS_NAME)?;
    let setup: Setup = parent.receive()?;
    let listener = Listener::from(helper::inherited(setup.listener)?);
    helper::close_other_inherited()?;
    if let Some(prefetcher) = parent.receive().ok().and_then(Pid::from_raw) {
        let ending = pidfd_open(prefetcher, PidfdFlags::empty())?;
        _ = parent.send(&());
        let mut was_dead = false;
        while ready(&ending, PollFlags::IN, Some(LOOK_EVERY)).is_empty() && !was_dead {
            was_dead = is_zombie(prefetcher);
        }
    }
    let_orphans_run(&listener, setup.first_id);
    while !ready(&listener, PollFlags::IN, None).contains(PollFlags::HUP) {
        if ready(&listener, PollFlags::IN, Some(Duration::ZERO)).contains(PollFlags::IN) {
            _ = listener.receive().map(|call| listener.let_run(call.id));
        }
    }
    Ok(())
}

/// Answers the calls that the prefetcher had received when it ended. The kernel will not give them
/// out again, but it tells whether there are any, and their ids follow the first.
fn let_orphans_run(listener: &Listener, first_id: u64) {
    const BATCH: u64 = 1024;
    let mut next = first_id;
    while ready(listener, PollFlags::OUT, Some(Duration::ZERO)).contains(PollFlags::OUT) {
        (0..BATCH).for_each(|step| listener.let_run(next.wrapping_add(step)));
        next = next.wrapping_add(BATCH);
    }
}

fn ready(descriptor: &impl AsFd, wanted: PollFlags, limit: Option<Duration>) -> PollFlags {
    let mut events = [PollFd::new(descriptor, wanted)];
    let limit = limit.and_then(|limit| limit.try_into().ok());
    _ = rustix::io::retry_on_intr(|| poll(&mut events, limit.as_ref()));
    events[0].revents()
}

fn is_zombie(process: Pid) -> bool {
    let stat = procfs::process::Process::new(process.as_raw_pid()).and_then(|it| it.stat());
    stat.is_ok_and(|stat| stat.state == 'Z')
}
