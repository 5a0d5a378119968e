//! The knee of a sweep, and the time series.

use std::fs;

use crate::support::mock::{Answer, Op, models};
use crate::support::needs;
use crate::support::steady::{timing, unless_disturbed};
use crate::*;

#[test]
fn the_knee_is_where_the_server_runs_out_of_threads() {
    needs!(root);
    unless_disturbed(|| {
        let (mock, out) = (uncached_mock(), tempfile::tempdir().unwrap());
        let (mut threads, mut turn) = (<[models::Queue; 4]>::default(), 0);
        mock.hook(move |request| match request.op {
            Op::Read => {
                turn += 1;
                threads[turn % 4].serve(millis(20))
            }
            _ => Answer::Proceed,
        });
        let words =
            "--read-percent 100 --queue-depth 1,2,6,32 --duration 500ms --html page --json saved";
        let screen = load(words, mock.path()).current_dir(&out).run().exits(0).stdout;
        let read = |name| fs::read_to_string(out.path().join(name)).unwrap();
        timing!(unwrapped(&screen).contains("The knee is at queue depth 6"), "{screen}");
        assert!(read("page").contains("knee, at depth 6"));
        let saved: Value = serde_json::from_str(&read("saved")).unwrap();
        assert_eq!(phase(&saved, "read")["knee_queue_depth"], 6);
        assert!(screen.lines().all(|line| line.chars().count() <= 80), "{screen}");
        timing!(mock.most_in_flight() == 32, "{}", mock.most_in_flight());
    });
}

#[test]
fn the_time_series_in_the_csv_sums_to_the_summary() {
    let directory = tempfile::tempdir().unwrap();
    let csv = load("--flush-every 8 --csv -", directory.path()).run().exits(0).stdout;
    let mut lines = csv::Reader::from_reader(csv.as_bytes());
    let rows: Vec<std::collections::HashMap<String, String>> =
        lines.deserialize().map(Result::unwrap).collect();
    for name in ["read", "write", "flush"] {
        let column = |title: &str| -> Vec<u64> {
            let own = rows.iter().filter(|row| row["phase"] == name);
            own.filter_map(|row| row[title].parse().ok()).collect()
        };
        assert!(column("slice_ops").len() >= 32 && column("p999_ns").len() == 1);
        assert_eq!(column("ops"), [column("slice_ops").iter().sum::<u64>()]);
        assert_eq!(column("max_ns").first(), column("slice_max_ns").iter().max());
    }
}
