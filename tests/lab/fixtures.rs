//! The test support does what other tests take for granted.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::support::mock::{Answer, Mock, Op, Settings, models};
use crate::support::mounts::Mounts;
use crate::support::{Run, needs, wait_until};

fn shell(directory: &Path, script: &str) -> String {
    Command::new("sh").args(["-ec", script]).current_dir(directory).run().exits(0).stdout
}

#[test]
fn the_mock_is_a_filesystem() {
    needs!(root);
    let mock =
        Mock::with(Settings { readdirplus: true, hashed_order: true, ..Settings::uncached() });
    let script = "mkdir -p a/b; seq 9999 > a/f; ln a/f g; ln -s g l; mv a/f a/b/h; chmod 640 g
        seq 9999 | cmp - l; truncate -s 4 g; cat a/b/h; stat -c '%a %h' g; ls; rm -r a g l; stat -fc %l .";
    assert_eq!(shell(mock.path(), script), "1\n2\n640 2\na\ng\nl\n255\n");
    assert_eq!(mock.inodes_in_use(), 0);
}

#[test]
fn the_mock_can_lie_about_entries_and_inodes() {
    needs!(root);
    let mock = Mock::with(Settings { skip_after_unlink: true, ..Settings::default() });
    mock.add_files("", 5000, 1);
    mock.rewrite_entries(|entry| entry.kind = libc::DT_UNKNOWN);
    mock.rewrite_attributes(|attributes| attributes.inode = 7);
    assert_eq!(mock.path().join("f9").metadata().unwrap().ino(), 7);
    assert_eq!(fs::read_dir(mock.path()).unwrap().count(), 5000);
    for entry in
        rustix::fs::Dir::new(fs::File::open(mock.path()).unwrap()).unwrap().skip(2).flatten()
    {
        assert_eq!(entry.file_type(), rustix::fs::FileType::Unknown);
        fs::remove_file(mock.path().join(entry.file_name().to_str().unwrap())).unwrap();
    }
    assert!(mock.inodes_in_use() > 0);
}

#[test]
fn a_stalled_caller_can_be_killed() {
    needs!(root);
    let mock = Mock::new();
    mock.hook(|request| if request.op == Op::Lookup { Answer::Stall } else { Answer::Proceed });
    let mut child = Command::new("stat").arg(mock.path().join("x")).spawn().unwrap();
    wait_until("it stalls", || mock.stalled() == 1);
    child.kill().unwrap();
    assert!(!child.wait().unwrap().success());
}

#[test]
fn a_disk_can_live_on_the_mock() {
    needs!(root);
    let mock = Mock::new();
    let disk = mock.mounts().disk("ext4").sector_size(4096).image_in(mock.path()).mount();
    fs::write(disk.path().join("file"), "data").unwrap();
    disk.remount();
    mock.hook(models::seeking_image(64 << 20, Duration::from_millis(5)));
    mock.reset_counts();
    assert_eq!(fs::read(disk.path().join("file")).unwrap(), b"data");
    assert!(mock.count(Op::Read) > 0);
}

#[test]
fn mounts_stack_and_go() {
    needs!(root);
    let mounts = Mounts::new();
    let lower = mounts.tmpfs("size=1m");
    fs::write(lower.join("file"), "low").unwrap();
    let merged = mounts.overlay(&lower, mounts.disk("xfs").mount().path());
    mounts.bind(&merged, &lower.join("again"));
    mounts.share_fuse_device();
    assert_eq!(shell(&lower, "cat again/file; stat -c %a /dev/fuse"), "low666\n");
    drop(mounts);
    assert!(!lower.parent().unwrap().exists());
}
