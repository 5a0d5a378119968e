//! Snapshots of /proc/self/mountstats.

use serde_json::{Value, json};

use crate::{assert_near, document, each, find, fixture, report, with_files};

fn snapshots() -> [String; 2] {
    ["mountstats-before.txt", "mountstats-after.txt"].map(fixture)
}

/// Two snapshots a minute apart, between which each operation had so many requests, sendings and
/// milliseconds of round trips.
fn pair(options: &str, bytes: u64, operations: &[(&str, [u64; 3])]) -> String {
    let snapshot = |minutes: u64| {
        let row = |(name, counts): &(&str, [u64; 3])| {
            let [requests, sent, time] = counts.map(|count| count * minutes);
            format!("{name}: {requests} {sent} 0 0 0 0 {time} {time}\n")
        };
        let (age, bytes) = (60 * minutes, bytes * minutes);
        let rows: String = operations.iter().map(row).collect();
        format!(
            "device a:/b mounted on /my\\040home with fstype nfs4 statvers=1.1\nopts: rw,{options}\n\
             age: {age}\nbytes: 0 0 0 0 {bytes} {bytes} 0 0\nper-op statistics\n{rows}"
        )
    };
    snapshot(1) + &snapshot(2)
}

#[test]
fn two_snapshots_in_any_order_or_one_file_give_what_lay_between() {
    let [before, after] = snapshots();
    let files = [("before", before.as_bytes()), ("after", after.as_bytes())];
    let of = |names| {
        with_files(&format!("report {names} --with-arguments --json -"), &files).exits(0).json()
    };
    for read in [of("before after"), of("after before"), document([&*before, &after].concat())] {
        let profile = &read["profiles"][0];
        let stats = &profile["mounts"][0]["nfs"]["GETATTR"];
        assert_eq!((&profile["wall_seconds"], &stats["requests"]), (&json!(31.0), &json!(1824)));
        assert_near(&stats["round_trip_seconds"], 26.228);
        assert_eq!(each(&read["findings"], "id"), ["no-attribute-cache"]);
        let summary = read["findings"][0]["summary"].to_string();
        assert!(
            ["acregmin=0", "1,824", "14.4 ms"].iter().all(|it| summary.contains(it)),
            "{summary}"
        );
        assert_eq!(profile["mounts"][0]["calls"], Value::Null);
    }
    let hidden =
        with_files("report before after --redact --json - --markdown /dev/stderr", &files).exits(0);
    assert!(
        !["127.0.0.1", "/run/"]
            .iter()
            .any(|it| (hidden.stdout.clone() + &hidden.stderr).contains(it))
    );
}

#[test]
fn each_cause_is_named_and_a_healthy_mount_has_none() {
    let quick = ("GETATTR", [1000, 1000, 200]);
    let cases: [(&str, &str, u64, &[_]); 11] = [
        ("", "hard", 1 << 30, &[quick, ("READ", [1000, 1000, 4000])]),
        ("", "rsize=8192", 1 << 20, &[("READ", [9000, 9000, 9000])]),
        ("retransmissions", "proto=udp", 0, &[("GETATTR", [1000, 1030, 200])]),
        ("no-attribute-cache", "noac", 0, &[("GETATTR", [9000, 9000, 9000])]),
        ("sync-mount", "sync", 0, &[("WRITE", [9000, 9000, 9000])]),
        ("path-walk", "lookupcache=none", 0, &[("LOOKUP", [9000, 9000, 9000])]),
        ("small-transfers", "rsize=8192", 9000 << 13, &[("READ", [9000, 9000, 9000])]),
        ("server-flushes", "hard", 0, &[quick, ("REMOVE", [1000, 1000, 12_000])]),
        ("slow-locks", "hard", 0, &[quick, ("LOCK", [9000, 9000, 9000])]),
        ("slow-metadata", "hard", 0, &[("LOOKUP", [9000, 9000, 30_000])]),
        ("filesystem-bound", "hard", 1 << 30, &[quick, ("READ", [1000, 1000, 90_000])]),
    ];
    for (id, options, bytes, operations) in cases {
        let read = document(pair(options, bytes, operations));
        assert_eq!(
            each(&read["findings"], "id"),
            Vec::from_iter(id.split_terminator(' ')),
            "{options}"
        );
        for finding in read["findings"].as_array().unwrap() {
            assert_eq!(
                (&finding["severity"], &finding["target"]),
                (&json!("slow"), &json!("/my home"))
            );
            assert_ne!(finding["fix"], "", "{id}");
        }
    }
}

#[test]
fn one_snapshot_gives_totals_and_asks_for_a_second() {
    let read = document(fixture("mountstats-after.txt"));
    assert_eq!(read["profiles"][0]["mounts"][0]["nfs"]["GETATTR"]["requests"], 1826);
    find(&read["warnings"], "id", "one-snapshot");
}

#[test]
fn snapshots_that_do_not_belong_together_are_refused() {
    let [before, after] = snapshots();
    report(before.replace("age:\t1", "age:\t99") + &after, "").exits(1).says("mounted again");
    report(after.repeat(2), "").exits(1).says("same second");
    report(&after[..after.find("26236").unwrap()], "").exits(1).says("truncated");
    report("device tmpfs mounted on /run with fstype tmpfs\n", "").exits(1).says("no NFS mount");
}

#[test]
fn a_pasted_snapshot_reads_the_same() {
    let clean = snapshots().concat();
    let pasted = clean
        .replace('\t', "    ")
        .replace(",hard,", ",\nhard,")
        .replace("with fstype nfs", "with fstype\nnfs")
        .replace("device", "$ cat\ndevice");
    assert_eq!(document(pasted), document(clean));
}

#[test]
fn a_long_queue_is_named_beside_another_cause() {
    let snapshots = pair("sync", 0, &[("WRITE", [9000, 9000, 9000])])
        .replace("0 9000 9000\n", "900000 9000 909000\n")
        .replace("0 18000 18000\n", "1800000 18000 1818000\n");
    let read = document(snapshots);
    assert_eq!(each(&read["findings"], "id"), ["sync-mount", "filesystem-bound"]);
    assert!(read["findings"][1]["summary"].to_string().contains("100 ms in this machine's queue"));
}

#[test]
fn time_in_the_queue_alone_can_make_a_mount_slow() {
    let snapshots = pair("hard", 0, &[("WRITE", [100, 100, 100])])
        .replace("0 100 100\n", "90000 100 90100\n")
        .replace("0 200 200\n", "180000 200 180200\n");
    assert_eq!(each(&document(snapshots)["findings"], "id"), ["filesystem-bound"]);
}

#[test]
fn two_pairs_of_snapshots_compare_by_their_requests() {
    let snapshot = |age: u64, getattrs: u64| {
        format!(
            "device s:/e mounted on /m with fstype nfs statvers=1.1\nopts: rw\nage: {age}\n\
             GETATTR: {getattrs} {getattrs} 0 0 0 0 {age} {age}\n"
        )
    };
    let [few, many] = [1100, 9100].map(|it| snapshot(10, 100) + &snapshot(70, it));
    let files = [("few", few.as_bytes()), ("many", many.as_bytes())];
    let screen = crate::with_files("compare few many", &files).exits(3).stdout;
    assert!(screen.contains("NFS requests went from 1,000 to 9,000"), "{screen}");
    assert!(screen.contains("GETATTR"), "{screen}");
    crate::with_files("compare many few", &files).exits(0);
    let (alone, idle) = (snapshot(10, 100), snapshot(10, 100) + &snapshot(70, 100));
    let files = [("alone", alone.as_bytes()), ("idle", idle.as_bytes()), files[0]];
    crate::with_files("compare idle few", &files).exits(3);
    crate::with_files("compare alone few", &files).exits(1).says("one copy");
}
