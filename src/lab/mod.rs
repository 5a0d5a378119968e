//! Throwaway filesystems, slow disks and slow servers.
//!
//! A [`Site`] is a private mount namespace. Each [`Volume`] in turn is mounted there, and a
//! command runs on it while the lab answers its requests to go cold.

mod delay;
pub mod disk;
mod leftovers;
pub mod like;
pub mod memory;
pub mod options;
pub mod over;
mod site;
mod supervise;
pub mod variant;

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

pub use delay::{Delays, Stalls};
pub use site::Site;
pub use supervise::Mounted;

use crate::sys::lab::namespace::Authority;

/// A filesystem that a lab can mount.
pub trait Volume {
    /// Its name in paths and reports.
    fn label(&self) -> &str;

    /// The directory in it on which commands work.
    fn subdirectory(&self) -> &Path {
        Path::new("")
    }

    fn mount(&mut self, path: &Path, authority: Authority) -> Result<()>;

    /// While it is unmounted, makes a throwaway filesystem empty again.
    fn renew(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether its files outlast an unmount.
    fn can_remount(&self) -> bool {
        true
    }

    /// After an unmount, empties the caches underneath.
    fn go_cold(&mut self) -> Result<()> {
        Ok(())
    }

    /// For a server, the bytes of data and listings sent so far.
    fn served_bytes(&self) -> Option<u64> {
        None
    }

    /// Sets up a command that is about to run on it.
    fn prepare(&self, _command: &mut Command) {}

    /// Called before the last unmount, which need not be slow.
    fn stop_delaying(&mut self) {}
}

/// A path that reaches exactly the open file, with no name to look up or link to follow.
fn path_of(file: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd()).into()
}

fn open_fuse_device() -> Result<File> {
    File::options().read(true).write(true).open("/dev/fuse").context(
        "cannot open /dev/fuse, which must exist and be open to you (mode 0666 in most \
         distributions; `--device /dev/fuse` in a container)",
    )
}
