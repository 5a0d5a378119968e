//! Adding up as `du` does: a file with several names counts once.

use std::collections::HashMap;

use crate::results::Scan;
use crate::walk::{Entry, Fields, Kind};

pub fn fields() -> Fields {
    Fields::SIZE | Fields::ALLOCATED | Fields::LINKS | Fields::INODE
}

#[derive(Default)]
pub struct Totals {
    pub scan: Scan,
    /// Files with several names that have been counted: a bit for each, by device and by inode
    /// number over 64. Numbers mostly come in runs, so this stays small on a tree of backups.
    counted: HashMap<(u64, u64), u64>,
}

/// What one thread has seen since it last reported.
#[derive(Default)]
pub struct Subtotal {
    scan: Scan,
    linked: Vec<Linked>,
}

struct Linked {
    device: u64,
    inode: u64,
    apparent: u64,
    allocated: u64,
}

impl Subtotal {
    pub fn is_empty(&self) -> bool {
        self.scan.entries == 0
    }

    pub fn add(&mut self, entry: &Entry<'_>) {
        let (scan, kind) = (&mut self.scan, entry.kind());
        scan.entries += 1;
        scan.files += u64::from(kind == Kind::File);
        scan.directories += u64::from(kind == Kind::Directory);
        scan.symlinks += u64::from(kind == Kind::Symlink);
        if entry.is_boundary() {
            return;
        }
        let (apparent, allocated) = (entry.size().unwrap_or(0), entry.allocated().unwrap_or(0));
        match (kind, entry.links(), entry.device().zip(entry.inode())) {
            (Kind::Directory, ..) => grow(&mut scan.directory_bytes, apparent),
            (_, Some(2..), Some((device, inode))) => {
                return self.linked.push(Linked { device, inode, apparent, allocated });
            }
            _ => {}
        }
        grow(&mut scan.apparent_bytes, apparent);
        grow(&mut scan.allocated_bytes, allocated);
    }
}

impl Totals {
    /// Empties `subtotal` into the totals, and into those of the latest root.
    pub fn absorb(&mut self, subtotal: &mut Subtotal) {
        let (scan, mut part) = (&mut self.scan, std::mem::take(&mut subtotal.scan));
        for file in subtotal.linked.drain(..) {
            let bits = self.counted.entry((file.device, file.inode / 64)).or_default();
            let bit = 1 << (file.inode % 64);
            if *bits & bit == 0 {
                *bits |= bit;
                grow(&mut part.apparent_bytes, file.apparent);
                grow(&mut part.allocated_bytes, file.allocated);
            } else {
                scan.repeated_links += 1;
            }
        }
        scan.entries += part.entries;
        scan.files += part.files;
        scan.directories += part.directories;
        scan.symlinks += part.symlinks;
        grow(&mut scan.directory_bytes, part.directory_bytes);
        grow(&mut scan.apparent_bytes, part.apparent_bytes);
        grow(&mut scan.allocated_bytes, part.allocated_bytes);
        if let Some(root) = scan.roots.last_mut() {
            root.entries += part.entries;
            grow(&mut root.apparent_bytes, part.apparent_bytes);
            grow(&mut root.allocated_bytes, part.allocated_bytes);
        }
    }
}

/// Three sparse files can claim more than 64 bits hold.
fn grow(total: &mut u64, bytes: u64) {
    *total = total.saturating_add(bytes);
}
