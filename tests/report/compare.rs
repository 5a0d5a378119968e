//! The regression gate, as a script sees it.

use serde_json::{Value, json};

use crate::support::{Ran, Run, fswhy};
use crate::{find, one_a_line, with_files};

/// A result in which `stat` takes these times in its repeats.
pub fn result(seconds: &[f64]) -> Value {
    let measurement = |phase: &str, seconds: &[f64]| {
        let middle = seconds[seconds.len() / 2];
        json!({
            "id": format!("meta/{phase}/files=1000"), "workload": "meta", "phase": phase,
            "params": {"files": 1000}, "cache": "warm",
            "ops": 1000, "seconds": middle, "ops_per_second": 1000.0 / middle,
            "samples": Vec::from_iter(seconds.iter().map(|s| json!({"ops": 1000, "seconds": s}))),
        })
    };
    json!({
        "format": 1, "status": "complete", "run": {"version": "0.1.0"},
        "hosts": [{"kernel": "6.1"}],
        "measurements": [measurement("create", &[1.99, 2.0, 2.01]), measurement("stat", seconds)],
    })
}

pub const BASE: [f64; 3] = [0.99, 1.0, 1.01];
const SLOWER: [f64; 3] = [1.29, 1.3, 1.31];

pub fn compare(old: &[Value], new: &[Value], flags: &str) -> Ran {
    let (old, new) = (one_a_line(old), one_a_line(new));
    with_files(
        &format!("compare old new {flags}"),
        &[("old", old.as_bytes()), ("new", new.as_bytes())],
    )
}

/// The row of `stat`, after a comparison with `BASE` that must exit with `code`.
fn stat_row(new: Value, flags: &str, code: i32) -> Value {
    let document =
        compare(&[result(&BASE)], &[new], &format!("--json - {flags}")).exits(code).json();
    find(&document["comparison"]["differences"], "phase", "stat").clone()
}

#[test]
fn a_regression_exits_3_and_the_screen_names_it() {
    let screen = compare(&[result(&BASE)], &[result(&SLOWER)], "").exits(3).stdout;
    assert!(screen.contains("REGRESSION: meta stat takes 30% longer."), "{screen}");
    let row = stat_row(result(&SLOWER), "", 3);
    let [low, ratio, high] =
        ["ratio_low", "ratio", "ratio_high"].map(|key| row[key].as_f64().unwrap());
    assert!(low < ratio && (ratio - 1.0 / 1.3).abs() < 1e-9 && ratio < high && high < 1.0);
}

#[test]
fn slower_within_the_allowance_faster_and_noisy_all_pass() {
    assert_eq!(stat_row(result(&SLOWER), "--fail-over 50%", 0)["verdict"], "slower");
    assert_eq!(stat_row(result(&[0.49, 0.5, 0.51]), "", 0)["verdict"], "faster");
    assert_eq!(stat_row(result(&[0.8, 1.3, 2.0]), "", 0)["verdict"], "inconclusive");
    assert_eq!(stat_row(result(&BASE), "--fail-over 0", 0)["verdict"], "inconclusive");
}

#[test]
fn a_slower_processor_excuses_only_work_that_computes() {
    for (cpu_percent, code) in [(100.0, 0), (3.0, 3)] {
        let [old, new] = [(BASE, 40), (SLOWER, 52)].map(|(seconds, clock_ns)| {
            let mut document = result(&seconds);
            document["hosts"][0]["clock_ns"] = json!(clock_ns);
            document["measurements"][1]["cpu_percent"] = json!(cpu_percent);
            document
        });
        compare(&[old], &[new], "").exits(code);
    }
}

/// A result that holds only `stat`.
fn stat_alone(seconds: &[f64]) -> Value {
    let mut document = result(seconds);
    document["measurements"].as_array_mut().unwrap().remove(0);
    document
}

#[test]
fn a_ratio_beyond_any_drift_is_a_regression_however_few_the_samples() {
    let sides: [(&[f64], &[f64]); 6] = [
        (&[1.0], &[60.0]),
        (&[1.0], &[6.0]),
        (&BASE, &[60.0]),
        (&[1.0], &[50.0, 60.0, 70.0]),
        (&[1.0, 3.0], &[50.0, 70.0]),
        (&[1.0, 1.0, 90.0], &[59.0, 60.0, 61.0]),
    ];
    for (old, new) in sides {
        let (old, new) = ([stat_alone(old)], [stat_alone(new)]);
        assert!(compare(&old, &new, "").exits(3).stdout.contains("SLOWER"));
        assert!(compare(&new, &old, "").exits(0).stdout.contains("1 faster"));
        compare(&old, &new, "--fail-over 10000%").exits(0);
    }
}

#[test]
fn a_comparison_that_could_judge_nothing_fails() {
    // The last is a sample so short that one lost time slice explains it.
    for (old, new) in [(1.0, 1.0), (1.0, 3.0), (3.0, 1.0), (0.0002, 0.012)] {
        let ran = compare(&[stat_alone(&[old])], &[stat_alone(&[new])], "").exits(1);
        assert!(ran.says("--repeat 3").stdout.contains("NOT JUDGED"));
    }
    compare(&[stat_alone(&BASE)], &[stat_alone(&[2.0])], "").exits(1);
}

#[test]
fn one_sample_among_judged_measurements_is_inconclusive() {
    let row = stat_row(result(&[2.0]), "", 0);
    assert_eq!((&row["verdict"], &row["ratio_low"]), (&json!("inconclusive"), &Value::Null));
}

#[test]
fn single_imported_runs_are_judged_too() {
    let mdtest = |create: f64, tree: f64| {
        let row = |name, rate| format!("   {name} : {rate:.3} {rate:.3} {rate:.3} 0.000\n");
        format!(
            "mdtest-3.3.0 was launched with 1 total task(s) on 1 node(s)\n\n\
             SUMMARY rate: (of 1 iterations)\n   Operation  Max  Min  Mean  Std Dev\n\
             \x20  ---------  ---  ---  ----  -------\n{}{}{}-- finished at 01/02/2020 03:04:05 --\n",
            row("File creation", create),
            row("Tree creation", tree),
            row("Tree removal", tree),
        )
    };
    let old = mdtest(60_000.0, 60_000.0);
    for (new, code) in [(mdtest(1000.0, 60_000.0), 3), (mdtest(50_000.0, 1000.0), 1)] {
        let files = [("old", old.as_bytes()), ("new", new.as_bytes())];
        let ran = with_files("compare old new", &files).exits(code);
        assert!(ran.stdout.contains("file-create"), "{}", ran.stdout);
    }
}

#[test]
fn several_runs_a_side_are_the_repeats() {
    let runs = |times: [f64; 3]| times.map(|seconds| result(&[seconds]));
    compare(&runs(BASE), &runs(SLOWER), "").exits(3);
    let steady = |seconds: f64| result(&[seconds; 3]);
    compare(&[0.7, 1.0, 1.4].map(steady), &[0.9, 1.3, 1.5].map(steady), "").exits(0);
}

#[test]
fn a_missing_measurement_exits_1_and_a_new_one_does_not() {
    let mut short = result(&BASE);
    short["measurements"].as_array_mut().unwrap().pop();
    assert_eq!(stat_row(short.clone(), "", 1)["verdict"], "missing");
    compare(&[short], &[result(&BASE)], "").exits(0);
}

#[test]
fn a_killed_run_gives_no_speed_up() {
    let mut killed = result(&[0.1; 3]);
    (killed["status"], killed["error"]) = (json!("partial"), json!("interrupted"));
    let row = stat_row(killed, "", 1);
    assert_eq!((&row["verdict"], &row["ratio"]), (&json!("failed"), &Value::Null));
}

#[test]
fn unlike_sides_are_warned_of() {
    let changes = [
        ("/hosts/0/kernel", json!("6.9"), "kernel 6.1 against 6.9"),
        ("/measurements/1/cache", json!("cold"), "meta stat (warm against cold)"),
        ("/measurements/1/params/files", json!(700), "files 1000 against 700"),
    ];
    for (pointer, value, warning) in changes {
        let mut new = result(&BASE);
        *new.pointer_mut(pointer).unwrap() = value;
        compare(&[result(&BASE)], &[new], "--json -").exits(0).says(warning);
    }
    let replanned =
        serde_json::from_str(&result(&BASE).to_string().replace("1000", "2000")).unwrap();
    compare(&[result(&BASE)], &[replanned], "--csv -").exits(1).says("planned parameters differ");
}

#[test]
fn a_real_result_equals_itself() {
    let directory = tempfile::tempdir().unwrap();
    let run = |words| fswhy(words).current_dir(&directory).run();
    run("bench meta . --files 200 --repeat 2 --json run.json").exits(0);
    let document = run("compare run.json run.json --json -").exits(0).json();
    let rows = document["comparison"]["differences"].as_array().unwrap();
    assert!(rows.len() > 2 && rows.iter().all(|row| row["ratio"] == 1.0));
}

#[test]
fn rows_show_the_size_reached_and_one_unit() {
    let mut old = result(&BASE);
    old["measurements"][0]["phase"] = json!("stat");
    old["measurements"][0]["params"]["files"] = json!(700);
    let mut new = old.clone();
    new["measurements"][0]["bytes_per_second"] = json!(4e6);
    let screen = compare(&[old], &[new], "").exits(0).stdout;
    assert!(screen.contains("stat files=700") && !screen.contains("MiB/s"), "{screen}");
}
