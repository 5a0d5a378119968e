//! The probes pass every cache, are gentle, and raise nothing on a healthy mount.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::running::{Running, blamed, items, number, probe, until_it_has_probed};
use crate::support::mock::{Answer, Mock, Op, Settings};
use crate::support::mounts::Mounts;
use crate::support::{OrdinaryUser, Run, fswhy, needs, wait_until};

const BRIEFLY: &str = "watch --interval 50ms --duration 1s --json -";

fn briefly(flags: &str, directory: &Path) -> Value {
    fswhy(&format!("{BRIEFLY} {flags}")).arg(directory).run().exits(0).json()
}

fn caching_all_it_can() -> Mock {
    let hour = Duration::from_secs(3600);
    Mock::with(Settings { negative_timeout: hour, keep_cache: true, ..Settings::cached_for(hour) })
}

#[track_caller]
fn assert_each_was_sent(mock: &Mock, document: &Value, name: &str, op: Op) {
    let made = number(&probe(document, 0, name)["answered"]) as u64;
    assert!((3..=21).contains(&made), "{made} {name}s");
    assert!((made..made + 15).contains(&mock.count(op)), "{made} {name}s: {:?}", mock.counts());
}

#[test]
fn each_probe_reaches_a_fuse_server_with_or_without_direct_io() {
    needs!(root);
    for refuses_direct in [false, true] {
        let mock = caching_all_it_can();
        mock.hook(move |it| match refuses_direct && it.is_direct() {
            true => Answer::Fail(libc::EINVAL),
            false => Answer::Proceed,
        });
        let document = briefly("--fail-on warning", mock.path());
        for (name, op) in [("lookup", Op::Lookup), ("read", Op::Read), ("write", Op::Fsync)] {
            assert_each_was_sent(&mock, &document, name, op);
        }
        assert_eq!((blamed(&document).len(), mock.inodes_in_use()), (0, 0));
    }
}

#[test]
fn lookups_and_reads_reach_a_local_disk() {
    needs!(root);
    let disk = Mounts::new().disk("ext4").mount();
    let document = briefly("", disk.path());
    for figures in ["lookup", "read"].map(|name| probe(&document, 0, name)) {
        assert!(
            number(&figures["reached_disk"]) >= 0.8 * number(&figures["answered"]),
            "{figures}"
        );
    }
    assert_eq!(fs::read_dir(disk.path()).unwrap().count(), 1);
}

#[test]
fn read_only_asks_a_server_for_no_change_and_goes_on_when_its_file_goes() {
    needs!(root);
    let mock = caching_all_it_can();
    mock.add_files("a/b", 2, 100_000);
    let document = briefly("--read-only", mock.path());
    assert_each_was_sent(&mock, &document, "lookup", Op::Lookup);
    assert_each_was_sent(&mock, &document, "read", Op::Read);
    for op in [Op::Create, Op::Mkdir, Op::Write, Op::Setattr, Op::Fsync, Op::Unlink, Op::Rename] {
        assert_eq!(mock.count(op), 0, "{op:?}");
    }
    let mut watch = Running::start("--read-only", &[mock.path()]);
    until_it_has_probed(&mock);
    fs::remove_file(mock.path().join("a/b/f0")).unwrap();
    until_it_has_probed(&mock);
    assert_eq!(probe(&watch.interrupted(), 0, "read")["failed"], 0);
}

#[test]
fn read_only_leaves_even_access_times_alone() {
    needs!(root);
    let disk = Mounts::new().disk("ext4").mount_options("strictatime").mount();
    let file = disk.path().join("file");
    fs::write(&file, [7; 100_000]).unwrap();
    let times = || {
        let all = [&*file, disk.path()].map(|path| fs::metadata(path).unwrap());
        all.map(|it| (it.accessed().unwrap(), it.ctime(), it.ctime_nsec()))
    };
    let before = times();
    let document = briefly("--read-only", disk.path());
    let reads = probe(&document, 0, "read");
    assert!(number(&reads["answered"]) > 0.0 && reads["reached_disk"] == reads["answered"]);
    let user = OrdinaryUser::new();
    let document = user.fswhy(BRIEFLY).arg("--read-only").arg(disk.path()).run().exits(0).json();
    assert!(document["skipped"][0]["reason"].as_str().unwrap().contains("access time"));
    assert_eq!(times(), before);
}

#[test]
fn a_directory_that_takes_no_writes_is_only_read() {
    needs!(root);
    let mock = Mock::new();
    mock.add_file("file", 10);
    mock.hook(|it| if it.op == Op::Mkdir { Answer::Fail(libc::EROFS) } else { Answer::Proceed });
    let document = briefly("", mock.path());
    assert_eq!(document["warnings"][0]["id"], "read-only");
    assert!(probe(&document, 0, "write").is_null() && probe(&document, 0, "read").is_object());
}

#[test]
fn a_mount_that_is_always_slow_has_no_stalls() {
    needs!(root);
    let mock = Mock::new();
    let slow = Duration::from_millis(300);
    mock.hook(move |it| if it.op == Op::Fsync { Answer::Delay(slow) } else { Answer::Proceed });
    let mut watch = Running::start("--threshold 200ms", &[mock.path()]);
    wait_until("it has written", || mock.count(Op::Fsync) >= 6);
    let document = watch.interrupted();
    assert!(number(&probe(&document, 0, "write")["latency_ns"]["p50"]) >= 0.29e9);
    assert_eq!(blamed(&document), [] as [&Value; 0]);
}

#[test]
fn errors_are_counted_and_are_not_health() {
    needs!(root);
    let mock = Mock::new();
    let mut watch = Running::start("", &[mock.path()]);
    until_it_has_probed(&mock);
    mock.hook(|it| if it.op == Op::Fsync { Answer::Fail(libc::EIO) } else { Answer::Proceed });
    watch.until_it_says("fsync: Input/output error");
    let document = watch.interrupted();
    assert_eq!(blamed(&document)[0]["severity"], "warning");
    assert!(items(&document["cleared"]).iter().all(|it| it["what"] != "writes"));
}

#[test]
fn bad_input_is_refused_and_leaves_nothing() {
    let good = tempfile::tempdir().unwrap();
    let with = |words: &str| -> Command {
        let mut command = fswhy(&format!("watch . {words}"));
        command.current_dir(&good);
        command
    };
    for (words, cause) in [
        ("missing", "does not exist"),
        ("/dev/null", "not a directory"),
        ("/proc", "stores no files"),
        ("./", "named twice"),
        ("--interval 1ms", "shortest --interval"),
        ("--threshold 1ms", "lowest --threshold"),
        ("--duration 0", "more than zero"),
        ("--json missing/file", "cannot write"),
    ] {
        with(words).run().exits(2).says(cause);
        assert_eq!(fs::read_dir(&good).unwrap().count(), 0, "{words}");
    }
}
