//! Calls go to the right mount, directory and file.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use crate::support::mock::{Mock, Settings};
use crate::support::{Run, fswhy, needs};
use crate::{Profiled, number, profile, python, workspace};

with_both_backends!(
    names_resolve_through_the_working_directory_and_descriptors,
    a_name_in_an_untouched_page_is_read,
    the_slow_mount_is_named,
    a_copy_between_mounts_goes_to_the_slow_one,
    a_symbolic_link_to_a_slow_mount_is_seen_through,
    a_mount_in_the_commands_own_namespace_is_named,
    odd_names_are_escaped_and_recoverable,
    sampled_paths_are_marked_and_add_up_to_the_exact_total,
);

fn names_resolve_through_the_working_directory_and_descriptors(backend: &str) {
    needs!("python3");
    let (_guard, root) = workspace();
    fs::create_dir_all(root.join("a/b")).unwrap();
    fs::write(root.join("a/b/file"), "data").unwrap();
    fs::write(root.join("a/other"), "data").unwrap();
    let script = "b = os.open('a/b', os.O_RDONLY); os.chdir('a')\n\
        for name in ['b/file', 'other'] * 300:\n  \
          file = os.open(name, os.O_RDONLY); os.read(file, 9); os.close(file)\n  \
          os.stat('file', dir_fd=b); os.access('../a/./b//file', 0)";
    let mut command = fswhy(&format!("profile --json - --all-paths --backend {backend} --"));
    let profiled = Profiled::from(command.args(python(script)).current_dir(&root).run());
    let kinds = &profiled.place("files", &root.join("a/b/file"))["by_kind"];
    let calls =
        ["open", "read", "close", "stat", "lookup"].map(|kind| number(&kinds[kind]["calls"]));
    assert_eq!(calls, [300.0, 300.0, 300.0, 600.0, 600.0]);
    assert_eq!(profiled.place("directories", &root.join("a/b"))["calls"], 2100);
    assert_eq!(profiled.profile()["unknown_path"]["calls"], 0);
}

fn a_name_in_an_untouched_page_is_read(backend: &str) {
    needs!("python3");
    let (_guard, root) = workspace();
    fs::create_dir(root.join("inside")).unwrap();
    fs::write(root.join("name"), "inside/made\0").unwrap();
    let script = "import ctypes, mmap\n\
        page = mmap.mmap(os.open('name', os.O_RDONLY), 0, access=mmap.ACCESS_COPY)\n\
        name = ctypes.byref(ctypes.c_char.from_buffer(page))\n\
        assert ctypes.CDLL(None).open(name, os.O_CREAT, 0o600) > 0\n\
        for _ in range(500): os.listdir('inside')";
    let profiled = profile(backend, &root, &python(script));
    assert_eq!(profiled.place("directories", &root.join("inside"))["by_kind"]["open"]["calls"], 1);
}

fn slow_mock() -> Mock {
    let mock = Mock::with(Settings::uncached());
    mock.add_files("tree", 200, 0);
    mock.latency(Duration::from_millis(1));
    mock
}

fn the_slow_mount_is_named(backend: &str) {
    needs!(root);
    let mock = slow_mock();
    let local = mock.mounts().tmpfs("");
    (0..200).for_each(|index| fs::write(local.join(format!("f{index}")), "").unwrap());
    let mut command = fswhy(&format!("profile --json - --backend {backend} -- du -s"));
    let ran = command.arg(&local).arg(mock.path().join("tree")).run();
    assert!(ran.stderr.contains("most of it on"), "{}", ran.stderr);
    let profiled = Profiled::from(ran);
    let slowest = &profiled.profile()["mounts"][0];
    assert_eq!(slowest["path"], mock.path().to_str().unwrap());
    assert!(slowest["fs_type"].as_str().unwrap().starts_with("fuse"));
    assert!(number(&profiled.place("mounts", &local)["calls"]) >= 200.0);
}

fn a_copy_between_mounts_goes_to_the_slow_one(backend: &str) {
    needs!(root);
    needs!("python3");
    let mock = Mock::with(Settings::uncached());
    mock.add_files("tree", 1, 4096);
    let slow = fs::read_dir(mock.path().join("tree")).unwrap().next().unwrap().unwrap().path();
    mock.latency(Duration::from_millis(1));
    let (_guard, root) = workspace();
    fs::write(root.join("near"), "data").unwrap();
    let script = "for _ in range(5000): os.stat('near')\n\
        for source, name in (sys.argv[1], 'across'), ('near', 'within'):\n  \
          source, copy = os.open(source, os.O_RDONLY), os.open(name, os.O_CREAT | os.O_WRONLY)\n  \
          for _ in range(200): os.sendfile(copy, source, 0, 4096)\n  \
          try: os.copy_file_range(source, copy, 4096)\n  \
          except OSError: pass";
    let mut command = fswhy(&format!("profile --json - --all-paths --backend {backend} --"));
    let ran = command.args(python(script)).arg(&slow).current_dir(&root).run();
    let profiled = Profiled::from(ran);
    assert_eq!(profiled.place("files", &slow)["by_call"]["sendfile"]["calls"], 200);
    assert_eq!(profiled.place("directories", &root)["by_call"]["sendfile"]["calls"], 200);
    assert_eq!(profiled.place("files", &root.join("within"))["by_kind"]["write"]["calls"], 201);
}

fn a_symbolic_link_to_a_slow_mount_is_seen_through(backend: &str) {
    needs!(root);
    let mock = slow_mock();
    let (_guard, home) = workspace();
    std::os::unix::fs::symlink(mock.path().join("tree"), home.join("link")).unwrap();
    let profiled = profile(backend, &home, &["ls", "-n", "link/"]);
    assert_eq!(profiled.profile()["mounts"][0]["path"], mock.path().to_str().unwrap());
    assert!(number(&profiled.profile()["listed_stats"]["calls"]) >= 200.0);
}

fn a_mount_in_the_commands_own_namespace_is_named(backend: &str) {
    needs!(root);
    let _mounts = crate::support::mounts::Mounts::new();
    let (_guard, root) = workspace();
    fs::create_dir(root.join("inner")).unwrap();
    let script = "mount -t tmpfs none inner && sleep 0.5 && : > inner/file && sleep 1";
    let profiled = profile(backend, &root, &["unshare", "-m", "sh", "-c", script]);
    assert_eq!(profiled.place("mounts", &root.join("inner"))["fs_type"], "tmpfs");
}

fn odd_names_are_escaped_and_recoverable(backend: &str) {
    let (_guard, root) = workspace();
    let name = OsStr::from_bytes(b"\x1b[2J\n\xff<\"");
    let mut command = fswhy(&format!("profile --json - --backend {backend} -- sh -c"));
    command.arg("for i in $(seq 2000); do echo > \"$0\"; done").arg(name);
    let ran = command.current_dir(&root).run();
    assert!(ran.stderr.contains(r#"\x1b[2J\x0a\xff<""#) && !ran.stderr.contains('\x1b'));
    Profiled::from(ran).place("files", &root.join("\x1b[2J\n\\xff<\""));
}

fn sampled_paths_are_marked_and_add_up_to_the_exact_total(backend: &str) {
    needs!("python3");
    let (_guard, root) = workspace();
    fs::write(root.join("file"), "").unwrap();
    let script = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n\
        for _ in range(60_000): os.access('file', 0)";
    let profiled = profile(backend, &root, &python(script));
    let file = profiled.place("files", &root.join("file"));
    assert_eq!(file["estimated"], true);
    assert!((42_000.0..78_000.0).contains(&number(&file["calls"])), "{file}");
    let mounts = profiled.profile()["mounts"].as_array().unwrap();
    let placed: f64 = mounts.iter().map(|mount| number(&mount["seconds"])).sum();
    assert!((placed - profiled.filesystem_seconds()).abs() < 1e-6, "{mounts:#?}");
}
