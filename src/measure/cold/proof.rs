//! "Cold" is a claim about counters, never about what was attempted.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::measure::{Names, Phase};
use crate::results::names::Param;
use crate::results::{Cache, CacheEvidence, Filesystem, Sample, Target, units};

/// How many bytes must have been fetched for a phase to count as cold.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum ColdProof {
    /// All that it read.
    BytesRead,
    /// As `BytesRead`, with the cache bypassed instead of emptied.
    Direct,
    /// The whole directory.
    Listing,
    PerOperation(u64),
}

/// Elsewhere the counters miss what a daemon or a server does, and a zero would mislead.
pub fn storage_is_counted(target: &Target) -> bool {
    target.filesystem().is_in_this_kernel() && !may_be_zfs(target)
}

/// A container cannot see what lies under its overlay, only that ZFS is loaded.
fn may_be_zfs(target: &Target) -> bool {
    match target.filesystem() {
        Filesystem::Overlay => Path::new("/sys/module/zfs").exists(),
        other => other == Filesystem::Zfs,
    }
}

/// `served` is what a server sent during the phase, where that is known.
pub fn judge(
    phase: &Phase,
    target: &Target,
    method: Option<String>,
    sample: &Sample,
    served: Option<u64>,
) -> CacheEvidence {
    let Some(proof) = phase.cold else {
        let is_direct = phase.params.get(Param::DIRECT.name()) == Some(&true.into());
        let only_writes =
            (phase.includes_flush == Some(true) || is_direct) && !target.is_in_memory();
        let state = if only_writes { Cache::Unverified } else { Cache::Warm };
        return CacheEvidence { state, ..CacheEvidence::default() };
    };
    let (needed, method) = match proof {
        ColdProof::BytesRead => (sample.bytes, method),
        ColdProof::Direct => (sample.bytes, Some("O_DIRECT".into())),
        // A server sends the names in a form of its own, so only their length is certain.
        ColdProof::Listing if served.is_some() => (sample.ops * Names::LENGTH, method),
        ColdProof::Listing => (sample.listing.as_ref().map_or(0, |it| it.directory_bytes), method),
        ColdProof::PerOperation(bytes) => (bytes * sample.ops, method),
    };
    let (fetched, source) = match served {
        Some(bytes) => (bytes, "the server"),
        None => (sample.storage.map_or(0, |storage| storage.read_bytes), "storage"),
    };
    let counted = served.is_some()
        || (target.filesystem().is_on_a_block_device() && sample.storage.is_some());
    let amounts = format!(
        "{} came from {source}, of {} needed",
        units::bytes(fetched as f64),
        units::bytes(needed as f64)
    );
    let (state, detail) = match fetched {
        _ if target.is_in_memory() => (Cache::Warm, "this filesystem lives in memory".into()),
        _ if served.is_none() && may_be_zfs(target) => {
            (Cache::Unverified, "ZFS counts what its own cache serves as read from storage".into())
        }
        _ if fetched >= needed.max(1) => (Cache::Cold, amounts),
        0 if !counted => {
            (Cache::Unverified, "no counter shows what this filesystem fetched".into())
        }
        // It reads fewer bytes than it delivers.
        1.. if matches!(&*target.fs_type, "squashfs" | "erofs") => (Cache::Unverified, amounts),
        _ if counted && fetched < needed / 2 => (Cache::Warm, amounts),
        _ => (Cache::Unverified, amounts),
    };
    let layer = (state == Cache::Cold).then(|| "this machine's page cache".into());
    CacheEvidence { state, layer, method, detail: Some(detail) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Storage;

    #[test]
    fn bytes_read_prove_nothing_on_zfs() {
        let storage = Some(Storage { read_bytes: 4096, written_bytes: 0 });
        let sample = Sample { ops: 1, bytes: 4096, storage, ..Sample::default() };
        for (fs_type, state) in [("ext4", Cache::Cold), ("zfs", Cache::Unverified)] {
            let target = Target { fs_type: fs_type.into(), ..Target::default() };
            for proof in [ColdProof::BytesRead, ColdProof::Direct] {
                let phase = Phase::default().cold(proof);
                assert_eq!(judge(&phase, &target, None, &sample, None).state, state);
            }
        }
    }
}
