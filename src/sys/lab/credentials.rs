//! Whom one thread acts as towards files.

use std::io;

use rustix::process::Gid;
use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_thread_groups};

/// Has this thread's file calls checked, and its new files owned, as another user's. Needs root.
#[allow(unsafe_code)]
pub fn act_as(user: u32, group: u32, groups: &[u32]) -> io::Result<()> {
    // Refused in a user namespace that denies it, where no process has other groups than ours.
    _ = set_thread_groups(&groups.iter().map(|&group| Gid::from_raw(group)).collect::<Vec<_>>());
    // SAFETY: these take and return integers, and affect only the calling thread.
    let now = unsafe {
        libc::setfsgid(group);
        libc::setfsuid(user);
        // They report no failure, but return the previous value.
        (libc::setfsuid(user) as u32, libc::setfsgid(group) as u32)
    };
    if now == (user, group) { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::EPERM)) }
}

/// Gives up, for this thread and those it starts, the powers that a new user namespace grants.
pub fn drop_capabilities() -> io::Result<()> {
    let mut sets = capabilities(None)?;
    sets.effective = CapabilitySet::empty();
    Ok(set_capabilities(None, sets)?)
}
