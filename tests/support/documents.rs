//! Reading files with `fswhy report`, and looking into the documents.

use std::fs;

use serde_json::Value;

use crate::support::{Ran, Run, fswhy};

/// `fswhy` with `words`, in a directory that holds the `files`.
pub fn with_files(words: &str, files: &[(&str, &[u8])]) -> Ran {
    let directory = tempfile::tempdir().unwrap();
    for (name, content) in files {
        fs::write(directory.path().join(name), content).unwrap();
    }
    fswhy(words).current_dir(&directory).run()
}

/// `fswhy report` with `flags`, on a file with this content.
pub fn report(content: impl AsRef<[u8]>, flags: &str) -> Ran {
    with_files(&format!("report given {flags}"), &[("given", content.as_ref())])
}

/// The documents that a file with this content is read as.
pub fn documents(content: impl AsRef<[u8]>) -> Vec<Value> {
    let ran = report(content, "--with-arguments --json -").exits(0);
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The item of `list` whose `key` is `value`.
#[track_caller]
pub fn find<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    let found = list.as_array().and_then(|items| items.iter().find(|item| item[key] == value));
    found.unwrap_or_else(|| panic!("no {key} {value} in {list}"))
}

#[track_caller]
pub fn assert_near(figure: &Value, expected: f64) {
    let found = figure.as_f64().unwrap_or_else(|| panic!("{figure} is not {expected}"));
    assert!((found / expected - 1.0).abs() < 1e-6, "{found} is not {expected}");
}
