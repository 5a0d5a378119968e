//! Mounts that freeze, and what must not be taken for that.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use fswhy::results::{Document, Finding, Severity};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use crate::support::mock::{Answer, Mock, Op, Settings};
use crate::support::{Run, fswhy, needs, wait_until};
use crate::verdicts::{Verdicts, elements, millis, run};

const FREEZE: Duration = Duration::from_millis(1500);
const FLUSHES: &str = "bench flushes --batch 1 --writes 40";

/// Holds back the `nth` request of one kind.
fn freezing(op: Op, nth: u64) -> Mock {
    let (mock, mut seen) = (Mock::with(Settings { direct_io: true, ..Settings::uncached() }), 0);
    mock.hook(move |request| {
        seen += u64::from(request.op == op);
        if request.op == op && seen == nth { Answer::Delay(FREEZE) } else { Answer::Proceed }
    });
    mock
}

fn blamed(document: &Document) -> Option<&Finding> {
    document
        .findings
        .iter()
        .find(|it| it.id == "stalls" && it.summary.starts_with("The filesystem"))
}

/// The planted stall comes first, and names its call.
#[track_caller]
fn assert_stalled_in<'v>(verdicts: &'v Verdicts, call: &str) -> &'v Value {
    let first = &verdicts.document.findings[0];
    assert_eq!((&*first.id, first.severity), ("stalls", Severity::Slow));
    assert!(first.summary.contains(call), "{}", first.summary);
    let samples =
        elements(&verdicts.json["measurements"]).iter().flat_map(|it| elements(&it["samples"]));
    let all =
        samples.flat_map(|it| elements(&it["stalls"])).chain(elements(&verdicts.json["stalls"]));
    let seconds = |stall: &Value| stall["seconds"].as_f64().unwrap();
    let stall = all.max_by(|a, b| seconds(a).total_cmp(&seconds(b))).unwrap();
    assert!((1.2..4.0).contains(&seconds(stall)), "{stall:?}");
    assert!(first.summary.contains(&stall["began"].as_str().unwrap()[11..19]));
    stall
}

#[test]
fn one_frozen_call_in_one_repeat_is_found_with_its_local_time() {
    needs!(root);
    let (mock, before) = (freezing(Op::Fsync, 60), jiff::Timestamp::now());
    let mut command = fswhy(FLUSHES);
    let verdicts =
        crate::verdicts::of(command.arg("--repeat=3").arg(mock.path()).env("TZ", "XXX-5"));
    let began = assert_stalled_in(&verdicts, "fsync")["began"].as_str().unwrap();
    assert!(began.ends_with("+05:00"));
    assert!((before..jiff::Timestamp::now() - FREEZE).contains(&began.parse().unwrap()));
    assert!(
        verdicts.document.findings[0].evidence.iter().any(|it| it.text.contains("repeat 2 of 3"))
    );
}

#[test]
fn a_stalled_run_is_not_called_healthy() {
    needs!(root);
    let mock = freezing(Op::Fsync, 20);
    let screen = fswhy("check --budget 4s --repeat 1").arg(mock.path()).run().exits(0).stdout;
    assert!(screen.contains("[stalls]") && !screen.contains("Healthy"), "{screen}");
}

#[test]
fn batches_and_worker_processes_are_seen() {
    needs!(root);
    let words = "bench flushes --batch 8 --writes 80 --repeat 1 --workers 2 --processes";
    assert_stalled_in(&run(words, freezing(Op::Write, 50).path()), "write");
}

#[test]
fn setting_up_and_cleaning_up_are_seen() {
    needs!(root);
    for (op, call, during) in [(Op::Fsync, "fsync", "setting up"), (Op::Rmdir, "unlinkat", "")] {
        let verdicts = run(&format!("{FLUSHES} --repeat 1"), freezing(op, 1).path());
        assert!(assert_stalled_in(&verdicts, call)["during"].as_str().unwrap().contains(during));
    }
}

#[test]
fn the_front_ends_and_the_walkers_see_it() {
    needs!(root);
    assert_stalled_in(&run("mdtest -n 50 -F -d", freezing(Op::Create, 30).path()), "open");
    for words in ["inspect", "scan --summary"] {
        let mock = freezing(Op::Opendir, 6);
        (0..10).for_each(|index| mock.add_files(format!("d{index}"), 3, 0));
        assert_stalled_in(&run(words, mock.path()), "openat");
    }
}

#[test]
fn brief_stalls_count_where_they_recur() {
    needs!(root);
    let with = |period: u64| {
        let (mock, mut seen) = (Mock::new(), 0);
        mock.hook(move |request| {
            seen += u64::from(request.op == Op::Fsync);
            let is_held = request.op == Op::Fsync && seen % period == 0;
            if is_held { Answer::Delay(millis(250)) } else { Answer::Proceed }
        });
        run(&format!("{FLUSHES} --repeat 1"), mock.path())
    };
    // One flush in five is also a slow tail.
    assert!(with(5).first_among("stalls", &["slow-flush"]).summary.contains(" times"));
    assert_eq!(blamed(&with(30).document), None);
}

#[test]
fn a_steadily_slow_call_is_no_stall() {
    needs!(root);
    let mock = Mock::new();
    mock.hook(|it| if it.op == Op::Fsync { Answer::Delay(millis(600)) } else { Answer::Proceed });
    let verdicts = run("bench flushes --batch 1 --writes 10 --repeat 1", mock.path());
    assert_eq!(blamed(&verdicts.document), None);
    verdicts.first_is("slow-flush");
}

#[test]
fn a_mount_where_every_call_is_long_has_no_stalls() {
    needs!(root);
    let mock = Mock::with(Settings::cached_for(Duration::from_secs(60)));
    mock.add_files("d", 1, 0);
    mock.latency(millis(600));
    assert_eq!(blamed(&run("scan --summary", mock.path()).document), None);
}

#[test]
fn one_large_flush_is_no_stall() {
    needs!(root);
    let mock = Mock::with(Settings { discard_data: true, ..Settings::default() });
    let mut unflushed = false;
    mock.hook(move |request| match request.op {
        Op::Fsync if std::mem::take(&mut unflushed) => Answer::Delay(millis(1000)),
        op => {
            unflushed |= op == Op::Write;
            Answer::Proceed
        }
    });
    let verdicts = run("bench data --size 16m --phases write --repeat 1", mock.path());
    assert!(verdicts.samples("data/")[0]["flush_seconds"].as_f64() >= Some(1.0));
    assert_eq!(blamed(&verdicts.document), None);
}

#[test]
fn a_stopped_run_is_not_blamed_on_the_mount() {
    needs!(root);
    let mock = Mock::new();
    mock.hook(|it| if it.op == Op::Fsync { Answer::Delay(millis(2)) } else { Answer::Proceed });
    let mut command = fswhy("bench flushes --batch 1 --writes 500 --repeat 1 --json -");
    let child = command.arg(mock.path()).process_group(0).stdout(Stdio::piped()).spawn().unwrap();
    wait_until("the phase has begun", || mock.count(Op::Fsync) > 10);
    kill_process_group(Pid::from_child(&child), Signal::STOP).unwrap();
    std::thread::sleep(FREEZE);
    kill_process_group(Pid::from_child(&child), Signal::CONT).unwrap();
    let document = Document::from_json(&child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(blamed(&document), None);
    let note = document.findings.iter().find(|it| it.id == "stalls").unwrap();
    assert!(note.severity == Severity::Note && note.summary.contains("stood still"));
}
