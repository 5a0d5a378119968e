//! Which parts of the user's files are fit to time: data that is really stored.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{Advice, OFlags};
use serde::{Deserialize, Serialize};

use super::STREAM_BYTES;
use super::tree::{self, Tree};
use crate::measure::{During, Outcome};
use crate::results::{ByteString, Filesystem};
use crate::sys::ring::AlignedBuffer;
use crate::workloads::files;

/// Extents begin and end on multiples of this, which suits direct I/O everywhere.
const SMALL_BLOCK: u64 = 64 << 10;
const LARGE_BLOCK: u64 = 1 << 20;
pub const SMALLEST_FILE_BYTES: u64 = 4 * SMALL_BLOCK;
const FEWEST_BLOCKS: u64 = 10;
const MOST_FILES: usize = 16;
const MOST_EXTENTS_OF_ONE: usize = 16;
const PAGE: usize = 4096;
/// A phase always finishes its block, so where a small one takes this long there are no large ones.
const TRICKLE: Duration = Duration::from_millis(100);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Contents {
    pub files: Vec<DataFile>,
    pub has_met_holes: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DataFile {
    pub path: ByteString,
    extents: Vec<Range<u64>>,
    /// The filesystem does not say where the holes are, so any zeros may be one.
    pub may_hide_holes: bool,
    allows_direct: bool,
    trickles: bool,
}

/// Where a block is: the index of its file, and its offset there.
pub type Address = (usize, u64);

impl Contents {
    pub fn among<'p>(
        tree: &Tree,
        filesystem: Filesystem,
        candidates: impl Iterator<Item = &'p PathBuf>,
    ) -> Self {
        let mut contents = Self::default();
        for path in candidates {
            match DataFile::examine(tree, filesystem, path) {
                Ok(Some(file)) => contents.files.push(file),
                Ok(None) => contents.has_met_holes = true,
                Err(_) => {}
            }
            if contents.files.len() == MOST_FILES || contents.bytes() >= STREAM_BYTES {
                break;
            }
        }
        contents
    }

    pub fn is_enough(&self) -> bool {
        self.blocks(SMALL_BLOCK) >= FEWEST_BLOCKS
    }

    pub fn allows_direct(&self) -> bool {
        self.files.iter().all(|file| file.allows_direct)
    }

    /// For streaming.
    pub fn block_size(&self) -> u64 {
        let trickles = self.files.iter().all(|file| file.trickles);
        if trickles || self.blocks(LARGE_BLOCK) < FEWEST_BLOCKS { SMALL_BLOCK } else { LARGE_BLOCK }
    }

    pub fn bytes(&self) -> u64 {
        self.blocks(1)
    }

    pub fn blocks(&self, size: u64) -> u64 {
        self.extents().fold(0, |sum, (_, it)| sum.saturating_add((it.end - it.start) / size))
    }

    pub fn address(&self, mut block: u64, size: u64) -> Option<Address> {
        for (file, extent) in self.extents() {
            match block.checked_sub((extent.end - extent.start) / size) {
                Some(beyond) => block = beyond,
                None => return Some((file, extent.start + block * size)),
            }
        }
        None
    }

    fn extents(&self) -> impl Iterator<Item = (usize, &Range<u64>)> {
        let files = self.files.iter().enumerate();
        files.flat_map(|(index, file)| file.extents.iter().map(move |extent| (index, extent)))
    }
}

impl DataFile {
    /// `None` if it is mostly holes, or may be.
    fn examine(tree: &Tree, filesystem: Filesystem, path: &Path) -> Outcome<Option<Self>> {
        // Some filesystems refuse the flag, and others only the read.
        Self::examine_with(tree, filesystem, path, OFlags::DIRECT)
            .or_else(|_| Self::examine_with(tree, filesystem, path, OFlags::empty()))
    }

    fn examine_with(
        tree: &Tree,
        filesystem: Filesystem,
        path: &Path,
        flags: OFlags,
    ) -> Outcome<Option<Self>> {
        let file = tree.read(path, flags)?;
        let stat = rustix::fs::fstat(&file).during("fstat")?;
        let (size, stored) = (stat.st_size as u64, (stat.st_blocks as u64).saturating_mul(512));
        let extents = files::data_runs(&file, size, SMALL_BLOCK, MOST_EXTENTS_OF_ONE);
        let Some(longest) = extents.iter().max_by_key(|it| it.end - it.start) else {
            return Ok(None);
        };
        let _ = rustix::fs::fadvise(&file, 0, None, Advice::Random);
        let (mut buffer, began) = (AlignedBuffer::new(SMALL_BLOCK as usize), Instant::now());
        tree::read_at(&file, &mut buffer, longest.start)?;
        let trickles = began.elapsed() > TRICKLE;

        let shows_holes = extents[0] != (0..size - size % SMALL_BLOCK);
        let may_hide_holes = !shows_holes && (stored < size || filesystem == Filesystem::Fuse);
        for quarter in (1..4).filter(|_| may_hide_holes) {
            let page = &mut buffer[..PAGE];
            tree::read_at(&file, page, longest.end / SMALL_BLOCK * quarter / 4 * SMALL_BLOCK)?;
            if zero_bytes(page) > 0 {
                return Ok(None);
            }
        }
        let allows_direct = flags.contains(OFlags::DIRECT);
        Ok(Some(Self { path: path.into(), extents, may_hide_holes, allows_direct, trickles }))
    }
}

/// Counts whole pages of zeros. On other data it looks at a byte or two of each page.
#[inline]
pub fn zero_bytes(data: &[u8]) -> u64 {
    (data.chunks(PAGE).filter(|page| **page == [0; PAGE]).count() * PAGE) as u64
}
