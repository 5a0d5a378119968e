//! The call in which a thread of the command waits, and the path that it asks about.

use std::ffi::{CStr, OsStr};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, OFlags};
use serde::{Deserialize, Serialize};
use syscalls::Sysno;

use crate::results::ByteString;
use crate::sys::helper::Channel;
use crate::sys::trace::read_memory;

#[derive(Serialize, Deserialize)]
pub struct Wait {
    /// Absolute, but perhaps with `..` in it.
    pub path: ByteString,
    /// Absent if it opens a file for reading.
    pub question: Option<Question>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Question {
    Attributes,
    Extended(Extended),
}

/// A question about extended attributes, of which ACLs are one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Extended {
    Names,
    Value(ByteString),
}

impl Extended {
    pub fn applies_to(&self, kind: FileType) -> bool {
        match self {
            Self::Value(name) if name.as_bytes() == b"system.posix_acl_default" => {
                kind == FileType::Directory
            }
            _ => true,
        }
    }
}

/// We may not see the thread's call.
#[derive(Serialize, Deserialize)]
pub struct Opaque;

type Answer = Result<Option<Wait>, Opaque>;

/// Under Yama only an ancestor may see a thread's call, so fswhy then looks for us.
pub fn of(thread: u32, ancestor: Option<&mut Channel>) -> Answer {
    look(thread).or_else(|opaque| {
        let ancestor = ancestor.ok_or(opaque)?;
        ancestor.send(&thread).and_then(|()| ancestor.receive()).map_err(|_| Opaque)?
    })
}

/// The ancestor's side.
pub fn serve(mut prefetcher: Channel) {
    while let Ok(thread) = prefetcher.receive() {
        _ = prefetcher.send(&look(thread));
    }
}

fn look(thread: u32) -> Answer {
    let directory = PathBuf::from(format!("/proc/{thread}/task/{thread}"));
    let is_gone = |error: io::Error| error.kind() == ErrorKind::NotFound;
    match std::fs::read_to_string(directory.join("syscall")) {
        Ok(line) => Ok(interpret(&line, thread, &directory)),
        // A thread that has just ended refuses too, but has no working directory.
        Err(_) if std::fs::read_link(directory.join("cwd")).is_err_and(is_gone) => Ok(None),
        Err(_) => Err(Opaque),
    }
}

/// `line` has the call's number, and then its arguments in hexadecimal.
fn interpret(line: &str, thread: u32, directory: &Path) -> Option<Wait> {
    let words: Vec<&str> = line.split(' ').collect();
    let argument = |index: usize| u64::from_str_radix(words.get(index + 1)?.get(2..)?, 16).ok();
    let text = |index| string_at(thread, argument(index)?);
    let extended = |it| Some(Question::Extended(it));
    let only_reads = || {
        let others = OFlags::RWMODE | OFlags::DIRECTORY | OFlags::PATH;
        argument(2).is_some_and(|flags| flags as u32 & others.bits() == 0)
    };
    let (is_at, question) = match Sysno::new(words.first()?.parse().ok()?)?.name() {
        "statx" | "newfstatat" | "fstatat" => (true, Some(Question::Attributes)),
        "stat" | "lstat" => (false, Some(Question::Attributes)),
        "getxattr" | "lgetxattr" => (false, extended(Extended::Value(text(1)?.into()))),
        "listxattr" | "llistxattr" => (false, extended(Extended::Names)),
        "openat" if only_reads() => (true, None),
        _ => return None,
    };
    let name = text(usize::from(is_at))?;
    let base = match argument(0)? as i32 {
        _ if name.is_absolute() => PathBuf::new(),
        descriptor @ 0.. if is_at => {
            std::fs::read_link(directory.join(format!("fd/{descriptor}"))).ok()?
        }
        _ => std::fs::read_link(directory.join("cwd")).ok()?,
    };
    Some(Wait { path: base.join(name).into(), question })
}

/// It reads no page past the string's last, which might have to come from a server.
fn string_at(thread: u32, address: u64) -> Option<PathBuf> {
    const PAGE: usize = 4096;
    let mut bytes = [0; 2 * PAGE];
    let in_first_page = PAGE - address as usize % PAGE;
    [in_first_page, in_first_page + PAGE].into_iter().find_map(|length| {
        let length = read_memory(thread as i32, address, &mut bytes[..length]).ok()?;
        let string = CStr::from_bytes_until_nul(&bytes[..length]).ok()?;
        Some(OsStr::from_bytes(string.to_bytes()).into())
    })
}
