//! `--file` reads the user's file, and changes nothing.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};

use crate::support::mock::Op;
use crate::support::mounts::Mounts;
use crate::support::needs;
use crate::*;

fn read(words: &str, file: &Path) -> Command {
    let mut command = fswhy(&format!("bench load --duration 200ms --repeat 1 {words} --file"));
    command.arg(file);
    command
}

#[test]
fn nothing_is_written_flushed_or_made() {
    needs!(root);
    let (mock, elsewhere) = (uncached_mock(), tempfile::tempdir().unwrap());
    mock.add_file("big", 1 << 20);
    let link = elsewhere.path().join("link");
    std::os::unix::fs::symlink(mock.path().join("big"), &link).unwrap();
    let document = document(read("--direct --queue-depth 1,4", &link).arg(elsewhere.path()));
    assert_eq!(phases(&document), ["read", "read"]);
    assert_eq!(phase(&document, "read")["params"]["size"], 1 << 20);
    assert_eq!(document["targets"][0]["fs_type"], "fuse.mock");
    for op in [Op::Write, Op::Fsync, Op::Setattr, Op::Create, Op::Mkdir, Op::Unlink] {
        assert_eq!(mock.count(op), 0, "{op:?}");
    }
}

#[test]
fn holes_are_left_out_and_the_times_stay() {
    needs!(root);
    let disk = Mounts::new().disk("ext4").mount();
    let path = disk.path().join("sparse");
    let file = fs::File::create(&path).unwrap();
    file.write_all_at(&[7; 1 << 20], 1 << 30).and_then(|()| file.sync_all()).unwrap();
    let times =
        || fs::metadata(&path).map(|it| (it.atime_nsec(), it.mtime_nsec(), it.ctime_nsec()));
    let before = times().unwrap();
    let document = document(&mut read("--direct", &path));
    assert_eq!(phase(&document, "read")["cache"], "cold");
    assert_eq!(document["warnings"][0]["id"], "holes");
    assert_eq!(times().unwrap(), before);
}

#[test]
fn whatever_would_write_it_or_is_no_file_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("file");
    fs::write(&file, [7; 8192]).unwrap();
    read("--read-percent 70", &file).run().exits(2).says("never written");
    read("--flush fsync", &file).run().exits(2).says("cannot be used");
    read("--block-size 4k,16k", &file).run().exits(2).says("lower --block-size");
    read("", &file).arg("--json").arg(&file).run().exits(2).says("also an input");
    read("", directory.path()).run().exits(2).says("not a regular file");
    read("", &directory.path().join("missing")).run().exits(2).says("No such file");
    assert_eq!(fs::read(&file).unwrap(), [7; 8192]);
}
