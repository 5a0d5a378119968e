//! What is never opened or read ahead, and how much at most.

use std::os::unix::fs::FileTypeExt;
use std::process::Command;
use std::time::Duration;

use crate::scene::{Scene, python};
use crate::support::mock::{Op, Settings};
use crate::support::{FSWHY, Run, fswhy, needs};

fn numbered(count: usize) -> String {
    (0..count).map(|index| format!("many/f{index} ")).collect()
}

#[test]
fn a_fifo_is_not_opened() {
    needs!(root);
    let scene = Scene::new();
    let fifo = scene.mock.path().join("fifo");
    Command::new("mkfifo").arg(&fifo).run().exits(0);
    assert!(fifo.metadata().unwrap().file_type().is_fifo());
    // An open for writing that does not wait succeeds only if there is a reader.
    let script =
        "ready('a'); time.sleep(0.1); show('/proc/self/cwd/fifo', os.O_WRONLY | os.O_NONBLOCK)";
    assert_eq!(scene.run("fifo a", script).prints("ENXIO").count("opened"), 1);
}

#[test]
fn a_file_that_is_offline_is_not_recalled() {
    needs!(root);
    let scene = Scene::new();
    let offline = scene.mock.add_file("offline", 5000);
    scene.mock.rewrite_attributes(move |it| it.blocks *= u64::from(it.inode != offline));
    scene.run("offline a", "ready('a'); time.sleep(0.1)");
    assert_eq!(scene.mock.count(Op::Open), 1);
}

#[test]
fn descriptors_stay_within_a_low_limit() {
    needs!(root);
    needs!("prlimit");
    let scene = Scene::new();
    scene.mock.add_files("many", 600, 10);
    scene.mock.latency(Duration::from_millis(1));
    let script = "
        most = 0
        for index in range(600):
            assert len(text(os.open(f'many/f{index}', 0))) == 10
            if index % 20 == 0: most = max(most, sum('/many/f' in it for it in held()))
        assert 0 < most <= 48, most";
    let mut limited = Command::new("prlimit");
    limited.args(["--nofile=128", FSWHY]);
    let outcome = scene.finish(scene.boost_by(limited, &numbered(600)).args(python(script)));
    assert!(outcome.count("handed_over") > 0);
}

#[test]
fn a_large_file_is_opened_but_not_read() {
    needs!(root);
    let scene = Scene::new();
    scene.mock.add_file("large", 100 << 20);
    scene.run("large", "ready('large'); os.open('large', 0)").handed_over(1);
    assert_eq!(scene.mock.count(Op::Read), 0);
}

#[test]
fn files_are_not_read_twice_where_nothing_is_cached() {
    needs!(root);
    let scene = Scene::with(Settings { direct_io: true, ..Settings::default() });
    scene.mock.add_files("many", 300, 10);
    scene.mock.latency(Duration::from_millis(1));
    scene.run(&numbered(300), "[text(os.open(f'many/f{index}', 0)) for index in range(300)]");
    assert!(scene.mock.count(Op::Read) < 450, "{}", scene.mock.count(Op::Read));
}

#[test]
fn nothing_is_read_for_a_command_that_may_look_at_access_times() {
    needs!(root);
    needs!("find");
    let scene = Scene::new();
    scene.mock.add_files("many", 100, 10);
    scene.mock.latency(Duration::from_millis(2));
    let mut boost = fswhy("boost --open-ahead . -- find many -type f -atime +1");
    boost.current_dir(scene.mock.path()).run().exits(0).says("may change its access time");
    assert_eq!(scene.mock.count(Op::Read), 0);
}
