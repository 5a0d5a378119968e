//! Listings, in the real directory's order and with its offsets.

use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use fuser::{FileAttr, FileHandle, Generation, INodeNo, ReplyDirectory, ReplyDirectoryPlus};
use rustix::fs::{FileType, RawDir, RawDirEntry, SeekFrom};
use rustix::io::{Errno, Result};

use super::backing::{Backing, NO_FILE, kind};
use super::nodes::{file_type, status};

/// Shows `add` the entries after `offset` until it says that the reply is full.
fn read_from(
    directory: &OwnedFd,
    offset: u64,
    room: usize,
    mut add: impl FnMut(&OsStr, &RawDirEntry) -> Result<bool>,
) -> Result<()> {
    let mut buffer = vec![MaybeUninit::uninit(); room.max(4096)];
    // Our kernel's cache may have served the start, and sshfs aborts on a handle that skips it.
    if offset > 0 && rustix::fs::tell(directory)? == 0 {
        RawDir::new(directory, &mut buffer).next().transpose()?;
    }
    rustix::fs::seek(directory, SeekFrom::Start(offset))?;
    let mut entries = RawDir::new(directory, &mut buffer);
    while let Some(entry) = entries.next().transpose()? {
        if add(OsStr::from_bytes(entry.file_name().to_bytes()), &entry)? {
            break;
        }
    }
    Ok(())
}

impl Backing {
    /// Fills `reply`, and returns the bytes used.
    pub fn list(
        &mut self,
        node: INodeNo,
        handle: FileHandle,
        offset: u64,
        reply: &mut ReplyDirectory,
    ) -> Result<usize> {
        let (directory, room) = (self.handle(node, handle)?, reply.remaining_capacity());
        let own = status(&directory, c"")?;
        read_from(&directory, offset, room, |name, entry| {
            let known = match entry.file_type() {
                FileType::Unknown => {
                    status(&directory, name).map_or(FileType::Unknown, |found| file_type(&found))
                }
                known => known,
            };
            let number = INodeNo(self.nodes.number_beside(&own, entry.ino()));
            Ok(reply.add(number, entry.next_entry_cookie(), kind(known), name))
        })?;
        Ok(room - reply.remaining_capacity())
    }

    /// The same with attributes. Each entry that is sent counts as a lookup.
    pub fn list_plus(
        &mut self,
        node: INodeNo,
        handle: FileHandle,
        offset: u64,
        timeout: Duration,
        reply: &mut ReplyDirectoryPlus,
    ) -> Result<usize> {
        let (directory, room) = (self.handle(node, handle)?, reply.remaining_capacity());
        let own = status(&directory, c"")?;
        read_from(&directory, offset, room / 4, |name, entry| {
            let (inode, next_offset) = (entry.ino(), entry.next_entry_cookie());
            if name == "." || name == ".." {
                let dot =
                    FileAttr { ino: INodeNo(self.nodes.number_beside(&own, inode)), ..NO_FILE };
                return Ok(reply.add(dot.ino, next_offset, name, &timeout, &dot, Generation(0)));
            }
            let (attributes, generation) = match self.look_up((node.0, name)) {
                Err(Errno::NOENT) => return Ok(false),
                found => found?,
            };
            let timeout =
                if self.is_guarded((node.0, name), true) { Duration::ZERO } else { timeout };
            let is_full =
                reply.add(attributes.ino, next_offset, name, &timeout, &attributes, generation);
            self.nodes.forget(attributes.ino.0, is_full.into());
            Ok(is_full)
        })?;
        Ok(room - reply.remaining_capacity())
    }
}
