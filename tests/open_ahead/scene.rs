//! A small tree on a mock, and commands that run in it with and without boost.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::support::mock::{Mock, Settings};
use crate::support::{Ran, Run, fswhy};

const PRELUDE: &str = include_str!("prelude.py");
/// Each holds its own name.
const FILES: [&str; 6] = ["a", "b", "c", "d/a", "d/b", "d/e/a"];

pub struct Scene {
    pub mock: Mock,
    /// What is boosted.
    pub top: PathBuf,
    pub elsewhere: PathBuf,
}

pub struct Outcome {
    pub ran: Ran,
    pub document: Value,
}

impl Scene {
    pub fn new() -> Self {
        Self::with(Settings::cached_for(Duration::from_secs(600)))
    }

    pub fn with(settings: Settings) -> Self {
        let mock = Mock::with(Settings { check_permissions: true, ..settings });
        fs::create_dir_all(mock.path().join("d/e")).unwrap();
        FILES.iter().for_each(|name| fs::write(mock.path().join(name), name).unwrap());
        symlink("a", mock.path().join("link")).unwrap();
        mock.reset_counts();
        Self { top: mock.path().into(), elsewhere: mock.mounts().directory(), mock }
    }

    /// `fswhy` ready for the command's words. The names in `list` are opened ahead at once.
    pub fn boost_by(&self, mut fswhy: Command, list: &str) -> Command {
        let (path, names) = (self.elsewhere.join("list"), list.replace(' ', "\n"));
        fs::write(&path, names).unwrap();
        fswhy.args(["boost", "--open-ahead", "--files-from"]).arg(path);
        fswhy.arg("--json").arg(self.elsewhere.join("result")).arg(&self.top).arg("--");
        fswhy.current_dir(&self.top).env("BOOSTED", "1");
        fswhy
    }

    pub fn boost(&self, list: &str) -> Command {
        self.boost_by(fswhy(""), list)
    }

    pub fn finish(&self, boost: &mut Command) -> Outcome {
        let ran = boost.run().exits(0);
        let saved = fs::read(self.elsewhere.join("result")).unwrap();
        Outcome { ran, document: serde_json::from_slice(&saved).unwrap() }
    }

    pub fn run(&self, list: &str, script: &str) -> Outcome {
        self.finish(self.boost(list).args(python(script)))
    }

    /// Builds a program that has no C library.
    pub fn compile(&self, flags: &str, assembly: &str) -> PathBuf {
        let [source, program] = ["program.s", "program"].map(|name| self.elsewhere.join(name));
        fs::write(&source, format!(".globl _start\n_start:\n{assembly}\n")).unwrap();
        let mut gcc = Command::new("gcc");
        gcc.args(["-static", "-nostdlib", flags, "-o"]).args([&program, &source]).run().exits(0);
        program
    }
}

/// The words that run `script`, which may be indented as a whole, after the prelude.
pub fn python(script: &str) -> [String; 5] {
    let script = if script.starts_with('\n') { script.into() } else { format!(" {script}") };
    ["/usr/bin/python3", "-I", "-S", "-c", &format!("{PRELUDE}\nif True:{script}")].map(Into::into)
}

/// Runs `script` on fresh trees, with and without boost. Both must print `expected`, word for word.
#[track_caller]
pub fn both_print(list: &str, script: &str, expected: &str) -> Outcome {
    let plain = run_in(Scene::new().mock.path(), script);
    assert_eq!(words(&plain), expected, "without boost: {script}");
    Scene::new().run(list, script).prints(expected)
}

fn run_in(directory: &Path, script: &str) -> Ran {
    let [program, arguments @ ..] = python(script);
    Command::new(program).args(arguments).current_dir(directory).run().exits(0)
}

fn words(ran: &Ran) -> String {
    ran.stdout.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Outcome {
    pub fn count(&self, name: &str) -> u64 {
        let count = self.document["boost"]["fetched"]["opened_ahead"][name].as_u64();
        count.unwrap_or_else(|| panic!("no {name}: {}", self.ran.stderr))
    }

    #[track_caller]
    pub fn prints(self, expected: &str) -> Self {
        assert_eq!(words(&self.ran), expected, "{}", self.ran.stderr);
        self
    }

    #[track_caller]
    pub fn handed_over(self, count: u64) -> Self {
        assert_eq!(self.count("handed_over"), count, "{}", self.document["boost"]["fetched"]);
        self
    }
}
