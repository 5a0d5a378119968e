//! Each rule beside the nearest case that it must leave alone.

use serde_json::{Value, json};

use super::{How, RULES, remedies};
use crate::results::{CallKind, Document, Finding, MountTime, Severity, Tally};

/// A one-second eBPF profile with these fields.
fn document(fields: Value) -> Document {
    let mut profile = json!({"backend": "ebpf", "wall_seconds": 1.0, "call_inflation_ns": 100});
    profile.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    Document { profiles: vec![serde_json::from_value(profile).unwrap()], ..Document::default() }
}

fn found(fields: Value) -> Vec<Finding> {
    let document = document(fields);
    RULES.iter().flat_map(|rule| (rule.judge)(&document)).collect()
}

fn findings(fields: Value) -> Vec<(String, Severity)> {
    found(fields).into_iter().map(|finding| (finding.id, finding.severity)).collect()
}

/// A mount such as `/mnt nfs4 rw`, with these calls.
fn mount(line: &str, calls: &[(&str, u64, f64)]) -> Value {
    let [path, fs_type, options] = line.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{line}")
    };
    let mut mount = MountTime {
        fs_type: fs_type.into(),
        mount_options: options.into(),
        ..MountTime::default()
    };
    mount.place.path = path.into();
    for &(name, calls, seconds) in calls {
        let tally = Tally { calls, errors: 0, seconds };
        mount.place.add(CallKind::of(name).unwrap(), tally);
        mount.place.by_call.insert(name.into(), tally);
    }
    serde_json::to_value(mount).unwrap()
}

/// The fields of a profile whose calls are those of `mounts`.
fn on(mounts: &[Value]) -> Value {
    let calls = mounts.iter().flat_map(|mount| mount["by_call"].as_object().unwrap());
    let calls = calls.map(|(name, tally)| {
        call(name, tally["calls"].as_u64().unwrap(), tally["seconds"].as_f64().unwrap())
    });
    json!({"mounts": mounts, "syscalls": calls.collect::<Vec<_>>()})
}

fn call(name: &str, calls: u64, seconds: f64) -> Value {
    json!({"name": name, "class": "filesystem", "calls": calls, "seconds": seconds})
}

fn only(id: &str, severity: Severity) -> Vec<(String, Severity)> {
    vec![(id.into(), severity)]
}

#[test]
fn stats_are_a_storm_when_slow_in_however_many_threads() {
    let stats = |calls, seconds| findings(json!({"syscalls": [call("statx", calls, seconds)]}));
    assert_eq!(stats(900, 0.9), only("stat-storm", Severity::Slow));
    assert_eq!(stats(600_000, 0.7), only("stat-storm", Severity::Note));
    assert_eq!(stats(16_000, 16.0), only("stat-storm", Severity::Slow));
}

#[test]
fn the_time_that_ptrace_adds_is_not_blamed_on_the_filesystem() {
    let syscalls = [call("statx", 15_000, 0.48)];
    let traced = json!({"backend": "ptrace", "call_inflation_ns": 30_000, "syscalls": syscalls});
    assert_eq!(findings(traced), []);
}

#[test]
fn under_ptrace_the_verdict_is_on_what_the_program_would_take_alone() {
    let mut reads = call("pread64", 20_000, 0.22);
    reads["tiny"] = json!({"calls": 20_000, "seconds": 0.22});
    let computing = |user: f64| {
        let time = json!({"user_seconds": user, "unattributed_seconds": 0.2});
        findings(json!({"backend": "ptrace", "call_inflation_ns": 10_000, "time": time,
            "wall_seconds": 0.42 + user, "syscalls": [reads]}))
    };
    assert_eq!(computing(0.6), only("not-the-filesystem", Severity::Note));
    assert_eq!(computing(0.02), only("tiny-io", Severity::Note));
}

#[test]
fn a_stall_neither_makes_a_storm_nor_hides_one() {
    let beside_a_stall = |seconds: f64| {
        let mut stats = call("statx", 900, 20.0 + seconds);
        stats["stalled"] = json!({"seconds": 20.0});
        findings(json!({"wall_seconds": 21.0, "stalled_seconds": 20.0, "syscalls": [stats]}))
    };
    assert_eq!(beside_a_stall(0.002), []);
    assert_eq!(beside_a_stall(0.9), only("stat-storm", Severity::Slow));
}

#[test]
fn stats_of_missing_names_are_a_search_and_not_a_storm() {
    let mut stats = call("statx", 900, 0.9);
    stats["missing"] = json!({"calls": 890, "errors": 890, "seconds": 0.89});
    assert_eq!(findings(json!({"syscalls": [stats]})), only("missing-lookups", Severity::Slow));
}

#[test]
fn one_long_flush_has_nothing_to_batch() {
    let flushes = |calls| findings(json!({"syscalls": [call("fsync", calls, 0.9)]}));
    assert_eq!(flushes(1), only("filesystem-bound", Severity::Slow));
    assert_eq!(flushes(90), only("flush-bound", Severity::Slow));
}

#[test]
fn small_reads_of_small_files_are_not_tiny_io() {
    let mut reads = call("read", 5000, 0.5);
    reads["tiny"] = json!({"calls": 5000, "seconds": 0.5});
    let with_opens = |opens| findings(json!({"syscalls": [reads, call("openat", opens, 0.01)]}));
    assert_eq!(with_opens(5000), only("serial-reads", Severity::Slow));
    assert_eq!(with_opens(5), only("tiny-io", Severity::Slow));
}

#[test]
fn the_filesystem_is_not_cleared_while_page_faults_or_rings_could_hide_it() {
    let faults = |major| json!({"time": {"unattributed_seconds": 0.9, "major_faults": major}});
    assert_eq!(findings(faults(0)), only("not-the-filesystem", Severity::Note));
    assert_eq!(findings(faults(500)), []);
    assert_eq!(findings(json!({"syscalls": [{"name": "io_uring_enter", "seconds": 0.9}]})), []);
}

#[test]
fn a_log_clears_the_filesystem_only_if_it_accounts_for_the_time() {
    let log = |threads: Option<u64>, calls: &[(&str, f64)]| {
        let wait = |(name, seconds): &(&str, f64)| json!({"name": name, "class": "waiting", "calls": 1, "seconds": seconds});
        let syscalls: Vec<_> = calls.iter().map(wait).chain([call("openat", 9, 0.01)]).collect();
        findings(json!({"backend": "strace", "threads": threads, "syscalls": syscalls}))
    };
    let cleared = only("not-the-filesystem", Severity::Note);
    assert_eq!(log(None, &[("nanosleep", 0.95)]), cleared);
    assert_eq!(log(Some(2), &[("clone", 0.0), ("wait4", 0.97), ("nanosleep", 0.95)]), cleared);
    // Filtered, or in page faults.
    assert_eq!(log(None, &[]), []);
    assert_eq!(log(Some(2), &[("clone", 0.0), ("wait4", 0.97)]), []);
    // Without -f.
    assert_eq!(log(None, &[("wait4", 0.97)]), []);
    assert_eq!(log(None, &[("futex", 0.97)]), []);
    assert_eq!(log(None, &[("clone", 0.0), ("read", 0.97)]), []);
}

#[test]
fn a_copy_to_a_stream_may_be_waiting_for_its_file() {
    let waits_in = |name| {
        let call = json!({"name": name, "class": "waiting", "calls": 9, "seconds": 0.9});
        findings(json!({"time": {}, "syscalls": [call]}))
    };
    assert_eq!(waits_in("poll"), only("not-the-filesystem", Severity::Note));
    assert_eq!(waits_in("splice"), []);
    assert_eq!(waits_in("sendfile"), []);
}

#[test]
fn a_command_that_strace_cut_short_is_not_offered() {
    let offered = |backend: &str, words: &[&str]| {
        let profile = json!({"backend": backend, "command": words});
        super::command(&serde_json::from_value(profile).unwrap())
    };
    assert_eq!(offered("strace", &["du", "/srv"]), "du /srv");
    assert_eq!(offered("strace", &["du", "/srv/ma...", "-s"]), "COMMAND");
    assert_eq!(offered("strace", &["a"; 32]), "COMMAND");
    assert_eq!(offered("ebpf", &["go", "vet", "./..."]), "go vet ./...");
}

#[test]
fn boost_is_offered_only_where_attributes_are_cached() {
    let storm = |line: &str| on(&[mount(&format!("/mnt {line}"), &[("statx", 900, 0.9)])]);
    let offers_boost = |fields: Value| {
        let is_boost = |remedy: &super::Remedy| matches!(remedy.how, How::Boost { .. });
        let is_offered = remedies(&document(fields.clone())).iter().any(is_boost);
        assert_eq!(found(fields)[0].fix.contains("boost"), is_offered);
        is_offered
    };
    for cached in
        ["nfs4 rw", "cifs cache=none,actimeo=1", "9p cache=loose", "9p cache=f", "fuse rw"]
    {
        assert!(offers_boost(storm(cached)), "{cached}");
    }
    let nfs = ["nfs noac", "nfs4 acregmin=0,acregmax=0", "nfs4 lookupcache=none"];
    for uncached in
        nfs.into_iter().chain(["cifs actimeo=0", "9p rw", "9p cache=5", "9p cache=mmap"])
    {
        assert!(!offers_boost(storm(uncached)), "{uncached}");
        let [remedy] = &remedies(&document(storm(uncached)))[..] else { panic!("{uncached}") };
        assert!(matches!(remedy.how, How::MountOptions { .. }) && remedy.risk.is_some());
    }
    let mut asks_again = storm("fuse rw");
    asks_again["mounts"][0]["restats"] = json!({"calls": 20, "seconds": 0.02});
    assert!(!offers_boost(asks_again));
}

#[test]
fn opening_ahead_is_offered_only_where_an_open_asks_a_server() {
    let reading = |line, entries_listed: u64| {
        let mut fields = on(&[mount(line, &[("openat", 400, 0.5), ("read", 400, 0.4)])]);
        fields["mounts"][0]["bytes_read"] = 400_000.into();
        fields["entries_listed"] = entries_listed.into();
        fields["ignores_access_times"] = true.into();
        let offered = remedies(&document(fields.clone())).into_iter().map(|it| it.description);
        (offered.collect::<Vec<_>>(), found(fields).remove(0).fix)
    };
    let (offered, fix) = reading("/mnt nfs4 rw", 400);
    assert_eq!(offered, ["boost --open-ahead", "boost --data"]);
    assert!(fix.contains("last second") && !fix.contains("--replay"), "{fix}");
    let (_, without_a_walk) = reading("/mnt nfs4 rw", 0);
    assert!(without_a_walk.contains("--files-from") && without_a_walk.contains("--replay"));
    let (offered, fix) = reading("/mnt ext4 rw", 0);
    assert!(offered == ["boost --data"] && !fix.contains("--open-ahead"), "{fix}");
}

#[test]
fn boost_is_told_to_ignore_access_times_only_where_it_would_hold_back() {
    let fix = |line, is_known: bool| {
        let mut fields = on(&[mount(line, &[("statx", 900, 0.9)])]);
        fields["ignores_access_times"] = is_known.into();
        found(fields).remove(0).fix
    };
    let unknown = fix("/mnt nfs4 rw", false);
    assert!(unknown.contains("boost --ignore-atime /mnt") && unknown.contains("access times"));
    assert!(fix("/mnt nfs4 rw", true).contains("boost /mnt"));
    assert!(fix("/mnt ext4 rw", false).contains("boost /mnt"));
}

#[test]
fn a_finding_counts_only_its_own_mount() {
    let mounts = [
        mount("/a nfs4 rw", &[("statx", 500, 0.5)]),
        mount("/b nfs4 rw", &[("statx", 300, 0.3)]),
        mount("/ ext4 rw", &[("statx", 9000, 0.01)]),
    ];
    let [a, b] = &found(on(&mounts))[..] else { panic!() };
    assert!(a.summary.starts_with("500 stats on /a,") && b.summary.starts_with("300 stats on /b,"));
}

#[test]
fn a_quarter_of_the_time_always_has_a_finding() {
    for name in [
        "statx",
        "getxattr",
        "getdents64",
        "openat",
        "close",
        "read",
        "write",
        "fsync",
        "unlink",
        "fchmod",
        "ioctl",
    ] {
        for calls in [1, 15, 40, 3000, 200_000] {
            let alone = [mount("/a nfs4 rw", &[(name, calls, 0.3)])];
            let spread = ["/a nfs4 rw", "/b xfs rw", "/c fuse rw"];
            let spread = spread.map(|line| mount(line, &[(name, calls / 3 + 1, 0.1)]));
            for mounts in [&alone[..], &spread] {
                let found = found(on(mounts));
                let first = found.first().unwrap_or_else(|| panic!("{calls} {name}"));
                assert!(first.summary.contains("/a") && !first.fix.is_empty(), "{first:#?}");
            }
        }
    }
}

#[test]
fn a_small_habit_does_not_hide_the_rest() {
    let fields = on(&[mount("/a nfs4 rw", &[("statx", 200, 0.2), ("write", 70, 0.7)])]);
    let [storm, rest] = &found(fields)[..] else { panic!() };
    assert_eq!([&storm.id, &rest.id], ["stat-storm", "filesystem-bound"]);
    assert!(rest.summary.contains("70 write") && !rest.summary.contains("statx"));
}

#[test]
fn misses_that_are_spread_wide_are_placed_above_their_directories() {
    let missing =
        |calls: u64| json!({"calls": calls, "errors": calls, "seconds": calls as f64 / 1e3});
    let mut fields = on(&[mount("/a nfs4 rw", &[("statx", 900, 0.9)])]);
    fields["mounts"][0]["missing"] = missing(900);
    fields["mounts"][0]["failures"] = json!({"statx": {"ENOENT": missing(900)}});
    let mut target = |searched: &[(&str, u64)]| {
        let place = |(path, calls): &(&str, u64)| json!({"path": path, "missing": missing(*calls)});
        fields["searched"] = searched.iter().map(place).collect();
        found(fields.clone()).remove(0).target.unwrap().to_string()
    };
    assert_eq!(target(&[("/a/lib/x", 30), ("/a/lib/y", 20), ("/a/rare", 1)]), "/a/lib");
    assert_eq!(target(&[("/a/lib/x", 800), ("/a/lib/y", 100)]), "/a/lib/x");
}

#[test]
fn settings_go_to_the_program_that_took_the_time() {
    let variables = |program: &str, seconds: f64| {
        let calls = [("openat", 400, seconds / 2.0), ("write", 400, seconds / 2.0)];
        let mut fields = on(&[mount("/a nfs4 rw", &calls)]);
        fields["mounts"][0]["creates"] = json!({"calls": 400, "seconds": seconds / 2.0});
        fields["command"] = json!(["sh", "./build"]);
        fields["programs"] = json!([{"program": program, "filesystem_seconds": seconds},
            {"program": "node", "filesystem_seconds": 0.01}]);
        let values = |remedy: super::Remedy| match remedy.how {
            How::Environment(variables) => variables.into_iter().map(|it| it.1).collect(),
            _ => Vec::new(),
        };
        remedies(&document(fields)).into_iter().flat_map(values).collect::<Vec<_>>()
    };
    assert_eq!(variables("git", 0.9), ["1", "checkout.workers", "16"]);
    assert_eq!(variables("npm ci", 3.5), ["64"]);
    // Its calls are synchronous, so they never reach the pool.
    assert_eq!(variables("node", 0.9), [""; 0]);
    assert_eq!(variables("make", 3.5), [""; 0]);
}
