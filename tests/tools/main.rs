//! `fswhy bench tools`, with the real programs.

#[path = "../support/mod.rs"]
mod support;

mod figures;
mod safety;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

fn has_dovecot() -> bool {
    ["/usr/lib/dovecot/imap", "/usr/libexec/dovecot/imap"].iter().any(|at| Path::new(at).exists())
}

fn bench(directory: &Path, flags: &str) -> Command {
    let mut command = support::fswhy(&format!("bench tools --json - {flags}"));
    command.arg(directory);
    command
}

fn row<'a>(document: &'a Value, name: &str) -> &'a Value {
    let mut rows = document["tools"].as_array().unwrap().iter();
    rows.find(|row| row["name"] == name).unwrap_or_else(|| panic!("no {name} in {document}"))
}

#[track_caller]
fn assert_empty(directory: &Path) {
    let left: Vec<_> = fs::read_dir(directory).unwrap().collect();
    assert!(left.is_empty(), "{left:?}");
}

/// A script that takes a program's place on the `PATH`. In it, `$REAL` is that program and
/// `$NOTES` a file to write to.
struct StandIn(TempDir);

impl StandIn {
    fn new(program: &str, script: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let (real, notes) = (which::which(program).unwrap(), directory.path().join("notes"));
        let text = format!("#!/bin/sh\nREAL={real:?} NOTES={notes:?}\n{script}\n");
        // By a child, so that no thread of ours holds the script open for writing (ETXTBSY).
        let path = directory.path().join(program);
        let mut write = Command::new("sh");
        write.args(["-c", r#"printf %s "$0" > "$1""#, &text]).arg(&path).status().unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        Self(directory)
    }

    fn path(&self) -> String {
        format!("{}:{}", self.0.path().display(), std::env::var("PATH").unwrap())
    }

    fn notes(&self) -> String {
        fs::read_to_string(self.0.path().join("notes")).unwrap_or_default()
    }
}
