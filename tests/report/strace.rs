//! The logs and tables of strace.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Run, needs};
use crate::{assert_near, documents, find, fixture_text, report};

/// What strace writes for a shell that runs programs side by side.
fn traced(flags: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("a, \"b\" = 1"), "text").unwrap();
    let script = "exec >/dev/null; cat a* | cat & cat absent; wait";
    let mut strace = Command::new("strace");
    strace.args(flags.split(' ')).args(["sh", "-c", script]).current_dir(&directory);
    let stderr = strace.run().exits(0).stderr;
    fs::read_to_string(directory.path().join("log")).unwrap_or(stderr)
}

fn counts(document: &Value) -> BTreeMap<String, (u64, u64)> {
    let count = |row: &Value, key| row[key].as_u64().unwrap();
    let rows = document["profiles"][0]["syscalls"].as_array().unwrap().iter();
    rows.map(|row| (row["name"].to_string(), (count(row, "calls"), count(row, "errors")))).collect()
}

#[test]
fn every_form_of_log_has_the_counts_of_straces_own_table() {
    needs!("strace");
    let forms =
        ["-o log", "-o log -t -y", "-o log -ttt -yy -i -xx", "-o log -r", "-tt -y", "-r", "-s 200"];
    for form in forms {
        let output = traced(&format!("-f -T -C {form}"));
        let (log, table) = output.split_at(output.rfind("% time").unwrap());
        let from_log = &documents(log)[0];
        assert_eq!(counts(from_log), counts(&documents(table)[0]), "{form}:\n{log}");
        assert_eq!(counts(from_log), counts(&documents(&output)[0]), "{form}");
        assert_eq!(from_log["profiles"][0]["command"][0], "sh", "{form}");
    }
}

#[test]
fn a_file_is_known_by_its_descriptor_with_or_without_y() {
    needs!("strace");
    for form in ["", " -y"] {
        let log = traced(&format!("-f -T -o log{form}"));
        let of_the_file = |line: &&str| line.contains("= 1\"") || line.contains("\"text\"");
        let pid = log.lines().find(of_the_file).unwrap().split(' ').next().unwrap();
        let own = log.lines().filter(|line| line.starts_with(pid));
        let own = own.skip_while(|line| !(line.contains("openat") && of_the_file(line)));
        // Its neighbours may have cut every one of these calls in two, so start as a log does.
        let own: Vec<_> = log.lines().take(1).chain(own).collect();
        let files = documents(own.join("\n"))[0]["profiles"][0]["files"].clone();
        let is_it = |file: &&Value| file["path"].as_str().unwrap().ends_with("a, \"b\" = 1");
        let file = files.as_array().unwrap().iter().find(is_it).unwrap();
        assert_eq!(file["by_kind"]["read"]["calls"], 2, "{form}");
    }
}

#[test]
fn pieces_are_joined_and_time_goes_to_the_right_place() {
    let profile = &documents(fixture_text("strace.log"))[0]["profiles"][0];
    assert_near(&profile["wall_seconds"], 2.0);
    assert_eq!((&profile["command"], &profile["exit_code"]), (&json!(["tool", "a b"]), &json!(7)));
    let call = |name| find(&profile["syscalls"], "name", name);
    assert_near(&call("newfstatat")["seconds"], 0.75);
    assert_near(&call("newfstatat")["missing"]["seconds"], 0.25);
    assert_eq!((&call("read")["class"], &call("read")["errors"]), (&json!("waiting"), &json!(1)));
    assert_eq!((&call("write")["calls"], &call("pause")["unfinished"]), (&json!(1), &json!(1)));
    assert_eq!(profile["syscalls"].as_array().unwrap().len(), 10);
    assert_eq!(profile["slowest"][0]["path"], r"/mnt/far/caf\xe9");
    assert_eq!(profile["directories"][0]["path"], "/mnt/far");
    assert_eq!(
        (&profile["listed_stats"]["calls"], &profile["entries_listed"]),
        (&json!(2), &json!(2))
    );
}

#[test]
fn a_log_larger_than_the_head_is_diagnosed() {
    let listing = "getdents64(3</mnt/far>, 0x55 /* 20002 entries */, 32768) = 96 <0.002000>\n";
    let stat = |n| {
        format!("statx(AT_FDCWD</mnt>, \"far/{n}\", 0, STATX_ALL, {{stx_size=1}}) = 0 <0.001000>\n")
    };
    let log: String = [listing.into()].into_iter().chain((0..20_000).map(stat)).collect();
    let document = &documents(log)[0];
    assert_eq!(counts(document)["\"statx\""], (20_000, 0));
    assert_eq!(document["findings"][0]["id"], "stat-storm");
}

#[test]
fn a_table_warns_that_it_may_be_processor_time() {
    needs!("strace");
    for flags in ["-f -c", "-f -c -w", "-f -c -U name,errors,max-time,calls,time-total"] {
        let table = traced(&format!("{flags} -o log"));
        let document = &documents(&table)[0];
        assert_eq!(counts(document)["\"pipe2\""], (1, 0), "{table}");
        assert!(document["warnings"][0]["message"].as_str().unwrap().contains("processor time"));
        assert_eq!(documents(table.replace('.', ",")), documents(&table));
        report(&table[..table.len() / 2], "").exits(1).says("truncated");
    }
}

#[test]
fn line_ends_and_padding_change_nothing() {
    let log = fixture_text("strace.log");
    for end in ["\r\n", "\r", "  \n"] {
        assert_eq!(documents(log.replace('\n', end)), documents(&log), "{end:?}");
    }
}

#[test]
fn a_log_without_times_says_how_to_get_them() {
    let warning = find(&documents("close(3) = 0\n")[0]["warnings"], "id", "strace-untimed").clone();
    assert!(warning["message"].as_str().unwrap().contains("-T"));
}

#[test]
fn a_log_cut_short_says_so() {
    let log = fixture_text("strace.log");
    let cut = &documents(&log[..log.find("SIGKILL").unwrap()])[0];
    find(&cut["warnings"], "id", "log-truncated");
}

#[test]
fn an_unknown_descriptor_neither_blames_nor_clears_the_filesystem() {
    let log = "10:00:00.0 read(7, \"x\", 1) = 1 <2.0>\n10:00:02.0 fsync(8) = 0 <0.001>\n";
    let document = &documents(log)[0];
    let class = |name| &find(&document["profiles"][0]["syscalls"], "name", name)["class"];
    assert_eq!([class("read"), class("fsync")], ["other", "filesystem"]);
    assert_eq!(document["findings"], json!([]));
    let warning = find(&document["warnings"], "id", "descriptors-unknown");
    assert!(warning["message"].as_str().unwrap().contains("-y"));
}

#[test]
fn a_named_pipe_is_waiting_once_a_stat_shows_it() {
    let log = [
        r#"openat(AT_FDCWD, "/run/pipe", O_RDONLY) = 3 <2.0>"#,
        r#"newfstatat(3, "", {st_mode=S_IFIFO|0644, ...}, AT_EMPTY_PATH) = 0 <0.001>"#,
        r#"read(3, "x", 1) = 1 <1.0>"#,
        r#"openat(AT_FDCWD, "/run/pipe", O_RDONLY) = 4 <3.0>"#,
    ];
    let profile = &documents(log.join("\n"))[0]["profiles"][0];
    for (name, seconds) in [("openat", 5.0), ("read", 1.0)] {
        let call = find(&profile["syscalls"], "name", name);
        assert_eq!((&call["class"], &call["by_class"]), (&json!("waiting"), &Value::Null));
        assert_near(&call["seconds"], seconds);
    }
    for list in ["files", "directories", "slowest"] {
        assert_near(&profile[list][0]["seconds"], 0.001);
    }
}

#[test]
fn a_cut_command_keeps_its_mark_and_a_copy_blames_neither_file() {
    let log = [
        r#"execve("/bin/cp", ["cp", "a", ...], 0x7f /* 3 vars */) = 0 <0.001>"#,
        "copy_file_range(3</a>, NULL, 4</b>, NULL, 4096, 0) = 4096 <2.0>",
    ];
    let profile = &documents(log.join("\n"))[0]["profiles"][0];
    assert_eq!(profile["command"], json!(["cp", "a", "..."]));
    assert_eq!(profile["files"], Value::Null);
    assert_near(&profile["unknown_path"]["seconds"], 2.0);
}

#[test]
fn a_long_log_in_utf_16_reads_as_it_does_in_utf_8() {
    let log = "access(\"/mnt/caf\u{e9}\", F_OK) = 0 <0.000100>\n".repeat(30_000);
    let wide: Vec<u8> =
        format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let read = documents(wide);
    assert_eq!(read[0]["profiles"][0]["syscalls"][0]["calls"], 30_000);
    assert_eq!(read, documents(log));
}
