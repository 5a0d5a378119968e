//! A watch goes on when its mount comes back, or its files are taken from it.

use std::fs;
use std::process::Command;

use crate::running::{Running, items};
use crate::support::mounts::Mounts;
use crate::support::{FSWHY, needs, wait_until};

#[test]
fn a_stall_after_the_daemon_was_restarted_is_seen() {
    needs!(root);
    needs!("sshfs");
    let mounts = Mounts::new();
    let (source, point) = (mounts.directory(), mounts.directory());
    let script = r#"
        serve() { "$1" sshfs "$2" "$3" --serve & until mountpoint -q "$3"; do sleep 0.05; done; }
        until_it_says() { until grep -q "$1" screen; do sleep 0.05; done; }
        serve "$@"; server=$!
        env -C "$3" "$0" watch . --interval 100ms --json "$PWD/result.json" & watch=$!
        until ls "$2"/.fswhy*/*/write; do sleep 0.05; done 2>&-; sleep 0.5
        kill -9 $server; until_it_says 'not connected'
        umount -l "$3"; sleep 0.5; ls -A "$3" >under
        serve "$@"; server=$!
        until_it_says anew; sleep 1
        kill -STOP $server; until_it_says 'stall began'; kill -CONT $server
        until_it_says 'stall ended'; kill $watch; wait $watch; status=$?
        umount "$3"; exit $status"#;
    let launcher = concat!(env!("CARGO_MANIFEST_DIR"), "/rig/fuse");
    let mut shell = Command::new("bash");
    let mut watch =
        Running::of(shell.args(["-c", script, FSWHY, launcher]).args([&source, &point]));
    watch.exits(143);
    assert_eq!(watch.result()["stalls"][0]["cause"], "silent-server");
    assert_eq!(watch.text("screen").matches("anew").count(), 2, "{}", watch.text("screen"));
    assert_eq!(watch.text("under"), "");
    assert_eq!(fs::read_dir(&source).unwrap().count(), 0);
}

#[test]
fn deleted_files_are_made_again_and_nothing_is_said_to_be_left() {
    let directory = tempfile::tempdir().unwrap();
    let entries = || Vec::from_iter(fs::read_dir(&directory).unwrap().map(|it| it.unwrap().path()));
    let has_written = || {
        let mut areas = entries().into_iter().flat_map(fs::read_dir).flatten().flatten();
        areas.any(|area| area.path().join("write").exists())
    };
    let mut watch = Running::start("", &[directory.path()]);
    wait_until("it has set up", has_written);
    std::thread::sleep(std::time::Duration::from_millis(600));
    let first = entries().remove(0);
    wait_until("its files are gone", || fs::remove_dir_all(&first).is_ok() || !first.exists());
    watch.until_it_says("anew");
    wait_until("it has set up again", has_written);
    let document = watch.interrupted();
    assert!(items(&document["warnings"]).iter().all(|it| it["id"] != "left-behind"));
    assert!(entries().is_empty() && !watch.text("screen").contains("NOT all removed"));
}

#[test]
fn a_directory_that_is_replaced_is_not_called_healthy_unread() {
    let top = tempfile::tempdir().unwrap();
    let directory = top.path().join("release");
    let make = || {
        fs::create_dir(&directory).unwrap();
        fs::write(directory.join("file"), vec![1; 1 << 20]).unwrap();
    };
    make();
    let mut watch = Running::start("--read-only", &[&directory]);
    wait_until("it holds the directory", || {
        let holders = Command::new("sh").args(["-c", "ls -l /proc/*/fd"]).output().unwrap();
        String::from_utf8_lossy(&holders.stdout).contains(directory.to_str().unwrap())
    });
    std::thread::sleep(std::time::Duration::from_millis(500));
    fs::remove_dir_all(&directory).unwrap();
    make();
    watch.until_it_says("anew");
    assert_eq!(watch.interrupted()["findings"][0]["severity"], "warning");
}
