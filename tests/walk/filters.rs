use std::fs::{self, File, FileTimes, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::{Duration, SystemTime};

use crate::support::{NOBODY, Run, fswhy, needs};
use crate::trees::{assorted, same_as_du, same_as_find};

#[test]
fn names_match_as_in_find() {
    let tree = assorted();
    let patterns = [
        "*.c",
        "?",
        "*",
        ".*",
        "[a-c]*",
        "[!a-z]*",
        "{a,b}",
        "**.h",
        "*.",
        "x[[:digit:]].h",
        "new?line",
        "caf*",
        "café",
        r"\\*",
        r"*\[2J",
        "[]<]*",
    ];
    for pattern in patterns {
        let found =
            same_as_find(tree.path(), &format!("--name={pattern}"), &format!("-name {pattern}"));
        assert!(found > 0, "{pattern}");
    }
    assert_eq!(same_as_find(tree.path(), "--iname *.c", "-iname *.c"), 2);
    same_as_find(tree.path(), "--name *.c --name *.h", "( -name *.c -o -name *.h )");
}

#[test]
fn types_sizes_and_depths_match_as_in_find() {
    let tree = assorted();
    for (flags, expression) in [
        ("--type d", "-type d"),
        ("--type l,fifo", "-type l,p"),
        ("-t f --min-size 1k --max-size 5000", "-type f -size +1023c -size -5001c"),
        ("--max-size 0", "-size 0c"),
        ("--max-depth 0", "-maxdepth 0"),
        ("--max-depth 2", "-maxdepth 2"),
        ("--min-depth 1", "-mindepth 1"),
        ("--min-depth 2 --max-depth 2", "-mindepth 2 -maxdepth 2"),
        ("--empty", "-empty"),
        ("--empty --max-depth 1", "-maxdepth 1 -empty"),
        ("--empty -t f", "-empty -type f"),
    ] {
        assert!(same_as_find(tree.path(), flags, expression) > 0, "{flags}");
    }
}

#[test]
fn ages_and_dates_match_as_in_find() {
    let tree = assorted();
    let three_years_ago = SystemTime::now() - Duration::from_secs(3 * 366 * 86_400);
    File::open(tree.path().join("src/a.c")).unwrap().set_modified(three_years_ago).unwrap();
    File::open(tree.path().join("empty")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(same_as_find(tree.path(), "--older 2years", "-mtime +730"), 2);
    assert_eq!(same_as_find(tree.path(), "--older 1980-01-01", "! -newermt 1980-01-01"), 1);
    same_as_find(tree.path(), "--newer 90min", "-mmin -90");
}

#[test]
fn paths_and_expressions_match_as_in_find() {
    let tree = assorted();
    for (flag, pattern) in [
        ("path", "*/src/*"),
        ("path", "*c?deep*"),
        ("ipath", "*/SRC/*.c"),
        ("regex", r".*\.(c|h)"),
        ("regex", "x|.*/src|.*/src/deep"),
        ("regex", "^.*/odd/[[:punct:]].{2}$"),
        ("regex", r".*(e)\1p"),
        ("regex", ".*new.line"),
        ("regex", ".*/odd/."),
        ("iregex", r".*\.c"),
    ] {
        let expression = format!("-regextype posix-extended -{flag} {pattern}");
        assert!(same_as_find(tree.path(), &format!("--{flag} {pattern}"), &expression) > 0);
    }
    assert_eq!(same_as_find(tree.path(), "--regex src", "-regex src"), 0);
}

#[test]
fn modes_match_as_in_find() {
    let tree = tempfile::tempdir().unwrap();
    for mode in [0o700, 0o711, 0o755, 0o775, 0o1777, 0o2750] {
        let directory = tree.path().join(format!("d{mode:o}"));
        fs::create_dir(&directory).unwrap();
        fs::set_permissions(directory, Permissions::from_mode(mode)).unwrap();
    }
    for mode in [0, 0o111, 0o222, 0o600, 0o640, 0o644, 0o660, 0o666, 0o755, 0o4755] {
        let file = File::create(tree.path().join(format!("f{mode:o}"))).unwrap();
        file.set_permissions(Permissions::from_mode(mode)).unwrap();
    }
    let modes = "644 0755 0 4000 022 u=rw,go=r a+r,u+w =w u+s g+s +t o=t a=rX,u+w u=rw,g=u a+rwx,go-w \
                 ug=rw-w+x u=x,a+X a=";
    for test in modes.split(' ').flat_map(|mode| ["", "-", "/"].map(|how| format!("{how}{mode}"))) {
        same_as_find(tree.path(), &format!("--perm {test}"), &format!("-perm {test}"));
    }
    assert_eq!(same_as_find(tree.path(), "--perm /o+w --perm -1000", "-perm /o+w -perm -1000"), 1);
}

#[test]
fn ages_by_access_and_by_change_match_as_in_find() {
    let tree = assorted();
    let long_ago = SystemTime::now() - Duration::from_secs(100 * 86_400);
    let set = |name, times| File::open(tree.path().join(name)).unwrap().set_times(times).unwrap();
    set("src/a.c", FileTimes::new().set_accessed(long_ago));
    set("sparse", FileTimes::new().set_modified(long_ago));
    assert_eq!(same_as_find(tree.path(), "--time atime --older 30d", "-atime +29"), 1);
    same_as_find(tree.path(), "--time atime --newer 30d", "-atime -30");
    assert_eq!(same_as_find(tree.path(), "--time ctime --older 30d", "-ctime +29"), 0);
    assert!(same_as_find(tree.path(), "--time ctime --newer 1h", "-cmin -60") > 20);
}

#[test]
fn owners_match_as_in_find() {
    needs!(root);
    let tree = assorted();
    std::os::unix::fs::chown(tree.path().join("src/a.c"), Some(NOBODY), Some(4321)).unwrap();
    assert_eq!(same_as_find(tree.path(), "--user nobody", "-user nobody"), 1);
    assert_eq!(same_as_find(tree.path(), "--group 4321", "-gid 4321"), 1);
    same_as_find(tree.path(), "--user 0", "-uid 0");
}

#[test]
fn exclusion_prunes_as_in_find_and_du() {
    let tree = assorted();
    same_as_find(tree.path(), "--exclude deep/", "-name deep -prune -o");
    same_as_find(tree.path(), "--exclude src/deep", "-name deep -prune -o");
    same_as_find(tree.path(), "--exclude rc/deep", "");
    same_as_find(tree.path(), "--exclude=", "");
    for flags in ["--exclude=src", "--exclude=*.C --exclude=odd", "--exclude=src/d*"] {
        same_as_du(&[tree.path()], flags);
    }
}

#[test]
fn an_excluded_path_may_be_spelled_in_any_way() {
    let base = tempfile::Builder::new().prefix("[odd]").tempdir().unwrap();
    let at = |name: &str| base.path().join(name);
    for directory in ["top/remote/inner", "top/keep/remote"] {
        fs::create_dir_all(at(directory)).unwrap();
    }
    for (name, target) in [("alias", "top"), ("shortcut", "top/remote"), ("top/link", "remote")] {
        symlink(target, at(name)).unwrap();
    }
    let names = |root: &str, excluded: &str| {
        let absolute = |path: &str| path.replace('~', base.path().to_str().unwrap());
        let mut scan = fswhy("scan --sort --fields name --exclude");
        let ran = scan.args([excluded, root].map(absolute)).current_dir(at("top")).run().exits(0);
        ran.stdout.lines().skip(1).collect::<Vec<_>>().join(" ")
    };
    for root in [".", "./", "~/top", "~//top/", "../top", "keep/..", "~/alias/"] {
        for excluded in [
            "./remote",
            "./remote//.",
            "../top/remote/",
            "keep/../remote",
            "./remote/inner/..",
            "~/top/remote",
            "~/alias/remote",
            "~/alias/rem*",
            "~/shortcut",
        ] {
            assert_eq!(names(root, excluded), "keep remote link", "{root} {excluded}");
        }
    }
    assert_eq!(names(".", "~/top/link/"), "keep remote remote inner");
    let ran = fswhy("scan top --sort --exclude ./remote").current_dir(&base).run().exits(0);
    assert_eq!(ran.stdout, "top\ntop/keep\ntop/keep/remote\ntop/link\n");
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    for (flags, cause) in [
        ("--type x", "not a type"),
        ("--user no-such-user", "no such user"),
        ("--newer 7", "with its unit"),
        ("--min-size 2k --max-size 1k", "swap them"),
        ("--newer 1d --older 2d", "swap them"),
        ("--min-depth 3 --max-depth 2", "swap them"),
        ("--perm 888", "such as 644"),
        ("--perm +022", "such as 644"),
        ("--perm u+q", "such as 644"),
        ("--regex (", "not a POSIX extended"),
        (r"--regex .*\(c\|h\)", "write (a|b)"),
        (r"--regex \d", "[0-9]"),
        ("--time atime", "is for --newer"),
        ("--by colour", "possible values"),
        ("--by user --long", "cannot be used with"),
        ("--ncdu - src tests", "give one DIR"),
        ("--ncdu - Cargo.toml", "needs a directory"),
        ("--ncdu - --json -", "two outputs"),
        ("--name a/b", "no slash"),
        ("--jobs 0", "more than zero"),
        ("--jobs 5000", "limit of 1,024"),
        ("--fields colour", "possible values"),
        ("--sort size", "--sort=size"),
        ("--long --json -", "cannot share"),
        ("--redact", "add --summary"),
        ("no-such-directory", "does not exist"),
    ] {
        assert_eq!(fswhy(&format!("scan {flags}")).run().exits(2).says(cause).stdout, "");
    }
}
