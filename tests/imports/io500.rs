//! IO500's summary.

use serde_json::{Value, json};

use crate::{MIB, assert_near, document, each, find, fixture, phase, report, with_files};

#[test]
fn each_phase_has_its_rate_and_time_and_no_count() {
    let read = document(fixture("io500.txt"));
    let names = ["ior-easy-write", "mdtest-easy-write", "ior-hard-write", "ior-rnd4K-read"];
    assert_eq!(each(&read["measurements"], "phase"), names);
    let (data, files) = (phase(&read, names[0]), phase(&read, names[1]));
    assert_near(&data["bytes_per_second"], 2560.0 * MIB);
    assert_eq!((&files["ops_per_second"], &files["seconds"]), (&json!(12_000.0), &json!(310.5)));
    assert_eq!([&data["ops_per_second"], &data["bytes"], &files["ops"]], [&Value::Null; 3]);
    find(&read["skipped"], "what", "io500 find");
    let says = |id| find(&read["warnings"], "id", id)["message"].to_string();
    assert!(
        says("io500-invalid").contains("ior-hard-write")
            && says("io500-score").contains("2.590020")
    );
}

#[test]
fn the_first_layout_compares_with_the_newest() {
    let lines = "[RESULT] BW   phase 1   ior_easy_write   5.000 GB/s : time 300.00 seconds\n\
                 [RESULT-invalid] IOPS phase 1 mdtest_easy_write 12.000 kiops : time  31.00 seconds\n";
    let old = format!("{lines}{lines}[SCORE] Bandwidth 5.0 GB/s : IOPS 12.0 kiops : TOTAL 7.7\n");
    let new = fixture("io500.txt");
    let files = [("old", old.as_bytes()), ("new", new.as_bytes())];
    let compared = with_files("compare old new --json -", &files).json();
    let rows = &compared["comparison"]["differences"];
    assert_near(&find(rows, "phase", "ior-easy-write")["ratio"], 0.5);
    assert_eq!(document(old)["status"], "complete");
}

#[test]
fn a_summary_that_stops_early_says_so() {
    let whole = fixture("io500.txt");
    assert_eq!(document(&whole[..whole.find("[SCORE").unwrap()])["status"], "partial");
    report(&whole[..whole.find("310.5").unwrap()], "").exits(1).says("truncated");
}

#[test]
fn a_line_of_its_own_can_call_the_score_invalid() {
    let valid = fixture("io500.txt").replace("[INVALID]", "");
    let invalid =
        valid.replacen("[SCORE", "One or more test phases invalid.  Not valid.\n[SCORE", 1);
    let is_doubted = |text| document(text)["warnings"].to_string().contains("score invalid");
    assert_eq!([valid, invalid].map(is_doubted), [false, true]);
}
