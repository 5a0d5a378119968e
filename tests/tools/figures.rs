//! Every figure comes from a run that did the whole work.

use serde_json::Value;

use crate::support::mounts::Mounts;
use crate::support::{FSWHY, OrdinaryUser, Run, fswhy, needs};
use crate::{StandIn, assert_empty, bench, has_dovecot, row};

const FILES: u64 = 60;

fn calls(document: &Value, name: &str, wanted: &[&str]) -> u64 {
    let profile = &document["profiles"][row(document, name)["profile"].as_u64().unwrap() as usize];
    let syscalls = profile["syscalls"].as_array().unwrap().iter();
    let named = syscalls.filter(|call| wanted.iter().any(|wanted| call["name"] == *wanted));
    named.map(|call| call["calls"].as_u64().unwrap() - call["errors"].as_u64().unwrap()).sum()
}

fn assert_all_did_their_work(document: &Value) {
    let (stat, open) =
        (&["statx", "newfstatat", "fstatat", "lstat"][..], &["open", "openat", "openat2"][..]);
    let (chmod, chown) = (&["fchmodat", "fchmodat2", "chmod"][..], &["fchownat"][..]);
    let work = [
        ("ls", stat),
        ("find", stat),
        ("chown", chown),
        ("chmod-o+w", chmod),
        ("chmod-0755", chmod),
        ("rsync-first", &["rename", "renameat", "renameat2"]),
        ("rsync-again", stat),
        ("tar-full", open),
        ("tar-incr", stat),
        ("rm", &["unlinkat"]),
        ("cvs-checkout", open),
        ("git-checkout", open),
        ("git-status", stat),
        ("dovecot", open),
    ];
    assert_eq!(document["tools"].as_array().unwrap().len(), work.len());
    assert_eq!(document["measurements"].as_array().unwrap().len(), 2 * work.len());
    for (name, each_file_takes) in work {
        let row = row(document, name);
        assert!(row["seconds"].as_f64() > Some(0.0) && row["speedup"].is_number(), "{row}");
        assert_eq!(row["speedup_is_clear"], false, "one repeat proves nothing");
        assert!(calls(document, name, each_file_takes) >= row["files"].as_u64().unwrap(), "{name}");
    }
    assert_eq!(calls(document, "rsync-again", &["rename", "renameat", "renameat2"]), 0);
    assert!(calls(document, "tar-incr", &["read"]) < FILES);
}

#[test]
fn every_program_runs_for_root_under_a_name_of_any_kind() {
    needs!(root);
    needs!("rsync", "tar", "cvs", "git");
    needs!(has_dovecot() => "needs dovecot's imap");
    let directory = tempfile::Builder::new().prefix("a b:%u;'é").tempdir().unwrap();
    let ran = bench(directory.path(), &format!("--files {FILES} --repeat 1")).run().exits(0);
    assert_all_did_their_work(&ran.json());
    assert_empty(directory.path());
}

#[test]
fn every_program_runs_for_an_ordinary_user_whatever_their_settings() {
    needs!("rsync", "tar", "cvs", "git");
    needs!(has_dovecot() => "needs dovecot's imap");
    let user = OrdinaryUser::new();
    for name in [".gitconfig", ".cvsrc", ".popt"] {
        std::fs::write(user.home().join(name), "checkout --broken\n[").unwrap();
    }
    let mut command = user.fswhy(&format!("bench tools . --json - --files {FILES} --repeat 1"));
    command.env("GIT_DIR", "/nonexistent").env("TAR_OPTIONS", "--broken").env("CVSREAD", "1");
    assert_all_did_their_work(&command.run().exits(0).json());
}

#[test]
fn a_program_that_fails_or_is_killed_once_gets_no_figure() {
    for (ending, cause) in [("echo broken >&2; exit 3", "broken"), ("kill -KILL $$", "SIGKILL")] {
        let script = format!(r#"if [ -e "$NOTES" ]; then {ending}; fi; : > "$NOTES""#);
        let (ls, directory) = (StandIn::new("ls", &script), tempfile::tempdir().unwrap());
        let mut command = bench(directory.path(), "--files 20 --repeat 1 --only ls,find");
        let document =
            command.env("PATH", ls.path()).run().exits(1).says("no figures for ls").json();
        let failed = row(&document, "ls");
        assert!(failed["failure"].as_str().unwrap().contains(cause), "{failed}");
        assert!(failed["seconds"].is_null() && failed["speedup"].is_null(), "{failed}");
        assert!(document["measurements"].as_array().unwrap().iter().all(|m| m["phase"] == "find"));
        assert!(row(&document, "find")["seconds"].is_number());
    }
}

#[test]
fn a_missing_program_is_skipped_by_name() {
    let (find, directory) =
        (StandIn::new("find", r#"exec "$REAL" "$@""#), tempfile::tempdir().unwrap());
    let mut command = bench(directory.path(), "--files 20 --repeat 1 --only find,cvs");
    let document = command.env("PATH", find.0.path()).run().exits(0).json();
    assert_eq!(document["skipped"][0]["reason"], "cvs is not installed");
    let mut nothing = bench(directory.path(), "--only cvs");
    nothing.env("PATH", find.0.path()).run().exits(1).says("is installed");
    assert_empty(directory.path());
}

#[test]
fn every_run_starts_from_the_same_tree_and_the_seed_fixes_it() {
    let note =
        r#"find mail -type f -printf '%p %m %s\n' | sort | cksum >> "$NOTES"; exec "$REAL" "$@""#;
    let states = |seed: u32| {
        let (chmod, directory) = (StandIn::new("chmod", note), tempfile::tempdir().unwrap());
        let flags = format!("--files 50 --repeat 2 --only chmod --seed {seed}");
        bench(directory.path(), &flags).env("PATH", chmod.path()).run().exits(0);
        chmod.notes().lines().map(String::from).collect::<Vec<_>>()
    };
    let first = states(1);
    // Two programs: twice alone, twice under boost, and once traced.
    assert_eq!(first, vec![first[0].clone(); 10]);
    assert_eq!(states(1), first);
    assert_ne!(states(2), first);
}

#[test]
fn runs_are_cold_only_where_that_is_proven() {
    needs!(root);
    let mounts = Mounts::new();
    let flags = "--files 300 --repeat 1 --only find,tar-full";
    let in_memory =
        bench(&mounts.tmpfs(""), &format!("{flags} --before-phase true")).run().exits(0);
    assert_eq!(row(&in_memory.json(), "find")["cache"], "warm");
    let disk = mounts.disk("ext4").mount();
    let unchilled = bench(disk.path(), &format!("{flags} --before-phase true")).run().exits(0);
    assert_eq!(row(&unchilled.json(), "find")["cache"], "warm");
    let mut lab = fswhy("lab --quiet --fs ext4 --size 128M --");
    lab.arg(FSWHY).args(["bench", "tools", "{}", "--json", "-"]).args(flags.split(' '));
    let document = lab.run().exits(0).json();
    assert!(
        document["measurements"].as_array().unwrap().iter().all(|m| m["cache"] == "cold"),
        "{document}"
    );
}

#[test]
fn opening_ahead_is_timed_where_an_open_asks_a_server() {
    needs!(root);
    let (backing, flags) = (tempfile::tempdir().unwrap(), "--files 60 --repeat 1 --only tar-full");
    let local = bench(backing.path(), flags).run().exits(0).json();
    assert!(row(&local, "tar-full")["open_ahead_seconds"].is_null());
    assert_eq!(local["skipped"][0]["what"], "boost --open-ahead");
    let saved = tempfile::NamedTempFile::new().unwrap();
    let mut lab = fswhy("lab --quiet --latency 1ms --over");
    lab.arg(backing.path()).args(["--", FSWHY, "bench", "tools", "{}", "--json"]).arg(saved.path());
    let screen = lab.args(flags.split(' ')).run().exits(0).stdout;
    assert!(screen.contains("with --open-ahead"), "{screen}");
    let document: Value = serde_json::from_slice(&std::fs::read(saved).unwrap()).unwrap();
    let timing = &document["measurements"][2];
    assert_eq!(timing["params"]["open_ahead"], true);
    assert_eq!(timing["seconds"], row(&document, "tar-full")["open_ahead_seconds"]);
}

#[test]
fn each_program_has_a_table_of_calls_when_asked() {
    let directory = tempfile::tempdir().unwrap();
    let screen = |flag: &str| {
        let words = format!("bench tools --files {FILES} --repeat 1 --only rm,chmod-o+w {flag}");
        fswhy(&words).arg(directory.path()).run().exits(0).stdout
    };
    assert!(!screen("").contains("per call"));
    let screen = screen("--calls");
    let (first, second) = screen.split_once("rm: filesystem calls").expect(&screen);
    for (table, call) in [(first, "chmod"), (second, "unlinkat")] {
        let is_its = |line: &&str| line.rsplit(' ').next().unwrap().contains(call);
        let count = table.lines().rfind(is_its).unwrap().split_whitespace().nth_back(1).unwrap();
        assert!(table.contains("per call") && count.parse::<u64>().unwrap() >= FILES, "{screen}");
    }
}

#[test]
fn the_table_fits_the_screen_and_saved_results_can_be_compared() {
    let directory = tempfile::tempdir().unwrap();
    let saved = directory.path().join("saved.json");
    let mut command = fswhy("bench tools --files 50 --only ls,chmod --json");
    let screen = command.arg(&saved).arg(directory.path()).run().exits(0).stdout;
    assert!(screen.contains("top calls") && screen.contains("chmod-0755"), "{screen}");
    assert!(screen.lines().all(|line| line.chars().count() <= 80), "{screen}");
    let compared = fswhy("compare --json -").arg(&saved).arg(&saved).run().exits(0).json();
    assert_eq!(compared["comparison"]["differences"].as_array().unwrap().len(), 6);
}
