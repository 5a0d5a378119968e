//! `fswhy boost` with a list, a record, or mapped files. Gains are judged by who waited for each
//! request, never by the clock.

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code)]
#[path = "../boost/server.rs"]
mod server;

mod files_from;
mod mapped;
mod records;
mod refusals;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use server::{LONG, Server};
use support::mock::{Op, Settings};

const PYTHON: &str = "/usr/bin/python3";
const MODES: [&str; 2] = ["", "--open-ahead"];

/// A slow mount that keeps what it has fetched, and a local directory to work in.
struct Scene {
    server: Server,
    home: TempDir,
}

impl Scene {
    fn new() -> Self {
        Self::with(Settings {
            negative_timeout: LONG,
            keep_cache: true,
            ..Settings::cached_for(LONG)
        })
    }

    fn with(settings: Settings) -> Self {
        Self { server: Server::slow(settings), home: tempfile::tempdir().unwrap() }
    }

    /// Makes small files in ten directories, and returns their names in a shuffled order.
    fn add_samples(&self, count: usize) -> Vec<String> {
        let mut names: Vec<_> =
            (0..count).map(|index| format!("d{}/f{index}", index % 10)).collect();
        names.iter().for_each(|name| _ = self.server.mock.add_file(name, 100));
        fastrand::Rng::with_seed(1).shuffle(&mut names);
        names
    }

    fn at(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn save(&self, name: &str, lines: &[String]) {
        fs::write(self.at(name), lines.join("\n") + "\n").unwrap();
    }

    /// Runs `script` on the mount, with the local directory as `$1`. Files in `flags` are local.
    fn boost(&self, flags: &str, script: &str) -> Command {
        let mut boost = support::fswhy(&format!("boost {flags}"));
        let mount = self.server.mock.path();
        boost.arg(mount).args(["--", "sh", "-c", &format!("cd \"$0\"; {script}")]);
        boost.args([mount, self.home.path()]).current_dir(&self.home);
        boost
    }

    /// The requests of this kind that the command had to wait for itself.
    fn waited(&self, op: Op) -> usize {
        self.server.seen(false, &[op]).len()
    }

    fn fetched(&self) -> usize {
        let ops = [Op::Lookup, Op::Getattr, Op::Open, Op::Read, Op::Opendir, Op::Readdir];
        self.server.seen(true, &ops).len()
    }

    /// Checks that most of `files` were read ahead and, in that mode, opened ahead too.
    #[track_caller]
    fn assert_gained(&self, mode: &str, files: usize) {
        let waits = [Op::Lookup, Op::Read, Op::Open].map(|op| self.waited(op));
        let saved = if mode.is_empty() { &waits[..2] } else { &waits[..] };
        assert!(saved.iter().all(|waits| *waits < files / 3), "{mode}: {waits:?} of {files}");
    }
}
