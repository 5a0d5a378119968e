//! The figures of a document as tables, one file for each part.

pub mod boost;
pub mod comparison;
pub mod inspection;
pub mod measurements;
pub mod profile;
pub mod scan;
pub mod tools;
pub mod verdict;

use super::blocks::Block;
use crate::results::Document;

/// Everything that follows the findings. A section with nothing to say gives no blocks.
pub fn figures(document: &Document) -> Vec<Block> {
    let sections = [
        comparison::blocks,
        measurements::blocks,
        tools::blocks,
        profile::blocks,
        inspection::blocks,
        scan::blocks,
        boost::blocks,
    ];
    sections.iter().flat_map(|section| section(document)).collect()
}
