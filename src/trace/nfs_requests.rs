//! The requests that each NFS mount made while a profile ran.

use std::collections::BTreeMap;

use crate::host::nfs::Mountstats;
use crate::results::{Filesystem, MountTime, NfsRequests};

/// The counters of all our mounts at one moment.
pub struct Reading(Mountstats);

impl Reading {
    pub fn take() -> Self {
        Self(Mountstats::read())
    }

    /// A mount that came meanwhile, as an automounter's does, gets none.
    pub fn enter_since(&self, earlier: &Self, mounts: &mut [MountTime]) {
        let is_nfs = |mount: &&mut MountTime| Filesystem::named(&mount.fs_type) == Filesystem::Nfs;
        for mount in mounts.iter_mut().filter(is_nfs) {
            let point = mount.place.path.as_bytes();
            mount.nfs = self.requests_since(earlier, point);
            let has = |option| mount.mount_options.split(',').any(|own| own == option);
            let unlisted = (has("vers=3") && !has("noacl")).then(|| self.unlisted(earlier, point));
            if let Some(requests) = unlisted.flatten().filter(|requests| *requests > 0) {
                mount.nfs.insert("GETACL".into(), NfsRequests { requests, ..Default::default() });
            }
        }
    }

    fn requests_since(&self, earlier: &Self, point: &[u8]) -> BTreeMap<String, NfsRequests> {
        self.0.requests_since(&earlier.0, point).unwrap_or_default()
    }

    /// NFS 3 has a protocol of its own for ACLs, whose operations the kernel does not list. They
    /// are the replies that remain, which can be told only if no other mount used the connection.
    fn unlisted(&self, earlier: &Self, point: &[u8]) -> Option<u64> {
        let both = self.0.at(point).zip(earlier.0.at(point));
        let (own, before) = both.filter(|(own, before)| own.connections == before.connections)?;
        let sharers = self.0.mounts.iter().filter(|other| other.connections == own.connections);
        let requests = sharers.map(|sharer| self.requests_since(earlier, &sharer.point));
        // Bind mounts repeat one set of counters.
        let mut busy: Vec<_> = requests.filter(|requests| !requests.is_empty()).collect();
        busy.dedup();
        if busy.iter().any(|requests| *requests != self.requests_since(earlier, point)) {
            return None;
        }
        let listed = busy.iter().flat_map(BTreeMap::values).map(|it| it.requests).sum();
        own.replies.checked_sub(before.replies)?.checked_sub(listed)
    }
}
