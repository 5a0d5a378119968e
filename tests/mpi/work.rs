//! Four ranks that finish.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

use crate::support::mock::{Answer, Mock, Op};
use crate::support::{Run, needs};
use crate::{entries, ranks};

fn first_sample<'d>(document: &'d Value, phase: &str) -> &'d Value {
    let all = document["measurements"].as_array().unwrap();
    &all.iter().find(|it| it["phase"] == phase).unwrap()["samples"][0]
}

#[test]
fn each_experiment_gives_one_document_with_every_ranks_figures() {
    let place = tempfile::tempdir_in("/dev/shm").unwrap();
    for (words, phase, workers) in [
        ("bench meta --files 400 --repeat 2", "stat", 4),
        ("bench meta --files 400 --repeat 1 --workers 2 --processes", "delete", 8),
        ("bench dirops --iterations 50 --repeat 1", "create-unlink", 4),
        ("bench data --size 8m --verify --repeat 1", "read", 4),
    ] {
        let document = ranks(&format!("{words} --json -"), place.path()).run().exits(0).json();
        assert_eq!(
            (&document["run"]["ranks"], &document["status"]),
            (&4.into(), &"complete".into())
        );
        let sample = first_sample(&document, phase);
        let parts = sample["workers"].as_array().unwrap();
        let ops: Vec<u64> = parts.iter().map(|it| it["ops"].as_u64().unwrap()).collect();
        assert!(ops.len() == workers && ops.iter().all(|ops| *ops > 0), "{words}: {ops:?}");
        let buckets = sample["histogram"]["buckets"].as_array().unwrap();
        let merged: u64 = buckets.iter().map(|it| it[1].as_u64().unwrap()).sum();
        assert_eq!(
            (merged, ops.iter().sum()),
            (sample["ops"].as_u64().unwrap(), merged),
            "{words}"
        );
        assert_eq!(entries(place.path()), 0);
    }
}

#[test]
fn mdtest_sweeps_over_the_ranks_and_prints_once() {
    let place = tempfile::tempdir_in("/dev/shm").unwrap();
    let words = "mdtest -n 20 -u -N 1 -w 100 -e 100 -X -f 2 -l 4 -s 2 -d";
    let printed = ranks(words, place.path()).run().exits(0).stdout;
    let totals: Vec<_> = printed.lines().filter(|line| line.contains(" tasks, ")).collect();
    assert_eq!(totals, ["2 tasks, 40 files/directories", "4 tasks, 80 files/directories"]);
    assert!(
        printed.contains("4 total task(s) on 1 node(s)") && printed.contains("Nodemap: 1111\n")
    );
    assert_eq!(entries(place.path()), 0);
}

#[test]
fn a_rank_deletes_what_its_neighbour_made() {
    needs!(root);
    let (mock, makers) = (Mock::new(), Arc::new(Mutex::new((HashMap::new(), 0))));
    let seen = makers.clone();
    mock.hook(move |request| {
        let (makers, by_others) = &mut *seen.lock().unwrap();
        let maker = makers.get(request.name).copied();
        match request.op {
            Op::Create if request.name.len() == 16 => {
                _ = makers.insert(request.name.to_owned(), request.thread)
            }
            Op::Unlink => *by_others += u32::from(maker.is_some_and(|it| it != request.thread)),
            _ => {}
        }
        Answer::Proceed
    });
    ranks("bench meta --files 40 --repeat 1", mock.path()).run().exits(0);
    assert_eq!(makers.lock().unwrap().1, 40);
}

#[test]
fn a_straggler_catches_up_after_the_stonewall_and_is_named() {
    needs!(root);
    let (mock, results) = (Mock::new(), tempfile::tempdir().unwrap());
    mock.hook(|request| match request.op {
        Op::Create if request.name.to_string_lossy().starts_with("file.mdtest.2.") => {
            Answer::Delay(Duration::from_millis(200))
        }
        Op::Create => Answer::Delay(Duration::from_millis(50)),
        _ => Answer::Proceed,
    });
    // The others wait for longer than the watchdog would allow a silence.
    let words = "mdtest -F -u -n 1m -W 1 --stuck-after 2s --json - --markdown run.md -d";
    let document = ranks(words, mock.path()).current_dir(&results).run().exits(0).json();
    let sample = first_sample(&document, "file-create");
    let parts = sample["workers"].as_array().unwrap();
    assert!(parts.iter().all(|it| it["ops"] == mock.count(Op::Create) / 4), "{parts:?}");
    let report = std::fs::read_to_string(results.path().join("run.md")).unwrap();
    assert!(report.contains("Straggler: rank 2 on "), "{report}");
    assert_eq!(mock.inodes_in_use(), 0);
}
