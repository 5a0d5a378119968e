//! Promises of the project as a whole: its layout, its formats and its manual.

#[path = "../support/mod.rs"]
mod support;

mod formats;
mod layers;
mod manual;

use std::fs;
use std::path::{Path, PathBuf};

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn files_in(directory: &str, ending: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(in_checkout(directory)).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.filter(|path| path.extension().is_some_and(|it| it == ending)).collect();
    assert!(!files.is_empty(), "{directory}");
    files.sort();
    files
}

/// Compares with a file in the checkout, or with `UPDATE_SNAPSHOTS=1` rewrites that.
#[track_caller]
fn assert_snapshot(path: &Path, text: &str) {
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(path, text).unwrap();
    }
    let saved = fs::read_to_string(path).unwrap_or_default();
    let difference = saved.lines().zip(text.lines()).find(|(saved, now)| saved != now);
    assert!(
        saved == text,
        "{} differs at {difference:?}; if that is meant, run with UPDATE_SNAPSHOTS=1",
        path.display()
    );
}
