//! Reports of saved results, word for word. `UPDATE_SNAPSHOTS=1` rewrites the expected files.

use std::fs;

use crate::{fixture, fixture_text, report, saved, with_files};

#[track_caller]
fn assert_matches(name: &str, found: &str) {
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(fixture(name), found).unwrap();
    }
    assert_eq!(found, fixture_text(name));
}

#[test]
fn the_screen_of_a_comparison() {
    let old = fixture_text("mdtest-4.txt");
    let new = old.replace("8080.000       7920.000       8000.000", "4040.000 3960.000 4000.000");
    let ran = with_files("compare old new", &[("old", old.as_bytes()), ("new", new.as_bytes())]);
    assert_matches("comparison.txt", &ran.exits(3).stdout);
}

#[test]
fn results_side_by_side_in_markdown() {
    let results = format!("{}\n{}", saved()[1], saved()[2]);
    let markdown = report(results, "--markdown").exits(0).stdout;
    assert_matches("side-by-side.md", markdown.split("\n## ").next().unwrap());
}

#[test]
fn old_results_as_csv() {
    assert_matches(
        "mdtest-4.csv",
        &report(fixture_text("mdtest-4.txt"), "--csv -").exits(0).stdout,
    );
}
