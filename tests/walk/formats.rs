use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::{Duration, SystemTime};

use fswhy::results::ByteString;
use serde_json::Value;

use crate::support::{FSWHY, Run, fswhy, needs};
use crate::trees::{ODD_NAMES, assorted, fill, find, records};

#[test]
fn paths_start_as_the_root_was_typed() {
    let tree = assorted();
    for root in [".", "./", "src//", "src/../src", "src/up", "src/up/", "sparse"] {
        let ours = fswhy("scan -0").arg(root).current_dir(&tree).run().exits(0);
        let theirs = Command::new("find").args([root, "-print0"]).current_dir(&tree).run();
        assert_eq!(records(&ours), records(&theirs), "{root}");
    }
    fswhy("scan src/up").current_dir(&tree).run().says("write src/up/");
}

#[test]
fn fields_equal_those_of_find() {
    let tree = assorted();
    let fields = "scan -0 --fields path,name,depth,size,mode,links,user,group,uid,gid,inode,device";
    let format = r"-printf %p\t%f\t%d\t%s\t%m\t%n\t%u\t%g\t%U\t%G\t%i\t%D\0";
    let ours = fswhy(fields).arg(tree.path()).run().exits(0);
    assert_eq!(records(&ours), records(&find(tree.path(), format)));
}

#[test]
fn the_long_form_shows_modes_as_ls_does() {
    let tree = tempfile::tempdir().unwrap();
    let file = File::create(tree.path().join("file")).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000)).unwrap();
    std::os::unix::fs::symlink("file", tree.path().join("link")).unwrap();
    let long = |name| fswhy("scan --long").arg(name).current_dir(&tree).run().exits(0).stdout;
    for mode in [0o644, 0o4755, 0o2640, 0o1777, 0o7000] {
        file.set_permissions(fs::Permissions::from_mode(mode)).unwrap();
        let theirs = find(&tree.path().join("file"), r"-printf %M\t%n\t%u\t%g\t%s").stdout;
        let expected = theirs.split('\t').chain(["2023-11-14T22:13:20Z", "file"]);
        assert_eq!(
            long("file").split_whitespace().collect::<Vec<_>>(),
            expected.collect::<Vec<_>>()
        );
    }
    assert!(long("link").starts_with("lrwxrwxrwx") && long("link").ends_with(" link -> file\n"));
}

#[test]
fn json_lines_give_back_the_exact_bytes() {
    let tree = assorted();
    let ran = fswhy("scan --json-lines --fields target,name,inode,size -t f")
        .arg(tree.path().join("odd"))
        .run();
    let lines: Vec<Value> = ran.exits(0).stdout.lines().map(|line| line.parse().unwrap()).collect();
    let name = |line: &Value| serde_json::from_value::<ByteString>(line["name"].clone()).unwrap();
    let expected = ODD_NAMES.into_iter().chain([&b"linked"[..]]).map(ByteString::from_bytes);
    assert_eq!(lines.iter().map(name).collect::<BTreeSet<_>>(), expected.collect());
    assert!(lines[0]["inode"].is_string() && lines[0]["size"].is_u64());
    assert_eq!(lines[0].get("target"), None);
}

#[test]
fn a_terminal_gets_no_control_characters() {
    needs!("script");
    let tree = assorted();
    for flags in ["", "--long", "--json-lines", "--sort"] {
        let command = format!("'{FSWHY}' scan odd {flags}");
        let ran =
            Command::new("script").args(["-qec", &command, "/dev/null"]).current_dir(&tree).run();
        let screen = String::from_utf8(ran.exits(0).raw.stdout).unwrap();
        assert!(screen.contains(r"\x1b[2J") && !screen.contains('\x1b'), "{screen}");
        assert_eq!(screen.lines().count(), ODD_NAMES.len() + 2);
    }
}

#[test]
fn sorting_is_by_bytes_also_across_several_runs() {
    let tree = assorted();
    fill(&tree.path().join("x".repeat(250)).join("y".repeat(250)), 12_000, 250);
    let ours = fswhy("scan -0 --sort").arg(tree.path()).run().exits(0).raw.stdout;
    let theirs = find(tree.path(), "-print0").raw.stdout;
    let mut expected: Vec<_> = theirs.split_inclusive(|byte| *byte == 0).collect();
    expected.sort();
    assert!(ours.len() > 8 << 20 && ours == expected.concat());
}

#[test]
fn sorting_puts_the_longest_or_newest_first() {
    let tree = tempfile::tempdir().unwrap();
    let (epoch, day) = (SystemTime::UNIX_EPOCH, Duration::from_secs(86_400));
    for (name, size, time) in
        [("a", 256, epoch - day), ("b", 70_000, epoch), ("c", 256, epoch + day)]
    {
        let file = File::create(tree.path().join(name)).unwrap();
        file.set_len(size).and_then(|()| file.set_modified(time)).unwrap();
    }
    let sorted =
        |flags| fswhy(&format!("scan -t f {flags}")).current_dir(&tree).run().exits(0).stdout;
    assert_eq!(sorted("--sort=size --fields size,name"), "70000\tb\n256\ta\n256\tc\n");
    assert_eq!(sorted("--sort=mtime"), "./c\n./b\n./a\n");
}

#[test]
fn a_directory_is_printed_before_what_is_in_it() {
    let tree = tempfile::tempdir().unwrap();
    (0..200).for_each(|index| fill(&tree.path().join(format!("{}/{index}", index % 7)), 3, 1));
    let ran = fswhy("scan --jobs 16").current_dir(&tree).run().exits(0);
    let mut seen = BTreeSet::from(["."]);
    for path in ran.stdout.lines().skip(1) {
        assert!(seen.contains(path.rsplit_once('/').unwrap().0), "{path}");
        seen.insert(path);
    }
    assert_eq!(seen.len(), 1 + 7 + 200 * 4);
}
