//! Findings from the files of other tools, which lack what most rules need.

mod requests;
mod untimed;

use super::diagnose;
use crate::results::{Document, UNKNOWN_DESCRIPTORS};

/// For a log or a table of strace's.
pub fn diagnose_log(document: &mut Document) {
    let Some(profile) = document.profiles.first() else { return };
    if profile.untimed {
        document.findings = untimed::findings(profile);
    // Only a log has percentiles. A table's times may be processor time, which explains no wait.
    } else if profile.syscalls.iter().any(|syscall| syscall.p99_ns.is_some()) {
        diagnose(document);
        // Time that may be a file's cannot clear the filesystem either.
        if document.warnings.iter().any(|warning| warning.id == UNKNOWN_DESCRIPTORS) {
            document.findings.retain(|finding| finding.id != "not-the-filesystem");
        }
    }
}

pub fn diagnose_mountstats(document: &mut Document) {
    document.findings = document.profiles.iter().flat_map(requests::findings).collect();
    document.findings.sort_by_key(|finding| finding.severity);
}
