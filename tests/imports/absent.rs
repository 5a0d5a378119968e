//! What a file does not say is absent, and what it does say is shown.

use serde_json::{Value, json};

use crate::{document, documents, fixture, phase, report};

#[test]
fn a_rate_without_a_count_is_saved_without_zeros_and_opens_again() {
    for (name, rated) in [("bonnie.csv", "putc"), ("mdtest-4.txt", "tree-create")] {
        let read = &documents(fixture(name))[0];
        assert_eq!(
            ["ops", "bytes", "seconds"].map(|it| &phase(read, rated)[it]),
            [&Value::Null; 3]
        );
    }
    for name in ["bonnie.csv", "io500.txt", "strace-no-times.log", "mountstats-after.txt"] {
        let read = &documents(fixture(name))[0];
        assert_eq!(document(read.to_string()), *read, "{name}");
    }
}

#[test]
fn the_worst_latencies_of_bonnie_are_shown() {
    let row = fixture("bonnie.csv").lines().next().unwrap().to_owned();
    let read = document(&row);
    let worst = ["putc", "write"].map(|name| &phase(&read, name)["max_latency_ns"]);
    assert_eq!(worst, [&json!(14_348_000), &json!(133_000_000)]);
    for format in ["", "--markdown", "--html -"] {
        let shown = report(&row, format).exits(0).stdout;
        assert!(shown.contains("14.3 ms") && shown.contains("133 ms"), "{shown}");
    }
}

#[test]
fn data_rates_are_shown_in_bytes() {
    for (name, rate) in [("ior.txt", "1.26 GiB/s"), ("io500.txt", "2.50 GiB/s")] {
        let shown = report(fixture(name), "").exits(0).stdout;
        assert!(shown.contains(rate) && !shown.contains(" 0/s"), "{shown}");
    }
}
