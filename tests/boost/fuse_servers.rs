//! Real FUSE servers make assumptions that the mock does not.

use std::fs;
use std::process::Command;

use crate::support::mounts::Mounts;
use crate::support::{Run, fswhy, needs};

#[test]
fn a_directory_that_is_listed_in_pieces_leaves_the_server_running() {
    needs!(root);
    needs!("sshfs");
    needs!("rclone");
    let mounts = Mounts::new();
    let source = mounts.directory();
    for (directory, files) in [("large", 1500), ("medium", 300)] {
        fs::create_dir(source.join(directory)).unwrap();
        for index in 0..files {
            fs::write(source.join(format!("{directory}/{index}")), "x\n").unwrap();
        }
    }
    // Each pause lets boost close what it holds, so that it has to open the directory again.
    let pausing = "ls -f large | while read -r it; do test -s large/$it
        case $it in *00) sleep 0.05; esac; done";
    for (flags, script) in [
        ("", "ls large >/dev/null; du --apparent-size large"),
        ("", pausing),
        ("--open-ahead", "grep -rc x large medium | sort"),
    ] {
        for mount in [mounts.sshfs(&source, 1, ""), mounts.rclone(&source, "")] {
            let mut boost = fswhy(&format!("boost --ignore-atime {flags} . -- sh -c"));
            let boosted = boost.arg(script).current_dir(&mount).run().exits(0);
            let alone = Command::new("sh").args(["-c", script]).current_dir(&mount).run().exits(0);
            assert_eq!(boosted.stdout, alone.stdout, "{script}");
            assert_eq!(fs::read_dir(mount.join("large")).unwrap().count(), 1500);
        }
    }
}

/// From its own cache, sshfs lists names without their types.
#[test]
fn many_tiny_directories_are_opened_ahead_where_listings_have_no_types() {
    needs!(root);
    needs!("sshfs");
    let mounts = Mounts::new();
    let source = mounts.directory();
    for index in 0..150 {
        fs::create_dir(source.join(index.to_string())).unwrap();
        fs::write(source.join(format!("{index}/file")), "x\n").unwrap();
    }
    let mount = mounts.sshfs(&source, 20, "");
    assert_eq!(fs::read_dir(&mount).unwrap().count(), 150);
    let script = format!("grep -rc x {}", mount.display());
    let (_, document) = crate::server::boost(&mut fswhy("boost --open-ahead"), &mount, &script);
    let fetched = &document["boost"]["fetched"];
    assert!(fetched["opened_ahead"]["handed_over"].as_u64() > Some(180), "{fetched}");
}
