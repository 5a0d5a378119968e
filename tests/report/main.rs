//! `fswhy report` and `fswhy compare`, and the formats that every command can write.

#[path = "../support/documents.rs"]
mod reading;
#[path = "../support/mod.rs"]
mod support;

mod bad_files;
mod browser;
mod changes;
mod compare;
mod escaping;
mod history;
mod imports;
mod page;
mod redaction;
mod replacing;
mod secrets;
mod snapshots;
mod strace;

use std::fs;
use std::path::{Path, PathBuf};

use reading::{assert_near, documents, find, report, with_files};
use serde_json::Value;
use support::{Ran, Run, fswhy};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/report/fixtures").join(name)
}

fn fixture_text(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

/// Calls `change` on every value of the tree that is not a list or an object.
fn each_leaf(tree: &mut Value, change: &mut impl FnMut(&str, &mut Value)) {
    fn descend(key: &str, value: &mut Value, change: &mut impl FnMut(&str, &mut Value)) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| descend(key, item, change)),
            Value::Object(all) => all.iter_mut().for_each(|(key, item)| descend(key, item, change)),
            leaf => change(key, leaf),
        }
    }
    descend("", tree, change);
}

/// Saved results that between them have every chart.
fn saved() -> Vec<Value> {
    fixture_text("saved.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn one_a_line(documents: &[Value]) -> String {
    documents.iter().map(|document| format!("{document}\n")).collect()
}
