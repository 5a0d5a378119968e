//! A watch that is under way, and what its result holds.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::mock::{Answer, Mock, Op};
use crate::support::{fswhy, wait_until};

pub struct Running {
    child: Child,
    files: TempDir,
}

impl Running {
    /// It saves `result.json`, and any relative path in `flags`, where [`Self::file`] finds them.
    pub fn start(flags: &str, directories: &[&Path]) -> Self {
        let mut command = fswhy(&format!("watch --interval 100ms --json result.json {flags}"));
        Self::of(command.args(directories))
    }

    pub fn of(command: &mut Command) -> Self {
        let files = tempfile::tempdir().unwrap();
        let screen = File::create(files.path().join("screen")).unwrap();
        command.stderr(screen.try_clone().unwrap()).stdout(screen);
        Self { child: command.current_dir(&files).process_group(0).spawn().unwrap(), files }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.files.path().join(name)
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.file(name)).unwrap_or_default()
    }

    #[track_caller]
    pub fn until_it_says(&self, words: &str) {
        wait_until(words, || self.text("screen").contains(words));
    }

    pub fn signal(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    /// As `kill` does with the id that the shell shows.
    pub fn signal_first_process(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// How long it took to exit from now.
    #[track_caller]
    pub fn exits(&mut self, code: i32) -> Duration {
        let began = Instant::now();
        wait_until("it has exited", || self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.text("screen"));
        began.elapsed()
    }

    #[track_caller]
    pub fn interrupted(&mut self) -> Value {
        self.signal(Signal::INT);
        self.exits(130);
        self.result()
    }

    pub fn result(&self) -> Value {
        serde_json::from_str(&self.text("result.json")).unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.signal(Signal::KILL);
            _ = self.child.wait();
        }
    }
}

pub fn until_it_has_probed(mock: &Mock) {
    let before = mock.count(Op::Read);
    wait_until("it has probed", || mock.count(Op::Read) >= before + 4);
}

pub fn hang(mock: &Mock) {
    mock.hook(|_| Answer::Stall);
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("not a number: {value}"))
}

/// The figures of one kind of probe on one directory.
pub fn probe<'d>(document: &'d Value, directory: usize, name: &str) -> &'d Value {
    let probes = items(&document["watch"]["directories"][directory]["probes"]);
    probes.iter().find(|it| it["name"] == name).unwrap_or(&Value::Null)
}

/// The findings against a mount. A busy machine may add a note on its own pauses.
pub fn blamed(document: &Value) -> Vec<&Value> {
    items(&document["findings"]).iter().filter(|it| it["target"].is_string()).collect()
}

pub fn longest_stall(document: &Value) -> &Value {
    let by_length =
        |a: &&Value, b: &&Value| number(&a["seconds"]).total_cmp(&number(&b["seconds"]));
    items(&document["stalls"]).iter().max_by(by_length).expect("a stall")
}
