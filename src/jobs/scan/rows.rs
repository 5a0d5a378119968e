//! The rows of a summary: one for each root, and for each directory down to some depth.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::{AddAssign, SubAssign};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use crate::results::{ByteString, ScanRoot};
use crate::walk::{Entry, Kind};

#[derive(Clone, Copy, Default)]
pub struct Sums {
    pub entries: u64,
    pub apparent: u128,
    pub allocated: u128,
}

impl Sums {
    /// An entry's sizes, without its name. Those of another filesystem's mount point do not count.
    pub fn sizes_of(entry: &Entry<'_>) -> Self {
        let own = |size: Option<u64>| size.filter(|_| !entry.is_boundary()).unwrap_or(0).into();
        Self { entries: 0, apparent: own(entry.size()), allocated: own(entry.allocated()) }
    }

    /// Apparent and allocated.
    pub fn bytes(&self) -> (u64, u64) {
        [self.apparent, self.allocated].map(|sum| sum.try_into().unwrap_or(u64::MAX)).into()
    }
}

impl AddAssign for Sums {
    fn add_assign(&mut self, other: Self) {
        self.entries += other.entries;
        self.apparent += other.apparent;
        self.allocated += other.allocated;
    }
}

impl SubAssign for Sums {
    fn sub_assign(&mut self, other: Self) {
        self.entries -= other.entries;
        self.apparent -= other.apparent;
        self.allocated -= other.allocated;
    }
}

/// Where a name stands: its row, and its position in its own directory's listing.
#[derive(Clone, Copy)]
pub struct Location {
    pub row: usize,
    pub position: u32,
}

struct Row {
    path: Arc<[u8]>,
    /// In the row above, which comes earlier in the list.
    location: Option<Location>,
    depth: usize,
    /// Without the rows below.
    own: Sums,
}

#[derive(Default)]
pub struct Rows {
    /// How far below a root directories have rows, if they were asked for.
    depth: Option<usize>,
    rows: Vec<Row>,
    latest_root: usize,
    /// The rows below the latest root.
    by_path: HashMap<Arc<[u8]>, usize>,
}

/// The path of the row that an entry is added to, if rows go down to `deepest`.
pub fn path_for<'a>(entry: &Entry<'a>, root: &Path, deepest: usize) -> &'a [u8] {
    let has_own_row = entry.kind() == Kind::Directory && !entry.is_boundary();
    let own_depth = entry.depth().saturating_sub(usize::from(!has_own_row));
    path_at_depth(entry, root, own_depth.min(deepest))
}

fn path_at_depth<'a>(entry: &Entry<'a>, root: &Path, depth: usize) -> &'a [u8] {
    let (path, root_length) = (entry.path().as_os_str().as_bytes(), root.as_os_str().len());
    // A name is at least one byte long, so this skips the slash after the root, if there is one.
    let mut ends = (root_length + 1..path.len()).filter(|at| path[*at] == b'/');
    &path[..depth.checked_sub(1).map_or(root_length, |nth| ends.nth(nth).unwrap_or(path.len()))]
}

impl Rows {
    pub fn down_to(depth: Option<usize>) -> Self {
        Self { depth, ..Self::default() }
    }

    pub fn has_directories(&self) -> bool {
        self.depth.is_some_and(|depth| depth > 0)
    }

    pub fn start_root(&mut self, root: &Path) {
        let path = root.as_os_str().as_bytes().into();
        self.latest_root = self.rows.len();
        self.rows.push(Row { path, location: None, depth: 0, own: Sums::default() });
        self.by_path.clear();
    }

    /// Makes a row for what may be a directory. A row that stays empty is not shown.
    pub fn open(&mut self, entry: &Entry<'_>, root: &Path) {
        let row = self.find(path_at_depth(entry, root, entry.depth() - 1));
        let path: Arc<[u8]> = entry.path().as_os_str().as_bytes().into();
        self.by_path.insert(Arc::clone(&path), self.rows.len());
        let location = Some(Location { row, position: entry.position() });
        self.rows.push(Row { path, location, depth: entry.depth(), own: Sums::default() });
    }

    pub fn find(&self, path: &[u8]) -> usize {
        self.by_path.get(path).copied().unwrap_or(self.latest_root)
    }

    pub fn own(&mut self, row: usize) -> &mut Sums {
        &mut self.rows[row].own
    }

    /// Whether a walk that goes depth first, in the order of the listings, meets `one` first.
    pub fn comes_before(&self, mut one: Location, mut other: Location) -> bool {
        while one.row != other.row {
            let is_deeper = self.rows[one.row].depth > self.rows[other.row].depth;
            let deeper = if is_deeper { &mut one } else { &mut other };
            match self.rows[deeper.row].location {
                Some(above) => *deeper = above,
                None => return one.row < other.row,
            }
        }
        one.position < other.position
    }

    /// The full totals of the roots, as given, and of all rows that were asked for, largest first.
    pub fn totals(&self) -> (Vec<ScanRoot>, Vec<ScanRoot>) {
        let mut full: Vec<_> = self.rows.iter().map(|row| row.own).collect();
        for (index, row) in self.rows.iter().enumerate().rev() {
            if let Some(above) = row.location {
                let sums = full[index];
                full[above.row] += sums;
            }
        }
        let totals = |is_wanted: &dyn Fn(&Row, &Sums) -> bool| -> Vec<_> {
            let rows = self.rows.iter().zip(&full).filter(|(row, sums)| is_wanted(row, sums));
            rows.map(|(row, sums)| ScanRoot {
                path: ByteString::from_bytes(&*row.path),
                entries: sums.entries,
                apparent_bytes: sums.bytes().0,
                allocated_bytes: sums.bytes().1,
            })
            .collect()
        };
        let mut all =
            totals(&|row, sums| self.depth.is_some() && (row.depth == 0 || sums.entries > 0));
        all.sort_by_cached_key(|row| {
            (Reverse((row.allocated_bytes, row.apparent_bytes)), row.path.as_bytes().to_vec())
        });
        (totals(&|row, _| row.depth == 0), all)
    }
}
