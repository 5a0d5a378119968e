//! Totals split by owner, age or extension.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::SystemTime;

use clap::ValueEnum;

use super::filter::Time;
use super::format::Owners;
use super::rows::Sums;
use super::totals::shared_identity;
use crate::results::{ByteString, ScanGroup};
use crate::walk::{Entry, Fields, Kind};

const DAY: u64 = 86_400;
/// As in `--older 1year`.
const YEAR: u64 = 365 * DAY + DAY / 4;
/// Each range of ages, after the seconds at which it starts.
const AGES: [(u64, &str); 8] = [
    (0, "under 1 day"),
    (DAY, "1 to 7 days"),
    (7 * DAY, "7 to 30 days"),
    (30 * DAY, "30 to 90 days"),
    (90 * DAY, "90 days to 1 year"),
    (YEAR, "1 to 2 years"),
    (2 * YEAR, "2 to 5 years"),
    (5 * YEAR, "over 5 years"),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, ValueEnum)]
pub enum By {
    #[value(alias = "owner")]
    User,
    Group,
    Age,
    #[value(alias = "ext")]
    Extension,
}

/// The ways in which a scan's totals are split.
pub struct Grouping {
    ways: Vec<By>,
    time: Time,
    now: SystemTime,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Key {
    Owner(u32),
    /// An index into `AGES`.
    Age(usize),
    Extension(Box<[u8]>),
    Class(&'static str),
}

/// A device and an inode number.
type Identity = (u64, u64);

/// The sums of one thread, or of all.
#[derive(Default)]
pub struct Groups {
    sums: HashMap<(By, Key), Sums>,
    /// The sizes of files with several names. Those may differ in extension; the least one counts.
    linked: HashMap<(By, Identity), (Key, Sums)>,
}

impl Grouping {
    pub fn new(mut ways: Vec<By>, time: Time) -> Self {
        ways.sort();
        ways.dedup();
        Self { ways, time, now: SystemTime::now() }
    }

    pub fn fields(&self) -> Fields {
        let field = |by: &By| match by {
            By::User => Fields::UID,
            By::Group => Fields::GID,
            By::Age => self.time.field(),
            By::Extension => Fields::NONE,
        };
        self.ways.iter().map(field).fold(Fields::NONE, |all, one| all | one)
    }

    fn key(&self, by: By, entry: &Entry<'_>) -> Key {
        let key = match by {
            By::User => entry.uid().map(Key::Owner),
            By::Group => entry.gid().map(Key::Owner),
            By::Age => self.time.of(entry).map(|time| self.age(time)),
            By::Extension if entry.kind() == Kind::Directory => Some(Key::Class("directories")),
            By::Extension => Some(match Path::new(entry.name()).extension() {
                Some(it) if !it.is_empty() => Key::Extension(it.as_bytes().into()),
                _ => Key::Class("no extension"),
            }),
        };
        key.unwrap_or(Key::Class("unknown"))
    }

    /// A server's clock may be a little ahead of ours, and files change during the scan.
    fn age(&self, time: SystemTime) -> Key {
        match self.now.duration_since(time) {
            Ok(age) => Key::Age(AGES.partition_point(|(from, _)| *from <= age.as_secs()) - 1),
            Err(ahead) if ahead.duration().as_secs() < DAY => Key::Age(0),
            Err(_) => Key::Class("in the future"),
        }
    }
}

impl Groups {
    pub fn add(&mut self, entry: &Entry<'_>, grouping: &Grouping) {
        for &by in &grouping.ways {
            let (key, mut sizes) = (grouping.key(by, entry), Sums::sizes_of(entry));
            if let Some(file) = shared_identity(entry) {
                self.link((by, file), key.clone(), std::mem::take(&mut sizes));
            }
            *self.sums.entry((by, key)).or_default() += Sums { entries: 1, ..sizes };
        }
    }

    /// Empties `part` into these.
    pub fn absorb(&mut self, part: &mut Self) {
        part.sums.drain().for_each(|(key, sums)| *self.sums.entry(key).or_default() += sums);
        part.linked.drain().for_each(|(file, (key, sizes))| self.link(file, key, sizes));
    }

    fn link(&mut self, file: (By, Identity), key: Key, sizes: Sums) {
        if self.linked.get(&file).is_none_or(|(earlier, _)| key < *earlier) {
            self.linked.insert(file, (key, sizes));
        }
    }

    pub fn rows(&self) -> Vec<ScanGroup> {
        let mut all = self.sums.clone();
        for ((by, _), (key, sizes)) in &self.linked {
            *all.entry((*by, key.clone())).or_default() += *sizes;
        }
        let mut all: Vec<_> = all.into_iter().collect();
        all.sort_by_cached_key(|((by, key), sums)| {
            let size = (*by != By::Age).then_some(Reverse((sums.allocated, sums.apparent)));
            (*by, size, key.clone())
        });
        let mut owners = Owners::default();
        let row = |((by, key), sums): ((By, Key), Sums)| {
            let (name, class) = match &key {
                Key::Owner(id) => (Some(owners.name(by == By::Group, *id)), None),
                Key::Extension(name) => (Some(&**name), None),
                Key::Age(range) => (None, Some(AGES[*range].1)),
                Key::Class(class) => (None, Some(*class)),
            };
            let (apparent_bytes, allocated_bytes) = sums.bytes();
            ScanGroup {
                by: by.to_possible_value().map(|it| it.get_name().into()).unwrap_or_default(),
                name: name.map(ByteString::from_bytes),
                class: class.map(Into::into),
                entries: sums.entries,
                apparent_bytes,
                allocated_bytes,
            }
        };
        all.into_iter().map(row).collect()
    }
}
