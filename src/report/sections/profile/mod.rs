//! Where a command's time went: the whole, then by call, process, path and kernel function.

mod calls;
mod kernel;
mod nfs;
mod places;
mod processes;
mod waits;
mod whole;

use crate::report::blocks::{Block, Table};
use crate::results::{Document, Profile};

const ROWS: usize = 5;
/// The columns that a profile without times cannot fill.
const TIMES: [&str; 6] = ["share", "total", "per call", "p99", "time", "waited"];

pub fn blocks(document: &Document) -> Vec<Block> {
    of_snapshots(document).into_iter().chain(of_commands(document)).collect()
}

/// Those that are the difference between two readings of a mount's counters.
pub fn of_snapshots(document: &Document) -> Vec<Block> {
    let all = document.profiles.iter().filter(|profile| profile.is_of_snapshots());
    all.flat_map(nfs::of_snapshots).collect()
}

pub fn of_commands(document: &Document) -> Vec<Block> {
    // `bench tools` has a profile for each program, and one table for them all.
    if !document.tools.is_empty() {
        let shown = document.tools.iter().filter(|run| run.shows_calls);
        let traced =
            shown.filter_map(|run| Some((&run.name, document.profiles.get(run.profile?)?)));
        return traced.flat_map(|(name, profile)| calls::of_program(name, profile)).collect();
    }
    document.profiles.iter().filter(|it| !it.is_of_snapshots()).flat_map(of_profile).collect()
}

fn of_profile(profile: &Profile) -> Vec<Block> {
    let parts = [
        whole::blocks,
        calls::blocks,
        waits::blocks,
        nfs::blocks,
        processes::blocks,
        places::blocks,
        kernel::blocks,
    ];
    let blocks = parts.iter().flat_map(|part| part(profile));
    let without_times = |block| match block {
        Block::Table(table) if profile.untimed => Block::Table(table.without(&TIMES)),
        block => block,
    };
    blocks.map(without_times).collect()
}

/// The one profile that a result is about.
pub fn only(document: &Document) -> Option<&Profile> {
    match &document.profiles[..] {
        [only] if document.tools.is_empty() && !only.is_of_snapshots() => Some(only),
        _ => None,
    }
}

/// The filesystem's part in it, in a sentence.
pub fn in_brief(document: &Document) -> Option<String> {
    whole::verdict(only(document)?)
}

/// Nothing for an empty table.
fn titled(title: &str, table: Table) -> Vec<Block> {
    if table.rows.is_empty() {
        return Vec::new();
    }
    vec![Block::Heading(title.into()), Block::Table(table)]
}
