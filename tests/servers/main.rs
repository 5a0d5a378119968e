//! fswhy on real servers: NFS, SMB and 9p in one shared guest, and FUSE servers outside it.

#[path = "../support/mod.rs"]
mod support;

mod autofs;
mod boost;
mod budget;
mod fuse_and_9p;
mod like;
mod nfs_and_smb;
mod odd_hosts;
mod open_ahead;
mod profile_kernel;
mod profile_requests;
mod quota;
mod read_only;
mod rig_commands;
mod rig_fuse;
mod rig_shares;
mod scan;
mod watch;
