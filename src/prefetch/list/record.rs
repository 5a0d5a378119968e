//! The record of a run: a line of text for each use of a name, in order.

use std::ffi::OsString;
use std::fmt;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::names::{decoded, unescaped};
use super::sequence::Entry;
use crate::prefetch::predict::feed::Need;
use crate::results::ByteString;
use crate::sys::counters::sleeps_during;

pub const FIRST_LINE: &str = "# fswhy record 1";

/// What the start of a file shows it to be.
#[derive(PartialEq)]
pub enum Heading {
    Empty,
    Record,
    LaterRecord,
    Other,
}

impl Heading {
    pub fn of(saved: impl Read) -> io::Result<Self> {
        let mut start = Vec::new();
        decoded(saved).take(256).read_to_end(&mut start)?;
        let start = String::from_utf8_lossy(&start);
        Ok(match start.trim_start().split(['\n', '\r']).next().map(str::trim_end) {
            None | Some("") => Self::Empty,
            Some(FIRST_LINE) => Self::Record,
            Some(line) if line.starts_with(FIRST_LINE.trim_end_matches('1')) => Self::LaterRecord,
            Some(_) => Self::Other,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// From the root.
    pub path: PathBuf,
    pub usage: Use,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Use {
    LookedUp,
    Missed,
    Opened,
    Mapped { offset: u64, bytes: u64 },
}

impl fmt::Display for Line {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_root = self.path.as_os_str().is_empty();
        let path = ByteString::from(if is_root { Path::new(".") } else { &self.path }).to_string();
        // Spaces at the end of a line are dropped when it is read.
        let path =
            path.strip_suffix(' ').map_or_else(|| path.clone(), |rest| format!(r"{rest}\x20"));
        match self.usage {
            Use::LookedUp => write!(formatter, "lookup {path}"),
            Use::Missed => write!(formatter, "miss {path}"),
            Use::Opened => write!(formatter, "open {path}"),
            Use::Mapped { offset, bytes } => write!(formatter, "map {offset} {bytes} {path}"),
        }
    }
}

impl Line {
    /// `None` for a comment, a damaged line, or a path that leaves the root.
    pub fn parse(mut text: &[u8]) -> Option<Self> {
        let mut word = || {
            let (word, rest) = text.split_at(text.iter().position(|byte| *byte == b' ')?);
            text = &rest[1..];
            str::from_utf8(word).ok()
        };
        let usage = match word()? {
            "lookup" => Use::LookedUp,
            "miss" => Use::Missed,
            "open" => Use::Opened,
            "map" => Use::Mapped { offset: word()?.parse().ok()?, bytes: word()?.parse().ok()? },
            _ => return None,
        };
        let path = PathBuf::from(OsString::from_vec(unescaped(text)));
        let steps = || path.components().filter(|step| *step != Component::CurDir);
        let stays = steps().all(|step| matches!(step, Component::Normal(_)));
        stays.then(|| Self { path: steps().collect(), usage })
    }

    /// What to fetch for it. A file of up to `small_bytes` has been read when it was opened.
    pub(super) fn entry(self, misses: &Misses, small_bytes: u64) -> Option<Entry> {
        let need = match self.usage {
            Use::LookedUp => Need::Lookup,
            Use::Missed => {
                misses.test_once(&self.path);
                Need::Lookup
            }
            Use::Opened => Need::Open,
            Use::Mapped { offset, bytes } if offset.checked_add(bytes)? <= small_bytes => {
                return None;
            }
            Use::Mapped { offset, bytes } => Need::Range { offset, bytes },
        };
        Some(Entry { path: self.path, need, is_miss: self.usage == Use::Missed })
    }
}

/// Whether the mount remembers that a name is missing. Many FUSE servers do not let it, and there
/// a miss that is fetched ahead is only paid for twice.
#[derive(Clone)]
pub(super) struct Misses(Arc<MissTest>);

struct MissTest {
    root: PathBuf,
    has_begun: AtomicBool,
    are_forgotten: AtomicBool,
}

impl Misses {
    pub fn under(root: &Path) -> Self {
        Self(Arc::new(MissTest {
            root: root.into(),
            has_begun: false.into(),
            are_forgotten: false.into(),
        }))
    }

    pub fn are_forgotten(&self) -> bool {
        self.0.are_forgotten.load(Relaxed)
    }

    fn test_once(&self, missing: &Path) {
        const TRIES: usize = 3;
        if self.0.has_begun.swap(true, Relaxed) {
            return;
        }
        let (test, path) = (Arc::clone(&self.0), self.0.root.join(missing));
        _ = super::spawn(move || {
            let waits_to_miss =
                |_| matches!(sleeps_during(|| path.symlink_metadata()), (Err(_), 1..));
            test.are_forgotten.store((0..TRIES).all(waits_to_miss), Relaxed);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_reads_back() {
        for name in [&b"a b/ c  "[..], b"", b"\xff\\x41\\n\n\r\"", "é\u{202e}".as_bytes()] {
            for usage in
                [Use::LookedUp, Use::Missed, Use::Opened, Use::Mapped { offset: 1, bytes: 2 }]
            {
                let line = Line { path: OsString::from_vec(name.into()).into(), usage };
                assert_eq!(line.to_string().lines().count(), 1);
                assert_eq!(Line::parse(line.to_string().trim().as_bytes()), Some(line));
            }
        }
    }

    #[test]
    fn damaged_lines_and_ways_out_of_the_root_are_skipped() {
        for text in [FIRST_LINE, "open", "map 1 a", "open /etc", "open a/../../b", r"open \x2e./b"]
        {
            assert_eq!(Line::parse(text.as_bytes()), None, "{text}");
        }
    }
}
