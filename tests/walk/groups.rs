use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, FileTimes};
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::support::{NOBODY, Run, fswhy, needs};
use crate::trees::{assorted, find, summary};

/// Each group's entries, apparent bytes and allocated bytes, which must add up to the totals.
fn groups(tree: &Path, flags: &str) -> BTreeMap<String, [u64; 3]> {
    let scan = summary(&[tree], flags);
    let figures = |of: &serde_json::Value| {
        ["entries", "apparent_bytes", "allocated_bytes"].map(|key| of[key].as_u64().unwrap())
    };
    let groups: BTreeMap<_, _> = (scan["groups"].as_array().unwrap().iter())
        .map(|it| (it["name"].as_str().or(it["class"].as_str()).unwrap().into(), figures(it)))
        .collect();
    assert_eq!([0, 1, 2].map(|at| groups.values().map(|it| it[at]).sum::<u64>()), figures(&scan));
    groups
}

#[test]
fn each_owner_has_what_find_adds_up_to() {
    needs!(root);
    let tree = assorted();
    for (name, uid, gid) in [("src/B.C", NOBODY, 4321), ("empty", 4321, 0), ("sparse", NOBODY, 0)] {
        std::os::unix::fs::chown(tree.path().join(name), Some(uid), Some(gid)).unwrap();
    }
    for (by, letter) in [("user", 'u'), ("group", 'g')] {
        let (mut expected, mut seen) = (BTreeMap::<String, [u64; 3]>::new(), HashSet::new());
        for line in find(tree.path(), &format!(r"-printf %{letter},%i,%s,%b\n")).stdout.lines() {
            let [owner, inode, size, blocks] = line.split(',').collect::<Vec<_>>()[..] else {
                panic!()
            };
            let (sums, is_new) =
                (expected.entry(owner.into()).or_default(), seen.insert(inode.to_owned()));
            sums[0] += 1;
            sums[1] += u64::from(is_new) * size.parse::<u64>().unwrap();
            sums[2] += u64::from(is_new) * blocks.parse::<u64>().unwrap() * 512;
        }
        assert_eq!(groups(tree.path(), &format!("--by {by}")), expected);
    }
}

#[test]
fn ages_go_by_the_chosen_time_from_the_youngest() {
    let (tree, now, day) =
        (tempfile::tempdir().unwrap(), SystemTime::now(), Duration::from_secs(86_400));
    for (bytes, modified) in [(1, now - 3 * day), (20, now - 400 * day), (300, now + 9 * day)] {
        let file = File::create(tree.path().join(bytes.to_string())).unwrap();
        file.set_len(bytes).unwrap();
        file.set_times(FileTimes::new().set_modified(modified).set_accessed(now - 45 * day))
            .unwrap();
    }
    let lengths = |flags: &str| -> Vec<_> {
        let groups = groups(tree.path(), &format!("-t f --by age {flags}"));
        groups.iter().map(|(age, sums)| format!("{age}: {}", sums[1])).collect()
    };
    assert_eq!(lengths(""), ["1 to 2 years: 20", "1 to 7 days: 1", "in the future: 300"]);
    assert_eq!(lengths("--time atime"), ["30 to 90 days: 321"]);
    assert_eq!(lengths("--time ctime"), ["under 1 day: 321"]);
    let screen = fswhy("scan --by age").arg(tree.path()).run().exits(0).stdout;
    assert!(["under 1 day", "7 days", "2 years"].map(|it| screen.find(it).unwrap()).is_sorted());
}

#[test]
fn a_file_with_two_extensions_counts_once_and_names_can_be_redacted() {
    let tree = tempfile::tempdir().unwrap();
    let at = |name| tree.path().join(name);
    fs::create_dir(at("conf.d")).unwrap();
    for (name, bytes) in [("a.tar.gz", 1), ("b.gz", 20), (".rc", 300), ("dot.", 4000), ("c.zzz", 7)]
    {
        fs::write(at(name), vec![1; bytes]).unwrap();
    }
    fs::hard_link(at("c.zzz"), at("conf.d/c.secret")).unwrap();
    let groups = groups(tree.path(), "--by extension");
    let names = ["gz", "no extension", "secret", "zzz"];
    assert_eq!(names.map(|name| &groups[name][..2]), [[2, 21], [2, 4300], [1, 7], [1, 0]]);
    assert_eq!((groups["directories"][0], groups.len()), (2, 5));
    for output in ["", "--json -", "--csv -", "--markdown -", "--html -"] {
        let text = |more: &str| {
            let mut scan = fswhy(&format!("scan --by extension,age {output} {more}"));
            scan.current_dir(&tree).run().exits(0).stdout
        };
        let redacted = text("--redact");
        assert!(text("").contains("zzz") && !redacted.contains("zzz"), "{output}");
        assert!(redacted.contains("under 1 day"), "{output}");
    }
}
