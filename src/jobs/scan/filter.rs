//! Which entries a scan keeps.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::time::SystemTime;

use super::pattern::{PathExpression, Pattern};
use super::permissions::PermissionTest;
use crate::walk::{Entry, Fields, Kind, Selection};

/// Which of an entry's times gives its age.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Time {
    /// Its content last changed
    #[default]
    #[value(alias = "modification")]
    Mtime,
    /// It was last read
    #[value(aliases = ["access", "use"])]
    Atime,
    /// Its content or attributes last changed
    #[value(alias = "status")]
    Ctime,
    /// It was made
    #[value(aliases = ["birth", "creation"])]
    Btime,
}

impl Time {
    pub fn field(self) -> Fields {
        match self {
            Self::Mtime => Fields::MODIFIED,
            Self::Atime => Fields::ACCESSED,
            Self::Ctime => Fields::CHANGED,
            Self::Btime => Fields::CREATED,
        }
    }

    pub fn of(self, entry: &Entry<'_>) -> Option<SystemTime> {
        match self {
            Self::Mtime => entry.modified(),
            Self::Atime => entry.accessed(),
            Self::Ctime => entry.changed(),
            Self::Btime => entry.created(),
        }
    }
}

/// An entry must pass every test that is set.
#[derive(Default)]
pub struct Filter {
    /// In each of these lists, any one may match.
    pub names: Vec<Pattern>,
    pub paths: Vec<Pattern>,
    pub expressions: Vec<PathExpression>,
    pub kinds: Vec<Kind>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub min_size: Option<u64>,
    pub max_size: Option<u64>,
    pub min_depth: usize,
    pub permissions: Vec<PermissionTest>,
    pub only_empty: bool,
    pub time: Time,
    pub after: Option<SystemTime>,
    pub before: Option<SystemTime>,
}

impl Filter {
    pub fn fields(&self) -> Fields {
        let tests = [
            (self.uid.is_some(), Fields::UID),
            (self.gid.is_some(), Fields::GID),
            (self.min_size.or(self.max_size).is_some() || self.only_empty, Fields::SIZE),
            (!self.permissions.is_empty(), Fields::PERMISSIONS),
            (self.after.or(self.before).is_some(), self.time.field()),
        ];
        let wanted = tests.into_iter().filter(|(is_set, _)| *is_set);
        wanted.fold(Fields::NONE, |all, (_, one)| all | one)
    }

    /// The tests that need no attributes.
    pub fn select(&self, entry: &Entry<'_>) -> Selection {
        let (name, path) = (entry.name().as_bytes(), entry.path().as_os_str().as_bytes());
        if entry.depth() >= self.min_depth
            && (entry.kind() == Kind::Unknown || self.has_kind(entry))
            && none_or_any(&self.names, |pattern| pattern.matches(name))
            && none_or_any(&self.paths, |pattern| pattern.matches(path))
            && none_or_any(&self.expressions, |expression| expression.matches(path))
        {
            Selection::Take
        } else {
            Selection::Pass
        }
    }

    /// The rest. An attribute that the filesystem lacks passes no test.
    pub fn accepts(&self, entry: &Entry<'_>) -> io::Result<bool> {
        let is_directory = entry.kind() == Kind::Directory;
        let has_mode = |test: &PermissionTest| {
            entry.permissions().is_some_and(|it| test.passes(it, is_directory))
        };
        let passes = self.has_kind(entry)
            && self.uid.is_none_or(|uid| entry.uid() == Some(uid))
            && self.gid.is_none_or(|gid| entry.gid() == Some(gid))
            && self.min_size.is_none_or(|least| entry.size().is_some_and(|size| size >= least))
            && self.max_size.is_none_or(|most| entry.size().is_some_and(|size| size <= most))
            && self.after.is_none_or(|time| self.time.of(entry).is_some_and(|at| at > time))
            && self.before.is_none_or(|time| self.time.of(entry).is_some_and(|at| at <= time))
            && self.permissions.iter().all(has_mode);
        Ok(passes && (!self.only_empty || is_empty(entry)?))
    }

    fn has_kind(&self, entry: &Entry<'_>) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&entry.kind())
    }
}

fn none_or_any<T>(alternatives: &[T], holds: impl Fn(&T) -> bool) -> bool {
    alternatives.is_empty() || alternatives.iter().any(holds)
}

fn is_empty(entry: &Entry<'_>) -> io::Result<bool> {
    match entry.kind() {
        Kind::Directory if !entry.is_boundary() => entry.has_no_entries(),
        kind => Ok(kind == Kind::File && entry.size() == Some(0)),
    }
}
