//! Where these tests run their labs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::mounts::Mounts;
use crate::support::{FSWHY, OrdinaryUser, Run, fswhy};

/// The turn to mount, a directory to show, and a `TMPDIR` that a lab must leave empty.
pub struct Bench {
    pub data: PathBuf,
    pub temporary: TempDir,
    pub mounts: Mounts,
}

impl Bench {
    pub fn new() -> Self {
        let mounts = Mounts::new();
        Self { data: mounts.directory(), temporary: tempfile::tempdir().unwrap(), mounts }
    }

    /// `fswhy lab` with `flags`, in which `DATA` stands for the directory.
    pub fn lab(&self, flags: &str) -> Command {
        let mut command = fswhy("lab");
        command.args(self.words(flags)).env("TMPDIR", self.temporary.path());
        command.env("FSWHY", FSWHY).env("DATA", &self.data).env("LC_ALL", "C");
        command
    }

    /// The same with a script for its command, in which `$1` is the lab's filesystem.
    pub fn script(&self, flags: &str, script: &str) -> Command {
        let mut command = self.lab(flags);
        command.args(["--", "bash", "-ec", script, "bash", "{}"]);
        command
    }

    #[track_caller]
    pub fn output(&self, flags: &str, script: &str) -> String {
        let ran = self.script(flags, script).run().exits(0);
        assert!(self.is_clean());
        ran.stdout
    }

    pub fn script_as(&self, user: &OrdinaryUser, flags: &str, script: &str) -> Command {
        let mut command = user.fswhy("lab");
        command.args(self.words(flags)).args(["--", "bash", "-ec", script, "bash", "{}"]);
        command
    }

    /// Whether no mount point, image or loop device of ours is left.
    pub fn is_clean(&self) -> bool {
        let backing =
            |device: fs::DirEntry| fs::read_to_string(device.path().join("loop/backing_file")).ok();
        let mut images = fs::read_dir("/sys/block").unwrap().flatten().filter_map(backing);
        fs::read_dir(&self.temporary).unwrap().count() == 0
            && !images.any(|image| Path::new(&image).starts_with(&self.temporary))
    }

    fn words(&self, flags: &str) -> Vec<String> {
        flags
            .split_whitespace()
            .map(|word| word.replace("DATA", self.data.to_str().unwrap()))
            .collect()
    }
}
