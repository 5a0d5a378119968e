//! `bench meta` and `bench dirops`: counts are of work really done.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::support::mock::{Answer, Mock, Op, models};
use crate::support::mounts::Mounts;
use crate::support::needs;
use crate::*;

const MARKER_CREATES: u64 = 2;

#[test]
fn meta_runs_every_phase_at_every_size() {
    let directory = tempfile::tempdir().unwrap();
    let document =
        measure("meta --files 1,25 --workers 2 --file-size 100 --repeat 3", directory.path());
    let expected = ["create", "recreate", "stat", "stat-missing", "create-durable", "delete"];
    assert_eq!(phases(&document), [expected, expected].concat());
    for it in measurements(&document) {
        assert_eq!(it["ops"], it["params"]["files"]);
        assert_eq!(it["samples"].as_array().unwrap().len(), 3);
        assert!(number(&it["latency_ns"]["p50"]) <= number(&it["latency_ns"]["max"]));
        assert!(number(&it["spread"]["min_ops_per_second"]) <= number(&it["ops_per_second"]));
        assert!(
            it["cpu"]["system_seconds"].is_number()
                && it["context_switches"]["voluntary"].is_number()
        );
    }
    assert_eq!(measurements(&document)[6]["bytes"], 2500);
}

#[test]
fn a_deadline_reports_the_work_and_not_the_plan() {
    needs!(root);
    let mock = Mock::new();
    let unlinked = Arc::new(Mutex::new(HashMap::<_, u32>::new()));
    let recorder = unlinked.clone();
    mock.hook(move |request| {
        if request.op == Op::Unlink {
            *recorder.lock().unwrap().entry(request.name.to_owned()).or_default() += 1;
        }
        if request.op == Op::Create {
            Answer::Delay(Duration::from_millis(1))
        } else {
            Answer::Proceed
        }
    });
    let document = measure("meta --files 100M --duration 300ms --workers 2", mock.path());
    let ops = |name| phase(&document, name)["ops"].as_u64().unwrap();
    assert_eq!(ops("create") + ops("create-durable") + MARKER_CREATES, mock.count(Op::Create));
    for it in measurements(&document) {
        assert_eq!(it["params"]["files"], ops("create"));
        assert!(it["ops"].as_u64().unwrap() <= ops("create"));
    }
    assert_eq!(
        unlinked.lock().unwrap().values().filter(|times| **times > 1).count(),
        1,
        "the marker"
    );
}

#[test]
fn one_slow_worker_sets_the_time() {
    needs!(root);
    let mock = Mock::new();
    mock.hook(|request| {
        match request.op == Op::Create && request.path().parent().unwrap().ends_with("1") {
            true => Answer::Delay(Duration::from_millis(20)),
            false => Answer::Proceed,
        }
    });
    let document = measure("dirops --iterations 10 --workers 2 --layout private", mock.path());
    let it = phase(&document, "create-unlink");
    assert_eq!(it["ops"], 20);
    assert!(number(&it["ops_per_second"]) <= 100.0);
    assert_eq!(it["seconds"], it["samples"][0]["workers"][1]["seconds"]);
}

#[test]
fn latencies_of_one_worker_sum_to_the_elapsed_time() {
    let directory = tempfile::tempdir().unwrap();
    let document = measure("meta --files 200", directory.path());
    let sample = &phase(&document, "create")["samples"][0];
    assert_eq!(number(&sample["histogram"]["total_ns"]) / 1e9, number(&sample["seconds"]));
}

#[test]
fn a_durable_create_flushes_file_and_directory() {
    needs!(root);
    let mock = Mock::new();
    mock.hook(models::slow(&[Op::Fsync, Op::Fsyncdir], Duration::from_millis(2)));
    let document = measure("meta --files 150", mock.path());
    let durable = phase(&document, "create-durable");
    assert_eq!((&durable["ops"], mock.count(Op::Fsync)), (&100.into(), 100));
    assert!(number(&durable["latency_ns"]["p50"]) >= 3.9e6);
}

#[test]
fn a_stonewall_has_the_slower_worker_catch_up() {
    needs!(root);
    let mock = Mock::new();
    mock.hook(|request| match request.op {
        Op::Create if request.path().parent().unwrap().ends_with("1") => {
            Answer::Delay(Duration::from_millis(15))
        }
        Op::Create => Answer::Delay(Duration::from_millis(5)),
        _ => Answer::Proceed,
    });
    let words = "dirops --iterations 1M --stonewall 100ms --workers 2 --layout private";
    let document = measure(words, mock.path());
    let workers = &phase(&document, "create-unlink")["samples"][0]["workers"];
    assert_eq!(workers[0]["ops"], workers[1]["ops"]);
    assert!(number(&workers[0]["ops"]) <= 21.0);
}

#[test]
fn threads_and_processes_do_the_same_work() {
    let directory = tempfile::tempdir().unwrap();
    for flag in ["", "--processes"] {
        let document =
            measure(&format!("dirops --iterations 30 --workers 1,3 {flag}"), directory.path());
        assert_eq!(measurements(&document).len(), 14);
        for it in measurements(&document) {
            assert_eq!(number(&it["ops"]), 30.0 * number(&it["params"]["workers"]));
        }
        let (alone, three) = (&measurements(&document)[0], &measurements(&document)[2]);
        let gain = number(&three["ops_per_second"]) / number(&alone["ops_per_second"]);
        assert_eq!(number(&three["speedup"]), gain);
    }
}

#[test]
fn only_the_cross_shard_phase_renames_between_directories() {
    needs!(root);
    let mock = Mock::new();
    let crossings = Arc::new(Mutex::new(Vec::new()));
    let recorder = crossings.clone();
    mock.hook(move |request| {
        recorder.lock().unwrap().extend(request.destination.map(|(to, _)| to != request.inode));
        Answer::Proceed
    });
    measure("dirops --iterations 40 --workers 1 --layout sharded --shards 2", mock.path());
    assert_eq!(*crossings.lock().unwrap(), [[false; 40], [true; 40]].concat());
}

#[test]
fn a_seed_fixes_the_names() {
    needs!(root);
    let mock = Mock::new();
    let names = |seed: u64| {
        let created = Arc::new(Mutex::new(Vec::new()));
        let recorder = created.clone();
        mock.hook(move |request| {
            recorder
                .lock()
                .unwrap()
                .extend((request.op == Op::Create).then(|| request.name.to_owned()));
            Answer::Proceed
        });
        let document = measure(&format!("meta --files 5 --seed {seed}"), mock.path());
        assert_eq!(document["run"]["seed"], seed.to_string());
        created.lock().unwrap().clone()
    };
    assert_eq!(names(u64::MAX), names(u64::MAX));
    assert_ne!(names(1), names(2));
}

#[test]
fn with_no_journal_repeats_keep_away_from_the_inodes_that_they_freed() {
    needs!(root);
    const INODES_A_GROUP: u64 = 1024;
    for (journal, is_scattered) in [("^has_journal", true), ("has_journal", false)] {
        let options = format!("-O ^flex_bg,{journal} -b 1024 -g 4096 -N {}", 16 * INODES_A_GROUP);
        let mounts = Mounts::new();
        let disk = mounts.disk("ext4").mkfs_options(&options).mount();
        let notes = mounts.directory().join("inodes");
        let mut command = bench("meta --files 5 --cold --repeat 10", disk.path());
        command.args(["--before-phase", r#"stat -c %i "$DISK"/.fswhy-*/*/ >>"$NOTES""#]);
        command.env("DISK", disk.path()).env("NOTES", &notes).run().exits(0);
        let group = |inode: &str| (inode.parse::<u64>().unwrap() - 1) / INODES_A_GROUP;
        let groups: HashSet<_> = fs::read_to_string(notes).unwrap().lines().map(group).collect();
        assert_eq!(groups.len() > 1, is_scattered, "{journal}: {groups:?}");
    }
}
