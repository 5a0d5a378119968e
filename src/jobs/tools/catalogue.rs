//! The programs: what each runs, and the state that it starts from.
//!
//! All run in one private directory, which holds the tree as `mail`. Whatever else appears there
//! is removed before the next program.

use std::path::PathBuf;

use self::Step::{Copy, Generate, Mailbox, MakeDirectory, PrivateModes, Remove, Run};

/// Where distributions put Dovecot's programs, which are not on the `PATH`.
const IMAP_PATHS: [&str; 3] =
    ["/usr/lib/dovecot/imap", "/usr/libexec/dovecot/imap", "/usr/local/libexec/dovecot/imap"];

/// Lines are split at spaces. `{user}`, `{group}` and `{area}` stand for ours.
pub enum Step {
    Run(&'static str),
    /// If it is there.
    Remove(&'static str),
    MakeDirectory(&'static str),
    Copy(&'static str, &'static str),
    /// Another tree like `mail`.
    Generate(&'static str),
    /// Gives `mail` back the modes that it was made with.
    PrivateModes,
    /// A home for Dovecot, with the largest folder as its inbox.
    Mailbox,
}

/// What it must fetch if it starts cold.
#[derive(Clone, Copy, PartialEq)]
pub enum Reads {
    Attributes,
    Contents,
}

pub struct Tool {
    pub name: &'static str,
    pub line: &'static str,
    pub reads: Reads,
    /// How many further copies of the tree it needs room for.
    pub copies: u64,
    pub once: &'static [Step],
    pub before_each: &'static [Step],
    pub afterwards: &'static [Step],
}

const fn tool(name: &'static str, line: &'static str) -> Tool {
    let reads = Reads::Attributes;
    Tool { name, line, reads, copies: 0, once: &[], before_each: &[], afterwards: &[] }
}

const fn chmod(name: &'static str, line: &'static str) -> Tool {
    Tool { before_each: &[PrivateModes], afterwards: &[PrivateModes], ..tool(name, line) }
}

const RSYNC: &str = "rsync -a --numeric-ids mail/ copy/";
const GIT_INIT: Step = Run("git init -q --bare --template= repository");
/// The threshold sends every file straight into one pack, as a clone would have it.
const GIT_ADD: Step =
    Run("git -c core.bigFileThreshold=1 --git-dir=repository --work-tree=mail add -A");
const GIT_COMMIT: Step = Run("git --git-dir=repository --work-tree=mail commit -qm mail");

pub static TOOLS: [Tool; 14] = [
    tool("ls", "ls --color -R mail"),
    tool("find", "find mail -not -user {user}"),
    tool("chown", "chown -R +{user}:+{group} mail"),
    chmod("chmod-o+w", "chmod -R o+w mail"),
    chmod("chmod-0755", "chmod -R 0755 mail"),
    Tool {
        reads: Reads::Contents,
        copies: 1,
        before_each: &[Remove("copy")],
        ..tool("rsync-first", RSYNC)
    },
    Tool { copies: 1, once: &[Run(RSYNC)], ..tool("rsync-again", RSYNC) },
    Tool {
        reads: Reads::Contents,
        copies: 1,
        before_each: &[Remove("mail.tar")],
        ..tool("tar-full", "tar --numeric-owner -cf mail.tar mail")
    },
    Tool {
        once: &[Run("tar --numeric-owner -g level0 -cf /dev/null mail")],
        before_each: &[Remove("mail.tar"), Copy("level0", "state")],
        // A remount may change the device's number, which would make every file new.
        ..tool("tar-incr", "tar --numeric-owner --no-check-device -g state -cf mail.tar mail")
    },
    Tool { copies: 1, before_each: &[Generate("old")], ..tool("rm", "rm -r old") },
    Tool {
        reads: Reads::Contents,
        copies: 3,
        once: &[
            Run("cvs -f -Q -d {area}/repository init"),
            Run("env -C mail cvs -f -Q -d {area}/repository import -ko -I ! -m mail mail a b"),
        ],
        before_each: &[Remove("work")],
        ..tool("cvs-checkout", "cvs -f -Q -d {area}/repository checkout -d work mail")
    },
    Tool {
        reads: Reads::Contents,
        copies: 2,
        once: &[GIT_INIT, GIT_ADD, GIT_COMMIT],
        before_each: &[Remove("work"), Remove("repository/index"), MakeDirectory("work")],
        ..tool("git-checkout", "git --git-dir=repository --work-tree=work checkout -qf")
    },
    Tool {
        copies: 1,
        once: &[GIT_INIT, GIT_ADD, GIT_COMMIT],
        // Without the lock it leaves the index, and so the next run's start, as it is.
        ..tool(
            "git-status",
            "git --no-optional-locks -C mail --git-dir=../repository --work-tree=. status",
        )
    },
    Tool {
        reads: Reads::Contents,
        copies: 1,
        before_each: &[Remove(super::dovecot::HOME), Mailbox],
        ..tool(super::dovecot::NAME, "imap -c dovecot.conf")
    },
];

impl Tool {
    /// Such as `rsync` for `rsync-first`.
    pub fn program(&self) -> &'static str {
        self.name.split('-').next().unwrap_or(self.name)
    }

    pub fn is_dovecot(&self) -> bool {
        self.name == super::dovecot::NAME
    }

    /// Whether `word` of `--only` picks it.
    pub fn answers_to(&self, word: &str) -> bool {
        word == self.name || word == self.program()
    }

    /// `None` if it is not installed.
    pub fn executable(&self) -> Option<PathBuf> {
        let places = if self.is_dovecot() { &IMAP_PATHS[..] } else { &[self.program()] };
        places.iter().find_map(|place| std::path::absolute(which::which(place).ok()?).ok())
    }
}
