//! Per-rank figures.

use crate::report::blocks::Block;
use crate::results::Document;

pub fn blocks(_document: &Document) -> Vec<Block> {
    Vec::new()
}
