//! race.c, and an outside suite, on each filesystem.

use std::process::Command;
use std::sync::LazyLock;

use crate::support::guest::{Kind, MOUNTED, SERVED};
use crate::support::{Run, needs};
use crate::{Patched, TMPFS, patched};

static RACE: LazyLock<&str> = LazyLock::new(|| {
    let program = concat!(env!("CARGO_TARGET_TMPDIR"), "/pdirops-race");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/pdirops/race.c");
    let flags = ["-O2", "-Wall", "-Werror", "-pthread", "-o", program, source];
    Command::new("cc").args(flags).run().exits(0);
    program
});

fn race(kernel: &Patched, calls: u32, directories: &str) {
    let said = kernel.run(&format!("/host{} {calls} {directories}", *RACE)).stdout;
    assert!(said.lines().filter(|line| line.ends_with(" changes")).count() >= 5, "{said}");
}

#[test]
fn on_tmpfs() {
    let Some(kernel) = patched() else { return };
    kernel.mount_tmpfs("pdirops");
    race(&kernel, 1000, TMPFS);
}

#[test]
fn without_the_option() {
    let Some(kernel) = patched() else { return };
    kernel.mount_tmpfs("rw");
    race(&kernel, 100, TMPFS);
}

fn on_nfs(kind: Kind) {
    let Some(kernel) = patched() else { return };
    kernel.guest.share(kind).options("pdirops").round_trip_ms(2).mount();
    race(&kernel, 100, &format!("{MOUNTED} {SERVED}"));
}

#[test]
fn on_nfs3() {
    on_nfs(Kind::Nfs3);
}

#[test]
fn on_nfs4() {
    on_nfs(Kind::Nfs4);
}

#[test]
fn under_nfsd() {
    let Some(kernel) = patched() else { return };
    kernel.guest.share(Kind::Nfs3).mount();
    kernel.mount_tmpfs("pdirops");
    kernel.run(&format!(
        "share unmount; exportfs -i -o rw,no_root_squash,fsid=7 127.0.0.1:{TMPFS}
        mount -t nfs -o vers=3,pdirops 127.0.0.1:{TMPFS} {MOUNTED}"
    ));
    race(&kernel, 100, &format!("{MOUNTED} {TMPFS}"));
    kernel.run(&format!("share unmount; exportfs -u 127.0.0.1:{TMPFS}; umount --lazy {TMPFS}"));
}

#[test]
fn under_overlayfs() {
    let Some(kernel) = patched() else { return };
    kernel.mount_tmpfs("pdirops");
    kernel.run(&format!(
        "cd {TMPFS}; mkdir lower upper work merged
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay merged"
    ));
    race(&kernel, 100, &format!("{TMPFS}/merged"));
}

/// Each with its options, which stress-ng heeds only right after it. Not `link` or `symlink`, whose
/// least is 8,192 names: too many for this kernel.
const STRESSORS: [(&str, &str); 5] = [
    ("dentry", "--dentry-ops 16 --dentries 4"),
    ("dir", "--dir-ops 8 --dir-dirs 64"),
    ("dirmany", "--dirmany-ops 16"),
    ("mknod", "--mknod-ops 4"),
    ("rename", "--rename-ops 16"),
];

/// The stressors that did any work, and then what they left behind. Any failure fails the run.
fn outside_suite(kernel: &Patched, directory: &str) -> String {
    let each = STRESSORS.map(|(name, options)| format!("--{name} 2 {options}"));
    let script = format!(
        "stress-ng {} --verify --timeout 60 --temp-path {directory} \
            --metrics --yaml /tmp/stress.yaml >&2
        awk '/stressor:/ {{name = $3}} /bogo-ops:/ && $2 > 0 {{print name}}' /tmp/stress.yaml | sort
        find {directory} -mindepth 1",
        each.join(" ")
    );
    kernel.run(&script).stdout
}

#[test]
fn stress_ng_gives_the_same_results_with_and_without() {
    needs!("stress-ng");
    let Some(kernel) = patched() else { return };
    let all_pass: String = STRESSORS.iter().map(|(name, _)| format!("{name}\n")).collect();
    for options in ["rw", "pdirops"] {
        kernel.mount_tmpfs(options);
        assert_eq!(outside_suite(&kernel, TMPFS), all_pass, "tmpfs, {options}");
        for kind in [Kind::Nfs3, Kind::Nfs4] {
            kernel.guest.share(kind).options(options).mount();
            assert_eq!(outside_suite(&kernel, MOUNTED), all_pass, "{kind:?}, {options}");
        }
    }
}

/// The server's slow flush holds back the reply to an unlink, which a later request then overtakes.
#[test]
fn a_late_reply_does_not_hide_another_clients_file() {
    let Some(kernel) = patched() else { return };
    for kind in [Kind::Nfs3, Kind::Nfs4] {
        kernel.guest.share(kind).options("pdirops").export("sync").flush_ms(1500).mount();
        kernel.run(&format!(
            ": >{SERVED}/lock; cd {MOUNTED}; test -e lock
            rm lock & while test -e {SERVED}/lock; do sleep 0.05; done
            sleep 0.1; : >{SERVED}/lock; exec 3<{MOUNTED}; wait $!
            for _ in {{1..50}}; do test -e lock && exit; sleep 0.1; done; exit 1"
        ));
    }
}
