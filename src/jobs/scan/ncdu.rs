//! The export format of ncdu, version 1.2: JSON, except that names keep their exact bytes.
//!
//! A directory is an array of its own object and then its entries. The walk has no such order, so
//! each directory's text is gathered until the end.

use std::collections::HashMap;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::time::SystemTime;

use rustix::fs::FileType;

use super::totals::shared_identity;
use crate::walk::{Entry, Fields, Kind};

/// The number of the root's parent.
const TOP: u64 = 0;

pub fn fields() -> Fields {
    Fields::UID | Fields::GID | Fields::PERMISSIONS | Fields::MODIFIED
}

/// What one thread has gathered, or all, by the number of each directory.
#[derive(Default)]
pub struct Export(HashMap<u64, Node>);

#[derive(Default)]
struct Node {
    /// Its own object, not yet closed.
    head: Vec<u8>,
    /// The entries that were not entered, each after a comma.
    leaves: Vec<u8>,
    subdirectories: Vec<u64>,
    has_error: bool,
}

impl Export {
    /// A directory that the filters turn down is still written, without sizes, to hold the rest.
    pub fn add(&mut self, entry: &Entry<'_>, name: &[u8], is_counted: bool) {
        if let Some(number) = entry.number() {
            self.0.entry(entry.parent_number()).or_default().subdirectories.push(number);
            write_open_object(entry, name, is_counted, &mut self.0.entry(number).or_default().head);
        } else if entry.is_boundary() {
            self.add_left_out(entry, "otherfs");
        } else if is_counted {
            let leaves = self.next_leaf(entry);
            write_open_object(entry, name, true, leaves);
            leaves.push(b'}');
        }
    }

    /// `why` is one of ncdu's words: `pattern` or `otherfs`.
    pub fn add_left_out(&mut self, entry: &Entry<'_>, why: &str) {
        let leaves = self.next_leaf(entry);
        write_name(entry.name().as_bytes(), leaves);
        let _ = write!(leaves, r#","excluded":"{why}"}}"#);
    }

    pub fn mark_error(&mut self, directory: u64) {
        self.0.entry(directory).or_default().has_error = true;
    }

    fn next_leaf(&mut self, entry: &Entry<'_>) -> &mut Vec<u8> {
        let leaves = &mut self.0.entry(entry.parent_number()).or_default().leaves;
        leaves.extend(b",\n");
        leaves
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Empties `part` into this.
    pub fn absorb(&mut self, part: &mut Self) {
        for (number, piece) in part.0.drain() {
            let node = self.0.entry(number).or_default();
            node.head.extend(piece.head);
            node.leaves.extend(piece.leaves);
            node.subdirectories.extend(piece.subdirectories);
            node.has_error |= piece.has_error;
        }
    }

    /// The whole file; `None` if not even the root was reached.
    pub fn into_text(mut self) -> Option<Vec<u8>> {
        let root = *self.0.get(&TOP)?.subdirectories.first()?;
        let (version, now) = (env!("CARGO_PKG_VERSION"), seconds(SystemTime::now()));
        let mut text = Vec::new();
        let _ =
            write!(text, r#"[1,2,{{"progname":"fswhy","progver":"{version}","timestamp":{now}}}"#);
        // `None` ends a directory. Recursion would overflow the stack on a deep tree.
        let mut pending = vec![None, Some(root)];
        while let Some(next) = pending.pop() {
            let Some(node) = next.and_then(|number| self.0.remove(&number)) else {
                text.push(b']');
                continue;
            };
            let error: &[u8] = if node.has_error { br#","read_error":true"# } else { b"" };
            [b",\n[", &node.head[..], error, b"}", &node.leaves]
                .iter()
                .for_each(|it| text.extend(*it));
            pending.push(None);
            pending.extend(node.subdirectories.into_iter().map(Some));
        }
        text.push(b'\n');
        Some(text)
    }
}

fn write_open_object(entry: &Entry<'_>, name: &[u8], has_sizes: bool, text: &mut Vec<u8>) {
    write_name(name, text);
    let (kind, shared) = (entry.kind(), shared_identity(entry));
    // ncdu takes no size beyond a signed 64-bit number.
    let size = |size: Option<u64>| size.filter(|_| has_sizes).map(|it| it.min(i64::MAX as u64));
    let numbers = [
        ("asize", size(entry.size())),
        ("dsize", size(entry.allocated())),
        ("dev", entry.device().filter(|_| kind == Kind::Directory || shared.is_some())),
        ("ino", shared.and(entry.inode())),
        ("nlink", shared.and(entry.links())),
        ("uid", entry.uid().map(u64::from)),
        ("gid", entry.gid().map(u64::from)),
        ("mode", entry.permissions().map(|bits| u64::from(bits | type_bits(kind)))),
        ("mtime", entry.modified().map(seconds)),
    ];
    for (key, number) in numbers.into_iter().filter_map(|(key, number)| Some((key, number?))) {
        let _ = write!(text, r#","{key}":{number}"#);
    }
    if shared.is_some() {
        text.extend(br#","hlnkc":true"#);
    }
    if !matches!(kind, Kind::File | Kind::Directory) {
        text.extend(br#","notreg":true"#);
    }
}

fn write_name(name: &[u8], text: &mut Vec<u8>) {
    text.extend(br#"{"name":""#);
    for byte in name {
        match byte {
            b'"' | b'\\' => text.extend([b'\\', *byte]),
            ..0x20 | 0x7f => drop(write!(text, r"\u{byte:04x}")),
            _ => text.push(*byte),
        }
    }
    text.push(b'"');
}

fn type_bits(kind: Kind) -> u32 {
    let file_type = match kind {
        Kind::File => FileType::RegularFile,
        Kind::Directory => FileType::Directory,
        Kind::Symlink => FileType::Symlink,
        Kind::Fifo => FileType::Fifo,
        Kind::Socket => FileType::Socket,
        Kind::BlockDevice => FileType::BlockDevice,
        Kind::CharacterDevice => FileType::CharacterDevice,
        Kind::Unknown => return 0,
    };
    file_type.as_raw_mode()
}

/// The format has no time before 1970.
fn seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()
}
