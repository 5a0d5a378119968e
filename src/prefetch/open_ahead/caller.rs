//! Who makes a call, and which path it means. Nothing here is sure until the call is seen to wait
//! still, since its thread's number may have gone to another.

use std::ffi::OsStr;
use std::io::Read;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, StatxFlags};

use super::Link;

const HANDLE: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// All that /proc shows of what decides whether an open succeeds, and what it finds.
#[derive(PartialEq)]
pub struct Rights {
    ids_and_capabilities: Vec<Vec<u8>>,
    security_label: Option<Vec<u8>>,
    user_namespace: Option<PathBuf>,
    /// Its mount's id tells mount namespaces apart too.
    root: (u64, u64),
}

/// Where a name leads.
pub enum Place {
    Under {
        /// From the root.
        path: PathBuf,
        /// The name leads straight down from a directory under the root.
        is_beneath: bool,
    },
    /// Not under the root, though perhaps on its filesystem.
    Outside {
        device: u64,
        path: PathBuf,
    },
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Caller(pub u32);

impl Caller {
    fn entry(self, name: impl std::fmt::Display) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    pub fn exists(self) -> bool {
        self.entry("").exists()
    }

    pub fn rights(self) -> Option<Rights> {
        let status = read(&self.entry("status"))?;
        let matters = |line: &&[u8]| {
            ["Uid:", "Gid:", "Groups:", "CapEff:"].iter().any(|it| line.starts_with(it.as_bytes()))
        };
        let lines = status.split(|byte| *byte == b'\n');
        Some(Rights {
            ids_and_capabilities: lines.filter(matters).map(Into::into).collect(),
            security_label: read(&self.entry("attr/current")),
            user_namespace: self.entry("ns/user").read_link().ok(),
            root: identity(CWD, &self.entry("root"))?.0,
        })
    }

    /// Whether an absolute name means to it what it does to a thread with these rights.
    pub fn shares_root(self, rights: &Rights) -> bool {
        identity(CWD, &self.entry("root")).is_some_and(|(root, _)| root == rights.root)
    }

    /// A name in `/proc/self` has been located in our own entry, and not in the caller's.
    pub fn as_its_own(self, path: &Path) -> PathBuf {
        let below = path.strip_prefix(Self(std::process::id()).entry(""));
        below.map_or(path.into(), |below| self.entry("").join(below))
    }

    /// The path from the root of an open file.
    pub fn file(self, link: &Link, descriptor: i32) -> Option<PathBuf> {
        let path = self.entry(format_args!("fd/{descriptor}")).read_link().ok()?;
        path.strip_prefix(link.root.as_path()).ok().map(Into::into)
    }

    /// The last step of `name` is never followed. Below the root no step is, so that no server is
    /// asked: nothing on the shelf has a symbolic link in its path.
    pub fn locate(self, link: &Link, directory: i32, name: &Path) -> Place {
        self.try_locate(link, directory, name).unwrap_or(Place::Unknown)
    }

    fn try_locate(self, link: &Link, directory: i32, name: &Path) -> Option<Place> {
        let under = |path: &Path, is_beneath| {
            let path = path.strip_prefix(link.root.as_path()).ok()?.components().collect();
            Some(Place::Under { path, is_beneath })
        };
        let base = match directory {
            _ if name.is_absolute() => None,
            libc::AT_FDCWD => Some(self.entry("cwd")),
            _ => Some(self.entry(format_args!("fd/{directory}"))),
        };
        let base = base.map(|it| rustix::fs::open(it, HANDLE, Mode::empty())).transpose().ok()?;
        let (parent, last) = split(name)?;
        // The links in /proc/self would be ours.
        let mut resolve = ResolveFlags::NO_MAGICLINKS;
        if last.is_some() && name.components().all(|step| step != Component::ParentDir) {
            let start = base.as_ref().map_or(Some(PathBuf::new()), path_of)?;
            let (whole, is_beneath) = (start.join(name), start.starts_with(link.root.as_path()));
            // The directory may be on a mount that has been covered or detached.
            let is_reached = |base: &OwnedFd| {
                let mount_of =
                    |directory: BorrowedFd<'_>, path: &Path| Some(identity(directory, path)?.0.0);
                let expected = if is_beneath { Some(link.mount_id) } else { mount_of(CWD, &start) };
                expected.is_some() && mount_of(base.as_fd(), Path::new("")) == expected
            };
            if let Some(place) = under(&whole, is_beneath) {
                return base.as_ref().is_none_or(is_reached).then_some(place);
            }
            // A link from beside the root is too rare to ask the server about every such name.
            resolve.set(ResolveFlags::CACHED, whole.starts_with(link.mount_point.as_path()));
        }
        let base = base.as_ref().map_or(CWD, AsFd::as_fd);
        let parent = rustix::fs::openat2(base, parent, HANDLE, Mode::empty(), resolve).ok()?;
        let ((mount_id, _), device) = identity(parent.as_fd(), Path::new(""))?;
        let path = path_of(&parent)?.join(last.unwrap_or_default());
        let place = under(&path, false).filter(|_| mount_id == link.mount_id);
        place.or(Some(Place::Outside { device, path }))
    }
}

/// The directory part of a name, and its last step unless that is `.` or `..`. `None` if empty.
fn split(name: &Path) -> Option<(&Path, Option<&OsStr>)> {
    let steps = name.as_os_str().as_bytes().rsplit(|byte| *byte == b'/');
    match steps.into_iter().find(|step| !step.is_empty()) {
        None if name.as_os_str().is_empty() => None,
        None | Some(b"." | b"..") => Some((name, None)),
        Some(last) => {
            let parent = name.parent().filter(|it| !it.as_os_str().is_empty());
            Some((parent.unwrap_or(Path::new(".")), Some(OsStr::from_bytes(last))))
        }
    }
}

pub fn link_to(descriptor: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd()).into()
}

pub fn path_of(descriptor: &OwnedFd) -> Option<PathBuf> {
    let path = link_to(descriptor).read_link().ok()?;
    (!path.as_os_str().as_bytes().ends_with(b" (deleted)")).then_some(path)
}

/// The mount's id with the inode, and the device. It asks no server.
fn identity(directory: BorrowedFd<'_>, path: &Path) -> Option<((u64, u64), u64)> {
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
    let stat =
        rustix::fs::statx(directory, path, flags, StatxFlags::MNT_ID | StatxFlags::INO).ok()?;
    let device = rustix::fs::makedev(stat.stx_dev_major, stat.stx_dev_minor);
    Some(((stat.stx_mnt_id, stat.stx_ino), device))
}

/// A file in /proc has no size, so `fs::read` would take it in many small pieces.
fn read(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    std::fs::File::open(path).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_ends_in_dots_is_all_directory() {
        for (name, parent, last) in [
            ("a", ".", Some("a")),
            ("a/b//", "a", Some("b")),
            ("/a", "/", Some("a")),
            ("a/.", "a/.", None),
            ("a/../", "a/../", None),
            ("/", "/", None),
        ] {
            assert_eq!(split(Path::new(name)), Some((Path::new(parent), last.map(OsStr::new))));
        }
        assert_eq!(split(Path::new("")), None);
    }
}
