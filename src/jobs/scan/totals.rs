//! Adding up as `du` does: a file with several names counts once.

use std::collections::{HashMap, HashSet};

use super::groups::Groups;
use super::rows::{Location, Rows, Sums};
use crate::results::Scan;
use crate::walk::{Entry, Fields, Kind};

pub fn fields() -> Fields {
    Fields::SIZE | Fields::ALLOCATED | Fields::LINKS | Fields::INODE
}

/// The device and inode number of a file that has several names.
pub fn shared_identity(entry: &Entry<'_>) -> Option<(u64, u64)> {
    let is_shared = entry.kind() != Kind::Directory && entry.links() > Some(1);
    entry.device().zip(entry.inode()).filter(|_| is_shared && !entry.is_boundary())
}

#[derive(Default)]
pub struct Totals {
    /// The counts by kind. Sizes are kept by row.
    pub counts: Scan,
    pub rows: Rows,
    groups: Groups,
    /// Files with several names that have been counted: a bit for each, by device and by inode
    /// number over 64. Numbers mostly come in runs, so this stays small on a tree of backups.
    counted: HashMap<(u64, u64), u64>,
    /// Replaces `counted` where directories have rows: the name under which each is counted.
    owners: HashMap<(u64, u64), (Location, Sums)>,
    /// With several roots, the mount on which each directory was met.
    directories: HashMap<(u64, u64), Option<u64>>,
}

/// What one thread has seen since it last reported.
#[derive(Default)]
pub struct Subtotal {
    counts: Scan,
    shares: Vec<Share>,
    pub groups: Groups,
}

/// Entries that follow each other and belong to one row.
struct Share {
    row: Vec<u8>,
    sums: Sums,
    linked: Vec<Linked>,
}

struct Linked {
    device: u64,
    inode: u64,
    position: u32,
    sizes: Sums,
}

impl Subtotal {
    pub fn is_empty(&self) -> bool {
        self.shares.is_empty()
    }

    /// `row` is the path of the row that the entry belongs to.
    pub fn add(&mut self, entry: &Entry<'_>, row: &[u8]) {
        let (counts, kind) = (&mut self.counts, entry.kind());
        counts.entries += 1;
        counts.files += u64::from(kind == Kind::File);
        counts.directories += u64::from(kind == Kind::Directory);
        counts.symlinks += u64::from(kind == Kind::Symlink);
        if self.shares.last().is_none_or(|share| share.row != row) {
            self.shares.push(Share { row: row.into(), sums: Sums::default(), linked: Vec::new() });
        }
        let Some(share) = self.shares.last_mut() else { return };
        share.sums.entries += 1;
        let sizes = Sums::sizes_of(entry);
        if kind == Kind::Directory {
            counts.directory_bytes = counts.directory_bytes.saturating_add(sizes.bytes().0);
        }
        if let Some((device, inode)) = shared_identity(entry) {
            return share.linked.push(Linked { device, inode, position: entry.position(), sizes });
        }
        share.sums += sizes;
    }
}

impl Totals {
    /// With a row for each directory down to `depth`.
    pub fn new(depth: Option<usize>) -> Self {
        Self { rows: Rows::down_to(depth), ..Self::default() }
    }

    /// Empties `subtotal` into the totals, and into the rows of the latest root.
    pub fn absorb(&mut self, subtotal: &mut Subtotal) {
        let (counts, part) = (&mut self.counts, std::mem::take(&mut subtotal.counts));
        counts.entries += part.entries;
        counts.files += part.files;
        counts.directories += part.directories;
        counts.symlinks += part.symlinks;
        counts.directory_bytes = counts.directory_bytes.saturating_add(part.directory_bytes);
        self.groups.absorb(&mut subtotal.groups);
        for share in subtotal.shares.drain(..) {
            let row = self.rows.find(&share.row);
            *self.rows.own(row) += share.sums;
            for file in share.linked {
                let is_new = self.count_once(&file, Location { row, position: file.position });
                self.counts.repeated_links += u64::from(!is_new);
            }
        }
    }

    /// Counts the file under the name that du would meet first, whichever came first here.
    fn count_once(&mut self, file: &Linked, here: Location) -> bool {
        let is_new = if self.rows.has_directories() {
            let key = (file.device, file.inode);
            let earlier = self.owners.get(&key).copied();
            if let Some((owner, sizes)) = earlier {
                if !self.rows.comes_before(here, owner) {
                    return false;
                }
                *self.rows.own(owner.row) -= sizes;
            }
            self.owners.insert(key, (here, file.sizes));
            earlier.is_none()
        } else {
            let bits = self.counted.entry((file.device, file.inode / 64)).or_default();
            let bit = 1 << (file.inode % 64);
            if *bits & bit != 0 {
                return false;
            }
            *bits |= bit;
            true
        };
        *self.rows.own(here.row) += file.sizes;
        is_new
    }

    /// Whether this directory has been counted through another mount.
    pub fn was_counted_elsewhere(&mut self, directory: &Entry<'_>) -> bool {
        let (identity, mount) = (directory.device().zip(directory.inode()), directory.mount());
        identity.is_some_and(|identity| *self.directories.entry(identity).or_insert(mount) != mount)
    }

    pub fn scan(&self) -> Scan {
        let mut scan = self.counts.clone();
        (scan.roots, scan.subtotals) = self.rows.totals();
        scan.groups = self.groups.rows();
        // Three sparse files can claim more than 64 bits hold.
        for root in &scan.roots {
            scan.apparent_bytes = scan.apparent_bytes.saturating_add(root.apparent_bytes);
            scan.allocated_bytes = scan.allocated_bytes.saturating_add(root.allocated_bytes);
        }
        // One that was also given as a root has been counted.
        let roots: HashSet<_> = scan.roots.iter().map(|root| root.path.as_path()).collect();
        scan.mounts_left_out.retain(|mount| !roots.contains(mount.path.as_path()));
        scan.mounts_left_out.sort_by(|one, other| one.path.as_bytes().cmp(other.path.as_bytes()));
        scan
    }
}
