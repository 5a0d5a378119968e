//! Four ranks, of which one goes wrong.

use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::mock::{Answer, Mock, Op};
use crate::support::{FSWHY, Ran, Run, needs, wait_until};
use crate::{entries, mpirun, ranks};

/// A run that would last for hours.
struct Job {
    mock: Mock,
    results: tempfile::TempDir,
    launcher: Child,
    /// The process of the rank that is to go wrong.
    victim: Pid,
}

impl Job {
    /// From its tenth file on, the creates of `rank` get `answer`.
    fn start(rank: u32, answer: Answer) -> Self {
        let (mock, thread) = (Mock::new(), Arc::new(AtomicU32::new(0)));
        let (seen, stem, mut count) = (thread.clone(), format!("file.mdtest.{rank}."), 0);
        mock.hook(move |request| {
            let is_theirs = request.name.to_string_lossy().starts_with(&stem);
            count += u32::from(request.op == Op::Create && is_theirs);
            match request.op {
                Op::Create if is_theirs && count >= 10 => answer,
                Op::Create => {
                    if is_theirs && count == 1 {
                        let process = procfs::process::Process::new(request.thread as i32);
                        seen.store(process.unwrap().status().unwrap().tgid as u32, Relaxed);
                    }
                    SLOW
                }
                _ => Answer::Proceed,
            }
        });
        let results = tempfile::tempdir().unwrap();
        let mut command =
            ranks("mdtest -F -u -n 1m --stuck-after 4s --json run.json -d", mock.path());
        command.current_dir(&results).stdout(Stdio::piped()).stderr(Stdio::piped());
        let launcher = command.spawn().unwrap();
        wait_until("the rank makes files", || thread.load(Relaxed) > 0);
        Self {
            mock,
            results,
            launcher,
            victim: Pid::from_raw(thread.load(Relaxed) as i32).unwrap(),
        }
    }

    fn signal(self, signal: Signal) -> Self {
        kill_process(self.victim, signal).unwrap();
        self
    }

    /// What it said once, rank 0's document, and the inodes left.
    fn fails_saying(self, words: &str) -> (Option<Value>, u64) {
        let ran = Ran::from(self.launcher.wait_with_output().unwrap());
        assert!(!matches!(ran.code, Some(0 | 124)), "{ran:?}");
        assert_eq!(ran.stderr.matches(words).count(), 1, "{}", ran.stderr);
        let saved = std::fs::read(self.results.path().join("run.json")).ok();
        (saved.map(|it| serde_json::from_slice(&it).unwrap()), self.mock.inodes_in_use())
    }
}

const SLOW: Answer = Answer::Delay(Duration::from_millis(100));

#[test]
fn an_error_on_one_rank_stops_all_at_once() {
    needs!(root);
    let (document, left) =
        Job::start(2, Answer::Fail(libc::EIO)).fails_saying("(os error 5) (rank 2 on ");
    assert_eq!((&document.unwrap()["status"], left), (&"failed".into(), 0));
}

#[test]
fn a_signal_to_one_rank_stops_all() {
    needs!(root);
    let (document, left) =
        Job::start(3, SLOW).signal(Signal::TERM).fails_saying("interrupted by SIGTERM");
    assert_eq!((&document.unwrap()["status"], left), (&"partial".into(), 0));
}

#[test]
fn a_killed_rank_is_named() {
    needs!(root);
    let (document, left) =
        Job::start(1, SLOW).signal(Signal::KILL).fails_saying("has not answered");
    assert!(document.unwrap()["error"].as_str().unwrap().starts_with("rank 1 on "));
    assert_eq!(left, 0);
}

#[test]
fn a_stopped_rank_is_named() {
    needs!(root);
    let (document, left) =
        Job::start(2, SLOW).signal(Signal::STOP).fails_saying("has not answered");
    assert!(document.unwrap()["error"].as_str().unwrap().starts_with("rank 2 on "));
    assert_eq!(left, 0);
}

#[test]
fn a_stopped_leader_is_named_by_the_next() {
    needs!(root);
    let job = Job::start(0, SLOW).signal(Signal::STOP);
    let ran = Ran::from(job.launcher.wait_with_output().unwrap());
    ran.exits(1).says("fswhy: rank 0 on ").says("has not answered for 4");
}

#[test]
fn a_rank_on_a_hung_mount_names_its_call() {
    needs!(root);
    let job = Job::start(2, Answer::Stall);
    wait_until("the document is saved", || job.results.path().join("run.json").exists());
    job.mock.recover();
    let (document, _) = job.fails_saying("has not returned");
    assert_eq!(document.unwrap()["status"], "partial");
}

#[test]
fn wrong_usage_is_said_once() {
    let place = tempfile::tempdir().unwrap();
    for (words, said) in [
        ("bench meta --frobnicate", "unexpected argument"),
        ("bench meta --json /no/such/place", "cannot write --json"),
        ("mdtest -u -S -d", "does not go with"),
    ] {
        let ran = ranks(words, place.path()).run().exits(2);
        assert_eq!(ran.stderr.matches(said).count(), 1, "{}", ran.stderr);
    }
    let help = ranks("mdtest --help -d", place.path()).run().exits(0).stdout;
    assert_eq!(help.matches("Examples:").count(), 1);
}

#[test]
fn a_directory_that_is_not_shared_is_named() {
    let (here, there) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    for words in ["bench meta .", "mdtest -n 1 -d .", "mdtest -n 1"] {
        let mut command = mpirun();
        for (place, separator) in [(&here, Some(":")), (&there, None)] {
            command.args(["-n", "2", "--wdir"]).arg(place.path()).arg(FSWHY);
            command.args(words.split(' ')).args(separator);
        }
        let ran = command.run().exits(2).says("(rank 2 on ");
        assert_eq!(ran.stderr.matches("is not shared").count(), 1, "{}", ran.stderr);
        assert_eq!((entries(here.path()), entries(there.path())), (0, 0));
    }
}
