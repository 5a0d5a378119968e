//! Reads the command's memory. Under Yama only an ancestor may, so fswhy then does it for us.

use std::io::ErrorKind;
use std::sync::{Mutex, PoisonError};

use crate::sys::helper::Channel;
use crate::sys::trace::read_memory;

const LONGEST_NAME: usize = libc::PATH_MAX as usize;
/// Enough for most names.
const FIRST_TRY: usize = 256;

pub struct Memory(Mutex<Channel>);

impl Memory {
    pub fn new(ancestor: Channel) -> Self {
        Self(Mutex::new(ancestor))
    }

    /// At most `length` bytes, and none where we may not read.
    pub fn read(&self, thread: u32, address: u64, length: usize) -> Vec<u8> {
        match read(thread, address, length) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                let mut ancestor = self.0.lock().unwrap_or_else(PoisonError::into_inner);
                ancestor.send(&(thread, address, length)).and_then(|()| ancestor.receive())
            }
            other => other,
        }
        .unwrap_or_default()
    }

    pub fn name(&self, thread: u32, address: u64) -> Option<Vec<u8>> {
        [FIRST_TRY, LONGEST_NAME].into_iter().find_map(|length| {
            let mut bytes = self.read(thread, address, length);
            bytes.truncate(bytes.iter().position(|byte| *byte == 0)?);
            Some(bytes)
        })
    }
}

/// The ancestor's side.
pub fn serve(mut prefetcher: Channel) {
    while let Ok((thread, address, length)) = prefetcher.receive() {
        _ = prefetcher.send(&read(thread, address, length).unwrap_or_default());
    }
}

fn read(thread: u32, address: u64, length: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    let length = read_memory(thread as i32, address, &mut bytes)?;
    bytes.truncate(length);
    Ok(bytes)
}
