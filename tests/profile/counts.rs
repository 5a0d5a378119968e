//! Calls and errors are exactly those that strace counts.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Run, fswhy, needs};
use crate::{Profiled, number, profile, python, workspace};

with_both_backends!(
    a_walk_counts_as_strace_does,
    children_and_a_path_search_count_as_strace_does,
    every_thread_is_counted,
    an_exec_from_a_second_thread_is_followed,
    an_unknown_call_is_named_by_number,
    counts_hold_inside_a_pid_namespace,
    a_child_in_a_new_pid_namespace_is_followed,
);

type Counts = BTreeMap<String, (u64, u64)>;

fn by_strace(directory: &Path, words: &[&str]) -> Counts {
    let mut strace = Command::new("strace");
    strace.args(["-f", "-c", "-U", "name,calls,errors"]).args(words).current_dir(directory);
    let table = strace.run().exits(0).stderr;
    let row = |line: &str| {
        let mut cells = line.split_whitespace();
        let (name, calls) = (cells.next()?, cells.next()?.parse().ok()?);
        let errors = cells.next().map_or(0, |errors| errors.parse().unwrap());
        (name != "total").then(|| (name.into(), (calls, errors)))
    };
    table.lines().filter_map(row).collect()
}

fn by_us(profiled: &Profiled) -> Counts {
    let row = |call: &serde_json::Value| {
        let counts = (number(&call["calls"]) as u64, number(&call["errors"]) as u64);
        (call["name"].as_str().unwrap().into(), counts)
    };
    profiled.profile()["syscalls"].as_array().unwrap().iter().map(row).collect()
}

fn fill(directory: &Path) {
    for index in 0..300 {
        fs::create_dir_all(directory.join(format!("d{}", index % 7))).unwrap();
        fs::write(directory.join(format!("d{}/f{index}", index % 7)), "").unwrap();
    }
}

fn a_walk_counts_as_strace_does(backend: &str) {
    needs!("strace");
    let (_guard, tree) = workspace();
    fill(&tree);
    let find = ["find", ".", "-size", "+99"];
    for name in [".hidden", "..almost", &"long".repeat(60)] {
        fs::write(tree.join(name), "").unwrap();
    }
    let profiled = profile(backend, &tree, &find);
    assert_eq!(by_us(&profiled), by_strace(&tree, &find));
    assert_eq!(profiled.profile()["entries_listed"], 310);
    assert_eq!(profiled.profile()["lost_events"], 0);
}

fn children_and_a_path_search_count_as_strace_does(backend: &str) {
    needs!("strace");
    let (_guard, tree) = workspace();
    fill(&tree);
    let find = ["find", "d0", "-name", "f1*", "-exec", "env", "cat", "{}", ";"];
    assert_eq!(by_us(&profile(backend, &tree, &find)), by_strace(&tree, &find));
}

fn every_thread_is_counted(backend: &str) {
    needs!("python3");
    let script = "import threading\n\
        def work():\n  for _ in range(2000): os.getpgid(0)\n\
        threads = [threading.Thread(target=work) for _ in range(6)]\n\
        for thread in threads: thread.start()\n\
        for thread in threads: thread.join()";
    let profiled = profile(backend, Path::new("/"), &python(script));
    assert_eq!(profiled.syscall("getpgid")["calls"], 12_000);
    assert_eq!(profiled.profile()["threads"], 7);
}

fn an_exec_from_a_second_thread_is_followed(backend: &str) {
    needs!("python3");
    let (_guard, directory) = workspace();
    let script = "import threading\n\
        threading.Thread(target=os.execv, args=('/bin/mkdir', ['mkdir', 'made'])).start()\n\
        time.sleep(60)";
    let profiled = profile(backend, &directory, &python(script));
    assert_eq!(profiled.syscall("execve")["calls"], 2);
    assert_eq!(profiled.place("directories", &directory)["by_kind"]["name"]["calls"], 1);
}

fn an_unknown_call_is_named_by_number(backend: &str) {
    needs!("python3");
    let profiled =
        profile(backend, Path::new("/"), &python("import ctypes\nctypes.CDLL(None).syscall(9999)"));
    assert_eq!(by_us(&profiled)["syscall_9999"], (1, 1));
}

fn counts_hold_inside_a_pid_namespace(backend: &str) {
    needs!(root);
    let (_guard, tree) = workspace();
    fill(&tree);
    let find = ["find", ".", "-size", "+99"];
    let outside = by_us(&profile(backend, &tree, &find));
    // Without --mount-proc, /proc knows the command by another id than we do.
    for flags in [&["-pf", "--mount-proc"][..], &["-pf"]] {
        let ours = fswhy(&format!("profile --json - --backend {backend} --"));
        let mut unshare = Command::new("unshare");
        unshare.args(flags).arg(ours.get_program()).args(ours.get_args()).args(find);
        let inside = Profiled::from(unshare.current_dir(&tree).run());
        assert_eq!(by_us(&inside), outside);
        assert_eq!(inside.place("directories", &tree.join("d0"))["by_kind"]["stat"]["calls"], 43);
    }
}

fn a_child_in_a_new_pid_namespace_is_followed(backend: &str) {
    needs!(root);
    let (_guard, tree) = workspace();
    fill(&tree);
    let profiled = profile(backend, &tree, &["unshare", "-pf", "find", ".", "-size", "+99"]);
    assert_eq!(profiled.profile()["entries_listed"], 307);
}
