//! Access times: which of them a command may read, and where fetching would change them.
//!
//! A command is cleared only if every program and option in it is known. [`programs`], [`find`],
//! [`tar`] and [`git`] know those that walk trees, and [`script`] takes a shell's line apart.

mod find;
mod git;
mod mount;
mod options;
mod programs;
mod script;
mod tar;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use mount::Updates;
use options::Syntax;

/// Programs that walk no tree and run no other, but often stand beside a walker.
const BYSTANDERS: &str = "cat cut head tail tee tr uniq wc sleep echo true false \
    gzip pigz bzip2 xz zstd md5sum sha1sum sha256sum sha512sum b2sum";
/// Binaries that hold many programs, each reached by a link.
const MULTI_CALL: [&str; 2] = ["busybox", "coreutils"];

/// The access times that fetching must leave as they are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Keep {
    Nothing,
    /// Those of files and symbolic links.
    Files,
    All,
}

impl Keep {
    /// What `command` may read, if it starts in our directory and environment.
    pub fn for_command(command: &[OsString]) -> Self {
        match Review::of(command) {
            // A command that lists nothing would have left every time as it was.
            (review, true) if !review.walks => Self::All,
            (review, true) if review.reads_file_times => Self::Files,
            (_, true) => Self::Nothing,
            (_, false) => Self::All,
        }
    }

    /// The same where the user has named the files to read, which clears an unknown program.
    pub fn for_command_with_a_list(command: &[OsString]) -> Self {
        match Review::of(command) {
            (review, _) if review.has_suspect_option => Self::All,
            (review, _) if review.reads_file_times => Self::Files,
            _ => Self::Nothing,
        }
    }
}

/// What is known of a command so far. Its methods give `None` for one that is not cleared.
#[derive(Default)]
struct Review {
    walks: bool,
    reads_file_times: bool,
    /// A program that can show or copy access times has an option that may ask for that.
    has_suspect_option: bool,
    /// The working directory may no longer be ours.
    has_moved: bool,
    depth: usize,
}

impl Review {
    /// Of programs that run programs. No real command comes near it.
    const DEEPEST: usize = 16;

    /// With whether the command is cleared.
    fn of(command: &[OsString]) -> (Self, bool) {
        let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
        let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
        let mut review = Self::default();
        let is_cleared = review.command(&words).is_some();
        (review, is_cleared)
    }

    fn command(&mut self, words: &[&str]) -> Option<()> {
        let (program, arguments) = words.split_first()?;
        require(self.depth < Self::DEEPEST)?;
        self.depth += 1;
        let name = installed_name(program)?;
        let cleared = match name {
            "sh" | "dash" | "bash" => self.shell(arguments),
            "env" => self.env(arguments),
            "sort" => programs::SORT.parse(arguments).map(drop),
            _ if BYSTANDERS.split_whitespace().any(|known| known == name) => Some(()),
            _ => match programs::wrapper(name) {
                Some((syntax, own_operands)) => {
                    self.command(syntax.parse_leading(arguments)?.1.get(own_operands..)?)
                }
                None => self.walker(name, program, arguments),
            },
        };
        self.depth -= 1;
        cleared
    }

    fn walker(&mut self, name: &str, program: &str, arguments: &[&str]) -> Option<()> {
        self.walks = true;
        let cleared = match name {
            "ls" => programs::shows_another_time(&programs::LS, arguments),
            "du" => programs::shows_another_time(&programs::DU, arguments),
            "cp" => programs::cp(arguments),
            "rsync" => programs::rsync(arguments),
            "find" => find::review(self, arguments),
            "tar" => tar::review(self, program, arguments),
            "git" => return git::review(program, arguments).filter(|()| !self.has_moved),
            // No option of these reads the time or runs a program.
            "grep" | "chmod" | "chown" | "chgrp" | "rm" => Some(()),
            _ => return None,
        };
        self.has_suspect_option |= cleared.is_none();
        cleared
    }

    fn env(&mut self, arguments: &[&str]) -> Option<()> {
        const ENV: Syntax = Syntax { short: "vC:", long: "debug chdir=" };
        let (options, rest) = ENV.parse_leading(arguments)?;
        self.has_moved |= options.iter().any(|option| matches!(option.name, "C" | "chdir"));
        self.command(without_locale_settings(rest))
    }

    fn shell(&mut self, arguments: &[&str]) -> Option<()> {
        let ["-c" | "-ec", line, ..] = arguments else { return None };
        // Either can give a program's name another meaning.
        let redefines = |name: &str| name == "BASH_ENV" || name.starts_with("BASH_FUNC_");
        require(!std::env::vars_os().any(|(name, _)| redefines(&name.to_string_lossy())))?;
        for words in script::commands(line)? {
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            match without_locale_settings(&words) {
                [] | [":" | "exit" | "wait", ..] => {}
                ["cd", ..] => self.has_moved = true,
                ["exec" | "time", rest @ ..] => self.command(rest)?,
                words => self.command(words)?,
            }
        }
        Some(())
    }
}

/// Any other variable might choose the program or add options, and is left to pass for an unknown
/// program.
fn without_locale_settings<'a>(words: &'a [&'a str]) -> &'a [&'a str] {
    let is_setting = |word: &&&str| {
        word.split_once('=').is_some_and(|(name, _)| {
            matches!(name, "LANG" | "LANGUAGE" | "TZ") || name.starts_with("LC_")
        })
    };
    &words[words.iter().take_while(is_setting).count()..]
}

/// The name of `program`, unless a script or a link to another program goes by it.
fn installed_name(program: &str) -> Option<&str> {
    require(program.starts_with('/') || !program.contains('/'))?;
    let name = Path::new(program).file_name()?.to_str()?;
    let path = which::which(program).ok()?.canonicalize().ok()?;
    let real = path.file_name()?.to_str()?;
    let is_itself = real == name || real.strip_prefix("gnu") == Some(name);
    require(
        is_itself || MULTI_CALL.contains(&real) || matches!((name, real), ("sh", "dash" | "bash")),
    )?;
    let mut magic = [0; 4];
    File::open(&path).ok()?.read_exact(&mut magic).ok()?;
    (&magic == b"\x7fELF").then_some(name)
}

/// The output of a program that is asked about its own settings.
fn ask(program: &str, arguments: &[&str]) -> Option<String> {
    let output = std::process::Command::new(program).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}
