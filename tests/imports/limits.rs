//! Files past a limit are refused, and the limit is named.

use std::process::Command;

use crate::support::{FSWHY, Run};
use crate::{fixture, report};

#[test]
fn each_limit_is_named() {
    let row = fixture("bonnie.csv").lines().next().unwrap().to_owned() + "\n";
    let job = r#"{"jobname": "a"},"#;
    let cases = [
        (
            format!("{{\"fio version\": \"fio-3.33\", \"jobs\": [{}", job.repeat(25_001)),
            "rows: the limit is 25,000",
        ),
        ("mdtest-4.0.0 was launched with 1\n".repeat(5002), "results: the limit is 5,000"),
        (format!("{{\"a\": {}", "[".repeat(64)), "the limit is 64 levels"),
        (format!("close(3) = 0\n{}", "x".repeat(17 << 20)), "the limit is 16 MiB"),
        (format!("{row}{}", "x".repeat(17 << 20)), "the limit is 16 MiB"),
    ];
    for (content, limit) in cases {
        report(content, "").exits(1).says(limit);
    }
}

#[test]
fn forks_do_not_each_hold_a_copy_of_the_descriptors() {
    let open =
        |n| format!("1 openat(AT_FDCWD, \"/mnt/file{n}\", O_RDONLY) = {} <0.000500>\n", n + 3);
    // These children are never seen to end.
    let child = |pid| format!("1 fork() = {pid} <0.000100>\n{pid} close(3) = 0 <0.000005>\n");
    let log: String = (0..1000).map(open).chain((2..10_000).map(child)).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -d 300000; exec \"$0\" report \"$1\"", FSWHY]).arg(file.path());
    assert!(limited.run().exits(0).stdout.contains("9,998"));
}
