//! A run that ends early keeps what it finished, and leaves the target as it was.

use std::time::Duration;

use rustix::process::Signal;

use crate::support::mock::{Answer, Mock, Op, Settings};
use crate::support::mounts::Mounts;
use crate::support::{needs, wait_until};
use crate::*;

/// A quick size, then one that would take many seconds.
const TWO_SIZES: &str = "meta --files 10,1M --duration 50s";

#[track_caller]
fn assert_kept_the_first_size(ran: &Ran, directory: &Path) {
    let document = ran.json();
    assert_eq!(document["status"], "partial");
    assert_eq!(phases(&document).len(), 6);
    assert!(measurements(&document).iter().all(|it| it["ops"] == 10));
    assert!(entries(directory).is_empty());
}

#[test]
fn a_signal_ends_the_run_in_good_order() {
    for (signal, flag) in
        [(Signal::INT, ""), (Signal::TERM, "--processes --workers 2"), (Signal::HUP, "")]
    {
        let directory = tempfile::tempdir().unwrap();
        let run = start(&mut bench(&format!("{TWO_SIZES} {flag}"), directory.path()));
        wait_for_files(directory.path(), 100);
        send(run.id(), signal);
        let ran = finish(run).exits(128 + signal.as_raw()).says("interrupted by SIG");
        assert_kept_the_first_size(&ran, directory.path());
    }
}

#[test]
fn a_dead_worker_hangs_nobody() {
    let directory = tempfile::tempdir().unwrap();
    let run = start(&mut bench(&format!("{TWO_SIZES} --processes --workers 2"), directory.path()));
    wait_for_files(directory.path(), 100);
    send(children(children(run.id())[0])[0], Signal::KILL);
    assert_kept_the_first_size(&finish(run).exits(1).says("died"), directory.path());
}

#[test]
fn workers_die_with_their_parent() {
    let directory = tempfile::tempdir().unwrap();
    let run = start(&mut bench(&format!("{TWO_SIZES} --processes --workers 2"), directory.path()));
    wait_for_files(directory.path(), 100);
    let workers = children(children(run.id())[0]);
    assert_eq!(workers.len(), 2);
    send(run.id(), Signal::KILL);
    finish(run);
    wait_until("the workers are gone", || !workers.iter().any(|worker| is_alive(*worker)));
}

#[test]
fn a_disk_that_fills_in_mid_run_keeps_earlier_phases() {
    needs!(root);
    let disk = Mounts::new().disk("ext4").size(32 << 20).mount();
    let ballast = disk.path().join("ballast");
    let mut command = bench("data --size 8m --phases read --repeat 2", disk.path());
    command
        .arg("--before-phase")
        .arg(format!("cat /dev/zero > {} 2>/dev/null; true", ballast.display()));
    let document = command.run().exits(1).json();
    assert_eq!(document["status"], "partial");
    assert_eq!(phase(&document, "write")["ops"], 8);
    assert_eq!(entries(disk.path()), ["ballast", "lost+found"]);
}

#[test]
fn no_space_with_space_free_names_the_limit() {
    needs!(root);
    let mock = Mock::new();
    let mut creates = 0;
    mock.hook(move |request| {
        creates += u32::from(request.op == Op::Create);
        if request.op == Op::Create && creates >= 5000 {
            Answer::Fail(libc::ENOSPC)
        } else {
            Answer::Proceed
        }
    });
    let ran = bench("meta --files 10,10k --workers 2", mock.path()).run().exits(1);
    assert_kept_the_first_size(&ran.says("create: No space left on device"), mock.path());
    assert_eq!(mock.inodes_in_use(), 0);
}

#[test]
fn a_file_size_limit_is_an_error_and_no_signal() {
    let directory = tempfile::tempdir().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", "ulimit -f 100; exec \"$0\" bench data --size 1m \"$1\"", support::FSWHY]);
    shell.arg(directory.path()).run().exits(1).says("ulimit -f");
    assert!(entries(directory.path()).is_empty());
}

#[test]
fn the_reserve_holds_while_a_phase_runs() {
    needs!(root);
    let mock = Mock::new();
    mock.latency(Duration::from_micros(200));
    mock.rewrite_space(|space| {
        if space.total_inodes - space.free_inodes > 100 {
            space.free_bytes = 1 << 20;
        }
    });
    assert_kept_the_first_size(
        &bench(TWO_SIZES, mock.path()).run().exits(1).says("reserve of space"),
        mock.path(),
    );
}

#[test]
fn space_that_never_comes_back_stops_the_repeats_and_is_reported() {
    needs!(root);
    let mock = Mock::with(Settings { discard_data: true, ..Settings::uncached() });
    mock.rewrite_space(|space| {
        space.total_bytes = 20 << 20;
        space.free_bytes =
            space.total_bytes.checked_sub(space.bytes_ever_written).expect("overfilled");
    });
    let document =
        bench("data --size 8m --phases write --repeat 5", mock.path()).run().exits(1).json();
    assert_eq!(phase(&document, "write")["samples"].as_array().unwrap().len(), 2);
    assert_eq!(document["warnings"][0]["id"], "space-not-returned");
    assert!(document["warnings"][0]["message"].as_str().unwrap().contains("16.0 MiB"));
}

#[test]
fn an_io_error_fails_the_run_wherever_it_shows() {
    needs!(root);
    for (op, call) in
        [(Op::Write, "write"), (Op::Fsync, "fsync"), (Op::Flush, "close"), (Op::Read, "read")]
    {
        let mock = Mock::with(Settings { direct_io: true, ..Settings::uncached() });
        mock.hook(move |request| match request.op == op && request.path().ends_with("blocks-1") {
            true => Answer::Fail(libc::EIO),
            false => Answer::Proceed,
        });
        let ran = bench("data --size 64k --block-size 4k --workers 2", mock.path()).run().exits(1);
        let document = ran.says(&format!("{call}: Input/output error")).json();
        assert_eq!(document["status"], "failed");
        assert_eq!(phases(&document).contains(&"write"), op == Op::Read);
        assert_eq!(mock.inodes_in_use(), 0);
    }
}

#[test]
fn the_watchdog_names_the_stuck_call_and_saves_the_rest() {
    needs!(root);
    // A delay outlasts even SIGKILL, as a request in a hung daemon's hands does.
    for (answer, flag) in
        [(Answer::Stall, "--processes"), (Answer::Delay(Duration::from_secs(600)), "")]
    {
        let mock = Mock::new();
        mock.hook(move |request| if request.op == Op::Rename { answer } else { Answer::Proceed });
        let words =
            format!("dirops --iterations 5 --workers 1 --layout shared --stuck-after 3s {flag}");
        let ran = bench(&words, mock.path()).run().exits(1).says("renameat").says("fswhy clean");
        assert_eq!(ran.json()["status"], "partial");
        assert_eq!(phases(&ran.json()), ["create-unlink"]);
    }
}

#[test]
fn a_mount_that_is_hung_from_the_start_is_given_up_on_too() {
    needs!(root);
    let mock = Mock::with(Settings::uncached());
    mock.hook(|_| Answer::Stall);
    fswhy("--stuck-after 1s").arg(mock.path()).run().exits(1).says("seems hung");
}

#[test]
fn slow_setting_up_is_no_hang() {
    needs!(root);
    let mock = Mock::new();
    mock.hook(crate::support::mock::models::slow(&[Op::Mkdir], Duration::from_millis(60)));
    measure("dirops --iterations 1 --workers 1 --layout sharded --stuck-after 2s", mock.path());
}

#[test]
fn a_count_that_is_cut_to_fit_says_so() {
    needs!(root);
    let mounts = Mounts::new();
    let document = measure("meta --files 1M --duration 20s", &mounts.tmpfs("nr_inodes=1000"));
    assert_eq!(document["warnings"][0]["id"], "cut-to-fit");
    assert!(number(&phase(&document, "create")["ops"]) < 1000.0);
}
