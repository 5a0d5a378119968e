//! Other tools' results, as `fswhy report` reads them.

#[path = "../support/documents.rs"]
mod reading;
#[path = "../support/mod.rs"]
mod support;

mod absent;
mod bonnie_text;
mod fio;
mod io500;
mod ior;
mod limits;
mod mdtest;
mod mountstats;
mod saved;
mod strace;

use std::path::Path;

use reading::{assert_near, documents, find, report, with_files};
use serde_json::Value;

const MIB: f64 = 1_048_576.0;

/// A file of this folder's, or of the reports'.
fn fixture(name: &str) -> String {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let read = |folder| std::fs::read_to_string(tests.join(folder).join(name));
    read("imports/fixtures").or_else(|_| read("report/fixtures")).unwrap()
}

/// The one document that `content` is read as.
#[track_caller]
fn document(content: impl AsRef<[u8]>) -> Value {
    let [only] = <[Value; 1]>::try_from(documents(content)).unwrap();
    only
}

#[track_caller]
fn phase<'a>(document: &'a Value, name: &str) -> &'a Value {
    find(&document["measurements"], "phase", name)
}

/// The `key` of each item of `list`.
fn each<'a>(list: &'a Value, key: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|item| &item[key]).collect()
}
