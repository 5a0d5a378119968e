//! Where opening ahead cannot be done, or done safely, the command runs on and we say why.

use std::process::Command;

use crate::scene::{Scene, python};
use crate::support::mounts::Mounts;
use crate::support::{FSWHY, Run, fswhy, has, needs};

#[test]
fn on_a_local_filesystem_there_is_no_filter() {
    needs!(root);
    let mounts = Mounts::new();
    let filters = ["grep", "Seccomp_filters", "/proc/self/status"];
    let plain = Command::new(filters[0]).args(&filters[1..]).run().exits(0);
    let ran = fswhy("boost --open-ahead").arg(mounts.directory()).arg("--").args(filters).run();
    assert_eq!(ran.exits(0).says("asks no server").says("at no further cost").stdout, plain.stdout);
}

#[test]
fn a_boost_inside_a_boost_is_a_plain_one() {
    needs!(root);
    let scene = Scene::new();
    let inner = [FSWHY, "boost", "--open-ahead", "--ignore-atime", ".", "--", "cat", "a"];
    let outcome = scene.finish(scene.boost("a").args(inner)).prints("a");
    outcome.ran.says("this is plain boost: another boost");
}

#[test]
fn an_old_kernel_or_a_containers_policy_gives_a_plain_boost() {
    needs!(root);
    for (errno, reason) in
        [(libc::EINVAL, "needs Linux 5.19"), (libc::EPERM, "is not allowed here")]
    {
        // A filter under which seccomp(2) itself fails.
        let script = format!(
            "
            import struct, sys
            steps = [(0x20, 0, 0, 0), (0x15, 0, 1, {}), (6, 0, 0, 0x50000 + {errno}), (6, 0, 0, 0x7fff0000)]
            code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *it) for it in steps))
            assert libc.prctl(22, 2, struct.pack('HP', 4, ctypes.addressof(code)), 0, 0) == 0
            os.execv(sys.argv[1], sys.argv[1:])",
            libc::SYS_seccomp
        );
        let ([program, arguments @ ..], scene) = (python(&script), Scene::new());
        let mut confined = Command::new(program);
        confined.args(arguments).arg(FSWHY);
        let outcome = scene.finish(scene.boost_by(confined, "a").args(["cat", "a"])).prints("a");
        outcome.ran.says("this is plain boost").says(reason);
    }
}

#[test]
fn io_uring_could_remove_files_unseen() {
    needs!(root);
    let script = "
        ready('a')
        libc.syscall(425, 1, ctypes.create_string_buffer(120))
        print(os.path.abspath('a') in held()); show('a')";
    let outcome = Scene::new().run("a", script).prints("False a").handed_over(0);
    outcome.ran.says("stood down: the command uses io_uring");
}

#[test]
fn a_32_bit_program_makes_its_own_opens_and_removals() {
    needs!(root);
    needs!(cfg!(target_arch = "x86_64") && has("gcc") => "needs gcc for x86-64");
    let scene = Scene::new();
    // open("b"), sendfile to standard output, unlink("a"), exit(0)
    let program = scene.compile(
        "-m32",
        "mov $5, %eax; mov $b, %ebx; xor %ecx, %ecx; int $0x80
         mov %eax, %ecx; mov $187, %eax; mov $1, %ebx; xor %edx, %edx; mov $9, %esi; int $0x80
         mov $10, %eax; mov $a, %ebx; int $0x80
         mov $1, %eax; xor %ebx, %ebx; int $0x80
         a: .asciz \"a\"; b: .asciz \"b\"",
    );
    let script = format!("ready('a', 'b'); os.system({program:?}); print(); show('a')");
    let outcome = scene.run("a b", &script).prints("b ENOENT").handed_over(0);
    outcome.ran.says("stood down: a 32-bit program");
}
