//! What changes after the open ahead is seen.

use std::fs;
use std::os::unix::fs::chown;
use std::sync::{Arc, Mutex};

use crate::scene::{Scene, both_print, python};
use crate::support::mock::{Answer, Op};
use crate::support::{NOBODY, OrdinaryUser, needs};

#[test]
fn the_command_sees_its_own_changes_and_its_siblings() {
    needs!(root);
    for (change, expected) in [
        ("write('d/a', 'longer')", "longer"),
        ("os.truncate('d/a', 1)", "d"),
        ("os.rename('b', 'd/a')", "b"),
        ("os.unlink('d/a')", "ENOENT"),
        ("os.rename('d', 'old')", "ENOENT"),
        ("os.system('mv d old; mv old/e d')", "d/e/a"),
        ("os.symlink('d', 'way'); os.system('rm way/a')", "ENOENT"),
        ("os.link('d/a', 'twin'); write('twin', 'new')", "new"),
    ] {
        both_print("d/a", &format!("ready('d/a'); {change}; show('d/a')"), expected);
    }
}

#[test]
fn a_write_through_a_hard_link_is_seen_although_sshfs_hides_the_link() {
    needs!(root);
    needs!("sshfs");
    for way in ["'twin'", "outside", "f'/proc/self/fd/{twin}'"] {
        let scene = Scene::new();
        let [source, outside] = [(); 2].map(|()| scene.mock.mounts().directory());
        fs::write(source.join("a"), "old").unwrap();
        fs::hard_link(source.join("a"), source.join("twin")).unwrap();
        let scene = Scene { top: scene.mock.mounts().sshfs(&source, 1, ""), ..scene };
        let link = outside.join("link");
        std::os::unix::fs::symlink(scene.top.join("twin"), &link).unwrap();
        let script = format!(
            "outside = {link:?}; twin = os.open('twin', os.O_PATH); \
             ready('a'); time.sleep(0.1); write({way}, 'new'); show('a')"
        );
        scene.run("a", &script).prints("new");
    }
}

#[test]
fn a_change_of_mode_shuts_the_command_out() {
    needs!(root);
    let user = OrdinaryUser::new();
    for changed in ["d/e/a", "d/e", "d"] {
        let scene = Scene::new();
        chown(scene.mock.path().join(changed), Some(NOBODY), None).unwrap();
        let script =
            format!("ready('d/e/a', 'b'); os.chmod('{changed}', 0); show('d/e/a'); show('b')");
        let mut boost = scene.boost_by(user.fswhy(""), "d/e/a b");
        scene.finish(boost.args(python(&script))).prints("EACCES b").handed_over(1);
    }
}

#[test]
fn a_directory_that_gains_an_entry_is_opened_afresh() {
    needs!(root);
    let script = "ready('d/e'); os.mkdir('d/e/new'); print(*sorted(os.listdir('d/e')))";
    both_print("d/e", script, "a new").handed_over(0);
}

#[test]
fn a_change_by_any_process_on_this_machine_is_seen_at_once() {
    needs!(root);
    let scene = Scene::new();
    let (top, asked) = (scene.mock.path(), scene.elsewhere.join("asked"));
    let script = format!(
        "ready('a'); write({asked:?}, ''); until(lambda: not os.path.exists({asked:?})); show('a')"
    );
    std::thread::scope(|threads| {
        threads.spawn(|| {
            crate::support::wait_until("the command asks", || asked.exists());
            fs::rename(top.join("b"), top.join("a")).unwrap();
            fs::remove_file(&asked).unwrap();
        });
        scene.run("a", &script).prints("b");
    });
}

#[test]
fn nothing_that_was_opened_over_a_second_ago_is_handed_out() {
    needs!(root);
    let scene = Scene::new();
    let script = "ready('a'); time.sleep(1); show('a')";
    let outcome = scene.run("a", script).prints("a").handed_over(0);
    assert_eq!(outcome.count("wasted"), 1);
}

/// Otherwise NFS and libfuse hide it under another name, and its directory cannot be removed.
#[test]
fn a_file_is_closed_before_the_command_removes_it() {
    needs!(root);
    for removal in ["os.unlink('d/a')", "os.rename('b', 'd/a')", "os.system('rm -r d')"] {
        let (scene, seen) = (Scene::new(), Arc::new(Mutex::new(Vec::new())));
        let log = Arc::clone(&seen);
        scene.mock.hook(move |request| {
            let is_ours = request.path().ends_with("d/a");
            if request.op == Op::Rename || is_ours && matches!(request.op, Op::Release | Op::Unlink)
            {
                log.lock().unwrap().push(request.op);
            }
            Answer::Proceed
        });
        scene.run("d/a", &format!("ready('d/a'); {removal}"));
        let seen = seen.lock().unwrap();
        assert!(matches!(seen[..], [Op::Release, Op::Unlink | Op::Rename]), "{removal}: {seen:?}");
    }
}
