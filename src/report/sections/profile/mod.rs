//! Where a command's time went: the whole, then by system call, by path and by kernel function.

mod calls;
mod kernel;
mod places;
mod whole;

use crate::report::blocks::Block;
use crate::results::{Document, Profile};

pub fn blocks(document: &Document) -> Vec<Block> {
    // `bench tools` has a profile for each program, and one table for them all.
    if !document.tools.is_empty() {
        return Vec::new();
    }
    let parts = [whole::blocks, calls::blocks, places::blocks, kernel::blocks];
    let of_profile = |profile: &Profile| parts.map(|part| part(profile));
    document.profiles.iter().flat_map(of_profile).flatten().collect()
}

/// The end of `text`, which tells most of a path, within `width` characters.
fn tail(text: String, width: usize) -> String {
    match text.chars().count() {
        length if length <= width => text,
        length => "...".chars().chain(text.chars().skip(length + 3 - width)).collect(),
    }
}
