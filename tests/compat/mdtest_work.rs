//! mdtest's names, counts and order.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::support::mock::{Answer, Mock, Op, Settings};
use crate::support::{Run, fswhy, needs};
use crate::{column, in_memory, mdtest, phase, traced, tree};

#[test]
fn a_tree_has_mdtests_names() {
    let place = in_memory();
    mdtest("-C -z 1 -b 2 -I 1", place.path()).run().exits(0);
    let root = "test-dir.0-0/mdtest_tree.0";
    let below = [
        "",
        "/dir.mdtest.0.0",
        "/file.mdtest.0.0",
        "/mdtest_tree.1",
        "/mdtest_tree.1/dir.mdtest.0.1",
        "/mdtest_tree.1/file.mdtest.0.1",
        "/mdtest_tree.2",
        "/mdtest_tree.2/dir.mdtest.0.2",
        "/mdtest_tree.2/file.mdtest.0.2",
    ];
    assert_eq!(tree(place.path())[1..], below.map(|rest| format!("{root}{rest}")));
    mdtest("-r -z 1 -b 2 -I 1", place.path()).run().exits(0);
    assert_eq!(tree(place.path()), [""; 0]);
}

#[test]
fn counts_follow_mdtests_arithmetic() {
    for (words, files, directories) in [
        ("-z 2 -b 3 -n 100", 91, 13),
        ("-z2 -b=3 -n=100 -L", 99, 13),
        ("-z 2 -b 3 -I 2", 26, 13),
        ("-z 3 -I 2 -L", 2, 4),
        ("-n 1k", 1024, 1),
        ("-n 6 -I 2 -z 1", 12, 6),
        ("-n 5 -u --workers 3", 15, 3),
        ("-n 5 -c -u -w 10 --workers 3", 15, 3),
        ("-n 5 -S --workers 3", 5, 1),
        ("-n 5 -k", 5, 1),
    ] {
        let place = in_memory();
        mdtest(&format!("-FC {words}"), place.path()).run().exits(0);
        let named = |stem| {
            tree(place.path())
                .iter()
                .filter(|it| it.rsplit('/').next().unwrap().starts_with(stem))
                .count()
        };
        assert_eq!((named("file.mdtest."), named("mdtest_tree.")), (files, directories), "{words}");
        let document =
            mdtest(&format!("-F -T -E -r -R --json - {words}"), place.path()).run().exits(0).json();
        assert_eq!(phase(&document, "file-remove")["ops"], files, "{words}");
        assert_eq!(tree(place.path()), [""; 0], "{words}");
    }
}

#[test]
fn the_phases_come_in_mdtests_order() {
    let place = in_memory();
    for words in ["", "-c -w 9 -e 9 -X", "-u -t -N 1 -w 9 -y --verify-write --posix.rangelocks"] {
        let words = format!("-n 4 --workers 2 --json - {words}");
        let document = mdtest(&words, &place.path().join("out")).run().exits(0).json();
        let phases = "tree-create directory-create directory-stat directory-rename directory-remove \
                      file-create file-stat file-read file-remove tree-remove";
        assert_eq!(column(&document, "phase"), phases.split(' ').collect::<Vec<_>>());
        assert_eq!(column(&document, "ops"), [1, 8, 8, 8, 8, 8, 8, 8, 8, 1]);
        assert_eq!(tree(place.path()), [""; 0]);
    }
}

#[test]
fn renames_form_a_chain() {
    needs!(root);
    let (mock, seen) = (Mock::new(), Arc::new(Mutex::new(Vec::new())));
    let log = seen.clone();
    mock.hook(move |request| {
        if let Some((_, to)) = request.destination.filter(|_| request.op == Op::Rename) {
            let step = format!("{}>{}", request.name.display(), to.display());
            log.lock().unwrap().push(step.replace("dir.mdtest.0.", ""));
        }
        Answer::Proceed
    });
    mdtest("-D -n 4", mock.path()).run().exits(0);
    assert_eq!(*seen.lock().unwrap(), ["0>0-XX", "1>0", "2>1", "0-XX>2"]);
}

#[test]
fn a_shift_sends_each_phase_to_the_next_task() {
    needs!("strace");
    let place = in_memory();
    let log = traced("%file", &mdtest("-F -n 1 -u -N 1 --workers 4", place.path()));
    let calls = || log.lines().filter(|line| line.contains("/file.mdtest."));
    let process = |line: &str| line.split(' ').next().unwrap().to_owned();
    let first = process(calls().find(|it| it.contains("file.mdtest.0.0")).unwrap());
    let paths: Vec<_> =
        calls().filter(|it| process(it) == first).map(|it| it.split('"').nth(1).unwrap()).collect();
    let expected = [(1, 0), (2, 1), (3, 2), (0, 3)].map(|(tree, owner)| {
        format!(
            "{}/test-dir.0-0/mdtest_tree.{tree}.0/file.mdtest.{owner}.0",
            place.path().display()
        )
    });
    assert_eq!(paths, expected);
}

#[test]
fn several_paths_are_dealt_out_to_the_tasks() {
    let place = in_memory();
    fswhy("mdtest -C -F -n 1 -u --workers 3 -d a@b").current_dir(&place).run().exits(0);
    let files: Vec<_> = tree(place.path()).into_iter().filter(|it| it.contains("file.")).collect();
    let expected = [("a", 0), ("a", 2), ("b", 1)].map(|(path, task)| {
        format!("{path}/test-dir.0-0/mdtest_tree.{task}.0/file.mdtest.{task}.0")
    });
    assert_eq!(files, expected);
}

#[test]
fn the_io500_lines_find_each_others_trees() {
    needs!(root);
    let easy = "-n 1000000 -u -L -F -P -G -1234 -N 1";
    let hard = "-n 1000000 -t -w 3901 -e 3901 -P -G=-1234 -N 1 -F";
    for (line, later) in [(easy, &["-T", "-r"][..]), (hard, &["-T", "-E -X", "-r"])] {
        let (mock, results) = (Mock::new(), in_memory());
        let run = |step: &str| {
            let words = format!(
                "{line} {step} -x wall --saveRankPerformanceDetails=ranks.csv -a POSIX \
                 --dataPacketType=timestamp --workers 2 --json run.json"
            );
            mdtest(&words, &mock.path().join("data")).current_dir(&results).run().exits(0)
        };
        let saved = |name| fs::read_to_string(results.path().join(name)).unwrap();
        mock.hook(|request| match request.op {
            Op::Create => Answer::Delay(Duration::from_millis(10)),
            _ => Answer::Proceed,
        });
        assert!(run("-C -Y -W 1").stdout.contains("Continue stonewall hit min: "));
        let each: u64 = saved("wall").parse().unwrap();
        assert_eq!(mock.count(Op::Create), 2 * each);
        for step in later {
            run(step);
            let document: serde_json::Value = serde_json::from_str(&saved("run.json")).unwrap();
            assert_eq!(document["measurements"][0]["ops"], 2 * each, "{step}");
            assert_eq!(document["measurements"][0]["params"]["files"], 2 * each, "{step}");
            assert!(saved("ranks.csv").contains(&format!("\n1,{each},")));
        }
        assert_eq!(tree(mock.path()), ["data"]);
    }
}

#[test]
fn wrong_data_fails_the_run() {
    let place = in_memory();
    mdtest("-F -C -n 3 -w 5000 -G 7", place.path()).run().exits(0);
    mdtest("-F -E -X -n 3 -e 4100 -G 7", place.path()).run().exits(0);
    mdtest("-F -E -X -n 3 -e 4100 -G 8", place.path()).run().exits(1).says("wrong data");
    let file =
        |number| place.path().join(format!("test-dir.0-0/mdtest_tree.0/file.mdtest.0.{number}"));
    fs::copy(file(0), file(2)).unwrap();
    mdtest("-F -E -X -n 3 -e 5000 -G 7", place.path())
        .run()
        .exits(1)
        .says("file.mdtest.0.2: wrong data");
}

#[test]
fn the_rate_is_all_work_over_the_time_to_the_last_finish() {
    needs!(root);
    let mock = Mock::with(Settings::uncached());
    mock.hook(|request| match request.op {
        Op::Create if request.name.to_string_lossy().starts_with("file.mdtest.1.") => {
            Answer::Delay(Duration::from_millis(40))
        }
        _ => Answer::Proceed,
    });
    let ran = mdtest("-F -u -n 25 --workers 2", mock.path()).run().exits(0);
    let row = ran.stdout.lines().find(|line| line.contains("File creation")).unwrap();
    let rate: f64 = row.split_whitespace().nth(4).unwrap().parse().unwrap();
    assert!((5.0..=50.0).contains(&rate), "{row}");
}

#[test]
fn commands_run_around_each_phase_and_only_the_later_is_timed() {
    let place = in_memory();
    let mut command = mdtest("-F -C -T -n 1 --json -", &place.path().join("out"));
    command.args(["--run-cmd-before-phase", "echo before >> log"]).current_dir(&place);
    command.args(["--run-cmd-after-phase", "echo after >> log; sleep 0.2"]);
    let document = command.run().exits(0).json();
    assert_eq!(fs::read_to_string(place.path().join("log")).unwrap(), "before\nafter\n".repeat(2));
    assert!(phase(&document, "file-stat")["seconds"].as_f64().unwrap() >= 0.2);
}

#[test]
fn a_flush_is_of_the_one_filesystem() {
    needs!("strace");
    let place = in_memory();
    let log = traced("sync,syncfs", &mdtest("-F -n 2 -Y", place.path()));
    assert_eq!((log.matches("syncfs(").count(), log.matches(" sync(").count()), (4, 0));
}
