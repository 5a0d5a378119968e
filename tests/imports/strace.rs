//! strace's logs without times, its tables, and runs that follow one another.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Run, needs};
use crate::{assert_near, document, documents, each, find, fixture, report};

#[test]
fn a_log_without_times_has_counts_and_paths() {
    let log = fixture("strace-no-times.log");
    let profile = &document(&log)["profiles"][0];
    assert_eq!(profile["syscalls"][0]["name"], "newfstatat");
    assert_eq!(profile["syscalls"][0]["calls"], 43);
    assert_eq!(find(&profile["files"], "path", "/etc/ld.so.cache")["by_kind"]["open"]["calls"], 2);
    assert!(!profile.to_string().contains("seconds"), "{profile}");
    for format in ["", "--markdown", "--html -"] {
        let shown = report(&log, format).exits(0).stdout;
        assert!(shown.contains("newfstatat") && !shown.contains("0 s"), "{shown}");
    }
}

#[test]
fn habits_show_without_times() {
    let missing =
        |n| format!("access(\"/opt/lib/{n}.so\", F_OK) = -1 ENOENT (No such file or directory)\n");
    let reopened = |_| "openat(AT_FDCWD, \"/etc/conf\", O_RDONLY) = 3\nclose(3) = 0\n".to_owned();
    let tiny = |_| "write(3</var/log/a>, \"x\", 1) = 1\n".to_owned();
    let plain = |n| format!("statx(AT_FDCWD, \"/mnt/{n}\", 0, STATX_ALL, {{stx_size=1}}) = 0\n");
    let log = |line: &dyn Fn(u32) -> String| (0..300).map(line).collect::<String>();
    let cases = [
        (log(&missing), "missing-lookups", "300 of them in /opt/lib"),
        (log(&reopened), "repeated-opens", "/etc/conf was opened 300 times"),
        (log(&tiny), "tiny-io", "300 of them on /var/log/a"),
    ];
    for (log, id, words) in cases {
        let read = document(log);
        assert_eq!(each(&read["findings"], "id"), [id]);
        let found = &read["findings"][0];
        assert!(found["summary"].to_string().contains(words) && found["fix"] != "", "{found}");
        assert_eq!((&found["severity"], &found["wall_share"]), (&json!("note"), &Value::Null));
    }
    assert_eq!(document(log(&plain))["findings"], json!([]));
}

#[test]
fn a_table_blames_no_filesystem_for_reads_that_may_be_of_a_pipe() {
    let read = document(fixture("strace-pipe-wait.txt"));
    let class = |name| &find(&read["profiles"][0]["syscalls"], "name", name)["class"];
    assert_eq!([class("read"), class("openat")], ["other", "filesystem"]);
    assert!(
        find(&read["warnings"], "id", "descriptors-unknown")["message"]
            .to_string()
            .contains("pipe")
    );
    assert_eq!(read["findings"], json!([]));
}

#[test]
fn a_finding_has_the_time_of_its_table() {
    let stat =
        |n| format!("statx(AT_FDCWD, \"/mnt/{n}\", 0, STATX_ALL, {{stx_size=1}}) = 0 <0.000200>\n");
    let read = document((0..2000).map(stat).collect::<String>());
    assert_near(&read["profiles"][0]["syscalls"][0]["seconds"], 0.4);
    let summary = find(&read["findings"], "id", "stat-storm")["summary"].to_string();
    assert!(summary.contains("200 us each, took 400 ms"), "{summary}");
}

#[test]
fn appended_runs_are_separate_in_every_form() {
    needs!("strace");
    let forms = [
        "-f -T -ttt",
        "-f -T -qq",
        "-T",
        "-f -e trace=file",
        "-f -e trace=openat",
        "-f -c",
        "-f -T -C",
    ];
    for form in forms {
        let directory = tempfile::tempdir().unwrap();
        for _ in 0..2 {
            let mut strace = Command::new("strace");
            strace.args(form.split(' ')).args([
                "-A",
                "-o",
                "log",
                "sh",
                "-c",
                "cat /dev/null | cat; exit 5",
            ]);
            strace.current_dir(&directory).run().exits(5);
        }
        let log = std::fs::read_to_string(directory.path().join("log")).unwrap();
        let opens =
            |it: &Value| find(&it["profiles"][0]["syscalls"], "name", "openat")["calls"].clone();
        let opens: Vec<_> = documents(&log).iter().map(opens).collect();
        assert!(opens.len() == 2 && opens[0] == opens[1], "{form}: {opens:?}\n{log}");
    }
}

#[test]
fn a_child_that_outlives_its_parent_is_of_the_same_run() {
    let log = "1 execve(\"/bin/a\", [\"a\"], 0x7f /* 1 vars */) = 0 <0.1>\n1 fork() = 2 <0.1>\n\
               1 exit_group(0) = ?\n1 +++ exited with 0 +++\n\
               2 execve(\"/bin/b\", [\"b\"], 0x7f /* 1 vars */) = 0 <0.1>\n";
    assert_eq!(document(log)["profiles"][0]["syscalls"][0]["calls"], 2);
}

#[test]
fn the_children_of_a_parent_that_a_filter_hides_are_one_run() {
    let child = |pid| {
        format!(
            "{pid} execve(\"/bin/a\", [\"a\"], 0x7f) = 0\n{pid} +++ exited with 0 +++\n\
                 1 --- SIGCHLD {{si_pid={pid}}} ---\n"
        )
    };
    assert_eq!(
        document((2..5).map(child).collect::<String>())["profiles"][0]["syscalls"][0]["calls"],
        3
    );
}

#[test]
fn arithmetic_is_no_log() {
    report("f(x) = 1\ng(2) = 4\n", "").exits(1).says("not a fswhy result");
}

#[test]
fn a_time_that_mail_moved_to_the_next_line_is_kept() {
    let log = "7 10:00:00.1 read(3, \"a\", 9) = 1 <0.250000>\n\
               7 10:00:00.4 read(3, 0x1, 9) = -1 EAGAIN (Resource temporarily unavailable) <0.500000>\n\
               7 10:00:01.0 close(3) = 0 <0.000010>\n";
    let wrapped = log.replace("1 <0.25", "1\n<0.25").replace("Resource ", "Resource\n");
    assert_eq!(document(wrapped), document(log));
}

#[test]
fn a_call_that_never_ended_does_not_shorten_the_others() {
    let log = "7 10:00:00.1 fsync(3) = 0 <2.000000>\n7 10:00:02.2 fsync(3 <unfinished ...>\n";
    let shown = report(log, "").exits(0).stdout;
    let row = shown.lines().find(|line| line.contains("+1 unfinished")).unwrap();
    assert!(!row.contains("1.00 s"), "{row}");
}

#[test]
fn a_table_and_a_log_of_one_command_do_not_differ() {
    crate::support::needs!("strace");
    let directory = tempfile::tempdir().unwrap();
    let script = r#"work='dd if=/dev/zero of=out bs=1 count=900'
        strace -c -o table $work; strace -T -y -o log $work; "$0" compare table log"#;
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, crate::support::FSWHY]).current_dir(&directory);
    let screen = crate::support::Run::run(&mut shell).exits(0).stdout;
    assert!(screen.contains("Filesystem calls") && !screen.contains("grew"), "{screen}");
}

#[test]
fn reads_that_grew_count_in_logs_that_name_no_process() {
    let directory = tempfile::tempdir().unwrap();
    for (name, reads) in [("old", 100), ("new", 5000)] {
        let log = "read(3</data/file>, \"a\", 1) = 1 <0.000100>\n".repeat(reads);
        std::fs::write(directory.path().join(name), log).unwrap();
    }
    let mut compare = crate::support::fswhy("compare old new");
    let screen = crate::support::Run::run(compare.current_dir(&directory)).exits(3).stdout;
    assert!(screen.contains("went from 100 to 5,000"), "{screen}");
}
