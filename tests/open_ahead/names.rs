//! The same file: a name leads where it would for the caller.

use crate::scene::{Scene, both_print};
use crate::support::{has, needs};

#[test]
fn every_spelling_of_a_path_is_served() {
    needs!(root);
    for open in [
        "show('d/a')",
        "show('.//d/./a')",
        "show(os.path.abspath('d/a'))",
        "show('d/e/../a')",
        "os.chdir('d/e'); show('../a')",
        "show('a', base=os.open('d', os.O_PATH))",
        "here = os.getcwd(); os.chdir('/'); show(here[1:] + '/d/a')",
        "os.symlink(os.getcwd(), f'{os.getcwd()}.link'); show(f'{os.getcwd()}.link/d/a')",
    ] {
        both_print("d/a", &format!("ready('d/a'); {open}"), "d/a").handed_over(1);
    }
}

#[test]
fn a_name_that_only_looks_alike_is_not() {
    needs!(root);
    let script = "
        ready('a')
        show('a', base=os.open('d', os.O_PATH))
        show('a', base=os.open('b', os.O_PATH))
        show('a', base=99)
        for name in ['a/', 'a/.', 'missing/../a', 'b/../a', '']: show(name)
        show('a', os.O_DIRECTORY)
        show('a', os.O_PATH)
        show('a', os.O_CREAT | os.O_EXCL)
        os.symlink('d/e', 'down'); show('down/../a')
        os.chdir('d'); show('a'); show('/proc/self/cwd/a')";
    let expected =
        "d/a ENOTDIR EBADF ENOTDIR ENOTDIR ENOENT ENOTDIR ENOENT ENOTDIR EBADF EEXIST d/a d/a d/a";
    both_print("a", script, expected).handed_over(0);
}

#[test]
fn a_symbolic_link_is_followed_as_it_stands_now() {
    needs!(root);
    both_print("link", "ready('a'); show('link')", "a").handed_over(1);
    both_print("link", "ready('a'); show('link', os.O_NOFOLLOW)", "ELOOP").handed_over(0);
    let script = "ready('a'); os.symlink('b', 'new'); os.rename('new', 'link'); show('link')";
    both_print("link", script, "b").handed_over(0);
}

#[test]
fn the_limits_of_openat2_hold() {
    needs!(root);
    let script = "
        BENEATH, NO_SYMLINKS, IN_ROOT = 8, 4, 16
        def open2(base, name, resolve, mode=0):
            how = (ctypes.c_uint64 * 3)(0, mode, resolve)
            attempt(lambda: text(syscall(437, base, name.encode(), how, 24)))
        ready('a', 'b')
        top, below = os.open('.', os.O_PATH), os.open('d', os.O_PATH)
        open2(below, '../a', BENEATH)
        open2(below, '../a', IN_ROOT)
        open2(top, os.path.abspath('a'), BENEATH)
        open2(top, 'link', NO_SYMLINKS)
        open2(top, 'a', 0, mode=0o644)
        open2(top, 'b', BENEATH)";
    both_print("link b", script, "EXDEV d/a EXDEV ELOOP EINVAL b").handed_over(1);
}

#[test]
fn another_root_or_mount_table_gives_its_own_file() {
    needs!(root);
    let bind = "libc.mount(b'd/e', b'd', None, 4096, None)";
    for script in [
        format!("ready('d/a'); {bind}; show(os.path.abspath('d/a'))"),
        format!("ready('d/a'); libc.unshare(0x20000); {bind}; show(os.path.abspath('d/a'))"),
    ] {
        both_print("d/a", &script, "d/e/a").handed_over(0);
    }
    let script = "ready('a'); name = os.path.abspath('a'); os.chroot('d'); show(name)";
    both_print("a", script, "ENOENT").handed_over(0);
}

#[test]
fn a_static_program_is_served() {
    needs!(root);
    needs!(cfg!(target_arch = "x86_64") && has("gcc") => "needs gcc for x86-64");
    let scene = Scene::new();
    // open("b"), sendfile to standard output, exit(0)
    let program = scene.compile(
        "-m64",
        "mov $2, %eax; mov $name, %edi; xor %esi, %esi; syscall
         mov %eax, %esi; mov $40, %eax; mov $1, %edi; xor %edx, %edx; mov $9, %r10; syscall
         mov $60, %eax; xor %edi, %edi; syscall
         name: .asciz \"b\"",
    );
    let script = format!("ready('b'); os.execv({program:?}, ['program'])");
    scene.run("b", &script).prints("b").handed_over(1);
}
