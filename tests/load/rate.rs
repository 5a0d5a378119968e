//! `--rate`: a fixed timetable, which a stall cannot hide from.

use std::process::Stdio;
use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::mock::{Answer, Op, models};
use crate::support::steady::{timing, unless_disturbed};
use crate::support::{Ran, needs, wait_until};
use crate::*;

/// The `nth` read, and any that come meanwhile, wait until 600 ms after it.
fn freezing_at(nth: u64) -> Mock {
    let (mock, mut reads, mut thaw) = (uncached_mock(), 0, Instant::now());
    mock.hook(move |request| {
        reads += u64::from(request.op == Op::Read);
        if request.op == Op::Read && reads == nth {
            thaw = Instant::now() + millis(600);
        }
        Answer::Delay(thaw.saturating_duration_since(Instant::now()))
    });
    mock
}

#[test]
fn the_rate_is_over_all_workers_and_the_whole_duration() {
    needs!(root);
    unless_disturbed(|| {
        let mock = uncached_mock();
        let words = "--rate 20 --duration 500ms --workers 12 --queue-depth 2 --read-percent 100";
        let document = document(&mut load(words, mock.path()));
        let rate = phase(&document, "read")["ops_per_second"].as_f64().unwrap();
        assert!(rate <= 20.0 && ops(&document, "read") == 10, "{rate}");
        timing!(rate > 17.0, "{rate}");
    });
}

#[test]
fn a_stall_shows_in_every_request_that_it_held_up() {
    needs!(root);
    // The second stall outlasts the duration, and the last is in one repeat of three.
    for (nth, words) in [
        (20, "--duration 1s"),
        (150, "--duration 1s --queue-depth 2"),
        (20, "--duration 500ms --repeat 3"),
    ] {
        unless_disturbed(|| {
            let mock = freezing_at(nth);
            let words = format!("{words} --rate 200 --read-percent 100");
            let document = document(&mut load(&words, mock.path()));
            let read = phase(&document, "read");
            let buckets = elements(&read["samples"][0]["histogram"]["buckets"]).iter();
            let late = buckets.filter(|it| it[0].as_u64() > Some(100_000_000));
            let late: u64 = late.map(|it| it[1].as_u64().unwrap()).sum();
            timing!(late >= 45 && latency_ms(read, "p99") > 500.0, "{words}: {late}");
        });
    }
}

#[test]
fn a_rate_that_cannot_be_kept_is_said_to_be_and_the_run_ends() {
    needs!(root);
    let mock = uncached_mock();
    mock.hook(models::slow(&[Op::Read], millis(5)));
    let words = "--rate 10k --read-percent 100";
    let document = document(&mut load(words, mock.path()));
    let unsent = phase(&document, "read")["samples"][0]["details"]["unsent"].as_f64().unwrap();
    assert_eq!(unsent as u64 + ops(&document, "read"), 3000);
    assert!(unsent > 2500.0);
    assert!(unwrapped(&load(words, mock.path()).run().exits(0).stdout).contains("not kept up"));
}

#[test]
fn an_interrupted_load_keeps_its_figures() {
    needs!(root);
    let mock = uncached_mock();
    let mut command = load("--rate 100 --read-percent 100 --duration 1h --json -", mock.path());
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("it has read for a while", || mock.count(Op::Read) >= 10);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let document = Ran::from(child.wait_with_output().unwrap()).exits(130).json();
    assert_eq!(document["status"], "partial");
    assert_eq!((ops(&document, "read"), mock.inodes_in_use()), (mock.count(Op::Read), 0));
}
