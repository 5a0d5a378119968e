//! Does each request as the user who made it, so that the real directory decides what is allowed.

use fuser::{FileAttr, Request};
use rustix::io::{Errno, Result};
use rustix::process::{getegid, geteuid};

use crate::sys::lab::credentials;
use crate::sys::lab::namespace::Authority;

pub struct Callers {
    authority: Authority,
    /// The user and group that the server's thread acts as now.
    current: Option<(u32, u32)>,
}

impl Callers {
    pub fn new(authority: Authority) -> Self {
        Self { authority, current: Some((geteuid().as_raw(), getegid().as_raw())) }
    }

    pub fn act_for(&mut self, request: &Request) -> Result<()> {
        let (user, group) = request.uid().zip(request.gid()).ok_or(Errno::ACCESS)?;
        if self.authority == Authority::Root && self.current != Some((user, group)) {
            self.current = None;
            credentials::act_as(user, group, &groups_of(request.pid())).map_err(|_| Errno::PERM)?;
            self.current = Some((user, group));
        }
        Ok(())
    }
}

fn groups_of(thread: u32) -> Vec<u32> {
    let status = procfs::process::Process::new(thread as i32).and_then(|process| process.status());
    status.map(|status| status.groups).unwrap_or_default()
}

/// In a user namespace other owners have no number, and the kernel refuses all writes to their
/// files. So those that the user might write to are shown as the user's own.
pub fn adopt_if_writable(attributes: &mut FileAttr, authority: Authority) {
    if let Authority::User { user, group } = authority
        && (attributes.uid == user || attributes.perm & 0o022 != 0)
    {
        (attributes.uid, attributes.gid) = (user, group);
    }
}
