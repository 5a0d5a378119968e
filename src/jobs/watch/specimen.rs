//! The file that the read probe reads. Among a user's files, it is one on which that leaves no trace.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{Dir, FileType, OFlags, SeekFrom};

use crate::host::mounts;
use crate::measure::Outcome;
use crate::results::{Filesystem, Target};
use crate::sys::ring::AlignedBuffer;
use crate::workloads::existing::tree::{self, IN_PLACE, Tree};

pub const BLOCK: u64 = 4096;
/// A larger file is no better.
const AMPLE_BYTES: u64 = 16 * BLOCK;
const MOST_NAMES: usize = 5000;
const MOST_NAMES_OF_ONE: usize = 200;
/// After this long, any file will do.
const PATIENCE: Duration = Duration::from_millis(500);

const NO_FILE: &str = "no readable file with data was found; name a directory that holds one";
const NOT_OURS: &str =
    "a read would change a file's access time; run as root, or as the files' owner";

pub struct Specimen {
    path: PathBuf,
    /// Blocks that are really stored.
    blocks: Range<u64>,
    pub is_direct: bool,
    needs_noatime: bool,
}

impl Specimen {
    pub fn own(tree: &Tree, path: &Path, bytes: u64) -> Outcome<Self> {
        let blocks = 0..bytes / BLOCK;
        Self { path: path.into(), blocks, is_direct: true, needs_noatime: false }.tried(tree)
    }

    /// The largest of the first few, or why there is none.
    pub fn find(tree: &Tree, target: &Target) -> Result<Self, &'static str> {
        // On a server the flag has no effect: it keeps access times by its own rules.
        let needs_noatime = target.filesystem().is_in_this_kernel()
            && !["ro", "noatime"].iter().any(|option| target.has_option(option));
        let mount_points: Vec<_> =
            mounts::table().into_iter().flatten().map(|mount| mount.point).collect();
        let (mut pending, began) = (VecDeque::from([PathBuf::new()]), Instant::now());
        let (mut best, mut names, mut lack) = (None::<(u64, Self)>, 0, NO_FILE);
        while let Some(above) = pending.pop_front().filter(|_| names < MOST_NAMES) {
            let Ok(directory) = tree.list(&above) else { continue };
            if needs_noatime && !spares_atime(&directory) {
                lack = NOT_OURS;
                continue;
            }
            for (name, kind) in listing(&directory) {
                let path = above.join(&name);
                names += 1;
                if mount_points.contains(&target.path.as_path().join(&path)) {
                    continue;
                }
                let (kind, bytes) = examine(&directory, &name, kind, target.filesystem());
                if kind == FileType::Directory {
                    pending.push_back(path);
                } else if bytes > best.as_ref().map_or(0, |(most, _)| *most) {
                    let specimen = Self { path, blocks: 0..1, is_direct: true, needs_noatime };
                    match specimen.stored_part(tree, bytes).and_then(|it| it.tried(tree)) {
                        Ok(specimen) => best = Some((bytes, specimen)),
                        Err(failure) if failure.message == NOT_OURS => lack = NOT_OURS,
                        Err(_) => {}
                    }
                }
                let will_do = |it: &mut (u64, _)| it.0 >= AMPLE_BYTES || began.elapsed() > PATIENCE;
                if let Some((_, specimen)) = best.take_if(will_do) {
                    return Ok(specimen);
                }
            }
        }
        best.map(|(_, specimen)| specimen).ok_or(lack)
    }

    pub fn open(&self, tree: &Tree) -> Outcome<OwnedFd> {
        self.open_with(tree, if self.is_direct { OFlags::DIRECT } else { OFlags::empty() })
    }

    fn open_with(&self, tree: &Tree, flags: OFlags) -> Outcome<OwnedFd> {
        let file = tree.read(&self.path, flags)?;
        if self.needs_noatime && !spares_atime(&file) {
            return Err(crate::measure::Failure { message: NOT_OURS.into(), ..tree::changed() });
        }
        Ok(file)
    }

    pub fn any_block(&self) -> u64 {
        fastrand::u64(self.blocks.clone()) * BLOCK
    }

    /// The block may be a file's last, and short.
    pub fn read(file: &OwnedFd, buffer: &mut [u8], offset: u64) -> Outcome<()> {
        let read = rustix::io::retry_on_intr(|| rustix::io::pread(file, &mut *buffer, offset));
        if tree::excusing(read, "read")? == 0 { Err(tree::changed()) } else { Ok(()) }
    }

    /// A hole is read without any storage.
    fn stored_part(self, tree: &Tree, bytes: u64) -> Outcome<Self> {
        let file = self.open_with(tree, OFlags::empty())?;
        let start = rustix::fs::seek(&file, SeekFrom::Data(0)).unwrap_or(0);
        let end = rustix::fs::seek(&file, SeekFrom::Hole(start)).unwrap_or(bytes);
        Ok(Self { blocks: start / BLOCK..(end / BLOCK).max(start / BLOCK + 1), ..self })
    }

    /// Some filesystems refuse the flag for direct I/O, and others only the read.
    fn tried(self, tree: &Tree) -> Outcome<Self> {
        let mut buffer = AlignedBuffer::new(BLOCK as usize);
        match self.open(tree).and_then(|file| Self::read(&file, &mut buffer, self.any_block())) {
            Err(_) if self.is_direct => Self { is_direct: false, ..self }.tried(tree),
            read => read.map(|()| self),
        }
    }
}

fn spares_atime(file: &OwnedFd) -> bool {
    rustix::fs::fcntl_getfl(file).is_ok_and(|flags| flags.contains(OFlags::NOATIME))
}

fn listing(directory: &OwnedFd) -> impl Iterator<Item = (PathBuf, FileType)> {
    let entries = directory.try_clone().ok().and_then(|copy| Dir::new(copy).ok());
    let entries = entries.into_iter().flatten().map_while(Result::ok).filter_map(|entry| {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        (name != "." && name != "..").then(|| (name.into(), entry.file_type()))
    });
    entries.take(MOST_NAMES_OF_ONE)
}

/// Its type, and for a regular file the bytes that are stored.
fn examine(directory: &OwnedFd, name: &Path, kind: FileType, on: Filesystem) -> (FileType, u64) {
    let needs_stat = matches!(kind, FileType::RegularFile | FileType::Unknown);
    let Some(Ok(stat)) = needs_stat.then(|| rustix::fs::statat(directory, name, IN_PLACE)) else {
        return (kind, 0);
    };
    let kind = FileType::from_raw_mode(stat.st_mode);
    // A file with no blocks may be on tape, but a FUSE server may just leave their count out.
    let is_stored = kind == FileType::RegularFile && (stat.st_blocks > 0 || on == Filesystem::Fuse);
    (kind, if is_stored { stat.st_size as u64 } else { 0 })
}
