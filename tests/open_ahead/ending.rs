//! The command's calls work whatever becomes of fswhy, and nothing of ours stays behind.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::scene::{Scene, python};
use crate::support::mock::Answer;
use crate::support::{FSWHY, Run, needs, wait_until};
use crate::waiting::with_first_open;

fn has_ended(process: &str) -> bool {
    let stat = fs::read_to_string(Path::new("/proc").join(process.trim()).join("stat"));
    stat.map_or(true, |stat| stat.contains(") Z "))
}

#[test]
fn the_command_outlives_a_killed_fswhy() {
    needs!(root);
    let script = "
        import sys
        ready('a')
        print(helper('boost-guardian'), file=sys.stderr)
        os.kill(FSWHY, 9)
        for _ in range(200): assert text(os.open('b', 0)) == 'b'
        os.unlink('c'); show('c'); show('a')";
    let ran = Scene::new().boost("a").args(python(script)).run();
    assert_eq!((ran.code, &*ran.stdout), (None, "ENOENT\na\n"), "{}", ran.stderr);
    wait_until("the guardian has gone", || has_ended(ran.stderr.lines().last().unwrap()));
}

#[test]
fn a_call_that_a_killed_prefetcher_had_taken_is_answered() {
    needs!(root);
    let script = "
        import threading
        ready('b')
        threading.Timer(0.2, os.kill, [helper('fswhy-prefetch'), 9]).start()
        show('a'); show('b')";
    let scene = with_first_open(Answer::Stall);
    scene.run("b a", script).prints("a b").ran.says("Fetching ahead failed");
}

#[test]
fn a_daemon_goes_on_working_and_no_pipe_is_held_for_it() {
    needs!(root);
    let scene = Scene::new();
    let [go, done] = ["go", "done"].map(|name| scene.elsewhere.join(name));
    let script = format!(
        "
        print(helper('boost-guardian'), flush=True)
        if os.fork() == 0:
            os.setsid()
            os.closerange(0, 100)
            until(lambda: os.path.exists({go:?}))
            write({done:?}, text(os.open('a', 0)))"
    );
    // The run ends only when every copy of its output is closed, descriptor 7 too.
    let mut shell = Command::new("sh");
    shell.args(["-c", "exec \"$0\" \"$@\" 7>&1", FSWHY]);
    let guardian = scene.finish(scene.boost_by(shell, "a").args(python(&script))).ran.stdout;
    assert!(!has_ended(&guardian));
    fs::write(go, "").unwrap();
    wait_until("the guardian has gone", || has_ended(&guardian));
    assert_eq!(fs::read_to_string(done).unwrap(), "a");
}

#[test]
fn the_command_can_unmount_the_mount() {
    needs!(root);
    let scene = Scene::new();
    let (top, list) = (scene.mock.path(), scene.mock.path().join("a"));
    let script = format!("ready({list:?}); print(libc.umount(b{top:?})); show({list:?})");
    let mut boost = scene.boost(list.to_str().unwrap());
    scene.finish(boost.current_dir("/").args(python(&script))).prints("0 ENOENT");
}

#[test]
fn unmounting_another_mount_changes_nothing() {
    needs!(root);
    let scene = Scene::new();
    let other = scene.mock.mounts().tmpfs("");
    let script = format!("ready('a'); print(libc.umount(b{other:?})); helper('fswhy-prefetch')");
    assert!(!scene.run("a", &script).prints("0").ran.stderr.contains("stood down"));
}

#[test]
fn the_status_is_the_commands() {
    needs!(root);
    let scene = Scene::new();
    scene.boost("a").args(["sh", "-c", "exit 7"]).run().exits(7);
    scene.boost("a").args(["sh", "-c", "(kill -TERM $PPID) & exec sleep 20"]).run().exits(143);
    scene.boost("a").arg("no-such-program").run().exits(127).says("cannot run no-such-program");
}
