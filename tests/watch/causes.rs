//! Stalls that can be planted without touching the kernel.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::running::{
    Running, blamed, hang, items, longest_stall, number, probe, until_it_has_probed,
};
use crate::support::mock::{Answer, Mock, Op};
use crate::support::mounts::lab_lock;
use crate::support::steady::{timing, unless_disturbed};
use crate::support::{FSWHY, fswhy, needs};

#[test]
fn a_stall_is_printed_while_it_lasts_and_holds_up_nothing_else() {
    needs!(root);
    let (silent, sound) = (Mock::new(), Mock::new());
    let mut watch = Running::start("", &[silent.path(), sound.path()]);
    until_it_has_probed(&silent);
    let (began, clock) = (Instant::now(), jiff::Timestamp::now());
    hang(&silent);
    watch.until_it_says(&format!("{}: stall began", silent.path().display()));
    until_it_has_probed(&sound);
    silent.recover();
    let held = began.elapsed().as_secs_f64();
    watch.until_it_says("stall ended after");
    until_it_has_probed(&silent);

    let document = watch.interrupted();
    let ([finding], stall) = (blamed(&document).try_into().unwrap(), longest_stall(&document));
    assert_eq!(finding["target"], silent.path().to_str().unwrap());
    assert!(finding["summary"].as_str().unwrap().contains("once"), "{finding}");
    assert!((number(&stall["seconds"]) - held).abs() < 0.4, "{held}: {stall}");
    let stated: jiff::Timestamp = stall["began"].as_str().unwrap().parse().unwrap();
    assert!(stated.duration_since(clock).as_secs_f64().abs() < 0.4, "{clock}: {stall}");
    assert_eq!(stall["cause"], "silent-server");
    let moment = &stall["moment"];
    assert!(moment["wchan"].is_string() && moment["dirty_bytes"].is_u64(), "{moment}");
    assert!(
        watch.text("screen").contains(&format!(" in {}: silent", stall["call"].as_str().unwrap()))
    );
    assert!(probe(&document, 1, "write")["answered"].is_u64());
}

#[test]
fn the_period_is_found() {
    needs!(root);
    unless_disturbed(|| {
        let (mock, mut first) = (Mock::new(), None);
        let mut watch =
            Running::start("--threshold 200ms --duration 4700ms --fail-on slow", &[mock.path()]);
        until_it_has_probed(&mock);
        mock.hook(move |it| {
            let phase = first.get_or_insert_with(Instant::now).elapsed().as_secs_f64() % 1.2;
            match it.op == Op::Fsync && phase < 0.5 {
                true => Answer::Delay(Duration::from_secs_f64(0.5 - phase)),
                false => Answer::Proceed,
            }
        });
        watch.exits(3);
        let document = watch.result();
        let stalls = &document["watch"]["directories"][0]["stalls"][0];
        timing!(
            stalls["period_seconds"].as_f64().is_some_and(|it| (it - 1.2).abs() < 0.05),
            "{stalls}"
        );
        assert_eq!(stalls["longest"]["call"], "fsync");
        assert!(blamed(&document)[0]["summary"].as_str().unwrap().contains(", every 1."));
    });
}

#[test]
fn a_stopped_run_is_not_blamed_on_the_mount() {
    needs!(root);
    stop_and_continue(Running::signal);
    stop_and_continue(Running::signal_first_process);
}

fn stop_and_continue(send: fn(&Running, Signal)) {
    let mock = Mock::new();
    // So that the stop falls in a probe.
    mock.latency(Duration::from_millis(20));
    let mut watch = Running::start("", &[mock.path()]);
    until_it_has_probed(&mock);
    send(&watch, Signal::STOP);
    sleep(Duration::from_millis(1500));
    send(&watch, Signal::CONT);
    watch.until_it_says("paused machine");
    let document = watch.interrupted();
    let stall = longest_stall(&document);
    assert!(
        stall["cause"] == "paused-machine" && stall["moment"]["was_stopped"] == true,
        "{stall}"
    );
    assert!(blamed(&document).is_empty() && document["findings"][0]["severity"] == "note");
}

/// Runs `script` in a lab's ext4, with `watch` started on it.
fn in_a_lab(flags: &str, script: &str) -> Running {
    let script = format!(r#"{FSWHY} watch "$1" --interval 200ms --json result.json & {script}"#);
    let mut lab = fswhy(&format!("lab --fs ext4 --size 512m {flags} -- bash -c"));
    Running::of(lab.args([&script, "bash", "{}"]))
}

const UNTIL_IT_ENDS: &str = "until grep -q 'stall ended' screen; do sleep 0.1; done; kill $!; wait";

#[test]
fn a_disk_that_stands_still_is_named() {
    needs!(root);
    let _turn = lab_lock();
    let mut lab = in_a_lab("--stall 1500ms --stall-every 3s", UNTIL_IT_ENDS);
    lab.exits(0);
    let document = lab.result();
    let stall = longest_stall(&document);
    assert_eq!(stall["cause"], "stalled-disk", "{stall}");
    assert!(number(&stall["moment"]["device"]["most_in_flight"]) >= 1.0);
}

#[test]
fn a_writer_is_named_with_its_writeback() {
    needs!(root);
    let _turn = lab_lock();
    let script = format!(
        r#"until [ -e result.json ]; do sleep 0.1; done
        dd if=/dev/zero of="$1/big" bs=1M count=60 conv=fsync; {UNTIL_IT_ENDS}"#
    );
    let mut lab = in_a_lab("--bandwidth 20M", &script);
    lab.exits(0);
    let document = lab.result();
    let stall = longest_stall(&document);
    assert_eq!(stall["cause"], "writeback", "{stall}");
    let writer = &items(&stall["moment"]["processes"])[0];
    assert!(writer["program"] == "dd" && number(&writer["written_bytes"]) >= 60e6, "{stall}");
    assert!(blamed(&document)[0]["summary"].as_str().unwrap().contains("dd (pid "));
}
