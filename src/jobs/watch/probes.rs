//! The three probes, each of which gets past this kernel's caches.

use std::fs::File;
use std::io::Write;
use std::num::NonZeroU64;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{Advice, AtFlags, CWD, Mode, OFlags, StatxFlags};
use rustix::io::Errno;

use super::specimen::{BLOCK, Specimen};
use crate::measure::{DirectoryBlocks, During, Kind, Outcome, Pattern};
use crate::results::{Filesystem, Probe, Target};
use crate::scratch::{Scratch, is_in_object_store, open_subdirectory};
use crate::sys::files;
use crate::sys::ring::AlignedBuffer;
use crate::workloads::existing::tree::{IN_PLACE, Tree};

const READ_FILE: &str = "read";
const WRITE_FILE: &str = "write";
pub const READ_FILE_BYTES: u64 = 16 * BLOCK;
const BETWEEN_SEARCHES: Duration = Duration::from_secs(60);

pub trait Prober: Send {
    /// Untimed, before each probe.
    fn prepare(&mut self) {}

    /// False if there was nothing to probe.
    fn probe(&mut self) -> Outcome<bool>;
}

/// Each probe of a directory, or why it cannot be made there.
pub type Probers = Vec<(Probe, Result<Box<dyn Prober>, String>)>;

/// All three, on files of our own.
pub fn writing(target: &Target, scratch: &Scratch) -> Outcome<Probers> {
    let path = scratch.make_area().during("mkdir")?;
    let area = open_subdirectory(CWD, &path).during("open directory")?;
    let mut contents = vec![0; READ_FILE_BYTES as usize];
    Pattern::new(fastrand::u64(..), 0).fill(&mut contents, 0, 0);
    let mut file = open_to_write(&area, READ_FILE, OFlags::EXCL)?;
    file.write_all(&contents).during("write")?;
    // Where that is lacking, the first write below says so.
    _ = file.sync_all();
    files::close(file).during("close")?;

    let mut writer = Writer {
        area: area.try_clone().during("dup")?,
        replaces: is_in_object_store(&path) || target.is_rclone(),
        block: vec![0; BLOCK as usize],
    };
    let writer = match writer.probe() {
        Err(failure) if failure.kind == Kind::Unsupported => Err(failure.to_string()),
        probed => Ok(probed.map(|_| Box::new(writer) as _)?),
    };
    let tree = Tree::at(&path)?;
    let specimen = Specimen::own(&tree, Path::new(READ_FILE), READ_FILE_BYTES)?;
    let is_ext = target.filesystem() == Filesystem::Ext;
    let blocks = is_ext.then(|| DirectoryBlocks::evicted(area.as_fd()).ok()?).flatten();
    Ok(vec![
        (Probe::Lookup, Ok(Box::new(Lookups::of(area, blocks)?))),
        (Probe::Read, Ok(Box::new(Reader::of(tree, specimen, None)))),
        (Probe::Write, writer),
    ])
}

/// A lookup, and a read of a file that is there already.
pub fn reading(target: &Target) -> Outcome<Probers> {
    let tree = Tree::at(target.path.as_path())?;
    let lookups = Lookups::of(tree.directory(Path::new(""))?, None)?;
    let reader = Specimen::find(&tree, target)
        .map(|specimen| Box::new(Reader::of(tree, specimen, Some(target.clone()))) as _);
    Ok(vec![(Probe::Lookup, Ok(Box::new(lookups))), (Probe::Read, reader.map_err(Into::into))])
}

/// Asks for a name that nobody has asked for before, and that no cache of names can know.
struct Lookups {
    directory: OwnedFd,
    /// A local filesystem would search the directory's blocks in memory.
    blocks: Option<DirectoryBlocks>,
    /// Some servers count no links at all.
    had_links: bool,
    /// The kernel then answers every lookup itself.
    is_deleted: bool,
}

impl Lookups {
    fn of(directory: OwnedFd, blocks: Option<DirectoryBlocks>) -> Outcome<Self> {
        let had_links = has_links(&directory);
        let mut lookups = Self { directory, blocks, had_links, is_deleted: false };
        lookups.probe().map(|_| lookups)
    }
}

impl Prober for Lookups {
    fn prepare(&mut self) {
        self.blocks.iter().for_each(|blocks| _ = blocks.evict());
        self.is_deleted = self.had_links && !has_links(&self.directory);
    }

    fn probe(&mut self) -> Outcome<bool> {
        let name = format!(".fswhy-absent-{:016x}", fastrand::u64(..));
        match rustix::fs::statat(&self.directory, name, IN_PLACE) {
            Ok(_) => Ok(true),
            Err(Errno::NOENT) if !self.is_deleted => Ok(true),
            Err(errno) => Err(errno).during("stat"),
        }
    }
}

/// It asks no server.
fn has_links(directory: &OwnedFd) -> bool {
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
    rustix::fs::statx(directory, c"", flags, StatxFlags::NLINK).is_ok_and(|it| it.stx_nlink > 0)
}

/// Opens a file and reads one block.
struct Reader {
    tree: Tree,
    specimen: Option<Specimen>,
    /// Where to find another file, if this one is the user's and may go.
    target: Option<Target>,
    next_search: Instant,
    buffer: AlignedBuffer,
}

impl Reader {
    fn of(tree: Tree, specimen: Specimen, target: Option<Target>) -> Self {
        let buffer = AlignedBuffer::new(BLOCK as usize);
        Self { tree, specimen: Some(specimen), target, next_search: Instant::now(), buffer }
    }
}

impl Prober for Reader {
    fn prepare(&mut self) {
        if let (None, Some(target)) = (&self.specimen, &self.target)
            && Instant::now() >= self.next_search
        {
            self.specimen = Specimen::find(&self.tree, target).ok();
            if self.specimen.is_none() {
                self.next_search = Instant::now() + BETWEEN_SEARCHES;
            }
        }
    }

    fn probe(&mut self) -> Outcome<bool> {
        let Some(specimen) = &self.specimen else { return Ok(false) };
        let (is_ours, offset) = (self.target.is_none(), specimen.any_block());
        let read = specimen.open(&self.tree).and_then(|file| {
            // Some filesystems take the flag for direct I/O, and use the cache all the same.
            if is_ours || !specimen.is_direct {
                let range = if is_ours { (0, None) } else { (offset, NonZeroU64::new(BLOCK)) };
                _ = rustix::fs::fadvise(&file, range.0, range.1, Advice::DontNeed);
                _ = rustix::fs::fadvise(&file, 0, None, Advice::Random);
            }
            Specimen::read(&file, &mut self.buffer, offset)
        });
        match read {
            Err(failure) if !is_ours && failure.kind == Kind::Unsupported => {
                self.specimen = None;
                Ok(false)
            }
            read => read.map(|()| true),
        }
    }
}

/// Opens a file, writes one block and flushes it. With `fdatasync` it would pass by the journal,
/// where most programs' stalls are.
struct Writer {
    area: OwnedFd,
    /// An object store takes only whole files.
    replaces: bool,
    block: Vec<u8>,
}

impl Prober for Writer {
    fn prepare(&mut self) {
        fastrand::fill(&mut self.block);
    }

    fn probe(&mut self) -> Outcome<bool> {
        let flags = if self.replaces { OFlags::TRUNC } else { OFlags::empty() };
        let file = open_to_write(&self.area, WRITE_FILE, flags)?;
        file.write_all_at(&self.block, 0).during("write")?;
        file.sync_all().during("fsync")?;
        files::close(file).during("close").map(|()| true)
    }
}

fn open_to_write(area: &OwnedFd, name: &str, flags: OFlags) -> Outcome<File> {
    let flags = flags | OFlags::WRONLY | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(area, name, flags, Mode::RUSR | Mode::WUSR).during("open")?.into())
}
