//! `fswhy boost` on real servers, judged by the requests that reach them.

use serde_json::Value;

use crate::support::Run;
use crate::support::guest::{Guest, Kind, MOUNTED, SERVED, needs_guest};

struct Ran {
    output: String,
    requests: u64,
    /// Absent for a command that ran alone.
    fetched: Value,
}

/// `tree` has 8 directories of 12 small files, and `flat` 300 empty files.
fn guest() -> Guest {
    let guest = Guest::take();
    let script = "mkdir flat; for n in {1..300}; do : >flat/$n; done; mkdir -p tree/{1..8}
        for f in tree/{1..8}/{1..12}; do echo $f >$f; done";
    guest.sh(&format!("set -e; cd {SERVED}; {script}")).run().exits(0);
    guest
}

/// Runs `command` on a new mount, under boost if there are `flags`.
fn run(guest: &Guest, kind: Kind, flags: Option<&str>, command: &str) -> Ran {
    guest.share(kind).round_trip_ms(30).mount();
    let boost =
        flags.map(|it| format!("fswhy boost --json /tmp/json {it} . --")).unwrap_or_default();
    // The mount's own table leaves out GETACL, which is a protocol of its own.
    let count = match kind {
        Kind::Smb => "share requests | awk '{sum += $2} END {print sum}'",
        _ => "awk '/^rpc/ {print $2}' /proc/net/rpc/nfs",
    };
    let script = format!(
        "set -eo pipefail; cd {MOUNTED}; rm -f /tmp/json; before=$({count})
        {boost} {command} | cksum; echo $(($({count}) - before))
        cat /tmp/json 2>/dev/null || echo null"
    );
    let stdout = guest.sh(&script).run().exits(0).stdout;
    let [output, requests, json] = stdout.splitn(3, '\n').collect::<Vec<_>>()[..] else {
        panic!("{stdout}")
    };
    let fetched = serde_json::from_str::<Value>(json).unwrap()["boost"]["fetched"].take();
    Ran { output: output.into(), requests: requests.parse().unwrap(), fetched }
}

/// Returns the counts of a boosted run that printed the same, and added at most `spare` requests.
#[track_caller]
fn compare(guest: &Guest, kind: Kind, flags: &str, command: &str, spare: u64) -> Value {
    let (alone, boosted) =
        (run(guest, kind, None, command), run(guest, kind, Some(flags), command));
    assert_eq!(alone.output, boosted.output, "{command}");
    let (own, all) = (alone.requests, boosted.requests);
    assert!(all <= own + spare, "{command}: {all} requests for {own}: {}", boosted.fetched);
    boosted.fetched
}

#[test]
fn nfs3_gets_listings_and_acls_ahead_for_the_same_requests() {
    needs_guest!();
    let guest = guest();
    // Under emulation, du could be done before the prefetcher has started.
    let fetched = compare(&guest, Kind::Nfs3, "--ignore-atime", "sh -c 'sleep 2; du tree'", 30);
    assert!(fetched["directories"].as_u64() >= Some(5), "{fetched}");
    compare(&guest, Kind::Nfs3, "", "du flat", 10);
    let fetched = compare(&guest, Kind::Nfs3, "", "ls -l flat", 100);
    assert!(fetched["entries"].as_u64() >= Some(150), "{fetched}");
}

#[test]
fn nfs4_hands_tar_most_of_its_files() {
    needs_guest!();
    let fetched = compare(&guest(), Kind::Nfs4, "--open-ahead", "tar -c tree", 200);
    assert!(fetched["opened_ahead"]["handed_over"].as_u64() >= Some(60), "{fetched}");
}

/// Only v4 must ask again about a file once it is read.
#[test]
fn a_list_costs_nfs_no_lookup_of_each_file() {
    needs_guest!();
    let guest = guest();
    let plant = format!("cd {SERVED}; ls tree/*/* | shuf --random-source=/bin/sh >/tmp/shuffled");
    guest.sh(&plant).run().exits(0);
    let loader = "bash -c 'for f in $(</tmp/shuffled); do read <$f; echo $REPLY; done'";
    for (kind, spare) in [(Kind::Nfs3, 60), (Kind::Nfs4, 96 + 60)] {
        let fetched =
            compare(&guest, kind, "--open-ahead --files-from /tmp/shuffled", loader, spare);
        assert!(fetched["opened_ahead"]["handed_over"].as_u64() >= Some(48), "{fetched}");
    }
}

#[test]
fn smb_is_left_to_its_own_listings() {
    needs_guest!();
    let guest = guest();
    guest.sh(&format!("mkdir -p {SERVED}/tree/{{9..60}}/inner")).run().exits(0);
    compare(&guest, Kind::Smb, "", "du tree", 100);
    let deep = "for _ in {1..25}; do mkdir deep; cd deep; touch {1..4}; done";
    guest.sh(&format!("cd {SERVED}; {deep}")).run().exits(0);
    // Of these, a call that asks about each step of its path costs 75.
    compare(&guest, Kind::Smb, "", "du deep", 500);
}

#[test]
fn a_mount_whose_options_cache_no_names_is_left_alone() {
    needs_guest!();
    let guest = guest();
    for (kind, options) in [(Kind::Nfs3, "actimeo=0"), (Kind::Tcp9p, "msize=65536")] {
        let requests = |boost: &str| {
            guest.share(kind).options(options).round_trip_ms(2).mount();
            let ran = guest.sh(&format!("{boost} grep -rc . {MOUNTED}/tree/1")).run().exits(0);
            (guest.requests().total(), ran)
        };
        let (alone, _) = requests("");
        let (boosted, ran) = requests(&format!("fswhy boost --open-ahead {MOUNTED} --"));
        assert!(boosted <= alone + 60, "{kind:?}: {boosted} requests for {alone}");
        ran.says("Nothing is fetched ahead");
    }
}
