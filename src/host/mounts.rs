//! The mount table, and the filesystem under a directory.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, Mode, OFlags, StatxFlags};
use rustix::io::Errno;

use crate::results::{ByteString, Filesystem, Space, Target, refuse};

/// The kernel's own "not supported". It has no name in libc, but NFS and others let it out.
pub const KERNEL_NOTSUPP: Errno = Errno::from_raw_os_error(524);

/// One line of `mountinfo`. Parsed here because mount points need not be UTF-8.
#[derive(Clone, Debug, PartialEq)]
pub struct Mount {
    pub id: u64,
    /// Major and minor number.
    pub device: (u32, u32),
    /// The directory of the filesystem that is mounted here.
    pub root: PathBuf,
    pub point: PathBuf,
    pub fs_type: String,
    pub source: OsString,
    /// Those of the mount, then those of its filesystem.
    pub options: String,
}

/// The mounts that the calling thread sees.
pub fn table() -> io::Result<Vec<Mount>> {
    Ok(parse(&std::fs::read("/proc/thread-self/mountinfo")?))
}

/// Parses the text of a `mountinfo` file.
pub fn parse(mountinfo: &[u8]) -> Vec<Mount> {
    mountinfo.split(|byte| *byte == b'\n').filter_map(parse_line).collect()
}

fn parse_line(line: &[u8]) -> Option<Mount> {
    let fields: Vec<&[u8]> = line.split(|byte| *byte == b' ').collect();
    let [id, _parent, device, root, point, mount_options, rest @ ..] = &fields[..] else {
        return None;
    };
    let separator = rest.iter().position(|field| *field == b"-")?;
    let [fs_type, source, fs_options, ..] = rest[separator + 1..] else { return None };
    let text = String::from_utf8_lossy;
    let device = text(device);
    let (major, minor) = device.split_once(':')?;
    let mut options = text(mount_options).into_owned();
    for option in text(fs_options).split(',').filter(|option| !matches!(*option, "rw" | "")) {
        if option != "ro" || !options.starts_with("ro") {
            options.extend([",", option]);
        }
    }
    Some(Mount {
        id: text(id).parse().ok()?,
        device: (major.parse().ok()?, minor.parse().ok()?),
        root: unescape(root).into(),
        point: unescape(point).into(),
        fs_type: text(fs_type).into(),
        source: unescape(source),
        options,
    })
}

/// Undoes the kernel's `\040` for a space, tab, newline or backslash.
pub fn unescape(mut field: &[u8]) -> OsString {
    let mut bytes = Vec::new();
    while let [first, tail @ ..] = field {
        let (byte, tail) = match (first, tail) {
            (b'\\', [a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', tail @ ..]) => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), tail)
            }
            _ => (*first, tail),
        };
        bytes.push(byte);
        field = tail;
    }
    OsString::from_vec(bytes)
}

/// The id of the mount that holds an open file.
pub fn mount_id(file: BorrowedFd<'_>) -> io::Result<u64> {
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
    if let Ok(stat) = rustix::fs::statx(file, c"", flags, StatxFlags::MNT_ID)
        && stat.stx_mask & StatxFlags::MNT_ID.bits() != 0
    {
        return Ok(stat.stx_mnt_id);
    }
    // Before Linux 5.8, which many clusters still run, only /proc tells.
    mount_id_in(format!("/proc/thread-self/fdinfo/{}", file.as_raw_fd()).as_ref())
}

/// The same, from a file in some process's `fdinfo`.
pub fn mount_id_in(fdinfo: &Path) -> io::Result<u64> {
    let info = std::fs::read_to_string(fdinfo)?;
    let id = info.lines().find_map(|line| line.strip_prefix("mnt_id:")?.trim().parse().ok());
    id.ok_or_else(|| io::Error::other("the kernel gives no mount id"))
}

/// The mount that holds an open file; `None` if it lies outside our root, as in a chroot.
pub fn mount_of(file: BorrowedFd<'_>) -> io::Result<Option<Mount>> {
    let id = mount_id(file)?;
    Ok(table()?.into_iter().find(|mount| mount.id == id))
}

/// The kind of filesystem that holds an open file. It asks no server.
pub fn filesystem_of(file: BorrowedFd<'_>) -> Filesystem {
    /// By mount id and device, since the table can be long and a walk asks often.
    static KNOWN: Mutex<BTreeMap<(u64, u32, u32), Filesystem>> = Mutex::new(BTreeMap::new());
    let unique_id = StatxFlags::from_bits_retain(linux_raw_sys::general::STATX_MNT_ID_UNIQUE);
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
    let look_up = || match mount_of(file) {
        Ok(Some(mount)) => Filesystem::named(&mount.fs_type),
        _ => Filesystem::Unknown,
    };
    let Ok(stat) = rustix::fs::statx(file, c"", flags, unique_id) else { return look_up() };
    let key = (stat.stx_mnt_id, stat.stx_dev_major, stat.stx_dev_minor);
    *KNOWN.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert_with(look_up)
}

/// What a filesystem does not state is zero, and that is everything if it has no `statfs`.
pub fn space(directory: BorrowedFd<'_>) -> io::Result<Space> {
    let stat = match rustix::fs::fstatvfs(directory) {
        Err(Errno::NOSYS | Errno::OPNOTSUPP | KERNEL_NOTSUPP | Errno::PERM | Errno::ACCESS) => {
            return Ok(Space::default());
        }
        stat => stat?,
    };
    // "Unknown" is -1 on Ceph and WSL, and a million free of a thousand on vboxsf.
    let is_stated = |free, total| free <= total && total != u64::MAX;
    let mut space = Space::default();
    if stat.f_frsize > 0 && is_stated(stat.f_bavail, stat.f_blocks) {
        space.block_bytes = stat.f_frsize;
        space.blocks = stat.f_blocks;
        space.blocks_used = stat.f_blocks.saturating_sub(stat.f_bfree);
        space.blocks_available = stat.f_bavail;
    }
    if is_stated(stat.f_ffree, stat.f_files) {
        (space.inodes, space.inodes_used) = (stat.f_files, stat.f_files - stat.f_ffree);
    }
    Ok(space)
}

/// Opens a directory that the user named, as a handle that reads nothing. Anything else, a
/// device above all, is wrong usage and is never opened.
pub fn open_directory(path: &Path) -> Result<OwnedFd> {
    let name = ByteString::from(path);
    match rustix::fs::open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
    {
        Err(Errno::NOENT) => refuse!("{name} does not exist; name a directory that does"),
        Err(Errno::NOTDIR) => refuse!(
            "{name} is not a directory; name a directory on the mounted filesystem, \
             not a file or a device"
        ),
        opened => opened.map_err(io::Error::from).with_context(|| format!("cannot open {name}")),
    }
}

/// Describes a directory that the user named, and the filesystem that holds it.
pub fn describe(path: &Path) -> Result<Target> {
    let directory = open_directory(path)?;
    let mut target = describe_opened(&directory, path)?;
    target.space = space(directory.as_fd()).ok();
    // An image is as large as its contents, which does not make it full.
    let is_image = ["squash", "erofs", "cramfs", "iso9660"].map(|it| target.fs_type.contains(it));
    target.space.take_if(|space| *space == Space::default() || is_image.contains(&true));
    Ok(target)
}

/// The same without its space, which costs a server a round trip.
pub fn describe_without_space(path: &Path) -> Result<Target> {
    describe_opened(&open_directory(path)?, path)
}

fn describe_opened(directory: &OwnedFd, path: &Path) -> Result<Target> {
    let mount =
        mount_of(directory.as_fd()).context("cannot read the mount table; is /proc mounted?")?;
    Ok(target_on(mount, std::fs::canonicalize(path)?))
}

/// What the mount table alone says of a directory, for a mount that may hang. A symlink on the
/// way misleads it.
pub fn describe_untouched(path: &Path) -> Target {
    let path: PathBuf = std::path::absolute(path).unwrap_or(path.into()).components().collect();
    let above = table().into_iter().flatten().filter(|mount| path.starts_with(&mount.point));
    target_on(above.max_by_key(|mount| mount.point.as_os_str().len()), path)
}

fn target_on(mount: Option<Mount>, path: PathBuf) -> Target {
    let mut target = Target { path: path.into(), fs_type: "unknown".into(), ..Target::default() };
    if let Some(mount) = mount {
        target.fs_type = mount.fs_type;
        target.mount_options = mount.options;
        target.mount_point = Some(mount.point.into());
        target.device = Some(mount.source.into());
    }
    // The patches in kernel/ make this directory.
    let is_offered = matches!(&*target.fs_type, "tmpfs" | "nfs" | "nfs4")
        && Path::new("/sys/fs/pdirops").exists();
    target.pdirops = is_offered.then(|| target.has_option("pdirops"));
    target.hide_credentials();
    target
}

/// The major and minor number that all mounts of a target's filesystem have.
pub fn device_number(target: &Target) -> Option<(u32, u32)> {
    let point = target.mount_point.as_ref()?.as_path();
    Some(table().ok()?.iter().rfind(|mount| mount.point == point)?.device)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_point_may_hold_any_bytes() {
        let line = b"36 35 98:0 / /mnt/a\\040b\xff rw,noatime master:1 - ext4 /dev/sda rw,sync\n";
        let [mount] = &parse(line)[..] else { panic!() };
        assert_eq!(ByteString::from(&mount.point).as_bytes(), b"/mnt/a b\xff");
        assert_eq!((mount.id, mount.device), (36, (98, 0)));
        assert_eq!(mount.options, "rw,noatime,sync");
    }
}
