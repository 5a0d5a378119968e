//! `--fs`.

use std::fs;

use crate::bench::Bench;
use crate::support::{OrdinaryUser, Run, fswhy, needs};

#[test]
fn the_command_runs_on_each_filesystem_and_its_files_outlast_a_remount() {
    needs!(root);
    needs!("mkfs.xfs", "mkfs.btrfs");
    let script = "echo $(findmnt -no FSTYPE $FSWHY_LAB) > $1/f; $FSWHY lab --remount; cat $1/f";
    let output = Bench::new().output("--fs ext4,xfs,btrfs,tmpfs,ext2 --size 320m", script);
    assert_eq!(output, "ext4\nxfs\nbtrfs\ntmpfs\next2\n");
}

#[test]
fn options_reach_all_filesystems_or_the_one_named() {
    needs!(root);
    let flags = "--fs ext4,ext4-linear --size 64m --mkfs-options -b2048 --mkfs-options ext4:-b4096 \
                 --mount-options noatime --mount-options ext4-linear:data=journal";
    let script = "echo $(stat -fc %S $1) $(findmnt -no OPTIONS $1 | grep -Eo 'noatime|data=journal') \
                  $(dumpe2fs -h $(findmnt -no SOURCE $1) 2>&1 | grep -c dir_index)";
    assert_eq!(Bench::new().output(flags, script), "4096 noatime 1\n2048 noatime data=journal 0\n");
}

#[test]
fn a_remount_leaves_nothing_cached() {
    needs!(root);
    let script = "cached() { echo $(fincore -nbo RES $1); }
        head -c 1M /dev/urandom > $1/f; cached $1/f; $FSWHY lab --remount
        cached $1/f; cat $1/f >/dev/null
        cached $(find /proc/$PPID/fd -lname \"$TMPDIR/*deleted*\")";
    assert_eq!(Bench::new().output("--fs ext4 --size 64m", script), "1048576\n0\n0\n");
}

#[test]
fn a_remount_that_cannot_go_cold_says_so_and_leaves_the_mount() {
    needs!(root);
    let bench = Bench::new();
    for (holder, cause) in
        [("cd $1", "is in use"), ("mount --bind $1 $DATA", "still mounted elsewhere")]
    {
        let script = format!("echo kept > $1/f; {holder}; $FSWHY lab --remount || cat $1/f");
        assert_eq!(
            bench.script("--fs ext4 --size 64m", &script).run().exits(0).says(cause).stdout,
            "kept\n"
        );
    }
}

#[test]
fn mkfs_cannot_be_pointed_at_anything_else() {
    needs!(root);
    let bench = Bench::new();
    let other = bench.data.join("other");
    fs::write(&other, vec![7; 1 << 20]).unwrap();
    for flags in ["--mkfs-options DATA/other", "--mount-options journal_path=DATA/other"] {
        bench
            .script(&format!("--fs ext4 {flags}"), "true")
            .run()
            .exits(125)
            .says("only its own image");
    }
    let mut relative = bench.script("--fs ext4 --size 64m --mkfs-options other", "true");
    relative.current_dir(&bench.data).run().exits(125).says("mkfs.ext4 failed");
    assert!(fs::read(other).unwrap().iter().all(|&byte| byte == 7));
}

#[test]
fn mistakes_are_named_before_the_command_runs() {
    needs!(root);
    let bench = Bench::new();
    for (flags, cause) in [
        ("--fs ext4 --size 1000T", "does not fit"),
        ("--fs tmpfs --size 1000T", "free memory"),
        ("--fs ext4 --size 512", "give a unit"),
        ("--fs ext4,xfs --size 64m", "mkfs.xfs failed"),
        ("--fs ext4,nosuchfs --size 64m", "mkfs.nosuchfs is not installed"),
        ("--fs ext4 --size 64m --mount-options bogus", "cannot be mounted with bogus"),
        ("--fs ext4 --mount-options xfs:noatime", "does not name"),
        ("--fs ext4,EXT4", "twice"),
        ("--fs tmpfs --disk-latency 1ms", "no disk"),
        ("--fs ext4 --json -", "belongs to the command"),
        ("--over DATA/missing", "does not exist"),
        ("--bandwidth 1M", "say what to run on"),
    ] {
        assert_eq!(bench.script(flags, "echo ran").run().exits(125).says(cause).stdout, "");
        assert!(bench.is_clean(), "{flags}");
    }
}

#[test]
fn flags_that_do_not_fit_together_are_wrong_usage() {
    for flags in [
        "--fs ext4 --over .",
        "--fs ext4 --latency 1ms",
        "--latency 1ms",
        "--over . --latency 100",
        "--over . --bandwidth 10",
        "--fs ../x",
        "--over . --budget 1s",
    ] {
        fswhy(&format!("lab {flags} -- true")).run().exits(2);
    }
    fswhy("lab --remount").run().exits(125).says("no lab to remount");
}

#[test]
fn an_ordinary_user_gets_tmpfs_and_is_told_about_the_rest() {
    needs!(root);
    let (bench, user) = (Bench::new(), OrdinaryUser::new());
    bench.script_as(&user, "--fs tmpfs --size 1m", "touch $1/f").run().exits(0);
    bench.script_as(&user, "--fs ext4 --size 64m", "true").run().exits(125).says("needs root");
}
