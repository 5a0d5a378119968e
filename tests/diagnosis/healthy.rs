//! Healthy setups raise nothing above a note, and are told so.

use std::path::Path;
use std::time::Instant;

use fswhy::results::Severity;
use procfs::{CurrentSI, KernelStats};

use crate::disks::quick_disk;
use crate::support::mounts::Mounts;
use crate::support::needs;
use crate::support::steady::{on_one_processor, unless_disturbed};
use crate::verdicts::{CHECK, Verdicts, check, in_lab};

/// Processor ticks of everything but this process and the children that it has waited for.
fn others_ticks() -> f64 {
    let all = KernelStats::current().unwrap().total;
    let us = procfs::process::Process::myself().unwrap().stat().unwrap();
    (all.user + all.nice + all.system + all.steal.unwrap_or(0)) as f64
        - (us.utime + us.stime) as f64
        - (us.cutime + us.cstime) as f64
}

/// A warning that the machine is busy passes only if this test saw that too.
fn assert_healthy(check_up: impl FnOnce() -> Verdicts) -> Verdicts {
    let (before, began) = (others_ticks(), Instant::now());
    let verdicts = check_up();
    let others = (others_ticks() - before) / procfs::ticks_per_second() as f64;
    let was_busy = others > 0.3 * began.elapsed().as_secs_f64();
    for finding in &verdicts.0.findings {
        let is_the_machine = verdicts.is_from_load(finding);
        assert!(
            finding.severity == Severity::Note || (is_the_machine && was_busy),
            "{}",
            finding.id
        );
    }
    for what in ["warm metadata", "attribute caching", "opens", "free space"] {
        assert!(verdicts.clears(what), "{what}");
    }
    verdicts
}

fn assert_healthy_disk(path: &Path) -> Verdicts {
    let verdicts = assert_healthy(|| check(path));
    assert!(verdicts.clears("flushes") || verdicts.has("busy-machine"));
    verdicts
}

#[test]
fn ext4() {
    needs!(root);
    unless_disturbed(|| {
        let disk = quick_disk(&Mounts::new(), "ext4").mount();
        assert!(assert_healthy_disk(disk.path()).clears("this directory's layout"));
    });
}

#[test]
fn xfs() {
    needs!(root);
    needs!("mkfs.xfs");
    unless_disturbed(|| {
        assert_healthy_disk(quick_disk(&Mounts::new(), "xfs").mount().path());
    });
}

#[test]
fn btrfs() {
    needs!(root);
    needs!("mkfs.btrfs");
    unless_disturbed(|| {
        assert_healthy_disk(quick_disk(&Mounts::new(), "btrfs").mount().path());
    });
}

#[test]
fn tmpfs_is_not_cleared_of_what_needs_a_cold_cache_or_a_disk() {
    needs!(root);
    unless_disturbed(|| {
        let mounts = Mounts::new();
        let verdicts = assert_healthy(|| check(&mounts.tmpfs("")));
        assert!(verdicts.has("cached-result"));
        assert!(!["streaming", "cold listing", "flushes"].iter().any(|what| verdicts.clears(what)));
    });
}

#[test]
fn an_overlay_says_that_copy_up_was_not_tested() {
    needs!(root);
    unless_disturbed(|| {
        let mounts = Mounts::new();
        let disk = quick_disk(&mounts, "ext4").mount();
        let verdicts = assert_healthy_disk(&mounts.overlay(&mounts.directory(), disk.path()));
        let skipped = verdicts.0.skipped.iter().find(|it| it.what == "copy-up").unwrap();
        assert!(skipped.reason.contains("upper layer"));
    });
}

#[test]
fn a_lab_with_no_delay() {
    needs!(root);
    on_one_processor(|| {
        let disk = quick_disk(&Mounts::new(), "ext4").mount();
        assert_healthy(|| in_lab("--attr-timeout 3s", Some(disk.path()), CHECK));
    });
}
