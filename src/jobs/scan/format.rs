//! An entry as a line.

use std::collections::HashMap;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::time::SystemTime;

use clap::ValueEnum;
use jiff::Timestamp;

use crate::results::ByteString;
use crate::walk::{Entry, Fields, Kind};

/// The letters of `find -type`, and the words of JSON lines.
pub const KINDS: [(Kind, &str, &str); 7] = [
    (Kind::File, "f", "file"),
    (Kind::Directory, "d", "directory"),
    (Kind::Symlink, "l", "symlink"),
    (Kind::Fifo, "p", "fifo"),
    (Kind::Socket, "s", "socket"),
    (Kind::BlockDevice, "b", "block"),
    (Kind::CharacterDevice, "c", "character"),
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Column {
    Path,
    Name,
    Type,
    Depth,
    Size,
    Allocated,
    Mode,
    #[value(alias = "nlink")]
    Links,
    #[value(alias = "owner")]
    User,
    Group,
    Uid,
    Gid,
    #[value(alias = "ino")]
    Inode,
    Device,
    Mtime,
    Atime,
    Ctime,
    Btime,
    Target,
}

/// What `--long` shows.
pub const LONG: [Column; 9] = {
    use Column::*;
    [Path, Type, Mode, Links, User, Group, Size, Mtime, Target]
};

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Columns between tabs.
    Plain,
    /// Like `ls -l`.
    Long,
    Json,
}

pub struct Format {
    style: Style,
    /// Each with its name.
    columns: Vec<(Column, String)>,
    terminator: u8,
    /// Names are escaped for a terminal, and exact otherwise.
    pub is_for_terminal: bool,
}

/// The names of users and groups that one thread has looked up.
#[derive(Default)]
pub struct Owners(HashMap<(bool, u32), ByteString>);

enum Value<'a> {
    Absent,
    Number(u64),
    Name(&'a [u8]),
    /// Of ours, so it needs no escaping.
    Text(String),
    Link(ByteString),
}

impl Column {
    fn fields(self) -> Fields {
        match self {
            Self::Path | Self::Name | Self::Type | Self::Depth | Self::Target => Fields::NONE,
            Self::Size => Fields::SIZE,
            Self::Allocated => Fields::ALLOCATED,
            Self::Mode => Fields::PERMISSIONS,
            Self::Links => Fields::LINKS,
            Self::User | Self::Uid => Fields::UID,
            Self::Group | Self::Gid => Fields::GID,
            Self::Inode | Self::Device => Fields::INODE,
            Self::Mtime => Fields::MODIFIED,
            Self::Atime => Fields::ACCESSED,
            Self::Ctime => Fields::CHANGED,
            Self::Btime => Fields::CREATED,
        }
    }

    fn value<'a>(self, entry: &Entry<'a>, owners: &'a mut Owners) -> io::Result<Value<'a>> {
        let number = |number: Option<u64>| number.map(Value::Number);
        let identifier = |number: Option<u64>| number.map(|number| Value::Text(number.to_string()));
        let time = |time: Option<SystemTime>| time.map(|time| Value::Text(timestamp(time, 9)));
        let value = match self {
            Self::Path => Some(Value::Name(entry.path().as_os_str().as_bytes())),
            Self::Name => Some(Value::Name(entry.name().as_bytes())),
            Self::Type => spelling(entry.kind()).map(|(_, word)| Value::Name(word.as_bytes())),
            Self::Depth => number(Some(entry.depth() as u64)),
            Self::Size => number(entry.size()),
            Self::Allocated => number(entry.allocated()),
            Self::Mode => entry.permissions().map(|mode| Value::Text(format!("{mode:o}"))),
            Self::Links => number(entry.links()),
            Self::User => entry.uid().map(|uid| Value::Name(owners.name(false, uid))),
            Self::Group => entry.gid().map(|gid| Value::Name(owners.name(true, gid))),
            Self::Uid => number(entry.uid().map(u64::from)),
            Self::Gid => number(entry.gid().map(u64::from)),
            Self::Inode => identifier(entry.inode()),
            Self::Device => identifier(entry.device()),
            Self::Mtime => time(entry.modified()),
            Self::Atime => time(entry.accessed()),
            Self::Ctime => time(entry.changed()),
            Self::Btime => time(entry.created()),
            Self::Target if entry.kind() != Kind::Symlink => None,
            Self::Target => Some(Value::Link(entry.read_link()?.into())),
        };
        Ok(value.unwrap_or(Value::Absent))
    }
}

impl Owners {
    /// The number stands in for a name that is not known.
    pub fn name(&mut self, is_group: bool, id: u32) -> &[u8] {
        let look_up = || {
            let name = match is_group {
                true => uzers::get_group_by_gid(id).map(|group| group.name().into()),
                false => uzers::get_user_by_uid(id).map(|user| user.name().into()),
            };
            name.unwrap_or_else(|| id.to_string().into())
        };
        self.0.entry((is_group, id)).or_insert_with(look_up).as_bytes()
    }
}

impl Format {
    pub fn new(style: Style, columns: &[Column], terminator: u8, is_for_terminal: bool) -> Self {
        let named =
            |column: &Column| Some((*column, column.to_possible_value()?.get_name().into()));
        Self {
            style,
            columns: columns.iter().filter_map(named).collect(),
            terminator,
            is_for_terminal,
        }
    }

    pub fn fields(&self) -> Fields {
        self.columns.iter().fold(Fields::NONE, |all, (column, _)| all | column.fields())
    }

    /// Appends a whole line, even if it fails: only a symlink's target can be unreadable.
    pub fn write(
        &self,
        entry: &Entry<'_>,
        owners: &mut Owners,
        line: &mut Vec<u8>,
    ) -> io::Result<()> {
        let mut outcome = Ok(());
        let mut column = |column: Column, line: &mut Vec<u8>| {
            match column.value(entry, owners) {
                Ok(value) => return self.write_value(value, line),
                Err(error) => outcome = Err(error),
            }
            self.write_value(Value::Absent, line);
        };
        match self.style {
            Style::Long => write_long(entry, column, line),
            Style::Plain => {
                for (index, (each, _)) in self.columns.iter().enumerate() {
                    line.extend((index > 0).then_some(b'\t'));
                    column(*each, line);
                }
            }
            Style::Json => self.write_object(column, line),
        }
        line.push(self.terminator);
        outcome
    }

    /// What is absent gets no key.
    fn write_object(&self, mut column: impl FnMut(Column, &mut Vec<u8>), line: &mut Vec<u8>) {
        line.push(b'{');
        let first = line.len();
        for (each, name) in &self.columns {
            let start = line.len();
            let _ = write!(line, "{}\"{name}\":", if start == first { "" } else { "," });
            let before_value = line.len();
            column(*each, line);
            if line.len() == before_value {
                line.truncate(start);
            }
        }
        line.push(b'}');
    }

    fn write_value(&self, value: Value<'_>, line: &mut Vec<u8>) {
        let is_json = self.style == Style::Json;
        match value {
            Value::Absent if is_json => {}
            Value::Absent => line.push(b'-'),
            Value::Number(number) => line.extend(itoa::Buffer::new().format(number).as_bytes()),
            Value::Text(text) if is_json => drop(write!(line, "\"{text}\"")),
            Value::Text(text) => line.extend(text.as_bytes()),
            Value::Link(target) => self.write_value(Value::Name(target.as_bytes()), line),
            Value::Name(name) => match (is_json, self.is_for_terminal) {
                (false, false) => line.extend(name),
                (false, true) => drop(write!(line, "{}", ByteString::from_bytes(name))),
                (true, false) => drop(serde_json::to_writer(line, &ByteString::from_bytes(name))),
                // The escapes for a terminal read back as the same bytes.
                (true, true) => {
                    drop(serde_json::to_writer(line, &ByteString::from_bytes(name).to_string()));
                }
            },
        }
    }
}

/// The widths are fixed, since lines go out before the widest is known.
fn write_long(entry: &Entry<'_>, mut column: impl FnMut(Column, &mut Vec<u8>), line: &mut Vec<u8>) {
    let letter = spelling(entry.kind()).map_or("?", |(letter, _)| letter);
    line.extend(if entry.kind() == Kind::File { "-" } else { letter }.as_bytes());
    line.extend(entry.permissions().map_or([b'?'; 9], permission_letters));
    let padded = [(Column::Links, 3), (Column::User, 8), (Column::Group, 8), (Column::Size, 10)];
    for (each, width) in padded {
        line.push(b' ');
        let start = line.len();
        column(each, line);
        let at = if matches!(each, Column::User | Column::Group) { line.len() } else { start };
        line.splice(at..at, std::iter::repeat_n(b' ', (start + width).saturating_sub(line.len())));
    }
    let _ = write!(line, " {} ", entry.modified().map_or("-".into(), |time| timestamp(time, 0)));
    column(Column::Path, line);
    if entry.kind() == Kind::Symlink {
        line.extend(b" -> ");
        column(Column::Target, line);
    }
}

fn spelling(kind: Kind) -> Option<(&'static str, &'static str)> {
    KINDS.iter().find(|(known, ..)| *known == kind).map(|(_, letter, word)| (*letter, *word))
}

fn permission_letters(mode: u32) -> [u8; 9] {
    let mut letters =
        std::array::from_fn(|at| if mode & (0o400 >> at) == 0 { b'-' } else { b"rwx"[at % 3] });
    for (bit, at, letter) in [(0o4000, 2, b's'), (0o2000, 5, b's'), (0o1000, 8, b't')] {
        if mode & bit != 0 {
            letters[at] = if letters[at] == b'x' { letter } else { letter.to_ascii_uppercase() };
        }
    }
    letters
}

pub fn nanoseconds_since_epoch(time: SystemTime) -> i128 {
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    }
}

/// RFC 3339 in UTC. jiff stops at the year 9999, and a file may claim any
/// year; the calendar repeats every 400 years, so the time is moved into range and the year back.
fn timestamp(time: SystemTime, decimals: usize) -> String {
    const CYCLE: i128 = 146_097 * 86_400 * 1_000_000_000;
    let nanoseconds = nanoseconds_since_epoch(time);
    let moved = Timestamp::from_nanosecond(nanoseconds.rem_euclid(CYCLE)).unwrap_or_default();
    let text = format!("{moved:.decimals$}");
    match (nanoseconds.div_euclid(CYCLE), text[..4].parse::<i128>()) {
        (0, _) | (_, Err(_)) => text,
        (cycles, Ok(year)) => format!("{:04}{}", year + 400 * cycles, &text[4..]),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn any_time_can_be_written() {
        let epoch = SystemTime::UNIX_EPOCH;
        let before = epoch - Duration::from_millis(250);
        assert_eq!(timestamp(before, 9), "1969-12-31T23:59:59.750000000Z");
        let far = epoch + Duration::from_secs(253_402_300_800);
        assert_eq!(timestamp(far, 0), "10000-01-01T00:00:00Z");
    }
}
