//! mdtest's odd layouts, and its failures.

use serde_json::json;

use crate::{document, documents, find, fixture, phase};

#[test]
fn of_seven_columns_those_per_iteration_count() {
    let read = document(fixture("mdtest-per-rank.txt"));
    let create = phase(&read, "file-create");
    let range = ["min_ops_per_second", "max_ops_per_second"].map(|end| &create["spread"][end]);
    assert_eq!(
        (&create["ops_per_second"], range),
        (&json!(4000.0), [&json!(3900.0), &json!(4100.0)])
    );
}

#[test]
fn a_phase_whose_operations_failed_has_no_rate() {
    let failed = fixture("mdtest-failed-unlink.txt");
    // Under srun, the warnings come from other ranks than the table.
    let rank = |line: &str| format!("{}: {line}\n", u8::from(line.starts_with("WARNING")));
    for text in [failed.lines().map(rank).collect(), failed] {
        let read = document(text);
        assert_eq!(read["measurements"], json!([]));
        assert!(
            find(&read["skipped"], "what", "mdtest file-remove")["reason"]
                .to_string()
                .contains("2 of")
        );
        find(&read["warnings"], "id", "failures-counted");
    }
    let warning = "WARNING: unable to stat directory /unlink/dir.mdtest.0.1\n\nSUMMARY rate";
    let read = document(fixture("mdtest-4.txt").replace("SUMMARY rate", warning));
    assert_eq!(crate::each(&read["skipped"], "what"), ["mdtest directory-stat"]);
}

#[test]
fn rows_and_commands_that_mail_wrapped_are_joined() {
    let clean = fixture("mdtest-4.txt");
    let wrapped = clean.replace(" '-u'", "\n'-u'").replace("8000.000 ", "8000.000\n");
    assert_eq!(wrapped.lines().count(), clean.lines().count() + 2);
    assert_eq!(documents(wrapped), documents(clean));
}

#[test]
fn a_launch_that_died_does_not_spoil_the_next() {
    let whole = fixture("mdtest-4.txt");
    let read = document([&whole[..whole.find("SUMMARY").unwrap()], &whole].concat());
    find(&read["warnings"], "id", "runs-left-out");
    assert_eq!(read["measurements"], document(whole)["measurements"]);
}

#[test]
fn with_two_counts_the_directory_phases_have_none() {
    let read = document(
        "Command line used: mdtest '-n' '100' '-I' '10' '-z' '5' '-b' '2'
        1 tasks, 6300 files/directories
        SUMMARY rate: (of 1 iterations)
        Directory creation : 200.000 200.000 200.000 0.000
        File creation : 900.000 900.000 900.000 0.000",
    );
    let (directories, files) = (phase(&read, "directory-create"), phase(&read, "file-create"));
    assert_eq!(
        (&directories["ops_per_second"], &directories["ops"]),
        (&json!(200.0), &json!(null))
    );
    assert_eq!(files["ops"], 6300);
}
