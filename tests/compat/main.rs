//! `fswhy mdtest` and `fswhy bonnie++`.

#[path = "../support/mod.rs"]
mod support;

mod bonnie;
mod bonnie_work;
mod mdtest_output;
mod mdtest_work;
mod original_bonnie;
mod packets;
mod safety;
mod spellings;

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use support::{Run, fswhy};

fn mdtest(words: &str, directory: &Path) -> Command {
    let mut command = fswhy(&format!("mdtest {words} -d"));
    command.arg(directory);
    command
}

fn bonnie(words: &str, directory: &Path) -> Command {
    let mut command = fswhy(&format!("bonnie++ {words} -d"));
    command.arg(directory);
    command
}

/// On tmpfs, where a flush costs nobody else anything.
fn in_memory() -> tempfile::TempDir {
    tempfile::tempdir_in("/dev/shm").unwrap()
}

/// Every path below `directory`, sorted.
fn tree(directory: &Path) -> Vec<String> {
    let found =
        Command::new("find").arg(directory).args(["-mindepth", "1", "-printf", "%P\n"]).run();
    let mut paths: Vec<String> = found.exits(0).stdout.lines().map(Into::into).collect();
    paths.sort();
    paths
}

#[track_caller]
fn phase<'d>(document: &'d Value, name: &str) -> &'d Value {
    let all = document["measurements"].as_array().unwrap();
    all.iter().find(|it| it["phase"] == name).unwrap_or_else(|| panic!("no {name}"))
}

fn column(document: &Value, field: &str) -> Vec<Value> {
    document["measurements"].as_array().unwrap().iter().map(|it| it[field].clone()).collect()
}

/// The calls that `command` and its children made, as strace writes them.
fn traced(calls: &str, command: &Command) -> String {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut strace = Command::new("strace");
    strace.args(["-f", "-qq", "--seccomp-bpf", "-s", "0", "-e", calls, "-o"]).arg(log.path());
    strace.arg(command.get_program()).args(command.get_args()).run().exits(0);
    std::fs::read_to_string(log).unwrap()
}
