//! A run ends when it should, and keeps what it saw, whatever hangs.

use std::time::Duration;

use rustix::process::Signal;

use crate::running::{Running, blamed, hang, longest_stall, number, probe, until_it_has_probed};
use crate::support::mock::Mock;
use crate::support::{Run, fswhy, needs, wait_until};

#[test]
fn ctrl_c_ends_it_while_a_probe_hangs() {
    needs!(root);
    let mock = Mock::new();
    let mut watch = Running::start("", &[mock.path()]);
    until_it_has_probed(&mock);
    hang(&mock);
    watch.until_it_says("stall began");
    watch.signal(Signal::INT);
    assert!(watch.exits(130) < Duration::from_secs(8));
    assert_eq!(longest_stall(&watch.result())["unfinished"], true);
    let screen = watch.text("screen");
    assert!(screen.contains("[stalls]") && screen.contains("`fswhy clean`"), "{screen}");
    mock.recover();
    wait_until("it is clean", || {
        fswhy("clean").arg(mock.path()).run();
        mock.inodes_in_use() == 0
    });
}

#[test]
fn a_mount_that_hangs_from_the_start_ends_with_the_duration_and_fails_the_gate() {
    needs!(root);
    let (dead, sound) = (Mock::new(), Mock::new());
    hang(&dead);
    let mut watch =
        Running::start("--duration 2500ms --fail-on slow", &[dead.path(), sound.path()]);
    assert!(watch.exits(3) < Duration::from_secs(12));
    let document = watch.result();
    assert!(blamed(&document)[0]["summary"].as_str().unwrap().contains("silent server"));
    assert!(number(&probe(&document, 1, "read")["answered"]) >= 5.0);
    assert_eq!(sound.inodes_in_use(), 0);
}

#[test]
fn a_killed_run_has_saved_its_stall() {
    needs!(root);
    let mock = Mock::new();
    let watch = Running::start("--prometheus metrics", &[mock.path()]);
    until_it_has_probed(&mock);
    hang(&mock);
    wait_until("it is saved", || watch.text("metrics").contains("cause=\"silent-server\""));
    wait_until("it is saved", || watch.text("result.json").contains("silent-server"));
    watch.signal(Signal::KILL);
    assert_eq!(watch.result()["status"], "partial");
    let screen = fswhy("report").arg(watch.file("result.json")).run().exits(0).stdout;
    assert!(screen.contains("[stalls]"), "{screen}");
}

#[test]
fn an_output_on_the_mount_that_hangs_stops_no_clock() {
    needs!(root);
    let (mock, sound) = (Mock::new(), Mock::new());
    let page = mock.path().join("page.html");
    let mut watch =
        Running::start(&format!("--html {}", page.display()), &[mock.path(), sound.path()]);
    until_it_has_probed(&mock);
    hang(&mock);
    watch.until_it_says("stall began");
    (0..3).for_each(|_| until_it_has_probed(&sound));
    mock.recover();
    watch.until_it_says("stall ended");
    watch.interrupted();
    assert!(std::fs::read_to_string(page).unwrap().contains("silent server"));
}
