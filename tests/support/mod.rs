//! What the tests share. Each test binary uses a part of it.

#![allow(dead_code, unused_imports, unused_macros)]

pub mod fuse_servers;
pub mod guest;
pub mod mock;
pub mod mounts;
pub mod notices;
pub mod steady;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub use notices::skip;

pub const FSWHY: &str = env!("CARGO_BIN_EXE_fswhy");
pub const NOBODY: u32 = 65534;

/// Under `nohup` or `&` these come ignored, and fswhy would rightly go on ignoring them.
#[used]
#[allow(unsafe_code)]
#[unsafe(link_section = ".init_array")]
static RESTORE_SIGNALS: extern "C" fn() = {
    extern "C" fn restore() {
        for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP] {
            // SAFETY: this installs no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
    }
    restore
};

/// `fswhy` with `words`, split at spaces. Add paths with `.arg`.
pub fn fswhy(words: &str) -> Command {
    let mut command = Command::new(FSWHY);
    // The screen follows these, and must be the same wherever the tests run.
    command
        .env("LANG", "C.UTF-8")
        .env_remove("LC_ALL")
        .env_remove("LC_CTYPE")
        .env_remove("COLUMNS");
    command.args(words.split_whitespace());
    command
}

/// What a finished command left.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub raw: Output,
}

impl From<Output> for Ran {
    fn from(raw: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let ran = Self {
            code: raw.status.code(),
            stdout: text(&raw.stdout),
            stderr: text(&raw.stderr),
            raw,
        };
        assert!(!ran.stderr.contains("panicked at"), "{}", ran.stderr);
        ran
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stderr: {}\nstdout: {:.2000}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no {words:?} in: {}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}", self.stderr))
    }
}

pub trait Run {
    fn run(&mut self) -> Ran;
}

impl Run for Command {
    fn run(&mut self) -> Ran {
        self.output().unwrap_or_else(|error| panic!("{self:?}: {error}")).into()
    }
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub fn has(program: &str) -> bool {
    which::which(program).is_ok()
}

/// `needs!(root)`, `needs!("strace", "rsync")` or `needs!(condition => "reason")`.
macro_rules! needs {
    (root) => {
        $crate::support::needs!($crate::support::is_root() => "needs root")
    };
    ($condition:expr => $reason:expr) => {
        if !$condition {
            return $crate::support::skip($reason);
        }
    };
    ($($program:literal),+) => {
        $($crate::support::needs!($crate::support::has($program) => concat!("needs ", $program));)+
    };
}
pub(crate) use needs;

/// An ordinary user: `nobody` if the tests run as root, with a home and a binary within reach.
pub struct OrdinaryUser {
    home: TempDir,
}

impl OrdinaryUser {
    pub fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::set_permissions(&home, fs::Permissions::from_mode(0o777)).unwrap();
        // By a child, so that no thread of ours holds the copy open for writing (ETXTBSY).
        Command::new("cp").arg(FSWHY).arg(home.path()).run().exits(0);
        Self { home }
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(self.home()).env("HOME", self.home());
        command
    }

    pub fn fswhy(&self, words: &str) -> Command {
        let mut command = self.command(self.home().join("fswhy"));
        command.args(words.split_whitespace());
        command
    }
}

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
