use std::fs;

use crate::support::{Run, fswhy};
use crate::trees::{assorted, same_as_du, same_as_find};

#[test]
fn a_sparse_file_with_two_names_counts_once_in_each_total() {
    let tree = assorted();
    let scan = same_as_du(&[tree.path()], "");
    assert_eq!(scan["entries"], same_as_find(tree.path(), "", ""));
    assert_eq!(scan["repeated_links"], 2);
    assert_eq!(scan["apparent_bytes"].as_u64().unwrap() >> 30, 1);
    let screen = fswhy("scan --summary").arg(tree.path()).run().exits(0).stdout;
    assert!(screen.contains("bytes allocated") && screen.contains("bytes apparent"), "{screen}");
}

#[test]
fn roots_that_overlap_count_once() {
    let tree = assorted();
    let [top, source, odd, file] =
        ["", "src", "odd/../odd", "src/a.c"].map(|name| tree.path().join(name));
    same_as_du(&[&source, &odd], "");
    same_as_du(&[&top, &source, &top], "");
    same_as_du(&[&file, &source, &odd, &top], "");
}

#[test]
fn totals_can_be_saved_while_entries_are_printed() {
    let (tree, saved) = (assorted(), tempfile::NamedTempFile::new().unwrap());
    let ran = fswhy("scan src --json").arg(saved.path()).current_dir(&tree).run().exits(0);
    let document = fswhy::results::Document::from_json(&fs::read(&saved).unwrap()).unwrap();
    let scan = document.scan.unwrap();
    assert_eq!(scan.entries, ran.stdout.lines().count() as u64);
    assert_eq!(
        same_as_du(&[&tree.path().join("src")], "")["allocated_bytes"],
        scan.allocated_bytes
    );
}
