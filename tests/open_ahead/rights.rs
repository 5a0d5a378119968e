//! No more rights: a process that differs from fswhy gets none of its descriptors.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};

use crate::scene::{Scene, both_print, python};
use crate::support::{NOBODY, OrdinaryUser, needs};

#[test]
fn a_process_with_fewer_rights_is_refused_as_ever() {
    needs!(root);
    needs!("setpriv", "unshare");
    for fewer in [
        "setpriv --reuid nobody",
        "setpriv --bounding-set -dac_override,-dac_read_search",
        "unshare --user --map-root-user",
    ] {
        let scene = Scene::new();
        let secret = scene.mock.path().join("a");
        chown(&secret, Some(1234), Some(1234)).unwrap();
        fs::set_permissions(&secret, fs::Permissions::from_mode(0o600)).unwrap();
        let script = format!("ready('a'); os.system('{fewer} cat a'); print('then'); show('a')");
        scene.run("a", &script).prints("then a").handed_over(1).ran.says("Permission denied");
    }
}

#[test]
fn other_groups_or_one_threads_own_ids_count_too() {
    needs!(root);
    for change in ["os.setgroups([77])", "os.setgid(77)", "libc.setfsuid(77)"] {
        both_print("a", &format!("ready('a'); {change}; show('a')"), "a").handed_over(0);
    }
}

#[test]
fn landlock_still_forbids() {
    needs!(root);
    let has_landlock =
        fs::read_to_string("/proc/kallsyms").is_ok_and(|it| it.contains("landlock_"));
    let script = "
        READ_FILE = ctypes.c_uint64(4)
        ready('a')
        syscall(446, syscall(444, ctypes.byref(READ_FILE), 8, 0), 0)
        show('a')";
    needs!(has_landlock => "needs Landlock");
    both_print("a", script, "EACCES").handed_over(0).ran.says("the command uses Landlock");
}

#[test]
fn an_ordinary_user_is_served_and_only_root_keeps_setuid() {
    needs!(root);
    let script = python("ready('a'); show('a'); print(libc.prctl(39, 0, 0, 0, 0), os.getuid())");
    let (scene, user) = (Scene::new(), OrdinaryUser::new());
    let outcome = scene.finish(scene.boost_by(user.fswhy(""), "a").args(&script));
    outcome.prints(&format!("a 1 {NOBODY}")).handed_over(1);
    scene.finish(scene.boost("a").args(&script)).prints("a 0 0").handed_over(1);
}

#[test]
fn a_process_that_may_not_be_inspected_makes_its_own_opens() {
    needs!(root);
    let script = python("ready('a'); libc.prctl(4, 0, 0, 0, 0); show('a')");
    let (scene, user) = (Scene::new(), OrdinaryUser::new());
    scene.finish(scene.boost_by(user.fswhy(""), "a").args(script)).prints("a").handed_over(0);
}
