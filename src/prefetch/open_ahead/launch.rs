//! Starts the command under the filter, in fswhy itself.
//!
//! A filter belongs to one thread and to what it starts. So a thread is set aside to be filtered
//! and to start the command, and if anything fails the command can still start from another.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::path::Path;
use std::process::{Child, Command};
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use crossbeam_channel::{Receiver, Sender, bounded};
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::guardian::Guardian;
use super::table::Table;
use super::{Intercept, memory};
use crate::host::mounts;
use crate::results::ByteString;
use crate::sys::seccomp::{Listener, Program};
use crate::sys::{child, helper};

/// What the prefetcher needs to listen.
#[derive(Clone, Serialize, Deserialize)]
pub struct Link {
    pub(super) listener: RawFd,
    pub(super) memory: RawFd,
    /// With no symbolic link in it.
    pub(super) root: ByteString,
    pub(super) mount_point: ByteString,
    pub(super) mount_id: u64,
    pub(super) device: u64,
    pub(super) is_fuse: bool,
}

/// Keep it until the command has ended, which may have asked to die with its parent thread.
pub struct Interception {
    commands: Sender<Command>,
    children: Receiver<Result<Child>>,
    guardian: Guardian,
    /// The listener, and the way to the command's memory, until the prefetcher has them.
    to_share: Vec<OwnedFd>,
    pub link: Link,
}

impl Interception {
    pub fn prepare(directory: &Path, intercept: Intercept) -> Result<Self> {
        let is_our_proc =
            Path::new("/proc/self").read_link()? == Path::new(&std::process::id().to_string());
        ensure!(is_our_proc, "/proc belongs to another PID namespace");
        let root = mounts::open_directory(directory)?;
        let mount = mounts::mount_of(root.as_fd())?.context("the mount is not listed in /proc")?;
        let program = Table::new(intercept).program().context("it needs x86-64 or arm64")?;
        let (commands, to_start) = bounded(1);
        let (started, children) = bounded(1);
        let (installed, listener) = bounded(1);
        thread::Builder::new()
            .spawn(move || be_filtered(&program, &installed, &to_start, &started))?;
        let listener = listener.recv()?.map_err(explain)?;
        let first = listener.receive()?.id;
        listener.let_run(first);
        let memory = helper::service(memory::serve)?;
        let link = Link {
            listener: listener.as_fd().as_raw_fd(),
            memory: memory.as_raw_fd(),
            root: std::fs::canonicalize(directory)?.into(),
            mount_point: mount.point.into(),
            mount_id: mount.id,
            device: rustix::fs::fstat(&root)?.st_dev,
            is_fuse: mount.fs_type.starts_with("fuse"),
        };
        let guardian = Guardian::start(&listener, first).context("cannot start a process")?;
        let to_share = vec![listener.into(), memory];
        Ok(Self { commands, children, guardian, to_share, link })
    }

    /// Lets the prefetcher inherit the descriptors in its [`Link`].
    pub fn share_with(&self, prefetcher: &mut Command) {
        for descriptor in &self.to_share {
            helper::pass(prefetcher, descriptor.as_fd());
        }
    }

    /// Returns once the guardian stands ready to replace this process.
    pub fn guard(&mut self, prefetcher: u32) -> Result<()> {
        self.to_share.clear();
        self.guardian.watch(prefetcher).context("its guardian process did not start")
    }

    pub fn spawn(&self, command: Command) -> Result<Child> {
        self.commands.send(command).ok().context("cannot start the command")?;
        self.children.recv()?
    }
}

fn be_filtered(
    program: &Program,
    installed: &Sender<io::Result<Listener>>,
    commands: &Receiver<Command>,
    children: &Sender<Result<Child>>,
) {
    _ = installed.send(Listener::install(program));
    // A call that does nothing, to learn the first id.
    _ = rustix::fs::open(c"", OFlags::PATH, Mode::empty());
    for mut command in commands {
        _ = children.send(child::spawn(&mut command));
    }
}

fn explain(error: io::Error) -> anyhow::Error {
    match error.raw_os_error() {
        Some(libc::EINVAL) => anyhow!("it needs Linux 5.19 or later, with seccomp filters"),
        Some(libc::EBUSY) => {
            anyhow!("another boost, or a container's runtime, already intercepts these calls")
        }
        _ => anyhow!("a seccomp filter is not allowed here: {error}"),
    }
}
