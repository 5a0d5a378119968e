//! It touches only the tree that it made, and removes it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::mounts::Mounts;
use crate::support::{Ran, Run, needs, wait_until};
use crate::{StandIn, assert_empty, bench, row};

#[test]
fn the_tree_stays_private_and_its_neighbours_untouched() {
    let note = r#""$REAL" "$@"; stat -c %a . .. >> "$NOTES""#;
    let (chmod, directory) = (StandIn::new("chmod", note), tempfile::tempdir().unwrap());
    let neighbour = directory.path().join("mail");
    fs::write(&neighbour, "the user's").unwrap();
    let changed = || neighbour.metadata().map(|m| (m.mode(), m.ctime(), m.ctime_nsec())).unwrap();
    let before = changed();
    let mut command = bench(directory.path(), "--files 30 --repeat 1 --only chmod,chown,rm");
    command.env("PATH", chmod.path()).current_dir(directory.path()).run().exits(0);
    assert_eq!(chmod.notes(), "700\n".repeat(12));
    assert_eq!(changed(), before);
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}

#[test]
fn an_interrupt_ends_the_program_keeps_earlier_figures_and_cleans_up() {
    let find = StandIn::new("find", r#"echo $$ > "$NOTES"; exec sleep 600"#);
    let directory = tempfile::tempdir().unwrap();
    let mut command = bench(directory.path(), "--files 30 --repeat 1 --only ls,find");
    command.env("PATH", find.path()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = command.spawn().unwrap();
    wait_until("find runs", || !find.notes().is_empty());
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    let document = Ran::from(child.wait_with_output().unwrap()).exits(143).json();
    assert_eq!(document["status"], "partial");
    assert!(row(&document, "ls")["seconds"].is_number());
    assert_eq!(document["tools"].as_array().unwrap().len(), 1);
    assert_empty(directory.path());
}

#[test]
fn the_watchdog_tells_a_long_run_from_a_hung_one() {
    let directory = tempfile::tempdir().unwrap();
    let run = |script| {
        let find = StandIn::new("find", script);
        let mut command =
            bench(directory.path(), "--files 9 --repeat 1 --only find --stuck-after 3s");
        command.env("PATH", find.path()).run()
    };
    run(r#"[ -e "$NOTES" ] || for i in $(seq 45); do sleep 0.1; done; : > "$NOTES""#).exits(0);
    run("exec sleep 600").exits(1).says("find: under boost");
}

#[test]
fn a_tree_that_cannot_fit_is_refused_before_it_is_written() {
    needs!(root);
    let mounts = Mounts::new();
    for (options, lacking) in [("size=20m", "space"), ("nr_inodes=3000", "inodes")] {
        let small = mounts.tmpfs(options);
        bench(&small, "--files 2000").run().exits(2).says(lacking).says("--files");
        assert_empty(&small);
    }
}

#[test]
fn wrong_usage_is_named() {
    let directory = tempfile::tempdir().unwrap();
    bench(directory.path(), "--only vim").run().exits(2).says("rsync-first");
    bench(directory.path(), "--files 0").run().exits(2);
    bench(directory.path(), "--files 3m").run().exits(2).says("the most is");
    bench("/dev/null".as_ref(), "").run().exits(2).says("not a directory");
    assert_empty(directory.path());
}
