//! The same descriptor: nothing about it shows who opened it.

use crate::scene::{Scene, both_print};
use crate::support::needs;

#[test]
fn its_number_offset_and_flags_are_those_of_the_commands_own_open() {
    needs!(root);
    for (name, flags) in [
        ("a", "0"),
        ("a", "os.O_CLOEXEC | os.O_NOCTTY | os.O_NONBLOCK | os.O_NOFOLLOW"),
        ("a", "os.O_NOATIME"),
        ("d", "os.O_DIRECTORY | os.O_NONBLOCK | os.O_CLOEXEC"),
        ("d", "os.O_NOFOLLOW"),
    ] {
        // Each is handed out once, so the second open is the command's own.
        let script = format!(
            "
            import fcntl
            def describe():
                it = libc.open(b'{name}', {flags})
                status = fcntl.fcntl(it, fcntl.F_GETFL), fcntl.fcntl(it, fcntl.F_GETFD)
                place = os.lseek(it, 0, os.SEEK_CUR)
                content = os.listdir(it) if '{name}' == 'd' else os.read(it, 9)
                os.close(it)
                return it, status, place, content
            ready('{name}')
            os.close(0)
            first, second = describe(), describe()
            assert first == second, (first, second)
            print(first[0], first[2])"
        );
        both_print(name, &script, "0 0").handed_over(1);
    }
}

#[test]
fn an_open_with_other_flags_is_left_to_the_command() {
    needs!(root);
    let script = "
        ready('a', 'b')
        show('a', os.O_SYNC); show('a', os.O_APPEND)
        it = os.open('b', os.O_RDWR); print(os.write(it, b'x'))";
    both_print("a b", script, "a a 1").handed_over(0);
}

#[test]
fn at_the_limit_of_descriptors_the_open_fails() {
    needs!(root);
    let script = "
        import resource
        ready('a')
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
        show('a')";
    assert_eq!(both_print("a", script, "EMFILE").handed_over(0).count("wasted"), 1);
}

#[test]
fn a_lock_ends_when_the_command_closes_the_file() {
    needs!(root);
    for lock in [
        "fcntl.flock(it, fcntl.LOCK_EX | fcntl.LOCK_NB)",
        "fcntl.fcntl(it, fcntl.F_OFD_SETLK, struct.pack('hhqqi', kind, 0, 0, 0, 0))",
    ] {
        let script = format!(
            "
            import fcntl, struct
            def lock(it, kind):
                {lock}
                os.close(it)
                return 'locked'
            ready('a')
            attempt(lambda: lock(os.open('a', os.O_RDONLY), fcntl.F_RDLCK))
            attempt(lambda: lock(os.open('/proc/self/cwd/a', os.O_RDWR), fcntl.F_WRLCK))"
        );
        both_print("a", &script, "locked locked").handed_over(1);
    }
}

#[test]
fn a_lease_is_granted() {
    needs!(root);
    let script = "
        import fcntl
        ready('a')
        it = os.open('a', os.O_SYNC)
        attempt(lambda: fcntl.fcntl(it, fcntl.F_SETLEASE, fcntl.F_WRLCK))";
    both_print("a", script, "0").ran.says("stood down: the command takes leases");
}

#[test]
fn a_file_that_was_opened_ahead_can_be_rewritten_and_run() {
    needs!(root);
    let script = "
        ready('a')
        with open('/bin/true', 'rb') as source, open('a', 'wb') as copy: copy.write(source.read())
        os.chmod('a', 0o755)
        print(os.spawnv(os.P_WAIT, './a', ['true']))";
    Scene::new().run("a", script).prints("0");
}
