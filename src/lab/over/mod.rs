//! A directory shown through a FUSE server that is slow in the way a network filesystem is.
//!
//! One thread does each request on the real directory as it arrives. Another sends the reply
//! when its delay is over. A third keeps the locks.

mod backing;
mod callers;
mod hidden_rights;
mod kernel_cache;
mod listing;
mod locks;
mod nodes;
mod reply;
mod requests;

use std::ffi::CString;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fuser::{Config, Session, SessionACL};
use rustix::mount::MountFlags;
use rustix::process::{Resource, Rlimit, getegid, geteuid, getrlimit, setrlimit};

use super::delay::{Delays, Timer};
use super::{Volume, open_fuse_device};
use crate::host::mounts;
use crate::sys::lab::credentials;
use crate::sys::lab::namespace::{self, Authority};

/// How the mount behaves, its delays aside.
#[derive(Clone, Copy)]
pub struct Behaviour {
    pub attribute_timeout: Duration,
    /// With listings go the targets of links, and names found to be missing.
    pub cache_listings: bool,
    pub readdirplus: bool,
    pub parallel_lookups: bool,
    /// Whether requests on extended attributes cost a round trip.
    pub extended_attributes: bool,
}

pub struct Over {
    directory: Arc<OwnedFd>,
    behaviour: Behaviour,
    delays: Delays,
    /// Stalls keep their rhythm across remounts.
    opened: Instant,
    served: Arc<AtomicU64>,
    open_files: Rlimit,
    warn: fn(&str),
    connection: Option<Connection>,
}

/// What belongs to one mount. Its server ends after the unmount.
struct Connection {
    device: RawFd,
    timer: Arc<Timer>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.timer.stop();
    }
}

impl Over {
    pub const LABEL: &str = "over";

    /// Call this before entering the lab's namespace. Paths from a directory that was opened
    /// outside never reach the lab's own mount, where the server would wait for itself.
    /// `warn` is told why a request was refused, where an error number would not explain it.
    pub fn open(
        directory: &Path,
        behaviour: Behaviour,
        delays: Delays,
        warn: fn(&str),
    ) -> Result<Self> {
        let directory = Arc::new(mounts::open_directory(directory)?);
        // We hold a descriptor for each file that any process has open on the mount.
        let open_files = getrlimit(Resource::Nofile);
        _ = setrlimit(Resource::Nofile, Rlimit { current: open_files.maximum, ..open_files });
        Ok(Self {
            directory,
            behaviour,
            delays,
            opened: Instant::now(),
            served: Arc::default(),
            open_files,
            warn,
            connection: None,
        })
    }
}

impl Volume for Over {
    fn label(&self) -> &str {
        Self::LABEL
    }

    fn mount(&mut self, path: &Path, authority: Authority) -> Result<()> {
        let device = open_fuse_device()?;
        let connection = Connection {
            device: device.as_raw_fd(),
            timer: Timer::start(self.delays, self.opened)?,
        };
        let cache = Arc::new(kernel_cache::KernelCache::new(path)?);
        let server =
            requests::Server::new(self, connection.timer.clone(), cache.clone(), authority)?;
        mount_device(connection.device, path)
            .context("cannot mount a FUSE filesystem; without root that takes Linux 4.18")?;
        let session = Session::from_fd(server, device.into(), SessionACL::All, Config::default())?;
        _ = cache.notifier.set(session.notifier());
        std::thread::Builder::new()
            .name("lab-server".into())
            .spawn(move || prepare_thread(authority).and_then(|()| session.run()))?;
        // Until the kernel has seen the root's owner, it lets no ordinary user write there.
        namespace::stat_own_mount(path).context("the lab's server does not answer")?;
        self.connection = Some(connection);
        Ok(())
    }

    fn served_bytes(&self) -> Option<u64> {
        Some(self.served.load(Ordering::Relaxed))
    }

    fn prepare(&self, command: &mut Command) {
        if let Some(connection) = &self.connection {
            namespace::leave_server_behind(command, connection.device, self.open_files);
        }
    }

    fn stop_delaying(&mut self) {
        self.connection = None;
    }
}

fn mount_device(device: RawFd, path: &Path) -> std::io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let options = CString::new(format!(
        "fd={device},rootmode=40000,user_id={user},group_id={group},allow_other"
    ))?;
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    Ok(rustix::mount::mount("fswhy-lab", path, "fuse.fswhy-lab", flags, &*options)?)
}

fn prepare_thread(authority: Authority) -> std::io::Result<()> {
    namespace::separate_thread_umask()?;
    if authority == Authority::Root { Ok(()) } else { credentials::drop_capabilities() }
}
