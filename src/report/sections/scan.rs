//! The totals of a scan.

use crate::report::blocks::{Block, Table};
use crate::results::{Document, Scan, ScanGroup, Status, units};

/// The rest of a split share one row.
const MOST_GROUPS: usize = 40;

pub fn blocks(document: &Document) -> Vec<Block> {
    let Some(scan) = &document.scan else { return Vec::new() };
    let is_partial = document.status != Status::Complete;
    let mut table = Table::new(["entries", "allocated", "apparent", "<path"]);
    let mut row = |entries, allocated: u64, apparent: u64, name| {
        let [allocated, apparent] = [allocated, apparent].map(|size| units::bytes(size as f64));
        table.row([units::count(entries), allocated, apparent, name]);
    };
    for root in scan.rows() {
        row(root.entries, root.allocated_bytes, root.apparent_bytes, root.path.to_string());
    }
    if scan.roots.len() != 1 || is_partial {
        let name = if is_partial { "partial total" } else { "total" };
        row(scan.entries, scan.allocated_bytes, scan.apparent_bytes, name.into());
    }
    let exact = format!(
        "{} bytes allocated, {} bytes apparent.",
        units::count(scan.allocated_bytes),
        units::count(scan.apparent_bytes)
    );
    let mut blocks =
        vec![Block::Table(table), Block::Paragraph(format!("{exact} {}", kinds(scan)))];
    let splits = scan.groups.chunk_by(|one, next| one.by == next.by);
    blocks.extend(splits.map(|groups| Block::Table(split(groups, scan.allocated_bytes))));
    if !scan.mounts_left_out.is_empty() {
        let mut mounts = Table::new(["<other filesystems, left out by -x"]);
        scan.mounts_left_out.iter().for_each(|mount| mounts.row([mount.path.to_string()]));
        blocks.push(Block::Table(mounts));
    }
    blocks
}

fn split(groups: &[ScanGroup], all_allocated: u64) -> Table {
    let title = format!("<{}", groups[0].by);
    let mut table = Table::new(["entries", "allocated", "apparent", "share", &title]);
    let mut row = |groups: &[ScanGroup], name| {
        let sum =
            |figure: fn(&ScanGroup) -> u64| groups.iter().map(figure).fold(0, u64::saturating_add);
        let allocated = sum(|it| it.allocated_bytes) as f64;
        table.row([
            units::count(sum(|it| it.entries)),
            units::bytes(allocated),
            units::bytes(sum(|it| it.apparent_bytes) as f64),
            units::percent(allocated / all_allocated.max(1) as f64),
            name,
        ]);
    };
    let shown = if groups.len() > MOST_GROUPS + 1 { MOST_GROUPS } else { groups.len() };
    let (largest, others) = groups.split_at(shown);
    for group in largest {
        let dot = if group.by == "extension" { "." } else { "" };
        let name = group.name.as_ref().map(|name| format!("{dot}{name}"));
        row(std::slice::from_ref(group), name.or(group.class.clone()).unwrap_or_default());
    }
    if !others.is_empty() {
        row(others, format!("{} others", units::count(others.len() as u64)));
    }
    table
}

fn kinds(scan: &Scan) -> String {
    let others = [scan.files, scan.directories, scan.symlinks]
        .into_iter()
        .fold(scan.entries, u64::saturating_sub);
    let counts = [
        (scan.files, "file", "files"),
        (scan.directories, "directory", "directories"),
        (scan.symlinks, "symlink", "symlinks"),
        (others, "other entry", "other entries"),
        (scan.repeated_links, "hard link not counted again", "hard links not counted again"),
    ];
    let present = counts.into_iter().filter(|(count, ..)| *count > 0);
    let words: Vec<_> = present
        .map(|(count, one, many)| {
            format!("{} {}", units::count(count), if count == 1 { one } else { many })
        })
        .collect();
    if words.is_empty() { "No entries.".into() } else { format!("{}.", words.join(", ")) }
}
