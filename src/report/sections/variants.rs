//! The variants of a mount's options that have no figures. The others are among the contests.

use crate::report::blocks::Block;
use crate::results::names::lab;
use crate::results::{Document, Variant};

pub fn blocks(document: &Document) -> Vec<Block> {
    // A check-up shows what it tried under its findings.
    let shown = document.variants.iter().filter(|_| document.run.command == lab::NAME);
    shown.filter_map(why_not).flatten().collect()
}

fn why_not(variant: &Variant) -> Option<[Block; 2]> {
    let reason = match (&variant.not_measured, &variant.comparison) {
        (Some(reason), _) => format!("Not measured: {reason}."),
        (None, None) => "Not compared: a side did not finish.".into(),
        (None, Some(_)) => return None,
    };
    let title = format!("{} against {}", variant.label, variant.baseline);
    Some([Block::Heading(title), Block::Paragraph(reason)])
}
