use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::mounts::Mounts;
use crate::support::{Run, fswhy, needs};
use crate::trees::{fill, find, records};

fn inspect(path: &Path, flags: &str) -> Value {
    fswhy(&format!("inspect --json - {flags}")).arg(path).run().exits(0).json()
}

fn findings(document: &Value) -> Vec<&str> {
    document["findings"].as_array().unwrap().iter().map(|f| f["id"].as_str().unwrap()).collect()
}

/// Names enough for several megabytes of directory, of which ten are kept.
fn fill_and_empty(directory: &Path) {
    fill(directory, 12_000, 200);
    for index in (0..12_000).filter(|index| index % 1200 != 1199) {
        fs::remove_file(directory.join(format!("{index:0200}"))).unwrap();
    }
}

/// Runs the commands that the screen offers.
fn rebuild_as_told(path: &Path) -> Command {
    let screen = fswhy("inspect").arg(path).run().exits(0).stdout;
    let lines = screen.lines().skip_while(|line| !line.starts_with("    d=")).take(3);
    let mut shell = Command::new("bash");
    shell.args(["-c", &lines.collect::<Vec<_>>().join("\n")]);
    shell
}

#[test]
fn an_emptied_directory_is_flagged_until_it_is_rebuilt_as_told() {
    needs!(root);
    let disk = Mounts::new().disk("ext4").mkfs_options("-b 4096 -N 15000").mount();
    let (emptied, fresh) = (disk.path().join("it's $(emptied)"), disk.path().join("fresh"));
    fill_and_empty(&emptied);
    fill(&fresh, 10, 200);
    let document = inspect(disk.path(), "");
    assert_eq!(findings(&document)[0], "bloated-directory");
    assert_eq!(document["findings"][0]["target"], emptied.to_str().unwrap());
    assert_eq!(document["inspection"]["bloated"], 1);

    let files = || records(&find(&emptied, r"-type f -printf %p%i%m\0"));
    let before = files();
    rebuild_as_told(disk.path()).run().exits(0);
    assert_eq!((files(), before.len()), (before, 10));
    assert!(findings(&inspect(&emptied, "")).is_empty());
}

#[test]
fn a_rebuild_touches_no_directory_that_is_in_its_way() {
    needs!(root);
    let disk = Mounts::new().disk("ext4").mkfs_options("-b 4096 -N 15000").mount();
    fill_and_empty(&disk.path().join("spool"));
    fill(&disk.path().join("spool.new"), 1, 1);
    let before = records(&find(disk.path(), "-print0"));
    rebuild_as_told(disk.path()).run().exits(1);
    assert_eq!(records(&find(disk.path(), "-print0")), before);
}

#[test]
fn the_same_history_on_xfs_is_not_flagged() {
    needs!(root);
    needs!("mkfs.xfs");
    let disk = Mounts::new().disk("xfs").mount();
    fill_and_empty(&disk.path().join("emptied"));
    let document = inspect(disk.path(), "");
    assert!(findings(&document).is_empty(), "{document}");
    // The block with `.` and `..`, and one for each survivor.
    assert_eq!(document["inspection"]["directories"][0]["extents"], 11);
}

#[test]
fn a_directory_that_grew_among_its_children_is_fragmented() {
    needs!(root);
    needs!("filefrag");
    let disk = Mounts::new().disk("ext4").mkfs_options("-b 4096").mount();
    let directory = disk.path().join("mail");
    fs::create_dir(&directory).unwrap();
    (0..1900).for_each(|index| fs::create_dir(directory.join(format!("{index:0250}"))).unwrap());
    let document = inspect(&directory, "");
    assert_eq!(findings(&document), ["fragmented-directory"], "{document}");
    let theirs = Command::new("filefrag").arg(&directory).run().exits(0).stdout;
    let extents = &document["inspection"]["directories"][0]["extents"];
    assert!(theirs.contains(&format!(": {extents} extents")), "{extents}, {theirs}");
}

#[test]
fn a_large_directory_without_an_index_is_flagged() {
    needs!(root);
    let mounts = Mounts::new();
    for (options, expected) in [("-O ^dir_index", &["linear-directory"][..]), ("", &[])] {
        let disk = mounts.disk("ext4").mkfs_options(options).mount();
        fill(disk.path(), 2500, 8);
        let document = inspect(disk.path(), "");
        assert_eq!(findings(&document), expected);
        // The top of a mount cannot be renamed.
        assert_eq!(document.to_string().contains("e2fsck -fD"), !expected.is_empty());
    }
}

#[test]
fn calls_add_up_and_cold_is_proven() {
    needs!(root);
    let disk = Mounts::new().disk("ext4").mount();
    let directory = disk.path().join("large");
    fill(&directory, 3000, 40);
    fill(&directory.join("below"), 1, 1);
    disk.remount();
    let inspection = &inspect(&directory, "--calls --buffer 8k")["inspection"];
    assert_eq!(inspection["examined"], 1);
    for (pass, cache) in ["cold", "warm"].into_iter().enumerate() {
        let calls = inspection["listings"][pass]["calls"].as_array().unwrap();
        let sum = |name: &str| calls.iter().map(|call| call[name].as_u64().unwrap()).sum::<u64>();
        assert_eq!((sum("entries"), sum("bytes")), (3003, 3000 * 64 + 32 + 2 * 24));
        assert_eq!((calls.len(), &inspection["listings"][pass]["cache"]), (25, &cache.into()));
    }
    assert!(
        fswhy("inspect --calls").arg(&directory).run().exits(0).stdout.contains("call by call")
    );
}

#[test]
fn the_largest_are_ranked_and_what_cannot_be_judged_is_said() {
    needs!(root);
    let mounts = Mounts::new();
    let root = mounts.tmpfs("");
    (0..60).for_each(|index| fill(&root.join(format!("{}/{index}", index % 6)), index, 1));
    let document = inspect(&root, "--top 3");
    let directories = document["inspection"]["directories"].as_array().unwrap();
    assert_eq!(directories.iter().map(|d| &d["entries"]).collect::<Vec<_>>(), [59, 58, 57]);
    assert_eq!(document["inspection"]["examined"], 67);
    assert_eq!(document["inspection"]["listings"][0]["cache"], "unverified");
    assert_eq!((directories[0].get("extents"), document.get("cleared")), (None, None));
    assert_eq!(document["skipped"][0]["what"], "bloat and fragmentation");
}

#[test]
fn only_a_directory_can_be_inspected() {
    fswhy("inspect /dev/null").run().exits(2).says("not a directory");
    fswhy("inspect /no/such/directory").run().exits(2).says("does not exist");
}
