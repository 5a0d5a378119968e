//! The mount option itself.

use crate::support::guest::{Kind, MOUNTED};
use crate::{Patched, TMPFS, patched};

/// Whether /proc/mounts shows it: at first, after asking for `change`, and after another remount.
fn shown(kernel: &Patched, point: &str, change: &str) -> String {
    let script = format!(
        "shown() {{ grep ' {point} ' /proc/mounts | tail -1 | grep -cw pdirops || :; }}
        remount() {{ mount -i --options-mode ignore -o remount,$1 none {point}; }}
        shown; remount {change} || echo refused; shown; remount ro; shown"
    );
    kernel.run(&script).stdout.replace('\n', " ")
}

#[test]
fn it_is_shown_and_no_remount_changes_it() {
    let Some(kernel) = patched() else { return };
    for (options, change, expected) in
        [("pdirops", "nopdirops", "1 refused 1 1 "), ("rw", "pdirops", "0 refused 0 0 ")]
    {
        kernel.mount_tmpfs(options);
        assert_eq!(shown(&kernel, TMPFS, change), expected, "tmpfs");
        for kind in [Kind::Nfs3, Kind::Nfs4] {
            kernel.guest.share(kind).options(options).mount();
            assert_eq!(shown(&kernel, MOUNTED, change), expected, "{kind:?}");
        }
    }
}

#[test]
fn a_killed_listing_leaves_the_queue() {
    let Some(kernel) = patched() else { return };
    kernel.guest.share(Kind::Nfs3).options("pdirops").mount();
    // With the directory open already, the listing sends nothing before it waits for the change.
    let script = format!(
        r#"cd {MOUNTED}; touch old; perl -e '
        sub waits {{ open my $file, "/proc/$_[0]/wchan"; <$file> =~ $_[1] }}
        opendir my $listing, "."; system "share network 0 100";
        my $changer = fork or exit !symlink "old", "new";
        select undef, undef, undef, 0.05 until waits $changer, "rpc_wait";
        my $lister = fork or exit !readdir $listing;
        select undef, undef, undef, 0.05 until waits $lister, "name_lock";
        kill "KILL", $lister; waitpid $lister, 0; system "share network 0"; waitpid $changer, 0
        '; rm old; ls"#
    );
    assert_eq!(kernel.run(&script).stdout, "new\n");
}
