//! The one way to run a part of fswhy in a process of its own.
//!
//! A helper is this program, started as `fswhy --serve-ROLE DESCRIPTOR`. The descriptor is a
//! socket to its parent, which carries one JSON message to a line. The first is the helper's
//! setup, and a closed socket tells it to stop. Each role is listed in `cli/helpers.rs`.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::io::{FdFlags, fcntl_setfd};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::child;

const PREFIX: &str = "--serve-";
/// How long a killed helper gets to let go of its files, which it cannot while a call is stuck.
const TIME_TO_DIE: Duration = Duration::from_millis(250);

/// A running helper, as its parent sees it.
pub struct Helper {
    pub process: Child,
    pub channel: Channel,
}

impl Helper {
    /// Starts a helper and sends it `setup`. It has none of our standard streams, and outlives
    /// us, unless `configure` says otherwise.
    pub fn start(
        role: &str,
        setup: &impl Serialize,
        configure: impl FnOnce(&mut Command) -> &mut Command,
    ) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let descriptor = theirs.as_raw_fd();
        let mut command = child::ourselves();
        command.args([format!("{PREFIX}{role}"), descriptor.to_string()]);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        pass(&mut command, theirs.as_fd());
        let helper = Self { process: configure(&mut command).spawn()?, channel: ours.into() };
        drop(theirs);
        // A helper that has died already shows as a closed channel.
        _ = helper.channel.send(setup);
        Ok(helper)
    }

    /// Tells it to stop, and kills it after `patience`. Returns even if a call of its is stuck.
    pub fn stop(&mut self, patience: Duration) {
        self.channel.close();
        self.wait(patience);
        _ = self.process.kill();
        self.wait(TIME_TO_DIE);
    }

    fn wait(&mut self, limit: Duration) {
        let started = Instant::now();
        while matches!(self.process.try_wait(), Ok(None)) && started.elapsed() < limit {
            std::thread::sleep(Duration::from_micros(500));
        }
    }
}

/// Runs `serve` on a thread of ours, and returns the channel's other end, to [`pass`] to a helper.
pub fn service(serve: fn(Channel)) -> io::Result<OwnedFd> {
    let (ours, theirs) = UnixStream::pair()?;
    std::thread::Builder::new().spawn(move || serve(ours.into()))?;
    Ok(theirs.into())
}

/// Has a helper inherit `descriptor` under the same number. It must stay open until the spawn.
#[allow(unsafe_code)]
pub fn pass<'c>(helper: &'c mut Command, descriptor: BorrowedFd<'_>) -> &'c mut Command {
    let descriptor = descriptor.as_raw_fd();
    // SAFETY: the closure makes one system call, on a descriptor that outlives the spawn.
    unsafe {
        helper.pre_exec(move || {
            Ok(fcntl_setfd(BorrowedFd::borrow_raw(descriptor), FdFlags::empty())?)
        })
    }
}

/// Takes a descriptor that the parent has [passed](pass).
#[allow(unsafe_code)]
pub fn inherited(descriptor: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: `fcntl` takes integers. An open descriptor above the standard three that would
    // survive an exec has no owner, since all that we open or have taken would not.
    unsafe {
        if descriptor <= 2 || libc::fcntl(descriptor, libc::F_GETFD) != 0 {
            return Err(rustix::io::Errno::BADF.into());
        }
        super::checked(libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC))?;
        Ok(OwnedFd::from_raw_fd(descriptor))
    }
}

/// For a helper that the user's command depends on. `pkill fswhy` must not match its `name`.
pub fn outlive_parent(name: &std::ffi::CStr) -> io::Result<()> {
    rustix::thread::set_name(name)?;
    rustix::process::setsid()?;
    // A service manager signals all at once, and the command may have files to save first.
    super::signals::catch()
}

/// Closes what a helper has inherited and not taken, such as a pipe that fswhy was started with.
pub fn close_other_inherited() -> io::Result<()> {
    for entry in std::fs::read_dir("/proc/self/fd")? {
        drop(entry?.file_name().to_str().and_then(|name| name.parse().ok()).map(inherited));
    }
    Ok(())
}

/// This process's role and its channel to its parent, if it is a helper. Call it first of all.
pub fn own_role() -> Option<(String, Channel)> {
    let mut words = std::env::args_os().skip(1).map(OsString::into_string);
    let role = words.next()?.ok()?.strip_prefix(PREFIX)?.to_owned();
    Some((role, Channel::inherit(words.next()?.ok()?.parse().ok()?)?))
}

/// Our command line, without the two words that make this process a helper.
pub fn command_line() -> Vec<OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    if words.len() >= 3 && words[1].as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
        words.drain(1..3);
    }
    words
}

/// One end of the socket between a helper and its parent.
pub struct Channel(BufReader<UnixStream>);

impl From<UnixStream> for Channel {
    fn from(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }
}

impl Channel {
    pub fn inherit(descriptor: RawFd) -> Option<Self> {
        let file = std::fs::File::from(inherited(descriptor).ok()?);
        let is_socket = file.metadata().ok()?.file_type().is_socket();
        is_socket.then(|| UnixStream::from(OwnedFd::from(file)).into())
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        self.0.get_ref().write_all((serde_json::to_string(message)? + "\n").as_bytes())
    }

    /// The next message. It fails once the other end has closed or died.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }

    /// Like [`receive`](Self::receive), but fails with `WouldBlock` after `limit` of silence.
    pub fn receive_within<T: DeserializeOwned>(&mut self, limit: Duration) -> io::Result<T> {
        self.0.get_ref().set_read_timeout(Some(limit))?;
        let message = self.receive();
        self.0.get_ref().set_read_timeout(None).and(message)
    }

    /// Returns once the other end has closed or died.
    pub fn wait_until_closed(&mut self) {
        _ = io::copy(&mut self.0, &mut io::sink());
    }

    /// Tells the other end that no more will be sent. It can still answer.
    pub fn close(&self) {
        _ = self.0.get_ref().shutdown(Shutdown::Write);
    }

    /// A second handle for a thread that only sends. Received bytes stay with this one.
    pub fn sender(&self) -> io::Result<Self> {
        self.0.get_ref().try_clone().map(Self::from)
    }
}
