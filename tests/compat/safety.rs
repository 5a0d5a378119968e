//! Neither front end harms what it did not make, or leaves what it did.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::mock::{Answer, Mock, Op};
use crate::support::mounts::Mounts;
use crate::support::{Ran, Run, needs, wait_until};
use crate::{bonnie, column, in_memory, mdtest, tree};

#[test]
fn a_device_or_a_file_is_no_directory() {
    needs!(root);
    let (disk, place) = (Mounts::new().disk("ext4").size(16 << 20).mount(), in_memory());
    disk.unmount();
    let file = place.path().join("file");
    fs::write(&file, "precious").unwrap();
    for (index, victim) in [disk.device(), &file].into_iter().enumerate() {
        let (link, before) = (place.path().join(index.to_string()), fs::read(victim).unwrap());
        std::os::unix::fs::symlink(victim, &link).unwrap();
        for path in [victim, &link] {
            bonnie("-s 1 -n 1", path).run().exits(2).says("not a directory");
            mdtest("-n 1", path).run().exits(2).says("not a directory");
            mdtest("-n 1", &path.join("below")).run().exits(2).says("not a directory");
        }
        assert!(fs::read(victim).unwrap() == before);
    }
}

#[test]
fn an_earlier_tree_is_refused_and_a_strangers_file_stays() {
    let place = in_memory();
    mdtest("-F -C -n 2", place.path()).run().exits(0);
    fs::write(place.path().join("test-dir.0-0/mdtest_tree.0/file.mdtest.0.2"), "mine").unwrap();
    let before = tree(place.path());
    mdtest("-F -n 5", place.path()).run().exits(2).says("earlier run");
    assert_eq!(tree(place.path()), before);
    mdtest("-F -r -n 2", place.path()).run().exits(1).says("not empty");
    assert_eq!(tree(place.path())[2..], before[4..]);
}

#[test]
fn a_link_in_the_place_of_the_top_is_not_followed() {
    let (place, elsewhere) = (in_memory(), in_memory());
    mdtest("-F -C -n 2", elsewhere.path()).run().exits(0);
    let top = "test-dir.0-0";
    std::os::unix::fs::symlink(elsewhere.path().join(top), place.path().join(top)).unwrap();
    mdtest("-F -r -n 2", place.path()).run().exits(2).says("in the way");
    assert_eq!(tree(elsewhere.path()).len(), 4);
}

#[test]
fn a_failed_operation_fails_the_run_and_its_files_go() {
    needs!(root);
    let mock = Mock::new();
    for (op, errno) in [(Op::Create, libc::ENOSPC), (Op::Rename, libc::EIO), (Op::Mkdir, libc::EIO)]
    {
        let mut count = 0;
        mock.hook(move |request| {
            count += u32::from(request.op == op);
            if request.op == op && count >= 30 { Answer::Fail(errno) } else { Answer::Proceed }
        });
        let ran = mdtest("-I 10 -z 1 -b 2 -u --workers 2", &mock.path().join("out")).run().exits(1);
        assert!(!ran.says(".mdtest.").stdout.contains("SUMMARY"));
        assert_eq!(mock.inodes_in_use(), 0, "{op:?}");
    }
}

#[test]
fn without_rename_the_rest_is_measured() {
    needs!(root);
    let mock = Mock::new();
    mock.hook(|it| if it.op == Op::Rename { Answer::Fail(libc::EPERM) } else { Answer::Proceed });
    let ran = mdtest("-n 5 --workers 2 --json -", mock.path()).run().exits(0);
    assert_eq!(column(&ran.says("directory-rename was not measured").json(), "phase").len(), 9);
    assert_eq!(mock.inodes_in_use(), 0);
}

/// Starts `command` on a slow mock, and waits until it is making files.
fn under_way(mock: &Mock, command: &mut Command) -> Child {
    mock.reset_counts();
    mock.hook(|request| match request.op {
        Op::Create => Answer::Delay(Duration::from_millis(20)),
        _ => Answer::Proceed,
    });
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("files are made", || mock.count(Op::Create) > 10);
    child
}

fn interrupt(child: Child) -> Ran {
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    Ran::from(child.wait_with_output().unwrap()).exits(130)
}

#[test]
fn a_signal_removes_only_what_the_run_made() {
    needs!(root);
    let mock = Mock::new();
    let child = under_way(&mock, &mut mdtest("-F -n 100k --workers 2 --json -", mock.path()));
    let root = mock.path().join("test-dir.0-0/mdtest_tree.0");
    let strangers = ["file.mdtest.0.007", "file.mdtest.2.0", "notes"];
    strangers.iter().for_each(|name| fs::write(root.join(name), "mine").unwrap());
    assert_eq!(interrupt(child).says("Could not remove").json()["status"], "partial");
    assert_eq!(tree(&root), strangers);
}

#[test]
fn a_signal_leaves_a_tree_that_was_meant_to_stay() {
    needs!(root);
    let (mock, results) = (Mock::new(), in_memory());
    fs::write(results.path().join("wall"), "5").unwrap();
    interrupt(under_way(&mock, mdtest("-F -C -n 100k -x wall", mock.path()).current_dir(&results)));
    assert_eq!(mock.inodes_in_use(), 2 + mock.count(Op::Create));
    assert_eq!(fs::read_to_string(results.path().join("wall")).unwrap(), "5");
}

#[test]
fn bonnie_outlives_a_hangup_and_cleans_up_after_an_interrupt() {
    needs!(root);
    let mock = Mock::new();
    let child = under_way(&mock, &mut bonnie("-s 0", mock.path()));
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    let so_far = mock.count(Op::Create);
    wait_until("it goes on", || mock.count(Op::Create) > so_far + 20);
    assert_eq!((interrupt(child).stdout.as_str(), mock.inodes_in_use()), ("", 0));
}
