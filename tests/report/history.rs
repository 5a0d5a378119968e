//! `fswhy compare` on three or more results.

use serde_json::{Value, json};

use crate::compare::{BASE, result};
use crate::support::Ran;
use crate::{find, one_a_line, with_files};

/// Results labelled `c1` and so on, in which `stat` takes these times.
fn commits(times: impl IntoIterator<Item = f64>) -> Vec<Value> {
    let commit = |(at, time): (usize, f64)| {
        let mut document = result(&BASE.map(|it| it * time));
        document["run"]["label"] = json!(format!("c{}", at + 1));
        document
    };
    times.into_iter().enumerate().map(commit).collect()
}

/// With a file for each, in the order of a shell's `*`.
fn compare(commits: &[Value], flags: &str) -> Ran {
    let named = |(at, it): (usize, &Value)| (format!("{}.json", at + 1), it.to_string());
    let mut files: Vec<_> = commits.iter().enumerate().map(named).collect();
    files.sort();
    let files: Vec<_> = files.iter().map(|(name, text)| (&**name, text.as_bytes())).collect();
    let names: Vec<_> = files.iter().map(|(name, _)| *name).collect();
    with_files(&format!("compare {} {flags}", names.join(" ")), &files)
}

fn creeping() -> Vec<Value> {
    commits((0..20).map(|at| 1.02f64.powi(at)))
}

#[test]
fn twenty_small_losses_fail_though_each_passes() {
    let all = creeping();
    compare(&all[18..], "").exits(0);
    let screen = compare(&all, "").exits(3).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(screen.contains("meta stat takes 46% longer"), "{screen}");
    assert!(screen.contains("slowed gradually, and passed 10% at c6"), "{screen}");
    assert!(screen.contains("███▇▇▆▆▆▅▅"), "{screen}");
    assert!(compare(&all, "--html -").exits(3).stdout.contains("c1 to c20"));
}

#[test]
fn one_file_of_many_results_is_a_history() {
    let text = one_a_line(&commits([1.0, 1.0, 1.0, 1.5, 1.5]));
    let document = with_files("compare all --json -", &[("all", text.as_bytes())]).exits(3).json();
    let comparison = &document["comparison"];
    assert_eq!(comparison["history"]["labels"], json!(["c1", "c2", "c3", "c4", "c5"]));
    assert_eq!(find(&comparison["differences"], "phase", "stat")["trend"]["changed_at"], 3);
    assert!(find(&comparison["differences"], "phase", "create")["trend"]["changed_at"].is_null());
    with_files("compare all", &[("all", result(&BASE).to_string().as_bytes())]).exits(2);
}

#[test]
fn only_the_end_decides() {
    compare(&commits([1.0, 1.0, 2.0, 2.0, 1.0, 1.0]), "").exits(0);
    compare(&commits([2.0, 2.0, 1.0, 1.0]), "").exits(0);
    let mut all = commits([1.0, 9.0, 1.0, 1.0]);
    all[1]["status"] = json!("partial");
    assert!(compare(&all, "--json -").exits(0).stdout.contains("runs-left-out"));
    all[3]["status"] = json!("partial");
    compare(&all, "").exits(1);
}

#[test]
fn a_measurement_is_judged_from_its_first_result() {
    let mut all = commits([1.0, 1.0, 1.0, 1.5]);
    all[0]["measurements"].as_array_mut().unwrap().pop();
    let document = compare(&all, "--json -").exits(3).json();
    let trend = &find(&document["comparison"]["differences"], "phase", "stat")["trend"];
    assert_eq!((&trend["speeds"][0], &trend["changed_at"]), (&Value::Null, &json!(3)));
}

#[test]
fn a_tail_that_grew_has_its_label_even_if_that_is_not_its_own() {
    let mut all = commits([1.0; 8]);
    for (at, commit) in all.iter_mut().enumerate() {
        let (ns, label) = if at < 4 { (2_000_000, "main") } else { (8_000_000, "pr") };
        commit["run"]["label"] = json!(label);
        for sample in commit["measurements"][1]["samples"].as_array_mut().unwrap() {
            let buckets = json!([[900_000, 980], [ns, 20]]);
            sample["histogram"] =
                json!({"buckets": buckets, "max_ns": ns, "total_ns": 1_000_000_000});
        }
    }
    let screen = compare(&all, "").exits(3).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        screen.contains("to 8.00 ms at pr (5.json)") && screen.contains("▁▁▁▁████"),
        "{screen}"
    );
}
