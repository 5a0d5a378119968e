//! The patches in kernel/, on a kernel with lockdep and KASAN, in the guest. The first run builds
//! that kernel. `FSWHY_PDIROPS_GUEST` names a guest that already runs it.

#[path = "../support/mod.rs"]
mod support;

mod option;
mod product;
mod races;

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use support::guest::{Guest, Machine};
use support::{Ran, Run};

const SOURCE: &str = "/usr/src/linux-source-6.12.tar.xz";
/// A test's own mount point in the guest.
const TMPFS: &str = "/mnt/tmpfs";

static PATCHED: LazyLock<Machine> = LazyLock::new(|| {
    let build = concat!(env!("CARGO_MANIFEST_DIR"), "/kernel/build");
    let built = Command::new(build).arg("--debug").output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let said = String::from_utf8(built.stdout).unwrap();
    Machine::find_or_boot("FSWHY_PDIROPS_GUEST", &["--kernel", said.lines().last().unwrap()])
});

/// A turn on the patched kernel, or `None` after saying why there is none.
fn patched() -> Option<Patched> {
    let no_source = || (!Path::new(SOURCE).exists()).then(|| "needs linux-source-6.12".to_owned());
    if let Some(obstacle) = support::guest::obstacle().or_else(no_source) {
        support::skip(&obstacle);
        return None;
    }
    let guest = PATCHED.take();
    guest.sh(&format!("mkdir -p {TMPFS}; while umount -qR {TMPFS}; do :; done")).run().exits(0);
    Some(Patched { guest })
}

struct Patched {
    guest: Guest,
}

impl Patched {
    /// Runs a script that must succeed, and must leave no complaint in the kernel's log.
    #[track_caller]
    fn run(&self, script: &str) -> Ran {
        let ran = self.guest.sh(&format!("set -e; {script}")).run();
        let log = self.guest.sh(COMPLAINTS).run().exits(0).stdout;
        assert!(log.is_empty(), "the kernel complains:\n{log}\n{}", ran.stderr);
        ran.exits(0)
    }

    fn mount_tmpfs(&self, options: &str) {
        self.run(&format!("mount -t tmpfs -o {options} tmpfs {TMPFS}"));
    }
}

/// Warnings since the first process started, but for those about an emulator's unsteady clock.
/// A refused remount is expected too. Lockdep gives up at its first report, even in the boot.
const COMPLAINTS: &str = r#"set -e
    grep -q 'debug_locks: *1' /proc/lockdep_stats || echo 'lockdep is off'
    dmesg --raw | awk '/Run \/init/ {is_up = 1} /BUG:|WARNING:/ || is_up && /^<[0-4]>/ && !/hrtimer|clocksource|CE: hpet|tmpfs: .*pdirops/
        /KernelAddressSanitizer initialized/ {has_kasan = 1} END {if (!has_kasan) print "no KASAN"}'"#;
