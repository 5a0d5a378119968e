//! The figures of a document as tables, one file for each part.

pub mod activity;
pub mod answer;
pub mod boost;
pub mod changes;
pub mod comparison;
pub mod headlines;
pub mod history;
pub mod inspection;
pub mod load;
pub mod measurements;
pub mod method;
pub mod profile;
pub mod remedies;
pub mod scan;
pub mod tools;
pub mod variants;
pub mod verdict;
pub mod watch;

use super::blocks::Block;
use crate::results::Document;

type Section = fn(&Document) -> Vec<Block>;

/// Everything that follows the findings. A section with nothing to say gives no blocks.
pub fn figures(document: &Document) -> Vec<Block> {
    with(measurements::blocks, document)
}

/// The same for a screen, on which a check-up shows only its main figures.
pub fn main_figures(document: &Document) -> Vec<Block> {
    with(measurements::main_blocks, document)
}

fn with(measurements: Section, document: &Document) -> Vec<Block> {
    let before = [
        comparison::blocks,
        history::blocks,
        changes::blocks,
        watch::blocks,
        load::blocks,
        variants::blocks,
    ];
    let after = [
        tools::blocks,
        activity::blocks,
        profile::blocks,
        remedies::blocks,
        inspection::blocks,
        scan::blocks,
        boost::blocks,
    ];
    joined(&[&before[..], &[measurements], &after].concat(), document)
}

/// The part of [`figures`] that is a command's own answer, which a page keeps in view.
pub fn own_figures(document: &Document) -> Vec<Block> {
    let of_check_up = document.run.limits.is_some();
    let inspection: Section = if of_check_up { |_| Vec::new() } else { inspection::blocks };
    let sections = [
        history::changed,
        changes::blocks,
        watch::blocks,
        load::blocks,
        variants::blocks,
        tools::blocks,
        activity::blocks,
        profile::of_snapshots,
        remedies::blocks,
        inspection,
        scan::blocks,
        boost::blocks,
    ];
    joined(&sections, document)
}

/// The rest, which a page folds.
pub fn raw_figures(document: &Document) -> Vec<Block> {
    let of_check_up = document.run.limits.is_some();
    let inspection: Section = if of_check_up { inspection::blocks } else { |_| Vec::new() };
    let sections = [
        comparison::blocks,
        history::blocks,
        measurements::blocks,
        profile::of_commands,
        inspection,
    ];
    joined(&sections, document)
}

fn joined(sections: &[Section], document: &Document) -> Vec<Block> {
    sections.iter().flat_map(|section| section(document)).collect()
}
