use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::mounts::Mounts;
use crate::support::{Ran, Run, fswhy, needs};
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

/// The commands that the screen offers.
fn recipe(path: &Path) -> String {
    let screen = fswhy("inspect").arg(path).run().exits(0).stdout;
    let lines = screen.lines().skip_while(|line| !line.starts_with("    d="));
    lines.take_while(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

fn rebuild_as_told(path: &Path) -> Command {
    let mut shell = Command::new("bash");
    shell.args(["-c", &recipe(path)]);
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

/// Makes `top/d` in the working directory, with every kind of entry.
const TREE: &str = r#"mkdir -p top/d/sub/deep && cd top/d &&
    touch plain .hidden ..dots ./-n '{}' 'a b' $'new\nline' $'\xff' sub/file &&
    ln -s nowhere link && mkfifo fifo && cd ../.."#;
const ENTRIES: &str = r"find top -mindepth 2 -printf '%p %i %m %U %G %n\n' | sort; ls -A top";
const PROPERTIES: &str = "stat -c '%u %g %a' top/d; getfattr -d -m - top/d; lsattr -dp top/d";

fn bash(place: &Path, script: &str) -> Ran {
    Command::new("bash").args(["-c", script]).current_dir(place).env("LC_ALL", "C").run()
}

fn state(place: &Path) -> String {
    bash(place, &format!("{{ {ENTRIES}; {PROPERTIES}; }} | cat -v")).exits(0).stdout
}

/// Saves the recipe for `path` as the file `recipe`. A screen shows the same one as the page.
fn save_recipe(place: &Path, path: &str) {
    let page = fswhy("explain bloated-directory").run().exits(0).stdout;
    let block = page.split("```").nth(1).unwrap().strip_prefix("sh\n").unwrap();
    fs::write(place.join("recipe"), block.replace("/path/to/directory", path)).unwrap();
}

/// Runs `test` on a fresh ext4 that holds the tree and the recipe, after `setup`.
fn on_ext4(setup: &str, test: impl FnOnce(&Path)) {
    let disk = Mounts::new().disk("ext4").mkfs_options("-I 256").mount();
    bash(disk.path(), &format!("{TREE} && {setup}")).exits(0);
    save_recipe(disk.path(), "top/d");
    test(disk.path());
}

fn assert_rebuilt(place: &Path, run: &str) {
    let inode = || fs::metadata(place.join("top/d")).unwrap().ino();
    let (before, old) = (state(place), inode());
    bash(place, "touch -a -d @1000.5 top/d && touch -m -d @2000.25 top/d").exits(0);
    bash(place, run).exits(0);
    assert_eq!(bash(place, "stat -c '%.2X %.2Y' top/d").stdout, "1000.50 2000.25\n");
    assert_eq!(state(place), before);
    assert_ne!(inode(), old);
}

fn assert_refused(place: &Path, run: &str) {
    let before = state(place);
    bash(place, run).exits(1).says("Not rebuilt");
    assert_eq!(state(place), before);
}

/// A command line that runs the recipe, with `hook` run before each use of `program`.
fn hooked(place: &Path, program: &str, hook: &str) -> String {
    let path = place.join("bin").join(program);
    fs::create_dir_all(place.join("bin")).unwrap();
    let top = place.join("top");
    let script = format!(
        "#!/bin/bash\nPATH=${{PATH#*:}} top='{}'\n{hook}\nexec {program} \"$@\"\n",
        top.display()
    );
    fs::write(&path, script).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    "PATH=$PWD/bin:$PATH setsid -w bash recipe".into()
}

#[test]
fn every_property_is_kept() {
    needs!(root);
    needs!("setfacl");
    needs!("getfattr");
    let setup = "chown 12:34 top/d && chmod 3750 top/d && chattr +Ad top/d top/d/sub &&
        setfacl -m u:56:-,g:78:rx,d:u:90:rw top/d &&
        setfattr -n user.a -v 0x000a top/d && setfattr -n trusted.b top/d";
    on_ext4(setup, |place| {
        assert_rebuilt(place, "bash recipe");
        assert_rebuilt(place, "sh recipe");
        assert!(bash(place, "lsattr -d top/d/sub").stdout.contains("dA"));
    });
}

#[test]
fn nothing_is_inherited_from_the_parent_even_for_a_moment() {
    needs!(root);
    needs!("setfacl");
    needs!("getfattr");
    let setup = "chmod 700 top/d && chmod 2777 top && chattr +d top &&
        setfacl -m d:u:56:rwx,d:o:rwx top";
    on_ext4(setup, |place| {
        let hook = r#"stat -c %A "$top"/* >> "$top/../modes""#;
        let runs = ["setfattr", "chown", "chmod", "mv"].map(|it| hooked(place, it, hook));
        assert_rebuilt(place, &format!("umask 0; {}", runs[0]));
        let modes = fs::read_to_string(place.join("modes")).unwrap();
        assert!(modes.lines().count() >= 8);
        assert!(!modes.lines().any(|it| it[4..].contains(['r', 'w', 'x', 's', 't'])), "{modes}");
    });
}

#[test]
fn the_owner_can_rebuild_through_a_symlink() {
    needs!(root);
    needs!("getfattr");
    on_ext4("chown -R 12:12 top && chown 0 top/d/plain && ln -s top/d link", |place| {
        save_recipe(place, "link/");
        assert_rebuilt(place, "setpriv --reuid 12 --regid 12 --clear-groups bash recipe");
    });
}

#[test]
fn a_file_that_arrives_at_the_last_moment_is_kept() {
    needs!(root);
    needs!("getfattr");
    on_ext4("true", |place| {
        let before = state(place);
        let run = hooked(place, "mv", r#"[ "$1" != -fT ] || echo late > "$top/d/late""#);
        bash(place, &run).exits(1).says("Every file is where it was");
        assert_eq!(bash(place, "cat top/d/late && rm top/d/late").stdout, "late\n");
        assert_eq!(state(place), before);
    });
}

#[test]
fn a_name_that_is_taken_again_loses_neither_file() {
    needs!(root);
    needs!("getfattr");
    on_ext4("echo early > top/d/plain", |place| {
        let run = hooked(place, "mv", r#"[ "$1" != -fT ] || echo late > "$top/d/plain""#);
        bash(place, &run).exits(1).says("Move back what is left in");
        assert_eq!(bash(place, "cat top/d.new/* top/d/plain").stdout, "early\nlate\n");
    });
}

#[test]
fn a_signal_or_a_failure_puts_everything_back() {
    needs!(root);
    needs!("getfattr");
    on_ext4("true", |place| {
        let before = state(place);
        let run = hooked(place, "touch", "kill -TERM $PPID");
        assert_refused(place, &run);
        for flagged in ["+i top/d/plain", "+a top/d"] {
            bash(place, &format!("chattr {flagged}")).exits(0);
            assert_refused(place, "bash recipe");
            bash(place, "chattr -ia top/d top/d/plain").exits(0);
        }
        for mounted in ["top/d", "top/d/sub"] {
            let script = format!("mount --bind {mounted} {mounted} && bash recipe");
            assert_refused(place, &format!("unshare -m bash -c '{script}'"));
        }
        assert_eq!(state(place), before);
    });
}

#[test]
fn pasting_leaves_the_shell_as_it_was() {
    needs!(root);
    needs!("getfattr");
    on_ext4("true", |place| {
        let paste = r#"{ echo "alias mv='mv -i'"; cat recipe; echo 'false; echo $- > alive'; } |
            HISTFILE= setsid -w bash --norc -i"#;
        assert_rebuilt(place, paste);
        bash(place, "rm alive && chattr +i top/d/plain").exits(0);
        let before = state(place);
        bash(place, paste).exits(0).says("Every file is where it was.\n");
        assert_eq!(state(place), before);
        assert!(!fs::read_to_string(place.join("alive")).unwrap().contains(['e', 'u']));
    });
}

#[test]
fn a_quota_project_is_kept_and_no_file_is_copied_out_of_another() {
    needs!(root);
    needs!("getfattr");
    needs!("mkfs.xfs");
    let disk = Mounts::new().disk("xfs").mount();
    let place = disk.path();
    bash(place, &format!("mkdir -p top/d && chattr -p 7 +P top/d && {TREE}")).exits(0);
    save_recipe(place, "top/d");
    assert_rebuilt(place, "bash recipe");
    bash(place, "chattr -p 8 top/d/plain").exits(0);
    assert_refused(place, "bash recipe");
    bash(place, "chattr -p 7 top/d/plain && xfs_io -c 'extsize 1m' top/d").exits(0);
    assert_refused(place, "bash recipe");
}

#[test]
fn of_equal_directories_in_a_deep_tree_the_shallowest_are_named() {
    let tree = crate::trees::Deep::new(5000, &[]);
    let inspection = &inspect(tree.0.path(), "--top 3")["inspection"];
    assert_eq!(inspection["examined"], 5001);
    let named = inspection["directories"].as_array().unwrap().iter();
    let paths: Vec<_> = named.map(|it| it["path"].as_str().unwrap()).collect();
    assert_eq!(
        paths,
        ["", "/d", "/d/d"].map(|below| format!("{}{below}", tree.0.path().display()))
    );
}
