//! `--kernel`, `--count-calls` and `--folded`.

use std::fs;

use serde_json::Value;

use crate::support::{OrdinaryUser, Run, fswhy, needs};
use crate::{Profiled, number, python, workspace};

with_both_backends!(samples_add_up_and_fold);

/// A script that stats for this much processor time.
fn stats_for(seconds: f64) -> String {
    format!(
        "while time.process_time() < {seconds}:\n  for _ in range(100): os.stat('/usr/bin/env')\n"
    )
}

fn samples_add_up_and_fold(backend: &str) {
    needs!(root);
    needs!("python3");
    let (_guard, directory) = workspace();
    let mut command = fswhy(&format!("profile --json - --folded stacks --backend {backend} --"));
    command.args(python(&(stats_for(0.5) + "time.sleep(0.5)"))).current_dir(&directory);
    let profiled = Profiled::from(command.run().says("cumulative").says("By subsystem"));
    let kernel = &profiled.profile()["kernel"];
    let sum = |list: &str, field: &str, name: Option<&str>| -> f64 {
        let rows = kernel[list].as_array().unwrap().iter();
        let named = |row: &&Value| name.is_none_or(|name| row["name"] == name);
        rows.filter(named).map(|row| number(&row[field])).sum()
    };
    let wall = number(&profiled.profile()["wall_seconds"]);
    assert!((sum("functions", "self_seconds", None) / wall - 1.0).abs() < 0.01);
    assert!((sum("subsystems", "seconds", None) / wall - 1.0).abs() < 0.01);
    assert!(sum("functions", "self_seconds", Some("[idle]")) > 0.4);
    assert!(sum("functions", "self_seconds", Some("[user]")) > 0.0);
    assert!(sum("subsystems", "seconds", Some("path lookup")) > 0.0);

    let folded = fs::read_to_string(directory.join("stacks")).unwrap();
    let samples =
        folded.lines().map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap());
    assert_eq!(samples.sum::<f64>(), number(&kernel["samples"]));
    assert!(folded.contains("_sys_newfstatat;"), "{folded:.2000}");
}

#[test]
fn the_hottest_functions_are_counted_or_the_kernels_refusal_is_named() {
    needs!(root);
    needs!("python3");
    let mut command = fswhy("profile --json - --count-calls --");
    let profiled = Profiled::from(command.args(python(&stats_for(1.5))).run());
    let functions = profiled.profile()["kernel"]["functions"].as_array().unwrap();
    let timed: Vec<_> = functions.iter().filter(|row| row["seconds_per_call"].is_f64()).collect();
    let warnings = profiled.0["warnings"].to_string();
    assert_eq!(timed.is_empty(), warnings.contains("refused BPF fentry"), "{warnings}");
    assert!(functions.len() > 10);
    let stats = number(&profiled.syscall("newfstatat")["calls"]);
    for function in timed {
        assert!(number(&function["calls"]) < stats * 30.0, "{function}");
        let counted = number(&function["calls"]) * number(&function["seconds_per_call"]);
        assert!(counted <= number(&function["self_seconds"]) * 1.001, "{function}");
    }
}

#[test]
fn sampling_without_permission_names_it_and_runs_nothing() {
    let paranoid = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    needs!(paranoid.trim().parse::<i32>().unwrap() >= 2 => "needs perf_event_paranoid at 2");
    let user = OrdinaryUser::new();
    user.fswhy("profile --kernel -- touch ran").run().exits(125).says("CAP_PERFMON");
    assert!(!user.home().join("ran").exists());
}
