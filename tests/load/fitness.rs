//! `check --for`, and the ordinary verdict on flushes.

use std::fs;
use std::sync::{Arc, Mutex};

use crate::support::mock::{Answer, Op, models};
use crate::support::mounts::Mounts;
use crate::support::needs;
use crate::support::steady::{on_one_processor, timing, unless_disturbed};
use crate::*;

fn check(program: &str, budget: &str, directory: &Path) -> Command {
    let mut command = fswhy(&format!("check --for {program} --budget {budget} --repeat 1"));
    command.arg(directory);
    command
}

/// Flushes take `usual` ms, but one in `every` takes `slow`.
fn flushing(usual: u64, every: u64, slow: u64) -> Mock {
    let (mock, mut flushes) = (Mock::new(), 0);
    mock.hook(move |request| match request.op {
        Op::Fsync | Op::Fsyncdir => {
            flushes += 1;
            Answer::Delay(millis(if flushes % every == 0 { slow } else { usual }))
        }
        _ => Answer::Proceed,
    });
    mock
}

#[track_caller]
fn summary<'d>(document: &'d Value, id: &str) -> &'d str {
    let found = finding(document, id);
    timing!(found.is_some(), "no {id} in {}", document["findings"]);
    found.unwrap()["summary"].as_str().unwrap()
}

#[test]
fn steady_flushes_within_its_limit_are_fit_for_etcd() {
    needs!(root);
    on_one_processor(|| {
        let mock = flushing(1, 1, 1);
        let answer = document(&mut check("etcd", "2s", mock.path()));
        timing!(summary(&answer, "fitness").starts_with("Fit for etcd"));
        assert_eq!(answer["cleared"][0]["what"], "flushes, by etcd's limits");
    });
}

#[test]
fn a_tail_of_12_ms_is_unfit_for_etcd_and_slow() {
    needs!(root);
    on_one_processor(|| {
        let mock = flushing(1, 40, 12);
        let ran = check("etcd", "2s", mock.path()).args(["--fail-on", "slow"]).run().exits(3);
        assert!(unwrapped(&ran.stdout).contains("SLOW Not fit for etcd: fdatasync takes"));
        assert!(!ran.stdout.contains("OK"), "{}", ran.stdout);
        let ordinary = document(fswhy("check --budget 5s --repeat 1").arg(mock.path()));
        assert!(!ordinary["cleared"].to_string().contains("flushes"));
        timing!(summary(&ordinary, "slow-flush").contains("at p99"));
    });
}

#[test]
fn one_long_flush_is_not_left_out_as_a_stall() {
    needs!(root);
    unless_disturbed(|| {
        let mock = flushing(1, 500, 1100);
        let answer = document(&mut check("etcd", "3s", mock.path()));
        timing!(summary(&answer, "unfit").contains("one fdatasync took"));
    });
}

#[test]
fn what_keeps_nothing_safe_is_fit_for_nothing() {
    needs!(root);
    let mounts = Mounts::new();
    let (memory, ignoring) = (mounts.tmpfs("size=256m"), Mock::new());
    ignoring.hook(models::lacking(&[Op::Fsync, Op::Fsyncdir], libc::ENOSYS));
    let disk = mounts.disk("ext4").size(256 << 20).mount_options("nobarrier").mount();
    for (program, directory, cause) in [
        ("etcd", &*memory, "lives in memory"),
        ("postgres", &*memory, "lives in memory"),
        ("maildir", disk.path(), "nobarrier"),
        ("etcd", ignoring.path(), "too soon"),
    ] {
        unless_disturbed(|| {
            let answer = document(&mut check(program, "2s", directory));
            assert!(summary(&answer, "unfit").contains(cause), "{}", answer["findings"]);
            assert!(finding(&answer, "fitness").is_none() && answer["cleared"].is_null());
        });
    }
}

#[test]
fn a_delivery_is_two_flushes_and_a_rename_and_needs_them() {
    needs!(root);
    let (mock, calls) = (Mock::new(), Arc::<Mutex<Vec<_>>>::default());
    let seen = calls.clone();
    mock.hook(move |request| {
        let is_of_mail = request.path().iter().any(|name| name == "tmp" || name == "new");
        if is_of_mail && [Op::Create, Op::Fsync, Op::Rename, Op::Fsyncdir].contains(&request.op) {
            seen.lock().unwrap().push(request.op);
        }
        Answer::Delay(millis(if request.op == Op::Fsync { 20 } else { 0 }))
    });
    let answer = document(check("maildir", "3s", mock.path()).args(["--fail-on", "slow"]));
    assert!(summary(&answer, "fitness").contains("deliveries a second"));
    let (calls, count) = (calls.lock().unwrap(), ops(&answer, "deliver") as usize);
    assert_eq!(calls[..4 * count], [Op::Create, Op::Fsync, Op::Rename, Op::Fsyncdir].repeat(count));

    mock.hook(models::lacking(&[Op::Rename], libc::EOPNOTSUPP));
    assert!(
        summary(&document(&mut check("maildir", "2s", mock.path())), "unfit").contains("rename")
    );
    assert_eq!(mock.inodes_in_use(), 0);
}

#[test]
fn every_method_of_postgres_agrees_with_pg_test_fsync() {
    needs!(root);
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let peer = versions.map(|it| it.path().join("bin/pg_test_fsync")).find(|it| it.exists());
    needs!(peer.is_some() => "needs pg_test_fsync");
    unless_disturbed(|| {
        use std::io::{BufRead, BufReader};
        let mock = flushing(15, 1, 15);
        let answer = document(check("postgres", "4s", mock.path()).args(["--fail-on", "slow"]));
        assert!(summary(&answer, "fitness").contains("commits a second"));

        let mut command = Command::new(peer.as_ref().unwrap());
        command.args(["-s", "1"]).current_dir(mock.path()).env("LC_ALL", "C");
        let mut child = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let theirs: Vec<_> = lines.filter(|line| line.contains("ops/sec")).take(4).collect();
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(theirs.len(), 4);
        for line in theirs {
            let words: Vec<_> = line.split_whitespace().collect();
            let ours = phase(&answer, words[0])["ops_per_second"].as_f64().unwrap();
            let ratio = ours / words[1].parse::<f64>().unwrap();
            timing!((0.7..1.4).contains(&ratio), "{ours} against {line}");
        }
    });
}

#[test]
fn it_must_write_and_knows_its_programs() {
    let directory = tempfile::tempdir().unwrap();
    check("etcd", "2s", directory.path()).arg("--read-only").run().exits(2);
    check("mysql", "2s", directory.path()).run().exits(2).says("etcd, postgres, maildir");
    let caps = check("etcd", "2s", directory.path()).arg("--dry-run").run().exits(0).stdout;
    assert!(caps.contains("write at most  22.4 MiB"), "{caps}");
}
