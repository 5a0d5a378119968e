//! The NFS client's counters, as `/proc/self/mountstats` gives them. Reading them touches no mount.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;

use procfs::FromBufRead;
use procfs::process::{MountNFSStatistics, MountStats};

use super::mounts::unescape;
use crate::results::{Filesystem, NfsRequests, Target};

/// The NFS mounts at one moment.
#[derive(Default)]
pub struct Mountstats {
    /// Of several on one point, only the last, which is the one in sight.
    pub mounts: Vec<Counters>,
}

/// Everything that one mount has done so far, for all processes.
#[derive(Clone)]
pub struct Counters {
    pub point: Vec<u8>,
    pub statistics: MountNFSStatistics,
    /// The protocol and local port of each. Mounts of one server share them.
    pub connections: Vec<String>,
    /// What those have carried.
    pub replies: u64,
}

impl Mountstats {
    pub fn read() -> Self {
        Self::parse(&std::fs::read("/proc/self/mountstats").unwrap_or_default())
    }

    /// A mount whose figures are cut short or damaged is left out.
    fn parse(text: &[u8]) -> Self {
        let lines: Vec<_> = text.split(|byte| *byte == b'\n').collect();
        let mut mounts = Vec::<Counters>::new();
        for section in lines.chunk_by(|_, next| !next.starts_with(b"device ")) {
            let Some(point) = section[0].split(|byte| *byte == b' ').nth(4) else { continue };
            let point = unescape(point).into_vec();
            mounts.retain(|covered| covered.point != point);
            if section.len() > 1 {
                let text = section.join(&b'\n');
                mounts.extend(Counters::parse(point, &String::from_utf8_lossy(&text)));
            }
        }
        Self { mounts }
    }

    pub fn at(&self, point: &[u8]) -> Option<&Counters> {
        self.mounts.iter().find(|mount| mount.point == point)
    }

    /// `None` unless both moments have an NFS mount there.
    pub fn requests_since(
        &self,
        earlier: &Self,
        point: &[u8],
    ) -> Option<BTreeMap<String, NfsRequests>> {
        Some(self.at(point)?.requests_since(earlier.at(point)?))
    }
}

impl Counters {
    /// `None` for any other kind of filesystem.
    pub fn of(target: &Target) -> Option<Self> {
        let point =
            target.mount_point.as_ref().filter(|_| target.filesystem() == Filesystem::Nfs)?;
        Mountstats::read().at(point.as_bytes()).cloned()
    }

    fn parse(point: Vec<u8>, section: &str) -> Option<Self> {
        let statistics = MountStats::from_buf_read(section.as_bytes()).ok()?.0.pop()?.statistics?;
        let mut mount = Self { point, statistics, connections: Vec::new(), replies: 0 };
        // procfs passes over these lines.
        for line in section.lines().filter_map(|line| line.trim().strip_prefix("xprt:")) {
            if let [protocol @ "udp", port, _, _, replies, ..]
            | [protocol, port, _, _, _, _, _, replies, ..] =
                line.split_whitespace().collect::<Vec<_>>()[..]
            {
                mount.connections.push(format!("{protocol} {port}"));
                mount.replies = mount.replies.saturating_add(replies.parse().unwrap_or(0));
            }
        }
        Some(mount)
    }

    /// The operations that were used since `earlier`.
    pub fn requests_since(&self, earlier: &Self) -> BTreeMap<String, NfsRequests> {
        let changes = self.statistics.per_op_stats.iter().filter_map(|(name, now)| {
            let then = earlier.statistics.per_op_stats.get(name)?;
            let requests =
                now.operations.checked_sub(then.operations).filter(|count| *count > 0)?;
            let sent = now.transmissions.saturating_sub(then.transmissions);
            let change = NfsRequests {
                requests,
                retransmissions: sent.saturating_sub(requests),
                round_trip_seconds: now
                    .cum_resp_time
                    .saturating_sub(then.cum_resp_time)
                    .as_secs_f64(),
                queue_seconds: now.cum_queue_time.saturating_sub(then.cum_queue_time).as_secs_f64(),
            };
            Some((name.trim().to_owned(), change))
        });
        changes.collect()
    }

    /// File contents that came from the server.
    pub fn data_bytes(&self) -> u64 {
        self.statistics.bytes.server_read
    }

    /// The size of all replies to these operations.
    pub fn reply_bytes(&self, operations: &[&str]) -> u64 {
        let replies = operations.iter().filter_map(|name| self.statistics.per_op_stats.get(*name));
        replies.map(|operation| operation.bytes_recv).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In the kernel's format, with made-up figures.
    fn mountstats(getattr: &str, read_bytes: u64) -> Vec<u8> {
        let nfs = format!(
            "device files:/home mounted on /mnt/my\\040home with fstype nfs4 statvers=1.1\n\
             \topts:\trw,vers=4.2,rsize=1048576,wsize=1048576,hard,proto=tcp,timeo=600,retrans=2\n\
             \tage:\t8123\n\
             \timpl_id:\tname='',domain='',date='0,0'\n\
             \tcaps:\tcaps=0xfffbc0b7,wtmult=512,dtsize=1048576,bsize=0,namlen=255\n\
             \tnfsv4:\tbm0=0xfdffbfff,bm1=0x40f9be3e,bm2=0x60803,acl=0x3,sessions,pnfs=not configured\n\
             \tsec:\tflavor=1,pseudoflavor=1\n\
             \tevents:\t{}\n\
             \tbytes:\t900 0 0 0 {read_bytes} 0 1 0 \n\
             \tRPC iostats version: 1.1  p/v: 100003/4 (nfs)\n\
             \txprt:\ttcp 861 0 2 0 11 310 310 0 310 0 2 0 0\n\
             \tper-op statistics\n\
             \t        NULL: 1 1 0 44 24 0 0 0 0\n\
             \t     GETATTR: {getattr}\n\
             \t     READDIR: 2 2 0 400 9000 0 3 3 0\n\n",
            "0 ".repeat(27)
        );
        let before = b"device /dev/sda1 mounted on /odd\xff with fstype ext4\n";
        [before, nfs.as_bytes(), b"device tmpfs mounted on /run with fstype tmpfs\n"].concat()
    }

    #[test]
    fn a_phase_gets_the_difference_of_two_readings() {
        let read = |text: Vec<u8>| Mountstats::parse(&text).at(b"/mnt/my home").cloned().unwrap();
        let before = read(mountstats("100 100 0 18000 24000 10 200 215 0", 4096));
        let after = read(mountstats("600 603 0 108000 144000 60 1450 1530 0", 12_288));
        let expected = NfsRequests {
            requests: 500,
            retransmissions: 3,
            round_trip_seconds: 1.25,
            queue_seconds: 0.05,
        };
        assert_eq!(after.requests_since(&before), [("GETATTR".to_owned(), expected)].into());
        assert_eq!(after.data_bytes() - before.data_bytes(), 8192);
        assert_eq!(after.reply_bytes(&["READDIR", "READDIRPLUS"]), 9000);
        assert_eq!((&after.connections[..], after.replies), (&["tcp 861".to_owned()][..], 310));
    }

    #[test]
    fn other_mounts_and_cut_text_give_nothing() {
        let text = mountstats("1 1 0 1 1 0 0 0 0", 0);
        assert!(Mountstats::parse(&text).at(b"/run").is_none());
        assert!(Mountstats::parse(&text[..200]).at(b"/mnt/my home").is_none());
    }
}
