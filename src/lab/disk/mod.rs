//! A real filesystem on a loop device, over an image that has no name.

mod head;
mod image;
mod slow;

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, bail};
use rustix::fs::{Advice, fadvise};

pub use image::{DEFAULT_SIZE, Images};
pub use slow::{ROLE, serve};

use super::options::{self, MountOptions};
use super::{Delays, Volume};
use crate::sys::lab::loop_device::{self, LoopDevice};
use crate::sys::lab::namespace::Authority;

/// ext4 without hashed directories, to set beside the usual kind.
const LINEAR_EXT4: &str = "ext4-linear";

/// What to make, checked before anything is made.
pub struct Recipe {
    label: String,
    fs_type: String,
    mkfs: image::Mkfs,
    options: MountOptions,
}

impl Recipe {
    pub fn new(label: &str, mkfs_options: &str, mount_options: &str) -> Result<Self> {
        let (fs_type, preset) =
            if label == LINEAR_EXT4 { ("ext4", "-O ^dir_index") } else { (label, "") };
        let words = options::mkfs_words(&format!("{preset} {mkfs_options}"))?;
        let (mkfs, options) =
            (image::Mkfs::find(fs_type, words)?, MountOptions::parse(mount_options)?);
        Ok(Self { label: label.into(), fs_type: fs_type.into(), mkfs, options })
    }
}

/// The fields are in the order of teardown.
pub struct Disk {
    recipe: Recipe,
    device: LoopDevice,
    server: Option<slow::Server>,
    image: File,
}

impl Disk {
    /// Makes and formats it. Call this before entering the lab's namespace: see [`slow::Server`].
    pub fn make(recipe: Recipe, images: &Images, delays: Delays) -> Result<Self> {
        let control = File::open(loop_device::CONTROL).with_context(|| {
            format!(
                "{} needs root and loop devices (--fs tmpfs and --over need neither): cannot open {}",
                recipe.label,
                loop_device::CONTROL
            )
        })?;
        let image = images.make()?;
        recipe.mkfs.format(&image)?;
        let (server, backing) = if delays == Delays::default() {
            (None, image.try_clone()?)
        } else {
            let (server, file) =
                slow::Server::start(&image, delays).context("cannot start the slow disk")?;
            (Some(server), file)
        };
        let device = LoopDevice::attach(&control, &backing)
            .context("cannot attach a loop device, which takes root and Linux 5.8")?;
        Ok(Self { recipe, device, server, image })
    }
}

impl Volume for Disk {
    fn label(&self) -> &str {
        &self.recipe.label
    }

    fn mount(&mut self, path: &Path, _: Authority) -> Result<()> {
        let Recipe { options, fs_type, .. } = &self.recipe;
        options.mount(&self.device.path, path, fs_type)?;
        if !options.is_read_only() {
            // For commands that change user. Some filesystems have no modes.
            _ = fs::set_permissions(path, Permissions::from_mode(0o1777));
        }
        Ok(())
    }

    fn renew(&mut self) -> Result<()> {
        let size = self.image.metadata()?.len();
        self.image.set_len(0).and_then(|()| self.image.set_len(size))?;
        self.recipe.mkfs.format(&self.image)?;
        self.go_cold()
    }

    fn go_cold(&mut self) -> Result<()> {
        match File::options().read(true).custom_flags(libc::O_EXCL).open(&self.device.path) {
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => bail!(
                "the lab's filesystem is still mounted elsewhere, so it stays warm; end the \
                 container or bind mount that holds it"
            ),
            claimed => drop(claimed?),
        }
        fadvise(&self.device.file, 0, None, Advice::DontNeed)?;
        // A slow disk charges for every read, and the image's cache keeps that charge exact.
        if self.server.is_none() {
            self.image.sync_data()?;
            fadvise(&self.image, 0, None, Advice::DontNeed)?;
        }
        Ok(())
    }

    fn stop_delaying(&mut self) {
        self.server.iter_mut().for_each(slow::Server::stop_delaying);
    }
}
