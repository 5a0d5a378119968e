//! `fswhy profile`, on real commands and with both back ends.

#[path = "../support/mod.rs"]
mod support;

/// Runs each scenario, a function of the back end's name, once with each.
macro_rules! with_both_backends {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            #[test]
            fn ebpf() {
                crate::support::needs!(root);
                super::$scenario("ebpf");
            }

            #[test]
            fn ptrace() {
                super::$scenario("ptrace");
            }
        }
    )+};
}

mod attach;
mod command;
mod counts;
mod findings;
mod kernel;
mod links;
mod paths;
mod processes;
mod rights;
mod stalls;
mod time;
mod waits;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use support::{Ran, Run, fswhy};
use tempfile::TempDir;

/// A result document with one profile.
struct Profiled(Value);

impl Profiled {
    #[track_caller]
    fn from(ran: Ran) -> Self {
        Self(ran.exits(0).json())
    }

    fn profile(&self) -> &Value {
        &self.0["profiles"][0]
    }

    #[track_caller]
    fn entry(&self, list: &str, key: &str, wanted: &str) -> &Value {
        let entries = &self.profile()[list];
        let found = entries.as_array().into_iter().flatten().find(|entry| entry[key] == wanted);
        found.unwrap_or_else(|| panic!("no {wanted} in {list}: {entries:#}"))
    }

    #[track_caller]
    fn syscall(&self, name: &str) -> &Value {
        self.entry("syscalls", "name", name)
    }

    #[track_caller]
    fn place(&self, list: &str, path: &Path) -> &Value {
        self.entry(list, "path", path.to_str().unwrap())
    }

    /// The seconds of all calls of one class.
    fn seconds_in(&self, class: &str) -> f64 {
        let part = |call: &Value| match call["by_class"].as_object() {
            Some(parts) => parts.get(class).map_or(0.0, |part| number(&part["seconds"])),
            None if call["class"] == class => number(&call["seconds"]),
            None => 0.0,
        };
        self.profile()["syscalls"].as_array().unwrap().iter().map(part).sum()
    }

    /// With page faults, which any program has if its own code has left the cache.
    fn filesystem_seconds(&self) -> f64 {
        let faults = self.profile()["page_faults"]["seconds"].as_f64().unwrap_or(0.0);
        self.seconds_in("filesystem") + faults
    }

    #[track_caller]
    fn finding(&self, id: &str) -> &Value {
        let findings = self.0["findings"].as_array().unwrap();
        let found = findings.iter().find(|finding| finding["id"] == id);
        found.unwrap_or_else(|| panic!("no {id} in {findings:#?} from {:#}", self.profile()))
    }
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// `fswhy profile` up to the command, with the document on standard output.
fn profiler(backend: &str) -> Command {
    fswhy(&format!("profile --quiet --with-arguments --json - --backend {backend} --"))
}

#[track_caller]
fn profile(backend: &str, directory: &Path, words: &[impl AsRef<OsStr>]) -> Profiled {
    Profiled::from(profiler(backend).args(words).current_dir(directory).run())
}

fn python(script: &str) -> [String; 5] {
    // `python3` may be a version manager's script, whose own calls would be counted.
    static INTERPRETER: LazyLock<String> = LazyLock::new(|| {
        Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).run().stdout
    });
    let script = format!("import os, sys, time\n{script}");
    [INTERPRETER.trim(), "-I", "-S", "-c", &script].map(Into::into)
}

/// A temporary directory, and its path without symbolic links.
fn workspace() -> (TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().canonicalize().unwrap();
    (directory, path)
}
