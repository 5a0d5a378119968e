//! Reads a file of results, ours or another tool's.

use std::path::Path;

use anyhow::{Context, Result};

use crate::results::{ByteString, Document};

/// The documents in the file at `path`; `-` is standard input.
pub(crate) fn load(path: &Path) -> Result<Vec<Document>> {
    let read = || anyhow::Ok(Document::all_from_json(&std::fs::read(path)?)?);
    read().with_context(|| format!("cannot read {}", ByteString::from(path)))
}
