//! What `fswhy compare` judges besides rates.

use std::fs;

use serde_json::{Value, json};

use crate::compare::{BASE, compare, result};
use crate::support::{Run, fswhy};
use crate::{find, fixture_text, with_files};

/// A result whose samples of `stat` all have this field.
fn with(field: &str, value: Value) -> [Value; 1] {
    let mut document = result(&BASE);
    for sample in document["measurements"][1]["samples"].as_array_mut().unwrap() {
        sample[field] = value.clone();
    }
    [document]
}

#[test]
fn a_longer_tail_at_the_same_rate_is_a_regression() {
    let tail = |ns: u64| {
        let buckets = json!([[900_000, 980], [ns, 20]]);
        with("histogram", json!({"buckets": buckets, "max_ns": ns, "total_ns": 1_000_000_000}))
    };
    let screen = compare(&tail(2_000_000), &tail(6_000_000), "").exits(3).stdout;
    assert!(screen.contains("p99 latency of meta stat went from 2.00 ms to 6.00 ms"), "{screen}");
    compare(&tail(2_000_000), &tail(2_500_000), "").exits(0);
    compare(&tail(6_000_000), &tail(2_000_000), "").exits(0);
}

#[test]
fn tails_go_by_their_labels_and_are_not_shown_at_unlike_sizes() {
    let tail = |ns: u64, label: &str, files: u64| {
        let buckets = json!([[900_000, 980], [ns, 20]]);
        let [mut document] =
            with("histogram", json!({"buckets": buckets, "max_ns": ns, "total_ns": 1_000_000_000}));
        document["run"]["label"] = json!(label);
        document["measurements"][1]["params"]["files"] = json!(files);
        [document]
    };
    let heading = |files| {
        let screen = compare(&tail(9_000_000, "v1", 1000), &tail(2_000_000, "v2", files), "");
        let screen = screen.exits(0).stdout;
        let line = screen.lines().find(|line| line.contains("p99 latency"))?;
        Some(line.split_whitespace().collect::<Vec<_>>().join(" "))
    };
    assert_eq!(heading(1000).as_deref(), Some("p99 latency v1 v2 growth verdict"));
    assert_eq!(heading(5000), None);
}

#[test]
fn more_requests_at_the_same_rate_are_a_regression() {
    let sent = |requests: u64| with("nfs", json!({"GETATTR": {"requests": requests}}));
    let document = compare(&sent(1000), &sent(2000), "--json -").exits(3).json();
    let row = find(&document["comparison"]["differences"], "phase", "stat");
    let expected = json!({"old": 1.0, "new": 2.0, "verdict": "slower", "regression": true});
    assert_eq!((&row["requests"], &row["regression"]), (&expected, &json!(false)));
    compare(&sent(1000), &sent(1040), "").exits(0);
    compare(&sent(2), &sent(5), "").exits(0);
    compare(&sent(1), &sent(1000), "").exits(3);
}

#[test]
fn findings_that_came_and_went_are_named() {
    let found = |ids: &[&str]| {
        let mut document = result(&BASE);
        let finding = |id| json!({"id": id, "severity": "slow", "summary": "It is slow."});
        document["findings"] = ids.iter().map(finding).collect();
        [document]
    };
    let (old, new) = (found(&["slow-flush", "path-walk"]), found(&["path-walk", "slow-open"]));
    let screen = compare(&old, &new, "").exits(0).stdout;
    assert!(screen.contains("New finding, slow-open"), "{screen}");
    assert!(screen.contains("Gone finding, slow-flush") && !screen.contains("path-walk"));
    compare(&old, &new, "--fail-on slow").exits(3);
    compare(&new, &new, "--fail-on slow").exits(0);
}

#[test]
fn two_profiles_show_which_calls_and_paths_grew() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("polled"), "").unwrap();
    for (name, times) in [("old", 20), ("again", 20), ("new", 2000)] {
        let script = format!("i=0; while [ $i -lt {times} ]; do [ -e polled ]; i=$((i+1)); done");
        let mut profile = fswhy(&format!("profile --backend ptrace -q --json {name} -- sh -c"));
        profile.arg(script).current_dir(&directory).run().exits(0);
    }
    let compare = |words| fswhy(words).current_dir(&directory).run();
    let grown = compare("compare old new --json -").exits(3).json();
    let profile = &grown["comparison"]["profiles"][0];
    let (call, file) = (&profile["syscalls"][0], &profile["files"][0]);
    assert!(call[0].as_str().unwrap().contains("stat"), "{profile}");
    assert!(file[0].as_str().unwrap().ends_with("/polled"), "{profile}");
    // Figures by path may be scaled up from a sample.
    let [old, new] = ["old", "new"].map(|side| file[1]["calls"][side].as_f64().unwrap());
    assert!((10.0..40.0).contains(&old) && (1000.0..4000.0).contains(&new), "{profile}");
    assert!(compare("compare old new").stdout.contains("polled"));
    compare("compare old again").exits(0);
    compare("compare new old").exits(0);

    let screen = compare("report new old").exits(0).stdout;
    let wins = screen.find("WINS  old makes fewer filesystem calls, by ").expect(&screen);
    assert!(wins < screen.find("/polled").unwrap() && screen.contains("old by "), "{screen}");
    for format in ["report new old --markdown -", "report new old --html -"] {
        assert!(compare(format).exits(0).stdout.contains("old makes fewer filesystem calls"));
    }
    let screen = compare("report old again").exits(0).stdout;
    assert!(screen.contains("No clear winner in the number of filesystem calls"), "{screen}");
}

#[test]
fn bonnie_runs_of_different_sizes_compare_with_a_warning() {
    let all = fixture_text("bonnie.csv");
    let old = all.lines().next().unwrap();
    let mut fields: Vec<_> = old.split(',').collect();
    fields[5] = "64G";
    let new = fields.join(",");
    let ran = with_files("compare a b --json -", &[("a", old.as_bytes()), ("b", new.as_bytes())]);
    let verdicts = ran.json()["comparison"]["differences"].to_string();
    assert!(!verdicts.contains("missing") && ran.stdout.contains("params-differ"), "{verdicts}");
    assert!(!(ran.stdout + &ran.stderr).contains("--repeat"));
}
